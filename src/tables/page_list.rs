//! Page lists: text files of `url<TAB>html` lines, in which `:nl:` stands for a line break.
//!
//! Each line becomes a capture without a time or a status.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::sync::Arc;

use super::Rows;
use super::sinks::RowSink;
use crate::Limits;
use crate::archive::{ByteSource, Position, ProblemKind, Record, Sink};
use crate::http::{Fields, push_field};
use crate::storage::text::{open_text, text_start};

const LINE_BREAK: &str = ":nl:";

pub struct PageList(Arc<dyn ByteSource>);

impl PageList {
    /// `None` unless one of the first lines is a URL and markup.
    pub fn open(source: &Arc<dyn ByteSource>) -> io::Result<Option<Self>> {
        let start = text_start(source)?;
        let is_page = |line: &str| {
            cells(line).is_some_and(|(_, html)| html.contains('<') || html.contains(LINE_BREAK))
        };
        Ok(String::from_utf8_lossy(&start)
            .lines()
            .take(20)
            .any(is_page)
            .then(|| Self(Arc::clone(source))))
    }

    pub fn scan(
        self,
        limits: Limits,
        new_sink: impl Fn() -> RowSink,
        emit: &mut dyn FnMut(Rows) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let (mut lines, mut sink) = (self.lines(limits)?, new_sink());
        loop {
            let has_more = lines.read_into(&mut sink)?;
            if !has_more || sink.is_full() {
                let rows = std::mem::replace(&mut sink, new_sink()).finish_as("list", lines.offset);
                if emit(rows).is_break() || !has_more {
                    return Ok(());
                }
            }
        }
    }

    pub fn lines(self, limits: Limits) -> io::Result<Lines> {
        Ok(Lines {
            text: Box::new(BufReader::new(open_text(&self.0)?)),
            line: Vec::new(),
            offset: 0,
            max_bytes: (limits.max_url_bytes + limits.max_html_bytes) as u64,
        })
    }
}

/// Goes through a list once.
pub struct Lines {
    text: Box<dyn BufRead + Send>,
    line: Vec<u8>,
    /// In the text, which may be compressed in the file.
    offset: u64,
    max_bytes: u64,
}

impl Lines {
    pub fn skip_to(&mut self, offset: u64) -> io::Result<()> {
        let count = offset.saturating_sub(self.offset);
        self.offset += io::copy(&mut self.text.by_ref().take(count), &mut io::sink())?;
        Ok(())
    }

    /// False at the end.
    pub fn read_into(&mut self, sink: &mut impl Sink) -> io::Result<bool> {
        let Self { text, line, .. } = self;
        line.clear();
        let held = text.by_ref().take(self.max_bytes).read_until(b'\n', line)?;
        let rest = if line.ends_with(b"\n") {
            0
        } else {
            text.skip_until(b'\n')?
        };
        let position = Position {
            offset: self.offset,
            length: (held + rest) as u64,
            ..Position::default()
        };
        self.offset += position.length;
        if rest == 0 && str::from_utf8(line).is_err() {
            let message = "a line is not UTF-8; its other characters were kept";
            sink.problem(position.flawed(ProblemKind::UndecodablePayload, message));
        }
        add(&String::from_utf8_lossy(line), position, rest > 0, sink);
        Ok(held > 0)
    }
}

fn cells(line: &str) -> Option<(&str, &str)> {
    let (url, html) = line.split_once('\t')?;
    let scheme = url.trim().split_once("://")?.0.to_ascii_lowercase();
    ["http", "https", "ftp"]
        .contains(&scheme.as_str())
        .then_some((url.trim(), html))
}

fn add(line: &str, position: Position, is_cut: bool, sink: &mut impl Sink) {
    let Some((url, html)) = cells(line) else {
        if !line.trim().is_empty() {
            sink.problem(
                position.skipped(ProblemKind::InvalidRow, "a line is no URL, tab and page"),
            );
        }
        return;
    };
    let is_pdf = url
        .split(['?', '#'])
        .next()
        .is_some_and(|path| path.to_ascii_lowercase().ends_with(".pdf"));
    let mime = if is_pdf {
        "application/pdf"
    } else {
        "text/html; charset=utf-8"
    };
    let mut fields = Vec::new();
    for (name, value) in [
        ("WARC-Type", "resource"),
        ("WARC-Target-URI", url),
        ("Content-Type", mime),
    ] {
        push_field(&mut fields, name, value.as_bytes());
    }
    let page = html
        .trim_end_matches(['\r', '\n'])
        .replace(LINE_BREAK, "\n");
    sink.record(&Record::made_of(
        position,
        Fields::new(&fields),
        page.as_bytes(),
        is_cut,
    ));
}
