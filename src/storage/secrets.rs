//! Keeps the passwords and signatures in URLs out of messages and datasets.

use percent_encoding::percent_decode_str;
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

const MASK: &str = "***";
/// A parameter is secret if its name contains one of these.
const SECRET_WORDS: [&str; 13] = [
    "auth",
    "credential",
    "expires",
    "hmac",
    "jwt",
    "key",
    "pass",
    "pwd",
    "secret",
    "session",
    "sig",
    "token",
    "x-amz-",
];

/// Returns `url` without its user name, password and secret parameters. Datasets record this form.
pub fn strip_secrets(url: &Url) -> Url {
    let query = url
        .query()
        .unwrap_or_default()
        .split('&')
        .filter(|parameter| !is_secret_parameter(parameter))
        .collect::<Vec<_>>()
        .join("&");
    let mut public = url.clone();
    public.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    public.set_fragment(
        url.fragment()
            .filter(|fragment| !is_secret_parameter(fragment)),
    );
    // What was dropped may be all that tells two files apart.
    if let Some(whole) = url.query().filter(|&whole| whole != query) {
        public.set_fragment(Some(&format!("{:08x}", xxh3_64(whole.as_bytes()) as u32)));
    }
    // Both fail only for a URL without a host.
    _ = public.set_username("");
    _ = public.set_password(None);
    public
}

/// Returns `location` as typed, with `***` for its password and for the values of secret parameters.
///
/// `location` need not be a valid path or URL.
pub fn redact_location(location: &str) -> String {
    mask_userinfo(&mask_parameters(location))
}

/// Applies [`redact_location`] to each URL in `message`.
pub fn redact_urls(message: &str) -> String {
    let redact_word = |word: &str| {
        let url = word.trim_end();
        if url.contains("://") {
            redact_location(url) + &word[url.len()..]
        } else {
            word.to_owned()
        }
    };
    message
        .split_inclusive(char::is_whitespace)
        .map(redact_word)
        .collect()
}

pub fn contains_secret(location: &str) -> bool {
    redact_location(location) != location
}

/// The value of `parameter` may itself be a URL with secrets, as in `?url=…`.
fn is_secret_parameter(parameter: &str) -> bool {
    let text = percent_decode_str(parameter)
        .decode_utf8_lossy()
        .to_ascii_lowercase();
    let has_secret_name = text.split(['?', '&', ';', '#']).any(|pair| {
        let name = pair.split('=').next().unwrap_or_default();
        SECRET_WORDS.iter().any(|word| name.contains(word))
    });
    has_secret_name || (text.contains("://") && mask_userinfo(&text) != text)
}

fn mask_parameters(location: &str) -> String {
    let Some(separator) = location.find(['?', '#']) else {
        return location.to_owned();
    };
    let (path, query) = location.split_at(separator + 1);
    let mask = |parameter: &str| match parameter.split_once('=') {
        Some((name, _)) if is_secret_parameter(parameter) => format!("{name}={MASK}"),
        _ => parameter.to_owned(),
    };
    path.to_owned() + &query.split('&').map(mask).collect::<Vec<_>>().join("&")
}

fn mask_userinfo(location: &str) -> String {
    let authority_start = find_authority(location);
    let (scheme, rest) = location.split_at(authority_start.unwrap_or(0));
    let authority = rest.split('/').next().unwrap_or_default();
    let userinfo_end = match authority_start {
        // An unescaped slash in a password, as AWS secret keys have, ends the authority too early.
        Some(_) if authority.contains(':') => rest.rfind('@'),
        Some(_) => authority.rfind('@'),
        None => authority
            .rfind('@')
            .filter(|&end| authority[..end].contains(':')),
    };
    match userinfo_end {
        Some(end) => format!("{scheme}{MASK}{}", &rest[end..]),
        None => location.to_owned(),
    }
}

/// Returns the offset after `scheme://`, or after a mistyped form such as `https:/` or `https//`.
fn find_authority(location: &str) -> Option<usize> {
    let first_slash = location.find('/')?;
    let rest = location[first_slash..].trim_start_matches('/');
    let start = location.len() - rest.len();
    let scheme = &location[..first_slash];
    let is_scheme = !scheme.contains('@') && (scheme.ends_with(':') || start - first_slash > 1);
    is_scheme.then_some(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redact_location_masks_secrets_in_malformed_urls() {
        for (location, expected) in [
            ("https://me:pw@host:port/a", "https://***@host:port/a"),
            ("s3://KEY:se/cr+et@bucket/a", "s3://***@bucket/a"),
            ("ftp://token@host/a@b", "ftp://***@host/a@b"),
            ("https:/me:pw@host/a", "https:/***@host/a"),
            ("https//me:pw@host/a", "https//***@host/a"),
            ("me:p@w@host//a", "***@host//a"),
            ("host/a?id=1&Token=x#y", "host/a?id=1&Token=***"),
            ("ftp://h/a?u=http%3A%2F%2Fme%3Apw%40h", "ftp://h/a?u=***"),
        ] {
            assert_eq!(redact_location(location), expected);
        }
    }

    #[test]
    fn redact_location_keeps_locations_without_secrets() {
        for location in [
            "/data/12:00/me@host.warc",
            "me@host/a.warc",
            "in/?key*.warc",
            "s3://bucket/12:00/me@host.warc",
            "https://host/@me?id=1",
        ] {
            assert_eq!(redact_location(location), location);
        }
    }
}
