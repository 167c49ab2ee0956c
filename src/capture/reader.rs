//! Reads records as captures, one after another, reusing the memory of their links.

use super::derived::{Derived, Extract, Original};
use super::links::{LinkKind, LinkScope, LinkSet};
use super::markup::{read_html, says_nofollow};
use super::{Capture, Content, PageUrl, dat, wat};
use crate::archive::{Problem, ProblemKind, Record};
use crate::html::BodyText;
use crate::http::{Fields, Flaw, MediaType, link_elements, looks_like_text};
use crate::limits::Limits;

/// Turns records into captures.
pub struct CaptureReader {
    limits: Limits,
    links: LinkSet,
    /// What is shown when `links` is not about the last record, or does not count.
    no_links: LinkSet,
    has_links: bool,
    /// Of the last record; `None` if text is not wanted.
    text: Option<BodyText>,
    has_text: bool,
}

impl CaptureReader {
    /// A reader that collects the links in `scope`.
    pub fn new(scope: LinkScope, limits: Limits) -> Self {
        let new_links = || LinkSet::new(scope, limits.max_url_bytes);
        Self {
            limits,
            links: new_links(),
            no_links: new_links(),
            has_links: false,
            text: None,
            has_text: false,
        }
    }

    /// Has it collect the text of pages too, or not.
    pub fn with_text(self, wants_text: bool) -> Self {
        Self {
            text: wants_text.then(BodyText::default),
            ..self
        }
    }

    /// The text of the last record read, if that was a page or a WET record.
    pub fn text(&self) -> Option<&BodyText> {
        self.text.as_ref().filter(|_| self.has_text)
    }

    /// The capture in `record`, if it is an http, https or ftp response, resource or revisit, or the
    /// one that a WAT, WET or DAT record stands for.
    ///
    /// `wants_content` sees what the headers give. Only if it agrees are the links collected, and
    /// `charset`, `title`, `lang`, `robots_nofollow` and `invalid_links` filled in; `is_truncated`
    /// may then also turn true.
    pub fn read(
        &mut self,
        record: &Record,
        wants_content: impl FnOnce(&Capture) -> bool,
        problems: &mut Vec<Problem>,
    ) -> Option<Capture> {
        (self.has_links, self.has_text) = (false, false);
        let json;
        let (original, extract) = match Derived::of(record) {
            None => return self.read_capture(record, None, wants_content, problems),
            Some(Derived::Wet) => {
                if self.text.is_some() {
                    let kind = ProblemKind::PayloadLimit;
                    problems.extend(self.check_held(record).map(|cut| Problem { kind, ..cut }));
                }
                (Original::of_text(record), Extract::Wet(record.block))
            }
            Some(Derived::Dat) => {
                problems.extend(self.check_held(record));
                let entry = dat::Entry::new(record.block);
                (entry.original(record), Extract::Dat(entry))
            }
            Some(Derived::Wat) if wat::is_plainly_no_capture(record.block) => return None,
            Some(Derived::Wat) => {
                json = wat::text(record.block);
                match wat::parse(record, &json) {
                    Ok((original, page)) => (original, Extract::Wat(page)),
                    Err(error) => {
                        problems.extend(self.check_held(record));
                        let message = format!(
                            "the JSON of a WAT record is malformed: {error:.200}",
                            error = error.to_string()
                        );
                        problems.push(
                            record
                                .position
                                .skipped(ProblemKind::InvalidMetadata, message),
                        );
                        return None;
                    }
                }
            }
        };
        self.read_capture(
            &original.record(record),
            Some(&extract),
            wants_content,
            problems,
        )
    }

    /// A problem if a derived record was too large to hold.
    fn check_held(&self, record: &Record) -> Option<Problem> {
        record.is_partly_held().then(|| {
            let message = format!(
                "the record was read only up to {} bytes",
                self.limits.max_html_bytes
            );
            record.position.flawed(ProblemKind::HtmlLimit, message)
        })
    }

    /// With an `extract`, `record` has only the headers of the capture.
    fn read_capture(
        &mut self,
        record: &Record,
        extract: Option<&Extract>,
        wants_content: impl FnOnce(&Capture) -> bool,
        problems: &mut Vec<Problem>,
    ) -> Option<Capture> {
        let url = self.target(record).unwrap_or_else(|problem| {
            problems.push(problem);
            None
        })?;
        if let PageUrl::Invalid(uri) = &url {
            let message =
                format!("the target is no valid URL, and was kept as written: {uri:.200}");
            problems.push(record.position.flawed(ProblemKind::InvalidTarget, message));
        }
        let content = Content::of(record, self.limits);
        if content.message.is_some_and(|message| message.exceeds_limit) {
            let limit = self.limits.max_header_bytes;
            let message = format!("{url}: HTTP header fields beyond {limit} bytes were ignored");
            problems.push(record.position.flawed(ProblemKind::HeaderLimit, message));
        }
        let mut capture = Capture::from_headers(url, record, &content);
        capture.format = extract.map_or(capture.format, Extract::format);
        if wants_content(&capture) {
            self.read_content(record, &content, extract, &mut capture, problems);
        }
        Some(capture)
    }

    /// The links of the last record read: none, unless its content was wanted.
    pub fn links(&self) -> &LinkSet {
        if self.has_links {
            &self.links
        } else {
            &self.no_links
        }
    }

