//! The scheduler's process: the RPCs of Ballista that executors call, and the routes that clients call.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::middleware::from_fn_with_state;
use axum::routing::post;
use ballista_core::JobId;
use ballista_core::config::{
    BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, BALLISTA_SHUFFLE_COLLECT_DISTINCT_COUNTS,
    BALLISTA_SHUFFLE_COMPRESSION_CODEC, BALLISTA_SHUFFLE_SORT_BASED_MEMORY_LIMIT_PER_TASK_BYTES,
    BALLISTA_SHUFFLE_WRITER_CHANNEL_CAPACITY,
};
use ballista_core::error::BallistaError;
use ballista_core::extension::SessionConfigExt;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::scheduler_grpc_server::{SERVICE_NAME, SchedulerGrpcServer};
use ballista_core::serde::protobuf::{JobStatus, SuccessfulJob};
use ballista_core::serde::scheduler::PartitionLocation;
use ballista_core::utils::{GrpcServerConfig, create_grpc_server, default_session_builder};
use ballista_scheduler::cluster::memory::{InMemoryClusterState, InMemoryJobState};
use ballista_scheduler::cluster::{
    BallistaCluster, ClusterState, ClusterStateEvent, ClusterStateEventStream,
};
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::create_scheduler;
use ballista_scheduler::scheduler_server::SchedulerServer;
use datafusion::common::tree_node::TreeNode;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use futures::{FutureExt, StreamExt, stream};
use serde::Serialize;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;

use super::Plan;
use super::address::{SCHEDULER_PORT, host_of, listening};
use super::codec::Codec;
use super::protocol::{MAX_MESSAGE_BYTES, PING, RUN, THREADS, Verdict, unsealed};
use super::shuffle::Piece;
use super::version::reject_other_versions;
use crate::session::{Engine, Options};
use crate::storage::S3Access;
use crate::{Error, Result};

/// An executor reports every second, and counts as dead after this long a silence.
const SILENCE_SECONDS: u64 = 5;
/// How long work waits on a cluster without executors, in case one is starting.
const PATIENCE: Duration = Duration::from_secs(5);
const LATE_SWEEPS: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(20)];
/// Ballista drops a status that finds no room, and there is one for each stage.
const STATUS_ROOM: usize = 1 << 16;
/// The only RPCs of Ballista that are served. The others accept plans, or manage sessions and jobs.
const EXECUTOR_RPCS: [&str; 4] = [
    "RegisterExecutor",
    "HeartBeatFromExecutor",
    "UpdateTaskStatus",
    "ExecutorStopped",
];

struct Scheduler {
    ballista: SchedulerServer<LogicalPlanNode, PhysicalPlanNode>,
    codec: Arc<Codec>,
    context: Arc<SessionContext>,
    cluster_state: Arc<InMemoryClusterState>,
}

