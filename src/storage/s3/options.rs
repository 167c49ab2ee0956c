//! The S3 settings that do not come from the AWS variables and profiles.

use std::collections::BTreeMap;

use crate::{Error, Result};

const PROFILES_VARIABLE: &str = "WARCGRAPH_BUCKET_PROFILES";

/// How requests to S3 are signed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum S3Access {
    /// With credentials from the environment or a profile.
    #[default]
    Configured,
    /// The same, or else with the role of this instance or container.
    Instance,
    /// Not at all.
    Anonymous,
}

/// Settings for S3 buckets.
#[derive(Clone, Debug, Default)]
pub struct BucketOptions {
    /// Maps a bucket's name to the AWS profile that holds its endpoint, region and credentials.
    /// Other buckets are looked up in the variable `WARCGRAPH_BUCKET_PROFILES` (`BUCKET=PROFILE,…`).
    pub profiles: BTreeMap<String, String>,
    /// Accepts the charges of Requester Pays buckets.
    pub request_payer: bool,
}

impl BucketOptions {
    /// Parses `BUCKET=PROFILE` into an entry of [`Self::profiles`].
    pub fn parse_profile_entry(text: &str) -> Option<(String, String)> {
        let (bucket, profile) = text.split_once('=')?;
        let bucket = bucket.trim().trim_prefix("s3://").trim_suffix('/');
        let profile = profile.trim();
        let is_valid = !bucket.is_empty() && !bucket.contains('/') && !profile.is_empty();
        is_valid.then(|| (bucket.into(), profile.into()))
    }

    pub(super) fn get_profile(&self, bucket: &str) -> Result<Option<String>> {
        let variable = std::env::var(PROFILES_VARIABLE).unwrap_or_default();
        let mut profiles: BTreeMap<_, _> = variable
            .split(',')
            .filter(|entry| !entry.trim().is_empty())
            .map(Self::parse_profile_entry)
            .collect::<Option<_>>()
            .ok_or_else(|| {
                Error::Usage(format!(
                    "{PROFILES_VARIABLE}: expected BUCKET=PROFILE entries, separated by commas"
                ))
            })?;
        profiles.extend(self.profiles.clone());
        Ok(profiles.remove(bucket))
    }
}