    /// How much of a large block [`Self::read`] needs, given its start.
    pub fn bytes_wanted(&self, record: &Record) -> usize {
        if Derived::of(record).is_some_and(|derived| derived != Derived::Wet || self.text.is_some())
        {
            return self.limits.max_html_bytes;
        }
        if !matches!(self.target(record), Ok(Some(_))) {
            return 0;
        }
        let content = Content::of(record, self.limits);
        let is_all_header = content
            .message
            .is_some_and(|message| message.body.is_empty());
        if is_all_header || content.is_html() {
            Content::max_block_bytes(self.limits)
        } else {
            0
        }
    }

    /// The URL of a record that is a capture.
    fn target(&self, record: &Record) -> Result<Option<PageUrl>, Problem> {
        if !matches!(record.warc_type(), "response" | "resource" | "revisit") {
            return Ok(None);
        }
        let skip = |kind, message: String| Err(record.position.skipped(kind, message));
        let Some(uri) = record.target_uri() else {
            let message = format!("a {} record has no WARC-Target-URI", record.warc_type());
            return skip(ProblemKind::InvalidTarget, message);
        };
        let scheme = uri.split_once(':').map_or("", |(scheme, _)| scheme);
        if !["http", "https", "ftp"]
            .iter()
            .any(|web| scheme.eq_ignore_ascii_case(web))
        {
            return Ok(None);
        }
        let (start, limit) = (
            &uri[..uri.floor_char_boundary(200)],
            self.limits.max_url_bytes,
        );
        let url = PageUrl::parse(&uri);
        if url.as_str().len() > limit {
            return skip(
                ProblemKind::UrlLimit,
                format!("the target exceeds {limit} bytes: {start}"),
            );
        }
        Ok(Some(url))
    }

    fn read_content(
        &mut self,
        record: &Record,
        content: &Content,
        extract: Option<&Extract>,
        capture: &mut Capture,
        problems: &mut Vec<Problem>,
    ) {
        let fields = content.http_fields();
        // A revisit has the links of its original, unless it is a redirect.
        let is_success = !capture.is_revisit && matches!(capture.status, None | Some(200..300));
        let is_redirect = matches!(capture.status, Some(300..400));
        capture.robots_nofollow = fields
            .all("x-robots-tag")
            .any(|value| says_nofollow(&value));
        self.links.begin(capture.url.base());
        if is_success {
            self.add_header_links(fields);
        }
        let mut location = fields.url("location");
        match extract {
            _ if capture.is_revisit => {}
            None if content.is_html() => problems.extend(self.read_page(record, content, capture)),
            Some(Extract::Wat(Some(page))) if content.may_be_html() => {
                page.read(content.charset(), capture, &mut self.links)
            }
            Some(Extract::Wet(block)) => {
                if let Some(text) = &mut self.text {
                    (text.0, self.has_text) = (String::from_utf8_lossy(block).into(), true);
                }
            }
            Some(Extract::Dat(entry)) => {
                entry.read(capture, &mut self.links);
                location = entry.location(&capture.url).map(Into::into);
            }
            _ => {}
        }
        if !is_success {
            self.has_text = false;
            self.links.begin(capture.url.base());
        }
        if is_redirect && let Some(location) = location {
            self.links.add(LinkKind::Redirect, &location, "", "");
        }
        if capture.robots_nofollow {
            self.links.mark_nofollow();
        }
        capture.invalid_links = self.links.invalid();
        if self.links.too_long() > 0 {
            let (count, limit) = (self.links.too_long(), self.limits.max_url_bytes);
            let message = format!(
                "{}: links dropped for exceeding {limit} bytes: {count}",
                capture.url
            );
            problems.push(record.position.flawed(ProblemKind::UrlLimit, message));
        }
        self.has_links = true;
    }

    fn add_header_links(&mut self, fields: Fields) {
        if let Some(refresh) = fields.get("refresh") {
            self.links.add_refresh(&refresh);
        }
        for value in fields.all("link") {
            for (reference, rel) in link_elements(&value) {
                self.links.add_link_element(reference, rel);
            }
        }
    }

    /// Scans an HTML payload, and tells why if some of it could not be read.
    fn read_page(
        &mut self,
        record: &Record,
        content: &Content,
        capture: &mut Capture,
    ) -> Option<Problem> {
        let payload = content.decode_payload();
        let is_xhtml = content.media_type.as_ref().is_some_and(MediaType::is_xhtml);
        // Servers call all sorts of downloads HTML.
        let text = self
            .text
            .as_mut()
            .filter(|_| !payload.bytes.starts_with(b"%PDF-") && looks_like_text(&payload.bytes));
        self.has_text = text.is_some();
        let facts = read_html(
            &payload.bytes,
            content.charset(),
            is_xhtml,
            &mut self.links,
            text,
        );
        capture.charset = Some(facts.charset.to_owned());
        (capture.title, capture.lang) = (facts.title, facts.lang);
        capture.robots_nofollow |= facts.robots_nofollow;

        let flaw = if record.is_partly_held() {
            Flaw::TooLong
        } else {
            capture.is_truncated |= payload.flaw.is_none() && content.ends_early();
            payload.flaw?
        };
        let was_truncated = std::mem::replace(&mut capture.is_truncated, true);
        let (kind, cause) = match flaw {
            Flaw::TooLong => (
                ProblemKind::HtmlLimit,
                format!("exceeds {} bytes", self.limits.max_html_bytes),
            ),
            // A payload that is known to be cut is bound to break off.
            Flaw::Undecodable if was_truncated => return None,
            Flaw::Undecodable => (
                ProblemKind::UndecodablePayload,
                "does not decode to its end".to_owned(),
            ),
        };
        let message = format!(
            "{}: the page {cause}; links before that point were kept",
            capture.url
        );
        Some(record.position.flawed(kind, message))
    }
}
