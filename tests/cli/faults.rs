//! Networks and servers that misbehave, played by a proxy on loopback.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::support::proxy::{Fault, header, proxy};
use crate::support::servers::S3Server;
use crate::support::{Sandbox, gzip, linking, record};

const SEED: u64 = 1;

fn archive(host: &str) -> Vec<u8> {
    let page = |number: usize| {
        let targets = [
            format!("http://t{}.example/", number % 7),
            format!("/{}", number + 1),
        ];
        gzip(linking(
            &format!("http://{host}/{number}"),
            &[&targets[0], &targets[1]],
        ))
    };
    (0..30).flat_map(page).collect()
}

/// With a page at each end.
fn padded(host: &str, bytes: usize) -> String {
    let page = |path| linking(&format!("http://{host}/{path}"), &["http://t.example/"]);
    let video = record(
        "resource",
        "http://v.example/",
        "2025-01-01",
        "",
        &"0".repeat(bytes),
    );
    page("first") + &video + &page("last")
}

fn through(
    server: &S3Server,
    decide: impl FnMut(&str) -> Option<Fault> + Send + 'static,
) -> Sandbox {
    let mut sandbox = server.sandbox();
    sandbox
        .variables
        .push(("AWS_ENDPOINT_URL", proxy(&server.endpoint, decide)));
    sandbox
}

#[test]
fn a_build_of_which_every_fifth_request_fails_gives_the_same_rows() {
    let server = S3Server::start(true);
    for host in ["a", "b", "c", "d", "e"] {
        server.put(&format!("in/{host}.warc.gz"), archive(host));
    }
    server.put("in/f.warc", padded("f", 9 << 20));
    let faults = Arc::new(AtomicUsize::new(0));
    let (injected, mut requests) = (Arc::clone(&faults), 0_u64);
    let troubled = through(&server, move |_| {
        requests += 1;
        xxh3_64_with_seed(&requests.to_le_bytes(), SEED)
            .is_multiple_of(5)
            .then(|| {
                // A stall takes seconds to tell, so there are few.
                match injected.fetch_add(1, SeqCst) {
                    2 | 7 => Fault::Stall,
                    count => [
                        Fault::Cut,
                        Fault::ResetAfter,
                        Fault::Status(503),
                        Fault::ResetBefore,
                    ][count % 4],
                }
            })
    });
    let calm = server.sandbox();
    calm.ok(&["build", "s3://bucket/in", "-o", "s3://bucket/calm"]);
    troubled.ok(&["build", "s3://bucket/in", "-o", "s3://bucket/troubled"]);
    let tables = ["pages", "edges", "backlinks", "inputs", "problems"];
    let everything = tables
        .map(|table| format!("select * from {table};"))
        .concat();
    let rows = |sandbox: &Sandbox, dataset| {
        let mut rows = sandbox.rows(dataset, &everything);
        rows.sort();
        rows
    };
    let expected = rows(&calm, "s3://bucket/calm");
    assert!(expected.len() > 700);
    assert_eq!(rows(&troubled, "s3://bucket/troubled"), expected);
    assert!(faults.load(SeqCst) >= 8);
}

/// Drops the response to the first write request that contains each of `markers`.
/// Also returns the markers that no request has contained yet.
fn drop_write_responses(
    server: &S3Server,
    markers: &[&'static str],
) -> (Sandbox, Arc<Mutex<Vec<&'static str>>>) {
    let unused_markers = Arc::new(Mutex::new(markers.to_vec()));
    let markers = Arc::clone(&unused_markers);
    let sandbox = through(server, move |head| {
        let is_write = head.starts_with("PUT ") || head.starts_with("POST ");
        let mut markers = markers.lock().unwrap();
        let index = markers
            .iter()
            .position(|marker| is_write && head.contains(marker))?;
        markers.remove(index);
        Some(Fault::ResetAfter)
    });
    (sandbox, unused_markers)
}

#[test]
fn a_commit_whose_responses_are_lost_is_complete() {
    let server = S3Server::start(true);
    let baseline = server.sandbox();
    for host in ["a", "b"] {
        let input = format!("s3://bucket/{host}.warc.gz");
        server.put(&format!("{host}.warc.gz"), archive(host));
        baseline.ok(&["build", &input, "-o", "baseline"]);
        let markers = [
            "/head.json",
            "if-none-match:",
            "if-match:",
            ".parquet",
            "?delete",
        ];
        let (faulty, unused_markers) = drop_write_responses(&server, &markers);
        faulty.ok(&["build", &input, "-o", "s3://bucket/out"]);
        assert_eq!(*unused_markers.lock().unwrap(), [""; 0]);
        assert_eq!(
            baseline.contents("s3://bucket/out"),
            baseline.contents("baseline")
        );
    }
    baseline.ok(&["status", "s3://bucket/out", "--verify"]);
}

#[test]
fn a_multipart_upload_whose_responses_are_lost_is_complete() {
    let server = S3Server::start(true);
    let markers = ["?uploads", "partNumber=1", "?uploadId"];
    let (faulty, unused_markers) = drop_write_responses(&server, &markers);
    // Large enough for a multipart upload.
    let rows = "select value, repeat('x', 1000000) as line from generate_series(1, 11)";
    let copy = format!("copy ({rows}) to 's3://bucket/large.json'");
    faulty.ok(&["sql", "-c", &copy]);
    assert_eq!(*unused_markers.lock().unwrap(), [""; 0]);
    let completions = server
        .take_requests()
        .into_iter()
        .filter(|request| request == "POST /bucket/large.json");
    assert_eq!(
        completions.count(),
        4,
        "two to begin the upload, and two to complete it"
    );
    let read_back = "create external table t stored as json location 's3://bucket/large.json';
        select value, length(line) from t order by value";
    let expected = Vec::from_iter((1..=11).map(|value| format!("{value} 1000000")));
    assert_eq!(server.sandbox().rows("", read_back), expected);
}

#[test]
fn a_cut_body_is_resumed_where_it_ended_and_a_slow_one_is_left_alone() {
    let server = S3Server::start(true);
    server.put("a.warc", padded("a", 60_500));
    let ranges = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&ranges);
    let sandbox = through(&server, move |head| {
        let mut seen = seen.lock().unwrap();
        seen.push(header(head, "range")?.to_owned());
        Some(if seen.len() == 1 {
            Fault::Cut
        } else {
            Fault::Trickle
        })
    });
    sandbox.ok(&["build", "s3://bucket/a.warc", "-o", "out"]);
    assert_eq!(sandbox.rows("out", "select count(*) from edges"), ["2"]);
    let ranges = ranges.lock().unwrap();
    assert!(
        ranges.len() == 2 && ranges[1].starts_with("bytes=30"),
        "{ranges:?}"
    );
}

