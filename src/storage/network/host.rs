//! Shares out the connections to one host.
//!
//! A place is held only by a task that waits for the server, never by one that waits for its reader,
//! so no pattern of reads can block the others for good.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use http::Method;
use http::header::{IF_MATCH, RANGE};
use object_store::client::HttpRequest;
use tokio::sync::{Semaphore, SemaphorePermit};

const LARGE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// The renewal of a lease, which must not wait.
    Urgent,
    Small,
    Large,
}

impl Lane {
    pub fn of(request: &HttpRequest) -> Self {
        let range_bytes = || {
            let range = request.headers().get(RANGE)?.to_str().ok()?;
            let (first, last) = range.strip_prefix("bytes=")?.split_once('-')?;
            last.parse::<u64>().ok()?.checked_sub(first.parse().ok()?)
        };
        if request.method() == Method::PUT && request.headers().contains_key(IF_MATCH) {
            Self::Urgent
        } else if range_bytes().unwrap_or(request.body().content_length() as u64) > LARGE_BYTES {
            Self::Large
        } else {
            Self::Small
        }
    }
}

#[derive(Debug)]
pub struct Host {
    all: Semaphore,
    /// Large transfers leave a quarter of the connections to the rest.
    large: Semaphore,
    has_served: AtomicBool,
}

impl Host {
    pub fn new(connections: usize) -> Self {
        let connections = connections.min(Semaphore::MAX_PERMITS);
        Self {
            all: Semaphore::new(connections),
            large: Semaphore::new((connections - connections.div_ceil(4)).max(1)),
            has_served: AtomicBool::new(false),
        }
    }

    pub async fn admit(&self, lane: Lane) -> [Option<SemaphorePermit<'_>>; 2] {
        match lane {
            Lane::Urgent => [None, None],
            Lane::Small => [None, self.all.acquire().await.ok()],
            Lane::Large => [
                self.large.acquire().await.ok(),
                self.all.acquire().await.ok(),
            ],
        }
    }

    /// Whether a request has succeeded here, which rules out a wrong address.
    pub fn has_served(&self) -> bool {
        self.has_served.load(Relaxed)
    }

    pub fn note_success(&self) {
        self.has_served.store(true, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn large_transfers_leave_room_for_small_requests_and_those_for_a_lease() {
        let host = Host::new(4);
        let admit = |lane| host.admit(lane).now_or_never();
        let large: Vec<_> = (0..9).filter_map(|_| admit(Lane::Large)).collect();
        let small: Vec<_> = (0..9).filter_map(|_| admit(Lane::Small)).collect();
        assert_eq!((large.len(), small.len()), (3, 1));
        assert!(admit(Lane::Urgent).is_some());
    }
}
