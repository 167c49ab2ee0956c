//! S3 and HTTP, against servers on loopback.

use crate::support::servers::{ACCESS_KEY, S3Server, SECRET_KEY, serve_without_ranges};
use crate::support::{Sandbox, gzip, linking, record};

fn archive(host: &str) -> Vec<u8> {
    gzip(linking(&format!("http://{host}/"), &["http://t.example/"]))
}

#[test]
fn a_build_from_s3_to_s3_can_be_queried_and_added_to() {
    let server = S3Server::start(true);
    let sandbox = server.sandbox();
    server.put("in/a b.warc.gz", archive("a"));
    // Spans several of the ranges in which objects are fetched.
    let video = record(
        "resource",
        "http://v.example/",
        "2025-01-01",
        "",
        &"0".repeat(17 << 20),
    );
    server.put(
        "in/deeper/b.warc",
        video + &linking("http://b/", &["http://t.example/"]),
    );
    sandbox.ok(&["build", "s3://bucket/in/*.gz", "-o", "s3://bucket/out"]);
    sandbox.ok(&["build", "s3://bucket/in", "-o", "s3://bucket/out/"]);
    assert_eq!(
        sandbox.rows("s3://bucket/out", "select source from backlinks order by 1"),
        ["http://a/", "http://b/"]
    );

    server.take_requests();
    sandbox.ok(&["build", "s3://bucket/in/", "-o", "s3://bucket/out"]);
    assert!(
        !server
            .take_requests()
            .iter()
            .any(|request| request.contains("/in/"))
    );
    assert_eq!(
        sandbox
            .ok(&["backlinks", "s3://bucket/out", "t.example"])
            .stdout
            .lines()
            .count(),
        3
    );
    assert!(server.take_requests().len() <= 4);

    sandbox.ok(&["sql", "-c", "copy (select source from read_edges('s3://bucket/in/a b.warc.gz')) to 's3://bucket/copy.parquet'"]);
    let read_back = "create external table t stored as parquet location 's3://bucket/copy.parquet'; select * from t";
    assert_eq!(sandbox.rows("", read_back), ["http://a/"]);
}

#[test]
fn credentials_come_from_a_profile() {
    let (server, mut sandbox) = (S3Server::start(true), Sandbox::new());
    server.put("a.warc.gz", archive("a"));
    sandbox.write(
        ".aws/credentials",
        format!("[work]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n"),
    );
    sandbox.write(
        ".aws/config",
        format!(
            "[profile work]\nregion = eu-west-1\nendpoint_url = {}\n",
            server.endpoint
        ),
    );
    sandbox.variables.push(("AWS_PROFILE", "work".into()));
    assert_eq!(
        sandbox.rows("", "select url from read_pages('s3://bucket/a.warc.gz')"),
        ["http://a/"]
    );
}

#[test]
fn the_metadata_service_is_asked_only_on_request() {
    let (server, metadata, mut sandbox) = (
        S3Server::start(false),
        S3Server::start(false),
        Sandbox::new(),
    );
    server.put("a.warc.gz", archive("a"));
    sandbox.variables = vec![
        ("AWS_ENDPOINT_URL", server.endpoint.clone()),
        ("AWS_METADATA_ENDPOINT", metadata.endpoint.clone()),
        (
            "AWS_EC2_METADATA_SERVICE_ENDPOINT",
            metadata.endpoint.clone(),
        ),
    ];
    let build = ["build", "s3://bucket/a.warc.gz", "-o", "out"];
    sandbox.refused(
        &build,
        1,
        &[
            "s3://bucket",
            "AWS_ACCESS_KEY_ID",
            "AWS_PROFILE",
            "--anonymous",
            "--instance-credentials",
        ],
    );
    sandbox.ok(&[&build[..], &["--anonymous"]].concat());
    sandbox.write(
        ".aws/config",
        "[default]\nrole_arn = arn:aws:iam::1:role/r\ncredential_source = Ec2InstanceMetadata\n",
    );
    sandbox.refused(&build, 1, &["--instance-credentials"]);
    assert!(metadata.take_requests().is_empty());

    sandbox.write(".aws/config", "");
    sandbox.run(&[&build[..], &["--instance-credentials"]].concat());
    assert!(
        metadata
            .take_requests()
            .iter()
            .any(|request| request.contains("/latest/"))
    );
}