#[test]
fn a_web_server_that_refuses_for_a_while_is_waited_for() {
    let (server, sandbox) = (S3Server::start(false), Sandbox::new());
    server.put("a.warc.gz", archive("a"));
    let mut refusals = [403, 429, 403].into_iter();
    let front = proxy(&server.endpoint, move |_| {
        refusals.next().map(Fault::Status)
    });
    sandbox.ok(&["build", &format!("{front}/bucket/a.warc.gz"), "-o", "out"]);
    assert_eq!(sandbox.rows("out", "select count(*) from pages"), ["30"]);
}

#[test]
fn an_object_that_changes_while_it_is_read_fails() {
    let (server, sandbox) = (Arc::new(S3Server::start(false)), Sandbox::new());
    // Between two ranges, and between a cut and its resumption.
    for (name, first) in [("a.warc", None), ("b.warc", Some(Fault::Cut))] {
        server.put(name, padded("old", 100_000));
        let (writer, mut requests) = (Arc::clone(&server), 0);
        let front = proxy(&server.endpoint, move |_| {
            requests += 1;
            if requests == 2 {
                writer.put(name, padded("new", 100_000));
            }
            first.filter(|_| requests == 1)
        });
        let url = format!("{front}/bucket/{name}");
        sandbox.refused(&["build", &url, "-o", "out"], 1, &[name, "changed while"]);
    }
}

#[test]
fn an_input_that_keeps_failing_is_listed_and_read_by_the_next_run() {
    let server = S3Server::start(true);
    for host in ["a", "b", "c"] {
        server.put(&format!("in/{host}.warc.gz"), archive(host));
    }
    let is_down = Arc::new(AtomicBool::new(true));
    let switch = Arc::clone(&is_down);
    let sandbox = through(&server, move |head| {
        (is_down.load(SeqCst) && head.contains("/b.warc.gz")).then_some(Fault::Status(503))
    });
    let build = [
        "build",
        "s3://bucket/in",
        "-o",
        "out",
        "--retries",
        "2",
        "--connections",
        "1",
    ];
    let outcome = sandbox.run(&build);
    assert_eq!(outcome.status, Some(1));
    assert!(
        outcome.stderr.contains("b.warc.gz: the server answers 503"),
        "{}",
        outcome.stderr
    );
    let failed = "select filename from inputs where state = 'failed'";
    assert_eq!(sandbox.rows("out", failed), ["s3://bucket/in/b.warc.gz"]);
    assert_eq!(sandbox.rows("out", "select count(*) from pages"), ["60"]);

    switch.store(false, SeqCst);
    server.take_requests();
    sandbox.ok(&build);
    let mut reads = server.take_requests();
    reads.retain(|request| request.contains(".warc.gz"));
    assert_eq!(reads, ["GET /bucket/in/b.warc.gz"]);
    assert!(sandbox.rows("out", failed).is_empty());
    assert_eq!(sandbox.rows("out", "select count(*) from pages"), ["90"]);
}

#[test]
fn a_closed_port_is_reported_within_seconds() {
    // Bound, so that nothing else can take the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/a.warc.gz", socket.local_addr().unwrap());
    let start = Instant::now();
    Sandbox::new().refused(&["build", &url, "-o", "out"], 1, &[&url, "refused"]);
    assert!(start.elapsed() < Duration::from_secs(30));
}
