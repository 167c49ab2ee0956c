//! The files that one input gives to each table. A table without rows costs nothing.

use datafusion::arrow::array::{AsArray, RecordBatch};
use futures::future::try_join_all;

use crate::Result;
use crate::dataset::{DataFile, InputRecord, TableWriter};
use crate::storage::Object;
use crate::tables::ArchiveTable;

pub struct Writers<'a> {
    root: &'a Object,
    input: &'a InputRecord,
    /// Rows of any other table are dropped.
    tables: &'a [ArchiveTable],
    threads: usize,
    open: Vec<(Series, TableWriter)>,
}

/// Rows that go into the same files.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Series {
    table: ArchiveTable,
    /// Files of their own keep the mobile site's page views in the order of their log too.
    is_mobile: bool,
}

impl<'a> Writers<'a> {
    pub fn new(
        root: &'a Object,
        input: &'a InputRecord,
        tables: &'a [ArchiveTable],
        threads: usize,
    ) -> Self {
        Self {
            root,
            input,
            tables,
            threads,
            open: Vec::new(),
        }
    }

    pub async fn write(&mut self, table: ArchiveTable, rows: RecordBatch) -> Result<()> {
        if rows.num_rows() == 0 || !self.tables.contains(&table) {
            return Ok(());
        }
        let is_mobile = table == ArchiveTable::Pageviews && rows["is_mobile"].as_boolean().value(0);
        self.of(Series { table, is_mobile })?.write(rows).await
    }

    pub async fn finish(mut self) -> Result<Vec<DataFile>> {
        self.open
            .sort_by_key(|(series, _)| (series.is_mobile, series.table as usize));
        let finishing = self
            .open
            .into_iter()
            .map(|(_, writer)| writer.finish(false));
        let written = try_join_all(finishing).await?;
        Ok(written.into_iter().flat_map(|table| table.files).collect())
    }

    fn of(&mut self, series: Series) -> Result<&mut TableWriter> {
        let found = self.open.iter().position(|(open, _)| *open == series);
        let index = found.unwrap_or(self.open.len());
        if found.is_none() {
            let InputRecord {
                crawl, fingerprint, ..
            } = self.input;
            let writer = TableWriter::of_crawl(
                self.root,
                series.table,
                crawl,
                Some(fingerprint),
                self.threads,
            )?;
            self.open.push((series, writer));
        }
        Ok(&mut self.open[index].1)
    }
}
