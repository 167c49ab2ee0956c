//! Reconstructs the manifest from the checkpoint, or the checkpoint from the manifest, when there
//! is no backup. Where that could lose an input, it fails and changes nothing.

use std::collections::{HashMap, HashSet};

use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, FieldRef, Int64Type, Schema};
use datafusion::parquet::arrow::encode_arrow_schema;
use futures::TryStreamExt;

use super::damage::{checksum, unless_damaged};
use super::head::Head;
use super::index::IndexKey;
use super::{
    Checkpoint, DataFile, Failure, FileReader, InputRecord, Inventory, Place, Settings, Snapshot,
    StoredTable, Unfolded, layout,
};
use crate::progress::Progress;
use crate::tables::ArchiveTable;
use crate::{Error, Result};

/// Returns an empty manifest if no build has committed in this directory. `superseded` is an older
/// copy of the manifest, which still has the settings that no checkpoint has.
pub async fn reconstruct_manifest(
    inventory: &Inventory,
    superseded: Option<Head>,
    progress: &Progress,
) -> Result<Head> {
    let mut head = Head::empty();
    let Some((id, checkpoint)) = find_newest_checkpoint(inventory).await? else {
        // A first build writes its intent before any data file, and its lists after all of them.
        let is_first_build = superseded.is_none_or(|old| old.checkpoint.is_empty())
            && inventory.below(&layout::intents()).next().is_some()
            && inventory
                .below(&layout::parts())
                .all(|path| path.ends_with(".index"));
        if !is_first_build && inventory.paths().any(|path| layout::is_table_file(path)) {
            return Err(describe_total_loss(inventory));
        }
        return Ok(head);
    };
    for input in checkpoint.inputs.values() {
        match &input.reading.project {
            Some(project) => head.settings.project = Some(project.clone()),
            None => head.settings.reading = input.reading.clone(),
        }
        head.has_revisits |= input.has_revisits;
    }
    head.needs_migration = checkpoint
        .all_files()
        .any(|file| layout::is_format_1_file(&file.path));
    head.checkpoint = id;
    for (id, path) in list_parts(inventory, ".files") {
        let files: Option<Vec<DataFile>> = inventory.read_records(vec![path]).await?.pop();
        head.tables
            .extend(reconstruct_table(inventory, id, &files.unwrap_or_default()).await?);
    }
    match superseded {
        Some(old) => {
            head.settings = Settings {
                urls: old.settings.urls,
                models: old.settings.models,
                ..head.settings
            }
        }
        None => progress.notice(
            "the manifest has no backup, so two settings are lost: --urls is now exact unless you \
             pass it again, and your own models are stale until you run their files again",
        ),
    }
    Ok(head)
}

/// Returns the table's name and entry. Its definition is unknown, so a model counts as stale.
async fn reconstruct_table(
    inventory: &Inventory,
    id: String,
    files: &[DataFile],
) -> Result<Option<(String, StoredTable)>> {
    let Some(first) = files.first() else {
        return Ok(None);
    };
    let name = first.path.split('/').next().unwrap_or_default();
    if IndexKey::of(name).is_some() || !files.iter().all(|file| inventory.has_whole(file)) {
        return Ok(None);
    }
    let reader = FileReader::open(&inventory.root, &first.path, first.bytes).await?;
    let use_string_view = |field: &FieldRef| match field.data_type() {
        DataType::Utf8 => field.as_ref().clone().with_data_type(DataType::Utf8View),
        _ => field.as_ref().clone(),
    };
    let schema = Schema::new(Vec::from_iter(
        reader.schema().fields().iter().map(use_string_view),
    ));
    let table = StoredTable::new(
        id,
        String::new(),
        encode_arrow_schema(&schema),
        None,
        files.to_vec(),
    );
    Ok(Some((name.to_owned(), table)))
}

/// Returns the checkpoint that `snapshot` names, from its `inputs` table and the data files.
pub async fn reconstruct_checkpoint(
    snapshot: &Snapshot,
    inventory: &Inventory,
) -> Result<Checkpoint> {
    let checkpoint = unless_damaged(read_inputs_table(snapshot, inventory).await)?;
    checkpoint
        .flatten()
        .ok_or_else(|| describe_total_loss(inventory))
}

