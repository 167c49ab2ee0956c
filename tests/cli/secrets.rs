//! No password or token in a location reaches a message or a dataset.

use crate::support::gateway::{Gateway, Message};
use crate::support::servers::S3Server;
use crate::support::{Sandbox, page};

const SECRET: &str = "hunter2";
/// Each is rejected before any request.
const MALFORMED_URLS: [&str; 8] = [
    "https://me:hunter2@127.0.0.1:port/a.warc",
    "https://me:a/hunter2@127.0.0.1/a.warc",
    "ftp://me:hunter2@127.0.0.1/a.warc?token=hunter2",
    "s3://key:hunter2@bucket/a.warc",
    "s3://key:12/hunter2@bucket/a.warc",
    "https:/me:hunter2@127.0.0.1/a.warc",
    "me:hunter2@127.0.0.1/a.warc",
    "127.0.0.1/a.warc?token=hunter2",
];

#[track_caller]
fn assert_fails_without_secret(sandbox: &Sandbox, args: &[&str]) {
    let outcome = sandbox.run(args);
    assert!(
        matches!(outcome.status, Some(1 | 2)),
        "{args:?}: {outcome:?}"
    );
    assert!(
        !format!("{outcome:?}").contains(SECRET),
        "{args:?}: {outcome:?}"
    );
}

#[track_caller]
fn assert_inputs_have_no_secret(sandbox: &Sandbox) {
    let inputs = sandbox.rows("out", "select * from inputs").join("\n");
    assert!(!inputs.contains(SECRET), "{inputs}");
}

fn build_dataset(sandbox: &Sandbox) {
    sandbox.write("a.warc", page("http://a/", ""));
    sandbox.ok(&["build", "a.warc", "-o", "out"]);
}

#[test]
fn malformed_url_is_redacted_in_every_parameter() {
    let server = S3Server::start(true);
    let sandbox = server.sandbox();
    build_dataset(&sandbox);
    for url in MALFORMED_URLS {
        sandbox.write("list.txt", format!("a.warc\n{url}\n"));
        for args in [
            &["build", url, "-o", "out"][..],
            &["build", "a.warc", "-o", url],
            &["build", "a.warc", "-o", "out", "--base", url],
            &["build", "-o", "out", "--forget", url],
            &["build", "list.txt", "-o", "out"],
            &["status", url],
            &["sql", "-c", &format!("select * from read_pages('{url}')")],
        ] {
            assert_fails_without_secret(&sandbox, args);
        }
    }
    assert_inputs_have_no_secret(&sandbox);
}

#[test]
fn failing_url_is_redacted_in_messages_and_dataset() {
    // Like many frameworks, it quotes the request in its error page.
    let gateway = Gateway::start(|request| Message::new_response(400, request.start_line.clone()));
    let url =
        gateway.endpoint.replace("://", "://me:hunter2@") + "/b.warc?token=hunter2#key=hunter2";
    let sandbox = Sandbox::new();
    build_dataset(&sandbox);
    for args in [
        &["build", &url, "-o", "out"][..],
        &[
            "build",
            "-o",
            "out",
            "--forget",
            &url.replace("b.warc", "c.warc"),
        ],
        &["run", "out", "--categories", &url],
        &["status", &url],
        &["status", "out", &url],
    ] {
        assert_fails_without_secret(&sandbox, args);
    }
    assert_inputs_have_no_secret(&sandbox);
}

#[test]
fn external_table_url_is_redacted() {
    let server = S3Server::start(true);
    let sandbox = server.sandbox();
    let web_url = server.endpoint.replace("://", "://me:hunter2@") + "/bucket/a.csv";
    for url in [
        &web_url,
        "s3://key:hunter2@bucket/a.csv",
        "ftp://me:hunter2@127.0.0.1/a.csv",
    ] {
        let query = format!("create external table t stored as csv location '{url}'");
        assert_fails_without_secret(&sandbox, &["sql", "-c", &query, "--retries", "0"]);
    }
}

#[test]
fn endpoint_with_password_is_rejected_and_redacted() {
    let server = S3Server::start(true);
    let mut sandbox = server.sandbox();
    for endpoint in [
        server.endpoint.replace("://", "://me:hunter2@"),
        "me:hunter2@127.0.0.1".into(),
    ] {
        sandbox.variables.push(("AWS_ENDPOINT_URL", endpoint));
        sandbox.refused(
            &["status", "s3://bucket/out"],
            1,
            &["invalid endpoint", "***@127.0.0.1"],
        );
    }
}

#[test]
fn query_of_relative_list_entry_is_sent_and_not_recorded() {
    let gateway = Gateway::start(|_| Message::new_response(200, page("http://a/", "")));
    let sandbox = Sandbox::new();
    sandbox.write("list.txt", "a.warc?token=hunter2\n");
    assert_fails_without_secret(&sandbox, &["build", "list.txt", "-o", "out"]);
    sandbox.ok(&[
        "build",
        "list.txt",
        "-o",
        "out",
        "--base",
        &gateway.endpoint,
    ]);
    assert_eq!(
        gateway.take_requests()[0].start_line,
        "GET /a.warc?token=hunter2 HTTP/1.1"
    );
    assert_inputs_have_no_secret(&sandbox);
}
