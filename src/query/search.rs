//! Pages that hold all of some words, by the index of words and the links that point to them.
//!
//! A page's text score is BM25 over its words, in which an anchor with the word counts as a damped
//! number of occurrences. The best pages by that are then weighed by their referring domains.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Float64Array, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{concat_batches, take};
use datafusion::arrow::datatypes::{Float64Type, Int32Type, Int64Type};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use foldhash::{HashMap, HashMapExt};
use futures::TryStreamExt;

use super::{BacklinkQuery, Lookups, Subject};
use crate::dataset::{Keyed, SEARCH_PAGES, Snapshot, WORD_INDEX, WORD_TOTALS};
use crate::functions::kernels::short_key;
use crate::session::Engine;
use crate::tables::columns::{named_batch, texts};
use crate::{Error, Result, html};

/// BM25's usual constants.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;
/// n anchors count as this times ln(1 + n) occurrences.
const ANCHOR_WEIGHT: f64 = 3.0;
/// The score is multiplied by 1 + this times ln(1 + referring domains).
const DOMAIN_WEIGHT: f64 = 0.25;
const MIN_CANDIDATES: usize = 100;
const CANDIDATES_PER_RESULT: usize = 5;
/// A key and a score in a hash table that may have just doubled.
const ENTRY_BYTES: usize = 64;

type Key = [u8; 12];

/// A question to the index of words.
#[derive(Clone, Debug)]
pub struct Search {
    /// Cut into words as pages are.
    pub text: String,
    /// Only pages that link there.
    pub links_to: Option<Subject>,
    /// The most pages to give.
    pub limit: usize,
}

/// The best first, with the columns `score`, `title`, `url`, `backlinks` and `referring_domains`.
pub async fn search(engine: &Engine, snapshot: &Snapshot, query: &Search) -> Result<RecordBatch> {
    let (progress, mut words) = (&engine.services.progress, BTreeSet::new());
    html::words(&query.text, |word| _ = words.insert(word.into_owned()));
    if words.is_empty() {
        return Err(Error::Usage(
            "give at least one word that holds a letter".into(),
        ));
    }
    for term in query
        .text
        .split_whitespace()
        .filter(|term| !term.contains(char::is_alphabetic))
    {
        progress.notice(&format!("ignored, as it holds no letter: {term}"));
    }
    if let count @ 1.. = snapshot.inputs_lacking_words() {
        progress.notice(&format!(
            "{count} input(s) have no words yet, as they could not be read again; name their present place to warcgraph build"
        ));
    }
    let table = |name| snapshot.keyed(name).ok_or_else(|| snapshot.lacks(name))?;
    let (index, pages) = (table(WORD_INDEX)?, table(SEARCH_PAGES)?);
    let totals: Vec<RecordBatch> = table(WORD_TOTALS)?
        .rows_with(["all".into()].into())
        .try_collect()
        .await?;
    let mean_length = totals
        .iter()
        .find(|batch| batch.num_rows() > 0)
        .map_or(1.0, |batch| {
            batch["mean_page_length"]
                .as_primitive::<Float64Type>()
                .value(0)
        });
    let pool = Arc::clone(&engine.runtime().memory_pool);
    let mut scores = Scores {
        of: None,
        held: MemoryConsumer::new("search").register(&pool),
    };
    if let Some(subject) = query.links_to.clone() {
        scores
            .start_from_sources(&Lookups::new(snapshot, &pool)?, subject)
            .await?;
    }
    for word in words {
        scores
            .require(&index, word, pages.rows, mean_length)
            .await?;
    }
    let candidates = scores.best(
        query
            .limit
            .saturating_mul(CANDIDATES_PER_RESULT)
            .max(MIN_CANDIDATES),
    );
    ranked(&pages, &candidates, query.limit).await
}

struct Scores {
    /// The pages that have met all conditions so far; `None` before the first.
    of: Option<HashMap<Key, f64>>,
    held: MemoryReservation,
}

impl Scores {
    async fn start_from_sources(&mut self, lookups: &Lookups, subject: Subject) -> Result<()> {
        let mut rows = lookups.backlinks(&BacklinkQuery::from(subject))?;
        let sources = self.of.insert(HashMap::default());
        while let Some(batch) = rows.try_next().await? {
            sources.extend(texts(&batch["source"]).map(|source| (key(&short_key(source)), 0.0)));
            reserve(&self.held, sources.len())?;
        }
        Ok(())
    }

