//! The lease keeps writers from starting work that only one of them could commit. It is held by
//! one command or shared by shards. Safety does not depend on it: see [`super::protocol`].
//!
//! On disk it is a file lock. On S3 each holder keeps rewriting an object, and one that stays
//! unchanged for the timeout has no holder; so no two clocks need to agree. A command and a shard
//! each write their own object before they look for the other's, so at least one of them gives way.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::runtime::SpawnedTask;
use futures::future;
use tempfile::TempPath;
use tokio::sync::Mutex;

use super::layout;
use super::protocol::describe_takeover;
use crate::progress::Progress;
use crate::storage::{Location, Object, ObjectVersion, open_locked};
use crate::{Error, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(18);
/// Overrides the timeout, in seconds.
const TIMEOUT_VARIABLE: &str = "WARCGRAPH_LEASE_TIMEOUT";
const RENEWALS_PER_TIMEOUT: u32 = 6;

pub enum Lease {
    Local {
        _locked: File,
    },
    Remote {
        claim: Arc<Claim>,
        _renewing: SpawnedTask<()>,
    },
}

pub struct Claim {
    root: Object,
    path: String,
    holder: String,
    /// Locked for as long as this process lives, so that others on this machine need not wait to know.
    _witness: Option<(File, TempPath)>,
    version: Mutex<Option<ObjectVersion>>,
}

impl Lease {
    pub async fn exclusive(root: &Object, progress: &Progress) -> Result<Self> {
        if let Some(lease) = Self::on_disk(root, File::try_lock)? {
            return Ok(lease);
        }
        let path = layout::lease();
        let ((), abandoned) =
            futures::try_join!(check_store(root), await_absence(root, &path, progress))?;
        let lease = Self::claim(root, path, abandoned).await?;
        let exclude_shards = async {
            let shards = root.join(&layout::shard_leases()).list().await?;
            let paths = shards
                .iter()
                .map(|(name, _)| format!("{}/{name}", layout::shard_leases()));
            exclude(root, paths.collect(), progress).await
        };
        lease.kept_if(exclude_shards.await).await
    }

    pub async fn shared(root: &Object, progress: &Progress) -> Result<Self> {
        if let Some(lease) = Self::on_disk(root, File::try_lock_shared)? {
            return Ok(lease);
        }
        check_store(root).await?;
        let path = format!("{}/{}", layout::shard_leases(), layout::new_id());
        let lease = Self::claim(root, path, None).await?;
        lease
            .kept_if(exclude(root, vec![layout::lease()], progress).await)
            .await
    }

    /// `None` on S3.
    fn on_disk(root: &Object, lock: fn(&File) -> Result<(), TryLockError>) -> Result<Option<Self>> {
        let path = match root.join(&layout::lease()).location {
            Location::Local(path) => path,
            Location::S3 { .. } => return Ok(None),
            Location::Web(_) => {
                return Err(Error::invalid(
                    &root.location,
                    "cannot write over HTTP; use a folder or s3://bucket/prefix",
                ));
            }
        };
        let open = |path: &Path| {
            std::fs::create_dir_all(path.parent().expect("below the root"))?;
            // Over NFS a shared lock needs a file that is open for reading.
            File::options()
                .read(true)
                .append(true)
                .create(true)
                .open(path)
        };
        match open_locked(&path, open, |file| Ok(lock(file)?)) {
            Ok(locked) => Ok(Some(Self::Local { _locked: locked })),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Err(busy(root)),
            Err(error) => Err(Error::invalid(
                &root.location,
                format!("cannot write there: {error}"),
            )),
        }
    }

    async fn claim(root: &Object, path: String, version: Option<ObjectVersion>) -> Result<Self> {
        let renewal_interval = get_renewal_interval()?;
        let holder = layout::new_id();
        let claim = Arc::new(Claim {
            root: root.clone(),
            path,
            _witness: new_witness(&witness_of(&holder)),
            holder,
            version: Mutex::new(version),
        });
        if !claim
            .renew()
            .await
            .map_err(|error| error.at(&root.location))?
        {
            return Err(busy(root));
        }
        let renewed = Arc::clone(&claim);
        let renewing = SpawnedTask::spawn(async move {
            loop {
                tokio::time::sleep(renewal_interval).await;
                // If the lease is lost and another writer starts, the commit fails.
                _ = renewed.renew().await;
            }
        });
        Ok(Self::Remote {
            claim,
            _renewing: renewing,
        })
    }

    async fn kept_if(self, check: Result<()>) -> Result<Self> {
        match check {
            Ok(()) => Ok(self),
            Err(error) => {
                self.release().await;
                Err(error)
            }
        }
    }

    /// Fails if another process has taken over, as it may when this one was suspended.
    pub async fn confirm(&self) -> Result<()> {
        match self {
            Self::Remote { claim, .. } if !claim.renew().await? => {
                Err(describe_takeover(&claim.root))
            }
            _ => Ok(()),
        }
    }

    pub async fn release(self) {
        if let Self::Remote { claim, .. } = &self
            && self.confirm().await.is_ok()
        {
            let _no_renewal = claim.version.lock().await;
            // If this fails the lease runs out by itself.
            _ = claim
                .root
                .delete_all(std::slice::from_ref(&claim.path))
                .await;
        }
    }
}

impl Claim {
    async fn renew(&self) -> Result<bool> {
        let mut version = self.version.lock().await;
        if self.swap(&mut version).await? {
            return Ok(true);
        }
        // An earlier renewal may have gone through although it seemed to fail.
        match self.root.join(&self.path).read_version().await? {
            Some(current) if current.content.starts_with(self.holder.as_bytes()) => {
                *version = Some(current);
                self.swap(&mut version).await
            }
            _ => Ok(false),
        }
    }

    async fn swap(&self, version: &mut Option<ObjectVersion>) -> Result<bool> {
        let content = format!("{} {}", self.holder, layout::new_id()).into_bytes();
        let file = self.root.join(&self.path);
        let renewed = file.put_if_match(version.as_ref(), content).await?;
        Ok(renewed.map(|renewed| *version = Some(renewed)).is_some())
    }
}

fn get_renewal_interval() -> Result<Duration> {
    let Ok(text) = std::env::var(TIMEOUT_VARIABLE) else {
        return Ok(DEFAULT_TIMEOUT / RENEWALS_PER_TIMEOUT);
    };
    let seconds = text.parse().ok().filter(|&seconds: &f64| seconds > 0.0);
    let timeout = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    timeout
        .map(|timeout| timeout / RENEWALS_PER_TIMEOUT)
        .ok_or_else(|| {
            Error::Usage(format!(
                "{TIMEOUT_VARIABLE} is '{text}', and must be a positive number of seconds"
            ))
        })
}

/// Fails unless the store enforces the preconditions that leases and commits rest on.
async fn check_store(root: &Object) -> Result<()> {
    let enforces = root.join(&layout::probe()).enforces_preconditions().await;
    if enforces.map_err(|error| error.at(&root.location))? {
        return Ok(());
    }
    // The refusal is the error to report, even if the probe cannot be deleted.
    _ = root.delete_all(&[layout::probe()]).await;
    let cause = "this store ignores the preconditions If-Match and If-None-Match of a PUT, so concurrent \
        writers could destroy the dataset; build on disk and copy the result, or use another store";
    Err(Error::invalid(&root.location, cause))
}

fn busy(root: &Object) -> Error {
    Error::invalid(
        &root.location,
        "another command is writing this dataset; try again when it has ended",
    )
}

/// Fails if one of these leases has a holder, and removes them otherwise.
async fn exclude(root: &Object, paths: Vec<String>, progress: &Progress) -> Result<()> {
    let versions =
        future::try_join_all(paths.iter().map(|path| await_absence(root, path, progress))).await?;
    let abandoned = paths
        .into_iter()
        .zip(versions)
        .filter_map(|(path, version)| version.and(Some(path)));
    root.delete_all(&abandoned.collect::<Vec<_>>()).await
}

/// Fails if the lease has a holder. Gives its version if a dead one has left it.
async fn await_absence(
    root: &Object,
    path: &str,
    progress: &Progress,
) -> Result<Option<ObjectVersion>> {
    let file = root.join(path);
    let read = || async {
        file.read_version()
            .await
            .map_err(|error| error.at(&root.location))
    };
    let Some(seen) = read().await? else {
        return Ok(None);
    };
    // The lock file of a dataset that was copied from disk is empty, and has no holder.
    if seen.content.is_empty() {
        return Ok(Some(seen));
    }
    let holder: String = seen
        .content
        .iter()
        .take_while(|byte| byte.is_ascii_hexdigit())
        .map(|&byte| char::from(byte))
        .collect();
    if let Ok(witness) = File::open(witness_of(&holder)) {
        witness.try_lock_shared().map_err(|_| busy(root))?;
        _ = std::fs::remove_file(witness_of(&holder));
        return Ok(Some(seen));
    }
    progress.notice(&format!(
        "{}: checking whether an earlier command is still writing",
        root.location
    ));
    for _ in 0..RENEWALS_PER_TIMEOUT {
        tokio::time::sleep(get_renewal_interval()?).await;
        match read().await? {
            None => return Ok(None),
            Some(current) if current.content == seen.content => {}
            Some(_) => return Err(busy(root)),
        }
    }
    Ok(Some(seen))
}

fn witness_of(holder: &str) -> PathBuf {
    std::env::temp_dir().join(format!("warcgraph-{holder}.lock"))
}

/// Without one, others only have to wait longer.
fn new_witness(path: &Path) -> Option<(File, TempPath)> {
    let witness = tempfile::NamedTempFile::new_in(path.parent()?).ok()?;
    witness.as_file().try_lock().ok()?;
    Some((
        witness.persist(path).ok()?,
        TempPath::try_from_path(path).ok()?,
    ))
}
