//! Everything within some hops of a subject, by a breadth-first walk against the links.
//!
//! Each level is looked up in the index, a batch of pages at a time and in the table's order. A
//! source leaves once, as soon as it is found, with the first link that puts it at its distance.
//! Only the set of pages found grows with the answer, and it counts against the memory pool.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, StringViewArray,
};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use futures::TryStreamExt;

use super::BacklinkQuery;
use crate::dataset::{Backlinks, KeyColumn, Selection};
use crate::functions::kernels;
use crate::names::Names;
use crate::tables::columns::named_batch;
use crate::task::{self, Outlet};
use crate::{Error, Result, urls};

/// The URLs of one lookup, each counted with what a set and a key add to it.
const LOOKUP_BYTES: usize = 4 << 20;
const LOOKUP_BYTES_PER_URL: usize = 64;
/// A page's entry in `ends` while that grows, and its place in the order of its level.
const BYTES_PER_PAGE: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Follow {
    Redirects,
    Links,
}

struct Walk {
    table: Backlinks,
    subject: Arc<Selection>,
    /// The subject's pages that have been reached.
    targets: Names,
    /// In order of distance, so that a level is a range of numbers.
    sources: Names,
    /// For each source, the target that it leads to.
    ends: Vec<u32>,
    /// Of the sources that are being found.
    distance: u32,
    memory: MemoryReservation,
    outlet: Outlet,
}

/// Rows of `backlinks` in which `target` is the end of the way, with `distance` and `via` added.
pub fn walk(
    table: &Backlinks,
    subject: Selection,
    query: &BacklinkQuery,
    pool: &Arc<dyn MemoryPool>,
) -> SendableRecordBatchStream {
    task::produce(build_schema(table), |outlet| {
        let walk = Walk {
            table: table.clone(),
            subject: Arc::new(subject),
            targets: Names::default(),
            sources: Names::default(),
            ends: Vec::new(),
            distance: 0,
            memory: MemoryConsumer::new("hops").register(pool),
            outlet,
        };
        walk.run(query.hops.map_or(1, Into::into), query.follow_redirects)
    })
}

/// The schema of the rows of [`walk`].
pub fn build_schema(table: &Backlinks) -> SchemaRef {
    with_ways(&RecordBatch::new_empty(table.schema()), &[], 0).schema()
}

impl Walk {
    async fn run(mut self, hops: u32, follow_redirects: bool) -> Result<()> {
        let mut level_start = 0;
        while self.distance < hops {
            let is_first = self.distance == 0;
            // Redirects go first: a page that both redirects and links to this level belongs to it.
            if follow_redirects {
                if is_first {
                    self.look_up(None, Follow::Redirects).await?;
                }
                let mut start = level_start;
                while start < self.sources.count() {
                    let pages = start..self.sources.count();
                    start = pages.end;
                    self.look_up_all(pages, Follow::Redirects).await?;
                }
            }
            let level = level_start..self.sources.count();
            level_start = level.end;
            self.distance += 1;
            if is_first {
                self.look_up(None, Follow::Links).await?;
            } else if level.is_empty() {
                break;
            }
            self.look_up_all(level, Follow::Links).await?;
        }
        Ok(())
    }

    async fn look_up_all(&mut self, pages: Range<u32>, follow: Follow) -> Result<()> {
        let mut pages = self.in_table_order(pages).into_iter().peekable();
        while pages.peek().is_some() {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while let Some((_, page)) = pages.next_if(|_| bytes < LOOKUP_BYTES) {
                let url = self.sources.name(page);
                bytes += url.len() + LOOKUP_BYTES_PER_URL;
                batch.push(url.to_owned());
            }
            self.look_up(Some(Selection::new(KeyColumn::Target, batch)), follow)
                .await?;
        }
        Ok(())
    }

