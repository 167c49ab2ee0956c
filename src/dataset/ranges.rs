//! Cuts sorted runs of `backlinks` into key ranges, each of which can be merged on its own.

use serde::{Deserialize, Serialize};

use super::Written;
use super::index::{Group, hash_of};

/// Row groups whose rows are in the table's order, with no (target, source) twice.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SortedRun(pub(super) Vec<Group>);

impl SortedRun {
    pub fn of(written: &Written) -> Self {
        Self(written.groups.clone())
    }

    pub fn rows(&self) -> u64 {
        self.0.iter().map(|group| group.rows).sum()
    }

    /// The groups that may have keys in the range.
    fn within(&self, from: Option<&String>, to: Option<&String>) -> Self {
        let start = from.map_or(0, |from| {
            self.0
                .partition_point(|group| hash_of(&group.bounds.1) < hash_of(from))
        });
        let end = to.map_or(self.0.len(), |to| {
            self.0
                .partition_point(|group| hash_of(&group.bounds.0) <= hash_of(to))
        });
        let may_overlap = |group: &&Group| {
            let (first, last) = (&group.bounds.0, &group.bounds.1);
            from.is_none_or(|from| last >= from || from.starts_with(last))
                && to.is_none_or(|to| first < to)
        };
        Self(
            self.0[start..end]
                .iter()
                .filter(may_overlap)
                .cloned()
                .collect(),
        )
    }
}

/// The rows of several runs from one key up to, but without, another. It never divides a target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyRange {
    pub(super) from: Option<String>,
    pub(super) to: Option<String>,
    pub(super) runs: Vec<SortedRun>,
    /// That of all runs, in Arrow's IPC form, as Base64.
    pub(super) schema: String,
}

impl KeyRange {
    /// Ranges of about `rows` rows each, in order. `model` is any of the runs as it was written.
    pub fn covering(runs: &[SortedRun], model: &Written, rows: u64) -> Vec<Self> {
        let mut groups: Vec<&Group> = runs.iter().flat_map(|run| &run.0).collect();
        groups.sort_by_key(|group| &group.bounds.0);
        let (mut limits, mut filled) = (vec![None], 0);
        for group in groups {
            let key = Some(&group.bounds.0);
            if filled >= rows && limits.last() != Some(&key) {
                limits.push(key);
                filled = 0;
            }
            filled += group.rows;
        }
        limits.push(None);
        let range = |limits: &[Option<&String>]| Self {
            from: limits[0].cloned(),
            to: limits[1].cloned(),
            runs: runs
                .iter()
                .map(|run| run.within(limits[0], limits[1]))
                .collect(),
            schema: model.schema.clone(),
        };
        limits.windows(2).map(range).collect()
    }
}
