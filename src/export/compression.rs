//! Compresses text in blocks that stand alone, so that several threads can work on one file.
//!
//! Each block is a gzip member or a zstd frame. Both formats read a series of them as one stream.

use std::io::{self, Write};

use flate2::write::GzEncoder;

/// Faster than the default of 6, for slightly larger files.
const GZIP_LEVEL: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    /// What the last ending of a lower-case name says, and the name without it.
    pub fn of_name(name: &str) -> (&str, Option<Self>) {
        match name.rsplit_once('.') {
            Some((plain, "gz")) => (plain, Some(Self::Gzip)),
            Some((plain, "zst")) => (plain, Some(Self::Zstd)),
            _ => (name, None),
        }
    }

    pub fn compress(self, block: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::new(GZIP_LEVEL));
                encoder.write_all(block)?;
                encoder.finish()
            }
            Self::Zstd => zstd::bulk::compress(block, zstd::DEFAULT_COMPRESSION_LEVEL),
        }
    }
}
