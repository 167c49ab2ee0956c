//! `pageviews`: a row for each line of an hourly log, or row of a table of daily counts, that is about
//! an article. `view_periods`: a row for each hour or day that an input covers.

mod daily;
mod hourly;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use chrono::{NaiveDate, NaiveDateTime};
use datafusion::arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Int32Array, Int32Builder, Int64Array, RecordBatch,
    StringViewBuilder,
};
use datafusion::arrow::datatypes::Date32Type;
use datafusion::common::ScalarValue;

use super::cells::{CellTable, RowPlace};
use super::columns::{self, named_batch};
use super::{Origin, Rows, problems};
use crate::archive::{ByteSource, OpenError, Problem, ProblemKind};
use crate::wiki::{log, titles};

const BATCH_ROWS: usize = 16 << 10;

pub enum ViewFile {
    Hourly(Arc<dyn ByteSource>, NaiveDateTime),
    Daily(CellTable),
}

impl ViewFile {
    pub fn open(source: &Arc<dyn ByteSource>, file_name: &str) -> Result<Self, OpenError> {
        if let Some(hour) = log::hour_of(file_name) {
            return Ok(Self::Hourly(Arc::clone(source), hour));
        }
        let unknown = "neither a log with a name such as pageviews-20240803-060000.gz, nor a CSV, TSV or Parquet table with the columns title, date and views";
        let table = CellTable::open(source, daily::NAMES)?.filter(CellTable::has_all_columns);
        table
            .map(Self::Daily)
            .ok_or_else(|| OpenError::Unreadable(unknown.into()))
    }

    /// Without a `project`, those of all projects. A file that is cut short fails, since what it
    /// lacks would look like a fall in interest.
    pub fn scan(
        self,
        origin: Arc<Origin>,
        project: Option<&str>,
        emit: &mut dyn FnMut(Rows) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let mut collector = Collector {
            origin,
            emit,
            sites: Default::default(),
            periods: BTreeSet::new(),
            bad_lines: BTreeMap::new(),
            line_count: 0,
        };
        match self {
            Self::Hourly(source, hour) => hourly::read(&source, hour, project, &mut collector)?,
            Self::Daily(table) => daily::read(table, project, &mut collector)?,
        }
        collector.finish(project);
        Ok(())
    }
}

/// A day, or one hour of it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Period {
    /// Since 1970.
    day: i32,
    hour: Option<i32>,
}

impl Period {
    fn new(date: NaiveDate, hour: Option<u32>) -> Self {
        Self {
            day: Date32Type::from_naive_date(date),
            hour: hour.map(|hour| hour as i32),
        }
    }
}

struct Site {
    project: Option<String>,
    is_mobile: bool,
    rules: &'static titles::Rules,
}

impl Site {
    fn new(project: Option<String>, is_mobile: bool) -> Self {
        Self {
            rules: titles::Rules::of(project.as_deref().unwrap_or_default()),
            project,
            is_mobile,
        }
    }
}

struct Collector<'a> {
    origin: Arc<Origin>,
    emit: &'a mut dyn FnMut(Rows) -> ControlFlow<()>,
    /// Desktop and mobile. A log has each in order of title, and kept apart they stay so.
    sites: [Batch; 2],
    periods: BTreeSet<Period>,
    /// By cause: the first such line, and the number and bytes of all. A log can have thousands.
    bad_lines: BTreeMap<&'static str, (RowPlace, u64, u64)>,
    line_count: u64,
}

