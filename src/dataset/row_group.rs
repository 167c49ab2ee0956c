//! One Parquet row group: encoded apart from its file, and decoded without the file's footer.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{FieldRef, Schema, SchemaRef};
use datafusion::parquet::arrow::ArrowSchemaConverter;
use datafusion::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use datafusion::parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves,
};
use datafusion::parquet::basic::{Compression, ZstdLevel};
use datafusion::parquet::column::writer::ColumnCloseResult;
use datafusion::parquet::errors::Result;
use datafusion::parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, RowGroupMetaData,
};
use datafusion::parquet::file::properties::{
    EnabledStatistics, WriterProperties, WriterPropertiesPtr,
};
use datafusion::parquet::file::writer::SerializedFileWriter;
use datafusion::parquet::schema::types::SchemaDescPtr;

use super::chunk::{self, Storage};
use super::head::damaged;
use super::index::Group;
use super::sort_order::SortOrder;
use crate::storage::Object;

pub fn zstd() -> Compression {
    Compression::ZSTD(ZstdLevel::default())
}

/// Turns batches into the column chunks of a row group.
pub struct Encoder {
    pub schema: SchemaRef,
    pub descriptor: SchemaDescPtr,
    pub properties: WriterPropertiesPtr,
    pub sort_order: SortOrder,
    compression: Compression,
    columns: Vec<ColumnEncoder>,
}

enum ColumnEncoder {
    Own(Storage),
    /// A nested column has several chunks.
    Stock(ArrowRowGroupWriterFactory),
}

pub enum Chunk {
    Own(Bytes, ColumnCloseResult),
    Stock(ArrowColumnChunk),
}

pub struct EncodedGroup {
    pub chunks: Vec<Chunk>,
    /// The number of leading sort keys by which its rows are sorted.
    pub sorted_key_count: usize,
    /// The number of leading sort keys by which its first row follows the previous row group.
    pub boundary_key_count: usize,
}

impl Encoder {
    pub fn new(schema: SchemaRef, compression: Compression, sort_order: SortOrder) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(compression)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_statistics_truncate_length(Some(chunk::MAX_BOUND_BYTES))
            .set_offset_index_disabled(true)
            .set_write_batch_size(8192);
        let properties = Arc::new(properties.build());
        let encoder = |field: &FieldRef| {
            if let Some(storage) = Storage::of(field.data_type()) {
                return Ok(ColumnEncoder::Own(storage));
            }
            let alone = Arc::new(Schema::new([Arc::clone(field)]));
            let root = ArrowSchemaConverter::new()
                .convert(&alone)?
                .root_schema_ptr();
            // The factory takes its settings from a file writer.
            let file = SerializedFileWriter::new(io::sink(), root, Arc::clone(&properties))?;
            ArrowRowGroupWriterFactory::try_new(&file, alone).map(ColumnEncoder::Stock)
        };
        Ok(Self {
            columns: schema.fields().iter().map(encoder).collect::<Result<_>>()?,
            descriptor: Arc::new(ArrowSchemaConverter::new().convert(&schema)?),
            schema,
            properties,
            sort_order,
            compression,
        })
    }

    /// Encodes `batches`, none of them empty. `previous_row` ends the previous row group, if any.
    pub fn encode(
        &self,
        batches: &[RecordBatch],
        previous_row: Option<RecordBatch>,
    ) -> crate::Result<EncodedGroup> {
        let first_row = batches.first().map(|batch| batch.slice(0, 1));
        let boundary = Vec::from_iter(previous_row.into_iter().chain(first_row));
        Ok(EncodedGroup {
            chunks: self.encode_columns(batches)?,
            sorted_key_count: self.sort_order.count_sorted_keys(batches)?,
            boundary_key_count: self.sort_order.count_sorted_keys(&boundary)?,
        })
    }

    fn encode_columns(&self, batches: &[RecordBatch]) -> Result<Vec<Chunk>> {
        let mut chunks = Vec::new();
        for (index, encoder) in self.columns.iter().enumerate() {
            let parts = batches.iter().map(|batch| Arc::clone(batch.column(index)));
            let parts: Vec<ArrayRef> = parts.collect();
            match encoder {
                ColumnEncoder::Own(storage) => {
                    let column = self.descriptor.column(chunks.len());
                    let is_sort_key = self.sort_order.contains_column(index);
                    let (bytes, close) =
                        chunk::encode(column, *storage, &parts, self.compression, is_sort_key)?;
                    chunks.push(Chunk::Own(bytes, close));
                }
                ColumnEncoder::Stock(factory) => {
                    let mut writers = factory.create_column_writers(0)?;
                    for part in &parts {
                        writers
                            .iter_mut()
                            .zip(compute_leaves(self.schema.field(index), part)?)
                            .try_for_each(|(writer, leaf)| writer.write(&leaf))?;
                    }
                    for writer in writers {
                        chunks.push(Chunk::Stock(writer.close()?));
                    }
                }
            }
        }
        Ok(chunks)
    }
}

/// Reads a run of the columns of a table with this schema, in one request.
pub async fn read(
    root: &Object,
    group: &Group,
    columns: Range<usize>,
    schema: &Schema,
) -> crate::Result<Vec<RecordBatch>> {
    let file = root.join(&group.file);
    let bytes = file.read_range(byte_range(group, &columns)).await?;
    let schema = Arc::new(schema.project(&Vec::from_iter(columns.clone()))?);
    decode(bytes, group, &columns, schema).map_err(|error| damaged(&file, error))
}

