//! Works through a build's inputs, several at a time. One that fails does not stop the others.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use futures::{StreamExt, stream};
use tokio::sync::Semaphore;

use super::ingest::{IngestJob, Ingester};
use super::ledger::Ledger;
use super::{Build, BuildSummary, Job, Outcome, Workers};
use crate::dataset::{Checkpoint, Failure, InputRecord, Intent, Place, Settings};
use crate::progress::Stage;
use crate::storage::{Input, Location, Object, OpenInput};
use crate::tables::crawl_of;
use crate::{Error, Result};

/// A small input mostly waits for its files to be opened and written, so several share a thread.
const SLOTS_PER_THREAD: u32 = 3;
const SMALL_INPUT_BYTES: u64 = 256 << 10;

pub struct Intake<'a> {
    pub workers: &'a dyn Workers,
    pub request: &'a Build,
    pub root: &'a Object,
    pub epoch: u64,
    pub settings: &'a Settings,
    pub ledger: Mutex<Ledger>,
}

impl Intake<'_> {
    pub async fn read_all(
        self,
        mut inputs: Vec<Input>,
        summary: &mut BuildSummary,
    ) -> Result<Checkpoint> {
        Ingester::new(self.workers.engine(), &self.settings.reading, &[])?;
        let given: HashSet<String> = inputs
            .iter()
            .map(|input| input.location.to_string())
            .collect();
        self.add_outdated(&given, &mut inputs).await?;
        let earlier: HashSet<String> = inputs
            .iter()
            .map(|input| input.location.to_string())
            .filter(|place| !given.contains(place))
            .collect();
        let count = inputs.len();
        inputs.retain(|input| !self.ledger().is_done(input));
        summary.inputs_known += count - inputs.len();
        let interrupted = "not read, as its command was interrupted; run that again";
        let unread = inputs
            .iter()
            .filter(|input| input.looks_readable())
            .map(|input| self.failure(input, interrupted.into()));
        let mut intent = Intent {
            unread: unread.collect(),
            ..Intent::new(self.request.shard, self.settings)
        };
        if !inputs.is_empty() {
            intent
                .write(self.root, self.epoch, &self.request.inputs)
                .await?;
        }
        intent.unread = self.read_each(inputs, summary).await?;
        // An input that has moved is no loss at its old place, if it was read at its new one.
        let is_loss =
            |place: &String| !earlier.contains(place) || !self.ledger().is_current_at(place);
        intent.unread.retain(|place, _| is_loss(place));
        summary
            .failures
            .retain(|error| error.location().is_none_or(is_loss));
        // A shard has no other way to tell the last build what failed.
        if intent.shard.is_some() {
            (intent.is_finished, intent.mirrors) = (true, self.ledger().mirrors.clone());
            intent
                .write(self.root, self.epoch, &self.request.inputs)
                .await?;
        }
        summary.passed_over.sort();
        let mut checkpoint = self
            .ledger
            .into_inner()
            .expect("never poisoned")
            .into_checkpoint();
        checkpoint.failures.extend(intent.unread);
        Ok(checkpoint)
    }

    /// Gives those that failed.
    async fn read_each(
        &self,
        inputs: Vec<Input>,
        summary: &mut BuildSummary,
    ) -> Result<BTreeMap<String, Failure>> {
        let mut failures = BTreeMap::new();
        let progress = &self.workers.engine().services.progress;
        progress.begin(
            Stage::Reading,
            inputs.iter().filter_map(|input| input.size).sum(),
        );
        let slot_count = self.workers.capacity().await?.threads * SLOTS_PER_THREAD as usize;
        let slots = &Semaphore::new(slot_count);
        let storage = &self.workers.engine().services.storage;
        let open = |input: Input| async move {
            let is_small = input.size.is_some_and(|size| size <= SMALL_INPUT_BYTES);
            let taken = slots
                .acquire_many(if is_small { 1 } else { SLOTS_PER_THREAD })
                .await;
            (storage.open_listed(&input).await, input, taken)
        };
        let read = |(opened, input, taken)| async move {
            let outcome = self.read(&input, opened).await;
            drop(taken);
            (outcome, input)
        };
        // They are claimed in order, so that of two copies the one named first is read.
        let opened = stream::iter(inputs).map(open).buffered(slot_count);
        let mut outcomes = opened.map(read).buffer_unordered(slot_count);
        while let Some((outcome, input)) = outcomes.next().await {
            match outcome {
                Ok(Some(bytes)) => {
                    summary.inputs_read += 1;
                    summary.bytes_read += bytes;
                }
                Ok(None) => summary.inputs_known += 1,
                Err(Error::UnknownFormat { location, .. }) if input.may_be_passed_over() => {
                    summary.passed_over.push(location)
                }
                Err(error) if error.location() == Some(&input.location.to_string()) => {
                    failures.extend([self.failure(&input, error.cause())]);
                    summary.failures.push(error);
                }
                // The fault lies with the output or the filter, so every other input would meet it too.
                Err(error) => return Err(error),
            }
        }
        Ok(failures)
    }

    fn failure(&self, input: &Input, cause: String) -> (String, Failure) {
        let crawl = self
            .request
            .crawl
            .clone()
            .unwrap_or_else(|| crawl_of(&input.location));
        (input.location.to_string(), Failure { crawl, cause })
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("never poisoned")
    }

    /// New settings hold for the whole dataset, so inputs that were read with others come again.
    async fn add_outdated(&self, given: &HashSet<String>, inputs: &mut Vec<Input>) -> Result<()> {
        let places: Vec<String> = self
            .ledger()
            .outdated()
            .map(|record| record.latest_place().to_owned())
            .filter(|place| Location::parse(place).is_ok_and(|place| self.request.takes(&place)))
            .collect();
        if !places.is_empty() {
            let line = format!(
                "reading {} earlier input(s) again, since their settings or their reader have changed",
                places.len()
            );
            self.workers.engine().services.progress.notice(&line);
        }
        for place in places.iter().filter(|place| !given.contains(*place)) {
            // Opening one that cannot be listed reports why.
            let unlisted = Input::at(Location::parse(place)?);
            inputs.extend(
                self.workers
                    .engine()
                    .services
                    .storage
                    .list_files(place)
                    .await
                    .unwrap_or_else(|_| vec![unlisted]),
            );
        }
        Ok(())
    }

    /// The input's size, or `None` if it turns out to be known.
    async fn read(&self, input: &Input, opened: Result<OpenInput>) -> Result<Option<u64>> {
        let (progress, listed_bytes) = (
            &self.workers.engine().services.progress,
            input.size.unwrap_or(0),
        );
        let opened = opened.inspect_err(|_| progress.correct_total(listed_bytes, 0))?;
        let (place, size) = (Place::of(input), opened.source.size());
        if !self.ledger().claim(&opened.fingerprint, &place) {
            progress.correct_total(listed_bytes, 0);
            return Ok(None);
        }
        progress.correct_total(listed_bytes, size);
        let crawl =
            self.ledger()
                .crawl_for(&opened.fingerprint, &place, self.request.crawl.as_deref());
        let crawl = crawl.unwrap_or_else(|| crawl_of(&input.location));
        let reading = self.ledger().reading_for(
            &opened.fingerprint,
            &place,
            self.request.page_views.is_some(),
        );
        let (files, tables) = self
            .ledger()
            .work_left(&opened.fingerprint, &place, &reading);
        let record = InputRecord {
            fingerprint: opened.fingerprint.clone(),
            places: vec![place],
            size,
            crawl,
            reading,
            records: 0,
            has_revisits: false,
            files,
            is_trimmed: false,
            is_subset: false,
        };
        let share = progress.share(size);
        let job = IngestJob {
            root: self.root.location.address(),
            epoch: self.epoch,
            record,
            tables,
            opened: Some((opened, Arc::clone(&share))),
        };
        let location = input.location.to_string();
        match self.workers.perform(Job::Ingest(job.into())).await? {
            Outcome::Read(record) => self.ledger().add(record),
            Outcome::Unreadable {
                cause,
                is_unknown_format: true,
            } => return Err(Error::UnknownFormat { location, cause }),
            Outcome::Unreadable { cause, .. } => return Err(Error::Storage { location, cause }),
            Outcome::Written(_) => unreachable!("the outcome of another kind of job"),
        }
        Ok(Some(size))
    }
}
