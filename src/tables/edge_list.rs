//! Edge lists: tables with a `source` and a `target` column, as CSV, TSV or Parquet.
//!
//! Each row becomes an edge of kind `anchor` that belongs to no capture. URLs are serialised like
//! all others; other names stay as they are.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayBuilder, ArrayRef, StringViewArray, StringViewBuilder, new_null_array,
};

use super::cells::{CellTable, Names, RowPlace};
use super::edges::LinksBuilder;
use super::{ArchiveTable, Origin, Rows, columns, problems};
use crate::archive::{ByteSource, Problem, ProblemKind};
use crate::capture::links::{Link, LinkKind};
use crate::functions::kernels;
use crate::{Limits, urls};

const BATCH_BYTES: usize = 4 << 20;

const NAMES: Names = ["source", "target", "anchor"];

pub struct EdgeList(CellTable);

impl EdgeList {
    /// `None` if `source` is no table with those columns.
    pub fn open(source: &Arc<dyn ByteSource>) -> io::Result<Option<Self>> {
        Ok(CellTable::open(source, NAMES)?.map(Self))
    }

    pub fn scan(
        self,
        origin: Arc<Origin>,
        limits: Limits,
        emit: &mut dyn FnMut(Rows) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let mut collector = Collector {
            origin,
            limits,
            emit,
            batch: Batch::default(),
            bytes_done: 0,
        };
        self.0.read(|edge, place| {
            collector.bytes_done = place.offset;
            Ok(match edge {
                Some(edge) => collector.add(edge, place),
                None => collector.skip(
                    ProblemKind::InvalidRow,
                    "has more cells than the header; quote names that hold the separator",
                    place,
                ),
            })
        })?;
        _ = collector.flush();
        Ok(())
    }
}

struct Collector<'a> {
    origin: Arc<Origin>,
    limits: Limits,
    emit: &'a mut dyn FnMut(Rows) -> ControlFlow<()>,
    batch: Batch,
    bytes_done: u64,
}

#[derive(Default)]
struct Batch {
    sources: StringViewBuilder,
    /// As written. Most lists keep a source's rows together.
    last_source: String,
    links: LinksBuilder,
    problems: Vec<(Arc<Origin>, Problem)>,
    row_count: u64,
    source_bytes: usize,
}

impl Collector<'_> {
    fn add(&mut self, [source, target, anchor]: [&str; 3], place: &RowPlace) -> ControlFlow<()> {
        if source.is_empty() || target.is_empty() {
            return self.skip(
                ProblemKind::InvalidRow,
                "lacks its source or its target",
                place,
            );
        }
        if source.len().max(target.len()) > self.limits.max_url_bytes {
            return self.skip(
                ProblemKind::UrlLimit,
                &format!("has a name of over {} bytes", self.limits.max_url_bytes),
                place,
            );
        }
        let batch = &mut self.batch;
        if source != batch.last_source {
            batch.last_source.replace_range(.., source);
            batch.sources.append_value(urls::normalise_name(source));
            batch.source_bytes += source.len();
        }
        let target = &urls::normalise_name(target);
        let link = Link {
            target,
            kind: LinkKind::Anchor,
            anchor,
            rel: "",
            occurrences: 1,
            nofollow: false,
            written_as: "",
        };
        batch.links.push(batch.sources.len() - 1, &link);
        self.end_row()
    }

    fn skip(&mut self, kind: ProblemKind, cause: &str, place: &RowPlace) -> ControlFlow<()> {
        let problem = Problem {
            offset: place.offset,
            bytes_skipped: place.bytes,
            kind,
            message: format!("row {} {cause}", place.number),
        };
        self.batch
            .problems
            .push((Arc::clone(&self.origin), problem));
        self.end_row()
    }

    fn end_row(&mut self) -> ControlFlow<()> {
        let batch = &mut self.batch;
        batch.row_count += 1;
        match batch.links.bytes() + batch.source_bytes + batch.problems.len() * 256 < BATCH_BYTES {
            true => ControlFlow::Continue(()),
            false => self.flush(),
        }
    }

    fn flush(&mut self) -> ControlFlow<()> {
        let mut batch = std::mem::take(&mut self.batch);
        let urls = batch.sources.finish();
        let (count, pages) = (urls.len(), ArchiveTable::Pages.empty());
        let hosts = kernels::hosts(&urls);
        let absent = |name| (name, new_null_array(pages[name].data_type(), count));
        let sources: [(&str, ArrayRef); 6] = [
            absent("page_id"),
            absent("fetch_time"),
            ("url", Arc::new(urls)),
            ("domain", Arc::new(kernels::domains(&hosts))),
            ("host", Arc::new(hosts)),
            (
                "crawl",
                Arc::new(StringViewArray::from_iter_values(std::iter::repeat_n(
                    &self.origin.crawl,
                    count,
                ))),
            ),
        ];
        (self.emit)(Rows {
            links: batch.links.finish(columns::named_batch(sources, count)),
            pages,
            problems: columns::batch(problems::COLUMNS, &batch.problems),
            record_count: batch.row_count,
            bytes_done: self.bytes_done,
            ..Rows::default()
        })
    }
}
