//! Reads distributed rows back in key order, a range of buckets at a time.

use std::iter::StepBy;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::error::Result;
use futures::{StreamExt, TryStreamExt, future, stream};
use tokio::sync::Mutex;

use super::fold;
use super::plan::Recipe;
use super::radix::{self, Entry};
use crate::operators::batches::Batches;
use crate::operators::spill::Runs;
use crate::operators::spill::buckets::{Sampler, Splitters, ranges_within};
use crate::operators::spill::row::{Row, rows, rows_at};
use crate::task;

/// A range of this size is sorted within the processor's cache.
const RANGE_BYTES: usize = 2 << 20;
const BATCH_BYTES: usize = 4 << 20;

/// How much one sort does at a time.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// Rows that one thread holds for distributing or for sorting.
    pub load_bytes: usize,
    pub threads: usize,
    pub batch_rows: usize,
}

#[derive(Clone)]
pub struct RangeReader {
    pub recipe: Arc<Recipe>,
    pub runs: Arc<Runs>,
    pub pace: Pace,
    /// Distributing again takes the loads of all threads, so oversized buckets take turns at it.
    pub turn: Arc<Mutex<()>>,
}

impl RangeReader {
    pub fn into_stream(self) -> Batches {
        let ranges = ranges_within(
            &self.runs.bucket_bytes(),
            RANGE_BYTES.min(self.pace.load_bytes),
        );
        let threads = self.pace.threads;
        let start = move |(buckets, bytes): (Range<usize>, usize)| {
            let reader = self.clone();
            task::spawn(async move {
                match bytes <= reader.pace.load_bytes {
                    true => reader.sorted(0..reader.runs.count(), &buckets, bytes),
                    false => reader.oversized(buckets, bytes).await,
                }
            })
        };
        stream::iter(ranges)
            .map(start)
            .buffered(threads + 1)
            .try_flatten()
            .boxed()
    }

    fn sorted(&self, runs: Range<usize>, buckets: &Range<usize>, bytes: usize) -> Result<Batches> {
        let mut data = Vec::with_capacity(bytes);
        for run in runs {
            self.runs.read(run, buckets, &mut data)?;
        }
        self.batches(&data)
    }

    /// A bucket that does not fit: the first sample missed its keys, or they are all equal.
    async fn oversized(self, bucket: Range<usize>, bytes: usize) -> Result<Batches> {
        if !self
            .runs
            .splitters()
            .is_some_and(|splitters| splitters.holds_one_key(bucket.start))
        {
            return self.distribute_again(bucket, bytes).await;
        }
        let Some(picks) = &self.recipe.picks else {
            let runs = stream::iter(0..self.runs.count());
            return Ok(runs
                .map(move |run| self.sorted(run..run + 1, &bucket, 0))
                .try_flatten()
                .boxed());
        };
        let mut data = Vec::new();
        for run in 0..self.runs.count() {
            self.runs.read(run, &bucket, &mut data)?;
            let group: Vec<Row> = rows(&data).map(|(_, row)| row).collect();
            if !group.is_empty() {
                let columns = self.recipe.codec.unpack(group.iter().copied())?;
                let kept = fold::candidates(picks, &columns, 0..group.len() as u32)?;
                data = kept
                    .iter()
                    .flat_map(|&row| group[row as usize].bytes())
                    .copied()
                    .collect();
            }
        }
        self.batches(&data)
    }

    /// Input that comes sorted falls almost wholly into one bucket, so this is worth all threads.
    async fn distribute_again(self, bucket: Range<usize>, bytes: usize) -> Result<Batches> {
        let _turn = Arc::clone(&self.turn).lock_owned().await;
        let load_bytes = self.pace.load_bytes;
        let sampled = bucket.clone();
        let samples = self.on_all_threads(move |runs, share| {
            let (mut load, mut sampler) = (
                Vec::with_capacity(load_bytes),
                Sampler::new(bytes, load_bytes / 32),
            );
            for run in share {
                runs.read(run, &sampled, &mut load)?;
                sampler.read(&load);
                load.clear();
            }
            Ok(sampler.keys)
        });
        let splitters = Splitters::of_sample(samples.await?.concat());
        let runs = Arc::new(self.runs.subdivision(splitters));
        let parts = Arc::clone(&runs);
        let distributing = self.on_all_threads(move |runs, share| {
            let (mut load, mut scratch) = (Vec::with_capacity(load_bytes), Vec::new());
            for run in share {
                runs.read(run, &bucket, &mut load)?;
                if load.len() >= load_bytes / 2 {
                    parts.add(&mut load, &mut scratch)?;
                }
            }
            parts.add(&mut load, &mut scratch)
        });
        distributing.await?;
        Ok(Self { runs, ..self }.into_stream())
    }

    /// Deals the runs out in turn, since neighbours tend to hold the same keys.
    async fn on_all_threads<T: Send + 'static>(
        &self,
        work: impl Fn(&Runs, StepBy<Range<usize>>) -> Result<T> + Clone + Send + 'static,
    ) -> Result<Vec<T>> {
        let threads = self.pace.threads;
        let tasks = (0..threads).map(move |first| {
            let (runs, work) = (Arc::clone(&self.runs), work.clone());
            task::spawn(async move { work(&runs, (first..runs.count()).step_by(threads)) })
        });
        future::try_join_all(tasks.collect::<Vec<_>>()).await
    }

    fn batches(&self, data: &[u8]) -> Result<Batches> {
        let entries = radix::sort(data);
        let row_bytes = data.len() / entries.len().max(1);
        let max_rows = (BATCH_BYTES / row_bytes.max(1)).clamp(1, self.pace.batch_rows);
        // Even shares, so that no range ends in a tiny batch.
        let batch_rows = entries
            .len()
            .div_ceil(entries.len().div_ceil(max_rows).max(1));
        let (mut rest, mut batches) = (entries.as_slice(), Vec::new());
        while !rest.is_empty() {
            let mut end = batch_rows.min(rest.len());
            if self.recipe.picks.is_some() {
                end += rest[end..]
                    .iter()
                    .take_while(|entry| entry.is_repeat)
                    .count();
            }
            batches.push(Ok(self.batch(data, &rest[..end])?));
            rest = &rest[end..];
        }
        Ok(stream::iter(batches).boxed())
    }

    fn batch(&self, data: &[u8], entries: &[Entry]) -> Result<RecordBatch> {
        let Recipe {
            codec,
            picks,
            unpacked_schema,
            projections,
        } = self.recipe.as_ref();
        let mut columns = codec.unpack(rows_at(data, entries, |entry| entry.offset))?;
        let mut row_count = entries.len();
        if let Some(picks) = picks {
            let mut groups: Vec<Range<u32>> = Vec::with_capacity(entries.len());
            for (row, entry) in (0..).zip(entries) {
                match groups.last_mut() {
                    Some(group) if entry.is_repeat => group.end += 1,
                    _ => groups.push(row..row + 1),
                }
            }
            (columns, row_count) = (fold::fold(picks, &columns, &groups)?, groups.len());
        }
        let options = RecordBatchOptions::new().with_row_count(Some(row_count));
        let unpacked =
            RecordBatch::try_new_with_options(Arc::clone(unpacked_schema), columns, &options)?;
        projections.iter().try_fold(unpacked, |batch, projection| {
            projection.project_batch(&batch)
        })
    }
}
