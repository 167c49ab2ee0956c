//! `Name: value` lines, the syntax that HTTP and WARC headers share.
//!
//! Fields are read in place and on demand. Names match in any case, lines may end in LF alone,
//! folded lines are joined, and a line without a colon is passed over.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter};
use percent_encoding::{CONTROLS, percent_encode};

/// The header lines of one message or record, without its first line.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    /// Wraps header lines without parsing them.
    pub fn new(lines: &'a [u8]) -> Self {
        Self(lines)
    }

    /// The lines as they were given.
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// Every name and value, in order.
    pub fn iter(self) -> impl Iterator<Item = (Cow<'a, str>, Cow<'a, str>)> {
        self.lines().filter_map(|line| {
            let (name, value) = line.split_at(memchr(b':', line)?);
            Some((text(name), text(&value[1..])))
        })
    }

    /// The first value of that name that is not empty.
    pub fn get(self, name: &str) -> Option<Cow<'a, str>> {
        self.values(name).next().map(text)
    }

    /// Every value of that name that is not empty.
    pub fn all(self, name: &str) -> impl Iterator<Item = Cow<'a, str>> {
        self.values(name).map(text)
    }

    /// Like [`Self::get`], for a URL: bytes that are not UTF-8 are percent-encoded, as browsers do.
    pub fn url(self, name: &str) -> Option<Cow<'a, str>> {
        let value = self.values(name).next()?;
        Some(match str::from_utf8(value) {
            Ok(_) => text(value),
            Err(_) => percent_encode(value, CONTROLS).into(),
        })
    }

    fn values(self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        self.lines().filter_map(move |line| {
            let (start, rest) = line.split_at_checked(name.len())?;
            let value = rest.trim_ascii_start().strip_prefix(b":")?.trim_ascii();
            (start.eq_ignore_ascii_case(name.as_bytes()) && !value.is_empty()).then_some(value)
        })
    }

    /// One item for each field, with its continuation lines.
    fn lines(self) -> impl Iterator<Item = &'a [u8]> {
        let mut start = 0;
        memchr_iter(b'\n', self.0)
            .filter(move |end| !matches!(self.0.get(end + 1), Some(b' ' | b'\t')))
            .chain([self.0.len()])
            .filter_map(move |end| self.0.get(std::mem::replace(&mut start, end + 1)..end))
    }
}

/// Appends a field to header lines, unless its value is empty. No value can start another field.
pub fn push_field(lines: &mut Vec<u8>, name: &str, value: &[u8]) {
    if value.is_empty() || name.contains(['\n', ':', '<']) {
        return;
    }
    lines.extend_from_slice(name.as_bytes());
    lines.extend_from_slice(b": ");
    lines.extend(
        value
            .iter()
            .map(|&byte| if byte == b'\n' { b' ' } else { byte }),
    );
    lines.push(b'\n');
}

/// Trims and unfolds. What is not UTF-8 is read as Latin-1, the historical encoding of headers.
fn text(bytes: &[u8]) -> Cow<'_, str> {
    let bytes = bytes.trim_ascii();
    let text = match str::from_utf8(bytes) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) => encoding_rs::mem::decode_latin1(bytes),
    };
    if !text.contains('\n') {
        return text;
    }
    let lines: Vec<_> = text.lines().map(str::trim_ascii).collect();
    Cow::Owned(lines.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_any_case_folds_repeats_and_bare_line_feeds() {
        let fields = Fields::new(b"a: 1\r\nno colon\nB :two\r\n\t lines\nAb: x\nA:\nA: 3");
        assert_eq!(fields.all("A").collect::<Vec<_>>(), ["1", "3"]);
        assert_eq!(fields.get("b").unwrap(), "two lines");
        assert_eq!(fields.get("no colon"), None);
        let names: Vec<_> = fields.iter().map(|(name, _)| name).collect();
        assert_eq!(names, ["a", "B", "Ab", "A", "A"]);
    }

    #[test]
    fn keeps_bytes_that_are_not_utf8() {
        let fields = Fields::new(b"Location: /caf\xe9\r\n");
        assert_eq!(fields.get("location").unwrap(), "/café");
        assert_eq!(fields.url("location").unwrap(), "/caf%E9");
    }
}
