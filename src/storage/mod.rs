//! Where bytes live: local folders, S3 and HTTP(S), behind one set of calls.
//!
//! Every error that leaves this folder names the location and gives the cause in one line.

mod conditional;
mod disk;
mod failure;
mod listing;
mod location;
mod network;
mod object;
mod parquet_files;
mod path_escape;
mod path_list;
mod remote;
mod s3;
mod secrets;
mod source;
pub mod text;
mod unfinished;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use datafusion::execution::object_store::ObjectStoreRegistry;
use object_store::http::HttpBuilder;
use object_store::local::LocalFileSystem;
use object_store::{ObjectStore, path::Path};
use url::{Position, Url};

pub use conditional::ObjectVersion;
pub use disk::open_locked;
pub use listing::Input;
pub use location::Location;
pub use network::NetworkOptions;
pub use object::Object;
pub use path_escape::escape_path;
pub use s3::{BucketOptions, S3Access};
pub use secrets::{redact_location, redact_urls};
pub use source::{Access, Fingerprint, OpenInput};
pub use unfinished::UnfinishedWrite;

use crate::{Error, Result};
use network::{Network, Service};
use s3::Bucket;

/// The folder that marks a dataset and holds its own records.
pub const DATASET_MARKER: &str = "_warcgraph";

const UNSUPPORTED_KEY: &str = "a key with an empty, '.' or '..' segment or a control character is not supported; \
    copy the object to another key";

/// Opens stores on first use and keeps them, for our own reads and for DataFusion's.
#[derive(Debug)]
pub struct Storage {
    access: S3Access,
    bucket_options: BucketOptions,
    /// What relative paths in a list count from.
    base: Option<Location>,
    temp_dir: std::path::PathBuf,
    threads: usize,
    network: Arc<Network>,
    stores: Mutex<HashMap<String, Arc<dyn ObjectStore>>>,
    buckets: Mutex<HashMap<String, Arc<Bucket>>>,
    /// Has one more owner for each remote input that is open.
    open_inputs: Arc<()>,
}

impl Storage {
    /// `threads` decides how much is read ahead.
    pub fn new(
        access: S3Access,
        network: NetworkOptions,
        base: Option<Location>,
        temp_dir: std::path::PathBuf,
        threads: usize,
    ) -> Self {
        Self {
            access,
            bucket_options: BucketOptions::default(),
            base,
            temp_dir,
            threads,
            network: Network::new(network),
            stores: Mutex::default(),
            buckets: Mutex::default(),
            open_inputs: Arc::default(),
        }
    }

    pub fn with_bucket_options(self, bucket_options: BucketOptions) -> Self {
        Self {
            bucket_options,
            ..self
        }
    }

    /// A handle on the file, object or prefix at `location`.
    pub fn object(&self, location: &Location) -> Result<Object> {
        let unusable = |error| Error::invalid(location, error);
        let (store, path) = match location {
            Location::Local(path) => (
                self.store(&location.store_url())?,
                Path::from_absolute_path(path).map_err(unusable)?,
            ),
            Location::S3 { key, .. } => (
                self.store(&location.store_url())?,
                s3::parse_key(key).ok_or_else(|| Error::invalid(location, UNSUPPORTED_KEY))?,
            ),
            // A store of its own keeps the URL as given, with its query and its escapes.
            Location::Web(url) => (self.web_store(url)?, Path::default()),
        };
        let bucket = match location {
            Location::S3 { .. } => Some(self.bucket(&location.store_url())?),
            _ => None,
        };
        Ok(Object {
            location: location.clone(),
            path,
            store,
            bucket,
        })
    }

    fn bucket(&self, url: &Url) -> Result<Arc<Bucket>> {
        let name = format!("s3://{}", url.authority());
        // DataFusion's URLs have not been checked for a password.
        Location::parse(&name)?;
        let mut buckets = self.buckets.lock().expect("never poisoned");
        if let Some(bucket) = buckets.get(&name) {
            return Ok(Arc::clone(bucket));
        }
        let bucket = Arc::new(s3::connect(
            url.authority(),
            self.access,
            &self.bucket_options,
            &self.network,
            self.threads,
        )?);
        buckets.insert(name, Arc::clone(&bucket));
        Ok(bucket)
    }

    fn store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        let mut stores = self.stores.lock().expect("never poisoned");
        let root = root_of(url);
        if let Some(store) = stores.get(root) {
            return Ok(Arc::clone(store));
        }
        let store: Arc<dyn ObjectStore> = match url.scheme() {
            "file" => Arc::new(LocalFileSystem::new().with_automatic_cleanup(true)),
            "s3" | "s3a" => self.bucket(url)?,
            s3::IMMUTABLE_SCHEME => Arc::new(self.bucket(url)?.immutable()),
            "http" | "https" => self.web_store(url)?,
            _ => {
                return Err(Error::invalid(
                    redact_location(url.as_str()),
                    location::KNOWN_SCHEMES,
                ));
            }
        };
        stores.insert(root.to_owned(), Arc::clone(&store));
        Ok(store)
    }

    fn web_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        let store = HttpBuilder::new()
            .with_url(url.as_str())
            .with_retry(network::resumption())
            .with_http_connector(self.network.connector(Service::Web))
            .build();
        let location = Location::Web(url.clone());
        Ok(Arc::new(
            store.map_err(|error| failure::describe(&location, &error))?,
        ))
    }
}

fn root_of(url: &Url) -> &str {
    &url[..Position::BeforePath]
}

impl ObjectStoreRegistry for Storage {
    fn register_store(
        &self,
        url: &Url,
        store: Arc<dyn ObjectStore>,
    ) -> Option<Arc<dyn ObjectStore>> {
        let mut stores = self.stores.lock().expect("never poisoned");
        stores.insert(root_of(url).to_owned(), store)
    }

    fn get_store(&self, url: &Url) -> datafusion::error::Result<Arc<dyn ObjectStore>> {
        let mut root = url.clone();
        root.set_path("");
        Ok(self.store(&root)?)
    }
}
