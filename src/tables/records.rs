//! `read_records`: a row for every record of an archive, whatever its type.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::columns::Cells::{Bytes, Integer, Map, Text, Time};
use super::columns::{Column, optional};
use super::place::{Place, with_place};
use crate::archive::Record;
use crate::capture::Content;

pub struct RecordRow {
    warc_type: String,
    url: Option<String>,
    fetch_time: Option<i64>,
    headers: Vec<(String, String)>,
    status: Option<u16>,
    mime: Option<String>,
    http_headers: Vec<(String, String)>,
    content_length: u64,
    pub payload: Option<Vec<u8>>,
    pub html: Option<String>,
    place: Place,
}

impl AsRef<Place> for RecordRow {
    fn as_ref(&self) -> &Place {
        &self.place
    }
}

pub static COLUMNS: LazyLock<Vec<Column<RecordRow>>> = LazyLock::new(|| {
    with_place::<RecordRow>(vec![
        ("warc_type", Text(|row| Some(row.warc_type.as_str().into()))),
        ("url", Text(|row| optional(&row.url))),
        ("fetch_time", Time(|row| row.fetch_time)),
        ("headers", Map(|row| &row.headers)),
        ("status", Integer(|row| row.status.map(Into::into))),
        ("mime", Text(|row| optional(&row.mime))),
        ("http_headers", Map(|row| &row.http_headers)),
        (
            "content_length",
            Integer(|row| row.content_length.try_into().ok()),
        ),
        ("payload", Bytes(|row| row.payload.as_deref())),
        ("html", Text(|row| optional(&row.html))),
    ])
});

/// The columns that take decoding the payload. All others come from headers.
pub const CONTENT_COLUMNS: [&str; 2] = ["payload", "html"];

impl RecordRow {
    /// Everything but the content columns.
    pub fn of_headers(record: &Record, content: &Content, place: Place) -> Self {
        Self {
            warc_type: record.warc_type().into(),
            url: record.target_uri().map(Into::into),
            fetch_time: record.time_micros(),
            headers: as_map(record.headers()),
            status: content.status(),
            mime: content.mime(),
            http_headers: as_map(content.http_fields().iter()),
            content_length: record.content_length(),
            payload: None,
            html: None,
            place,
        }
    }

    pub fn bytes(&self) -> usize {
        let headers = self
            .headers
            .iter()
            .chain(&self.http_headers)
            .map(|(name, value)| name.len() + value.len());
        size_of::<Self>()
            + headers.sum::<usize>()
            + self.payload.as_ref().map_or(0, Vec::len)
            + self.html.as_ref().map_or(0, String::len)
    }
}

/// A map's keys must be distinct, so repeated fields are joined as HTTP joins them.
fn as_map(
    fields: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) -> Vec<(String, String)> {
    let mut map: BTreeMap<String, String> = BTreeMap::new();
    for (name, value) in fields {
        map.entry(name.as_ref().to_ascii_lowercase())
            .and_modify(|joined| joined.extend([", ", value.as_ref()]))
            .or_insert_with(|| value.as_ref().to_owned());
    }
    map.into_iter().collect()
}
