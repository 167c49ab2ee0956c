//! One table as mysqldump writes it: its definition, and then lines of rows.

use std::io::{self, BufRead, Read};

/// mysqldump ends a line at about a megabyte.
const MAX_LINE_BYTES: u64 = 64 << 20;
const MAX_PREAMBLE_LINES: usize = 200;

pub struct Dump<R> {
    text: R,
    line: Vec<u8>,
    pub table: String,
    pub columns: Vec<String>,
}

impl<R: BufRead> Dump<R> {
    /// `None` unless the text opens with a table's definition.
    pub fn open(text: R) -> io::Result<Option<Self>> {
        let mut dump = Self {
            text,
            line: Vec::new(),
            table: String::new(),
            columns: Vec::new(),
        };
        for _ in 0..MAX_PREAMBLE_LINES {
            dump.next_line()?;
            let line = String::from_utf8_lossy(&dump.line);
            let (line, name) = (
                line.trim(),
                line.split('`').nth(1).unwrap_or_default().to_owned(),
            );
            if line.starts_with("CREATE TABLE") {
                dump.table = name;
            } else if line.starts_with('`') {
                dump.columns.push(name);
            } else if line.starts_with(')') && !dump.table.is_empty() {
                return Ok(Some(dump));
            }
        }
        Ok(None)
    }

    fn next_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        Ok(self
            .text
            .by_ref()
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut self.line)?
            > 0)
    }

    /// Shows `visit` the rows of the next line, in which NULL is an empty cell. False at the end.
    pub fn read_line(&mut self, mut visit: impl FnMut(&[Vec<u8>])) -> io::Result<bool> {
        let has_line = self.next_line()?;
        let rows = match memchr::memchr(b'(', &self.line) {
            Some(start) if start == 0 || self.line.starts_with(b"INSERT INTO") => {
                &self.line[start..]
            }
            _ => return Ok(has_line),
        };
        let malformed = || {
            io::Error::other(format!(
                "a row of the table {} is cut short or malformed",
                self.table
            ))
        };
        let (mut bytes, mut cells) = (rows.iter().copied(), vec![Vec::new(); self.columns.len()]);
        while bytes.any(|byte| byte == b'(') {
            for column in 0..cells.len() {
                let end = if column + 1 < cells.len() { b',' } else { b')' };
                read_cell(&mut bytes, &mut cells[column])
                    .filter(|&found| found == end)
                    .ok_or_else(malformed)?;
            }
            visit(&cells);
        }
        Ok(true)
    }
}

/// Gives the comma or bracket that ends the cell.
fn read_cell(bytes: &mut impl Iterator<Item = u8>, cell: &mut Vec<u8>) -> Option<u8> {
    cell.clear();
    let (mut is_quoted, mut is_text) = (false, false);
    loop {
        match bytes.next()? {
            b'\'' => (is_quoted, is_text) = (!is_quoted, true),
            // Titles hold no control characters, so an escape stands for its own letter.
            b'\\' if is_quoted => cell.push(bytes.next()?),
            end @ (b',' | b')') if !is_quoted => {
                if !is_text && cell == b"NULL" {
                    cell.clear();
                }
                return Some(end);
            }
            byte => cell.push(byte),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const HEAD: &str = "-- dump\nCREATE TABLE `t` (\n  `a` int,\n  `b` blob,\n  `c` blob,\n  KEY `k` (`a`)\n) ENGINE=InnoDB;\n";

    fn rows(text: &str) -> io::Result<Vec<Vec<Vec<u8>>>> {
        let (mut dump, mut rows) = (Dump::open(text.as_bytes())?.unwrap(), Vec::new());
        while dump.read_line(|cells| rows.push(cells.to_vec()))? {}
        Ok(rows)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn titles_come_back_in_both_layouts(titles in prop::collection::vec("[a(),'\\\\é;]{0,8}|NULL", 1..5), gap in "\n?") {
            let row = |title: &String| format!("(7,'{}',NULL)", title.replace('\\', "\\\\").replace('\'', "\\'"));
            let values = Vec::from_iter(titles.iter().map(row)).join(&format!(",{gap}"));
            let text = format!("{HEAD}INSERT INTO `t` VALUES {gap}{values};\n");
            let expected = Vec::from_iter(titles.iter().map(|title| vec![b"7".to_vec(), title.clone().into_bytes(), Vec::new()]));
            prop_assert_eq!(rows(&text).unwrap(), expected);
            prop_assert!(rows(&text[..text.len() - 4]).is_err());
        }
    }
}
