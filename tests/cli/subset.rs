//! `subset`, to WARC files and to datasets.

use std::collections::BTreeSet;
use std::io::BufReader;

use flate2::read::MultiGzDecoder;

use crate::support::crawls::tangled;
use crate::support::{HTML_OK, Sandbox, gzip, linking, page, record};

const LINKS: &str = "select source, target, kind, anchor, fetch_time from links";

fn tangled_dataset() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.warc", tangled(1, 60, true));
    sandbox.write("in/b.warc.gz", gzip(tangled(2, 60, true)));
    let digest = "WARC-Payload-Digest: sha1:ZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZ\r\n";
    let original = record(
        "response",
        "http://s3.example/o",
        "2025-01-01",
        digest,
        &format!("{HTML_OK}<a href=x>x</a>"),
    );
    sandbox.write(
        "in/c.warc",
        original
            + &record(
                "revisit",
                "http://s1.example/r",
                "2025-02-01",
                digest,
                HTML_OK,
            ),
    );
    sandbox.ok(&["build", "in", "-o", "out", "--with=words,content"]);
    sandbox
}

#[test]
fn a_subset_has_the_links_of_its_captures_and_of_their_originals() {
    let sandbox = tangled_dataset();
    let condition = "domain in ('s1.example', 's2.example')";
    let chosen = format!(
        "page_id in (select page_id from pages where {condition}
         union select original_id from revisits where url_domain(url) in ('s1.example', 's2.example') and original_id is not null)"
    );
    let expected = sandbox.rows(
        "out",
        &format!("{LINKS} where {chosen} order by 1, 2, 3, 4, 5"),
    );
    assert!(expected.len() > 100);
    for path in ["part.warc.gz", "part"] {
        let summary = sandbox
            .ok(&["subset", "out", "--where", condition, "-o", path])
            .stderr;
        assert!(summary.contains("that revisits refer to"), "{summary}");
    }
    sandbox.ok(&["build", "part.warc.gz", "-o", "rebuilt"]);
    for dataset in ["rebuilt", "part"] {
        assert_eq!(
            sandbox.rows(dataset, &format!("{LINKS} order by 1, 2, 3, 4, 5")),
            expected,
            "{dataset}"
        );
    }
    let text = MultiGzDecoder::new(std::fs::File::open(sandbox.path("part.warc.gz")).unwrap());
    let records = warc::WarcReader::new(BufReader::new(text))
        .iter_records()
        .map(Result::unwrap)
        .count();
    assert_eq!(
        [records.to_string()],
        sandbox.rows("out", &format!("select count(*) from pages where {chosen}"))[..]
    );

    let url = &sandbox.rows("part", "select min(url) from pages where status = 200 and not is_revisit and domain = 's1.example'")[0];
    let payload = sandbox.run(&["get", "out", url]).stdout;
    std::fs::rename(sandbox.path("in"), sandbox.path("moved")).unwrap();
    assert_eq!(sandbox.run(&["get", "part", url]).stdout, payload);
    assert!(sandbox.ok(&["search", "part", "n"]).stdout.lines().count() > 1);
    sandbox.ok(&["status", "part", "--verify"]);
    sandbox.assert_tidy("part");

    sandbox.refused(&["build", "-o", "part", "--links=all"], 1, &["is a subset"]);
    sandbox.ok(&["build", "moved", "-o", "part"]);
    let all = format!("{LINKS} order by 1, 2, 3, 4, 5");
    assert_eq!(sandbox.rows("part", &all), sandbox.rows("out", &all));
}

#[test]
fn a_seed_decides_the_sample_and_each_stratum_has_its_share() {
    let sandbox = tangled_dataset();
    let sample = |seed: &str, threads: &str| {
        let flags = [
            "--where=not is_revisit",
            "--sample=3",
            "--by=domain",
            "--seed",
            seed,
            "--threads",
            threads,
        ];
        sandbox.ok(&[&["subset", "out", "-o", "sample.warc"][..], &flags].concat());
        std::fs::read(sandbox.path("sample.warc")).unwrap()
    };
    assert_eq!(sample("7", "1"), sample("7", "2"));
    assert_ne!(sample("7", "2"), sample("8", "2"));
    let counts = sandbox.rows(
        "",
        "select count(*) from read_pages('sample.warc') group by domain",
    );
    assert_eq!(
        (counts.len(), BTreeSet::from_iter(counts)),
        (7, ["3".to_owned()].into())
    );
    sandbox.ok(&[
        "subset",
        "out",
        "--where=not is_revisit",
        "--sample=5",
        "-o",
        "five",
    ]);
    assert_eq!(sandbox.rows("five", "select count(*) from pages"), ["5"]);
}

#[test]
fn mistakes_are_refused_and_a_moved_archive_loses_only_its_own() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.warc",
        linking("http://a.example/x\ry z", &["http://t.example/"]) + &page("http://c.example/", ""),
    );
    sandbox.write(
        "b.warc",
        linking("http://b.example/", &["http://t.example/"]),
    );
    sandbox.ok(&["build", "a.warc", "b.warc", "-o", "out"]);
    for (condition, path, status, words) in [
        ("nonsense = 1", "x.warc", 2, "--where"),
        ("false", "x.warc", 1, "no capture"),
        ("true", "x.csv", 2, "use export"),
        ("true", "a.warc", 1, "is an input"),
        ("true", "out", 1, "holds a dataset"),
    ] {
        sandbox.refused(
            &["subset", "out", "--where", condition, "-o", path],
            status,
            &[words],
        );
    }
    assert!(!sandbox.path("x.warc").exists());
    sandbox.ok(&["status", "out", "--verify"]);
    std::fs::remove_file(sandbox.path("b.warc")).unwrap();
    sandbox.refused(
        &[
            "subset",
            "out",
            "--where",
            "target_host = 't.example'",
            "-o",
            "x.warc",
            "-q",
        ],
        1,
        &["b.warc", "has moved"],
    );
    assert_eq!(
        sandbox.rows("", "select url from read_pages('x.warc')"),
        ["http://a.example/xy%20z"]
    );
}
