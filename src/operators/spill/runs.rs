//! Keeps loads of packed rows, ordered by bucket, in memory or on disk.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};

use super::buckets::{Distribution, Sampler, Splitters};
use super::delta;
use super::row::rows_at;
use crate::Error;
use crate::operators::OperatorOptions;
use crate::operators::batches::operator_bytes;

/// Beyond this the kernel's page cache holds rows as well as we could, and gives way to others.
const MAX_KEPT_BYTES: usize = 128 << 20;

/// One load of rows, as a delta-coded piece for each bucket.
struct Run {
    /// Where each bucket starts, and where the last one ends.
    bounds: Vec<u32>,
    place: Place,
}

enum Place {
    Memory(Vec<u8>),
    Disk { file: Arc<File>, offset: u64 },
}

/// All the runs of one distribution pass. Several threads may add to it.
pub struct Runs {
    splitters: OnceLock<Splitters>,
    state: Mutex<State>,
    room: Room,
}

#[derive(Clone)]
struct Room {
    pool: Arc<dyn MemoryPool>,
    /// Runs go to disk once the pool holds this much. They never leave memory again, so they must
    /// not take what the steps after them will need.
    crowded_bytes: usize,
    temp_dir: PathBuf,
}

struct State {
    runs: Vec<Arc<Run>>,
    /// As packed rows, over all runs.
    bucket_bytes: Vec<usize>,
    kept: MemoryReservation,
    /// Has no name, so it is gone however the process ends.
    file: Option<Arc<File>>,
    file_bytes: u64,
}

impl Runs {
    /// Without splitters, the first load is taken as the sample.
    pub fn new(splitters: Option<Splitters>, context: &TaskContext) -> Self {
        let room = Room {
            pool: Arc::clone(context.memory_pool()),
            crowded_bytes: operator_bytes(context).saturating_mul(2),
            temp_dir: OperatorOptions::of(context.session_config().options()).temp_dir(),
        };
        let kept = MemoryConsumer::new("Runs")
            .with_can_spill(true)
            .register(&room.pool);
        Self::within(room, kept, splitters)
    }

    fn within(room: Room, kept: MemoryReservation, splitters: Option<Splitters>) -> Self {
        let state = State {
            runs: Vec::new(),
            bucket_bytes: vec![0; splitters.as_ref().map_or(0, Splitters::bucket_count)],
            kept,
            file: None,
            file_bytes: 0,
        };
        Self {
            splitters: splitters.map(OnceLock::from).unwrap_or_default(),
            state: Mutex::new(state),
            room,
        }
    }

    /// An empty set with the same resources, for distributing one bucket again.
    pub fn subdivision(&self, splitters: Splitters) -> Self {
        let kept = self.state().kept.new_empty();
        Self::within(self.room.clone(), kept, Some(splitters))
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().expect("never poisoned")
    }

    /// Turns the rows of `load` into a run, and empties it. `scratch` is kept between loads.
    pub fn add(&self, load: &mut Vec<u8>, scratch: &mut Vec<u8>) -> Result<()> {
        if load.is_empty() {
            return Ok(());
        }
        let splitters = self.splitters.get_or_init(|| {
            let mut sampler = Sampler::new(load.len(), 0);
            sampler.read(load);
            Splitters::of_sample(sampler.keys)
        });
        let distribution = Distribution::of(load, splitters);
        let mut bounds = vec![0];
        scratch.clear();
        for offsets in distribution.buckets() {
            delta::encode(rows_at(load, offsets, |&offset| offset), scratch);
            bounds.push(scratch.len() as u32);
        }

        let place = self.place(scratch)?;
        let mut state = self.state();
        state.bucket_bytes.resize(bounds.len() - 1, 0);
        state
            .bucket_bytes
            .iter_mut()
            .zip(distribution.bucket_bytes)
            .for_each(|(total, bytes)| *total += bytes);
        state.runs.push(Arc::new(Run { bounds, place }));
        load.clear();
        Ok(())
    }

    fn place(&self, data: &[u8]) -> Result<Place> {
        let mut state = self.state();
        if state.kept.size() + data.len() <= MAX_KEPT_BYTES
            && self.room.pool.reserved() + data.len() <= self.room.crowded_bytes
            && state.kept.try_grow(data.len()).is_ok()
        {
            drop(state);
            return Ok(Place::Memory(data.to_vec()));
        }
        let file = match &state.file {
            Some(file) => Arc::clone(file),
            None => Arc::new(
                tempfile::tempfile_in(&self.room.temp_dir)
                    .map_err(|error| self.spill_error(error))?,
            ),
        };
        let offset = state.file_bytes;
        state.file_bytes += data.len() as u64;
        state.file = Some(Arc::clone(&file));
        drop(state);
        file.write_all_at(data, offset)
            .map_err(|error| self.spill_error(error))?;
        Ok(Place::Disk { file, offset })
    }

    pub fn splitters(&self) -> Option<&Splitters> {
        self.splitters.get()
    }

    pub fn count(&self) -> usize {
        self.state().runs.len()
    }

    pub fn bucket_bytes(&self) -> Vec<usize> {
        self.state().bucket_bytes.clone()
    }

    /// Appends the rows that one run has in `buckets`.
    pub fn read(&self, run: usize, buckets: &Range<usize>, out: &mut Vec<u8>) -> Result<()> {
        let run = Arc::clone(&self.state().runs[run]);
        let bytes = run.bounds[buckets.start] as usize..run.bounds[buckets.end] as usize;
        match &run.place {
            Place::Memory(data) => delta::decode(&data[bytes], out),
            Place::Disk { file, offset } => {
                let mut pieces = vec![0; bytes.len()];
                file.read_exact_at(&mut pieces, offset + bytes.start as u64)
                    .map_err(|error| self.spill_error(error))?;
                delta::decode(&pieces, out);
            }
        }
        Ok(())
    }

    fn spill_error(&self, error: std::io::Error) -> DataFusionError {
        let cause = format!(
            "cannot spill there ({error}); make room, or choose another folder with --temp-dir"
        );
        Error::Storage {
            location: self.room.temp_dir.display().to_string(),
            cause,
        }
        .into()
    }
}