/// Returns the content of the file list at `path`, if its table's directory has exactly its rows.
pub async fn reconstruct_file_list(
    snapshot: &Snapshot,
    inventory: &Inventory,
    path: &str,
) -> Result<Option<Vec<DataFile>>> {
    let mut tables = snapshot.head.tables.iter();
    let Some((name, table)) = tables.find(|(_, table)| layout::file_list(&table.id) == path) else {
        return Ok(None);
    };
    let mut files = Vec::new();
    for path in inventory
        .below(name)
        .filter(|path| layout::is_table_file(path))
    {
        files.extend(unless_damaged(describe_file(inventory, path, None).await)?);
    }
    // Only the files of one writer sort by name in the order of their rows.
    let is_ordered = files.iter().all(|file| file.id() == files[0].id());
    let totals = files.iter().fold((0, 0), |(rows, bytes), file| {
        (rows + file.rows, bytes + file.bytes)
    });
    Ok((is_ordered && totals == (table.rows, table.bytes)).then_some(files))
}

/// Reads the file at `path` for its checksum and, unless `row_count` is given, its Parquet footer.
async fn describe_file(
    inventory: &Inventory,
    path: &str,
    row_count: Option<u64>,
) -> Result<DataFile> {
    let bytes = inventory.size_of(path).unwrap_or_default();
    let rows = match row_count {
        Some(rows) => rows,
        None => FileReader::open(&inventory.root, path, bytes)
            .await?
            .row_count(),
    };
    let mut file = DataFile {
        path: path.into(),
        bytes,
        rows,
        checksum: 0,
    };
    file.checksum = checksum(&inventory.root, &file).await?;
    Ok(file)
}

/// Returns `None` if the table's row counts do not match the data files.
async fn read_inputs_table(
    snapshot: &Snapshot,
    inventory: &Inventory,
) -> Result<Option<Checkpoint>> {
    let Some(table) = snapshot.stored(layout::INPUTS) else {
        return Ok(None);
    };
    let Unfolded { commits, intents } = Unfolded::read(inventory, None).await?;
    let mut files_by_id = describe_data_files(inventory, commits).await?;
    if snapshot.needs_migration() {
        // A killed migration can leave a file that no step record names.
        let is_migrated =
            |file: &DataFile| file.path.contains(&format!("/{}", layout::CRAWL_PREFIX));
        files_by_id
            .values_mut()
            .for_each(|files| files.retain(|file| !is_migrated(file)));
    }
    let mut checkpoint = Checkpoint::default();
    for file in snapshot.files_of(table).await? {
        let reader = FileReader::open(&snapshot.root, &file.path, file.bytes).await?;
        let mut batches = reader.read_rows(table.schema()?)?;
        while let Some(batch) = batches.try_next().await? {
            for row in 0..batch.num_rows() {
                if !add_input(&mut checkpoint, snapshot, &batch, row, &mut files_by_id) {
                    return Ok(None);
                }
            }
        }
    }
    // An input that was being read again can have old and new files that nothing tells apart.
    let is_ambiguous = |input: &InputRecord| {
        intents
            .iter()
            .any(|intent| intent.unread.contains_key(input.latest_place()))
    };
    if checkpoint.inputs.values().any(is_ambiguous) {
        return Ok(None);
    }
    let is_shared = |file: &DataFile| {
        file.is_of_store() || file.is_of(ArchiveTable::Problems) || file.rows == 0
    };
    checkpoint.shared_files = files_by_id
        .into_values()
        .flatten()
        .filter(is_shared)
        .collect();
    checkpoint
        .shared_files
        .sort_by(|left, right| left.path.cmp(&right.path));
    Ok(Some(checkpoint))
}

