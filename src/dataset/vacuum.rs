//! Finds the files that are superseded, or that killed commands have left, and deletes them.
//!
//! The plan is made before the commit that seals an epoch, and executed after it: see
//! [`super::protocol`].

use std::collections::HashSet;

use super::layout::{self, is_table_file};
use super::{InputRecord, Inventory, Snapshot};
use crate::Result;
use crate::storage::{DATASET_MARKER, Object, UnfinishedWrite};

/// How the command ended, which decides what a later one may resume from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TransactionOutcome {
    /// The checkpoint now covers all commit records.
    Built,
    Succeeded,
    Failed,
}

pub struct VacuumPlan {
    /// The records that the seal must keep live.
    pub retained_records: Vec<String>,
    pub inventory: Inventory,
    garbage: Vec<String>,
    unfinished: Vec<UnfinishedWrite>,
}

impl VacuumPlan {
    /// Lists what is garbage once `staged` is committed.
    pub async fn new(staged: &Snapshot, outcome: TransactionOutcome) -> Result<Self> {
        let (inventory, mut kept) =
            futures::try_join!(Inventory::of(staged), staged.list_named_files())?;
        let mut unfinished = staged.root.list_unfinished(&inventory.folders()).await;
        // `status --verify` takes no lease, and may be writing its findings.
        unfinished.retain(|UnfinishedWrite { path, .. }| {
            is_table_file(path) || (path.starts_with(DATASET_MARKER) && *path != layout::damage())
        });

        let retained_records = select_retained_records(&inventory, outcome, &mut kept).await?;
        kept.extend(retained_records.iter().cloned());
        let own_directories = [
            layout::parts(),
            layout::backups(),
            layout::work(),
            layout::steps(),
            layout::commits(),
            layout::intents(),
        ];
        let own_metadata = own_directories
            .iter()
            .flat_map(|directory| inventory.below(directory));
        let is_disposable = |path: &&String| {
            is_table_file(path)
                || (outcome == TransactionOutcome::Built && **path == layout::damage())
        };
        let candidates = own_metadata.chain(inventory.paths().filter(is_disposable));
        Ok(Self {
            garbage: candidates
                .filter(|path| !kept.contains(*path))
                .cloned()
                .collect(),
            retained_records,
            inventory,
            unfinished,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.garbage.is_empty() && self.unfinished.is_empty()
    }

    /// Deletes the garbage, and the `replaced` files that the manifest named before the seal.
    pub async fn execute(
        mut self,
        root: &Object,
        replaced: impl Iterator<Item = String>,
    ) -> Result<()> {
        self.garbage.extend(replaced);
        futures::try_join!(
            root.discard_unfinished(&self.unfinished),
            root.delete_all(&self.garbage)
        )
        .map(drop)
    }
}

/// Returns the records of unfinished commands, and adds the files that they name to `kept`.
async fn select_retained_records(
    inventory: &Inventory,
    outcome: TransactionOutcome,
    kept: &mut HashSet<String>,
) -> Result<Vec<String>> {
    if outcome == TransactionOutcome::Built {
        return Ok(Vec::new());
    }
    let commits = inventory.list_live_records(&layout::commits());
    let intents = inventory.list_live_records(&layout::intents());
    let mut steps = Vec::new();
    if outcome == TransactionOutcome::Failed || !intents.is_empty() {
        steps = inventory.list_live_records(&layout::steps());
    }
    let (inputs, step_files) = futures::try_join!(
        inventory.read_records::<InputRecord>(commits.clone()),
        inventory.list_step_files(steps.clone()),
    )?;
    let input_files = inputs.into_iter().flat_map(|input| input.files);
    kept.extend(input_files.chain(step_files).map(|file| file.path));
    Ok([commits, intents, steps].concat())
}
