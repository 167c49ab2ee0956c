//! A view as a page. Maud escapes every value, and nothing here bypasses that.

use axum::response::Html as HtmlResponse;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use indicatif::{DecimalBytes, HumanCount};
use maud::{DOCTYPE, Html, html};

use super::topics::MAX_COMPARED;
use super::view::{Body, Section, View, address_of, address_of_topics};
use super::{charts, drawing};
use crate::export::{ColumnText, shell_word, shortened};
use crate::{Subject, Timeline};

const MAX_SHOWN_CHARS: usize = 200;

pub fn view(view: &View, dataset: &str) -> HtmlResponse<String> {
    let body = html! {
        p.kind { (view.kind) }
        h1 { bdi { (shortened(&view.title, MAX_SHOWN_CHARS)) } @if view.kind == "URL" { (live_link(&view.title)) } }
        @if !view.facts.is_empty() {
            dl.facts { @for (name, count) in &view.facts { div { dt { (name) } dd { (HumanCount(*count)) } } } }
        }
        @for each in &view.sections { (section(each, dataset)) }
    };
    page(&view.title, &view.query, dataset, body)
}

pub fn error(message: &str, dataset: &str) -> HtmlResponse<String> {
    page(
        "Error",
        "",
        dataset,
        html! { h1 { "That did not work" } p.error { (message) } },
    )
}

fn page(title: &str, query: &str, dataset: &str, body: Html) -> HtmlResponse<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (shortened(title, 80)) " · warcgraph" }
                link rel="stylesheet" href="/style.css";
                link rel="icon" href="data:,";
            }
            body {
                header {
                    a.brand href="/" title=(dataset) { "warcgraph" }
                    form action="/search" role="search" {
                        input type="search" name="q" value=(query) aria-label="Search" placeholder="URL, domain, words, topic";
                        button { "Search" }
                    }
                    nav { a href="/" { "Overview" } a href="/trends" { "Trends" } }
                }
                main { (body) }
            }
        }
    };
    HtmlResponse(page.into_string())
}

fn section(section: &Section, dataset: &str) -> Html {
    html! {
        section id=(section.name) {
            div.heading {
                h2 { (section.heading) }
                @if let Some(note) = &section.note { span.note { (note) } }
                div.actions {
                    @for (label, address) in &section.actions {
                        @if let Some(address) = address { a href=(address) { (label) } } @else { span aria-current="true" { (label) } }
                    }
                }
            }
            @match &section.body {
                Body::Rows(rows, shown) => (table(rows, shown, None)),
                Body::Trends(top) => (table(&top.rows, &["topic", "total_views", "monthly_trend", "daily_trend"], Some(&top.timelines))),
                Body::Timelines(topics, spikes) => {
                    (charts::timelines(topics, spikes.as_ref()))
                    @if topics.len() < MAX_COMPARED {
                        form.compare action="/topic" {
                            @for (title, _) in topics { input type="hidden" name="title" value=(title); }
                            input name="title" aria-label="Another topic" placeholder="Another topic" required;
                            button { "Compare" }
                        }
                    }
                },
                Body::Drawing { subject, sources, targets } => (drawing::draw(subject, sources, targets)),
                Body::Missing(command) => p.empty { "Not built yet. To build it: " code { (command.replace("DATASET", &shell_word(dataset))) } },
            }
        }
    }
}

/// A column that is shown, with each of its values as text.
struct Shown<'a> {
    /// It decides what the values link to. `topic` is the column `title` of an article.
    role: &'a str,
    field: &'a FieldRef,
    values: Vec<Option<String>>,
}

fn table(rows: &RecordBatch, shown: &[&str], timelines: Option<&[Timeline]>) -> Html {
    let column = |role| {
        let index = rows
            .schema()
            .index_of(if role == "topic" { "title" } else { role })
            .ok()?;
        let field = &rows.schema_ref().fields()[index];
        let mut text = ColumnText::new(field, rows.column(index)).ok()?;
        let values = Vec::from_iter((0..rows.num_rows()).map(|row| {
            text.get(row)
                .ok()?
                .filter(|text| !text.is_empty())
                .map(String::from)
        }));
        // Edge lists have no dates or anchors, and a short history no trends.
        values.iter().any(Option::is_some).then_some(Shown {
            role,
            field,
            values,
        })
    };
    let columns: Vec<Shown> = shown.iter().copied().filter_map(column).collect();
    let class = |column: &Shown| match column.field.data_type() {
        kind if kind.is_numeric() => "number",
        kind if kind.is_temporal() => "time",
        _ => "text",
    };
    html! {
        @if columns.is_empty() { p.empty { "None." } } @else {
            table.narrow[columns.len() <= 2 && columns.iter().any(|column| class(column) == "number")] {
                thead { tr { @for column in &columns { th class=(class(column)) { (label(column.role)) } } @if timelines.is_some() { th { "Last 30 days" } } } }
                tbody {
                    @for row in 0..rows.num_rows() {
                        tr {
                            @for column in &columns {
                                td class=(class(column)) data-label=(label(column.role)) { @if let Some(text) = &column.values[row] { (cell(column, text)) } }
                            }
                            @if let Some(timelines) = timelines { td { (charts::sparkline(&timelines[row])) } }
                        }
                    }
                }
            }
        }
    }
}

fn label(role: &str) -> String {
    match role {
        "url" => "Page".into(),
        "related_title" => "Related topic".into(),
        "in_links" => "Links from them".into(),
        "bytes" => "Size".into(),
        "mime" => "Type".into(),
        "time" | "fetch_time" => "Time (UTC)".into(),
        _ => role[..1].to_uppercase() + &role[1..].replace('_', " "),
    }
}

fn cell(column: &Shown, text: &str) -> Html {
    let short = shortened(text, MAX_SHOWN_CHARS);
    match (column.role, column.field.data_type()) {
        ("source" | "target" | "url", _) => {
            html! { a href=(address_of(&Subject::Url(text.into()))) { bdi { (short) } } (live_link(text)) }
        }
        ("domain", _) => {
            html! { a href=(address_of(&Subject::Domain(text.into()))) { bdi { (short) } } }
        }
        ("topic" | "related_title", _) => {
            html! { a href=(address_of_topics([text])) { bdi { (short.replace('_', " ")) } } }
        }
        ("change", _) => html! { span.badge.lost[text == "lost"] { (text) } },
        ("bytes", _) => html! { (DecimalBytes(text.parse().unwrap_or(0))) },
        ("score", _) => html! { (format!("{:.2}", text.parse::<f64>().unwrap_or(0.0))) },
        ("time" | "fetch_time", _) => html! { (text.get(..16).unwrap_or(text).replace('T', " ")) },
        (_, DataType::Timestamp(..)) => html! { (text.get(..10).unwrap_or(text)) },
        (_, DataType::Boolean) => html! { (if text == "true" { "yes" } else { "no" }) },
        (_, kind) if kind.is_numeric() => {
            let number = text.parse::<f64>().unwrap_or(0.0).round();
            html! { @if number < 0.0 { "−" } (HumanCount(number.abs() as u64)) }
        }
        _ => html! { bdi { (short) } },
    }
}

/// The only way out of the explorer. No other scheme becomes a link.
fn live_link(url: &str) -> Html {
    let is_safe = ["http://", "https://", "mailto:"]
        .iter()
        .any(|scheme| url.starts_with(scheme));
    html! { @if is_safe { " " a.live href=(url) rel="noreferrer nofollow" title="Open the live address" { "↗" } } }
}
