//! "Who links to this?", for a URL, host or domain as people type it.

use std::num::NonZeroU32;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::compute::kernels::cmp::neq;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::memory_pool::MemoryPool;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt, future};

use super::hops;
use crate::dataset::{Backlinks, KeyColumn, Selection, Snapshot};
use crate::urls::{self, Typed, UrlSpelling};
use crate::{Error, Result};

/// What the links point to.
#[derive(Clone, Debug)]
pub enum Subject {
    /// Without a scheme it stands for both http and https, and for that very name in an edge list.
    Url(String),
    /// Any page of just this host.
    Host(String),
    /// A host stands for its domain.
    Domain(String),
}

/// A question to `backlinks`.
#[derive(Clone, Debug)]
pub struct BacklinkQuery {
    /// What the links point to.
    pub subject: Subject,
    /// Only links from another domain.
    pub external: bool,
    /// Every page within so many links of the subject, once, in order of the added column `distance`.
    /// `target` is then the subject's page that it leads to, and `via` the next page on the way
    /// there, if there is one between. `external` hides pages but still leads through them.
    pub hops: Option<NonZeroU32>,
    /// A redirect costs no hop. Without `hops`, this means one hop.
    pub follow_redirects: bool,
}

impl BacklinkQuery {
    fn is_traversal(&self) -> bool {
        self.hops.is_some() || self.follow_redirects
    }
}

impl From<Subject> for BacklinkQuery {
    /// All of its direct backlinks.
    fn from(subject: Subject) -> Self {
        Self {
            subject,
            external: false,
            hops: None,
            follow_redirects: false,
        }
    }
}

impl Subject {
    pub(super) fn selection(&self, spelling: UrlSpelling) -> Result<Selection> {
        let host = |text: &str| {
            urls::typed_host(text).ok_or_else(|| Error::Usage(format!("'{text}' is no host name")))
        };
        Ok(match self {
            Self::Url(text) => Selection::new(KeyColumn::Target, spellings(text, spelling).0),
            Self::Host(text) => Selection::new(KeyColumn::Host, [host(text)?]),
            // As typed too, since it may have been a domain under the list that the dataset was built with.
            Self::Domain(text) => Selection::new(
                KeyColumn::Domain,
                [urls::domain(&host(text)?).to_owned(), host(text)?],
            ),
        })
    }
}

/// The targets that `text` means, and those that it nearly means.
pub fn spellings(text: &str, spelling: UrlSpelling) -> (Vec<String>, Vec<String>) {
    let typed = Typed::new(text);
    let mut meant = vec![text.trim().to_owned()];
    if !typed.had_scheme {
        meant.extend(
            typed
                .url
                .strip_prefix("https:")
                .map(|rest| format!("http:{rest}")),
        );
    }
    meant.push(typed.url);
    let spelled = |urls: Vec<String>| -> Vec<String> {
        urls.iter().map(|url| spelling.apply(url).into()).collect()
    };
    let (meant, mut near) = (spelled(meant), spelled(typed.near));
    near.retain(|url| !meant.contains(url));
    (meant, near)
}

/// Answers from one snapshot of a dataset.
pub struct Lookups {
    table: Backlinks,
    spelling: UrlSpelling,
    pool: Arc<dyn MemoryPool>,
}

impl Lookups {
    pub fn new(snapshot: &Snapshot, pool: &Arc<dyn MemoryPool>) -> Result<Self> {
        Ok(Self {
            table: snapshot.backlinks()?,
            spelling: snapshot.settings().urls,
            pool: Arc::clone(pool),
        })
    }

    /// Validates `query` and returns the schema of its rows, without reading any.
    pub fn resolve_schema(&self, query: &BacklinkQuery) -> Result<SchemaRef> {
        query.subject.selection(self.spelling)?;
        Ok(if query.is_traversal() {
            hops::build_schema(&self.table)
        } else {
            self.table.schema()
        })
    }

    /// No batch is empty.
    pub fn backlinks(&self, query: &BacklinkQuery) -> Result<SendableRecordBatchStream> {
        let subject = query.subject.selection(self.spelling)?;
        let (schema, rows) = if query.is_traversal() {
            let rows = hops::walk(&self.table, subject, query, &self.pool);
            (rows.schema(), rows.err_into().boxed())
        } else {
            let schema = self.table.schema();
            let rows = self
                .table
                .read(Some(Arc::new(subject)), 0..schema.fields().len());
            (schema, rows)
        };
        let external = query.external;
        let rows = rows
            .map(move |batch| {
                if external {
                    only_external(&batch?)
                } else {
                    batch
                }
            })
            .try_filter(|batch| future::ready(batch.num_rows() > 0));
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            schema,
            rows.err_into().fuse(),
        )))
    }

    /// Other spellings of a URL (http or https, www., a closing slash) that have backlinks of their own.
    pub async fn near_spellings(&self, url: &str) -> Result<Vec<String>> {
        let near = spellings(url, self.spelling).1;
        Ok(self.table.having_rows(near).await?.into_iter().collect())
    }
}

/// A name without a domain shares it with no other.
fn only_external(batch: &RecordBatch) -> Result<RecordBatch> {
    let differs = neq(&batch["source_domain"], &batch["target_domain"])?;
    Ok(filter_record_batch(
        batch,
        &differs
            .iter()
            .map(|differs| differs.or(Some(true)))
            .collect(),
    )?)
}
