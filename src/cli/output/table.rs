//! Rows as aligned columns, for people.
//!
//! Rows are measured and printed a block at a time, so memory is bounded and a later block may
//! widen a column. Given a width, no line exceeds it: the widest text columns are cut, and columns
//! that still find no room are left out and named below the table. Without one, nothing is cut.

use std::io::{self, Write};
use std::iter::repeat_n;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};
use warcgraph::export::ColumnText;

use warcgraph::export::printable;

const BLOCK_ROWS: usize = 1000;
const BLOCK_BYTES: usize = 4 << 20;
const GAP: &str = "  ";
/// Text cut shorter than this says too little to be worth a column.
const MIN_CUT_WIDTH: usize = 14;
/// One huge value must not pad every other row to its size.
const MAX_PADDED_WIDTH: usize = 500;

struct Column {
    name: String,
    is_number: bool,
    /// Of the widest value so far, or of the name.
    width: usize,
}

pub struct TableWriter<W> {
    columns: Vec<Column>,
    max_width: Option<usize>,
    block: Vec<Vec<String>>,
    block_bytes: usize,
    has_header: bool,
    /// The fewest columns that any block has shown.
    shown_columns: usize,
    out: W,
}

impl<W: Write> TableWriter<W> {
    pub fn new(schema: &Schema, max_width: Option<usize>, out: W) -> Self {
        let columns = schema.fields().iter().map(|field| {
            let name = printable(field.name()).into_owned();
            Column {
                width: name.width(),
                is_number: field.data_type().is_numeric(),
                name,
            }
        });
        Self {
            columns: columns.collect(),
            max_width,
            block: Vec::new(),
            block_bytes: 0,
            has_header: false,
            shown_columns: schema.fields().len(),
            out,
        }
    }

