//! A second copy of all metadata that cannot be computed again: the manifest and its lists.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::damage::unless_damaged;
use super::head::{Head, pack, unpack};
use super::{Snapshot, layout};
use crate::Result;
use crate::storage::Object;

#[derive(Serialize, Deserialize)]
pub struct Backup {
    manifest: Box<RawValue>,
    /// The checkpoint, the file lists and the retained records, by path.
    parts: BTreeMap<String, Box<RawValue>>,
}

impl Backup {
    /// `retained_records` is the list that `snapshot` names, if that is not written yet.
    pub async fn encode(
        snapshot: &Snapshot,
        retained_records: Option<&[String]>,
    ) -> Result<Vec<u8>> {
        let (head, mut parts) = (&snapshot.head, BTreeMap::new());
        if snapshot.is_built() {
            let checkpoint = snapshot.checkpoint().await?.as_ref();
            parts.insert(
                layout::checkpoint(&head.checkpoint),
                to_raw_json(checkpoint),
            );
        }
        for table in head.tables.values() {
            let files = snapshot.files_of(table).await?;
            parts.insert(layout::file_list(&table.id), to_raw_json(&files));
        }
        if let Some(id) = &head.log.retained {
            let records = match retained_records {
                Some(records) => to_raw_json(&records),
                None => to_raw_json(
                    &unless_damaged(snapshot.read_retained_records().await)?.unwrap_or_default(),
                ),
            };
            parts.insert(layout::retained_records(id), records);
        }
        let manifest = serde_json::from_slice(&head.encode()).expect("the manifest is JSON");
        Ok(pack(&Self { manifest, parts }))
    }

    /// Returns `None` if the backup at `path` is missing or corrupt.
    pub async fn read(root: &Object, path: &str) -> Result<Option<Self>> {
        let file = root.join(path);
        Ok(file
            .read()
            .await?
            .and_then(|(bytes, _)| unpack(&file, &bytes).ok()))
    }

    /// Fails if the manifest is of a newer format.
    pub fn decode_manifest(&self, root: &Object) -> Result<Option<Head>> {
        Head::decode(root, self.manifest.get().as_bytes())
    }

    /// Returns the content of the part at `path`.
    pub fn encode_part(&self, path: &str) -> Option<Vec<u8>> {
        self.parts.get(path).map(pack)
    }
}

fn to_raw_json(value: &impl Serialize) -> Box<RawValue> {
    to_raw_value(value).expect("plain data with string keys")
}
