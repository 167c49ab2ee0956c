//! A scheduler and executors as real processes on loopback, against local runs.

mod protocol;

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, ChildStderr, Stdio};
use std::time::{Duration, Instant};

use crate::support::graphs::random_arcs;
use crate::support::servers::{S3Server, serve_without_ranges};
use crate::support::{SAMPLE, Sandbox, files_below, linking};

/// A process that is killed when dropped.
struct Process {
    child: Child,
    stderr: BufReader<ChildStderr>,
}

impl Process {
    fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        let mut command = sandbox.command(args);
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        Self { child, stderr }
    }

    /// Waits until it says where it listens.
    fn address(&mut self) -> String {
        let mut line = String::new();
        self.stderr.read_line(&mut line).unwrap();
        let (_, address) = line.split_once("listening on ").expect(&line);
        assert!(address.starts_with("127.0.0.1:"), "{line}");
        address.trim().into()
    }

    /// Its exit status, standard output and standard error.
    fn finish(mut self) -> (Option<i32>, String, String) {
        let (mut stdout, mut stderr) = (String::new(), String::new());
        self.child
            .stdout
            .take()
            .unwrap()
            .read_to_string(&mut stdout)
            .unwrap();
        self.stderr.read_to_string(&mut stderr).unwrap();
        (self.child.wait().unwrap().code(), stdout, stderr)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

struct Cluster<'a> {
    sandbox: &'a Sandbox,
    address: String,
    executors: Vec<Process>,
    scheduler: Process,
}

impl<'a> Cluster<'a> {
    /// With an executor for each of `threads`.
    fn start(sandbox: &'a Sandbox, threads: &[&str]) -> Self {
        let mut scheduler = Process::start(sandbox, &["scheduler", "--listen", "127.0.0.1:0"]);
        let mut cluster = Self {
            sandbox,
            address: scheduler.address(),
            executors: Vec::new(),
            scheduler,
        };
        threads
            .iter()
            .for_each(|threads| cluster.add_executor(threads));
        cluster
    }

    fn add_executor(&mut self, threads: &str) {
        let args = [
            "executor",
            "--scheduler",
            &self.address,
            "--threads",
            threads,
            "--temp-dir",
            "executors",
        ];
        let mut executor = Process::start(self.sandbox, &args);
        executor.address();
        self.executors.push(executor);
    }

    fn args<'b>(&'b self, args: &[&'b str]) -> Vec<&'b str> {
        [args, &["--cluster", &self.address, "--quiet"]].concat()
    }

    /// The output of a command of which nothing ran in the client for want of a way to send it.
    #[track_caller]
    fn ok(&self, args: &[&str]) -> String {
        let outcome = self.sandbox.ok(&self.args(args));
        assert!(
            !outcome.stderr.contains("runs here"),
            "{args:?}: {}",
            outcome.stderr
        );
        outcome.stdout
    }

    /// The folders that jobs have on the executors.
    fn job_folders(&self) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.sandbox.path("executors"))
            .min_depth(3)
            .max_depth(3);
        let folders = entries
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_dir());
        folders.map(walkdir::DirEntry::into_path).collect()
    }

    /// Kills the oldest executor once both have begun on the command, and starts another afterwards.
    #[track_caller]
    fn ok_despite_a_kill(&mut self, args: &[&str]) -> String {
        self.ok_despite_a_kill_when(args, |folders| {
            folders
                .iter()
                .any(|folder| folder.parent() != folders[0].parent())
        })
    }

    /// `is_time` is shown the folders of jobs.
    #[track_caller]
    fn ok_despite_a_kill_when(&mut self, args: &[&str], is_time: fn(&[PathBuf]) -> bool) -> String {
        wait_until("files are removed", || self.job_folders().is_empty());
        let mut client = Process::start(self.sandbox, &self.args(args));
        wait_until("it is time to kill", || is_time(&self.job_folders()));
        drop(self.executors.remove(0));
        assert!(
            client.child.try_wait().unwrap().is_none(),
            "{args:?} ended before the kill"
        );
        let (status, stdout, stderr) = client.finish();
        assert!(
            status == Some(0) && !stderr.contains("runs here"),
            "{args:?}: {stderr}"
        );
        self.add_executor("1");
        stdout
    }
}