    pub fn write(&mut self, batch: &RecordBatch) -> io::Result<()> {
        let mut values = Vec::new();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            values.push(ColumnText::new(field, array)?);
        }
        for row in 0..batch.num_rows() {
            let mut cells = Vec::with_capacity(values.len());
            for (column, values) in self.columns.iter_mut().zip(&mut values) {
                let text = printable(values.get(row)?.unwrap_or_default());
                let cell = match self.max_width {
                    Some(width) => cut(&text, width),
                    None => text.into_owned(),
                };
                column.width = column.width.max(cell.width().min(MAX_PADDED_WIDTH));
                self.block_bytes += cell.len();
                cells.push(cell);
            }
            self.block.push(cells);
            if self.block.len() >= BLOCK_ROWS || self.block_bytes >= BLOCK_BYTES {
                self.print_block()?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.print_block()?;
        let hidden = &self.columns[self.shown_columns..];
        if let (Some(width), false) = (self.max_width, hidden.is_empty()) {
            let names: Vec<_> = hidden.iter().map(|column| column.name.as_str()).collect();
            let note = format!(
                "No room for {} of the columns: {}",
                names.len(),
                names.join(", ")
            );
            writeln!(self.out, "{}", cut(&note, width))?;
        }
        self.out.flush()?;
        Ok(self.out)
    }

    fn print_block(&mut self) -> io::Result<()> {
        let widths = match self.max_width {
            Some(width) => fit(&self.columns, width),
            None => self.columns.iter().map(|column| column.width).collect(),
        };
        self.shown_columns = self.shown_columns.min(widths.len());
        let mut text = String::new();
        if !self.has_header {
            self.has_header = true;
            let names: Vec<_> = self
                .columns
                .iter()
                .map(|column| column.name.clone())
                .collect();
            let rules: Vec<_> = widths.iter().map(|&width| "─".repeat(width)).collect();
            self.append_line(&names, &widths, &mut text);
            text.push_str(&rules.join(GAP));
            text.push('\n');
        }
        for cells in std::mem::take(&mut self.block) {
            self.append_line(&cells, &widths, &mut text);
        }
        self.block_bytes = 0;
        self.out.write_all(text.as_bytes())
    }

    fn append_line(&self, cells: &[String], widths: &[usize], text: &mut String) {
        for ((cell, &width), column) in cells.iter().zip(widths).zip(&self.columns) {
            let shortened = self.max_width.map(|_| cut(cell, width));
            let cell = shortened.as_ref().unwrap_or(cell);
            let padding = width.saturating_sub(cell.width());
            let before = if column.is_number { padding } else { 0 };
            text.extend(repeat_n(' ', before));
            text.push_str(cell);
            text.extend(repeat_n(' ', padding - before));
            text.push_str(GAP);
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
}

/// The widths of as many leading columns as fit in `max_width`.
fn fit(columns: &[Column], max_width: usize) -> Vec<usize> {
    let capped = |columns: &[Column], cap: usize| -> Vec<usize> {
        let width = |column: &Column| {
            if column.is_number {
                column.width
            } else {
                column.width.min(cap)
            }
        };
        columns.iter().map(width).collect()
    };
    let fits = |widths: &Vec<usize>| {
        widths.iter().map(|width| width + GAP.len()).sum::<usize>() <= max_width + GAP.len()
    };
    let count = (1..=columns.len())
        .take_while(|&count| fits(&capped(&columns[..count], MIN_CUT_WIDTH)))
        .count();
    (MIN_CUT_WIDTH..=max_width)
        .rev()
        .map(|cap| capped(&columns[..count], cap))
        .find(|widths| count > 0 && fits(widths))
        .unwrap_or_else(|| vec![max_width])
}

/// `text` in at most `width` terminal cells, with an ellipsis where it was cut.
fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut used = 0;
    let has_room = |&c: &char| {
        // The emoji selector has no width of its own, but doubles the character before it.
        used += if c == '\u{fe0f}' {
            1
        } else {
            c.width().unwrap_or(0)
        };
        used < width
    };
    text.chars().take_while(has_room).chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use datafusion::arrow::array::{ArrayRef, Int64Array, StringArray};

    use super::*;

    fn table(texts: &[&str], numbers: &[i64], max_width: Option<usize>) -> String {
        let texts: ArrayRef = Arc::new(StringArray::from(texts.to_vec()));
        let numbers: ArrayRef = Arc::new(Int64Array::from(numbers.to_vec()));
        let batch = RecordBatch::try_from_iter([("text", texts), ("n", numbers)]).unwrap();
        let mut writer = TableWriter::new(&batch.schema(), max_width, Vec::new());
        writer.write(&batch).unwrap();
        String::from_utf8(writer.finish().unwrap()).unwrap()
    }

    #[test]
    fn columns_align_by_display_width_with_numbers_on_the_right() {
        let expected = "text      n\n──────  ───\n潮の表    7\na\\nb    120\n";
        assert_eq!(table(&["潮の表", "a\nb"], &[7, 120], Some(80)), expected);
    }

    #[test]
    fn text_is_cut_and_numbers_are_not() {
        let text = table(&["https://tides.example/tables"], &[1_234_567], Some(24));
        assert_eq!(text.lines().last(), Some("https://tides.…  1234567"));
    }

    #[test]
    fn columns_without_room_are_named() {
        let text = table(&["https://tides.example/tables"], &[i64::MAX], Some(32));
        assert!(
            text.ends_with("/tables\nNo room for 1 of the columns: n\n"),
            "{text}"
        );
    }

    #[test]
    fn no_line_exceeds_any_width() {
        let texts = ["潮".repeat(40), "x".repeat(90), "☀\u{fe0f}".repeat(40)];
        for width in 1..100 {
            let text = table(
                &texts.each_ref().map(String::as_str),
                &[1, -20, 300],
                Some(width),
            );
            assert!(text.lines().all(|line| line.width() <= width), "{text}");
        }
    }

    #[test]
    fn without_a_width_even_a_late_long_value_is_whole() {
        let long = "x".repeat(2 * MAX_PADDED_WIDTH);
        let mut texts = vec!["a"; BLOCK_ROWS];
        texts.push(&long);
        let text = table(&texts, &vec![1; texts.len()], None);
        assert_eq!(text.lines().count(), texts.len() + 2);
        assert!(text.ends_with(&format!("{long}  1\n")));
    }
}
