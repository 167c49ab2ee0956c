//! Which built-in models still have the query that filled their tables in format 1.

use crate::Result;
use crate::dataset::Snapshot;
use crate::models::lineage::hash_of;
use crate::models::model::Model;

/// The hash of the canonical text of each built-in model of format 1.
const QUERY_HASHES: &str = include_str!("format_1_queries.txt");

/// Whether the table `name` and all that it reads are defined as they were in format 1.
pub fn is_unchanged(snapshot: &Snapshot, name: &str) -> Result<bool> {
    let Some(model) = Model::named(snapshot, name) else {
        return Ok(true);
    };
    if !snapshot.settings().models.contains_key(name) && !has_format_1_query(&model)? {
        return Ok(false);
    }
    for table in model.reads()? {
        if !is_unchanged(snapshot, &table)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn has_format_1_query(model: &Model) -> Result<bool> {
    let expected = format_line(model)?;
    Ok(QUERY_HASHES.lines().any(|line| line == expected))
}

fn format_line(model: &Model) -> Result<String> {
    Ok(format!(
        "{} {}",
        hash_of([model.to_canonical_text()?.as_str()]),
        model.name
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A model whose query has changed on purpose belongs here: its old tables are then stale.
    const CHANGED_MODELS: [&str; 0] = [];

    /// This also fails if a new SQL parser prints a query differently, which would make tables stale.
    #[test]
    fn built_in_models_have_their_format_1_queries() {
        let changed = Model::built_in().filter(|model| !has_format_1_query(model).unwrap());
        assert_eq!(
            Vec::from_iter(changed.map(|model| model.name)),
            CHANGED_MODELS
        );
    }
}
