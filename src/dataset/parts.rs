//! The files that a snapshot names: its data files, and the lists and indexes in `parts/`.

use std::collections::HashSet;

use futures::future;

use super::head::pack;
use super::{Snapshot, StoredTable, layout};
use crate::Result;

impl Snapshot {
    /// Lists the paths of all files that this snapshot names.
    pub(super) async fn list_named_files(&self) -> Result<HashSet<String>> {
        let (checkpoint, file_lists) = futures::try_join!(
            self.checkpoint(),
            future::try_join_all(self.head.tables.values().map(|table| self.files_of(table)))
        )?;
        let data_files = checkpoint.all_files().chain(file_lists.iter().flatten());
        Ok(data_files
            .map(|file| file.path.clone())
            .chain(self.head.tables.values().flat_map(StoredTable::parts))
            .chain([layout::checkpoint(&self.head.checkpoint)])
            .chain(self.list_log_files())
            .collect())
    }

    /// Lists the backup and the list of retained records, which each seal replaces.
    pub(super) fn list_log_files(&self) -> impl Iterator<Item = String> + use<> {
        let log = &self.head.log;
        let retained = log.retained.as_deref().map(layout::retained_records);
        retained.into_iter().chain(log.backup.clone())
    }

    /// Lists the data files and indexes that this snapshot names and `earlier` does not.
    pub(super) async fn list_files_added_to(&self, earlier: &Self) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        if self.head.checkpoint != earlier.head.checkpoint {
            let earlier_files = earlier.checkpoint().await?.all_files();
            let known: HashSet<&String> = earlier_files.map(|file| &file.path).collect();
            let all = self.checkpoint().await?.all_files().map(|file| &file.path);
            paths.extend(all.filter(|path| !known.contains(path)).cloned());
        }
        for table in self.list_tables_added_to(earlier) {
            paths.extend(
                self.files_of(table)
                    .await?
                    .into_iter()
                    .map(|file| file.path),
            );
            paths.extend(table.index.as_ref().map(|_| layout::index(&table.id)));
        }
        Ok(paths)
    }

    /// Returns the path and content of each list that this snapshot names and `earlier` does not.
    pub(super) async fn encode_lists_added_to(
        &self,
        earlier: &Self,
    ) -> Result<Vec<(String, Vec<u8>)>> {
        let mut lists = Vec::new();
        if self.head.checkpoint != earlier.head.checkpoint {
            let path = layout::checkpoint(&self.head.checkpoint);
            lists.push((path, pack(self.checkpoint().await?.as_ref())));
        }
        for table in self.list_tables_added_to(earlier) {
            lists.push((
                layout::file_list(&table.id),
                pack(&self.files_of(table).await?),
            ));
        }
        Ok(lists)
    }

    fn list_tables_added_to(&self, earlier: &Self) -> Vec<&StoredTable> {
        let tables = self.head.tables.iter();
        tables
            .filter(|(name, table)| {
                earlier
                    .stored(name)
                    .is_none_or(|known| known.id != table.id)
            })
            .map(|(_, table)| table)
            .collect()
    }
}
