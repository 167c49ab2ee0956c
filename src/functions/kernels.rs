//! Column-at-a-time forms of the URL functions, shared by SQL and by the archive scan.

use std::borrow::Cow;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayBuilder, ArrayRef, ByteView, ListArray, ListBuilder, StringViewArray,
    StringViewBuilder,
};
use datafusion::arrow::buffer::{Buffer, OffsetBuffer};
use datafusion::arrow::compute::interleave;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::error::Result;

use crate::lanes::padded;
use crate::text_views::{TextViews, view_of};
use crate::urls;

pub fn hosts(urls: &StringViewArray) -> StringViewArray {
    map_part(urls, urls::host)
}

pub fn domains(hosts: &StringViewArray) -> StringViewArray {
    map_part(hosts, |host| Some(urls::domain(host).into()))
}

/// Maps each string to what is mostly a part of it. Such parts are not copied, and a run of equal
/// strings, as sorted and dictionary-encoded columns have them, is mapped once.
pub fn map_part(
    column: &StringViewArray,
    part_of: impl Fn(&str) -> Option<Cow<'_, str>>,
) -> StringViewArray {
    let mut buffers = column.data_buffers().to_vec();
    let mut copies: Vec<u8> = Vec::new();
    let mut views = TextViews::with_capacity(column.len());
    let mut previous: Option<(u128, &str, Option<u128>)> = None;
    for (whole, &whole_view) in column.iter().zip(column.views()) {
        views.push(whole.and_then(|whole| {
            if let Some((known_view, known, view)) = previous
                && (known_view == whole_view || known == whole)
            {
                return view;
            }
            let view = part_of(whole).map(|part| {
                let (buffer, offset) = if let Some(range) = whole.substr_range(&part) {
                    // For a string short enough to be inline both numbers are meaningless, and unused.
                    let place = ByteView::from(whole_view);
                    (
                        place.buffer_index,
                        place.offset.wrapping_add(range.start as u32),
                    )
                } else {
                    let offset = u32::try_from(copies.len()).expect("a batch is below 4 GiB");
                    copies.extend_from_slice(part.as_bytes());
                    (buffers.len() as u32, offset)
                };
                view_of(padded(part.as_bytes()), part.len(), buffer, offset)
            });
            previous = Some((whole_view, whole, view));
            view
        }));
    }
    buffers.push(Buffer::from_vec(copies));
    // SAFETY: each view was made from a `str`, and points to where that `str` lies in these buffers.
    unsafe { views.finish(buffers) }
}

pub fn map_text(
    column: &StringViewArray,
    map: impl Fn(&str) -> Option<String>,
) -> Result<ArrayRef> {
    Ok(Arc::new(
        column
            .iter()
            .map(|text| map(text?))
            .collect::<StringViewArray>(),
    ))
}

/// Parses a base once for all the rows in a run that has it, as the links of a page do.
#[derive(Default)]
pub struct Bases<'a>(Option<(&'a str, urls::Base)>);

impl<'a> Bases<'a> {
    pub fn parse(&mut self, text: &'a str) -> &urls::Base {
        self.0.take_if(|(known, _)| *known != text);
        &self
            .0
            .get_or_insert_with(|| (text, urls::Base::new(text)))
            .1
    }
}

/// An 84-bit hash as twelve ASCII characters, which is the most that a view holds without a buffer.
pub fn short_key(text: &str) -> String {
    let hash = xxhash_rust::xxh3::xxh3_128(text.as_bytes()).to_le_bytes();
    hash[..12]
        .iter()
        .map(|byte| char::from(byte & 0x7f))
        .collect()
}

pub fn text_list() -> DataType {
    DataType::new_list(DataType::Utf8View, true)
}

/// For a `mailto:` URL one URL an address, and for any other the URL itself.
pub fn addresses(targets: &StringViewArray) -> Result<ArrayRef> {
    let mut addresses = StringViewBuilder::new();
    let mut lengths = Vec::with_capacity(targets.len());
    // Pairs of (0 for a target or 1 for an address, its row).
    let mut picks = Vec::with_capacity(targets.len());
    for (row, target) in targets.iter().enumerate() {
        let before = picks.len();
        match target.and_then(urls::mailto_targets) {
            None => picks.push((0, row)),
            Some(found) => found.into_iter().for_each(|address| {
                picks.push((1, addresses.len()));
                addresses.append_value(address);
            }),
        }
        lengths.push(picks.len() - before);
    }
    let values = match addresses.is_empty() && picks.len() == targets.len() {
        true => Arc::new(targets.clone()),
        false => interleave(&[targets, &addresses.finish()], &picks)?,
    };
    Ok(lists(values, lengths))
}

/// Cuts `values` into lists of these lengths.
pub fn lists(values: ArrayRef, lengths: impl IntoIterator<Item = usize>) -> ArrayRef {
    let item = Arc::new(Field::new_list_field(values.data_type().clone(), true));
    Arc::new(ListArray::new(
        item,
        OffsetBuffer::from_lengths(lengths),
        values,
        None,
    ))
}

/// Builds a column of type `text_list`.
#[derive(Default)]
pub struct TextLists(ListBuilder<StringViewBuilder>);

impl TextLists {
    pub fn push(&mut self, list: Option<Vec<String>>) {
        self.0
            .append_option(list.map(|texts| texts.into_iter().map(Some)));
    }

    pub fn finish(mut self) -> ArrayRef {
        Arc::new(self.0.finish())
    }
}
