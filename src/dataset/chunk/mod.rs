//! Encodes a column of text, integers, times or flags as one Parquet column chunk.
//!
//! Link tables are long runs of one value (a page's URL, its time) beside columns that never repeat.
//! The stock writer hashes every value of both, and sets zstd up anew for each chunk. This one takes
//! a run at a time, and gives up the dictionary as soon as it does not pay. Pages and metadata are
//! the library's.

mod bounds;
mod dictionary;
mod hybrid;
mod values;

use std::cell::RefCell;

use bytes::Bytes;
use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::parquet::basic::{Compression, Encoding};
use datafusion::parquet::column::page::{CompressedPage, Page, PageWriter};
use datafusion::parquet::column::writer::ColumnCloseResult;
use datafusion::parquet::errors::{ParquetError, Result};
use datafusion::parquet::file::metadata::ColumnChunkMetaData;
use datafusion::parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use datafusion::parquet::schema::types::ColumnDescPtr;

pub use bounds::MAX_BOUND_BYTES;
pub use values::Storage;

thread_local! {
    static COMPRESSOR: RefCell<zstd::bulk::Compressor<'static>> = RefCell::new(zstd::bulk::Compressor::new(1).expect("a valid level"));
}

/// The chunk that holds `parts` end to end, and what a row group needs to take it in.
///
/// Text without a dictionary gets min and max statistics only if `is_sort_key`.
pub fn encode(
    column: ColumnDescPtr,
    storage: Storage,
    parts: &[ArrayRef],
    compression: Compression,
    is_sort_key: bool,
) -> Result<(Bytes, ColumnCloseResult)> {
    let rows: usize = parts.iter().map(|part| part.len()).sum();
    let nulls: usize = parts.iter().map(|part| part.null_count()).sum();
    let mut data = Vec::new();
    if column.max_def_level() > 0 {
        hybrid::write_validity(parts, rows, nulls, &mut data);
    } else if nulls > 0 {
        return Err(ParquetError::General(format!(
            "the column {} has a NULL, and its type forbids that",
            column.name()
        )));
    }
    let values = storage.write(parts, nulls as u64, is_sort_key, &mut data)?;

    let mut sink = TrackedWrite::new(Vec::new());
    let mut pages = SerializedPageWriter::new(&mut sink);
    let mut metadata = ColumnChunkMetaData::builder(column).set_compression(compression);
    let (mut plain_bytes, mut encodings) = (0, vec![Encoding::RLE, Encoding::PLAIN]);
    if let Some((entries, num_values)) = values.dictionary {
        let page = Page::DictionaryPage {
            buf: compress(&entries, compression)?,
            num_values,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        let written = pages.write_page(CompressedPage::new(page, entries.len()))?;
        plain_bytes += written.uncompressed_size;
        metadata = metadata.set_dictionary_page_offset(Some(0));
        encodings.push(Encoding::RLE_DICTIONARY);
    }
    let page = Page::DataPage {
        buf: compress(&data, compression)?,
        num_values: rows as u32,
        encoding: *encodings.last().expect("not empty"),
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    let written = pages.write_page(CompressedPage::new(page, data.len()))?;
    let chunk = Bytes::from(sink.into_inner()?);

    let metadata = metadata
        .set_encodings(encodings)
        .set_num_values(rows as i64)
        .set_data_page_offset(written.offset as i64)
        .set_total_compressed_size(chunk.len() as i64)
        .set_total_uncompressed_size((plain_bytes + written.uncompressed_size) as i64)
        .set_statistics(values.statistics)
        .build()?;
    let close = ColumnCloseResult {
        bytes_written: chunk.len() as u64,
        rows_written: rows as u64,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Ok((chunk, close))
}

fn compress(page: &[u8], compression: Compression) -> Result<Bytes> {
    if compression == Compression::UNCOMPRESSED {
        return Ok(Bytes::copy_from_slice(page));
    }
    Ok(COMPRESSOR
        .with_borrow_mut(|compressor| compressor.compress(page))?
        .into())
}