/// Adds one row of `inputs` to `checkpoint`. Returns whether its files have the expected row counts.
fn add_input(
    checkpoint: &mut Checkpoint,
    snapshot: &Snapshot,
    batch: &RecordBatch,
    row: usize,
    files_by_id: &mut HashMap<String, Vec<DataFile>>,
) -> bool {
    let get_text = |column: &str| batch[column].as_string_view().value(row).to_owned();
    let get_count = |column: &str| batch[column].as_primitive::<Int64Type>().value(row) as u64;
    let (name, crawl) = (get_text("filename"), get_text("crawl"));
    if batch["fingerprint"].is_null(row) {
        checkpoint.failures.insert(
            name,
            Failure {
                crawl,
                cause: get_text("error"),
            },
        );
        return true;
    }
    let files = files_by_id
        .remove(&get_text("fingerprint"))
        .unwrap_or_default();
    let has_page_views = files
        .iter()
        .any(|file| file.is_of(ArchiveTable::Pageviews) || file.is_of(ArchiveTable::ViewPeriods));
    let mut reading = snapshot.settings().reading_of(has_page_views);
    reading.reader_version = snapshot.settings().reading.reader_version;
    let record = InputRecord {
        fingerprint: get_text("fingerprint"),
        size: get_count("size"),
        crawl,
        reading,
        records: get_count("records"),
        // Neither is in the table. A wrong `true` only costs work.
        has_revisits: snapshot.has_revisits(),
        is_trimmed: [".wat", ".wet", ".dat"]
            .iter()
            .any(|extension| name.to_ascii_lowercase().contains(extension)),
        is_subset: get_text("state") == "subset",
        places: vec![Place {
            name,
            revision: None,
        }],
        files,
    };
    let is_complete = [
        ArchiveTable::Pages,
        ArchiveTable::Edges,
        ArchiveTable::Problems,
    ]
    .into_iter()
    .all(|table| record.rows(table) == get_count(table.name()));
    checkpoint.inputs.insert(record.fingerprint.clone(), record);
    is_complete
}

/// Reads the data files of the base tables and the packs, and groups them by the id in their name.
/// The files of unfinished commands are left out.
async fn describe_data_files(
    inventory: &Inventory,
    pending_inputs: Vec<InputRecord>,
) -> Result<HashMap<String, Vec<DataFile>>> {
    let step_files = inventory
        .list_step_files(inventory.list_live_records(&layout::steps()))
        .await?;
    let pending_files = pending_inputs
        .into_iter()
        .flat_map(|input| input.files)
        .chain(step_files);
    let pending: HashSet<String> = pending_files.map(|file| file.path).collect();
    let is_committed = |path: &&String| layout::is_table_file(path) && !pending.contains(*path);
    let mut files_by_id: HashMap<String, Vec<DataFile>> = HashMap::new();
    for table in ArchiveTable::STORED {
        for path in inventory.below(table.name()).filter(is_committed) {
            let file = describe_file(inventory, path, None).await?;
            let files = files_by_id.entry(file.id().to_owned()).or_default();
            // A file of `content` lists the pack with the same id, one payload a row.
            if table == ArchiveTable::Content && file.rows > 0 {
                files.push(
                    describe_file(inventory, &layout::pack(file.id()), Some(file.rows)).await?,
                );
            }
            files.push(file);
        }
    }
    Ok(files_by_id)
}

/// Returns the id and content of the newest checkpoint that is intact.
async fn find_newest_checkpoint(inventory: &Inventory) -> Result<Option<(String, Checkpoint)>> {
    for (id, path) in list_parts(inventory, ".inputs").into_iter().rev() {
        if let Some(checkpoint) = inventory.read_records(vec![path]).await?.pop() {
            return Ok(Some((id, checkpoint)));
        }
    }
    Ok(None)
}

/// Lists the id and path of each part with this file extension, oldest first.
fn list_parts(inventory: &Inventory, extension: &str) -> Vec<(String, String)> {
    let mut paths = Vec::from_iter(inventory.below(&layout::parts()));
    paths.sort_by_key(|path| inventory.get_write_order(path));
    let prefix = format!("{}/", layout::parts());
    let with_id = |path: &String| {
        Some((
            path.strip_circumfix(&prefix, extension)?.to_owned(),
            path.clone(),
        ))
    };
    paths.into_iter().filter_map(with_id).collect()
}

fn describe_total_loss(inventory: &Inventory) -> Error {
    let cause = "has tables, but too much of its metadata in _warcgraph/ is missing or corrupt to tell which \
        files are current; restore that directory from a copy, or build into another directory";
    Error::invalid(&inventory.root.location, cause)
}
