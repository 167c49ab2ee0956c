//! The second half of a build: from the inputs' own rows to everything that depends on all of them.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray};
use datafusion::arrow::compute::{filter_record_batch, partition};
use futures::TryStreamExt;

use super::lineage::hash_of;
use super::store::{draft_context, ensure_stored, store_batch};
use super::{Workers, content};
use crate::Result;
use crate::dataset::{
    CONTENT_INDEX, Checkpoint, Extra, INPUTS, InputRecord, REPEATED_CAPTURES, REVISITS, Snapshot,
    TableWriter, Transaction,
};
use crate::session::Engine;
use crate::tables::ArchiveTable;
use crate::tables::columns::texts;
use crate::tables::pages::input_of_page;

pub async fn derive(
    workers: &dyn Workers,
    transaction: &mut Transaction<'_>,
    mut checkpoint: Checkpoint,
) -> Result<()> {
    let engine = workers.engine();
    let settings = transaction.draft().settings().clone();
    content::pool(&mut checkpoint);
    transaction.set_checkpoint(&mut checkpoint).await?;
    if !ensure_stored(workers, transaction, &[REPEATED_CAPTURES])
        .await?
        .is_empty()
    {
        trim_lesser_formats(engine, transaction, &mut checkpoint).await?;
        transaction.set_checkpoint(&mut checkpoint).await?;
    }
    if !ensure_stored(workers, transaction, &[REVISITS])
        .await?
        .is_empty()
    {
        report_unresolved_revisits(engine, transaction, &mut checkpoint).await?;
        transaction.set_checkpoint(&mut checkpoint).await?;
    }
    // That index is dropped as stale whenever payloads have come or gone.
    if settings.has(Extra::Content) && transaction.draft().stored(CONTENT_INDEX).is_none() {
        content::consolidate(engine, transaction, &mut checkpoint).await?;
        transaction.set_checkpoint(&mut checkpoint).await?;
    }
    let definition = compute_inputs_definition(transaction.draft());
    if !transaction.draft().is_stored_as(INPUTS, &definition) {
        store_batch(
            engine,
            transaction,
            INPUTS,
            definition,
            checkpoint.inputs_table(),
        )
        .await?;
    }
    ensure_stored(workers, transaction, &settings.lookup_models()).await?;
    Ok(())
}

/// The table `inputs` shows the checkpoint, and so changes with its id.
pub fn compute_inputs_definition(snapshot: &Snapshot) -> String {
    hash_of([snapshot.checkpoint_id()])
}

/// Takes out of a WAT's, WET's or DAT's files the captures that a fuller format has, so that not
/// even other tools count them twice.
async fn trim_lesser_formats(
    engine: &Engine,
    transaction: &Transaction<'_>,
    checkpoint: &mut Checkpoint,
) -> Result<()> {
    // A page id starts with its input's fingerprint, so each input's come together.
    let has_words = transaction.draft().settings().has(Extra::Words);
    let query = &format!(
        "select page_id from repeated_captures
        where is_lesser and format <> 'arc' and not (has_own_text and {has_words}) order by page_id"
    );
    let mut batches = draft_context(engine, transaction)?
        .sql(query)
        .await?
        .execute_stream()
        .await?;
    let (mut fingerprint, mut page_ids) = (String::new(), HashSet::new());
    let mut trim_input = async |fingerprint: &str, page_ids: HashSet<String>| match checkpoint
        .inputs
        .get_mut(fingerprint)
    {
        Some(record) => trim(engine, transaction, record, &page_ids).await,
        None => Ok(()),
    };
    while let Some(batch) = batches.try_next().await? {
        for page_id in texts(&batch["page_id"]) {
            let input = input_of_page(page_id);
            if input != fingerprint {
                trim_input(
                    &std::mem::replace(&mut fingerprint, input.into()),
                    std::mem::take(&mut page_ids),
                )
                .await?;
            }
            page_ids.insert(page_id.to_owned());
        }
    }
    trim_input(&fingerprint, page_ids).await
}

async fn trim(
    engine: &Engine,
    transaction: &Transaction<'_>,
    record: &mut InputRecord,
    page_ids: &HashSet<String>,
) -> Result<()> {
    let (context, snapshot) = (engine.new_context(), Arc::new(transaction.draft().clone()));
    for table in [
        ArchiveTable::Pages,
        ArchiveTable::Edges,
        ArchiveTable::PageWords,
    ] {
        let mut batches = context
            .read_table(snapshot.table_of(table, &record.files))?
            .execute_stream()
            .await?;
        let mut writer = transaction.writer(table, &record.crawl, Some(&record.fingerprint))?;
        while let Some(batch) = batches.try_next().await? {
            let is_kept: BooleanArray = batch["page_id"]
                .as_string_view()
                .iter()
                .map(|id| Some(!page_ids.contains(id?)))
                .collect();
            writer.write(filter_record_batch(&batch, &is_kept)?).await?;
        }
        record.files.retain(|file| !file.is_of(table));
        record.files.extend(writer.finish(false).await?.files);
    }
    record.is_trimmed = true;
    Ok(())
}

async fn report_unresolved_revisits(
    engine: &Engine,
    transaction: &Transaction<'_>,
    checkpoint: &mut Checkpoint,
) -> Result<()> {
    checkpoint
        .shared_files
        .retain(|file| !file.is_of(ArchiveTable::Problems));
    // Under --where an original is absent whenever none of its links was wanted.
    if transaction.draft().settings().reading.filter.is_some() {
        return Ok(());
    }
    let query = "
        select
            warc_filename, warc_record_offset, 0, 'unresolved_revisit',
            url || ': the capture that this revisit refers to is not in the dataset; add its archive', crawl
        from revisits where original_id is null and not is_redirect order by crawl";
    let mut batches = draft_context(engine, transaction)?
        .sql(query)
        .await?
        .execute_stream()
        .await?;
    let mut writers: Vec<(String, TableWriter)> = Vec::new();
    while let Some(batch) = batches.try_next().await? {
        for rows in partition(std::slice::from_ref(&batch["crawl"]))?.ranges() {
            let crawl = batch["crawl"].as_string_view().value(rows.start);
            if writers.last().is_none_or(|(last, _)| last != crawl) {
                writers.push((
                    crawl.into(),
                    transaction.writer(ArchiveTable::Problems, crawl, None)?,
                ));
            }
            writers
                .last_mut()
                .expect("just pushed")
                .1
                .write(batch.slice(rows.start, rows.len()))
                .await?;
        }
    }
    for (_, writer) in writers {
        checkpoint
            .shared_files
            .extend(writer.finish(false).await?.files);
    }
    Ok(())
}
