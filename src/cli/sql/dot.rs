//! The dot commands, which work alike in the REPL and in scripts.
//!
//! Listings are printed as results, in the current format.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::Arc;

use clap::ValueEnum;
use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::datatypes::DataType;
use warcgraph::{Error, Result, Session};

use crate::cli::output::{self, Format};

pub const NAMES: [&str; 5] = [".format", ".help", ".quit", ".schema", ".tables"];

const HELP: &str = "\
.tables            list the tables and views
.schema [TABLE]    list the columns of one table, or of all
.format FORMAT     print results as table, csv, tsv or json
.help              show this text
.quit              leave (or press Ctrl-D)

A statement ends with a semicolon and may span lines. Tab completes names.
Ctrl-C cancels the running query, or clears what you have typed.

select source, anchor from backlinks where target_domain = 'example.org';
select url, title from read_pages('crawl/*.warc.gz') limit 10;
copy (select source, target from links) to 'links.parquet';
";

/// Runs one dot command, and says whether to go on.
pub async fn run(line: &str, session: &Session, format: &mut Format) -> Result<ControlFlow<()>> {
    let words: Vec<_> = line.split_whitespace().collect();
    if matches!(words[..], [".tables" | ".schema", ..]) {
        session.refresh().await?;
    }
    match words[..] {
        [".quit" | ".exit"] => return Ok(ControlFlow::Break(())),
        [".help"] => io::stdout()
            .write_all(HELP.as_bytes())
            .map_err(Error::Output)?,
        [".tables"] => print_columns([("table", session.table_names())], *format).await?,
        [".schema"] => print_schemas(&session.table_names(), session, *format).await?,
        [".schema", table] => print_schemas(&[table.to_owned()], session, *format).await?,
        [".format", name]
            if let Ok(chosen) = Format::from_str(name, true)
                && chosen != Format::Dot =>
        {
            *format = chosen
        }
        [".format", ..] => {
            return Err(Error::Usage(
                ".format takes one of table, csv, tsv and json".into(),
            ));
        }
        _ => {
            return Err(Error::Usage(format!(
                "`{line}` is not a command; .help lists them"
            )));
        }
    }
    Ok(ControlFlow::Continue(()))
}

async fn print_schemas(names: &[String], session: &Session, format: Format) -> Result<()> {
    let (mut tables, mut columns, mut types) = (Vec::new(), Vec::new(), Vec::new());
    for name in names {
        for field in session.cached_reader().table_schema(name).await?.fields() {
            tables.push(name.clone());
            columns.push(field.name().clone());
            types.push(type_name(field.data_type()));
        }
    }
    print_columns(
        [("table", tables), ("column", columns), ("type", types)],
        format,
    )
    .await
}

/// Leaves out how a type is stored, which makes no difference to a query.
fn type_name(data_type: &DataType) -> String {
    match data_type {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => "text".into(),
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => "binary".into(),
        DataType::Timestamp(..) => "timestamp".into(),
        DataType::Dictionary(_, values) => type_name(values),
        DataType::List(item) | DataType::LargeList(item) => type_name(item.data_type()) + "[]",
        other => other.to_string().to_lowercase(),
    }
}

async fn print_columns<const N: usize>(
    columns: [(&str, Vec<String>); N],
    format: Format,
) -> Result<()> {
    let columns =
        columns.map(|(name, values)| (name, Arc::new(StringArray::from(values)) as ArrayRef));
    output::print_batch(RecordBatch::try_from_iter(columns)?, format)
        .await
        .map(drop)
}
