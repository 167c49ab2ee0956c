//! Decides which captures a subset has. That is done once, as a condition need not be repeatable.

use datafusion::execution::SendableRecordBatchStream;
use datafusion::prelude::{DataFrame, ParquetReadOptions, SessionContext};
use futures::TryStreamExt;
use tempfile::TempDir;

use super::Subset;
use crate::dataset::{Snapshot, TableWriter};
use crate::models::Catalog;
use crate::progress::Stage;
use crate::session::{Engine, only_queries};
use crate::storage::Location;
use crate::{Error, Result};

const TABLE: &str = "\"subset choice\"";

pub struct Choice {
    pub captures: u64,
    /// Those that were taken only for a revisit's sake.
    pub originals: u64,
    context: SessionContext,
    _folder: TempDir,
}

impl Choice {
    pub async fn make(engine: &Engine, source: &Snapshot, request: &Subset) -> Result<Self> {
        engine
            .services
            .progress
            .begin(Stage::Storing("the subset".into()), 0);
        let context = engine.new_context();
        Catalog::install(&context, source.clone())?;
        let folder = TempDir::new_in(&engine.temp_dir)
            .map_err(|error| Error::io(engine.temp_dir.display(), error))?;
        let spool = async |name: &str, query: DataFrame| {
            let path = folder.path().join(format!("{name}.parquet"));
            let file = engine
                .services
                .storage
                .object(&Location::parse(&path.to_string_lossy())?)?;
            let mut rows = query.execute_stream().await?;
            let mut writer = TableWriter::single_file(&file, rows.schema(), engine.threads)?;
            while let Some(batch) = rows.try_next().await? {
                writer.write(batch).await?;
            }
            let count: u64 = writer
                .finish(true)
                .await?
                .files
                .iter()
                .map(|file| file.rows)
                .sum();
            let url = url::Url::from_file_path(file.location.to_string())
                .map_err(|()| Error::invalid(&file.location, "is no absolute path"))?;
            context
                .register_parquet(
                    format!("\"subset {name}\""),
                    url,
                    ParquetReadOptions::default(),
                )
                .await?;
            Result::<_>::Ok(count)
        };
        let asked = spool("wish", asked_for(&context, request).await?).await?;
        if asked == 0 {
            return Err(Error::invalid(
                &source.root().location,
                "no capture meets the condition, so nothing was written",
            ));
        }
        let with_originals = "
            select page_id from \"subset wish\"
            union
            select original_id from revisits where original_id is not null and page_id in (select page_id from \"subset wish\")";
        let captures = spool("choice", context.sql(with_originals).await?).await?;
        Ok(Self {
            captures,
            originals: captures - asked,
            context,
            _folder: folder,
        })
    }

    /// The rows of `table` that are about the chosen captures.
    pub async fn rows_of(&self, table: &str, order: &str) -> Result<SendableRecordBatchStream> {
        self.query(&format!(
            "select * from {table} where page_id in (select page_id from {TABLE}) order by {order}"
        ))
        .await
    }

    /// The rows of `content` for their payloads, in the packs' order.
    pub async fn payloads(&self) -> Result<SendableRecordBatchStream> {
        let hashes =
            format!("select hash from page_content where page_id in (select page_id from {TABLE})");
        self.query(&format!(
            "select * from content where hash in ({hashes}) order by pack, pack_offset"
        ))
        .await
    }

    async fn query(&self, query: &str) -> Result<SendableRecordBatchStream> {
        Ok(self.context.sql(query).await?.execute_stream().await?)
    }
}

async fn asked_for(context: &SessionContext, request: &Subset) -> Result<DataFrame> {
    let plan = async |flag: &str, query: String| {
        let planned = context.sql_with_options(&query, only_queries()).await;
        let checked = planned.and_then(|query| query.clone().into_optimized_plan().map(|_| query));
        checked.map_err(|error| Error::Usage(format!("{flag}: {}", Error::from(error))))
    };
    // The line break ends a comment in the condition.
    let condition = format!("({}\n)", request.filter.as_deref().unwrap_or("true"));
    let captures = |condition: &str| {
        format!(
            "from pages where {condition} and not exists (
                select 1 from repeated_captures as repeated where repeated.page_id = pages.page_id and not has_own_text
            )"
        )
    };
    let mut from = captures(&condition);
    if let Err(error) = plan("--where", format!("select page_id {from}")).await {
        let linking = format!("select page_id from links where {condition}");
        plan("--where", linking.clone()).await.map_err(|_| error)?;
        from = captures(&format!("page_id in ({linking})"));
    }
    // A capture's lot depends on nothing but the seed and its id.
    let lot = format!("short_key('{} ' || page_id)", request.seed);
    let query = match (request.sample, &request.by) {
        (None, None) => format!("select page_id {from}"),
        (None, Some(_)) => return Err(Error::Usage("--by needs --sample".into())),
        (Some(count), None) => format!("select page_id {from} order by {lot}, page_id limit {count}"),
        (Some(count), Some(by)) => format!(
            "select page_id from (
                select page_id, row_number() over (partition by {by}\n order by {lot}, page_id) as place {from}
            ) where place <= {count}"
        ),
    };
    plan("--by", query).await
}
