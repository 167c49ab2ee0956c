//! `status`: what a dataset holds, what it lacks, and whether its files are whole.

use std::collections::{BTreeMap, HashSet};

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::Int64Type;

use super::lineage::Lineage;
use super::model::Model;
use super::{Catalog, categories, migration};
use crate::Result;
use crate::dataset::damage::{self, Finding};
use crate::dataset::{
    Checkpoint, INPUTS, InputRecord, Inventory, PACKS, REDIRECT_TITLES, Snapshot, Unfolded,
};
use crate::session::{Engine, all_rows};
use crate::tables::columns::Cells::{Integer, Text};
use crate::tables::columns::{self, Column, optional};

/// The table `inputs` has them all.
const FAILURES_SHOWN: usize = 20;

/// The state of a dataset, as rows.
#[derive(Debug, Default)]
pub struct Status {
    lines: Vec<Line>,
    /// Files that a check found missing or corrupt.
    pub damaged_files: usize,
}

#[derive(Debug)]
struct Line {
    about: &'static str,
    name: Option<String>,
    state: Option<&'static str>,
    count: Option<u64>,
    bytes: Option<u64>,
    note: Option<String>,
}

impl Status {
    /// With the columns `about`, `name`, `state`, `count`, `bytes` and `note`.
    pub fn rows(&self) -> RecordBatch {
        const COLUMNS: &[Column<Line>] = &[
            ("about", Text(|line| Some(line.about.into()))),
            ("name", Text(|line| optional(&line.name))),
            ("state", Text(|line| optional(&line.state))),
            ("count", Integer(|line| Some(line.count? as i64))),
            ("bytes", Integer(|line| Some(line.bytes? as i64))),
            ("note", Text(|line| optional(&line.note))),
        ];
        columns::batch(COLUMNS, &self.lines)
    }

    fn add(
        &mut self,
        about: &'static str,
        name: Option<&str>,
        state: Option<&'static str>,
    ) -> &mut Line {
        let name = name.map(Into::into);
        self.lines.push_mut(Line {
            about,
            name,
            state,
            count: None,
            bytes: None,
            note: None,
        })
    }

    fn add_inputs(&mut self, checkpoint: &Checkpoint, unfolded: &Unfolded) {
        let fresh = || unfolded.commits.iter();
        let read: HashSet<&str> = fresh().map(|record| record.latest_place()).collect();
        let (mut failed, mut pending): (BTreeMap<_, _>, HashSet<_>) =
            (checkpoint.failures.iter().collect(), HashSet::new());
        for intent in &unfolded.intents {
            match intent.is_finished {
                true => failed.extend(&intent.unread),
                false => pending.extend(
                    intent
                        .unread
                        .keys()
                        .filter(|place| !read.contains(place.as_str())),
                ),
            }
        }
        failed.retain(|place, _| !read.contains(place.as_str()) && !pending.contains(place));
        let size = |records: &mut dyn Iterator<Item = &InputRecord>| {
            Some(records.map(|record| record.size).sum())
        };
        for (state, count, bytes, note) in [
            (
                "done",
                checkpoint.inputs.len(),
                size(&mut checkpoint.inputs.values()),
                None,
            ),
            (
                "read",
                fresh().count(),
                size(&mut fresh()),
                Some("in the tables once a build ends"),
            ),
            (
                "pending",
                pending.len(),
                None,
                Some("of a command that is running or was interrupted"),
            ),
            (
                "failed",
                failed.len(),
                None,
                Some("the same command tries again"),
            ),
        ] {
            let line = self.add("inputs", None, Some(state));
            (line.count, line.bytes, line.note) = (
                Some(count as u64),
                bytes,
                note.filter(|_| count > 0).map(Into::into),
            );
        }
        for (place, failure) in failed.into_iter().take(FAILURES_SHOWN) {
            self.add("input", Some(place), Some("failed")).note = Some(failure.cause.clone());
        }
    }

    /// Adds every input that an older reader read. They come last, as there can be thousands.
    fn add_older_inputs(&mut self, checkpoint: &Checkpoint) {
        let mut inputs = Vec::from_iter(
            checkpoint
                .inputs
                .values()
                .filter(|input| input.reading.is_of_older_reader()),
        );
        inputs.sort_by_key(|input| input.latest_place());
        for input in inputs {
            let note = if input.is_subset {
                "read by an older reader; run build --refresh on the source, and make the subset again"
            } else {
                "read by an older reader; build --refresh reads it again"
            };
            let line = self.add("input", Some(input.latest_place()), Some("outdated"));
            line.bytes = Some(input.size);
            line.note = Some(note.into());
        }
    }

