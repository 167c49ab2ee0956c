//! Derives `backlinks` in steps that outlive a crash and can run on any machine.
//!
//! ```text
//! edges ─ sql/backlinks.sql, some files at a time ─> sorted runs ─ merged, a key range at a time ─> table
//! ```
//!
//! Where a build only adds links, the committed table is one of the runs, and only the new edges are
//! sorted. A single run is the table as it is.

mod increment;
mod sort;

use futures::{StreamExt, TryStreamExt, stream};

pub use sort::SortJob;

use super::lineage::{Lineage, hash_of};
use super::model::Model;
use super::{Job, Outcome, Workers};
use crate::dataset::{
    BACKLINKS, DataFile, Destination, Journal, KeyRange, Snapshot, SortedRun, Transaction, Written,
};
use crate::{Result, urls};
use increment::Work;

/// With fewer edges than this for each machine, merging would cost more than sharing the sort saves.
const MIN_SHARED_EDGES: u64 = 4_000_000;
/// Keeps a job's description small.
const MAX_RUN_FILES: usize = 20_000;
const MIN_RUNS_PER_CUT: u64 = 4;
const RANGES_PER_RUN: u64 = 8;
/// A run that is being merged holds two decoded row groups.
const OPEN_RUN_BYTES: usize = 12 << 20;
const MAX_OPEN_RUNS: usize = 128;

pub async fn store(
    workers: &dyn Workers,
    transaction: &mut Transaction<'_>,
    definition: String,
) -> Result<()> {
    let model = Model::named(transaction.draft(), BACKLINKS).expect("built in");
    let table = transaction
        .begin_table(BACKLINKS)
        .await?
        .with_sort_order(model.header("order by"));
    let work = Work::of(workers, transaction, &definition).await?;
    if work.base.is_some() && work.edges.is_empty() && work.lent_edges.is_empty() {
        transaction.keep_table(BACKLINKS, definition);
        return Ok(());
    }
    let steps = Steps {
        workers,
        journal: transaction.journal(),
        machines: workers.capacity().await?.machines,
        runs: Destination::of_runs(transaction.draft().root()),
        table,
    };
    let rules = Lineage::of(&Snapshot::empty(transaction.draft().root()))
        .await?
        .definition(BACKLINKS)?;
    let written = steps.derive(work, &rules).await?;
    transaction.adopt(BACKLINKS, definition, written).await
}

struct Steps<'a> {
    workers: &'a dyn Workers,
    journal: &'a Journal,
    machines: usize,
    runs: Destination,
    table: Destination,
}

impl Steps<'_> {
    async fn derive(&self, work: Work, rules: &str) -> Result<Written> {
        let mut batches: Vec<_> = self
            .batches(&work.edges)
            .into_iter()
            .map(|files| (files, false))
            .collect();
        batches.extend(
            self.batches(&work.lent_edges)
                .into_iter()
                .map(|files| (files, true)),
        );
        let is_one_step = batches.len() <= 1 && work.base.is_none();
        let destination = if is_one_step { &self.table } else { &self.runs };
        // Even a table without rows needs its columns.
        batches.resize(batches.len().max(1), (&[], false));
        let sort = |(files, is_lent): (&[DataFile], bool)| {
            let job = SortJob::new(&work.excerpt, files, is_lent, destination);
            (
                hash_of([rules, urls::SUFFIX_LIST_VERSION, &job.key()]),
                Job::Sort(job.into()),
            )
        };
        let mut jobs = batches.into_iter().map(sort);
        if is_one_step {
            // The commit follows at once, so it needs no record of its own.
            let (_, job) = jobs.next().expect("at least one");
            return self.write(job).await;
        }

        let sorted = self.perform(jobs).await?;
        let mut runs: Vec<SortedRun> = sorted.iter().map(SortedRun::of).collect();
        let max_open =
            (self.workers.engine().pool_bytes() / OPEN_RUN_BYTES).clamp(2, MAX_OPEN_RUNS);
        while runs.len() + usize::from(work.base.is_some()) > max_open {
            let mut longer = Vec::new();
            for some in runs.chunks(max_open) {
                longer.push(SortedRun::of(
                    &self.merge(some, &sorted[0], &self.runs).await?,
                ));
            }
            runs = longer;
        }
        runs.extend(work.base);
        self.merge(&runs, &sorted[0], &self.table).await
    }

    /// The most rows in a step, out of `total`: fewer than `max`, if that gives each machine some.
    fn step_rows(&self, total: u64, max: u64) -> u64 {
        total
            .div_ceil(self.machines as u64)
            .max(MIN_SHARED_EDGES)
            .min(max)
            .max(1)
    }

    fn batches<'f>(&self, files: &'f [DataFile]) -> Vec<&'f [DataFile]> {
        let total = files.iter().map(|file| file.rows).sum();
        let max_rows = self.step_rows(total, self.workers.engine().run_edges);
        // Names begin with a hash. Cutting where its first digits change keeps most batches as they
        // were when a resumed build has gained an input.
        let digits = (total / max_rows / MIN_RUNS_PER_CUT).max(1).ilog(16) as usize;
        let prefix = |file: &'f DataFile| {
            file.path
                .rsplit('/')
                .next()
                .and_then(|name| name.get(..digits))
        };
        let mut batches = Vec::new();
        let mut rest = files;
        while let Some(first) = rest.first() {
            let mut rows = 0;
            let has_room = |file: &&'f DataFile| {
                rows += file.rows;
                rows - file.rows < max_rows && prefix(file) == prefix(first)
            };
            let count = rest.iter().take(MAX_RUN_FILES).take_while(has_room).count();
            batches.extend(rest.split_off(..count));
        }
        batches
    }

    async fn merge(
        &self,
        runs: &[SortedRun],
        model: &Written,
        destination: &Destination,
    ) -> Result<Written> {
        let rows = self.step_rows(
            runs.iter().map(SortedRun::rows).sum(),
            self.workers.engine().run_edges / RANGES_PER_RUN,
        );
        let merge = |range| {
            let job = Job::Merge(range, destination.clone());
            (
                hash_of([serde_json::to_string(&job).expect("plain data").as_str()]),
                job,
            )
        };
        let ranges = KeyRange::covering(runs, model, rows);
        Ok(Written::join(
            self.perform(ranges.into_iter().map(merge)).await?,
        ))
    }

    async fn write(&self, job: Job) -> Result<Written> {
        match self.workers.perform(job).await? {
            Outcome::Written(written) => Ok(written),
            _ => unreachable!("the outcome of another kind of job"),
        }
    }

    /// Does those jobs whose keys the journal does not know. Each takes a whole machine.
    async fn perform(&self, jobs: impl Iterator<Item = (String, Job)>) -> Result<Vec<Written>> {
        let perform = |(number, (key, job)): (usize, (String, Job))| async move {
            if let Some(written) = self.journal.recall(&key).await? {
                return Ok((number, written));
            }
            let written = self.write(job).await?;
            self.journal.note(&key, &written).await?;
            Result::<_>::Ok((number, written))
        };
        let mut done: Vec<_> = stream::iter(jobs.enumerate())
            .map(perform)
            .buffer_unordered(self.machines)
            .try_collect()
            .await?;
        done.sort_by_key(|(number, _)| *number);
        Ok(done.into_iter().map(|(_, written)| written).collect())
    }
}
