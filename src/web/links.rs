//! The page of a URL, host or domain.

use std::sync::Arc;

use datafusion::arrow::compute::{sort_to_indices, take_record_batch};
use indicatif::HumanCount;

use super::download::MAX_DOWNLOAD_ROWS;
use super::view::{Body, Parameters, Section, View, address_of, name_of};
use crate::dataset::{BACKLINK_CHANGES, OUTLINKS, PAGE_INDEX, Snapshot};
use crate::query::{LinkTable, MAX_HOPS, keyed_rows, spellings};
use crate::tables::columns::Cells::{Integer, Text};
use crate::tables::columns::{self, Column};
use crate::{Result, Subject, urls};

const PAGE_ROWS: u64 = 25;
const DOMAINS_SHOWN: usize = 15;
const TARGETS_DRAWN: usize = 10;
const MAX_LINKS_COUNTED: u64 = 250_000;
const DOMAIN_COLUMNS: &[Column<(String, u64)>] = &[
    ("domain", Text(|(domain, _)| Some(domain.into()))),
    ("links", Integer(|(_, links)| Some(*links as i64))),
];

struct Page<'a> {
    subject: Subject,
    parameters: &'a Parameters,
}

pub async fn page(snapshot: &Arc<Snapshot>, parameters: &Parameters) -> Result<View> {
    let page = Page {
        subject: parameters.subject()?,
        parameters,
    };
    let (inward, outward) = (
        LinkTable::backlinks(snapshot)?,
        LinkTable::open(snapshot, OUTLINKS)?,
    );
    let is_url = matches!(page.subject, Subject::Url(_));
    let [of_backlinks, of_outlinks, of_changes]: [&[&str]; 3] = match is_url {
        true => [
            &["source", "anchor", "first_seen", "last_seen"],
            &["target", "anchor", "last_seen"],
            &["change", "source", "crawl"],
        ],
        false => [
            &["source", "target", "anchor", "last_seen"],
            &["source", "target", "anchor"],
            &["change", "source", "target", "crawl"],
        ],
    };
    let changed = LinkTable::open(snapshot, BACKLINK_CHANGES)?;
    let (
        (total, mut backlinks),
        (outlink_count, outlinks),
        (_, changes),
        counts,
        drawing,
        captures,
    ) = futures::try_join!(
        page.paged("backlinks", "Backlinks", Some(&inward), of_backlinks),
        page.paged(OUTLINKS, "Outlinks", outward.as_ref(), of_outlinks),
        page.paged(
            BACKLINK_CHANGES,
            "New and lost links",
            changed.as_ref(),
            of_changes
        ),
        inward.domains(&page.subject, MAX_LINKS_COUNTED),
        page.drawing(&inward, outward.as_ref()),
        page.captures(snapshot),
    )?;
    if total > 0 {
        let label = if total > MAX_DOWNLOAD_ROWS {
            format!("CSV of the first {}", HumanCount(MAX_DOWNLOAD_ROWS))
        } else {
            "Download CSV".into()
        };
        backlinks.actions.push((
            label,
            Some(Parameters::of(&page.subject).at("/backlinks.csv")),
        ));
    }
    let is_partial = counts.links_counted < total;
    let mut facts = vec![
        ("backlinks", total),
        (
            if is_partial {
                "referring domains, at least"
            } else {
                "referring domains"
            },
            counts.domains.len() as u64,
        ),
    ];
    facts.extend(outward.map(|_| ("outlinks", outlink_count)));
    let rows = columns::batch(
        DOMAIN_COLUMNS,
        &counts.domains[..counts.domains.len().min(DOMAINS_SHOWN)],
    );
    let note = match is_partial {
        true => Some(format!(
            "The most, among the first {} backlinks",
            HumanCount(counts.links_counted)
        )),
        false => (counts.domains.len() > DOMAINS_SHOWN)
            .then(|| format!("The {DOMAINS_SHOWN} with the most links")),
    };
    let domains = Section::new(
        "domains",
        "Referring domains",
        Body::Rows(rows, &["domain", "links"]),
    )
    .noting(note);
    Ok(View {
        kind: match page.subject {
            Subject::Url(_) => "URL",
            Subject::Host(_) => "Host",
            Subject::Domain(_) => "Domain",
        },
        title: name_of(&page.subject).into(),
        query: name_of(&page.subject).into(),
        facts,
        sections: [drawing, backlinks, domains, changes, outlinks]
            .into_iter()
            .chain(captures)
            .collect(),
    })
}

