//! A record as its consumers see it: borrowed from the reader's buffer, with headers read on demand.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Format, Problem, ProblemKind, parse_time_micros};
use crate::http::Fields;

/// Where a record is stored.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// The zip entry that the offset counts from.
    pub entry: Option<Arc<str>>,
    /// The offset of the record, or of the compressed member that it starts in.
    pub offset: u64,
    /// Decoded bytes from the start of that member, where the record shares a member with another.
    pub inner_offset: Option<u64>,
    /// Stored bytes, closing blank lines included; decoded bytes where there is an `inner_offset`.
    pub length: u64,
}

impl Position {
    /// A problem with the record at this position, which is kept.
    pub fn flawed(&self, kind: ProblemKind, message: impl Into<String>) -> Problem {
        let mut message = message.into();
        if let Some(inner_offset) = self.inner_offset {
            message += &format!(" (at decoded byte {inner_offset} of the compressed member)");
        }
        if let Some(entry) = &self.entry {
            message += &format!(" (in zip entry {entry})");
        }
        Problem {
            offset: self.offset,
            bytes_skipped: 0,
            kind,
            message,
        }
    }

    /// A problem for which everything at this position is passed over.
    pub fn skipped(&self, kind: ProblemKind, message: impl Into<String>) -> Problem {
        Problem {
            bytes_skipped: self.length,
            ..self.flawed(kind, message)
        }
    }
}

/// One record of an archive. An ARC record has the headers that it would have had in a WARC file.
#[derive(Debug)]
pub struct Record<'a> {
    /// Where it is stored.
    pub position: Position,
    /// Its content: for a response, the HTTP message. Of a large one, only as much as
    /// [`Sink::bytes_wanted`] asked for.
    pub block: &'a [u8],
    format: Format,
    is_damaged: bool,
    fields: Fields<'a>,
    warc_type: Cow<'a, str>,
    content_length: u64,
}

impl<'a> Record<'a> {
    /// `block` is what is held of the `content_length` bytes that the archive has.
    pub(super) fn new(
        format: Format,
        position: Position,
        fields: Fields<'a>,
        block: &'a [u8],
        content_length: u64,
        is_damaged: bool,
    ) -> Self {
        let mut warc_type = fields.get("warc-type").unwrap_or_default();
        if warc_type.bytes().any(|byte| byte.is_ascii_uppercase()) {
            warc_type.to_mut().make_ascii_lowercase();
        }
        Self {
            position,
            block,
            format,
            is_damaged,
            fields,
            warc_type,
            content_length,
        }
    }

    /// A record that stands in no archive.
    pub fn made_of(position: Position, fields: Fields<'a>, block: &'a [u8], is_cut: bool) -> Self {
        Self::new(
            Format::Warc,
            position,
            fields,
            block,
            block.len() as u64 + u64::from(is_cut),
            false,
        )
    }

    /// The record that this one describes, given its header and block, in this one's place.
    pub fn original<'b>(&self, fields: Fields<'b>, block: &'b [u8]) -> Record<'b> {
        let (position, length) = (self.position.clone(), block.len() as u64);
        Record::new(
            self.format,
            position,
            fields,
            block,
            length,
            self.is_damaged,
        )
    }

    /// The kind of file that it comes from.
    pub fn format(&self) -> Format {
        self.format
    }

    /// `WARC-Type` in lower case; empty if there is none.
    pub fn warc_type(&self) -> &str {
        &self.warc_type
    }

    /// The first value of that name, in any case, that is not empty.
    pub fn header(&self, name: &str) -> Option<Cow<'a, str>> {
        self.fields.get(name)
    }

    /// Every header as written, in order.
    pub fn headers(&self) -> impl Iterator<Item = (Cow<'a, str>, Cow<'a, str>)> + use<'a> {
        self.fields.iter()
    }

    /// The headers, unparsed.
    pub fn fields(&self) -> Fields<'a> {
        self.fields
    }

    /// A header that holds a URI, without the angle brackets that WARC 1.0's grammar put around it.
    pub fn uri(&self, name: &str) -> Option<Cow<'a, str>> {
        fn bare(uri: &str) -> &str {
            let inner = uri
                .strip_prefix('<')
                .and_then(|rest| rest.strip_suffix('>'));
            inner.map_or(uri, str::trim)
        }
        Some(match self.fields.url(name)? {
            Cow::Borrowed(uri) => Cow::Borrowed(bare(uri)),
            Cow::Owned(uri) => Cow::Owned(bare(&uri).to_owned()),
        })
    }

    /// `WARC-Target-URI`, without angle brackets.
    pub fn target_uri(&self) -> Option<Cow<'a, str>> {
        self.uri("warc-target-uri")
    }

    /// `WARC-Date` in microseconds since 1970, UTC.
    pub fn time_micros(&self) -> Option<i64> {
        parse_time_micros(&self.header("warc-date")?)
    }

    /// The length of the whole block in the archive, however much of it is held. Where
    /// `Content-Length` is wrong, this is the length found.
    pub fn content_length(&self) -> u64 {
        self.content_length
    }

    /// Whether `block` is only the start of what the archive has.
    pub fn is_partly_held(&self) -> bool {
        (self.block.len() as u64) < self.content_length
    }

    /// Whether the archive itself lacks part of the block. This does not depend on how much the
    /// sink asked for.
    pub fn is_damaged(&self) -> bool {
        self.is_damaged
    }
}

/// A record that outlives the reader's buffer.
pub struct OwnedRecord {
    format: Format,
    position: Position,
    fields: Vec<u8>,
    block: Vec<u8>,
    content_length: u64,
    is_damaged: bool,
}

impl From<&Record<'_>> for OwnedRecord {
    fn from(record: &Record) -> Self {
        Self {
            format: record.format,
            position: record.position.clone(),
            fields: record.fields.as_bytes().into(),
            block: record.block.into(),
            content_length: record.content_length,
            is_damaged: record.is_damaged,
        }
    }
}

impl OwnedRecord {
    pub fn record(&self) -> Record<'_> {
        let (position, fields) = (self.position.clone(), Fields::new(&self.fields));
        Record::new(
            self.format,
            position,
            fields,
            &self.block,
            self.content_length,
            self.is_damaged,
        )
    }
}

/// Collects what one stretch of an archive yields.
///
/// A sink that was filled from a wrong guess is dropped, so it must have no effect but on itself.
pub trait Sink: Send + 'static {
    /// How much of a large block to hold; the rest is skipped. `record` has the first 64 KiB as
    /// its block, which are held in any case, and no position yet.
    fn bytes_wanted(&self, record: &Record) -> usize;
    /// Takes the next record.
    fn record(&mut self, record: &Record);
    /// Takes the next problem.
    fn problem(&mut self, problem: Problem);
    /// Whether to hand this sink over and go on with a new one.
    fn is_full(&self) -> bool;
}
