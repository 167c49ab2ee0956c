//! What `build` writes.

use crate::support::{SAMPLE, Sandbox, files_below, gzip, linking, page, record};

/// The `source` column of a lookup's CSV output, sorted. No URL of the sample contains a comma.
fn parse_sources(csv: &str) -> Vec<&str> {
    assert!(csv.starts_with("target,source,"), "{csv}");
    let rows = csv.lines().skip(1);
    let mut sources = Vec::from_iter(rows.map(|row| row.split(',').nth(1).unwrap()));
    sources.sort_unstable();
    sources
}

#[test]
fn the_readme_example_prints_the_backlinks_of_its_url() {
    let sandbox = Sandbox::new();
    let data = concat!(env!("CARGO_MANIFEST_DIR"), "/data");
    std::os::unix::fs::symlink(data, sandbox.path("data")).unwrap();
    let mut lines = include_str!("../../README.md").lines();
    let example = lines
        .find(|line| line.starts_with("cargo run -- "))
        .unwrap();
    let mut output = String::new();
    for command in example.split(" && ") {
        let arguments = command.strip_prefix("cargo run -- ").unwrap();
        output = sandbox.ok(&Vec::from_iter(arguments.split(' '))).stdout;
    }
    let query = "select source from backlinks
        where target in ('http://tides.example/', 'https://tides.example/') order by 1";
    let expected = sandbox.rows("coast", query);
    assert!(expected.len() >= 15, "{expected:?}");
    assert_eq!(parse_sources(&output), expected);
}

#[test]
fn the_summary_suggests_a_lookup_that_prints_the_backlinks_of_a_domain() {
    let sandbox = Sandbox::new();
    let summary = sandbox
        .ok(&["build", &format!("{SAMPLE}/2025-01"), "-o", "coast"])
        .stderr;
    assert!(
        summary.contains("coast holds 37 pages, 88 edges"),
        "{summary}"
    );
    let suggestion = Vec::from_iter(summary.lines().last().unwrap().split(' '));
    let [
        "Next:",
        "warcgraph",
        "backlinks",
        "coast",
        "--domain",
        domain,
    ] = suggestion[..]
    else {
        panic!("the summary suggests no lookup: {summary}");
    };
    let query = format!("select source from backlinks where target_domain = '{domain}' order by 1");
    let expected = sandbox.rows("coast", &query);
    assert!(!expected.is_empty(), "{domain} has no backlinks");
    assert_eq!(
        parse_sources(&sandbox.ok(&suggestion[2..]).stdout),
        expected
    );
}

#[test]
fn a_glob_finds_exactly_the_rows_of_each_table() {
    let sandbox = Sandbox::with_sample();
    for table in ["pages", "edges", "problems", "inputs", "backlinks"] {
        let scanned = sandbox
            .rows("coast", &format!("select * from {table}"))
            .len();
        assert_eq!(
            sandbox.rows_by_glob(&format!("coast/{table}")),
            scanned as i64,
            "{table}"
        );
    }
    assert_eq!(
        sandbox.rows(
            "coast",
            "select crawl, count(*) from pages group by 1 order by 1"
        ),
        ["2025-01 37", "2025-07 38"]
    );
}

#[test]
fn plain_and_both_kinds_of_gzip_give_the_same_edges() {
    let sandbox = Sandbox::new();
    let records = [
        linking("http://a.example/", &["/x", "http://b.example/"]),
        linking("http://b.example/", &["//a.example"]),
    ];
    sandbox.write("plain", records.concat());
    sandbox.write("whole", gzip(records.concat()));
    sandbox.write("members", records.iter().flat_map(gzip).collect::<Vec<_>>());
    for name in ["plain", "whole", "members"] {
        sandbox.ok(&["build", name, "-o", &format!("{name}-links")]);
        assert_eq!(
            sandbox.rows(
                &format!("{name}-links"),
                "select source, target from edges order by 1, 2"
            ),
            [
                "http://a.example/ http://a.example/x",
                "http://a.example/ http://b.example/",
                "http://b.example/ http://a.example/"
            ]
        );
        assert_eq!(
            sandbox.rows(
                &format!("{name}-links"),
                "select count(distinct page_id) from pages"
            ),
            ["2"]
        );
    }
}

