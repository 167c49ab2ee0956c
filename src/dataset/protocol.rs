//! The commit protocol: how writers replace the manifest, and what they may delete.
//!
//! A writer can be suspended for any time, and any of its requests can arrive late. So safety rests
//! neither on the [lease](super::lease) nor on a clock, only on one primitive: the manifest is
//! replaced by a conditional write, and no two manifests have the same bytes. On S3 the manifest is
//! never deleted, because some stores accept `If-Match` on an absent key.
//!
//! 1. **Fence.** Before it lists or writes any file, a writer increments the manifest's `epoch`.
//!    From then on, the next conditional write of every earlier writer fails. Shards share an epoch.
//! 2. **Write.** Data files and the records that name them get unique paths, and never change. The
//!    path of a record contains its epoch.
//! 3. **Commit.** A writer replaces the manifest that it last wrote. A shard does not commit: it
//!    succeeds if its epoch is still current after its records are written, since the next writer
//!    then fences, and lists those records, later.
//! 4. **Seal.** A writer's last commit closes all epochs up to its own. Their records are obsolete,
//!    except those that the manifest lists as retained for an unfinished command.
//! 5. **Vacuum.** The writer deletes the files that it listed *before* its seal, and that neither
//!    the sealed manifest nor a retained record names.
//!
//! No later snapshot can name a deleted file. A later writer uses only its own files, and those that
//! the manifest or a live record names. It fenced after the seal, or else the seal would have failed,
//! so its own files were not in the listing. A record that arrives late is of a closed epoch.

use super::backup::Backup;
use super::head::{Head, pack};
use super::{Lease, Snapshot, layout, recovery};
use crate::progress::Progress;
use crate::storage::{Object, ObjectVersion};
use crate::{Error, Result};

/// The period between one writer's fence and the next writer's.
pub struct Epoch {
    /// The state of the manifest that this writer last read or wrote.
    snapshot: Snapshot,
    version: ObjectVersion,
    commit_count: u32,
}

impl Epoch {
    /// Fences all earlier writers. Restores the manifest first, if it is missing or corrupt.
    pub async fn begin(root: &Object, lease: &Lease, progress: &Progress) -> Result<Self> {
        Self::fence(root, lease, progress, false).await
    }

    /// Joins the current epoch if it belongs to shards, and otherwise begins one that does.
    pub async fn join_shards(root: &Object, lease: &Lease, progress: &Progress) -> Result<Self> {
        Self::fence(root, lease, progress, true).await
    }

    async fn fence(
        root: &Object,
        lease: &Lease,
        progress: &Progress,
        is_shard: bool,
    ) -> Result<Self> {
        loop {
            let (mut version, mut head) = recovery::load_manifest(root, progress).await?;
            if !(is_shard && head.log.is_shared) {
                // A writer that was suspended until now must not interrupt the lease's new holder.
                lease.confirm().await?;
                head.log.epoch += 1;
                head.log.is_shared = is_shard;
                head.log.revision = layout::new_id();
                let file = root.join(&layout::head());
                version = file.put_if_match(version.as_ref(), head.encode()).await?;
            }
            if let Some(version) = version {
                return Ok(Self {
                    snapshot: Snapshot::from_head(root, head),
                    version,
                    commit_count: 0,
                });
            }
        }
    }

    pub fn number(&self) -> u64 {
        self.snapshot.head.log.epoch
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Whether another writer has fenced this one.
    pub async fn has_ended(&self) -> Result<bool> {
        let current = Snapshot::read_or_empty(&self.snapshot.root).await?;
        Ok(current.head.log.epoch != self.number())
    }

    /// Makes `staged` the dataset's state. With `retained_records`, it also seals this epoch.
    pub(super) async fn commit(
        &mut self,
        staged: &Snapshot,
        retained_records: Option<&[String]>,
    ) -> Result<()> {
        let root = &staged.root;
        self.commit_count += 1;
        let backup_path = layout::backup(self.number(), self.commit_count);
        let mut log = self.snapshot.head.log.clone();
        log.revision = layout::new_id();
        log.backup = Some(backup_path.clone());
        // Recovery may take the backup for a commit, so its data files must be durable before it exists.
        root.sync(&staged.list_files_added_to(&self.snapshot).await?)
            .await?;
        let mut new_parts = staged.encode_lists_added_to(&self.snapshot).await?;
        if let Some(records) = retained_records {
            log.first_open_epoch = self.number() + 1;
            log.retained = (!records.is_empty()).then(layout::new_id);
            if let Some(id) = &log.retained {
                new_parts.push((layout::retained_records(id), pack(&records)));
            }
        }
        let next = Snapshot {
            head: Head {
                log,
                ..staged.head.clone()
            },
            ..staged.clone()
        };
        // The backup precedes the manifest, so that no commit is ever without one.
        new_parts.push((backup_path, Backup::encode(&next, retained_records).await?));
        let part_paths = Vec::from_iter(new_parts.iter().map(|(path, _)| path.clone()));
        let write_part = async |(path, content): (String, _)| root.join(&path).write(content).await;
        futures::future::try_join_all(new_parts.into_iter().map(write_part)).await?;
        root.sync(&part_paths).await?;

        let file = root.join(&layout::head());
        let written = file
            .put_if_match(Some(&self.version), next.head.encode())
            .await?;
        self.version = written.ok_or_else(|| describe_takeover(root))?;
        self.snapshot = next;
        Ok(())
    }
}

pub fn describe_takeover(root: &Object) -> Error {
    Error::invalid(
        &root.location,
        "another command took this dataset over; run this one again",
    )
}
