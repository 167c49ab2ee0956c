//! `build`: reads the inputs that a dataset lacks, then derives its tables and commits.

use std::collections::HashSet;

use super::derive::derive;
use super::intake::Intake;
use super::ledger::Ledger;
use super::migration::{self, run_migrated};
use super::store::ensure_stored;
use super::views::changes;
use super::{Build, BuildSummary, Totals, Workers, repair, shards};
use crate::dataset::{
    BACKLINKS, Checkpoint, InputRecord, Snapshot, Transaction, Unfolded, check_name,
};
use crate::progress::Progress;
use crate::session::Engine;
use crate::storage::{Input, Location};
use crate::tables::ArchiveTable;
use crate::{Error, Result};

pub async fn build(workers: &dyn Workers, request: &Build) -> Result<BuildSummary> {
    let engine = workers.engine();
    request.crawl.as_deref().map(check_name).transpose()?;
    let root = Snapshot::root_at(&engine.services.storage, &request.dataset)?;
    let mut summary = BuildSummary::default();
    let inputs = list_inputs(engine, request, &mut summary).await;
    if inputs.is_empty() && !summary.failures.is_empty() {
        return Ok(summary);
    }
    // A transaction would leave a manifest on S3, which marks the prefix as a dataset.
    if request.inputs.is_empty()
        && request.shard.is_none()
        && !Snapshot::has_metadata(&root).await?
    {
        return Err(describe_missing_inputs(request));
    }
    if let Some(shard) = request.shard {
        shards::read(workers, request, shard, &root, inputs, &mut summary).await?;
    } else {
        let change = async |transaction: &mut Transaction<'_>| {
            update(workers, transaction, request, inputs, &mut summary).await
        };
        run_migrated(engine, &root, change).await?;
    }
    Ok(summary)
}

fn describe_missing_inputs(request: &Build) -> Error {
    Error::invalid(
        &request.dataset,
        "no dataset there yet; name the files to read",
    )
}

async fn update(
    workers: &dyn Workers,
    transaction: &mut Transaction<'_>,
    request: &Build,
    inputs: Vec<Input>,
    summary: &mut BuildSummary,
) -> Result<()> {
    let progress = &workers.engine().services.progress;
    let unfolded = transaction.take_unfolded().await?;
    if transaction.is_new() && inputs.is_empty() && unfolded.commits.is_empty() {
        return Err(describe_missing_inputs(request));
    }
    let mut remembered = transaction.draft().settings().clone();
    // Until a first build has ended, its settings are only in its intent.
    if let Some(intent) = unfolded.intents.last().filter(|_| transaction.is_new()) {
        (remembered.reading, remembered.urls) = (intent.reading.clone(), intent.urls);
    }
    remembered.project =
        changes::project(request.page_views.as_ref(), remembered.project, &unfolded)?;
    let is_read_anew =
        request.reading(&remembered.reading) != Build::default().reading(&remembered.reading);
    transaction.set_settings(request.settings(remembered));
    let mut checkpoint = Checkpoint::clone(transaction.draft().checkpoint().await?);
    if is_read_anew && checkpoint.inputs.values().any(|input| input.is_subset) {
        let cause = "is a subset, whose --with, --where, --links and limits are those of the dataset that it came from; change them there, and make the subset again";
        return Err(Error::invalid(&request.dataset, cause));
    }
    let damaged_models = repair::prepare(workers.engine(), transaction, &mut checkpoint).await?;
    let unread = shards::unread(&unfolded, &inputs, progress);
    note_other_crawls(request, &inputs, &checkpoint, progress);
    let mut checkpoint = read_inputs(
        workers,
        transaction,
        request,
        inputs,
        checkpoint,
        unfolded,
        summary,
    )
    .await?;
    summary.failures.extend(
        unread
            .iter()
            .map(|(place, failure)| Error::invalid(place, &failure.cause)),
    );
    checkpoint.failures.extend(unread);
    if transaction.is_new() && checkpoint.inputs.is_empty() {
        if summary.failures.is_empty() {
            summary.failures.push(Error::invalid(
                crate::redact_urls(&request.inputs.join(", ")),
                if request.page_views.is_some() {
                    "no log or table of page views found there"
                } else {
                    "no archive found there"
                },
            ));
        }
        return Ok(());
    }
    repair::check_is_done(transaction, &checkpoint)?;
    migration::migrate_pending_files(workers.engine(), transaction, &mut checkpoint).await?;
    changes::apply(
        workers.engine(),
        transaction,
        &checkpoint,
        request.page_views.as_ref(),
        &mut summary.failures,
    )
    .await?;
    derive(workers, transaction, checkpoint).await?;
    if !damaged_models.is_empty() {
        transaction.commit().await?;
        ensure_stored(
            workers,
            transaction,
            &Vec::from_iter(damaged_models.iter().map(String::as_str)),
        )
        .await?;
    }
    summary.totals = Some(totals(transaction.draft()).await?);
    Ok(())
}

