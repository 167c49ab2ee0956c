//! The start of a zstd file enters; the codec that its frames need leaves.
//!
//! A `.warc.zst` may open with a skippable frame that holds a dictionary, plain or compressed.

use std::sync::Arc;

use zstd::zstd_safe::DDict;

use super::decoder::{Codec, MAX_ZSTD_WINDOW_LOG, State};
use crate::archive::source::read_range;
use crate::archive::{ByteSource, OpenError};
use crate::magic::ZSTD_MAGIC;

const MAX_DICTIONARY_BYTES: usize = 32 << 20;

/// `None` unless `opening`, the start of `source`, is that of a zstd frame or a skippable one.
pub(in crate::archive) fn zstd_codec(
    source: &dyn ByteSource,
    opening: &[u8],
) -> Result<Option<Codec>, OpenError> {
    let without_dictionary = Codec::Zstd(Arc::default());
    match *opening {
        [0x5d, 0x2a, 0x4d, 0x18, a, b, c, d, ..] => {
            let length = u32::from_le_bytes([a, b, c, d]) as usize;
            let mut dictionary = read_range(source, 8, length.min(MAX_DICTIONARY_BYTES))?;
            let mut is_whole = dictionary.len() == length;
            if dictionary.starts_with(ZSTD_MAGIC) {
                let (decoded, state) = without_dictionary
                    .decoder()
                    .decode_start(&dictionary, MAX_DICTIONARY_BYTES);
                (dictionary, is_whole) = (decoded, state == State::Intact);
            }
            if !is_whole || DDict::try_create(&dictionary).is_none() {
                let cause = "its zstd dictionary is damaged, cut short or over 32 MiB";
                return Err(OpenError::Unreadable(cause.into()));
            }
            Ok(Some(Codec::Zstd(dictionary.into())))
        }
        [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Ok(Some(without_dictionary)),
        _ => Ok(opening
            .starts_with(ZSTD_MAGIC)
            .then_some(without_dictionary)),
    }
}

/// Fails if the frame that `stored` opens with asks for more memory than a decoder may take.
pub(in crate::archive) fn check_window(stored: &[u8]) -> Result<(), OpenError> {
    const SINGLE_SEGMENT: u8 = 0x20;
    let window_bytes = match stored.strip_prefix(ZSTD_MAGIC) {
        Some([flags, window, ..]) if flags & SINGLE_SEGMENT == 0 => 1 << (10 + (window >> 3)),
        Some(_) => zstd::zstd_safe::get_frame_content_size(stored)
            .ok()
            .flatten()
            .unwrap_or(0),
        None => 0_u64,
    };
    if window_bytes > 1 << MAX_ZSTD_WINDOW_LOG {
        let cause = "its zstd window is over 128 MiB; decompress it with `zstd -d --long=31` first";
        return Err(OpenError::Unreadable(cause.into()));
    }
    Ok(())
}
