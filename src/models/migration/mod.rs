//! Migrates a dataset from format 1 to format 2, without reading an archive.
//!
//! Every Parquet file but the lists of packs in `content/` is read and written again by the current writer, into the current directories
//! and with the current schema: a column that the old file lacks is NULL. So a new column in a base
//! table needs no code here. Each rewritten file or table is a recorded step, from which a killed
//! migration resumes, and readers see the old files until the one commit at the end.

mod format_1;

use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt, stream};

use super::derive::compute_inputs_definition;
use super::lineage::{Lineage, hash_of};
use super::model::Model;
use crate::dataset::damage::{self, Finding};
use crate::dataset::{
    Checkpoint, DataFile, FileReader, INPUTS, Snapshot, Transaction, Written, is_format_1_file,
};
use crate::progress::Stage;
use crate::session::Engine;
use crate::storage::Object;
use crate::tables::ArchiveTable;
use crate::{Error, Result};

/// Runs `change` in a transaction, after a transaction that migrates the dataset if it needs one.
pub async fn run_migrated<'a, T>(
    engine: &'a Engine,
    root: &Object,
    change: impl AsyncFnOnce(&mut Transaction<'a>) -> Result<T>,
) -> Result<T> {
    let mut change = Some(change);
    loop {
        let migrate_or_change = async |transaction: &mut Transaction<'a>| {
            if transaction.draft().needs_migration() {
                return migrate(engine, transaction).await.map(|()| None);
            }
            let change = change.take().expect("the loop ends after the change");
            change(transaction).await.map(Some)
        };
        if let Some(value) = Transaction::run(engine, root, migrate_or_change).await? {
            return Ok(value);
        }
    }
}

/// Returns the definition hash of the stored table `name`, as this release computes it.
///
/// Format 1 hashed the text of a model, comments included. It stored only tables that were up to
/// date, so one still is unless a built-in model that it depends on has changed since.
pub fn get_definition(snapshot: &Snapshot, lineage: &mut Lineage, name: &str) -> Result<String> {
    let stored = snapshot
        .stored(name)
        .map_or_default(|table| table.definition.clone());
    if snapshot.needs_migration() && !stored.is_empty() && format_1::is_unchanged(snapshot, name)? {
        return lineage.definition(name);
    }
    Ok(stored)
}

async fn migrate(engine: &Engine, transaction: &mut Transaction<'_>) -> Result<()> {
    let old = transaction.committed().clone();
    let progress = &engine.services.progress;
    progress.notice(&format!(
        "{}: upgrading the dataset to format 2",
        old.root().location
    ));
    let mut checkpoint = Checkpoint::clone(old.checkpoint().await?);
    let mut findings = migrate_files(engine, transaction, &mut checkpoint).await?;
    transaction.set_checkpoint(&mut checkpoint).await?;
    if old
        .stored(INPUTS)
        .is_some_and(|table| !table.definition.is_empty())
    {
        // Its rows are the same under the new checkpoint, and models read it.
        transaction.keep_table(INPUTS, compute_inputs_definition(transaction.draft()));
    }
    let mut lineage = Lineage::of(transaction.draft()).await?;
    for name in old.stored_names() {
        let definition = get_definition(&old, &mut lineage, name)?;
        let table = old.stored(name).expect("just listed");
        transaction.keep_table(name, definition.clone());
        if damage::is_in_table(&old, table, transaction.inventory()).await? {
            // The next build repairs a damaged table, but no commit can name a lost file list.
            if old.files_of(table).await.is_err() {
                progress.notice(&format!(
                    "the file list of {name} is lost, so the table is dropped"
                ));
                transaction.drop_table(name);
            }
            continue;
        }
        let files = old.files_of(table).await?;
        match rewrite_table(engine, transaction, name, &files).await {
            Ok(Ok(written)) => {
                transaction.adopt(name, definition, written).await?;
                let migrated = transaction.draft().stored(name).expect("just adopted");
                if old.settings().models.contains_key(name)
                    && migrated.schema()? != table.schema()?
                {
                    progress.notice(&format!(
                        "{name} now has portable column types; its times are in microseconds"
                    ));
                }
            }
            Ok(Err(finding)) => findings.push(finding),
            // A user's model can have a type or a value that this release no longer stores.
            Err(error @ Error::Invalid { .. }) if old.settings().models.contains_key(name) => {
                progress.notice(&format!("{name} keeps its files of format 1: {error}"));
            }
            Err(error) => return Err(error),
        }
    }
    transaction.finish_migration();
    damage::add_findings(transaction.inventory(), &findings).await
}

