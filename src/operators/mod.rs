//! Our DataFusion operators, and the rules that put them in place of the stock ones.
//!
//! They hold a bounded working set whatever the size of their input, and spill the rest.

mod aggregate;
pub mod batches;
mod expressions;
mod join;
mod many_files;
pub mod open_streams;
mod sort;
mod spill;
#[cfg(test)]
mod tests;
mod window;
mod wrapper;

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::common::config::{ConfigExtension, ConfigOptions};
use datafusion::common::extensions_options;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::ExecutionPlan;

pub use expressions::substitute;
pub use join::stock_join;
pub use sort::{Pick, fold};

extensions_options! {
    /// Settings of the operators, as `warcgraph.*` in a session's configuration.
    pub struct OperatorOptions {
        /// Where spill files go.
        pub temp_dir: String, default = std::env::temp_dir().display().to_string()
        /// Let an ORDER BY also do the grouping below it. This wins where most groups are one row.
        pub group_by_sorting: bool, default = false
    }
}

impl ConfigExtension for OperatorOptions {
    const PREFIX: &'static str = "warcgraph";
}

impl OperatorOptions {
    pub fn of(config: &ConfigOptions) -> Self {
        config.extensions.get::<Self>().cloned().unwrap_or_default()
    }

    pub fn temp_dir(&self) -> PathBuf {
        PathBuf::from(&self.temp_dir)
    }
}

type Rules = Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>>;

/// DataFusion's rules with ours among them.
pub fn optimizer_rules() -> Rules {
    let mut rules = stock_rules();
    // Last: these keep the partitioning and order of what they replace, so the plan stays valid.
    rules.push(Arc::new(Replace::Sorts));
    rules.push(Arc::new(Replace::AggregatesAndWindows));
    rules.push(Arc::new(Replace::Scans));
    rules
}

/// The rules for a plan that is sent elsewhere. They leave stock operators, but for [`stock_join`].
pub fn stock_rules() -> Rules {
    let mut rules = PhysicalOptimizer::new().rules;
    // Before the inputs of joins are partitioned, which ours does not need.
    let selection = rules
        .iter()
        .position(|rule| rule.name() == "join_selection");
    rules.insert(
        selection.expect("a rule of DataFusion") + 1,
        Arc::new(Replace::Joins),
    );
    rules
}

/// Puts our operators into a plan that was made with [`stock_rules`].
pub fn in_place_of_stock(
    plan: Arc<dyn ExecutionPlan>,
    group_by_sorting: bool,
) -> Result<Arc<dyn ExecutionPlan>> {
    let mut config = ConfigOptions::new();
    config.extensions.insert(OperatorOptions {
        group_by_sorting,
        ..Default::default()
    });
    [
        Replace::Joins,
        Replace::Sorts,
        Replace::AggregatesAndWindows,
    ]
    .iter()
    .try_fold(plan, |plan, rule| rule.optimize(plan, &config))
}

#[derive(Debug)]
enum Replace {
    Joins,
    Sorts,
    AggregatesAndWindows,
    Scans,
}

impl PhysicalOptimizerRule for Replace {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let may_group = OperatorOptions::of(config).group_by_sorting;
        plan.transform_down(|node| {
            let replacement = match self {
                Self::Scans => many_files::replacement(&node),
                Self::Joins => join::replacement(&node)?,
                Self::Sorts => sort::replacement(&node, may_group)?,
                Self::AggregatesAndWindows => {
                    aggregate::replacement(&node).or_else(|| window::replacement(&node))
                }
            };
            Ok(replacement.map_or(Transformed::no(node), Transformed::yes))
        })
        .data()
    }

    fn name(&self) -> &str {
        match self {
            Self::Joins => "spilling_joins",
            Self::Sorts => "range_sorts",
            Self::Scans => "scans_of_many_files",
            Self::AggregatesAndWindows => "bounded_aggregates_and_windows",
        }
    }

    fn schema_check(&self) -> bool {
        true
    }
}
