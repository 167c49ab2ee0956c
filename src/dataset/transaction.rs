//! Changes a dataset: files are written beside the current ones, and one write of the manifest shows them.

use std::path::Path;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::head::decode_schema;
use super::index::IndexKey;
use super::vacuum::{TransactionOutcome, VacuumPlan};
use super::{
    Checkpoint, Destination, Epoch, Extra, Inventory, Journal, Lease, Settings, Snapshot,
    StoredTable, TableWriter, Unfolded, Written, describe_takeover, index, layout, restore_parts,
};
use crate::progress::Stage;
use crate::session::Engine;
use crate::storage::{DATASET_MARKER, Location, Object};
use crate::tables::ArchiveTable;
use crate::{Error, Result};

pub struct Transaction<'a> {
    engine: &'a Engine,
    epoch: Epoch,
    journal: Journal,
    /// The state that readers see.
    committed: Snapshot,
    /// The state that a commit would make current.
    draft: Snapshot,
    /// How it ends if it succeeds.
    outcome: TransactionOutcome,
}

impl<'a> Transaction<'a> {
    /// Runs `change` as the dataset's only writer, and commits if it succeeds.
    pub async fn run<T>(
        engine: &'a Engine,
        root: &Object,
        change: impl AsyncFnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let had_directory = matches!(&root.location, Location::Local(path) if path.exists());
        let lease = Lease::exclusive(root, &engine.services.progress).await?;
        let mut is_fenced = false;
        let result = async {
            let mut transaction = Self::begin(engine, root, &lease).await?;
            let result = transaction.apply(change).await;
            is_fenced = result.is_err() && transaction.epoch.has_ended().await.unwrap_or(false);
            if is_fenced {
                // Any other error is likely a consequence, such as a file that the other writer deleted.
                return Err(describe_takeover(root));
            }
            if result.is_err() {
                // The first error is the one to report.
                _ = transaction.roll_back().await;
            }
            if let (true, Location::Local(path)) = (transaction.is_unused(), &root.location) {
                remove_unused_dataset(path, had_directory);
            }
            result
        };
        let result = result.await;
        engine.services.progress.begin(Stage::Idle, 0);
        lease.release().await;
        if is_fenced {
            // If the dataset is busy, its writer does this.
            _ = Self::vacuum(engine, root).await;
        }
        result
    }

    async fn begin(engine: &'a Engine, root: &Object, lease: &Lease) -> Result<Self> {
        let progress = &engine.services.progress;
        let epoch = Epoch::begin(root, lease, progress).await?;
        let inventory = restore_parts(epoch.snapshot(), progress).await?;
        Ok(Self {
            engine,
            journal: Journal::new(inventory, epoch.number()),
            committed: epoch.snapshot().clone(),
            draft: epoch.snapshot().clone(),
            epoch,
            outcome: TransactionOutcome::Succeeded,
        })
    }

    async fn apply<T>(&mut self, change: impl AsyncFnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let value = change(self).await?;
        if !self.draft.is_built() {
            // Settings are kept only with the tables that they made.
            self.draft = self.epoch.snapshot().clone();
        }
        self.seal(self.outcome).await?;
        Ok(value)
    }

    /// Deletes uncommitted files, so that other tools do not take a part of a table for data.
    async fn roll_back(&mut self) -> Result<()> {
        self.draft = self.epoch.snapshot().clone();
        self.seal(TransactionOutcome::Failed).await
    }

    /// Deletes the files that a fenced writer left after its successor's vacuum.
    async fn vacuum(engine: &'a Engine, root: &Object) -> Result<()> {
        let lease = Lease::exclusive(root, &engine.services.progress).await?;
        let result = async { Self::begin(engine, root, &lease).await?.roll_back().await }.await;
        lease.release().await;
        result
    }

    /// Commits the draft as the last of this epoch, and deletes the files that nothing names then.
    async fn seal(&mut self, outcome: TransactionOutcome) -> Result<()> {
        let plan = VacuumPlan::new(&self.draft, outcome).await?;
        if !self.has_changes() && plan.is_empty() && self.has_backup() {
            return Ok(());
        }
        let new_files = self
            .draft
            .list_files_added_to(self.epoch.snapshot())
            .await?;
        if let Some(path) = new_files.iter().find(|path| !plan.inventory.contains(path)) {
            return Err(Error::invalid(
                &self.draft.root.location,
                format!("{path} was deleted before its commit; run this command again"),
            ));
        }
        let replaced = self.epoch.snapshot().list_log_files();
        self.epoch
            .commit(&self.draft, Some(&plan.retained_records))
            .await?;
        // Only an unfinished build retains steps, and it has no use for those that are now committed.
        if outcome == TransactionOutcome::Succeeded && !plan.retained_records.is_empty() {
            self.journal.forget_used().await?;
        }
        plan.execute(&self.draft.root, replaced).await
    }

    /// Makes the draft current. The transaction goes on afterwards.
    pub async fn commit(&mut self) -> Result<()> {
        if self.has_changes() {
            self.epoch.commit(&self.draft, None).await?;
            self.draft = self.epoch.snapshot().clone();
            self.committed = self.draft.clone();
            self.journal.forget_used().await?;
        }
        Ok(())
    }

    fn has_changes(&self) -> bool {
        self.draft.differs_from(self.epoch.snapshot())
    }

    fn has_backup(&self) -> bool {
        let inventory = self.inventory();
        let is_intact =
            |path: &String| inventory.contains(path) && !inventory.condemned.contains(path);
        self.is_new() || self.draft.head.log.backup.as_ref().is_some_and(is_intact)
    }

