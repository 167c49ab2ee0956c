//! A committed table in SQL. It reads exactly the committed files, and uses the index where it can.

use std::borrow::Cow;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{DFSchema, Statistics};
use datafusion::datasource::TableType;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::object_store::ObjectStoreUrl;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::logical_expr::{EmptyRelation, Expr, LogicalPlan, TableProviderFilterPushDown};
use datafusion::physical_plan::ExecutionPlan;

use super::{Backlinks, DataFile, Selection, Snapshot, StoredTable};

/// Threads take pieces of files as they finish others, so none is left alone with a large one.
const PIECE_BYTES: u64 = 24 << 20;

#[derive(Debug)]
pub struct ParquetTable {
    snapshot: Arc<Snapshot>,
    schema: SchemaRef,
    rows: u64,
    files: Files,
    index: Option<Backlinks>,
}

#[derive(Debug)]
enum Files {
    Known(Vec<DataFile>),
    /// The list is read only for a full scan.
    Of(StoredTable),
}

impl ParquetTable {
    pub fn of_files(snapshot: &Arc<Snapshot>, schema: SchemaRef, files: Vec<DataFile>) -> Self {
        let rows = files.iter().map(|file| file.rows).sum();
        Self {
            snapshot: Arc::clone(snapshot),
            schema,
            rows,
            files: Files::Known(files),
            index: None,
        }
    }

    pub fn of_stored(
        snapshot: &Arc<Snapshot>,
        table: &StoredTable,
        index: Option<Backlinks>,
    ) -> crate::Result<Self> {
        Ok(Self {
            snapshot: Arc::clone(snapshot),
            schema: table.schema()?,
            rows: table.rows,
            files: Files::Of(table.clone()),
            index,
        })
    }
}

#[async_trait]
impl TableProvider for ParquetTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// Lets the planner drop whatever joins an empty table.
    fn get_logical_plan(&self) -> Option<Cow<'_, LogicalPlan>> {
        let schema = Arc::new(
            DFSchema::try_from(self.schema())
                .ok()
                .filter(|_| self.rows == 0)?,
        );
        Some(Cow::Owned(LogicalPlan::EmptyRelation(EmptyRelation {
            produce_one_row: false,
            schema,
        })))
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if let Some((index, selection)) = self.index.as_ref().zip(Selection::narrowest(filters)) {
            return index.plan(selection, projection);
        }
        let files = match &self.files {
            Files::Known(files) => files,
            Files::Of(table) => &self.snapshot.files_of(table).await?,
        };
        let root = &self.snapshot.root;
        let pieces_of = |file: &DataFile| {
            let mut whole = PartitionedFile::new("", file.bytes);
            whole.object_meta.location = root.join(&file.path).path;
            let count = file.bytes.div_ceil(PIECE_BYTES);
            let (bytes, step) = (file.bytes, file.bytes.div_ceil(count.max(1)));
            (0..count).map(move |piece| match count {
                1 => whole.clone(),
                _ => whole
                    .clone()
                    .with_range((piece * step) as i64, bytes.min((piece + 1) * step) as i64),
            })
        };
        let mut source = ParquetSource::new(self.schema())
            .with_table_parquet_options(session.default_table_options().parquet);
        if let Some(readers) = root.parquet_readers() {
            source = source.with_parquet_file_reader_factory(readers);
        }
        let sizes = files
            .iter()
            .map(|file| (root.join(&file.path).path, file.bytes));
        let config = FileScanConfigBuilder::new(
            ObjectStoreUrl::parse(root.prepare_scan(sizes.collect()))?,
            Arc::new(source),
        )
        .with_file_groups(
            FileGroup::new(files.iter().flat_map(pieces_of).collect())
                .split_files(session.config().target_partitions()),
        )
        .with_statistics(
            Statistics::new_unknown(&self.schema)
                .with_num_rows(Precision::Exact(self.rows as usize)),
        )
        .with_projection_indices(projection.map(Into::into))?
        .with_limit(limit);
        Ok(DataSourceExec::from_data_source(config.build()))
    }
}
