//! One patient HTTP client for all stores, on threads of its own.
//!
//! A request leaves with its response or with a final error: retries, the signature of each attempt,
//! read timeouts and the limit on connections are all here. The threads keep transfers moving while
//! every other one is busy parsing or sorting.
//!
//! One thing is left to `object_store`: requesting the rest of a truncated body.

mod authorization;
mod client;
mod fault;
mod headers;
mod host;
mod patient;
mod transfer;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use object_store::client::{HttpClient, HttpConnector};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};
use tokio::runtime::{Builder, Runtime};

pub use authorization::Signer;
use host::Host;
use patient::PatientClient;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Builder::new_multi_thread()
        .worker_threads(cores.div_ceil(8))
        .thread_name("network")
        .enable_all()
        .build()
        .expect("a thread can be started")
});

/// Starts `work` on the network's threads. It ends when the result is dropped.
pub fn spawn<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> impl Future<Output = T> + Send + 'static {
    let _network = RUNTIME.enter();
    crate::task::spawn(work)
}

/// Runs `work` to its end on the network's threads.
pub fn spawn_detached(work: impl Future<Output = ()> + Send + 'static) {
    RUNTIME.spawn(work);
}

/// How hard servers are pressed. Anything left as `None` has its default.
#[derive(Clone, Copy, Debug, Default)]
pub struct NetworkOptions {
    /// Requests in flight to one host: by default 16 for S3, and 8 for a web server.
    pub connections: Option<NonZeroUsize>,
    /// How often a request that meets a passing fault is sent again: by default 10 times.
    pub retries: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    S3,
    Web,
    /// STS and metadata services. A request to S3 may wait for one while it holds a connection.
    Credentials,
}

/// What the stores of one session share, so that connections are reused and counted across inputs.
#[derive(Debug, Default)]
pub struct Network {
    options: NetworkOptions,
    clients: Mutex<HashMap<Service, HttpClient>>,
    hosts: Mutex<HashMap<(Service, String), Arc<Host>>>,
}

impl Network {
    pub fn new(options: NetworkOptions) -> Arc<Self> {
        Arc::new(Self {
            options,
            ..Self::default()
        })
    }

    pub fn connector(self: &Arc<Self>, service: Service) -> Connector {
        Connector {
            network: Arc::clone(self),
            service,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Connector {
    network: Arc<Network>,
    service: Service,
}

impl Connector {
    fn host(&self, uri: &http::Uri) -> Arc<Host> {
        let name = uri.authority().map(ToString::to_string).unwrap_or_default();
        let usual = match self.service {
            Service::S3 => 16,
            Service::Web | Service::Credentials => 8,
        };
        let connections = self.network.options.connections.map_or(usual, usize::from);
        let mut hosts = self.network.hosts.lock().expect("never poisoned");
        Arc::clone(
            hosts
                .entry((self.service, name))
                .or_insert_with(|| Arc::new(Host::new(connections))),
        )
    }

    fn retries(&self) -> usize {
        self.network.options.retries.unwrap_or(10)
    }
}

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        let mut clients = self.network.clients.lock().expect("never poisoned");
        let client = match clients.entry(self.service) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(client::build_client(self.service).map_err(|error| {
                    object_store::Error::Generic {
                        store: "HTTP",
                        source: error.into(),
                    }
                })?)
            }
        };
        Ok(HttpClient::new(PatientClient {
            client: client.clone(),
            connector: self.clone(),
        }))
    }
}

/// Parses a boolean setting as `object_store` does.
pub fn is_true(value: &str) -> bool {
    ["1", "true", "on", "yes", "y"].contains(&value.to_ascii_lowercase().as_str())
}

/// How `object_store` resumes cut bodies. It is shown only cuts that came after some progress.
pub fn resumption() -> RetryConfig {
    RetryConfig {
        backoff: BackoffConfig {
            max_backoff: Duration::from_secs(1),
            ..BackoffConfig::default()
        },
        max_retries: 100,
        retry_timeout: Duration::MAX,
    }
}
