//! Exports one table to the file, and in the format, that a path names.
//!
//! Rows stream from the session in bounded memory. A file appears only when it is complete, and
//! never in a folder that belongs to the dataset.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::common::TableReference;
use datafusion::prelude::{DataFrame, SessionContext};

use super::format::{FileName, Format};
use super::output::{Cut, Output};
use super::query::Batches;
use super::{RowWriter, TextFormat, graph_xml, reverse_links};
use crate::dataset::stored_types::{cast_batch, to_stored_schema};
use crate::dataset::{BACKLINKS, TableWriter};
use crate::operators::batches::value_bytes;
use crate::progress::Stage;
use crate::session::Engine;
use crate::storage::{DATASET_MARKER, Location, Object};
use crate::{Error, Result, task};

/// About this much of a table is being turned into text at once.
const MAX_SPELLING_BYTES: usize = 32 << 20;

/// What to export, and where.
#[derive(Clone, Debug, Default)]
pub struct Export {
    /// Any table or view of the session.
    pub table: String,
    /// A file or `s3://` object. The end of its name gives the format.
    pub path: String,
    /// Cuts CSV, TSV or JSON into numbered files of at most this much text.
    pub max_file_bytes: Option<u64>,
    /// Writes CSV and TSV for a database: formulas are not defused, and a null in TSV is `\N`.
    pub exact: bool,
}

/// What an export wrote.
#[derive(Clone, Debug)]
pub struct ExportSummary {
    /// Without headers; of a graph, its edges.
    pub rows: u64,
    /// Their places, in order.
    pub files: Vec<String>,
}

/// `dataset` is the root of the one that is attached to `context`, if any.
pub async fn export(
    engine: &Engine,
    context: &SessionContext,
    dataset: Option<&Location>,
    request: &Export,
) -> Result<ExportSummary> {
    let (storage, progress) = (&engine.services.storage, &*engine.services.progress);
    let location = Location::parse(&request.path)?;
    let name = FileName::parse(&location.file_name())?;
    let table = TableReference::bare(request.table.as_str());
    let tables = context.state().schema_for_ref(table.clone())?.table_names();
    check_place(&location, dataset, &tables)?;
    if !tables.contains(&request.table) {
        return Err(Error::NotFound {
            location: request.table.clone(),
            cause: format!("no such table; choose from {}", tables.join(", ")),
        });
    }
    let cut = match (request.max_file_bytes, name.format) {
        (None, _) => None,
        (Some(max_file_bytes), Format::Rows(format)) => Some(Cut {
            folder: storage.object(&location.parent())?,
            format,
            max_file_bytes,
        }),
        _ => {
            return Err(Error::Usage(
                "--max-file-size cuts only CSV, TSV and JSON".into(),
            ));
        }
    };

    progress.begin(Stage::Storing(request.table.clone()), 0);
    let (format, file) = (name.format, storage.object(&location)?);
    let mut output = Output::new(file.clone(), name, cut, engine.threads);
    let written = match format {
        Format::Parquet => return write_parquet(context.table(table).await?, &file, engine).await,
        Format::Rows(TextFormat::Tsv) if request.table == "reverse_links" => {
            reverse_links::write(context.table(BACKLINKS).await?, &mut output, progress).await
        }
        Format::Rows(format) => {
            let query = context.table(table).await?;
            let mut writer = text_writer(format, &query, request.exact)?;
            output.write_header(writer.text().split_off(0)).await?;
            write_rows(query, writer, &mut output, engine).await
        }
        Format::WebGraph(part) => {
            let query = context.sql(&part.query(&request.table)?).await?;
            let mut writer = text_writer(TextFormat::Tsv, &query, true)?;
            let header = writer.text().split_off(0);
            if part.has_header() {
                output.write_header(header).await?;
            }
            write_rows(query, writer, &mut output, engine).await
        }
        Format::Graph(dialect) => {
            graph_xml::write(dialect, context.table(table).await?, &mut output, progress).await
        }
    };
    match written {
        Ok(rows) => Ok(ExportSummary {
            rows,
            files: output.finish().await?,
        }),
        Err(error) => {
            output.abandon().await;
            Err(error)
        }
    }
}

/// Other tools take every file in a table's folder for rows of that table.
fn check_place(file: &Location, dataset: Option<&Location>, tables: &[String]) -> Result<()> {
    let refuse = |reason: &str| Err(Error::Usage(format!("{file}: {reason}")));
    match file {
        Location::Web(_) => {
            return refuse("a URL cannot be written; give a path or s3://bucket/key");
        }
        Location::Local(path) if path.is_dir() => return refuse("is a folder; name a file"),
        _ => {}
    }
    let Some(dataset) = dataset else {
        return Ok(());
    };
    for name in tables.iter().map(String::as_str).chain([DATASET_MARKER]) {
        // Parsing resolves a folder that is a link to another disk.
        let folder = Location::parse(&dataset.join(name).address())?;
        if file.address().starts_with(&format!("{folder}/")) {
            return refuse(&format!(
                "lies in the dataset's own folder '{name}'; export to another place"
            ));
        }
    }
    Ok(())
}

fn text_writer(format: TextFormat, query: &DataFrame, exact: bool) -> Result<RowWriter<Vec<u8>>> {
    let schema = query.schema().inner().clone();
    RowWriter::open(format, exact, schema, Vec::new()).map_err(Error::Output)
}

/// Each thread spells out a batch at a time, with a copy of `writer`.
async fn write_rows(
    query: DataFrame,
    writer: RowWriter<Vec<u8>>,
    output: &mut Output,
    engine: &Engine,
) -> Result<u64> {
    let mut batches = Batches::of(query, &engine.services.progress).await?;
    let spell = |batch| {
        let mut writer = writer.clone();
        task::spawn(async move {
            let text = writer.write(&batch).and_then(|()| writer.finish());
            text.map_err(Error::Output)
        })
    };
    let mut spelling = VecDeque::new();
    while let Some(batch) = batches.next().await? {
        let ahead = engine
            .threads
            .min(MAX_SPELLING_BYTES / value_bytes(&batch).max(1));
        spelling.push_back(spell(batch));
        while spelling.len() > ahead {
            output
                .write(&mut spelling.pop_front().expect("not empty").await?)
                .await?;
        }
    }
    for text in spelling {
        output.write(&mut text.await?).await?;
    }
    Ok(batches.rows)
}

async fn write_parquet(query: DataFrame, file: &Object, engine: &Engine) -> Result<ExportSummary> {
    let schema = to_stored_schema(query.schema().inner(), &file.location)?;
    let mut writer = TableWriter::single_file(file, Arc::clone(&schema), engine.threads)?;
    let mut batches = Batches::of(query, &engine.services.progress).await?;
    while let Some(batch) = batches.next().await? {
        writer.write(cast_batch(&batch, &schema)?).await?;
    }
    writer.finish(true).await?;
    Ok(ExportSummary {
        rows: batches.rows,
        files: vec![file.location.to_string()],
    })
}
