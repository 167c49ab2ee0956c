//! The allocator, and when it gives freed memory back to the system.
//!
//! What goes back has to be zeroed again for a job's next step, so it is kept while there is room.
//! But blocks of one size cannot serve another, and one step's leftovers would add to the next's peak.

use std::time::Duration;
use std::{fs, io, thread};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const KEEP_MILLISECONDS: u16 = 10_000;
/// A step that starts can take a megabyte each millisecond.
const CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// Keeps freed memory, except when the process grows near `limit_bytes`.
pub fn keep_within(limit_bytes: u64) -> io::Result<()> {
    let delay = mimalloc::sys::mi_option_purge_delay;
    mimalloc::option_set(delay, KEEP_MILLISECONDS.into());
    let watch = move || {
        let mut least = 0;
        while let Some(resident) = resident_bytes() {
            least = resident.min(least);
            // Only growth counts, or a job that needs this much would fault its buffers in all the time.
            if resident > (limit_bytes / 3 * 2).max(least + limit_bytes / 32) {
                give_back();
                least = resident_bytes().unwrap_or(resident);
            }
            thread::sleep(CHECK_INTERVAL);
        }
    };
    thread::Builder::new().spawn(watch).map(drop)
}

fn give_back() {
    // Huge pages would fill the gaps again.
    #[cfg(target_os = "linux")]
    // SAFETY: this option takes only numbers. If it fails, nothing has changed.
    unsafe {
        libc::prctl(libc::PR_SET_THP_DISABLE, 1_usize, 0_usize, 0_usize, 0_usize);
    }
    // An idle thread holds on to the pages of blocks that others have freed.
    rayon::spawn_broadcast(|_| mimalloc::collect(true));
    mimalloc::collect(true);
}

/// Only Linux has this file. sysinfo would list all processes for each answer.
fn resident_bytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.split_once("VmRSS:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}
