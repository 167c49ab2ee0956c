//! The content store, and `get` with and without it.

use crate::support::servers::S3Server;
use crate::support::{HTML_OK, Sandbox, files_below, gzip, page, record};

const DIGEST: &str = "WARC-Payload-Digest: sha1:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\r\n";

fn on(date: &str, url: &str, body: &str) -> String {
    record("response", url, date, "", &format!("{HTML_OK}{body}"))
}

fn records() -> Vec<String> {
    let moved = "HTTP/1.1 301 X\r\nLocation: /\r\n\r\n";
    let other = DIGEST.replace('A', "B").replace("WBRC", "WARC");
    vec![
        on("2025-01-01", "http://a.example/", "first"),
        record(
            "response",
            "http://a.example/",
            "2025-03-01",
            DIGEST,
            &format!("{HTML_OK}second"),
        ),
        record(
            "revisit",
            "http://b.example/",
            "2025-04-01",
            DIGEST,
            HTML_OK,
        ),
        record(
            "response",
            "http://c.example/",
            "2025-01-01",
            "",
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nfi\r\n3\r\nrst\r\n0\r\n\r\n",
        ),
        record(
            "response",
            "http://d.example/",
            "2025-01-01",
            &other,
            &format!("{moved}gone"),
        ),
        record("revisit", "http://d.example/", "2025-02-01", &other, moved),
        record(
            "revisit",
            "http://e.example/",
            "2025-04-01",
            "WARC-Refers-To: <urn:absent>\r\n",
            HTML_OK,
        ),
    ]
}

#[track_caller]
fn assert_payloads(sandbox: &Sandbox, dataset: &str) {
    for (arguments, payload) in [
        (&["a.example"][..], "second"),
        (&["http://a.example/", "--at", "2025-01-20"], "first"),
        (&["http://a.example/", "--at", "20250220"], "second"),
        (&["b.example"], "second"),
        (&["c.example"], "first"),
        (&["d.example"], "gone"),
    ] {
        assert_eq!(
            sandbox.ok(&[&["get", dataset], arguments].concat()).stdout,
            payload,
            "{dataset} {arguments:?}"
        );
    }
}

/// The payloads in the packs, as any zstd reader finds them.
fn packed(sandbox: &Sandbox, dataset: &str) -> Vec<String> {
    let mut payloads = Vec::new();
    for pack in files_below(&sandbox.path(&format!("{dataset}/packs"))) {
        let bytes = std::fs::read(pack).unwrap();
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let frame = rest
                .split_off(..zstd::zstd_safe::find_frame_compressed_size(rest).unwrap())
                .unwrap();
            payloads.push(String::from_utf8(zstd::decode_all(frame).unwrap()).unwrap());
        }
    }
    payloads.sort();
    assert_eq!(
        sandbox.rows_by_glob(&format!("{dataset}/content")),
        payloads.len() as i64
    );
    payloads
}

#[test]
fn payloads_come_from_archives_of_every_layout() {
    let server = S3Server::start(true);
    let sandbox = server.sandbox();
    sandbox.write("plain.warc", records().concat());
    sandbox.write("whole.warc.gz", gzip(records().concat()));
    let members: Vec<u8> = records().iter().flat_map(gzip).collect();
    server.put("members.warc.gz", members);
    for (input, dataset) in [
        ("plain.warc", "plain"),
        ("whole.warc.gz", "whole"),
        ("s3://bucket/members.warc.gz", "remote"),
    ] {
        sandbox.ok(&["build", input, "-o", dataset]);
        assert_payloads(&sandbox, dataset);
    }
    sandbox.write(
        "list.txt",
        "http://l.example/1\t<p>one\nhttp://l.example/2\t<p>two:nl:lines\n",
    );
    sandbox.ok(&["build", "list.txt", "-o", "plain"]);
    assert_eq!(
        sandbox.ok(&["get", "plain", "l.example/2"]).stdout,
        "<p>two\nlines"
    );
}

