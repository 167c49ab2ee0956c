//! `follow_chains('table')`: for each source, where going from target to target ends.
//!
//! Each round joins the table with itself and so doubles the steps that a row has taken. Rounds pass
//! through temporary files, so no more is held than one join needs, and a chain may have any length.
//! A source with several targets takes the first in byte order.

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::DataType;
use datafusion::prelude::{DataFrame, JoinType, SessionContext, col};
use futures::TryStreamExt;

use super::spool::spool;
use super::{TAKES, arcs};
use crate::Result;
use crate::models::calls::{Input, TableFunction};
use crate::task::Outlet;

pub fn function() -> TableFunction {
    let columns = [
        ("source", DataType::Utf8View),
        ("target", DataType::Utf8View),
        ("last", DataType::Utf8View),
        ("hops", DataType::Int64),
        ("is_loop", DataType::Boolean),
    ];
    TableFunction::new("follow_chains", TAKES, &columns, |input, outlet| {
        Box::pin(follow(input, outlet))
    })
}

async fn follow(input: Input, outlet: Outlet) -> Result<()> {
    let context = &input.context;
    let first_steps = format!(
        "select source, min(target) as target, min(target) as reached, 1 as hops, true as is_open \
         from {} group by source",
        arcs(&input)
    );
    let (mut chains, mut open) = keep(context, context.sql(&first_steps).await?).await?;
    while open > 0 {
        let open_before = open;
        (chains, open) = keep(context, doubled(chains)?).await?;
        // A chain that ends has tails of every shorter length, so each round closes some until
        // only loops are left.
        if open == open_before {
            break;
        }
    }
    let ends = chains.select_exprs(&[
        "source",
        "target",
        "case when not is_open then reached end",
        "case when not is_open then hops end",
        "is_open",
    ])?;
    let mut rows = ends.execute_stream().await?;
    while let Some(batch) = rows.try_next().await? {
        outlet.send_columns(batch.columns().to_vec()).await?;
    }
    Ok(())
}

/// The chains as a table, and how many of them are not known to end.
async fn keep(context: &SessionContext, chains: DataFrame) -> Result<(DataFrame, usize)> {
    let mut open = 0;
    let kept = spool(context, chains, |batch| {
        open += batch["is_open"].as_boolean().true_count();
    });
    Ok((kept.await?, open))
}

fn doubled(chains: DataFrame) -> Result<DataFrame> {
    let (head, tail) = (chains.clone().alias("head")?, chains.alias("tail")?);
    let meets = col("head.reached").eq(col("tail.source"));
    Ok(head
        .join_on(tail, JoinType::Left, [meets])?
        .select_exprs(&[
            "head.source",
            "head.target",
            "coalesce(tail.reached, head.reached) as reached",
            "head.hops + coalesce(tail.hops, 0) as hops",
            "coalesce(tail.is_open, false) as is_open",
        ])?)
}
