//! Divides the memory of the whole process between threads' buffers and DataFusion's pool.

use std::fmt;
use std::sync::Arc;

use bytesize::ByteSize;
use datafusion::execution::memory_pool::{
    FairSpillPool, GreedyMemoryPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::{Error, Result};

const MIN_BYTES: u64 = 256_000_000;
/// The program itself, and what the allocator holds back.
const FIXED_BYTES: u64 = 80 << 20;
/// What a thread holds outside the pool: input windows, Parquet pages and batches in flight.
const THREAD_BYTES: u64 = 48 << 20;

#[derive(Debug, PartialEq, Eq)]
pub struct Budget {
    pub threads: usize,
    pool_bytes: usize,
}

impl Budget {
    pub fn new(memory: u64, threads: Option<usize>) -> Result<Self> {
        if memory < MIN_BYTES {
            let given = ByteSize(memory).display().si();
            return Err(Error::Usage(format!(
                "--memory is {given}; give at least 256MB"
            )));
        }
        let wanted =
            threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, Into::into));
        let threads = wanted.clamp(1, (memory / (3 * THREAD_BYTES)) as usize);
        // Operators hold somewhat more than they report.
        let pool_bytes = (memory - FIXED_BYTES - threads as u64 * THREAD_BYTES) / 4 * 3;
        Ok(Self {
            threads,
            pool_bytes: pool_bytes as usize,
        })
    }

    /// One thread's part of a pool that `threads` share.
    pub fn of_one(pool_bytes: usize, threads: usize) -> Self {
        Self {
            threads: 1,
            pool_bytes: pool_bytes / threads,
        }
    }

    pub fn pool(&self) -> Arc<dyn MemoryPool> {
        Arc::new(HoldbackPool {
            all: GreedyMemoryPool::new(self.pool_bytes),
            spillable: FairSpillPool::new(self.pool_bytes / 3 * 2),
        })
    }
}

pub fn default_bytes() -> u64 {
    (machine_bytes() / 2).max(MIN_BYTES)
}

/// Returns 0 if the operating system does not report its memory.
fn machine_bytes() -> u64 {
    let system = System::new_with_specifics(
        RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()),
    );
    system.map_or_default(|system| {
        system
            .cgroup_limits()
            .map_or(system.total_memory(), |limits| limits.total_memory)
    })
}

/// Operators that can spill share only a part of the pool. Otherwise they fill it, and the first
/// request of one that cannot spill fails the query.
#[derive(Debug)]
struct HoldbackPool {
    all: GreedyMemoryPool,
    spillable: FairSpillPool,
}

impl HoldbackPool {
    fn share(&self, consumer: &MemoryConsumer) -> Option<&FairSpillPool> {
        consumer.can_spill().then_some(&self.spillable)
    }
}

impl MemoryPool for HoldbackPool {
    fn name(&self) -> &str {
        "holdback"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.share(consumer)
            .inspect(|share| share.register(consumer));
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.share(consumer)
            .inspect(|share| share.unregister(consumer));
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.share(reservation.consumer())
            .inspect(|share| share.grow(reservation, bytes));
        self.all.grow(reservation, bytes);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.share(reservation.consumer())
            .inspect(|share| share.shrink(reservation, bytes));
        self.all.shrink(reservation, bytes);
    }

    fn try_grow(
        &self,
        reservation: &MemoryReservation,
        bytes: usize,
    ) -> datafusion::error::Result<()> {
        self.all.try_grow(reservation, bytes)?;
        let in_share = self
            .share(reservation.consumer())
            .map_or(Ok(()), |share| share.try_grow(reservation, bytes));
        in_share.inspect_err(|_| self.all.shrink(reservation, bytes))
    }

    fn reserved(&self) -> usize {
        self.all.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.all.memory_limit()
    }
}

impl fmt::Display for HoldbackPool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.all.fmt(formatter)
    }
}
