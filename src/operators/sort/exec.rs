//! The sort as a DataFusion operator.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
    apply_expression_roots,
};
use futures::{StreamExt, TryStreamExt, future, stream};

use super::plan::Recipe;
use super::ranges::{Pace, RangeReader};
use crate::operators::expressions::Expression;
use crate::operators::spill::{self, Loader, Runs};
use crate::task;

/// A thread holds a load and its coded form while distributing, and later a load and its batches.
const LOADS_PER_THREAD: usize = 3;

/// With one output partition it sorts all of its input; with several, each partition on its own.
#[derive(Debug)]
pub struct RangeSortExec {
    input: Arc<dyn ExecutionPlan>,
    keys: Vec<PhysicalSortExpr>,
    recipe: Arc<Recipe>,
    properties: Arc<PlanProperties>,
}

impl RangeSortExec {
    pub fn plan(
        input: Arc<dyn ExecutionPlan>,
        keys: Vec<PhysicalSortExpr>,
        recipe: Recipe,
        replaced: &Arc<dyn ExecutionPlan>,
    ) -> Arc<dyn ExecutionPlan> {
        Arc::new(Self {
            input,
            keys,
            recipe: Arc::new(recipe),
            properties: Arc::clone(replaced.properties()),
        })
    }
}

impl ExecutionPlan for RangeSortExec {
    fn name(&self) -> &str {
        "RangeSortExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(self.keys.iter().map(|key| &key.expr), visit)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self {
            input: children.swap_remove(0),
            keys: self.keys.clone(),
            recipe: Arc::clone(&self.recipe),
            properties: Arc::clone(&self.properties),
        }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let config = context.session_config();
        let all_threads = config.target_partitions();
        let (partitions, threads) = match self.properties.partitioning.partition_count() {
            1 => (
                0..self.input.output_partitioning().partition_count(),
                all_threads,
            ),
            _ => (partition..partition + 1, 1),
        };
        let load_bytes = spill::load_bytes(&context);
        let pace = Pace {
            load_bytes,
            threads,
            batch_rows: config.batch_size(),
        };
        let working = MemoryConsumer::new(self.name()).register(context.memory_pool());
        let reader = RangeReader {
            recipe: Arc::clone(&self.recipe),
            runs: Arc::new(Runs::new(None, &context)),
            pace,
            turn: Arc::default(),
        };

        let inputs =
            partitions.map(|partition| self.input.execute(partition, Arc::clone(&context)));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let sorted = async move {
            working.grow(load_bytes * LOADS_PER_THREAD * threads);
            // A union has more partitions than threads; they share the threads' loads.
            let load_bytes = load_bytes * threads / inputs.len().max(threads);
            let distributing = inputs
                .into_iter()
                .map(|input| task::spawn(distribute(input, reader.clone(), load_bytes)));
            future::try_join_all(distributing).await?;
            Result::<_>::Ok(reader.into_stream().inspect(move |_| _ = &working))
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            stream::once(sorted).try_flatten(),
        )))
    }
}

async fn distribute(
    mut input: SendableRecordBatchStream,
    reader: RangeReader,
    load_bytes: usize,
) -> Result<()> {
    let mut loader = Loader::new(reader.runs, load_bytes);
    while let Some(batch) = input.try_next().await? {
        loader.push(&reader.recipe.codec, &batch)?;
    }
    loader.flush()
}

impl DisplayAs for RangeSortExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys: Vec<String> = self.keys.iter().map(ToString::to_string).collect();
        write!(
            formatter,
            "{}: keys=[{}], groups={}",
            self.name(),
            keys.join(", "),
            self.recipe.picks.is_some()
        )
    }
}
