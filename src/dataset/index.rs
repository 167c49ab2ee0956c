//! The two-level index of a sorted table: from a key to the byte ranges of a few row groups.
//!
//! The root, in the head, has the key bounds of each page. A page has those of each row group and
//! the sizes of its columns, so a lookup needs no Parquet footer. Pages hold about the square root
//! of the number of groups, which keeps both levels small at any size.

use std::ops::Range;

use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use serde::{Deserialize, Serialize};

use super::head::pack;
use super::{KeyColumn, layout};
use crate::urls;

const MAX_KEY_BYTES: usize = 200;
const MIN_PAGE_ENTRIES: usize = 1024;
const HASH_DIGITS: usize = 16;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IndexRoot {
    /// The Public Suffix List that gave the table its domains.
    pub suffix_list: String,
    /// Each page's keys, and its bytes in the index file.
    pub pages: Vec<(Bounds, Range<u64>)>,
}

/// What a table is sorted and indexed by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IndexKey {
    /// One end of a link. The table begins as `backlinks` does, with that end in place of the target.
    Backlink,
    FirstColumn,
}

impl IndexKey {
    pub fn of(table: &str) -> Option<Self> {
        use layout::*;
        match table {
            BACKLINKS | OUTLINKS | BACKLINK_CHANGES => Some(Self::Backlink),
            WORD_INDEX | WORD_TOTALS | SEARCH_PAGES | PAGE_INDEX | CONTENT_INDEX => {
                Some(Self::FirstColumn)
            }
            DAILY_TIMELINES | SPIKES | RELATED_TOPICS | ARTICLE_DOMAINS => Some(Self::FirstColumn),
            _ => None,
        }
    }
}

/// A row group.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub bounds: Bounds,
    pub file: String,
    pub offset: u64,
    pub rows: u64,
    /// The columns lie end to end from `offset`.
    pub column_bytes: Vec<u64>,
}

/// The first and last key of a stretch of rows, cut to a bounded length.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bounds(pub String, pub String);

/// Text that sorts as the table does. With fewer parts than (domain, host, target), it is a prefix
/// of the keys of all rows that have those parts.
pub fn key(domain: &str, rest: &[&str]) -> String {
    let mut key = format!("{:0HASH_DIGITS$x}{domain}\0", urls::domain_hash(domain));
    rest.iter().for_each(|part| key.extend([part, "\0"]));
    key
}

pub fn domain_of(key: &str) -> &str {
    key[HASH_DIGITS..].split('\0').next().unwrap_or_default()
}

/// `None` if the key was cut.
pub fn target_of(key: &str) -> Option<&str> {
    key.strip_suffix('\0')?.splitn(3, '\0').nth(2)
}

/// The key of a row of `backlinks`.
pub fn key_at(batch: &RecordBatch, row: usize) -> String {
    let [domain, host, target] =
        [KeyColumn::Domain, KeyColumn::Host, KeyColumn::Target].map(|part| {
            let column = batch.column(part.index()).as_string_view();
            if column.is_null(row) {
                ""
            } else {
                column.value(row)
            }
        });
    key(domain, &[host, target])
}

/// Unlike whole bounds, which may be cut within a character, these never fall from one group to the next.
pub fn hash_of(key: &str) -> &str {
    &key[..HASH_DIGITS]
}

impl Bounds {
    pub fn of(batches: &[RecordBatch], kind: IndexKey) -> Self {
        let key_at = |batch: &RecordBatch, row| {
            let mut key = match kind {
                IndexKey::Backlink => key_at(batch, row),
                IndexKey::FirstColumn => {
                    format!("{}\0", batch.column(0).as_string_view().value(row))
                }
            };
            key.truncate(key.floor_char_boundary(MAX_KEY_BYTES));
            key
        };
        match (batches.first(), batches.last()) {
            (Some(first), Some(last)) => Self(key_at(first, 0), key_at(last, last.num_rows() - 1)),
            _ => Self::default(),
        }
    }

    /// Whether a key that starts with one of `prefixes` can lie within these bounds.
    pub fn may_hold(&self, prefixes: &Prefixes) -> bool {
        let compare = |bound: &str, prefix: &str| {
            let shared = bound.len().min(prefix.len());
            bound.as_bytes()[..shared].cmp(&prefix.as_bytes()[..shared])
        };
        let below = prefixes
            .0
            .partition_point(|prefix| compare(&self.0, prefix).is_gt());
        prefixes
            .0
            .get(below)
            .is_some_and(|prefix| compare(&self.1, prefix).is_ge())
    }
}

/// Beginnings of keys, in order and none the beginning of another, so that they can be bisected.
pub struct Prefixes(Vec<String>);

impl Prefixes {
    pub fn new(mut prefixes: Vec<String>) -> Self {
        prefixes.sort_unstable();
        prefixes.dedup_by(|later, earlier| later.starts_with(earlier.as_str()));
        Self(prefixes)
    }
}

/// The root, and the content of the index file.
pub fn build(groups: &[Group]) -> (IndexRoot, Vec<u8>) {
    let (mut pages, mut file) = (Vec::new(), Vec::new());
    for page in groups.chunks(groups.len().isqrt().max(MIN_PAGE_ENTRIES)) {
        let start = file.len() as u64;
        file.extend(pack(&page));
        let bounds = Bounds(
            page[0].bounds.0.clone(),
            page[page.len() - 1].bounds.1.clone(),
        );
        pages.push((bounds, start..file.len() as u64));
    }
    (
        IndexRoot {
            suffix_list: urls::SUFFIX_LIST_VERSION.into(),
            pages,
        },
        file,
    )
}
