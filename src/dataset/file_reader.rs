//! Reads one Parquet file of a dataset from its first row to its last, without a query engine.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::parquet::arrow::arrow_reader::ArrowReaderOptions;
use datafusion::parquet::arrow::async_reader::{AsyncFileReader, ParquetRecordBatchStreamBuilder};
use datafusion::parquet::errors::{ParquetError, Result as ParquetResult};
use datafusion::parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use futures::future::BoxFuture;
use futures::{FutureExt, Stream, StreamExt};

use super::head::damaged;
use crate::storage::Object;
use crate::{Error, Result};

const BATCH_ROWS: usize = 4096;

pub struct FileReader {
    file: Object,
    builder: ParquetRecordBatchStreamBuilder<ByteRanges>,
}

impl FileReader {
    /// Reads the footer of the file at `path`, which has `size` bytes.
    pub async fn open(root: &Object, path: &str, size: u64) -> Result<Self> {
        let file = root.join(path);
        let ranges = ByteRanges {
            file: file.clone(),
            size,
        };
        let builder = ParquetRecordBatchStreamBuilder::new(ranges).await;
        let builder = builder.map_err(|error| describe_error(&file, error))?;
        Ok(Self { file, builder })
    }

    pub fn schema(&self) -> &SchemaRef {
        self.builder.schema()
    }

    pub fn row_count(&self) -> u64 {
        self.builder.metadata().file_metadata().num_rows() as u64
    }

    /// Returns the rows with the columns of `schema`. A column that the file lacks is NULL.
    pub fn read_rows(
        self,
        schema: SchemaRef,
    ) -> Result<impl Stream<Item = Result<RecordBatch>> + Send + Unpin + use<>> {
        let batches = self.builder.with_batch_size(BATCH_ROWS).build()?;
        Ok(batches.map(move |batch| {
            conform_batch(
                &batch.map_err(|error| describe_error(&self.file, error))?,
                &schema,
            )
        }))
    }
}

fn conform_batch(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let get_column = |field: &FieldRef| match batch.column_by_name(field.name()) {
        Some(column) => cast(column, field.data_type()),
        None => Ok(new_null_array(field.data_type(), batch.num_rows())),
    };
    let columns = schema
        .fields()
        .iter()
        .map(get_column)
        .collect::<Result<_, _>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        Arc::clone(schema),
        columns,
        &options,
    )?)
}

/// Keeps a failure of the store apart from corruption of the file.
fn describe_error(file: &Object, error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) => cause
            .downcast()
            .map_or_else(|cause| damaged(file, cause), |error| *error),
        error => damaged(file, error),
    }
}

struct ByteRanges {
    file: Object,
    size: u64,
}

impl AsyncFileReader for ByteRanges {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        let read = self.file.read_range(range);
        read.map(|bytes| bytes.map_err(|error| ParquetError::External(error.into())))
            .boxed()
    }

    /// The columns of a row group are adjacent, so one request reads them all.
    fn get_byte_ranges(
        &mut self,
        ranges: Vec<Range<u64>>,
    ) -> BoxFuture<'_, ParquetResult<Vec<Bytes>>> {
        let file = &self.file;
        let read = async move {
            let bytes =
                object_store::coalesce_ranges(&ranges, |range| file.read_range(range), 0).await;
            bytes.map_err(|error| ParquetError::External(error.into()))
        };
        read.boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, ParquetResult<Arc<ParquetMetaData>>> {
        let size = self.size;
        let load = ParquetMetaDataReader::new().load_and_finish(self, size);
        load.map(|metadata| metadata.map(Arc::new)).boxed()
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::{ArrayRef, Int64Array, StringArray, StringViewArray};

    use super::*;

    #[test]
    fn conform_batch_matches_columns_by_name_and_fills_new_ones_with_null() {
        let old_columns: [(_, ArrayRef); 2] = [
            ("count", Arc::new(Int64Array::from(vec![1, 2]))),
            ("url", Arc::new(StringArray::from(vec!["a", "b"]))),
        ];
        let new_columns: [(_, ArrayRef); 3] = [
            ("url", Arc::new(StringViewArray::from(vec!["a", "b"]))),
            (
                "region",
                Arc::new(StringViewArray::from(vec![None::<&str>; 2])),
            ),
            ("count", Arc::new(Int64Array::from(vec![1, 2]))),
        ];
        let old = RecordBatch::try_from_iter(old_columns).unwrap();
        let expected = RecordBatch::try_from_iter(new_columns).unwrap();
        assert_eq!(conform_batch(&old, &expected.schema()).unwrap(), expected);
    }
}
