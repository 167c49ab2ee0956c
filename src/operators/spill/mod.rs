//! Rows on their way to disk and back, for the sort, the join and the grouping.
//!
//! ```text
//! batches ─ codec ─> packed rows ─ buckets ─> by key range ─ delta ─> runs, in memory or on disk
//! ```

pub mod buckets;
pub mod codec;
mod delta;
mod hashed;
mod loader;
pub mod row;
mod runs;
mod text_column;

pub use hashed::HashedRuns;
pub use loader::{Loader, load_bytes};
pub use runs::Runs;
