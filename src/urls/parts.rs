//! The parts of any text that is a URL. A name that is no URL has none.

use std::borrow::Cow;

use url::{Host, Url};

use super::{before_query, mailto, plain};

/// The host in lower-case punycode; for `mailto:`, that of the first address.
#[inline]
pub fn host(url: &str) -> Option<Cow<'_, str>> {
    match plain::after_web_scheme(url).and_then(plain::host) {
        Some(host) => Some(Cow::Borrowed(host)),
        None => parsed_host(url).map(Cow::Owned),
    }
}

fn parsed_host(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    if let Some(addresses) = mailto::addresses(url.as_str()) {
        let (_, host) = addresses.first()?.rsplit_once('@')?;
        return Host::parse(host).ok().map(|host| host.to_string());
    }
    let host = url.host_str()?;
    if url.is_special() {
        return Some(host.to_owned());
    }
    // The standard leaves the host of an unknown scheme as it is written.
    Some(Host::parse(host).map_or_else(|_| host.to_ascii_lowercase(), |host| host.to_string()))
}

/// A name from an edge list: serialised if it is a URL, and otherwise as it is. `Talk:Main` would
/// parse as one, so a URL here has `://` or is a `mailto:`.
pub fn normalise_name(name: &str) -> Cow<'_, str> {
    if (plain::after_host(name).is_some() && !name.contains('#'))
        || !(name.contains("://") || mailto::addresses(name).is_some())
    {
        return name.into();
    }
    Url::parse(name).map_or(name.into(), |url| {
        url[..url::Position::AfterQuery].to_owned().into()
    })
}

/// The path, percent-encoded.
pub fn path(url: &str) -> Option<Cow<'_, str>> {
    match plain::after_host(url) {
        Some(rest) => Some(before_query(rest).into()),
        None => Some(Url::parse(url).ok()?.path().to_owned().into()),
    }
}

/// The query without its `?`, if there is one.
pub fn query(url: &str) -> Option<Cow<'_, str>> {
    match plain::after_host(url) {
        Some(rest) => Some(rest.split_once('?')?.1.into()),
        None => Some(Url::parse(url).ok()?.query()?.to_owned().into()),
    }
}

/// The URL without its query and fragment. A name that is no URL stays as it is.
pub fn strip_query(url: &str) -> &str {
    let stripped = before_query(url);
    let is_url =
        || plain::after_web_scheme(url).and_then(plain::host).is_some() || Url::parse(url).is_ok();
    if stripped.len() < url.len() && is_url() {
        stripped
    } else {
        url
    }
}

/// The key that web-archive indexes sort on, such as `org,example)/a?b=1`.
///
/// It is in lower case with sorted parameters, and has no scheme, user, `www.` or trailing slash.
pub fn surt(url: &str) -> Option<String> {
    if let Some(rest) = plain::after_host(url) {
        let query = rest.split_once('?').map(|(_, query)| query);
        return Some(index_key(&host(url)?, None, before_query(rest), query));
    }
    let url = Url::parse(url).ok()?;
    let host = url.host_str()?;
    Some(index_key(host, url.port(), url.path(), url.query()))
}

fn index_key(host: &str, port: Option<u16>, path: &str, query: Option<&str>) -> String {
    let mut key = String::with_capacity(host.len() + path.len() + query.map_or(0, str::len) + 8);
    let labels = without_www(host.trim_end_matches('.')).rsplit('.');
    push_joined(&mut key, labels, ',');
    if let Some(port) = port {
        key += &format!(":{port}");
    }
    key += ")/";
    let segments = path.split('/').filter(|segment| !segment.is_empty());
    push_joined(&mut key, segments, '/');
    if let Some(query) = query.filter(|query| !query.is_empty()) {
        let query = query.to_ascii_lowercase();
        let mut parameters: Vec<_> = query.split('&').collect();
        parameters.sort_by_key(|&parameter| parameter.split_once('=').unwrap_or((parameter, "")));
        key += "?";
        push_joined(&mut key, parameters.into_iter(), '&');
    }
    key.make_ascii_lowercase();
    key
}

fn push_joined<'a>(text: &mut String, mut parts: impl Iterator<Item = &'a str>, separator: char) {
    text.extend(parts.next());
    for part in parts {
        text.push(separator);
        text.push_str(part);
    }
}

/// Drops `www.`, and numbered forms such as `www2.`.
fn without_www(host: &str) -> &str {
    host.strip_prefix("www")
        .and_then(|rest| {
            rest.trim_start_matches(|c: char| c.is_ascii_digit())
                .strip_prefix('.')
        })
        .unwrap_or(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_serialised_host_is_borrowed() {
        assert!(matches!(
            host("https://www.a-b.org/x"),
            Some(Cow::Borrowed("www.a-b.org"))
        ));
    }

    #[test]
    fn other_hosts_are_normalised() {
        for (url, expected) in [
            ("HTTP://user:pw@Example.ORG:8080/", Some("example.org")),
            ("http://example.org@b.org/", Some("b.org")),
            ("http://bücher.example/", Some("xn--bcher-kva.example")),
            ("http://0x7f.1/", Some("127.0.0.1")),
            ("irc://Chat.Example/x", Some("chat.example")),
            ("mailto:A@B.org,c@d.org?cc=e@f.org", Some("b.org")),
            ("mailto:?subject=x", None),
            ("tel:123", None),
            ("Main Page", None),
        ] {
            assert_eq!(host(url).as_deref(), expected, "{url}");
        }
    }

    #[test]
    fn only_urls_have_parts() {
        assert_eq!(path("http://a.org/b c?d").as_deref(), Some("/b%20c"));
        assert_eq!(query("http://a.org/?d=1#e").as_deref(), Some("d=1"));
        assert_eq!(query("http://a.org/"), None);
        assert_eq!(strip_query("http://a.org/b?c#d"), "http://a.org/b");
        assert_eq!(strip_query("What? C#"), "What? C#");
    }

    #[test]
    fn index_keys() {
        let key = |url| surt(url).unwrap();
        assert_eq!(
            key("https://www.Example.org/A/?z=2&b=1#c"),
            "org,example)/a?b=1&z=2"
        );
        assert_eq!(key("http://www2.a.example.org:81"), "org,example,a:81)/");
        assert_eq!(surt("tel:1"), None);
    }
}
