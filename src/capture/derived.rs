//! WAT, WET and DAT records, which stand for a capture that lies in another file.
//!
//! Each is turned back into the headers of that capture. From there on, the rules for a WARC
//! record apply, so that a derived file and its source cannot disagree on them.

use super::{dat, wat};
use crate::archive::{DAT_TYPE, Format, Record};
use crate::http::{Fields, MediaType, push_field};

/// The kinds of derived record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Derived {
    Wat,
    Wet,
    Dat,
}

impl Derived {
    /// `None` for a capture, and for ordinary metadata and conversions.
    pub fn of(record: &Record) -> Option<Self> {
        let (derived, mime) = match (record.format(), record.warc_type()) {
            (Format::Arc, "metadata") => (Self::Dat, DAT_TYPE),
            (Format::Wet, "conversion") => (Self::Wet, "text/plain"),
            (_, "metadata") if wat::is_entry(record.block) => (Self::Wat, "application/json"),
            _ => return None,
        };
        let declared = MediaType::declared_by(record.fields());
        declared
            .is_none_or(|declared| declared.essence == mime)
            .then_some(derived)
    }
}

/// What a derived record has in place of a payload.
pub(super) enum Extract<'a> {
    Wat(Option<wat::Page<'a>>),
    Wet(&'a [u8]),
    Dat(dat::Entry<'a>),
}

impl Extract<'_> {
    /// The value of the `format` column.
    pub fn format(&self) -> &'static str {
        match self {
            Self::Wat(_) => "wat",
            Self::Wet(_) => "wet",
            Self::Dat(_) => "dat",
        }
    }
}

/// The headers of the original capture.
#[derive(Default)]
pub(super) struct Original {
    pub warc_lines: Vec<u8>,
    /// The status line and the fields; empty if it had no HTTP header.
    pub http_head: Vec<u8>,
}

impl Original {
    /// A record of this type, with what `record` says of the fetch.
    pub fn fetched_as(record: &Record, warc_type: &str) -> Self {
        let mut original = Self::default();
        original.set("WARC-Type", warc_type);
        original.set("WARC-Target-URI", &record.target_uri().unwrap_or_default());
        for name in ["WARC-Date", "WARC-IP-Address", "WARC-Truncated"] {
            original.set(name, &record.header(name).unwrap_or_default());
        }
        original
    }

    /// The capture that a WET record's text was taken from.
    pub fn of_text(record: &Record) -> Self {
        let mut original = Self::fetched_as(record, "resource");
        original.set(
            "WARC-Record-ID",
            &record.header("warc-refers-to").unwrap_or_default(),
        );
        original.set("Content-Type", "text/plain");
        original
    }

    /// Adds a field to the WARC header.
    pub fn set(&mut self, name: &str, value: &str) {
        push_field(&mut self.warc_lines, name, value.as_bytes());
    }

    /// Opens the HTTP header.
    pub fn set_status(&mut self, status: &str) {
        self.http_head = format!("HTTP/1.1 {}\n", status.trim().escape_debug()).into_bytes();
    }

    /// As a record in the place of the `derived` one.
    pub fn record(&self, derived: &Record) -> Record<'_> {
        derived.original(Fields::new(&self.warc_lines), &self.http_head)
    }
}
