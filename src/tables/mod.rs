//! Archives as Arrow rows: the tables' columns, the one scan that fills them, and its SQL face.

pub mod cells;
pub mod columns;
mod edge_list;
pub mod edges;
mod file_source;
mod gate;
mod page_list;
pub mod pages;
pub mod payloads;
mod picker;
mod place;
pub mod problems;
mod provider;
mod records;
mod scan;
mod sinks;
mod views;
pub mod words;

use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use serde::{Deserialize, Serialize};

pub use file_source::{ArchiveSource, input_of};
pub use gate::Gate;
pub use picker::{Picker, RecordPlace};
pub use provider::ReadFunction;
pub use scan::{Rows, ScanRequest, TextUse, Wanted, scan};

use self::edges::LinksBuilder;
use crate::Limits;
use crate::capture::links::LinkScope;
use crate::progress::Progress;
use crate::storage::{Fingerprint, Location, Storage};

/// A table that is read straight from archives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ArchiveTable {
    Pages,
    Edges,
    Problems,
    Records,
    PageWords,
    PageContent,
    Content,
    Pageviews,
    ViewPeriods,
    /// `pages` as `read_pages` gives it, with the column `text`.
    PagesWithText,
}

impl ArchiveTable {
    /// Those that have a `read_*` function.
    pub const ALL: [Self; 6] = [
        Self::Pageviews,
        Self::PagesWithText,
        Self::Edges,
        Self::Problems,
        Self::Records,
        Self::PageWords,
    ];
    /// Those that a dataset can keep.
    pub const STORED: [Self; 8] = [
        Self::Pages,
        Self::Edges,
        Self::Problems,
        Self::PageWords,
        Self::PageContent,
        Self::Content,
        Self::Pageviews,
        Self::ViewPeriods,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pages | Self::PagesWithText => "pages",
            Self::PageWords => "page_words",
            Self::PageContent => "page_content",
            Self::Content => "content",
            Self::Pageviews => "pageviews",
            Self::ViewPeriods => "view_periods",
            Self::Edges => "edges",
            Self::Problems => "problems",
            Self::Records => "records",
        }
    }

    /// Made once, since a build asks for some with each batch and each input.
    fn empty(self) -> RecordBatch {
        static EMPTY: [OnceLock<RecordBatch>; ArchiveTable::PagesWithText as usize + 1] =
            [const { OnceLock::new() }; _];
        EMPTY[self as usize]
            .get_or_init(|| RecordBatch::new_empty(self.new_schema()))
            .clone()
    }

    pub fn schema(self) -> SchemaRef {
        self.empty().schema()
    }

    fn new_schema(self) -> SchemaRef {
        match self {
            Self::Pages => columns::schema(&pages::COLUMNS),
            Self::PagesWithText => pages::with_text(&Self::Pages.empty(), None).schema(),
            Self::PageWords => words::Words::default().rows.schema(),
            Self::PageContent => payloads::page_content(&Self::Pages.empty(), &[]).schema(),
            Self::Content => columns::schema(payloads::CONTENT_COLUMNS),
            Self::Pageviews => views::no_views().schema(),
            Self::ViewPeriods => views::no_periods().schema(),
            Self::Edges => LinksBuilder::default()
                .finish(Self::Pages.empty())
                .edges()
                .schema(),
            Self::Problems => columns::schema(problems::COLUMNS),
            Self::Records => columns::schema(&records::COLUMNS),
        }
    }
}

/// What every scan of a session shares.
#[derive(Clone, Debug)]
pub struct ScanServices {
    pub storage: Arc<Storage>,
    pub progress: Arc<Progress>,
    pub limits: Limits,
    pub scope: LinkScope,
}

/// What each row says about the input that it came from.
#[derive(Debug)]
pub struct Origin {
    pub fingerprint: Fingerprint,
    pub filename: String,
    pub crawl: String,
}

/// The `CC-MAIN-2024-22` in a path, else `default`.
pub fn crawl_of(location: &Location) -> String {
    const SHAPE: &str = "CC-MAIN-0000-00";
    let path = location.to_string();
    let name_at = |(start, _): (usize, &str)| {
        let rest = &path[start..];
        let fits =
            |(found, shape): (u8, u8)| found == shape || (shape == b'0' && found.is_ascii_digit());
        let length = rest
            .bytes()
            .zip(SHAPE.bytes())
            .take_while(|&pair| fits(pair))
            .count();
        // The oldest crawls are named for two years, as in CC-MAIN-2009-2010.
        (length == SHAPE.len()).then(|| {
            &rest[..length
                + rest[length..]
                    .bytes()
                    .take_while(u8::is_ascii_digit)
                    .count()]
        })
    };
    path.match_indices("CC-MAIN-")
        .find_map(name_at)
        .unwrap_or("default")
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_crawl_comes_from_the_folder_and_not_from_the_file_name() {
        for (path, crawl) in [
            (
                "s3://b/crawl-data/CC-MAIN-2024-22/segments/1/CC-MAIN-20240517233122-20240518023122-00000.warc.gz",
                "CC-MAIN-2024-22",
            ),
            (
                "s3://b/CC-MAIN-20240517233122-20240518023122-00000.warc.gz",
                "default",
            ),
            ("s3://b/CC-MAIN-2009-2010/a.arc.gz", "CC-MAIN-2009-2010"),
        ] {
            assert_eq!(crawl_of(&Location::parse(path).unwrap()), crawl);
        }
    }
}