#[test]
fn backlinks_fold_by_the_documented_rule_in_any_order() {
    let capture = |date, html: &str| {
        record(
            "response",
            "http://a.example/",
            date,
            "",
            &(crate::support::HTML_OK.to_owned() + html),
        )
    };
    let mut captures = [
        capture("2021-01-01", "<a href=//t.example rel=nofollow>zebra</a>"),
        capture("2022-01-01", "<a href=//t.example rel=ugc>newer</a>"),
        capture("2023-01-01", "<iframe src=//t.example></iframe>"),
    ];
    for _ in 0..2 {
        let sandbox = Sandbox::new();
        sandbox.write("in.warc", captures.concat());
        sandbox.ok(&["build", "in.warc", "-o", "out"]);
        assert_eq!(
            sandbox.rows(
                "out",
                "select kind, anchor, rel, nofollow, first_seen, last_seen from backlinks"
            ),
            ["anchor newer ugc false 2021-01-01T00:00:00Z 2023-01-01T00:00:00Z"]
        );
        captures.reverse();
    }
}

#[test]
fn where_keeps_those_edges_and_their_pages_and_is_remembered() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "1.warc",
        linking("http://a.example/", &["//t.example", "/x"])
            + &linking("http://b.example/", &["/x"]),
    );
    sandbox.write(
        "2.warc",
        linking("http://c.example/", &["//www.t.example", "/x"]),
    );
    sandbox.ok(&[
        "build",
        "1.warc",
        "-o",
        "out",
        "--where",
        "target_domain = 't.example'",
    ]);
    sandbox.ok(&["build", "2.warc", "-o", "out"]);
    assert_eq!(
        sandbox.rows("out", "select host from pages order by 1"),
        ["a.example", "c.example"]
    );
    assert_eq!(
        sandbox.rows("out", "select target_host from edges order by 1"),
        ["t.example", "www.t.example"]
    );

    sandbox.ok(&["build", "-o", "out", "--where", "source_host = 'b.example'"]);
    assert_eq!(
        sandbox.rows("out", "select target from backlinks"),
        ["http://b.example/x"]
    );
    assert_eq!(sandbox.rows_by_glob("out/edges"), 1);
}

#[test]
fn max_files_takes_the_first_by_name() {
    let sandbox = Sandbox::new();
    for name in ["c", "a", "b"] {
        sandbox.write(
            &format!("in/{name}.warc"),
            page(&format!("http://{name}.example/"), ""),
        );
    }
    sandbox.write("in/a.cdx", "an index");
    sandbox.ok(&["build", "in", "-o", "out", "--max-files", "2"]);
    assert_eq!(
        sandbox.rows("out", "select host from pages order by 1"),
        ["a.example", "b.example"]
    );
    assert_eq!(sandbox.rows("out", "select count(*) from backlinks"), ["0"]);
}

#[test]
fn files_that_others_put_in_a_dataset_are_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("1.warc", linking("http://a.example/", &["/x"]));
    sandbox.ok(&["build", ".", "-o", "out"]);
    let ours = files_below(&sandbox.path("out/backlinks")).remove(0);
    let copy = format!("out/copy/{}", ours.file_name().unwrap().display());
    let theirs = ["out/edges/mine.parquet", "out/backlinks/notes.txt", &copy];
    theirs.iter().for_each(|name| sandbox.write(name, "mine"));
    sandbox.write("2.warc", linking("http://b.example/", &["/x"]));
    let summary = sandbox.ok(&["build", ".", "-o", "out"]).stderr;
    assert!(theirs.iter().all(|name| sandbox.path(name).exists()) && !ours.exists());
    assert!(
        !summary.contains("Passed over"),
        "the dataset was taken for input: {summary}"
    );
}

#[test]
fn damage_is_counted_and_fails_only_a_strict_build() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.warc.gz",
        [
            gzip(page("http://a.example/", "")),
            b"garbage".to_vec(),
            gzip(page("http://b.example/", "")),
        ]
        .concat(),
    );
    assert!(
        sandbox
            .ok(&["build", "in.warc.gz", "-o", "out"])
            .stderr
            .contains("1 problem")
    );
    assert_eq!(
        sandbox.rows("out", "select bytes_skipped from problems"),
        ["7"]
    );
    assert_eq!(
        sandbox
            .run(&["build", "in.warc.gz", "-o", "strict", "--strict"])
            .status,
        Some(1)
    );
    assert_eq!(sandbox.rows("strict", "select count(*) from pages"), ["2"]);
    assert!(
        sandbox
            .ok(&["sql", "-c", "select url from read_pages('in.warc.gz')"])
            .stderr
            .contains("read_problems")
    );
}
