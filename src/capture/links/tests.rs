use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use std::collections::BTreeSet;

use super::*;

fn begun(scope: LinkScope, page: &str) -> LinkSet {
    let mut links = LinkSet::new(scope, 100);
    links.begin(&Url::parse(page).unwrap());
    links
}

#[test]
fn occurrences_fold_into_one_link() {
    let mut links = begun(LinkScope::Navigation, "http://a.org/d/");
    links.add(LinkKind::Anchor, "x#1", " ", "");
    links.add(LinkKind::Frame, "http://a.org/d/x", "", "ugc");
    links.add(LinkKind::Anchor, "/d/x", " first\n text ", " NoFollow  me");
    links.add(LinkKind::Anchor, "x", "second", "next");
    links.add(LinkKind::Image, "x", "", "");
    let anchor = Link {
        target: "http://a.org/d/x",
        kind: LinkKind::Anchor,
        anchor: "first text",
        rel: "nofollow me",
        occurrences: 3,
        nofollow: false,
        written_as: "x /",
    };
    let frame = Link {
        kind: LinkKind::Frame,
        anchor: "",
        rel: "ugc",
        occurrences: 1,
        nofollow: true,
        written_as: "",
        ..anchor
    };
    assert_eq!(links.iter().collect::<Vec<_>>(), [anchor, frame]);
    links.mark_nofollow();
    assert!(links.iter().all(|link| link.nofollow));
}

#[test]
fn what_gives_no_edge_is_counted_only_if_faulty() {
    for (scope, kept) in [
        (LinkScope::Navigation, vec![]),
        (LinkScope::All, vec!["http://["]),
    ] {
        let mut links = begun(scope, "http://a.org/");
        for reference in [
            "",
            " #a",
            "JavaScript://[",
            "java\nscript:a",
            "data:,",
            "http://[",
            &"a".repeat(100),
        ] {
            links.add(LinkKind::Anchor, reference, "", "");
        }
        assert_eq!(
            links.iter().map(|link| link.target).collect::<Vec<_>>(),
            kept
        );
        assert_eq!((links.invalid(), links.too_long()), (1, 1));
    }
}

#[test]
fn a_new_page_inherits_nothing() {
    let mut links = begun(LinkScope::Navigation, "http://a.org/");
    links.set_base("http://base.org/");
    links.mark_nofollow();
    links.add(LinkKind::Anchor, "http://[", "", "");
    links.add(LinkKind::Anchor, "x", "", "");
    links.begin(&Url::parse("http://b.org/").unwrap());
    links.add(LinkKind::Anchor, "x", "", "");
    let found: Vec<_> = links
        .iter()
        .map(|link| (link.target, link.nofollow))
        .collect();
    assert_eq!(
        (found, links.invalid()),
        (vec![("http://b.org/x", false)], 0)
    );
}

#[test]
fn a_long_base_cannot_multiply_a_page_without_bound() {
    let mut links = LinkSet::new(LinkScope::Navigation, usize::MAX);
    links.begin(&Url::parse(&format!("http://a.org/{}", "a".repeat(1 << 20))).unwrap());
    for number in 0..200 {
        links.add(LinkKind::Anchor, &format!("?{number}"), "", "");
    }
    assert_eq!((links.iter().count(), links.too_long()), (128, 72));
}

const PAGES: &[&str] = &[
    "http://a.org/",
    "http://a.org/d/e?q",
    "https://b.org:81/d/e/f/",
    "https://u@c.org/x",
];
const STARTS: &[&str] = &[
    "",
    "",
    "",
    "/",
    "//h.org/",
    "\\\\h.org/",
    "http://a.org/",
    "mailto:",
    "?",
];
const PIECES: &[&str] = &[
    "d", "e", "/", "/", "..", "../", ".", "%2E.", "?q", "#f", " ", "é", "./:", "\\", "\n",
];

fn reference() -> impl Strategy<Value = String> {
    (select(STARTS), prop::collection::vec(select(PIECES), 0..4))
        .prop_map(|(start, pieces)| format!("{start}{}", pieces.concat()))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn rebasing_equals_reading_the_page_at_its_new_url(
        old_page in select(PAGES),
        new_page in select(PAGES),
        base in prop::option::of(reference()),
        references in prop::collection::vec(reference(), 1..6),
    ) {
        let read = |page| {
            let mut links = begun(LinkScope::Navigation, page);
            if let Some(base) = &base {
                links.set_base(base);
            }
            for reference in &references {
                links.add(LinkKind::Anchor, reference, "", "");
            }
            links
        };
        let rebased: BTreeSet<_> = read(old_page).iter().flat_map(|link| urls::rebase(link.target, link.written_as, &urls::Base::new(new_page))).collect();
        let expected: BTreeSet<_> = read(new_page).iter().map(|link| link.target.to_owned()).collect();
        prop_assert_eq!(rebased, expected);
    }
}
