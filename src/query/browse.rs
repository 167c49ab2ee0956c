//! Bounded questions to one state of a dataset, for pages that must answer at once whatever they are about.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use futures::TryStreamExt;
use hashbrown::HashMap;
use serde::Serialize;

use super::Subject;
use crate::dataset::{BACKLINKS, Backlinks, KeyColumn, Selection, Snapshot};
use crate::tables::columns::texts;
use crate::{Result, urls};

/// For a drawing of so many hops, the most pages or domains that are shown for each at the next.
const BRANCHES: [&[usize]; 3] = [&[14], &[7, 3], &[4, 2, 2]];
pub const MAX_HOPS: usize = BRANCHES.len();
/// A drawing's nodes are chosen among the first so many links.
const LINKS_CONSIDERED: u64 = 2000;

/// A table of links that is indexed by one of their ends.
#[derive(Clone)]
pub struct LinkTable {
    table: Backlinks,
    snapshot: Arc<Snapshot>,
}

/// The domains at the other end of some links.
pub struct DomainCounts {
    /// With the most links first. The subject's own is left out.
    pub domains: Vec<(String, u64)>,
    pub links_counted: u64,
}

/// A page or domain in a drawing, with some of those that link to it.
#[derive(Serialize)]
pub struct Node {
    pub name: String,
    pub sources: Vec<Node>,
}

impl LinkTable {
    /// `None` if it is not stored.
    pub fn open(snapshot: &Arc<Snapshot>, name: &str) -> Result<Option<Self>> {
        let table = snapshot.link_table(name).transpose()?;
        Ok(table.map(|table| Self {
            table,
            snapshot: Arc::clone(snapshot),
        }))
    }

    pub fn backlinks(snapshot: &Arc<Snapshot>) -> Result<Self> {
        Self::open(snapshot, BACKLINKS)?.ok_or_else(|| Snapshot::absent(snapshot.root()))
    }

    fn selection(&self, subject: &Subject) -> Result<Arc<Selection>> {
        subject
            .selection(self.snapshot.settings().urls)
            .map(Arc::new)
    }

    /// How many links the subject has, and those at `places` among them.
    pub async fn page(&self, subject: &Subject, places: Range<u64>) -> Result<(u64, RecordBatch)> {
        self.table
            .page(
                &self.selection(subject)?,
                places,
                self.table.schema().fields().len(),
            )
            .await
    }

    /// It stops soon after `max_links`.
    pub async fn domains(&self, subject: &Subject, max_links: u64) -> Result<DomainCounts> {
        let selection = self.selection(subject)?;
        let (mut columns, mut counts, mut links_counted) = (
            self.table.other_domains(&selection),
            HashMap::<String, u64>::default(),
            0,
        );
        while links_counted < max_links
            && let Some(parts) = columns.try_next().await?
        {
            for part in parts {
                links_counted += part.len() as u64;
                let names: Vec<&str> = texts(&part).collect();
                for run in names.chunk_by(PartialEq::eq) {
                    *counts.entry_ref(run[0]).or_default() += run.len() as u64;
                }
            }
        }
        for value in &selection.values {
            let host = if selection.column == KeyColumn::Target {
                urls::host(value).unwrap_or_default()
            } else {
                value.into()
            };
            counts.remove(urls::domain(&host));
        }
        let mut domains = Vec::from_iter(counts);
        domains.sort_unstable_by(|left, right| {
            (Reverse(left.1), &left.0).cmp(&(Reverse(right.1), &right.0))
        });
        Ok(DomainCounts {
            domains,
            links_counted,
        })
    }

    /// Some of what lies at the other end of the subject's links: pages for a URL, otherwise domains.
    pub async fn neighbours(&self, subject: &Subject) -> Result<Vec<String>> {
        if !matches!(subject, Subject::Url(_)) {
            let counts = self.domains(subject, LINKS_CONSIDERED).await?;
            return Ok(counts
                .domains
                .into_iter()
                .map(|(domain, _)| domain)
                .collect());
        }
        let selection = self.selection(subject)?;
        let (_, pairs) = self
            .table
            .page(&selection, 0..LINKS_CONSIDERED, Backlinks::PAIR_COLUMNS.end)
            .await?;
        let others = texts(pairs.column(1)).filter(|url| !selection.holds(url));
        // One page of each other site says more than many of one.
        let mut hosts: HashSet<_> = selection.values.iter().map(|url| urls::host(url)).collect();
        let mut others = Vec::from_iter(others.map(|url| (!hosts.insert(urls::host(url)), url)));
        others.sort_by_key(|(is_repeated, _)| *is_repeated);
        Ok(others.into_iter().map(|(_, url)| url.into()).collect())
    }

    /// A tree of some neighbours and theirs, in which none occurs twice.
    pub async fn neighbourhood(&self, subject: &Subject, hops: usize) -> Result<Vec<Node>> {
        let mut seen = self.selection(subject)?.values.clone();
        let mut root = Node {
            name: String::new(),
            sources: Vec::new(),
        };
        let mut level = vec![(subject.clone(), &mut root)];
        for &count in BRANCHES[hops.clamp(1, MAX_HOPS) - 1] {
            let lookups = level.iter().map(|(subject, _)| {
                let (table, subject) = (self.clone(), subject.clone());
                crate::task::spawn(async move { table.neighbours(&subject).await })
            });
            let found = futures::future::try_join_all(Vec::from_iter(lookups)).await?;
            let mut next = Vec::new();
            for ((_, node), names) in level.into_iter().zip(found) {
                let new = names
                    .into_iter()
                    .filter(|name| seen.insert(name.clone()))
                    .take(count);
                node.sources.extend(new.map(|name| Node {
                    name,
                    sources: Vec::new(),
                }));
                next.extend(
                    node.sources
                        .iter_mut()
                        .map(|source| (subject.neighbour(&source.name), source)),
                );
            }
            // A crawl can hold names that are no hosts.
            next.retain(|(subject, _)| self.selection(subject).is_ok());
            level = next;
        }
        Ok(root.sources)
    }
}

impl Subject {
    /// What one of its [`LinkTable::neighbours`] stands for.
    pub(crate) fn neighbour(&self, name: &str) -> Self {
        match self {
            Self::Url(_) => Self::Url(name.into()),
            _ => Self::Domain(name.into()),
        }
    }
}

/// The first rows that have one of `keys` in a table's first column; `None` if it is not stored.
pub async fn keyed_rows(
    snapshot: &Snapshot,
    table: &str,
    keys: impl IntoIterator<Item = String>,
    max_rows: usize,
) -> Result<Option<RecordBatch>> {
    let Some(index) = snapshot.keyed(table).transpose()? else {
        return Ok(None);
    };
    let (mut batches, mut taken, mut room) = (
        index.rows_with(keys.into_iter().collect()),
        Vec::new(),
        max_rows,
    );
    while room > 0
        && let Some(rows) = batches.try_next().await?
    {
        taken.push(rows.slice(0, rows.num_rows().min(room)));
        room -= rows.num_rows().min(room);
    }
    Ok(Some(concat_batches(&index.schema, &taken)?))
}
