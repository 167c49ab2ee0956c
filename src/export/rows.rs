//! Arrow batches as lines of CSV, TSV or JSON.
//!
//! Memory does not grow with the number of rows. In CSV and TSV, a string that a spreadsheet
//! would run as a formula gets a leading apostrophe, unless exact values are asked for.
//! JSON holds every string exactly.

use std::collections::HashSet;
use std::io::{self, Write};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};

use super::cells::{ColumnJson, ColumnText, holds_strings};
use crate::lanes::contains_any;

const BUFFER_BYTES: usize = 64 * 1024;
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// A text format with one record a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextFormat {
    /// Comma-separated, with a header. A null is an empty field and an empty string is `""`.
    Csv,
    /// Tab-separated, with a header. Tab, line ends and backslash are `\t`, `\n`, `\r` and `\\`.
    Tsv,
    /// One object a line, with nulls kept.
    Json,
}

impl TextFormat {
    /// The offset after each whole row of `text`, which is in this format.
    pub(super) fn row_ends(self, text: &[u8]) -> impl Iterator<Item = usize> {
        let mut is_quoted = false;
        memchr::memchr2_iter(b'\n', b'"', text).filter_map(move |index| {
            is_quoted ^= self == Self::Csv && text[index] == b'"';
            (text[index] == b'\n' && !is_quoted).then_some(index + 1)
        })
    }
}

/// Writes batches as text. The output is handed whole rows only, in large pieces.
#[derive(Clone)]
pub struct RowWriter<W> {
    format: TextFormat,
    is_exact: bool,
    schema: SchemaRef,
    buffer: Vec<u8>,
    out: W,
}

impl<W: Write> RowWriter<W> {
    /// Writes the header at once, so that an empty result has one too.
    pub fn new(format: TextFormat, schema: SchemaRef, out: W) -> io::Result<Self> {
        Self::open(format, false, schema, out)
    }

    /// With `is_exact` the text is for a database: no formula is defused, and a null always
    /// differs from an empty string.
    pub(super) fn open(
        format: TextFormat,
        is_exact: bool,
        schema: SchemaRef,
        out: W,
    ) -> io::Result<Self> {
        let mut writer = Self {
            format,
            is_exact,
            schema,
            buffer: Vec::new(),
            out,
        };
        if format != TextFormat::Json {
            for (index, field) in writer.schema.fields().iter().enumerate() {
                append_field(
                    format,
                    index,
                    Some(field.name()),
                    !is_exact,
                    &mut writer.buffer,
                );
            }
            writer.end_row()?;
            writer.drain()?;
        }
        Ok(writer)
    }

    /// Writes every row of `batch`, whose columns are those of the schema.
    pub fn write(&mut self, batch: &RecordBatch) -> io::Result<()> {
        match self.format {
            TextFormat::Csv | TextFormat::Tsv => self.write_delimited(batch)?,
            TextFormat::Json => self.write_json(batch)?,
        }
        self.drain()
    }

    /// The output, which has every row written so far.
    pub(crate) fn text(&mut self) -> &mut W {
        &mut self.out
    }

    /// Flushes the output and gives it back.
    pub fn finish(mut self) -> io::Result<W> {
        self.out.flush()?;
        Ok(self.out)
    }

    fn write_delimited(&mut self, batch: &RecordBatch) -> io::Result<()> {
        let mut columns = Vec::new();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            columns.push((
                ColumnText::new(field, array)?,
                !self.is_exact && holds_strings(array.data_type()),
            ));
        }
        // Most CSV readers skip a blank line, which would lose the row.
        let null = (columns.len() == 1 && !self.is_exact).then_some("");
        let marks_nulls = self.is_exact && self.format == TextFormat::Tsv;
        for row in 0..batch.num_rows() {
            for (index, (column, is_guarded)) in columns.iter_mut().enumerate() {
                let text = column.get(row)?.or(null);
                append_field(self.format, index, text, *is_guarded, &mut self.buffer);
                if marks_nulls && text.is_none() {
                    self.buffer.extend_from_slice(br"\N");
                }
            }
            self.end_row()?;
        }
        Ok(())
    }

    fn write_json(&mut self, batch: &RecordBatch) -> io::Result<()> {
        let keys = json_keys(&self.schema)?;
        let mut columns = Vec::new();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            columns.push(ColumnJson::new(field, array)?);
        }
        for row in 0..batch.num_rows() {
            self.buffer.push(b'{');
            for (key, column) in keys.iter().zip(&mut columns) {
                self.buffer.extend_from_slice(key.as_bytes());
                column.append(row, &mut self.buffer)?;
            }
            self.buffer.push(b'}');
            self.end_row()?;
        }
        Ok(())
    }

    fn end_row(&mut self) -> io::Result<()> {
        self.buffer.push(b'\n');
        if self.buffer.len() >= BUFFER_BYTES {
            self.drain()?;
        }
        Ok(())
    }

    fn drain(&mut self) -> io::Result<()> {
        let written = self.out.write_all(&self.buffer);
        self.buffer.clear();
        written
    }
}

