//! Which snapshot a read answers from while another process commits.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use datafusion::arrow::array::RecordBatch;
use datafusion::execution::SendableRecordBatchStream;
use futures::{TryStreamExt, future};
use warcgraph::{BacklinkQuery, Get, Options, Ranking, Search, Session, Subject};

use crate::support::proxy::proxy;
use crate::support::servers::S3Server;
use crate::support::{Sandbox, files_below, page};

const TARGET: &str = "http://target.example/";

/// Adds the page `http://{name}.example/`, which links to `TARGET` and to a URL of its own.
fn commit_page(sandbox: &Sandbox, dataset: &str, name: &str) {
    let file = format!("{name}.warc");
    let html = format!("harbour <a href={TARGET}>x</a> <a href={TARGET}{name}>x</a>");
    sandbox.write(&file, page(&format!("http://{name}.example/"), &html));
    sandbox.ok(&["build", &file, "-o", dataset, "--with", "words"]);
}

/// Adds the views of the article `title` on one day of January.
fn commit_views(sandbox: &Sandbox, title: &str, day: u8) {
    let file = format!("{title}.csv");
    sandbox.write(
        &file,
        format!("title,date,views\n{title},2025-01-{day:02},7\n"),
    );
    sandbox.ok(&["trends", "out", &file]);
}

