//! The scan as a DataFusion file source, with projections and filters pushed into it.
//!
//! Being a file source is what lets a scheduler split a scan's files among tasks.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileOpenFuture, FileOpener, FileScanConfig, FileSource,
};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, apply_expression_roots};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::ObjectStore;
use object_store::path::Path;
use percent_encoding::percent_decode_str;

use super::{
    ArchiveTable, Gate, Rows, ScanRequest, ScanServices, TextUse, Wanted, crawl_of, pages, scan,
};
use crate::Error;
use crate::storage::{Input, Location};

#[derive(Clone, Debug)]
pub struct ArchiveSource {
    pub table: ArchiveTable,
    pub services: ScanServices,
    schema: TableSchema,
    projection: ProjectionExprs,
    pub filters: Vec<Arc<dyn PhysicalExpr>>,
    metrics: ExecutionPlanMetricsSet,
}

/// A scan's files may lie in different stores, so each one's path is its whole address, below a
/// folder that says whether the user named it.
pub fn file_of(input: &Input) -> PartitionedFile {
    let mut file = PartitionedFile::new("", input.size.unwrap_or(0));
    file.object_meta.location = Path::from_iter([
        if input.is_named { NAMED } else { "found" },
        &input.location.address(),
    ]);
    file
}

const NAMED: &str = "named";

pub fn input_of(file: &PartitionedFile) -> crate::Result<Input> {
    let (folder, address) = file.path().as_ref().split_once('/').unwrap_or_default();
    let location = Location::parse(&percent_decode_str(address).decode_utf8_lossy())?;
    Ok(Input {
        is_named: folder == NAMED,
        ..Input::at(location)
    })
}

impl ArchiveSource {
    pub fn new(table: ArchiveTable, services: ScanServices) -> Self {
        let schema = table.schema();
        let all: Vec<usize> = (0..schema.fields().len()).collect();
        Self {
            table,
            services,
            projection: ProjectionExprs::from_indices(&all, &schema),
            schema: TableSchema::builder(schema).build(),
            filters: Vec::new(),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    fn request(&self) -> Result<ScanRequest> {
        let columns: Vec<_> = self
            .projection
            .iter()
            .flat_map(|output| collect_columns(&output.expr))
            .collect();
        let reads = |name| columns.iter().any(|column| column.name() == name);
        let wanted = match self.table {
            ArchiveTable::Records => Wanted::Records {
                payload: reads("payload"),
                html: reads("html"),
            },
            ArchiveTable::PagesWithText if !pages::CONTENT_COLUMNS.into_iter().any(reads) => {
                Wanted::PageHeaders
            }
            ArchiveTable::Pageviews => Wanted::PageViews { project: None },
            _ => Wanted::Links,
        };
        let gate = Gate::new(self.table, &self.filters)?;
        Ok(ScanRequest {
            wanted,
            text: match self.table {
                ArchiveTable::PageWords => Some(TextUse::Words),
                _ => reads("text").then_some(TextUse::Column),
            },
            payloads: false,
            gate,
            scope: self.services.scope,
            limits: self.services.limits,
        })
    }

    async fn read(self, input: Input) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let rows = match self.services.storage.open_listed(&input).await {
            Ok(opened) => scan(opened, crawl_of(&input.location), Arc::new(self.request()?)).await,
            Err(error) => Err(error),
        };
        let rows = match rows {
            Err(error @ Error::UnknownFormat { .. }) if input.may_be_passed_over() => {
                self.services
                    .progress
                    .notice(&format!("passed over {error}"));
                return Ok(stream::empty().boxed());
            }
            rows => rows?,
        };
        let projector = self.projection.make_projector(self.schema.table_schema())?;
        let mut must_warn = self.table != ArchiveTable::Problems;
        let batches = rows.map_ok(move |rows| {
            if must_warn && rows.problems.num_rows() > 0 {
                must_warn = false;
                let first = rows.problems["message"].as_string_view().value(0);
                let advice = match self.table {
                    ArchiveTable::Pageviews => "they were skipped",
                    _ => "read_problems('…') lists all that was skipped",
                };
                let line = format!("{}: {first}; {advice}", input.location);
                self.services.progress.notice(&line);
            }
            stream::iter(batches_of(self.table, rows)).map(Result::<_>::Ok)
        });
        Ok(batches
            .try_flatten()
            .map(move |batch| projector.project_batch(&batch?))
            .boxed())
    }
}

fn batches_of(table: ArchiveTable, rows: Rows) -> Box<dyn Iterator<Item = RecordBatch> + Send> {
    let Rows {
        pages,
        links,
        texts,
        words,
        problems,
        records,
        views,
        ..
    } = rows;
    let whole = match table {
        ArchiveTable::Edges => {
            return Box::new(links.into_pieces().map(|piece| piece.edges()));
        }
        ArchiveTable::Pages => pages,
        ArchiveTable::PagesWithText => pages::with_text(&pages, texts),
        ArchiveTable::PageWords => words.rows,
        ArchiveTable::Problems => problems,
        ArchiveTable::Records => records,
        ArchiveTable::Pageviews => return Box::new(views.into_iter()),
        ArchiveTable::PageContent | ArchiveTable::Content | ArchiveTable::ViewPeriods => {
            unreachable!("only a build has these")
        }
    };
    Box::new(std::iter::once(whole))
}

impl FileOpener for ArchiveSource {
    fn open(&self, file: PartitionedFile) -> Result<FileOpenFuture> {
        Ok(Box::pin(self.clone().read(input_of(&file)?)))
    }
}

impl FileSource for ArchiveSource {
    fn create_file_opener(
        &self,
        _: Arc<dyn ObjectStore>,
        _: &FileScanConfig,
        _: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        Ok(Arc::new(self.clone()))
    }

    fn table_schema(&self) -> &TableSchema {
        &self.schema
    }

    /// Batches are cut by bytes, where the records end.
    fn with_batch_size(&self, _: usize) -> Arc<dyn FileSource> {
        Arc::new(self.clone())
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        Some(&self.projection)
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        "archive"
    }

    fn fmt_extra(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let request = self.request().map_err(|_| fmt::Error)?;
        write!(formatter, ", reads={:?}", request.wanted)?;
        request.gate.map_or(Ok(()), |gate| {
            write!(formatter, ", gate={}", gate.predicate)
        })
    }

    /// A byte range cannot tell a gzip member inside a payload from a real one.
    fn supports_repartitioning(&self) -> bool {
        false
    }

    fn try_pushdown_filters(
        &self,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn FileSource>>> {
        let still_needed = vec![PushedDown::No; filters.len()];
        let mut source = self.clone();
        source.filters.extend(
            filters
                .into_iter()
                .filter(|filter| !self.filters.contains(filter)),
        );
        Ok(
            FilterPushdownPropagation::with_parent_pushdown_result(still_needed)
                .with_updated_node(Arc::new(source) as _),
        )
    }

    fn try_pushdown_projection(
        &self,
        projection: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn FileSource>>> {
        Ok(Some(Arc::new(Self {
            projection: self.projection.try_merge(projection)?,
            ..self.clone()
        })))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(
            self.projection
                .iter()
                .map(|output| &output.expr)
                .chain(&self.filters),
            visit,
        )
    }
}
