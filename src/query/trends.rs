//! The top trends with their timelines, and the gaps in what they rest on.

use std::collections::{BTreeMap, HashMap};

use chrono::{Days, NaiveDate};
use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{Date32Type, Int64Type};
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;

use crate::dataset::{DAILY_TIMELINES, Snapshot};
use crate::session::all_rows;
use crate::tables::columns::texts;
use crate::{Error, Result};

/// What `top_trends` is sure to hold.
const MAX_TRENDS: usize = 1000;
const SPARKLINE_DAYS: u64 = 30;

/// An article's views on each complete day.
pub type Timeline = BTreeMap<NaiveDate, i64>;

/// What a chart of a timeline spans.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// Its first day.
    pub first: NaiveDate,
    /// Its last day.
    pub last: NaiveDate,
    /// The views at its top.
    pub highest: i64,
}

impl Extent {
    /// The last 30 days; `None` for an empty timeline.
    pub fn of_sparkline(timeline: &Timeline) -> Option<Self> {
        let (&first, &last) = timeline.keys().next().zip(timeline.keys().next_back())?;
        let first = first.max(last - Days::new(SPARKLINE_DAYS - 1));
        let highest = timeline.range(first..).map(|(_, &views)| views).max()?;
        Some(Self {
            first,
            last,
            highest: highest.max(1),
        })
    }
}

/// How trends are ranked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ranking {
    /// By monthly trend; where the history is too short for that, by daily trend or else by views.
    Monthly,
    /// Those that rise, by daily trend.
    Daily,
}

/// The first rows of `trends` in some order.
#[derive(Debug)]
pub struct TopTrends {
    /// With the columns of `trends`.
    pub rows: RecordBatch,
    /// One for each row.
    pub timelines: Vec<Timeline>,
}

/// What the page views of a dataset cover.
#[derive(Debug, Default)]
pub struct Coverage {
    /// The wiki's code.
    pub project: String,
    /// The earliest first.
    pub complete_days: Vec<NaiveDate>,
    /// The other days from the first to the last, each with the hours that it has.
    pub gaps: Vec<(NaiveDate, i64)>,
    /// Logs that do not count, since another has their hour.
    pub repeated_logs: Vec<String>,
}

pub async fn top_trends(
    context: &SessionContext,
    snapshot: &Snapshot,
    ranking: Ranking,
    count: usize,
) -> Result<TopTrends> {
    if count > MAX_TRENDS {
        return Err(Error::Usage(format!(
            "at most {MAX_TRENDS} trends can be shown; the table trends has all"
        )));
    }
    let order = match ranking {
        Ranking::Monthly => {
            "order by monthly_trend desc nulls last, daily_trend desc nulls last, total_views desc"
        }
        Ranking::Daily => "where daily_trend > 0 order by daily_trend desc",
    };
    let rows = all_rows(
        context,
        &format!("select * from top_trends {order}, title limit {count}"),
    )
    .await?;
    let titles: Vec<String> = texts(&rows["title"]).map(Into::into).collect();
    Ok(TopTrends {
        timelines: timelines(snapshot, &titles).await?,
        rows,
    })
}

/// One for each title; it is empty if the title has no views.
pub async fn timelines(snapshot: &Snapshot, titles: &[String]) -> Result<Vec<Timeline>> {
    let index = snapshot
        .keyed(DAILY_TIMELINES)
        .ok_or_else(|| snapshot.lacks(DAILY_TIMELINES))??;
    let (mut batches, mut found) = (
        index.rows_with(titles.iter().cloned().collect()),
        HashMap::new(),
    );
    while let Some(rows) = batches.try_next().await? {
        for (row, title) in texts(&rows["title"]).enumerate() {
            let [dates, views] =
                ["dates", "views"].map(|name| rows[name].as_list::<i32>().value(row));
            let timeline: Timeline = dates_in(&dates)
                .zip(views.as_primitive::<Int64Type>().values().iter().copied())
                .collect();
            found.insert(title.to_owned(), timeline);
        }
    }
    Ok(titles
        .iter()
        .map(|title| found.get(title).cloned().unwrap_or_default())
        .collect())
}

pub async fn coverage(context: &SessionContext, snapshot: &Snapshot) -> Result<Coverage> {
    let days = all_rows(
        context,
        "select date, hours, is_complete from view_days order by date",
    )
    .await?;
    let repeated = all_rows(
        context,
        "select filename from view_logs where not is_counted order by 1",
    )
    .await?;
    let mut coverage = Coverage {
        project: snapshot.settings().project.clone().unwrap_or_default(),
        repeated_logs: texts(repeated.column(0)).map(Into::into).collect(),
        ..Coverage::default()
    };
    for (row, date) in dates_in(&days["date"]).enumerate() {
        match days["is_complete"].as_boolean().value(row) {
            true => coverage.complete_days.push(date),
            false => coverage
                .gaps
                .push((date, days["hours"].as_primitive::<Int64Type>().value(row))),
        }
    }
    Ok(coverage)
}

fn dates_in(column: &dyn Array) -> impl Iterator<Item = NaiveDate> {
    let days = column.as_primitive::<Date32Type>();
    (0..days.len()).filter_map(|row| days.value_as_date(row))
}
