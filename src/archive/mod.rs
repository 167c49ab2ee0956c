//! Turns the bytes of a web archive into records.
//!
//! A [`ByteSource`] enters; [`Record`]s and [`Problem`]s leave through [`Sink`]s, in file order.
//!
//! ```text
//! source ─ (wacz) ─ part ─ stream (plain, members) ─ reader (format, framing, extent) ─ scan ─ sinks
//! ```
//!
//! Damage never stops a scan: reading resumes at the next good record, and each range passed over
//! is one problem. An I/O error is not damage, and fails the scan. The result does not depend on
//! the number of threads or on how the file is divided among them.

mod arc;
mod date;
mod extent;
mod format;
mod framing;
mod members;
mod open;
mod part;
mod pick;
mod plain;
mod problem;
mod reader;
mod record;
mod scan;
mod source;
mod stream;
#[cfg(test)]
pub(crate) mod tests;
mod wacz;
mod warc;

pub use arc::DAT_TYPE;
pub use date::parse_time_micros;
pub use format::Format;
pub use open::{Archive, OpenError};
pub use pick::{Catch, Picker};
pub use problem::{Problem, ProblemKind};
pub use record::{OwnedRecord, Position, Record, Sink};
pub use source::ByteSource;
