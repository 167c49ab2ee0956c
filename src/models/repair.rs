//! Has a build make anew whatever lies in a missing or corrupt file.

use super::content;
use super::model::Model;
use crate::dataset::damage;
use crate::dataset::{Checkpoint, DERIVED, REDIRECT_TITLES, REVISITS, Transaction};
use crate::session::Engine;
use crate::{Error, Result};

/// Marks damaged inputs for reading, and drops damaged tables. Gives those that only `run` would store again.
pub async fn prepare(
    engine: &Engine,
    transaction: &mut Transaction<'_>,
    checkpoint: &mut Checkpoint,
) -> Result<Vec<String>> {
    let (draft, inventory, progress) = (
        transaction.draft(),
        transaction.inventory(),
        &engine.services.progress,
    );
    let lacking_payloads = content::salvage(engine, transaction, checkpoint).await?;
    for record in checkpoint.inputs.values_mut() {
        let damaged = record.files.iter().find(|file| !inventory.has_whole(file));
        if let Some(file) = damaged {
            progress.notice(&format!("{} is missing or corrupt", file.path));
        }
        if damaged.is_some() || lacking_payloads.contains(&record.fingerprint) {
            if record.is_subset {
                return Err(Error::invalid(
                    &draft.root().location,
                    "a subset cannot be repaired; make it again",
                ));
            }
            record.reading.expire();
        }
    }
    let check = async |name: &str| {
        let is_damaged =
            damage::is_in_table(draft, draft.stored(name).expect("just listed"), inventory).await?;
        Result::<_>::Ok(is_damaged.then(|| name.to_owned()))
    };
    let checks = futures::future::try_join_all(draft.stored_names().map(check)).await?;
    let mut tables: Vec<String> = checks.into_iter().flatten().collect();
    for name in &tables {
        let is_derivable = DERIVED.contains(&name.as_str()) || Model::named(draft, name).is_some();
        let remedy = if is_derivable {
            "computing it again"
        } else if name == REDIRECT_TITLES {
            "give it again with trends --redirects"
        } else {
            "give it again with run --categories"
        };
        progress.notice(&format!("a file of {name} is missing or corrupt; {remedy}"));
    }
    // Those that have rows list unresolved revisits, and are written whenever that table is.
    if checkpoint
        .shared_files
        .extract_if(.., |file| !file.is_of_store() && !inventory.has_whole(file))
        .count()
        > 0
    {
        tables.push(REVISITS.into());
    }
    tables
        .iter()
        .for_each(|name| transaction.drop_damaged_table(name));
    tables.retain(|name| {
        !DERIVED.contains(&name.as_str()) && Model::named(transaction.draft(), name).is_some()
    });
    Ok(tables)
}

/// Fails if an input has a damaged file and could not be read again.
pub fn check_is_done(transaction: &Transaction<'_>, checkpoint: &Checkpoint) -> Result<()> {
    for record in checkpoint
        .inputs
        .values()
        .filter(|record| !transaction.draft().settings().would_give(&record.reading))
    {
        if record
            .files
            .iter()
            .any(|file| !transaction.inventory().has_whole(file))
        {
            let cause = "is needed to repair the dataset, and cannot be read; put it back, name its new place, or take it out with build --forget";
            return Err(Error::invalid(record.latest_place(), cause));
        }
    }
    Ok(())
}
