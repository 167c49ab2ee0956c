//! The configured DataFusion engine: its memory, its spill folder, and what is registered in it.

mod memory;

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::common::config::SpillCompression;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::prelude::{SQLOptions, SessionConfig, SessionContext};
use futures::TryStreamExt;

use crate::capture::links::LinkScope;
use crate::operators::{OperatorOptions, optimizer_rules};
use crate::progress::Progress;
use crate::storage::{BucketOptions, Location, NetworkOptions, S3Access, Storage};
use crate::tables::{ArchiveTable, ReadFunction, ScanServices};
use crate::{Limits, Result, functions};
use memory::Budget;

/// A few minutes of work for one core, and about 10 GB of temporary space.
const RUN_EDGES: u64 = 128_000_000;

/// The resources that a session may use. Anything left as `None` is chosen for the machine.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A bound on the whole process; by default half of what the machine or cgroup has.
    pub memory_bytes: Option<u64>,
    /// By default one for each core.
    pub threads: Option<usize>,
    /// Where sorts and joins spill.
    pub temp_dir: Option<PathBuf>,
    /// How many edges are sorted between two points from which `backlinks` can resume.
    pub run_edges: Option<u64>,
    /// The scheduler of a cluster that builds, runs and queries, as `host:port` or a URL.
    pub cluster: Option<String>,
    /// Where credentials come from.
    pub s3_access: S3Access,
    /// Per-bucket profiles, and Requester Pays.
    pub buckets: BucketOptions,
    /// How requests to S3 and web servers are made.
    pub network: NetworkOptions,
    /// The folder, `s3://` prefix or URL from which the paths in a list count.
    pub base: Option<String>,
    /// For the `read_*` functions. A build has its own, which its dataset remembers.
    pub limits: Limits,
    /// Likewise.
    pub links: LinkScope,
    /// Where long jobs say how far they are.
    pub progress: Arc<Progress>,
}

impl Options {
    /// The threads asked for, or as many as the machine has; fewer if the memory cannot feed them.
    pub fn usable_threads(&self) -> Result<usize> {
        Ok(Budget::new(self.usable_memory_bytes(), self.threads)?.threads)
    }

    /// The memory given, or half of the machine's.
    pub fn usable_memory_bytes(&self) -> u64 {
        self.memory_bytes.unwrap_or_else(memory::default_bytes)
    }
}

/// Allows what reads, and nothing that creates, writes or sets.
pub fn only_queries() -> SQLOptions {
    SQLOptions::new()
        .with_allow_ddl(false)
        .with_allow_dml(false)
        .with_allow_statements(false)
}

/// For a query whose result is known to be small.
pub async fn all_rows(context: &SessionContext, query: &str) -> Result<RecordBatch> {
    let batches = context.sql(query).await?.execute_stream().await?;
    Ok(concat_batches(
        &batches.schema(),
        &batches.try_collect::<Vec<_>>().await?,
    )?)
}

/// What the SQL contexts of one session share.
#[derive(Clone, Debug)]
pub struct Engine {
    pub services: ScanServices,
    pub threads: usize,
    pub temp_dir: PathBuf,
    pub run_edges: u64,
    runtime: Arc<RuntimeEnv>,
}

impl Engine {
    pub fn new(options: Options) -> Result<Self> {
        let budget = Budget::new(options.usable_memory_bytes(), options.threads)?;
        let temp_dir = options.temp_dir.unwrap_or_else(std::env::temp_dir);
        std::fs::create_dir_all(&temp_dir)
            .map_err(|error| crate::Error::io(temp_dir.display(), error))?;
        let base = options.base.as_deref().map(Location::parse).transpose()?;
        let storage = Arc::new(
            Storage::new(
                options.s3_access,
                options.network,
                base,
                temp_dir.clone(),
                budget.threads,
            )
            .with_bucket_options(options.buckets),
        );
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(budget.pool())
            .with_object_store_registry(Arc::clone(&storage) as _)
            .with_temp_file_path(&temp_dir)
            .with_max_temp_directory_size(u64::MAX)
            .with_max_spill_merge_fan_in(8)
            // The cache never expires, and would hide files that appear during a session.
            .with_object_list_cache_limit(0)
            .build_arc()?;
        let services = ScanServices {
            storage,
            progress: options.progress,
            limits: options.limits,
            scope: options.links,
        };
        Ok(Self {
            services,
            threads: budget.threads,
            temp_dir,
            run_edges: options.run_edges.unwrap_or(RUN_EDGES),
            runtime,
        })
    }

