//! Writes batches, in order, to Parquet files of bounded size. Row groups are encoded in parallel.
//!
//! A file appears under its name only when it is complete.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::parquet::arrow::encode_arrow_schema;
use datafusion::parquet::basic::Compression;
use futures::FutureExt;
use futures::future::BoxFuture;
use object_store::buffered::BufWriter;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::index::{Bounds, Group, IndexKey};
use super::parquet_file::ParquetFile;
use super::row_group::{self, EncodedGroup, Encoder};
use super::sort_order::SortOrder;
use super::{DataFile, layout};
use crate::operators::batches::value_bytes;
use crate::storage::Object;
use crate::tables::ArchiveTable;
use crate::{Result, task};

const FILE_BYTES: usize = 256 << 20;
/// Below this, setting up zstd for each column takes longer than writing and reading the rows.
const TINY_BYTES: usize = 64 << 10;

/// How a table is cut into row groups.
#[derive(Clone, Copy)]
struct Shape {
    group_rows: usize,
    /// Before encoding.
    group_bytes: usize,
    index: Option<IndexKey>,
}

impl Shape {
    fn of(table: &str) -> Self {
        // A lookup fetches whole groups, so those of indexed tables are small.
        let (group_rows, group_bytes) = match table {
            _ if IndexKey::of(table) == Some(IndexKey::Backlink) => (12 << 10, 3 << 20),
            // A search wants single rows from all over it.
            layout::SEARCH_PAGES => (1 << 10, 1 << 20),
            layout::PAGE_INDEX | layout::CONTENT_INDEX => (4 << 10, 2 << 20),
            // Its rows are narrow, and each group costs a compressor for each column.
            _ if table == ArchiveTable::Pageviews.name() => (32 << 10, 5 << 20),
            _ => (16 << 10, 5 << 20),
        };
        Self {
            group_rows,
            group_bytes,
            index: IndexKey::of(table),
        }
    }
}

pub struct TableWriter {
    root: Object,
    /// Whether `root` is itself the file, which then has no bound.
    is_single_file: bool,
    folder: String,
    id: String,
    next_number: u32,
    shape: Shape,
    encoder: Arc<Encoder>,
    /// The row group that is being filled, with its rows and bytes.
    filling: (Vec<RecordBatch>, usize, usize),
    /// The last row of the previous row group.
    previous_row: Option<RecordBatch>,
    encoding: VecDeque<BoxFuture<'static, Result<Encoded>>>,
    max_encoding: usize,
    file: Option<OpenFile>,
    written: Written,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Written {
    pub files: Vec<DataFile>,
    /// In Arrow's IPC form, as Base64.
    pub(super) schema: String,
    /// Only of an indexed table.
    pub(super) groups: Vec<Group>,
}

impl Written {
    /// Parts of one table, end to end.
    pub fn join(parts: impl IntoIterator<Item = Self>) -> Self {
        let append = |mut whole: Self, part: Self| {
            whole.files.extend(part.files);
            whole.groups.extend(part.groups);
            whole
        };
        parts.into_iter().reduce(append).unwrap_or_default()
    }
}

struct Encoded {
    group: EncodedGroup,
    bounds: Option<Bounds>,
}

struct OpenFile {
    path: String,
    object: Object,
    parquet: ParquetFile,
    upload: BufWriter,
    checksum: Xxh3,
}

impl TableWriter {
    pub(super) fn new(
        root: &Object,
        folder: String,
        id: &str,
        first_number: u32,
        schema: SchemaRef,
        threads: usize,
    ) -> Result<Self> {
        let shape = Shape::of(
            folder
                .rsplit('/')
                .find(|name| !name.starts_with(layout::CRAWL_PREFIX))
                .unwrap_or_default(),
        );
        Ok(Self {
            root: root.clone(),
            is_single_file: false,
            folder,
            id: id.into(),
            next_number: first_number,
            shape,
            encoder: Arc::new(Encoder::new(
                schema,
                row_group::zstd(),
                SortOrder::default(),
            )?),
            filling: Default::default(),
            previous_row: None,
            encoding: VecDeque::new(),
            max_encoding: threads,
            file: None,
            written: Written::default(),
        })
    }

    /// For rows of `pages`, `edges` or `problems`. Its files have names that no other attempt uses.
    pub fn of_crawl(
        root: &Object,
        table: ArchiveTable,
        crawl: &str,
        fingerprint: Option<&str>,
        threads: usize,
    ) -> Result<Self> {
        let id = fingerprint.map_or_else(layout::new_id, Into::into);
        let folder = layout::crawl_folder(table.name(), crawl);
        Self::new(
            root,
            folder,
            &id,
            rand::random::<u32>() / 2,
            table.schema(),
            threads,
        )
    }

    /// Writes all rows to `file`, outside any dataset.
    pub fn single_file(file: &Object, schema: SchemaRef, threads: usize) -> Result<Self> {
        Ok(Self {
            is_single_file: true,
            ..Self::new(file, String::new(), "", 0, schema, threads)?
        })
    }