/// Migrates the files that the commit records of an unfinished build of format 1 have added.
pub async fn migrate_pending_files(
    engine: &Engine,
    transaction: &Transaction<'_>,
    checkpoint: &mut Checkpoint,
) -> Result<()> {
    let findings = migrate_files(engine, transaction, checkpoint).await?;
    let Some(finding) = findings.first() else {
        return Ok(());
    };
    damage::add_findings(transaction.inventory(), &findings).await?;
    let cause = format!(
        "{} is missing or corrupt; run this command again to repair the dataset",
        finding.path
    );
    Err(Error::invalid(&transaction.draft().root().location, cause))
}

/// Replaces the files of format 1 in `checkpoint`. Returns the damaged ones, which stay as they
/// are until a build repairs them.
async fn migrate_files(
    engine: &Engine,
    transaction: &Transaction<'_>,
    checkpoint: &mut Checkpoint,
) -> Result<Vec<Finding>> {
    let is_old = |file: &DataFile| is_format_1_file(&file.path);
    let total_bytes = checkpoint
        .all_files()
        .filter(|file| is_old(file))
        .map(|file| file.bytes)
        .sum();
    engine.services.progress.begin(Stage::Reading, total_bytes);
    let mut lists = Vec::from_iter(checkpoint.inputs.values_mut().map(|input| &mut input.files));
    lists.push(&mut checkpoint.shared_files);
    lists.retain(|files| files.iter().any(is_old));
    let migrations = Vec::from_iter(
        lists
            .into_iter()
            .map(|files| migrate_list(engine, transaction, files)),
    );
    stream::iter(migrations)
        .buffer_unordered(engine.threads)
        .try_concat()
        .await
}

async fn migrate_list(
    engine: &Engine,
    transaction: &Transaction<'_>,
    files: &mut Vec<DataFile>,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for file in std::mem::take(files) {
        if !is_format_1_file(&file.path) {
            files.push(file);
            continue;
        }
        engine.services.progress.advance(file.bytes);
        match rewrite_file(transaction, &file).await? {
            Ok(written) => files.extend(written.files),
            Err(finding) => {
                findings.push(finding);
                files.push(file);
            }
        }
    }
    Ok(findings)
}

/// Rewrites `TABLE/crawl=CRAWL/ID-NUMBER.parquet`.
async fn rewrite_file(
    transaction: &Transaction<'_>,
    file: &DataFile,
) -> Result<Result<Written, Finding>> {
    let table = ArchiveTable::STORED
        .into_iter()
        .find(|&table| file.is_of(table))
        .expect("a file of a base table");
    let crawl = file.path.split(['=', '/']).nth(2).unwrap_or_default();
    let rewrite = async {
        let mut writer = transaction.writer(table, crawl, Some(file.id()))?;
        let reader = FileReader::open(transaction.draft().root(), &file.path, file.bytes).await?;
        let mut batches = reader.read_rows(table.schema())?;
        while let Some(batch) = batches.try_next().await? {
            writer.write(batch).await?;
        }
        writer.finish(true).await
    };
    run_step(transaction, std::slice::from_ref(file), rewrite).await
}

async fn rewrite_table(
    engine: &Engine,
    transaction: &Transaction<'_>,
    name: &str,
    files: &[DataFile],
) -> Result<Result<Written, Finding>> {
    let snapshot = transaction.committed();
    let schema = snapshot.stored(name).expect("a stored table").schema()?;
    let (root, file_schema) = (snapshot.root().clone(), schema.clone());
    let read_file = move |file: DataFile| {
        let (root, schema) = (root.clone(), file_schema.clone());
        async move {
            FileReader::open(&root, &file.path, file.bytes)
                .await?
                .read_rows(schema)
        }
    };
    let batches = stream::iter(files.to_vec())
        .then(read_file)
        .try_flatten()
        .err_into();
    let rewrite = async {
        let destination = transaction.begin_table(name).await?;
        let model = Model::named(snapshot, name);
        destination
            .with_sort_order(model.as_ref().and_then(|model| model.header("order by")))
            .write(
                engine,
                Box::pin(RecordBatchStreamAdapter::new(schema, batches)),
            )
            .await
    };
    run_step(transaction, files, rewrite).await
}

/// Runs `rewrite`, unless an earlier attempt has finished it or one of its `sources` is damaged.
async fn run_step(
    transaction: &Transaction<'_>,
    sources: &[DataFile],
    rewrite: impl Future<Output = Result<Written>>,
) -> Result<Result<Written, Finding>> {
    let (journal, inventory) = (transaction.journal(), transaction.inventory());
    let key = hash_of(
        sources
            .iter()
            .map(|file| file.path.as_str())
            .chain(["format 2"]),
    );
    if let Some(written) = journal.recall(&key).await? {
        return Ok(Ok(written));
    }
    // Under the checksum of a new file, corruption would pass every later check.
    for file in sources {
        if !damage::verify_file(inventory, file).await? {
            return Ok(Err(Finding::new(file.path.clone(), inventory)));
        }
    }
    let written = rewrite.await?;
    journal.note(&key, &written).await?;
    Ok(Ok(written))
}
