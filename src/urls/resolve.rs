//! References to absolute URLs, by the WHATWG URL standard.
//!
//! Plain references are joined to the base by copying; all others go to the `url` crate.

use std::borrow::Cow;

use encoding_rs::{EncoderResult, Encoding, UTF_8};
use url::{ParseError, Position, Url};

use super::written_as::{self, ABSOLUTE, ROOT_RELATIVE, SAME_PATH, SCHEME_RELATIVE};
use super::{before_query, plain, split_scheme};

/// Schemes whose URLs name no other resource.
const NOT_LINKS: [&str; 5] = ["javascript", "vbscript", "data", "about", "blob"];

/// A record's target URI without its fragment. WARC 1.0's grammar put it in angle brackets.
pub fn capture_url(uri: &str) -> Option<Url> {
    let uri = uri.trim();
    let bare = uri
        .strip_prefix('<')
        .map_or(uri, |rest| rest.trim_suffix('>'));
    Url::parse(bare).ok().map(without_fragment)
}

/// Any text that references are resolved against. If it is no URL, only absolute ones resolve.
pub struct Base(Option<Resolver>);

impl Base {
    pub fn new(text: &str) -> Self {
        Self(Url::parse(text).ok().as_ref().map(Resolver::new))
    }

    pub(super) fn is_url(&self) -> bool {
        self.0.is_some()
    }

    /// The URL that `reference` means, without its fragment.
    pub fn resolve(&self, reference: &str) -> Option<String> {
        let mut target = String::new();
        match &self.0 {
            Some(base) if base.join_plain(reference, &mut target).is_some() => Some(target),
            base => parse(base.as_ref().map(Resolver::base), reference, UTF_8).map(Into::into),
        }
    }
}

fn parse(base: Option<&Url>, reference: &str, query_encoding: &'static Encoding) -> Option<Url> {
    let encode: &dyn Fn(&str) -> Cow<[u8]> = &|query| encode_query(query, query_encoding).into();
    let options = Url::options()
        .base_url(base)
        .encoding_override((query_encoding != UTF_8).then_some(encode));
    let parsed = match (options.parse(reference), base) {
        // The standard reads `///a.org` as `//a.org`; the crate does so only after a scheme.
        (Err(ParseError::EmptyHost), Some(base))
            if trim_reference(reference).starts_with(['/', '\\']) =>
        {
            options.parse(&format!("{}:{}", base.scheme(), trim_reference(reference)))
        }
        (parsed, _) => parsed,
    };
    parsed.ok().map(without_fragment)
}

/// Drops the spaces and control characters that the URL parser ignores at both ends.
pub fn trim_reference(reference: &str) -> &str {
    reference.trim_matches(|c| c <= ' ')
}

fn without_fragment(mut url: Url) -> Url {
    url.set_fragment(None);
    url
}

/// What a reference turned out to be.
#[derive(Debug, PartialEq, Eq)]
pub enum Resolution<'a> {
    /// A link, with the token that [`rebase`](super::rebase) needs for it.
    Link(Cow<'a, str>),
    /// Empty, only a fragment, or of a scheme such as `javascript:`.
    NoLink,
    /// No URL.
    Invalid,
}

/// Resolves the references of one page.
#[derive(Clone, Debug)]
pub struct Resolver {
    base: Url,
    /// How the base depends on the page's URL.
    base_token: Cow<'static, str>,
    query_encoding: &'static Encoding,
}

impl Resolver {
    /// Starts with the page as the base, and queries in UTF-8.
    pub fn new(page: &Url) -> Self {
        Self {
            base: page.clone(),
            base_token: SAME_PATH.into(),
            query_encoding: UTF_8,
        }
    }

    /// Encodes queries as a page in `encoding` does.
    pub fn set_encoding(&mut self, encoding: &'static Encoding) {
        self.query_encoding = encoding.output_encoding();
    }

    /// Applies a page's one `<base href>`. As in a browser, an unusable one changes nothing.
    pub fn set_base(&mut self, href: &str) {
        if let Some(base) = self
            .parse(href)
            .filter(|url| !matches!(url.scheme(), "data" | "javascript"))
        {
            self.base_token = written_as::token(trim_reference(href), self.base.scheme());
            self.base = base;
        }
    }

