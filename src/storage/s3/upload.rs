//! A multipart upload that does not keep its writer waiting to begin, and survives a lost last answer.

use std::fmt;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, TryFutureExt, TryStreamExt};
use object_store::aws::AmazonS3;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{
    Error, MultipartId, MultipartUpload, ObjectStoreExt, PutPayload, PutResult, Result, UploadPart,
};
use xxhash_rust::xxh3::Xxh3;

use super::unshare;
use crate::storage::network;

pub struct Upload {
    s3: AmazonS3,
    path: Path,
    id: Shared<BoxFuture<'static, Result<MultipartId, Arc<Error>>>>,
    /// Those that have arrived, each with its number.
    parts: Arc<Mutex<Vec<(usize, PartId)>>>,
    part_count: usize,
    size: u64,
    checksum: Xxh3,
}

impl Upload {
    pub fn begin(s3: &AmazonS3, path: &Path) -> Self {
        let (store, key) = (s3.clone(), path.clone());
        let create = async move { store.create_multipart(&key).await };
        Self {
            s3: s3.clone(),
            path: path.clone(),
            id: network::spawn(create).map_err(Arc::new).boxed().shared(),
            parts: Arc::default(),
            part_count: 0,
            size: 0,
            checksum: Xxh3::new(),
        }
    }

    /// `Some` if the object holds exactly what was sent.
    async fn read_back(&self) -> Option<PutResult> {
        let answer = self
            .s3
            .get(&self.path)
            .await
            .ok()
            .filter(|answer| answer.meta.size == self.size)?;
        let found = PutResult {
            e_tag: answer.meta.e_tag.clone(),
            version: answer.meta.version.clone(),
            extensions: Default::default(),
        };
        let (mut body, mut checksum) = (answer.into_stream(), Xxh3::new());
        while let Some(bytes) = body.try_next().await.ok()? {
            checksum.update(&bytes);
        }
        (checksum.digest128() == self.checksum.digest128()).then_some(found)
    }
}

impl fmt::Debug for Upload {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Upload({})", self.path)
    }
}

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        data.iter().for_each(|bytes| self.checksum.update(bytes));
        self.size += data.content_length() as u64;
        let number = self.part_count;
        self.part_count += 1;
        let (s3, path, id, parts) = (
            self.s3.clone(),
            self.path.clone(),
            self.id.clone(),
            Arc::clone(&self.parts),
        );
        Box::pin(async move {
            let part = s3
                .put_part(&path, &id.await.map_err(unshare)?, number, data)
                .await?;
            parts.lock().expect("never poisoned").push((number, part));
            Ok(())
        })
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let id = self.id.clone().await.map_err(unshare)?;
        let mut parts = std::mem::take(&mut *self.parts.lock().expect("never poisoned"));
        if parts.len() != self.part_count {
            return Err(Error::Generic {
                store: "S3",
                source: "a part of the upload is missing".into(),
            });
        }
        parts.sort_by_key(|(number, _)| *number);
        let parts = parts.into_iter().map(|(_, part)| part).collect();
        match self.s3.complete_multipart(&self.path, &id, parts).await {
            // Once an upload is complete its id is unknown, so a repeated request is refused.
            Err(error) => self.read_back().await.ok_or(error),
            completed => completed,
        }
    }

    async fn abort(&mut self) -> Result<()> {
        let id = self.id.clone().await.map_err(unshare)?;
        self.s3.abort_multipart(&self.path, &id).await
    }
}
