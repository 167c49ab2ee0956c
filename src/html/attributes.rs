//! The attributes of a tag, by the HTML tokenizer's states, as slices of the page.

use super::window;
use crate::lanes::span;

/// Iterates over `(name, value)` as written, repeats included, up to the tag's `>`.
#[derive(Clone, Copy)]
pub struct Attributes<'a> {
    input: &'a [u8],
    at: usize,
}

impl<'a> Attributes<'a> {
    /// `at` is the position just after the tag's name.
    pub fn new(input: &'a [u8], at: usize) -> Self {
        Self { input, at }
    }

    /// The value of the first attribute of each lower-case name.
    #[inline(always)]
    pub fn values<const N: usize>(self, names: [&str; N]) -> [Option<&'a [u8]>; N] {
        let mut values = [None; N];
        for (found, value) in self {
            if let Some(index) = names
                .iter()
                .position(|name| found.eq_ignore_ascii_case(name.as_bytes()))
            {
                values[index].get_or_insert(value);
            }
        }
        values
    }

    /// The position of the tag's `>`, and whether a `/` outside any value precedes it.
    pub fn end(mut self) -> Option<(usize, bool)> {
        let mut after_last = self.at;
        while self.next().is_some() {
            after_last = self.at;
        }
        (self.at < self.input.len()).then(|| {
            (
                self.at,
                self.at > after_last && self.input[self.at - 1] == b'/',
            )
        })
    }

    #[inline(always)]
    fn skip_while(&mut self, skipped: impl Fn(u8) -> bool) -> Option<u8> {
        loop {
            let byte = *self.input.get(self.at)?;
            if !skipped(byte) {
                return Some(byte);
            }
            self.at += 1;
        }
    }
}

impl<'a> Iterator for Attributes<'a> {
    type Item = (&'a [u8], &'a [u8]);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.skip_while(|byte| byte.is_ascii_whitespace() || byte == b'/')? == b'>' {
            return None;
        }
        let start = self.at;
        // The first character belongs to the name even if it is `=`.
        self.at += 1;
        self.at += span(&self.input[self.at..], |here, _| {
            here.within(0, b' ') | here.is_any(b"/=>")
        });
        // That also stops at control characters, which belong to the name.
        self.skip_while(|byte| byte != b'=' && !ends_name(byte))?;
        let name = &self.input[start..self.at];
        if self.skip_while(|byte| byte.is_ascii_whitespace())? != b'=' {
            return Some((name, &[]));
        }
        self.at += 1;
        let first = self.skip_while(|byte| byte.is_ascii_whitespace())?;
        let start = self.at;
        if first == b'"' || first == b'\'' {
            let close = window::find(self.input, start + 1, first);
            self.at = close.map_or(self.input.len(), |close| close + 1);
            return Some((name, &self.input[start + 1..close?]));
        }
        self.skip_while(|byte| !byte.is_ascii_whitespace() && byte != b'>')?;
        Some((name, &self.input[start..self.at]))
    }
}

/// Whether `byte` ends the name of a tag.
#[inline(always)]
pub fn ends_name(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == b'/' || byte == b'>'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_of_a_name_counts() {
        let tag = Attributes::new(br#" A = 'x>"' a=2 b c=d/e="f"/g>h=i"#, 0);
        let expected = [Some(&br#"x>""#[..]), Some(b""), Some(br#"d/e="f"/g"#), None];
        assert_eq!(tag.values(["a", "b", "c", "h"]), expected);
    }

    #[test]
    fn a_slash_in_a_value_does_not_close_the_tag() {
        let end = |tag: &str| Attributes::new(tag.as_bytes(), 0).end();
        assert_eq!(end(" a=b/>"), Some((5, false)));
        assert_eq!(end(" a=b />"), Some((6, true)));
        assert_eq!(end(" a='b>"), None);
    }
}
