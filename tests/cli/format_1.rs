//! A dataset of format 1 opens whole without its archives, and the first writing command migrates it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use crate::support::proxy::{Fault, proxy};
use crate::support::servers::S3Server;
use crate::support::{SAMPLE, Sandbox, files_below, linking};

const S3_DATASET: &str = "s3://bucket/dataset";
const STORED_TABLE_COUNT: usize = 29;
const BASE_TABLE_COUNT: usize = 8;

fn extract_fixture() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.extract_format_1();
    sandbox
}

fn read_all_files(sandbox: &Sandbox) -> Vec<(Vec<u8>, PathBuf)> {
    let files = files_below(&sandbox.path("dataset")).into_iter();
    files
        .map(|path| (std::fs::read(&path).unwrap(), path))
        .collect()
}

/// Returns the names in the rows of `status` that have this `about` and `state`.
fn list_status(sandbox: &Sandbox, dataset: &str, about: &str, state: &str) -> Vec<String> {
    let status = sandbox.ok(&["status", dataset, "--verify"]).stdout;
    let rows = status.lines().map(|line| Vec::from_iter(line.split(',')));
    rows.filter(|row| row[0] == about && row[2] == state)
        .map(|row| row[1].to_owned())
        .collect()
}

/// Runs each kind of lookup, and returns their output.
fn run_lookups(sandbox: &Sandbox, dataset: &str) -> [String; 3] {
    [
        ["backlinks", dataset, "https://tides.example/"],
        ["search", dataset, "tide"],
        ["get", dataset, "https://tides.example/"],
    ]
    .map(|command| sandbox.ok(&command).stdout)
}

#[track_caller]
fn assert_is_whole(sandbox: &Sandbox, dataset: &str) {
    sandbox.assert_format_1_rows(dataset);
    let current_tables = list_status(sandbox, dataset, "table", "current");
    assert_eq!(
        current_tables.len(),
        BASE_TABLE_COUNT + STORED_TABLE_COUNT,
        "{current_tables:?}"
    );
    assert_eq!(list_status(sandbox, dataset, "input", "outdated").len(), 5);
    assert_eq!(
        sandbox.rows(dataset, "select count(*) from domain_categories"),
        ["1"]
    );
}

#[test]
fn reading_format_1_gives_every_row_and_changes_no_file() {
    let sandbox = extract_fixture();
    let files = read_all_files(&sandbox);
    assert_is_whole(&sandbox, "dataset");
    let [backlinks, hits, payload] = run_lookups(&sandbox, "dataset");
    assert_eq!(backlinks.lines().count(), 1 + 15);
    assert!(hits.contains("https://tides.example/"), "{hits}");
    assert!(payload.contains("<title>"), "{payload}");
    assert!(read_all_files(&sandbox) == files);
}

#[test]
fn format_1_opens_on_a_read_only_store() {
    let server = S3Server::start(true);
    let mut sandbox = server.sandbox();
    sandbox.extract_format_1();
    server.upload_directory(&sandbox.path("dataset"), "dataset");
    let read_only = proxy(&server.endpoint, |head| {
        (!head.starts_with("GET") && !head.starts_with("HEAD")).then_some(Fault::Status(403))
    });
    sandbox.variables.push(("AWS_ENDPOINT_URL", read_only));
    assert_is_whole(&sandbox, S3_DATASET);
    assert_eq!(
        run_lookups(&sandbox, S3_DATASET),
        run_lookups(&sandbox, "dataset")
    );
}

#[test]
fn first_writing_command_migrates_and_leaves_no_table_stale() {
    for command in [
        &["build", "-o", "dataset"][..],
        &["run", "dataset", "rivals", "domains"],
    ] {
        let sandbox = extract_fixture();
        let expected = run_lookups(&sandbox, "dataset");
        let output = sandbox.ok(command);
        assert!(output.stderr.contains("upgrading"), "{output:?}");
        assert_is_whole(&sandbox, "dataset");
        assert_eq!(run_lookups(&sandbox, "dataset"), expected);
        let mut directories = Vec::from_iter(
            sandbox
                .path("dataset/edges")
                .read_dir()
                .unwrap()
                .map(|entry| entry.unwrap().file_name()),
        );
        directories.sort();
        assert_eq!(directories, ["crawl-2025-01", "crawl-2025-07"]);
        sandbox.assert_tidy("dataset");

        let tables = files_below(&sandbox.path("dataset/rivals"));
        assert!(!sandbox.ok(command).stderr.contains("upgrading"));
        assert_eq!(files_below(&sandbox.path("dataset/rivals")), tables);
    }
}

