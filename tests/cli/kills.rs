//! SIGKILL at any moment loses no finished work, counts nothing twice, and leaves readers a whole state.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use crate::support::crawls::tangled;
use crate::support::proxy::{Fault, proxy};
use crate::support::servers::S3Server;
use crate::support::{Sandbox, files_below, linking};

/// On disk nothing holds a command back, so it can finish before the kill. The scenario is then repeated.
const DISK_ATTEMPTS: usize = 5;
/// Keeps a command waiting for as long as a proxy responds with 503.
const MANY_RETRIES: &str = "--retries=1000";

const STEPS: [&[&str]; 3] = [
    &["build", "first", "--run-edges=400", "-o"],
    &["build", "first", "second", "--run-edges=400", "-o"],
    &["run", "--force", "--run-edges=400"],
];

fn write_inputs(sandbox: &Sandbox) {
    for seed in 0..6 {
        let folder = if seed < 4 { "first" } else { "second" };
        sandbox.write(&format!("{folder}/{seed}.warc"), tangled(seed, 30, false));
    }
}

fn arguments<'a>(step: &[&'a str], dataset: &'a str) -> Vec<&'a str> {
    let models: &[&str] = if step[0] == "run" {
        &["backlinks", "two_hop"]
    } else {
        &[]
    };
    [step, &[dataset], models].concat()
}

/// Also returns when `child` has exited.
fn wait_until(child: &mut Child, condition: impl Fn() -> bool) {
    while !condition() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Returns whether SIGKILL ended the command. A command that exits by itself must succeed.
#[must_use]
fn kill_when(mut command: Command, condition: impl Fn() -> bool) -> bool {
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    wait_until(&mut child, condition);
    child.kill().unwrap();
    let output = child.wait_with_output().unwrap();
    let is_killed = output.status.signal() == Some(libc::SIGKILL);
    assert!(is_killed || output.status.success(), "{output:?}");
    is_killed
}

/// The Parquet files below `directory`, with their modification times.
fn list_parquet_files(sandbox: &Sandbox, directory: &str) -> BTreeMap<PathBuf, SystemTime> {
    files_below(&sandbox.path(directory))
        .into_iter()
        .filter(|file| file.extension().is_some_and(|suffix| suffix == "parquet"))
        .filter_map(|file| Some((file.clone(), file.metadata().ok()?.modified().ok()?)))
        .collect()
}

/// `None` before the first commit.
fn read_contents(sandbox: &Sandbox, dataset: &str) -> Option<String> {
    let probe = sandbox.run(&["sql", dataset, "-c", "select 1"]);
    (!probe.stderr.contains("no dataset there")).then(|| sandbox.contents(dataset))
}

/// Kills each step after 2, 6 and 18 writes, resumes it, and compares it with an uninterrupted run.
///
/// `kill_after_writes` returns whether its kill ended the command. The result is whether each step
/// was killed at least once before its commit.
#[must_use]
fn check_kills(
    sandbox: &Sandbox,
    dataset: &str,
    kill_after_writes: impl Fn(&[&str], usize) -> bool,
) -> bool {
    write_inputs(sandbox);
    let mut previous = None;
    for step in STEPS {
        sandbox.ok(&arguments(step, "baseline"));
        let expected = Some(sandbox.contents("baseline"));
        let mut is_interrupted = false;
        for write_count in [2, 6, 18] {
            let is_killed = kill_after_writes(&arguments(step, dataset), write_count);
            let actual = read_contents(sandbox, dataset);
            if is_killed && actual == previous {
                is_interrupted = true;
            } else {
                assert_eq!(actual, expected, "{step:?} after {write_count} writes");
            }
        }
        sandbox.ok(&arguments(step, dataset));
        assert_eq!(read_contents(sandbox, dataset), expected);
        if !is_interrupted {
            return false;
        }
        previous = expected;
    }
    assert_eq!(
        sandbox.rows(dataset, "select * from two_hop order by 1, 2"),
        sandbox.rows("baseline", "select * from two_hop order by 1, 2")
    );
    sandbox.ok(&["status", dataset, "--verify"]);
    true
}

#[test]
fn killed_commands_resume_on_disk() {
    let run_scenario = |_| {
        let sandbox = Sandbox::new();
        let is_interrupted = check_kills(&sandbox, "out", |arguments, write_count| {
            let existing = list_parquet_files(&sandbox, "out");
            kill_when(sandbox.command(arguments), || {
                let files = list_parquet_files(&sandbox, "out").into_keys();
                files.filter(|file| !existing.contains_key(file)).count() >= write_count
            })
        });
        sandbox.assert_tidy("out");
        is_interrupted
    };
    assert!(
        (0..DISK_ATTEMPTS).any(run_scenario),
        "no kill preceded the commit"
    );
}

#[test]
fn killed_commands_resume_on_s3() {
    let server = S3Server::start(true);
    let sandbox = server.sandbox();
    let is_interrupted = check_kills(&sandbox, "s3://bucket/out", |arguments, write_count| {
        let seen_writes = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&seen_writes);
        // From the next data file on every request fails, so the command cannot finish before the kill.
        let endpoint = proxy(&server.endpoint, move |head| {
            if head.starts_with("PUT ") && head.contains(".parquet") {
                counter.fetch_add(1, SeqCst);
            }
            (counter.load(SeqCst) > write_count).then_some(Fault::Status(503))
        });
        let mut command = sandbox.command(&[arguments, &[MANY_RETRIES]].concat());
        command.env("AWS_ENDPOINT_URL", endpoint);
        kill_when(command, || seen_writes.load(SeqCst) > write_count)
    });
    assert!(is_interrupted, "no kill preceded the commit");
}

