//! A hash join that finds out at run time which side is small, and spills if neither is.
//!
//! Both sides are read at the same pace, in bytes, so the first to end is the smaller, whatever the
//! statistics said. If it ends within the budget, it becomes the table of DataFusion's hash join.
//! If not, both sides go to disk by the hash of their keys, and that join runs once for each range
//! of hashes. A filter of the smaller side's keys then keeps most rows of the other off the disk.

mod exec;
mod grace;
mod race;
mod stock;

pub use exec::{replacement, stock_join};
