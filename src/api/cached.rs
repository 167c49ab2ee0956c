//! Reads that start from the session's cached snapshot.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt, future, stream};

use super::Session;
use crate::query::{
    self, BacklinkQuery, Coverage, Fetched, Get, Lookups, Ranking, Search, TopTrends,
};
use crate::{Error, Result};

/// The reads of a [`Session`], without the manifest read that each of them starts with there.
///
/// It answers from the snapshot that the session last read, which saves one request on S3 directly
/// after [`Session::attach`] or [`Session::refresh`]. If a writer has deleted that snapshot's files
/// before the first row, the read restarts on the latest snapshot.
#[derive(Clone, Copy)]
pub struct CachedReader<'a> {
    pub(super) session: &'a Session,
}

impl CachedReader<'_> {
    /// See [`Session::sql`].
    pub async fn sql(self, statement: &str) -> Result<SendableRecordBatchStream> {
        let session = self.session;
        let execute = || async move {
            let query = session.context.sql(statement).await?;
            prefetch_first_batch(session.workers.execute(query).await?).await
        };
        session.retry_on_snapshot_change(execute).await
    }

    /// See [`Session::table_schema`].
    pub async fn table_schema(self, name: &str) -> Result<SchemaRef> {
        let session = self.session;
        let read_schema =
            || async move { Ok(session.context.table_provider(name).await?.schema()) };
        session.retry_on_snapshot_change(read_schema).await
    }

    /// See [`Session::backlinks`].
    pub fn backlinks(self, query: &BacklinkQuery) -> Result<SendableRecordBatchStream> {
        self.stream_backlinks_after(future::ok(()), query)
    }

    /// The lookup starts when the stream is first polled and `preparation` has succeeded.
    pub(super) fn stream_backlinks_after(
        self,
        preparation: impl Future<Output = Result<()>> + Send + 'static,
        query: &BacklinkQuery,
    ) -> Result<SendableRecordBatchStream> {
        let dataset = self.session.attached()?.clone();
        let pool = Arc::clone(&self.session.engine.runtime().memory_pool);
        let schema = Lookups::new(&dataset.cached_snapshot(), &pool)?.resolve_schema(query)?;
        let declared_schema = Arc::clone(&schema);
        let query = query.clone();
        let rows = async move {
            preparation.await?;
            let rows = dataset
                .retry_on_snapshot_change(|snapshot| {
                    let rows = Lookups::new(&snapshot, &pool)
                        .and_then(|lookups| lookups.backlinks(&query));
                    async move { prefetch_first_batch(rows?).await }
                })
                .await?;
            if rows.schema().fields() != declared_schema.fields() {
                return Err(Error::invalid(
                    &dataset.cached_snapshot().root().location,
                    "a writer has changed the schema of backlinks; repeat the lookup",
                ));
            }
            Ok(rows)
        };
        let rows = stream::once(rows)
            .err_into::<DataFusionError>()
            .try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, rows)))
    }

    /// See [`Session::near_spellings`].
    pub async fn near_spellings(self, url: &str) -> Result<Vec<String>> {
        let pool = &self.session.engine.runtime().memory_pool;
        let dataset = self.session.attached()?;
        dataset
            .retry_on_snapshot_change(|snapshot| async move {
                Lookups::new(&snapshot, pool)?.near_spellings(url).await
            })
            .await
    }

    /// See [`Session::search`].
    pub async fn search(self, search: &Search) -> Result<RecordBatch> {
        let dataset = self.session.attached()?;
        dataset
            .retry_on_snapshot_change(|snapshot| async move {
                query::search(&self.session.engine, &snapshot, search).await
            })
            .await
    }

    /// See [`Session::get`].
    pub async fn get(self, request: &Get) -> Result<Fetched> {
        let dataset = self.session.attached()?;
        dataset
            .retry_on_snapshot_change(|snapshot| async move {
                query::get(&self.session.engine, &snapshot, request).await
            })
            .await
    }

    /// See [`Session::top_trends`].
    pub async fn top_trends(self, ranking: Ranking, count: usize) -> Result<TopTrends> {
        let dataset = self.session.attached()?;
        dataset
            .retry_on_snapshot_change(|snapshot| async move {
                query::top_trends(&self.session.context, &snapshot, ranking, count).await
            })
            .await
    }

    /// See [`Session::view_coverage`].
    pub async fn view_coverage(self) -> Result<Coverage> {
        let dataset = self.session.attached()?;
        dataset
            .retry_on_snapshot_change(|snapshot| async move {
                query::coverage(&self.session.context, &snapshot).await
            })
            .await
    }
}

/// Returns an error that precedes the first batch, while a restart cannot yet mix two snapshots.
async fn prefetch_first_batch(
    mut rows: SendableRecordBatchStream,
) -> Result<SendableRecordBatchStream> {
    let schema = rows.schema();
    let first = rows.try_next().await?;
    let rest = first.is_some().then_some(rows);
    let batches = stream::iter(first.map(Ok)).chain(stream::iter(rest).flatten());
    Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
}
