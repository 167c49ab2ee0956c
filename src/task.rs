//! Background tasks that end with their handle, so that dropping a query stops its work.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use tokio::sync::mpsc::Sender;

use crate::Result;

/// Starts `work` at once; awaiting the result passes its panic on.
pub fn spawn<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> impl Future<Output = T> + Send + 'static {
    join(SpawnedTask::spawn(work))
}

/// The same for work that waits on I/O or on other threads.
pub fn spawn_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> + Send + 'static {
    join(SpawnedTask::spawn_blocking(work))
}

/// The batches that `work` sends, and then its error if it fails. It runs one batch ahead of the reader.
pub fn produce<Work: Future<Output = Result<()>> + Send + 'static>(
    schema: SchemaRef,
    work: impl FnOnce(Outlet) -> Work,
) -> SendableRecordBatchStream {
    let mut stream = RecordBatchReceiverStreamBuilder::new(Arc::clone(&schema), 1);
    let (batches, errors) = (stream.tx(), stream.tx());
    let work = work(Outlet { schema, batches });
    stream.spawn(async move {
        if let Err(error) = work.await {
            errors.send(Err(error.into())).await.ok();
        }
        Ok(())
    });
    stream.build()
}

/// Where the work of [`produce`] sends its rows.
#[derive(Clone)]
pub struct Outlet {
    schema: SchemaRef,
    batches: Sender<datafusion::error::Result<RecordBatch>>,
}

impl Outlet {
    pub async fn send(&self, batch: RecordBatch) {
        // Without a reader, the task is about to be cancelled.
        self.batches.send(Ok(batch)).await.ok();
    }

    /// Sends columns under the names of the stream's schema.
    pub async fn send_columns(&self, columns: Vec<ArrayRef>) -> Result<()> {
        self.send(RecordBatch::try_new(Arc::clone(&self.schema), columns)?)
            .await;
        Ok(())
    }
}

async fn join<T: 'static>(task: SpawnedTask<T>) -> T {
    match task.join_unwind().await {
        Ok(value) => value,
        // Only a runtime that is shutting down cancels a task whose handle is alive.
        Err(_) => std::future::pending().await,
    }
}
