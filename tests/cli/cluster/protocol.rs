//! Which requests a scheduler serves, and how processes of different versions reject each other.

use std::io::{BufRead, Read};

use ballista_core::BALLISTA_PROTOCOL_VERSION;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{
    CancelJobParams, CleanJobDataParams, CreateUpdateSessionParams, ExecuteQueryParams,
    ExecutorRegistration, GetJobMetricsParams, GetJobStatusParams, HeartBeatParams, PollWorkParams,
    RegisterExecutorParams, RemoveSessionParams,
};
use http::header::SERVER;
use http::{HeaderMap, HeaderValue, StatusCode};
use tonic::Code;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};

use super::Cluster;
use crate::support::Sandbox;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The product token that another version sends, and how error messages name that version.
const OTHER_VERSIONS: [(Option<&str>, &str); 2] = [
    (Some("warcgraph/99.0.0"), "is warcgraph 99.0.0"),
    (None, "is warcgraph 0.1.0 or another program"),
];

async fn connect_client(address: &str, user_agent: Option<&str>) -> SchedulerGrpcClient<Channel> {
    let mut endpoint = Endpoint::from_shared(format!("http://{address}")).unwrap();
    if let Some(user_agent) = user_agent {
        endpoint = endpoint.user_agent(user_agent).unwrap();
    }
    SchedulerGrpcClient::new(endpoint.connect().await.unwrap())
}

/// Responds to every request with 404 and this `Server` header. Returns its address.
fn start_mock_scheduler(product_token: Option<&'static str>) -> String {
    let header = product_token.map(|token| (SERVER, HeaderValue::from_static(token)));
    let response = (StatusCode::NOT_FOUND, HeaderMap::from_iter(header));
    let routes = Routes::from(axum::Router::new().fallback(async move || response));
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = incoming.local_addr().unwrap().to_string();
    tokio::spawn(
        Server::builder()
            .add_routes(routes)
            .serve_with_incoming(incoming),
    );
    address
}

#[tokio::test(flavor = "multi_thread")]
async fn scheduler_serves_no_rpc_of_ballista_clients() {
    let sandbox = Sandbox::new();
    let cluster = Cluster::start(&sandbox, &[]);
    let mut client = connect_client(&cluster.address, Some(&format!("warcgraph/{VERSION}"))).await;
    let query = ExecuteQueryParams::default;
    let session = CreateUpdateSessionParams::default();
    let errors = [
        client.execute_query(query()).await.err(),
        client.execute_query_push(query()).await.err(),
        client.poll_work(PollWorkParams::default()).await.err(),
        client.create_update_session(session).await.err(),
        client
            .remove_session(RemoveSessionParams::default())
            .await
            .err(),
        client
            .get_job_status(GetJobStatusParams::default())
            .await
            .err(),
        client
            .get_job_metrics(GetJobMetricsParams::default())
            .await
            .err(),
        client.cancel_job(CancelJobParams::default()).await.err(),
        client
            .clean_job_data(CleanJobDataParams::default())
            .await
            .err(),
    ];
    let codes = errors.map(|error| error.map(|status| status.code()));
    assert_eq!(codes, [Some(Code::Unimplemented); 9]);
}

#[tokio::test(flavor = "multi_thread")]
async fn scheduler_rejects_an_executor_of_another_version() {
    let sandbox = Sandbox::new();
    let mut cluster = Cluster::start(&sandbox, &[]);
    let metadata = Some(ExecutorRegistration {
        ballista_protocol_version: BALLISTA_PROTOCOL_VERSION,
        ..Default::default()
    });
    for (user_agent, expected) in OTHER_VERSIONS {
        let mut client = connect_client(&cluster.address, user_agent).await;
        let registration = RegisterExecutorParams {
            metadata: metadata.clone(),
        };
        let heartbeat = HeartBeatParams {
            metadata: metadata.clone(),
            ..Default::default()
        };
        for status in [
            client.register_executor(registration).await.unwrap_err(),
            client
                .heart_beat_from_executor(heartbeat)
                .await
                .unwrap_err(),
        ] {
            let message = status.message();
            assert!(message.contains(expected), "{status}");
            assert!(message.contains(&format!("scheduler is warcgraph {VERSION}")));
            let mut lines = cluster
                .scheduler
                .stderr
                .by_ref()
                .lines()
                .map(Result::unwrap);
            let logged = lines.find(|line| !line.starts_with("Next:")).unwrap();
            assert!(logged.ends_with(message), "{logged}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn executor_and_client_reject_a_scheduler_of_another_version() {
    let sandbox = Sandbox::new();
    for (product_token, expected) in OTHER_VERSIONS {
        let address = start_mock_scheduler(product_token);
        let expected = format!("is warcgraph {VERSION}, and the scheduler {expected}");
        let executor = ["executor", "--scheduler", &address];
        sandbox.refused(&executor, 1, &[&address, "this executor", &expected]);
        let client = ["sql", "-c", "select 1", "--cluster", &address];
        sandbox.refused(&client, 1, &[&address, "this client", &expected]);
    }
}
