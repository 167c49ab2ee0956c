//! A writer on S3 is suspended at one request while another takes its lease and commits.

use std::process::{Command, Stdio};
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use crate::support::proxy::{Fault, header, proxy};
use crate::support::servers::S3Server;
use crate::support::{Sandbox, linking};

/// Each is a list of arguments, to which the dataset is appended. `NAME.warc` has one page of
/// `NAME.example`.
struct Scenario {
    name: &'static str,
    /// The commands that make the initial dataset.
    setup: &'static [&'static str],
    suspended: &'static str,
    successor: &'static str,
    /// Selects the requests at which the writer is suspended, by their request line.
    is_suspension_point: fn(&str) -> bool,
    /// The inputs that the dataset must have in any case.
    expected_inputs: &'static [&'static str],
}

const BUILD_BASE: &str = "build base.warc -o";
const BUILDS: Scenario = Scenario {
    name: "builds",
    setup: &[BUILD_BASE],
    suspended: "build a.warc -o",
    successor: "build b.warc -o",
    is_suspension_point: |_| true,
    expected_inputs: &["base", "b"],
};
/// To keep the tests short, the other scenarios suspend only at the steps of the protocol.
const AT_PROTOCOL_STEPS: Scenario = Scenario {
    is_suspension_point: |line| {
        let is_listing = line.contains("list-type") && line.contains("_warcgraph");
        is_listing
            || ["/head.json", "/commits/", "?delete"]
                .iter()
                .any(|text| line.contains(text))
    },
    ..BUILDS
};
const FIRST_BUILDS: Scenario = Scenario {
    name: "first-builds",
    setup: &[],
    expected_inputs: &["b"],
    ..AT_PROTOCOL_STEPS
};
const SUSPENDED_SHARD: Scenario = Scenario {
    name: "suspended-shard",
    suspended: "build a.warc --shard=1/1 -o",
    ..AT_PROTOCOL_STEPS
};
const SUCCEEDING_SHARD: Scenario = Scenario {
    name: "succeeding-shard",
    successor: "build b.warc --shard=1/1 -o",
    ..AT_PROTOCOL_STEPS
};
/// The suspended writer deletes the files of an input that its successor would like to resume from.
const DISCARDED_RECORD: Scenario = Scenario {
    name: "discarded-record",
    setup: &[BUILD_BASE, "build pending.warc --shard=1/1 -o"],
    suspended: "build a.warc --forget pending.warc -o",
    ..AT_PROTOCOL_STEPS
};

fn make_arguments<'a>(command: &'a str, dataset: &'a str) -> Vec<&'a str> {
    command.split(' ').chain([dataset]).collect()
}

fn send_signal(signal: &str, process_id: u32) {
    let status = Command::new("kill")
        .args([signal, &process_id.to_string()])
        .status();
    assert!(status.unwrap().success());
}

/// Runs both writers on `dataset`, holding the suspended writer's request number `request_index`
/// until its successor has ended. Returns that request and whether the suspended writer succeeded,
/// or `None` if it made fewer requests.
fn race_writers(
    server: &S3Server,
    sandbox: &Sandbox,
    scenario: &Scenario,
    dataset: &str,
    request_index: usize,
) -> Option<(String, bool)> {
    let mut successor = sandbox.command(&make_arguments(scenario.successor, dataset));
    // With another temporary directory it counts as another machine, and waits for the timeout.
    successor
        .env("TMPDIR", sandbox.path("other-machine"))
        .env("WARCGRAPH_LEASE_TIMEOUT", "0.03");
    let (process_id, result) = (Arc::new(OnceLock::new()), Arc::new(OnceLock::new()));
    let (suspended_id, successor_result) = (Arc::clone(&process_id), Arc::clone(&result));
    let is_suspension_point = scenario.is_suspension_point;
    let mut indexes = 0..;
    let endpoint = proxy(&server.endpoint, move |head| {
        let request = head.lines().next().unwrap().to_owned();
        if is_suspension_point(&request) && indexes.next() == Some(request_index) {
            send_signal("-STOP", *suspended_id.wait());
            successor_result
                .set((request, successor.output().unwrap()))
                .unwrap();
            send_signal("-CONT", *suspended_id.wait());
        }
        None
    });
    let mut suspended = sandbox.command(&make_arguments(scenario.suspended, dataset));
    // No renewal may be in flight, since the successor would rightly refuse to take a live lease.
    suspended
        .env("AWS_ENDPOINT_URL", endpoint)
        .env("WARCGRAPH_LEASE_TIMEOUT", "3600");
    let child = suspended.stderr(Stdio::piped()).spawn().unwrap();
    process_id.set(child.id()).unwrap();
    let output = child.wait_with_output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    let Some((request, successor)) = result.get() else {
        assert!(output.status.success(), "{stderr}");
        return None;
    };
    // A build commits, and then exits with status 1, if a shard has not read one of its inputs.
    let reports_shard = String::from_utf8_lossy(&successor.stderr).contains("a.warc: not read");
    assert!(
        successor.status.success() || reports_shard,
        "{request}: {successor:?}"
    );
    assert!(
        output.status.success() || stderr.contains("another command"),
        "{request}: {stderr}"
    );
    Some((request.clone(), output.status.success()))
}

/// This server scans its whole bucket for each listing, so each race gets a new one.
fn start_server() -> Rc<S3Server> {
    Rc::new(S3Server::start(true))
}