    /// Declares `sort_order` in the row groups where it holds, and keeps min and max of its keys.
    pub(super) fn with_sort_order(mut self, sort_order: SortOrder) -> Result<Self> {
        let schema = Arc::clone(&self.encoder.schema);
        self.encoder = Arc::new(Encoder::new(schema, row_group::zstd(), sort_order)?);
        Ok(self)
    }

    pub async fn write(&mut self, mut batch: RecordBatch) -> Result<()> {
        let row_bytes = value_bytes(&batch) / batch.num_rows().max(1) + 1;
        while batch.num_rows() > 0 {
            let (batches, rows, bytes) = &mut self.filling;
            let room = (self.shape.group_rows - *rows)
                .min((self.shape.group_bytes - *bytes).div_ceil(row_bytes));
            let count = room.min(batch.num_rows());
            batches.push(batch.slice(0, count));
            (*rows, *bytes) = (*rows + count, *bytes + count * row_bytes);
            batch = batch.slice(count, batch.num_rows() - count);
            // Many tiny batches can each keep a large buffer alive.
            if count == room || batches.len() >= 256 {
                self.start_encoding();
                self.append_encoded(self.max_encoding).await?;
            }
        }
        Ok(())
    }

    /// Without rows it writes no file, unless `even_if_empty`.
    pub async fn finish(mut self, even_if_empty: bool) -> Result<Written> {
        if !self.filling.0.is_empty() {
            // An index records no codec, so its tables always have the same.
            if self.filling.2 < TINY_BYTES && self.shape.index.is_none() && !self.is_single_file {
                let schema = Arc::clone(&self.encoder.schema);
                let sort_order = self.encoder.sort_order.clone();
                self.encoder =
                    Arc::new(Encoder::new(schema, Compression::UNCOMPRESSED, sort_order)?);
            }
            self.start_encoding();
        }
        self.append_encoded(0).await?;
        if even_if_empty && self.written.files.is_empty() && self.file.is_none() {
            self.file = Some(self.open_file()?);
        }
        self.close_file().await?;
        self.written.schema = encode_arrow_schema(&self.encoder.schema);
        Ok(self.written)
    }

    fn start_encoding(&mut self) {
        let (batches, ..) = std::mem::take(&mut self.filling);
        let (encoder, index) = (Arc::clone(&self.encoder), self.shape.index);
        let last_row = batches
            .last()
            .map(|batch| batch.slice(batch.num_rows() - 1, 1));
        let previous_row = std::mem::replace(&mut self.previous_row, last_row);
        let encode = async move {
            Ok(Encoded {
                group: encoder.encode(&batches, previous_row)?,
                bounds: index.map(|key| Bounds::of(&batches, key)),
            })
        };
        self.encoding.push_back(task::spawn(encode).boxed());
    }

    async fn append_encoded(&mut self, leave: usize) -> Result<()> {
        while self.encoding.len() > leave {
            let Encoded { group, bounds } = self.encoding.pop_front().expect("not empty").await?;
            let file = self.file.take().map_or_else(|| self.open_file(), Ok)?;
            let file = self.file.insert(file);
            let offset = file.parquet.byte_count() as u64;
            let group = file.parquet.append(group)?;
            self.written.groups.extend(bounds.map(|bounds| {
                Group {
                    bounds,
                    file: file.path.clone(),
                    offset,
                    rows: group.num_rows() as u64,
                    column_bytes: group
                        .columns()
                        .iter()
                        .map(|column| column.compressed_size() as u64)
                        .collect(),
                }
            }));
            file.send().await?;
            // The count bounds the footer, which is held until the file ends.
            let is_full =
                file.parquet.byte_count() >= FILE_BYTES || file.parquet.row_group_count() >= 512;
            if is_full && !self.is_single_file {
                self.close_file().await?;
            }
        }
        Ok(())
    }

    fn open_file(&mut self) -> Result<OpenFile> {
        let path = layout::data_file(&self.folder, &self.id, self.next_number);
        self.next_number += 1;
        let object = match self.is_single_file {
            true => self.root.clone(),
            false => self.root.join(&path),
        };
        let parquet = ParquetFile::new(&self.encoder)?;
        Ok(OpenFile {
            path,
            upload: object.writer(),
            checksum: Xxh3::new(),
            object,
            parquet,
        })
    }

    async fn close_file(&mut self) -> Result<()> {
        let Some(mut file) = self.file.take() else {
            return Ok(());
        };
        file.parquet.write_footer()?;
        file.send().await?;
        file.object.complete(&mut file.upload).await?;
        self.written.files.push(DataFile {
            path: file.path,
            bytes: file.parquet.byte_count() as u64,
            rows: file.parquet.row_count() as u64,
            checksum: file.checksum.digest(),
        });
        Ok(())
    }
}

impl OpenFile {
    async fn send(&mut self) -> Result<()> {
        let bytes = self.parquet.take_bytes()?;
        self.checksum.update(&bytes);
        self.upload
            .put(bytes.into())
            .await
            .map_err(|error| self.object.describe(error))
    }
}
