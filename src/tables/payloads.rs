//! Payloads for the content store: `page_content`, a row for each capture that has one, and
//! `content`, a row for each distinct one.

use std::io;

use bytes::Bytes;
use datafusion::arrow::array::{
    ArrayRef, AsArray, BooleanArray, RecordBatch, StringViewArray, UInt32Array,
};
use datafusion::arrow::datatypes::Int64Type;
use std::sync::Arc;
use zstd::bulk::Compressor;

use super::columns::Cells::{Integer, Text};
use super::columns::{self, Column, named_batch};

/// A payload as it is stored: one zstd frame with a checksum.
pub struct Frame {
    /// BLAKE3 of the payload, in hexadecimal.
    pub hash: String,
    pub size: u64,
    pub bytes: Bytes,
}

/// Makes frames, reusing its memory.
pub struct Framer(Compressor<'static>);

impl Default for Framer {
    fn default() -> Self {
        let mut compressor =
            Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL).expect("a valid level");
        compressor.include_checksum(true).expect("a valid setting");
        Self(compressor)
    }
}

impl Framer {
    pub fn frame(&mut self, payload: &[u8]) -> Frame {
        let mut bytes = self.0.compress(payload).expect("room for the worst case");
        bytes.shrink_to_fit();
        Frame {
            hash: hash_of(payload),
            size: payload.len() as u64,
            bytes: bytes.into(),
        }
    }
}

fn hash_of(payload: &[u8]) -> String {
    blake3::hash(payload).to_string()
}

impl Frame {
    /// Fails unless the bytes are those that were stored.
    pub fn payload(&self) -> io::Result<Vec<u8>> {
        Some(zstd::bulk::decompress(&self.bytes, self.size as usize)?)
            .filter(|payload| hash_of(payload) == self.hash)
            .ok_or_else(|| io::Error::other("a payload does not match its hash"))
    }

    /// The frames that are still whole in a damaged pack.
    pub fn salvage(pack: Bytes) -> impl Iterator<Item = Self> {
        let magic = zstd::zstd_safe::MAGICNUMBER.to_le_bytes();
        let mut rest = pack;
        std::iter::from_fn(move || {
            loop {
                rest = rest.slice(memchr::memmem::find(&rest, &magic)?..);
                let length = zstd::zstd_safe::find_frame_compressed_size(&rest).ok();
                let decode = |length| Some((length, zstd::decode_all(&rest[..length]).ok()?));
                if let Some((length, payload)) = length.and_then(decode) {
                    return Some(Self {
                        hash: hash_of(&payload),
                        size: payload.len() as u64,
                        bytes: rest.split_to(length),
                    });
                }
                rest = rest.slice(magic.len()..);
            }
        })
    }
}

/// The payload of one of a batch of pages.
pub struct PagePayload {
    pub page_row: usize,
    pub frame: Frame,
    /// Its transfer or content coding breaks off.
    pub is_cut: bool,
}

pub fn page_content(pages: &RecordBatch, payloads: &[PagePayload]) -> RecordBatch {
    let rows =
        UInt32Array::from_iter_values(payloads.iter().map(|payload| payload.page_row as u32));
    let of_page = |name| columns::taken(pages, name, &rows);
    let hashes =
        StringViewArray::from_iter_values(payloads.iter().map(|payload| &payload.frame.hash));
    let is_cut: BooleanArray = payloads
        .iter()
        .map(|payload| Some(payload.is_cut))
        .collect();
    let columns: [(&str, ArrayRef); 5] = [
        of_page("page_id"),
        of_page("url"),
        ("hash", Arc::new(hashes)),
        ("is_cut", Arc::new(is_cut)),
        of_page("crawl"),
    ];
    named_batch(columns, rows.len())
}

/// A row of `content`: where a frame lies.
#[derive(Clone, Debug)]
pub struct PackEntry {
    pub hash: String,
    pub size: u64,
    /// Below the dataset's root.
    pub pack: String,
    pub offset: u64,
    pub length: u64,
}

pub const CONTENT_COLUMNS: &[Column<PackEntry>] = &[
    ("hash", Text(|entry| Some(entry.hash.as_str().into()))),
    ("size", Integer(|entry| Some(entry.size as i64))),
    ("pack", Text(|entry| Some(entry.pack.as_str().into()))),
    ("pack_offset", Integer(|entry| Some(entry.offset as i64))),
    ("pack_length", Integer(|entry| Some(entry.length as i64))),
];

impl PackEntry {
    pub fn of_row(rows: &RecordBatch, row: usize) -> Self {
        let text = |name| rows[name].as_string_view().value(row).to_owned();
        let number = |name| rows[name].as_primitive::<Int64Type>().value(row) as u64;
        Self {
            hash: text("hash"),
            size: number("size"),
            pack: text("pack"),
            offset: number("pack_offset"),
            length: number("pack_length"),
        }
    }

    pub fn end(&self) -> u64 {
        self.offset + self.length
    }

    pub fn with_bytes(self, bytes: Bytes) -> Frame {
        Frame {
            hash: self.hash,
            size: self.size,
            bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn one_bad_byte_loses_only_its_own_payload(
            payloads in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..200), 1..6),
            place in any::<prop::sample::Index>(),
        ) {
            let mut framer = Framer::default();
            let frames: Vec<Frame> = payloads.iter().map(|payload| framer.frame(payload)).collect();
            let mut pack: Vec<u8> = frames.iter().flat_map(|frame| frame.bytes.to_vec()).collect();
            let place = place.index(pack.len());
            pack[place] ^= 0x55;
            let found: Vec<_> = Frame::salvage(pack.into()).map(|frame| frame.payload().unwrap()).collect();
            let mut start = 0;
            for (frame, payload) in frames.iter().zip(&payloads) {
                prop_assert!((start..start + frame.bytes.len()).contains(&place) || found.contains(payload));
                start += frame.bytes.len();
            }
            prop_assert!(found.iter().all(|payload| payloads.contains(payload)));
        }
    }
}
