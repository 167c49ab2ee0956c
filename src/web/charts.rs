//! Timelines as SVG. A line breaks at a gap, so that a gap never looks like a fall.

use chrono::NaiveDate;
use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::TimestampMicrosecondType;
use indicatif::HumanCount;
use maud::{Html, html};

use crate::{Extent, Timeline};

/// The plot is stretched to its box, so these are only units.
const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 100.0;

impl Extent {
    fn point(&self, day: NaiveDate, views: i64) -> (f64, f64) {
        let days = (self.last - self.first).num_days() as f64;
        let share = if days > 0.0 {
            (day - self.first).num_days() as f64 / days
        } else {
            0.5
        };
        (
            share * WIDTH,
            HEIGHT * (1.0 - views as f64 / self.highest.max(1) as f64),
        )
    }

    fn line(&self, timeline: &Timeline) -> String {
        let mut previous = None;
        let step = |(&day, &views): (&NaiveDate, &i64)| {
            let (x, y) = self.point(day, views);
            // A step of no length leaves a dot where a day stands alone.
            match previous.replace(day) == day.pred_opt() {
                true => format!("L{x:.1} {y:.1}"),
                false => format!("M{x:.1} {y:.1}h0"),
            }
        };
        timeline.range(self.first..).map(step).collect()
    }
}

pub fn sparkline(timeline: &Timeline) -> Html {
    let Some(scale) = Extent::of_sparkline(timeline) else {
        return html! {};
    };
    html! {
        svg.sparkline viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img" aria-label="Daily views" {
            path.line.series-0 d=(scale.line(timeline)) {}
        }
    }
}

/// All timelines have the same days. A dot marks each day with a spike.
pub fn timelines(topics: &[(String, Timeline)], spikes: Option<&RecordBatch>) -> Html {
    let days = || topics.iter().flat_map(|(_, timeline)| timeline);
    let Some(((&first, _), (&last, _))) = days().min().zip(days().max()) else {
        return html! {};
    };
    let scale = Extent {
        first,
        last,
        highest: rounded_up(days().map(|(_, &views)| views).max().unwrap_or(0)),
    };
    let spikes = spikes.into_iter().flat_map(|rows| {
        let times = rows["time"].as_primitive::<TimestampMicrosecondType>();
        (0..rows.num_rows()).filter_map(|row| {
            Some((
                rows["title"].as_string_view().value(row),
                times.value_as_date(row)?,
            ))
        })
    });
    let mark = |(title, day): (&str, NaiveDate)| {
        let (_, timeline) = topics.iter().find(|(known, _)| known == title)?;
        Some((day, scale.point(day, *timeline.get(&day)?)))
    };
    let marks = Vec::from_iter(spikes.filter_map(mark));
    html! {
        div.chart {
            div.y-axis { @for halves in [2, 1, 0] { span { (HumanCount((scale.highest * halves / 2) as u64)) } } }
            svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img" aria-label="Daily views" {
                @for halves in [0.0, 0.5, 1.0] { path.grid d={ "M0 " (HEIGHT * halves) "H" (WIDTH) } {} }
                @for (index, (_, timeline)) in topics.iter().enumerate() { path class={ "line series-" (index) } d=(scale.line(timeline)) {} }
                @for (day, (x, y)) in &marks { path.spike d={ "M" (x) " " (y) "h0" } { title { "Spike on " (day) } } }
            }
            div.x-axis { span { (first) } @if last > first { span { (last) } } }
        }
        ul.legend {
            @for (index, (title, _)) in topics.iter().enumerate() { li class={ "series-" (index) } { bdi { (title.replace('_', " ")) } } }
            @if !marks.is_empty() { li.spike { "A day with a spike" } }
        }
    }
}

/// The next number with a round half.
fn rounded_up(views: i64) -> i64 {
    let step = 2 * 10_i64.pow((views / 4).max(1).ilog10());
    (views.max(1) + step - 1) / step * step
}