/// What precedes each value in an object. A join can repeat a column's name, and JSON readers
/// keep one value a key, so the repeats become `name_2`, `name_3` and so on.
fn json_keys(schema: &Schema) -> io::Result<Vec<String>> {
    let mut taken = HashSet::new();
    let mut keys = Vec::new();
    for field in schema.fields() {
        let (mut name, mut count) = (field.name().clone(), 1);
        while !taken.insert(name.clone()) {
            count += 1;
            name = format!("{}_{count}", field.name());
        }
        let comma = if keys.is_empty() { "" } else { "," };
        keys.push(format!("{comma}{}:", serde_json::to_string(&name)?));
    }
    Ok(keys)
}

fn append_field(
    format: TextFormat,
    index: usize,
    text: Option<&str>,
    is_guarded: bool,
    out: &mut Vec<u8>,
) {
    let is_csv = format == TextFormat::Csv;
    if index > 0 {
        out.push(if is_csv { b',' } else { b'\t' });
    }
    match text {
        Some(text) if is_csv => append_csv(text, is_guarded, out),
        Some(text) => append_tsv(text, is_guarded, out),
        None => {}
    }
}

fn append_csv(text: &str, is_guarded: bool, out: &mut Vec<u8>) {
    let is_quoted = text.is_empty() || contains_any(text, b",\"\n\r");
    if is_quoted {
        out.push(b'"');
    }
    if is_guarded && text.starts_with(FORMULA_STARTS) {
        out.push(b'\'');
    }
    if !is_quoted {
        return out.extend_from_slice(text.as_bytes());
    }
    for piece in text.split_inclusive('"') {
        out.extend_from_slice(piece.as_bytes());
        if piece.ends_with('"') {
            out.push(b'"');
        }
    }
    out.push(b'"');
}