    async fn require(
        &mut self,
        index: &Keyed,
        word: String,
        all_pages: u64,
        mean_length: f64,
    ) -> Result<()> {
        let (mut rows, mut found, mut matches) = (
            index.rows_with([word].into()),
            HashMap::<Key, f64>::with_capacity(self.of.as_ref().map_or(0, HashMap::len)),
            0.0,
        );
        while let Some(batch) = rows.try_next().await? {
            let [counts, lengths, anchors] = ["count", "page_length", "anchors"]
                .map(|name| batch[name].as_primitive::<Int32Type>());
            for (row, page) in texts(&batch["page"]).map(key).enumerate() {
                if self
                    .of
                    .as_ref()
                    .is_none_or(|known| known.contains_key(&page))
                {
                    let [count, length, anchors] =
                        [counts, lengths, anchors].map(|column| f64::from(column.value(row)));
                    let frequency = count
                        / (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length / mean_length)
                        + if anchors > 0.0 {
                            ANCHOR_WEIGHT * anchors.ln_1p()
                        } else {
                            0.0
                        };
                    found.insert(
                        page,
                        frequency * (SATURATION + 1.0) / (frequency + SATURATION),
                    );
                }
            }
            matches += batch.num_rows() as f64;
            reserve(
                &self.held,
                found.len() + self.of.as_ref().map_or(0, HashMap::len),
            )?;
        }
        let rarity = ((all_pages as f64 - matches + 0.5) / (matches + 0.5)).ln_1p();
        for (page, score) in &mut found {
            *score = *score * rarity + self.of.as_ref().map_or(0.0, |known| known[page]);
        }
        self.of = Some(found);
        Ok(())
    }

    fn best(self, count: usize) -> HashMap<Key, f64> {
        let mut scores: Vec<(Key, f64)> = self.of.unwrap_or_default().into_iter().collect();
        if scores.len() > count {
            scores.select_nth_unstable_by(count, |left, right| {
                right.1.total_cmp(&left.1).then(left.0.cmp(&right.0))
            });
            scores.truncate(count);
        }
        scores.into_iter().collect()
    }
}

fn key(page: &str) -> Key {
    page.as_bytes().try_into().unwrap_or_default()
}

fn reserve(held: &MemoryReservation, entries: usize) -> Result<()> {
    let advice =
        "the pages that match do not fit the memory; raise --memory, or search for rarer words";
    held.try_resize(entries * ENTRY_BYTES)
        .map_err(|_| Error::OutOfMemory(advice.into()))
}

async fn ranked(
    pages: &Keyed,
    candidates: &HashMap<Key, f64>,
    limit: usize,
) -> Result<RecordBatch> {
    let keys: HashSet<String> = candidates
        .keys()
        .map(|key| String::from_utf8_lossy(key).into())
        .collect();
    let batches: Vec<RecordBatch> = pages.rows_with(keys).try_collect().await?;
    let found = concat_batches(&pages.schema, &batches)?;
    let domains = found["referring_domains"]
        .as_primitive::<Int64Type>()
        .values();
    let weighed = |(page, &domains): (&str, &i64)| {
        candidates[&key(page)] * (1.0 + DOMAIN_WEIGHT * (domains as f64).ln_1p())
    };
    let scores: Vec<f64> = texts(&found["page"]).zip(domains).map(weighed).collect();
    let urls = found["url"].as_string_view();
    let mut order: Vec<usize> = (0..scores.len()).collect();
    order.sort_by(|&left, &right| {
        scores[right]
            .total_cmp(&scores[left])
            .then(urls.value(left).cmp(urls.value(right)))
    });
    order.truncate(limit);

    let rounded: ArrayRef = Arc::new(Float64Array::from_iter_values(
        order.iter().map(|&row| (scores[row] * 1e3).round() / 1e3),
    ));
    let rows = UInt32Array::from_iter_values(order.iter().map(|&row| row as u32));
    let mut columns = vec![("score", rounded)];
    for name in ["title", "url", "backlinks", "referring_domains"] {
        columns.push((name, take(&found[name], &rows, None)?));
    }
    Ok(named_batch(columns, rows.len()))
}
