//! Adapts the response headers of real servers to what `object_store` accepts.

use chrono::DateTime;
use http::HeaderMap;
use http::header::{CONTENT_LENGTH, CONTENT_RANGE, ETAG, LAST_MODIFIED};

/// Removes the headers for which `object_store` would reject the response, such as a
/// `Content-Disposition` with a file name in UTF-8.
pub fn remove_unparsable(headers: &mut HeaderMap) {
    let unparsable: Vec<_> = headers
        .iter()
        .filter(|(name, value)| match value.to_str() {
            Ok(text) => *name == LAST_MODIFIED && DateTime::parse_from_rfc2822(text).is_err(),
            Err(_) => true,
        })
        .map(|(name, _)| name.clone())
        .collect();
    for name in unparsable {
        headers.remove(name);
    }
}

/// Adds the `Content-Length` that `object_store` requires and a chunked response lacks.
///
/// `body_length` is `None` until the body has ended. The header is then 0, so readers must count the bytes.
pub fn ensure_content_length(headers: &mut HeaderMap, body_length: Option<usize>) {
    if headers.contains_key(CONTENT_LENGTH) {
        return;
    }
    headers.insert(CONTENT_LENGTH, body_length.unwrap_or(0).into());
    // Without a range, `object_store` would resume a truncated body up to that length, given an ETag.
    if body_length.is_none() && !headers.contains_key(CONTENT_RANGE) {
        headers.remove(ETAG);
    }
}
