//! One sorted run: the model `backlinks`, as if the dataset had only some of its files of `edges`.

use std::sync::Arc;

use datafusion::datasource::empty::EmptyTable;
use serde::{Deserialize, Serialize};

use super::increment::NEW_REVISITS;
use crate::Result;
use crate::dataset::{BACKLINKS, DataFile, Destination, Excerpt, REVISITS, Written};
use crate::models::Catalog;
use crate::models::model::Model;
use crate::session::Engine;
use crate::tables::ArchiveTable;

#[derive(Clone, Serialize, Deserialize)]
pub struct SortJob {
    excerpt: Excerpt,
    /// The files give only the links that new revisits have from them.
    is_lent: bool,
    destination: Destination,
}

impl SortJob {
    pub fn new(
        tables: &Excerpt,
        edges: &[DataFile],
        is_lent: bool,
        destination: &Destination,
    ) -> Self {
        let mut excerpt = tables.clone();
        excerpt.files = edges.to_vec();
        Self {
            excerpt,
            is_lent,
            destination: destination.clone(),
        }
    }

    /// Changes with anything that would change its rows, but for the SQL.
    pub fn key(&self) -> String {
        format!(
            "{} {} {}",
            self.excerpt.digest(),
            self.is_lent,
            self.destination.folder
        )
    }

    pub async fn perform(self, engine: &Engine) -> Result<Written> {
        let context = engine.new_context();
        let catalog =
            Catalog::install(&context, self.excerpt.open(&self.destination.root(engine)?))?;
        if self.is_lent {
            catalog.substitute(REVISITS, context.sql(NEW_REVISITS).await?.into_view())?;
            catalog.substitute(
                "revisit_edges",
                context.table_provider("revisit_edges").await?,
            )?;
            let edges = ArchiveTable::Edges;
            catalog.substitute(edges.name(), Arc::new(EmptyTable::new(edges.schema())))?;
        }
        let model = Model::named(&catalog.snapshot(), BACKLINKS).expect("built in");
        let rows = model.in_order(&context).await?.execute_stream().await?;
        self.destination.write(engine, rows).await
    }
}
