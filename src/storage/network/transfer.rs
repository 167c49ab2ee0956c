//! Moves the bytes of one try, and tells a line that has stopped from one that is merely slow.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use object_store::PutPayload;
use object_store::client::{HttpClient, HttpRequest, HttpResponse, HttpResponseBody};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::fault::Fault;

/// How long a first try may go without a byte in either direction.
pub const STALL: Duration = Duration::from_secs(5);
/// How much of a body is read before its reader is asked to take it.
pub const STRETCH_BYTES: usize = 16 << 20;
const PIECE_BYTES: usize = 32 << 10;

/// A piece of an upload. The client drops it once it is sent, which is the only sign of progress it gives.
struct Piece {
    bytes: Bytes,
    sent: Arc<Notify>,
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        self.sent.notify_one();
    }
}

/// Sends the request, and waits for the head of its answer.
pub async fn send(
    client: &HttpClient,
    mut request: HttpRequest,
    stall: Duration,
) -> Result<HttpResponse, Fault> {
    let sent = Arc::new(Notify::new());
    if request.body().as_bytes().is_none() {
        let mut pieces = Vec::new();
        while let Some(Ok(frame)) = request.body_mut().frame().await {
            let mut rest = frame.into_data().unwrap_or_default();
            while !rest.is_empty() {
                let bytes = rest.split_to(rest.len().min(PIECE_BYTES));
                pieces.push(Bytes::from_owner(Piece {
                    bytes,
                    sent: Arc::clone(&sent),
                }));
            }
        }
        *request.body_mut() = PutPayload::from_iter(pieces).into();
    }
    let mut answer = pin!(client.execute(request));
    loop {
        tokio::select! {
            biased;
            answer = &mut answer => return answer.map_err(|error| Fault::of_error(&error)),
            progress = timeout(stall, sent.notified()) => progress.map_err(|_| Fault::stall(stall))?,
        }
    }
}

/// What follows a stretch of a body.
pub enum Rest {
    Nothing,
    Unread(HttpResponseBody),
    Lost(Fault),
}

pub async fn read_stretch(
    mut body: HttpResponseBody,
    expected_bytes: usize,
    stall: Duration,
) -> (Bytes, Rest) {
    let mut bytes = Vec::with_capacity(expected_bytes.min(STRETCH_BYTES));
    let rest = loop {
        match timeout(stall, body.frame()).await {
            Ok(None) => break Rest::Nothing,
            Ok(Some(Ok(frame))) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
            Ok(Some(Err(error))) => break Rest::Lost(Fault::of_error(&error)),
            Err(_) => break Rest::Lost(Fault::stall(stall)),
        }
        // The margin keeps a last frame from doubling the buffer.
        if bytes.len() + (1 << 20) > STRETCH_BYTES {
            break Rest::Unread(body);
        }
    };
    (bytes.into(), rest)
}
