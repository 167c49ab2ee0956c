//! How a link depends on its page's URL, so that a revisit can resolve it against another.
//!
//! Each way is a token without spaces. The common ones repeat, and so cost next to nothing in Parquet:
//!
//! | token | the reference was |
//! |---|---|
//! | `:` | absolute |
//! | `//` | relative to the scheme |
//! | `/` | relative to the host |
//! | `?` | only a query |
//! | anything else | this path, relative to the page; the query is the target's |

use std::borrow::Cow;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use url::{Position, Url};

use super::{Base, before_query, plain, split_scheme};

/// The token of a reference that does not depend on the page.
pub const ABSOLUTE: &str = ":";
pub(super) const SCHEME_RELATIVE: &str = "//";
pub(super) const ROOT_RELATIVE: &str = "/";
pub(super) const SAME_PATH: &str = "?";

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ');
const SLASHES: [char; 2] = ['/', '\\'];

/// The distinct targets that a link would have on the same page served from `new_page`.
///
/// `written_as` holds the link's tokens, separated by spaces; empty means absolute.
pub fn rebase(target: &str, written_as: &str, new_page: &Base) -> Vec<String> {
    let is_relative = !written_as.is_empty() && new_page.is_url();
    let Some((from_host, path_start)) = is_relative.then(|| from_host(target)).flatten() else {
        return vec![target.to_owned()];
    };
    let from_path = &from_host[path_start..];
    let query = &from_path[before_query(from_path).len()..];
    let mut targets = Vec::new();
    for token in written_as.split(' ') {
        let reference: Cow<str> = match token {
            ABSOLUTE => target.into(),
            SCHEME_RELATIVE => ["//", &from_host].concat().into(),
            ROOT_RELATIVE
                if from_path.starts_with('/') && after_two_slashes(from_path).is_none() =>
            {
                from_path.into()
            }
            // The dot keeps a path that starts with two slashes from being read as a host.
            ROOT_RELATIVE => ["/.", from_path].concat().into(),
            SAME_PATH => query.into(),
            path => [path, query].concat().into(),
        };
        if let Some(rebased) = new_page.resolve(&reference)
            && !targets.contains(&rebased)
        {
            targets.push(rebased);
        }
    }
    targets
}

/// A serialised URL from its user or host on, and where its path starts in that.
fn from_host(url: &str) -> Option<(Cow<'_, str>, usize)> {
    if let Some((rest, from_path)) = plain::after_web_scheme(url).zip(plain::after_host(url)) {
        let path_start = rest.find('/')?;
        return Some((rest[..path_start + from_path.len()].into(), path_start));
    }
    let url = Url::parse(url).ok()?;
    let path_start = url[Position::BeforeUsername..Position::BeforePath].len();
    Some((
        url[Position::BeforeUsername..].to_owned().into(),
        path_start,
    ))
}

/// The token of a trimmed reference, whose base has the scheme `base_scheme`.
pub(super) fn token(reference: &str, base_scheme: &str) -> Cow<'static, str> {
    let cleaned = before_query(reference).replace(['\t', '\n', '\r'], "");
    let path = match split_scheme(&cleaned) {
        None => &cleaned,
        // `http:a` is relative where the base is an http URL too.
        Some((scheme, rest))
            if scheme.eq_ignore_ascii_case(base_scheme) && after_two_slashes(rest).is_none() =>
        {
            rest
        }
        Some(_) => return ABSOLUTE.into(),
    };
    if after_two_slashes(path).is_some() {
        SCHEME_RELATIVE.into()
    } else if path.starts_with(SLASHES) {
        ROOT_RELATIVE.into()
    } else if path.is_empty() {
        SAME_PATH.into()
    } else {
        // A colon could be taken for the absolute token, or for the end of a scheme.
        let guard = if path.contains(':') { "./" } else { "" };
        format!("{guard}{}", utf8_percent_encode(path, ESCAPED))
            .replace('\\', "/")
            .into()
    }
}

fn after_two_slashes(text: &str) -> Option<&str> {
    text.strip_prefix(SLASHES)?.strip_prefix(SLASHES)
}

/// The token of a reference under a `<base>`, from the tokens that each has alone.
pub(super) fn compose<'a>(base: &'a str, reference: Cow<'a, str>) -> Cow<'a, str> {
    match (base, &*reference) {
        (SAME_PATH, _) | (_, ABSOLUTE) => reference,
        (ABSOLUTE, _) | (_, SAME_PATH) => base.into(),
        (_, SCHEME_RELATIVE) => reference,
        (SCHEME_RELATIVE | ROOT_RELATIVE, _) => base.into(),
        (_, ROOT_RELATIVE) => reference,
        (_, path) => {
            let (folder, last) = base.split_at(base.rfind('/').map_or(0, |slash| slash + 1));
            let goes_up = ["..", ".%2e", "%2e.", "%2e%2e"]
                .iter()
                .any(|up| up.eq_ignore_ascii_case(last));
            format!("{folder}{}{path}", if goes_up { "../" } else { "" }).into()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_gives_its_own_target() {
        assert_eq!(
            rebase(
                "http://a.org/d/x?q",
                ": // / x ?",
                &Base::new("https://b.org/e/f")
            ),
            [
                "http://a.org/d/x?q",
                "https://a.org/d/x?q",
                "https://b.org/d/x?q",
                "https://b.org/e/x?q",
                "https://b.org/e/f?q"
            ]
        );
        assert_eq!(
            rebase("no url", "", &Base::new("https://b.org/")),
            ["no url"]
        );
        assert_eq!(
            rebase(
                "http://u@a.org:81//x?q",
                "// /",
                &Base::new("https://b.org/")
            ),
            ["https://u@a.org:81//x?q", "https://b.org//x?q"]
        );
    }
}
