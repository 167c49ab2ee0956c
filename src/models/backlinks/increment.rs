//! Finds out which edges have to be sorted: all of them, or only those that the committed table lacks.

use std::collections::HashSet;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;

use crate::Result;
use crate::dataset::{
    BACKLINKS, DataFile, Excerpt, REPEATED_CAPTURES, REVISITS, Snapshot, SortedRun, Transaction,
};
use crate::models::lineage::Lineage;
use crate::models::{Catalog, Workers};
use crate::tables::ArchiveTable;

/// The inputs in which a capture has begun or ceased to count, or a revisit has lost its original.
/// A page id starts with its input's fingerprint.
const CHANGED_INPUTS: &str = "
    select distinct split_part(page_id, '-', 1) from (
        (select page_id from repeated_captures except select page_id from earlier_repeated_captures)
        union all
        (select page_id from earlier_repeated_captures except select page_id from repeated_captures)
        union all
        select page_id from (
            select page_id, original_id from earlier_revisits where has_links and original_id is not null
            except
            select page_id, original_id from revisits where has_links
        )
    )";

/// The revisits whose links the committed table lacks.
pub const NEW_REVISITS: &str = "
    select * from revisits
    where has_links and original_id is not null and not exists (
        select 1 from earlier_revisits as earlier
        where earlier.page_id = revisits.page_id and earlier.has_links and earlier.original_id is not null
    )";

pub struct Work {
    /// The committed table, if all its rows still hold.
    pub base: Option<SortedRun>,
    pub edges: Vec<DataFile>,
    /// Files that are in `base` already, but have the originals of new revisits.
    pub lent_edges: Vec<DataFile>,
    /// What `links` reads besides `edges`; with a base, also as it was, as `earlier_…`.
    pub excerpt: Excerpt,
}

impl Work {
    pub async fn of(
        workers: &dyn Workers,
        transaction: &Transaction<'_>,
        definition: &str,
    ) -> Result<Self> {
        let (earlier, draft) = (transaction.committed(), transaction.draft());
        let mut work = Self {
            base: None,
            edges: edge_files(draft).await?,
            lent_edges: Vec::new(),
            excerpt: Excerpt::new(draft.settings()),
        };
        for table in [REPEATED_CAPTURES, REVISITS] {
            work.excerpt.add(draft, "", table).await?;
        }
        if !is_comparable(earlier, draft, definition).await? {
            return Ok(work);
        }
        let known: HashSet<String> = edge_files(earlier)
            .await?
            .into_iter()
            .map(|file| file.path)
            .collect();
        let (old, new): (Vec<_>, Vec<_>) = work
            .edges
            .iter()
            .cloned()
            .partition(|file| known.contains(&file.path));
        if old.len() < known.len() {
            return Ok(work);
        }

        for table in [REPEATED_CAPTURES, REVISITS] {
            work.excerpt.add(earlier, "earlier_", table).await?;
        }
        let context = workers.engine().new_context();
        Catalog::install(&context, work.excerpt.clone().open(draft.root()))?;
        let earlier_inputs = &earlier.checkpoint().await?.inputs;
        if texts(workers, &context, CHANGED_INPUTS)
            .await?
            .iter()
            .any(|input| earlier_inputs.contains_key(input))
        {
            return Ok(work);
        }
        let lenders =
            format!("select distinct split_part(original_id, '-', 1) from ({NEW_REVISITS})");
        let lenders = texts(workers, &context, &lenders).await?;
        let files = lenders
            .iter()
            .filter_map(|input| earlier_inputs.get(input))
            .flat_map(|record| &record.files);
        Ok(Self {
            base: Some(earlier.backlinks()?.as_run().await?),
            edges: new,
            lent_edges: files
                .filter(|file| known.contains(&file.path))
                .cloned()
                .collect(),
            excerpt: work.excerpt,
        })
    }
}

/// Whether `earlier` has the table, made from other files but by the rules that hold now.
async fn is_comparable(earlier: &Snapshot, draft: &Snapshot, definition: &str) -> Result<bool> {
    let mut lineage = Lineage::of(earlier).await?;
    for name in [REPEATED_CAPTURES, REVISITS, BACKLINKS] {
        if earlier.stored(name).map(|table| &table.definition) != Some(&lineage.definition(name)?) {
            return Ok(false);
        }
    }
    let (before, now) = (earlier.settings(), draft.settings());
    Ok(lineage.definition(BACKLINKS)? != definition
        && (before.urls, &before.reading.filter) == (now.urls, &now.reading.filter)
        && earlier.backlinks()?.has_current_domains())
}

async fn edge_files(snapshot: &Snapshot) -> Result<Vec<DataFile>> {
    let files = snapshot.checkpoint().await?.files_of(ArchiveTable::Edges);
    Ok(files.filter(|file| file.rows > 0).cloned().collect())
}

/// The one column of a query, in order.
async fn texts(
    workers: &dyn Workers,
    context: &SessionContext,
    query: &str,
) -> Result<Vec<String>> {
    let (mut batches, mut texts) = (
        workers.execute(context.sql(query).await?).await?,
        Vec::new(),
    );
    while let Some(batch) = batches.try_next().await? {
        let column = cast(batch.column(0), &DataType::Utf8View)?;
        texts.extend(column.as_string_view().iter().flatten().map(String::from));
    }
    texts.sort();
    Ok(texts)
}
