//! `redirect_titles`: the titles that lead to others, from lookup tables or Wikimedia's dumps.
//!
//! Its `target` is empty where that is no article.

use std::io::{self, BufReader};
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::PartitionStream;

use crate::dataset::{REDIRECT_TITLES, Transaction};
use crate::models::lineage::hash_of;
use crate::session::Engine;
use crate::storage::OpenInput;
use crate::storage::text::open_text;
use crate::tables::cells::CellTable;
use crate::tables::columns::Cells::Text;
use crate::tables::columns::{self, Column};
use crate::wiki::dump::Dump;
use crate::wiki::titles::{self, Rules};
use crate::{Error, Result, task};

const BATCH_ROWS: usize = 8192;
const COLUMNS: &[Column<(String, String)>] = &[
    ("source", Text(|(source, _)| Some(source.into()))),
    ("target", Text(|(_, target)| Some(target.into()))),
];
/// A lookup table often lists each article as leading to itself.
const JOINED: &str = "
    select * from (
        select source, target from lookup
        union all
        select page.target, redirect.target from page join redirect on redirect.source = page.source
    )
    where source <> target";

pub fn schema() -> SchemaRef {
    columns::schema(COLUMNS)
}

/// What a file has, by the name of its table in `JOINED`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// Titles and where they lead.
    Lookup,
    /// The ids of redirects, and their titles.
    Page,
    /// Their ids, and where they lead.
    Redirect,
}

struct File {
    input: OpenInput,
    kind: Kind,
    rules: &'static Rules,
    schema: SchemaRef,
}

/// Replaces the dataset's redirects by those in `patterns`.
pub async fn import(
    engine: &Engine,
    transaction: &mut Transaction<'_>,
    patterns: &[String],
    project: &str,
) -> Result<()> {
    let (storage, mut files) = (&engine.services.storage, Vec::new());
    let mut identity = vec![project.to_owned()];
    for pattern in patterns {
        for listed in storage.list_files(pattern).await? {
            let input = storage.open_listed(&listed).await?;
            let opened = input.clone();
            let kind = task::spawn_blocking(move || kind_of(&opened))
                .await
                .map_err(|error| Error::io(&input.location, error))?;
            identity.extend([
                input.fingerprint.clone(),
                listed.revision.unwrap_or_default(),
            ]);
            files.push(Arc::new(File {
                input,
                kind,
                rules: Rules::of(project),
                schema: schema(),
            }));
        }
    }
    let count = |kind| files.iter().filter(|file| file.kind == kind).count();
    if !matches!((count(Kind::Page), count(Kind::Redirect)), (0, 0) | (1, 1)) {
        return Err(Error::Usage(
            "--redirects takes Wikimedia's dumps as one pair: page.sql.gz and redirect.sql.gz"
                .into(),
        ));
    }
    let definition = hash_of(identity.iter().map(String::as_str));
    if transaction
        .draft()
        .is_stored_as(REDIRECT_TITLES, &definition)
    {
        return Ok(());
    }
    let context = engine.new_context();
    for (name, kind) in [
        ("lookup", Kind::Lookup),
        ("page", Kind::Page),
        ("redirect", Kind::Redirect),
    ] {
        let own: Vec<_> = files
            .iter()
            .filter(|file| file.kind == kind)
            .map(|file| Arc::new(Pairs(Arc::clone(file))) as _)
            .collect();
        match own.is_empty() {
            true => context.register_batch(name, columns::batch(COLUMNS, &[]))?,
            false => {
                context.register_table(name, Arc::new(StreamingTable::try_new(schema(), own)?))?
            }
        };
    }
    let rows = context.sql(JOINED).await?.execute_stream().await?;
    let written = transaction
        .begin_table(REDIRECT_TITLES)
        .await?
        .write(engine, rows)
        .await?;
    transaction
        .adopt(REDIRECT_TITLES, definition, written)
        .await
}

fn lookup_table(input: &OpenInput) -> io::Result<Option<CellTable>> {
    CellTable::open(
        &input.source,
        ["redirect_title", "true_title", "true_title"],
    )
}

