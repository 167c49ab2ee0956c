//! From a record to a capture: one tiny record for each rule.

use super::links::LinkScope;
use super::{Capture, CaptureReader, Content};
use crate::archive::{Record, tests::with_record};
use crate::limits::Limits;

const RESPONSE: &str = "WARC-Type: response\nWARC-Target-URI: <HTTP://Example.org:80/a b#top>\n";
const PAGE: &str = "<html lang=en><title>T</title><a href=/x>x</a>";

struct Outcome {
    capture: Option<Capture>,
    /// Each as its kind and its target's path.
    links: Vec<String>,
    problems: Vec<&'static str>,
}

fn read_with(limits: Limits, lines: &str, block: &str) -> Outcome {
    let (mut reader, mut problems) = (CaptureReader::new(LinkScope::All, limits), Vec::new());
    let read = |record: &Record| reader.read(record, |_| true, &mut problems);
    let capture = with_record(lines, block.as_bytes(), usize::MAX, read);
    let links = reader.links().iter().map(|link| {
        format!(
            "{} {}",
            link.kind.as_str(),
            link.target.trim_start_matches("http://example.org")
        )
    });
    let problems = problems
        .iter()
        .map(|problem| problem.kind.as_str())
        .collect();
    Outcome {
        capture,
        links: links.collect(),
        problems,
    }
}

fn read(lines: &str, block: &str) -> Outcome {
    read_with(Limits::default(), lines, block)
}

fn response(status: u16, fields: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\nContent-Type: text/html; charset=utf-8\r\n{fields}\r\n{body}")
}

#[test]
fn a_page_gives_its_facts_and_its_header_links() {
    let lines = format!(
        "{RESPONSE}WARC-Date: 1970-01-01T00:00:01Z\nWARC-Record-ID: <urn:1>\nWARC-Truncated: time\n"
    );
    let fields = "Refresh: 0; url=/r\r\nLink: </c>; rel=canonical\r\nX-Robots-Tag: nofollow\r\n";
    let outcome = read(&lines, &response(200, fields, PAGE));
    assert_eq!(outcome.links, ["redirect /r", "canonical /c", "anchor /x"]);
    let capture = outcome.capture.unwrap();
    assert_eq!(capture.url.as_str(), "http://example.org/a%20b");
    assert_eq!(
        (capture.fetch_time, capture.status),
        (Some(1_000_000), Some(200))
    );
    let texts = [
        capture.mime,
        capture.charset,
        capture.title,
        capture.lang,
        capture.record_id,
    ];
    assert_eq!(
        texts.map(Option::unwrap),
        ["text/html", "UTF-8", "T", "en", "urn:1"]
    );
    assert!(capture.robots_nofollow && capture.is_truncated);
}

#[test]
fn a_page_that_was_not_read_whole_is_truncated() {
    for (fields, body, is_truncated, problems) in [
        ("Content-Length: 4\r\n", "<br>", false, &[][..]),
        ("Content-Length: 900\r\n", "<br>", true, &[]),
        ("Content-Encoding: utf-8\r\n", "<br>", false, &[]),
        (
            "Content-Encoding: compress\r\n",
            "\x1f\x01\x02",
            true,
            &["undecodable_payload"],
        ),
    ] {
        let outcome = read(RESPONSE, &response(200, fields, body));
        assert_eq!(
            outcome.capture.unwrap().is_truncated,
            is_truncated,
            "{fields}"
        );
        assert_eq!(outcome.problems, problems, "{fields}");
    }
}

#[test]
fn only_a_success_gives_its_links_and_only_a_redirect_its_location() {
    for (status, links) in [
        (200, &["anchor /x"][..]),
        (301, &["redirect /to"]),
        (404, &[]),
    ] {
        let outcome = read(RESPONSE, &response(status, "Location: /to\r\n", PAGE));
        assert_eq!(outcome.links, links);
        assert_eq!(outcome.capture.unwrap().title.unwrap(), "T");
    }
}

#[test]
fn a_revisit_names_its_original_and_keeps_its_own_location() {
    let lines = "WARC-Type: revisit\nWARC-Target-URI: http://example.org/\nWARC-Truncated: length\n\
        WARC-Refers-To: <urn:1>\nWARC-Refers-To-Target-URI: <http://EXAMPLE.org>\n\
        WARC-Refers-To-Date: 1970-01-01T00:00:02Z\n";
    assert_eq!(
        read(lines, &response(302, "Location: /to\r\n", "")).links,
        ["redirect /to"]
    );
    let outcome = read(lines, &response(200, "Refresh: 0; url=/r\r\n", PAGE));
    assert!(outcome.links.is_empty());
    let capture = outcome.capture.unwrap();
    assert!(capture.is_revisit && !capture.is_truncated);
    assert_eq!(capture.refers_to_id.unwrap(), "urn:1");
    assert_eq!(capture.refers_to_url.unwrap(), "http://example.org/");
    assert_eq!(capture.refers_to_time, Some(2_000_000));
}

