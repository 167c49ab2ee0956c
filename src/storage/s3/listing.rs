//! Removes from list responses the keys that `object_store` cannot represent.
//!
//! It fails a whole listing for one key with `//`, a `.` or `..` segment or a control character, and
//! lists the directory marker `a/` as the object `a`, which does not exist.

use object_store::aws::AmazonS3;
use object_store::client::{HttpError, HttpRequest, HttpResponse};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{ObjectMeta, Result};
use serde::Deserialize;

/// Everything below a prefix except directory markers.
#[derive(Default)]
pub struct Listing {
    pub objects: Vec<ObjectMeta>,
    /// The full keys of the objects that cannot be read.
    pub unsupported_keys: Vec<String>,
}

/// A response extension that holds the keys of the removed objects.
#[derive(Clone, Default)]
struct UnsupportedKeys(Vec<String>);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Contents {
    key: String,
    size: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct CommonPrefixes {
    prefix: String,
}

pub async fn list_prefix(s3: &AmazonS3, prefix: &Path) -> Result<Listing> {
    let prefix = (!prefix.is_root()).then(|| format!("{prefix}/"));
    let mut listing = Listing::default();
    let mut page_token = None;
    loop {
        let options = PaginatedListOptions {
            page_token,
            ..Default::default()
        };
        let mut page = s3.list_paginated(prefix.as_deref(), options).await?;
        let UnsupportedKeys(keys) = page.result.extensions.remove().unwrap_or_default();
        listing.unsupported_keys.extend(keys);
        listing.objects.extend(page.result.objects);
        page_token = page.page_token.filter(|token| !token.is_empty());
        if page_token.is_none() {
            return Ok(listing);
        }
    }
}

/// Returns the path that `object_store` sends as exactly `key`, if there is one.
pub fn parse_key(key: &str) -> Option<Path> {
    Path::parse(key).ok().filter(|path| path.as_ref() == key)
}

pub fn is_list_request(request: &HttpRequest) -> bool {
    let query = request.uri().query().unwrap_or_default();
    query.split('&').any(|parameter| parameter == "list-type=2")
}

pub async fn filter_response(response: HttpResponse) -> Result<HttpResponse, HttpError> {
    let (mut head, body) = response.into_parts();
    let body = body.bytes().await?;
    let mut unsupported_keys = Vec::new();
    let xml = retain_elements(
        &String::from_utf8_lossy(&body),
        "Contents",
        |Contents { key, size }| {
            let is_supported = parse_key(&key).is_some();
            let is_directory_marker = key.ends_with('/') && size == 0;
            if !is_supported && !is_directory_marker {
                unsupported_keys.push(key);
            }
            is_supported
        },
    );
    let xml = retain_elements(&xml, "CommonPrefixes", |CommonPrefixes { prefix }| {
        prefix != "/" && parse_key(prefix.trim_suffix('/')).is_some()
    });
    head.extensions.insert(UnsupportedKeys(unsupported_keys));
    Ok(HttpResponse::from_parts(head, xml.into()))
}

/// Returns `xml` without the elements `name` that `keep` rejects. A malformed one stays, for `object_store` to report.
fn retain_elements<T: for<'a> Deserialize<'a>>(
    xml: &str,
    name: &str,
    mut keep: impl FnMut(T) -> bool,
) -> String {
    let start_tag = format!("<{name}>");
    let mut retained = String::with_capacity(xml.len());
    // Keys cannot contain tags, since `<` is escaped.
    for piece in xml.split_inclusive(&format!("</{name}>")) {
        let (before, element) = piece.split_at(piece.find(&start_tag).unwrap_or(piece.len()));
        retained.push_str(before);
        if quick_xml::de::from_str(element).map_or(true, &mut keep) {
            retained.push_str(element);
        }
    }
    retained
}
