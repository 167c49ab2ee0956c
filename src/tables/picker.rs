//! The way back from a row of `pages` to the record that it came from.

use std::io;
use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::datatypes::Int64Type;

use super::columns::text_at;
use super::page_list::{Lines, PageList};
use super::pages::input_of_page;
use crate::Limits;
use crate::archive::{self, Archive, ByteSource, Catch, OpenError, OwnedRecord, Position};
use crate::capture::Content;
use crate::storage::Fingerprint;

/// Where a capture's record is.
#[derive(Clone, Debug)]
pub struct RecordPlace {
    pub input: Fingerprint,
    /// Where that input was when it was read.
    pub filename: String,
    pub position: Position,
}

impl RecordPlace {
    /// From the `warc_*` columns, which are about the capture `page_id`.
    pub fn of_row(page_id: &str, rows: &RecordBatch, row: usize) -> Self {
        let text = |name| text_at(rows, name, row);
        let number = |name| {
            let column = rows[name].as_primitive::<Int64Type>();
            column.is_valid(row).then(|| column.value(row) as u64)
        };
        Self {
            input: input_of_page(page_id).into(),
            filename: text("warc_filename").unwrap_or_default().into(),
            position: Position {
                entry: text("warc_entry").map(Into::into),
                offset: number("warc_record_offset").unwrap_or_default(),
                inner_offset: number("warc_inner_offset"),
                length: number("warc_record_length").unwrap_or_default(),
            },
        }
    }
}

/// Reads single records of one input, best in file order. Its calls block.
pub struct Picker {
    format: Format,
    limits: Limits,
}

enum Format {
    Archive(Box<archive::Picker>),
    PageList(Lines),
}

impl Picker {
    pub fn open(source: Arc<dyn ByteSource>, limits: Limits) -> Result<Self, OpenError> {
        let format = match Archive::open(Arc::clone(&source)) {
            Err(OpenError::NotAnArchive) => Format::PageList(
                PageList::open(&source)?
                    .ok_or(OpenError::NotAnArchive)?
                    .lines(limits)?,
            ),
            archive => Format::Archive(archive::Picker::new(archive?, limits).into()),
        };
        Ok(Self { format, limits })
    }

    pub fn pick(&mut self, position: Position) -> io::Result<Option<OwnedRecord>> {
        let mut catch = Catch::new(position, Content::max_block_bytes(self.limits));
        match &mut self.format {
            Format::Archive(archive) => archive.pick(&mut catch)?,
            Format::PageList(lines) => {
                lines.skip_to(catch.position.offset)?;
                lines.read_into(&mut catch)?;
            }
        }
        Ok(catch.found)
    }
}
