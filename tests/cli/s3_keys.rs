//! Buckets with directory markers and with keys that are no valid paths.

use crate::support::gateway::Gateway;
use crate::support::servers::S3Server;
use crate::support::{Sandbox, linking};

/// Starts a server with the archive `in/a.warc`, whose listings also hold `entries` (key and size).
/// The server's file system could not store such keys.
fn start_with_entries(entries: &'static [(&str, u64)]) -> (S3Server, Sandbox) {
    let server = S3Server::start(true);
    server.put("in/a.warc", linking("http://a/", &["http://t/"]));
    let endpoint = server.endpoint.clone();
    let gateway = Gateway::start(move |request| {
        let response = request.forward_to(&endpoint);
        if !request.start_line.contains("list-type=2") {
            return response;
        }
        let (_, query) = request
            .start_line
            .trim_suffix(" HTTP/1.1")
            .split_once('?')
            .unwrap();
        let prefix = url::form_urlencoded::parse(query.as_bytes())
            .find_map(|(name, value)| (name == "prefix").then_some(value))
            .unwrap_or_default();
        let mut end = String::new();
        for (key, size) in entries.iter().filter(|(key, _)| key.starts_with(&*prefix)) {
            end += &format!(
                "<Contents><Key>{key}</Key><Size>{size}</Size><LastModified>2025-01-01T00:00:00Z</LastModified></Contents>"
            );
        }
        if query.contains("delimiter") {
            end += &format!("<CommonPrefixes><Prefix>{prefix}/</Prefix></CommonPrefixes>");
        }
        let xml = String::from_utf8_lossy(&response.body)
            .replace("</ListBucketResult>", &(end + "</ListBucketResult>"));
        response.with_body(xml)
    });
    let mut sandbox = server.sandbox();
    sandbox
        .variables
        .push(("AWS_ENDPOINT_URL", gateway.endpoint));
    (server, sandbox)
}

#[test]
fn build_ignores_directory_markers() {
    let (_server, sandbox) =
        start_with_entries(&[("in/", 0), ("in/sub/", 0), ("in/old.warc/", 0), ("in//", 0)]);
    for (input, output) in [
        ("s3://bucket/in", "a"),
        ("s3://bucket/in/*", "b"),
        ("s3://bucket", "c"),
    ] {
        let summary = sandbox.ok(&["build", input, "-o", output]).stderr;
        assert!(!summary.contains("sub"), "{summary}");
        assert_eq!(
            sandbox.rows(output, "select filename from inputs"),
            ["s3://bucket/in/a.warc"]
        );
    }
}

#[test]
fn unsupported_keys_of_other_files_are_skipped_by_name() {
    let (_server, sandbox) = start_with_entries(&[
        ("in/logs//a.txt", 5),
        ("in/../b.txt", 5),
        ("in/c&#x1;.txt", 5),
    ]);
    let summary = sandbox.ok(&["build", "s3://bucket/in", "-o", "out"]).stderr;
    assert!(summary.contains("s3://bucket/in/logs//a.txt"), "{summary}");
    for input in ["s3://bucket/in", "s3://bucket/*/*.warc"] {
        assert_eq!(
            sandbox.rows("", &format!("select url from read_pages('{input}')")),
            ["http://a/"]
        );
    }
}

#[test]
fn archive_under_unsupported_key_fails_by_name() {
    let (_server, sandbox) = start_with_entries(&[("in//b.warc", 5), ("/in/a.warc", 5)]);
    let outcome = sandbox.run(&["build", "s3://bucket", "-o", "out"]);
    assert_eq!(outcome.status, Some(1));
    assert!(
        outcome
            .stderr
            .contains("s3://bucket/in//b.warc: a key with an empty"),
        "{}",
        outcome.stderr
    );
    assert_eq!(
        sandbox.rows(
            "out",
            "select filename, state = 'failed' from inputs order by 1"
        ),
        [
            "s3://bucket//in/a.warc true",
            "s3://bucket/in//b.warc true",
            "s3://bucket/in/a.warc false"
        ]
    );
}

#[test]
fn dataset_prefix_tolerates_markers_and_unsupported_keys() {
    let (server, sandbox) = start_with_entries(&[
        ("out/", 0),
        ("out/_warcgraph/", 0),
        ("out/_warcgraph/commits/", 0),
        ("out/_warcgraph//x", 5),
        ("out/edges/", 0),
        ("out/edges//x", 5),
    ]);
    let build = ["build", "s3://bucket/in", "-o", "s3://bucket/out"];
    sandbox.ok(&build);
    server.put("in/b.warc", linking("http://b/", &["http://t/"]));
    sandbox.ok(&build);
    sandbox.ok(&["status", "s3://bucket/out", "--verify"]);
    assert_eq!(
        sandbox.rows("s3://bucket/out", "select count(*) from backlinks"),
        ["2"]
    );
}

#[test]
fn external_table_tolerates_markers_and_unsupported_keys() {
    let (server, sandbox) = start_with_entries(&[("t/", 0), ("t//x", 5)]);
    server.put("t/p=1/a.csv", "word\nhello\n");
    let query =
        "create external table t stored as csv location 's3://bucket/t/'; select word from t";
    assert_eq!(sandbox.rows("", query), ["hello"]);
}
