//! Finds rows of `backlinks` through its index, for commands and for SQL alike.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::index::{self, Group};
use super::index_reader::IndexReader;
use super::{KeyColumn, Selection, SortedRun, StoredTable, row_group};
use crate::storage::Object;
use crate::tables::columns::texts;
use crate::{Result, task, urls};

const GROUPS_AT_ONCE: usize = 8;

#[derive(Clone, Debug)]
pub struct Backlinks {
    root: Object,
    pub(super) index: IndexReader,
    schema: SchemaRef,
}

impl Backlinks {
    /// The table begins with `target` and `source`.
    pub const PAIR_COLUMNS: Range<usize> = 0..2;
    pub(super) const OTHER_DOMAIN: usize = 5;

    pub(super) fn new(root: &Object, table: &StoredTable) -> Result<Self> {
        Ok(Self {
            root: root.clone(),
            index: IndexReader::new(root, table)?,
            schema: table.schema()?,
        })
    }

    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    /// The selected rows in the table's order; with `None`, all rows. Of the columns, a run is read.
    pub fn read(
        &self,
        selection: Option<Arc<Selection>>,
        columns: Range<usize>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let prefixes = match &selection {
            Some(selection) => selection.prefixes(&self.index.root),
            None => vec![String::new()],
        };
        let table = self.clone();
        let fetch = move |group| {
            task::spawn(
                table
                    .clone()
                    .read_group(group, columns.clone(), selection.clone()),
            )
        };
        // The first groups come one at a time, since many a lookup wants only its first rows.
        let rounds = stream::unfold(
            (self.index.groups(prefixes), 0),
            async |(mut groups, taken)| {
                let round: Vec<_> = groups
                    .by_ref()
                    .take(if taken < 2 { 1 } else { GROUPS_AT_ONCE })
                    .collect()
                    .await;
                (!round.is_empty()).then_some((round, (groups, taken + 1)))
            },
        );
        let batches = rounds.flat_map(move |round| {
            stream::iter(round)
                .map_ok(fetch.clone())
                .try_buffered(GROUPS_AT_ONCE)
        });
        batches
            .map_ok(|batches| stream::iter(batches).map(Ok))
            .try_flatten()
            .boxed()
    }

    /// Those of `targets` that have rows. It reads at most one column of one row group for each.
    pub async fn having_rows(&self, targets: Vec<String>) -> Result<BTreeSet<String>> {
        let prefixes =
            Selection::new(KeyColumn::Target, targets.clone()).prefixes(&self.index.root);
        let mut found = BTreeSet::new();
        // A target that spans groups ends one of them, so the index itself shows that it is there.
        let mut groups = self.index.groups(prefixes);
        while let Some(group) = groups.try_next().await? {
            found.extend(
                index::target_of(&group.bounds.1)
                    .filter(|last| targets.iter().any(|target| target == last))
                    .map(String::from),
            );
        }
        let unsure = Selection::new(
            KeyColumn::Target,
            targets.into_iter().filter(|target| !found.contains(target)),
        );
        let mut rows = self.read(Some(Arc::new(unsure)), 0..1);
        while let Some(batch) = rows.try_next().await? {
            found.extend(texts(&batch["target"]).map(String::from));
        }
        Ok(found)
    }

    /// The table as a run that others can be merged with.
    pub async fn as_run(&self) -> Result<SortedRun> {
        Ok(SortedRun(self.index.all_groups().await?))
    }

    /// Whether its rows have the domains that this release would give them.
    pub fn has_current_domains(&self) -> bool {
        self.index.root.suffix_list == urls::SUFFIX_LIST_VERSION
    }

    /// A domain that has many rows, to show in an example.
    pub async fn large_domain(&self) -> Result<Option<String>> {
        let Some((_, range)) = self.index.root.pages.first() else {
            return Ok(None);
        };
        let page = self.index.page(range.clone()).await?;
        let domains: Vec<&str> = page
            .iter()
            .map(|group| index::domain_of(&group.bounds.1))
            .collect();
        let runs = domains
            .chunk_by(PartialEq::eq)
            .filter(|run| !run[0].is_empty());
        Ok(runs
            .max_by_key(|run| run.len())
            .map(|run| run[0].to_owned()))
    }

    pub(super) async fn read_group(
        self,
        group: Group,
        columns: Range<usize>,
        selection: Option<Arc<Selection>>,
    ) -> Result<Vec<RecordBatch>> {
        let batches = row_group::read(&self.root, &group, columns, &self.schema).await?;
        match selection {
            Some(selection) => batches
                .iter()
                .map(|batch| Ok(filter_record_batch(batch, &selection.rows_of(batch))?))
                .collect(),
            None => Ok(batches),
        }
    }

    pub(super) fn plan(
        &self,
        selection: Selection,
        projection: Option<&[usize]>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let lookup = Arc::new(Lookup {
            table: self.clone(),
            selection: Arc::new(selection),
        });
        Ok(Arc::new(StreamingTableExec::try_new(
            self.schema(),
            vec![lookup],
            projection,
            [],
            false,
            None,
        )?))
    }
}

#[derive(Debug)]
struct Lookup {
    table: Backlinks,
    selection: Arc<Selection>,
}

impl PartitionStream for Lookup {
    fn schema(&self) -> &SchemaRef {
        &self.table.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let rows = self.table.read(
            Some(Arc::clone(&self.selection)),
            0..self.table.schema.fields().len(),
        );
        Box::pin(RecordBatchStreamAdapter::new(
            self.table.schema(),
            rows.err_into(),
        ))
    }
}
