//! `run`: stores models, built in or from users' files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use datafusion::sql::parser::DFParser;

use super::lineage::Lineage;
use super::migration::run_migrated;
use super::model::Model;
use super::store::{draft_context, drop_stale, ensure_stored};
use super::{Workers, categories};
use crate::dataset::{INPUTS, PACKS, REDIRECT_TITLES, Snapshot, Transaction};
use crate::session::Engine;
use crate::tables::ArchiveTable;
use crate::{Error, Result};

/// What to store.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// A folder or `s3://bucket/prefix`.
    pub dataset: String,
    /// Names of models, or paths of `.sql` files. The dataset remembers a file's query under the file's name.
    pub models: Vec<String>,
    /// Computes these models even if they are up to date.
    pub force: bool,
    /// A CSV file of `domain` and `category`, which the dataset remembers for `domains`.
    pub categories: Option<String>,
}

/// A table that was asked for, or that had to be computed on the way.
#[derive(Debug)]
pub struct RunOutcome {
    /// Its name.
    pub table: String,
    /// As stored.
    pub rows: u64,
    /// Of its files.
    pub bytes: u64,
    /// Whether it was left as it was.
    pub was_up_to_date: bool,
}

pub async fn run(workers: &dyn Workers, request: &Run) -> Result<Vec<RunOutcome>> {
    let engine = workers.engine();
    let root = Snapshot::root_at(&engine.services.storage, &request.dataset)?;
    Snapshot::read(&root).await?;
    run_migrated(engine, &root, async |transaction| {
        let names = define_models(engine, transaction, &request.models).await?;
        if let Some(file) = &request.categories {
            categories::import(engine, transaction, file).await?;
        }
        drop_archive_readers(transaction, &names).await?;
        let mut outcomes: Vec<RunOutcome> = Vec::new();
        for name in &names {
            // Each is kept even if a later one fails.
            if !outcomes.is_empty() {
                transaction.commit().await?;
            }
            if request.force && outcomes.iter().all(|known| known.table != *name) {
                transaction.drop_table(name);
            }
            let mut wanted: Vec<&str> = transaction.draft().settings().lookup_models();
            wanted.push(name);
            let computed = ensure_stored(workers, transaction, &wanted).await?;
            for table in computed.iter().chain([name]) {
                let stored = transaction
                    .draft()
                    .stored(table)
                    .filter(|_| outcomes.iter().all(|known| known.table != *table));
                outcomes.extend(stored.map(|stored| RunOutcome {
                    table: table.clone(),
                    rows: stored.rows,
                    bytes: stored.bytes,
                    was_up_to_date: !computed.contains(table),
                }));
            }
        }
        Ok(outcomes)
    })
    .await
}

/// Drops those of `names` that read archives, which may have changed, and all that is made from them.
async fn drop_archive_readers(transaction: &mut Transaction<'_>, names: &[String]) -> Result<()> {
    let lineage = Lineage::of(transaction.draft()).await?;
    let all: Vec<Model> = Model::all(transaction.draft()).collect();
    let mut dropped = HashSet::new();
    for (model, _) in
        lineage.ancestry(&Vec::from_iter(all.iter().map(|model| model.name.as_ref())))?
    {
        let is_named = names.iter().any(|name| *name == model.name);
        if (is_named && model.reads_archives()?)
            || model.reads()?.iter().any(|read| dropped.contains(read))
        {
            transaction.drop_table(&model.name);
            dropped.insert(model.name.into_owned());
        }
    }
    Ok(())
}

/// Gives the name of each argument, having put the queries of files into the draft.
async fn define_models(
    engine: &Engine,
    transaction: &mut Transaction<'_>,
    arguments: &[String],
) -> Result<Vec<String>> {
    let is_file = |argument: &&String| argument.to_ascii_lowercase().ends_with(".sql");
    let mut files: Vec<PathBuf> = arguments.iter().filter(is_file).map(Into::into).collect();
    let (mut settings, mut defined) = (
        transaction.draft().settings().clone(),
        Vec::<(String, PathBuf)>::new(),
    );
    while let Some(file) = files.pop() {
        let model = read_model(&file)?;
        if let Some((_, other)) = defined.iter().find(|(name, _)| *name == model.name) {
            if settings.models[model.name.as_ref()] != model.sql {
                return Err(Error::Usage(format!(
                    "{} and {} give one name to two tables",
                    file.display(),
                    other.display()
                )));
            }
            continue;
        }
        // A file's neighbours are the models that it reads.
        let neighbours = model
            .reads()?
            .into_iter()
            .filter(|read| !is_reserved(read))
            .map(|read| file.with_file_name(read + ".sql"));
        files.extend(neighbours.filter(|neighbour| neighbour.is_file()));
        defined.push((model.name.to_string(), file));
        settings.models.insert(model.name.into(), model.sql.into());
    }
    transaction.set_settings(settings);
    // Finds circles before they are planned.
    Lineage::of(transaction.draft())
        .await?
        .ancestry(&Vec::from_iter(
            defined.iter().map(|(name, _)| name.as_str()),
        ))?;
    drop_stale(transaction).await?;
    for (name, file) in defined.iter().rev() {
        let planned = draft_context(engine, transaction)?
            .table_provider(name)
            .await;
        planned.map_err(|error| Error::invalid(file.display(), Error::from(error)))?;
    }

    let name_of = |argument: &String| {
        let name = if is_file(&argument) {
            table_name(Path::new(argument))
        } else {
            argument.to_ascii_lowercase()
        };
        Model::named(transaction.draft(), &name)
            .map(|_| name)
            .ok_or_else(|| {
                let known: Vec<_> = Model::all(transaction.draft())
                    .map(|model| model.name)
                    .collect();
                if transaction.draft().settings().lacks(argument) {
                    return transaction.draft().lacks(argument);
                }
                Error::Usage(format!(
                    "no model is called {argument}; give a .sql file or one of: {}",
                    known.join(", ")
                ))
            })
    };
    arguments.iter().map(name_of).collect()
}

fn table_name(file: &Path) -> String {
    file.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .to_ascii_lowercase()
        .replace(['-', ' '], "_")
}

fn is_reserved(name: &str) -> bool {
    let mut tables = ArchiveTable::STORED
        .map(ArchiveTable::name)
        .into_iter()
        .chain([INPUTS, PACKS, REDIRECT_TITLES, categories::TABLE]);
    tables.any(|table| table == name) || Model::built_in().any(|model| model.name == name)
}

fn read_model(file: &Path) -> Result<Model> {
    let bytes = std::fs::read(file).map_err(|error| Error::io(file.display(), error))?;
    let (sql, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    let name = table_name(file);
    let is_identifier = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let cause = match DFParser::parse_sql(&sql) {
        _ if is_malformed => "is not UTF-8".into(),
        _ if !is_identifier => {
            "its name is its table's, so start it with a letter and keep to letters, digits and '_'"
                .into()
        }
        _ if is_reserved(&name) => {
            format!("{name} is a built-in table; give the file another name")
        }
        Ok(statements) if statements.len() == 1 => {
            return Ok(Model {
                name: name.into(),
                sql: sql.into_owned().into(),
            });
        }
        Ok(_) => "a model is one query".into(),
        Err(error) => Error::from(error).to_string(),
    };
    Err(Error::invalid(file.display(), cause))
}
