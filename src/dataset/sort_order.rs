//! The column keys of a table's `ORDER BY` list, and how many of them given rows are sorted by.
//!
//! Readers skip sorts on Parquet's `sorting_columns`, which can name only columns. Rows that are
//! sorted by `domain_hash(domain), domain, host` are sorted by `domain, host` in some row groups
//! only. So the order is verified for each row group, and the check ends at the first violation.

use std::cmp::Ordering;

use datafusion::arrow::array::{Array, AsArray, DynComparator, RecordBatch, make_comparator};
use datafusion::arrow::compute::{SortOptions, cast};
use datafusion::arrow::datatypes::{DataType, Float64Type, Schema};
use datafusion::error::DataFusionError;
use datafusion::parquet::file::metadata::SortingColumn;
use datafusion::parquet::schema::types::SchemaDescriptor;
use datafusion::sql::planner::IdentNormalizer;
use datafusion::sql::sqlparser::ast::{Expr, OrderByExpr, OrderBySort};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

use crate::Result;

/// The default has no keys, and describes an unsorted table.
#[derive(Clone, Debug, Default)]
pub struct SortOrder {
    keys: Vec<SortKey>,
}

#[derive(Clone, Copy, Debug)]
struct SortKey {
    column_index: usize,
    options: SortOptions,
}

impl SortOrder {
    /// Parses an `ORDER BY` list, and keeps the keys that are non-nested columns of `schema`.
    pub fn parse(order_by: &str, schema: &Schema) -> Result<Self> {
        let expressions = Parser::new(&GenericDialect)
            .try_with_sql(order_by)
            .and_then(|mut parser| parser.parse_comma_separated(Parser::parse_order_by_expr))
            .map_err(DataFusionError::from)?;
        let keys = expressions
            .iter()
            .filter_map(|expression| SortKey::resolve(expression, schema));
        Ok(Self {
            keys: keys.collect(),
        })
    }

    pub fn contains_column(&self, column_index: usize) -> bool {
        self.keys.iter().any(|key| key.column_index == column_index)
    }

    /// Returns the first `key_count` keys, by their leaf indices in `descriptor`.
    pub fn to_sorting_columns(
        &self,
        key_count: usize,
        descriptor: &SchemaDescriptor,
    ) -> Option<Vec<SortingColumn>> {
        let to_sorting_column = |key: &SortKey| {
            let leaf_index = (0..descriptor.num_columns())
                .find(|&leaf| descriptor.get_column_root_idx(leaf) == key.column_index)
                .expect("every column has a leaf");
            SortingColumn {
                column_idx: leaf_index as i32,
                descending: key.options.descending,
                nulls_first: key.options.nulls_first,
            }
        };
        let keys = self.keys[..key_count].iter();
        (key_count > 0).then(|| keys.map(to_sorting_column).collect())
    }

    /// Returns the number of leading keys by which the concatenation of `batches` is sorted.
    /// No batch may be empty.
    pub fn count_sorted_keys(&self, batches: &[RecordBatch]) -> Result<usize> {
        let mut keys = self.keys.as_slice();
        for (index, batch) in batches.iter().enumerate() {
            for (position, key) in keys.iter().enumerate() {
                if has_ambiguous_floats(batch.column(key.column_index))? {
                    keys = &keys[..position];
                    break;
                }
            }
            if let Some(previous) = batches[..index].last() {
                let boundary = [(previous.num_rows() - 1, 0)];
                keys = retain_sorted_keys(keys, previous, batch, boundary)?;
            }
            let adjacent_rows = (1..batch.num_rows()).map(|row| (row - 1, row));
            keys = retain_sorted_keys(keys, batch, batch, adjacent_rows)?;
        }
        Ok(keys.len())
    }
}

