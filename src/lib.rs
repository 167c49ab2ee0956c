//! Turns web archives into link tables in Parquet, and answers "who links to this?" in SQL.
//!
//! ```text
//! storage ─> archive ─> http, html, urls ─> capture ─> tables ─> dataset ─> models ─> query
//!  bytes      records    payloads, links     pages      Arrow     Parquet    sql/      lookups
//! ```
//!
//! [`Session`] is the way in:
//!
//! ```no_run
//! # async fn example() -> warcgraph::Result<()> {
//! use warcgraph::{Build, Options, Session};
//!
//! let mut session = Session::new(Options::default())?;
//! let request = Build { inputs: vec!["crawl/".into()], dataset: "links".into(), ..Build::default() };
//! session.build(&request).await?;
//! session.attach("links").await?;
//! let rows = session.sql("select source from backlinks where target_host = 'example.org'").await?;
//! # Ok(())
//! # }
//! ```
//!
//! [`Session::register`] puts the same tables into a DataFusion session of your own.

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod api;
mod archive;
mod capture;
mod cluster;
mod dataset;
mod error;
pub mod export;
mod functions;
mod html;
mod http;
mod lanes;
mod limits;
mod magic;
mod models;
mod names;
mod operators;
mod progress;
#[cfg(feature = "python")]
mod python;
mod query;
mod session;
mod storage;
mod subset;
mod tables;
mod task;
mod text_views;
mod urls;
mod web;
mod wiki;

pub use api::{CachedReader, Session};
pub use capture::links::LinkScope;
pub use cluster::{run_executor, run_scheduler};
/// The release of DataFusion, and through it of Arrow, whose types this crate takes and gives.
pub use datafusion;
pub use dataset::{Extra, Shard};
pub use error::{Error, Result};
pub use export::{Export, ExportSummary};
pub use limits::Limits;
pub use models::{Build, BuildSummary, PageViews, Run, RunOutcome, Status, Totals};
pub use progress::{Progress, Stage};
pub use query::{
    BacklinkQuery, Coverage, Extent, Fetched, Get, Ranking, Search, Subject, Timeline, TopTrends,
};
pub use session::Options;
pub use storage::{
    BucketOptions, NetworkOptions, S3Access, escape_path, redact_location, redact_urls,
};
pub use subset::{Subset, SubsetSummary};
pub use urls::UrlSpelling;
pub use web::serve;
