//! `edges`: a row for each distinct target and kind within a capture.
//!
//! Links are collected without their source's columns, which are repeated only as batches go out.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, BooleanBuilder, Int32Array, RecordBatch, StringViewBuilder, UInt32Array,
};

use super::columns;
use crate::capture::links::Link;
use crate::functions::kernels;

const BATCH_ROWS: usize = 8192;

/// Columns of `edges` that repeat one of `pages`, with that column's name.
pub const PAGE_COLUMNS: [(&str, &str); 6] = [
    ("page_id", "page_id"),
    ("source", "url"),
    ("source_host", "host"),
    ("source_domain", "domain"),
    ("fetch_time", "fetch_time"),
    ("crawl", "crawl"),
];

#[derive(Default)]
pub struct LinksBuilder {
    source_rows: Vec<u32>,
    target: StringViewBuilder,
    kind: StringViewBuilder,
    anchor: StringViewBuilder,
    rel: StringViewBuilder,
    occurrences: Vec<i32>,
    nofollow: BooleanBuilder,
    written_as: StringViewBuilder,
    bytes: usize,
}

impl LinksBuilder {
    pub fn push(&mut self, source_row: usize, link: &Link) {
        const FIXED_BYTES: usize = 128;
        self.source_rows.push(source_row as u32);
        self.target.append_value(link.target);
        self.kind.append_value(link.kind.as_str());
        self.anchor.append_value(link.anchor);
        self.rel.append_value(link.rel);
        self.occurrences
            .push(link.occurrences.try_into().unwrap_or(i32::MAX));
        self.nofollow.append_value(link.nofollow);
        self.written_as.append_value(link.written_as);
        self.bytes += FIXED_BYTES
            + link.target.len()
            + link.anchor.len()
            + link.rel.len()
            + link.written_as.len();
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// `sources` has the columns of `pages` that `PAGE_COLUMNS` names.
    pub fn finish(mut self, sources: RecordBatch) -> Links {
        let target = self.target.finish();
        let hosts = kernels::hosts(&target);
        let domains = kernels::domains(&hosts);
        let own: [(&str, ArrayRef); 9] = [
            ("target", Arc::new(target)),
            ("kind", Arc::new(self.kind.finish())),
            ("anchor", Arc::new(self.anchor.finish())),
            ("rel", Arc::new(self.rel.finish())),
            ("occurrences", Arc::new(Int32Array::from(self.occurrences))),
            ("nofollow", Arc::new(self.nofollow.finish())),
            ("written_as", Arc::new(self.written_as.finish())),
            ("target_host", Arc::new(hosts)),
            ("target_domain", Arc::new(domains)),
        ];
        Links {
            sources,
            own: columns::named_batch(own, self.source_rows.len()),
            source_rows: self.source_rows.into(),
        }
    }
}

/// The links of a batch of sources.
pub struct Links {
    sources: RecordBatch,
    own: RecordBatch,
    /// For each link, the row of its source.
    pub source_rows: UInt32Array,
}

impl Links {
    /// Pieces of a size to be turned into one batch each.
    pub fn into_pieces(self) -> impl Iterator<Item = Self> {
        (0..self.own.num_rows())
            .step_by(BATCH_ROWS)
            .map(move |start| {
                let length = BATCH_ROWS.min(self.own.num_rows() - start);
                Self {
                    sources: self.sources.clone(),
                    own: self.own.slice(start, length),
                    source_rows: self.source_rows.slice(start, length),
                }
            })
    }

    pub fn edges(&self) -> RecordBatch {
        const ORDER: [&str; 15] = [
            "page_id",
            "source",
            "target",
            "kind",
            "anchor",
            "rel",
            "occurrences",
            "nofollow",
            "written_as",
            "source_host",
            "source_domain",
            "target_host",
            "target_domain",
            "fetch_time",
            "crawl",
        ];
        let column = |name| match PAGE_COLUMNS.iter().find(|(in_edges, _)| *in_edges == name) {
            Some((_, in_pages)) => columns::taken(&self.sources, in_pages, &self.source_rows).1,
            None => Arc::clone(&self.own[name]),
        };
        columns::named_batch(
            ORDER.map(|name| (name, column(name))),
            self.source_rows.len(),
        )
    }
}
