//! Pack files: payloads end to end, each a zstd frame. One file of `content` lists each pack.

use std::collections::HashSet;

use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;
use object_store::buffered::BufWriter;
use xxhash_rust::xxh3::Xxh3;

use super::{DataFile, TableWriter, layout};
use crate::storage::Object;
use crate::tables::payloads::{CONTENT_COLUMNS, Frame, PackEntry};
use crate::tables::{ArchiveTable, columns};
use crate::{Error, Result};

const PACK_BYTES: u64 = 128 << 20;
/// Bounds what a writer holds when payloads are tiny.
const PACK_ENTRIES: usize = 100_000;
/// Neighbouring frames are copied with one read, up to this size.
const READ_BYTES: u64 = 8 << 20;

impl DataFile {
    pub fn is_pack(&self) -> bool {
        self.path.split('/').next() == Some(layout::PACKS)
    }

    /// Whether it is a pack or lists one.
    pub fn is_of_store(&self) -> bool {
        self.is_pack() || self.is_of(ArchiveTable::Content)
    }

    /// Whether a pack is worth joining with others.
    pub fn is_small_pack(&self) -> bool {
        self.is_pack() && self.bytes < PACK_BYTES / 8 && self.rows < PACK_ENTRIES as u64 / 8
    }

    /// What a pack and its list have in common.
    pub fn stem(&self) -> &str {
        let name = self.path.rsplit('/').next().unwrap_or_default();
        name.split('.').next().unwrap_or_default()
    }
}

/// Writes a payload at most once into each pack. A pack's name sorts after those of older ones.
pub struct PackWriter {
    root: Object,
    open: Option<OpenPack>,
    files: Vec<DataFile>,
}

struct OpenPack {
    id: String,
    file: DataFile,
    upload: BufWriter,
    checksum: Xxh3,
    entries: Vec<PackEntry>,
    hashes: HashSet<String>,
}

impl PackWriter {
    pub fn new(root: &Object) -> Self {
        Self {
            root: root.clone(),
            open: None,
            files: Vec::new(),
        }
    }

    pub async fn add(&mut self, frame: Frame) -> Result<()> {
        let pack = self.open.get_or_insert_with(|| OpenPack::new(&self.root));
        if !pack.hashes.insert(frame.hash.clone()) {
            return Ok(());
        }
        let (offset, length) = (pack.file.bytes, frame.bytes.len() as u64);
        pack.entries.push(PackEntry {
            hash: frame.hash,
            size: frame.size,
            pack: pack.file.path.clone(),
            offset,
            length,
        });
        pack.file.bytes += length;
        pack.checksum.update(&frame.bytes);
        let sent = pack.upload.put(frame.bytes).await;
        sent.map_err(|error| self.root.join(&pack.file.path).describe(error))?;
        if pack.file.bytes >= PACK_BYTES || pack.entries.len() >= PACK_ENTRIES {
            self.close().await?;
        }
        Ok(())
    }

    /// Copies frames of the dataset at `source`. `entries` are rows of `content`, in the packs' order.
    pub async fn copy(
        &mut self,
        source: &Object,
        mut entries: SendableRecordBatchStream,
        is_wanted: impl Fn(&PackEntry) -> bool,
    ) -> Result<()> {
        let mut near: Vec<PackEntry> = Vec::new();
        while let Some(rows) = entries.try_next().await? {
            for entry in (0..rows.num_rows())
                .map(|row| PackEntry::of_row(&rows, row))
                .filter(&is_wanted)
            {
                if near.first().is_some_and(|first| {
                    first.pack != entry.pack || entry.end() > first.offset + READ_BYTES
                }) {
                    self.copy_near(source, std::mem::take(&mut near)).await?;
                }
                near.push(entry);
            }
        }
        self.copy_near(source, near).await
    }

    async fn copy_near(&mut self, source: &Object, entries: Vec<PackEntry>) -> Result<()> {
        let Some((first, last)) = entries.first().zip(entries.last()) else {
            return Ok(());
        };
        let (start, bytes) = (first.offset, read_exactly(source, first, last.end()).await?);
        for entry in entries {
            // A slice would keep all that was read alive until it is sent.
            let own =
                bytes[(entry.offset - start) as usize..(entry.end() - start) as usize].to_vec();
            let (file, frame) = (source.join(&entry.pack), entry.with_bytes(own.into()));
            // Under a new pack's checksum, damage would pass every later check.
            frame
                .payload()
                .map_err(|error| damaged_pack(&file, error))?;
            self.add(frame).await?;
        }
        Ok(())
    }

    /// The packs and their lists.
    pub async fn finish(mut self) -> Result<Vec<DataFile>> {
        self.close().await?;
        Ok(self.files)
    }

    async fn close(&mut self) -> Result<()> {
        let Some(mut pack) = self.open.take() else {
            return Ok(());
        };
        self.root
            .join(&pack.file.path)
            .complete(&mut pack.upload)
            .await?;
        self.files.push(DataFile {
            rows: pack.entries.len() as u64,
            checksum: pack.checksum.digest(),
            ..pack.file
        });
        let table = ArchiveTable::Content;
        let mut list = TableWriter::new(
            &self.root,
            table.name().into(),
            &pack.id,
            0,
            table.schema(),
            1,
        )?;
        list.write(columns::batch(CONTENT_COLUMNS, &pack.entries))
            .await?;
        self.files.extend(list.finish(false).await?.files);
        Ok(())
    }
}

impl OpenPack {
    fn new(root: &Object) -> Self {
        let id = layout::new_rising_id();
        let path = layout::pack(&id);
        Self {
            id,
            upload: root.join(&path).writer(),
            file: DataFile {
                path,
                bytes: 0,
                rows: 0,
                checksum: 0,
            },
            checksum: Xxh3::new(),
            entries: Vec::new(),
            hashes: HashSet::new(),
        }
    }
}

/// One ranged read, checked against the payload's hash.
pub async fn read_payload(root: &Object, entry: PackEntry) -> Result<Vec<u8>> {
    let (file, bytes) = (
        root.join(&entry.pack),
        read_exactly(root, &entry, entry.end()).await?,
    );
    entry
        .with_bytes(bytes)
        .payload()
        .map_err(|error| damaged_pack(&file, error))
}

async fn read_exactly(root: &Object, from: &PackEntry, end: u64) -> Result<bytes::Bytes> {
    let file = root.join(&from.pack);
    Some(file.read_range(from.offset..end).await?)
        .filter(|bytes| bytes.len() as u64 == end - from.offset)
        .ok_or_else(|| damaged_pack(&file, "it is cut short"))
}

fn damaged_pack(file: &Object, cause: impl std::fmt::Display) -> Error {
    let advice = "to repair it, run warcgraph status --verify and then build";
    Error::invalid(
        &file.location,
        format!("this pack is damaged ({cause}); {advice}"),
    )
}
