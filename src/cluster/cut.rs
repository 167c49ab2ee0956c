//! Cuts a physical plan into fragments, with scans, unions and exchanges between them.
//!
//! Only operators that are known to give the same rows when each partition runs on a machine of
//! its own are taken. Any other makes the whole plan fail with `NotImplemented`.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{JoinType, not_impl_err};
use datafusion::datasource::physical_plan::{FileScanConfig, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{
    ExecutionPlanProperties, Partitioning, StatisticsArgs, StatisticsContext,
    replace_children_if_necessary,
};

use super::Plan;
use super::fragment::{Fragment, Purpose, Share, Terms};
use crate::operators::stock_join;
use crate::tables::ArchiveSource;

/// A side of a join with so few rows goes to every task, whatever the other's size.
const FEW_ROWS: usize = 100_000;
/// DataFusion's estimate for a grouping is one row a group.
const ASSUMED_GROUP_ROWS: usize = 10;

pub fn cut(plan: &Plan, purpose: Purpose, group_by_sorting: bool) -> Result<Plan> {
    let mut cutter = Cutter {
        inputs: Vec::new(),
        shares: Vec::new(),
        group_by_sorting,
    };
    let body = cutter.body(plan)?;
    let terms = Terms {
        purpose,
        shares: cutter.shares,
        group_by_sorting,
    };
    Ok(Fragment::plan(Arc::new(terms), body, cutter.inputs))
}

pub fn file_scan(node: &Plan) -> Option<&FileScanConfig> {
    node.downcast_ref::<DataSourceExec>()?
        .data_source()
        .downcast_ref()
}

/// Collects the inputs of one fragment.
struct Cutter {
    inputs: Vec<Plan>,
    shares: Vec<Share>,
    group_by_sorting: bool,
}

impl Cutter {
    fn body(&mut self, node: &Plan) -> Result<Plan> {
        if let Some(join) = stock_join(node) {
            return self.join(join);
        }
        let children = node.children();
        let bodies = match (node.name(), children.as_slice()) {
            (_, []) if can_travel(node) => {
                return Ok(self.take(Arc::clone(node), Share::OnePartition));
            }
            ("CooperativeExec", [child]) => return self.body(child),
            ("RepartitionExec", [child])
                if matches!(node.output_partitioning(), Partitioning::Hash(..)) =>
            {
                return self.shuffled(child, node.output_partitioning().clone());
            }
            ("UnionExec", _) => {
                let parts = children
                    .iter()
                    .map(|child| cut(child, Purpose::Rows, self.group_by_sorting));
                let union = UnionExec::try_new(parts.collect::<Result<_>>()?)?;
                return Ok(self.take(union, Share::OnePartition));
            }
            ("InterleaveExec", _) => {
                let parts = children.iter().map(|child| self.body(child));
                let union = UnionExec::try_new(parts.collect::<Result<_>>()?)?;
                return Ok(Arc::new(CoalescePartitionsExec::new(union)));
            }
            ("CoalescePartitionsExec" | "SortPreservingMergeExec", [child]) => {
                vec![self.gathered(child)?]
            }
            ("CrossJoinExec" | "NestedLoopJoinExec", [left, right])
                if may_split_loop_join(node) =>
            {
                vec![self.broadcast(left)?, self.body(right)?]
            }
            (
                "ProjectionExec"
                | "FilterExec"
                | "AggregateExec"
                | "SortExec"
                | "SortExec(TopK)"
                | "GlobalLimitExec"
                | "LocalLimitExec"
                | "UnnestExec"
                | "WindowAggExec"
                | "BoundedWindowAggExec",
                [child],
            ) => vec![self.body(child)?],
            (name, _) => return not_impl_err!("{name}"),
        };
        let body = replace_children_if_necessary(Arc::clone(node), bodies)?;
        if misses_an_order(node, &body) {
            return not_impl_err!("{} on sorted rows", node.name());
        }
        Ok(body)
    }

    /// Makes `input` the fragment's next, and gives the leaf that stands for it.
    fn take(&mut self, input: Plan, share: Share) -> Plan {
        let leaf = EmptyExec::new(input.schema());
        self.inputs.push(input);
        self.shares.push(share);
        Arc::new(leaf)
    }

    fn shuffled(&mut self, plan: &Plan, partitioning: Partitioning) -> Result<Plan> {
        let below = cut(plan, Purpose::Shuffle, self.group_by_sorting)?;
        Ok(self.take(
            Arc::new(RepartitionExec::try_new(below, partitioning)?),
            Share::OnePartition,
        ))
    }

    /// The leaf will have all partitions of `plan`.
    fn gathered(&mut self, plan: &Plan) -> Result<Plan> {
        let below = cut(plan, Purpose::Rows, self.group_by_sorting)?;
        Ok(self.take(Arc::new(CoalescePartitionsExec::new(below)), Share::Whole))
    }

    fn broadcast(&mut self, plan: &Plan) -> Result<Plan> {
        Ok(Arc::new(CoalescePartitionsExec::new(self.gathered(plan)?)))
    }

    /// Our join promises no partitioning, so its sides may come together in any way.
    fn join(&mut self, join: &HashJoinExec) -> Result<Plan> {
        let (left, right, kind) = (join.left(), join.right(), *join.join_type());
        let count = partitions(left).max(partitions(right));
        let sides = if count == 1 {
            vec![self.body(left)?, self.body(right)?]
        } else if may_repeat_left(kind) && is_worth_repeating(left, right) {
            vec![self.broadcast(left)?, self.body(right)?]
        } else if may_repeat_left(kind.swap()) && is_worth_repeating(right, left) {
            vec![self.body(left)?, self.broadcast(right)?]
        } else {
            let (left_keys, right_keys) = join.on().iter().cloned().unzip();
            vec![
                self.shuffled(left, Partitioning::Hash(left_keys, count))?,
                self.shuffled(right, Partitioning::Hash(right_keys, count))?,
            ]
        };
        join.builder()
            .reset_state()
            .with_new_children(sides)?
            .recompute_properties()
            .build_exec()
    }
}

fn partitions(plan: &Plan) -> usize {
    plan.output_partitioning().partition_count()
}

/// Ballista splits only scans among tasks, and the address of a web store may hold a password.
fn can_travel(leaf: &Plan) -> bool {
    let Some(scan) = file_scan(leaf) else {
        return ["EmptyExec", "PlaceholderRowExec"].contains(&leaf.name()) && partitions(leaf) == 1;
    };
    let (source, store) = (scan.file_source(), scan.object_store_url.as_str());
    (source.is::<ArchiveSource>() || source.is::<ParquetSource>())
        && !store.starts_with("http")
        && !store.contains('@')
        && scan.output_ordering.is_empty()
        && partitions(leaf) > 0
}

/// Whether no row comes out for a left row alone, which each task would then give.
fn may_repeat_left(kind: JoinType) -> bool {
    use JoinType::{Inner, Right, RightAnti, RightMark, RightSemi};
    matches!(kind, Inner | Right | RightSemi | RightAnti | RightMark)
}

fn may_split_loop_join(node: &Plan) -> bool {
    let join = node.downcast_ref::<NestedLoopJoinExec>();
    partitions(node) == 1 || join.is_none_or(|join| may_repeat_left(*join.join_type()))
}

/// Whether sending `small` to every task moves fewer rows than shuffling both sides.
fn is_worth_repeating(small: &Plan, large: &Plan) -> bool {
    let most = (estimated_rows(large).unwrap_or(0) / partitions(large).max(1)).max(FEW_ROWS);
    partitions(large) >= partitions(small) && estimated_rows(small).is_some_and(|rows| rows <= most)
}

fn estimated_rows(plan: &Plan) -> Option<usize> {
    let statistics = StatisticsContext::new()
        .compute(plan.as_ref(), &StatisticsArgs::new())
        .ok()?;
    let is_grouped = plan.exists(|node| Ok(node.is::<AggregateExec>())).ok()?;
    Some(statistics.num_rows.get_value()? / if is_grouped { ASSUMED_GROUP_ROWS } else { 1 })
}

/// Whether `node` relies on an order that is only known on the other side of a cut.
fn misses_an_order(node: &Plan, body: &Plan) -> bool {
    (node.is::<AggregateExec>()
        && node.output_ordering().is_some()
        && body.output_ordering().is_none())
        || body
            .downcast_ref::<WindowAggExec>()
            .is_some_and(|window| window.partition_by_sort_keys().is_err())
        || body
            .downcast_ref::<BoundedWindowAggExec>()
            .is_some_and(|window| window.partition_by_sort_keys().is_err())
}
