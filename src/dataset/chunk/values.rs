//! The values of a chunk in Parquet's physical types, with their statistics. Nulls are left out.

use std::hash::Hash;
use std::ops::Range;

use datafusion::arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanBufferBuilder,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int32Type, Int64Type, ToByteSlice};
use datafusion::arrow::error::ArrowError;
use datafusion::parquet::file::statistics::{Statistics, ValueStatistics};

use super::bounds::compute_text_statistics;
use super::dictionary::Dictionary;
use super::hybrid;

/// How Parquet stores a type.
#[derive(Clone, Copy)]
pub enum Storage {
    Text,
    Int32,
    Int64,
    Flag,
}

/// The entries in plain encoding, and their number.
type DictionaryPage = (Vec<u8>, u32);

/// What goes with the values that were written.
pub struct Values {
    /// If the values are indices into one.
    pub dictionary: Option<DictionaryPage>,
    pub statistics: Statistics,
}

impl Storage {
    /// `None` for the types that are left to the stock writer.
    pub fn of(data_type: &DataType) -> Option<Self> {
        match data_type {
            DataType::Int32 | DataType::Date32 => Some(Self::Int32),
            DataType::Int64 | DataType::Timestamp(..) => Some(Self::Int64),
            DataType::Boolean => Some(Self::Flag),
            other => other.is_string().then_some(Self::Text),
        }
    }

    pub(super) fn write(
        self,
        parts: &[ArrayRef],
        nulls: u64,
        is_sort_key: bool,
        out: &mut Vec<u8>,
    ) -> Result<Values, ArrowError> {
        let as_type = |data_type| -> Result<Vec<_>, _> {
            parts.iter().map(|part| cast(part, &data_type)).collect()
        };
        Ok(match self {
            Self::Text => write_texts(&as_type(DataType::Utf8View)?, nulls, is_sort_key, out),
            Self::Int32 => write_integers::<Int32Type>(&as_type(DataType::Int32)?, nulls, out),
            Self::Int64 => write_integers::<Int64Type>(&as_type(DataType::Int64)?, nulls, out),
            Self::Flag => write_flags(parts, nulls, out),
        })
    }
}

fn write_texts(parts: &[ArrayRef], nulls: u64, is_sort_key: bool, out: &mut Vec<u8>) -> Values {
    let texts = || {
        parts.iter().map(AsArray::as_string_view).flat_map(|part| {
            runs(part, part.views()).map(|(row, length)| (part.value(row), length))
        })
    };
    let write_plain = |text: &str, out: &mut Vec<u8>| {
        out.extend_from_slice(&(text.len() as u32).to_le_bytes());
        out.extend_from_slice(text.as_bytes());
    };
    let (entries, dictionary) = write_runs(parts, texts, write_plain, out).unzip();
    let statistics = match entries {
        Some(entries) => compute_text_statistics(entries.into_iter(), nulls),
        None if is_sort_key => compute_text_statistics(texts().map(|(text, _)| text), nulls),
        // The bounds of unsorted text rarely exclude a row group, so they are not worth a pass.
        None => statistics(None, None, nulls),
    };
    Values {
        dictionary,
        statistics: Statistics::ByteArray(statistics),
    }
}

fn write_integers<T>(parts: &[ArrayRef], nulls: u64, out: &mut Vec<u8>) -> Values
where
    T: ArrowPrimitiveType<Native: Hash + Ord>,
    Statistics: From<ValueStatistics<T::Native>>,
{
    let numbers = || {
        let parts = parts.iter().map(AsArray::as_primitive::<T>);
        parts.flat_map(|part| {
            runs(part, part.values()).map(|(row, length)| (part.value(row), length))
        })
    };
    let write_plain = |number: T::Native, out: &mut Vec<u8>| {
        out.extend_from_slice(number.to_byte_slice());
    };
    let (entries, dictionary) = write_runs(parts, numbers, write_plain, out).unzip();
    let entries = entries.unwrap_or_else(|| numbers().map(|(number, _)| number).collect());
    let (min, max) = (entries.iter().min(), entries.iter().max());
    Values {
        dictionary,
        statistics: statistics(min.copied(), max.copied(), nulls).into(),
    }
}

fn write_flags(parts: &[ArrayRef], nulls: u64, out: &mut Vec<u8>) -> Values {
    let mut bits = BooleanBufferBuilder::new(0);
    for part in parts {
        for rows in valid_ranges(part) {
            bits.append_buffer(&part.as_boolean().values().slice(rows.start, rows.len()));
        }
    }
    out.extend_from_slice(bits.as_slice());
    let (count, set) = (bits.len(), bits.finish().count_set_bits());
    let (min, max) = (count > 0).then_some((set == count, set > 0)).unzip();
    Values {
        dictionary: None,
        statistics: Statistics::Boolean(statistics(min, max, nulls)),
    }
}

/// Writes indices if a dictionary pays, and then gives its entries and its page. Else writes the values.
fn write_runs<Value: Copy + Eq + Hash, Runs: Iterator<Item = (Value, usize)>>(
    parts: &[ArrayRef],
    runs: impl Fn() -> Runs,
    write_plain: impl Fn(Value, &mut Vec<u8>),
    out: &mut Vec<u8>,
) -> Option<(Vec<Value>, DictionaryPage)> {
    let rows = parts.iter().map(|part| part.len()).sum();
    let Some(Dictionary { entries, indices }) = Dictionary::of(runs(), rows) else {
        runs().for_each(|(value, length)| (0..length).for_each(|_| write_plain(value, out)));
        return None;
    };
    hybrid::write_indices(&indices, if entries.len() <= 1 << 8 { 1 } else { 2 }, out);
    let mut page = Vec::new();
    entries
        .iter()
        .for_each(|&entry| write_plain(entry, &mut page));
    let count = entries.len() as u32;
    Some((entries, (page, count)))
}

/// The first row and the length of each run of equal `cells` that are not null in `array`.
fn runs<'a, Cell: PartialEq>(
    array: &'a dyn Array,
    cells: &'a [Cell],
) -> impl Iterator<Item = (usize, usize)> {
    valid_ranges(array).flat_map(|rows| {
        let mut next = rows.start;
        cells[rows].chunk_by(Cell::eq).map(move |run| {
            next += run.len();
            (next - run.len(), run.len())
        })
    })
}

fn valid_ranges(array: &dyn Array) -> impl Iterator<Item = Range<usize>> {
    let all = array.nulls().is_none().then(|| (0, array.len()));
    let some = array
        .nulls()
        .into_iter()
        .flat_map(|nulls| nulls.valid_slices());
    some.chain(all).map(|(start, end)| start..end)
}

fn statistics<T>(min: Option<T>, max: Option<T>, nulls: u64) -> ValueStatistics<T> {
    ValueStatistics::new(min, max, None, Some(nulls), false)
}
