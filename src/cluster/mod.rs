//! Cluster mode: jobs and queries go to Apache Ballista, and outcomes and rows come back.
//!
//! ```text
//! client ─ cut ─> fragments ─ codec ─> scheduler ─> executor ─ task ─> shuffle files ─> client
//! ```
//!
//! A query is planned in the client as for a local run, and cut into fragments where rows change
//! partition. Ballista makes stages of them, places their tasks and runs lost ones again. A query
//! that cannot be cut runs in the client. No plan holds a credential: executors use their own.

mod address;
mod client;
mod codec;
mod connection;
mod cut;
mod executor;
mod fragment;
mod protocol;
mod ranges;
mod scheduler;
mod shuffle;
mod task;
mod version;

pub use client::Cluster;
pub use executor::run_executor;
pub use scheduler::run_scheduler;

type Plan = std::sync::Arc<dyn datafusion::physical_plan::ExecutionPlan>;
pub use address::listening;
