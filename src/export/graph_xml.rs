//! A table with `source` and `target` as a directed graph in GraphML or GEXF.
//!
//! Every node is declared once, with its name as its id. Each row that has both ends is an edge,
//! and its other columns are typed attributes. The XML is well-formed whatever the text holds.

use std::borrow::Cow;
use std::io::{self, Write};

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Fields};
use datafusion::prelude::{DataFrame, col, ident};

use super::ColumnText;
use super::output::Output;
use super::query::{Batches, respelled};
use crate::lanes::{Lanes, Mask, span};
use crate::progress::Progress;
use crate::tables::columns::texts;
use crate::{Error, Result};

const ENDS: [&str; 2] = ["source", "target"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    GraphMl,
    Gexf,
}

/// Gives the number of edges.
pub async fn write(
    dialect: Dialect,
    table: DataFrame,
    output: &mut Output,
    progress: &Progress,
) -> Result<u64> {
    let edges = edges_of(table)?;
    let [sources, targets] = ENDS.map(|end| edges.clone().select([col(end).alias("name")]));
    let nodes = sources?.union_distinct(targets?)?;

    let mut xml = Document {
        dialect,
        text: Vec::new(),
        edges: 0,
    };
    xml.open(edges.schema().fields()).map_err(Error::Output)?;
    let mut batches = Batches::of(nodes, progress).await?;
    while let Some(batch) = batches.next().await? {
        xml.add_nodes(&batch);
        output.write(&mut xml.text).await?;
    }
    xml.markup("", "</nodes>\n<edges>\n");
    batches = Batches::of(edges, progress).await?;
    while let Some(batch) = batches.next().await? {
        xml.add_edges(&batch).map_err(Error::Output)?;
        output.write(&mut xml.text).await?;
    }
    xml.markup("</graph>\n</graphml>\n", "</edges>\n</graph>\n</gexf>\n");
    output.write(&mut xml.text).await?;
    Ok(xml.edges)
}

/// The rows with both ends, which come first.
fn edges_of(table: DataFrame) -> Result<DataFrame> {
    let fields = table.schema().fields().clone();
    if let Some(end) = ENDS.iter().find(|end| fields.find(end).is_none()) {
        return Err(Error::Usage(format!(
            "this table has no column '{end}', and a graph needs source and target; \
            export one such as host_graph or backlinks"
        )));
    }
    let ends = ENDS.map(|end| respelled(end, without_illegal).alias(end));
    let names = fields.iter().map(|field| field.name().as_str());
    let attributes = names.filter(|name| !ENDS.contains(name)).map(ident);
    let [has_source, has_target] = ENDS.map(|end| col(end).is_not_null());
    let complete = table.filter(has_source.and(has_target))?;
    Ok(complete.select(ends.into_iter().chain(attributes))?)
}

struct Document {
    dialect: Dialect,
    text: Vec<u8>,
    edges: u64,
}

