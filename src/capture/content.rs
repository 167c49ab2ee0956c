//! What a record's block holds: an HTTP message or a bare payload, of some media type.
//!
//! Making a [`Content`] reads only headers. The payload is decoded when it is asked for.

use std::borrow::Cow;

use crate::archive::Record;
use crate::http::{Fields, Flaw, MediaType, Message, Payload};
use crate::limits::Limits;
use crate::{html, urls};

/// How much of a payload is decoded to see whether it is HTML.
const SNIFF_BYTES: usize = 4 << 10;

/// A view of one record's block.
pub struct Content<'a> {
    record: &'a Record<'a>,
    pub(super) message: Option<Message<'a>>,
    pub(super) media_type: Option<MediaType>,
    max_payload_bytes: usize,
}

impl<'a> Content<'a> {
    /// Reads the HTTP header of `record`, if it has one.
    pub fn of(record: &'a Record<'a>, limits: Limits) -> Self {
        let block_type = || MediaType::declared_by(record.fields());
        let is_http = |declared: &MediaType| declared.essence == "application/http";
        let response = || Message::response(record.block, limits.max_header_bytes);
        let message = match record.warc_type() {
            "response" | "revisit" => response(),
            "request" => Message::request(record.block, limits.max_header_bytes),
            _ => block_type().filter(is_http).and_then(|_| response()),
        };
        let media_type = match message {
            Some(message) => MediaType::declared_by(message.fields),
            None => block_type().filter(|declared| !is_http(declared)),
        };
        Self {
            record,
            message,
            media_type,
            max_payload_bytes: limits.max_html_bytes,
        }
    }

    /// How much of a block can matter to [`Self::payload`].
    pub fn max_block_bytes(limits: Limits) -> usize {
        // The allowance is for chunk framing.
        let body_bytes = limits
            .max_html_bytes
            .saturating_add(limits.max_html_bytes / 16);
        body_bytes.saturating_add(limits.max_header_bytes)
    }

    /// The status of an HTTP response.
    pub fn status(&self) -> Option<u16> {
        self.message?.status
    }

    /// The declared media type in lower case, without parameters: HTTP's, or else the record's.
    pub fn mime(&self) -> Option<String> {
        self.media_type
            .as_ref()
            .map(|declared| declared.essence.clone())
    }

    /// The HTTP body with its codings undone, or the block where there is no HTTP; at most
    /// `max_html_bytes` of either.
    pub fn payload(&self) -> Cow<'a, [u8]> {
        self.decode_payload().bytes
    }

    /// The payload unless it exceeds the limit, and whether a coding breaks off in it.
    pub fn whole_payload(&self) -> Option<(Cow<'a, [u8]>, bool)> {
        let Payload { bytes, flaw } = self.decode_payload();
        let is_within_limit = flaw != Some(Flaw::TooLong) && !self.record.is_partly_held();
        is_within_limit.then_some((bytes, flaw.is_some()))
    }

    /// The payload as text, if it is HTML.
    pub fn html(&self) -> Option<String> {
        let payload = self.is_html().then(|| self.payload())?;
        let url = self
            .record
            .target_uri()
            .and_then(|uri| urls::capture_url(&uri));
        let tld = url
            .as_ref()
            .and_then(|url| url.domain()?.rsplit('.').next());
        Some(html::decode(&payload, self.charset(), tld).0.into_owned())
    }

    /// The HTTP header fields as written.
    pub fn http_fields(&self) -> Fields<'a> {
        self.message
            .map(|message| message.fields)
            .unwrap_or_default()
    }

    pub(super) fn charset(&self) -> Option<&str> {
        self.media_type.as_ref()?.charset.as_deref()
    }

    /// By the declared type or, where that says nothing, by the payload's first bytes.
    pub(super) fn is_html(&self) -> bool {
        match &self.media_type {
            Some(declared) if !declared.says_nothing() => declared.is_html(),
            _ => html::looks_like_html(&self.decode(SNIFF_BYTES).bytes),
        }
    }

    /// By the declared type alone.
    pub(super) fn may_be_html(&self) -> bool {
        self.media_type
            .as_ref()
            .is_none_or(|declared| declared.says_nothing() || declared.is_html())
    }

    /// Whether the body ends before its `Content-Length`, as when a connection is dropped.
    pub(super) fn ends_early(&self) -> bool {
        self.message.is_some_and(|message| {
            let declared = message
                .fields
                .get("content-length")
                .and_then(|length| length.parse().ok());
            message.fields.get("transfer-encoding").is_none() && declared > Some(message.body.len())
        })
    }

    pub(super) fn decode_payload(&self) -> Payload<'a> {
        self.decode(self.max_payload_bytes)
    }

    fn decode(&self, max_bytes: usize) -> Payload<'a> {
        let body = self
            .message
            .map_or(self.record.block, |message| message.body);
        Payload::decode(self.http_fields(), body, max_bytes)
    }
}
