//! Parts of a lookup's answer, at a cost that does not grow with the rest of it.
//!
//! The index counts the rows of each group. So a group that lies wholly within a selection can be
//! counted, or passed over, without being read.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::compute::concat_batches;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::index::Group;
use super::{Backlinks, Selection};
use crate::Result;

impl Backlinks {
    /// How many rows are selected, and the first `columns` of those at `places` among them.
    pub async fn page(
        &self,
        selection: &Arc<Selection>,
        places: Range<u64>,
        columns: usize,
    ) -> Result<(u64, RecordBatch)> {
        let (mut groups, mut total, mut batches) = (self.groups_of(selection), 0, Vec::new());
        while let Some((group, is_within)) = groups.try_next().await? {
            let is_shown = total < places.end && places.start < total + group.rows;
            if is_within && !is_shown {
                total += group.rows;
                continue;
            }
            let read = if is_shown {
                columns
            } else {
                selection.column.index() + 1
            };
            for rows in self
                .clone()
                .read_group(group, 0..read, Some(Arc::clone(selection)))
                .await?
            {
                let [start, end] = [places.start, places.end]
                    .map(|place| place.saturating_sub(total).min(rows.num_rows() as u64) as usize);
                batches.extend((start < end).then(|| rows.slice(start, end - start)));
                total += rows.num_rows() as u64;
            }
        }
        let schema = Arc::new(self.schema().project(&Vec::from_iter(0..columns))?);
        Ok((total, concat_batches(&schema, &batches)?))
    }

    /// The domain at the other end of each selected row.
    pub fn other_domains(
        &self,
        selection: &Arc<Selection>,
    ) -> BoxStream<'static, Result<Vec<ArrayRef>>> {
        let (table, own) = (self.clone(), Arc::clone(selection));
        let read = move |(group, is_within): (Group, bool)| {
            let first = if is_within { Self::OTHER_DOMAIN } else { 0 };
            let batches = table.clone().read_group(
                group,
                first..Self::OTHER_DOMAIN + 1,
                (!is_within).then(|| Arc::clone(&own)),
            );
            async move {
                Ok(batches
                    .await?
                    .iter()
                    .filter_map(|rows| rows.columns().last().cloned())
                    .collect())
            }
        };
        self.groups_of(selection).and_then(read).boxed()
    }

    /// Each with whether all its rows are selected.
    fn groups_of(&self, selection: &Selection) -> BoxStream<'static, Result<(Group, bool)>> {
        let prefixes = selection.prefixes(&self.index.root);
        let groups = self.index.groups(prefixes.clone());
        let with_verdict = move |group: Group| {
            let is_within = prefixes.iter().any(|prefix| {
                group.bounds.0.starts_with(prefix) && group.bounds.1.starts_with(prefix)
            });
            (group, is_within)
        };
        groups.map_ok(with_verdict).boxed()
    }
}