#[track_caller]
fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "waited in vain until {what}"
        );
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Each table's column types, and its rows in any order.
fn contents(sandbox: &Sandbox, dataset: &str, tables: &[&str]) -> Vec<String> {
    let script = |table| {
        format!(
            "select '{table}', column_name, data_type from information_schema.columns where table_name = '{table}'; select '{table}', * from {table};"
        )
    };
    let mut rows = sandbox.rows(dataset, &tables.iter().map(script).collect::<String>());
    rows.sort();
    rows
}

/// Twelve archives in the folder `crawl`.
fn write_crawl(sandbox: &Sandbox, pages: usize) {
    let url = |page: usize| format!("http://site{}.example/page/{page}", page % 7);
    let (arcs, mut archives) = (random_arcs(5, pages, 5 * pages), vec![String::new(); 12]);
    for page in 0..pages {
        let targets: Vec<_> = arcs
            .iter()
            .filter(|arc| arc.0 == page)
            .map(|arc| url(arc.1))
            .collect();
        archives[page % 12] += &linking(
            &url(page),
            &targets.iter().map(String::as_str).collect::<Vec<_>>(),
        );
    }
    for (index, archive) in archives.iter().enumerate() {
        sandbox.write(&format!("crawl/{index}.warc"), archive);
    }
}

const BUILT: [&str; 4] = ["pages", "edges", "problems", "backlinks"];
const OWN_QUERY: &str = "select a.source_host, b.target_host, count(*) as paths from links a join links b on a.target = b.source group by 1, 2 order by 1, 2";

#[test]
fn the_sample_and_its_models_come_out_as_in_a_local_run() {
    const MODELS: [&str; 12] = [
        "links",
        "anchors",
        "broken_links",
        "domain_graph",
        "domain_ranks",
        "domains",
        "host_graph",
        "host_ranks",
        "link_changes",
        "redirects",
        "reverse_links",
        "two_hop",
    ];
    let sandbox = Sandbox::new();
    let cluster = Cluster::start(&sandbox, &["1", "2"]);
    for crawl in ["2025-01", "2025-07"] {
        let build = [
            "build",
            &format!("{SAMPLE}/{crawl}"),
            "--crawl",
            crawl,
            "--urls",
            "clean",
            "-o",
        ];
        sandbox.ok(&[&build[..], &["here"]].concat());
        cluster.ok(&[&build[..], &["there"]].concat());
    }
    sandbox.ok(&[&["run", "here"], &MODELS[..]].concat());
    sandbox.ok(&cluster.args(&[&["run", "there"], &MODELS[..]].concat()));
    let tables = [&BUILT[..], &MODELS].concat();
    assert_eq!(
        contents(&sandbox, "there", &tables),
        contents(&sandbox, "here", &tables)
    );
    wait_until("files are removed", || cluster.job_folders().is_empty());
}

#[test]
fn queries_give_the_rows_of_a_local_run() {
    let sandbox = Sandbox::new();
    write_crawl(&sandbox, 60);
    let cluster = Cluster::start(&sandbox, &["2", "1"]);
    cluster.ok(&["build", "crawl", "-o", "out"]);
    let sent = [
        OWN_QUERY,
        "select source, target from read_edges('crawl') where source like '%site3%' order by 1, 2",
        "select count(*), max(length(html)) from read_records('crawl')",
        "select count(*) from (select url from read_pages('crawl') limit 7)",
        "select url, count(target) from pages left join (select * from edges where target like '%1') on url = source group by 1 order by 1",
        "select url, target from read_pages('crawl') full join read_edges('crawl') on url = target and source like '%2' order by 1, 2",
        "select url from pages where not exists (select 1 from edges where target = url and source like '%3') order by 1",
        "select url, rank() over (partition by host order by url desc) from pages order by 1",
        "select url, row_number() over (order by url desc) from pages order by 1",
        "select host, count(*) from (select url, host from pages order by url limit 9 offset 3) group by 1 order by 1",
        "select host from pages union all select target_host from edges union all select 'one' order by 1",
        "select host, sum(n) from (select host, count(*) n from pages group by 1 union all select host, 1 from pages group by 1) group by 1 order by 1",
        "select url, total from pages, (select sum(occurrences) as total from edges) order by 1",
        "select distinct unnest(string_to_array(url_path(dataset_url(target)), '/')) from edges order by 1",
    ];
    let kept = [
        "select source from backlinks where target = 'http://site1.example/page/1' order by 1",
        "with recursive walk as (select min(url) as url, 0 as hops from pages union all \
         select target, hops + 1 from walk join edges on source = url where hops < 2) select * from walk order by 1, 2",
        "select url from pages where url not in (select target from edges) order by 1",
        "select url, count(target) from pages left join edges on target < url and source like '%9' group by 1 order by 1",
        "create table own as values ('site1.example'); select url from pages join own on host = column1 order by 1",
        "select count(*) from information_schema.tables",
        "select count(*) from pages, generate_series(1, 5)",
    ];
    let local = |query| sandbox.ok(&["sql", "out", "-c", query]).stdout;
    for query in sent {
        assert_eq!(
            cluster.ok(&["sql", "out", "-c", query]),
            local(query),
            "{query}"
        );
    }
    for query in kept {
        assert_eq!(
            sandbox
                .ok(&cluster.args(&["sql", "out", "-c", query]))
                .stdout,
            local(query),
            "{query}"
        );
    }
    let failing = cluster.args(&[
        "sql",
        "out",
        "-c",
        "select html_select(url, '<') from pages",
    ]);
    sandbox.refused(
        &failing,
        1,
        &["warcgraph: Execution error: html_select: '<' is no CSS selector\n"],
    );
}