    /// The URL that references resolve against.
    pub fn base(&self) -> &Url {
        &self.base
    }

    /// Appends the target to `out` if `reference` is a link, and otherwise nothing.
    pub fn resolve_into<'a>(&'a self, reference: &'a str, out: &mut String) -> Resolution<'a> {
        let reference = trim_reference(reference);
        if reference.is_empty() || reference.starts_with('#') {
            return Resolution::NoLink;
        }
        let token = if let Some(token) = self.join_plain(reference, out) {
            token.into()
        } else if has_no_link_scheme(reference) {
            return Resolution::NoLink;
        } else {
            match self.parse(reference) {
                None => return Resolution::Invalid,
                Some(url) if has_no_link_scheme(url.as_str()) => return Resolution::NoLink,
                Some(url) => out.push_str(url.as_str()),
            }
            written_as::token(reference, self.base.scheme())
        };
        Resolution::Link(written_as::compose(&self.base_token, token))
    }

    /// Appends the target and returns its token, or leaves `out` alone if the parser is needed.
    fn join_plain<'a>(&self, reference: &'a str, out: &mut String) -> Option<&'a str> {
        if let Some(rest) = plain::after_web_scheme(reference) {
            push_with_host(&reference[..reference.len() - rest.len()], rest, out)?;
            return Some(ABSOLUTE);
        }
        let base = self.base.as_str();
        let scheme = &base[..base.len() - plain::after_web_scheme(base)?.len()];
        if let Some(rest) = reference.strip_prefix("//") {
            push_with_host(scheme, rest, out)?;
            return Some(SCHEME_RELATIVE);
        }
        let (kept_path, rest, token) = match reference.as_bytes().first()? {
            b'/' => ("", reference, ROOT_RELATIVE),
            b'?' => (self.base.path(), reference, SAME_PATH),
            b'#' => return None,
            _ => {
                let path = Some(before_query(reference)).filter(|path| !path.contains(':'))?;
                let (folder, rest) = climb(self.base.path(), reference)?;
                (folder, rest, path)
            }
        };
        let rest = plain::path_and_query(rest)?;
        out.extend([&self.base[..Position::BeforePath], kept_path, rest]);
        Some(token)
    }

    fn parse(&self, reference: &str) -> Option<Url> {
        parse(Some(&self.base), reference, self.query_encoding)
    }
}

fn has_no_link_scheme(url: &str) -> bool {
    split_scheme(url)
        .is_some_and(|(scheme, _)| NOT_LINKS.iter().any(|s| s.eq_ignore_ascii_case(scheme)))
}

fn push_with_host(scheme: &str, rest: &str, out: &mut String) -> Option<()> {
    let host = plain::host(rest)?;
    let tail = plain::path_and_query(&rest[host.len()..])?;
    out.extend([
        scheme,
        host,
        if tail.starts_with('/') { "" } else { "/" },
        tail,
    ]);
    Some(())
}

/// Applies the leading `./` and `../` of `reference`: the folder reached, and the rest.
fn climb<'p, 'r>(base_path: &'p str, reference: &'r str) -> Option<(&'p str, &'r str)> {
    let mut slash = base_path.rfind('/')?;
    let mut rest = reference.trim_prefix("./");
    while let Some(below) = rest.strip_prefix("../") {
        slash = base_path[..slash].rfind('/').unwrap_or(0);
        rest = below;
    }
    Some((&base_path[..=slash], rest))
}

