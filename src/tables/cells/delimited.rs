//! Tables as text (CSV, TSV and the like) with columns of known names.
//!
//! The header row gives the separator, and whatever stands above it is a title.

use std::io::{self, Read};
use std::ops::ControlFlow;
use std::sync::Arc;

use csv::{ByteRecord, Reader, ReaderBuilder};

use super::{Layout, Names, RowPlace, layout};
use crate::archive::ByteSource;
use crate::storage::text::{open_text, text_start};

const MAX_TITLE_LINES: usize = 20;
/// No row is this long unless a quote was left open.
const MAX_ROW_BYTES: u64 = 16 << 20;

pub struct Table {
    source: Arc<dyn ByteSource>,
    separator: u8,
    pub layout: Layout,
    header: ByteRecord,
    /// The bytes and the lines before the header.
    title: (u64, u64),
}

fn reader<R: Read>(separator: u8, text: R) -> Reader<R> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text)
}

impl Table {
    /// `None` if no header has the first two of `names`.
    pub fn open(source: &Arc<dyn ByteSource>, names: Names) -> io::Result<Option<Self>> {
        let start = text_start(source)?;
        let mut title = (0, 0);
        for line in start
            .split_inclusive(|byte| b"\r\n".contains(byte))
            .take(2 * MAX_TITLE_LINES)
        {
            for separator in *b",\t;|" {
                let Some(Ok(header)) = reader(separator, line).into_records().next() else {
                    continue;
                };
                if let Some(layout) = layout(names, header.iter().map(unpadded)) {
                    return Ok(Some(Self {
                        source: Arc::clone(source),
                        separator,
                        layout,
                        header: header.into(),
                        title,
                    }));
                }
            }
            title = (
                title.0 + line.len() as u64,
                title.1 + u64::from(line.ends_with(b"\n")),
            );
        }
        Ok(None)
    }

    /// Other cells may run over several lines, unless one of those lines looks like a row itself.
    fn swallows_rows(&self, row: &ByteRecord) -> bool {
        let separators = self.layout[0].max(self.layout[1]).unwrap_or(1);
        let is_row = |line: &[u8]| memchr::memchr_iter(self.separator, line).count() >= separators;
        let swallows = |(column, cell): (usize, &[u8])| {
            let mut further_lines = cell
                .trim_ascii()
                .split(|byte| b"\r\n".contains(byte))
                .skip(1);
            further_lines.any(|line| self.layout[..2].contains(&Some(column)) || is_row(line))
        };
        memchr::memchr2(b'\n', b'\r', row.as_slice()).is_some()
            && row.iter().enumerate().any(swallows)
    }

    pub fn read(
        self,
        mut visit: impl FnMut(Option<[&str; 3]>, &RowPlace) -> io::Result<ControlFlow<()>>,
    ) -> io::Result<()> {
        let mut text = open_text(&self.source)?;
        io::copy(&mut text.by_ref().take(self.title.0), &mut io::sink())?;
        let (mut rows, mut row) = (
            reader(self.separator, text.take(MAX_ROW_BYTES)),
            ByteRecord::new(),
        );
        while rows.read_byte_record(&mut row)? {
            let start = row.position().expect("set by the reader");
            let place = RowPlace {
                number: self.title.1 + start.line(),
                offset: self.title.0 + start.byte(),
                bytes: rows.position().byte() - start.byte(),
            };
            let cell = |column: Option<usize>| {
                let bytes = column
                    .and_then(|column| row.get(column))
                    .unwrap_or_default();
                std::str::from_utf8(bytes)
                    .map(unpadded)
                    .map_err(|_| place.fault("is not UTF-8; save the file as UTF-8"))
            };
            let cells = [
                cell(self.layout[0])?,
                cell(self.layout[1])?,
                cell(self.layout[2])?,
            ];
            if rows.get_ref().limit() == 0 || self.swallows_rows(&row) {
                return Err(place.fault(
                    "opens a quote that it does not close, or has a name with a line break",
                ));
            }
            rows.get_mut().set_limit(MAX_ROW_BYTES);

            let is_blank = |cell: &[u8]| cell.trim_ascii().is_empty();
            // Lists that were joined end to end repeat their header.
            let is_header = row.len() == self.header.len()
                && row
                    .iter()
                    .zip(&self.header)
                    .all(|(cell, name)| cell.eq_ignore_ascii_case(name));
            if is_header || row.iter().all(is_blank) {
                continue;
            }
            if visit(
                row.iter()
                    .skip(self.header.len())
                    .all(is_blank)
                    .then_some(cells),
                &place,
            )?
            .is_break()
            {
                break;
            }
        }
        Ok(())
    }
}

/// A quote counts for the CSV reader only right after the separator, and people type a space between.
fn unpadded(cell: &str) -> &str {
    let trimmed = cell.trim();
    let quoted = trimmed
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    quoted.filter(|_| cell.starts_with(' ')).unwrap_or(trimmed)
}