    /// What operators may hold at once.
    pub fn pool_bytes(&self) -> usize {
        match self.runtime.memory_pool.memory_limit() {
            MemoryLimit::Finite(bytes) => bytes,
            _ => usize::MAX,
        }
    }

    pub fn runtime(&self) -> Arc<RuntimeEnv> {
        Arc::clone(&self.runtime)
    }

    /// An engine with one thread and a pool of its own, for work of which each thread runs one.
    pub fn for_one_thread(&self) -> Self {
        let budget = Budget::of_one(self.pool_bytes(), self.threads);
        let runtime = RuntimeEnv {
            memory_pool: budget.pool(),
            ..RuntimeEnv::clone(&self.runtime)
        };
        Self {
            threads: budget.threads,
            runtime: Arc::new(runtime),
            ..self.clone()
        }
    }

    pub fn config(&self) -> SessionConfig {
        let operators = OperatorOptions {
            temp_dir: self.temp_dir.display().to_string(),
            ..Default::default()
        };
        let mut config = SessionConfig::new()
            .with_target_partitions(self.threads)
            .with_information_schema(true)
            .with_prefer_existing_sort(true)
            .with_spill_compression(SpillCompression::Lz4Frame)
            .with_option_extension(operators);
        let parquet = &mut config.options_mut().execution.parquet;
        parquet.pushdown_filters = true;
        parquet.reorder_filters = true;
        config
    }

    /// A context with our functions and operators, and no tables yet.
    pub fn new_context(&self) -> SessionContext {
        let state = SessionStateBuilder::new_with_default_features()
            .with_config(self.config())
            .with_runtime_env(Arc::clone(&self.runtime))
            .with_physical_optimizer_rules(optimizer_rules());
        let context = SessionContext::new_with_state(state.build());
        self.register_functions(&context);
        context
    }

    pub fn register_functions(&self, context: &SessionContext) {
        functions::all()
            .into_iter()
            .for_each(|function| context.register_udf(function));
        for table in ArchiveTable::ALL {
            let function = ReadFunction {
                table,
                services: self.services.clone(),
            };
            context.register_udtf(&function.name(), Arc::new(function));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use datafusion::arrow::array::{ArrayRef, Int64Array};
    use datafusion::datasource::memory::MemorySourceConfig;
    use datafusion::execution::memory_pool::FairSpillPool;
    use datafusion::physical_expr::expressions::col;
    use datafusion::physical_plan::repartition::RepartitionExec;
    use datafusion::physical_plan::{Partitioning, collect};

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 4)]
    async fn a_repartition_that_spills_from_several_threads_ends() {
        let mut engine = Engine::new(Options::default()).unwrap();
        let starved = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(FairSpillPool::new(1)));
        engine.runtime = starved.build_arc().unwrap();
        let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..20_000));
        let batch = RecordBatch::try_from_iter([("n", numbers)]).unwrap();
        let by_hash = Partitioning::Hash(vec![col("n", &batch.schema()).unwrap()], 2);
        let input = MemorySourceConfig::try_new_exec(
            &vec![vec![batch.clone(); 50]; 4],
            batch.schema(),
            None,
        );
        let plan = Arc::new(RepartitionExec::try_new(input.unwrap(), by_hash).unwrap());
        let batches = collect(plan, engine.new_context().task_ctx());
        let batches = tokio::time::timeout(Duration::from_secs(120), batches)
            .await
            .unwrap()
            .unwrap();
        assert_eq!(
            batches.iter().map(RecordBatch::num_rows).sum::<usize>(),
            4_000_000
        );
    }
}
