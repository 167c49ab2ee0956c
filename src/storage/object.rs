//! One file or object, with the few calls that readers and writers need.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::buffered::BufWriter;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, UpdateVersion};
use tokio::io::AsyncWriteExt;
use url::Url;

use super::s3::{Bucket, IMMUTABLE_SCHEME};
use super::{Location, disk, failure};
use crate::{Error, Result, task};

const SMALL_BYTES: u64 = 1 << 20;

/// A location together with its store. It may also stand for a folder or prefix.
#[derive(Clone, Debug)]
pub struct Object {
    pub location: Location,
    pub path: Path,
    pub(super) store: Arc<dyn ObjectStore>,
    pub(super) bucket: Option<Arc<Bucket>>,
}

impl Object {
    /// The object at a slash-separated path of plain names below this one.
    pub fn join(&self, relative: &str) -> Self {
        Self {
            location: self.location.join(relative),
            path: relative.split('/').fold(self.path.clone(), Path::join),
            store: Arc::clone(&self.store),
            bucket: self.bucket.clone(),
        }
    }

    pub fn describe(&self, error: object_store::Error) -> Error {
        failure::describe(&self.location, &error)
    }

    /// The whole content and its version, or `None` if the object does not exist.
    pub async fn read(&self) -> Result<Option<(Bytes, UpdateVersion)>> {
        let read = async {
            let answer = self.store.get(&self.path).await?;
            let version = UpdateVersion {
                e_tag: answer.meta.e_tag.clone(),
                version: answer.meta.version.clone(),
            };
            Ok((answer.bytes().await?, version))
        };
        match read.await.map_err(|error| self.describe(error)) {
            Err(Error::NotFound { .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    pub async fn read_range(&self, range: Range<u64>) -> Result<Bytes> {
        // Handing a small read to another thread takes longer than the read.
        if let Location::Local(path) = &self.location
            && range.end - range.start <= SMALL_BYTES
        {
            return disk::read_range(path, range).map_err(|error| Error::io(&self.location, error));
        }
        self.store
            .get_range(&self.path, range)
            .await
            .map_err(|error| self.describe(error))
    }

    /// Creates or replaces the object in one step.
    pub async fn write(&self, content: Vec<u8>) -> Result<()> {
        let written = self.store.put(&self.path, content.into()).await;
        written.map(drop).map_err(|error| self.describe(error))
    }

    /// Makes these files below this folder outlive a power cut, as every object on S3 does.
    /// Fails if one of them is missing.
    pub async fn sync(&self, relative_paths: &[String]) -> Result<()> {
        let Location::Local(root) = self.location.clone() else {
            return Ok(());
        };
        let paths = relative_paths.to_vec();
        task::spawn_blocking(move || disk::sync(&root, &paths)).await
    }

    /// A writer whose content appears under this name only once it is shut down.
    pub fn writer(&self) -> BufWriter {
        // S3 wants parts of at least 5 MiB.
        let part_bytes = if matches!(self.location, Location::Local(_)) {
            1 << 20
        } else {
            8 << 20
        };
        BufWriter::with_capacity(Arc::clone(&self.store), self.path.clone(), part_bytes)
            .with_max_concurrency(3)
    }

    /// Shuts down what [`Self::writer`] gave.
    pub async fn complete(&self, writer: &mut BufWriter) -> Result<()> {
        let outcome = writer.shutdown().await;
        outcome.map_err(|error| match error.downcast::<object_store::Error>() {
            Ok(error) => self.describe(error),
            Err(error) => Error::io(&self.location, error),
        })?;
        if let Location::Local(path) = self.location.clone()
            && path.metadata().is_ok_and(|file| file.len() > SMALL_BYTES)
        {
            tokio::task::spawn_blocking(move || disk::start_write_back(&path));
        }
        Ok(())
    }

    /// The URL of the store through which DataFusion is to scan these files, which must never change.
    /// Each has its size, and they are read ahead in this order.
    pub fn prepare_scan(&self, files: Vec<(Path, u64)>) -> Url {
        let mut url = self.location.store_url();
        if let Some(bucket) = &self.bucket {
            bucket.announce_scan(files);
            url.set_scheme(IMMUTABLE_SCHEME)
                .expect("neither scheme is special");
        }
        url
    }

    /// Everything below this prefix, each with its path relative to it.
    pub async fn list(&self) -> Result<Vec<(String, ObjectMeta)>> {
        let relative = |meta: ObjectMeta| {
            let rest = &meta.location.as_ref()[self.path.as_ref().len()..];
            (rest.trim_start_matches('/').to_owned(), meta)
        };
        let listing = self.store.list(Some(&self.path)).map_ok(relative);
        listing
            .try_collect()
            .await
            .map_err(|error| self.describe(error))
    }

    /// Deletes objects below this prefix. Those that are already gone are no error.
    pub async fn delete_all(&self, relative_paths: &[String]) -> Result<()> {
        let paths: Vec<_> = relative_paths
            .iter()
            .map(|relative| Ok(self.join(relative).path))
            .collect();
        let mut outcomes = self
            .store
            .delete_stream(futures::stream::iter(paths).boxed());
        while let Some(outcome) = outcomes.next().await {
            match outcome {
                Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(self.describe(error)),
            }
        }
        Ok(())
    }
}