fn dump_of(input: &OpenInput) -> io::Result<Option<Dump<impl io::BufRead + use<>>>> {
    Dump::open(BufReader::new(open_text(&input.source)?))
}

fn kind_of(input: &OpenInput) -> io::Result<Kind> {
    if lookup_table(input)?.is_some() {
        return Ok(Kind::Lookup);
    }
    match dump_of(input)?.as_ref().map(|dump| dump.table.as_str()) {
        Some("page") => Ok(Kind::Page),
        Some("redirect") => Ok(Kind::Redirect),
        _ => Err(io::Error::other(
            "neither a table with the columns redirect_title and true_title, nor a dump of the table page or redirect",
        )),
    }
}

impl File {
    fn read(&self, emit: &mut dyn FnMut(String, String) -> ControlFlow<()>) -> io::Result<()> {
        let changed = || io::Error::other("changed while it was being read");
        let article = |title: &str| {
            if self.rules.is_article(title) {
                title.to_owned()
            } else {
                String::new()
            }
        };
        if self.kind == Kind::Lookup {
            let title = |cell: &str| {
                let title = titles::normalise(cell.as_bytes()).unwrap_or(cell.into());
                (!cell.is_empty()).then(|| title.into_owned())
            };
            let table = lookup_table(&self.input)?.ok_or_else(changed)?;
            return table.read(|cells, place| {
                let (source, target) = cells
                    .and_then(|[source, target, _]| title(source).zip(title(target)))
                    .ok_or_else(|| {
                        place.fault("lacks a title, or has more cells than the header")
                    })?;
                Ok(emit(source, article(&target)))
            });
        }
        let mut dump = dump_of(&self.input)?.ok_or_else(changed)?;
        let column = |name: &str| dump.columns.iter().position(|known| known == name);
        let (id, namespace, title, last) = match self.kind {
            Kind::Page => (
                column("page_id"),
                column("page_namespace"),
                column("page_title"),
                column("page_is_redirect"),
            ),
            _ => (
                column("rd_from"),
                column("rd_namespace"),
                column("rd_title"),
                column("rd_interwiki"),
            ),
        };
        let ((id, namespace), title) = id
            .zip(namespace)
            .zip(title)
            .ok_or_else(|| io::Error::other("the table lacks its id, namespace or title"))?;
        let mut flow = ControlFlow::Continue(());
        while flow.is_continue()
            && dump.read_line(|cells| {
                let text = |column: usize| String::from_utf8_lossy(&cells[column]);
                let (is_main, last) = (
                    cells[namespace] == b"0",
                    last.map(|column| &cells[column][..]),
                );
                flow = match self.kind {
                    Kind::Page if is_main && last != Some(b"0") => {
                        emit(text(id).into(), text(title).into())
                    }
                    Kind::Page => flow,
                    _ if is_main && last.is_none_or(<[u8]>::is_empty) => {
                        emit(text(id).into(), article(&text(title)))
                    }
                    _ => emit(text(id).into(), String::new()),
                };
            })?
        {}
        Ok(())
    }
}

struct Pairs(Arc<File>);

impl std::fmt::Debug for Pairs {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Pairs({})", self.0.input.location)
    }
}

impl PartitionStream for Pairs {
    fn schema(&self) -> &SchemaRef {
        &self.0.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (file, mut stream) = (
            Arc::clone(&self.0),
            RecordBatchReceiverStreamBuilder::new(schema(), 1),
        );
        let sender = stream.tx();
        stream.spawn_blocking(move || {
            let mut pairs = Vec::new();
            let send = |pairs: &mut Vec<_>| {
                sender.blocking_send(Ok(columns::batch(COLUMNS, &std::mem::take(pairs))))
            };
            let outcome = file.read(&mut |source, target| {
                pairs.push((source, target));
                match pairs.len() >= BATCH_ROWS && send(&mut pairs).is_err() {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                }
            });
            // Without a reader there is no one to tell.
            _ = send(&mut pairs);
            Ok(outcome.map_err(|error| Error::io(&file.input.location, error))?)
        });
        stream.build()
    }
}
