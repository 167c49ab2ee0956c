//! Describes a table once, as a list of columns, and derives both its schema and its batches.

use std::borrow::Cow;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, Int64Array, MapBuilder, RecordBatch,
    RecordBatchOptions, StringBuilder, StringViewArray, TimestampMicrosecondArray, UInt32Array,
};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};

/// A column's name, and how to get its value from a row of type `T`.
pub type Column<T> = (&'static str, Cells<T>);

pub enum Cells<T> {
    Text(fn(&T) -> Option<Cow<'_, str>>),
    Integer(fn(&T) -> Option<i64>),
    /// Microseconds since 1970, UTC.
    Time(fn(&T) -> Option<i64>),
    Flag(fn(&T) -> bool),
    Bytes(fn(&T) -> Option<&[u8]>),
    Map(fn(&T) -> &[(String, String)]),
}

/// For the many cells that are an optional string.
pub fn optional(text: &Option<impl AsRef<str>>) -> Option<Cow<'_, str>> {
    text.as_ref().map(|text| text.as_ref().into())
}

pub fn text_at<'a>(rows: &'a RecordBatch, name: &str, row: usize) -> Option<&'a str> {
    let column = rows[name].as_string_view();
    column.is_valid(row).then(|| column.value(row))
}

/// A text column's values, without its nulls.
pub fn texts(column: &dyn Array) -> impl Iterator<Item = &str> {
    column.as_string_view().iter().flatten()
}

/// The column `name` of `source` at each of `rows`.
pub fn taken<'a>(source: &RecordBatch, name: &'a str, rows: &UInt32Array) -> (&'a str, ArrayRef) {
    (
        name,
        take(&source[name], rows, None).expect("rows of this batch"),
    )
}

impl<T> Cells<T> {
    pub fn array(&self, rows: &[T]) -> ArrayRef {
        let rows = rows.iter();
        match self {
            Self::Text(get) => Arc::new(rows.map(get).collect::<StringViewArray>()),
            Self::Integer(get) => Arc::new(rows.map(get).collect::<Int64Array>()),
            Self::Time(get) => Arc::new(
                rows.map(get)
                    .collect::<TimestampMicrosecondArray>()
                    .with_timezone("UTC"),
            ),
            Self::Flag(get) => Arc::new(rows.map(|row| Some(get(row))).collect::<BooleanArray>()),
            Self::Bytes(get) => Arc::new(rows.map(get).collect::<BinaryViewArray>()),
            Self::Map(get) => {
                let mut maps = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new());
                for row in rows {
                    for (key, value) in get(row) {
                        maps.keys().append_value(key);
                        maps.values().append_value(value);
                    }
                    maps.append(true).expect("as many keys as values");
                }
                Arc::new(maps.finish())
            }
        }
    }
}

pub fn schema<T>(columns: &[Column<T>]) -> SchemaRef {
    batch(columns, &[]).schema()
}

pub fn batch<'a, T: 'a>(
    columns: impl IntoIterator<Item = &'a Column<T>>,
    rows: &[T],
) -> RecordBatch {
    named_batch(
        columns
            .into_iter()
            .map(|(name, cells)| (*name, cells.array(rows))),
        rows.len(),
    )
}

pub fn named_batch<'a>(
    columns: impl IntoIterator<Item = (&'a str, ArrayRef)>,
    row_count: usize,
) -> RecordBatch {
    let field = |(name, array): (&str, ArrayRef)| {
        (Field::new(name, array.data_type().clone(), true), array)
    };
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.into_iter().map(field).unzip();
    let options = RecordBatchOptions::new().with_row_count(Some(row_count));
    RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)
        .expect("columns of one length")
}
