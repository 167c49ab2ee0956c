//! Builds a column of text from views into buffers that the caller keeps.
//!
//! Arrow's builder copies every string. Here equal strings share one copy, and a part of a string none.

use datafusion::arrow::array::{NullBufferBuilder, StringViewArray};
use datafusion::arrow::buffer::Buffer;

/// A view holds this much itself, and names no buffer then.
pub const MAX_INLINE_BYTES: usize = 12;

pub struct TextViews {
    views: Vec<u128>,
    /// Reaches only to the last null, so that other rows cost nothing.
    nulls: NullBufferBuilder,
}

impl TextViews {
    pub fn with_capacity(rows: usize) -> Self {
        Self {
            views: Vec::with_capacity(rows),
            nulls: NullBufferBuilder::new(rows),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, view: Option<u128>) {
        if view.is_none() {
            self.catch_up();
            self.nulls.append_null();
        }
        self.views.push(view.unwrap_or_default());
    }

    fn catch_up(&mut self) {
        self.nulls
            .append_n_non_nulls(self.views.len() - self.nulls.len());
    }

    /// # Safety
    ///
    /// Each view is that of valid UTF-8, at the place in `buffers` that it names.
    pub unsafe fn finish(mut self, buffers: Vec<Buffer>) -> StringViewArray {
        self.catch_up();
        // SAFETY: the caller vouches for the views, and there are as many null flags.
        unsafe {
            StringViewArray::new_unchecked(self.views.into(), buffers.into(), self.nulls.finish())
        }
    }
}

/// Arrow's `make_view`, but inlined and without a jump on each length. `start` is the text as
/// [`padded`](crate::lanes::padded) gives it.
#[inline(always)]
pub fn view_of(start: u128, length: usize, buffer: u32, offset: u32) -> u128 {
    let inline = start << 32 | length as u128;
    match length <= MAX_INLINE_BYTES {
        true => inline,
        false => u128::from(inline as u64) | u128::from(buffer) << 64 | u128::from(offset) << 96,
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::make_view;

    use super::*;
    use crate::lanes::padded;

    #[test]
    fn views_are_those_of_arrow() {
        let text = b"abcdefghijklmnopqrstuvwxyz";
        for text in (0..text.len()).map(|length| &text[..length]) {
            assert_eq!(
                view_of(padded(text), text.len(), 3, 70_000),
                make_view(text, 3, 70_000)
            );
        }
    }
}
