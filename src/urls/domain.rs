//! From a serialised host to its registered domain and its other groupings.

use std::net::Ipv4Addr;

/// The release of the `psl` crate, and so of the Public Suffix List, that [`domain`] follows.
pub const SUFFIX_LIST_VERSION: &str = "2.1.284";

/// The registered domain by the Public Suffix List with its private part, or else the host itself.
pub fn domain(host: &str) -> &str {
    if is_ip_address(host) {
        return host;
    }
    // The list's own `domain_str` would check the text for UTF-8 again.
    psl::domain(host.as_bytes()).map_or(host, |domain| {
        let start = host.len() - domain.as_bytes().len();
        &host[start..start + domain.trim().as_bytes().len()]
    })
}

/// The last label of a host name. An IP address has none.
pub fn tld(host: &str) -> Option<&str> {
    let label = host.trim_end_matches('.').rsplit('.').next()?;
    (!label.is_empty() && !is_ip_address(host)).then_some(label)
}

/// `www.example.org` as `org.example.www`. An IP address stays as it is.
pub fn reverse_host(host: &str) -> String {
    if is_ip_address(host) {
        return host.to_owned();
    }
    host.rsplit('.').collect::<Vec<_>>().join(".")
}

/// The hash that datasets are sorted on: it must never change.
pub fn domain_hash(domain: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(domain.as_bytes())
}

fn is_ip_address(host: &str) -> bool {
    host.starts_with('[')
        || host.ends_with(|c: char| c.is_ascii_digit()) && host.parse::<Ipv4Addr>().is_ok()
}

/// Whether the host ends in a top-level domain of the Public Suffix List.
pub fn has_known_tld(host: &str) -> bool {
    psl::suffix(host.as_bytes()).is_some_and(|suffix| suffix.is_known())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn domains_follow_the_list_with_its_private_part() {
        assert_eq!(domain("www.example.co.uk"), "example.co.uk");
        assert_eq!(domain("a.b.github.io"), "b.github.io");
        assert_eq!(domain("www.é.org."), "é.org");
        for host in ["localhost", "co.uk", "192.0.2.1", "[::1]", "", ".", ".."] {
            assert_eq!(domain(host), host);
        }
    }

    #[test]
    fn addresses_have_no_labels() {
        assert_eq!(tld("example.org."), Some("org"));
        assert_eq!(tld("192.0.2.1"), None);
        assert_eq!(reverse_host("www.example.org"), "org.example.www");
        assert_eq!(reverse_host("192.0.2.1"), "192.0.2.1");
    }

    #[test]
    fn the_hash_is_unseeded_xxh3() {
        assert_eq!(domain_hash(""), 0x2d06_8005_38d3_94c2);
    }

    #[test]
    fn the_stated_list_version_is_the_pinned_one() {
        let pin = format!("psl = \"={SUFFIX_LIST_VERSION}\"");
        assert!(include_str!("../../Cargo.toml").contains(&pin));
    }
}