#[test]
fn identical_subqueries_compute_their_own_random_values() {
    let sandbox = Sandbox::new();
    write_crawl(&sandbox, 24);
    let cluster = Cluster::start(&sandbox, &["2"]);
    let subquery = "select random() as value, count(*) from read_pages('crawl') group by 1";
    let query = format!(
        "select count(distinct value) as value_count from (({subquery}) union all ({subquery}))"
    );
    assert_eq!(cluster.ok(&["sql", "-c", &query]), "value_count\n48\n");
}

#[test]
fn an_ordered_model_is_written_as_one_sorted_range_a_task() {
    let sandbox = Sandbox::new();
    write_crawl(&sandbox, 60);
    let cluster = Cluster::start(&sandbox, &["1", "1"]);
    sandbox.ok(&["build", "crawl", "-o", "out"]);
    let query = "select target, count(*) as links from edges group by target";
    sandbox.write("counted.sql", format!("-- order by: target desc\n{query}"));
    cluster.ok(&["run", "out", "two_hop", "counted.sql"]);
    for (table, order) in [("counted", "1 desc"), ("two_hop", "1, 2")] {
        let all = sandbox.rows("out", &format!("select * from {table} order by {order}"));
        let rows_of = |file: &PathBuf| {
            let script = format!(
                "create external table t stored as parquet location '{}'; select * from t",
                file.display()
            );
            sandbox.rows("", &script)
        };
        let mut files: Vec<_> = files_below(&sandbox.path(&format!("out/{table}")))
            .iter()
            .map(rows_of)
            .collect();
        files.sort_by_key(|rows| all.iter().position(|row| Some(row) == rows.first()));
        assert_eq!((files.len(), files.concat()), (4, all), "{table}");
    }
}

#[test]
fn a_killed_executor_changes_no_row() {
    let sandbox = Sandbox::new();
    write_crawl(&sandbox, 600);
    sandbox.ok(&["build", "crawl", "-o", "here"]);
    sandbox.ok(&["run", "here", "two_hop"]);
    let mut cluster = Cluster::start(&sandbox, &["1", "1"]);
    cluster.ok_despite_a_kill(&["build", "crawl", "-o", "there"]);
    let rows = cluster.ok_despite_a_kill(&["sql", "there", "-c", OWN_QUERY]);
    assert_eq!(rows, sandbox.ok(&["sql", "here", "-c", OWN_QUERY]).stdout);
    // One task of the join has given its rows to the next stage, and the join's own input is lost.
    let has_joined = |folders: &[PathBuf]| folders.iter().any(|job| job.join("2").exists());
    let query =
        "select target_host, count(*) from edges join pages using (page_id) group by 1 order by 1";
    let rows = cluster.ok_despite_a_kill_when(&["sql", "there", "-c", query], has_joined);
    assert_eq!(rows, sandbox.ok(&["sql", "here", "-c", query]).stdout);
    cluster.ok_despite_a_kill(&["run", "there", "two_hop"]);
    let tables = [&BUILT[..], &["two_hop"]].concat();
    assert!(contents(&sandbox, "there", &tables) == contents(&sandbox, "here", &tables));
    for table in ["edges", "backlinks", "two_hop"] {
        let [there, here] =
            ["there", "here"].map(|dataset| sandbox.rows_by_glob(&format!("{dataset}/{table}")));
        assert_eq!(there, here, "{table}");
    }
    wait_until("files are removed", || cluster.job_folders().is_empty());
}

