//! A bucket as a store: `object_store`'s own, with sturdier uploads and with read-ahead for scans.

mod client;
mod connect;
mod credential_cache;
mod credentials;
mod listing;
mod options;
mod read_ahead;
mod region;
mod unfinished;
mod upload;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use object_store::aws::AmazonS3;
use object_store::client::HttpClient;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetRange, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

pub use connect::connect;
pub use listing::{Listing, parse_key};
pub use options::{BucketOptions, S3Access};
use read_ahead::ReadAhead;
use upload::Upload;

/// Under this scheme DataFusion finds a bucket whose objects are taken never to change, as holds for
/// a dataset's files. Only those are read ahead, so a user's file is never served from memory.
pub const IMMUTABLE_SCHEME: &str = "s3+immutable";

#[derive(Clone)]
pub struct Bucket {
    s3: AmazonS3,
    /// For requests that `object_store` does not offer. `None` without a key.
    signing: Option<Signing>,
    read_ahead: Arc<ReadAhead>,
    is_immutable: bool,
}

#[derive(Clone)]
struct Signing {
    client: HttpClient,
    region: String,
}

impl Bucket {
    /// The store for [`IMMUTABLE_SCHEME`].
    pub fn immutable(&self) -> Self {
        Self {
            is_immutable: true,
            ..self.clone()
        }
    }

    /// Like [`ObjectStore::list`], and also returns the keys that it omits because they cannot be read.
    pub async fn list_prefix(&self, prefix: &Path) -> Result<Listing> {
        listing::list_prefix(&self.s3, prefix).await
    }

    /// Says which files a scan is about to read, in order, each with its size.
    pub fn announce_scan(&self, files: Vec<(Path, u64)>) {
        self.read_ahead.announce(files);
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.s3, formatter)
    }
}

/// Leaves out the configuration, which holds credentials.
impl fmt::Debug for Bucket {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

#[async_trait]
impl ObjectStore for Bucket {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        self.s3.put_opts(path, payload, options).await
    }

    /// Neither we nor DataFusion give uploads tags or attributes.
    async fn put_multipart_opts(
        &self,
        path: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        Ok(Box::new(Upload::begin(&self.s3, path)))
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let (true, Some(GetRange::Bounded(range))) = (self.is_immutable, options.range.clone())
        else {
            return self.s3.get_opts(path, options).await;
        };
        let (bytes, meta) = self.read_ahead.read(path, range.clone()).await?;
        let payload = GetResultPayload::Stream(stream::iter([Ok(bytes)]).boxed());
        Ok(GetResult {
            payload,
            meta,
            range,
            attributes: Default::default(),
            extensions: Default::default(),
        })
    }

    async fn get_ranges(&self, path: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        if !self.is_immutable {
            return self.s3.get_ranges(path, ranges).await;
        }
        let mut parts = Vec::with_capacity(ranges.len());
        for range in ranges {
            parts.push(self.read_ahead.read(path, range.clone()).await?.0);
        }
        Ok(parts)
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.s3.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.s3.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.s3.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.s3.copy_opts(from, to, options).await
    }
}

/// The error of a request for which several waited.
fn unshare(error: Arc<object_store::Error>) -> object_store::Error {
    match error.as_ref() {
        object_store::Error::NotFound { path, .. } => object_store::Error::NotFound {
            path: path.clone(),
            source: error.into(),
        },
        _ => object_store::Error::Generic {
            store: "S3",
            source: error.into(),
        },
    }
}
