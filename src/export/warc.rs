//! Records of any archive format to a WARC file, with a compressed member for each.
//!
//! Blocks and headers stay as they were. Only what WARC 1.1 requires is added or put right.

use chrono::{DateTime, SecondsFormat};
use data_encoding::BASE32_NOPAD;
use sha1::{Digest, Sha1};

use super::compression::Compression;
use super::text_file::TextFile;
use crate::Result;
use crate::archive::Record;
use crate::storage::Object;

/// Written anew, or naming a record that is not copied.
const REPLACED: [&str; 6] = [
    "warc-type",
    "warc-target-uri",
    "warc-date",
    "warc-record-id",
    "content-length",
    "warc-warcinfo-id",
];

pub struct WarcFile(TextFile);

impl WarcFile {
    /// `None` unless the name ends in `.warc`, perhaps with `.gz` or `.zst`.
    pub fn named(file: &Object, threads: usize) -> Option<Self> {
        let name = file.location.file_name().to_ascii_lowercase();
        let (plain, compression) = Compression::of_name(&name);
        plain
            .ends_with(".warc")
            .then(|| Self(TextFile::new(file.clone(), compression, threads)))
    }

    /// `page_id` gives a record that has no id the same one on every run.
    pub async fn write(&mut self, record: &Record<'_>, page_id: &str) -> Result<()> {
        self.0.write_member(serialise(record, page_id)).await
    }

    pub async fn finish(self) -> Result<()> {
        self.0.finish().await.map(drop)
    }

    pub async fn abandon(self) {
        self.0.abandon().await;
    }
}

fn serialise(record: &Record, page_id: &str) -> Vec<u8> {
    let mut head = String::from("WARC/1.1\r\n");
    let mut field = |name: &str, value: &str| {
        head.extend([name, ": ", &value.replace(['\r', '\n'], " "), "\r\n"]);
    };
    let time = record
        .time_micros()
        .and_then(DateTime::from_timestamp_micros)
        .unwrap_or_default();
    let id = record.uri("warc-record-id").map_or_else(
        || format!("urn:warcgraph:{}", blake3::hash(page_id.as_bytes())),
        Into::into,
    );
    field("WARC-Type", record.warc_type());
    // As the URL parser treats them, since WARC allows none of these.
    field(
        "WARC-Target-URI",
        &record
            .target_uri()
            .unwrap_or_default()
            .replace(['\t', '\r'], "")
            .replace(' ', "%20"),
    );
    field(
        "WARC-Date",
        &time.to_rfc3339_opts(SecondsFormat::AutoSi, true),
    );
    field("WARC-Record-ID", &format!("<{id}>"));

    // Digests are of the block that the writer meant, which is not the one that was found.
    let declared = record
        .header("content-length")
        .and_then(|length| length.parse().ok());
    let is_altered =
        record.is_damaged() || declared.is_some_and(|length: usize| length != record.block.len());
    for (name, value) in record.headers() {
        let lower = name.to_ascii_lowercase();
        let is_stale = is_altered
            && (lower == "warc-block-digest"
                || (lower == "warc-payload-digest" && record.warc_type() != "revisit"));
        if !REPLACED.contains(&lower.as_str())
            && !is_stale
            && !name.is_empty()
            && name.bytes().all(|byte| byte.is_ascii_graphic())
        {
            field(&name, &value);
        }
    }
    if record.is_damaged() && record.header("warc-truncated").is_none() {
        field("WARC-Truncated", "unspecified");
    }
    if is_altered || record.header("warc-block-digest").is_none() {
        field(
            "WARC-Block-Digest",
            &format!("sha1:{}", BASE32_NOPAD.encode(&Sha1::digest(record.block))),
        );
    }
    field("Content-Length", &record.block.len().to_string());
    [head.as_bytes(), b"\r\n", record.block, b"\r\n\r\n"].concat()
}
