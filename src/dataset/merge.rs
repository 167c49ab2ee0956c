//! Merges one key range of sorted runs of `backlinks`, and folds the rows of each (target, source).

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, RecordBatch, StringViewArray};
use datafusion::arrow::compute::{SortOptions, interleave_record_batch};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt, future};

use super::head::decode_schema;
use super::{KeyRange, SortedRun, index, row_group};
use crate::operators::{Pick, fold};
use crate::storage::Object;
use crate::{Result, task, urls};

/// Shared among the runs, to hide the time that a request takes.
const GROUPS_AHEAD: usize = 8;

impl KeyRange {
    pub fn merged(self, root: &Object, threads: usize) -> Result<SendableRecordBatchStream> {
        let schema = decode_schema(&self.schema)?;
        let picks = Arc::new(picks(&schema)?);
        let cursor = |run| Cursor {
            rest: self.read(root, run, &schema),
            batch: RecordBatch::new_empty(Arc::clone(&schema)),
        };
        let cursors: Vec<Cursor> = self.runs.iter().map(cursor).collect();
        let rounds = stream::try_unfold(cursors, |mut cursors| async move {
            Result::<_>::Ok(
                next_round(&mut cursors)
                    .await?
                    .map(|round| (round, cursors)),
            )
        });
        let merge = move |round: Vec<RecordBatch>| {
            let picks = Arc::clone(&picks);
            task::spawn(async move { merge_round(&round, &picks) })
        };
        let batches = rounds.map_ok(merge).try_buffered(threads);
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            schema,
            batches.err_into(),
        )))
    }

    fn read(
        &self,
        root: &Object,
        run: &SortedRun,
        schema: &SchemaRef,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let (root, schema, from, to) = (
            root.clone(),
            Arc::clone(schema),
            self.from.clone(),
            self.to.clone(),
        );
        let fetch = move |group| {
            let (root, schema) = (root.clone(), Arc::clone(&schema));
            task::spawn(async move {
                row_group::read(&root, &group, 0..schema.fields().len(), &schema).await
            })
        };
        let within = move |batch: RecordBatch| {
            let rows_below =
                |key: &String| rows_while(&batch, |row| index::key_at(&batch, row) < *key);
            let start = from.as_ref().map_or(0, rows_below);
            batch.slice(
                start,
                to.as_ref().map_or(batch.num_rows(), rows_below) - start,
            )
        };
        let groups = stream::iter(run.0.clone())
            .map(fetch)
            .buffered(GROUPS_AHEAD.div_ceil(self.runs.len()));
        groups
            .map_ok(|batches| stream::iter(batches).map(Ok))
            .try_flatten()
            .map_ok(within)
            .boxed()
    }
}

struct Cursor {
    batch: RecordBatch,
    rest: BoxStream<'static, Result<RecordBatch>>,
}

impl Cursor {
    async fn fill(&mut self) -> Result<()> {
        while self.batch.num_rows() == 0
            && let Some(batch) = self.rest.try_next().await?
        {
            self.batch = batch;
        }
        Ok(())
    }
}

/// Of each run, the rows up to the key at which the first of their batches ends.
async fn next_round(cursors: &mut Vec<Cursor>) -> Result<Option<Vec<RecordBatch>>> {
    future::try_join_all(cursors.iter_mut().map(Cursor::fill)).await?;
    cursors.retain(|cursor| cursor.batch.num_rows() > 0);
    let keys: Vec<Keys> = cursors
        .iter()
        .map(|cursor| Keys::of(&cursor.batch))
        .collect();
    let ends = keys.iter().map(|keys| (keys, keys.target.len() - 1));
    let Some(limit) = ends.min_by(|&left, &right| compare(left, right)) else {
        return Ok(None);
    };
    let take = |(cursor, keys): (&mut Cursor, &Keys)| {
        let count = rows_while(&cursor.batch, |row| compare((keys, row), limit).is_le());
        let taken = cursor.batch.slice(0, count);
        cursor.batch = cursor.batch.slice(count, cursor.batch.num_rows() - count);
        taken
    };
    Ok(Some(
        cursors
            .iter_mut()
            .zip(&keys)
            .map(take)
            .filter(|batch| batch.num_rows() > 0)
            .collect(),
    ))
}