    /// Whether the dataset has no tables, and no work that a later command could resume.
    fn is_unused(&self) -> bool {
        let snapshot = self.epoch.snapshot();
        !snapshot.is_built() && snapshot.head.log.retained.is_none()
    }

    /// The number that the paths of this transaction's records must contain.
    pub fn epoch_number(&self) -> u64 {
        self.epoch.number()
    }

    pub fn draft(&self) -> &Snapshot {
        &self.draft
    }

    pub fn committed(&self) -> &Snapshot {
        &self.committed
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// The files as they were when the command began.
    pub fn inventory(&self) -> &Inventory {
        &self.journal.inventory
    }

    pub fn is_new(&self) -> bool {
        !self.committed.is_built()
    }

    pub fn set_settings(&mut self, settings: Settings) {
        self.draft.head.settings = settings;
    }

    /// The caller must put into the checkpoint all of these that are still wanted: their records go when it succeeds.
    pub async fn take_unfolded(&mut self) -> Result<Unfolded> {
        self.outcome = TransactionOutcome::Built;
        Unfolded::read(self.inventory(), None).await
    }

    pub fn writer(
        &self,
        table: ArchiveTable,
        crawl: &str,
        fingerprint: Option<&str>,
    ) -> Result<TableWriter> {
        TableWriter::of_crawl(
            &self.draft.root,
            table,
            crawl,
            fingerprint,
            self.engine.threads,
        )
    }

    pub async fn set_checkpoint(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        // A glob that matches nothing is an error in other tools, so an empty table keeps an empty file.
        for table in self.draft.settings().tables() {
            if checkpoint.rows(table) > 0 {
                checkpoint
                    .shared_files
                    .retain(|file| !file.is_of(table) || file.rows > 0);
            } else if !checkpoint.all_files().any(|file| file.is_of(table)) {
                let empty = self.writer(table, "default", None)?.finish(true).await?;
                checkpoint.shared_files.extend(empty.files);
            }
        }
        let has_words = self.draft.settings().has(Extra::Words);
        self.draft.head.inputs_lacking_words = checkpoint
            .inputs
            .values()
            .filter(|input| {
                has_words
                    && input.reading.project.is_none()
                    && !input.reading.extras.contains(&Extra::Words)
            })
            .count();
        if *checkpoint != **self.draft.checkpoint().await? {
            self.draft.head.checkpoint = layout::new_id();
            self.draft.head.has_revisits =
                checkpoint.inputs.values().any(|input| input.has_revisits);
            self.draft.checkpoint = OnceCell::from(Arc::new(checkpoint.clone()));
        }
        Ok(())
    }

    /// Where the rows of the table `name` are to be written.
    pub async fn begin_table(&self, name: &str) -> Result<Destination> {
        self.engine
            .services
            .progress
            .begin(Stage::Storing(name.into()), 0);
        let mark = format!("{}/{name}", layout::table_marks());
        if !layout::DERIVED.contains(&name) && !self.inventory().contains(&mark) {
            self.draft.root.join(&mark).write(Vec::new()).await?;
        }
        Ok(Destination::of_table(&self.draft.root, name))
    }

    /// Makes what was written to its destination the table `name`.
    pub async fn adopt(
        &mut self,
        name: &str,
        definition: String,
        mut written: Written,
    ) -> Result<()> {
        let (root, id) = (&self.draft.root, layout::new_id());
        if written.files.is_empty() {
            let writer = TableWriter::new(
                root,
                name.into(),
                &id,
                0,
                decode_schema(&written.schema)?,
                1,
            )?;
            written = writer.finish(true).await?;
        }
        let mut index = None;
        if IndexKey::of(name).is_some() {
            let (index_root, file) = index::build(&written.groups);
            root.join(&layout::index(&id)).write(file).await?;
            index = Some(index_root);
        }
        let table = StoredTable::new(id, definition, written.schema, index, written.files);
        self.draft.head.tables.insert(name.into(), table);
        Ok(())
    }

    /// Records that the draft's tables are all of the current format.
    pub fn finish_migration(&mut self) {
        self.draft.head.needs_migration = false;
    }

    /// Keeps a committed table whose rows are known to be those of a new definition too.
    pub fn keep_table(&mut self, name: &str, definition: String) {
        let table = self.committed.head.tables[name].clone();
        self.draft.head.tables.insert(
            name.into(),
            StoredTable {
                definition,
                ..table
            },
        );
    }

    pub fn drop_table(&mut self, name: &str) {
        self.draft.head.tables.remove(name);
    }

    /// Drops a table, and keeps anything from being built on its committed rows.
    pub fn drop_damaged_table(&mut self, name: &str) {
        self.drop_table(name);
        if let Some(table) = self.committed.head.tables.get_mut(name) {
            table.definition.clear();
        }
    }
}

/// A first build that committed nothing leaves nothing behind. The caller still holds the lock, so
/// no other writer can have locked the file that is deleted here.
fn remove_unused_dataset(root: &Path, had_directory: bool) {
    _ = std::fs::remove_dir_all(root.join(layout::backups()));
    let own_files = [layout::head(), layout::lease()].map(|path| root.join(path));
    let marker = root.join(DATASET_MARKER);
    if marker
        .read_dir()
        .is_ok_and(|entries| entries.count() == own_files.len())
    {
        own_files
            .iter()
            .for_each(|path| _ = std::fs::remove_file(path));
        _ = std::fs::remove_dir(marker);
        if !had_directory {
            _ = std::fs::remove_dir(root);
        }
    }
}
