//! `series('counts', 'steps')`: for each title, in order, its views at every step, with 0 where it has none.
//!
//! `counts` has `title`, `step` and `views`; rows of one title and step add up. `steps` lists the whole
//! numbers that count as steps, and rows at any other are left out.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int32Array, Int64Array, StringViewBuilder};
use datafusion::arrow::datatypes::{DataType, Int32Type, Int64Type};
use futures::TryStreamExt;

use crate::Result;
use crate::functions::kernels;
use crate::models::calls::{Input, TableFunction};
use crate::session::all_rows;
use crate::tables::columns::texts;
use crate::task::Outlet;

const BATCH_VALUES: usize = 128 << 10;
const BATCH_ROWS: usize = 8192;

pub fn function() -> TableFunction {
    let list = |kind| DataType::new_list(kind, true);
    let columns = [
        ("title", DataType::Utf8View),
        ("steps", list(DataType::Int32)),
        ("views", list(DataType::Int64)),
        ("total_views", DataType::Int64),
    ];
    let tables = &["title, step and views", "step"];
    TableFunction::new("series", tables, &columns, |input, outlet| {
        Box::pin(fold(input, outlet))
    })
    .sorted_by("title")
}

async fn fold(input: Input, outlet: Outlet) -> Result<()> {
    let query = format!(
        "select distinct cast(step as int) from {} where step is not null order by 1",
        input.table(1)
    );
    let mut lists = Lists::default();
    let steps = all_rows(&input.context, &query).await?;
    lists
        .steps
        .extend(steps.column(0).as_primitive::<Int32Type>().values());
    let query = format!(
        "select arrow_cast(title, 'Utf8View') as title, cast(step as int), cast(views as bigint) from {}
         where title is not null and step is not null and views > 0 order by 1",
        input.table(0)
    );
    let (mut batches, mut current) = (
        input.context.sql(&query).await?.execute_stream().await?,
        None::<String>,
    );
    while let Some(rows) = batches.try_next().await? {
        let steps = rows.column(1).as_primitive::<Int32Type>().values();
        let counts = rows.column(2).as_primitive::<Int64Type>().values();
        for ((title, step), views) in texts(rows.column(0)).zip(steps).zip(counts) {
            let Ok(place) = lists.steps.binary_search(step) else {
                continue;
            };
            if current.as_deref() != Some(title) {
                if lists.views.len() >= BATCH_VALUES || lists.totals.len() >= BATCH_ROWS {
                    outlet.send_columns(lists.take()).await?;
                }
                title.clone_into(current.get_or_insert_default());
                lists.begin(title);
            }
            lists.add(place, *views);
        }
    }
    outlet.send_columns(lists.take()).await
}

#[derive(Default)]
struct Lists {
    steps: Vec<i32>,
    titles: StringViewBuilder,
    /// Those of all titles, end to end.
    views: Vec<i64>,
    totals: Vec<i64>,
}

impl Lists {
    fn begin(&mut self, title: &str) {
        self.titles.append_value(title);
        self.views.resize(self.views.len() + self.steps.len(), 0);
        self.totals.push(0);
    }

    /// To the last title.
    fn add(&mut self, place: usize, views: i64) {
        let row = self.totals.len() - 1;
        self.views[row * self.steps.len() + place] += views;
        self.totals[row] += views;
    }

    fn take(&mut self) -> Vec<ArrayRef> {
        let (length, rows) = (self.steps.len(), self.totals.len());
        let lists = |values: ArrayRef| kernels::lists(values, std::iter::repeat_n(length, rows));
        vec![
            Arc::new(self.titles.finish()),
            lists(Arc::new(Int32Array::from(self.steps.repeat(rows)))),
            lists(Arc::new(Int64Array::from(std::mem::take(&mut self.views)))),
            Arc::new(Int64Array::from(std::mem::take(&mut self.totals))),
        ]
    }
}
