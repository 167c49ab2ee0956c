//! Brings stored models up to date on a transaction's draft.

use std::time::{Duration, Instant};

use datafusion::arrow::array::RecordBatch;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::prelude::SessionContext;

use super::lineage::{Lineage, hash_of};
use super::model::Model;
use super::{Catalog, Workers, backlinks, estimate};
use crate::Result;
use crate::dataset::{BACKLINKS, Transaction};
use crate::session::Engine;

/// A quicker step is done again sooner than it is recorded.
const WORTH_NOTING: Duration = Duration::from_secs(1);

/// A context in which the draft's tables can be queried.
pub fn draft_context(engine: &Engine, transaction: &Transaction) -> Result<SessionContext> {
    let context = engine.new_context();
    Catalog::install(&context, transaction.draft().clone())?;
    Ok(context)
}

/// Drops every stored model that is no longer true. Queries then compute it afresh.
pub async fn drop_stale(transaction: &mut Transaction<'_>) -> Result<()> {
    let mut lineage = Lineage::of(transaction.draft()).await?;
    for model in Model::all(transaction.draft()).collect::<Vec<_>>() {
        let stored = transaction
            .draft()
            .stored(&model.name)
            .map(|table| table.definition.clone());
        if stored.is_none() || stored != Some(lineage.definition(&model.name)?) {
            transaction.drop_table(&model.name);
        }
    }
    Ok(())
}

/// Stores those of `names`, and of the models that they read, that are missing or stale. Gives their names.
pub async fn ensure_stored(
    workers: &dyn Workers,
    transaction: &mut Transaction<'_>,
    names: &[&str],
) -> Result<Vec<String>> {
    drop_stale(transaction).await?;
    let mut computed = Vec::new();
    for (model, definition) in Lineage::of(transaction.draft()).await?.ancestry(names)? {
        let is_wanted = !model.is_view() || names.contains(&model.name.as_ref());
        if is_wanted && transaction.draft().stored(&model.name).is_none() {
            match model.name == BACKLINKS {
                true => backlinks::store(workers, transaction, definition).await?,
                false => store(workers, transaction, &model, definition).await?,
            }
            computed.push(model.name.into());
        }
    }
    Ok(computed)
}

async fn store(
    workers: &dyn Workers,
    transaction: &mut Transaction<'_>,
    model: &Model,
    definition: String,
) -> Result<()> {
    let key = hash_of([model.name.as_ref(), &definition]);
    let destination = transaction
        .begin_table(&model.name)
        .await?
        .with_sort_order(model.header("order by"));
    if let Some(written) = transaction.journal().recall(&key).await? {
        return transaction.adopt(&model.name, definition, written).await;
    }
    let (start, context) = (
        Instant::now(),
        draft_context(workers.engine(), transaction)?,
    );
    if let Some(query) = model.header("estimate") {
        let dataset = &transaction.draft().root().location;
        estimate::check(workers, context.sql(query).await?, &model.name, dataset).await?;
    }
    let written = workers
        .write(model.in_order(&context).await?, destination)
        .await?;
    if start.elapsed() >= WORTH_NOTING && !model.reads_archives()? {
        transaction.journal().note(&key, &written).await?;
    }
    transaction.adopt(&model.name, definition, written).await
}

/// Stores a table that is no model.
pub async fn store_batch(
    engine: &Engine,
    transaction: &mut Transaction<'_>,
    name: &str,
    definition: String,
    rows: RecordBatch,
) -> Result<()> {
    let rows = RecordBatchStreamAdapter::new(rows.schema(), futures::stream::iter([Ok(rows)]));
    let written = transaction
        .begin_table(name)
        .await?
        .write(engine, Box::pin(rows))
        .await?;
    transaction.adopt(name, definition, written).await
}
