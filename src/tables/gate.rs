//! The part of a filter that headers alone can decide, so that a rejected payload is never decoded.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::error::Result;
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_expr::{PhysicalExpr, conjunction_opt, split_conjunction};
use datafusion::physical_expr_common::physical_expr::is_volatile;

use super::columns::{self, Column};
use super::{ArchiveTable, edges, pages, records};

/// Only saves work: whoever sets the filter still applies all of it to the rows.
#[derive(Clone, Debug)]
pub struct Gate {
    pub(super) predicate: Arc<dyn PhysicalExpr>,
    /// The columns that it reads, in its order, by their names in `pages` or `records`.
    columns: Vec<&'static str>,
}

impl Gate {
    /// `None` if every condition on `table` needs the payload.
    pub fn new(table: ArchiveTable, filters: &[Arc<dyn PhysicalExpr>]) -> Result<Option<Self>> {
        let known = header_columns(table);
        let reads = |condition, name: &str| {
            collect_columns(condition)
                .iter()
                .any(|column| column.name() == name)
        };
        let is_decided = |condition: &&Arc<dyn PhysicalExpr>| {
            let is_known = |name: &str| known.iter().any(|(known, _)| *known == name);
            !is_volatile(condition)
                && collect_columns(condition)
                    .iter()
                    .all(|column| is_known(column.name()))
        };
        let Some(predicate) = conjunction_opt(
            filters
                .iter()
                .flat_map(split_conjunction)
                .filter(is_decided)
                .cloned(),
        ) else {
            return Ok(None);
        };
        let (names, columns): (Vec<_>, Vec<_>) = known
            .into_iter()
            .filter(|(name, _)| reads(&predicate, name))
            .unzip();
        let schema = table.schema();
        let indices = names
            .iter()
            .map(|name| schema.index_of(name))
            .collect::<Result<Vec<_>, _>>()?;
        let predicate = reassign_expr_columns(predicate, &schema.project(&indices)?)?;
        Ok(Some(Self { predicate, columns }))
    }

    pub(super) fn admits<T>(&self, table: &[Column<T>], row: &T) -> bool {
        let wanted = self
            .columns
            .iter()
            .filter_map(|name| table.iter().find(|(known, _)| known == name));
        let verdict = self
            .predicate
            .evaluate(&columns::batch(wanted, std::slice::from_ref(row)));
        // An error is left for the full filter to report.
        verdict
            .and_then(|verdict| verdict.into_array(1))
            .map_or(true, |verdict| {
                verdict
                    .as_boolean_opt()
                    .is_none_or(|verdict| verdict.true_count() == 1)
            })
    }
}

/// Each as its name in `table` and its name in the row that the gate sees.
fn header_columns(table: ArchiveTable) -> Vec<(&'static str, &'static str)> {
    fn except<T>(all: &[Column<T>], content: &[&str]) -> Vec<(&'static str, &'static str)> {
        all.iter()
            .filter(|(name, _)| !content.contains(name))
            .map(|(name, _)| (*name, *name))
            .collect()
    }
    match table {
        ArchiveTable::PageWords => ["page_id", "url", "crawl"].map(|name| (name, name)).into(),
        ArchiveTable::Pages | ArchiveTable::PagesWithText => {
            except(&pages::COLUMNS, &pages::CONTENT_COLUMNS)
        }
        ArchiveTable::Edges => edges::PAGE_COLUMNS.into(),
        ArchiveTable::Records => except(&records::COLUMNS, &records::CONTENT_COLUMNS),
        _ => Vec::new(),
    }
}
