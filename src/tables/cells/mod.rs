//! Tables that users bring, as CSV, TSV or Parquet, read as rows of text cells in columns of known names.

mod delimited;
mod parquet;

use std::fmt::Display;
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

pub use parquet::is_parquet;

use crate::archive::ByteSource;

/// Two columns that a table must have, and one that it may have.
pub type Names = [&'static str; 3];
/// Where those columns are.
type Layout = [Option<usize>; 3];

fn layout<'a>(names: Names, header: impl Iterator<Item = &'a str>) -> Option<Layout> {
    let header: Vec<&str> = header.map(str::trim).collect();
    let layout = names.map(|name| {
        header
            .iter()
            .position(|cell| cell.replace(' ', "_").eq_ignore_ascii_case(name))
    });
    layout[0].and(layout[1]).and(Some(layout))
}

/// Where a row stands, for reporting it.
#[derive(Clone, Copy)]
pub struct RowPlace {
    /// Counts from 1, as an editor shows it.
    pub number: u64,
    pub offset: u64,
    pub bytes: u64,
}

impl RowPlace {
    /// For a row that ends the reading.
    pub fn fault(&self, cause: impl Display) -> io::Error {
        io::Error::other(format!("line {} {cause}", self.number))
    }
}

pub struct CellTable(Format);

enum Format {
    Delimited(delimited::Table),
    Parquet(parquet::Table),
}

impl CellTable {
    /// `None` if `source` is no table with the first two of `names`.
    pub fn open(source: &Arc<dyn ByteSource>, names: Names) -> io::Result<Option<Self>> {
        let format = match parquet::Table::open(source, names)? {
            Some(table) => Some(Format::Parquet(table)),
            None => delimited::Table::open(source, names)?.map(Format::Delimited),
        };
        Ok(format.map(Self))
    }

    pub fn has_all_columns(&self) -> bool {
        match &self.0 {
            Format::Delimited(table) => table.layout[2].is_some(),
            Format::Parquet(table) => table.layout[2].is_some(),
        }
    }

    /// Gives `visit` each row's named cells; `None` for a row with more cells than the header.
    pub fn read(
        self,
        visit: impl FnMut(Option<[&str; 3]>, &RowPlace) -> io::Result<ControlFlow<()>>,
    ) -> io::Result<()> {
        match self.0 {
            Format::Delimited(table) => table.read(visit),
            Format::Parquet(table) => table.read(visit),
        }
    }
}
