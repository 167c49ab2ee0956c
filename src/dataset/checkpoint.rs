//! What a dataset knows about its inputs, and the `inputs` table that shows it.

use std::collections::BTreeMap;

use datafusion::arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::Reading;
use crate::storage::{Fingerprint, Input};
use crate::tables::ArchiveTable;
use crate::tables::columns::Cells::{Integer, Text};
use crate::tables::columns::{self, Column, optional};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub inputs: BTreeMap<Fingerprint, InputRecord>,
    /// By place. The next build that is given them tries again.
    pub failures: BTreeMap<String, Failure>,
    /// Files that belong to no one input: packs and their lists, unresolved revisits, and empty tables.
    pub shared_files: Vec<DataFile>,
}

/// The commit of one input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputRecord {
    pub fingerprint: Fingerprint,
    /// Where it has been seen, the latest last.
    pub places: Vec<Place>,
    pub size: u64,
    pub crawl: String,
    pub reading: Reading,
    pub records: u64,
    pub has_revisits: bool,
    pub files: Vec<DataFile>,
    /// Its files lack the captures that another input has in a fuller format.
    pub is_trimmed: bool,
    /// Its files have only the captures that `subset` chose, so reading it again would not give the same.
    pub is_subset: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub name: String,
    pub revision: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub crawl: String,
    pub cause: String,
}

/// A Parquet file or a pack, by its path below the dataset's root.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataFile {
    pub path: String,
    pub bytes: u64,
    pub rows: u64,
    /// XXH3-64 of the file.
    pub checksum: u64,
}

impl DataFile {
    /// The fingerprint or random id with which the file's name starts.
    pub fn id(&self) -> &str {
        self.stem().split('-').next().unwrap_or_default()
    }

    pub fn is_of(&self, table: ArchiveTable) -> bool {
        self.path.split('/').next() == Some(table.name())
    }
}

impl Place {
    pub fn of(input: &Input) -> Self {
        Self {
            name: input.location.to_string(),
            revision: input.revision.clone(),
        }
    }
}

impl InputRecord {
    pub fn rows(&self, table: ArchiveTable) -> u64 {
        self.files
            .iter()
            .filter(|file| file.is_of(table))
            .map(|file| file.rows)
            .sum()
    }

    pub fn was_rewritten_at(&self, place: &Place) -> bool {
        self.places
            .iter()
            .any(|known| known.name == place.name && known != place)
    }

    pub fn latest_place(&self) -> &str {
        self.places.last().map_or("", |place| &place.name)
    }
}

impl Checkpoint {
    /// Whether anything was known of `place`.
    pub fn forget(&mut self, place: &str) -> bool {
        let is_there = |_: &String, input: &mut InputRecord| {
            input.places.iter().any(|known| known.name == place)
        };
        self.inputs.extract_if(.., is_there).count()
            + usize::from(self.failures.remove(place).is_some())
            > 0
    }

    pub fn all_files(&self) -> impl Iterator<Item = &DataFile> {
        self.inputs
            .values()
            .flat_map(|input| &input.files)
            .chain(&self.shared_files)
    }

    pub fn files_of(&self, table: ArchiveTable) -> impl Iterator<Item = &DataFile> {
        self.all_files().filter(move |file| file.is_of(table))
    }

    pub fn rows(&self, table: ArchiveTable) -> u64 {
        self.files_of(table).map(|file| file.rows).sum()
    }

    pub fn inputs_table(&self) -> RecordBatch {
        struct Row<'a> {
            filename: &'a str,
            crawl: &'a str,
            done: Option<&'a InputRecord>,
            error: Option<&'a str>,
        }
        fn rows_of(row: &Row, table: ArchiveTable) -> Option<i64> {
            Some(row.done?.rows(table) as i64)
        }
        let table: [Column<Row>; 10] = [
            ("filename", Text(|row| Some(row.filename.into()))),
            ("size", Integer(|row| Some(row.done?.size as i64))),
            ("records", Integer(|row| Some(row.done?.records as i64))),
            ("pages", Integer(|row| rows_of(row, ArchiveTable::Pages))),
            ("edges", Integer(|row| rows_of(row, ArchiveTable::Edges))),
            (
                "problems",
                Integer(|row| rows_of(row, ArchiveTable::Problems)),
            ),
            (
                "state",
                Text(|row| {
                    let state = row
                        .done
                        .map(|input| if input.is_subset { "subset" } else { "done" });
                    Some(state.unwrap_or("failed").into())
                }),
            ),
            ("crawl", Text(|row| Some(row.crawl.into()))),
            (
                "fingerprint",
                Text(|row| Some(row.done?.fingerprint.as_str().into())),
            ),
            ("error", Text(|row| optional(&row.error))),
        ];
        let done = self.inputs.values().map(|input| Row {
            filename: input.latest_place(),
            crawl: &input.crawl,
            done: Some(input),
            error: None,
        });
        let failed = self.failures.iter().map(|(filename, failure)| Row {
            filename,
            crawl: &failure.crawl,
            done: None,
            error: Some(&failure.cause),
        });
        let mut rows: Vec<Row> = done.chain(failed).collect();
        rows.sort_by_key(|row| row.filename);
        columns::batch(&table, &rows)
    }
}
