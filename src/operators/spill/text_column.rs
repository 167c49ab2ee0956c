//! Builds a string column from spilled bytes, which are validated since a disk can corrupt them.
//!
//! Strings that are not inline are contiguous in one buffer. If the buffer is UTF-8 and each of them
//! starts at a character boundary, each is UTF-8: so one SIMD pass validates them all.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::buffer::Buffer;
use datafusion::common::exec_err;
use datafusion::error::Result;

use crate::lanes::{LANES, padded};
use crate::text_views::{MAX_INLINE_BYTES, TextViews, view_of};

const NON_ASCII_BITS: u128 = u128::from_le_bytes([0x80; LANES]);

/// Consecutive equal strings share one copy.
pub struct TextColumn<'a> {
    views: TextViews,
    data: Vec<u8>,
    previous: (&'a [u8], u128),
    /// Whether all inline strings are UTF-8, and all others start at a character boundary.
    are_prefixes_valid: bool,
}

impl<'a> TextColumn<'a> {
    pub fn new(row_count: usize) -> Self {
        Self {
            views: TextViews::with_capacity(row_count),
            data: Vec::new(),
            previous: (&[], 0),
            are_prefixes_valid: true,
        }
    }

    /// `raise` has been added to each byte of `packed`.
    #[inline(always)]
    pub fn push(&mut self, packed: Option<&'a [u8]>, raise: u8) {
        let Some(packed) = packed else {
            return self.views.push(None);
        };
        let is_inline = packed.len() <= MAX_INLINE_BYTES;
        if !is_inline && packed == self.previous.0 {
            return self.views.push(Some(self.previous.1));
        }
        let prefix = padded(packed)
            .to_le_bytes()
            .map(|byte| byte.saturating_sub(raise));
        let prefix = u128::from_le_bytes(prefix);
        if prefix & NON_ASCII_BITS != 0 {
            self.are_prefixes_valid &= is_prefix_valid(prefix, is_inline);
        }
        let view = view_of(prefix, packed.len(), 0, self.data.len() as u32);
        if !is_inline {
            extend_shifted(&mut self.data, packed, raise.wrapping_neg());
            self.previous = (packed, view);
        }
        self.views.push(Some(view));
    }

    pub fn finish(self) -> Result<ArrayRef> {
        if u32::try_from(self.data.len()).is_err() {
            return exec_err!("a spilled batch has more than 4 GiB of strings in one column");
        }
        if !self.are_prefixes_valid || simdutf8::basic::from_utf8(&self.data).is_err() {
            return exec_err!(
                "spilled rows are corrupt (invalid UTF-8); check the disk of --temp-dir and run the command again"
            );
        }
        // SAFETY: inline strings are validated. The others partition `data`, which is validated, at
        // character boundaries, and their offsets and lengths fit in 32 bits.
        let column = unsafe { self.views.finish(vec![Buffer::from_vec(self.data)]) };
        Ok(Arc::new(column))
    }
}

/// `prefix` is the first 16 bytes of a string, padded with zeros.
fn is_prefix_valid(prefix: u128, is_inline: bool) -> bool {
    let bytes = prefix.to_le_bytes();
    if is_inline {
        str::from_utf8(&bytes).is_ok()
    } else {
        // Continuation bytes are 0b10xxxxxx.
        bytes[0] >> 6 != 0b10
    }
}

/// Appends `bytes` with `shift` added to each.
#[inline]
pub fn extend_shifted(out: &mut Vec<u8>, bytes: &[u8], shift: u8) {
    // Whole vectors only, the last one overlapping: a byte-wise tail would cost more than the rest.
    let shifted = |chunk: &[u8; LANES]| chunk.map(|byte| byte.wrapping_add(shift));
    let end = out.len() + bytes.len();
    let Some(last) = bytes.last_chunk() else {
        out.extend_from_slice(&shifted(&padded(bytes).to_le_bytes()));
        return out.truncate(end);
    };
    for chunk in bytes.as_chunks().0 {
        out.extend_from_slice(&shifted(chunk));
    }
    out.truncate(end - LANES);
    out.extend_from_slice(&shifted(last));
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::AsArray;

    use super::*;

    /// Covers inline strings, and a character that is split between two strings in the buffer.
    #[test]
    fn finish_accepts_a_split_string_only_at_character_boundaries() {
        let text = "aé€😀".repeat(4);
        for raise in [0, 1] {
            let packed = Vec::from_iter(text.bytes().map(|byte| byte + raise));
            for offset in 0..=text.len() {
                let mut column = TextColumn::new(2);
                column.push(Some(&packed[..offset]), raise);
                column.push(Some(&packed[offset..]), raise);
                let column = column.finish().ok();
                let actual = column.as_ref().map(|column| {
                    let column = column.as_string_view();
                    (column.value(0), column.value(1))
                });
                assert_eq!(actual, text.split_at_checked(offset), "offset {offset}");
            }
        }
    }
}