fn append_tsv(text: &str, is_guarded: bool, out: &mut Vec<u8>) {
    // TSV has no quoting, but spreadsheets strip the quotes from a field all the same.
    if is_guarded && text.trim_start_matches('"').starts_with(FORMULA_STARTS) {
        out.push(b'\'');
    }
    if !contains_any(text, b"\t\n\r\\") {
        return out.extend_from_slice(text.as_bytes());
    }
    for byte in text.bytes() {
        match byte {
            b'\t' => out.extend_from_slice(br"\t"),
            b'\n' => out.extend_from_slice(br"\n"),
            b'\r' => out.extend_from_slice(br"\r"),
            b'\\' => out.extend_from_slice(br"\\"),
            _ => out.push(byte),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use datafusion::arrow::array::{
        ArrayRef, BinaryArray, DictionaryArray, Int32Builder, Int64Array, ListBuilder, MapBuilder,
        NullArray, StringArray, StringViewArray, StringViewBuilder, TimestampMillisecondArray,
    };
    use datafusion::arrow::datatypes::Int8Type;

    use super::TextFormat::{Csv, Json, Tsv};
    use super::*;

    fn written(format: TextFormat, columns: &[(&str, ArrayRef)]) -> String {
        let batch = RecordBatch::try_from_iter(columns.iter().cloned()).unwrap();
        let mut writer = RowWriter::new(format, batch.schema(), Vec::new()).unwrap();
        writer.write(&batch).unwrap();
        String::from_utf8(writer.finish().unwrap()).unwrap()
    }

    fn strings(values: &[&str]) -> ArrayRef {
        Arc::new(StringViewArray::from_iter_values(values))
    }

    #[test]
    fn an_empty_result_has_its_header() {
        let columns = [("a", strings(&[])), ("b,c", strings(&[]))];
        assert_eq!(written(Csv, &columns), "a,\"b,c\"\n");
        assert_eq!(written(Tsv, &columns), "a\tb,c\n");
        assert_eq!(written(Json, &columns), "");
    }

    #[test]
    fn csv_reads_back_across_buffer_boundaries() {
        let values = ["plain", "a,b", "say \"hi\"", "two\r\nlines", "", "潮"].repeat(5000);
        let text = written(Csv, &[("a", strings(&values))]);
        let mut reader = csv::Reader::from_reader(text.as_bytes());
        let read: Vec<_> = reader
            .records()
            .map(|row| row.unwrap()[0].to_owned())
            .collect();
        assert_eq!(read, values);
    }

    #[test]
    fn tsv_keeps_a_row_on_one_line() {
        let text = written(Tsv, &[("a", strings(&["x\ty\r\n\\"]))]);
        assert_eq!(text, "a\nx\\ty\\r\\n\\\\\n");
    }

    #[test]
    fn strings_are_guarded_against_formulas_and_numbers_are_not() {
        let columns: [(_, ArrayRef); 4] = [
            ("=a", strings(&["=1,2"])),
            (
                "b",
                Arc::new(DictionaryArray::<Int8Type>::from_iter(["@x"])),
            ),
            ("c", Arc::new(Int64Array::from(vec![-1]))),
            ("d", strings(&["\"+1\""])),
        ];
        assert_eq!(
            written(Csv, &columns),
            "'=a,b,c,d\n\"'=1,2\",'@x,-1,\"\"\"+1\"\"\"\n"
        );
        assert_eq!(
            written(Tsv, &columns),
            "'=a\tb\tc\td\n'=1,2\t'@x\t-1\t'\"+1\"\n"
        );
        assert!(written(Json, &columns).starts_with(r#"{"=a":"=1,2","b":"@x","c":-1,"#));
    }

    #[test]
    fn nulls_differ_from_empty_strings() {
        let columns: [(_, ArrayRef); 2] = [
            ("a", Arc::new(StringArray::from(vec![None, Some("")]))),
            ("a", Arc::new(NullArray::new(2))),
        ];
        assert_eq!(written(Csv, &columns), "a,a\n,\n\"\",\n");
        assert_eq!(written(Csv, &columns[1..]), "a\n\"\"\n\"\"\n");
        assert_eq!(
            written(Json, &columns),
            "{\"a\":null,\"a_2\":null}\n{\"a\":\"\",\"a_2\":null}\n"
        );
    }

    #[test]
    fn times_binary_and_nested_values_have_one_spelling() {
        let times = TimestampMillisecondArray::from(vec![86_400_000]);
        let mut list = ListBuilder::new(StringViewBuilder::new());
        list.append_value([Some("x"), None]);
        let mut map = MapBuilder::new(None, Int32Builder::new(), Int32Builder::new());
        map.keys().append_value(1);
        map.values().append_value(2);
        map.append(true).unwrap();
        let columns: [(_, ArrayRef); 5] = [
            ("t", Arc::new(times.clone())),
            ("z", Arc::new(times.with_timezone("UTC"))),
            ("b", Arc::new(BinaryArray::from_vec(vec![b"\x00\xff"]))),
            ("l", Arc::new(list.finish())),
            ("m", Arc::new(map.finish())),
        ];
        let time = "1970-01-02T00:00:00Z";
        assert_eq!(
            written(Tsv, &columns),
            format!("t\tz\tb\tl\tm\n{time}\t{time}\t00ff\t[\"x\",null]\t{{1: 2}}\n")
        );
        assert_eq!(
            written(Json, &columns).trim_end(),
            format!(r#"{{"t":"{time}","z":"{time}","b":"00ff","l":["x",null],"m":"{{1: 2}}"}}"#)
        );
    }
}
