//! Recognises the parts of an http(s) URL that the URL parser would leave as they are.
//!
//! The answers are conservative: `None` means "ask the parser", never "invalid".

use crate::lanes::{Lanes, span};

/// What follows `http://` or `https://`.
pub(super) fn after_web_scheme(url: &str) -> Option<&str> {
    url.strip_prefix("https://")
        .or_else(|| url.strip_prefix("http://"))
}

/// The path and query of `url`, if the parser would change nothing before its fragment.
pub(super) fn after_host(url: &str) -> Option<&str> {
    let rest = after_web_scheme(url)?;
    path_and_query(&rest[host(rest)?.len()..]).filter(|kept| kept.starts_with('/'))
}

/// The lower-case ASCII host name that `text` starts with, if it has no user or port.
#[inline]
pub(super) fn host(text: &str) -> Option<&str> {
    // Two hyphens may mean punycode, which must be validated.
    let length = span(text.as_bytes(), |here, next| {
        !(here.within(b'a', b'z') | here.within(b'0', b'9') | here.within(b'-', b'.'))
            | here.is(b'-') & next.is(b'-')
    });
    let (host, rest) = text.as_bytes().split_at(length);
    // A last label that is a number, even in hex, makes an IPv4 address.
    let is_name = matches!(host.last()?, b'g'..=b'w')
        || host
            .rsplit(|&byte| byte == b'.')
            .next()?
            .first()?
            .is_ascii_lowercase();
    (is_name && matches!(rest.first(), None | Some(b'/' | b'?' | b'#'))).then(|| &text[..length])
}

/// `text` up to its fragment, if that is a path and query with nothing to escape and no dot segment.
#[inline]
pub(super) fn path_and_query(text: &str) -> Option<&str> {
    let bytes = text.as_bytes();
    let is_escaped = |here: Lanes| !here.within(b'!', b'~') | here.is_any(b"\"#<>");
    let mut at = 0;
    loop {
        // A segment starts here. To the parser, `%2e` is a dot too.
        if let [b'.', ..] | [b'%', b'2', ..] = bytes[at..] {
            return None;
        }
        at += span(&bytes[at..], |here, next| {
            is_escaped(here)
                | here.is_any(b"?\\^`")
                | here.within(b'{', b'}')
                | here.is(b'/') & next.is_any(b".%")
        });
        if bytes.get(at) != Some(&b'/') {
            break;
        }
        at += 1;
    }
    if bytes.get(at) == Some(&b'?') {
        at += span(&bytes[at..], |here, _| is_escaped(here) | here.is(b'\''));
    }
    matches!(bytes.get(at), None | Some(b'#')).then(|| &text[..at])
}
