//! The analysis: SQL files that are queried by name or stored, and the build that feeds them.

mod backlinks;
mod build;
mod calls;
mod catalog;
mod categories;
mod content;
mod derive;
mod estimate;
mod graph;
mod ingest;
mod intake;
mod ledger;
mod lineage;
mod migration;
mod model;
mod repair;
mod request;
mod run;
mod shards;
mod source_lists;
mod status;
mod store;
mod views;
mod workers;

pub use build::build;
pub use catalog::Catalog;
pub use derive::derive;
pub use request::{Build, BuildSummary, Totals};
pub use run::{Run, RunOutcome, run};
pub use status::{Status, status};
pub use views::changes::PageViews;
pub use workers::{Capacity, Job, Local, Outcome, Workers};
