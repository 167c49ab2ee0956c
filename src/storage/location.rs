//! A place as the user names it: a path, an `s3://` key or an HTTP(S) URL.

use std::fmt;
use std::path::PathBuf;

use url::Url;

use super::path_escape::{escape_path, unescape_path};
use super::secrets::{contains_secret, redact_location, strip_secrets};
use crate::{Error, Result};

pub const KNOWN_SCHEMES: &str =
    "unknown kind of location; use a path, s3://bucket/key or an https:// URL";
pub const MISTYPED_URL: &str =
    "neither a file nor a URL; start a URL with https:// or s3://, and a path with ./";

/// Displays as the name under which the place is recorded, without passwords or signatures.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// An absolute path.
    Local(PathBuf),
    /// The key has no slash at either end.
    S3 {
        bucket: String,
        key: String,
    },
    Web(Url),
}

impl Location {
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = |cause: &str| Error::invalid(redact_location(text), cause);
        let Some((scheme, rest)) = text.split_once("://") else {
            let location = Self::local(text)?;
            // As a path, a mistyped URL would be shown and recorded with its secrets.
            if !text.starts_with(['/', '.', '~'])
                && contains_secret(text)
                && !location.exists_locally()
            {
                return Err(invalid(MISTYPED_URL));
            }
            return Ok(location);
        };
        match scheme.to_ascii_lowercase().as_str() {
            "file" => Self::local(rest),
            "s3" | "s3a" | "s3n" => {
                let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
                let is_valid = !bucket.is_empty()
                    && !bucket.contains([':', '@', '?', '#'])
                    && Url::parse(&format!("s3://{bucket}")).is_ok();
                if !is_valid {
                    return Err(invalid(
                        "no valid bucket name; write s3://bucket/key, and put credentials in AWS variables or a profile",
                    ));
                }
                Ok(Self::S3 {
                    bucket: bucket.into(),
                    key: key.trim_matches('/').into(),
                })
            }
            "http" | "https" => Url::parse(text)
                .map(Self::Web)
                .map_err(|error| invalid(&error.to_string())),
            _ => Err(invalid(KNOWN_SCHEMES)),
        }
    }

    pub(super) fn exists_locally(&self) -> bool {
        matches!(self, Self::Local(path) if unescape_path(path).exists())
    }

    /// Resolves links and `..` as far as the path exists, so that one file has one name.
    fn local(text: &str) -> Result<Self> {
        // No shell expands the tilde inside a SQL string.
        let path = match (text.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => {
                std::path::absolute(text).map_err(|error| Error::io(format!("'{text}'"), error))?
            }
        };
        let path = unescape_path(&path);
        let resolved = path.ancestors().find_map(|existing| {
            let mut resolved = existing.canonicalize().ok()?;
            resolved.extend(path.strip_prefix(existing).ok()?);
            Some(resolved)
        });
        Ok(Self::Local(resolved.unwrap_or(path)))
    }

    /// The place at a slash-separated path below this one.
    pub fn join(&self, relative: &str) -> Self {
        match self {
            Self::Local(path) => Self::Local(path.join(relative)),
            Self::S3 { bucket, key } => Self::S3 {
                bucket: bucket.clone(),
                key: format!("{key}/{relative}").trim_matches('/').into(),
            },
            Self::Web(url) => {
                let mut url = url.clone();
                url.set_path(&format!("{}/{relative}", url.path().trim_end_matches('/')));
                Self::Web(url)
            }
        }
    }

    pub fn parent(&self) -> Self {
        match self {
            Self::Local(path) => Self::Local(path.parent().unwrap_or(path).into()),
            Self::S3 { bucket, key } => Self::S3 {
                bucket: bucket.clone(),
                key: key.rsplit_once('/').unwrap_or_default().0.into(),
            },
            Self::Web(url) => Self::Web(url.join(".").unwrap_or_else(|_| url.clone())),
        }
    }

    /// The last part of the path, spelled alike on every kind of mirror.
    pub fn file_name(&self) -> String {
        let last = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
        match self {
            Self::Local(path) => last(&path.to_string_lossy()),
            Self::S3 { key, .. } => last(key),
            Self::Web(url) => percent_encoding::percent_decode_str(&last(url.path()))
                .decode_utf8_lossy()
                .into(),
        }
    }

    /// Text that `parse` turns back into this location, secrets included.
    pub fn address(&self) -> String {
        match self {
            Self::Web(url) => url.to_string(),
            other => other.to_string(),
        }
    }

    /// The URL under which DataFusion knows this location's store.
    pub fn store_url(&self) -> Url {
        let root = match self {
            Self::Local(_) => "file://".into(),
            Self::S3 { bucket, .. } => format!("s3://{bucket}"),
            Self::Web(url) => super::root_of(url).to_owned(),
        };
        Url::parse(&root).expect("checked when parsed")
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => escape_path(path.as_os_str().as_encoded_bytes()).fmt(formatter),
            Self::S3 { bucket, key } => write!(formatter, "s3://{bucket}/{key}"),
            Self::Web(url) => strip_secrets(url).fmt(formatter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_hold_no_secrets() {
        let text = "https://me:hunter2@files.example/a%20b.warc?id=7&X-Amz-Signature=abc&token=t";
        let location = Location::parse(text).unwrap();
        let name = location.to_string();
        assert_eq!(
            name.split_once('#').unwrap().0,
            "https://files.example/a%20b.warc?id=7"
        );
        assert_ne!(
            name,
            Location::parse(&format!("{text}2")).unwrap().to_string()
        );
        assert_eq!(location.address(), text);
        assert_eq!(location.file_name(), "a b.warc");
    }

    #[test]
    fn s3_keys_join_without_stray_slashes() {
        for (text, joined) in [("s3://b", "s3://b/x/y"), ("S3://b/p/", "s3://b/p/x/y")] {
            assert_eq!(
                Location::parse(text).unwrap().join("x/y").to_string(),
                joined
            );
        }
    }
}
