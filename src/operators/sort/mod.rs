//! An external sort that works range by range, and can group equal keys on the way.
//!
//! ```text
//! batches ─ spill ─> runs ─ ranges ─> a few buckets at a time ─ radix ─> sorted ─ fold ─> batches
//! ```
//!
//! Nothing is merged: buckets are key ranges, so sorting each and putting them end to end sorts
//! the whole. Ranges are small enough for the processor's cache, and are sorted in parallel.

mod exec;
mod fold;
mod plan;
mod radix;
mod ranges;

pub use fold::{Pick, fold};
pub use plan::replacement;