impl Page<'_> {
    /// The number of all its rows, and a section with one page of them. `name` is also the model's.
    async fn paged(
        &self,
        name: &'static str,
        heading: &'static str,
        table: Option<&LinkTable>,
        shown: &'static [&'static str],
    ) -> Result<(u64, Section)> {
        let Some(table) = table else {
            return Ok((0, Section::new(name, heading, Body::not_stored(name))));
        };
        let number = self.parameters.number(name)?;
        let start = (number - 1) * PAGE_ROWS;
        let (total, rows) = table.page(&self.subject, start..start + PAGE_ROWS).await?;
        let end = start + rows.num_rows() as u64;
        let note = (total > PAGE_ROWS && end > start).then(|| {
            format!(
                "{} to {} of {}",
                HumanCount(start + 1),
                HumanCount(end),
                HumanCount(total)
            )
        });
        let mut section = Section::new(name, heading, Body::Rows(rows, shown)).noting(note);
        let last = total.div_ceil(PAGE_ROWS).max(1);
        for (label, other) in [("Previous", (number - 1).min(last)), ("Next", number + 1)] {
            if (1..=last).contains(&other) {
                section.actions.push((
                    label.into(),
                    Some(format!(
                        "{}#{name}",
                        self.parameters.with(name, other).at("/links")
                    )),
                ));
            }
        }
        Ok((total, section))
    }

    async fn drawing(&self, inward: &LinkTable, outward: Option<&LinkTable>) -> Result<Section> {
        let hops = (self.parameters.number("hops")? as usize).min(MAX_HOPS);
        let sources = inward.neighbourhood(&self.subject, hops).await?;
        let mut targets = match outward {
            Some(table) => table.neighbours(&self.subject).await?,
            None => Vec::new(),
        };
        targets.dedup();
        targets.truncate(TARGETS_DRAWN);
        let mut section = Section::new(
            "neighbourhood",
            "Neighbourhood",
            Body::Drawing {
                subject: self.subject.clone(),
                sources,
                targets,
            },
        );
        for count in 1..=MAX_HOPS {
            let label = format!("{count} hop{}", if count == 1 { "" } else { "s" });
            section.actions.push((
                label,
                (count != hops).then(|| self.parameters.with("hops", count).at("/links")),
            ));
        }
        Ok(section.noting(Some("A selection. Links run from left to right.".into())))
    }

    /// Only for a URL that has any.
    async fn captures(&self, snapshot: &Snapshot) -> Result<Option<Section>> {
        let Subject::Url(url) = &self.subject else {
            return Ok(None);
        };
        let keys = spellings(url, snapshot.settings().urls).0;
        let Some(rows) = keyed_rows(snapshot, PAGE_INDEX, keys, 4 * PAGE_ROWS as usize)
            .await?
            .filter(|rows| rows.num_rows() > 0)
        else {
            return Ok(None);
        };
        let order = sort_to_indices(&rows["fetch_time"], None, None)?;
        let names = ["url", "fetch_time", "status", "mime"];
        let rows = rows.project(
            &names
                .map(|name| rows.schema().index_of(name))
                .into_iter()
                .collect::<Result<Vec<_>, _>>()?,
        )?;
        let rows = take_record_batch(&rows, &order)?;
        let mut section = Section::new(
            "captures",
            "Captures",
            Body::Rows(rows, &["fetch_time", "status", "mime"]),
        );
        section.actions.push((
            "Latest, as plain text".into(),
            Some(Parameters::of(&self.subject).at("/payload")),
        ));
        let domain = urls::typed_host(url).map(|host| Subject::Domain(urls::domain(&host).into()));
        section.actions.extend(domain.map(|domain| {
            (
                format!("All of {}", name_of(&domain)),
                Some(address_of(&domain)),
            )
        }));
        Ok(Some(section))
    }
}
