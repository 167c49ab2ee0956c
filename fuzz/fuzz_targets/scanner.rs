//! Reads any bytes as an HTML and as an XHTML page. No input may panic or hang, and every string
//! that leaves must be UTF-8, since the fast paths skip that check.

#![no_main]

use warcgraph_fuzz::capture::links::{LinkScope, LinkSet};
use warcgraph_fuzz::capture::markup::read_html;
use warcgraph_fuzz::urls::capture_url;

libfuzzer_sys::fuzz_target!(|page: &[u8]| {
    let url = capture_url("http://example.org/a/b?c").unwrap();
    let mut links = LinkSet::new(LinkScope::All, 512);
    for (charset, is_xhtml) in [(None, false), (Some("utf-8"), true)] {
        links.begin(&url);
        let facts = read_html(page, charset, is_xhtml, &mut links, None);
        let texts = links
            .iter()
            .flat_map(|link| [link.target, link.anchor, link.rel, link.written_as]);
        for text in texts.chain(facts.title.as_deref()) {
            assert!(str::from_utf8(text.as_bytes()).is_ok());
        }
    }
});
