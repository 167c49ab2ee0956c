//! Remembers the finished steps of a command, so that after a kill or an error they are not done again.

use std::collections::HashMap;
use std::sync::Mutex;

use super::head::pack;
use super::{Inventory, Written, layout};
use crate::Result;

/// A step is known by a key that changes with anything that would change its rows.
pub struct Journal {
    /// As the command found it.
    pub(super) inventory: Inventory,
    epoch: u64,
    /// The paths of the live step records in `inventory`, by subject.
    records: HashMap<String, String>,
    /// The records that have served this command.
    used: Mutex<Vec<String>>,
}

impl Journal {
    pub(super) fn new(inventory: Inventory, epoch: u64) -> Self {
        let records = inventory.list_live_records(&layout::steps()).into_iter();
        let records = records.map(|path| (layout::split_record_path(&path).0.to_owned(), path));
        Self {
            records: records.collect(),
            inventory,
            epoch,
            used: Mutex::default(),
        }
    }

    /// What an earlier command wrote for this step, if it is all still there.
    pub async fn recall(&self, key: &str) -> Result<Option<Written>> {
        let Some(path) = self.records.get(&format!("{}/{key}", layout::steps())) else {
            return Ok(None);
        };
        let found: Option<Written> = self.inventory.read_records(vec![path.clone()]).await?.pop();
        let found = found.filter(|written| {
            written
                .files
                .iter()
                .all(|file| self.inventory.has_whole(file))
        });
        self.used
            .lock()
            .expect("never poisoned")
            .extend(found.is_some().then(|| path.clone()));
        Ok(found)
    }

    pub async fn note(&self, key: &str, written: &Written) -> Result<()> {
        let path = layout::step(key, self.epoch);
        self.inventory.root.join(&path).write(pack(written)).await?;
        self.used.lock().expect("never poisoned").push(path);
        Ok(())
    }

    /// Once their results are committed, `--force` must not find these steps.
    pub(super) async fn forget_used(&self) -> Result<()> {
        let used = std::mem::take(&mut *self.used.lock().expect("never poisoned"));
        self.inventory.root.delete_all(&used).await
    }
}
