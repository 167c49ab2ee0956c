//! The addresses in a `mailto:` URL (RFC 6068).

use percent_encoding::percent_decode_str;

use super::{before_query, split_scheme};

/// One `mailto:` target for each distinct address: decoded, in lower case, without `?subject=…`.
///
/// `None` for any other scheme.
pub fn mailto_targets(url: &str) -> Option<Vec<String>> {
    let mut addresses = addresses(url)?;
    let mut seen = std::collections::HashSet::new();
    addresses.retain(|address| seen.insert(address.clone()));
    Some(
        addresses
            .iter()
            .map(|address| format!("mailto:{address}"))
            .collect(),
    )
}

/// The addresses before the `?`, in order. `None` for any other scheme.
pub(super) fn addresses(url: &str) -> Option<Vec<String>> {
    url.get(..7)
        .filter(|start| start.eq_ignore_ascii_case("mailto:"))?;
    let (_, rest) = split_scheme(url)?;
    // `mailto://a@b.org`, semicolons and `Name <a@b.org>` are not in the RFC, but common in pages.
    let list = percent_decode_str(before_query(rest).trim_matches('/')).decode_utf8_lossy();
    let addresses = list.split([',', ';']).filter_map(|entry| {
        let bracketed = entry
            .split_once('<')
            .and_then(|(_, rest)| rest.split_once('>'));
        let address = bracketed.map_or(entry, |(inside, _)| inside).trim();
        let (user, host) = address.rsplit_once('@')?;
        let is_address =
            !user.is_empty() && !host.is_empty() && !address.contains(char::is_control);
        is_address.then(|| address.to_lowercase())
    });
    Some(addresses.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_address_is_a_target() {
        let targets = mailto_targets("mailto:A%40B.org,%20Cy%20%3Cc@d.org%3E;a@b.org?subject=x@y");
        assert_eq!(targets.unwrap(), ["mailto:a@b.org", "mailto:c@d.org"]);
    }

    #[test]
    fn no_address_differs_from_no_mailto() {
        assert_eq!(mailto_targets("mailto:?subject=a@b.org"), Some(vec![]));
        assert_eq!(mailto_targets("mailto:a%0a%1b@b.org"), Some(vec![]));
        assert_eq!(mailto_targets("mailto:nobody"), Some(vec![]));
        assert_eq!(mailto_targets("https://a@b.org/"), None);
    }
}
