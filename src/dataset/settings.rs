//! What a dataset remembers of the commands that built it, and which tables it therefore has.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Extra, layout};
use crate::Limits;
use crate::capture::links::LinkScope;
use crate::tables::ArchiveTable;
use crate::urls::UrlSpelling;

/// Raised in each release in which the same archive gives other rows. `build --refresh` reads the
/// inputs of older readers again.
const READER_VERSION: u32 = 2;
/// Stands for the reader's version in an input that every build must try to read again.
const EXPIRED: u32 = 0;

const VIEW_TABLES: [ArchiveTable; 2] = [ArchiveTable::Pageviews, ArchiveTable::ViewPeriods];
/// The models that are stored whenever page views change.
const VIEW_MODELS: [&str; 6] = [
    "view_logs",
    "view_days",
    "article_redirects",
    layout::DAILY_TIMELINES,
    "trends",
    "top_trends",
];
const OTHER_VIEW_MODELS: [&str; 9] = [
    "complete_days",
    "complete_logs",
    "daily_views",
    "logged_hours",
    "hourly_views",
    "spikes",
    "article_links",
    "article_domains",
    "related_topics",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// Of archives.
    pub reading: Reading,
    /// The wiki whose page views it has, if any.
    pub project: Option<String>,
    pub urls: UrlSpelling,
    /// The queries of users' own models, by name.
    pub models: BTreeMap<String, String>,
}

impl Settings {
    pub fn has(&self, extra: Extra) -> bool {
        self.reading.extras.contains(&extra)
    }

    pub fn reading_of(&self, page_views: bool) -> Reading {
        match page_views {
            true => Reading {
                project: self.project.clone(),
                ..Reading::default()
            },
            false => self.reading.clone(),
        }
    }

    /// Whether an input with this `reading` matches these settings, whichever reader read it.
    pub fn would_give(&self, reading: &Reading) -> bool {
        let expected = Reading {
            reader_version: reading.reader_version,
            ..self.reading_of(reading.project.is_some())
        };
        *reading == expected && reading.reader_version != EXPIRED
    }

    /// Those that inputs give rows to.
    pub fn tables(&self) -> impl Iterator<Item = ArchiveTable> + use<> {
        Vec::from_iter(
            ArchiveTable::STORED
                .into_iter()
                .filter(|table| !self.lacks(table.name())),
        )
        .into_iter()
    }

    /// Whether a built-in table of this name is absent until something is asked for.
    pub fn lacks(&self, table: &str) -> bool {
        let mut of_views = VIEW_TABLES
            .map(ArchiveTable::name)
            .into_iter()
            .chain(VIEW_MODELS)
            .chain(OTHER_VIEW_MODELS);
        self.reading.lacks(table) || (self.project.is_none() && of_views.any(|name| name == table))
    }

    /// The models that lookups need, and that every committed state therefore has.
    pub fn lookup_models(&self) -> Vec<&'static str> {
        let of_extras = self.reading.extras.iter().flat_map(|extra| extra.models());
        let of_views = self.project.iter().flat_map(|_| &VIEW_MODELS);
        [layout::BACKLINKS, layout::PAGE_INDEX]
            .iter()
            .chain(of_extras)
            .chain(of_views)
            .copied()
            .collect()
    }
}

/// Everything besides its bytes that decides which rows an input gives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    pub(super) reader_version: u32,
    pub links: LinkScope,
    /// A SQL condition on `edges`.
    pub filter: Option<String>,
    pub limits: Limits,
    pub extras: BTreeSet<Extra>,
    /// Set if the input is page views, and no archive.
    pub project: Option<String>,
}

impl Reading {
    /// Makes it differ from the settings of any build.
    pub fn expire(&mut self) {
        self.reader_version = EXPIRED;
    }

    pub fn is_of_older_reader(&self) -> bool {
        self.reader_version != EXPIRED && self.reader_version < READER_VERSION
    }

    pub fn new(links: LinkScope, filter: Option<String>, limits: Limits) -> Self {
        Self {
            reader_version: READER_VERSION,
            links,
            filter,
            limits,
            extras: BTreeSet::new(),
            project: None,
        }
    }

    /// Whether an input gives rows to `table`.
    pub fn gives(&self, table: ArchiveTable) -> bool {
        let is_of_its_kind = VIEW_TABLES.contains(&table) == self.project.is_some();
        table == ArchiveTable::Problems || (is_of_its_kind && !self.lacks(table.name()))
    }

    pub fn tables(&self) -> impl Iterator<Item = ArchiveTable> {
        ArchiveTable::STORED
            .into_iter()
            .filter(|table| self.gives(*table))
    }

    fn lacks(&self, table: &str) -> bool {
        Extra::giving(table).is_some_and(|extra| !self.extras.contains(&extra))
    }
}

impl Default for Reading {
    fn default() -> Self {
        Self::new(LinkScope::default(), None, Limits::default())
    }
}
