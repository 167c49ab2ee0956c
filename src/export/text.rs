//! Makes text from strangers safe to show on a terminal, or in a suggested command.
//!
//! Whatever could move the cursor, start an escape sequence or reorder a line leaves as a visible
//! escape. The escapes are JSON's, so a line of JSON keeps its meaning.

use std::borrow::Cow;
use std::io::{self, Write};

/// `text` on one line, with its control characters shown as escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, is_control)
}

/// `text` as one word of a suggested command. It may come from a crawl, so it must stay a word.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || "/._-:@".contains(character);
    match !text.is_empty() && text.chars().all(is_plain) {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")).into(),
    }
}

/// With an ellipsis in place of what exceeds `max_chars`.
pub fn shortened(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some(_) => text.chars().take(max_chars - 1).chain(['…']).collect(),
        None => text.into(),
    }
}

/// A writer that escapes control characters other than the tabs and line feeds that lay out rows.
/// Each write must hold whole characters.
pub struct Escaping<W>(pub W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(bytes);
        let text = escape(&text, |c| is_control(c) && !matches!(c, '\t' | '\n'));
        self.0.write_all(text.as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// C0, DEL, C1, the line and paragraph separators, and the bidirectional controls.
fn is_control(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            _ if !needs_escape(c) => escaped.push(c),
            '\t' | '\n' | '\r' => escaped.extend(c.escape_default()),
            _ => escaped.push_str(&format!("\\u{:04x}", u32::from(c))),
        }
    }
    Cow::Owned(escaped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_become_visible_and_other_text_stays() {
        assert_eq!(printable("潮 café"), "潮 café");
        assert_eq!(
            printable("\x1b[2J\u{9b}\u{202e}\x7f\r\n"),
            r"\u001b[2J\u009b\u202e\u007f\r\n"
        );
    }

    #[test]
    fn the_writer_keeps_the_layout_of_rows() {
        let mut out = Escaping(Vec::new());
        out.write_all(b"a\t\x1bb\r\n").unwrap();
        assert_eq!(out.0, b"a\t\\u001bb\\r\n");
    }
}
