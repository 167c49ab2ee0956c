//! Our operators are held to DataFusion's own, on inputs larger than their memory.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray, StringViewArray};
use datafusion::arrow::util::pretty::pretty_format_batches;
use datafusion::common::resources_err;
use datafusion::datasource::MemTable;
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::memory_pool::{
    GreedyMemoryPool, MemoryLimit, MemoryPool, MemoryReservation,
};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_plan::{collect, displayable};
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::TryStreamExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{OperatorOptions, optimizer_rules};
use crate::functions::kernels::short_key;

type TestRow = (Option<String>, Option<String>, Option<i64>);

const SORTS: [&str; 7] = [
    "select a, b, n from t order by a, b, n",
    "select a, b, n from t order by n desc, b nulls first, a",
    "select a, b, n from t order by a desc, b, n",
    "select a from t order by a",
    "select upper(b) as u, [n, n] as list from t order by u, list",
    "select distinct a, b from t order by length(a), a nulls first, b",
    "select a, min(n), max(b), bool_and(n > 0), first_value(b order by n desc, b) from t group by a order by a",
];

const JOINS_AND_GROUPINGS: [&str; 11] = [
    "select distinct a, b, n from l",
    "select n % 1000, max(a), sum(n), count(distinct a) from l group by n % 1000",
    "select a, array_sort(array_agg(n)), avg(n) from l group by rollup (a) having a is not null",
    "select a, l.b, l.n, r.b, r.n from l join r using (a)",
    "select * from l left join r on l.n = r.n and l.b < r.b",
    "select * from l right join r on l.a = r.a and l.n % 2 = r.n % 2",
    "select * from l full join r on l.n = r.n",
    "select * from l join r on l.n is not distinct from r.n",
    "select * from l where n in (select n from r)",
    "select * from l where not exists (select 1 from r where r.a = l.a)",
    "select * from l where n < 9 or exists (select 1 from r where r.n = l.n)",
];
const JOIN_POOL_BYTES: usize = 600_000;

/// Denies memory to spill runs, so that each run goes to disk.
#[derive(Debug)]
struct DiskOnlyPool(GreedyMemoryPool);

impl MemoryPool for DiskOnlyPool {
    fn name(&self) -> &str {
        "disk only"
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.0.grow(reservation, bytes);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.0.shrink(reservation, bytes);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        if reservation.consumer().name() == "Runs" {
            return resources_err!("runs must go to disk");
        }
        self.0.try_grow(reservation, bytes)
    }

    fn reserved(&self) -> usize {
        self.0.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.0.memory_limit()
    }
}

impl fmt::Display for DiskOnlyPool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

fn table(rows: &[TestRow]) -> Arc<MemTable> {
    let batch = |rows: &[TestRow]| {
        let a: ArrayRef = Arc::new(
            rows.iter()
                .map(|row| row.0.clone())
                .collect::<StringViewArray>(),
        );
        let b: ArrayRef = Arc::new(
            rows.iter()
                .map(|row| row.1.clone())
                .collect::<StringArray>(),
        );
        let n: ArrayRef = Arc::new(rows.iter().map(|row| row.2).collect::<Int64Array>());
        RecordBatch::try_from_iter_with_nullable([("a", a, true), ("b", b, true), ("n", n, true)])
            .unwrap()
    };
    let (left, right) = rows.split_at(rows.len() / 2);
    let partitions = [left, right].map(|half| half.chunks(20).map(batch).collect());
    Arc::new(MemTable::try_new(batch(&[]).schema(), partitions.into()).unwrap())
}

fn context_with_memory(bytes: usize) -> SessionContext {
    create_context(Arc::new(GreedyMemoryPool::new(bytes)))
}

fn create_context(pool: Arc<dyn MemoryPool>) -> SessionContext {
    let options = OperatorOptions {
        group_by_sorting: true,
        ..Default::default()
    };
    let state = SessionStateBuilder::new_with_default_features()
        .with_config(
            SessionConfig::new()
                .with_target_partitions(2)
                .with_option_extension(options),
        )
        .with_runtime_env(
            RuntimeEnvBuilder::new()
                .with_memory_pool(pool)
                .build_arc()
                .unwrap(),
        )
        .with_physical_optimizer_rules(optimizer_rules());
    SessionContext::new_with_state(state.build())
}

async fn answer(context: &SessionContext, query: &str) -> (String, String) {
    let plan = context
        .sql(query)
        .await
        .unwrap()
        .create_physical_plan()
        .await
        .unwrap();
    let description = displayable(plan.as_ref()).indent(true).to_string();
    let batches = collect(plan, context.task_ctx()).await.unwrap();
    (
        pretty_format_batches(&batches).unwrap().to_string(),
        description,
    )
}

/// Registers the first `left_row_count` rows as `l` and the others as `r`. Column `b` is unique.
fn register_join_inputs(context: &SessionContext, keys: &[i64], left_row_count: usize) {
    let to_row = |(index, &key): (usize, &i64)| {
        (
            Some(format!("https://site{key}.example/")),
            Some(format!("{} row {index}", index % 7)),
            (key % 500 != 0).then_some(key),
        )
    };
    let rows: Vec<TestRow> = keys.iter().enumerate().map(to_row).collect();
    let (left, right) = rows.split_at(left_row_count);
    context.register_table("l", table(left)).unwrap();
    context.register_table("r", table(right)).unwrap();
}