#[test]
fn what_cannot_be_fetched_says_what_to_do() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in/a.warc",
        records().concat() + &page("http://big.example/?id=1", &"x".repeat(50_000_000)),
    );
    sandbox.ok(&[
        "build",
        "in",
        "-o",
        "out",
        "--max-html-bytes=1000",
        "--urls=no-dynamic",
    ]);
    sandbox.refused(
        &["get", "out", "e.example"],
        1,
        &["revisit", "add the archive"],
    );
    sandbox.refused(&["get", "out", "z.example"], 1, &["no capture", "pages"]);
    sandbox.refused(
        &["get", "out", "https://www.a.example"],
        1,
        &["it has http://a.example/"],
    );
    sandbox.refused(
        &["get", "out", "big.example/?id=2"],
        1,
        &["it has http://big.example/?id=1"],
    );
    sandbox.refused(
        &["get", "out", "a.example", "--at", "1/2/2025"],
        2,
        &["2025-07-01"],
    );
    sandbox.refused(
        &["get", "out", "big.example/?id=1", "--memory=256MB"],
        1,
        &["raise --memory"],
    );
    assert_eq!(
        sandbox
            .ok(&["get", "out", "big.example/?id=1"])
            .stdout
            .len(),
        50_000_000
    );
    sandbox.refused(
        &["sql", "out", "-c", "select * from content"],
        1,
        &["--with content"],
    );

    std::fs::rename(sandbox.path("in"), sandbox.path("moved")).unwrap();
    sandbox.refused(
        &["get", "out", "a.example"],
        1,
        &["a.warc", "has moved", "warcgraph build"],
    );
    sandbox.write("in/a.warc", records().concat().replace("second", "forged"));
    sandbox.refused(&["get", "out", "a.example"], 1, &["moved or changed"]);
    sandbox.ok(&["build", "moved", "-o", "out"]);
    assert_payloads(&sandbox, "out");
}

#[test]
fn the_store_has_each_payload_once_and_needs_no_archive() {
    let server = S3Server::start(true);
    let sandbox = server.sandbox();
    sandbox.write("in/a.warc", records().concat());
    sandbox.write(
        "in/b.warc",
        page("http://f.example/", "first") + &page("http://g.example/", "third"),
    );
    for shard in ["1/2", "2/2"] {
        sandbox.ok(&[
            "build",
            "in",
            "-o",
            "out",
            "--with=content",
            "--shard",
            shard,
        ]);
    }
    sandbox.ok(&["build", "-o", "out"]);
    sandbox.ok(&["build", "in", "-o", "s3://bucket/out", "--with=content"]);
    assert_eq!(
        packed(&sandbox, "out"),
        ["first", "gone", "second", "third"]
    );
    let packs = files_below(&sandbox.path("out/packs"));
    assert_eq!(packs.len(), 1);

    sandbox.write(
        "later/c.warc",
        on("2026-01-01", "http://g.example/", "third"),
    );
    sandbox.ok(&["build", "later", "-o", "out", "--crawl=later"]);
    assert_eq!(files_below(&sandbox.path("out/packs")), packs);
    for folder in ["in", "later"] {
        std::fs::remove_dir_all(sandbox.path(folder)).unwrap();
    }
    assert_payloads(&sandbox, "out");
    assert_payloads(&sandbox, "s3://bucket/out");
    server.take_requests();
    sandbox.ok(&["get", "s3://bucket/out", "b.example"]);
    assert_eq!(
        server
            .take_requests()
            .iter()
            .filter(|request| request.contains(".pack"))
            .count(),
        1
    );

    // What another input has too stays, and what only the forgotten one had is gone from the disk.
    sandbox.ok(&["build", "-o", "out", "--forget", "in/a.warc"]);
    assert_eq!(packed(&sandbox, "out"), ["first", "third"]);
    assert_eq!(sandbox.ok(&["get", "out", "f.example"]).stdout, "first");
    sandbox.ok(&["status", "out", "--verify"]);
    sandbox.assert_tidy("out");
}

