//! Keeps processes of different warcgraph versions apart, since plans and written files differ between them.
//!
//! Every request to the scheduler names its sender's version in `User-Agent`, the only header that
//! Ballista's executor lets us set. Every response names the scheduler's version in `Server`.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::HeaderValue;
use http::header::{SERVER, USER_AGENT};
use tonic::Status;

use crate::Progress;

const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const PRODUCT_TOKEN: &str = concat!("warcgraph/", env!("CARGO_PKG_VERSION"));

/// Checks the version in `header`. `local` and `peer` are the roles that the error message names.
pub fn check_version(local: &str, peer: &str, header: Option<&HeaderValue>) -> Result<(), String> {
    let peer_version = match header.and_then(parse_version) {
        Some(VERSION) => return Ok(()),
        Some(version) => format!("warcgraph {version}"),
        // That release sends no version.
        None => "warcgraph 0.1.0 or another program".into(),
    };
    Err(format!(
        "version mismatch: {local} is warcgraph {VERSION}, and {peer} is {peer_version}; \
         run the same version on every machine"
    ))
}

fn parse_version(header: &HeaderValue) -> Option<&str> {
    let mut tokens = header.to_str().ok()?.split(' ');
    tokens.find_map(|token| token.strip_prefix("warcgraph/"))
}

/// The scheduler's middleware. It checks every request, since a heartbeat also registers an executor.
pub async fn reject_other_versions(
    State(progress): State<Arc<Progress>>,
    request: Request,
    next: Next,
) -> Response {
    let user_agent = request.headers().get(USER_AGENT);
    let mut response = match check_version("the scheduler", "the executor or client", user_agent) {
        Ok(()) => next.run(request).await,
        Err(message) => {
            progress.notice(&format!("rejected a request: {message}"));
            // An executor of any version prints the message of a gRPC status.
            Status::failed_precondition(message).into_http()
        }
    };
    let headers = response.headers_mut();
    headers.insert(SERVER, HeaderValue::from_static(PRODUCT_TOKEN));
    response
}
