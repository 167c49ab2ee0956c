//! The pages of trends: the rankings, and the timelines of chosen topics.

use datafusion::arrow::compute::{filter_record_batch, is_not_null};

use super::search::titles_for;
use super::view::{Body, Parameters, Section, View, address_of_topics};
use crate::dataset::{ARTICLE_DOMAINS, RELATED_TOPICS, SPIKES, Snapshot};
use crate::query::{coverage, keyed_rows, timelines, top_trends};
use crate::{Error, Ranking, Result, Session};

const TRENDS_SHOWN: usize = 25;
/// As many as there are colours.
pub const MAX_COMPARED: usize = 6;
const MAX_ROWS: usize = 200;

pub async fn ranked(session: &Session, snapshot: &Snapshot) -> Result<View> {
    let mut view = View {
        kind: "Page views",
        title: "Trends".into(),
        ..View::default()
    };
    if snapshot.settings().project.is_none() {
        view.sections
            .push(Section::new("ranked", "Ranked", Body::no_views()));
        return Ok(view);
    }
    let top = |ranking| top_trends(session.context(), snapshot, ranking, TRENDS_SHOWN);
    let (ranked, rising, coverage) = futures::try_join!(
        top(Ranking::Monthly),
        top(Ranking::Daily),
        coverage(session.context(), snapshot)
    )?;
    view.facts = vec![
        ("complete days", coverage.complete_days.len() as u64),
        ("days with gaps", coverage.gaps.len() as u64),
    ];
    let last = coverage
        .complete_days
        .last()
        .map(|day| format!(", up to {day}"))
        .unwrap_or_default();
    view.sections = vec![
        Section::new("ranked", "Ranked", Body::Trends(ranked)).noting(Some(format!(
            "By the last 15 days against the 15 before{last}"
        ))),
        Section::new("rising", "Rising", Body::Trends(rising))
            .noting(Some("By the last day against a week earlier".into())),
    ];
    Ok(view)
}

pub async fn compared(snapshot: &Snapshot, parameters: &Parameters) -> Result<View> {
    let asked: Vec<&str> = parameters.all("title").collect();
    if !(1..=MAX_COMPARED).contains(&asked.len()) {
        return Err(Error::Usage(format!(
            "give from 1 to {MAX_COMPARED} titles"
        )));
    }
    let mut view = View {
        kind: "Topic",
        title: asked.join(", "),
        ..View::default()
    };
    if snapshot.settings().project.is_none() {
        view.sections
            .push(Section::new("timelines", "Daily views", Body::no_views()));
        return Ok(view);
    }
    let (mut found, mut unknown) = (Vec::new(), Vec::new());
    for text in asked {
        let candidates = Vec::from_iter([text.to_owned()].into_iter().chain(titles_for(text)));
        let known = timelines(snapshot, &candidates).await?;
        match candidates
            .into_iter()
            .zip(known)
            .find(|(_, timeline)| !timeline.is_empty())
        {
            Some(topic) if found.contains(&topic) => {}
            Some(topic) => found.push(topic),
            None => unknown.push(text),
        }
    }
    if found.is_empty() {
        return Err(Error::NotFound {
            location: view.title,
            cause: "no article of that title has views".into(),
        });
    }
    let titles: Vec<String> = found.iter().map(|(title, _)| title.clone()).collect();
    view.title = titles.join(", ").replace('_', " ");
    view.facts = vec![
        (
            "views",
            found
                .iter()
                .flat_map(|(_, timeline)| timeline.values())
                .sum::<i64>() as u64,
        ),
        ("days", found[0].1.len() as u64),
    ];
    let rows = |table| keyed_rows(snapshot, table, titles.clone(), MAX_ROWS);
    let (spikes, related, domains) =
        futures::try_join!(rows(SPIKES), rows(RELATED_TOPICS), rows(ARTICLE_DOMAINS))?;
    let related = related
        .map(|rows| filter_record_batch(&rows, &is_not_null(&rows["related_title"])?))
        .transpose()?;

    let note = (!unknown.is_empty()).then(|| format!("No views of: {}", unknown.join(", ")));
    let mut chart = Section::new(
        "timelines",
        "Daily views",
        Body::Timelines(found, spikes.clone()),
    )
    .noting(note);
    for title in titles.iter().filter(|_| titles.len() > 1) {
        let others = titles
            .iter()
            .map(String::as_str)
            .filter(|other| other != title);
        chart.actions.push((
            format!("Without {}", title.replace('_', " ")),
            Some(address_of_topics(others)),
        ));
    }
    // Of one topic, the rows need not say whose they are.
    let section = |name, heading, rows: Option<_>, shown: &'static [&'static str]| {
        let shown = &shown[usize::from(titles.len() == 1)..];
        Section::new(
            name,
            heading,
            rows.map_or_else(|| Body::not_stored(name), |rows| Body::Rows(rows, shown)),
        )
    };
    view.sections = vec![
        chart,
        section(
            SPIKES,
            "Spikes",
            spikes,
            &["topic", "time", "views", "expected", "score"],
        )
        .noting(Some(
            "Hours far above the usual rhythm, found in hourly logs only".into(),
        )),
        section(
            RELATED_TOPICS,
            "Related topics",
            related,
            &[
                "topic",
                "related_title",
                "links_to",
                "linked_from",
                "shared_sources",
            ],
        ),
        section(
            ARTICLE_DOMAINS,
            "Referring domains",
            domains,
            &["topic", "domain", "pages"],
        ),
    ];
    Ok(view)
}
