//! Sends a request again and again, at growing and scattered intervals, until its whole answer is in.
//!
//! Every request that we make may be repeated. Where the repeat of one that has taken effect is
//! refused (a conditional write, the completion of an upload), its caller reads the object back.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use futures::channel::mpsc;
use futures::{SinkExt, TryStreamExt};
use http::header::{ACCEPT_RANGES, CONTENT_LENGTH, ETAG, RANGE};
use http::response::Parts;
use http::{Method, StatusCode};
use http_body_util::{BodyStream, StreamBody};
use object_store::client::{
    HttpClient, HttpError, HttpRequest, HttpResponse, HttpResponseBody, HttpService,
};

use super::authorization::authorize;
use super::fault::{Fault, Kind};
use super::host::{Host, Lane};
use super::transfer::{self, Rest, STALL, STRETCH_BYTES};
use super::{Connector, RUNTIME, Service, headers};
use crate::storage::failure;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
const LONGEST_STALL: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct PatientClient {
    pub client: HttpClient,
    pub connector: Connector,
}

#[async_trait]
impl HttpService for PatientClient {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        super::spawn(self.clone().insist(request)).await
    }
}

impl PatientClient {
    async fn insist(self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let host = self.connector.host(request.uri());
        let mut pauses = ExponentialBuilder::new()
            .with_min_delay(FIRST_PAUSE)
            .with_max_delay(LONGEST_PAUSE)
            .with_max_times(self.connector.retries())
            .with_jitter()
            .build();
        let (mut tries, mut stall) = (0, STALL);
        loop {
            let fault = match self.try_once(&host, &request, stall).await {
                Ok(answer) => return Ok(answer),
                Err(fault) => fault,
            };
            tries += 1;
            match pauses
                .next()
                .filter(|_| tries <= fault.most_retries(host.has_served()))
            {
                Some(pause) => tokio::time::sleep(pause + fault.pause).await,
                None => return Err(fault.into_error(tries)),
            }
            // The server may just need longer for this request.
            if fault.kind == Kind::Stall {
                stall = LONGEST_STALL.min(stall * 2);
            }
        }
    }

    async fn try_once(
        &self,
        host: &Arc<Host>,
        request: &HttpRequest,
        stall: Duration,
    ) -> Result<HttpResponse, Fault> {
        let _place = host.admit(Lane::of(request)).await;
        let mut attempt = request.clone();
        authorize(&mut attempt)
            .await
            .map_err(|error| Fault::from_credential_error(&error))?;
        let (mut head, body) = transfer::send(&self.client, attempt, stall)
            .await?
            .into_parts();
        headers::remove_unparsable(&mut head.headers);
        if head.status.is_success() {
            host.note_success();
        }
        // The store refuses a whole object in place of a range without looking at it.
        let ignores_range = head.status == StatusCode::OK && request.headers().contains_key(RANGE);
        if ignores_range || request.method() == Method::HEAD && head.status.is_success() {
            return Ok(HttpResponse::from_parts(head, Bytes::new().into()));
        }
        let length = head
            .headers
            .get(CONTENT_LENGTH)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let (bytes, rest) = transfer::read_stretch(body, length.unwrap_or(0), stall).await;
        if let Some(fault) =
            Fault::of_answer(self.connector.service, request.method(), &head, &bytes)
        {
            return Err(fault);
        }
        // An error page may quote the URL with its secrets. S3's XML, as for a presigned URL, is kept.
        if self.connector.service == Service::Web
            && !head.status.is_success()
            && failure::element(&String::from_utf8_lossy(&bytes), "Code").is_none()
        {
            return Ok(HttpResponse::from_parts(head, Bytes::new().into()));
        }
        let body_length = matches!(rest, Rest::Nothing).then_some(bytes.len());
        headers::ensure_content_length(&mut head.headers, body_length);
        let body = match rest {
            Rest::Nothing => bytes.into(),
            Rest::Lost(fault) if bytes.is_empty() || !can_be_resumed(request, &head) => {
                return Err(fault);
            }
            rest => relay(Arc::clone(host), bytes, rest),
        };
        Ok(HttpResponse::from_parts(head, body))
    }
}

/// Without an entity tag, the rest might come from another version.
fn can_be_resumed(request: &HttpRequest, head: &Parts) -> bool {
    let serves_ranges = match head.status {
        StatusCode::PARTIAL_CONTENT => true,
        StatusCode::OK => head
            .headers
            .get(ACCEPT_RANGES)
            .is_some_and(|unit| unit == "bytes"),
        _ => false,
    };
    request.method() == Method::GET && serves_ranges && head.headers.contains_key(ETAG)
}

/// A body that is read a stretch ahead of its reader, and ends in an error if it is cut.
fn relay(host: Arc<Host>, mut bytes: Bytes, mut rest: Rest) -> HttpResponseBody {
    let (mut sender, stretches) = mpsc::channel::<Result<Bytes, HttpError>>(0);
    RUNTIME.spawn(async move {
        while sender.send(Ok(bytes)).await.is_ok() {
            (bytes, rest) = match rest {
                Rest::Nothing => break,
                Rest::Lost(fault) => {
                    _ = sender.send(Err(fault.into_error(1))).await;
                    break;
                }
                Rest::Unread(body) => {
                    let _place = host.admit(Lane::Large).await;
                    transfer::read_stretch(body, STRETCH_BYTES, LONGEST_STALL).await
                }
            };
        }
    });
    let frames = stretches.map_ok(|bytes| BodyStream::new(HttpResponseBody::from(bytes)));
    HttpResponseBody::new(StreamBody::new(frames.try_flatten()))
}
