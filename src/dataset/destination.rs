//! A folder of a dataset that any process can be told to write rows to.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::sort_order::SortOrder;
use super::stored_types::{cast_batch, to_stored_schema};
use super::{BACKLINKS, Snapshot, TableWriter, Written, layout};
use crate::Result;
use crate::session::Engine;
use crate::storage::Object;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Destination {
    root: String,
    pub folder: String,
    /// The `ORDER BY` list by which the rows arrive sorted.
    order_by: Option<String>,
}

impl Destination {
    pub(super) fn of_table(root: &Object, table: &str) -> Self {
        Self {
            root: root.location.address(),
            folder: table.into(),
            order_by: None,
        }
    }

    /// For sorted rows of `backlinks` that are yet to be merged.
    pub fn of_runs(root: &Object) -> Self {
        Self::of_table(root, &format!("{}/{BACKLINKS}", layout::work()))
    }

    /// Makes the files declare `order_by`, a model's `order by` header, where it holds. It sorts nothing.
    pub fn with_sort_order(self, order_by: Option<&str>) -> Self {
        Self {
            order_by: order_by.map(Into::into),
            ..self
        }
    }

    pub fn root(&self, engine: &Engine) -> Result<Object> {
        Snapshot::root_at(&engine.services.storage, &self.root)
    }

    /// The files have fresh names, and count for nothing until a transaction adopts them.
    /// Columns are cast to their stored types.
    pub async fn write(
        &self,
        engine: &Engine,
        mut rows: SendableRecordBatchStream,
    ) -> Result<Written> {
        // Plans for parts of one table can differ in what they prove to be free of NULL.
        let given = rows.schema();
        let fields = given
            .fields()
            .iter()
            .map(|field| field.as_ref().clone().with_nullable(true));
        let schema = to_stored_schema(&Schema::new(fields.collect::<Vec<_>>()), &self.folder)?;
        let (folder, id) = (self.folder.clone(), layout::new_id());
        let mut writer = TableWriter::new(
            &self.root(engine)?,
            folder,
            &id,
            0,
            Arc::clone(&schema),
            engine.threads,
        )?;
        if let Some(order_by) = &self.order_by {
            writer = writer.with_sort_order(SortOrder::parse(order_by, &schema)?)?;
        }
        while let Some(batch) = rows.try_next().await? {
            engine.services.progress.advance(batch.num_rows() as u64);
            writer.write(cast_batch(&batch, &schema)?).await?;
        }
        writer.finish(false).await
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::AsArray;
    use datafusion::arrow::datatypes::TimestampMicrosecondType;
    use datafusion::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

    use super::*;
    use crate::Options;
    use crate::dataset::head::decode_schema;

    #[tokio::test]
    async fn write_stores_seconds_as_microsecond_timestamps() {
        let directory = tempfile::TempDir::new().unwrap();
        let engine = Engine::new(Options::default()).unwrap();
        let location = directory.path().to_str().unwrap();
        let root = Snapshot::root_at(&engine.services.storage, location).unwrap();
        let context = engine.new_context();
        let query = context.sql("select to_timestamp_seconds(7) as time").await;
        let rows = query.unwrap().execute_stream().await.unwrap();

        let destination = Destination::of_table(&root, "times");
        let written = destination.write(&engine, rows).await.unwrap();

        let file = std::fs::File::open(directory.path().join(&written.files[0].path)).unwrap();
        let reader = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
        let batch = reader.build().unwrap().next().unwrap().unwrap();
        assert_eq!(batch.schema(), decode_schema(&written.schema).unwrap());
        let times = batch["time"].as_primitive::<TimestampMicrosecondType>();
        assert_eq!(times.values(), &[7_000_000]);
    }
}
