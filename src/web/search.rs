//! The one search box: a URL, address or domain leads to its page, and anything else to topics and pages.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::view::{Answer, Body, Parameters, Section, View, address_of, name_of};
use crate::dataset::{BACKLINKS, DAILY_TIMELINES, Extra, OUTLINKS, PAGE_INDEX, Snapshot};
use crate::query::{LinkTable, keyed_rows, spellings};
use crate::urls::{self, Typed};
use crate::{Error, Result, Search, Session, Subject};

const RESULTS: usize = 30;
const MAX_WORDS: usize = 32;

pub async fn page(
    session: &Session,
    snapshot: &Arc<Snapshot>,
    parameters: &Parameters,
) -> Result<Answer> {
    let Some(text) = parameters.text("q") else {
        return Ok(Answer::Elsewhere("/".into()));
    };
    let topics = keyed_rows(snapshot, DAILY_TIMELINES, titles_for(text), RESULTS).await?;
    let topics = topics
        .filter(|rows| rows.num_rows() > 0)
        .map(|rows| rows.project(&[0, 3]))
        .transpose()?;
    let (subject, is_plain) = subject_of(text);
    // A node of an edge list can have any name.
    for meant in [&subject, &Subject::Url(text.into())] {
        if is_known(snapshot, meant).await? {
            return Ok(Answer::Elsewhere(address_of(meant)));
        }
    }
    if is_plain && topics.is_none() {
        return Ok(Answer::Elsewhere(address_of(&subject)));
    }
    if text.split_whitespace().count() > MAX_WORDS {
        return Err(Error::Usage(format!(
            "search for at most {MAX_WORDS} words"
        )));
    }
    let mut sections = Vec::new();
    sections.extend(topics.map(|rows| {
        Section::new(
            "topics",
            "Topics",
            Body::Rows(rows, &["topic", "total_views"]),
        )
    }));
    if !snapshot.settings().has(Extra::Words) {
        sections.push(Section::new(
            "pages",
            "Pages",
            Body::Missing("warcgraph build -o DATASET --with words".into()),
        ));
    } else if sections.is_empty() || text.contains(char::is_alphabetic) {
        let search = Search {
            text: text.into(),
            links_to: None,
            limit: RESULTS,
        };
        let found = crate::query::search(session.engine(), snapshot, &search).await?;
        sections.push(Section::new(
            "pages",
            "Pages",
            Body::Rows(
                found,
                &["url", "title", "backlinks", "referring_domains", "score"],
            ),
        ));
    }
    Ok(Answer::View(View {
        kind: "Search",
        title: text.into(),
        query: text.into(),
        sections,
        ..View::default()
    }))
}

/// What the text names if it is an address, and whether it plainly is one: `Node.js` and `AC/DC` could be too.
fn subject_of(text: &str) -> (Subject, bool) {
    let (typed, is_one_word) = (Typed::new(text), !text.contains(char::is_whitespace));
    let host = urls::host(&typed.url).filter(|host| is_one_word && host.contains('.'));
    let subject = match &host {
        Some(host) if !text.contains(['/', ':', '@', '?']) => {
            match host.trim_start_matches("www.") == urls::domain(host) {
                true => Subject::Domain(urls::domain(host).into()),
                false => Subject::Host(host.to_string()),
            }
        }
        _ => Subject::Url(text.into()),
    };
    let is_plain = host
        .is_some_and(|host| typed.had_scheme || text.contains('@') || urls::has_known_tld(&host));
    (subject, is_plain)
}

/// Whether it has links, or it or its front page was captured.
async fn is_known(snapshot: &Arc<Snapshot>, subject: &Subject) -> Result<bool> {
    for name in [BACKLINKS, OUTLINKS] {
        if let Some(table) = LinkTable::open(snapshot, name)?
            && table.page(subject, 0..0).await?.0 > 0
        {
            return Ok(true);
        }
    }
    let urls = spellings(name_of(subject), snapshot.settings().urls).0;
    Ok(keyed_rows(snapshot, PAGE_INDEX, urls, 1)
        .await?
        .is_some_and(|rows| rows.num_rows() > 0))
}

/// The ways in which an article of that name may be spelled.
pub fn titles_for(text: &str) -> BTreeSet<String> {
    let capital = |word: &str| {
        String::from_iter(
            word.chars()
                .take(1)
                .flat_map(char::to_uppercase)
                .chain(word.chars().skip(1)),
        )
    };
    let (typed, words) = (text.replace(' ', "_"), text.split([' ', '_']));
    [
        capital(&typed),
        capital(&typed.to_lowercase()),
        Vec::from_iter(words.map(capital)).join("_"),
        typed.to_uppercase(),
        typed,
    ]
    .into()
}
