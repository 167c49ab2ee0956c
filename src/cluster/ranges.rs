//! Spreads an ORDER BY over tasks: each sorts one range of the first key, so nothing is merged.
//!
//! The bounds come from a sample. A poor one costs balance, and never changes the result.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, UInt32Array, make_comparator};
use datafusion::arrow::compute::{SortOptions, sort, take};
use datafusion::arrow::datatypes::{DataType, UInt32Type};
use datafusion::common::hash_utils::create_hashes;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{Column, ScalarValue, internal_err};
use datafusion::error::Result;
use datafusion::functions::math::expr_fn::random;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility, col,
};
use datafusion::physical_expr::expressions::{self, lit};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::{REPARTITION_RANDOM_STATE, RepartitionExec};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlan, Partitioning, replace_children_if_necessary};

use super::Plan;
use crate::operators::substitute;

type Expression = Arc<dyn PhysicalExpr>;

const SAMPLES_PER_RANGE: usize = 200;

/// A query whose first column has random values of the first sort key, if those are cheap to get.
pub fn sample_query(query: &LogicalPlan, ranges: usize) -> Result<Option<LogicalPlan>> {
    let sorted = match query {
        LogicalPlan::Projection(projection) => return sample_query(&projection.input, ranges),
        LogicalPlan::Sort(sorted) => sorted,
        _ => return Ok(None),
    };
    let Some(key) = sorted.expr.first().and_then(|key| key.expr.try_as_col()) else {
        return Ok(None);
    };
    let mut origin = (sorted.input.as_ref(), key.clone());
    while let Some(below) = origin_below(origin.0, &origin.1) {
        origin = below;
    }
    let (plan, key) = origin;
    let is_costly = |node: &LogicalPlan| {
        Ok(matches!(
            node,
            LogicalPlan::Aggregate(_)
                | LogicalPlan::Distinct(_)
                | LogicalPlan::Join(_)
                | LogicalPlan::Window(_)
        ))
    };
    if plan.exists(is_costly)? {
        return Ok(None);
    }
    let sample = LogicalPlanBuilder::from(plan.clone())
        .project([
            Expr::Column(key).alias("sampled_key"),
            random().alias("drawn_lot"),
        ])?
        .sort([col("drawn_lot").sort(true, true)])?
        .limit(0, Some(ranges * SAMPLES_PER_RANGE))?;
    sample.build().map(Some)
}

/// The input of `plan` from which a column comes unchanged, and its name there.
fn origin_below<'a>(plan: &'a LogicalPlan, column: &Column) -> Option<(&'a LogicalPlan, Column)> {
    let index = plan.schema().maybe_index_of_column(column)?;
    let column = match plan {
        LogicalPlan::Projection(projection) => projection.expr[index]
            .clone()
            .unalias()
            .try_as_col()?
            .clone(),
        LogicalPlan::SubqueryAlias(alias) => {
            Column::from(alias.input.schema().qualified_field(index))
        }
        LogicalPlan::Aggregate(_)
        | LogicalPlan::Distinct(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::Join(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Window(_) => column.clone(),
        _ => return None,
    };
    let input = plan
        .inputs()
        .into_iter()
        .find(|input| input.schema().has_column(&column))?;
    Some((input, column))
}

pub struct Ranges {
    pub sample: ArrayRef,
    pub count: usize,
    pub group_by_sorting: bool,
}

impl Ranges {
    /// `plan` with a partition for each range in place of its last merge, if it ends in a sort.
    pub fn spread(&self, plan: &Plan) -> Result<Option<Plan>> {
        if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
            let below = self.spread(projection.input())?;
            return below
                .map(|below| replace_children_if_necessary(Arc::clone(plan), vec![below]))
                .transpose();
        }
        let Some(merge) = plan.downcast_ref::<SortPreservingMergeExec>() else {
            return Ok(None);
        };
        let key = merge.expr().first();
        let kind = key.expr.data_type(&merge.schema())?;
        // Floats that are one group, as both zeros are, could fall on two sides of a bound.
        let is_usable = kind == *self.sample.data_type()
            && !kind.is_floating()
            && !kind.is_nested()
            && !self.sample.is_empty();
        (is_usable && merge.fetch().is_none() && is_full_sort(merge.input()))
            .then(|| self.shuffle_below(merge.input(), Arc::clone(&key.expr), key.options))
            .transpose()
    }

    /// Shuffles as far down as `key` is known, so that a grouping needs no shuffle of its own.
    fn shuffle_below(&self, node: &Plan, key: Expression, order: SortOptions) -> Result<Plan> {
        let above = |child| replace_children_if_necessary(Arc::clone(node), vec![child]);
        if let Some(sorted) = node
            .downcast_ref::<SortExec>()
            .filter(|_| is_full_sort(node))
        {
            return above(self.shuffle_below(sorted.input(), key, order)?);
        }
        if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
            let columns: Vec<_> = projection
                .expr()
                .iter()
                .map(|column| Arc::clone(&column.expr))
                .collect();
            let key = substitute(&key, &columns)?;
            if !is_volatile(&key) {
                return above(self.shuffle_below(projection.input(), key, order)?);
            }
        }
        let grouping = first_stage(node).zip(key.downcast_ref::<expressions::Column>());
        let Some((first, column)) =
            grouping.filter(|(first, key)| key.index() < first.group_expr().expr().len())
        else {
            return self.shuffle(node, key, order);
        };
        let groups = first.group_expr();
        let raw_key = Arc::clone(&groups.expr()[column.index()].0);
        if self.group_by_sorting && first.aggr_expr().is_empty() && !is_volatile(&raw_key) {
            let rows = self.shuffle(first.input(), raw_key, order)?;
            let distinct = AggregateExec::try_new(
                AggregateMode::SinglePartitioned,
                groups.clone(),
                Vec::new(),
                Vec::new(),
                rows,
                first.input_schema(),
            )?;
            return Ok(Arc::new(distinct));
        }
        above(self.shuffle(node.children()[0].children()[0], key, order)?)
    }

    fn shuffle(&self, plan: &Plan, key: Expression, order: SortOptions) -> Result<Plan> {
        let sorted = sort(&self.sample, Some(order))?;
        let rows = (1..self.count).map(|range| (range * sorted.len() / self.count) as u32);
        let bounds = take(&sorted, &UInt32Array::from_iter_values(rows), None)?;
        let bounds = bounds
            .as_string_view_opt()
            .map_or_else(|| Arc::clone(&bounds), |text| Arc::new(text.gc()));
        let list = |values| lit(SingleRowListArrayBuilder::new(values).build_list_scalar());
        let arguments = vec![
            key,
            list(bounds),
            list(tokens(self.count)?),
            lit(order.descending),
            lit(order.nulls_first),
        ];
        let token = ScalarFunctionExpr::try_new(
            Arc::new(range_token()),
            arguments,
            &plan.schema(),
            Arc::default(),
        )?;
        let partitioning = Partitioning::Hash(vec![Arc::new(token)], self.count);
        Ok(Arc::new(RepartitionExec::try_new(
            Arc::clone(plan),
            partitioning,
        )?))
    }
}