impl Document {
    fn open(&mut self, fields: &Fields) -> io::Result<()> {
        self.push("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
        self.markup(
            "<graphml xmlns=\"http://graphml.graphdrawing.org/xmlns\">\n",
            "<gexf xmlns=\"http://www.gexf.net/1.2draft\" version=\"1.2\">\n\
            <graph defaultedgetype=\"directed\" mode=\"static\">\n\
            <attributes class=\"edge\" mode=\"static\">\n",
        );
        for (index, field) in fields.iter().skip(ENDS.len()).enumerate() {
            self.markup("<key for=\"edge\"", "<attribute");
            write!(self.text, " id=\"a{index}\"")?;
            self.markup(" attr.name=\"", " title=\"");
            self.escaped(field.name());
            self.markup("\" attr.type=\"", "\" type=\"");
            writeln!(self.text, "{}\"/>", type_name(field.data_type()))?;
        }
        self.markup(
            "<graph edgedefault=\"directed\">\n",
            "</attributes>\n<nodes>\n",
        );
        Ok(())
    }

    fn add_nodes(&mut self, names: &RecordBatch) {
        for name in texts(names.column(0)) {
            self.push("<node id=\"");
            self.escaped(name);
            if self.dialect == Dialect::Gexf {
                self.push("\" label=\"");
                self.escaped(name);
            }
            self.push("\"/>\n");
        }
    }

    fn add_edges(&mut self, edges: &RecordBatch) -> io::Result<()> {
        let [sources, targets] = [0, 1].map(|index| edges.column(index).as_string_view());
        let mut attributes = Vec::new();
        let columns = edges.schema_ref().fields().iter().zip(edges.columns());
        for (index, (field, array)) in columns.skip(ENDS.len()).enumerate() {
            let start_tag = match self.dialect {
                Dialect::GraphMl => format!("<data key=\"a{index}\">"),
                Dialect::Gexf => format!("<attvalue for=\"a{index}\" value=\""),
            };
            let is_float = field.data_type().is_floating();
            attributes.push((start_tag, ColumnText::new(field, array)?, is_float));
        }
        for row in 0..edges.num_rows() {
            self.push("<edge");
            if self.dialect == Dialect::Gexf {
                write!(self.text, " id=\"{}\"", self.edges)?;
            }
            self.push(" source=\"");
            self.escaped(sources.value(row));
            self.push("\" target=\"");
            self.escaped(targets.value(row));
            self.markup("\">", "\"><attvalues>");
            for (start_tag, values, is_float) in &mut attributes {
                let Some(value) = values.get(row)? else {
                    continue;
                };
                self.push(start_tag);
                // The one spelling that both Java and Python parse.
                self.escaped(match value {
                    "inf" if *is_float => "Infinity",
                    "-inf" if *is_float => "-Infinity",
                    _ => value,
                });
                self.markup("</data>", "\"/>");
            }
            self.markup("</edge>\n", "</attvalues></edge>\n");
            self.edges += 1;
        }
        Ok(())
    }

    fn markup(&mut self, graphml: &str, gexf: &str) {
        self.push(match self.dialect {
            Dialect::GraphMl => graphml,
            Dialect::Gexf => gexf,
        });
    }

    fn push(&mut self, markup: &str) {
        self.text.extend_from_slice(markup.as_bytes());
    }

    /// Fit for both content and attributes, where a parser would turn tabs and line ends to spaces.
    fn escaped(&mut self, text: &str) {
        let is_special = |here: Lanes, _| may_be_illegal(here) | here.is_any(b"&<>\"");
        if span(text.as_bytes(), is_special) == text.len() {
            return self.push(text);
        }
        let text = without_illegal(text);
        let mut start = 0;
        for (index, byte) in text.bytes().enumerate() {
            let reference = match byte {
                b'&' => "&amp;",
                b'<' => "&lt;",
                b'>' => "&gt;",
                b'"' => "&quot;",
                b'\t' => "&#9;",
                b'\n' => "&#10;",
                b'\r' => "&#13;",
                _ => continue,
            };
            self.push(&text[start..index]);
            self.push(reference);
            start = index + 1;
        }
        self.push(&text[start..]);
    }
}

/// Both formats have these names.
fn type_name(data_type: &DataType) -> &'static str {
    match data_type {
        DataType::Boolean => "boolean",
        _ if data_type.is_integer() => "long",
        _ if data_type.is_numeric() => "double",
        _ => "string",
    }
}

/// XML 1.0 (section 2.2) cannot hold these characters, not even as references.
fn without_illegal(text: &str) -> Cow<'_, str> {
    let is_illegal = |character| matches!(character, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    match span(text.as_bytes(), |here, _| may_be_illegal(here)) < text.len() {
        true => text.replace(is_illegal, "\u{fffd}").into(),
        false => text.into(),
    }
}

/// Every control character, and the first byte of U+F000 to U+FFFF.
fn may_be_illegal(bytes: Lanes) -> Mask {
    bytes.within(0, 0x1f) | bytes.is(0xef)
}
