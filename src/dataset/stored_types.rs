//! Converts the column types of a query to types that Parquet can annotate and other engines read.
//!
//! Parquet has no annotation for seconds or `Date64`, which would be stored as bare integers, and
//! Spark rejects a file with nanoseconds. The conversion is idempotent.

use std::fmt::Display;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::TimeUnit::Microsecond;
use datafusion::arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DataType, FieldRef, Schema, SchemaRef,
};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast};

use crate::{Error, Result};

/// Returns `schema` with the stored type of each column, or an error for a column that has none.
/// `location` names the table or file in that error.
pub fn to_stored_schema(schema: &Schema, location: impl Display) -> Result<SchemaRef> {
    let convert_field = |field: &FieldRef| {
        let data_type = to_stored_type(field.data_type()).map_err(|advice| {
            Error::invalid(
                &location,
                format!(
                    "column '{}' has type {}, which cannot be stored in Parquet; {advice}",
                    field.name(),
                    field.data_type()
                ),
            )
        })?;
        Ok(replace_type(field, data_type))
    };
    let fields = schema.fields().iter().map(convert_field);
    Ok(Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?)))
}

/// Casts the columns of `batch` to `stored_schema`. A value that is out of range is an error.
pub fn cast_batch(batch: &RecordBatch, stored_schema: &SchemaRef) -> Result<RecordBatch> {
    let options = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let mut columns = Vec::new();
    for (column, field) in batch.columns().iter().zip(stored_schema.fields()) {
        let (name, data_type) = (field.name(), field.data_type());
        columns.push(
            cast_with_options(column, data_type, &options).map_err(|error| {
                Error::invalid(
                    format!("column '{name}'"),
                    format!("cannot be stored as {data_type}: {error}"),
                )
            })?,
        );
    }
    Ok(RecordBatch::try_new(Arc::clone(stored_schema), columns)?)
}

/// Casts the columns of `plan` to their stored types, so that a model has the same types and values
/// as a view and as a stored table. A column that cannot be stored is left unchanged.
pub fn cast_to_stored_types(plan: LogicalPlan) -> datafusion::error::Result<LogicalPlan> {
    let mut expressions = Vec::new();
    let mut has_cast = false;
    for (qualifier, field) in plan.schema().iter() {
        let column = Expr::from((qualifier, field));
        expressions.push(match to_stored_type(field.data_type()) {
            Ok(stored_type) if stored_type != *field.data_type() => {
                has_cast = true;
                cast(column, stored_type).alias(field.name())
            }
            _ => column,
        });
    }
    if !has_cast {
        return Ok(plan);
    }
    LogicalPlanBuilder::from(plan).project(expressions)?.build()
}

/// Returns the Arrow schema to embed in a file, if readers need one. Parquet stores a duration as a
/// bare integer; Arrow-based readers restore its type from this schema.
pub fn create_schema_hint(stored_schema: &Schema) -> Option<Schema> {
    let mut has_duration = false;
    // The other columns get the types that readers infer without a hint.
    let mut convert_leaf = |data_type: &DataType| {
        has_duration |= matches!(data_type, DataType::Duration(_));
        Ok::<_, !>(match data_type {
            DataType::Utf8View | DataType::LargeUtf8 => DataType::Utf8,
            DataType::BinaryView | DataType::LargeBinary => DataType::Binary,
            DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(*unit, Some("UTC".into())),
            other => other.clone(),
        })
    };
    let convert_field = |field: &FieldRef| {
        let Ok(data_type) = map_leaf_types(field.data_type(), &mut convert_leaf);
        replace_type(field, data_type)
    };
    let fields = Vec::from_iter(stored_schema.fields().iter().map(convert_field));
    has_duration.then(|| Schema::new(fields))
}

/// The error is advice on what to select instead.
fn to_stored_type(data_type: &DataType) -> Result<DataType, &'static str> {
    use DataType::*;
    map_leaf_types(data_type, &mut |leaf| match *leaf {
        Timestamp(_, ref zone) => Ok(Timestamp(Microsecond, zone.clone())),
        Time32(_) | Time64(_) => Ok(Time64(Microsecond)),
        Duration(_) => Ok(Duration(Microsecond)),
        Date64 => Ok(Date32),
        Float16 => Ok(Float32),
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => {
            if precision > DECIMAL128_MAX_PRECISION || scale < 0 {
                return Err(
                    "cast it to DOUBLE, or to a DECIMAL of up to 38 digits with a scale of 0 or more",
                );
            }
            Ok(Decimal128(precision, scale))
        }
        // Parquet's own interval is unsigned, has no nanoseconds, and is rejected by Spark.
        Interval(_) => Err("cast it to VARCHAR, or subtract two timestamps to get a duration"),
        Union(..) => Err("select its members with union_extract"),
        Struct(_) => Err("give the struct at least one field"),
        _ => Ok(leaf.clone()),
    })
}

/// Applies `convert_leaf` to each type without children, and normalizes the containers: Parquet has
/// one kind of list, and chooses its own encodings.
fn map_leaf_types<E>(
    data_type: &DataType,
    convert_leaf: &mut impl FnMut(&DataType) -> Result<DataType, E>,
) -> Result<DataType, E> {
    use DataType::*;
    let mut convert_field = |field: &FieldRef| {
        let data_type = map_leaf_types(field.data_type(), convert_leaf)?;
        Ok(replace_type(field, data_type))
    };
    Ok(match data_type {
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _) => List(convert_field(item)?),
        Struct(fields) if !fields.is_empty() => {
            Struct(fields.iter().map(convert_field).collect::<Result<_, E>>()?)
        }
        Map(entries, is_sorted) => Map(convert_field(entries)?, *is_sorted),
        Dictionary(_, values) => map_leaf_types(values, convert_leaf)?,
        RunEndEncoded(_, values) => map_leaf_types(values.data_type(), convert_leaf)?,
        leaf => convert_leaf(leaf)?,
    })
}

fn replace_type(field: &FieldRef, data_type: DataType) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