fn suspend_at_each_request(get_server: impl Fn() -> Rc<S3Server>, scenario: &Scenario) {
    let mut sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("other-machine")).unwrap();
    for name in ["base", "pending", "a", "b"] {
        sandbox.write(
            &format!("{name}.warc"),
            linking(&format!("http://{name}.example/"), &["/"]),
        );
    }
    for command in scenario.setup {
        sandbox.ok(&make_arguments(command, "initial"));
    }
    let mut outcomes = Vec::new();
    for request_index in 0.. {
        let server = &*get_server();
        sandbox.variables = server.sandbox().variables;
        let prefix = format!("{}-{request_index}", scenario.name);
        let dataset = &format!("s3://bucket/{prefix}");
        server.upload_directory(&sandbox.path("initial"), &prefix);
        let Some((request, has_succeeded)) =
            race_writers(server, &sandbox, scenario, dataset, request_index)
        else {
            break;
        };
        let status = sandbox.run(&["status", dataset, "--verify"]);
        assert_eq!(status.status, Some(0), "{request}: {status:?}");
        if status.stdout.contains("\nshard,") {
            // Exit status 1 reports the input of a shard that failed.
            let build = sandbox.run(&["build", "-o", dataset]);
            assert!(
                build.status == Some(0) || !has_succeeded,
                "{request}: {build:?}"
            );
        }
        let hosts = sandbox.rows(
            dataset,
            "select target_host from backlinks join pages on url = source",
        );
        for name in scenario
            .expected_inputs
            .iter()
            .chain(has_succeeded.then_some(&"a"))
        {
            let count = hosts
                .iter()
                .filter(|host| **host == format!("{name}.example"))
                .count();
            assert_eq!(count, 1, "{request}: {name} in {hosts:?}");
        }
        outcomes.push(has_succeeded);
    }
    let success_count = outcomes
        .iter()
        .filter(|&&has_succeeded| has_succeeded)
        .count();
    println!(
        "{}: {} requests, {success_count} survived",
        scenario.name,
        outcomes.len()
    );
    assert!(
        0 < success_count && success_count < outcomes.len(),
        "{outcomes:?}"
    );
}

#[test]
fn suspended_build_loses_no_commit() {
    suspend_at_each_request(start_server, &BUILDS);
}

#[test]
fn suspended_first_build_loses_no_commit() {
    suspend_at_each_request(start_server, &FIRST_BUILDS);
}

#[test]
fn suspended_shard_loses_no_commit() {
    suspend_at_each_request(start_server, &SUSPENDED_SHARD);
}

#[test]
fn suspended_build_loses_no_input_of_a_shard() {
    suspend_at_each_request(start_server, &SUCCEEDING_SHARD);
}

#[test]
fn late_vacuum_deletes_no_resumed_input() {
    suspend_at_each_request(start_server, &DISCARDED_RECORD);
}

#[test]
#[ignore = "needs minio on PATH"]
fn suspended_writers_lose_no_commit_on_minio() {
    let server = Rc::new(S3Server::start_minio());
    for scenario in [
        BUILDS,
        FIRST_BUILDS,
        SUSPENDED_SHARD,
        SUCCEEDING_SHARD,
        DISCARDED_RECORD,
    ] {
        suspend_at_each_request(|| Rc::clone(&server), &scenario);
    }
}

/// Returns a sandbox with the input `a.warc`, whose requests go through `decide`.
fn make_proxied_sandbox(
    server: &S3Server,
    decide: impl FnMut(&str) -> Option<Fault> + Send + 'static,
) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.variables = vec![("AWS_ENDPOINT_URL", proxy(&server.endpoint, decide))];
    sandbox.write("a.warc", linking("http://a.example/", &["/"]));
    sandbox
}

// These servers need no key, since the proxy changes signed headers.
const BUILD_ANONYMOUSLY: [&str; 5] = ["build", "a.warc", "-o", "s3://bucket/out", "--anonymous"];

#[test]
fn store_that_ignores_a_precondition_is_refused() {
    for name in ["if-match", "if-none-match"] {
        let server = S3Server::start(false);
        let sandbox = make_proxied_sandbox(&server, move |_| Some(Fault::DropHeader(name)));
        sandbox.refused(
            &BUILD_ANONYMOUSLY,
            1,
            &["s3://bucket/out", "ignores the preconditions"],
        );
        let mut writes = server.take_requests();
        writes.retain(|request| request.starts_with("PUT") && !request.ends_with("/probe"));
        assert_eq!(writes, [""; 0]);
    }
}

#[test]
fn store_that_needs_an_unquoted_etag_works() {
    let server = S3Server::start(false);
    let sandbox = make_proxied_sandbox(&server, |head| {
        let is_quoted = header(head, "if-match")?.starts_with('"');
        Some(if is_quoted {
            Fault::Status(412)
        } else {
            Fault::QuoteIfMatch
        })
    });
    sandbox.ok(&BUILD_ANONYMOUSLY);
    sandbox.write("a.warc", linking("http://a.example/", &["/", "/b"]));
    sandbox.ok(&BUILD_ANONYMOUSLY);
    let count = sandbox.ok(&[
        "sql",
        "s3://bucket/out",
        "--anonymous",
        "-c",
        "select count(*) as n from backlinks",
    ]);
    assert_eq!(count.stdout, "n\n2\n");
}

#[test]
fn dataset_copied_from_disk_is_written_without_waiting_for_its_lease() {
    let server = S3Server::start(true);
    let sandbox = server.sandbox();
    sandbox.write("a.warc", linking("http://a.example/", &["/"]));
    sandbox.ok(&["build", "a.warc", "-o", "out"]);
    server.upload_directory(&sandbox.path("out"), "out");
    sandbox.ok(&["build", "-o", "s3://bucket/out"]);
    let requests = server.take_requests();
    let lease_reads = requests
        .iter()
        .filter(|request| *request == "GET /bucket/out/_warcgraph/lease");
    assert_eq!(lease_reads.count(), 1);
}
