//! Shards: processes that each read a share of the inputs into one dataset, and only ever add to it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::intake::Intake;
use super::ledger::Ledger;
use super::{Build, BuildSummary, Workers};
use crate::dataset::{
    Checkpoint, Epoch, Failure, Lease, Shard, Unfolded, describe_takeover, restore_parts,
};
use crate::progress::Progress;
use crate::storage::{Input, Object};
use crate::{Error, Result};

pub async fn read(
    workers: &dyn Workers,
    request: &Build,
    shard: Shard,
    root: &Object,
    inputs: Vec<Input>,
    summary: &mut BuildSummary,
) -> Result<()> {
    if request.inputs.is_empty() || !request.forget.is_empty() || request.page_views.is_some() {
        return Err(Error::Usage(
            "--shard needs inputs to divide, and cannot go with --forget or page views".into(),
        ));
    }
    let progress = &workers.engine().services.progress;
    let lease = Lease::shared(root, progress).await?;
    let reading = async {
        let epoch = Epoch::join_shards(root, &lease, progress).await?;
        let snapshot = epoch.snapshot();
        let inventory = restore_parts(snapshot, progress).await?;
        let Unfolded { commits, intents } = Unfolded::read(&inventory, Some(shard)).await?;
        let mut agreed = snapshot.settings().clone();
        let other = intents
            .iter()
            .rfind(|intent| !snapshot.is_built() && intent.shard != Some(shard));
        if let Some(other) = other {
            (agreed.reading, agreed.urls) = (other.reading.clone(), other.urls);
        }
        let settings = request.settings(agreed.clone());
        if settings != Build::default().settings(agreed) && (snapshot.is_built() || other.is_some())
        {
            let cause = "was begun with another --where, --links, --urls, --with or limit; a build without --shard can change those";
            return Err(Error::invalid(&root.location, cause));
        }
        let ledger = Ledger::new(
            Checkpoint::clone(snapshot.checkpoint().await?),
            commits,
            settings.clone(),
            request.refresh,
        );
        let intake = Intake {
            workers,
            request,
            root,
            epoch: epoch.number(),
            settings: &settings,
            ledger: ledger.into(),
        };
        intake.read_all(inputs, summary).await?;
        (!epoch.has_ended().await?).ok_or_else(|| describe_takeover(root))
    };
    let outcome = reading.await;
    lease.release().await;
    outcome
}

/// What shards have failed to read or never got to, unless it is among the `given` inputs.
pub fn unread(
    unfolded: &Unfolded,
    given: &[Input],
    progress: &Progress,
) -> BTreeMap<String, Failure> {
    let Unfolded { commits, intents } = unfolded;
    let shards = || intents.iter().filter_map(|intent| intent.shard);
    if let Some(count) = shards().next_back().map(|shard| shard.count) {
        let seen: BTreeSet<u32> = shards()
            .filter(|shard| shard.count == count)
            .map(|shard| shard.number)
            .collect();
        if let Some(first) = (1..=count).find(|number| !seen.contains(number)) {
            let ran = seen.len();
            progress.notice(&format!("only {ran} of {count} shards have run since the last build; {first}/{count} has not"));
        }
    }
    let mirrors = intents
        .iter()
        .flat_map(|intent| &intent.mirrors)
        .map(|(_, place)| place);
    let places = commits
        .iter()
        .flat_map(|record| &record.places)
        .chain(mirrors)
        .map(|place| place.name.clone());
    let settled: HashSet<String> = places
        .chain(given.iter().map(|input| input.location.to_string()))
        .collect();
    let unread = |of_shards: bool| -> BTreeMap<String, Failure> {
        let intents = intents
            .iter()
            .filter(|intent| intent.shard.is_some() == of_shards);
        intents
            .flat_map(|intent| intent.unread.clone())
            .filter(|(place, _)| !settled.contains(place))
            .collect()
    };
    // No failure, since whoever interrupted that build may have changed their mind.
    let abandoned = unread(false).len();
    if abandoned > 0 {
        progress.notice(&format!("{abandoned} input(s) of an interrupted build were not read; run that command again to add them"));
    }
    unread(true)
}