/// The standard writes a character that the encoding lacks as an escaped `&#1234;`.
fn encode_query(mut query: &str, encoding: &'static Encoding) -> Vec<u8> {
    let mut encoder = encoding.new_encoder();
    let mut bytes = Vec::new();
    let mut buffer = [0; 256];
    loop {
        let (result, read, written) =
            encoder.encode_from_utf8_without_replacement(query, &mut buffer, true);
        bytes.extend_from_slice(&buffer[..written]);
        query = &query[read..];
        match result {
            EncoderResult::InputEmpty => return bytes,
            EncoderResult::OutputFull => {}
            EncoderResult::Unmappable(c) => {
                bytes.extend(format!("%26%23{}%3B", u32::from(c)).bytes())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::urls;

    /// Takes no fast path.
    fn resolve(base: &str, reference: &str) -> Option<String> {
        parse(Url::parse(base).ok().as_ref(), reference, UTF_8).map(Into::into)
    }

    #[test]
    fn target_uris_lose_brackets_and_fragments() {
        assert_eq!(
            capture_url(" <http://A.org/b c#d> ").unwrap().as_str(),
            "http://a.org/b%20c"
        );
        assert_eq!(capture_url("no url"), None);
        assert_eq!(
            resolve("http://a.org/b/c", "../d#e").unwrap(),
            "http://a.org/d"
        );
    }

    #[test]
    fn surplus_slashes_before_a_host_are_ignored() {
        assert_eq!(
            resolve("https://a.org/", "///b.org/c").unwrap(),
            "https://b.org/c"
        );
        assert_eq!(resolve("https://a.org/", "///"), None);
    }

    /// The standard spares such a segment only in `file:` URLs; the `url` crate does so in all.
    #[test]
    fn a_segment_like_a_drive_letter_can_be_left() {
        assert_eq!(
            Base::new("http://a.org/c:/x").resolve("../y").unwrap(),
            "http://a.org/y"
        );
    }

    #[test]
    fn only_the_query_takes_the_pages_encoding() {
        let mut resolver = Resolver::new(&capture_url("http://a.org/").unwrap());
        resolver.set_encoding(encoding_rs::WINDOWS_1251);
        let mut target = String::new();
        resolver.resolve_into("я?я=é", &mut target);
        assert_eq!(target, "http://a.org/%D1%8F?%FF=%26%23233%3B");
    }

    const BASES: &[&str] = &[
        "http://a.org",
        "https://u:p@a.org:81/b//c/d?e/f",
        "ftp://a.org/b/",
        "http://a.org/b/c/",
    ];
    const STARTS: &[&str] = &[
        "",
        "",
        "/",
        "//",
        "http://",
        "https://",
        "https://a.",
        "../",
        "./",
        "?",
        "http:",
    ];
    const PIECES: &[&str] = &[
        "a",
        "b.org",
        "/",
        "/",
        ".",
        "..",
        "../",
        "%2e",
        "%2E",
        "?",
        "#",
        "-",
        "xn--",
        "1",
        "0x",
        ":",
        "@",
        "A",
        "é",
        "\t",
        "\\",
        "more-than-sixteen-bytes",
    ];

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 10_000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn fast_paths_agree_with_the_url_crate(
            base in select(BASES),
            start in select(STARTS),
            pieces in prop::collection::vec(
                prop_oneof![4 => select(PIECES).prop_map(str::to_owned), 1 => (0..128u8).prop_map(|b| char::from(b).into())],
                0..6,
            ),
        ) {
            let reference = format!("{start}{}", pieces.concat());
            prop_assert_eq!(Base::new(base).resolve(&reference), resolve(base, &reference));
            let mut target = String::new();
            match Resolver::new(&Url::parse(base).unwrap()).resolve_into(&reference, &mut target) {
                Resolution::Link(_) => prop_assert_eq!(Some(target), resolve(base, &reference)),
                Resolution::Invalid => prop_assert_eq!(None, resolve(base, &reference)),
                Resolution::NoLink => prop_assert!(matches!(reference.bytes().find(|&b| b > b' '), None | Some(b'#'))),
            }
            if let Some(host) = plain::after_web_scheme(&reference).and_then(plain::host) {
                let parsed = Url::parse(&reference).unwrap();
                prop_assert_eq!(Some(host), parsed.host_str());
                prop_assert_eq!(urls::path(&reference), Some(parsed.path().into()));
                prop_assert_eq!(urls::query(&reference), parsed.query().map(Into::into));
                // Only the parser drops a leading space.
                prop_assert_eq!(urls::surt(&reference), urls::surt(&format!(" {reference}")));
                prop_assert_eq!(urls::normalise_name(&reference), &parsed[..Position::AfterQuery]);
            }
        }
    }
}