    async fn add_tables(&mut self, snapshot: &Snapshot, inventory: &Inventory) -> Result<()> {
        let checkpoint = snapshot.checkpoint().await?;
        for table in snapshot.settings().tables() {
            let bytes = checkpoint.files_of(table).map(|file| file.bytes).sum();
            let line = self.add("table", Some(table.name()), Some("current"));
            (line.count, line.bytes) = (Some(checkpoint.rows(table)), Some(bytes));
        }
        let packs = || checkpoint.all_files().filter(|file| file.is_pack());
        if packs().next().is_some() {
            let line = self.add(PACKS, None, Some("current"));
            (line.count, line.bytes) = (
                Some(packs().count() as u64),
                Some(packs().map(|pack| pack.bytes).sum()),
            );
        }
        let mut lineage = Lineage::of(snapshot).await?;
        for name in snapshot.stored_names() {
            let table = snapshot.stored(name).expect("just listed");
            // A reconstructed manifest has the tables of the user's models, but not their queries.
            let is_orphan = table.definition.is_empty()
                && ![INPUTS, REDIRECT_TITLES, categories::TABLE].contains(&name);
            let is_current = !is_orphan
                && migration::get_definition(snapshot, &mut lineage, name)?
                    == lineage.definition(name)?;
            let line = self.add(
                "table",
                Some(name),
                Some(if is_current { "current" } else { "stale" }),
            );
            (line.count, line.bytes) = (Some(table.rows), Some(table.bytes));
            line.note = (!is_current)
                .then(|| "its definition has changed or is lost; `run` stores it again".into());
        }
        for name in inventory.marked_tables() {
            if snapshot.stored(&name).is_none() && Model::named(snapshot, &name).is_some() {
                self.add("table", Some(&name), Some("stale")).note =
                    Some("computed when queried; `run` stores it again".into());
            }
        }
        Ok(())
    }

    async fn add_problems(&mut self, engine: &Engine, snapshot: &Snapshot) -> Result<()> {
        let context = engine.new_context();
        Catalog::install(&context, snapshot.clone())?;
        let query = "select kind, count(*), sum(bytes_skipped) from problems group by kind order by 2 desc, kind";
        let batch = all_rows(&context, query).await?;
        let [counts, bytes] = [1, 2].map(|column| batch.column(column).as_primitive::<Int64Type>());
        for (row, kind) in batch["kind"].as_string_view().iter().enumerate() {
            let line = self.add("problems", kind, None);
            (line.count, line.bytes) = (
                Some(counts.value(row) as u64),
                Some(bytes.value(row) as u64),
            );
        }
        Ok(())
    }
}

pub async fn status(engine: &Engine, dataset: &str, verify: bool) -> Result<Status> {
    let (root, progress) = (
        Snapshot::root_at(&engine.services.storage, dataset)?,
        &engine.services.progress,
    );
    loop {
        let snapshot = Snapshot::read_or_empty(&root).await?;
        let inventory = Inventory::of(&snapshot).await?;
        let look = async {
            let status = describe(engine, &snapshot, &inventory).await?;
            let findings = if verify {
                damage::verify(&snapshot, &inventory, progress).await?
            } else {
                Vec::new()
            };
            Result::<_>::Ok((status, findings))
        };
        let outcome = look.await;
        // A writer that ended meanwhile has deleted files of the state that was looked at.
        let is_whole = outcome
            .as_ref()
            .is_ok_and(|(_, findings)| findings.is_empty());
        if !is_whole && Snapshot::read_or_empty(&root).await?.revision() != snapshot.revision() {
            continue;
        }
        let (mut status, findings) = outcome?;
        for Finding { path, is_missing } in &findings {
            status.add(
                "file",
                Some(path),
                Some(if *is_missing { "missing" } else { "corrupt" }),
            );
        }
        status.damaged_files = findings.len();
        status.add_older_inputs(snapshot.checkpoint().await?);
        if verify && let Err(error) = damage::keep_findings(&inventory, &findings).await {
            progress.notice(&format!(
                "{error}; delete the corrupt files, so that a build repairs them"
            ));
        }
        return Ok(status);
    }
}

async fn describe(engine: &Engine, snapshot: &Snapshot, inventory: &Inventory) -> Result<Status> {
    let (unfolded, mut status) = (Unfolded::read(inventory, None).await?, Status::default());
    if !snapshot.is_built() && unfolded.intents.is_empty() {
        return Err(Snapshot::absent(snapshot.root()));
    }
    status.add_inputs(snapshot.checkpoint().await?, &unfolded);
    for (shard, intent) in unfolded
        .intents
        .iter()
        .filter_map(|intent| Some((intent.shard?, intent)))
    {
        status.add(
            "shard",
            Some(&shard.to_string()),
            Some(if intent.is_finished {
                "done"
            } else {
                "pending"
            }),
        );
    }
    if snapshot.is_built() {
        status.add_tables(snapshot, inventory).await?;
        if let Err(error) = status.add_problems(engine, snapshot).await {
            status.add("problems", None, Some("unreadable")).note = Some(error.to_string());
        }
    }
    Ok(status)
}
