//! A Parquet scan whose memory does not grow with the number of its files.
//!
//! DataFusion keeps about 10 KB of counters for each file that a scan has opened, outside the pool.
//! Here each file gets a source of its own, and its counters go with it.

use std::sync::Arc;

use datafusion::common::internal_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileOpener, FileScanConfig, FileSource, ParquetSource,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_datasource::morsel::{MorselPlanner, Morselizer};
use object_store::ObjectStore;

use super::expressions::Expression;

/// Smaller scans keep their counters for EXPLAIN ANALYZE.
const MANY_FILES: usize = 500;

pub fn replacement(node: &Arc<dyn ExecutionPlan>) -> Option<Arc<dyn ExecutionPlan>> {
    let scan: &FileScanConfig = node
        .downcast_ref::<DataSourceExec>()?
        .data_source()
        .downcast_ref()?;
    let stock = scan.file_source().downcast_ref::<ParquetSource>()?.clone();
    let files: usize = scan.file_groups.iter().map(|group| group.len()).sum();
    (files >= MANY_FILES && scan.output_ordering.is_empty()).then(|| {
        let mut scan = scan.clone();
        scan.file_source = Arc::new(ManyFiles {
            stock,
            batch_size: 0,
        });
        DataSourceExec::from_data_source(scan) as _
    })
}

#[derive(Clone, Debug)]
struct ManyFiles {
    stock: ParquetSource,
    /// Set before any file is opened.
    batch_size: usize,
}

impl ManyFiles {
    /// A clone would share the counters.
    fn fresh_source(&self) -> Result<Arc<dyn FileSource>> {
        let mut source = ParquetSource::new(self.table_schema().clone())
            .with_table_parquet_options(self.stock.table_parquet_options().clone());
        if let Some(predicate) = self.filter() {
            source = source.with_predicate(predicate);
        }
        if let Some(readers) = self.stock.parquet_file_reader_factory() {
            source = source.with_parquet_file_reader_factory(Arc::clone(readers));
        }
        let projected = self
            .projection()
            .map(|projection| source.try_pushdown_projection(projection))
            .transpose()?;
        Ok(projected
            .flatten()
            .unwrap_or_else(|| Arc::new(source))
            .with_batch_size(self.batch_size))
    }
}

impl FileSource for ManyFiles {
    fn create_file_opener(
        &self,
        _: Arc<dyn ObjectStore>,
        _: &FileScanConfig,
        _: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        internal_err!("Parquet files are read in morsels")
    }

    fn create_morselizer(
        &self,
        store: Arc<dyn ObjectStore>,
        scan: &FileScanConfig,
        partition: usize,
    ) -> Result<Box<dyn Morselizer>> {
        let mut scan = scan.clone();
        scan.file_groups = Vec::new();
        Ok(Box::new(FileByFile {
            source: self.clone(),
            store,
            scan,
            partition,
        }))
    }

    fn table_schema(&self) -> &TableSchema {
        self.stock.table_schema()
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        Arc::new(Self {
            batch_size,
            ..self.clone()
        })
    }

    fn filter(&self) -> Option<Expression> {
        self.stock.filter()
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        self.stock.projection()
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        self.stock.metrics()
    }

    fn file_type(&self) -> &str {
        "many parquet files"
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.stock.apply_expressions(visit)
    }
}

#[derive(Debug)]
struct FileByFile {
    source: ManyFiles,
    store: Arc<dyn ObjectStore>,
    scan: FileScanConfig,
    partition: usize,
}

impl Morselizer for FileByFile {
    fn plan_file(&self, file: PartitionedFile) -> Result<Box<dyn MorselPlanner>> {
        let source = self.source.fresh_source()?;
        source
            .create_morselizer(Arc::clone(&self.store), &self.scan, self.partition)?
            .plan_file(file)
    }
}
