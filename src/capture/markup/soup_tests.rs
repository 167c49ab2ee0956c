//! Holds the scanner to html5ever's tree, on generated and mostly broken markup.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::urls::capture_url;

type Targets = BTreeSet<(String, LinkKind)>;

fn targets(add_links: impl FnOnce(&mut LinkSet)) -> Targets {
    let mut links = LinkSet::new(LinkScope::Navigation, 1000);
    links.begin(&capture_url("http://a.org/").unwrap());
    add_links(&mut links);
    links
        .iter()
        .map(|link| (link.target.to_owned(), link.kind))
        .collect()
}

fn by_scanner(page: &str) -> Targets {
    targets(|links| _ = read_html(page.as_bytes(), Some("utf-8"), false, links, None))
}

fn by_tree(page: &str) -> Targets {
    let tree = html::parse(page).tree;
    let elements = || {
        let nodes = tree.root().descendants();
        let outside_templates =
            nodes.filter(|node| !node.ancestors().any(|above| above.value().is_fragment()));
        outside_templates
            .filter_map(|node| node.value().as_element())
            .map(|element| (element, element.name.ns.ends_with("xhtml")))
    };
    // White space after `</html>` reopens an `a` of the body that a frameset replaced. Nothing shows it.
    let has_frameset = elements().any(|(element, is_html)| is_html && element.name() == "frameset");
    targets(|links| {
        let mut bases =
            elements().filter(|&(element, is_html)| is_html && element.name() == "base");
        if let Some(href) = bases.find_map(|(base, _)| base.attr("href")) {
            links.set_base(href);
        }
        for (element, is_html) in elements() {
            let mut add =
                |kind, reference: Option<&str>| links.add(kind, reference.unwrap_or(""), "", "");
            let href = element.attr("href");
            match (element.name(), is_html) {
                ("a", _) if has_frameset => {}
                ("a", false) if href.is_none() && element.name.ns.ends_with("svg") => {
                    add(
                        LinkKind::Anchor,
                        element
                            .attrs()
                            .find(|&(name, _)| name == "href")
                            .map(|(_, value)| value),
                    );
                }
                ("a", _) | ("area", true) => add(LinkKind::Anchor, href),
                ("frame" | "iframe", true) => add(LinkKind::Frame, element.attr("src")),
                ("meta", true)
                    if element
                        .attr("http-equiv")
                        .is_some_and(|name| name.eq_ignore_ascii_case("refresh")) =>
                {
                    links.add_refresh(element.attr("content").unwrap_or(""));
                }
                _ => {}
            }
        }
    })
}

/// In these, each `@` becomes a number of its own, so that no link can stand in for another.
const LINKS: &str = "<a href=@>|<A HREF='@'>|<a title=\">\" href=\"@\" href=no>|<a xlink:href=@>|<area href=@ />|<frame src=@>|\
    <iframe src=@></iframe>|<meta http-equiv=Refresh content='0;url=@'>|<a href='?@&copy=&amp;&lt\r\0'>|<base href=/b/>";
const SCRAPS: &str = "<|</|>|/>|/|=|\"|'|=\"|='| |\n|\r|\0|x|é|&#32;|<a |<p | href=@|<!--|-->|--!>|-|<!|<?|<![CDATA[|]]>|<script|</script|\
    <font size=1>|<input type=hidden>|<!doctype html>";
const NAMES: &str = "a b body br button caption dd desc div font foreignObject form frameset g h1 head html iframe img input li math mglyph \
    mi noembed noframes noscript object option p plaintext script select span style svg svg svg table tbody td template textarea title tr ul xmp";

fn soup() -> impl Strategy<Value = String> {
    let one_of = |list: &'static str, separator| select(list.split(separator).collect::<Vec<_>>());
    let piece = prop_oneof![
        3 => one_of(LINKS, '|').prop_map(str::to_owned),
        3 => one_of(SCRAPS, '|').prop_map(str::to_owned),
        4 => one_of(NAMES, ' ').prop_map(|name| format!("<{name}>")),
        3 => one_of(NAMES, ' ').prop_map(|name| format!("</{name}>")),
        1 => one_of(NAMES, ' ').prop_map(|name| format!("<{name}/>")),
    ];
    prop::collection::vec(piece, 0..40).prop_map(|pieces| {
        let numbered = pieces
            .iter()
            .enumerate()
            .map(|(number, piece)| piece.replace('@', &number.to_string()));
        numbered.collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_scanner_finds_the_links_of_the_tree(page in soup()) {
        prop_assert_eq!(by_scanner(&page), by_tree(&page));
    }
}
