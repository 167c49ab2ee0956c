//! An executor's process: Ballista's executor, with our codec, functions, stores and tasks.

use std::fs::{self, File};
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ballista_core::registry::BallistaFunctionRegistry;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_executor::metrics::ExecutorMetricCollectionPolicy;
use bytes::Bytes;
use tempfile::TempDir;
use tokio::net::TcpStream;

use super::address::{Address, host_of, listening};
use super::codec::Codec;
use super::connection::SchedulerConnection;
use super::protocol::{MAX_MESSAGE_BYTES, PING};
use super::shuffle::Shuffles;
use super::task::Tasks;
use crate::session::{Engine, Options};
use crate::{Error, Result};

/// How long an executor waits for a scheduler that may be starting.
const PATIENCE: Duration = Duration::from_secs(5);
const FOLDER_PREFIX: &str = "warcgraph-executor-";
/// Made once the folder is locked, so that a new folder is never taken for an abandoned one.
const LOCKED_MARK: &str = "locked";

/// Runs an executor until it is dropped or loses its scheduler.
///
/// It listens on the port of `listen` and the next, or on two free ones. Once it has joined,
/// `on_ready` gets the address under which others reach it.
pub async fn run_executor(
    options: Options,
    scheduler: &str,
    listen: &str,
    on_ready: impl FnOnce(SocketAddr),
) -> Result<!> {
    let (scheduler, own) = (Address::parse(scheduler)?, listening(listen, 0)?);
    let route = reach(&scheduler)
        .await
        .map_err(|error| scheduler.unreachable(&error))?;
    if own.ip().is_loopback() && !route.ip().is_loopback() {
        return Err(Error::Usage(format!(
            "the scheduler at {scheduler} cannot call an executor on loopback; on a private network, add --listen {}",
            route.ip()
        )));
    }
    SchedulerConnection::new(scheduler.clone(), "this executor")
        .call_route::<()>(PING, Bytes::new())
        .await?;
    let parent = options.temp_dir.clone().unwrap_or_else(std::env::temp_dir);
    let (folder, _lock) =
        work_folder(&parent).map_err(|error| Error::io(parent.display(), error))?;
    let engine = Engine::new(Options {
        temp_dir: Some(folder.path().into()),
        ..options
    })?;
    let work_dir = folder.path().join("shuffle").display().to_string();
    let (codec, runtime, endpoint) = (Codec::new(&engine), engine.runtime(), scheduler.endpoint());
    let [port, grpc_port] = free_ports(own).map_err(|error| Error::io(listen, error))?;
    let public = SocketAddr::new(
        if own.ip().is_unspecified() {
            route.ip()
        } else {
            own.ip()
        },
        port,
    );

    let defaults = ExecutorProcessConfig::default();
    let shuffles = Shuffles::of_executor(defaults.executor_id.clone(), work_dir.clone());
    let config = Arc::new(ExecutorProcessConfig {
        bind_host: host_of(own.ip()),
        external_host: Some(host_of(public.ip())),
        port,
        grpc_port,
        scheduler_host: scheduler.host.clone(),
        scheduler_port: scheduler.port,
        vcores: engine.threads,
        work_dir: Some(work_dir),
        grpc_max_decoding_message_size: MAX_MESSAGE_BYTES,
        grpc_max_encoding_message_size: MAX_MESSAGE_BYTES,
        executor_heartbeat_interval_seconds: 1,
        metric_collection_policy: ExecutorMetricCollectionPolicy::Off,
        // Each task brings its own pool.
        memory_pool_size: Some(0),
        override_function_registry: Some(Arc::new(BallistaFunctionRegistry::from(&codec.state))),
        override_physical_codec: Some(codec),
        override_runtime_producer: Some(Arc::new(move |_| Ok(Arc::clone(&runtime)))),
        override_execution_engine: Some(Arc::new(Tasks::new(engine, shuffles))),
        // A scheduler that listens on all its addresses does not know the one to answer to.
        override_create_grpc_client_endpoint: Some(Arc::new(move |_| Ok(endpoint.clone()))),
        ..defaults
    });
    let announce = async {
        while !config.health.is_ready() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        on_ready(public);
        std::future::pending().await
    };
    let outcome = tokio::select! {
        outcome = start_executor_process(Arc::clone(&config)) => outcome,
        never = announce => never,
    };
    let cause = match outcome {
        Ok(()) => "the scheduler is gone, or has given this executor up for dead".into(),
        Err(error) => format!("cannot join the scheduler: {error}"),
    };
    Err(Error::Storage {
        location: scheduler.to_string(),
        cause,
    })
}

/// Gives this machine's address as the scheduler sees it.
async fn reach(scheduler: &Address) -> io::Result<SocketAddr> {
    let start = Instant::now();
    loop {
        match tokio::time::timeout(PATIENCE, TcpStream::connect(scheduler.to_string())).await? {
            Err(_) if start.elapsed() < PATIENCE => {
                tokio::time::sleep(Duration::from_millis(100)).await
            }
            connection => return connection?.local_addr(),
        }
    }
}

/// Ballista binds its ports itself, and has to know them before.
fn free_ports(own: SocketAddr) -> io::Result<[u16; 2]> {
    let next = if own.port() == 0 {
        0
    } else {
        own.port().saturating_add(1)
    };
    let (first, second) = (
        TcpListener::bind(own)?,
        TcpListener::bind((own.ip(), next))?,
    );
    Ok([first.local_addr()?.port(), second.local_addr()?.port()])
}

/// A folder for spills and shuffle files, and a lock that shows it to be in use. Removes those of killed executors.
fn work_folder(parent: &Path) -> io::Result<(TempDir, File)> {
    fs::create_dir_all(parent)?;
    for entry in fs::read_dir(parent)?.flatten() {
        let is_abandoned = entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(FOLDER_PREFIX.as_bytes())
            && entry.path().join(LOCKED_MARK).exists()
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok());
        if is_abandoned {
            // It may be another user's.
            _ = fs::remove_dir_all(entry.path());
        }
    }
    let folder = tempfile::Builder::new()
        .prefix(FOLDER_PREFIX)
        .tempdir_in(parent)?;
    let lock = File::open(folder.path())?;
    lock.lock()?;
    File::create(folder.path().join(LOCKED_MARK))?;
    Ok((folder, lock))
}
