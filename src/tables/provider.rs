//! `read_edges('…')` and its siblings: table functions over any inputs that `build` takes.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::plan_datafusion_err;
use datafusion::datasource::TableType;
use datafusion::datasource::object_store::ObjectStoreUrl;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::ExecutionPlan;

use super::file_source::{ArchiveSource, file_of};
use super::{ArchiveTable, ScanServices};

#[derive(Clone, Debug)]
pub struct ReadFunction {
    pub table: ArchiveTable,
    pub services: ScanServices,
}

impl ReadFunction {
    pub fn name(&self) -> String {
        format!("read_{}", self.table.name())
    }
}

impl TableFunctionImpl for ReadFunction {
    fn call_with_args(&self, args: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let text = |argument: &Expr| Some(argument.as_literal()?.try_as_str()??.to_owned());
        let patterns: Option<Vec<String>> = args.exprs().iter().map(text).collect();
        let patterns = patterns
            .filter(|patterns| !patterns.is_empty())
            .ok_or_else(|| {
                plan_datafusion_err!(
                    "{0} takes one or more paths in single quotes, as in {0}('crawl/*.warc.gz')",
                    self.name()
                )
            })?;
        Ok(Arc::new(Archives {
            function: self.clone(),
            patterns,
        }))
    }
}

#[derive(Debug)]
struct Archives {
    function: ReadFunction,
    patterns: Vec<String>,
}

#[async_trait]
impl TableProvider for Archives {
    fn schema(&self) -> SchemaRef {
        self.function.table.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let ReadFunction { table, services } = self.function.clone();
        let (mut files, mut seen) = (Vec::new(), HashSet::new());
        for pattern in &self.patterns {
            let inputs = services.storage.list(pattern).await?;
            files.extend(
                inputs
                    .iter()
                    .filter(|input| seen.insert(input.location.clone()))
                    .map(file_of),
            );
        }
        let config = FileScanConfigBuilder::new(
            ObjectStoreUrl::local_filesystem(),
            Arc::new(ArchiveSource::new(table, services)),
        )
        .with_file_groups(FileGroup::new(files).split_files(session.config().target_partitions()))
        .with_projection_indices(projection.map(Into::into))?
        .with_limit(limit);
        Ok(DataSourceExec::from_data_source(config.build()))
    }
}
