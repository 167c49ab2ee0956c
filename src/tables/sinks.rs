//! Collects the rows of one stretch of an archive, on the thread that reads it.

use std::sync::Arc;

use datafusion::arrow::array::StringViewBuilder;

use super::edges::LinksBuilder;
use super::pages::{self, Page};
use super::payloads::{Framer, PagePayload};
use super::place::Place;
use super::records::{self, RecordRow};
use super::words::WordsBuilder;
use super::{Origin, Rows, ScanRequest, TextUse, Wanted, columns, problems};
use crate::archive::{Problem, ProblemKind, Record, Sink};
use crate::capture::{Capture, CaptureReader, Content};
use crate::html::BodyText;

const FULL_BYTES: usize = 8 << 20;
/// Roughly what a page or a problem takes.
const ROW_BYTES: usize = 1024;

pub struct RowSink {
    request: Arc<ScanRequest>,
    origin: Arc<Origin>,
    reader: CaptureReader,
    pages: Vec<Page>,
    links: LinksBuilder,
    texts: StringViewBuilder,
    words: WordsBuilder,
    framer: Option<Framer>,
    payloads: Vec<PagePayload>,
    problems: Vec<Problem>,
    records: Vec<RecordRow>,
    record_count: u64,
    row_bytes: usize,
}

impl RowSink {
    pub fn new(request: &Arc<ScanRequest>, origin: &Arc<Origin>) -> Self {
        Self {
            request: Arc::clone(request),
            origin: Arc::clone(origin),
            reader: CaptureReader::new(request.scope, request.limits)
                .with_text(request.text.is_some()),
            pages: Vec::new(),
            links: LinksBuilder::default(),
            texts: StringViewBuilder::new(),
            words: WordsBuilder::default(),
            framer: request.payloads.then(Framer::default),
            payloads: Vec::new(),
            problems: Vec::new(),
            records: Vec::new(),
            record_count: 0,
            row_bytes: 0,
        }
    }

    /// For records that were made from a file in another `format`.
    pub fn finish_as(mut self, format: &'static str, bytes_done: u64) -> Rows {
        self.pages
            .iter_mut()
            .for_each(|page| page.capture.format = format);
        self.finish(bytes_done)
    }

    pub fn finish(mut self, bytes_done: u64) -> Rows {
        let problems: Vec<_> = self
            .problems
            .into_iter()
            .map(|problem| (Arc::clone(&self.origin), problem))
            .collect();
        let pages = columns::batch(&*pages::COLUMNS, &self.pages);
        Rows {
            texts: (self.request.text == Some(TextUse::Column)).then(|| self.texts.finish()),
            words: self.words.finish(&pages),
            payloads: self.payloads,
            links: self.links.finish(pages.clone()),
            pages,
            problems: columns::batch(problems::COLUMNS, &problems),
            records: columns::batch(&*records::COLUMNS, &self.records),
            views: Vec::new(),
            periods: None,
            record_count: self.record_count,
            bytes_done,
        }
    }

    fn add_capture(&mut self, record: &Record) {
        let page = |capture| Page {
            capture,
            place: Place::of(record, &self.origin),
        };
        let mut is_wanted = false;
        let wants_content = |capture: &Capture| {
            let gate = self.request.gate.as_ref();
            is_wanted = self.request.wanted == Wanted::Links
                && gate.is_none_or(|gate| gate.admits(&pages::COLUMNS, &page(capture.clone())));
            is_wanted
        };
        if let Some(capture) = self.reader.read(record, wants_content, &mut self.problems) {
            self.reader
                .links()
                .iter()
                .for_each(|link| self.links.push(self.pages.len(), &link));
            self.row_bytes += ROW_BYTES
                + capture.url.as_str().len()
                + capture.title.as_ref().map_or(0, String::len);
            match (self.request.text, self.reader.text()) {
                (Some(TextUse::Words), Some(text)) => self.words.push(self.pages.len(), &text.0),
                (Some(TextUse::Column), text) => {
                    self.row_bytes += text.map_or(0, |text| text.0.len());
                    self.texts.append_option(text.map(BodyText::collapsed));
                }
                _ => {}
            }
            let has_payload =
                is_wanted && !capture.is_revisit && pages::has_payload(capture.format);
            self.pages.push(page(capture));
            if has_payload {
                self.add_payload(record);
            }
        }
    }

    /// That of the last page.
    fn add_payload(&mut self, record: &Record) {
        let Some(framer) = &mut self.framer else {
            return;
        };
        let (page_row, limits) = (self.pages.len() - 1, self.request.limits);
        let Some((payload, is_cut)) = Content::of(record, limits).whole_payload() else {
            let (url, limit) = (&self.pages[page_row].capture.url, limits.max_html_bytes);
            let message = format!(
                "{url}: the payload exceeds {limit} bytes, and is not in the content store"
            );
            return self
                .problems
                .push(record.position.flawed(ProblemKind::PayloadLimit, message));
        };
        let frame = framer.frame(&payload);
        self.row_bytes += frame.bytes.len();
        self.payloads.push(PagePayload {
            page_row,
            frame,
            is_cut,
        });
    }

    fn add_record(&mut self, record: &Record, wants_payload: bool, wants_html: bool) {
        let content = Content::of(record, self.request.limits);
        let mut row = RecordRow::of_headers(record, &content, Place::of(record, &self.origin));
        if self
            .request
            .gate
            .as_ref()
            .is_none_or(|gate| gate.admits(&records::COLUMNS, &row))
        {
            row.payload = wants_payload.then(|| content.payload().into_owned());
            row.html = wants_html.then(|| content.html()).flatten();
            self.row_bytes += row.bytes();
            self.records.push(row);
        }
    }
}

impl Sink for RowSink {
    fn bytes_wanted(&self, record: &Record) -> usize {
        let limits = self.request.limits;
        match self.request.wanted {
            _ if self.request.payloads => Content::max_block_bytes(limits),
            Wanted::Records {
                payload: false,
                html: false,
            } => limits.max_header_bytes,
            Wanted::Records { .. } => Content::max_block_bytes(limits),
            _ => self.reader.bytes_wanted(record),
        }
    }

    fn record(&mut self, record: &Record) {
        self.record_count += 1;
        match self.request.wanted {
            Wanted::Records { payload, html } => self.add_record(record, payload, html),
            _ => self.add_capture(record),
        }
    }

    fn problem(&mut self, problem: Problem) {
        self.problems.push(problem);
    }

    fn is_full(&self) -> bool {
        self.row_bytes + self.links.bytes() + self.words.bytes() + self.problems.len() * ROW_BYTES
            >= FULL_BYTES
    }
}
