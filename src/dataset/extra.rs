//! What a dataset keeps only when it is asked to, and the tables that go with it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::layout::{CONTENT_INDEX, SEARCH_PAGES, WORD_INDEX, WORD_TOTALS};
use crate::tables::ArchiveTable;

/// Something that a build can keep of each page, besides its links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Extra {
    /// Word counts, and the index for `search`.
    Words,
    /// Each distinct payload, so that `get` needs no archive.
    Content,
}

impl Extra {
    /// The one that the table of this name comes with.
    pub(crate) fn giving(name: &str) -> Option<Self> {
        [Self::Words, Self::Content].into_iter().find(|extra| {
            extra.models().contains(&name) || extra.tables().iter().any(|own| own.name() == name)
        })
    }

    fn tables(self) -> &'static [ArchiveTable] {
        match self {
            Self::Words => &[ArchiveTable::PageWords],
            Self::Content => &[ArchiveTable::PageContent, ArchiveTable::Content],
        }
    }

    /// Every build stores these.
    pub(crate) fn models(self) -> &'static [&'static str] {
        match self {
            Self::Words => &["word_counts", WORD_TOTALS, WORD_INDEX, SEARCH_PAGES],
            Self::Content => &[CONTENT_INDEX],
        }
    }
}

impl fmt::Display for Extra {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Words => "words",
            Self::Content => "content",
        })
    }
}
