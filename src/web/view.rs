//! What a page says, apart from how it is written.

use axum::response::Response;
use datafusion::arrow::array::RecordBatch;

use crate::query::Node;
use crate::{Error, Result, Subject, Timeline, TopTrends};

pub enum Answer {
    View(View),
    /// An address on this server.
    Elsewhere(String),
    Other(Response),
}

#[derive(Default)]
pub struct View {
    /// What kind of thing the title names.
    pub kind: &'static str,
    pub title: String,
    /// What the search box holds.
    pub query: String,
    pub facts: Vec<(&'static str, u64)>,
    pub sections: Vec<Section>,
}

pub struct Section {
    /// Its key in JSON, and its anchor in the page.
    pub name: &'static str,
    pub heading: &'static str,
    pub note: Option<String>,
    /// Labels with their addresses; one without an address is the present choice.
    pub actions: Vec<(String, Option<String>)>,
    pub body: Body,
}

pub enum Body {
    /// JSON has all columns, and a page those that are named.
    Rows(RecordBatch, &'static [&'static str]),
    Trends(TopTrends),
    Timelines(Vec<(String, Timeline)>, Option<RecordBatch>),
    Drawing {
        subject: Subject,
        sources: Vec<Node>,
        targets: Vec<String>,
    },
    /// The command that builds its table, in which `DATASET` stands for the dataset.
    Missing(String),
}

impl Section {
    pub fn new(name: &'static str, heading: &'static str, body: Body) -> Self {
        Self {
            name,
            heading,
            note: None,
            actions: Vec::new(),
            body,
        }
    }

    pub fn noting(self, note: Option<String>) -> Self {
        Self { note, ..self }
    }
}

impl Body {
    pub fn not_stored(model: &str) -> Self {
        Self::Missing(format!("warcgraph run DATASET {model}"))
    }

    pub fn no_views() -> Self {
        Self::Missing("warcgraph trends DATASET LOGS...".into())
    }
}

/// A request's query.
#[derive(Clone, Default)]
pub struct Parameters(Vec<(String, String)>);

impl Parameters {
    pub fn parse(query: Option<&str>) -> Self {
        Self(serde_urlencoded::from_str(query.unwrap_or_default()).unwrap_or_default())
    }

    pub fn of(subject: &Subject) -> Self {
        match subject {
            Subject::Url(url) => Self::default().with("url", url),
            Subject::Host(host) => Self::default().with("host", host),
            Subject::Domain(domain) => Self::default().with("domain", domain),
        }
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(move |(key, _)| key == name)
            .map(|(_, value)| value.trim())
            .filter(|value| !value.is_empty())
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    /// From 1, which is also the default.
    pub fn number(&self, name: &str) -> Result<u64> {
        let number = self.text(name).map_or(Some(1), |text| {
            text.parse::<u32>().ok().filter(|number| *number > 0)
        });
        number
            .map(Into::into)
            .ok_or_else(|| Error::Usage(format!("{name} must be a whole number from 1 on")))
    }

    pub fn subject(&self) -> Result<Subject> {
        let given =
            |name, subject: fn(String) -> Subject| self.text(name).map(|text| subject(text.into()));
        let subject = given("url", Subject::Url)
            .or(given("host", Subject::Host))
            .or(given("domain", Subject::Domain));
        subject.ok_or_else(|| Error::Usage("give a url, a host or a domain".into()))
    }

    /// In place of any other value of that name.
    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let others = self.0.iter().filter(|(key, _)| key != name).cloned();
        Self(others.chain([(name.into(), value.to_string())]).collect())
    }

    pub fn at(&self, path: &str) -> String {
        format!(
            "{path}?{}",
            serde_urlencoded::to_string(&self.0).expect("pairs of text")
        )
    }
}

pub fn address_of(subject: &Subject) -> String {
    Parameters::of(subject).at("/links")
}

pub fn address_of_topics<'a>(titles: impl IntoIterator<Item = &'a str>) -> String {
    Parameters(
        titles
            .into_iter()
            .map(|title| ("title".into(), title.into()))
            .collect(),
    )
    .at("/topic")
}

pub fn name_of(subject: &Subject) -> &str {
    let (Subject::Url(name) | Subject::Host(name) | Subject::Domain(name)) = subject;
    name
}
