//! What a client and the scheduler say to each other. Each answer is one line of JSON.

use data_encoding::HEXLOWER;
use serde::{Deserialize, Serialize};

use super::shuffle::Piece;

/// Returns `null`. An executor calls it to check the scheduler's version before it registers.
pub const PING: &str = "/warcgraph/ping";
/// Gives the threads of each executor.
pub const THREADS: &str = "/warcgraph/threads";
/// Takes a plan and gives its [`Verdict`]. Closing the answer ends the job and removes its files.
pub const RUN: &str = "/warcgraph/run";

/// A plan names each file that it reads.
pub const MAX_MESSAGE_BYTES: u32 = 1 << 30;

#[derive(Serialize, Deserialize)]
pub enum Verdict {
    /// A piece for each partition, in order.
    Done(Vec<Piece>),
    /// The work itself failed, and would fail again.
    Failed(String),
    /// The cluster lost the work.
    Lost(String),
    NoExecutor,
}

const SEAL: &str = "warcgraph-error:";

/// Ballista wraps a task's error in layers of debug output, which this form comes through unchanged.
pub fn sealed(message: &str) -> String {
    format!("{SEAL}{};", HEXLOWER.encode(message.as_bytes()))
}

pub fn unsealed(report: &str) -> Option<String> {
    let (digits, _) = report.split_once(SEAL)?.1.split_once(';')?;
    String::from_utf8(HEXLOWER.decode(digits.as_bytes()).ok()?).ok()
}