fn merge_round(batches: &[RecordBatch], picks: &[Pick]) -> Result<RecordBatch> {
    if let [only] = batches {
        return Ok(only.clone());
    }
    let keys: Vec<Keys> = batches.iter().map(Keys::of).collect();
    let order = |left: &(usize, usize), right: &(usize, usize)| {
        compare((&keys[left.0], left.1), (&keys[right.0], right.1))
    };
    let rows_of = |(number, batch): (usize, &RecordBatch)| {
        (0..batch.num_rows()).map(move |row| (number, row))
    };
    let mut rows: Vec<(usize, usize)> = batches.iter().enumerate().flat_map(rows_of).collect();
    // The stable sort finds the runs, and only merges them.
    rows.sort_by(order);
    let mut groups: Vec<Range<u32>> = Vec::with_capacity(rows.len());
    for equal in rows.chunk_by(|left, right| left.0 != right.0 && order(left, right).is_eq()) {
        let start = groups.last().map_or(0, |group| group.end);
        groups.push(start..start + equal.len() as u32);
    }
    let merged = interleave_record_batch(&Vec::from_iter(batches), &rows)?;
    Ok(RecordBatch::try_new(
        merged.schema(),
        fold(picks, merged.columns(), &groups)?,
    )?)
}

/// Carries on the aggregates of `sql/backlinks.sql` from rows that it has folded already.
fn picks(schema: &Schema) -> Result<Vec<Pick>> {
    let [least, greatest] = [false, true].map(|descending| SortOptions {
        descending,
        nulls_first: false,
    });
    let pick = |column: usize| {
        let order = match schema.field(column).name().as_str() {
            "kind" | "anchor" | "rel" | "link_time" => {
                vec![
                    ("kind", least),
                    ("link_time", greatest),
                    ("anchor", !least),
                    ("rel", least),
                ]
            }
            name @ ("nofollow" | "first_seen") => vec![(name, least)],
            name @ ("redirects" | "last_seen") => vec![(name, greatest)],
            _ => Vec::new(),
        };
        let order = order
            .into_iter()
            .map(|(name, options)| Ok((schema.index_of(name)?, options)));
        Ok(Pick {
            column,
            order: order.collect::<Result<_>>()?,
        })
    };
    (0..schema.fields().len()).map(pick).collect()
}

struct Keys {
    domain: StringViewArray,
    host: StringViewArray,
    target: StringViewArray,
    source: StringViewArray,
}

impl Keys {
    fn of(batch: &RecordBatch) -> Self {
        let [domain, host, target, source] = ["target_domain", "target_host", "target", "source"]
            .map(|name| batch[name].as_string_view().clone());
        Self {
            domain,
            host,
            target,
            source,
        }
    }
}

/// The order of the table.
fn compare((left, left_row): (&Keys, usize), (right, right_row): (&Keys, usize)) -> Ordering {
    fn cell(column: &StringViewArray, row: usize) -> Option<&str> {
        column.is_valid(row).then(|| column.value(row))
    }
    let by = |column: fn(&Keys) -> &StringViewArray| {
        cell(column(left), left_row).cmp(&cell(column(right), right_row))
    };
    let hash = |keys: &Keys, row| urls::domain_hash(cell(&keys.domain, row).unwrap_or_default());
    match by(|keys| &keys.domain) {
        Ordering::Equal => by(|keys| &keys.host)
            .then_with(|| by(|keys| &keys.target))
            .then_with(|| by(|keys| &keys.source)),
        by_name => hash(left, left_row)
            .cmp(&hash(right, right_row))
            .then(by_name),
    }
}

/// How many of the first rows meet a condition that no later row meets.
fn rows_while(batch: &RecordBatch, holds: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, batch.num_rows());
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if holds(middle) {
            (middle + 1, high)
        } else {
            (low, middle)
        };
    }
    low
}