/// Compares every value of every row, in any row order.
async fn assert_same_rows(custom: &SessionContext, builtin: &SessionContext, query: &str) {
    let (actual, plan) = answer(custom, query).await;
    assert!(!plan.contains("HashJoinExec"), "{plan}");
    let (expected, _) = answer(builtin, query).await;
    let [actual, expected] = [&actual, &expected].map(|table| {
        let mut lines = Vec::from_iter(table.lines());
        lines.sort_unstable();
        lines
    });
    let first_difference = actual
        .iter()
        .zip(&expected)
        .find(|(left, right)| left != right);
    assert_eq!(first_difference, None, "{query}");
    assert_eq!(actual.len(), expected.len(), "{query}");
}

fn text() -> impl Strategy<Value = Option<String>> {
    // Shared prefixes, a dominant value, bytes next to the terminator, and lengths past one byte.
    proptest::option::of(prop_oneof![
        4 => Just("https://hub.example/".to_owned()),
        4 => "(https://www\\.example\\.org/)?[ab\\x00\\x01é\u{10FFFF}]{0,4}",
        1 => "x{250,260}",
    ])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn sorts_agree_with_the_stock_operators(
        mut rows in prop::collection::vec((text(), text(), proptest::option::of(-3..4_i64)), 1..600),
        is_presorted: bool,
    ) {
        if is_presorted {
            rows.sort();
        }
        let (ours, stock) = (context_with_memory(12_000), SessionContext::new());
        ours.register_table("t", table(&rows)).unwrap();
        stock.register_table("t", table(&rows)).unwrap();
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            for query in SORTS {
                let (found, plan) = answer(&ours, query).await;
                assert!(plan.contains("RangeSortExec") && !plan.contains("AggregateExec"), "{plan}");
                assert_eq!(found, answer(&stock, query).await.0, "{query}");
            }
        });
    }

    #[test]
    fn joins_and_groupings_agree_with_the_stock_operators(
        keys in prop::collection::vec(0..3000_i64, 4000),
        left_row_count in prop::sample::select(vec![0, 30, 1500, 2500, 3970]),
    ) {
        let (custom, builtin) = (context_with_memory(JOIN_POOL_BYTES), SessionContext::new());
        register_join_inputs(&custom, &keys, left_row_count);
        register_join_inputs(&builtin, &keys, left_row_count);
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            for query in JOINS_AND_GROUPINGS {
                assert_same_rows(&custom, &builtin, query).await;
            }
        });
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn joins_and_groupings_that_spill_to_disk_agree_with_the_stock_operators() {
    let keys = Vec::from_iter((0..8000_i64).map(|index| index * index / 7 % 6007));
    let create_disk_context = || {
        create_context(Arc::new(DiskOnlyPool(GreedyMemoryPool::new(
            JOIN_POOL_BYTES,
        ))))
    };
    let (custom, unable_to_spill) = (create_disk_context(), create_disk_context());
    let builtin = SessionContext::new();
    for context in [&custom, &unable_to_spill, &builtin] {
        register_join_inputs(context, &keys, 4000);
    }
    let directory = tempfile::tempdir().unwrap();
    let missing_directory = directory.path().join("missing");
    let setting = format!("set warcgraph.temp_dir = '{}'", missing_directory.display());
    unable_to_spill.sql(&setting).await.unwrap();
    for query in JOINS_AND_GROUPINGS {
        // A query that fails without a spill directory does spill.
        let result = unable_to_spill.sql(query).await.unwrap().collect().await;
        let message = result.map(drop).expect_err(query).to_string();
        assert!(message.contains("cannot spill there"), "{query}: {message}");
        assert_same_rows(&custom, &builtin, query).await;
    }
}

#[tokio::test]
async fn a_window_fails_only_if_it_must_hold_too_much() {
    let context = context_with_memory(400_000);
    let config = "set datafusion.execution.batch_size = 256";
    context.sql(config).await.unwrap();
    let run = async |window: &str| {
        let query = format!("select max(n) from (select {window} as n from range(100000))");
        context.sql(&query).await.unwrap().collect().await
    };
    let streamed = run("lag(value) over ()").await;
    assert!(
        pretty_format_batches(&streamed.unwrap())
            .unwrap()
            .to_string()
            .contains("99998")
    );
    assert!(
        run("sum(value) over ()")
            .await
            .unwrap_err()
            .to_string()
            .contains("Resources exhausted")
    );
}

#[tokio::test]
async fn a_large_sort_leaves_room_for_the_steps_after_it() {
    const POOL_BYTES: usize = 400_000;
    let row = |n: i64| (Some(short_key(&n.to_string()).repeat(4)), None, Some(n));
    let context = context_with_memory(POOL_BYTES);
    let rows = Vec::from_iter((0..20_000).map(row));
    context.register_table("t", table(&rows)).unwrap();
    let sorted = context.sql("select * from t order by a").await.unwrap();
    let mut batches = sorted.execute_stream().await.unwrap();
    batches.try_next().await.unwrap().unwrap();
    let reserved = context.runtime_env().memory_pool.reserved();
    assert!(
        (POOL_BYTES / 3..=POOL_BYTES / 2).contains(&reserved),
        "{reserved}"
    );
}
