//! Assembles encoded row groups into the bytes of one Parquet file.
//!
//! The library's `SerializedFileWriter` gives all row groups the same `sorting_columns`. Here each
//! declares the keys that its rows are sorted by.

use std::io::Write;
use std::sync::Arc;

use datafusion::parquet::arrow::{ARROW_SCHEMA_META_KEY, encode_arrow_schema};
use datafusion::parquet::errors::Result;
use datafusion::parquet::file::metadata::{
    FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use datafusion::parquet::file::properties::DEFAULT_CREATED_BY;
use datafusion::parquet::file::writer::{SerializedRowGroupWriter, TrackedWrite};

use super::row_group::{Chunk, EncodedGroup, Encoder};
use super::stored_types;

const MAGIC: &[u8] = b"PAR1";

pub struct ParquetFile {
    encoder: Arc<Encoder>,
    buffer: TrackedWrite<Vec<u8>>,
    row_groups: Vec<RowGroupMetaData>,
    /// The number of leading keys by which all rows of the file are sorted.
    sorted_key_count: usize,
}

impl ParquetFile {
    /// Starts a file for the row groups of `encoder`.
    pub fn new(encoder: &Arc<Encoder>) -> Result<Self> {
        let mut buffer = TrackedWrite::new(Vec::new());
        buffer.write_all(MAGIC)?;
        Ok(Self {
            encoder: Arc::clone(encoder),
            buffer,
            row_groups: Vec::new(),
            sorted_key_count: 0,
        })
    }

    /// Returns the size of the file so far, including the bytes that were taken.
    pub fn byte_count(&self) -> usize {
        self.buffer.bytes_written()
    }

    pub fn row_count(&self) -> i64 {
        self.row_groups.iter().map(RowGroupMetaData::num_rows).sum()
    }

    pub fn row_group_count(&self) -> usize {
        self.row_groups.len()
    }

    pub fn append(&mut self, group: EncodedGroup) -> Result<&RowGroupMetaData> {
        let mut writer = SerializedRowGroupWriter::new(
            Arc::clone(&self.encoder.descriptor),
            Arc::clone(&self.encoder.properties),
            &mut self.buffer,
            self.row_groups.len() as i32,
            None,
        );
        for chunk in group.chunks {
            match chunk {
                Chunk::Own(bytes, close) => writer.append_column(&bytes, close)?,
                Chunk::Stock(chunk) => chunk.append_to_row_group(&mut writer)?,
            }
        }
        let metadata = Arc::unwrap_or_clone(writer.close()?);
        self.sorted_key_count = if self.row_groups.is_empty() {
            group.sorted_key_count
        } else {
            (self.sorted_key_count)
                .min(group.sorted_key_count)
                .min(group.boundary_key_count)
        };
        let metadata = self.declare_order(metadata, group.sorted_key_count)?;
        Ok(self.row_groups.push_mut(metadata))
    }

    /// Writes the footer. No row group may follow.
    pub fn write_footer(&mut self) -> Result<()> {
        let mut row_groups = self.row_groups.clone();
        // DataFusion takes the first row group's `sorting_columns` as the order of the whole file.
        if let Some(first) = row_groups.first_mut() {
            *first = self.declare_order(first.clone(), self.sorted_key_count)?;
        }
        let schema_hint = stored_types::create_schema_hint(&self.encoder.schema)
            .map(|hint| KeyValue::new(ARROW_SCHEMA_META_KEY.into(), encode_arrow_schema(&hint)));
        let file = FileMetaData::new(
            self.encoder.properties.writer_version().as_num(),
            self.row_count(),
            Some(DEFAULT_CREATED_BY.into()),
            schema_hint.map(|hint| vec![hint]),
            Arc::clone(&self.encoder.descriptor),
            None,
        );
        let metadata = ParquetMetaData::new(file, row_groups);
        // With no page index, the footer holds no offset that depends on its own position.
        ParquetMetaDataWriter::new(&mut self.buffer, &metadata).finish()
    }

    /// Returns the bytes that were written since the last call.
    pub fn take_bytes(&mut self) -> Result<Vec<u8>> {
        self.buffer.flush()?;
        Ok(std::mem::take(self.buffer.inner_mut()))
    }

    fn declare_order(&self, group: RowGroupMetaData, key_count: usize) -> Result<RowGroupMetaData> {
        let Encoder {
            sort_order,
            descriptor,
            ..
        } = &*self.encoder;
        group
            .into_builder()
            .set_sorting_columns(sort_order.to_sorting_columns(key_count, descriptor))
            .build()
    }
}
