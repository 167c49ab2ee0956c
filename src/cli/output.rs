//! Prints query results on standard output.
//!
//! A stream of batches enters and is printed as it arrives, in bounded memory. No control
//! character in a value reaches a terminal.

mod dot;
mod table;

use std::io::{self, IsTerminal, Write};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::TryStreamExt;
use warcgraph::export::{RowWriter, TextFormat};
use warcgraph::{Error, Result};

use self::dot::DotWriter;
use self::table::TableWriter;
use warcgraph::export::Escaping;

/// How results are printed.
#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Aligned columns that fit the terminal
    Table,
    /// Comma-separated values, with a header
    Csv,
    /// Tab-separated values, with a header
    Tsv,
    /// One JSON object a line
    Json,
    /// A drawing for Graphviz (backlinks only)
    Dot,
}

impl Format {
    /// The chosen format; without one, a table on a terminal and CSV elsewhere.
    pub fn or_default(chosen: Option<Self>) -> Self {
        match chosen {
            Some(format) => format,
            None if io::stdout().is_terminal() => Self::Table,
            None => Self::Csv,
        }
    }
}

/// How much of a result was printed.
#[derive(Default)]
pub struct Printed {
    pub rows: u64,
    pub has_more: bool,
}

/// Prints every row, and returns how many there were.
pub async fn print(rows: SendableRecordBatchStream, format: Format) -> Result<u64> {
    Ok(print_first(rows, format, u64::MAX).await?.rows)
}

pub async fn print_batch(rows: RecordBatch, format: Format) -> Result<u64> {
    let rows = RecordBatchStreamAdapter::new(rows.schema(), futures::stream::iter([Ok(rows)]));
    print(Box::pin(rows), format).await
}

/// Prints at most `max_rows` rows, and stops the query as soon as it is known to have more.
pub async fn print_first(
    mut rows: SendableRecordBatchStream,
    format: Format,
    max_rows: u64,
) -> Result<Printed> {
    let mut printed = Printed::default();
    let schema = rows.schema();
    if schema.fields().is_empty() {
        while rows.try_next().await?.is_some() {}
        return Ok(printed);
    }
    // The header waits for the first batch, so that a query that fails early prints nothing.
    let mut next = rows.try_next().await?;
    let mut printer = Printer::new(format, schema).map_err(Error::Output)?;
    while let Some(batch) = next {
        let wanted = (max_rows - printed.rows).min(batch.num_rows() as u64);
        printer
            .write(&batch.slice(0, wanted as usize))
            .map_err(Error::Output)?;
        printed.rows += wanted;
        printed.has_more = wanted < batch.num_rows() as u64;
        if printed.has_more {
            break;
        }
        // A stream that is always ready would keep the caller from noticing Ctrl-C.
        tokio::task::yield_now().await;
        next = rows.try_next().await?;
    }
    printer.finish().map_err(Error::Output)?;
    Ok(printed)
}

enum Printer {
    Table(TableWriter<io::Stdout>),
    Dot(DotWriter<io::Stdout>),
    Text(RowWriter<Box<dyn Write + Send>>),
}

impl Printer {
    fn new(format: Format, schema: SchemaRef) -> io::Result<Self> {
        let stdout = io::stdout();
        let is_terminal = stdout.is_terminal();
        let format = match format {
            Format::Table => {
                let width = is_terminal.then(|| usize::from(console::Term::stdout().size().1));
                return Ok(Self::Table(TableWriter::new(&schema, width, stdout)));
            }
            Format::Dot => return DotWriter::new(stdout).map(Self::Dot),
            Format::Csv => TextFormat::Csv,
            Format::Tsv => TextFormat::Tsv,
            Format::Json => TextFormat::Json,
        };
        let out: Box<dyn Write + Send> = if is_terminal {
            Box::new(Escaping(stdout))
        } else {
            Box::new(stdout)
        };
        RowWriter::new(format, schema, out).map(Self::Text)
    }

    fn write(&mut self, batch: &RecordBatch) -> io::Result<()> {
        match self {
            Self::Table(writer) => writer.write(batch),
            Self::Dot(writer) => writer.write(batch),
            Self::Text(writer) => writer.write(batch),
        }
    }

    fn finish(self) -> io::Result<()> {
        match self {
            Self::Table(writer) => writer.finish().map(drop),
            Self::Dot(writer) => writer.finish(),
            Self::Text(writer) => writer.finish().map(drop),
        }
    }
}
