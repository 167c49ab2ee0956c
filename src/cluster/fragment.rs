//! A part of a query within which no row changes partition, as one operator.
//!
//! Ballista optimises each stage again without knowing the order of its inputs, and splits joins
//! in ways that not all of them allow. It cannot look into a fragment, so it only schedules.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{Distribution, EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties,
    InputDistributionRequirements, Partitioning, PlanProperties,
};
use serde::{Deserialize, Serialize};

use super::Plan;
use super::task::Task;
use crate::dataset::Destination;
use crate::models::Job;

#[derive(Serialize, Deserialize)]
pub enum Purpose {
    /// Its rows are kept as they come.
    Rows,
    /// Its rows are dealt out among the partitions of the next stage.
    Shuffle,
    /// It gives one row: what it has written, as JSON.
    Write(Destination),
    /// It gives one row: the outcome, as JSON.
    Perform(Job),
}

/// What a task takes of an input.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Share {
    OnePartition,
    Whole,
}

#[derive(Serialize, Deserialize)]
pub struct Terms {
    pub purpose: Purpose,
    /// One for each input.
    pub shares: Vec<Share>,
    pub group_by_sorting: bool,
}

#[derive(Clone)]
pub struct Fragment {
    pub terms: Arc<Terms>,
    /// Stock operators for one partition. Its leaves stand for the inputs, from left to right.
    pub body: Plan,
    pub inputs: Vec<Plan>,
    properties: Arc<PlanProperties>,
}

impl Fragment {
    pub fn plan(terms: Arc<Terms>, body: Plan, inputs: Vec<Plan>) -> Plan {
        let schema = match terms.purpose {
            Purpose::Rows | Purpose::Shuffle => body.schema(),
            _ => Arc::new(Schema::new(vec![Field::new(
                "json",
                DataType::LargeBinary,
                false,
            )])),
        };
        let partitions = (inputs.iter().zip(&terms.shares))
            .filter(|(_, share)| **share == Share::OnePartition)
            .map(|(input, _)| input.output_partitioning().partition_count())
            .max();
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(partitions.unwrap_or(1)),
            EmissionType::Both,
            Boundedness::Bounded,
        ));
        Arc::new(Self {
            terms,
            body,
            inputs,
            properties,
        })
    }
}

impl ExecutionPlan for Fragment {
    fn name(&self) -> &str {
        "Fragment"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.inputs.iter().collect()
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        let requirement = |share: &Share| match share {
            Share::OnePartition => Distribution::UnspecifiedDistribution,
            Share::Whole => Distribution::SinglePartition,
        };
        InputDistributionRequirements::new(self.terms.shares.iter().map(requirement).collect())
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; self.inputs.len()]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> Result<Plan> {
        Ok(Self::plan(
            Arc::clone(&self.terms),
            Arc::clone(&self.body),
            inputs,
        ))
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let task = context.session_config().get_extension::<Task>();
        let task = task
            .filter(|_| self.properties.partitioning.partition_count() == 1)
            .ok_or_else(|| {
                internal_datafusion_err!("a fragment runs on an executor, one partition a task")
            })?;
        task.run(self, context)
    }
}

impl DisplayAs for Fragment {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl fmt::Debug for Fragment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ending in {}", self.name(), self.body.name())
    }
}
