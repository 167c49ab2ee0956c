//! Seeded random graphs, and the calculations on them that several tests compare with.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Sandbox, record};

pub struct Random {
    seed: u64,
    draws: u64,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { seed, draws: 0 }
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.draws += 1;
        xxh3_64_with_seed(&self.draws.to_le_bytes(), self.seed) as usize % limit
    }
}

/// Arcs from source to target, with a self-loop, a cycle and a duplicate whatever the seed.
pub fn random_arcs(seed: u64, nodes: usize, count: usize) -> Vec<(usize, usize)> {
    let mut random = Random::new(seed);
    let random = (0..count).map(|_| (random.below(nodes), random.below(nodes)));
    random.chain([(0, 0), (0, 1), (1, 0), (1, 0)]).collect()
}

/// The least cost from each node to any of `ends`, over arcs of source, target and cost.
pub fn distances<N: Ord + Copy>(arcs: &[(N, N, usize)], ends: &[N]) -> BTreeMap<N, usize> {
    let mut known: BTreeMap<N, usize> = ends.iter().map(|&end| (end, 0)).collect();
    loop {
        let before = known.clone();
        for &(source, target, cost) in arcs {
            if let Some(&rest) = known.get(&target) {
                let best = known.entry(source).or_insert(usize::MAX);
                *best = (rest + cost).min(*best);
            }
        }
        if known == before {
            return known;
        }
    }
}

/// Adds an edge list to the dataset `out`, as a crawl of its own.
pub fn add_crawl(sandbox: &Sandbox, crawl: &str, edges: impl Iterator<Item = (String, String)>) {
    let lines: String = edges
        .map(|(source, target)| format!("{source},{target}\n"))
        .collect();
    let file = format!("{crawl}.csv");
    sandbox.write(&file, format!("source,target\n{lines}"));
    sandbox.ok(&["build", &file, "-o", "out", "--crawl", crawl]);
}

pub fn moved(url: &str, date: &str, location: &str) -> String {
    let response = format!("HTTP/1.1 301 Moved\r\nLocation: {location}\r\n\r\n");
    record("response", url, date, "", &response)
}
