//! A few tables and files of a dataset, described so fully that another process can query them
//! before they are committed.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use xxhash_rust::xxh3::xxh3_128;

use super::head::to_json;
use super::{Checkpoint, DataFile, Settings, Snapshot, StoredTable};
use crate::Result;
use crate::storage::Object;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Excerpt {
    settings: Settings,
    tables: BTreeMap<String, (StoredTable, Vec<DataFile>)>,
    /// Of `pages`, `edges` and `problems`.
    pub files: Vec<DataFile>,
}

impl Excerpt {
    pub fn new(settings: &Settings) -> Self {
        Self {
            settings: settings.clone(),
            tables: BTreeMap::new(),
            files: Vec::new(),
        }
    }

    /// Takes in a table of `snapshot`, if it is stored there, under the name `prefix` + `name`.
    pub async fn add(&mut self, snapshot: &Snapshot, prefix: &str, name: &str) -> Result<()> {
        if let Some(table) = snapshot.stored(name) {
            let files = snapshot.files_of(table).await?;
            self.tables
                .insert(format!("{prefix}{name}"), (table.clone(), files));
        }
        Ok(())
    }

    /// Equal where the settings and the content of all files are.
    pub fn digest(&self) -> String {
        let checksums = |files: &[DataFile]| Vec::from_iter(files.iter().map(|file| file.checksum));
        let tables: Vec<_> = self
            .tables
            .iter()
            .map(|(name, (_, files))| (name, checksums(files)))
            .collect();
        let described = to_json(&(&self.settings, tables, checksums(&self.files)));
        format!("{:032x}", xxh3_128(&described))
    }

    pub fn open(self, root: &Object) -> Snapshot {
        let mut snapshot = Snapshot::empty(root);
        snapshot.head.settings = self.settings;
        for (name, (mut table, files)) in self.tables {
            table.files = Arc::new(OnceCell::from(files));
            snapshot.head.tables.insert(name, table);
        }
        snapshot.checkpoint = OnceCell::from(Arc::new(Checkpoint {
            shared_files: self.files,
            ..Checkpoint::default()
        }));
        snapshot
    }
}
