use super::*;
use crate::urls::capture_url;

fn begun(scope: LinkScope) -> LinkSet {
    let mut links = LinkSet::new(scope, 1000);
    links.begin(&capture_url("http://a.org/").unwrap());
    links
}

/// Each link as `kind target anchor`, with targets on the page's own host shortened.
fn describe(links: &LinkSet) -> Vec<String> {
    let lines = links
        .iter()
        .map(|link| format!("{} {} {}", link.kind.as_str(), link.target, link.anchor));
    lines
        .map(|line| line.replace("http://a.org/", "").trim_end().to_owned())
        .collect()
}

fn read(scope: LinkScope, html: &str) -> Vec<String> {
    let mut links = begun(scope);
    read_html(html.as_bytes(), None, false, &mut links, None);
    describe(&links)
}

#[test]
fn a_late_base_governs_the_markup_but_not_the_headers() {
    let mut links = begun(LinkScope::Navigation);
    links.add(LinkKind::Redirect, "h?é", "", "");
    let html = b"<meta http-equiv=refresh content='0;h?%C3%A9'><a href=x?\xe9>t</a><base><base href=/b/><base href=/c/>";
    read_html(html, Some("latin1"), false, &mut links, None);
    assert_eq!(
        describe(&links),
        [
            "redirect h?%C3%A9",
            "redirect b/h?%C3%A9",
            "anchor b/x?%E9 t"
        ]
    );
    assert!(links.iter().all(|link| link.occurrences == 1));
}

#[test]
fn anchor_text_ends_where_the_tree_ends_the_link() {
    for (html, anchor) in [
        (
            "<a href=x> a<b>b</b>\n&amp; <script>s</script>c</a>d",
            "ab & c",
        ),
        ("<table><td><a href=x>a<td>b", "a"),
        ("<p><a href=x>a<p>b", "a"),
        ("<p><a href=x><p>b", "b"),
        ("<a href=x>a<a name=y>b", "a"),
        ("<a href=x><img alt=''><img alt=' a  b'></a>", "a b"),
        (
            "<a href=x><img alt=a></a><a href=x>b</a><a href=x>c</a>",
            "b",
        ),
        ("<area href=x alt=a>", "a"),
        (
            "<svg><a xlink:href=x><style>s</style><text>a</text></a>b",
            "a",
        ),
    ] {
        assert_eq!(
            read(LinkScope::Navigation, html),
            [format!("anchor x {anchor}")],
            "{html}"
        );
    }
}

#[test]
fn all_kinds() {
    let html = "<link rel=Canonical href=a><link rel='alternate stylesheet' href=b><link rel=icon href=c>\
        <script src=d></script><img src=e srcset='f 2x' alt=t><video src=g poster=h><source src=i srcset=j></video>\
        <object data=k></object><form action=l><button formaction=m></button><input type=image src=n><input src=o></form>\
        <svg><image xlink:href=p /></svg><iframe src=//[></iframe>";
    assert_eq!(
        read(LinkScope::All, html).join(", "),
        "canonical a, stylesheet b, link c, script d, image e t, image f t, media g, image h, media i, image j, \
         media k, form l, form m, image n, image p, invalid //["
    );
    assert!(read(LinkScope::Navigation, html).is_empty());
}

#[test]
fn page_facts() {
    let html = "<html lang=fr-CA><a href=x></a><svg><title>icon</title></svg><title> a\n&lt;<b></title>\
        <title>second</title><meta name=Robots content=nofollow>";
    let payload: Vec<u8> = "\u{feff}"
        .encode_utf16()
        .chain(html.encode_utf16())
        .flat_map(u16::to_be_bytes)
        .collect();
    let mut links = begun(LinkScope::Navigation);
    let expected = PageFacts {
        charset: "UTF-16BE",
        title: Some("a <<b>".into()),
        lang: Some("fr-CA".into()),
        robots_nofollow: true,
    };
    assert_eq!(read_html(&payload, None, false, &mut links, None), expected);
    assert!(links.iter().next().unwrap().nofollow);
}

#[test]
fn xhtml_elements_close_themselves() {
    let mut links = begun(LinkScope::Navigation);
    let html = b"<script src='s'/><a href='x'/>a<![CDATA[><a href='y'>]]>";
    read_html(html, None, true, &mut links, None);
    assert_eq!(describe(&links), ["anchor x"]);
}

#[test]
fn links_after_deep_nesting_are_found() {
    let html = format!("{}<a href=x>a", "<div><b><svg><g>".repeat(10_000));
    assert_eq!(read(LinkScope::Navigation, &html), ["anchor x a"]);
}
