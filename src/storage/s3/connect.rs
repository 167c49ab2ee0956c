//! Configures the store of one bucket.
//!
//! A bucket that has a profile of its own takes its endpoint, region and credentials from that profile
//! alone. Any other takes them from the AWS variables, and then from the selected profile.

use std::sync::Arc;

use aws_config::profile::ProfileSet;
use aws_runtime::env_config::EnvConfigValue;
use object_store::ClientOptions;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredentialProvider};
use object_store::client::{HttpClient, HttpConnector};
use url::Url;

use super::client::BucketClient;
use super::credential_cache::CredentialCache;
use super::{Bucket, BucketOptions, ReadAhead, S3Access, Signing, credentials};
use crate::storage::network::{self, Network, Service, Signer};
use crate::storage::{failure, redact_location};
use crate::{Error, Result};

const DEFAULT_REGION: &str = "us-east-1";

pub fn connect(
    bucket: &str,
    access: S3Access,
    options: &BucketOptions,
    network: &Arc<Network>,
    threads: usize,
) -> Result<Bucket> {
    let bucket_url = format!("s3://{bucket}");
    let invalid = |cause: String| Error::invalid(&bucket_url, cause);
    let failed = |error| failure::describe(&bucket_url, &error);

    let bucket_profile = options.get_profile(bucket)?;
    let profiles = load_profiles(bucket_profile.clone()).map_err(invalid)?;
    let mut builder = match bucket_profile {
        Some(_) => AmazonS3Builder::new(),
        None => AmazonS3Builder::from_env(),
    };
    let region = get_setting(&builder, Key::Region)
        .or_else(|| profiles.get("region").map(Into::into))
        .unwrap_or_else(|| DEFAULT_REGION.into());
    if let Some(endpoint) = get_endpoint(&builder, &profiles).map_err(invalid)? {
        builder = builder.with_config(Key::S3Endpoint, endpoint);
    }
    let request_payer = options.request_payer
        || get_setting(&builder, Key::RequestPayer).is_some_and(|value| {
            value.eq_ignore_ascii_case("requester") || network::is_true(&value)
        });
    builder = builder
        .with_bucket_name(bucket)
        .with_region(&region)
        .with_request_payer(request_payer)
        .with_retry(network::resumption());

    let provider = match bucket_profile {
        Some(_) => credentials::select_for_bucket_profile(access, &profiles, &region),
        None => credentials::select_default(access, &profiles, &region, &builder, network),
    };
    let signer = provider.map_err(invalid)?.map(|provider| Signer {
        credentials: Arc::new(CredentialCache::new(provider)) as AwsCredentialProvider,
        region: region.clone(),
        request_payer,
    });
    builder = match &signer {
        Some(signer) => builder.with_credentials(Arc::clone(&signer.credentials)),
        None => builder.with_skip_signature(true),
    };

    let is_signed = signer.is_some();
    let transport = network
        .connector(Service::S3)
        .connect(&ClientOptions::new())
        .map_err(failed)?;
    let client = BucketClient::new(transport, signer);
    let s3 = builder
        .with_http_connector(client.clone())
        .build()
        .map_err(failed)?;
    Ok(Bucket {
        read_ahead: Arc::new(ReadAhead::new(Arc::new(s3.clone()), threads)),
        s3,
        // Asking an anonymous store for its key would send it to the metadata service.
        signing: is_signed.then(|| Signing {
            client: HttpClient::new(client),
            region,
        }),
        is_immutable: false,
    })
}

/// An empty variable counts as unset.
pub(super) fn get_setting(builder: &AmazonS3Builder, key: Key) -> Option<String> {
    builder
        .get_config_value(&key)
        .filter(|value| !value.is_empty())
}

/// Follows the precedence of the AWS tools: `AWS_ENDPOINT_URL_S3`, `AWS_ENDPOINT_URL`, the profile's
/// `services` section, and its `endpoint_url`.
fn get_endpoint(
    builder: &AmazonS3Builder,
    profiles: &ProfileSet,
) -> Result<Option<String>, String> {
    let get_from_profile = || {
        let environment = Default::default();
        let setting = EnvConfigValue::new()
            .profile("endpoint_url")
            .service_id("s3");
        Some(setting.load(&environment, Some(profiles))?.0.into_owned())
    };
    let endpoint = get_setting(builder, Key::S3Endpoint)
        .or_else(|| get_setting(builder, Key::Endpoint))
        .or_else(get_from_profile);
    let is_valid = |url: Url| {
        ["http", "https"].contains(&url.scheme())
            && !url.authority().contains('@')
            && url.query().is_none()
    };
    match endpoint {
        Some(endpoint) if !Url::parse(&endpoint).is_ok_and(is_valid) => Err(format!(
            "invalid endpoint {}; expected https://HOST[:PORT], without a password or query",
            redact_location(&endpoint)
        )),
        endpoint => Ok(endpoint),
    }
}

/// Selects the profile `name`, which must exist, or else the one in `AWS_PROFILE` or the default one.
fn load_profiles(name: Option<String>) -> Result<ProfileSet, String> {
    let (file_system, environment, files) = Default::default();
    let load = aws_config::profile::load(
        &file_system,
        &environment,
        &files,
        name.clone().map(Into::into),
    );
    // This only reads two local files.
    let profiles = futures::executor::block_on(load).map_err(|error| {
        format!(
            "cannot read the AWS profiles: {}",
            failure::root_cause(&error)
        )
    })?;
    match name {
        Some(name) if profiles.get_profile(&name).is_none() => Err(format!(
            "its profile '{name}' is in neither ~/.aws/config nor ~/.aws/credentials"
        )),
        _ => Ok(profiles),
    }
}
