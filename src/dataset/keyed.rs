//! Finds the rows of a table that have given values in its first column, through its index.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::SchemaRef;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::index::Group;
use super::index_reader::IndexReader;
use super::{StoredTable, row_group};
use crate::storage::Object;
use crate::{Result, task};

const GROUPS_AT_ONCE: usize = 16;

pub struct Keyed {
    root: Object,
    index: IndexReader,
    pub schema: SchemaRef,
    pub rows: u64,
}

impl Keyed {
    pub(super) fn new(root: &Object, table: &StoredTable) -> Result<Self> {
        Ok(Self {
            root: root.clone(),
            index: IndexReader::new(root, table)?,
            schema: table.schema()?,
            rows: table.rows,
        })
    }

    /// In the table's order.
    pub fn rows_with(&self, keys: HashSet<String>) -> BoxStream<'static, Result<RecordBatch>> {
        let groups = self
            .index
            .groups(keys.iter().map(|key| format!("{key}\0")).collect());
        let keys = Arc::new(foldhash::HashSet::from_iter(keys));
        let (root, schema) = (self.root.clone(), Arc::clone(&self.schema));
        let fetch = move |group: Group| {
            let (root, schema, keys) = (root.clone(), Arc::clone(&schema), Arc::clone(&keys));
            task::spawn(async move {
                let batches =
                    row_group::read(&root, &group, 0..schema.fields().len(), &schema).await?;
                let wanted = |batch: &RecordBatch| {
                    let is_wanted =
                        BooleanArray::from_unary(batch.column(0).as_string_view(), |key| {
                            keys.contains(key)
                        });
                    Ok(filter_record_batch(batch, &is_wanted)?)
                };
                Ok(stream::iter(
                    batches.iter().map(wanted).collect::<Vec<Result<_>>>(),
                ))
            })
        };
        groups
            .map_ok(fetch)
            .try_buffered(GROUPS_AT_ONCE)
            .try_flatten()
            .boxed()
    }
}
