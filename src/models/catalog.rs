//! A dataset's tables by name: from its files where they are stored, and otherwise as views.

use std::sync::{Arc, RwLock};

use async_trait::async_trait;
use datafusion::catalog::view::ViewTable;
use datafusion::catalog::{MemorySchemaProvider, SchemaProvider, TableProvider};
use datafusion::common::{exec_datafusion_err, exec_err, internal_datafusion_err};
use datafusion::datasource::empty::EmptyTable;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::prelude::SessionContext;

use super::categories;
use super::model::Model;
use super::source_lists::SourceLists;
use super::views::redirects;
use crate::dataset::stored_types::cast_to_stored_types;
use crate::dataset::{REDIRECT_TITLES, Snapshot};
use crate::functions;
use crate::session::only_queries;

pub struct Catalog {
    snapshot: RwLock<Arc<Snapshot>>,
    /// Plans views. It holds its context weakly, since the context holds this catalog.
    state: Box<dyn Fn() -> Option<SessionState> + Send + Sync>,
    /// What the user creates during a session.
    scratch: MemorySchemaProvider,
    /// Stand in for the dataset's tables of these names.
    substitutes: MemorySchemaProvider,
}

impl Catalog {
    /// Makes `snapshot` the default schema of `context`.
    pub fn install(context: &SessionContext, snapshot: Snapshot) -> Result<Arc<Self>> {
        register_settings(context, &snapshot);
        let state = context.state_weak_ref();
        let catalog = Arc::new(Self {
            snapshot: RwLock::new(Arc::new(snapshot)),
            state: Box::new(move || Some(state.upgrade()?.read().clone())),
            scratch: MemorySchemaProvider::new(),
            substitutes: MemorySchemaProvider::new(),
        });
        let names = context.copied_config().options().catalog.clone();
        let schemas = context
            .catalog(&names.default_catalog)
            .ok_or_else(|| internal_datafusion_err!("no default catalog"))?;
        schemas.register_schema(&names.default_schema, Arc::clone(&catalog) as _)?;
        context.register_udtf("source_lists", Arc::new(SourceLists(Arc::clone(&catalog))));
        super::calls::register(context, &catalog);
        Ok(catalog)
    }

    pub fn state(&self) -> Result<SessionState> {
        (self.state)().ok_or_else(|| {
            exec_datafusion_err!("the warcgraph session of this table has been dropped")
        })
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        Arc::clone(&self.snapshot.read().expect("never poisoned"))
    }

    /// Moves on to the state that the head names now, and tells whether that is another.
    pub async fn refresh(&self, context: &SessionContext) -> crate::Result<bool> {
        let current = Snapshot::read(self.snapshot().root()).await?;
        let is_changed = current.differs_from(&self.snapshot());
        if is_changed {
            register_settings(context, &current);
            *self.snapshot.write().expect("never poisoned") = Arc::new(current);
        }
        Ok(is_changed)
    }

    /// Views that are planned from now on read `table` wherever they name `name`.
    pub fn substitute(&self, name: &str, table: Arc<dyn TableProvider>) -> Result<()> {
        self.substitutes
            .register_table(name.into(), table)
            .map(drop)
    }

    fn dataset_names(&self) -> Vec<String> {
        let mut names: Vec<String> = self
            .snapshot()
            .settings()
            .tables()
            .map(|table| table.name().into())
            .collect();
        names.extend(self.snapshot().stored_names().map(Into::into));
        names.extend(Model::all(&self.snapshot()).map(|model| model.name.into()));
        names.sort();
        names.dedup();
        names
    }

    fn check_not_in_dataset(&self, name: &str) -> Result<()> {
        if self.dataset_names().iter().any(|known| known == name) {
            return exec_err!(
                "{name} is a table of the dataset, which SQL only reads; choose another name"
            );
        }
        Ok(())
    }
}

/// SQL sees a dataset's settings as functions.
fn register_settings(context: &SessionContext, snapshot: &Snapshot) {
    let settings = snapshot.settings();
    context.register_udf(functions::dataset_url(settings.urls));
    context.register_udf(functions::dataset_fact(
        "dataset_is_whole",
        settings.reading.filter.is_none(),
    ));
    context.register_udf(functions::dataset_fact(
        "dataset_has_revisits",
        snapshot.has_revisits(),
    ));
}

#[async_trait]
impl SchemaProvider for Catalog {
    fn table_names(&self) -> Vec<String> {
        [self.dataset_names(), self.scratch.table_names()].concat()
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if let Some(table) = self.substitutes.table(name).await? {
            return Ok(Some(table));
        }
        if let Some(table) = self.snapshot().table(name).await? {
            return Ok(Some(table));
        }
        if name == categories::TABLE {
            return Ok(Some(Arc::new(EmptyTable::new(categories::schema()))));
        }
        if name == REDIRECT_TITLES {
            return Ok(Some(Arc::new(EmptyTable::new(redirects::schema()))));
        }
        let Some(model) = Model::named(&self.snapshot(), name) else {
            let snapshot = self.snapshot();
            return match self.scratch.table(name).await? {
                None if snapshot.settings().lacks(name) => Err(snapshot.lacks(name).into()),
                found => Ok(found),
            };
        };
        let state = self.state()?;
        let mut plan = state.create_logical_plan(&model.sql).await?;
        // A model comes from a file or from a dataset, and reading its table must change nothing.
        only_queries().verify_plan(&plan)?;
        if let ("revisit_edges", Some(condition)) =
            (name, &self.snapshot().settings().reading.filter)
        {
            let condition = state.create_logical_expr(condition, plan.schema())?;
            plan = LogicalPlanBuilder::from(plan).filter(condition)?.build()?;
        }
        let plan = cast_to_stored_types(plan)?;
        Ok(Some(Arc::new(ViewTable::new(plan, Some(model.sql.into())))))
    }

    fn register_table(
        &self,
        name: String,
        table: Arc<dyn TableProvider>,
    ) -> Result<Option<Arc<dyn TableProvider>>> {
        self.check_not_in_dataset(&name)?;
        self.scratch.register_table(name, table)
    }

    fn deregister_table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        self.check_not_in_dataset(name)?;
        self.scratch.deregister_table(name)
    }

    fn table_exist(&self, name: &str) -> bool {
        self.table_names().iter().any(|known| known == name)
    }
}

impl std::fmt::Debug for Catalog {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Catalog({})", self.snapshot().root().location)
    }
}
