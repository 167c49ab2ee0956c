//! The region that a response names as a bucket's, and Amazon's endpoint for it.

use std::fmt;

use http::{HeaderMap, Uri};

use crate::storage::failure;

const AMAZON_DOMAINS: [&str; 2] = [".amazonaws.com", ".amazonaws.com.cn"];

/// A single DNS label, so that it cannot move a host name to another domain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region(String);

impl Region {
    /// Some servers name the region only in the body of `AuthorizationHeaderMalformed`.
    pub fn from_response(headers: &HeaderMap, body: &[u8]) -> Option<Self> {
        let name = match headers.get("x-amz-bucket-region") {
            Some(value) => value.to_str().ok()?,
            None => failure::element(str::from_utf8(body).ok()?, "Region")?,
        };
        let is_label = (1..64).contains(&name.len())
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        is_label.then(|| Self(name.into()))
    }

    /// Returns `uri` with Amazon's S3 host for this region. `None` for any other host, which never changes.
    pub fn rewrite_uri(&self, uri: &Uri) -> Option<Uri> {
        let host = uri.host()?;
        let (subdomain, domain) = AMAZON_DOMAINS
            .iter()
            .find_map(|domain| Some((host.strip_suffix(domain)?, domain)))?;
        let mut labels: Vec<&str> = subdomain.split('.').collect();
        match labels.as_mut_slice() {
            [.., "s3"] => labels.push(&self.0),
            [.., "s3" | "s3-fips" | "dualstack", region] => *region = &self.0,
            _ => return None,
        }
        let mut parts = uri.clone().into_parts();
        parts.authority = Some((labels.join(".") + domain).parse().ok()?);
        Uri::from_parts(parts).ok()
    }
}

impl fmt::Display for Region {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rewrite_uri_changes_only_amazon_s3_hosts() {
        let region = Region("eu-west-1".into());
        for (host, expected) in [
            (
                "s3.us-east-1.amazonaws.com",
                Some("s3.eu-west-1.amazonaws.com"),
            ),
            ("s3.amazonaws.com", Some("s3.eu-west-1.amazonaws.com")),
            (
                "a.b.s3.us-east-1.amazonaws.com",
                Some("a.b.s3.eu-west-1.amazonaws.com"),
            ),
            (
                "s3.dualstack.us-east-1.amazonaws.com",
                Some("s3.dualstack.eu-west-1.amazonaws.com"),
            ),
            ("bucket.vpce-1.s3.us-east-1.vpce.amazonaws.com", None),
            ("s3.us-east-1.amazonaws.com.example", None),
            ("127.0.0.1:9000", None),
        ] {
            let to_uri = |host| {
                format!("https://{host}/b/a%20b?x=1")
                    .parse::<Uri>()
                    .unwrap()
            };
            assert_eq!(
                region.rewrite_uri(&to_uri(host)),
                expected.map(to_uri),
                "{host}"
            );
        }
    }

    #[test]
    fn from_response_rejects_region_that_is_no_dns_label() {
        let parse = |name| {
            Region::from_response(
                &HeaderMap::new(),
                format!("<Region>{name}</Region>").as_bytes(),
            )
        };
        assert_eq!(parse("eu-west-1"), Some(Region("eu-west-1".into())));
        for name in ["", "other.example/", "a@b", "a.b"] {
            assert_eq!(parse(name), None, "{name}");
        }
    }
}