#[test]
fn a_killed_client_leaves_no_work_and_no_files() {
    let sandbox = Sandbox::new();
    write_crawl(&sandbox, 150);
    let cluster = Cluster::start(&sandbox, &["1"]);
    let endless = "select max(a.target || b.target || c.target) from read_edges('crawl') a, read_edges('crawl') b, read_edges('crawl') c";
    let client = Process::start(&sandbox, &cluster.args(&["sql", "-c", endless]));
    wait_until("the last join runs", || {
        cluster
            .job_folders()
            .iter()
            .any(|job| job.join("3").exists())
    });
    drop(client);
    assert_eq!(
        cluster.ok(&["sql", "-c", "select count(*) as n from read_pages('crawl')"]),
        "n\n150\n"
    );
    wait_until("files are removed", || cluster.job_folders().is_empty());
}

#[test]
fn executors_use_their_own_credentials() {
    let server = S3Server::start(true);
    let (with_key, without_key) = (server.sandbox(), Sandbox::new());
    server.put(
        "crawl/a.warc",
        linking("http://a.example/", &["http://b.example/"]),
    );
    let mut cluster = Cluster::start(&without_key, &[]);
    cluster.sandbox = &with_key;
    cluster.add_executor("2");
    cluster.ok(&["build", "s3://bucket/crawl/", "-o", "s3://bucket/out"]);
    let query = [
        "sql",
        "s3://bucket/out",
        "-c",
        "select max(target) as t from edges",
    ];
    assert_eq!(cluster.ok(&query), "t\nhttp://b.example/\n");

    let mut with_wrong_key = server.sandbox();
    with_wrong_key
        .variables
        .push(("AWS_SECRET_ACCESS_KEY", "wrong".into()));
    let other = Cluster::start(&with_wrong_key, &["1"]);
    with_key.refused(&other.args(&query), 1, &["bucket"]);
}

#[test]
fn a_url_with_a_secret_is_not_sent() {
    let sandbox = Sandbox::new();
    let cluster = Cluster::start(&sandbox, &["1"]);
    let base = serve_without_ranges(linking("http://a.example/", &["http://b.example/"]).into());
    for url in [
        format!("{base}/a.warc?token=hunter2"),
        format!("{base}/a.warc").replace("//", "//me:hunter2@"),
    ] {
        let query = format!("select * from read_edges('{url}')");
        for args in [&["sql", "-c", &query][..], &["build", &url, "-o", "out"]] {
            let outcome = sandbox.run(&cluster.args(args));
            assert_ne!(outcome.status, Some(0));
            assert!(
                outcome.stderr.contains("never sent") && !outcome.stderr.contains("hunter2"),
                "{outcome:?}"
            );
        }
    }
}

#[test]
fn a_missing_executor_or_scheduler_is_named() {
    let sandbox = Sandbox::new();
    let mut cluster = Cluster::start(&sandbox, &[]);
    let address = cluster.address.clone();
    let query = [
        "sql",
        "-c",
        "select 1",
        "--cluster",
        &format!("http://{address}"),
    ];
    sandbox.refused(&query, 1, &[&address, "has no executor"]);
    cluster.add_executor("1");
    sandbox.ok(&query);
    drop(cluster.scheduler);
    sandbox.refused(&query, 1, &[&address, "no scheduler answers"]);
    sandbox.refused(
        &["executor", "--scheduler", &address],
        1,
        &[&address, "no scheduler answers"],
    );
    let (status, _, stderr) = cluster.executors.remove(0).finish();
    assert!(
        status == Some(1) && stderr.contains("the scheduler is gone"),
        "{stderr}"
    );
    assert!(files_below(&sandbox.path("executors")).is_empty());
}
