//! Table functions for what SQL cannot say, whose arguments are the names of tables.
//!
//! Planning a call reads nothing, not even those tables' schemas: all work starts when the first row
//! is asked for.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::catalog::{Session, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::{TableReference, plan_err};
use datafusion::datasource::TableType;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::prelude::{SessionContext, col};
use futures::future::BoxFuture;

use super::{Catalog, graph, views};
use crate::task::{self, Outlet};

type Compute = fn(Input, Outlet) -> BoxFuture<'static, crate::Result<()>>;

fn all() -> [TableFunction; 4] {
    [
        graph::chains::function(),
        graph::ranks::function(),
        views::series::function(),
        views::day_sums::function(),
    ]
}

pub fn is_function(name: &str) -> bool {
    all().iter().any(|function| function.name == name)
}

pub fn register(context: &SessionContext, catalog: &Arc<Catalog>) {
    for function in all() {
        let call = Call {
            function,
            catalog: Arc::clone(catalog),
            tables: Vec::new(),
        };
        context.register_udtf(call.function.name, Arc::new(call));
    }
}

#[derive(Clone, Debug)]
pub struct TableFunction {
    name: &'static str,
    /// The columns of each table that it takes, in words.
    takes: &'static [&'static str],
    schema: SchemaRef,
    sorted_by: Option<&'static str>,
    compute: Compute,
}

impl TableFunction {
    pub fn new(
        name: &'static str,
        takes: &'static [&'static str],
        columns: &[(&str, DataType)],
        compute: Compute,
    ) -> Self {
        let fields = columns
            .iter()
            .map(|(name, kind)| Field::new(*name, kind.clone(), true));
        Self {
            name,
            takes,
            schema: Arc::new(Schema::new(Vec::from_iter(fields))),
            sorted_by: None,
            compute,
        }
    }

    /// Promises that its rows come in this column's order.
    pub fn sorted_by(self, column: &'static str) -> Self {
        Self {
            sorted_by: Some(column),
            ..self
        }
    }
}

/// The tables that a call names, and the context in which to query them.
pub struct Input {
    pub context: SessionContext,
    pub catalog: Arc<Catalog>,
    tables: Vec<TableReference>,
}

impl Input {
    /// Quoted for a query.
    pub fn table(&self, argument: usize) -> String {
        self.tables[argument].to_quoted_string()
    }
}

#[derive(Clone, Debug)]
struct Call {
    function: TableFunction,
    catalog: Arc<Catalog>,
    /// Empty until it is called.
    tables: Vec<TableReference>,
}

impl TableFunctionImpl for Call {
    fn call_with_args(&self, args: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let TableFunction { name, takes, .. } = self.function;
        let table =
            |argument: &Expr| Some(TableReference::from(argument.as_literal()?.try_as_str()??));
        match args.exprs().iter().map(table).collect::<Option<Vec<_>>>() {
            Some(tables) if tables.len() == takes.len() => Ok(Arc::new(Self {
                tables,
                ..self.clone()
            })),
            _ => plan_err!(
                "{name} takes the name of a table of {}, in single quotes",
                takes.join(", then one of ")
            ),
        }
    }
}

/// The tables that the calls around a query are reading.
#[derive(Clone, Default)]
struct Enclosing(Vec<TableReference>);

#[async_trait]
impl TableProvider for Call {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.function.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        // The session that asks may be another program's, in which the tables have other names.
        let (mut state, enclosing) = (
            self.catalog.state()?,
            session.config().get_extension::<Enclosing>(),
        );
        let mut enclosing = Arc::unwrap_or_clone(enclosing.unwrap_or_default());
        if let Some(table) = self.tables.iter().find(|table| enclosing.0.contains(table)) {
            return plan_err!("{table} reads itself through {}", self.function.name);
        }
        enclosing.0.extend(self.tables.iter().cloned());
        state.config_mut().set_extension(Arc::new(enclosing));
        let planned = Arc::new(Planned {
            call: self.clone(),
            state,
        });
        let schema = self.schema();
        let is_read = |name: &&str| {
            projection.is_none_or(|columns| {
                columns
                    .iter()
                    .any(|&column| schema.field(column).name() == name)
            })
        };
        let order = self
            .function
            .sorted_by
            .filter(is_read)
            .map(|name| col(name).sort(true, false));
        let table = StreamingTable::try_new(self.schema(), vec![planned])?
            .with_sort_order(Vec::from_iter(order));
        table.scan(session, projection, &[], None).await
    }
}

#[derive(Debug)]
struct Planned {
    call: Call,
    state: SessionState,
}

impl PartitionStream for Planned {
    fn schema(&self) -> &SchemaRef {
        &self.call.function.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let input = Input {
            context: SessionContext::new_with_state(self.state.clone()),
            catalog: Arc::clone(&self.call.catalog),
            tables: self.call.tables.clone(),
        };
        task::produce(Arc::clone(self.schema()), |outlet| {
            (self.call.function.compute)(input, outlet)
        })
    }
}
