//! The payload of one capture: from the content store, or else from its archive.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{Int64Type, TimestampMicrosecondType};
use futures::TryStreamExt;

use super::Original;
use super::backlinks::spellings;
use crate::archive::parse_time_micros;
use crate::capture::Content;
use crate::dataset::{CONTENT_INDEX, PAGE_INDEX, Snapshot, read_payload};
use crate::session::Engine;
use crate::storage::Access;
use crate::tables::columns::{text_at, texts};
use crate::tables::payloads::PackEntry;
use crate::tables::{RecordPlace, pages};
use crate::urls::UrlSpelling;
use crate::{Error, Result};

const NEAR_URLS_SHOWN: usize = 3;

/// Which capture to fetch.
#[derive(Clone, Debug, Default)]
pub struct Get {
    /// Without a scheme it stands for both http and https.
    pub url: String,
    /// The capture nearest to this time, such as `2025-07-01` or `20250701120000`; by default the latest.
    pub at: Option<String>,
}

/// A capture with its payload.
#[derive(Clone, Debug)]
pub struct Fetched {
    /// As it was captured.
    pub url: String,
    /// `None` where the archive does not say.
    pub fetch_time: Option<DateTime<Utc>>,
    /// `None` where the record has no HTTP header.
    pub status: Option<i64>,
    /// The declared media type.
    pub mime: Option<String>,
    /// How many captures the URL has.
    pub captures: u64,
    /// Whether the crawler or damage has cut the payload short.
    pub is_truncated: bool,
    /// The HTTP body with its transfer and content codings undone.
    pub payload: Vec<u8>,
}

pub async fn get(engine: &Engine, snapshot: &Snapshot, request: &Get) -> Result<Fetched> {
    let at = request.at.as_deref().map(typed_time).transpose()?;
    let (row, captures) = nearest_capture(snapshot, &request.url, at).await?;
    let text = |name| text_at(&row, name, 0);
    let mut fetched = Fetched {
        url: text("url").unwrap_or_default().into(),
        fetch_time: time_at(&row, 0).and_then(DateTime::from_timestamp_micros),
        status: row["status"]
            .as_primitive::<Int64Type>()
            .iter()
            .next()
            .flatten(),
        mime: text("mime").map(Into::into),
        captures,
        is_truncated: row["is_truncated"].as_boolean().true_count() > 0,
        payload: Vec::new(),
    };
    let absent = |cause: &str| {
        let when = fetched
            .fetch_time
            .map(|time| format!(" of {time}"))
            .unwrap_or_default();
        let others = if captures > 1 {
            ", or choose another capture with --at"
        } else {
            ""
        };
        Error::invalid(&fetched.url, format!("the capture{when} {cause}{others}"))
    };
    let Some(holder) = text("holder_id") else {
        if row["is_empty"].as_boolean().value(0) {
            return Ok(fetched);
        }
        return Err(absent(&format!(
            "is a revisit whose original is not in the dataset; add the archive that has it{}",
            unless_filtered(snapshot)
        )));
    };
    if !has_payload(&row, 0) {
        let format = text("format").unwrap_or_default().to_ascii_uppercase();
        return Err(absent(&format!(
            "is from a {format} file, which has no payload; add the archive that it was made from"
        )));
    }
    let (payload, is_cut) =
        match stored(snapshot, text("holder_url").unwrap_or_default(), holder).await {
            Ok(Some(found)) => found,
            outcome => {
                if let Err(error) = outcome {
                    engine
                        .services
                        .progress
                        .notice(&format!("{error}; trying the archive"));
                }
                archived(
                    engine,
                    snapshot,
                    &RecordPlace::of_row(holder, &row, 0),
                    &fetched.url,
                )
                .await?
            }
        };
    (fetched.payload, fetched.is_truncated) = (payload, fetched.is_truncated || is_cut);
    Ok(fetched)
}

/// Archives' dates are read leniently, which for a typed one would pick a wrong capture in silence.
fn typed_time(text: &str) -> Result<i64> {
    let mut plain = text
        .trim()
        .to_ascii_uppercase()
        .trim_end_matches("UTC")
        .trim_end()
        .to_owned();
    if let Some(separator) = plain.chars().nth(4).filter(|sign| "/.".contains(*sign)) {
        plain = plain.replacen(separator, "-", 2);
    }
    let is_plain = plain
        .chars()
        .all(|sign| sign.is_ascii_digit() || "-:+.TZ ".contains(sign));
    parse_time_micros(&plain).filter(|_| is_plain).ok_or_else(|| {
        Error::Usage(format!("'{text}' is no time; start with the year, as in 2025-07-01, '2025-07-01 12:30' or 20250701123000"))
    })
}

