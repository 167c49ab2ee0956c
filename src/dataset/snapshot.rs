//! One complete state of a dataset, and its tables.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use tokio::sync::OnceCell;

use super::head::{Head, unpack};
use super::provider::ParquetTable;
use super::{
    Backlinks, Checkpoint, DataFile, Extra, Keyed, Settings, StoredTable, layout, recovery,
};
use crate::storage::{DATASET_MARKER, Location, Object, Storage};
use crate::tables::ArchiveTable;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub(super) root: Object,
    pub(super) head: Head,
    /// Read on first use: lookups never need it.
    pub(super) checkpoint: OnceCell<Arc<Checkpoint>>,
}

impl Snapshot {
    pub fn root_at(storage: &Storage, location: &str) -> Result<Object> {
        match Location::parse(location)? {
            Location::Local(path) if path.is_file() => Err(Error::invalid(
                location,
                "is a file, and a dataset is a folder",
            )),
            location => storage.object(&location),
        }
    }

    pub fn empty(root: &Object) -> Self {
        Self::from_head(root, Head::empty())
    }

    pub fn absent(root: &Object) -> Error {
        Error::NotFound {
            location: root.location.to_string(),
            cause: "no dataset there; make one with: warcgraph build INPUT -o DATASET".into(),
        }
    }

    /// For a table that its settings lack.
    pub fn lacks(&self, table: &str) -> Error {
        let cause = match Extra::giving(table) {
            Some(extra) => format!(
                "was built without {extra}; to add that: warcgraph build -o DATASET --with {extra}"
            ),
            None => "has no page views; to add them: warcgraph trends DATASET INPUT...".into(),
        };
        Error::invalid(&self.root.location, cause)
    }

    /// Whether a writer has changed the dataset's content from this state to `other`.
    pub fn differs_from(&self, other: &Self) -> bool {
        !self.head.has_same_content(&other.head)
    }

    /// Returns an id that changes with every write of the manifest.
    pub fn revision(&self) -> &str {
        &self.head.log.revision
    }

    /// Reads the state that the manifest names now. Fails unless a build has committed.
    pub async fn read(root: &Object) -> Result<Self> {
        let snapshot = Self::read_or_empty(root).await?;
        snapshot.is_built().ok_or_else(|| Self::absent(root))?;
        Ok(snapshot)
    }

    /// Reads the state that the manifest names now, which is empty before the first commit.
    pub async fn read_or_empty(root: &Object) -> Result<Self> {
        let file = root.join(&layout::head());
        let found = file.read().await;
        let Some((bytes, _)) = found.map_err(|error| error.at(&root.location))? else {
            if recovery::has_lost_manifest(root).await {
                return Err(recovery::describe_loss(root, &layout::head(), "missing"));
            }
            return Ok(Self::empty(root));
        };
        let head = Head::decode(&file, &bytes)?
            .ok_or_else(|| recovery::describe_loss(root, &layout::head(), "corrupt"))?;
        Ok(Self::from_head(root, head))
    }

    /// Whether any command has left a file in the `_warcgraph` directory of `root`.
    pub async fn has_metadata(root: &Object) -> Result<bool> {
        let listing = root.join(DATASET_MARKER).list().await;
        Ok(!listing
            .map_err(|error| error.at(&root.location))?
            .is_empty())
    }

    pub(super) fn from_head(root: &Object, head: Head) -> Self {
        let is_built = !head.checkpoint.is_empty();
        Self {
            root: root.clone(),
            head,
            checkpoint: OnceCell::new_with((!is_built).then(Arc::default)),
        }
    }

    /// Whether a build has committed.
    pub fn is_built(&self) -> bool {
        !self.head.checkpoint.is_empty()
    }

    /// Whether the tables are still as format 1 wrote them.
    pub fn needs_migration(&self) -> bool {
        self.head.needs_migration
    }

    pub fn root(&self) -> &Object {
        &self.root
    }

    pub fn settings(&self) -> &Settings {
        &self.head.settings
    }

    pub fn checkpoint_id(&self) -> &str {
        &self.head.checkpoint
    }

    pub fn stored(&self, table: &str) -> Option<&StoredTable> {
        self.head.tables.get(table)
    }

    pub fn is_stored_as(&self, table: &str, definition: &str) -> bool {
        self.stored(table)
            .is_some_and(|table| table.definition == definition)
    }

    pub fn stored_names(&self) -> impl Iterator<Item = &str> {
        self.head.tables.keys().map(String::as_str)
    }

    pub async fn checkpoint(&self) -> Result<&Arc<Checkpoint>> {
        let read = async || {
            self.read_part(&layout::checkpoint(&self.head.checkpoint))
                .await
                .map(Arc::new)
        };
        self.checkpoint.get_or_try_init(read).await
    }

    pub fn inputs_lacking_words(&self) -> usize {
        self.head.inputs_lacking_words
    }

    pub fn has_revisits(&self) -> bool {
        self.head.has_revisits
    }

    pub async fn files_of(&self, table: &StoredTable) -> Result<Vec<DataFile>> {
        let read = async || self.read_part(&layout::file_list(&table.id)).await;
        table.files.get_or_try_init(read).await.cloned()
    }

    /// Reads the paths of the records that outlive their epoch.
    pub(super) async fn read_retained_records(&self) -> Result<BTreeSet<String>> {
        match &self.head.log.retained {
            Some(id) => self.read_part(&layout::retained_records(id)).await,
            None => Ok(BTreeSet::new()),
        }
    }

    async fn read_part<T: serde::de::DeserializeOwned>(&self, path: &str) -> Result<T> {
        let file = self.root.join(path);
        let describe_loss = |state| recovery::describe_loss(&self.root, path, state);
        let (bytes, _) = file.read().await?.ok_or_else(|| describe_loss("missing"))?;
        unpack(&file, &bytes).map_err(|_| describe_loss("corrupt"))
    }

    pub fn backlinks(&self) -> Result<Backlinks> {
        let absent = || Error::invalid(&self.root.location, "the dataset has no backlinks");
        self.link_table(layout::BACKLINKS).ok_or_else(absent)?
    }

    /// A stored table that is sorted and indexed as `backlinks` is.
    pub fn link_table(&self, name: &str) -> Option<Result<Backlinks>> {
        self.stored(name)
            .map(|table| Backlinks::new(&self.root, table))
    }

    /// A stored table that is sorted and indexed by its first column.
    pub fn keyed(&self, name: &str) -> Option<Result<Keyed>> {
        self.stored(name).map(|table| Keyed::new(&self.root, table))
    }

    /// Some files of `pages`, `edges` or `problems`, as a table.
    pub fn table_of(
        self: &Arc<Self>,
        table: ArchiveTable,
        files: &[DataFile],
    ) -> Arc<dyn TableProvider> {
        let files = files
            .iter()
            .filter(|file| file.is_of(table))
            .cloned()
            .collect();
        Arc::new(ParquetTable::of_files(self, table.schema(), files))
    }

    /// The table of this name, if it has files.
    pub async fn table(self: &Arc<Self>, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let table = if let Some(table) = self.settings().tables().find(|table| table.name() == name)
        {
            let files = self.checkpoint().await?.files_of(table);
            ParquetTable::of_files(self, table.schema(), files.cloned().collect())
        } else if let Some(stored) = self.stored(name) {
            ParquetTable::of_stored(
                self,
                stored,
                (name == layout::BACKLINKS)
                    .then(|| self.backlinks())
                    .transpose()?,
            )?
        } else {
            return Ok(None);
        };
        Ok(Some(Arc::new(table)))
    }
}
