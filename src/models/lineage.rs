//! What each model depends on, and so whether its stored table is still true.
//!
//! A table's definition is a hash of its parsed query, of its directives, and of the definitions of all that the query reads,
//! down to the files of the inputs. A stored table whose definition has changed is stale.

use std::collections::HashMap;

use xxhash_rust::xxh3::Xxh3;

use super::model::Model;
use crate::dataset::Snapshot;
use crate::tables::ArchiveTable;
use crate::{Error, Result};

pub struct Lineage {
    snapshot: Snapshot,
    definitions: HashMap<String, String>,
    /// The models met so far, each after all that it reads.
    order: Vec<Model>,
    visiting: Vec<String>,
}

pub fn hash_of<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hasher = Xxh3::new();
    parts
        .into_iter()
        .for_each(|part| hasher.update(&[part.as_bytes(), &[0]].concat()));
    format!("{:032x}", hasher.digest128())
}

impl Lineage {
    pub async fn of(snapshot: &Snapshot) -> Result<Self> {
        let checkpoint = snapshot.checkpoint().await?;
        let of_files = |table: ArchiveTable| {
            let files = checkpoint.files_of(table).filter(|file| file.rows > 0);
            (
                table.name().to_owned(),
                hash_of(files.map(|file| file.path.as_str())),
            )
        };
        let definitions = ArchiveTable::STORED.map(of_files).into();
        Ok(Self {
            snapshot: snapshot.clone(),
            definitions,
            order: Vec::new(),
            visiting: Vec::new(),
        })
    }

    pub fn definition(&mut self, name: &str) -> Result<String> {
        if let Some(known) = self.definitions.get(name) {
            return Ok(known.clone());
        }
        let Some(model) = Model::named(&self.snapshot, name) else {
            return Ok(self
                .snapshot
                .stored(name)
                .map(|table| table.definition.clone())
                .unwrap_or_default());
        };
        if self.visiting.iter().any(|open| open == name) {
            return Err(Error::Usage(format!(
                "models may not read each other in a circle: {} > {name}",
                self.visiting.join(" > ")
            )));
        }
        self.visiting.push(name.into());
        let canonical_text = model.to_canonical_text()?;
        let reads_url_setting = canonical_text.to_ascii_lowercase().contains("dataset_url");
        let mut parts = vec![canonical_text];
        if reads_url_setting {
            parts.push(format!("{:?}", self.snapshot.settings().urls));
        }
        for read in model.reads()? {
            parts.push(self.definition(&read)?);
        }
        self.visiting.pop();
        self.order.push(model);
        Ok(self
            .definitions
            .entry(name.into())
            .or_insert(hash_of(parts.iter().map(String::as_str)))
            .clone())
    }

    /// These models and all that they read, each after what it reads.
    pub fn ancestry(mut self, names: &[&str]) -> Result<Vec<(Model, String)>> {
        for name in names {
            self.definition(name)?;
        }
        let with_definition = |model: Model| {
            let definition = self.definitions[model.name.as_ref()].clone();
            (model, definition)
        };
        Ok(self.order.into_iter().map(with_definition).collect())
    }
}