fn is_full_sort(plan: &Plan) -> bool {
    match plan.downcast_ref::<ProjectionExec>() {
        Some(projection) => is_full_sort(projection.input()),
        None => plan
            .downcast_ref::<SortExec>()
            .is_some_and(|sorted| sorted.fetch().is_none() && sorted.preserve_partitioning()),
    }
}

/// The stage that reads the raw rows, if `plan` ends a plain grouping after a shuffle.
fn first_stage(plan: &Plan) -> Option<&AggregateExec> {
    let last = plan.downcast_ref::<AggregateExec>()?;
    let first = last
        .input()
        .downcast_ref::<RepartitionExec>()?
        .input()
        .downcast_ref::<AggregateExec>()?;
    let is_plain = *last.mode() == AggregateMode::FinalPartitioned
        && *first.mode() == AggregateMode::Partial
        && first.group_expr().is_single()
        && last.limit_options().is_none();
    is_plain.then_some(first)
}

/// Ballista shuffles only by hash, so each range gets a number whose hash leads to its partition.
fn tokens(count: usize) -> Result<ArrayRef> {
    let mut tokens = vec![None; count];
    let (mut missing, mut candidate) = (count, 0);
    while missing > 0 {
        let column: ArrayRef = Arc::new(UInt32Array::from(vec![candidate]));
        let mut hash = [0];
        create_hashes(
            [&column],
            REPARTITION_RANDOM_STATE.random_state(),
            &mut hash,
        )?;
        if tokens[(hash[0] % count as u64) as usize]
            .replace(candidate)
            .is_none()
        {
            missing -= 1;
        }
        candidate += 1;
    }
    Ok(Arc::new(UInt32Array::from(tokens)))
}

/// `range_token(key, bounds, tokens, descending, nulls_first)`: the token of the key's range.
pub fn range_token() -> ScalarUDF {
    ScalarUDF::from(RangeToken(Signature::any(5, Volatility::Immutable)))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct RangeToken(Signature);

impl ScalarUDFImpl for RangeToken {
    fn name(&self) -> &str {
        "range_token"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::UInt32)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        use ColumnarValue::Scalar;
        use ScalarValue::{Boolean, List};
        let [
            keys,
            Scalar(List(bounds)),
            Scalar(List(tokens)),
            Scalar(Boolean(Some(descending))),
            Scalar(Boolean(Some(nulls_first))),
        ] = call.args.as_slice()
        else {
            return internal_err!("range_token takes a key and four constants");
        };
        let keys = keys.to_array(call.number_rows)?;
        let compare = make_comparator(
            &keys,
            bounds.values(),
            SortOptions::new(*descending, *nulls_first),
        )?;
        let bounds: Vec<usize> = (0..bounds.values().len()).collect();
        let tokens = tokens.values().as_primitive::<UInt32Type>();
        let token_of =
            |row| tokens.value(bounds.partition_point(|&bound| compare(row, bound).is_ge()));
        Ok(ColumnarValue::Array(Arc::new(
            UInt32Array::from_iter_values((0..keys.len()).map(token_of)),
        )))
    }
}
