//! `domain_categories`: the user's own categories, which override those of the `domains` model.

use std::collections::BTreeMap;
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;

use super::lineage::hash_of;
use super::store::store_batch;
use crate::archive::ByteSource;
use crate::dataset::Transaction;
use crate::session::Engine;
use crate::storage::Location;
use crate::tables::cells::CellTable;
use crate::tables::columns::Cells::Text;
use crate::tables::columns::{self, Column};
use crate::{Error, Result, task, urls};

pub const TABLE: &str = "domain_categories";

const COLUMNS: &[Column<(String, String)>] = &[
    ("domain", Text(|(domain, _)| Some(domain.into()))),
    ("category", Text(|(_, category)| Some(category.into()))),
];

pub fn schema() -> SchemaRef {
    columns::schema(COLUMNS)
}

/// Replaces the dataset's categories by those in `file`.
pub async fn import(engine: &Engine, transaction: &mut Transaction<'_>, file: &str) -> Result<()> {
    let source = engine
        .services
        .storage
        .open(&Location::parse(file)?)
        .await?
        .source;
    let categories = task::spawn_blocking(move || read(&source))
        .await
        .map_err(|error| Error::io(crate::redact_location(file), error))?;
    let definition = hash_of(
        categories
            .iter()
            .flat_map(|(domain, category)| [domain.as_str(), category]),
    );
    if transaction.draft().is_stored_as(TABLE, &definition) {
        return Ok(());
    }
    store_batch(
        engine,
        transaction,
        TABLE,
        definition,
        columns::batch(COLUMNS, &Vec::from_iter(categories)),
    )
    .await
}

fn read(source: &Arc<dyn ByteSource>) -> io::Result<BTreeMap<String, String>> {
    let table = CellTable::open(source, ["domain", "category", "category"])?;
    let table = table
        .ok_or_else(|| io::Error::other("no header row with the columns domain and category"))?;
    let mut categories = BTreeMap::new();
    table.read(|cells, place| {
        let added = add(&mut categories, cells).map_err(|cause| place.fault(cause));
        added.map(ControlFlow::Continue)
    })?;
    Ok(categories)
}

fn add(categories: &mut BTreeMap<String, String>, cells: Option<[&str; 3]>) -> Result<(), String> {
    let [name, category, _] = cells.ok_or("has more cells than the header")?;
    let host = urls::typed_host(name).ok_or_else(|| format!("has '{name}', which is no domain"))?;
    let domain = urls::domain(&host);
    if host.strip_prefix("www.") != Some(domain) && host != domain {
        return Err(format!(
            "has the host {host}, and a category is for a whole domain such as {domain}"
        ));
    }
    if category.is_empty() {
        return Err("has no category".into());
    }
    match categories.insert(domain.into(), category.into()) {
        Some(other) if other != category => Err(format!(
            "puts {domain} in '{category}', and an earlier line in '{other}'"
        )),
        _ => Ok(()),
    }
}
