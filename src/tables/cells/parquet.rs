//! Tables as Parquet. Cells of any plain type are read as text.

use std::io::{self, BufReader};
use std::ops::ControlFlow;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{Array, AsArray, RecordBatch, StringViewArray};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::DataType;
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use datafusion::parquet::errors::Result;
use datafusion::parquet::file::reader::{ChunkReader, Length};

use super::{Layout, Names, RowPlace, layout};
use crate::archive::ByteSource;
use crate::storage::text::SourceReader;

pub struct Table {
    builder: Box<ParquetRecordBatchReaderBuilder<File>>,
    pub layout: Layout,
    size: u64,
}

pub fn is_parquet(source: &Arc<dyn ByteSource>) -> io::Result<bool> {
    let file = File(Arc::clone(source));
    Ok(file.len() >= 4 && file.get_bytes(0, 4)? == "PAR1")
}

impl Table {
    pub fn open(source: &Arc<dyn ByteSource>, names: Names) -> io::Result<Option<Self>> {
        if !is_parquet(source)? {
            return Ok(None);
        }
        let file = File(Arc::clone(source));
        let builder = Box::new(ParquetRecordBatchReaderBuilder::try_new(file)?);
        let layout = layout(
            names,
            builder
                .schema()
                .fields()
                .iter()
                .map(|field| field.name().as_str()),
        );
        Ok(layout.map(|layout| Self {
            builder,
            layout,
            size: source.size(),
        }))
    }

    /// A row's offset is only its share of the file.
    pub fn read(
        self,
        mut visit: impl FnMut(Option<[&str; 3]>, &RowPlace) -> io::Result<ControlFlow<()>>,
    ) -> io::Result<()> {
        let wanted = self.layout;
        let names = wanted.map(|column| Some(self.builder.schema().field(column?).name().clone()));
        let mask =
            ProjectionMask::roots(self.builder.parquet_schema(), wanted.into_iter().flatten());
        let total_rows = self.builder.metadata().file_metadata().num_rows().max(1) as f64;
        let mut place = RowPlace {
            number: 0,
            offset: 0,
            bytes: 0,
        };
        for batch in self
            .builder
            .with_projection(mask)
            .with_batch_size(8192)
            .build()?
        {
            let batch = batch.map_err(io::Error::other)?;
            let [first, second, third] = names
                .each_ref()
                .map(|name| text_column(&batch, name.as_deref()));
            for ((first, second), third) in first?.iter().zip(&second?).zip(&third?) {
                place.number += 1;
                if visit(
                    Some([first, second, third].map(Option::unwrap_or_default)),
                    &place,
                )?
                .is_break()
                {
                    return Ok(());
                }
            }
            place.offset = (place.number as f64 / total_rows * self.size as f64) as u64;
        }
        Ok(())
    }
}

fn text_column(batch: &RecordBatch, name: Option<&str>) -> io::Result<StringViewArray> {
    let Some(name) = name else {
        return Ok(StringViewArray::new_null(batch.num_rows()));
    };
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let column = Some(&batch[name]).filter(|column| !column.data_type().is_nested());
    let text =
        column.and_then(|column| cast_with_options(column, &DataType::Utf8View, &strict).ok());
    Ok(text
        .ok_or_else(|| io::Error::other(format!("the column {name} is not text")))?
        .as_string_view()
        .clone())
}

struct File(Arc<dyn ByteSource>);

impl Length for File {
    fn len(&self) -> u64 {
        self.0.size()
    }
}

impl ChunkReader for File {
    type T = BufReader<SourceReader>;

    fn get_read(&self, offset: u64) -> Result<Self::T> {
        Ok(BufReader::new(SourceReader {
            source: Arc::clone(&self.0),
            offset,
        }))
    }

    fn get_bytes(&self, offset: u64, length: usize) -> Result<Bytes> {
        // A damaged file may claim any length.
        if offset.saturating_add(length as u64) > self.len() {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let mut bytes = vec![0; length];
        self.0.read_at(offset, &mut bytes)?;
        Ok(bytes.into())
    }
}
