//! The distinct values of a chunk, for as long as listing them pays.

use std::hash::Hash;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

/// A dictionary may always grow to this; beyond, only while at least one value in four repeats.
const FREE_ENTRIES: usize = 1024;

pub struct Dictionary<Value> {
    pub entries: Vec<Value>,
    /// One for each value.
    pub indices: Vec<u16>,
}

impl<Value: Copy + Eq + Hash> Dictionary<Value> {
    /// Each run is a value with the number of times that it comes. There are at most `rows` in all.
    pub fn of(mut runs: impl Iterator<Item = (Value, usize)>, rows: usize) -> Option<Self> {
        let (mut entries, mut indices) = (Vec::new(), Vec::with_capacity(rows));
        let mut known = HashMap::with_capacity(rows.min(FREE_ENTRIES));
        runs.try_for_each(|(value, length)| {
            let index = match known.entry(value) {
                Entry::Occupied(known) => *known.get(),
                _ if entries.len() > FREE_ENTRIES.max(indices.len() / 4 * 3) => return None,
                Entry::Vacant(unknown) => {
                    entries.push(value);
                    *unknown.insert(u16::try_from(entries.len() - 1).ok()?)
                }
            };
            indices.extend(std::iter::repeat_n(index, length));
            Some(())
        })?;
        (!entries.is_empty()).then_some(Self { entries, indices })
    }
}
