//! Packs batches into rows that sort as bytes, and unpacks them again.
//!
//! Text, which is nearly all of a link table, is packed here. In a key each byte is raised by one
//! (UTF-8 has no 0xFF), so that zero can end it, and the column is recovered from the key instead
//! of being stored twice. Every other type goes through Arrow's row format.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::arrow::row::{RowConverter, Rows, SortField};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalSortExpr;

use super::row::{HEADER_BYTES, Row, read_length, write_header, write_length};
use super::text_column::{TextColumn, extend_shifted};
use crate::lanes::span;
use crate::operators::expressions::{Expression, evaluate};

const VALID: u8 = 1;
const KEY_RAISE: u8 = 1;

#[derive(Debug)]
pub struct Codec {
    keys: Vec<(Expression, KeyFormat)>,
    columns: Vec<(Expression, DataType)>,
    /// The leading keys that unpacking steps through.
    key_steps: Vec<KeyStep>,
    /// Columns in the payload, by index: text first, then all the others as one Arrow row.
    payload_texts: Vec<usize>,
    payload_others: Vec<usize>,
    others_converter: RowConverter,
}

#[derive(Debug)]
enum KeyFormat {
    Text { null_marker: u8 },
    Arrow(RowConverter),
}

#[derive(Debug)]
enum KeyStep {
    Skip { bytes: usize },
    Text { column: Option<usize> },
}

impl Codec {
    /// `None` if a type has no row format.
    pub fn new(
        keys: &[PhysicalSortExpr],
        columns: &[Expression],
        schema: &Schema,
    ) -> Result<Option<Self>> {
        let typed = |column: &Expression| Ok((Arc::clone(column), column.data_type(schema)?));
        let columns: Vec<_> = columns.iter().map(typed).collect::<Result<_>>()?;
        let mut in_payload: Vec<usize> = (0..columns.len()).collect();
        let (mut formats, mut key_steps) = (Vec::new(), Vec::new());
        for key in keys {
            let data_type = key.expr.data_type(schema)?;
            let is_reachable = key_steps.len() == formats.len();
            let format = if data_type.is_string() && !key.options.descending {
                if is_reachable {
                    let found = in_payload
                        .iter()
                        .position(|&column| columns[column].0.eq(&key.expr));
                    key_steps.push(KeyStep::Text {
                        column: found.map(|position| in_payload.remove(position)),
                    });
                }
                KeyFormat::Text {
                    null_marker: if key.options.nulls_first { 0 } else { 2 },
                }
            } else {
                if let Some(width) = data_type.primitive_width().filter(|_| is_reachable) {
                    key_steps.push(KeyStep::Skip { bytes: 1 + width });
                }
                match RowConverter::new(vec![SortField::new_with_options(data_type, key.options)]) {
                    Ok(converter) => KeyFormat::Arrow(converter),
                    Err(_) => return Ok(None),
                }
            };
            formats.push((Arc::clone(&key.expr), format));
        }
        let (payload_texts, payload_others): (Vec<_>, Vec<_>) = in_payload
            .into_iter()
            .partition(|&column| columns[column].1.is_string());
        let fields = payload_others
            .iter()
            .map(|&column| SortField::new(columns[column].1.clone()));
        Ok(RowConverter::new(fields.collect())
            .ok()
            .map(|others_converter| Self {
                keys: formats,
                columns,
                key_steps,
                payload_texts,
                payload_others,
                others_converter,
            }))
    }

    /// Appends the batch's rows to `out`.
    pub fn pack(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        enum KeyColumn {
            Text(StringViewArray, u8),
            Arrow(Rows),
        }
        let text = |expression| -> Result<StringViewArray> {
            Ok(cast(&evaluate(expression, batch)?, &DataType::Utf8View)?
                .as_string_view()
                .clone())
        };
        let mut keys = Vec::new();
        for (expression, format) in &self.keys {
            keys.push(match format {
                KeyFormat::Text { null_marker } => KeyColumn::Text(text(expression)?, *null_marker),
                KeyFormat::Arrow(converter) => {
                    KeyColumn::Arrow(converter.convert_columns(&[evaluate(expression, batch)?])?)
                }
            });
        }
        let texts = self
            .payload_texts
            .iter()
            .map(|&column| text(&self.columns[column].0));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        let others = self
            .payload_others
            .iter()
            .map(|&column| evaluate(&self.columns[column].0, batch));
        let others = others.collect::<Result<Vec<_>>>()?;
        let others = (!others.is_empty())
            .then(|| self.others_converter.convert_columns(&others))
            .transpose()?;

        for row in 0..batch.num_rows() {
            let start = out.len();
            out.extend_from_slice(&[0; HEADER_BYTES]);
            for key in &keys {
                match key {
                    KeyColumn::Arrow(rows) => out.extend_from_slice(rows.row(row).data()),
                    KeyColumn::Text(column, null_marker) if column.is_null(row) => {
                        out.push(*null_marker)
                    }
                    KeyColumn::Text(column, _) => {
                        out.push(VALID);
                        extend_shifted(out, column.value(row).as_bytes(), KEY_RAISE);
                        out.push(0);
                    }
                }
            }
            let key_bytes = out.len() - start - HEADER_BYTES;
            for column in &texts {
                pack_text(column.is_valid(row).then(|| column.value(row)), out);
            }
            if let Some(others) = &others {
                out.extend_from_slice(others.row(row).data());
            }
            write_header(&mut out[start..], key_bytes);
        }
        Ok(())
    }

