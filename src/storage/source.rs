//! Opens an input for reading at any offset, and fingerprints it.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use futures::TryStreamExt;
use object_store::ObjectStoreExt;
use xxhash_rust::xxh3::Xxh3;

use super::remote::RemoteSource;
use super::s3::parse_key;
use super::{Input, Location, Object, Storage, UNSUPPORTED_KEY};
use crate::archive::ByteSource;
use crate::{Error, Result, task};

/// How much of each end of a file its fingerprint covers. Part of the dataset format.
pub const FINGERPRINT_BYTES: u64 = 64 << 10;

/// An input's identity: 128 bits of its name, size, and first and last bytes, in hexadecimal.
pub type Fingerprint = String;

/// An input whose bytes can be read from blocking threads.
#[derive(Clone)]
pub struct OpenInput {
    pub location: Location,
    pub source: Arc<dyn ByteSource>,
    pub fingerprint: Fingerprint,
}

/// How much of an input will be read, which matters where it is remote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Most of it, in order, so it is fetched ahead.
    Whole,
    /// A few records, so only what is asked for is fetched.
    Sparse,
}

impl Storage {
    pub async fn open(&self, location: &Location) -> Result<OpenInput> {
        self.open_listed(&Input::at(location.clone())).await
    }

    /// Knowing the size saves a round trip.
    pub async fn open_listed(&self, input: &Input) -> Result<OpenInput> {
        self.open_for(input, Access::Whole).await
    }

    pub async fn open_for(&self, input: &Input, access: Access) -> Result<OpenInput> {
        let location = &input.location;
        let failed = |error| Error::io(location, error);
        let source: Arc<dyn ByteSource> = match location {
            Location::Local(path) => Arc::new(FileSource::open(path).map_err(failed)?),
            // Its content is unknown, so only its name can say whether skipping it loses an input.
            Location::S3 { key, .. } if parse_key(key).is_none() && !input.looks_readable() => {
                return Err(Error::UnknownFormat {
                    location: location.to_string(),
                    cause: UNSUPPORTED_KEY.into(),
                });
            }
            _ => {
                let object = self.object(location)?;
                match RemoteSource::open(self, &object, input.size, access).await? {
                    Some(remote) => Arc::new(remote),
                    None => Arc::new(self.download(&object).await?),
                }
            }
        };
        let (name, bytes) = (location.file_name(), Arc::clone(&source));
        let fingerprint = task::spawn_blocking(move || fingerprint(&name, bytes.as_ref()))
            .await
            .map_err(failed)?;
        Ok(OpenInput {
            location: location.clone(),
            source,
            fingerprint,
        })
    }

    /// For servers that do not serve ranges.
    async fn download(&self, object: &Object) -> Result<FileSource> {
        let no_room = |error| Error::io(self.temp_dir.display(), error);
        let mut file = tempfile::tempfile_in(&self.temp_dir).map_err(no_room)?;
        let answer = object
            .store
            .get(&object.path)
            .await
            .map_err(|error| object.describe(error))?;
        let (mut body, mut size) = (answer.into_stream(), 0);
        while let Some(bytes) = body
            .try_next()
            .await
            .map_err(|error| object.describe(error))?
        {
            file.write_all(&bytes).map_err(no_room)?;
            size += bytes.len() as u64;
        }
        Ok(FileSource { file, size })
    }
}

fn fingerprint(name: &str, source: &dyn ByteSource) -> io::Result<Fingerprint> {
    let size = source.size();
    let length = size.min(FINGERPRINT_BYTES);
    let mut hasher = Xxh3::new();
    hasher.update(name.as_bytes());
    hasher.update(&size.to_le_bytes());
    let mut bytes = vec![0; length as usize];
    for offset in [0, size - length] {
        source.read_at(offset, &mut bytes)?;
        hasher.update(&bytes);
    }
    Ok(format!("{:032x}", hasher.digest128()))
}

struct FileSource {
    file: File,
    size: u64,
}

impl FileSource {
    fn open(path: &Path) -> io::Result<Self> {
        // Checked first, since opening a pipe would wait for its writer.
        let metadata = path.metadata()?;
        if metadata.is_dir() {
            path.read_dir()?;
        }
        if !metadata.is_file() {
            return Err(io::Error::other(
                "not a regular file; save a pipe's content to a file first",
            ));
        }
        Ok(Self {
            file: File::open(path)?,
            size: metadata.len(),
        })
    }
}

impl ByteSource for FileSource {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset)
    }
}
