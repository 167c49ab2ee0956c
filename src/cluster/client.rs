//! The workers of a command under `--cluster`: plans go to the scheduler, and results come from executors.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{exec_datafusion_err, not_impl_err};
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, SessionState, SessionStateBuilder};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::prelude::DataFrame;
use futures::{StreamExt, TryStreamExt};
use serde::de::DeserializeOwned;
use tonic::body::Body;

use super::Plan;
use super::address::Address;
use super::codec::{Codec, json_error};
use super::connection::SchedulerConnection;
use super::cut::{cut, file_scan};
use super::fragment::{Fragment, Purpose, Terms};
use super::protocol::{RUN, THREADS, Verdict};
use super::ranges::{Ranges, sample_query};
use super::shuffle::{Batches, Piece, Shuffles, is_lost};
use crate::dataset::{Destination, Written};
use crate::models::{Capacity, Job, Local, Outcome, Workers};
use crate::operators::{OperatorOptions, stock_rules};
use crate::session::Engine;
use crate::storage::Location;
use crate::tables::{ArchiveSource, input_of};
use crate::{Error, Result};

/// A query starts over when an executor is lost, and one death can cost it two attempts.
const ATTEMPTS: usize = 8;
/// More ranges than threads even out what the sample misjudged.
const RANGES_PER_THREAD: usize = 2;

pub struct Cluster {
    local: Local,
    scheduler: SchedulerConnection,
    codec: Arc<Codec>,
    shuffles: Arc<Shuffles>,
}

impl Cluster {
    pub fn new(engine: Engine, scheduler: &str) -> Result<Self> {
        Ok(Self {
            scheduler: SchedulerConnection::new(Address::parse(scheduler)?, "this client"),
            codec: Codec::new(&engine),
            shuffles: Arc::default(),
            local: Local(engine),
        })
    }

    fn no_executor(&self) -> Error {
        let advice = format!(
            "the scheduler has no executor; start one with `warcgraph executor --scheduler {}`",
            self.scheduler.address
        );
        Error::invalid(&self.scheduler.address, advice)
    }

    /// Runs a plan until `take` has got what it wants of the pieces. They exist while the `Body` does.
    async fn run<T, Taking>(
        &self,
        plan: Bytes,
        take: impl Fn(Vec<Piece>) -> Taking,
    ) -> Result<(T, Body)>
    where
        Taking: Future<Output = Result<T, DataFusionError>>,
    {
        let mut cause = String::new();
        for _ in 0..ATTEMPTS {
            cause = match self.scheduler.call_route(RUN, plan.clone()).await? {
                (Verdict::Done(pieces), job) => match take(pieces).await {
                    Err(error) if is_lost(&error) => error.to_string(),
                    taken => return Ok((taken?, job)),
                },
                (Verdict::Lost(cause), _) => cause,
                (Verdict::Failed(cause), _) => {
                    return Err(Error::Query(DataFusionError::External(cause.into())));
                }
                (Verdict::NoExecutor, _) => return Err(self.no_executor()),
            };
        }
        Err(Error::invalid(
            &self.scheduler.address,
            format!("the cluster lost the work {ATTEMPTS} times: {cause}"),
        ))
    }

    async fn collect(&self, plan: Bytes) -> Result<Vec<RecordBatch>> {
        Ok(self
            .run(plan, |pieces| self.shuffles.read(pieces).try_collect())
            .await?
            .0)
    }

    /// What each task of a plan says in its one row.
    async fn reports<T: DeserializeOwned>(&self, plan: Bytes) -> Result<Vec<T>> {
        let report = |batch: &RecordBatch| {
            serde_json::from_slice(batch.column(0).as_binary::<i64>().value(0)).map_err(json_error)
        };
        Ok(self
            .collect(plan)
            .await?
            .iter()
            .map(report)
            .collect::<Result<_, _>>()?)
    }

    /// Until a row is out the query can start again, so each executor is first seen to be alive.
    async fn open(&self, pieces: Vec<Piece>) -> Result<Batches, DataFusionError> {
        let mut seen = HashSet::new();
        for piece in &pieces {
            if seen.insert(&piece.executor) {
                drop(self.shuffles.open(piece.clone()).await?);
            }
        }
        let lost = |error| {
            exec_datafusion_err!(
                "an executor was lost while its rows were read; run the query again ({error})"
            )
        };
        Ok(self.shuffles.read(pieces).map_err(lost).boxed())
    }

    /// The query's own session, set to plan for all of the cluster's threads.
    async fn planner(&self, query: &DataFrame) -> Result<SessionState> {
        let mut state = query.clone().into_parts().0;
        let options = state.config_mut().options_mut();
        options.execution.target_partitions = self.capacity().await?.threads;
        let optimizer = &mut options.optimizer;
        // These work only between threads of one process.
        optimizer.enable_round_robin_repartition = false;
        optimizer.prefer_existing_sort = false;
        options.set(
            "datafusion.optimizer.enable_dynamic_filter_pushdown",
            "false",
        )?;
        Ok(SessionStateBuilder::new_from_existing(state)
            .with_physical_optimizer_rules(stock_rules())
            .build())
    }

