//! Resolves and classifies URLs.
//!
//! Text enters, as pages, archives and people write it. URLs leave as the WHATWG URL standard
//! serialises them, without a fragment. Every fast path gives what the general one would.

mod domain;
mod mailto;
mod parts;
mod plain;
mod resolve;
mod spelling;
mod typed;
mod written_as;

pub use domain::{SUFFIX_LIST_VERSION, domain, domain_hash, has_known_tld, reverse_host, tld};
pub use mailto::mailto_targets;
pub use parts::{host, normalise_name, path, query, strip_query, surt};
pub use resolve::{Base, Resolution, Resolver, capture_url, trim_reference};
pub use spelling::UrlSpelling;
pub use typed::{Typed, typed_host};
pub use written_as::{ABSOLUTE, rebase};

/// The scheme that `text` starts with, in the case it is written in, and what follows its colon.
fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let end = text
        .bytes()
        .position(|byte| !byte.is_ascii_alphanumeric() && !matches!(byte, b'+' | b'-' | b'.'))?;
    let bytes = text.as_bytes();
    (bytes[end] == b':' && bytes[0].is_ascii_alphabetic()).then(|| (&text[..end], &text[end + 1..]))
}

/// What precedes the query and the fragment.
fn before_query(text: &str) -> &str {
    &text[..memchr::memchr2(b'?', b'#', text.as_bytes()).unwrap_or(text.len())]
}