fn note_other_crawls(
    request: &Build,
    inputs: &[Input],
    checkpoint: &Checkpoint,
    progress: &Progress,
) {
    let Some(crawl) = &request.crawl else { return };
    let given: HashSet<String> = inputs
        .iter()
        .map(|input| input.location.to_string())
        .collect();
    if let Some(known) = checkpoint
        .inputs
        .values()
        .find(|known| known.crawl != *crawl && given.contains(known.latest_place()))
    {
        progress.notice(&format!(
            "inputs that the dataset has stay in their crawl, as {} does in {}; --forget them first to move them",
            known.latest_place(),
            known.crawl
        ));
    }
}

async fn list_inputs(engine: &Engine, request: &Build, summary: &mut BuildSummary) -> Vec<Input> {
    let (mut inputs, mut seen) = (Vec::new(), HashSet::new());
    for pattern in &request.inputs {
        match engine.services.storage.list(pattern).await {
            Ok(found) => inputs.extend(
                found
                    .into_iter()
                    .filter(|input| seen.insert(input.location.clone())),
            ),
            Err(error) => summary.failures.push(error),
        }
    }
    if let Some(max_files) = request.max_files {
        // Indexes and logs between the archives do not count.
        if inputs.iter().any(Input::looks_readable) {
            inputs.retain(Input::looks_readable);
        }
        inputs.truncate(max_files);
    }
    inputs.retain(|input| request.takes(&input.location));
    inputs
}

/// The checkpoint with all of `inputs` in it, but for those that failed.
async fn read_inputs(
    workers: &dyn Workers,
    transaction: &Transaction<'_>,
    request: &Build,
    mut inputs: Vec<Input>,
    mut checkpoint: Checkpoint,
    unfolded: Unfolded,
    summary: &mut BuildSummary,
) -> Result<Checkpoint> {
    let settings = transaction.draft().settings();
    let mut mirrors: Vec<_> = unfolded
        .intents
        .into_iter()
        .flat_map(|intent| intent.mirrors)
        .collect();
    let mut unfolded = unfolded.commits;
    let place_of =
        |record: &InputRecord| (record.fingerprint.clone(), record.latest_place().to_owned());
    let mut before: Vec<_> = checkpoint.inputs.values().map(place_of).collect();
    for name in &request.forget {
        let place = Location::parse(name)?.to_string();
        let is_unfolded = unfolded
            .extract_if(.., |record| record.latest_place() == place)
            .count()
            > 0;
        if !checkpoint.forget(name) && !checkpoint.forget(&place) && !is_unfolded {
            return Err(Error::invalid(
                crate::redact_location(name),
                "is no input of the dataset; the table inputs lists them",
            ));
        }
    }
    loop {
        let mut ledger = Ledger::new(
            checkpoint,
            std::mem::take(&mut unfolded),
            settings.clone(),
            request.refresh,
        );
        ledger.mirrors.append(&mut mirrors);
        let intake = Intake {
            workers,
            request,
            root: transaction.draft().root(),
            epoch: transaction.epoch_number(),
            settings,
            ledger: ledger.into(),
        };
        checkpoint = intake
            .read_all(std::mem::take(&mut inputs), summary)
            .await?;
        let removed: Vec<_> = before
            .extract_if(.., |(fingerprint, _)| {
                !checkpoint.inputs.contains_key(fingerprint)
            })
            .collect();
        if removed.is_empty() {
            return Ok(checkpoint);
        }
        summary
            .removed
            .extend(removed.into_iter().map(|(_, place)| place));
        // One of them may have been the input that others were trimmed for.
        checkpoint
            .inputs
            .values_mut()
            .filter(|record| record.is_trimmed)
            .for_each(|record| record.reading.expire());
    }
}

async fn totals(snapshot: &Snapshot) -> Result<Totals> {
    let checkpoint = snapshot.checkpoint().await?;
    Ok(Totals {
        pages: checkpoint.rows(ArchiveTable::Pages),
        edges: checkpoint.rows(ArchiveTable::Edges),
        backlinks: snapshot.stored(BACKLINKS).map_or(0, |table| table.rows),
        problems: checkpoint.rows(ArchiveTable::Problems),
        example_domain: snapshot.backlinks()?.large_domain().await?,
    })
}
