//! Answers that are files. Each is large, so they take turns among themselves.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;

use super::Explorer;
use super::view::{Parameters, name_of};
use crate::export::{RowWriter, TextFormat};
use crate::{BacklinkQuery, Error, Get, Result};

pub const MAX_DOWNLOAD_ROWS: u64 = 1_000_000;
const DOWNLOAD_TIME: Duration = Duration::from_secs(25);
const MAX_PAYLOAD_BYTES: usize = 1 << 20;

pub async fn backlinks(explorer: &Arc<Explorer>, parameters: &Parameters) -> Result<Response> {
    let query = BacklinkQuery::from(parameters.subject()?);
    let turn = Arc::clone(&explorer.downloads).acquire_owned().await;
    explorer.session.refresh().await?;
    let mut batches = explorer.session.cached_reader().backlinks(&query)?;
    let (sender, mut receiver) = mpsc::channel(1);
    let (failure, failed) = tokio::sync::oneshot::channel();
    let copy = async move {
        let (mut writer, mut room) = (
            RowWriter::new(TextFormat::Csv, batches.schema(), Vec::new()).map_err(Error::Output)?,
            MAX_DOWNLOAD_ROWS as usize,
        );
        while sender.send(Ok(writer.text().split_off(0))).await.is_ok()
            && room > 0
            && let Some(rows) = batches.try_next().await?
        {
            writer
                .write(&rows.slice(0, rows.num_rows().min(room)))
                .map_err(Error::Output)?;
            room -= rows.num_rows().min(room);
        }
        Result::<_>::Ok(())
    };
    // It runs apart from the client, so one that stops reading cannot keep the turn.
    tokio::spawn(async move {
        if !matches!(tokio::time::timeout(DOWNLOAD_TIME, copy).await, Ok(Ok(()))) {
            _ = failure.send(io::Error::other("the download failed, or took too long"));
        }
        drop(turn);
    });
    // An error breaks the connection, so that a part is not taken for the whole.
    let ending = stream::once(failed).filter_map(async |error| error.ok().map(Err));
    let text = stream::poll_fn(move |context| receiver.poll_recv(context)).chain(ending);
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (
            header::CONTENT_DISPOSITION,
            "attachment; filename=backlinks.csv",
        ),
    ];
    Ok((headers, Body::from_stream(text)).into_response())
}

/// Always as plain text, whatever it was.
pub async fn payload(explorer: &Explorer, parameters: &Parameters) -> Result<Response> {
    let request = Get {
        url: name_of(&parameters.subject()?).into(),
        at: parameters.text("at").map(Into::into),
    };
    let _turn = explorer.downloads.acquire().await;
    explorer.session.refresh().await?;
    let payload = explorer
        .session
        .cached_reader()
        .get(&request)
        .await?
        .payload;
    let mut text =
        crate::html::decode(&payload[..payload.len().min(MAX_PAYLOAD_BYTES)], None, None)
            .0
            .into_owned();
    if payload.len() > MAX_PAYLOAD_BYTES {
        text += "\n\n[Cut here. `warcgraph get` gives all of it.]\n";
    }
    Ok(text.into_response())
}