    /// `None` if the plan has to run here.
    fn packed(&self, plan: &Plan, purpose: Purpose, state: &SessionState) -> Result<Option<Bytes>> {
        let mut has_scan = false;
        plan.apply(|node| {
            let scan = file_scan(node).inspect(|_| has_scan = true);
            let archives = scan.filter(|scan| scan.file_source().is::<ArchiveSource>());
            for file in archives
                .iter()
                .flat_map(|scan| &scan.file_groups)
                .flat_map(|group| group.iter())
            {
                check_public(&input_of(file)?.location)?;
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        if !has_scan {
            return Ok(None);
        }
        let pack = || {
            let options = state.config_options();
            if options.execution.time_zone != self.codec.state.config_options().execution.time_zone
            {
                return not_impl_err!("the session's time zone");
            }
            let bytes = self.codec.encode(cut(
                plan,
                purpose,
                OperatorOptions::of(options).group_by_sorting,
            )?)?;
            self.codec.decode(&bytes).map(|_| bytes)
        };
        let say = |error: &DataFusionError| {
            let obstacle = match error.find_root() {
                DataFusionError::NotImplemented(obstacle) => obstacle.as_str(),
                _ => "one of its steps",
            };
            self.engine().services.progress.notice(&format!(
                "this query runs here, as {obstacle} cannot go to the cluster"
            ));
        };
        Ok(pack().inspect_err(say).ok())
    }

    /// `plan` with its last sort spread over the cluster, where that can be done.
    async fn spread(&self, plan: Plan, query: &DataFrame, state: &SessionState) -> Result<Plan> {
        let count = state.config().target_partitions() * RANGES_PER_THREAD;
        let Some(sample) = sample_query(query.logical_plan(), count)? else {
            return Ok(plan);
        };
        let sample = state.create_physical_plan(&sample).await?;
        let Some(packed) = self.packed(&sample, Purpose::Rows, state)? else {
            return Ok(plan);
        };
        let batches = self.collect(packed).await?;
        let ranges = Ranges {
            sample: Arc::clone(concat_batches(&sample.schema(), &batches)?.column(0)),
            count,
            group_by_sorting: OperatorOptions::of(state.config_options()).group_by_sorting,
        };
        Ok(ranges.spread(&plan)?.unwrap_or(plan))
    }
}

fn check_public(location: &Location) -> Result<()> {
    if location.address() == location.to_string() {
        return Ok(());
    }
    Err(Error::Usage(format!(
        "{location}: a URL with a password or signature is never sent to a cluster; \
         use s3:// with credentials on the executors, or leave out --cluster"
    )))
}

#[async_trait]
impl Workers for Cluster {
    fn engine(&self) -> &Engine {
        self.local.engine()
    }

    async fn capacity(&self) -> Result<Capacity> {
        let (threads, _): (Vec<usize>, _) =
            self.scheduler.call_route(THREADS, Bytes::new()).await?;
        if threads.is_empty() {
            return Err(self.no_executor());
        }
        Ok(Capacity {
            machines: threads.len(),
            threads: threads.iter().sum(),
        })
    }

    async fn perform(&self, job: Job) -> Result<Outcome> {
        job.location().map(check_public).transpose()?;
        let terms = Terms {
            purpose: Purpose::Perform(job),
            shares: Vec::new(),
            group_by_sorting: false,
        };
        let nothing = Arc::new(EmptyExec::new(Arc::new(Schema::empty())));
        let plan = self
            .codec
            .encode(Fragment::plan(Arc::new(terms), nothing, Vec::new()))?;
        let outcome = self.reports(plan).await?.pop();
        outcome.ok_or_else(|| {
            Error::invalid(&self.scheduler.address, "a job ended without an outcome")
        })
    }

    async fn execute(&self, query: DataFrame) -> Result<SendableRecordBatchStream> {
        let state = self.planner(&query).await?;
        let plan = state.create_physical_plan(query.logical_plan()).await?;
        let Some(packed) = self.packed(&plan, Purpose::Rows, &state)? else {
            return self.local.execute(query).await;
        };
        let (rows, job) = self.run(packed, |pieces| self.open(pieces)).await?;
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            plan.schema(),
            rows.inspect(move |_| _ = &job),
        )))
    }

    async fn write(&self, query: DataFrame, destination: Destination) -> Result<Written> {
        let state = self.planner(&query).await?;
        let plan = state.create_physical_plan(query.logical_plan()).await?;
        let plan = self.spread(plan, &query, &state).await?;
        match self.packed(&plan, Purpose::Write(destination.clone()), &state)? {
            Some(packed) => Ok(Written::join(self.reports::<Written>(packed).await?)),
            None => self.local.write(query, destination).await,
        }
    }
}
