//! What builds and shards have done since the last checkpoint: small records that only add.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::head::pack;
use super::{Failure, InputRecord, Inventory, Place, Reading, Settings, layout};
use crate::storage::{Fingerprint, Location, Object};
use crate::urls::UrlSpelling;
use crate::{Error, Result};

/// One of several processes that divide a build's inputs by their file names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub(crate) number: u32,
    pub(crate) count: u32,
}

impl Shard {
    pub(crate) fn takes(self, input: &Location) -> bool {
        self.takes_hash(name_hash(input))
    }

    fn takes_hash(self, name_hash: u64) -> bool {
        name_hash % u64::from(self.count) + 1 == u64::from(self.number)
    }
}

/// Without its folder, so that machines may see the inputs at different places.
fn name_hash(input: &Location) -> u64 {
    xxh3_64(input.file_name().as_bytes())
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (number, count) = text.split_once('/')?;
            let (number, count) = (number.trim().parse().ok()?, count.trim().parse().ok()?);
            (1..=count)
                .contains(&number)
                .then_some(Self { number, count })
        };
        parse().ok_or_else(|| Error::Usage("a shard is K/N with K from 1 to N, such as 1/4".into()))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.number, self.count)
    }
}

/// What a build or a shard set out to read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intent {
    pub shard: Option<Shard>,
    pub reading: Reading,
    pub urls: UrlSpelling,
    /// By place. Until it is finished, all that it was to read; then those that failed.
    pub unread: BTreeMap<String, Failure>,
    pub is_finished: bool,
    /// New places at which a finished shard has met known inputs.
    pub mirrors: Vec<(Fingerprint, Place)>,
}

impl Intent {
    pub fn new(shard: Option<Shard>, settings: &Settings) -> Self {
        Self {
            shard,
            reading: settings.reading.clone(),
            urls: settings.urls,
            unread: BTreeMap::new(),
            is_finished: false,
            mirrors: Vec::new(),
        }
    }

    /// Replaces that of an earlier attempt with the same `inputs`, as the user gave them.
    pub async fn write(&self, root: &Object, epoch: u64, inputs: &[String]) -> Result<()> {
        let command_hash = xxh3_64(format!("{:?} {inputs:?}", self.shard).as_bytes());
        root.join(&layout::intent(command_hash, epoch))
            .write(pack(self))
            .await
    }
}

impl InputRecord {
    /// From here on, a later command resumes without reading this input again.
    pub async fn commit(&self, root: &Object, epoch: u64, input: &Location) -> Result<()> {
        root.join(&layout::commit(name_hash(input), &self.fingerprint, epoch))
            .write(pack(self))
            .await
    }
}

/// Both oldest first.
#[derive(Default)]
pub struct Unfolded {
    pub commits: Vec<InputRecord>,
    pub intents: Vec<Intent>,
}

impl Unfolded {
    /// With a shard, only its own commits. One whose files are not all there counts as absent.
    pub async fn read(inventory: &Inventory, shard: Option<Shard>) -> Result<Self> {
        let mut commit_paths = inventory.list_live_records(&layout::commits());
        commit_paths.retain(|path| {
            shard
                .zip(layout::name_hash_of_commit(path))
                .is_none_or(|(shard, hash)| shard.takes_hash(hash))
        });
        let (mut commits, intents): (Vec<InputRecord>, _) = futures::try_join!(
            inventory.read_records(commit_paths),
            inventory.read_records(inventory.list_live_records(&layout::intents())),
        )?;
        commits.retain(|record| record.files.iter().all(|file| inventory.has_whole(file)));
        Ok(Self { commits, intents })
    }
}