/// Runs a cluster's scheduler until it is dropped. `on_ready` gets the address that it listens on.
pub async fn run_scheduler(
    options: Options,
    listen: &str,
    on_ready: impl FnOnce(SocketAddr),
) -> Result<!> {
    let failed = |error| Error::io(listen, error);
    let listener = TcpListener::bind(listening(listen, SCHEDULER_PORT)?)
        .await
        .map_err(failed)?;
    let address = listener.local_addr().map_err(failed)?;
    let progress = Arc::clone(&options.progress);
    // Decoding a scan opens its store, but the scheduler reads nothing and needs no credentials.
    let codec = Codec::new(&Engine::new(Options {
        s3_access: S3Access::Anonymous,
        ..options
    })?);
    let config = SchedulerConfig {
        external_host: host_of(address.ip()),
        bind_port: address.port(),
        task_distribution: TaskDistributionPolicy::RoundRobin,
        executor_timeout_seconds: SILENCE_SECONDS,
        expire_dead_executor_interval_seconds: 1,
        // A job's files go when its client does.
        finished_job_data_clean_up_interval_seconds: 0,
        finished_job_state_clean_up_interval_seconds: 10,
        grpc_client_max_message_size: MAX_MESSAGE_BYTES,
        override_physical_codec: Some(Arc::clone(&codec) as _),
        ..SchedulerConfig::default()
    };
    let jobs = InMemoryJobState::new(
        &config.scheduler_id,
        Arc::new(default_session_builder),
        Arc::new(job_config),
    );
    let cluster_state = Arc::new(InMemoryClusterState::default());
    let cluster = BallistaCluster::new(Arc::clone(&cluster_state) as _, Arc::new(jobs));
    let ballista = create_scheduler(cluster, Arc::new(config))
        .await
        .map_err(|error| Error::invalid(address, error))?;

    let scheduler = Scheduler {
        ballista,
        codec,
        context: Arc::new(SessionContext::new_with_config(job_config())),
        cluster_state,
    };
    let router = build_router(scheduler).layer(from_fn_with_state(progress, reject_other_versions));
    let pings = GrpcServerConfig {
        http2_keepalive_interval_seconds: 10,
        ..GrpcServerConfig::default()
    };
    on_ready(address);
    let outcome = create_grpc_server(&pings)
        .add_routes(Routes::from(router))
        .serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true)))
        .await;
    Err(Error::invalid(
        address,
        outcome.map_or_else(|error| error.to_string(), |()| "stopped listening".into()),
    ))
}

fn build_router(scheduler: Scheduler) -> Router {
    let grpc = SchedulerGrpcServer::new(scheduler.ballista.clone())
        .max_decoding_message_size(MAX_MESSAGE_BYTES as usize);
    let mut router = Routes::default().into_axum_router();
    for method in EXECUTOR_RPCS {
        router = router.route_service(&format!("/{SERVICE_NAME}/{method}"), grpc.clone());
    }
    let client_routes = Router::new()
        .route(PING, post(async || line(&())))
        .route(THREADS, post(threads))
        .route(RUN, post(run))
        .layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES as usize))
        .with_state(Arc::new(scheduler));
    router.merge(client_routes)
}

fn job_config() -> SessionConfig {
    SessionConfig::new_with_ballista()
        .with_target_partitions(1)
        // The client has divided the files. Ballista would join large ones into that one partition.
        .with_repartition_file_scans(false)
        // The adaptive planner cannot see inside a fragment: it would run two identical ones once,
        // even if they call random().
        .with_ballista_adaptive_query_planner(false)
        // Only the adaptive planner reads these sketches.
        .set_bool(BALLISTA_SHUFFLE_COLLECT_DISTINCT_COUNTS, false)
        .set_usize(BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, 1)
        .set_usize(
            BALLISTA_SHUFFLE_SORT_BASED_MEMORY_LIMIT_PER_TASK_BYTES,
            16 << 20,
        )
        .set_usize(BALLISTA_SHUFFLE_WRITER_CHANNEL_CAPACITY, 2)
        .set_str(BALLISTA_SHUFFLE_COMPRESSION_CODEC, "lz4")
}

fn line(answer: &impl Serialize) -> String {
    serde_json::to_string(answer).expect("plain data") + "\n"
}

