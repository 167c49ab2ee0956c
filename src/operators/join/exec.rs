//! The join as a DataFusion operator.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties,
};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryFutureExt, stream};

use super::race;
use crate::operators::batches::Batches;
use crate::operators::expressions::Expression;

type Plan = Arc<dyn ExecutionPlan>;
/// Each partition takes its own stream out.
type Outputs = BoxFuture<'static, Result<Arc<Mutex<Vec<Option<Batches>>>>, Arc<DataFusionError>>>;

/// Our operator for `node`, if it is a hash join. `NOT IN` must see all rows at once, so it stays.
pub fn replacement(node: &Plan) -> Result<Option<Plan>> {
    let join = node
        .downcast_ref::<HashJoinExec>()
        .filter(|join| !join.null_aware && join.join_type().supports_swap());
    join.map(|join| SpillJoinExec::plan(join, join.children().into_iter().cloned().collect()))
        .transpose()
}

/// The hash join that `node` stands for, if it is ours.
pub fn stock_join(node: &Plan) -> Option<&HashJoinExec> {
    Some(&node.downcast_ref::<SpillJoinExec>()?.join)
}

/// Asks for no partitioning of its inputs, and promises none of its output.
struct SpillJoinExec {
    /// Says what to join, and holds the inputs. It is never run as it is.
    join: Arc<HashJoinExec>,
    properties: Arc<PlanProperties>,
    outputs: OnceLock<Shared<Outputs>>,
}

impl SpillJoinExec {
    fn plan(join: &HashJoinExec, children: Vec<Plan>) -> Result<Plan> {
        let partitions = children
            .iter()
            .map(|child| child.output_partitioning().partition_count())
            .max()
            .unwrap_or(1);
        let join = Arc::new(join.builder().with_new_children(children)?.build()?);
        let properties = PlanProperties::new(
            EquivalenceProperties::new(join.schema()),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Both,
            Boundedness::Bounded,
        );
        Ok(Arc::new(Self {
            join,
            properties: Arc::new(properties),
            outputs: OnceLock::new(),
        }))
    }
}

impl ExecutionPlan for SpillJoinExec {
    fn name(&self) -> &str {
        "SpillJoinExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.join.children()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.join.apply_expressions(visit)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        Self::plan(&self.join, children)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let outputs = self.outputs.get_or_init(|| {
            let streams = race::run(
                Arc::clone(&self.join),
                self.properties.partitioning.partition_count(),
                context,
            );
            streams
                .map_ok(|streams| Arc::new(Mutex::new(streams.into_iter().map(Some).collect())))
                .map_err(Arc::new)
                .boxed()
                .shared()
        });
        let own = outputs
            .clone()
            .map_err(DataFusionError::Shared)
            .map_ok(move |outputs| {
                stream::iter(outputs.lock().expect("never poisoned")[partition].take()).flatten()
            });
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            own.try_flatten_stream(),
        )))
    }
}

impl DisplayAs for SpillJoinExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl fmt::Debug for SpillJoinExec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys: Vec<String> = self
            .join
            .on()
            .iter()
            .map(|(left, right)| format!("{left} = {right}"))
            .collect();
        write!(
            formatter,
            "{}: type={}, on=[{}]",
            self.name(),
            self.join.join_type(),
            keys.join(", ")
        )
    }
}
