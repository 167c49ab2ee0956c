//! Finds committed files that are missing or corrupt, and keeps the findings for the next build.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use xxhash_rust::xxh3::Xxh3;

use super::backup::Backup;
use super::head::pack;
use super::index::IndexRoot;
use super::index_reader::IndexReader;
use super::{DataFile, Inventory, Snapshot, StoredTable, Unfolded, layout};
use crate::progress::{Progress, Stage};
use crate::storage::Object;
use crate::{Error, Result};

const BLOCK_BYTES: u64 = 8 << 20;
const FILES_AT_ONCE: usize = 4;

/// Whether a table is known to be damaged, without reading its data.
pub async fn is_in_table(
    snapshot: &Snapshot,
    table: &StoredTable,
    inventory: &Inventory,
) -> Result<bool> {
    if is_index_cut(table, inventory) || inventory.condemned.contains(&layout::index(&table.id)) {
        return Ok(true);
    }
    let files = unless_damaged(snapshot.files_of(table).await)?;
    Ok(files.is_none_or(|files| !files.iter().all(|file| inventory.has_whole(file))))
}

fn is_index_cut(table: &StoredTable, inventory: &Inventory) -> bool {
    let size = |index: &IndexRoot| index.pages.last().map_or(0, |(_, bytes)| bytes.end);
    table
        .index
        .as_ref()
        .is_some_and(|index| inventory.size_of(&layout::index(&table.id)) != Some(size(index)))
}

/// A committed file that is not as it was written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// Below the dataset's root.
    pub path: String,
    /// Otherwise it is corrupt.
    pub is_missing: bool,
}

impl Finding {
    pub fn new(path: String, inventory: &Inventory) -> Self {
        Self {
            is_missing: !inventory.contains(&path),
            path,
        }
    }
}

/// Reads every committed file, and those that unfinished commands would build on.
pub async fn verify(
    snapshot: &Snapshot,
    inventory: &Inventory,
    progress: &Progress,
) -> Result<Vec<Finding>> {
    let mut files: Vec<DataFile> = snapshot.checkpoint().await?.all_files().cloned().collect();
    let commits = Unfolded::read(inventory, None).await?.commits;
    let unfinished = commits.into_iter().flat_map(|record| record.files).chain(
        inventory
            .list_step_files(inventory.list_live_records(&layout::steps()))
            .await?,
    );
    files.extend(unfinished.filter(|file| inventory.contains(&file.path)));
    let mut damaged = BTreeSet::new();
    if let Some(path) = &snapshot.head.log.backup
        && Backup::read(&snapshot.root, path).await?.is_none()
    {
        damaged.insert(path.clone());
    }
    for table in snapshot.head.tables.values() {
        match unless_damaged(snapshot.files_of(table).await)? {
            Some(listed) => files.extend(listed),
            None => _ = damaged.insert(layout::file_list(&table.id)),
        }
        if is_index_cut(table, inventory)
            || table.index.is_some()
                && unless_damaged(IndexReader::new(&snapshot.root, table)?.all_groups().await)?
                    .is_none()
        {
            damaged.insert(layout::index(&table.id));
        }
    }
    progress.begin(Stage::Reading, files.iter().map(|file| file.bytes).sum());
    let check = |file: DataFile| async move {
        let is_intact = verify_file(inventory, &file).await?;
        progress.advance(file.bytes);
        Result::<_>::Ok((!is_intact).then_some(file.path))
    };
    let mut checks = stream::iter(files)
        .map(check)
        .buffer_unordered(FILES_AT_ONCE);
    while let Some(path) = checks.try_next().await? {
        damaged.extend(path);
    }
    Ok(damaged
        .into_iter()
        .map(|path| Finding::new(path, inventory))
        .collect())
}

/// Reads `file`, and returns whether it has the size and the checksum that it was written with.
pub async fn verify_file(inventory: &Inventory, file: &DataFile) -> Result<bool> {
    Ok(inventory.size_of(&file.path) == Some(file.bytes)
        && unless_damaged(checksum(&inventory.root, file).await)? == Some(file.checksum))
}

/// Only a check can tell that a file of the right size is corrupt, so the next build has to be told.
pub async fn keep_findings(inventory: &Inventory, findings: &[Finding]) -> Result<()> {
    if findings.is_empty() && inventory.condemned.is_empty() {
        return Ok(());
    }
    let paths: Vec<&String> = findings.iter().map(|finding| &finding.path).collect();
    inventory
        .root
        .join(&layout::damage())
        .write(pack(&paths))
        .await
}

/// Keeps `findings` for the next build, together with those of the last check.
pub async fn add_findings(inventory: &Inventory, findings: &[Finding]) -> Result<()> {
    let earlier = inventory
        .condemned
        .iter()
        .map(|path| Finding::new(path.clone(), inventory));
    keep_findings(
        inventory,
        &Vec::from_iter(earlier.chain(findings.iter().cloned())),
    )
    .await
}

pub(super) async fn checksum(root: &Object, file: &DataFile) -> Result<u64> {
    let (object, mut hasher) = (root.join(&file.path), Xxh3::new());
    for start in (0..file.bytes).step_by(BLOCK_BYTES as usize) {
        hasher.update(
            &object
                .read_range(start..file.bytes.min(start + BLOCK_BYTES))
                .await?,
        );
    }
    Ok(hasher.digest())
}

/// A store that fails to answer says nothing about the file.
pub(super) fn unless_damaged<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::NotFound { .. } | Error::Invalid { .. }) => Ok(None),
        other => other.map(Some),
    }
}
