//! Slices of a page to strings: UTF-8 repaired, character references decoded, white space collapsed.

use std::borrow::Cow;

use crate::lanes::span;

/// A run of text as the page has it.
#[derive(Clone, Copy, Debug)]
pub enum Text<'a> {
    /// Text that may hold character references.
    Escaped(&'a [u8]),
    /// Text in which `&` is itself.
    Literal(&'a [u8]),
}

impl<'a> Text<'a> {
    /// The bytes as written.
    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        let (Self::Escaped(bytes) | Self::Literal(bytes)) = self;
        bytes
    }

    /// The characters meant, without any NUL.
    pub fn decode(self) -> Cow<'a, str> {
        decode(self.bytes(), "", |text| match self {
            Self::Escaped(_) => htmlize::unescape(text),
            Self::Literal(_) => text,
        })
    }
}

/// The characters meant by an attribute's value, in which `?a=1&copy=2` stays as it is.
pub fn attribute_value(bytes: &[u8]) -> Cow<'_, str> {
    decode(bytes, "\u{fffd}", htmlize::unescape_attribute)
}

#[inline]
fn decode<'a>(
    bytes: &'a [u8],
    nul: &str,
    unescape: impl FnOnce(Cow<'a, str>) -> Cow<'a, str>,
) -> Cow<'a, str> {
    if let Some(text) = as_plain(bytes) {
        return text.into();
    }
    let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
    if memchr::memchr2(b'&', 0, bytes).is_none() {
        return text;
    }
    let text = unescape(text);
    if text.contains('\0') {
        text.replace('\0', nul).into()
    } else {
        text
    }
}

/// The bytes as a string, if they are ASCII with no control character, `&` or run of spaces.
///
/// Most link texts and URLs are, and then need neither decoding nor collapsing.
#[inline]
fn as_plain(bytes: &[u8]) -> Option<&str> {
    let length = span(bytes, |here, next| {
        !here.within(b' ', b'~') | here.is(b'&') | here.is(b' ') & next.is(b' ')
    });
    // SAFETY: each byte has been found to be ASCII.
    (length == bytes.len()).then(|| unsafe { str::from_utf8_unchecked(bytes) })
}

/// Gathers text with each run of Unicode white space as one space, none at the ends, up to a length.
#[derive(Clone, Debug)]
pub struct Collapsed {
    text: String,
    max_chars: usize,
    chars: usize,
    space_is_due: bool,
}

impl Collapsed {
    /// Starts empty.
    pub fn new(max_chars: usize) -> Self {
        Self {
            text: String::new(),
            max_chars,
            chars: 0,
            space_is_due: false,
        }
    }

    /// Empties it, keeping the allocation.
    pub fn clear(&mut self) {
        self.text.clear();
        self.chars = 0;
        self.space_is_due = false;
    }

    /// Replaces the contents, and returns them.
    pub fn set(&mut self, text: &str) -> &str {
        self.clear();
        self.push_text(Text::Literal(text.as_bytes()));
        &self.text
    }

    /// Appends text from a page, decoding it only if need be.
    pub fn push_text(&mut self, text: Text) {
        let bytes = text.bytes();
        let trimmed = bytes.trim_ascii();
        self.space_is_due |= bytes.first().is_some_and(u8::is_ascii_whitespace);
        if trimmed.is_empty() || self.chars == self.max_chars {
            return;
        }
        if let Some(plain) = as_plain(trimmed) {
            self.push_due_space();
            let kept = plain.len().min(self.max_chars - self.chars);
            self.text.push_str(&plain[..kept]);
            self.chars += kept;
            self.space_is_due = bytes.last().is_some_and(u8::is_ascii_whitespace);
        } else {
            self.push(&text.decode());
        }
    }

    fn push(&mut self, text: &str) {
        for c in text.chars() {
            if c.is_whitespace() {
                self.space_is_due = true;
            } else {
                self.push_due_space();
                self.push_char(c);
            }
        }
    }

    #[inline(always)]
    fn push_due_space(&mut self) {
        if std::mem::take(&mut self.space_is_due) && self.chars > 0 {
            self.push_char(' ');
        }
    }

    #[inline(always)]
    fn push_char(&mut self, c: char) {
        if self.chars < self.max_chars {
            self.text.push(c);
            self.chars += 1;
        }
    }

    /// The text so far.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attributes_and_text_decode_by_their_own_rules() {
        assert_eq!(
            attribute_value(b"?a&copy=2&amp;b&#x41;\0\xff"),
            "?a&copy=2&bA\u{fffd}\u{fffd}"
        );
        assert_eq!(Text::Escaped(b"&copy=2\0").decode(), "©=2");
        assert_eq!(Text::Literal(b"&amp;").decode(), "&amp;");
    }

    #[test]
    fn one_odd_byte_anywhere_is_not_plain() {
        for length in 0..50 {
            let plain = vec![b'a'; length];
            assert!(as_plain(&plain).is_some());
            for at in 0..=length {
                for odd in [&b"\xff"[..], b"&", b"\n", b"  "] {
                    assert_eq!(as_plain(&[&plain[..at], odd, &plain[at..]].concat()), None);
                }
            }
        }
    }

    #[test]
    fn white_space_collapses_across_pieces_and_the_cut_counts_characters() {
        let mut text = Collapsed::new(6);
        for piece in [" é", "\n", "&nbsp;b", "c ", " défg"] {
            text.push_text(Text::Escaped(piece.as_bytes()));
        }
        assert_eq!(text.as_str(), "é bc d");
    }
}
