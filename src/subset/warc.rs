//! Copies the chosen captures' records out of their archives. One that is gone does not stop the others.

use datafusion::arrow::array::AsArray;
use futures::TryStreamExt;

use super::{Choice, SubsetSummary};
use crate::dataset::Snapshot;
use crate::export::WarcFile;
use crate::query::Original;
use crate::session::Engine;
use crate::storage::{Access, Fingerprint};
use crate::tables::{RecordPlace, pages};
use crate::{Error, Result};

const FILE_ORDER: &str =
    "split_part(page_id, '-', 1), warc_entry, warc_record_offset, warc_inner_offset";
/// With more bytes of archive than this for each record, a request for each beats reading them all.
const SPARSE_BYTES: u64 = 2 << 20;

pub async fn write(
    engine: &Engine,
    source: &Snapshot,
    choice: &Choice,
    mut file: WarcFile,
) -> Result<SubsetSummary> {
    match copy(engine, source, choice, &mut file).await {
        Ok(summary) if summary.captures > 0 => file.finish().await.map(|()| summary),
        outcome => {
            file.abandon().await;
            outcome
        }
    }
}

async fn copy(
    engine: &Engine,
    source: &Snapshot,
    choice: &Choice,
    file: &mut WarcFile,
) -> Result<SubsetSummary> {
    let bytes: u64 = source
        .checkpoint()
        .await?
        .inputs
        .values()
        .map(|input| input.size)
        .sum();
    let access = if bytes / choice.captures > SPARSE_BYTES {
        Access::Sparse
    } else {
        Access::Whole
    };
    let mut summary = SubsetSummary {
        originals: choice.originals,
        ..SubsetSummary::default()
    };
    let (mut input, mut original, mut without_record) = (Fingerprint::new(), None, 0);
    let mut batches = choice.rows_of("pages", FILE_ORDER).await?;
    while let Some(rows) = batches.try_next().await? {
        for row in 0..rows.num_rows() {
            let [page_id, url, format] =
                ["page_id", "url", "format"].map(|name| rows[name].as_string_view().value(row));
            if !pages::has_payload(format) {
                without_record += 1;
                continue;
            }
            let place = RecordPlace::of_row(page_id, &rows, row);
            if place.input != input {
                let opened = Original::open(engine, source, &place, access).await;
                original = opened.map_err(|error| summary.failures.push(error)).ok();
                input = place.input;
            }
            let Some(archive) = &mut original else {
                continue;
            };
            match archive.record(&place.position).await {
                Ok(owned) if owned.record().is_partly_held() => {
                    summary.failures.push(archive.too_large(url))
                }
                Ok(owned) => {
                    file.write(&owned.record(), page_id).await?;
                    summary.captures += 1;
                    engine.services.progress.advance(1);
                }
                Err(error @ Error::Invalid { .. }) => summary.failures.push(error),
                Err(error) => return Err(error),
            }
        }
    }
    if without_record > 0 {
        let cause = format!(
            "{without_record} capture(s) were left out: WAT, WET and DAT files have no payloads; a folder as output takes them"
        );
        summary
            .failures
            .push(Error::invalid(&source.root().location, cause));
    }
    Ok(summary)
}
