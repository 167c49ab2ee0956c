//! The model `redirects`, against walking each chain, and which capture it and `broken_links` go by.

use std::collections::BTreeMap;

use crate::support::graphs::{moved, random_arcs};
use crate::support::{HTML_OK, Sandbox, files_below, page, record};

const ROWS: &str = "select source, target, coalesce(final_url, 'none'), coalesce(hops, 0), is_loop from redirects order by 1";

#[test]
fn chains_end_where_walking_them_ends() {
    let url = |node: usize| format!("http://a.example/{node:03}");
    let (mut next, mut archive) = (BTreeMap::new(), String::new());
    let long_chain = (100..170).map(|node| (node, node + 1));
    let into_loop = [(200, 201), (201, 202), (202, 203), (203, 201), (204, 204)];
    let arcs = random_arcs(3, 60, 120)
        .into_iter()
        .chain(long_chain)
        .chain(into_loop);
    for (index, (source, target)) in arcs.enumerate() {
        let date = format!("{}-01-01", 2000 + index);
        if source < 100 && index % 4 == 0 {
            archive.insert_str(0, &record("response", &url(source), &date, "", HTML_OK));
            next.remove(&source);
        } else {
            archive += &moved(&url(source), &date, &url(target));
            next.insert(source, target);
        }
    }
    let row = |(&source, &target): (&usize, &usize)| {
        let chain = std::iter::successors(Some(target), |node| next.get(node).copied());
        let end = match chain.zip(1..=1000).last().unwrap() {
            (_, 1000) => "none 0 true".into(),
            (last, hops) => format!("{} {hops} false", url(last)),
        };
        format!("{} {} {end}", url(source), url(target))
    };
    let mut sandbox = Sandbox::new();
    sandbox.write("in.warc", archive);
    sandbox.ok(&["build", "in.warc", "-o", "out"]);
    sandbox
        .variables
        .push(("TMPDIR", sandbox.path("temp").display().to_string()));
    assert_eq!(
        sandbox.rows("out", ROWS),
        next.iter().map(row).collect::<Vec<_>>()
    );
    assert!(files_below(&sandbox.path("temp")).is_empty());
}

#[test]
fn a_reload_or_a_dropped_query_makes_no_loop() {
    let refresh = |url, to| {
        page(
            url,
            &format!("<meta http-equiv=refresh content='9;url={to}'>"),
        )
    };
    let archive = [
        refresh("http://a.example/old", "/news"),
        refresh("http://a.example/news", "/news"),
        moved("http://a.example/p?id=1", "2025-02-01", "/p"),
        moved("http://a.example/q", "2025-01-01", "/q?lang=en"),
        page("http://a.example/q?lang=en", ""),
    ];
    let sandbox = Sandbox::new();
    sandbox.write("in.warc", archive.concat());
    sandbox.ok(&["build", "in.warc", "-o", "out", "--urls", "no-dynamic"]);
    assert_eq!(
        sandbox.rows("out", ROWS),
        ["http://a.example/old http://a.example/news http://a.example/news 1 false"]
    );
}

fn answered(kind: &str, url: &str, date: &str, status: u16) -> String {
    record(kind, url, date, "", &format!("HTTP/1.1 {status} X\r\n\r\n"))
}

fn built(records: &[String]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.warc", records.concat());
    sandbox.ok(&["build", "in.warc", "-o", "out"]);
    sandbox
}

#[test]
fn a_reload_that_is_not_modified_makes_no_loop() {
    let sandbox = built(&[
        moved("http://a/old", "2025-01-01", "/"),
        page("http://a/", "<meta http-equiv=refresh content='9;url=/'>"),
        answered("revisit", "http://a/", "2025-02-01", 304),
    ]);
    assert_eq!(
        sandbox.rows("out", ROWS),
        ["http://a/old http://a/ http://a/ 1 false"]
    );
}

#[test]
fn a_busy_server_does_not_cut_a_chain() {
    let sandbox = built(&[
        moved("http://a/1", "2025-01-01", "/2"),
        moved("http://a/2", "2025-01-01", "/3"),
        moved("http://a/3", "2025-01-01", "/4"),
        answered("response", "http://a/1", "2025-02-01", 429),
        answered("response", "http://a/2", "2025-02-01", 503),
        answered("response", "http://a/3", "2025-02-01", 404),
    ]);
    assert_eq!(
        sandbox.rows("out", ROWS),
        [
            "http://a/1 http://a/2 http://a/3 2 false",
            "http://a/2 http://a/3 http://a/3 1 false"
        ]
    );
}

#[test]
fn a_later_resource_record_mends_a_broken_link() {
    let resource = |url, date| {
        record("resource", url, date, "", "here")
            .replace("application/http; msgtype=response", "text/plain")
    };
    let sandbox = built(&[
        page("http://a/", "<a href=back>x</a><a href=gone>x</a>"),
        answered("response", "http://a/back", "2025-02-01", 404),
        resource("http://a/back", "2025-03-01"),
        resource("http://a/gone", "2025-01-01"),
        answered("response", "http://a/gone", "2025-02-01", 404),
    ]);
    assert_eq!(
        sandbox.rows("out", "select target from broken_links"),
        ["http://a/gone"]
    );
}
