//! Questions that are answered by lookups, in a time that does not grow with the dataset.

mod backlinks;
mod browse;
mod get;
mod hops;
mod originals;
mod search;
mod trends;

pub use backlinks::{BacklinkQuery, Lookups, Subject, spellings};
pub use browse::{LinkTable, MAX_HOPS, Node, keyed_rows};
pub use get::{Fetched, Get, get};
pub use originals::Original;
pub use search::{Search, search};
pub use trends::{Coverage, Extent, Ranking, Timeline, TopTrends, coverage, timelines, top_trends};