impl SortKey {
    /// Returns `None` unless `key` is the name or the position of a non-nested column.
    fn resolve(key: &OrderByExpr, schema: &Schema) -> Option<Self> {
        let column_index = match &key.expr {
            Expr::Identifier(name) => {
                let name = IdentNormalizer::default().normalize(name.clone());
                schema.index_of(&name).ok()?
            }
            Expr::Value(position) => position.to_string().parse::<usize>().ok()?.checked_sub(1)?,
            _ => return None,
        };
        let descending = key.options.sort == Some(OrderBySort::Desc);
        let options = SortOptions {
            descending,
            // DataFusion's default: NULL is greater than every value.
            nulls_first: key.options.nulls_first.unwrap_or(descending),
        };
        let is_nested = schema.fields().get(column_index)?.data_type().is_nested();
        (!is_nested).then_some(Self {
            column_index,
            options,
        })
    }
}

/// Returns the longest prefix of `keys` under which no `(left row, right row)` pair is out of order.
fn retain_sorted_keys<'a>(
    keys: &'a [SortKey],
    left: &RecordBatch,
    right: &RecordBatch,
    row_pairs: impl IntoIterator<Item = (usize, usize)>,
) -> Result<&'a [SortKey]> {
    let create_comparator = |key: &SortKey| {
        let index = key.column_index;
        make_comparator(left.column(index), right.column(index), key.options)
    };
    let mut comparators: Vec<DynComparator> = keys
        .iter()
        .map(create_comparator)
        .collect::<Result<_, _>>()?;
    for (left_row, right_row) in row_pairs {
        if comparators.is_empty() {
            break;
        }
        let orderings = comparators
            .iter()
            .map(|compare| compare(left_row, right_row));
        let first_difference = orderings.enumerate().find(|(_, ordering)| ordering.is_ne());
        if let Some((position, Ordering::Greater)) = first_difference {
            comparators.truncate(position);
        }
    }
    Ok(&keys[..comparators.len()])
}

/// Engines disagree on the order of NaN, and on whether -0.0 equals 0.0.
fn has_ambiguous_floats(column: &dyn Array) -> Result<bool> {
    if !column.data_type().is_floating() {
        return Ok(false);
    }
    let is_ambiguous = |value: f64| value.is_nan() || (value == 0.0 && value.is_sign_negative());
    let column = cast(column, &DataType::Float64)?;
    let values = column.as_primitive::<Float64Type>();
    Ok(values.iter().flatten().any(is_ambiguous))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use datafusion::arrow::array::{ArrayRef, Float64Array};

    use super::*;

    /// Returns the number of sorted keys of `batches`, whose rows are `(a, b)`.
    fn count_keys(order_by: &str, batches: &[&[(f64, f64)]]) -> usize {
        let create_batch = |rows: &&[(f64, f64)]| {
            let (a, b): (Vec<_>, Vec<_>) = rows.iter().copied().unzip();
            let [a, b] = [a, b].map(|values| Arc::new(Float64Array::from(values)) as ArrayRef);
            RecordBatch::try_from_iter([("a", a), ("b", b)]).unwrap()
        };
        let batches = Vec::from_iter(batches.iter().map(create_batch));
        let order = SortOrder::parse(order_by, &batches[0].schema()).unwrap();
        order.count_sorted_keys(&batches).unwrap()
    }

    #[test]
    fn count_ends_at_first_violated_key() {
        let rows = [(1.0, 2.0), (1.0, 1.0), (2.0, 3.0)];
        assert_eq!(count_keys("A, 2 desc", &[&rows]), 2);
        assert_eq!(count_keys("abs(a), a, b", &[&rows]), 1);
        assert_eq!(count_keys("a desc, b desc", &[&rows]), 0);
    }

    #[test]
    fn violation_between_batches_is_detected() {
        assert_eq!(count_keys("a, b", &[&[(1.0, 2.0)], &[(1.0, 1.0)]]), 1);
    }

    #[test]
    fn key_with_nan_or_negative_zero_is_not_counted() {
        assert_eq!(count_keys("a, b", &[&[(1.0, 1.0), (1.0, f64::NAN)]]), 1);
        assert_eq!(count_keys("a, b", &[&[(-0.0, 2.0), (0.0, 1.0)]]), 0);
    }
}
