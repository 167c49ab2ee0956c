//! `graph_ranks('table')`: PageRank and harmonic centrality of every node, with its positions.
//!
//! The graph is the table's distinct arcs without self-loops. It is read twice: once to count it,
//! and, when all the memory that it needs has been reserved, to load it. Nodes are numbered in the
//! order of their names, so the result depends on neither the order of rows nor the resources.

mod centrality;

use std::ops::Range;
use std::sync::Arc;

use bytesize::ByteSize;
use datafusion::arrow::array::{AsArray, Float64Array, Int64Array, RecordBatch, StringViewArray};
use datafusion::arrow::datatypes::Int64Type;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use futures::TryStreamExt;

use super::{TAKES, arcs};
use crate::models::calls::{Input, TableFunction};
use crate::names::Names;
use crate::session::all_rows;
use crate::tables::columns::named_batch;
use crate::task::{self, Outlet};
use crate::{Error, Result};

const BATCH_ROWS: usize = 8192;
/// A node's place in the order of names and back, its two scores and its two positions.
const BYTES_PER_NODE: usize = 32;

pub fn function() -> TableFunction {
    let schema = Ranks::default().batch(0..0).schema();
    let columns = Vec::from_iter(
        schema
            .fields()
            .iter()
            .map(|field| (field.name().as_str(), field.data_type().clone())),
    );
    TableFunction::new("graph_ranks", TAKES, &columns, |input, outlet| {
        Box::pin(rank(input, outlet))
    })
}

async fn rank(input: Input, outlet: Outlet) -> Result<()> {
    let distinct = format!("select distinct source, target from {}", arcs(&input));
    let (memory, arc_count) = reserve(&input, &distinct).await?;

    let (mut names, mut arcs) = (Names::default(), Vec::with_capacity(arc_count));
    let mut rows = input.context.sql(&distinct).await?.execute_stream().await?;
    while let Some(batch) = rows.try_next().await? {
        let [sources, targets] = ["source", "target"].map(|name| batch[name].as_string_view());
        for (source, target) in sources.iter().flatten().zip(targets.iter().flatten()) {
            let (source, target) = (names.add(source), names.add(target));
            if source != target {
                arcs.push(centrality::pack(source, target));
            }
        }
    }
    drop(rows);

    let threads = input.context.copied_config().target_partitions();
    // The reservation goes along, since this work outlives a query that is cancelled.
    let (ranks, _memory) =
        task::spawn_blocking(move || (Ranks::of(names, arcs, threads), memory)).await;
    let ranks = ranks?;
    let count = ranks.by_name.len();
    for start in (0..count).step_by(BATCH_ROWS) {
        let nodes = start..count.min(start + BATCH_ROWS);
        outlet.send(ranks.batch(nodes)).await;
    }
    Ok(())
}

/// The memory for ranking these arcs, and their number.
async fn reserve(input: &Input, arcs: &str) -> Result<(MemoryReservation, usize)> {
    let sizes = format!(
        "with ends as (select unnest([source, target]) as node from ({arcs})), \
         nodes as (select node, count(*) as degree from ends group by node) \
         select count(*), coalesce(sum(octet_length(node)), 0), coalesce(sum(degree), 0) / 2 from nodes"
    );
    let sizes = all_rows(&input.context, &sizes).await?;
    let [nodes, text_bytes, arcs] =
        [0, 1, 2].map(|column| sizes.column(column).as_primitive::<Int64Type>().value(0) as usize);
    let graph = format!("ranking {} ({nodes} nodes, {arcs} arcs)", input.table(0));
    let name_bytes = Names::bytes_for(nodes, text_bytes)
        .ok_or_else(|| Error::OutOfMemory(format!("{graph} is beyond the limit of 2^31 nodes")))?;
    let bytes = name_bytes + nodes * BYTES_PER_NODE + centrality::bytes_for(nodes, arcs);
    let memory = MemoryConsumer::new("ranks").register(&input.context.runtime_env().memory_pool);
    memory.try_grow(bytes).map_err(|_| {
        Error::OutOfMemory(format!(
            "{graph} takes {} at once, which is more than is free: raise --memory to about {}, \
             or rank a smaller graph",
            ByteSize(bytes as u64).display().si(),
            // The pool is a part of the process's memory, and the graph's query needs some too.
            ByteSize(2 * bytes as u64 + 512_000_000).display().si(),
        ))
    })?;
    Ok((memory, arcs))
}

#[derive(Default)]
struct Ranks {
    names: Names,
    /// Each node's number in `names`.
    by_name: Vec<u32>,
    pagerank: Ranking,
    harmonic: Ranking,
}

impl Ranks {
    fn of(names: Names, mut arcs: Vec<usize>, threads: usize) -> Result<Self> {
        if names.count() == 0 {
            return Ok(Self::default());
        }
        let mut by_name: Vec<u32> = (0..names.count()).collect();
        by_name.sort_unstable_by_key(|&number| names.name(number));
        let nodes = inverse(&by_name);
        for arc in &mut arcs {
            let [source, target] = centrality::unpack(*arc).map(|end| nodes[end]);
            *arc = centrality::pack(source, target);
        }
        let graph = centrality::transposed(nodes.len(), arcs);
        Ok(Self {
            pagerank: Ranking::of(centrality::pagerank(&graph)?),
            harmonic: Ranking::of(centrality::harmonic(&graph, threads)?),
            names,
            by_name,
        })
    }

    fn batch(&self, nodes: Range<usize>) -> RecordBatch {
        let numbers = self.by_name[nodes.clone()].iter();
        let names = StringViewArray::from_iter_values(numbers.map(|&n| self.names.name(n)));
        let scores = |ranking: &Ranking| {
            Arc::new(Float64Array::from(ranking.scores[nodes.clone()].to_vec())) as _
        };
        let positions = |ranking: &Ranking| {
            let places = ranking.places[nodes.clone()].iter();
            let positions = places.map(|&place| i64::from(place) + 1);
            Arc::new(Int64Array::from_iter_values(positions)) as _
        };
        let columns = [
            ("node", Arc::new(names) as _),
            ("pagerank", scores(&self.pagerank)),
            ("pagerank_position", positions(&self.pagerank)),
            ("harmonic_centrality", scores(&self.harmonic)),
            ("harmonic_position", positions(&self.harmonic)),
        ];
        named_batch(columns, nodes.len())
    }
}

#[derive(Default)]
struct Ranking {
    scores: Vec<f64>,
    /// From 0 for the highest score; among equals, the lower node first.
    places: Vec<u32>,
}

impl Ranking {
    fn of(scores: Vec<f64>) -> Self {
        let mut order: Vec<u32> = (0..scores.len() as u32).collect();
        order.sort_by(|&a, &b| scores[b as usize].total_cmp(&scores[a as usize]));
        let places = inverse(&order);
        Self { scores, places }
    }
}

fn inverse(permutation: &[u32]) -> Vec<u32> {
    let mut inverse = vec![0; permutation.len()];
    for (place, &item) in (0..).zip(permutation) {
        inverse[item as usize] = place;
    }
    inverse
}
