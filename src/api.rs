//! `Session`: the one door through which every front end reaches the library.

mod attached;
mod cached;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::TableReference;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::object_store::ObjectStoreRegistry;
use datafusion::prelude::SessionContext;

use crate::cluster::Cluster;
use crate::dataset::Snapshot;
use crate::export::{self, Export, ExportSummary};
use crate::models::{self, Build, BuildSummary, Local, Run, RunOutcome, Status, Workers};
use crate::query::{BacklinkQuery, Coverage, Fetched, Get, Ranking, Search, TopTrends};
use crate::session::{Engine, Options, only_queries};
use crate::subset::{self, Subset, SubsetSummary};
use crate::{Error, Result};
use attached::AttachedDataset;
pub use cached::CachedReader;

/// Builds and queries datasets within one budget of memory and threads.
///
/// Each read of the attached dataset starts by reading its manifest, so it sees every commit that
/// was complete before the call. If a writer deletes that snapshot's files before the first row,
/// the read restarts on the new snapshot. [`Self::cached_reader`] skips the manifest read.
///
/// Its methods need a multi-threaded Tokio runtime. Archives are parsed on Rayon's global pool.
pub struct Session {
    engine: Engine,
    workers: Arc<dyn Workers>,
    context: SessionContext,
    dataset: Option<AttachedDataset>,
}

impl Session {
    /// Fails if the options make no sense.
    pub fn new(options: Options) -> Result<Self> {
        let cluster = options.cluster.clone();
        let engine = Engine::new(options)?;
        let workers: Arc<dyn Workers> = match cluster {
            Some(scheduler) => Arc::new(Cluster::new(engine.clone(), &scheduler)?),
            None => Arc::new(Local(engine.clone())),
        };
        let context = engine.new_context();
        Ok(Self {
            workers,
            engine,
            context,
            dataset: None,
        })
    }

    /// Reads the inputs that the dataset lacks, and brings `backlinks` up to date.
    pub async fn build(&self, request: &Build) -> Result<BuildSummary> {
        models::build(self.workers.as_ref(), request).await
    }

    /// Stores models, after those that they read. What is up to date is left as it is.
    pub async fn run(&self, request: &Run) -> Result<Vec<RunOutcome>> {
        models::run(self.workers.as_ref(), request).await
    }

    /// What a dataset holds and lacks. With `verify` it reads every file, and tells the next build which to repair.
    pub async fn status(&self, dataset: &str, verify: bool) -> Result<Status> {
        models::status(&self.engine, dataset, verify).await
    }

    /// Makes the dataset at a path or `s3://` prefix the one that queries read.
    pub async fn attach(&mut self, dataset: &str) -> Result<()> {
        let snapshot =
            Snapshot::read(&Snapshot::root_at(&self.engine.services.storage, dataset)?).await?;
        self.dataset = Some(AttachedDataset::install(&self.context, snapshot)?);
        Ok(())
    }

    /// Caches the attached dataset's latest snapshot, as every read does first.
    ///
    /// Call it before [`Self::table_names`], and before a query in [`Self::context`] or in a context
    /// given to [`Self::register`]: those use the cached snapshot.
    pub async fn refresh(&self) -> Result<()> {
        match &self.dataset {
            Some(dataset) => dataset.refresh().await,
            None => Ok(()),
        }
    }

