//! Builds small archives and collects what a scan makes of them.

mod containers;
mod damage;
mod formats;
mod properties;

use std::io::Read;
use std::ops::ControlFlow;
use std::sync::Arc;

use flate2::Compression;
use flate2::read::GzEncoder;

use super::*;
use crate::limits::Limits;
use crate::magic::GZIP_MAGIC;

/// A record with these header lines, each ending in CRLF, and a correct length.
pub(crate) fn record_with(lines: &str, block: &[u8]) -> Vec<u8> {
    let head = format!("WARC/1.1\r\n{lines}Content-Length: {}\r\n\r\n", block.len());
    [head.as_bytes(), block, b"\r\n\r\n"].concat()
}

/// Calls `check` with a record of these header lines, of whose block only `held` bytes are there.
pub(crate) fn with_record<T>(
    lines: &str,
    block: &[u8],
    held: usize,
    check: impl FnOnce(&Record) -> T,
) -> T {
    let fields = crate::http::Fields::new(lines.as_bytes());
    let held = &block[..held.min(block.len())];
    check(&Record::new(
        Format::Warc,
        Position::default(),
        fields,
        held,
        block.len() as u64,
        false,
    ))
}

fn record(name: &str, block: &[u8]) -> Vec<u8> {
    let mime = if block.starts_with(b"WARC/") {
        "application/warc"
    } else {
        "text/html"
    };
    record_with(
        &format!("WARC-Type: resource\r\nWARC-Target-URI: {name}\r\nContent-Type: {mime}\r\n"),
        block,
    )
}

/// Like [`record`], with any text as its length.
fn record_declaring(name: &str, length: &str, block: &[u8]) -> Vec<u8> {
    let head = format!("WARC/1.0\r\nWARC-Target-URI: {name}\r\nContent-Length: {length}\r\n\r\n");
    [head.as_bytes(), block, b"\r\n\r\n"].concat()
}

/// An ARC record with a correct length.
pub(crate) fn arc_record_as(url: &str, mime: &str, block: &[u8]) -> Vec<u8> {
    let line = format!("{url} 1.2.3.4 20010203040506 {mime} {}\n", block.len());
    [line.as_bytes(), block, b"\n"].concat()
}

fn arc_record(path: &str, payload: &[u8]) -> Vec<u8> {
    let block = [b"HTTP/1.0 200 OK\r\n\r\n", payload].concat();
    arc_record_as(&format!("http://a.org/{path}"), "text/html", &block)
}

/// A frame with a checksum.
fn zstd_frame(bytes: &[u8]) -> Vec<u8> {
    let mut compressor = zstd::bulk::Compressor::new(1).unwrap();
    compressor.include_checksum(true).unwrap();
    compressor.compress(bytes).unwrap()
}

fn gzip_at(level: u32, bytes: &[u8]) -> Vec<u8> {
    let mut member = Vec::new();
    GzEncoder::new(bytes, Compression::new(level))
        .read_to_end(&mut member)
        .unwrap();
    member
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    gzip_at(1, bytes)
}

/// A member that holds `bytes` verbatim, as deflate does with what it cannot compress.
fn gzip_verbatim(bytes: &[u8]) -> Vec<u8> {
    gzip_at(0, bytes)
}

/// The records stored plain; then in gzip by record, as a whole, and in members of `split` bytes;
/// then in zstd likewise.
fn layouts(records: &[Vec<u8>], split: usize) -> [Vec<u8>; 7] {
    let plain = records.concat();
    let [[a, b, c], [d, e, f]] = [gzip, zstd_frame].map(|compress| {
        let by_record = records.iter().flat_map(|record| compress(record)).collect();
        [
            by_record,
            compress(&plain),
            plain.chunks(split).flat_map(compress).collect(),
        ]
    });
    [plain, a, b, c, d, e, f]
}

#[derive(Clone, Debug, PartialEq)]
struct Seen {
    name: String,
    headers: Vec<(String, String)>,
    position: Position,
    block: Vec<u8>,
    length: u64,
    is_cut: bool,
}

#[derive(Debug, Default, PartialEq)]
struct Collected {
    records: Vec<Seen>,
    problems: Vec<Problem>,
}

impl Collected {
    fn names(&self) -> Vec<&str> {
        self.records.iter().map(|record| &*record.name).collect()
    }

    fn kinds(&self) -> Vec<&str> {
        self.problems
            .iter()
            .map(|problem| problem.kind.as_str())
            .collect()
    }
}

/// Wants all of a large block unless the record is named `video`.
impl Sink for Collected {
    fn bytes_wanted(&self, record: &Record) -> usize {
        if record.target_uri().as_deref() == Some("video") {
            0
        } else {
            usize::MAX
        }
    }

    fn record(&mut self, record: &Record) {
        self.records.push(Seen {
            name: record.target_uri().unwrap_or_default().into(),
            headers: record
                .headers()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            position: record.position.clone(),
            block: record.block.to_vec(),
            length: record.content_length(),
            is_cut: record.is_damaged() || (record.block.len() as u64) < record.content_length(),
        });
    }

    fn problem(&mut self, problem: Problem) {
        self.problems.push(problem);
    }

    fn is_full(&self) -> bool {
        self.records.len() >= 3
    }
}

fn scan_with(file: &[u8], segment_bytes: u64, limits: Limits) -> Result<Collected, OpenError> {
    let archive = Archive::open(Arc::new(file.to_vec()))?;
    let (mut all, mut done) = (Collected::default(), 0);
    archive.scan_in_segments(
        segment_bytes,
        limits,
        Collected::default,
        |sink, now_done| {
            assert!(now_done >= done);
            done = now_done;
            all.records.extend(sink.records);
            all.problems.extend(sink.problems);
            ControlFlow::Continue(())
        },
    )?;
    assert_eq!(done, file.len() as u64);
    Ok(all)
}

fn scan(file: &[u8]) -> Collected {
    scan_with(file, 1 << 20, Limits::default()).unwrap()
}
