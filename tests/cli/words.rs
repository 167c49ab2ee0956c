//! Words of pages, their counts, and `search`.

use crate::support::servers::S3Server;
use crate::support::{Sandbox, files_below, page, record};

fn crawl() -> String {
    [
        page("http://a.example/", "<title>Tides</title><p>Tide ta<b>bles</b>, tide<p>times<script>no</script> <a href=//far.example/x>tide clock</a>"),
        page("http://b.example/", "<title>Long</title>A tide among many other words in tables <a href=//a.example/>home</a> 東京タワー"),
        page("http://c.example/", "%PDF-1.4 tide"),
        record("response", "http://d.example/", "2025-01-01", "", "HTTP/1.1 404 X\r\nContent-Type: text/html\r\n\r\ntide"),
    ]
    .concat()
}

fn found(sandbox: &Sandbox, dataset: &str, arguments: &[&str]) -> Vec<String> {
    let rows = sandbox
        .ok(&[&["search", dataset], arguments].concat())
        .stdout;
    rows.lines()
        .skip(1)
        .map(|row| row.split_once(',').unwrap().1.into())
        .collect()
}

#[test]
fn pages_are_counted_and_found_by_words_and_by_anchors() {
    let server = S3Server::start(true);
    let sandbox = server.sandbox();
    sandbox.write("in.warc", crawl());
    for dataset in ["out", "s3://bucket/out"] {
        sandbox.ok(&["build", "in.warc", "-o", dataset, "--with", "words"]);
        assert_eq!(
            sandbox.rows(
                dataset,
                "select * from word_counts where count > 1 order by 2"
            ),
            ["tables 2 2", "tide 4 2"]
        );
        let [a, b] = ["Tides,http://a.example/,1,1", "Long,http://b.example/,0,0"];
        assert_eq!(found(&sandbox, dataset, &["TIDE", "tables"]), [a, b]);
        assert_eq!(
            found(&sandbox, dataset, &["clock"]),
            [",http://far.example/x,1,1", a]
        );
        assert_eq!(found(&sandbox, dataset, &["東京"]), [b]);
        assert_eq!(
            found(&sandbox, dataset, &["tide", "--links-to", "a.example"]),
            [b]
        );
        assert_eq!(
            found(&sandbox, dataset, &["tide", "--links-to", "far.example/x"]),
            [a]
        );
        assert!(found(&sandbox, dataset, &["tide", "absent"]).is_empty());
        sandbox.ok(&["status", dataset, "--verify"]);
    }
    sandbox.refused(&["search", "out", "42"], 2, &["at least one word"]);
    let texts = "select text, words(text)[3] from read_pages('in.warc') where host = 'a.example'";
    assert_eq!(
        sandbox.rows("", texts),
        ["Tide tables, tide times tide clock tide"]
    );
    assert_eq!(
        sandbox.rows("", "select html_text('a<i>b</i><p>c')"),
        ["ab c"]
    );
}

#[test]
fn words_are_added_to_a_dataset_without_touching_its_links() {
    let sandbox = Sandbox::new();
    sandbox.write("in.warc", crawl());
    sandbox.ok(&["build", "in.warc", "-o", "out"]);
    assert!(!sandbox.path("out/page_words").exists());
    for command in [
        &["search", "out", "tide"][..],
        &["sql", "out", "-c", "select * from word_counts"],
        &["run", "out", "word_index"],
    ] {
        sandbox.refused(command, 1, &["--with words"]);
    }
    let links = || ["out/edges", "out/backlinks"].map(|folder| files_below(&sandbox.path(folder)));
    let before = links();
    std::fs::create_dir(sandbox.path("moved")).unwrap();
    std::fs::rename(sandbox.path("in.warc"), sandbox.path("moved/in.warc")).unwrap();
    assert_eq!(
        sandbox
            .run(&["build", "-o", "out", "--with", "words"])
            .status,
        Some(1)
    );
    assert!(
        sandbox
            .ok(&["search", "out", "tide"])
            .stderr
            .contains("1 input(s) have no words yet")
    );
    sandbox.ok(&["build", "moved", "-o", "out"]);
    assert_eq!(
        found(&sandbox, "out", &["long"]),
        ["Long,http://b.example/,0,0"]
    );
    assert_eq!(links(), before);
    sandbox.write("more.warc", page("http://e.example/", "neap"));
    sandbox.ok(&["build", "more.warc", "-o", "out"]);
    assert_eq!(
        found(&sandbox, "out", &["neap"]).len() + found(&sandbox, "out", &["tables"]).len(),
        3
    );
    sandbox.assert_tidy("out");

    sandbox.ok(&[
        "build",
        "moved",
        "-o",
        "few",
        "--with=words",
        "--where",
        "target_host = 'far.example'",
    ]);
    assert_eq!(
        sandbox.rows("few", "select distinct url from page_words"),
        ["http://a.example/"]
    );
}

