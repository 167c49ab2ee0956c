//! The one reading path: an input goes in, and its rows come out in file order.
//!
//! Both `build` and the `read_*` functions are this scan.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, StringViewArray};
use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::sync::mpsc;

use super::cells::is_parquet;
use super::edge_list::EdgeList;
use super::edges::{Links, LinksBuilder};
use super::page_list::PageList;
use super::payloads::PagePayload;
use super::sinks::RowSink;
use super::views::ViewFile;
use super::words::Words;
use super::{ArchiveTable, Gate, Origin};
use crate::archive::{Archive, ByteSource, OpenError};
use crate::capture::links::LinkScope;
use crate::storage::OpenInput;
use crate::{Error, Limits, Result, task};

#[derive(Debug)]
pub struct ScanRequest {
    pub wanted: Wanted,
    pub text: Option<TextUse>,
    /// Whether those of captures are compressed for the content store.
    pub payloads: bool,
    pub gate: Option<Gate>,
    pub scope: LinkScope,
    pub limits: Limits,
}

/// How deep the scan looks. What is not wanted stays empty or NULL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wanted {
    PageHeaders,
    /// Pages with all their columns, and their links.
    Links,
    Records {
        payload: bool,
        html: bool,
    },
    /// The input is a log or a table of these. `None` means those of all projects.
    PageViews {
        project: Option<String>,
    },
}

/// What becomes of the text of pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextUse {
    Column,
    Words,
}

/// What one stretch of an input holds.
pub struct Rows {
    pub pages: RecordBatch,
    pub links: Links,
    /// For each page.
    pub texts: Option<StringViewArray>,
    pub words: Words,
    pub payloads: Vec<PagePayload>,
    pub problems: RecordBatch,
    pub records: RecordBatch,
    /// Each of either the desktop or the mobile site.
    pub views: Vec<RecordBatch>,
    pub periods: Option<RecordBatch>,
    pub record_count: u64,
    /// Of the input, up to the end of this stretch.
    pub bytes_done: u64,
}

impl Default for Rows {
    fn default() -> Self {
        Self {
            pages: ArchiveTable::Pages.empty(),
            links: LinksBuilder::default().finish(ArchiveTable::Pages.empty()),
            texts: None,
            words: Words::default(),
            payloads: Vec::new(),
            problems: ArchiveTable::Problems.empty(),
            records: ArchiveTable::Records.empty(),
            views: Vec::new(),
            periods: None,
            record_count: 0,
            bytes_done: 0,
        }
    }
}

const NO_EDGE_LIST: &str = ", nor a CSV, TSV or Parquet table with the columns source and target, nor lines of url<TAB>html";

enum Format {
    Archive(Archive),
    EdgeList(EdgeList),
    PageList(PageList),
    PageViews(ViewFile, Option<String>),
}

impl Format {
    fn of(source: &Arc<dyn ByteSource>) -> Result<Self, OpenError> {
        // The search for an archive behind garbage would decode each of a table's zstd pages.
        let archive = match is_parquet(source)? {
            true => Err(OpenError::NotAnArchive),
            false => Archive::open(Arc::clone(source)),
        };
        match archive {
            Err(OpenError::NotAnArchive) => match EdgeList::open(source)? {
                Some(list) => Ok(Self::EdgeList(list)),
                None => PageList::open(source)?
                    .map(Self::PageList)
                    .ok_or(OpenError::NotAnArchive),
            },
            archive => archive.map(Self::Archive),
        }
    }
}

/// Fails at once if the input is in no known format. Dropping the stream ends the reading.
pub async fn scan(
    input: OpenInput,
    crawl: String,
    request: Arc<ScanRequest>,
) -> Result<BoxStream<'static, Result<Rows>>> {
    let OpenInput {
        location,
        source,
        fingerprint,
    } = input;
    let (wanted, file_name) = (request.wanted.clone(), location.file_name());
    let opening = task::spawn_blocking(move || match wanted {
        Wanted::PageViews { project } => Ok(Format::PageViews(
            ViewFile::open(&source, &file_name)?,
            project,
        )),
        _ => Format::of(&source),
    });
    let format = opening.await.map_err(|error| {
        let (location, cause) = (location.to_string(), error.to_string());
        match error {
            OpenError::Io(error) => Error::io(location, error),
            OpenError::NotAnArchive => Error::UnknownFormat {
                location,
                cause: cause + NO_EDGE_LIST,
            },
            _ => Error::UnknownFormat { location, cause },
        }
    })?;

    let origin = Arc::new(Origin {
        fingerprint,
        filename: location.to_string(),
        crawl,
    });
    let (sender, mut receiver) = mpsc::channel(1);
    let reading = task::spawn_blocking(move || {
        let mut emit = |rows| match sender.blocking_send(rows) {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        };
        let limits = request.limits;
        let outcome = match format {
            Format::Archive(archive) => archive.scan(
                limits,
                move || RowSink::new(&request, &origin),
                |sink, bytes_done| emit(sink.finish(bytes_done)),
            ),
            Format::PageList(list) => {
                list.scan(limits, || RowSink::new(&request, &origin), &mut emit)
            }
            Format::PageViews(file, project) => file.scan(origin, project.as_deref(), &mut emit),
            Format::EdgeList(list) => list.scan(origin, limits, &mut emit),
        };
        outcome.map_err(|error| Error::io(&location, error))
    });
    let rows = futures::stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok);
    let failure = futures::stream::once(reading).filter_map(async |outcome| outcome.err().map(Err));
    Ok(rows.chain(failure).boxed())
}
