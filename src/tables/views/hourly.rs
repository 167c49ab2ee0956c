//! Goes through a log. A line of another project costs only the finding of its end.

use std::io::{self, Read};
use std::ops::ControlFlow;
use std::sync::Arc;

use chrono::{NaiveDateTime, Timelike};

use super::{Collector, Period, Site};
use crate::archive::ByteSource;
use crate::storage::text::open_text;
use crate::tables::cells::RowPlace;
use crate::wiki::{log, projects};

/// Also the longest line: a request's title cannot come near it.
const BLOCK_BYTES: usize = 256 << 10;
const MALFORMED: &str = "other cells than project, title, views and bytes";

struct Reader<'a, 'b> {
    collector: &'a mut Collector<'b>,
    period: Period,
    wanted: Option<&'a str>,
    /// The last line's code with its space, and its site if that is wanted.
    code: Vec<u8>,
    site: Option<Site>,
    has_good_line: bool,
}

pub(super) fn read(
    source: &Arc<dyn ByteSource>,
    hour: NaiveDateTime,
    wanted: Option<&str>,
    collector: &mut Collector,
) -> io::Result<()> {
    let period = Period::new(hour.date(), Some(hour.hour()));
    collector.periods.insert(period);
    let mut reader = Reader {
        collector,
        period,
        wanted,
        code: b" ".into(),
        site: None,
        has_good_line: false,
    };
    let (mut text, mut block, mut offset) =
        (open_text(source)?, Vec::with_capacity(BLOCK_BYTES + 1), 0);
    loop {
        let room = (BLOCK_BYTES - block.len()) as u64;
        let read = text.by_ref().take(room).read_to_end(&mut block);
        let is_last = (read.map_err(|error| {
            io::Error::other(format!(
                "the log is damaged or cut short ({error}); fetch it again"
            ))
        })? as u64)
            < room;
        if is_last && is_cut(&block) {
            return Err(io::Error::other(
                "the log is cut short in its last line; fetch it again",
            ));
        }
        if is_last || memchr::memchr(b'\n', &block).is_none() {
            block.push(b'\n');
        }
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &block) {
            if reader
                .line(&block[start..end], offset + start as u64)
                .is_break()
            {
                return Ok(());
            }
            start = end + 1;
        }
        block.drain(..start);
        offset += start as u64;
        if is_last {
            let cause =
                "the log has no line of project, title, views and bytes, so its hour stays a gap";
            return reader.has_good_line.ok_or_else(|| io::Error::other(cause));
        }
    }
}

/// Nothing else shows that an uncompressed log has lost its end.
fn is_cut(end: &[u8]) -> bool {
    let last = end.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    let rest = last.splitn(2, |&byte| byte == b' ').nth(1);
    !last.trim_ascii().is_empty() && rest.and_then(log::title_and_views).is_none()
}

impl Reader<'_, '_> {
    #[inline]
    fn line(&mut self, text: &[u8], offset: u64) -> ControlFlow<()> {
        if text.trim_ascii_end().is_empty() {
            return ControlFlow::Continue(());
        }
        self.collector.line_count += 1;
        let line = RowPlace {
            number: self.collector.line_count,
            offset,
            bytes: text.len() as u64 + 1,
        };
        if text.len() < self.code.len()
            || !self
                .code
                .iter()
                .zip(text)
                .all(|(known, found)| known == found)
        {
            let Some(space) = memchr::memchr(b' ', text) else {
                return self.collector.skip(MALFORMED, line);
            };
            self.code = text[..=space].into();
            self.has_good_line |= log::title_and_views(&text[space + 1..]).is_some();
            let (project, is_mobile) = projects::of_code(&String::from_utf8_lossy(&text[..space]));
            self.site = self
                .wanted
                .is_none_or(|wanted| wanted == project)
                .then(|| Site::new(Some(project), is_mobile));
        }
        let Some(site) = &self.site else {
            return ControlFlow::Continue(());
        };
        match log::title_and_views(&text[self.code.len()..]) {
            Some((title, views)) => {
                self.has_good_line = true;
                self.collector.add(site, &title, self.period, views, line)
            }
            None => self.collector.skip(MALFORMED, line),
        }
    }
}