    /// In this order the batches of a level share hardly any row group. Pages of the subject are
    /// left out, since the first lookup found all that links to them.
    fn in_table_order(&self, pages: Range<u32>) -> Vec<(u64, u32)> {
        let key = |page| {
            let url = self.sources.name(page);
            (urls::host(url).unwrap_or_default(), url)
        };
        let mut ordered: Vec<_> = pages
            .filter(|&page| !self.subject.holds(self.sources.name(page)))
            .map(|page| (urls::domain_hash(urls::domain(&key(page).0)), page))
            .collect();
        ordered.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| key(a.1).cmp(&key(b.1))));
        ordered
    }

    /// Sends out the new sources of some pages; with `None`, those of the subject.
    async fn look_up(&mut self, pages: Option<Selection>, follow: Follow) -> Result<()> {
        let is_direct = pages.is_none();
        let selection = pages.map_or_else(|| Arc::clone(&self.subject), Arc::new);
        let columns = 0..self.table.schema().fields().len();
        let mut batches = self.table.read(Some(selection), columns);
        while let Some(mut links) = batches.try_next().await? {
            if follow == Follow::Redirects {
                let redirects = links.column(links.schema().index_of("redirects")?);
                links = filter_record_batch(&links, redirects.as_boolean())?;
            }
            let found = self.visit(&links, is_direct)?;
            self.reserve()?;
            self.outlet.send(found).await;
        }
        Ok(())
    }

    fn visit(&mut self, links: &RecordBatch, is_direct: bool) -> Result<RecordBatch> {
        let [targets, sources] = ["target", "source"].map(|name| links[name].as_string_view());
        let mut is_new = vec![false; links.num_rows()];
        let mut ways = Vec::new();
        for (row, is_new) in is_new.iter_mut().enumerate() {
            let (target, source) = (targets.value(row), sources.value(row));
            let is_start = self.subject.column == KeyColumn::Target && self.subject.holds(source);
            if is_start || source == target || self.sources.number(source).is_some() {
                continue;
            }
            let (end, via) = match self.sources.number(target).filter(|_| !is_direct) {
                Some(page) => (self.ends[page as usize], Some(target)),
                None => (self.targets.add(target), None),
            };
            self.sources.add(source);
            self.ends.push(end);
            ways.push((end, via));
            *is_new = true;
        }
        let ways: Vec<_> = ways
            .into_iter()
            .map(|(end, via)| (self.targets.name(end), via))
            .collect();
        let links = filter_record_batch(links, &BooleanArray::from(is_new))?;
        Ok(with_ways(&links, &ways, self.distance))
    }

    fn reserve(&self) -> Result<()> {
        let count = self.ends.len();
        // A lookup holds its URLs, and keys of up to three times their length.
        let other_bytes = count * BYTES_PER_PAGE + 4 * LOOKUP_BYTES;
        (self.sources.bytes().zip(self.targets.bytes()))
            .and_then(|(sources, targets)| {
                self.memory.try_resize(sources + targets + other_bytes).ok()
            })
            .ok_or_else(|| {
                Error::OutOfMemory(format!(
                    "the {count} pages found up to distance {} fill the memory, so the result is \
                     incomplete: raise --memory, lower --hops, or set a --limit",
                    self.distance
                ))
            })
    }
}

/// Each link has a way: the subject's page in which it ends, and the page that it leads through.
fn with_ways(links: &RecordBatch, ways: &[(&str, Option<&str>)], distance: u32) -> RecordBatch {
    let ends = StringViewArray::from_iter_values(ways.iter().map(|way| way.0));
    let vias: StringViewArray = ways.iter().map(|way| way.1).collect();
    let distances = Int64Array::from_value(distance.into(), ways.len());
    let hosts = kernels::hosts(&ends);
    let names = links.schema_ref().fields().iter();
    let columns = names.map(|field| field.name().as_str()).map(|name| {
        let column: ArrayRef = match name {
            "target" => Arc::new(ends.clone()),
            "target_host" => Arc::new(hosts.clone()),
            "target_domain" => Arc::new(kernels::domains(&hosts)),
            _ => Arc::clone(&links[name]),
        };
        (name, column)
    });
    let added: [(&str, ArrayRef); 2] = [("distance", Arc::new(distances)), ("via", Arc::new(vias))];
    named_batch(columns.chain(added), ways.len())
}