#[test]
fn a_wrong_key_or_name_gives_one_line() {
    let server = S3Server::start(true);
    let mut sandbox = server.sandbox();
    server.put("a.warc.gz", archive("a"));
    sandbox.write("a.warc.gz", archive("a"));
    sandbox.refused(
        &["build", "s3://bucket/absent.warc", "-o", "out"],
        1,
        &["s3://bucket/absent.warc", "no file"],
    );
    sandbox
        .variables
        .push(("AWS_SECRET_ACCESS_KEY", "wrong".into()));
    sandbox.refused(
        &["build", "s3://bucket/a.warc.gz", "-o", "out"],
        1,
        &["s3://bucket/a.warc.gz", "key"],
    );
    sandbox.refused(
        &["build", "a.warc.gz", "-o", "s3://bucket/out"],
        1,
        &["s3://bucket/out", "key"],
    );
    assert!(!sandbox.path("out").exists());
}

#[test]
fn urls_are_read_with_and_without_ranges_and_their_secrets_are_not_kept() {
    let (server, sandbox) = (S3Server::start(false), Sandbox::new());
    server.put("a.warc.gz", archive("a"));
    let ranged = format!("{}/bucket/a.warc.gz", server.endpoint);
    let whole = serve_without_ranges(archive("b")) + "/b.warc.gz";
    sandbox.ok(&[
        "build",
        &ranged,
        &format!("{whole}?token=hunter2"),
        "-o",
        "out",
    ]);
    assert_eq!(
        sandbox.rows(
            "out",
            "select split_part(warc_filename, '#', 1) from pages order by url"
        ),
        [ranged.as_str(), &whole]
    );

    server.take_requests();
    sandbox.ok(&["build", &ranged, "-o", "out"]);
    assert!(server.take_requests().is_empty());
    sandbox.refused(
        &["build", &format!("{ranged}x"), "-o", "other"],
        1,
        &["a.warc.gzx", "no such"],
    );
}

#[test]
fn a_scan_asks_once_for_a_small_file_and_a_users_file_is_never_served_from_memory() {
    let server = S3Server::start(true);
    let sandbox = server.sandbox();
    server.put("a.warc.gz", archive("a"));
    sandbox.ok(&["build", "s3://bucket/a.warc.gz", "-o", "s3://bucket/out"]);
    server.take_requests();
    let scan = "select target from edges where source like 'http%'";
    assert_eq!(sandbox.rows("s3://bucket/out", scan), ["http://t.example/"]);
    let requests = server.take_requests();
    assert_eq!(
        requests
            .iter()
            .filter(|request| request.contains("/edges/"))
            .count(),
        1
    );

    let rewrite = |word: &str| {
        format!(
            "copy (select '{word}' as word) to 's3://bucket/t.parquet';
             create or replace external table t stored as parquet location 's3://bucket/t.parquet'; select * from t;"
        )
    };
    let output = sandbox.rows("", &(rewrite("old") + &rewrite("newer")));
    assert_eq!(output.last().unwrap(), "newer");
}

#[test]
fn plain_http_works_without_ca_certificates() {
    let server = S3Server::start(true);
    let mut sandbox = server.sandbox();
    sandbox
        .variables
        .push(("SSL_CERT_FILE", "/dev/null".into()));
    server.put("a.warc", linking("http://a.example/", &["/b"]));
    assert_eq!(
        sandbox.rows("", "select count(*) from read_edges('s3://bucket/a.warc')"),
        ["1"]
    );
}
