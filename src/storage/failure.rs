//! Turns an object store's error, which may hold a whole XML answer, into one line.

use std::error::Error as StdError;
use std::fmt::Display;

use super::redact_urls;
use crate::Error;

pub fn describe(location: impl Display, error: &object_store::Error) -> Error {
    let location = location.to_string();
    let text = error.to_string();
    let code = element(&text, "Code");
    let cause = match (error, code) {
        (_, Some("NoSuchBucket")) => "no such bucket".into(),
        (object_store::Error::NotFound { .. }, _) => {
            let cause = "no such file or object".into();
            return Error::NotFound { location, cause };
        }
        (
            _,
            Some(
                code @ ("InvalidAccessKeyId"
                | "SignatureDoesNotMatch"
                | "ExpiredToken"
                | "NotSignedUp"),
            ),
        ) => {
            format!(
                "the server rejects the key ({code}); check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile"
            )
        }
        (_, Some(code)) => format!(
            "{code}: {}",
            element(&text, "Message").unwrap_or("the request was refused")
        ),
        (
            object_store::Error::PermissionDenied { .. }
            | object_store::Error::Unauthenticated { .. },
            _,
        ) => "access denied; check the key and what it may do".into(),
        _ => root_cause(error),
    };
    Error::Storage { location, cause }
}

pub fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    Some(rest.split_once('<')?.0)
}

/// The outer messages repeat the request's URL, which may be signed.
pub fn root_cause(error: &(dyn StdError + 'static)) -> String {
    let root = std::iter::successors(Some(error), |&error| error.source()).last();
    let text = redact_urls(&root.unwrap_or(error).to_string());
    text.lines()
        .next()
        .unwrap_or_default()
        .trim_end_matches([':', ' '])
        .chars()
        .take(200)
        .collect()
}
