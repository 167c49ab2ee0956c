//! Who does the heavy steps of a command: this process, or the machines of a cluster.

use async_trait::async_trait;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::prelude::DataFrame;
use serde::{Deserialize, Serialize};

use super::backlinks::SortJob;
use super::ingest::IngestJob;
use crate::dataset::{Destination, InputRecord, KeyRange, Written};
use crate::session::Engine;
use crate::storage::Location;
use crate::{Result, task};

#[async_trait]
pub trait Workers: Send + Sync {
    /// This process's own.
    fn engine(&self) -> &Engine;

    async fn capacity(&self) -> Result<Capacity>;

    async fn perform(&self, job: Job) -> Result<Outcome>;

    async fn execute(&self, query: DataFrame) -> Result<SendableRecordBatchStream>;

    /// The files are in the order of the query's rows.
    async fn write(&self, query: DataFrame, destination: Destination) -> Result<Written>;
}

#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    pub machines: usize,
    /// Of all machines together.
    pub threads: usize,
}

/// A step that needs nothing but the inputs and the dataset's files. Doing it twice does no harm.
#[derive(Clone, Serialize, Deserialize)]
pub enum Job {
    Ingest(Box<IngestJob>),
    Sort(Box<SortJob>),
    Merge(KeyRange, Destination),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    Read(InputRecord),
    /// The fault lies with the input, so others may fare better.
    Unreadable {
        cause: String,
        is_unknown_format: bool,
    },
    Written(Written),
}

impl Job {
    /// The input that it reads.
    pub fn location(&self) -> Option<&Location> {
        match self {
            Self::Ingest(job) => job.location(),
            _ => None,
        }
    }

    pub async fn perform(self, engine: &Engine) -> Result<Outcome> {
        match self {
            Self::Ingest(job) => job.perform(engine).await,
            Self::Sort(job) => job.perform(engine).await.map(Outcome::Written),
            Self::Merge(range, destination) => {
                let rows = range.merged(&destination.root(engine)?, engine.threads)?;
                destination.write(engine, rows).await.map(Outcome::Written)
            }
        }
    }
}

/// This process alone.
pub struct Local(pub Engine);

#[async_trait]
impl Workers for Local {
    fn engine(&self) -> &Engine {
        &self.0
    }

    async fn capacity(&self) -> Result<Capacity> {
        Ok(Capacity {
            machines: 1,
            threads: self.0.threads,
        })
    }

    async fn perform(&self, job: Job) -> Result<Outcome> {
        let engine = self.0.clone();
        task::spawn(async move { job.perform(&engine).await }).await
    }

    async fn execute(&self, query: DataFrame) -> Result<SendableRecordBatchStream> {
        Ok(query.execute_stream().await?)
    }

    async fn write(&self, query: DataFrame, destination: Destination) -> Result<Written> {
        destination
            .write(&self.0, query.execute_stream().await?)
            .await
    }
}
