//! What long jobs tell their caller while they run. The library never prints.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// Counters that a front end polls, and a callback for things that it should say at once.
pub struct Progress {
    stage: Mutex<Stage>,
    done: AtomicU64,
    total: AtomicU64,
    on_notice: Box<dyn Fn(&str) + Send + Sync>,
}

/// The step that a job has reached, which also gives the counters their unit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    /// Nothing is being counted.
    Idle,
    /// Counts bytes of input.
    Reading,
    /// Counts the rows written to the named table; the total is unknown.
    Storing(String),
}

impl Progress {
    /// Calls `on_notice` with each line that the user should see.
    pub fn new(on_notice: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            stage: Mutex::default(),
            done: AtomicU64::new(0),
            total: AtomicU64::new(0),
            on_notice: Box::new(on_notice),
        }
    }

    /// The stage, how much of it is done, and its total.
    pub fn current(&self) -> (Stage, u64, u64) {
        let stage = self.stage.lock().expect("never poisoned").clone();
        (stage, self.done.load(Relaxed), self.total.load(Relaxed))
    }

    pub(crate) fn begin(&self, stage: Stage, total: u64) {
        self.done.store(0, Relaxed);
        self.total.store(total, Relaxed);
        *self.stage.lock().expect("never poisoned") = stage;
    }

    pub(crate) fn advance(&self, amount: u64) {
        self.done.fetch_add(amount, Relaxed);
    }

    /// Puts an input's true share of the total in place of the one that was assumed.
    pub(crate) fn correct_total(&self, assumed: u64, actual: u64) {
        self.total.fetch_add(actual.wrapping_sub(assumed), Relaxed);
    }

    pub(crate) fn share(self: &Arc<Self>, size: u64) -> Arc<Share> {
        Arc::new(Share {
            progress: Arc::clone(self),
            size,
            done: AtomicU64::new(0),
        })
    }

    pub(crate) fn notice(&self, line: &str) {
        (self.on_notice)(line);
    }
}

/// One input's part of the total. All of it counts as done once this is dropped, however the input fared.
pub struct Share {
    progress: Arc<Progress>,
    size: u64,
    done: AtomicU64,
}

impl Share {
    pub fn reach(&self, done: u64) {
        // A compressed edge list counts its text, which is longer than the file.
        let done = done.min(self.size);
        self.progress
            .advance(done.saturating_sub(self.done.fetch_max(done, Relaxed)));
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.reach(self.size);
    }
}

impl Default for Progress {
    fn default() -> Self {
        Self::new(|_| {})
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.current().fmt(formatter)
    }
}