/// The bytes in its file of a run of a group's columns.
fn byte_range(group: &Group, columns: &Range<usize>) -> Range<u64> {
    let start_of = |column| group.offset + group.column_bytes.iter().take(column).sum::<u64>();
    start_of(columns.start)..start_of(columns.end)
}

/// Decodes the bytes at `byte_range`. `schema` has just those columns, each with one leaf.
fn decode(
    bytes: Bytes,
    group: &Group,
    columns: &Range<usize>,
    schema: SchemaRef,
) -> Result<Vec<RecordBatch>> {
    let descriptor = Arc::new(ArrowSchemaConverter::new().convert(&schema)?);
    let (mut chunks, mut offset) = (Vec::new(), 0);
    for (column, &size) in descriptor
        .columns()
        .iter()
        .zip(group.column_bytes.iter().skip(columns.start))
    {
        let chunk = ColumnChunkMetaData::builder(Arc::clone(column))
            .set_compression(zstd())
            .set_num_values(group.rows as i64)
            .set_data_page_offset(offset)
            .set_total_compressed_size(size as i64);
        chunks.push(chunk.build()?);
        offset += size as i64;
    }
    let rows = group.rows as i64;
    let row_group = RowGroupMetaData::builder(Arc::clone(&descriptor))
        .set_num_rows(rows)
        .set_column_metadata(chunks);
    let metadata = ParquetMetaData::new(
        FileMetaData::new(1, rows, None, None, descriptor, None),
        vec![row_group.build()?],
    );
    let metadata = ArrowReaderMetadata::try_new(
        Arc::new(metadata),
        ArrowReaderOptions::new().with_schema(schema),
    )?;
    let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, metadata)
        .with_batch_size(rows as usize);
    Ok(reader.build()?.collect::<Result<_, _>>()?)
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::{
        BooleanArray, Date32Array, Float64Array, Int64Array, StringViewArray,
        TimestampMicrosecondArray,
    };
    use datafusion::arrow::compute::concat_batches;
    use datafusion::parquet::arrow::ArrowWriter;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::dataset::parquet_file::ParquetFile;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        /// Few, many and only distinct values, in runs of all lengths, with and without nulls.
        #[test]
        fn the_stock_reader_reads_what_was_encoded(
            runs in prop::collection::vec((any::<u32>(), prop_oneof![9 => 1..2_usize, 1 => 1..40_usize]), 1..2500),
            variety in prop::sample::select(vec![1, 3, 300, u32::MAX]),
            max_run in prop::sample::select(vec![1, 40]),
            has_nulls: bool,
            compression in prop::sample::select(vec![zstd(), Compression::UNCOMPRESSED]),
            cut: prop::sample::Index,
        ) {
            let value = |seed: u32| (!has_nulls || !seed.is_multiple_of(5)).then_some(seed % variety);
            let values = Vec::from_iter(runs.iter().flat_map(|&(seed, length)| vec![value(seed); length.min(max_run)]));
            let signed = || values.iter().map(|value| value.map(|value| i64::from(value.cast_signed()) - 1));
            let text = |value: u32| format!("é{value}").repeat(value as usize % 7);
            let columns: [(_, ArrayRef); 6] = [
                ("number", Arc::new(Int64Array::from_iter(signed()))),
                ("time", Arc::new(TimestampMicrosecondArray::from_iter(signed()).with_timezone("UTC"))),
                ("date", Arc::new(Date32Array::from_iter(signed().map(|day| day.map(|day| day as i32))))),
                ("flag", Arc::new(BooleanArray::from_iter(values.iter().map(|value| value.map(|value| value % 2 == 1))))),
                ("stock", Arc::new(Float64Array::from_iter(values.iter().map(|value| value.map(f64::from))))),
                ("text", Arc::new(StringViewArray::from_iter(values.iter().map(|value| value.map(text))))),
            ];
            let batch = RecordBatch::try_from_iter(columns).unwrap();
            let cut = cut.index(batch.num_rows());
            let mut parts = vec![batch.slice(0, cut), batch.slice(cut, batch.num_rows() - cut)];
            parts.retain(|part| part.num_rows() > 0);

            let sort_order = SortOrder::parse("text", &batch.schema()).unwrap();
            let encoder = Arc::new(Encoder::new(batch.schema(), compression, sort_order).unwrap());
            let mut file = ParquetFile::new(&encoder).unwrap();
            let group = file.append(encoder.encode(&parts, None).unwrap()).unwrap().clone();
            file.write_footer().unwrap();
            let properties = WriterProperties::builder().set_statistics_truncate_length(None).build();
            let mut stock = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
            stock.write(&batch).unwrap();
            let stock = stock.close().unwrap();
            for (ours, stock) in group.columns().iter().zip(stock.row_group(0).columns()) {
                let [ours, stock] = [ours, stock].map(|column| column.statistics().unwrap());
                prop_assert_eq!(
                    (ours.min_bytes_opt(), ours.max_bytes_opt(), ours.null_count_opt()),
                    (stock.min_bytes_opt(), stock.max_bytes_opt(), stock.null_count_opt())
                );
            }

            let options = ArrowReaderOptions::new().with_schema(batch.schema());
            let reader = ParquetRecordBatchReaderBuilder::try_new_with_options(Bytes::from(file.take_bytes().unwrap()), options);
            let read: Vec<_> = reader.unwrap().build().unwrap().map(Result::unwrap).collect();
            prop_assert_eq!(concat_batches(&batch.schema(), &read).unwrap(), batch);
        }
    }
}
