//! `warcgraph trends`.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use chrono::NaiveDate;
use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::Float64Type;
use warcgraph::export::shell_word;
use warcgraph::{
    Build, Coverage, Extent, PageViews, Ranking, Result, Session, Timeline, TopTrends,
};

use super::build::describe_work;
use super::output::{self, Format};
use super::report::{Report, counted};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const GAPS_SHOWN: usize = 6;

#[derive(clap::Args)]
pub struct Args {
    /// A folder or s3://bucket/prefix
    dataset: String,
    /// Wikimedia's hourly pagecounts-*.gz or pageviews-*.gz, or tables of title, date and views: files, folders,
    /// globs, s3:// prefixes or https:// URLs
    #[arg(value_name = "INPUT", value_parser = super::options::location_parser())]
    inputs: Vec<String>,
    /// A table of redirect_title and true_title, or each of page.sql.gz and redirect.sql.gz; the dataset remembers them
    #[arg(long, value_name = "FILE")]
    redirects: Vec<String>,
    /// The wiki, by its code in the logs; the dataset remembers it [default: en]
    #[arg(long, value_name = "CODE")]
    project: Option<String>,
    /// Print this many trends
    #[arg(long, value_name = "N", default_value = "20", value_parser = clap::value_parser!(u16).range(0..=1000))]
    top: u16,
}

pub async fn run(
    args: &Args,
    session: &mut Session,
    format: Format,
    report: &Report,
) -> Result<ExitCode> {
    let mut status = ExitCode::SUCCESS;
    if !args.inputs.is_empty() || !args.redirects.is_empty() || args.project.is_some() {
        let request = Build {
            inputs: args.inputs.clone(),
            dataset: args.dataset.clone(),
            page_views: Some(PageViews {
                project: args.project.clone(),
                redirects: args.redirects.clone(),
            }),
            ..Build::default()
        };
        let start = Instant::now();
        let summary = report.watch(session.build(&request)).await?;
        report.errors(&summary.failures);
        let Some(totals) = &summary.totals else {
            return Ok(ExitCode::FAILURE);
        };
        describe_work(&summary, start.elapsed().as_secs_f64(), report);
        super::build::describe_problems(&args.dataset, totals, report);
        status = ExitCode::from(u8::from(!summary.failures.is_empty()));
    }
    session.attach(&args.dataset).await?;
    let reader = session.cached_reader();
    let coverage = reader.view_coverage().await?;
    let top = reader.top_trends(Ranking::Monthly, args.top.into()).await?;
    if args.top > 0 {
        output::print_batch(with_sparklines(&top, format)?, format).await?;
    }
    describe(
        &coverage,
        &top,
        &warcgraph::redact_location(&args.dataset),
        report,
    );
    Ok(status)
}

fn with_sparklines(top: &TopTrends, format: Format) -> Result<RecordBatch> {
    let mut columns: Vec<(&str, ArrayRef)> = Vec::new();
    for (field, column) in top
        .rows
        .schema_ref()
        .fields()
        .iter()
        .zip(top.rows.columns())
    {
        // On a screen, sixteen digits would crowd out the sparkline.
        let scale = if field.name() == "error" { 1e5 } else { 1.0 };
        let rounded = column
            .as_primitive_opt::<Float64Type>()
            .filter(|_| format == Format::Table);
        let rounded = rounded.map(|numbers| {
            Arc::new(numbers.unary::<_, Float64Type>(|number| (number * scale).round() / scale))
                as ArrayRef
        });
        columns.push((field.name(), rounded.unwrap_or_else(|| Arc::clone(column))));
    }
    columns.push((
        "sparkline",
        Arc::new(StringArray::from_iter_values(
            top.timelines.iter().map(sparkline),
        )),
    ));
    Ok(RecordBatch::try_from_iter(columns)?)
}

/// A bar for each of the last days, from 0 to the highest, and a dot for a gap.
fn sparkline(timeline: &Timeline) -> String {
    let Some(Extent {
        first,
        last,
        highest,
    }) = Extent::of_sparkline(timeline)
    else {
        return String::new();
    };
    let bar = |day: NaiveDate| {
        timeline.get(&day).map_or('·', |views| {
            BARS[((views * 7 + highest / 2) / highest) as usize]
        })
    };
    first
        .iter_days()
        .take_while(|day| *day <= last)
        .map(bar)
        .collect()
}

fn describe(coverage: &Coverage, top: &TopTrends, dataset: &str, report: &Report) {
    let Coverage {
        project,
        complete_days,
        gaps,
        repeated_logs,
    } = coverage;
    report.say(match complete_days.first().zip(complete_days.last()) {
        Some((first, last)) => format!("Views of {project} on {}, {first} to {last}.", counted(complete_days.len() as u64, "complete day")),
        None => "No day is complete yet. A day's logs are those from …-010000 to the next day's …-000000.".into(),
    });
    let lacks = |name| top.rows[name].null_count() > 0;
    if lacks("monthly_trend") || lacks("daily_trend") {
        report.say("A monthly trend needs 30 days, most of them complete; a daily trend, the day a week before the last.");
    }
    if !gaps.is_empty() {
        let gap = |(day, hours): &(NaiveDate, i64)| format!("{day} ({hours} of 24 hours)");
        let shown = Vec::from_iter(
            gaps[gaps.len().saturating_sub(GAPS_SHOWN)..]
                .iter()
                .map(gap),
        )
        .join(", ");
        let all = match gaps.len() > GAPS_SHOWN {
            true => format!(
                "; all {}: warcgraph sql {} -c 'select * from view_days where not is_complete'",
                gaps.len(),
                shell_word(dataset)
            ),
            false => String::new(),
        };
        report.error(format!("gaps, which are left out: {shown}{all}"));
    }
    if let Some(first) = repeated_logs.first() {
        report.error(format!(
            "{} not counted, as another has the same hour; the first is {first}",
            counted(repeated_logs.len() as u64, "log")
        ));
    }
}
