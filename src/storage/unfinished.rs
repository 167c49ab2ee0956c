//! Writes that killed processes left incomplete: staging files on disk, multipart uploads on S3.

use super::{Location, Object, disk};
use crate::{Error, Result, task};

/// An incomplete write, which no listing shows.
#[derive(Debug)]
pub struct UnfinishedWrite {
    /// The path that it would have created, relative to the listed directory.
    pub path: String,
    /// The upload id, or the suffix of the staging file.
    pub(super) id: String,
}

impl Object {
    /// Lists the incomplete writes below these subdirectories of this directory.
    pub async fn list_unfinished(&self, directories: &[String]) -> Vec<UnfinishedWrite> {
        if let Some(bucket) = &self.bucket {
            let mut uploads = bucket.list_unfinished(&self.path).await;
            uploads.retain(|upload| {
                let path = std::path::Path::new(&upload.path);
                directories.iter().any(|name| path.starts_with(name))
            });
            return uploads;
        }
        let Location::Local(root) = self.location.clone() else {
            return Vec::new();
        };
        let directories = directories.to_vec();
        let list = move || {
            let staged = directories
                .iter()
                .flat_map(|name| disk::list_staged_files(&root, name));
            Vec::from_iter(staged.map(|(path, id)| UnfinishedWrite { path, id }))
        };
        task::spawn_blocking(list).await
    }

    /// Discards writes that [`Self::list_unfinished`] returned.
    pub async fn discard_unfinished(&self, writes: &[UnfinishedWrite]) -> Result<()> {
        if let Some(bucket) = &self.bucket {
            let abort = async |write: &UnfinishedWrite| {
                let path = self.join(&write.path).path;
                bucket.abort_upload(&path, &write.id).await;
            };
            futures::future::join_all(writes.iter().map(abort)).await;
        }
        let Location::Local(root) = &self.location else {
            return Ok(());
        };
        for UnfinishedWrite { path, id } in writes {
            let staged = root.join(format!("{path}#{id}"));
            if let Err(error) = tokio::fs::remove_file(&staged).await
                && error.kind() != std::io::ErrorKind::NotFound
            {
                return Err(Error::io(staged.display(), error));
            }
        }
        Ok(())
    }
}
