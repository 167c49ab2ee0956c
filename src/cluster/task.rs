//! How an executor runs a task: with our operators, within its memory, and only while it is wanted.
//!
//! A task of a query has one thread's part of the memory. A job that sorts or merges has all of
//! it, and runs alone.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::execution_plans::ShuffleReaderExec;
use ballista_core::extension::SessionConfigExt;
use ballista_core::serde::protobuf::ShuffleWritePartition;
use ballista_executor::execution_engine::{
    DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor,
};
use datafusion::arrow::array::{LargeBinaryArray, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{exec_datafusion_err, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::SessionConfig;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use tokio::sync::{RwLock, watch};

use super::Plan;
use super::codec::json_error;
use super::fragment::{Fragment, Purpose};
use super::protocol::sealed;
use super::shuffle::{Batches, Shuffles, is_lost, root_of};
use crate::error::describe_query_error;
use crate::operators::batches::compact;
use crate::operators::{in_place_of_stock, open_streams};
use crate::session::Engine;

/// What the tasks of one executor share.
#[derive(Clone)]
pub struct Tasks {
    engine: Engine,
    shuffles: Arc<Shuffles>,
    /// Held for writing by a job that needs the whole executor.
    room: Arc<RwLock<()>>,
}

impl Tasks {
    pub fn new(engine: Engine, shuffles: Shuffles) -> Self {
        Self {
            engine,
            shuffles: Arc::new(shuffles),
            room: Arc::default(),
        }
    }
}

// `remove_job` keeps its empty default: each task has its own built-in engine, so no state outlives it.
impl ExecutionEngine for Tasks {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        partitions: Vec<usize>,
        plan: Plan,
        folder: &str,
        config: &SessionConfig,
    ) -> Result<Arc<dyn QueryStageExecutor>> {
        let needs_all = plan.exists(|node| {
            let purpose = node
                .downcast_ref::<Fragment>()
                .map(|fragment| &fragment.terms.purpose);
            Ok(matches!(purpose, Some(Purpose::Perform(job)) if job.location().is_none()))
        })?;
        let stock = DefaultExecutionEngine::new()
            .create_query_stage_exec(job, stage, task, partitions, plan, folder, config)?;
        Ok(Arc::new(Stage {
            stock,
            tasks: self.clone(),
            needs_all,
        }))
    }
}

struct Stage {
    stock: Arc<dyn QueryStageExecutor>,
    tasks: Tasks,
    needs_all: bool,
}

// The `collect_*` methods report nothing: their statistics and runtime filters serve Ballista's
// adaptive planner, which is off.
#[async_trait]
impl QueryStageExecutor for Stage {
    async fn execute_query_stage(
        &self,
        id: usize,
        given: Arc<TaskContext>,
    ) -> Result<Vec<ShuffleWritePartition>> {
        let _room = match self.needs_all {
            true => (Some(self.tasks.room.write().await), None),
            false => (None, Some(self.tasks.room.read().await)),
        };
        // Ballista cancels a task by dropping this future, but leaves the work below it running.
        let (_wanted, is_wanted) = watch::channel(());
        let engine = self.tasks.engine.for_one_thread();
        let config = engine
            .config()
            .with_option_extension(given.session_config().ballista_config());
        let context = TaskContext::default().with_runtime(engine.runtime());
        let task = Arc::new(Task {
            tasks: self.tasks.clone(),
            engine,
            is_wanted,
        });
        let context = Arc::new(context.with_session_config(config.with_extension(task)));
        let outcome = self.stock.execute_query_stage(id, context).await;
        outcome.map_err(|error| match is_lost(&error) {
            // As plain text it fails the job, which then starts over: Ballista's own recovery repeats rows.
            true => exec_datafusion_err!("{error}"),
            false => exec_datafusion_err!("{}", sealed(&describe_query_error(root_of(&error).0))),
        })
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        Vec::new()
    }
}

impl fmt::Debug for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.stock, formatter)
    }
}

pub struct Task {
    tasks: Tasks,
    /// This task's part of the executor.
    engine: Engine,
    is_wanted: watch::Receiver<()>,
}

impl Task {
    pub fn run(
        self: Arc<Self>,
        fragment: &Fragment,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let mut is_wanted = self.is_wanted.clone();
        let cancelled = Box::pin(async move { _ = is_wanted.changed().await });
        let is_wanted = self.is_wanted.clone();
        // Without an error, the rows so far would pass for all of them.
        let verdict = stream::once(async move { is_wanted.has_changed() })
            .filter_map(async |state| state.err().map(|_| Err(exec_datafusion_err!("cancelled"))));
        let rows = stream::once(self.output(fragment.clone(), context)).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            fragment.schema(),
            rows.take_until(cancelled).chain(verdict),
        )))
    }

    async fn output(
        self: Arc<Self>,
        fragment: Fragment,
        context: Arc<TaskContext>,
    ) -> Result<Batches> {
        match &fragment.terms.purpose {
            // A file takes the buffers of string views whole, however little of them is in use.
            Purpose::Rows => Ok(self
                .rows(&fragment, context)?
                .map_ok(|batch| compact(&batch))
                .boxed()),
            Purpose::Shuffle => Ok(self.rows(&fragment, context)?.boxed()),
            Purpose::Write(destination) => {
                let rows = self.rows(&fragment, context)?;
                as_row(
                    fragment.schema(),
                    &destination.write(&self.engine, rows).await?,
                )
            }
            Purpose::Perform(job) => as_row(
                fragment.schema(),
                &job.clone().perform(&self.tasks.engine).await?,
            ),
        }
    }

    fn rows(
        &self,
        fragment: &Fragment,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let mut inputs = fragment.inputs.iter();
        let plan =
            Arc::clone(&fragment.body).transform_up(|node| match node.children().is_empty() {
                true => (inputs
                    .next()
                    .map(|input| Transformed::yes(self.opened(input))))
                .ok_or_else(|| internal_datafusion_err!("a fragment lacks an input")),
                false => Ok(Transformed::no(node)),
            })?;
        execute_stream(
            in_place_of_stock(plan.data, fragment.terms.group_by_sorting)?,
            context,
        )
    }

    fn opened(&self, input: &Plan) -> Plan {
        if let Some(gathered) = input.downcast_ref::<CoalescePartitionsExec>() {
            return self.opened(gathered.input());
        }
        let Some(reader) = input.downcast_ref::<ShuffleReaderExec>() else {
            return Arc::clone(input);
        };
        let partitions = (reader.partition.iter()).map(|pieces| {
            self.tasks
                .shuffles
                .read(pieces.iter().map(Into::into).collect())
        });
        open_streams::plan(
            EquivalenceProperties::new(input.schema()),
            partitions.collect(),
        )
    }
}

fn as_row(schema: SchemaRef, value: &impl Serialize) -> Result<Batches> {
    let json = LargeBinaryArray::from_iter_values([serde_json::to_vec(value).map_err(json_error)?]);
    Ok(stream::iter([Ok(RecordBatch::try_new(schema, vec![Arc::new(json)])?)]).boxed())
}