#[test]
fn finished_inputs_and_key_ranges_are_not_done_again() {
    const INPUT_COUNT: usize = 32;
    let build = [
        "build",
        "in",
        "-o",
        "out",
        "--run-edges=1",
        "--urls=no-dynamic",
    ];
    let interrupt_build = |_| {
        let sandbox = Sandbox::new();
        // Each input becomes a sorted run with a first key of its own, which starts a key range.
        for index in 0..INPUT_COUNT {
            let target = format!("http://target{index}.example/");
            sandbox.write(
                &format!("in/{index}.warc"),
                linking("http://a.example/", &[&target]),
            );
        }
        let has_ranges = || list_parquet_files(&sandbox, "out/backlinks").len() >= 3;
        let is_killed = kill_when(sandbox.command(&build), has_ranges);
        (is_killed && read_contents(&sandbox, "out").is_none()).then_some(sandbox)
    };
    let sandbox = (0..DISK_ATTEMPTS).find_map(interrupt_build);
    let sandbox = sandbox.expect("no kill preceded the commit");
    let edges = list_parquet_files(&sandbox, "out/edges");
    let ranges = list_parquet_files(&sandbox, "out/backlinks");
    assert!(
        edges.len() >= INPUT_COUNT && ranges.len() >= 3,
        "{edges:?} {ranges:?}"
    );

    sandbox.ok(&build[..5]);
    assert_eq!(list_parquet_files(&sandbox, "out/edges"), edges);
    let final_ranges = list_parquet_files(&sandbox, "out/backlinks");
    let mut rewritten = ranges;
    rewritten.retain(|file, time| final_ranges.get(file) != Some(time));
    // A range is recorded before the next one is written, so only the last can be unrecorded.
    assert!(rewritten.len() <= 1, "{rewritten:?}");
    assert_eq!(
        sandbox.rows("out", "select dataset_url('http://a/?q')"),
        ["http://a/"]
    );
    sandbox.assert_tidy("out");
}

#[test]
fn a_command_is_refused_while_another_writes_and_succeeds_afterwards() {
    let server = S3Server::start(true);
    let sandbox = server.sandbox();
    server.put("in/a.warc", tangled(0, 30, false));
    server.put("in/b.warc", tangled(1, 30, false));
    sandbox.ok(&["build", "s3://bucket/in", "-o", "baseline"]);
    let expected = sandbox.contents("baseline");
    let (exclusive, shard): (&[&str], &[&str]) = (&[], &["--shard", "1/1"]);
    for (dataset, first_flags, second_flags) in [
        ("one", exclusive, shard),
        ("two", shard, exclusive),
        ("s3://bucket/one", exclusive, shard),
        ("s3://bucket/two", shard, exclusive),
    ] {
        let first = [
            "build",
            "s3://bucket/in/a.warc",
            "-o",
            dataset,
            MANY_RETRIES,
        ];
        let second = [
            &["build", "s3://bucket/in/b.warc", "-o", dataset],
            second_flags,
        ]
        .concat();
        // The first command holds its lock while the proxy withholds the content of its input.
        let is_reading = Arc::new(AtomicBool::new(false));
        let is_released = Arc::new(AtomicBool::new(false));
        let (reading, released) = (Arc::clone(&is_reading), Arc::clone(&is_released));
        let endpoint = proxy(&server.endpoint, move |head| {
            let is_input = head.starts_with("GET /bucket/in/a.warc");
            reading.fetch_or(is_input, SeqCst);
            (is_input && !released.load(SeqCst)).then_some(Fault::Status(503))
        });
        let mut command = sandbox.command(&[&first, first_flags].concat());
        command.env("AWS_ENDPOINT_URL", endpoint);
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        wait_until(&mut child, || is_reading.load(SeqCst));
        let refusal = sandbox.run(&second);
        is_released.store(true, SeqCst);
        let output = child.wait_with_output().unwrap();

        assert!(output.status.success(), "{dataset}: {output:?}");
        assert!(
            refusal.status == Some(1) && refusal.stderr.contains("another command is writing"),
            "{dataset}: {refusal:?}"
        );
        sandbox.ok(&second);
        sandbox.ok(&["build", "-o", dataset]);
        assert_eq!(sandbox.contents(dataset), expected, "{dataset}");
    }
}
