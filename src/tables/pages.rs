//! `pages`: a row for each http, https or ftp capture.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringViewArray};

use super::columns::Cells::{Flag, Integer, Text, Time};
use super::columns::{Column, named_batch, optional};
use super::place::{Place, with_place};
use crate::capture::Capture;
use crate::urls;

pub struct Page {
    pub capture: Capture,
    pub place: Place,
}

impl AsRef<Place> for Page {
    fn as_ref(&self) -> &Place {
        &self.place
    }
}

pub static COLUMNS: LazyLock<Vec<Column<Page>>> = LazyLock::new(|| {
    with_place::<Page>(vec![
        ("page_id", Text(|page| Some(page.id().into()))),
        ("url", Text(|page| Some(page.capture.url.as_str().into()))),
        (
            "host",
            Text(|page| page.capture.url.host_str().map(Into::into)),
        ),
        (
            "domain",
            Text(|page| {
                page.capture
                    .url
                    .host_str()
                    .map(|host| urls::domain(host).into())
            }),
        ),
        ("fetch_time", Time(|page| page.capture.fetch_time)),
        (
            "status",
            Integer(|page| page.capture.status.map(Into::into)),
        ),
        ("mime", Text(|page| optional(&page.capture.mime))),
        ("charset", Text(|page| optional(&page.capture.charset))),
        ("title", Text(|page| optional(&page.capture.title))),
        ("lang", Text(|page| optional(&page.capture.lang))),
        ("digest", Text(|page| optional(&page.capture.digest))),
        ("ip", Text(|page| optional(&page.capture.ip))),
        ("is_revisit", Flag(|page| page.capture.is_revisit)),
        (
            "refers_to_url",
            Text(|page| optional(&page.capture.refers_to_url)),
        ),
        ("refers_to_time", Time(|page| page.capture.refers_to_time)),
        (
            "refers_to_id",
            Text(|page| optional(&page.capture.refers_to_id)),
        ),
        ("is_truncated", Flag(|page| page.capture.is_truncated)),
        ("robots_nofollow", Flag(|page| page.capture.robots_nofollow)),
        (
            "invalid_links",
            Integer(|page| Some(page.capture.invalid_links.into())),
        ),
        ("format", Text(|page| Some(page.capture.format.into()))),
        ("record_id", Text(|page| optional(&page.capture.record_id))),
    ])
});

/// The columns that take reading the payload. All others come from headers.
pub const CONTENT_COLUMNS: [&str; 7] = [
    "text",
    "charset",
    "title",
    "lang",
    "is_truncated",
    "robots_nofollow",
    "invalid_links",
];

/// `pages` with a last column `text`, which is NULL unless it is given.
pub fn with_text(pages: &RecordBatch, text: Option<StringViewArray>) -> RecordBatch {
    let text: ArrayRef =
        Arc::new(text.unwrap_or_else(|| StringViewArray::new_null(pages.num_rows())));
    let known = COLUMNS
        .iter()
        .map(|(name, _)| *name)
        .zip(pages.columns().iter().cloned());
    named_batch(known.chain([("text", text)]), pages.num_rows())
}

/// The fingerprint of the input that a capture came from.
pub fn input_of_page(page_id: &str) -> &str {
    page_id.split('-').next().unwrap_or_default()
}

/// Whether the records of this `format` hold the captures themselves, and not only facts about them.
pub fn has_payload(format: &str) -> bool {
    !["wat", "wet", "dat"].contains(&format)
}

impl Page {
    /// The input's identity and the record's place in it: unique by construction.
    fn id(&self) -> String {
        let Place { origin, position } = &self.place;
        let mut id = format!("{}-{}", origin.fingerprint, position.offset);
        if let Some(inner) = position.inner_offset.filter(|&inner| inner > 0) {
            id += &format!("+{inner}");
        }
        if let Some(entry) = &position.entry {
            id += &format!("@{entry}");
        }
        id
    }
}
