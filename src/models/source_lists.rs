//! `source_lists(n)`: each target of `backlinks` with its sources, in lists of at most n.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use datafusion::arrow::array::{
    ArrayBuilder, AsArray, Int64Builder, ListBuilder, RecordBatch, StringBuilder, StringViewBuilder,
};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::{ScalarValue, plan_err};
use datafusion::datasource::TableType;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{StreamExt, stream};

use super::Catalog;
use crate::dataset::{Backlinks, Selection};
use crate::tables::columns::named_batch;

static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| Lists::new(1).take_complete().schema());

#[derive(Debug)]
pub struct SourceLists(pub Arc<Catalog>);

impl TableFunctionImpl for SourceLists {
    fn call_with_args(&self, args: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let [Expr::Literal(ScalarValue::Int64(Some(length @ 1..=10_000)), _)] = args.exprs() else {
            return plan_err!("source_lists takes the length of a list, from 1 to 10000");
        };
        let backlinks = self.0.snapshot().backlinks()?;
        Ok(Arc::new(ListScan {
            backlinks,
            max_sources: *length as usize,
            selection: None,
        }))
    }
}

#[derive(Clone, Debug)]
struct ListScan {
    backlinks: Backlinks,
    max_sources: usize,
    selection: Option<Arc<Selection>>,
}

#[async_trait]
impl TableProvider for ListScan {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&SCHEMA)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let scan = Arc::new(Self {
            selection: Selection::narrowest(filters).map(Arc::new),
            ..self.clone()
        });
        Ok(Arc::new(StreamingTableExec::try_new(
            Arc::clone(&SCHEMA),
            vec![scan],
            projection,
            [],
            false,
            None,
        )?))
    }
}

impl PartitionStream for ListScan {
    fn schema(&self) -> &SchemaRef {
        &SCHEMA
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut lists = Lists::new(self.max_sources);
        let pairs = self
            .backlinks
            .read(self.selection.clone(), Backlinks::PAIR_COLUMNS);
        let batches = pairs
            .map(Some)
            .chain(stream::iter([None]))
            .map(move |pairs| {
                match pairs {
                    Some(pairs) => lists.extend(&pairs?),
                    None => lists.close_list(),
                }
                Ok(lists.take_complete())
            });
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&SCHEMA), batches))
    }
}

#[derive(Default)]
struct Lists {
    max_sources: usize,
    /// The list that is being filled, which may go on in the next batch: its target and part, and
    /// its sources end to end with the end of each.
    target: String,
    part: i64,
    open_text: String,
    open_ends: Vec<usize>,
    targets: StringViewBuilder,
    parts: Int64Builder,
    sources: ListBuilder<StringBuilder>,
}

impl Lists {
    fn new(max_sources: usize) -> Self {
        Self {
            max_sources,
            ..Self::default()
        }
    }

    fn extend(&mut self, pairs: &RecordBatch) {
        let [targets, sources] = ["target", "source"].map(|name| pairs[name].as_string_view());
        for (target, source) in targets.iter().flatten().zip(sources.iter().flatten()) {
            if target != self.target {
                self.close_list();
                self.target.replace_range(.., target);
                self.part = 0;
            } else if self.open_ends.len() == self.max_sources {
                self.close_list();
                self.part += 1;
            }
            self.open_text.push_str(source);
            self.open_ends.push(self.open_text.len());
        }
    }

    fn close_list(&mut self) {
        if self.open_ends.is_empty() {
            return;
        }
        let mut start = 0;
        for end in self.open_ends.drain(..) {
            self.sources
                .values()
                .append_value(&self.open_text[start..end]);
            start = end;
        }
        self.open_text.clear();
        self.sources.append(true);
        self.targets.append_value(&self.target);
        self.parts.append_value(self.part);
    }

    fn take_complete(&mut self) -> RecordBatch {
        let rows = self.parts.len();
        let columns: [(&str, &mut dyn ArrayBuilder); 3] = [
            ("target", &mut self.targets),
            ("part", &mut self.parts),
            ("sources", &mut self.sources),
        ];
        named_batch(
            columns.map(|(name, builder)| (name, builder.finish())),
            rows,
        )
    }
}