#[test]
fn content_is_added_without_touching_the_rest_and_follows_the_filter() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.warc",
        records().concat() + &page("http://big.example/", &"x".repeat(2000)),
    );
    sandbox.ok(&[
        "build",
        "in.warc",
        "-o",
        "out",
        "--with=words",
        "--max-html-bytes=1000",
    ]);
    let others = || {
        [
            "pages",
            "edges",
            "backlinks",
            "page_words",
            "word_index",
            "page_index",
        ]
        .map(|table| files_below(&sandbox.path(&format!("out/{table}"))))
    };
    let before = others();
    sandbox.ok(&["build", "-o", "out", "--with=content"]);
    assert_eq!(others(), before);
    assert_eq!(packed(&sandbox, "out"), ["first", "gone", "second"]);
    assert_eq!(
        sandbox.rows(
            "out",
            "select count(*) from problems where message like '%content store'"
        ),
        ["1"]
    );
    sandbox.ok(&["build", "-o", "out", "--where", "kind = 'redirect'"]);
    assert_eq!(packed(&sandbox, "out"), ["gone"]);
}

#[test]
fn a_damaged_pack_is_bypassed_and_repaired() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.warc", page("http://a.example/", "alpha"));
    sandbox.write("in/b.warc", page("http://b.example/", "beta"));
    sandbox.ok(&["build", "in", "-o", "out", "--with=content"]);
    let pack = &files_below(&sandbox.path("out/packs"))[0];
    let mut bytes = std::fs::read(pack).unwrap();
    let place = memchr::memmem::find(&bytes, b"alpha").unwrap();
    bytes[place] = b'A';
    std::fs::write(pack, bytes).unwrap();
    std::fs::remove_file(sandbox.path("in/b.warc")).unwrap();

    // Joining it with a new pack must not hide the damage.
    sandbox.write("more.warc", page("http://c.example/", "gamma"));
    sandbox.refused(
        &["build", "more.warc", "-o", "out"],
        1,
        &["status --verify"],
    );
    let fetched = sandbox.ok(&["get", "out", "a.example"]);
    assert!(
        fetched.stdout == "alpha" && fetched.stderr.contains("status --verify"),
        "{fetched:?}"
    );
    assert_eq!(sandbox.run(&["status", "out", "--verify"]).status, Some(1));
    sandbox.ok(&["build", "-o", "out"]);
    assert_eq!(packed(&sandbox, "out"), ["alpha", "beta", "gamma"]);
    sandbox.ok(&["status", "out", "--verify"]);
}

#[test]
fn adding_words_keeps_the_problems_of_content() {
    let sandbox = Sandbox::new();
    sandbox.write("in.warc", page("http://big.example/", &"x".repeat(2000)));
    sandbox.ok(&[
        "build",
        "in.warc",
        "-o",
        "out",
        "--with=content",
        "--max-html-bytes=1000",
    ]);
    sandbox.ok(&["build", "-o", "out", "--with=words"]);
    assert_eq!(
        sandbox.rows("out", "select kind from problems order by 1"),
        ["html_limit", "payload_limit"]
    );
}

#[test]
fn of_two_captures_in_one_second_a_revisit_means_the_one_with_its_digest() {
    let (sandbox, url, moved) = (
        Sandbox::new(),
        "http://a.example/",
        "HTTP/1.1 302 X\r\nLocation: /\r\n\r\n",
    );
    let names = format!("{DIGEST}WARC-Refers-To-Date: 2025-01-01T00:00:00Z\r\n");
    let records = [
        record(
            "response",
            url,
            "2025-01-01",
            DIGEST,
            &format!("{moved}cookie"),
        ),
        page(url, "page"),
        record("revisit", url, "2025-02-01", &names, moved),
    ];
    sandbox.write("in.warc", records.concat());
    sandbox.ok(&["build", "in.warc", "-o", "out"]);
    assert_eq!(sandbox.ok(&["get", "out", url]).stdout, "cookie");
}
