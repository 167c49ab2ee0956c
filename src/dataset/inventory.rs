//! The files that are in a dataset's own folders, as opposed to those that its head names.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, future, stream};
use serde::de::DeserializeOwned;

use super::damage::unless_damaged;
use super::head::unpack;
use super::{DataFile, Snapshot, Written, layout};
use crate::Result;
use crate::storage::{DATASET_MARKER, Object};
use crate::tables::ArchiveTable;

const READS_AT_ONCE: usize = 32;

pub struct Inventory {
    pub(super) root: Object,
    /// By path below the root: the size, and when it was written.
    files: BTreeMap<String, (u64, DateTime<Utc>)>,
    /// What the last check found damaged.
    pub(super) condemned: HashSet<String>,
    first_open_epoch: u64,
    retained_records: BTreeSet<String>,
}

impl Inventory {
    /// Lists the files of the dataset. `snapshot` decides which records are live.
    pub async fn of(snapshot: &Snapshot) -> Result<Self> {
        let mut inventory = Self {
            root: snapshot.root.clone(),
            files: BTreeMap::new(),
            condemned: HashSet::new(),
            first_open_epoch: snapshot.head.log.first_open_epoch,
            retained_records: BTreeSet::new(),
        };
        inventory.list(inventory.folders()).await?;
        inventory.list(inventory.marked_tables()).await?;
        inventory.retained_records =
            unless_damaged(snapshot.read_retained_records().await)?.unwrap_or_default();
        inventory.condemned = inventory
            .read_records(vec![layout::damage()])
            .await?
            .pop()
            .unwrap_or_default();
        Ok(inventory)
    }

    /// Lists the records in `directory` that a writer may resume from: the newest of each subject.
    pub(super) fn list_live_records(&self, directory: &str) -> Vec<String> {
        let mut paths = Vec::from_iter(self.below(directory).filter(|path| self.is_live(path)));
        paths.sort_by_key(|path| self.get_write_order(path));
        let newest: BTreeMap<&str, &String> = paths
            .into_iter()
            .map(|path| (layout::split_record_path(path).0, path))
            .collect();
        newest.into_values().cloned().collect()
    }

    pub(super) fn is_live(&self, record_path: &str) -> bool {
        layout::split_record_path(record_path).1 >= self.first_open_epoch
            || self.retained_records.contains(record_path)
    }

    /// Returns a key that sorts files from the oldest to the newest.
    pub(super) fn get_write_order(&self, path: &str) -> impl Ord + use<> {
        (layout::split_record_path(path).1, self.files[path].1)
    }

    /// Lists the files that these step records name.
    pub(super) async fn list_step_files(&self, records: Vec<String>) -> Result<Vec<DataFile>> {
        let steps: Vec<Written> = self.read_records(records).await?;
        Ok(steps.into_iter().flat_map(|step| step.files).collect())
    }

    async fn list(&mut self, folders: Vec<String>) -> Result<()> {
        let objects: Vec<Object> = folders
            .iter()
            .map(|folder| self.root.join(folder))
            .collect();
        let listings = future::try_join_all(objects.iter().map(Object::list)).await?;
        for (folder, listing) in folders.iter().zip(listings) {
            let entries = listing
                .into_iter()
                .map(|(path, meta)| (format!("{folder}/{path}"), (meta.size, meta.last_modified)));
            self.files.extend(entries);
        }
        Ok(())
    }

    /// All that warcgraph may have written to. The dataset's folder can hold the user's files too.
    pub(super) fn folders(&self) -> Vec<String> {
        let always = ArchiveTable::STORED
            .map(ArchiveTable::name)
            .into_iter()
            .chain(layout::DERIVED)
            .chain([layout::PACKS, DATASET_MARKER]);
        always.map(Into::into).chain(self.marked_tables()).collect()
    }

    /// The tables that `run` has stored at some time.
    pub fn marked_tables(&self) -> Vec<String> {
        let folder = layout::table_marks();
        self.below(&folder)
            .map(|path| path[folder.len() + 1..].to_owned())
            .collect()
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &String> {
        self.files.keys()
    }

    pub(super) fn below(&self, folder: &str) -> impl Iterator<Item = &String> + use<'_> {
        // '0' follows '/'.
        self.files
            .range(format!("{folder}/")..format!("{folder}0"))
            .map(|(path, _)| path)
    }

    pub(super) fn contains(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    pub(super) fn size_of(&self, path: &str) -> Option<u64> {
        self.files.get(path).map(|(bytes, _)| *bytes)
    }

    /// As far as is known without reading it.
    pub fn has_whole(&self, file: &DataFile) -> bool {
        self.size_of(&file.path) == Some(file.bytes) && !self.condemned.contains(&file.path)
    }

    /// Oldest first. A record that is gone, or was cut by a power failure, counts as never written.
    pub(super) async fn read_records<T: DeserializeOwned>(
        &self,
        mut paths: Vec<String>,
    ) -> Result<Vec<T>> {
        paths.retain(|path| self.contains(path));
        paths.sort_by_key(|path| self.get_write_order(path));
        let read = |path: String| async move {
            let file = self.root.join(&path);
            Ok(file
                .read()
                .await?
                .and_then(|(bytes, _)| unpack(&file, &bytes).ok()))
        };
        let records = stream::iter(paths).map(read).buffered(READS_AT_ONCE);
        records.try_filter_map(future::ok).try_collect().await
    }
}
