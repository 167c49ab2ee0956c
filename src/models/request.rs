//! What a build is asked to do, and what it reports.

use super::views::changes::PageViews;
use crate::Error;
use crate::capture::links::LinkScope;
use crate::dataset::{Extra, Reading, Settings, Shard};
use crate::storage::Location;
use crate::urls::UrlSpelling;

/// What to build. A setting left as `None` stays as the dataset remembers it.
#[derive(Clone, Debug, Default)]
pub struct Build {
    /// Files, folders, globs, `s3://` prefixes, URLs or lists of paths.
    pub inputs: Vec<String>,
    /// A folder or `s3://bucket/prefix`.
    pub dataset: String,
    /// The crawl of inputs that are new to the dataset.
    pub crawl: Option<String>,
    /// A SQL condition on `edges`; an empty one keeps all.
    pub filter: Option<String>,
    /// Takes only the first so many inputs.
    pub max_files: Option<usize>,
    /// Inputs to take out of the dataset, by their `filename` in `inputs`.
    pub forget: Vec<String>,
    /// Rereads the inputs of an older reader, from where they were last seen.
    pub refresh: bool,
    /// Reads only this share of the inputs, and derives nothing: a last build without it does that.
    pub shard: Option<Shard>,
    /// Which kinds of link are kept.
    pub links: Option<LinkScope>,
    /// What else to keep of each page. The dataset keeps doing so.
    pub with: Vec<Extra>,
    /// Makes `inputs` logs or tables of page views, in place of archives.
    pub page_views: Option<PageViews>,
    /// Changing it reads no archive again.
    pub urls: Option<UrlSpelling>,
    /// See [`crate::Limits`].
    pub max_html_bytes: Option<usize>,
    /// See [`crate::Limits`].
    pub max_header_bytes: Option<usize>,
    /// See [`crate::Limits`].
    pub max_url_bytes: Option<usize>,
}

impl Build {
    pub(super) fn takes(&self, input: &Location) -> bool {
        self.shard.is_none_or(|shard| shard.takes(input))
    }

    pub(super) fn settings(&self, remembered: Settings) -> Settings {
        Settings {
            reading: self.reading(&remembered.reading),
            urls: self.urls.unwrap_or(remembered.urls),
            ..remembered
        }
    }

    pub(super) fn reading(&self, remembered: &Reading) -> Reading {
        let mut limits = remembered.limits;
        limits.max_html_bytes = self.max_html_bytes.unwrap_or(limits.max_html_bytes);
        limits.max_header_bytes = self.max_header_bytes.unwrap_or(limits.max_header_bytes);
        limits.max_url_bytes = self.max_url_bytes.unwrap_or(limits.max_url_bytes);
        let filter = self
            .filter
            .as_ref()
            .or(remembered.filter.as_ref())
            .map(|filter| filter.trim().to_owned());
        let mut reading = Reading::new(
            self.links.unwrap_or(remembered.links),
            filter.filter(|filter| !filter.is_empty()),
            limits,
        );
        reading
            .extras
            .extend(self.with.iter().chain(&remembered.extras));
        reading
    }
}

/// What a build did, and what the dataset holds after it.
#[derive(Debug, Default)]
pub struct BuildSummary {
    /// Inputs that were new, changed or outdated.
    pub inputs_read: usize,
    /// Their sizes together.
    pub bytes_read: u64,
    /// Inputs that the dataset had already.
    pub inputs_known: usize,
    /// The places of inputs whose rows are gone: forgotten, or replaced by what is there now.
    pub removed: Vec<String>,
    /// Files in a folder that are no archives.
    pub passed_over: Vec<String>,
    /// Inputs that could not be read. All others are kept.
    pub failures: Vec<Error>,
    /// `None` for a shard, and if nothing could be read, so that no dataset was made.
    pub totals: Option<Totals>,
}

/// The rows of a dataset's tables.
#[derive(Debug)]
pub struct Totals {
    /// Captures.
    pub pages: u64,
    /// Distinct targets and kinds within each capture.
    pub edges: u64,
    /// Distinct pairs of target and source.
    pub backlinks: u64,
    /// Things that were skipped, cut or left unresolved.
    pub problems: u64,
    /// A domain that has backlinks, for an example.
    pub example_domain: Option<String>,
}
