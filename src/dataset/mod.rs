//! A dataset on disk or S3: its layout, its commits, and reading what is committed.
//!
//! Data files never change. Each input commits on its own with a small record; a command ends by
//! folding those records into a checkpoint and swapping the head, which names all that is current.
//! Readers follow the head alone, so they see one complete state whatever happens to a writer.
//! [`protocol`] explains why concurrent writers cannot lose a commit.

mod backup;
mod checkpoint;
mod chunk;
mod commits;
pub mod damage;
mod destination;
mod excerpt;
mod extra;
mod file_reader;
#[cfg(test)]
mod format_tests;
mod head;
mod index;
mod index_reader;
mod inventory;
mod journal;
mod keyed;
mod layout;
mod lease;
mod lookup;
mod merge;
mod packs;
mod paging;
mod parquet_file;
mod parts;
mod protocol;
mod provider;
mod ranges;
mod reconstruct;
mod recovery;
mod row_group;
mod selection;
mod settings;
mod snapshot;
mod sort_order;
pub mod stored_types;
mod transaction;
mod vacuum;
mod writer;

pub use checkpoint::{Checkpoint, DataFile, Failure, InputRecord, Place};
pub use commits::{Intent, Shard, Unfolded};
pub use destination::Destination;
pub use excerpt::Excerpt;
pub use extra::Extra;
pub use file_reader::FileReader;
pub use head::StoredTable;
pub use inventory::Inventory;
pub use journal::Journal;
pub use keyed::Keyed;
pub use layout::{
    ARTICLE_DOMAINS, BACKLINK_CHANGES, BACKLINKS, CONTENT_INDEX, DAILY_TIMELINES, DERIVED, INPUTS,
    OUTLINKS, PACKS, PAGE_INDEX, REDIRECT_TITLES, RELATED_TOPICS, REPEATED_CAPTURES, REVISITS,
    SEARCH_PAGES, SPIKES, WORD_INDEX, WORD_TOTALS, check_name, is_format_1_file,
};
pub use lease::Lease;
pub use lookup::Backlinks;
pub use packs::{PackWriter, read_payload};
pub use protocol::{Epoch, describe_takeover};
pub use ranges::{KeyRange, SortedRun};
pub use recovery::restore_parts;
pub use selection::{KeyColumn, Selection};
pub use settings::{Reading, Settings};
pub use snapshot::Snapshot;
pub use transaction::Transaction;
pub use writer::{TableWriter, Written};