impl Collector<'_> {
    fn add(
        &mut self,
        site: &Site,
        requested: &[u8],
        period: Period,
        views: i64,
        line: RowPlace,
    ) -> ControlFlow<()> {
        let Ok(title) = titles::normalise(requested) else {
            return self.skip("a title that is not UTF-8", line);
        };
        let batch = &mut self.sites[usize::from(site.is_mobile)];
        if site.rules.is_article(&title) {
            batch.projects.append_option(site.project.as_ref());
            batch.titles.append_value(&title);
            batch.days.push(period.day);
            batch.hours.append_option(period.hour);
            batch.views.push(views);
        }
        if batch.views.len() < BATCH_ROWS {
            return ControlFlow::Continue(());
        }
        let views = std::mem::take(batch).finish(site.is_mobile, &self.origin.fingerprint);
        (self.emit)(Rows {
            views: vec![views],
            ..Rows::default()
        })
    }

    fn skip(&mut self, cause: &'static str, line: RowPlace) -> ControlFlow<()> {
        let (_, count, bytes) = self.bad_lines.entry(cause).or_insert((line, 0, 0));
        (*count, *bytes) = (*count + 1, *bytes + line.bytes);
        ControlFlow::Continue(())
    }

    fn finish(self, project: Option<&str>) {
        let Self {
            origin,
            emit,
            sites,
            ..
        } = self;
        let problem = |(cause, (first, count, bytes)): (&str, (RowPlace, u64, u64))| {
            let message = format!(
                "{count} line(s) with {cause}, the first being line {}",
                first.number
            );
            (
                Arc::clone(&origin),
                Problem {
                    offset: first.offset,
                    bytes_skipped: bytes,
                    kind: ProblemKind::InvalidRow,
                    message,
                },
            )
        };
        let problems: Vec<_> = self.bad_lines.into_iter().map(problem).collect();
        let views = sites
            .into_iter()
            .zip([false, true])
            .map(|(batch, is_mobile)| batch.finish(is_mobile, &origin.fingerprint));
        _ = emit(Rows {
            views: views.collect(),
            periods: Some(periods_batch(
                &self.periods,
                project,
                &origin.fingerprint,
                &origin.filename,
            )),
            problems: columns::batch(problems::COLUMNS, &problems),
            record_count: self.line_count,
            ..Rows::default()
        });
    }
}

struct Batch {
    projects: StringViewBuilder,
    titles: StringViewBuilder,
    days: Vec<i32>,
    hours: Int32Builder,
    views: Vec<i64>,
}

impl Default for Batch {
    fn default() -> Self {
        Self {
            projects: StringViewBuilder::with_capacity(BATCH_ROWS),
            titles: StringViewBuilder::with_capacity(BATCH_ROWS).with_fixed_block_size(128 << 10),
            days: Vec::with_capacity(BATCH_ROWS),
            hours: Int32Builder::with_capacity(BATCH_ROWS),
            views: Vec::with_capacity(BATCH_ROWS),
        }
    }
}

impl Batch {
    fn finish(mut self, is_mobile: bool, input: &str) -> RecordBatch {
        let rows = self.views.len();
        let columns: [(&str, ArrayRef); 7] = [
            ("project", Arc::new(self.projects.finish())),
            ("title", Arc::new(self.titles.finish())),
            ("date", Arc::new(Date32Array::from(self.days))),
            ("hour", Arc::new(self.hours.finish())),
            ("views", Arc::new(Int64Array::from(self.views))),
            (
                "is_mobile",
                Arc::new(BooleanArray::from(vec![is_mobile; rows])),
            ),
            ("input", repeated(Some(input), rows)),
        ];
        named_batch(columns, rows)
    }
}

fn periods_batch(
    periods: &BTreeSet<Period>,
    project: Option<&str>,
    input: &str,
    filename: &str,
) -> RecordBatch {
    let rows = periods.len();
    let columns: [(&str, ArrayRef); 5] = [
        ("project", repeated(project, rows)),
        (
            "date",
            Arc::new(Date32Array::from_iter_values(
                periods.iter().map(|period| period.day),
            )),
        ),
        (
            "hour",
            Arc::new(Int32Array::from_iter(
                periods.iter().map(|period| period.hour),
            )),
        ),
        ("input", repeated(Some(input), rows)),
        ("filename", repeated(Some(filename), rows)),
    ];
    named_batch(columns, rows)
}

fn repeated(text: Option<&str>, rows: usize) -> ArrayRef {
    ScalarValue::Utf8View(text.map(Into::into))
        .to_array_of_size(rows)
        .expect("plain text")
}

pub fn no_views() -> RecordBatch {
    Batch::default().finish(false, "")
}

pub fn no_periods() -> RecordBatch {
    periods_batch(&BTreeSet::new(), None, "", "")
}
