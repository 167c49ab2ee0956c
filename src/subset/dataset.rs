//! Copies the chosen captures' rows into a new dataset, and derives the rest. It reads no archive.

use futures::TryStreamExt;

use super::{Choice, SubsetSummary};
use crate::dataset::{
    Checkpoint, Extra, InputRecord, Intent, PackWriter, Settings, Snapshot, TableWriter,
    Transaction,
};
use crate::models::{Workers, derive};
use crate::storage::Object;
use crate::tables::ArchiveTable;
use crate::tables::columns::texts;
use crate::tables::pages::input_of_page;
use crate::{Error, Result};

pub async fn write(
    workers: &dyn Workers,
    source: &Snapshot,
    choice: &Choice,
    root: &Object,
) -> Result<SubsetSummary> {
    let describe_conflict = || {
        Error::invalid(
            &root.location,
            "holds a dataset already; choose another directory, or delete this one",
        )
    };
    // Checked before the transaction too, since that would upgrade the manifest of a dataset in format 1.
    if Snapshot::read_or_empty(root).await?.is_built() {
        return Err(describe_conflict());
    }
    Transaction::run(workers.engine(), root, async |transaction| {
        let unfolded = transaction.take_unfolded().await?;
        if !transaction.is_new() || !unfolded.commits.is_empty() {
            return Err(describe_conflict());
        }
        // Page views belong to no capture.
        let settings = &Settings {
            project: None,
            ..source.settings().clone()
        };
        transaction.set_settings(settings.clone());
        Intent::new(None, settings)
            .write(root, transaction.epoch_number(), &[])
            .await?;
        let mut checkpoint = Checkpoint::default();
        for table in settings.reading.tables() {
            if table.schema().index_of("page_id").is_ok() {
                copy_rows(transaction, source, choice, table, &mut checkpoint).await?;
            }
        }
        if settings.has(Extra::Content) {
            let mut packs = PackWriter::new(root);
            packs
                .copy(source.root(), choice.payloads().await?, |_| true)
                .await?;
            checkpoint.shared_files = packs.finish().await?;
        }
        derive(workers, transaction, checkpoint).await
    })
    .await?;
    Ok(SubsetSummary {
        captures: choice.captures,
        originals: choice.originals,
        failures: Vec::new(),
    })
}

/// Rows stay with their input, so that giving that input to a later build replaces them.
async fn copy_rows(
    transaction: &Transaction<'_>,
    source: &Snapshot,
    choice: &Choice,
    table: ArchiveTable,
    checkpoint: &mut Checkpoint,
) -> Result<()> {
    let inputs = &source.checkpoint().await?.inputs;
    let mut close = async |open: Option<(&InputRecord, TableWriter)>| {
        if let Some((whole, writer)) = open {
            let part = || InputRecord {
                files: Vec::new(),
                is_trimmed: false,
                is_subset: true,
                ..whole.clone()
            };
            let files = writer.finish(false).await?.files;
            checkpoint
                .inputs
                .entry(whole.fingerprint.clone())
                .or_insert_with(part)
                .files
                .extend(files);
        }
        Result::<_>::Ok(())
    };
    let (mut batches, mut open) = (
        choice.rows_of(table.name(), "page_id").await?,
        None::<(&InputRecord, _)>,
    );
    while let Some(rows) = batches.try_next().await? {
        let owners: Vec<&str> = texts(&rows["page_id"]).map(input_of_page).collect();
        let mut start = 0;
        for run in owners.chunk_by(PartialEq::eq) {
            if open
                .as_ref()
                .is_none_or(|(input, _)| input.fingerprint != run[0])
            {
                close(open.take()).await?;
                let input = &inputs[run[0]];
                open = Some((
                    input,
                    transaction.writer(table, &input.crawl, Some(&input.fingerprint))?,
                ));
            }
            let (_, writer) = open.as_mut().expect("just opened");
            writer.write(rows.slice(start, run.len())).await?;
            start += run.len();
        }
    }
    close(open).await
}
