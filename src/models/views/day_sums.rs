//! `day_sums('logs')`: the views of each title on each day, in the logs that a table of `input` and
//! `date` lists. A title's day may be split among a few rows.
//!
//! Logs are nearly in order of title. So reading those of one day side by side brings a title's lines
//! together, and a table that stays in the processor's cache folds them. Logs in another order only
//! give more rows.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, Date32Array, Int64Array, RecordBatch, StringViewArray};
use datafusion::arrow::datatypes::{DataType, Date32Type, Int64Type};
use datafusion::execution::SessionState;
use datafusion::physical_plan::ExecutionPlanProperties;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::Result;
use crate::dataset::{DataFile, Snapshot};
use crate::models::calls::{Input, TableFunction};
use crate::names::Names;
use crate::session::all_rows;
use crate::tables::ArchiveTable;
use crate::task::{self, Outlet};

/// The rows that are taken from a log at a time. The fewer, the closer the logs keep together.
const STEP_ROWS: usize = 512;
const TABLE_TITLES: u32 = 48 << 10;

pub fn function() -> TableFunction {
    let columns = [
        ("title", DataType::Utf8View),
        ("date", DataType::Date32),
        ("views", DataType::Int64),
    ];
    TableFunction::new(
        "day_sums",
        &["input and date"],
        &columns,
        |input, outlet| Box::pin(sum_days(input, outlet)),
    )
}

async fn sum_days(input: Input, outlet: Outlet) -> Result<()> {
    let query = format!(
        "select arrow_cast(input, 'Utf8View'), cast(date as date) from {} where date is not null",
        input.table(0)
    );
    let (state, snapshot) = (input.context.state(), input.catalog.snapshot());
    let rows = all_rows(&input.context, &query).await?;
    let inputs = rows
        .column(0)
        .as_string_view()
        .iter()
        .map(|input| input.unwrap_or_default().to_owned());
    let dates = rows.column(1).as_primitive::<Date32Type>().values();
    let logs: HashMap<String, i32> = inputs.zip(dates.iter().copied()).collect();
    let mut days: BTreeMap<i32, Vec<DataFile>> = BTreeMap::new();
    for record in snapshot.checkpoint().await?.inputs.values() {
        if let Some(&day) = logs.get(&record.fingerprint) {
            days.entry(day).or_default().extend(
                record
                    .files
                    .iter()
                    .filter(|file| file.is_of(ArchiveTable::Pageviews))
                    .cloned(),
            );
        }
    }
    let threads = state.config().target_partitions();
    let sum = |(day, files)| {
        task::spawn(sum_day(
            day,
            files,
            Arc::clone(&snapshot),
            state.clone(),
            outlet.clone(),
        ))
    };
    stream::iter(days)
        .map(sum)
        .buffer_unordered(threads)
        .try_collect()
        .await
}

struct Log {
    batches: BoxStream<'static, datafusion::error::Result<RecordBatch>>,
    held: RecordBatch,
    /// The first row of `held` that has not been taken.
    start: usize,
}

impl Log {
    async fn open(
        file: DataFile,
        snapshot: &Arc<Snapshot>,
        state: &SessionState,
    ) -> Result<Option<Self>> {
        let table = snapshot.table_of(ArchiveTable::Pageviews, &[file]);
        let columns = vec![
            table.schema().index_of("title")?,
            table.schema().index_of("views")?,
        ];
        let (plan, context) = (
            table.scan(state, Some(&columns), &[], None).await?,
            state.task_ctx(),
        );
        let held = RecordBatch::new_empty(plan.schema());
        let partitions = stream::iter(0..plan.output_partitioning().partition_count());
        let batches = partitions
            .map(move |partition| plan.execute(partition, Arc::clone(&context)))
            .try_flatten()
            .boxed();
        Self {
            batches,
            held,
            start: 0,
        }
        .unless_ended()
        .await
    }

    async fn unless_ended(mut self) -> Result<Option<Self>> {
        while self.start == self.held.num_rows() {
            let Some(next) = self.batches.try_next().await? else {
                return Ok(None);
            };
            (self.held, self.start) = (next, 0);
        }
        Ok(Some(self))
    }

    fn step_end(&self) -> usize {
        self.held.num_rows().min(self.start + STEP_ROWS)
    }

    /// The middle one of three titles of its next step, since decoding puts single ones out of order.
    fn place(&self) -> &str {
        let (titles, last) = (self.held.column(0).as_string_view(), self.step_end() - 1);
        let mut samples =
            [self.start, self.start.midpoint(last), last].map(|row| titles.value(row));
        samples.sort_unstable();
        samples[1]
    }
}

async fn sum_day(
    day: i32,
    files: Vec<DataFile>,
    snapshot: Arc<Snapshot>,
    state: SessionState,
    outlet: Outlet,
) -> Result<()> {
    let opening = files
        .into_iter()
        .map(|file| Log::open(file, &snapshot, &state));
    let mut logs: Vec<Log> = futures::future::try_join_all(opening)
        .await?
        .into_iter()
        .flatten()
        .collect();
    let (mut titles, mut sums) = (Names::default(), Vec::new());
    while let Some(behind) = (0..logs.len()).min_by_key(|&log| logs[log].place()) {
        let mut log = logs.swap_remove(behind);
        let (names, views) = (
            log.held.column(0).as_string_view(),
            log.held.column(1).as_primitive::<Int64Type>(),
        );
        for row in log.start..log.step_end() {
            match sums.get_mut(titles.add(names.value(row)) as usize) {
                Some(sum) => *sum += views.value(row),
                None => sums.push(views.value(row)),
            }
        }
        log.start = log.step_end();
        logs.extend(log.unless_ended().await?);
        if titles.count() >= TABLE_TITLES || logs.is_empty() {
            let names = StringViewArray::from_iter_values(
                (0..titles.count()).map(|number| titles.name(number)),
            );
            let dates = Date32Array::from_value(day, sums.len());
            outlet
                .send_columns(vec![
                    Arc::new(names),
                    Arc::new(dates),
                    Arc::new(Int64Array::from(std::mem::take(&mut sums))),
                ])
                .await?;
            titles.clear();
        }
    }
    Ok(())
}
