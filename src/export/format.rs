//! What a file's name says about its content.

use super::TextFormat;
use super::compression::Compression;
use super::graph_xml::Dialect;
use super::web_graph::WebGraphFile;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Rows(TextFormat),
    Parquet,
    Graph(Dialect),
    WebGraph(WebGraphFile),
}

const ENDINGS: [(&str, Format); 11] = [
    (".csv", Format::Rows(TextFormat::Csv)),
    (".tsv", Format::Rows(TextFormat::Tsv)),
    (".json", Format::Rows(TextFormat::Json)),
    (".jsonl", Format::Rows(TextFormat::Json)),
    (".ndjson", Format::Rows(TextFormat::Json)),
    (".parquet", Format::Parquet),
    (".graphml", Format::Graph(Dialect::GraphMl)),
    (".gexf", Format::Graph(Dialect::Gexf)),
    ("vertices.txt", Format::WebGraph(WebGraphFile::Vertices)),
    ("edges.txt", Format::WebGraph(WebGraphFile::Edges)),
    ("ranks.txt", Format::WebGraph(WebGraphFile::Ranks)),
];

#[derive(Debug)]
pub struct FileName {
    pub format: Format,
    pub compression: Option<Compression>,
    stem: String,
    /// What gave the format and the compression, as the user spelled it.
    ending: String,
}

impl FileName {
    pub fn parse(name: &str) -> Result<Self> {
        let lower = name.to_ascii_lowercase();
        let (plain, compression) = Compression::of_name(&lower);
        let Some(&(ending, format)) = ENDINGS.iter().find(|(ending, _)| plain.ends_with(ending))
        else {
            return Err(Error::Usage(format!(
                "'{name}' names no format: end it in one of {}; text may add .gz or .zst",
                ENDINGS.map(|(ending, _)| ending).join(", ")
            )));
        };
        if format == Format::Parquet && compression.is_some() {
            return Err(Error::Usage(format!(
                "'{name}': Parquet is compressed already; end the name in .parquet"
            )));
        }
        let (stem, ending) = name.split_at(plain.len() - ending.len());
        Ok(Self {
            format,
            compression,
            stem: stem.into(),
            ending: ending.into(),
        })
    }

    /// The name of one file of an export that is cut into several.
    pub fn part(&self, number: usize) -> String {
        format!("{}.part-{number:05}{}", self.stem, self.ending)
    }
}
