//! The first page: a dataset's size, crawls, top domains and problems.

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::Int64Type;

use super::view::{Body, Section, View};
use crate::dataset::{BACKLINKS, DAILY_TIMELINES, Snapshot};
use crate::session::all_rows;
use crate::{Result, Session};

const MAX_CRAWLS: usize = 200;
const CRAWLS: &str = "
    select crawl, count(*) as inputs, sum(pages) as pages, sum(edges) as edges, sum(size) as bytes
    from inputs where state <> 'failed' and pages + edges > 0 group by crawl order by crawl";
const TOP_DOMAINS: &str = "
    select domain, referring_domains, in_links, pages, category from domains order by referring_domains desc, domain limit 20";
const PROBLEMS: &str = "
    select kind, count(*) as count, min(message) as example from problems group by kind
    union all
    select 'failed_input', count(*), min(filename || ': ' || error) from inputs where state = 'failed' having count(*) > 0
    order by count desc, kind";

pub async fn page(session: &Session, snapshot: &Snapshot) -> Result<View> {
    let rows = |query| all_rows(session.context(), query);
    let top_domains = async {
        match snapshot.stored("domains") {
            Some(_) => Ok(Body::Rows(
                rows(TOP_DOMAINS).await?,
                &[
                    "domain",
                    "referring_domains",
                    "in_links",
                    "pages",
                    "category",
                ],
            )),
            None => Ok(Body::not_stored("domains")),
        }
    };
    let (crawls, top_domains, problems) =
        futures::try_join!(rows(CRAWLS), top_domains, rows(PROBLEMS))?;
    let sum = |name| {
        crawls[name]
            .as_primitive::<Int64Type>()
            .iter()
            .flatten()
            .sum::<i64>() as u64
    };
    let mut facts = vec![("pages", sum("pages")), ("edges", sum("edges"))];
    for (fact, table) in [
        ("backlinks", BACKLINKS),
        ("domains", "domains"),
        ("topics", DAILY_TIMELINES),
    ] {
        facts.extend(snapshot.stored(table).map(|table| (fact, table.rows)));
    }
    Ok(View {
        kind: "Dataset",
        title: snapshot.root().location.file_name(),
        facts,
        sections: vec![
            Section::new("domains", "Top domains", top_domains),
            Section::new(
                "crawls",
                "Crawls",
                Body::Rows(
                    crawls.slice(0, crawls.num_rows().min(MAX_CRAWLS)),
                    &["crawl", "inputs", "pages", "edges", "bytes"],
                ),
            ),
            Section::new(
                "problems",
                "Problems",
                Body::Rows(problems, &["kind", "count", "example"]),
            ),
        ],
        ..View::default()
    })
}
