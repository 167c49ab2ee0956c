//! The names of a dataset's files, relative to its root.

use crate::storage::DATASET_MARKER;
use crate::{Error, Result};

pub const BACKLINKS: &str = "backlinks";
pub const INPUTS: &str = "inputs";
pub const REPEATED_CAPTURES: &str = "repeated_captures";
pub const REVISITS: &str = "revisits";
pub const WORD_INDEX: &str = "word_index";
pub const SEARCH_PAGES: &str = "search_pages";
pub const WORD_TOTALS: &str = "word_totals";
pub const PAGE_INDEX: &str = "page_index";
pub const CONTENT_INDEX: &str = "content_index";
pub const DAILY_TIMELINES: &str = "daily_timelines";
pub const OUTLINKS: &str = "outlinks";
pub const BACKLINK_CHANGES: &str = "backlink_changes";
pub const SPIKES: &str = "spikes";
pub const RELATED_TOPICS: &str = "related_topics";
pub const ARTICLE_DOMAINS: &str = "article_domains";
pub const REDIRECT_TITLES: &str = "redirect_titles";
/// The folder of the content store's packs.
pub const PACKS: &str = "packs";
/// The tables that every build derives.
pub const DERIVED: [&str; 5] = [REPEATED_CAPTURES, REVISITS, INPUTS, BACKLINKS, PAGE_INDEX];

/// Not `crawl=`: other readers take that for a Hive partition, whose inferred type conflicts with the column.
pub const CRAWL_PREFIX: &str = "crawl-";
const FORMAT_1_CRAWL_PREFIX: &str = "crawl=";

pub fn head() -> String {
    format!("{DATASET_MARKER}/head.json")
}

pub fn lease() -> String {
    format!("{DATASET_MARKER}/lease")
}

/// Holds the lease of each running shard.
pub fn shard_leases() -> String {
    format!("{DATASET_MARKER}/shards")
}

/// Holds a record for each input that was read since the last checkpoint.
pub fn commits() -> String {
    format!("{DATASET_MARKER}/commits")
}

/// The hash of the input's name comes first, so that a shard knows its own records from the listing.
pub fn commit(name_hash: u64, fingerprint: &str, epoch: u64) -> String {
    format!(
        "{}/{name_hash:016x}-{fingerprint}.{epoch}.{}",
        commits(),
        new_id()
    )
}

/// Splits the path of a record, `SUBJECT.EPOCH[.ID]`, into its subject and its epoch. The records
/// of format 1 have no suffix, and belong to epoch 0.
pub fn split_record_path(path: &str) -> (&str, u64) {
    let mut parts = path.split('.');
    let subject = parts.next().unwrap_or_default();
    (
        subject,
        parts
            .next()
            .and_then(|epoch| epoch.parse().ok())
            .unwrap_or(0),
    )
}

pub fn name_hash_of_commit(path: &str) -> Option<u64> {
    u64::from_str_radix(path.rsplit('/').next()?.split('-').next()?, 16).ok()
}

/// Holds what each build or shard since the last checkpoint set out to read.
pub fn intents() -> String {
    format!("{DATASET_MARKER}/intents")
}

/// It lists no data file, so its writer may overwrite it and it needs no id.
pub fn intent(command_hash: u64, epoch: u64) -> String {
    format!("{}/{command_hash:016x}.{epoch}", intents())
}

/// Holds the sorted runs of a command that has not ended.
pub fn work() -> String {
    format!("{DATASET_MARKER}/work")
}

/// Holds a record for each finished step of a command that has not ended.
pub fn steps() -> String {
    format!("{DATASET_MARKER}/steps")
}

pub fn step(key: &str, epoch: u64) -> String {
    format!("{}/{key}.{epoch}.{}", steps(), new_id())
}

/// Holds a copy of the manifest and of the lists that it names.
pub fn backups() -> String {
    format!("{DATASET_MARKER}/backups")
}

/// Later commits have greater paths.
pub fn backup(epoch: u64, commit_number: u32) -> String {
    format!("{}/manifest.{epoch:020}.{commit_number:010}", backups())
}

/// The object on which a store's preconditions are tested.
pub fn probe() -> String {
    format!("{DATASET_MARKER}/probe")
}

/// Holds an empty file for each table that `run` has ever written to, so that its folder is swept.
pub fn table_marks() -> String {
    format!("{DATASET_MARKER}/tables")
}

/// The files that the last check found corrupt.
pub fn damage() -> String {
    format!("{DATASET_MARKER}/damage")
}

/// Holds the checkpoint, and each stored table's file list and index.
pub fn parts() -> String {
    format!("{DATASET_MARKER}/parts")
}

pub fn checkpoint(id: &str) -> String {
    format!("{}/{id}.inputs", parts())
}

pub fn file_list(id: &str) -> String {
    format!("{}/{id}.files", parts())
}

pub fn retained_records(id: &str) -> String {
    format!("{}/{id}.retained", parts())
}

pub fn index(id: &str) -> String {
    format!("{}/{id}.index", parts())
}

pub fn crawl_folder(table: &str, crawl: &str) -> String {
    format!("{table}/{CRAWL_PREFIX}{crawl}")
}

/// Whether a data file is in a directory that format 1 named.
pub fn is_format_1_file(path: &str) -> bool {
    path.split('/')
        .nth(1)
        .is_some_and(|name| name.starts_with(FORMAT_1_CRAWL_PREFIX))
}

/// `id` is an input's fingerprint or a stored table's id.
pub fn data_file(folder: &str, id: &str, number: u32) -> String {
    format!("{folder}/{id}-{number:08x}.parquet")
}

/// It has the stem of the first data file with this id, which lists it.
pub fn pack(id: &str) -> String {
    format!("{PACKS}/{id}-00000000.pack")
}

/// Whether a path is one that `data_file` or `pack` gives in a table's folder. No other file there is ever deleted.
pub fn is_table_file(path: &str) -> bool {
    let (_, path) = path
        .split_once('/')
        .filter(|(table, _)| *table != DATASET_MARKER)
        .unwrap_or_default();
    let name = path
        .strip_prefix(CRAWL_PREFIX)
        .or(path.strip_prefix(FORMAT_1_CRAWL_PREFIX))
        .and_then(|rest| rest.split_once('/'))
        .map_or(path, |(_, name)| name);
    let is_hex = |text: &str, length| {
        text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let stem = name
        .strip_suffix(".parquet")
        .or(name.strip_suffix(".pack"))
        .and_then(|stem| stem.split_once('-'));
    stem.is_some_and(|(id, number)| is_hex(id, 32) && is_hex(number, 8))
}

pub fn new_id() -> String {
    format!("{:032x}", rand::random::<u128>())
}

/// Sorts after those that were made earlier.
pub fn new_rising_id() -> String {
    format!(
        "{:016x}{:016x}",
        chrono::Utc::now().timestamp_micros(),
        rand::random::<u64>()
    )
}

/// Crawl names become folder names, which every reader of Parquet must take literally.
pub fn check_name(name: &str) -> Result<()> {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
    if name.is_empty() || name.len() > 100 || !name.chars().all(is_plain) {
        return Err(Error::Usage(format!(
            "'{name}' cannot name a crawl: use up to 100 letters, digits, '.', '_' and '-'"
        )));
    }
    Ok(())
}
