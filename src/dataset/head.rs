//! The head: the one small file that says what a dataset currently is.

use std::collections::BTreeMap;
use std::sync::Arc;

use data_encoding::BASE64;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::ipc::convert::try_schema_from_ipc_buffer;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use xxhash_rust::xxh3::xxh3_64;

use super::index::IndexRoot;
use super::{DataFile, Settings, layout};
use crate::storage::Object;
use crate::{Error, Result};

const FORMAT_VERSION: u32 = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Head {
    pub(super) format: u32,
    /// Whether the tables are still as format 1 wrote them.
    #[serde(default)]
    pub needs_migration: bool,
    #[serde(default)]
    pub log: LogState,
    pub settings: Settings,
    /// The id of the checkpoint. It is empty until the first build commits.
    pub checkpoint: String,
    pub has_revisits: bool,
    /// Those that could not be read again when words were asked for.
    pub inputs_lacking_words: usize,
    /// Only tables that are up to date: a commit drops those that it makes stale.
    pub tables: BTreeMap<String, StoredTable>,
}

/// The state of the [commit protocol](super::protocol). Queries do not depend on it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LogState {
    /// A random id, which makes the bytes and the ETag of each manifest unique.
    pub revision: String,
    /// The only epoch whose writers can succeed.
    pub epoch: u64,
    /// Whether `epoch` belongs to shards, rather than to one exclusive writer.
    pub is_shared: bool,
    /// Records of earlier epochs are obsolete, unless they are in the list `retained`.
    pub first_open_epoch: u64,
    /// The id of the list of records that unfinished commands can still resume from.
    pub retained: Option<String>,
    /// The path of the backup of the last commit.
    pub backup: Option<String>,
}

/// A table that was computed and written as a whole.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredTable {
    pub(super) id: String,
    /// A hash of what defined it.
    pub definition: String,
    pub rows: u64,
    pub bytes: u64,
    /// In Arrow's IPC form, as Base64.
    pub(super) schema: String,
    pub(super) index: Option<IndexRoot>,
    /// Kept in a file of its own, which is read on first use.
    #[serde(skip)]
    pub(super) files: Arc<OnceCell<Vec<DataFile>>>,
}

impl StoredTable {
    pub(super) fn new(
        id: String,
        definition: String,
        schema: String,
        index: Option<IndexRoot>,
        files: Vec<DataFile>,
    ) -> Self {
        Self {
            id,
            definition,
            rows: files.iter().map(|file| file.rows).sum(),
            bytes: files.iter().map(|file| file.bytes).sum(),
            schema,
            index,
            files: Arc::new(OnceCell::from(files)),
        }
    }

    pub fn schema(&self) -> Result<SchemaRef> {
        decode_schema(&self.schema)
    }

    /// Its file list and its index.
    pub(super) fn parts(&self) -> Vec<String> {
        let index = self.index.as_ref().map(|_| layout::index(&self.id));
        index
            .into_iter()
            .chain([layout::file_list(&self.id)])
            .collect()
    }
}

pub fn decode_schema(text: &str) -> Result<SchemaRef> {
    let bytes = BASE64.decode(text.as_bytes()).unwrap_or_default();
    Ok(Arc::new(try_schema_from_ipc_buffer(&bytes)?))
}

impl Head {
    pub fn empty() -> Self {
        Self {
            format: FORMAT_VERSION,
            needs_migration: false,
            log: LogState::default(),
            settings: Settings::default(),
            checkpoint: String::new(),
            has_revisits: false,
            inputs_lacking_words: 0,
            tables: BTreeMap::new(),
        }
    }

    /// Returns JSON whose last member is a checksum of all bytes before it.
    pub fn encode(&self) -> Vec<u8> {
        let mut json = to_json(self);
        json.pop();
        let suffix = format_checksum_suffix(&json);
        json.extend(suffix.bytes());
        json
    }

    /// Returns `None` if `bytes` are corrupt. Fails if they are of a newer format.
    pub fn decode(file: &Object, bytes: &[u8]) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Envelope {
            format: u32,
            checksum: Option<String>,
        }
        let Ok(Envelope { format, checksum }) = serde_json::from_slice(bytes) else {
            return Ok(None);
        };
        let is_intact = match format {
            0 => false,
            1 => checksum.is_none(),
            FORMAT_VERSION => has_valid_checksum(bytes.trim_ascii_end()),
            newer => {
                let cause = format!("format version {newer} needs a newer warcgraph");
                return Err(Error::invalid(&file.location, cause));
            }
        };
        let head = serde_json::from_slice::<Self>(bytes)
            .ok()
            .filter(|_| is_intact);
        Ok(head.map(|head| Self {
            format: FORMAT_VERSION,
            needs_migration: head.needs_migration || format == 1,
            ..head
        }))
    }

    /// Whether queries give the same results under both manifests.
    pub fn has_same_content(&self, other: &Self) -> bool {
        let encode_content = |head: &Self| {
            to_json(&Self {
                log: LogState::default(),
                ..head.clone()
            })
        };
        encode_content(self) == encode_content(other)
    }
}

fn format_checksum_suffix(body: &[u8]) -> String {
    format!(r#","checksum":"{:016x}"}}"#, xxh3_64(body))
}

fn has_valid_checksum(json: &[u8]) -> bool {
    let suffix_length = format_checksum_suffix(&[]).len();
    let (body, suffix) = json.split_at(json.len().saturating_sub(suffix_length));
    suffix == format_checksum_suffix(body).as_bytes()
}

fn from_json<T: DeserializeOwned>(file: &Object, bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|error| damaged(file, error))
}

pub fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("plain data with string keys")
}

/// The form of every list that grows with the dataset: JSON in a zstd frame.
pub fn pack(value: &impl Serialize) -> Vec<u8> {
    let compress = || {
        let mut compressor = zstd::bulk::Compressor::new(3)?;
        compressor.include_checksum(true)?;
        compressor.compress(&to_json(value))
    };
    compress().expect("valid settings")
}

pub fn unpack<T: DeserializeOwned>(file: &Object, bytes: &[u8]) -> Result<T> {
    from_json(
        file,
        &zstd::decode_all(bytes).map_err(|error| damaged(file, error))?,
    )
}

pub fn damaged(file: &Object, cause: impl std::fmt::Display) -> Error {
    Error::invalid(
        &file.location,
        format!("this file of the dataset is damaged ({cause})"),
    )
}