#[test]
fn format_1_takes_an_addition_from_a_build_or_a_shard() {
    for shard in [&[][..], &["--shard=1/1"]] {
        let sandbox = extract_fixture();
        let queries = "select * from edges where crawl <> 'new' order by page_id, target, kind";
        let expected = sandbox.rows("dataset", queries);
        sandbox.write(
            "new.warc",
            linking("http://new.example/", &["https://tides.example/"]),
        );
        sandbox.ok(&[
            &["build", "new.warc", "-o", "dataset", "--crawl=new"],
            shard,
        ]
        .concat());
        sandbox.ok(&["build", "-o", "dataset"]);
        assert_eq!(sandbox.rows("dataset", queries), expected);
        assert_eq!(
            sandbox.rows("dataset", "select count(*) from backlinks"),
            ["101"]
        );
        assert_eq!(
            sandbox.rows(
                "dataset",
                "select links from rivals where source = 'new.example'"
            ),
            ["1"]
        );
        assert_eq!(
            list_status(&sandbox, "dataset", "input", "outdated").len(),
            5
        );
        sandbox.assert_tidy("dataset");
    }
}

#[test]
fn only_refresh_reads_the_inputs_of_an_older_reader() {
    let server = S3Server::start(true);
    let sandbox = server.sandbox();
    sandbox.extract_format_1();
    let crawl = format!("{SAMPLE}/2025-01");
    assert!(
        sandbox
            .ok(&["build", &crawl, "-o", "dataset"])
            .stderr
            .contains("Nothing new to read")
    );
    assert_eq!(
        list_status(&sandbox, "dataset", "input", "outdated").len(),
        5
    );

    // The other three inputs are gone, which fails the command and loses nothing.
    let refresh = sandbox.run(&["build", "--refresh", "-o", "dataset"]);
    assert!(
        refresh.status == Some(1) && refresh.stderr.contains("Read 2 files"),
        "{refresh:?}"
    );
    assert_eq!(
        list_status(&sandbox, "dataset", "input", "outdated").len(),
        3
    );
    sandbox.ok(&["build", "-o", "dataset"]);
    assert_eq!(
        sandbox.rows("dataset", "select count(*) from inputs"),
        ["5"]
    );
    assert_eq!(
        sandbox.rows("dataset", "select count(*) from backlinks"),
        ["100"]
    );
}

#[test]
fn killed_migration_stays_readable_and_resumes() {
    const WRITES_BEFORE_KILL: usize = 30;
    let server = S3Server::start(true);
    let mut sandbox = server.sandbox();
    sandbox.extract_format_1();
    server.upload_directory(&sandbox.path("dataset"), "dataset");
    let (write_count, is_blocking) = (
        Arc::new(AtomicUsize::new(0)),
        Arc::new(AtomicBool::new(true)),
    );
    let (counter, switch) = (Arc::clone(&write_count), Arc::clone(&is_blocking));
    let endpoint = proxy(&server.endpoint, move |head| {
        let is_data_write = head.starts_with("PUT") && head.contains(".parquet");
        let is_past_limit = is_data_write && counter.fetch_add(1, SeqCst) >= WRITES_BEFORE_KILL;
        (is_past_limit && switch.load(SeqCst)).then_some(Fault::Status(503))
    });
    sandbox.variables.push(("AWS_ENDPOINT_URL", endpoint));
    let command = ["run", S3_DATASET, "rivals"];
    let mut child = sandbox.command(&command).spawn().unwrap();
    while write_count.load(SeqCst) <= WRITES_BEFORE_KILL {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_is_whole(&sandbox, S3_DATASET);

    is_blocking.store(false, SeqCst);
    write_count.store(0, SeqCst);
    sandbox.ok(&command);
    let is_rewritten = |path: &&PathBuf| {
        path.extension()
            .is_some_and(|extension| extension == "parquet")
            && !path.parent().unwrap().ends_with("content")
    };
    let file_count = files_below(&sandbox.path("dataset"))
        .iter()
        .filter(is_rewritten)
        .count();
    // The file of a table without rows is not part of its step. The first table is such a one.
    assert_eq!(
        write_count.load(SeqCst),
        file_count - WRITES_BEFORE_KILL + 1
    );
    assert_is_whole(&sandbox, S3_DATASET);
}

#[test]
fn migration_does_not_hide_a_corrupt_file() {
    let sandbox = extract_fixture();
    let file = files_below(&sandbox.path("dataset/page_words")).remove(0);
    let mut content = std::fs::read(&file).unwrap();
    content[40] ^= 1;
    std::fs::write(&file, content).unwrap();
    sandbox.ok(&["run", "dataset", "rivals"]);
    let status = sandbox.run(&["status", "dataset", "--verify"]);
    let expected = format!("{},corrupt", file.file_name().unwrap().display());
    assert!(
        status.status == Some(1) && status.stdout.contains(&expected),
        "{status:?}"
    );
}

#[test]
fn editing_a_comment_leaves_a_model_current() {
    let sandbox = Sandbox::with_sample();
    let store = |sql: &str| {
        sandbox.write("mine.sql", sql);
        sandbox.ok(&["run", "coast", "mine.sql"]);
        files_below(&sandbox.path("coast/mine"))
    };
    let files = store("-- order by: url\nselect url from pages");
    assert_eq!(
        store("-- One row is a page.\n-- order by: url\nSELECT url\nFROM pages -- all"),
        files
    );
    assert_ne!(store("-- order by: url desc\nselect url from pages"), files);
}
