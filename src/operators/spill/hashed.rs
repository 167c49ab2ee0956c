//! Rows kept by the hash of their keys, so that all rows of one key come back in one range.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::common::not_impl_datafusion_err;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::PhysicalSortExpr;
use futures::{StreamExt, TryStreamExt, stream};
use xxhash_rust::xxh3::xxh3_64;

use super::buckets::Splitters;
use super::codec::Codec;
use super::row::{Row, rows};
use super::{Loader, Runs};
use crate::operators::batches::Batches;
use crate::operators::expressions::{Expression, columns_of, evaluate};

/// Each run holds little of a range, so several are read for one batch.
const READ_BYTES: usize = 1 << 20;

pub struct HashedRuns {
    schema: SchemaRef,
    /// The same, with the hash of the keys as a last column.
    hashed_schema: SchemaRef,
    keys: Vec<Expression>,
    codec: Codec,
    pub runs: Arc<Runs>,
    batch_rows: usize,
}

impl HashedRuns {
    pub fn new(schema: SchemaRef, keys: Vec<Expression>, context: &TaskContext) -> Result<Self> {
        let hash = Arc::new(Field::new("key hash", DataType::UInt64, false));
        let hashed_schema = Arc::new(Schema::new([schema.fields().as_ref(), &[hash]].concat()));
        let mut columns = columns_of(&hashed_schema);
        let key = PhysicalSortExpr::new_default(columns.pop().expect("just added"));
        let codec = Codec::new(&[key], &columns, &hashed_schema)?;
        let codec = codec.ok_or_else(|| {
            not_impl_datafusion_err!("one of these columns has a type that cannot spill")
        })?;
        Ok(Self {
            schema,
            hashed_schema,
            keys,
            codec,
            runs: Arc::new(Runs::new(Some(Splitters::of_hashes()), context)),
            batch_rows: context.session_config().batch_size(),
        })
    }

    /// Equal for equal keys in any set of runs.
    pub fn hashes(&self, batch: &RecordBatch) -> Result<UInt64Array> {
        let keys = self
            .keys
            .iter()
            .map(|key| evaluate(key, batch))
            .collect::<Result<Vec<_>>>()?;
        let mut hashes = vec![0; batch.num_rows()];
        create_hashes(&keys, &RandomState::default(), &mut hashes)?;
        // Mixed again, since partitions and hash tables pick their own bits from the same hash.
        Ok(hashes
            .into_iter()
            .map(|hash| xxh3_64(&hash.to_le_bytes()))
            .collect::<Vec<_>>()
            .into())
    }

    pub fn push(
        &self,
        batch: &RecordBatch,
        hashes: UInt64Array,
        loader: &mut Loader,
    ) -> Result<()> {
        let columns = [batch.columns(), &[Arc::new(hashes) as _]].concat();
        loader.push(
            &self.codec,
            &RecordBatch::try_new(Arc::clone(&self.hashed_schema), columns)?,
        )
    }

    pub fn read(self: &Arc<Self>, buckets: &Range<usize>) -> Batches {
        let (source, buckets, mut data) = (Arc::clone(self), buckets.clone(), Vec::new());
        let count = self.runs.count();
        let batches_up_to = move |run| {
            source.runs.read(run, &buckets, &mut data)?;
            let mut batches = Vec::new();
            if data.len() >= READ_BYTES || run + 1 == count {
                let rows: Vec<Row> = rows(&data).map(|(_, row)| row).collect();
                batches.extend(
                    rows.chunks(source.batch_rows)
                        .map(|rows| source.unpack(rows)),
                );
                data.clear();
            }
            Result::<_>::Ok(stream::iter(batches))
        };
        stream::iter(0..count)
            .map(batches_up_to)
            .try_flatten()
            .boxed()
    }

    fn unpack(&self, rows: &[Row]) -> Result<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(RecordBatch::try_new_with_options(
            Arc::clone(&self.schema),
            self.codec.unpack(rows.iter().copied())?,
            &options,
        )?)
    }
}
