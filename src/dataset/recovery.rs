//! Restores a manifest, checkpoint or file list that is missing or corrupt, without the archives.
//!
//! Each commit leaves a [`Backup`] of them. Without one, as in format 1, the manifest and the
//! checkpoint are [reconstructed](super::reconstruct) from each other.

use futures::future;

use super::backup::Backup;
use super::damage::unless_damaged;
use super::head::{Head, pack};
use super::{Inventory, Snapshot, StoredTable, describe_takeover, layout, reconstruct};
use crate::progress::Progress;
use crate::storage::{DATASET_MARKER, Object, ObjectVersion};
use crate::{Error, Result};

/// Writers that left no file are known only to the lost manifest, and may still be running. The
/// epochs after a recovery skip so many numbers that they are later than any of theirs.
const RECOVERY_EPOCH_GAP: u64 = 1 << 32;

/// Returns the error for the metadata file at `path`, whose `state` is "missing" or "corrupt".
pub fn describe_loss(root: &Object, path: &str, state: &str) -> Error {
    let cause = format!("{path} is {state}; to restore it: warcgraph build -o DATASET");
    Error::invalid(&root.location, cause)
}

/// Whether a directory without a manifest has had one. A store that cannot list gives `false`.
pub async fn has_lost_manifest(root: &Object) -> bool {
    let has_files = async |directory: String| {
        let listing = root.join(&directory).list().await;
        listing.is_ok_and(|files| !files.is_empty())
    };
    has_files(layout::backups()).await || has_files(layout::parts()).await
}

/// Returns the version of the manifest file, if it exists, and the state that a writer starts from.
pub async fn load_manifest(
    root: &Object,
    progress: &Progress,
) -> Result<(Option<ObjectVersion>, Head)> {
    let (file, backup_directory) = (root.join(&layout::head()), root.join(&layout::backups()));
    let (version, backups) = futures::try_join!(file.read_version(), backup_directory.list())
        .map_err(|error| error.at(&root.location))?;
    let mut backups = Vec::from_iter(
        backups
            .iter()
            .map(|(name, _)| format!("{}/{name}", layout::backups())),
    );
    backups.sort();
    let decoded = version
        .as_ref()
        .map(|version| Head::decode(&file, &version.content));
    let (state, superseded) = match decoded.transpose()? {
        Some(Some(mut head)) if !is_superseded(root, &head, &backups).await? => {
            // A dataset that was copied over another can lie beside backups of later epochs.
            head.log.epoch = find_last_epoch(&backups).max(head.log.epoch);
            return Ok((version, head));
        }
        Some(Some(head)) => ("out of date", Some(head)),
        Some(None) => ("corrupt", None),
        None => ("missing", None),
    };
    let inventory = Inventory::of(&Snapshot::empty(root)).await?;
    let mut head = match read_newest_backup(root, &backups).await? {
        Some(head) => head,
        None => reconstruct::reconstruct_manifest(&inventory, superseded, progress).await?,
    };
    if !head.checkpoint.is_empty() {
        progress.notice(&format!("{} is {state}; restoring it", layout::head()));
    }
    if inventory.paths().any(|path| layout::is_table_file(path)) {
        head.log.epoch = find_last_epoch(inventory.below(DATASET_MARKER)) + RECOVERY_EPOCH_GAP;
    }
    head.log.is_shared = false;
    Ok((version, head))
}

fn find_last_epoch<'a>(paths: impl IntoIterator<Item = &'a String>) -> u64 {
    let epochs = paths
        .into_iter()
        .map(|path| layout::split_record_path(path).1);
    epochs.max().unwrap_or(0)
}

/// Whether `head` is an older copy of the manifest, whose files a later commit has deleted. One
/// that is complete stays current, since it may have been restored or copied here on purpose.
async fn is_superseded(root: &Object, head: &Head, sorted_backups: &[String]) -> Result<bool> {
    if let Some(backup) = &head.log.backup {
        return Ok(!sorted_backups.contains(backup) && sorted_backups.last() > Some(backup));
    }
    if head.checkpoint.is_empty() {
        return Ok(!sorted_backups.is_empty());
    }
    // Release 0.1 could overwrite the manifest with an older one.
    let parts = root.join(&layout::parts()).list().await?;
    let has_part = |id: &str| parts.iter().any(|(name, _)| name.starts_with(id));
    let has_inputs_table = head
        .tables
        .get(layout::INPUTS)
        .is_some_and(|table| has_part(&table.id));
    Ok(!has_part(&head.checkpoint) && !has_inputs_table)
}

/// The newest backup may be of a commit that was interrupted. That commit is complete but for the
/// manifest, so it is as good a state as the one before.
async fn read_newest_backup(root: &Object, sorted_paths: &[String]) -> Result<Option<Head>> {
    for path in sorted_paths.iter().rev() {
        if let Some(backup) = Backup::read(root, path).await? {
            return backup.decode_manifest(root);
        }
    }
    Ok(None)
}

/// Rewrites the damaged lists of `snapshot`, and returns the listing of the dataset after that.
/// Fails if the checkpoint cannot be restored.
pub async fn restore_parts(snapshot: &Snapshot, progress: &Progress) -> Result<Inventory> {
    let root = &snapshot.root;
    let (damaged_paths, inventory) =
        futures::try_join!(list_damaged_parts(snapshot), Inventory::of(snapshot))?;
    if damaged_paths.is_empty() {
        return Ok(inventory);
    }
    // A writer that has fenced this one may have replaced and deleted them.
    if Snapshot::read_or_empty(root).await?.head.log.epoch != snapshot.head.log.epoch {
        return Err(describe_takeover(root));
    }
    let backup = match &snapshot.head.log.backup {
        Some(path) => Backup::read(root, path).await?,
        None => None,
    };
    for path in damaged_paths {
        let content = match backup.as_ref().and_then(|backup| backup.encode_part(&path)) {
            Some(content) => content,
            None if path == layout::checkpoint(snapshot.checkpoint_id()) => {
                pack(&reconstruct::reconstruct_checkpoint(snapshot, &inventory).await?)
            }
            None => match reconstruct::reconstruct_file_list(snapshot, &inventory, &path).await? {
                Some(files) => pack(&files),
                // A build computes the table again.
                None => continue,
            },
        };
        progress.notice(&format!("{path} is missing or corrupt; restoring it"));
        root.join(&path).write(content).await?;
        root.sync(&[path]).await?;
    }
    let mut inventory = Inventory::of(snapshot).await?;
    if backup.is_none() {
        // This makes the transaction commit, and so write a new backup.
        inventory.condemned.extend(snapshot.head.log.backup.clone());
    }
    Ok(inventory)
}

async fn list_damaged_parts(snapshot: &Snapshot) -> Result<Vec<String>> {
    let check_table = async |table: &StoredTable| {
        let files = unless_damaged(snapshot.files_of(table).await)?;
        Result::<_>::Ok(files.is_none().then(|| layout::file_list(&table.id)))
    };
    let (checkpoint, retained, tables) = futures::join!(
        snapshot.checkpoint(),
        snapshot.read_retained_records(),
        future::try_join_all(snapshot.head.tables.values().map(check_table)),
    );
    let mut paths = Vec::from_iter(tables?.into_iter().flatten());
    if unless_damaged(checkpoint)?.is_none() {
        paths.push(layout::checkpoint(snapshot.checkpoint_id()));
    }
    if unless_damaged(retained)?.is_none() {
        paths.extend(
            snapshot
                .head
                .log
                .retained
                .as_deref()
                .map(layout::retained_records),
        );
    }
    Ok(paths)
}
