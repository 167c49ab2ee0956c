//! Keeps the content store at one copy of each payload that some capture has.
//!
//! An input writes packs of its own and asks nothing of the others, so it commits, resumes and
//! shards like any other rows. The last step of a build then rewrites the packs that hold a copy too
//! many, copying frames as they are. From there on packs belong to no input, and outlive any.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::Int64Type;
use futures::TryStreamExt;

use super::store::draft_context;
use crate::Result;
use crate::dataset::{Checkpoint, DataFile, PackWriter, Transaction};
use crate::progress::Stage;
use crate::session::{Engine, all_rows};
use crate::tables::ArchiveTable;
use crate::tables::columns::texts;
use crate::tables::pages::input_of_page;
use crate::tables::payloads::Frame;

/// The oldest copy stays, so that a later crawl leaves earlier packs alone.
const KEPT: &str = "
    select hash, min(pack) as pack from content
    where exists (select 1 from page_content where page_content.hash = content.hash)
    group by hash";

/// Takes the packs of newly read inputs into the store.
pub fn pool(checkpoint: &mut Checkpoint) {
    // A build that was killed as it ended leaves its commits to be folded again.
    let known: HashSet<String> = checkpoint
        .shared_files
        .iter()
        .map(|file| file.path.clone())
        .collect();
    for record in checkpoint.inputs.values_mut() {
        let packs = record.files.extract_if(.., |file| file.is_of_store());
        checkpoint
            .shared_files
            .extend(packs.filter(|file| !known.contains(&file.path)));
    }
}

/// Drops second copies and payloads that no capture has, and joins small packs.
pub async fn consolidate(
    engine: &Engine,
    transaction: &Transaction<'_>,
    checkpoint: &mut Checkpoint,
) -> Result<()> {
    engine
        .services
        .progress
        .begin(Stage::Storing(ArchiveTable::Content.name().into()), 0);
    let context = draft_context(engine, transaction)?;
    let query = format!("select pack, count(*) from ({KEPT}) group by pack");
    let rows = all_rows(&context, &query).await?;
    let counts = rows.column(1).as_primitive::<Int64Type>().values();
    let kept: HashMap<String, u64> = texts(&rows["pack"])
        .zip(counts)
        .map(|(pack, &count)| (pack.into(), count as u64))
        .collect();
    let packs = || checkpoint.shared_files.iter().filter(|file| file.is_pack());
    let is_mixed = |pack: &DataFile| kept.get(&pack.path).is_some_and(|&count| count < pack.rows);
    let is_loose = |pack: &&DataFile| {
        kept.contains_key(&pack.path) && (is_mixed(pack) || pack.is_small_pack())
    };
    let mut loose: Vec<&DataFile> = packs().filter(is_loose).collect();
    if matches!(loose[..], [only] if !is_mixed(only)) {
        loose.clear();
    }
    let paths: HashSet<&str> = loose.iter().map(|pack| pack.path.as_str()).collect();
    let root = transaction.draft().root();
    let mut writer = PackWriter::new(root);
    if !paths.is_empty() {
        let query = format!(
            "select content.* from content join ({KEPT}) as kept on kept.hash = content.hash and kept.pack = content.pack
             order by content.pack, pack_offset"
        );
        let entries = context.sql(&query).await?.execute_stream().await?;
        writer
            .copy(root, entries, |entry| paths.contains(entry.pack.as_str()))
            .await?;
    }
    let is_dropped =
        |pack: &&DataFile| paths.contains(pack.path.as_str()) || !kept.contains_key(&pack.path);
    let dropped: HashSet<String> = packs()
        .filter(is_dropped)
        .map(|pack| pack.stem().into())
        .collect();
    checkpoint
        .shared_files
        .retain(|file| !dropped.contains(file.stem()));
    checkpoint.shared_files.extend(writer.finish().await?);
    Ok(())
}

/// Saves what is whole in damaged packs, whose archives may be gone. Gives the inputs that have lost a payload.
pub async fn salvage(
    engine: &Engine,
    transaction: &Transaction<'_>,
    checkpoint: &mut Checkpoint,
) -> Result<HashSet<String>> {
    let (root, inventory) = (transaction.draft().root(), transaction.inventory());
    let mut damaged = HashSet::new();
    for file in &checkpoint.shared_files {
        if file.is_of_store() && !inventory.has_whole(file) {
            engine
                .services
                .progress
                .notice(&format!("{} is missing or corrupt", file.path));
            damaged.insert(file.stem().to_owned());
        }
    }
    if damaged.is_empty() {
        return Ok(HashSet::new());
    }
    let lost: Vec<DataFile> = checkpoint
        .shared_files
        .extract_if(.., |file| damaged.contains(file.stem()))
        .collect();
    let mut writer = PackWriter::new(root);
    for pack in lost.iter().filter(|file| file.is_pack()) {
        let bytes = root.join(&pack.path).read().await?.map(|(bytes, _)| bytes);
        for frame in Frame::salvage(bytes.unwrap_or_default()) {
            writer.add(frame).await?;
        }
    }
    let saved = writer.finish().await?;
    let whole = checkpoint
        .all_files()
        .filter(|file| inventory.has_whole(file));
    let files: Vec<DataFile> = whole.chain(&saved).cloned().collect();
    checkpoint.shared_files.extend(saved);

    let (context, snapshot) = (engine.new_context(), Arc::new(transaction.draft().clone()));
    for table in [ArchiveTable::PageContent, ArchiveTable::Content] {
        context.register_table(table.name(), snapshot.table_of(table, &files))?;
    }
    let query = "select page_id from page_content where not exists (select 1 from content where content.hash = page_content.hash)";
    let (mut pages, mut inputs) = (
        context.sql(query).await?.execute_stream().await?,
        HashSet::new(),
    );
    while let Some(rows) = pages.try_next().await? {
        inputs.extend(texts(&rows["page_id"]).map(|id| input_of_page(id).to_owned()));
    }
    Ok(inputs)
}