#[test]
fn the_payload_decides_only_where_the_type_says_nothing() {
    let resource =
        "WARC-Type: resource\nWARC-Target-URI: ftp://example.org/\nContent-Type: text/html\n";
    let typed = |declared| format!("HTTP/1.1 200 OK\nContent-Type: {declared}\n\n{PAGE}");
    for (lines, block, links) in [
        (resource, "text <a href=/x>", 1),
        (RESPONSE, PAGE, 1),
        (RESPONSE, &typed(""), 1),
        (RESPONSE, &typed("application/octet-stream"), 1),
        (RESPONSE, &typed("text/plain"), 0),
        (RESPONSE, "HTTP/1.1 200 OK\n\ntext <a href=/x>", 0),
    ] {
        assert_eq!(read(lines, block).links.len(), links, "{block}");
    }
}

#[test]
fn other_records_are_no_captures_and_a_bad_target_is_a_problem() {
    for (lines, problems) in [
        (
            "WARC-Type: request\nWARC-Target-URI: http://example.org/",
            &[][..],
        ),
        ("WARC-Type: response\nWARC-Target-URI: dns:example.org", &[]),
        ("WARC-Type: response", &["invalid_target"]),
    ] {
        let outcome = read(lines, PAGE);
        assert_eq!(
            (outcome.capture, &outcome.problems[..]),
            (None, problems),
            "{lines}"
        );
    }
}

#[test]
fn what_precedes_a_limit_or_a_break_is_kept_and_the_rest_reported() {
    let limits = Limits {
        max_html_bytes: 200,
        max_header_bytes: 100,
        max_url_bytes: 40,
    };
    let padding = "y".repeat(100);
    for (fields, body, problem) in [
        (
            "",
            format!("{PAGE}{padding}{padding}<a href=/late>"),
            "html_limit",
        ),
        ("", format!("{PAGE}<a href=/{padding}>"), "url_limit"),
        (
            &format!("Long: {padding}\r\n"),
            PAGE.to_owned(),
            "header_limit",
        ),
        (
            "Transfer-Encoding: chunked\r\n",
            format!("fff\r\n{PAGE}"),
            "undecodable_payload",
        ),
    ] {
        let outcome = read_with(limits, RESPONSE, &response(200, fields, &body));
        assert_eq!(outcome.links, ["anchor /x"]);
        assert_eq!(outcome.problems, [problem]);
    }
}

#[test]
fn declined_content_is_not_read_and_leaves_no_earlier_links() {
    let mut reader = CaptureReader::new(LinkScope::All, Limits::default());
    with_record(
        RESPONSE,
        response(200, "", PAGE).as_bytes(),
        usize::MAX,
        |record| {
            for wanted in [true, false] {
                let capture = reader.read(record, |_| wanted, &mut Vec::new()).unwrap();
                assert_eq!(
                    (
                        capture.title.is_some(),
                        reader.links().iter().next().is_some()
                    ),
                    (wanted, wanted)
                );
            }
        },
    );
}

#[test]
fn a_large_block_is_wanted_only_if_it_is_a_page() {
    let mut reader = CaptureReader::new(LinkScope::All, Limits::default());
    with_record(RESPONSE, response(200, "", PAGE).as_bytes(), 80, |record| {
        assert!(reader.bytes_wanted(record) > 64 << 20);
    });
    with_record(
        RESPONSE,
        b"HTTP/1.1 200 OK\nContent-Type: video/mp4\n\nframes and frames",
        45,
        |record| {
            assert_eq!(reader.bytes_wanted(record), 0);
            assert!(
                !reader
                    .read(record, |_| true, &mut Vec::new())
                    .unwrap()
                    .is_truncated
            );
        },
    );
}

#[test]
fn content_shows_headers_payload_and_text() {
    let block = b"HTTP/1.1 200 OK\nContent-Type: text/html; charset=latin1\nTransfer-Encoding: chunked\n\n1\n\xe9\n0\n\n";
    with_record(RESPONSE, block, usize::MAX, |record| {
        let content = Content::of(record, Limits::default());
        assert_eq!(
            content.http_fields().iter().nth(1).unwrap(),
            ("Transfer-Encoding".into(), "chunked".into())
        );
        assert_eq!(
            (&*content.payload(), content.html().unwrap()),
            (&b"\xe9"[..], "é".into())
        );
    });
    with_record(
        "WARC-Type: metadata\nContent-Type: text/plain",
        block,
        usize::MAX,
        |record| {
            let content = Content::of(record, Limits::default());
            assert_eq!(
                (content.status(), content.html(), &*content.payload()),
                (None, None, &block[..])
            );
        },
    );
}
