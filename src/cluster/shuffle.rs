//! Streams the files that tasks have written, from this machine's disk or from another executor.
//!
//! Ballista's own reader holds each remote file in memory whole, whatever the budget.

use std::collections::HashMap;
use std::fs::File;
use std::sync::{Arc, Mutex};

use ballista_core::client::BallistaClient;
use ballista_core::error::BallistaError;
use ballista_core::execution_plans::create_shuffle_path;
use ballista_core::execution_plans::sort_shuffle::{get_index_path, stream_sort_shuffle_partition};
use ballista_core::extension::BallistaConfigGrpcEndpoint;
use ballista_core::serde::scheduler::{PartitionId, PartitionLocation, ShuffleLayout};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::error::{DataFusionError, Result};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::address::watchful;
use super::protocol::MAX_MESSAGE_BYTES;

pub type Batches = BoxStream<'static, Result<RecordBatch>>;

/// What may be on its way for one piece.
const STREAM_WINDOW_BYTES: u32 = 2 << 20;
/// Pieces share a connection, and those that wait for their reader must not block the others.
const CONNECTION_WINDOW_BYTES: u32 = i32::MAX as u32;

/// The rows that one task wrote for one partition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub executor: String,
    host: String,
    port: u16,
    job: String,
    stage: usize,
    partition: usize,
    file: Option<u64>,
    /// Whether the file holds other partitions too.
    is_indexed: bool,
}

impl From<&PartitionLocation> for Piece {
    fn from(location: &PartitionLocation) -> Self {
        Self {
            executor: location.executor_meta.id.clone(),
            host: location.executor_meta.host.clone(),
            port: location.executor_meta.port,
            job: location.partition_id.job_id.to_string(),
            stage: location.partition_id.stage_id,
            partition: location.partition_id.partition_id,
            file: location.file_id,
            is_indexed: location.is_sort_shuffle,
        }
    }
}

impl Piece {
    /// The error on which the job is run again.
    fn lost(&self, cause: impl ToString) -> DataFusionError {
        BallistaError::FetchFailed(
            self.executor.clone(),
            self.stage,
            self.partition,
            cause.to_string(),
        )
        .into_datafusion()
    }

    fn open_below(&self, folder: &str) -> Result<Batches, BallistaError> {
        let path = create_shuffle_path(
            folder,
            &self.job.as_str().into(),
            self.stage,
            self.partition,
            self.file,
            self.is_indexed,
        )?;
        Ok(match self.is_indexed {
            true => stream_sort_shuffle_partition(&path, &get_index_path(&path), self.partition)?
                .boxed(),
            false => stream::iter(StreamReader::try_new_buffered(File::open(path)?, None)?)
                .err_into()
                .boxed(),
        })
    }
}

/// The error below all that DataFusion and Ballista have put around it, and it as one of Ballista's.
pub fn root_of(error: &DataFusionError) -> (&DataFusionError, Option<&BallistaError>) {
    let root = error.find_root();
    let DataFusionError::External(inner) = root else {
        return (root, None);
    };
    match inner.downcast_ref() {
        Some(BallistaError::DataFusionError(inner)) => root_of(inner),
        other => (root, other),
    }
}

pub fn is_lost(error: &DataFusionError) -> bool {
    matches!(root_of(error).1, Some(BallistaError::FetchFailed(..)))
}

#[derive(Default)]
pub struct Shuffles {
    /// This executor's id and folder.
    own: Option<(String, String)>,
    connections: Mutex<HashMap<String, BallistaClient>>,
}

impl Shuffles {
    pub fn of_executor(id: String, folder: String) -> Self {
        Self {
            own: Some((id, folder)),
            ..Self::default()
        }
    }

    /// The pieces end to end.
    pub fn read(self: &Arc<Self>, pieces: Vec<Piece>) -> Batches {
        let shuffles = Arc::clone(self);
        let open = move |piece| {
            let shuffles = Arc::clone(&shuffles);
            async move { shuffles.open(piece).await }
        };
        stream::iter(pieces).then(open).try_flatten().boxed()
    }

    pub async fn open(&self, piece: Piece) -> Result<Batches> {
        let batches = match &self.own {
            Some((id, folder)) if *id == piece.executor => piece.open_below(folder),
            _ => self.fetch(&piece).await,
        };
        let batches = batches.map_err(|error| piece.lost(error))?;
        Ok(batches.map_err(move |error| piece.lost(error)).boxed())
    }

    async fn fetch(&self, piece: &Piece) -> Result<Batches, BallistaError> {
        let id = PartitionId {
            job_id: piece.job.as_str().into(),
            stage_id: piece.stage,
            partition_id: piece.partition,
        };
        let layout = if piece.is_indexed {
            ShuffleLayout::Sort
        } else {
            ShuffleLayout::Passthrough
        };
        let mut connection = self.connection(piece).await?;
        Ok(connection
            .fetch_partition(&piece.executor, &id, piece.file, layout, false)
            .await?
            .boxed())
    }

    async fn connection(&self, piece: &Piece) -> Result<BallistaClient, BallistaError> {
        let connections = || self.connections.lock().expect("never poisoned");
        let known = connections().get(&piece.executor).cloned();
        if let Some(connection) = known {
            return Ok(connection);
        }
        let endpoint = BallistaConfigGrpcEndpoint::new(Arc::new(|endpoint| Ok(watchful(endpoint))));
        let (use_tls, attempts, pause_ms) = (false, 2, 100);
        let connection = BallistaClient::try_new(
            &piece.host,
            piece.port,
            MAX_MESSAGE_BYTES as usize,
            use_tls,
            Some(Arc::new(endpoint)),
            attempts,
            pause_ms,
            CONNECTION_WINDOW_BYTES,
            STREAM_WINDOW_BYTES,
        )
        .await?;
        connections().insert(piece.executor.clone(), connection.clone());
        Ok(connection)
    }
}
