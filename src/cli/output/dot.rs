//! Draws backlinks in Graphviz's DOT language: an arrow for each row, dashed for a redirect.

use std::io::{self, Write};

use datafusion::arrow::array::{Array, AsArray, RecordBatch};

use warcgraph::export::printable;

pub struct DotWriter<W>(W);

impl<W: Write> DotWriter<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        out.write_all(b"digraph backlinks {\n  rankdir=LR;\n  node [shape=box];\n")?;
        Ok(Self(out))
    }

    pub fn write(&mut self, rows: &RecordBatch) -> io::Result<()> {
        let [sources, targets] = ["source", "target"].map(|name| rows[name].as_string_view());
        let [vias, redirects] = ["via", "redirects"].map(|name| rows.column_by_name(name));
        let mut text = String::new();
        for row in 0..rows.num_rows() {
            let next = (vias.filter(|vias| vias.is_valid(row)))
                .map_or(targets, |vias| vias.as_string_view());
            let is_redirect = redirects.is_some_and(|flags| flags.as_boolean().value(row));
            let style = if is_redirect { " [style=dashed]" } else { "" };
            let [from, to] = [sources, next].map(|names| escaped(names.value(row)));
            text.extend(["  \"", &from, "\" -> \"", &to, "\"", style, ";\n"]);
        }
        self.0.write_all(text.as_bytes())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.write_all(b"}\n")?;
        self.0.flush()
    }
}

fn escaped(name: &str) -> String {
    let text = printable(name).replace('\\', r"\\").replace('"', "\\\"");
    // Graphviz decodes character references in a label, if they end in a semicolon.
    if text.contains(';') {
        text.replace('&', "&amp;")
    } else {
        text
    }
}