/// Restores the files that `commit` deletes, as if its vacuum had not run yet. A stale read then succeeds.
fn commit_without_vacuum(sandbox: &Sandbox, commit: impl FnOnce()) {
    let paths = files_below(&sandbox.path("out"));
    let contents = Vec::from_iter(paths.iter().map(|path| fs::read(path).unwrap()));
    commit();
    for (path, content) in paths.iter().zip(contents) {
        if !path.exists() {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
    }
}

/// Each read needs its own session, since any read refreshes the snapshot for the later ones.
async fn attach_sessions<const COUNT: usize>(sandbox: &Sandbox) -> [Session; COUNT] {
    let mut sessions = [(); COUNT].map(|()| Session::new(Options::default()).unwrap());
    for session in &mut sessions {
        let dataset = sandbox.path("out");
        session.attach(dataset.to_str().unwrap()).await.unwrap();
    }
    sessions
}

async fn count_rows(rows: warcgraph::Result<SendableRecordBatchStream>) -> usize {
    let batches: Vec<_> = rows.unwrap().try_collect().await.unwrap();
    batches.iter().map(RecordBatch::num_rows).sum()
}

fn build_backlink_query() -> BacklinkQuery {
    Subject::Url(TARGET.into()).into()
}

fn build_search() -> Search {
    Search {
        text: "harbour".into(),
        links_to: Some(Subject::Url(TARGET.into())),
        limit: 10,
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn link_reads_see_a_commit_made_after_attach() {
    let sandbox = Sandbox::new();
    commit_page(&sandbox, "out", "first");
    let [backlinks, variants, sql, search, cached] = attach_sessions(&sandbox).await;
    commit_without_vacuum(&sandbox, || commit_page(&sandbox, "out", "second"));

    let query = build_backlink_query();
    assert_eq!(count_rows(backlinks.backlinks(&query)).await, 2);
    let found = variants.near_spellings(&format!("{TARGET}second/")).await;
    assert_eq!(found.unwrap(), [format!("{TARGET}second")]);
    assert_eq!(count_rows(sql.sql("select url from pages").await).await, 2);
    assert_eq!(search.search(&build_search()).await.unwrap().num_rows(), 2);
    // The old snapshot is still readable, so no read above advanced only because it failed.
    assert_eq!(
        count_rows(cached.cached_reader().backlinks(&query)).await,
        1
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn get_sees_a_capture_committed_after_attach() {
    let sandbox = Sandbox::new();
    commit_page(&sandbox, "out", "first");
    let [session] = attach_sessions(&sandbox).await;
    let url = "http://first.example/";
    sandbox.write(
        "later.warc",
        page(url, "later").replace("2025-01-01", "2025-02-01"),
    );
    commit_without_vacuum(&sandbox, || {
        sandbox.ok(&["build", "later.warc", "-o", "out"]);
    });
    let request = Get {
        url: url.into(),
        at: None,
    };
    assert_eq!(session.get(&request).await.unwrap().payload, b"later");
}

#[tokio::test(flavor = "multi_thread")]
async fn page_view_reads_see_a_commit_made_after_attach() {
    let sandbox = Sandbox::new();
    commit_views(&sandbox, "First", 1);
    let [trends, coverage, backlinks] = attach_sessions(&sandbox).await;
    commit_without_vacuum(&sandbox, || {
        commit_views(&sandbox, "Second", 2);
        commit_page(&sandbox, "out", "first");
    });
    let top = trends.top_trends(Ranking::Monthly, 10).await.unwrap();
    assert_eq!(top.rows.num_rows(), 2);
    assert_eq!(
        coverage.view_coverage().await.unwrap().complete_days.len(),
        2
    );
    let rows = backlinks.backlinks(&build_backlink_query());
    assert_eq!(count_rows(rows).await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn table_schema_sees_a_model_stored_after_attach() {
    let sandbox = Sandbox::new();
    commit_page(&sandbox, "out", "first");
    sandbox.write("own.sql", "select url from pages");
    sandbox.ok(&["run", "out", "own.sql"]);
    let [session] = attach_sessions(&sandbox).await;
    sandbox.write("own.sql", "select url, host from pages");
    sandbox.ok(&["run", "out", "own.sql"]);
    assert_eq!(session.table_schema("own").await.unwrap().fields().len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_reads_all_restart_when_their_snapshot_is_deleted() {
    let sandbox = Sandbox::new();
    commit_page(&sandbox, "out", "first");
    let [session] = attach_sessions(&sandbox).await;
    commit_page(&sandbox, "out", "second");
    let search = build_search();
    let searches = (0..4).map(|_| session.cached_reader().search(&search));
    for pages in future::join_all(searches).await {
        assert_eq!(pages.unwrap().num_rows(), 2);
    }
}

#[test]
fn piped_sql_sees_a_commit_made_before_its_first_statement() {
    let sandbox = Sandbox::new();
    commit_page(&sandbox, "out", "first");
    let mut command = sandbox.command(&["sql", "out"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    // Any output shows that the dataset is attached.
    let mut output = String::new();
    writeln!(stdin, ".help").unwrap();
    stdout.read_line(&mut output).unwrap();

    commit_without_vacuum(&sandbox, || commit_page(&sandbox, "out", "second"));
    writeln!(stdin, "select count(*) as page_count from pages;").unwrap();
    drop(stdin);
    stdout.read_to_string(&mut output).unwrap();
    assert!(child.wait().unwrap().success());
    assert!(output.ends_with("page_count\n2\n"), "{output}");
}

#[test]
fn one_shot_commands_read_the_manifest_once() {
    let server = S3Server::start(true);
    let sandbox = server.sandbox();
    let dataset = "s3://bucket/out";
    commit_page(&sandbox, dataset, "first");
    for arguments in [
        &["backlinks", dataset, TARGET][..],
        &["search", dataset, "harbour"],
        &["get", dataset, "http://first.example/"],
        &["sql", dataset, "-c", "select url from pages"],
        &["sql", dataset, "-c", "select url from pages;"],
    ] {
        server.take_requests();
        sandbox.ok(arguments);
        let mut requests = server.take_requests();
        requests.retain(|request| request.ends_with("/head.json"));
        assert_eq!(requests.len(), 1, "{arguments:?}");
    }
}

#[test]
fn commands_restart_when_a_writer_deletes_their_files_before_the_first_row() {
    let server = S3Server::start(true);
    let writer = Arc::new(server.sandbox());
    let dataset = "s3://bucket/out";
    commit_page(&writer, dataset, "page0");
    let commands = [
        &["backlinks", dataset, TARGET][..],
        &["sql", dataset, "-c", "select source from backlinks"],
        &["export", dataset, "backlinks", "-o", "result.csv"],
        &["subset", dataset, "--where", "true", "-o", "result.warc"],
    ];
    for (index, arguments) in commands.into_iter().enumerate() {
        let name = format!("page{}", index + 1);
        let source = format!("http://{name}.example/");
        let has_committed = Arc::new(AtomicBool::new(false));
        let (writer, flag) = (Arc::clone(&writer), Arc::clone(&has_committed));
        let endpoint = proxy(&server.endpoint, move |head| {
            if !head.contains("/head.json") && !flag.swap(true, SeqCst) {
                commit_page(&writer, dataset, &name);
            }
            None
        });
        let mut reader = server.sandbox();
        reader.variables.push(("AWS_ENDPOINT_URL", endpoint));
        let mut output = reader.ok(arguments).stdout;
        for file in ["result.csv", "result.warc"] {
            output += &fs::read_to_string(reader.path(file)).unwrap_or_default();
        }
        assert!(has_committed.load(SeqCst));
        assert!(output.contains(&source), "{arguments:?}: {output}");
    }
}
