//! `subset`: some of a dataset's captures, as a WARC file or as a dataset of their own.

mod choice;
mod dataset;
mod warc;

use std::num::NonZeroU64;

use crate::dataset::Snapshot;
use crate::export::WarcFile;
use crate::models::Workers;
use crate::storage::Location;
use crate::{Error, Result};
use choice::Choice;

/// A name with one of these endings was meant as a file, not as a dataset's folder.
const FILE_ENDINGS: [&str; 10] = [
    "gz", "zst", "arc", "wacz", "zip", "csv", "tsv", "json", "jsonl", "parquet",
];

/// Which captures to take, and where to.
#[derive(Clone, Debug, Default)]
pub struct Subset {
    /// A SQL condition on `pages`, or on `links` for the pages that have such a link.
    pub filter: Option<String>,
    /// Takes at most so many at random, from each stratum if there are strata.
    pub sample: Option<NonZeroU64>,
    /// A column of `pages`, or an expression, whose values are the strata.
    pub by: Option<String>,
    /// The same seed gives the same sample.
    pub seed: u64,
    /// A file that ends in `.warc.gz`, `.warc.zst` or `.warc`; otherwise a new dataset.
    pub path: String,
}

/// What a subset holds.
#[derive(Debug, Default)]
pub struct SubsetSummary {
    /// All that were written.
    pub captures: u64,
    /// Of those, the ones that were taken only because a chosen revisit refers to them.
    pub originals: u64,
    /// Why chosen captures are missing. All others were written.
    pub failures: Vec<Error>,
}

pub async fn subset(
    workers: &dyn Workers,
    source: &Snapshot,
    request: &Subset,
) -> Result<SubsetSummary> {
    let engine = workers.engine();
    let location = Location::parse(&request.path)?;
    let name = location.file_name().to_ascii_lowercase();
    if let Some(file) = WarcFile::named(&engine.services.storage.object(&location)?, engine.threads)
    {
        let place = location.to_string();
        if source
            .checkpoint()
            .await?
            .inputs
            .values()
            .flat_map(|input| &input.places)
            .any(|known| known.name == place)
        {
            return Err(Error::invalid(
                place,
                "is an input of the dataset; choose another name",
            ));
        }
        return warc::write(
            engine,
            source,
            &Choice::make(engine, source, request).await?,
            file,
        )
        .await;
    }
    if name
        .rsplit_once('.')
        .is_some_and(|(_, ending)| FILE_ENDINGS.contains(&ending))
    {
        return Err(Error::Usage(format!(
            "'{}': a subset is a .warc.gz, .warc.zst or .warc file, or a folder for a new dataset; for tables, use export",
            crate::redact_location(&request.path)
        )));
    }
    let root = Snapshot::root_at(&engine.services.storage, &request.path)?;
    dataset::write(
        workers,
        source,
        &Choice::make(engine, source, request).await?,
        &root,
    )
    .await
}
