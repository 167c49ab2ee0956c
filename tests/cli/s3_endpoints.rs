//! Regions, per-bucket endpoints, and stores that differ from Amazon's.

use crate::support::gateway::{Gateway, Message};
use crate::support::servers::{ACCESS_KEY, S3Server, SECRET_KEY};
use crate::support::{Sandbox, linking, record};

const READ_QUERY: &str = "select url from read_pages('s3://bucket/a.warc')";

fn start_server() -> S3Server {
    let server = S3Server::start(true);
    server.put("a.warc", linking("http://a/", &["http://t/"]));
    server
}

fn create_sandbox(server: &S3Server, gateway: &Gateway) -> Sandbox {
    let mut sandbox = server.sandbox();
    sandbox
        .variables
        .push(("AWS_ENDPOINT_URL", gateway.endpoint.clone()));
    sandbox
}

fn is_signed_for(request: &Message, region: &str) -> bool {
    request
        .get_header("authorization")
        .is_some_and(|value| value.contains(&format!("/{region}/s3/")))
}

/// Serves the requests that are signed for `eu-west-1`, and answers the others with `rejection`.
fn start_regional_gateway(server: &S3Server, rejection: Message) -> Gateway {
    let endpoint = server.endpoint.clone();
    Gateway::start(move |request| {
        if is_signed_for(request, "eu-west-1") {
            request.forward_to(&endpoint)
        } else {
            rejection.clone()
        }
    })
}

#[test]
fn build_follows_the_region_that_the_server_names() {
    for rejection in [
        Message::new_response(301, "").with_header("x-amz-bucket-region", "eu-west-1"),
        Message::new_response(400, "").with_header("x-amz-bucket-region", "eu-west-1"),
        Message::new_response(
            400,
            "<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-west-1</Region></Error>",
        ),
    ] {
        let server = start_server();
        let gateway = start_regional_gateway(&server, rejection);
        let sandbox = create_sandbox(&server, &gateway);
        sandbox.ok(&["build", "s3://bucket/a.warc", "-o", "s3://bucket/out"]);
        let mut rejected = gateway.take_requests();
        rejected.retain(|request| !is_signed_for(request, "eu-west-1"));
        assert!(
            rejected.len() <= 2,
            "only the first HEAD and LIST: {rejected:?}"
        );
        assert_eq!(
            sandbox.rows("s3://bucket/out", "select source from backlinks"),
            ["http://a/"]
        );
    }
}

#[test]
fn correct_region_costs_no_extra_request() {
    let server = start_server();
    let gateway = start_regional_gateway(&server, Message::new_response(400, ""));
    let mut sandbox = create_sandbox(&server, &gateway);
    sandbox.variables.push(("AWS_REGION", "eu-west-1".into()));
    assert_eq!(sandbox.rows("", READ_QUERY), ["http://a/"]);
    let requests = gateway.take_requests();
    assert_eq!(requests.len(), 3, "HEAD, LIST and GET: {requests:?}");
}

#[test]
fn redirect_to_another_host_is_not_followed() {
    let server = start_server();
    let other_host = Gateway::start(|_| Message::new_response(404, ""));
    for status in [301, 307] {
        let redirect = Message::new_response(status, "")
            .with_header("location", &other_host.endpoint)
            .with_header("x-amz-bucket-region", "eu-north-1");
        let sandbox = create_sandbox(&server, &start_regional_gateway(&server, redirect));
        sandbox.refused(
            &["sql", "-c", READ_QUERY],
            1,
            &["s3://bucket/a.warc", "redirects", "AWS_ENDPOINT_URL"],
        );
    }
    assert!(other_host.take_requests().is_empty());
}