/// Its row of `page_index`, and how many captures there were to choose from.
async fn nearest_capture(
    snapshot: &Snapshot,
    url: &str,
    at: Option<i64>,
) -> Result<(RecordBatch, u64)> {
    let (meant, near) = spellings(url, UrlSpelling::Exact);
    let keys = meant
        .iter()
        .chain(&near)
        .map(|url| snapshot.settings().urls.apply(url).into());
    let index = snapshot
        .keyed(PAGE_INDEX)
        .ok_or_else(|| Snapshot::absent(snapshot.root()))??;
    let mut batches = index.rows_with(keys.collect());
    let (mut best, mut captures, mut others) = (None, 0, BTreeSet::new());
    while let Some(rows) = batches.try_next().await? {
        for (row, found) in texts(&rows["url"]).enumerate() {
            if !meant.iter().any(|url| url == found) {
                others.extend((others.len() < NEAR_URLS_SHOWN).then(|| found.to_owned()));
                continue;
            }
            captures += 1;
            let distance =
                time_at(&rows, row).map_or(u64::MAX, |time| time.abs_diff(at.unwrap_or(i64::MAX)));
            let rank = (distance, !has_payload(&rows, row));
            if best.as_ref().is_none_or(|(known, _)| rank < *known) {
                best = Some((rank, rows.slice(row, 1)));
            }
        }
    }
    let advice = match Vec::from_iter(others).join(" ") {
        near if near.is_empty() => format!(
            "the table pages lists the captures{}",
            unless_filtered(snapshot)
        ),
        near => format!("it has {near}"),
    };
    let absent = || Error::NotFound {
        location: url.into(),
        cause: format!("the dataset has no capture of this URL; {advice}"),
    };
    Ok((best.ok_or_else(absent)?.1, captures))
}

fn unless_filtered(snapshot: &Snapshot) -> &'static str {
    let filter = snapshot.settings().reading.filter.as_ref();
    filter.map_or("", |_| " (the dataset's --where may have left it out)")
}

fn time_at(rows: &RecordBatch, row: usize) -> Option<i64> {
    let times = rows["fetch_time"].as_primitive::<TimestampMicrosecondType>();
    times.is_valid(row).then(|| times.value(row))
}

fn has_payload(rows: &RecordBatch, row: usize) -> bool {
    text_at(rows, "format", row).is_some_and(pages::has_payload)
}

/// The payload, and whether its coding breaks off.
async fn stored(snapshot: &Snapshot, url: &str, page_id: &str) -> Result<Option<(Vec<u8>, bool)>> {
    let Some(index) = snapshot.keyed(CONTENT_INDEX).transpose()? else {
        return Ok(None);
    };
    let mut batches = index.rows_with([url.to_owned()].into());
    while let Some(rows) = batches.try_next().await? {
        if let Some(row) = rows["page_id"]
            .as_string_view()
            .iter()
            .position(|id| id == Some(page_id))
        {
            let payload = read_payload(snapshot.root(), PackEntry::of_row(&rows, row)).await?;
            return Ok(Some((payload, rows["is_cut"].as_boolean().value(row))));
        }
    }
    Ok(None)
}

async fn archived(
    engine: &Engine,
    snapshot: &Snapshot,
    place: &RecordPlace,
    url: &str,
) -> Result<(Vec<u8>, bool)> {
    let mut original = Original::open(engine, snapshot, place, Access::Sparse).await?;
    let owned = original.record(&place.position).await?;
    let record = owned.record();
    let (payload, is_cut) = Content::of(&record, original.limits)
        .whole_payload()
        .ok_or_else(|| original.too_large(url))?;
    Ok((payload.into_owned(), is_cut))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_times_mean_what_they_say_or_are_refused() {
        let noon = parse_time_micros("2025-07-01T12:00:00Z");
        for text in [
            "2025-07-01 12:00",
            "2025/07/01 12:00:00 UTC",
            "2025.7.1 12",
            "20250701120000",
            "2025-07-01t14:00+02:00",
        ] {
            assert_eq!(typed_time(text).ok(), noon, "{text}");
        }
        for text in ["01/07/2025", "2025 July", "2025-13-01", "yesterday", ""] {
            assert!(typed_time(text).is_err(), "{text}");
        }
    }
}