async fn threads(State(scheduler): State<Arc<Scheduler>>) -> String {
    let start = Instant::now();
    while !scheduler.ballista.is_ready() && start.elapsed() < PATIENCE {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let executors = scheduler
        .ballista
        .state
        .executor_manager
        .get_executors_state()
        .await
        .unwrap_or_default();
    line(
        &executors
            .iter()
            .map(|(executor, ..)| executor.specification.vcores)
            .collect::<Vec<_>>(),
    )
}

async fn run(State(scheduler): State<Arc<Scheduler>>, plan: Bytes) -> Body {
    let answer = async move {
        let (verdict, job) = match Submitted::new(scheduler, &plan).await {
            Ok(mut job) => (job.verdict().await, Some(job)),
            Err(error) => (Verdict::Failed(error.to_string()), None),
        };
        // The job lives as long as the answer is open.
        let open = stream::pending().inspect(move |_| _ = &job);
        stream::iter([Ok::<_, !>(line(&verdict))]).chain(open)
    };
    Body::from_stream(stream::once(answer).flatten())
}

/// Dropping it cancels the job, and has every executor remove the job's files.
struct Submitted {
    scheduler: Arc<Scheduler>,
    id: JobId,
    statuses: mpsc::Receiver<JobStatus>,
    /// For a job of several stages, the executors that are added and removed after its submission.
    cluster_events: Option<ClusterStateEventStream>,
}

impl Submitted {
    async fn new(scheduler: Arc<Scheduler>, plan: &[u8]) -> Result<Self, BallistaError> {
        let (subscriber, statuses) = mpsc::channel(STATUS_ROOM);
        let (context, plan) = (
            Arc::clone(&scheduler.context),
            scheduler.codec.decode(plan)?,
        );
        let cluster_events = if has_stages(&plan)? {
            Some(scheduler.cluster_state.cluster_state_events().await?)
        } else {
            None
        };
        let id = scheduler
            .ballista
            .submit_physical_plan("warcgraph", context, plan, Some(subscriber))
            .await?;
        Ok(Self {
            scheduler,
            id,
            statuses,
            cluster_events,
        })
    }

    /// Ballista publishes an executor's removal before it changes any job, so no status overtakes it.
    fn has_lost_executor(&mut self) -> bool {
        let next_event = || self.cluster_events.as_mut()?.next().now_or_never()?;
        std::iter::from_fn(next_event)
            .any(|event| matches!(event, ClusterStateEvent::RemovedExecutor { .. }))
    }

    async fn verdict(&mut self) -> Verdict {
        let mut staffed = Instant::now();
        while staffed.elapsed() < PATIENCE {
            let news = tokio::time::timeout(Duration::from_secs(1), self.statuses.recv()).await;
            // Ballista would run a stage again, yet keep what its first attempt gave to the next.
            if self.has_lost_executor() {
                return Verdict::Lost("an executor was lost".into());
            }
            match news.map(|status| status.map(|status| status.status)) {
                Ok(Some(Some(Status::Successful(job)))) => {
                    return pieces(job)
                        .map_or_else(|error| Verdict::Lost(error.to_string()), Verdict::Done);
                }
                Ok(Some(Some(Status::Failed(job)))) => {
                    return unsealed(&job.error).map_or(Verdict::Lost(job.error), Verdict::Failed);
                }
                Ok(None) => return Verdict::Lost("the scheduler dropped the job".into()),
                _ if self.scheduler.ballista.is_ready() => staffed = Instant::now(),
                _ => {}
            }
        }
        Verdict::NoExecutor
    }
}

impl Drop for Submitted {
    fn drop(&mut self) {
        let (scheduler, id) = (Arc::clone(&self.scheduler), self.id.clone());
        tokio::spawn(async move {
            _ = scheduler.ballista.cancel_job(id.clone()).await;
            // A task that was still starting or ending may have written after that.
            for pause in LATE_SWEEPS {
                tokio::time::sleep(pause).await;
                scheduler
                    .ballista
                    .state
                    .executor_manager
                    .clean_up_job_data(id.clone());
            }
        });
    }
}

/// Whether tasks of this plan read what others have written.
fn has_stages(plan: &Plan) -> datafusion::error::Result<bool> {
    plan.exists(|node| Ok(node.is::<RepartitionExec>() || node.is::<CoalescePartitionsExec>()))
}

/// Ballista lists a partition again when it is computed again, so the last one counts.
fn pieces(job: SuccessfulJob) -> Result<Vec<Piece>, BallistaError> {
    let mut pieces = BTreeMap::new();
    for location in job.partition_location {
        let location: PartitionLocation = location.try_into()?;
        pieces.insert(location.partition_id.partition_id, Piece::from(&location));
    }
    Ok(pieces.into_values().collect())
}