    /// The columns of these rows, which this codec packed. Fails if a string is not UTF-8.
    pub fn unpack<'a>(
        &self,
        rows: impl ExactSizeIterator<Item = Row<'a>>,
    ) -> Result<Vec<ArrayRef>> {
        let count = rows.len();
        let builder = |(_, data_type): &(_, DataType)| {
            TextColumn::new(if data_type.is_string() { count } else { 0 })
        };
        let mut texts: Vec<TextColumn> = self.columns.iter().map(builder).collect();
        let mut others = Vec::with_capacity(count);
        for row in rows {
            let mut key = row.key();
            for step in &self.key_steps {
                key = match step {
                    KeyStep::Skip { bytes } => &key[*bytes..],
                    KeyStep::Text { column } => {
                        let end = (key[0] == VALID).then(|| span(key, |here, _| here.is(0)));
                        if let Some(column) = column {
                            texts[*column].push(end.map(|end| &key[1..end]), KEY_RAISE);
                        }
                        &key[end.unwrap_or(0) + 1..]
                    }
                };
            }
            let mut payload = row.payload();
            for &column in &self.payload_texts {
                texts[column].push(unpack_text(&mut payload), 0);
            }
            others.push(payload);
        }

        let arrays = texts.into_iter().map(TextColumn::finish);
        let mut arrays = arrays.collect::<Result<Vec<_>>>()?;
        if !self.payload_others.is_empty() {
            let parser = self.others_converter.parser();
            let unpacked = self
                .others_converter
                .convert_rows(others.iter().map(|bytes| parser.parse(bytes)))?;
            for (&column, array) in self.payload_others.iter().zip(unpacked) {
                arrays[column] = array;
            }
        }
        // Restores string types other than views, and dictionaries.
        let restore =
            |(array, (_, data_type)): (&ArrayRef, &(_, DataType))| Ok(cast(array, data_type)?);
        arrays.iter().zip(&self.columns).map(restore).collect()
    }
}

/// The length is raised by one, so that zero can mean NULL.
#[inline]
fn pack_text(text: Option<&str>, out: &mut Vec<u8>) {
    write_length(text.map_or(0, |text| text.len() + 1), out);
    if let Some(text) = text.filter(|text| !text.is_empty()) {
        out.extend_from_slice(text.as_bytes());
    }
}

#[inline]
fn unpack_text<'a>(payload: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = read_length(payload).checked_sub(1)?;
    payload.split_off(..length)
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::StringArray;

    use super::*;
    use crate::operators::expressions::columns_of;
    use crate::operators::spill::delta;
    use crate::operators::spill::row::rows;

    /// Spills `text` as a key and as a payload, and overwrites the spilled `marker` with `replacement`.
    fn unpack_after_overwrite(text: &str, marker: u8, replacement: u8) -> Result<Vec<ArrayRef>> {
        let column: ArrayRef = Arc::new(StringArray::from(vec![text]));
        let batch = RecordBatch::try_from_iter([("key", column.clone()), ("payload", column)])?;
        let columns = columns_of(&batch.schema());
        let key = PhysicalSortExpr::new_default(Arc::clone(&columns[0]));
        let codec = Codec::new(&[key], &columns, &batch.schema())?.unwrap();
        let (mut packed, mut spilled, mut restored) = (Vec::new(), Vec::new(), Vec::new());
        codec.pack(&batch, &mut packed)?;
        delta::encode(rows(&packed).map(|(_, row)| row), &mut spilled);
        *spilled.iter_mut().find(|byte| **byte == marker).unwrap() = replacement;
        delta::decode(&spilled, &mut restored);
        codec.unpack([Row(&restored)].into_iter())
    }

    #[test]
    fn unpack_rejects_spill_bytes_that_are_not_utf8() {
        for text in ["aZb", "a string that is not inline: Z"] {
            for marker in [b'Z' + KEY_RAISE, b'Z'] {
                assert!(unpack_after_overwrite(text, marker, b'Y').is_ok());
                let error = unpack_after_overwrite(text, marker, 0xE0).unwrap_err();
                assert!(error.to_string().contains("invalid UTF-8"), "{error}");
            }
        }
    }
}
