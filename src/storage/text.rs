//! An input as a stream of UTF-8, for the lists that people save or type.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use crate::archive::ByteSource;
use crate::magic::{GZIP_MAGIC, ZSTD_MAGIC};

/// Reads a source from an offset to its end.
pub struct SourceReader {
    pub source: Arc<dyn ByteSource>,
    pub offset: u64,
}

impl Read for SourceReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self
            .source
            .size()
            .saturating_sub(self.offset)
            .min(buffer.len() as u64);
        self.source
            .read_at(self.offset, &mut buffer[..count as usize])?;
        self.offset += count;
        Ok(count as usize)
    }
}

/// Undoes gzip or zstd. Bytes that are no UTF-8 pass unchanged, for the caller to report.
pub fn open_text(source: &Arc<dyn ByteSource>) -> io::Result<impl Read + Send + use<>> {
    let mut stored = BufReader::with_capacity(
        64 << 10,
        SourceReader {
            source: Arc::clone(source),
            offset: 0,
        },
    );
    let bytes: Box<dyn Read + Send> = match stored.fill_buf()? {
        start if start.starts_with(GZIP_MAGIC) => Box::new(MultiGzDecoder::new(stored)),
        start if start.starts_with(ZSTD_MAGIC) => Box::new(zstd::Decoder::with_buffer(stored)?),
        _ => Box::new(stored),
    };
    Ok(DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes))
}

/// Enough to tell what kind of list this is. Of a damaged file, what comes before the damage.
pub fn text_start(source: &Arc<dyn ByteSource>) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    _ = open_text(source)?.take(32 << 10).read_to_end(&mut start);
    Ok(start)
}
