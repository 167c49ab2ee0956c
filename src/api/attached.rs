//! The dataset that a session reads, and the snapshot that is cached for it.

use std::sync::Arc;

use datafusion::prelude::SessionContext;
use tokio::sync::Mutex;

use crate::Result;
use crate::dataset::Snapshot;
use crate::models::Catalog;

/// Clones share one cached snapshot.
#[derive(Clone)]
pub struct AttachedDataset {
    pub(super) catalog: Arc<Catalog>,
    context: SessionContext,
    /// Serializes refreshes, so that a slow one cannot replace a newer snapshot with an older one.
    refresh_lock: Arc<Mutex<()>>,
}

impl AttachedDataset {
    /// Makes the tables of `snapshot` the default schema of `context`.
    pub fn install(context: &SessionContext, snapshot: Snapshot) -> Result<Self> {
        Ok(Self {
            catalog: Catalog::install(context, snapshot)?,
            context: context.clone(),
            refresh_lock: Arc::default(),
        })
    }

    pub fn cached_snapshot(&self) -> Arc<Snapshot> {
        self.catalog.snapshot()
    }

    /// Reads the manifest, and caches the snapshot that it names.
    pub async fn refresh(&self) -> Result<()> {
        let _guard = self.refresh_lock.lock().await;
        self.catalog.refresh(&self.context).await.map(drop)
    }

    /// Runs `read` on the cached snapshot. If it fails and a newer snapshot exists, runs it on that
    /// one: the writer may have deleted the files of the old snapshot.
    pub async fn retry_on_snapshot_change<T, Read: Future<Output = Result<T>>>(
        &self,
        read: impl Fn(Arc<Snapshot>) -> Read,
    ) -> Result<T> {
        loop {
            let snapshot = self.cached_snapshot();
            let result = read(Arc::clone(&snapshot)).await;
            if result.is_ok() || !self.is_replaced(&snapshot).await {
                return result;
            }
        }
    }

    /// Compares snapshots, since a concurrent read may already have cached the newer one.
    async fn is_replaced(&self, snapshot: &Arc<Snapshot>) -> bool {
        self.refresh().await.is_ok() && !Arc::ptr_eq(snapshot, &self.cached_snapshot())
    }
}
