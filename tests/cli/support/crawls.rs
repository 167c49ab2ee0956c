//! Seeded crawls whose files overlap in every way that matters to `backlinks`.

use super::graphs::Random;
use super::{HTML_OK, Sandbox, record};

/// A file of `pages` captures among few URLs: links of all kinds, redirects, copies and revisits.
pub fn tangled(seed: u64, pages: usize, has_revisits: bool) -> String {
    let mut random = Random::new(seed);
    let url =
        |random: &mut Random| format!("http://s{}.example/{}", random.below(7), random.below(4));
    let capture = |_| {
        let (source, body) = (url(&mut random), random.below(pages * 4));
        let date = format!(
            "2025-{:02}-{:02}",
            1 + random.below(12),
            1 + random.below(28)
        );
        let digest = format!("WARC-Payload-Digest: sha1:{body:040x}\r\n");
        match random.below(8) {
            0 => record(
                "response",
                &source,
                &date,
                "",
                &format!("HTTP/1.1 301 X\r\nLocation: {}\r\n\r\n", url(&mut random)),
            ),
            1 if has_revisits => record("revisit", &source, &date, &digest, HTML_OK),
            _ => {
                // The digest decides the page, as it would in a real crawl.
                let mut page = Random::new(body as u64);
                let link = |_| match (page.below(6), url(&mut page)) {
                    (0, target) => format!("<iframe src={target}></iframe>"),
                    (1, target) => format!("<a rel=nofollow href={target}>n</a>"),
                    (2, _) => format!("<a href=mailto:a{}@s1.example>m</a>", page.below(3)),
                    (_, target) => format!("<a href={target}>{}</a>", page.below(3)),
                };
                let html: String = (0..12).map(link).collect();
                record(
                    "response",
                    &source,
                    &date,
                    &digest,
                    &format!("{HTML_OK}{html}"),
                )
            }
        }
    };
    (0..pages).map(capture).collect()
}

impl Sandbox {
    /// Every row of a dataset, and those of `backlinks` in their stored order.
    #[track_caller]
    pub fn contents(&self, dataset: &str) -> String {
        let statements = "
            select * from pages order by page_id;
            select * from edges order by page_id, target, kind;
            select * from problems order by filename, \"offset\";
            select * from inputs order by filename;
            select * from reverse_links;
            select * from backlinks order by target, source";
        self.ok(&["sql", dataset, "-c", statements]).stdout
    }

    /// No file is left that other tools would take for rows, nor any work in progress.
    #[track_caller]
    pub fn assert_tidy(&self, dataset: &str) {
        for table in ["pages", "edges", "backlinks"] {
            let rows = self.rows(dataset, &format!("select count(*) from {table}"));
            assert_eq!(
                rows,
                [self.rows_by_glob(&format!("{dataset}/{table}")).to_string()],
                "{table}"
            );
        }
        for file in super::files_below(&self.path(dataset)) {
            let name = file.to_string_lossy();
            assert!(
                !["#", "_warcgraph/work/", "/steps/", "/commits/", "/intents/"]
                    .iter()
                    .any(|sign| name.contains(sign)),
                "{name}"
            );
        }
    }
}