#[test]
fn wet_files_and_lists_of_pages_give_words_too() {
    let sandbox = Sandbox::new();
    let wet = record(
        "conversion",
        "http://w.example/",
        "2025-01-01",
        "",
        "Ebb\nflow ebb",
    );
    sandbox.write(
        "in/a.wet",
        wet.replace("application/http; msgtype=response", "text/plain"),
    );
    sandbox.write("in/b.txt", "http://l.example/\t<p>ebb:nl:<a href=/x>out</a>\r\n\nno page\nhttp://l.example/a.pdf\t<p>ebb");
    sandbox.ok(&["build", "in", "-o", "out", "--with", "words"]);
    sandbox.ok(&["export", "out", "word_counts", "-o", "counts.tsv"]);
    let counts = std::fs::read_to_string(sandbox.path("counts.tsv")).unwrap();
    assert_eq!(
        counts,
        "word\tcount\tpages\nebb\t3\t2\nflow\t1\t1\nout\t1\t1\n"
    );
    assert_eq!(
        sandbox.rows("out", "select target from backlinks"),
        ["http://l.example/x"]
    );
    assert_eq!(
        sandbox.rows("out", "select kind from problems"),
        ["invalid_row"]
    );
}

#[test]
fn a_wet_keeps_its_words_beside_a_wat_but_not_beside_its_warc() {
    let (sandbox, url) = (Sandbox::new(), "http://w.example/");
    let typed = |kind, block, mime| {
        record(kind, url, "2025-01-01", "", block)
            .replace("application/http; msgtype=response", mime)
    };
    let envelope = r#"{"Envelope":{"WARC-Header-Metadata":{"WARC-Type":"response","WARC-Target-URI":"http://w.example/","WARC-Date":"2025-01-01T00:00:00Z"},"Payload-Metadata":{"HTTP-Response-Metadata":{"Response-Message":{"Status":"200"}}}}}"#;
    sandbox.write("in/a.wat", typed("metadata", envelope, "application/json"));
    sandbox.write("in/a.wet", typed("conversion", "ebb", "text/plain"));
    sandbox.ok(&["build", "in", "-o", "out", "--with=words"]);
    assert_eq!(
        sandbox.rows("out", "select format from pages order by 1"),
        ["wat", "wet"]
    );
    assert_eq!(
        sandbox.rows("out", "select * from word_counts"),
        ["ebb 1 1"]
    );
    sandbox.write("in/a.warc", page(url, "ebb"));
    sandbox.ok(&["build", "in", "-o", "out"]);
    assert_eq!(sandbox.rows("out", "select format from pages"), ["warc"]);
    assert_eq!(sandbox.rows("out", "select word from page_words"), ["ebb"]);
}

#[test]
fn a_stray_control_character_does_not_make_a_page_binary() {
    let sandbox = Sandbox::new();
    let html = format!("<script>/\u{2}/</script>{}", "tide ".repeat(40));
    sandbox.write(
        "in.warc",
        page("http://a.example/", &html)
            + &page("http://b.example/", &"PK\u{3}\u{4} zip ".repeat(40)),
    );
    assert_eq!(
        sandbox.rows("", "select word, count from read_page_words('in.warc')"),
        ["tide 40"]
    );
}
