//! A stored body enters; the payload leaves, with transfer and content codings undone.
//!
//! A declared coding is only a hint: magic numbers overrule it, and a body that is already text is
//! left alone. Whatever decodes before a fault or the cap is kept. A body without codings is not
//! copied.

use std::borrow::Cow;
use std::io::Read;

use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};

use super::chunked::join_chunks;
use super::{Fields, MediaType};
use crate::magic::{GZIP_MAGIC, ZSTD_MAGIC};

/// Real servers compress twice at most; more layers only multiply the work.
const MAX_CODINGS: usize = 3;

/// Why a payload is incomplete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// It is longer than the cap.
    TooLong,
    /// A coding breaks off, is corrupt or is unknown.
    Undecodable,
}

/// What the server meant to send.
#[derive(Debug)]
pub struct Payload<'a> {
    /// The decoded bytes, up to the cap.
    pub bytes: Cow<'a, [u8]>,
    /// `None` where the payload is complete.
    pub flaw: Option<Flaw>,
}

impl<'a> Payload<'a> {
    /// Decodes at most `max_bytes` of a body that came with these header fields.
    pub fn decode(fields: Fields, body: &'a [u8], max_bytes: usize) -> Self {
        let mut payload = Self {
            bytes: Cow::Borrowed(body),
            flaw: None,
        };
        let mut codings: Vec<String> = Vec::new();
        for value in fields
            .all("content-encoding")
            .chain(fields.all("transfer-encoding"))
        {
            codings.extend(
                value
                    .split(',')
                    .map(|name| name.trim().to_ascii_lowercase()),
            );
        }
        if codings.iter().any(|name| name == "chunked")
            && let Some(joined) = join_chunks(body)
        {
            payload.bytes = Cow::Owned(joined.bytes);
            payload.flaw = joined.is_cut.then_some(Flaw::Undecodable);
        }
        let mut declared = codings.iter().rev().filter_map(|name| Coding::named(name));
        for _ in 0..MAX_CODINGS {
            let coding = match (declared.next(), Coding::by_magic(&payload.bytes)) {
                (Some(_), Some(actual)) => actual,
                (Some(_), None) if looks_like_text(&payload.bytes) => break,
                (Some(coding), None) => coding,
                // A download may be a gzip file in its own right; a page never is.
                (None, Some(actual)) if declares_html(fields) => actual,
                (None, _) => break,
            };
            payload.undo(coding, max_bytes);
        }
        let is_unknown = |name: &String| {
            !matches!(&**name, "chunked" | "identity") && Coding::named(name).is_none()
        };
        if codings.iter().any(is_unknown) && !looks_like_text(&payload.bytes) {
            payload.flaw.get_or_insert(Flaw::Undecodable);
        }
        payload.cap(max_bytes);
        payload
    }

    fn undo(&mut self, coding: Coding, max_bytes: usize) {
        let mut decoded = Vec::new();
        let limit = (max_bytes as u64).saturating_add(1);
        let outcome = coding
            .decoder(&self.bytes)
            .and_then(|decoder| decoder.take(limit).read_to_end(&mut decoded));
        if outcome.is_err() {
            self.flaw.get_or_insert(Flaw::Undecodable);
        } else if decoded.len() > max_bytes {
            self.flaw = Some(Flaw::TooLong);
        }
        if outcome.is_ok() || !decoded.is_empty() {
            self.bytes = Cow::Owned(decoded);
        }
    }

    fn cap(&mut self, max_bytes: usize) {
        if self.bytes.len() > max_bytes {
            self.flaw = Some(Flaw::TooLong);
            match &mut self.bytes {
                Cow::Borrowed(bytes) => *bytes = &bytes[..max_bytes],
                Cow::Owned(bytes) => bytes.truncate(max_bytes),
            }
        }
    }
}

fn declares_html(fields: Fields) -> bool {
    MediaType::declared_by(fields).is_some_and(|declared| declared.is_html())
}

/// Whether the first bytes open with a UTF-16 byte order mark, or hold next to none of the control
/// characters that mark binary data in the MIME Sniffing standard. Real pages have a stray one.
pub fn looks_like_text(bytes: &[u8]) -> bool {
    let is_binary = |byte: &&u8| matches!(byte, 0..=8 | 0x0b | 0x0e..=0x1a | 0x1c..=0x1f);
    let start = &bytes[..bytes.len().min(1024)];
    matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
        || start.iter().filter(is_binary).count() <= start.len() / 100
}