    /// Reads from the cached snapshot, for a caller that has just attached or refreshed the dataset.
    pub fn cached_reader(&self) -> CachedReader<'_> {
        CachedReader { session: self }
    }

    /// Runs one statement. Dropping the stream cancels it.
    pub async fn sql(&self, statement: &str) -> Result<SendableRecordBatchStream> {
        self.refresh().await?;
        self.cached_reader().sql(statement).await
    }

    /// The columns that a query would give; `None` for a statement that changes something. It runs nothing.
    pub async fn describe(&self, statement: &str) -> Result<Option<SchemaRef>> {
        self.refresh().await?;
        self.retry_on_snapshot_change(|| async move {
            let state = self.context.state();
            let plan = state.create_logical_plan(statement).await?;
            if only_queries().verify_plan(&plan).is_err() {
                return Ok(None);
            }
            // Types are settled only by the optimiser.
            Ok(Some(Arc::clone(state.optimize(&plan)?.schema().inner())))
        })
        .await
    }

    /// The rows of `backlinks` that point to a URL, host or domain.
    ///
    /// The manifest is read, and the lookup starts, when the stream is first polled.
    pub fn backlinks(&self, query: &BacklinkQuery) -> Result<SendableRecordBatchStream> {
        let dataset = self.attached()?.clone();
        let refresh = async move { dataset.refresh().await };
        self.cached_reader().stream_backlinks_after(refresh, query)
    }

    /// Other spellings of a URL (http or https, www., a closing slash) that have backlinks of their own.
    pub async fn near_spellings(&self, url: &str) -> Result<Vec<String>> {
        self.refresh().await?;
        self.cached_reader().near_spellings(url).await
    }

    /// The pages that hold all the words, the best first: `score`, `title`, `url`, `backlinks`, `referring_domains`.
    pub async fn search(&self, search: &Search) -> Result<RecordBatch> {
        self.refresh().await?;
        self.cached_reader().search(search).await
    }

    /// The payload of a capture, from the content store or else from its archive.
    pub async fn get(&self, request: &Get) -> Result<Fetched> {
        self.refresh().await?;
        self.cached_reader().get(request).await
    }

    /// The first `count` rows of `trends`, at most 1,000, with their timelines.
    pub async fn top_trends(&self, ranking: Ranking, count: usize) -> Result<TopTrends> {
        self.refresh().await?;
        self.cached_reader().top_trends(ranking, count).await
    }

    /// The days that the dataset's page views cover, and their gaps.
    pub async fn view_coverage(&self) -> Result<Coverage> {
        self.refresh().await?;
        self.cached_reader().view_coverage().await
    }

    /// Writes some of the dataset's captures to a WARC file or a new dataset.
    pub async fn subset(&self, request: &Subset) -> Result<SubsetSummary> {
        self.refresh().await?;
        self.attached()?
            .retry_on_snapshot_change(|snapshot| async move {
                subset::subset(self.workers.as_ref(), &snapshot, request).await
            })
            .await
    }

    /// Writes a table to a file in another format.
    pub async fn export(&self, request: &Export) -> Result<ExportSummary> {
        self.refresh().await?;
        let snapshot = self.dataset.as_ref().map(AttachedDataset::cached_snapshot);
        let root = snapshot.as_ref().map(|snapshot| &snapshot.root().location);
        self.retry_on_snapshot_change(|| export::export(&self.engine, &self.context, root, request))
            .await
    }

    /// For a `read` that goes through `context`, and so also works without a dataset.
    async fn retry_on_snapshot_change<T, Read: Future<Output = Result<T>>>(
        &self,
        read: impl Fn() -> Read,
    ) -> Result<T> {
        match &self.dataset {
            Some(dataset) => dataset.retry_on_snapshot_change(|_| read()).await,
            None => read().await,
        }
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    pub(crate) fn attached(&self) -> Result<&AttachedDataset> {
        self.dataset
            .as_ref()
            .ok_or_else(|| Error::Usage("no dataset is attached".into()))
    }

    /// The DataFusion context, with our functions and the tables of the cached snapshot.
    pub fn context(&self) -> &SessionContext {
        &self.context
    }

    /// Puts our functions into a DataFusion context of your own, and the attached dataset's tables into
    /// its schema `name`. They can be read for as long as this session lives, and show the cached
    /// snapshot, which [`Self::refresh`] updates.
    ///
    /// ```
    /// use warcgraph::datafusion::prelude::SessionContext;
    /// use warcgraph::{Build, Options, Session};
    ///
    /// # #[tokio::main]
    /// # async fn main() -> warcgraph::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let dataset = folder.path().to_str().unwrap();
    /// let mut session = Session::new(Options::default())?;
    /// let inputs = vec!["data/sample".into()];
    /// session.build(&Build { inputs, dataset: dataset.into(), ..Build::default() }).await?;
    /// session.attach(dataset).await?;
    ///
    /// let context = SessionContext::new();
    /// session.register(&context, "web")?;
    /// let query = "
    ///     select source, pagerank
    ///     from web.backlinks join web.host_ranks on host = url_host(source)
    ///     where target = 'https://tides.example/'";
    /// assert_eq!(context.sql(query).await?.count().await?, 15);
    /// # Ok(())
    /// # }
    /// ```
    pub fn register(&self, context: &SessionContext, name: &str) -> Result<()> {
        self.engine.register_functions(context);
        let Some(dataset) = &self.dataset else {
            return Ok(());
        };
        let store = dataset.cached_snapshot().root().prepare_scan(Vec::new());
        context.register_object_store(&store, self.engine.services.storage.get_store(&store)?);
        let catalog = context.catalog(&context.copied_config().options().catalog.default_catalog);
        let catalog =
            catalog.ok_or_else(|| Error::Usage("the context has no default catalog".into()))?;
        catalog.register_schema(name, Arc::clone(&dataset.catalog) as _)?;
        Ok(())
    }

    /// The tables and views of the cached snapshot (see [`Self::refresh`]), and those made in this session.
    pub fn table_names(&self) -> Vec<String> {
        let schema = self
            .context
            .state()
            .schema_for_ref(TableReference::bare(""));
        schema
            .map(|schema| schema.table_names())
            .unwrap_or_default()
    }

    /// The columns of one of [`Self::table_names`].
    pub async fn table_schema(&self, name: &str) -> Result<SchemaRef> {
        self.refresh().await?;
        self.cached_reader().table_schema(name).await
    }
}
