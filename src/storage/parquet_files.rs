//! How DataFusion opens a dataset's Parquet files on disk.
//!
//! A small file comes in one read: the stock reader makes several, each on another thread, which
//! takes longer than decoding it. A file of the wrong size is refused, as that reader would panic.

use std::sync::Arc;

use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::ParquetFileReaderFactory;
use datafusion::datasource::physical_plan::parquet::DefaultParquetFileReaderFactory;
use datafusion::error::Result;
use datafusion::parquet::arrow::async_reader::AsyncFileReader;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::FutureExt;
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use super::{Location, Object, disk};
use crate::Error;

const SMALL_BYTES: u64 = 256 << 10;

impl Object {
    /// For the Parquet files below this folder. `None` where the stock reader serves as well.
    pub fn parquet_readers(&self) -> Option<Arc<dyn ParquetFileReaderFactory>> {
        matches!(self.location, Location::Local(_)).then(|| {
            Arc::new(DiskReaders {
                disk: LocalFileSystem::new(),
                store: Arc::clone(&self.store),
            }) as _
        })
    }
}

#[derive(Debug)]
struct DiskReaders {
    disk: LocalFileSystem,
    store: Arc<dyn ObjectStore>,
}

impl ParquetFileReaderFactory for DiskReaders {
    fn create_reader(
        &self,
        partition: usize,
        file: PartitionedFile,
        footer_bytes: Option<usize>,
        metrics: &ExecutionPlanMetricsSet,
    ) -> Result<Box<dyn AsyncFileReader + Send>> {
        let ObjectMeta { location, size, .. } = &file.object_meta;
        let path = self.disk.path_to_filesystem(location)?;
        let failed = |error| Error::io(path.display(), error);
        let found = path.metadata().map_err(failed)?.len();
        if found != *size {
            let cause = format!(
                "has {found} bytes, and was written with {size}; see: warcgraph status DATASET --verify"
            );
            return Err(Error::invalid(path.display(), cause).into());
        }
        let mut store = Arc::clone(&self.store);
        if *size <= SMALL_BYTES {
            let bytes = disk::read_range(&path, 0..*size).map_err(failed)?;
            store = Arc::new(InMemory::new());
            store
                .put(location, bytes.into())
                .now_or_never()
                .expect("waits for nothing")?;
        }
        DefaultParquetFileReaderFactory::new(store).create_reader(
            partition,
            file,
            footer_bytes,
            metrics,
        )
    }
}
