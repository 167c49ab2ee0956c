//! Conditional writes: replace an object only if it is unchanged since it was read.

use bytes::Bytes;
use object_store::{PutMode, UpdateVersion};

use super::{Location, Object, disk};
use crate::{Error, Result, task};

/// The content of an object at one moment, which is the precondition of the next write.
#[derive(Clone, Debug)]
pub struct ObjectVersion {
    pub content: Bytes,
    version: UpdateVersion,
}

impl Object {
    /// Returns `None` if the object does not exist.
    pub async fn read_version(&self) -> Result<Option<ObjectVersion>> {
        let found = self.read().await?;
        Ok(found.map(|(content, version)| ObjectVersion { content, version }))
    }

    /// Atomically and durably writes `content` if the object is still at `expected`, or is absent
    /// when `expected` is `None`. Returns the new version, or `None` if the precondition failed.
    ///
    /// `content` must be unique to this call: finding it already stored counts as success, because
    /// a retried request conflicts with its own first attempt when the response was lost.
    pub async fn put_if_match(
        &self,
        expected: Option<&ObjectVersion>,
        content: Vec<u8>,
    ) -> Result<Option<ObjectVersion>> {
        let content = Bytes::from(content);
        if let Location::Local(path) = self.location.clone() {
            let expected = expected.map(|expected| expected.content.clone());
            let written = ObjectVersion {
                content: content.clone(),
                version: UpdateVersion {
                    e_tag: None,
                    version: None,
                },
            };
            let replace = move || disk::replace_if_equal(&path, expected.as_deref(), &content);
            let is_replaced = task::spawn_blocking(replace)
                .await
                .map_err(|error| Error::io(&self.location, error))?;
            return Ok(is_replaced.then_some(written));
        }
        let modes = expected.map_or(vec![PutMode::Create], ObjectVersion::list_update_modes);
        for mode in modes {
            if let Some(version) = self.put_with_mode(mode, content.clone()).await? {
                return Ok(Some(ObjectVersion { content, version }));
            }
            match (self.read_version().await?, expected) {
                (Some(found), _) if found.content == content => return Ok(Some(found)),
                (Some(found), Some(expected)) if found.content == expected.content => {}
                _ => return Ok(None),
            }
        }
        let cause =
            "the store rejects If-Match with the object's current ETag, both quoted and unquoted";
        Err(Error::invalid(&self.location, cause))
    }

    /// Tests whether the store enforces `If-None-Match` and `If-Match`, by writing to this object
    /// under preconditions that are false. The object is left in place for the next test.
    pub async fn enforces_preconditions(&self) -> Result<bool> {
        if matches!(self.location, Location::Local(_)) {
            return Ok(true);
        }
        let wrong_version = PutMode::Update(UpdateVersion {
            e_tag: Some(format!("\"{:032x}\"", 0)),
            version: None,
        });
        // The first round may create the object, which proves nothing.
        for _ in 0..2 {
            let content = || Bytes::from_static(b"Tests that this store enforces preconditions.\n");
            let written = futures::try_join!(
                self.put_with_mode(PutMode::Create, content()),
                self.put_with_mode(wrong_version.clone(), content()),
            )?;
            if matches!(written, (None, None)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns `None` if the precondition of `mode` failed.
    async fn put_with_mode(&self, mode: PutMode, content: Bytes) -> Result<Option<UpdateVersion>> {
        use object_store::Error::{AlreadyExists, Precondition};
        let put = self.store.put_opts(&self.path, content.into(), mode.into());
        match put.await {
            Ok(written) => Ok(Some(written.into())),
            Err(AlreadyExists { .. } | Precondition { .. }) => Ok(None),
            Err(error) => Err(self.describe(error)),
        }
    }
}

impl ObjectVersion {
    /// DigitalOcean Spaces and older Ceph return a quoted ETag, but match only the unquoted form.
    fn list_update_modes(&self) -> Vec<PutMode> {
        let e_tag = self.version.e_tag.as_deref();
        let unquoted = UpdateVersion {
            e_tag: e_tag.map(|e_tag| e_tag.trim_matches('"').to_owned()),
            ..self.version.clone()
        };
        vec![
            PutMode::Update(self.version.clone()),
            PutMode::Update(unquoted),
        ]
    }
}
