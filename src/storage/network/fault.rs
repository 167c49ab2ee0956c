//! Tells the failures that may pass from those that will not.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::response::Parts;
use http::{Method, StatusCode};
use object_store::client::{HttpError, HttpErrorKind};

use super::Service;
use crate::storage::failure;

const LONGEST_ASKED_PAUSE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Fault {
    pub kind: Kind,
    pub cause: String,
    /// What the server asks for with `Retry-After`.
    pub pause: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Passing,
    Stall,
    Unreachable,
    /// Common Crawl's HTTPS front answers 403 for a while to a client that it finds too eager.
    Forbidden,
    Lasting,
}

impl Fault {
    fn new(kind: Kind, cause: String) -> Self {
        Self {
            kind,
            cause,
            pause: Duration::ZERO,
        }
    }

    pub fn stall(waited: Duration) -> Self {
        Self::new(
            Kind::Stall,
            format!("the server was silent for {} s", waited.as_secs()),
        )
    }

    pub fn from_credential_error(error: &object_store::Error) -> Self {
        Self::new(Kind::Lasting, failure::root_cause(error))
    }

    pub fn of_error(error: &HttpError) -> Self {
        let kind = match error.kind() {
            HttpErrorKind::Request | HttpErrorKind::Interrupted | HttpErrorKind::Decode => {
                Kind::Passing
            }
            _ => Kind::Unreachable,
        };
        Self::new(kind, failure::root_cause(error))
    }

    /// `None` for an answer that the store is to interpret. That is never one which it would retry.
    pub fn of_answer(service: Service, method: &Method, head: &Parts, body: &[u8]) -> Option<Self> {
        if head.status.is_success() {
            return None;
        }
        let text = String::from_utf8_lossy(body);
        let code = failure::element(&text, "Code");
        let kind = match head.status {
            StatusCode::NOT_IMPLEMENTED | StatusCode::INSUFFICIENT_STORAGE => Kind::Lasting,
            StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => Kind::Passing,
            StatusCode::BAD_REQUEST if code == Some("RequestTimeout") => Kind::Passing,
            // Two conditional writes met, and neither has been judged.
            StatusCode::CONFLICT if method == Method::PUT => Kind::Passing,
            StatusCode::FORBIDDEN if service == Service::Web => Kind::Forbidden,
            status if status.is_server_error() => Kind::Passing,
            _ => return None,
        };
        let detail = code.map(|code| format!(" ({code})")).unwrap_or_default();
        let seconds = head
            .headers
            .get(RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        Some(Self {
            kind,
            cause: format!("the server answers {}{detail}", head.status),
            pause: Duration::from_secs(seconds.unwrap_or(0)).min(LONGEST_ASKED_PAUSE),
        })
    }

    /// From a host that has never served us, some faults more likely mean a wrong address or no access.
    pub fn most_retries(&self, has_served: bool) -> usize {
        match (self.kind, has_served) {
            (Kind::Lasting, _) => 0,
            (Kind::Unreachable, false) => 3,
            (Kind::Forbidden, false) => 6,
            _ => usize::MAX,
        }
    }

    /// An error of a kind that `object_store` does not retry.
    pub fn into_error(self, tries: usize) -> HttpError {
        let message = match tries {
            1 => self.cause,
            _ => format!("{}; gave up after {tries} tries", self.cause),
        };
        HttpError::new(HttpErrorKind::Unknown, std::io::Error::other(message))
    }
}