#[test]
fn bucket_profile_overrides_endpoint_region_and_credentials() {
    // The default endpoint and key are valid only for the bucket `public`.
    let input_server = S3Server::start(false);
    input_server.put("a.warc", linking("http://a/", &["http://t/"]));
    let input_endpoint = input_server.endpoint.clone();
    let input_gateway = Gateway::start(move |request| {
        let mut request = request
            .clone()
            .without_header("authorization")
            .without_header("x-amz-content-sha256");
        request.start_line = request.start_line.replace("/public", "/bucket");
        request.forward_to(&input_endpoint)
    });
    let output_server = S3Server::start(true);
    let output_gateway = start_regional_gateway(&output_server, Message::new_response(400, ""));
    let mut sandbox = Sandbox::new();
    sandbox.variables = vec![
        ("AWS_ENDPOINT_URL", input_gateway.endpoint.clone()),
        ("AWS_REGION", "us-west-2".into()),
        ("AWS_ACCESS_KEY_ID", "input-key".into()),
        ("AWS_SECRET_ACCESS_KEY", "input-secret".into()),
    ];
    sandbox.write(
        ".aws/config",
        format!(
            "[profile r2]\nregion = eu-west-1\nendpoint_url = {}\n\
             aws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n",
            output_gateway.endpoint
        ),
    );
    let build = [
        "build",
        "s3://public/a.warc",
        "--bucket-profile",
        "bucket=r2",
    ];
    sandbox.ok(&[&build[..], &["-o", "s3://bucket/signed"]].concat());
    sandbox.ok(&[&build[..], &["-o", "s3://bucket/anonymous", "--anonymous"]].concat());
    let input_requests = format!("{:?}", input_gateway.take_requests());
    assert!(input_requests.contains("input-key") && !input_requests.contains(ACCESS_KEY));

    sandbox
        .variables
        .push(("WARCGRAPH_BUCKET_PROFILES", "other=x, bucket=r2".into()));
    for dataset in ["s3://bucket/signed", "s3://bucket/anonymous"] {
        assert_eq!(
            sandbox.rows(dataset, "select source from backlinks"),
            ["http://a/"]
        );
    }
}

#[test]
fn unusable_bucket_profile_fails_without_fallback() {
    let server = start_server();
    let sandbox = server.sandbox();
    sandbox.write(
        ".aws/config",
        format!("[profile keyless]\nendpoint_url = {}\n", server.endpoint),
    );
    server.take_requests();
    for (entry, expected) in [
        ("bucket=absent", "profile 'absent' is in neither"),
        ("bucket=keyless", "'keyless' has no credentials"),
    ] {
        sandbox.refused(
            &["sql", "-c", READ_QUERY, "--bucket-profile", entry],
            1,
            &[expected],
        );
    }
    assert!(server.take_requests().is_empty());
}

#[test]
fn services_section_overrides_endpoint_of_profile() {
    let server = start_server();
    let other_service = Gateway::start(|_| Message::new_response(404, ""));
    let sandbox = Sandbox::new();
    sandbox.write(
        ".aws/config",
        format!(
            "[default]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n\
             endpoint_url = {}\nservices = local\n\n[services local]\ns3 =\n  endpoint_url = {}\n",
            other_service.endpoint, server.endpoint
        ),
    );
    assert_eq!(sandbox.rows("", READ_QUERY), ["http://a/"]);
}

#[test]
fn request_payer_flag_or_variable_marks_every_request() {
    let server = start_server();
    let endpoint = server.endpoint.clone();
    let gateway = Gateway::start(move |request| request.forward_to(&endpoint));
    let mut sandbox = create_sandbox(&server, &gateway);
    let is_marked =
        |request: &Message| request.get_header("x-amz-request-payer") == Some("requester");
    sandbox.rows("", READ_QUERY);
    assert!(!gateway.take_requests().iter().any(is_marked));

    sandbox.ok(&[
        "build",
        "s3://bucket/a.warc",
        "-o",
        "s3://bucket/a",
        "--request-payer",
        "requester",
    ]);
    sandbox
        .variables
        .push(("AWS_REQUEST_PAYER", "requester".into()));
    sandbox.ok(&["build", "s3://bucket/a.warc", "-o", "s3://bucket/b"]);
    let mut unmarked = gateway.take_requests();
    unmarked.retain(|request| !is_marked(request));
    assert!(unmarked.is_empty(), "{unmarked:?}");
}

#[test]
fn ranged_reads_work_on_store_that_rejects_quoted_etags() {
    let server = S3Server::start(true);
    let padding = record(
        "metadata",
        "http://v/",
        "2025-01-01",
        "",
        &"0".repeat(9 << 20),
    );
    server.put("a.warc", padding + &linking("http://a/", &[]));
    let endpoint = server.endpoint.clone();
    let gateway = Gateway::start(move |request| match request.get_header("if-match") {
        Some(etag) if etag.contains('"') => Message::new_response(412, ""),
        _ => request.forward_to(&endpoint),
    });
    assert_eq!(
        create_sandbox(&server, &gateway).rows("", READ_QUERY),
        ["http://a/"]
    );
}
