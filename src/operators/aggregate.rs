//! GROUP BY and DISTINCT in hash tables that stay in the processor's cache.
//!
//! The first stage hands its groups on whenever it has a small table's worth. The last takes a range
//! of key hashes at a time where it does not fit: DataFusion spills groups by sorting and merging
//! them, while running its own operator on each range needs neither.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::memory_pool::{GreedyMemoryPool, MemoryConsumer};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, GroupClusteringMode};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use super::batches::{Batches, compact, operator_bytes, table_bytes};
use super::spill::buckets::ranges_within;
use super::spill::{HashedRuns, Loader, load_bytes};
use super::wrapper::{Feed, Wrapper};

type Plan = Arc<dyn ExecutionPlan>;

/// The hash table of a range this size stays in the processor's cache.
const RANGE_BYTES: usize = 4 << 20;
/// Likewise; much of this is the spare room of text buffers.
const TABLE_BYTES: usize = 12 << 20;

/// Our operator for `node`, if it is a stage of a grouping whose rows come in no order.
pub fn replacement(node: &Plan) -> Option<Plan> {
    let aggregate = node.downcast_ref::<AggregateExec>().filter(|aggregate| {
        *aggregate.group_clustering_mode() == GroupClusteringMode::None
            && aggregate.limit_options().is_none()
            && !aggregate.group_expr().is_empty()
    })?;
    let (name, feed): (_, Feed) = match aggregate.mode() {
        AggregateMode::Partial => ("SmallTablesExec", |aggregate, input, context| {
            in_small_tables(aggregate, input, context).boxed()
        }),
        AggregateMode::Final | AggregateMode::FinalPartitioned => {
            ("HashRangesExec", |aggregate, input, context| {
                by_ranges(aggregate, input, context).boxed()
            })
        }
        _ => return None,
    };
    let stock = Arc::clone(node);
    Some(Arc::new(Wrapper { name, stock, feed }))
}

/// The stock operator empties its table when memory runs out, so it gets a small pool of its own.
async fn in_small_tables(
    aggregate: Wrapper,
    input: SendableRecordBatchStream,
    context: Arc<TaskContext>,
) -> Result<Batches> {
    let reservation = MemoryConsumer::new(aggregate.name).register(context.memory_pool());
    reservation.grow(TABLE_BYTES.min(load_bytes(&context)));
    let runtime = RuntimeEnv {
        memory_pool: Arc::new(GreedyMemoryPool::new(TABLE_BYTES)),
        ..RuntimeEnv::clone(&context.runtime_env())
    };
    let confined = TaskContext::default()
        .with_session_config(context.session_config().clone())
        .with_runtime(Arc::new(runtime));
    let groups = aggregate.apply(input.boxed(), &Arc::new(confined))?;
    Ok(groups.inspect(move |_| _ = &reservation).boxed())
}

async fn by_ranges(
    aggregate: Wrapper,
    mut input: SendableRecordBatchStream,
    context: Arc<TaskContext>,
) -> Result<Batches> {
    let max_bytes = operator_bytes(&context) / context.session_config().target_partitions();
    let reservation = MemoryConsumer::new(aggregate.name).register(context.memory_pool());
    let mut held = Vec::new();
    loop {
        let Some(batch) = input.try_next().await? else {
            return aggregate.apply(stream::iter(held).boxed(), &context);
        };
        held.push(Ok(compact(&batch)));
        if reservation.try_grow(table_bytes(&batch)).is_err() || reservation.size() > max_bytes {
            break;
        }
    }

    let keys = aggregate
        .stock
        .downcast_ref::<AggregateExec>()
        .expect("what it replaced")
        .group_expr()
        .input_exprs();
    let spilled = Arc::new(HashedRuns::new(input.schema(), keys, &context)?);
    let mut loader = Loader::new(Arc::clone(&spilled.runs), load_bytes(&context));
    let mut rows = stream::iter(held).chain(input);
    while let Some(batch) = rows.try_next().await? {
        spilled.push(&batch, spilled.hashes(&batch)?, &mut loader)?;
    }
    loader.flush()?;
    let ranges = ranges_within(&spilled.runs.bucket_bytes(), RANGE_BYTES.min(max_bytes));
    let aggregate_range = move |(buckets, _)| aggregate.apply(spilled.read(&buckets), &context);
    Ok(stream::iter(ranges)
        .map(aggregate_range)
        .try_flatten()
        .boxed())
}