#[derive(Clone, Copy)]
enum Coding {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

impl Coding {
    fn named(name: &str) -> Option<Self> {
        match name {
            "gzip" | "x-gzip" => Some(Self::Gzip),
            "deflate" | "x-deflate" => Some(Self::Deflate),
            "br" => Some(Self::Brotli),
            "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    fn by_magic(bytes: &[u8]) -> Option<Self> {
        match bytes {
            _ if bytes.starts_with(GZIP_MAGIC) => Some(Self::Gzip),
            _ if bytes.starts_with(ZSTD_MAGIC) => Some(Self::Zstd),
            [0x78, 0x01 | 0x9c | 0xda, ..] => Some(Self::Deflate),
            _ => None,
        }
    }

    fn decoder(self, bytes: &[u8]) -> std::io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::Gzip if bytes.starts_with(GZIP_MAGIC) => Box::new(GzDecoder::new(bytes)),
            Self::Gzip | Self::Deflate if has_zlib_header(bytes) => {
                Box::new(ZlibDecoder::new(bytes))
            }
            Self::Gzip | Self::Deflate => Box::new(DeflateDecoder::new(bytes)),
            Self::Brotli => Box::new(brotli::Decompressor::new(bytes, 32 << 10)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(bytes)?),
        })
    }
}

/// RFC 1950: method 8, and the first two bytes are a multiple of 31.
fn has_zlib_header(bytes: &[u8]) -> bool {
    matches!(*bytes, [method, flags, ..]
        if method & 0x8f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31))
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};

    use super::*;

    fn page() -> Vec<u8> {
        (0..500)
            .flat_map(|n| format!("<a href=/{n}>").into_bytes())
            .collect()
    }

    fn all(mut encoder: impl Read) -> Vec<u8> {
        let mut bytes = Vec::new();
        encoder.read_to_end(&mut bytes).unwrap();
        bytes
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        all(GzEncoder::new(bytes, Compression::fast()))
    }

    fn decode<'a>(lines: &str, body: &'a [u8], max_bytes: usize) -> Payload<'a> {
        Payload::decode(Fields::new(lines.as_bytes()), body, max_bytes)
    }

    #[test]
    fn undoes_each_coding_whatever_the_header_claims() {
        let page = page();
        let zlib = all(ZlibEncoder::new(&page[..], Compression::fast()));
        let deflate = all(DeflateEncoder::new(&page[..], Compression::fast()));
        let brotli = all(brotli::CompressorReader::new(&page[..], 4096, 1, 20));
        let zstd = zstd::encode_all(&page[..], 1).unwrap();
        let size = format!("{:x}\r\n", zlib.len());
        let chunked = [size.as_bytes(), &zlib, b"\r\n0\r\n\r\n"].concat();
        for (lines, body) in [
            ("Content-Encoding: GZIP", &gzip(&page)),
            ("Content-Encoding: deflate", &zlib),
            ("Content-Encoding: deflate", &deflate),
            ("Content-Encoding: br", &brotli),
            ("Content-Encoding: zstd", &zstd),
            ("Content-Encoding: br, gzip", &gzip(&brotli)),
            (
                "Content-Encoding: deflate\nTransfer-Encoding: chunked",
                &chunked,
            ),
            ("Content-Encoding: br\nTransfer-Encoding: chunked", &page),
            ("Content-Encoding: gzip", &page),
            ("Content-Encoding: gzip", &zstd),
            ("Content-Type: text/html", &gzip(&page)),
        ] {
            let payload = decode(lines, body, page.len());
            assert!(payload.bytes == page && payload.flaw.is_none(), "{lines}");
        }
    }

    #[test]
    fn a_gzip_download_stays_as_it_is() {
        let body = gzip(&page());
        assert_eq!(
            decode("Content-Type: application/gzip", &body, 1 << 20).bytes,
            body
        );
    }

    #[test]
    fn keeps_what_precedes_a_cut_or_the_cap() {
        let (page, body) = (page(), gzip(&page()));
        let cut = decode("Content-Encoding: gzip", &body[..body.len() / 2], 1 << 20);
        assert!(cut.bytes.len() > 1000 && page.starts_with(&cut.bytes));
        assert_eq!(cut.flaw, Some(Flaw::Undecodable));
        for (lines, body) in [("Content-Encoding: gzip", &body), ("", &page)] {
            let capped = decode(lines, body, 100);
            assert_eq!(
                (&*capped.bytes, capped.flaw),
                (&page[..100], Some(Flaw::TooLong))
            );
        }
    }
}
