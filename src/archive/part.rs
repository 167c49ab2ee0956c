//! One run of records, a file or a zip entry, recognised by its content.
//!
//! An intact one costs a single small read, unless it is zstd, which decodes only in whole blocks.

use std::sync::Arc;

use super::members::decoder::{Codec, State};
use super::members::dictionary::{check_window, zstd_codec};
use super::members::{MemberStream, search};
use super::plain::{PlainStream, follows_line_end};
use super::source::{Window, read_range};
use super::stream::Stream;
use super::{ByteSource, Format, OpenError};
use crate::magic::GZIP_MAGIC;

pub(super) const OPENING_BYTES: usize = 4 << 10;
/// How far to look for a record when a file does not open with one.
pub(super) const SEARCH_BYTES: usize = 16 << 20;

/// A source that is known to hold records, and how they are stored.
#[derive(Clone)]
pub(super) struct Part {
    pub source: Arc<dyn ByteSource>,
    /// Its name, if it lies in a zip file.
    pub entry: Option<Arc<str>>,
    pub codec: Option<Codec>,
    pub format: Format,
}

impl Part {
    /// Works out how `source` is stored, given its `opening`. If that is damaged, it looks
    /// through the first `search_bytes`.
    pub fn open(
        source: Arc<dyn ByteSource>,
        opening: &[u8],
        search_bytes: usize,
    ) -> Result<Self, OpenError> {
        if opening.is_empty() {
            return Err(OpenError::Empty);
        }
        let codec = codec_of(&*source, opening)?;
        let at_start = match &codec {
            None => Format::at_start(opening),
            Some(Codec::Gzip) => search::format_at_start(&mut Codec::Gzip.decoder(), opening),
            Some(zstd @ Codec::Zstd(dictionary)) => {
                let stored = read_range(&*source, 0, dictionary.len() + 2 * zstd.opening_bytes())?;
                search::format_at_start(&mut zstd.decoder(), &stored)
            }
        };
        let (codec, format) = match at_start {
            Some(format) => (codec, format),
            None => search_layout(&source, &read_range(&*source, 0, search_bytes)?, codec)?,
        };
        Ok(Self {
            source,
            entry: None,
            codec,
            format,
        })
    }

    pub fn stream(&self) -> Box<dyn Stream> {
        let (window, entry) = (Window::new(self.source.clone()), self.entry.clone());
        match &self.codec {
            None => Box::new(PlainStream::new(window, self.format, entry)),
            Some(codec) => Box::new(MemberStream::new(window, codec.clone(), self.format, entry)),
        }
    }
}

/// The compression that `opening`, the start of `source`, announces.
pub(super) fn codec_of(
    source: &dyn ByteSource,
    opening: &[u8],
) -> Result<Option<Codec>, OpenError> {
    if opening.starts_with(GZIP_MAGIC) {
        return Ok(Some(Codec::Gzip));
    }
    zstd_codec(source, opening)
}

/// Any kind of file can hold another's records verbatim, so the stronger signs go first.
fn search_layout(
    source: &Arc<dyn ByteSource>,
    stored: &[u8],
    announced: Option<Codec>,
) -> Result<(Option<Codec>, Format), OpenError> {
    if let Some(codec) = &announced {
        let (decoded, state) = codec.decoder().decode_start(stored, SEARCH_BYTES);
        if decoded.is_empty() && state == State::Intact {
            return Err(OpenError::Empty);
        }
        if let Some(format) = Format::first_in(&decoded, |_| true) {
            return Ok((announced, format));
        }
    }
    let is_on_new_line =
        |start| announced.is_none() && (start == 0 || follows_line_end(stored, start));
    let plain = Format::first_in(stored, is_on_new_line);
    let plain_start = plain.and_then(|format| format.find_record_where(stored, is_on_new_line));
    let codecs = announced.map_or_else(
        || vec![Codec::Gzip, Codec::Zstd(Arc::default())],
        |codec| vec![codec],
    );
    let members = codecs.into_iter().filter_map(|codec| {
        let before_plain = &stored[..plain_start.unwrap_or(stored.len())];
        let (start, format) =
            search::find_record_member(&codec, &mut codec.decoder(), before_plain)?;
        Some((start as u64, codec, format))
    });
    if let Some((start, codec, format)) = members.min_by_key(|(start, ..)| *start)
        && (plain.is_none()
            || search::members_run_on(&mut Window::new(source.clone()), &codec, format, start)?)
    {
        return Ok((Some(codec), format));
    }
    check_window(stored)?;
    let format = plain.or_else(|| Format::first_in(stored, |_| true));
    Ok((None, format.ok_or(OpenError::NotAnArchive)?))
}
