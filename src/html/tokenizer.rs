//! Cuts a page into text and tags by the HTML standard's tokenizer, without copying.
//!
//! The bytes may be in any encoding that keeps ASCII apart. Attributes are parsed only on demand.

use super::attributes::Attributes;
use super::elements::Name;
use super::raw_text;
use super::window::{self, WIDTH, Window};

/// What a `<` begins.
pub enum Markup<'a> {
    Start(Tag<'a>),
    End(Name),
    /// Text in which `&` means nothing: a CDATA section, or a `<` that opens no tag.
    Literal(&'a [u8]),
    /// A comment, a doctype or the like.
    Ignored,
}

/// A start tag.
#[derive(Clone, Copy)]
pub struct Tag<'a> {
    pub name: Name,
    pub attributes: Attributes<'a>,
    ends_in_slash: bool,
}

impl Tag<'_> {
    #[inline]
    pub fn is_self_closing(&self) -> bool {
        self.ends_in_slash && self.attributes.end().is_some_and(|(_, closes)| closes)
    }
}

/// A position in a page. Call [`text`](Self::text) and [`markup`](Self::markup) in turn.
#[derive(Clone)]
pub struct Tokenizer<'a> {
    input: &'a [u8],
    at: usize,
}

impl<'a> Tokenizer<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self { input, at: 0 }
    }

    /// The text before the next `<`.
    #[inline(always)]
    pub fn text(&mut self) -> &'a [u8] {
        let start = self.at;
        // Most tags follow another at once. As a branch, that lets the next be read before any search ends.
        if self.input.get(start) == Some(&b'<') {
            return &[];
        }
        self.at = window::find(self.input, start, b'<').unwrap_or(self.input.len());
        &self.input[start..self.at]
    }

    /// What the `<` at hand begins. `None` at the end of the input, where an open tag is dropped.
    #[inline(always)]
    pub fn markup(&mut self, allow_cdata: bool) -> Option<Markup<'a>> {
        match self.input[self.at..] {
            [_, first, ..] if first.is_ascii_alphabetic() => {
                self.tag(self.at + 1).map(Markup::Start)
            }
            [_, b'/', first, ..] if first.is_ascii_alphabetic() => {
                self.tag(self.at + 2).map(|tag| Markup::End(tag.name))
            }
            [] => None,
            _ => Some(self.other_markup(allow_cdata)),
        }
    }

    /// Takes the next bytes as text, as many as `length` finds in the rest of the input.
    pub fn take(&mut self, length: impl FnOnce(&[u8]) -> usize) -> &'a [u8] {
        let rest = &self.input[self.at..];
        let taken = &rest[..length(rest)];
        self.at += taken.len();
        taken
    }

    fn other_markup(&mut self, allow_cdata: bool) -> Markup<'a> {
        let rest = &self.input[self.at..];
        if rest.starts_with(b"<!--") {
            self.at += 4;
            self.take(raw_text::comment_length);
        } else if allow_cdata && rest.starts_with(b"<![CDATA[") {
            self.at += 9;
            let text = self.take(|rest| memchr::memmem::find(rest, b"]]>").unwrap_or(rest.len()));
            self.take(|rest| rest.len().min(3));
            return Markup::Literal(text);
        } else if let [_, b'!' | b'?', ..] | [_, b'/', _, ..] = rest {
            self.take(|rest| memchr::memchr(b'>', rest).map_or(rest.len(), |at| at + 1));
        } else {
            return Markup::Literal(self.take(|_| 1));
        }
        Markup::Ignored
    }

    #[inline(always)]
    fn tag(&mut self, start: usize) -> Option<Tag<'a>> {
        let (name, length) = Name::read(&self.input[start..]);
        let after_name = start + length;
        let attributes = Attributes::new(self.input, after_name);
        let end = match *self.input.get(after_name)? {
            b'>' => after_name,
            _ => match self.unquoted_end(start) {
                Some(end) => end,
                None => attributes.end()?.0,
            },
        };
        self.at = end + 1;
        Some(Tag {
            name,
            attributes,
            ends_in_slash: self.input[end - 1] == b'/',
        })
    }

    /// The first `>` from `at` on, if it is certainly outside any quoted value.
    ///
    /// Were it inside one, that value's opening quote would be the last of its kind before the
    /// `>`, and would follow `=` or white space.
    #[inline(always)]
    fn unquoted_end(&self, mut at: usize) -> Option<usize> {
        // The position before the last quote of each kind, or zero.
        let (mut before_double, mut before_single) = (0, 0);
        while at < self.input.len() {
            let window = Window::at(self.input, at);
            let ends = window.matches(b'>');
            let before_end = ends.wrapping_sub(1) & !ends;
            let last = |quote, earlier| {
                let quotes: u64 = window.matches(quote) & before_end;
                std::hint::select_unpredictable(
                    quotes == 0,
                    earlier,
                    at + (quotes | 1).ilog2() as usize - 1,
                )
            };
            (before_double, before_single) =
                (last(b'"', before_double), last(b'\'', before_single));
            if ends != 0 {
                let may_open = |before: usize| {
                    let byte = self.input[before];
                    (before != 0) & ((byte == b'=') | (byte <= b' '))
                };
                return (!(may_open(before_double) | may_open(before_single)))
                    .then_some(at + ends.trailing_zeros() as usize);
            }
            at += WIDTH;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(html: &str) -> String {
        let mut tokenizer = Tokenizer::new(html.as_bytes());
        let mut text = Vec::new();
        loop {
            text.extend(tokenizer.text());
            match tokenizer.markup(true) {
                Some(Markup::Literal(literal)) => text.extend(literal),
                Some(_) => text.push(b'|'),
                None => return String::from_utf8(text).unwrap(),
            }
        }
    }

    #[test]
    fn a_quoted_value_hides_the_end_at_any_distance() {
        for padding in (0..70).map(|length| "x".repeat(length)) {
            assert_eq!(
                texts(&format!(
                    "<p {padding}a=\"'>\" b= '{padding}\">'>1<p a=b\">2"
                )),
                "|1|2"
            );
        }
    }

    #[test]
    fn stray_and_unfinished_markup() {
        assert_eq!(
            texts("a < b</>c<?d>e<![CDATA[<f>]]>g<h i='>"),
            "a < b|c|e<f>g"
        );
    }
}
