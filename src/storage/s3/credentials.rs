//! Selects the source of a bucket's credentials. `None` means that requests are not signed.
//!
//! Both `object_store` and `aws-config` ask the instance metadata service when they find nothing
//! else. Here they may do so only with [`S3Access::Instance`].

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::profile::{ProfileFileCredentialsProvider, ProfileSet};
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::Credentials;
use aws_credential_types::credential_fn::provide_credentials_fn;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_http_client::tls;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};

use super::S3Access;
use super::connect::get_setting;
use crate::storage::failure;
use crate::storage::network::{Network, Service};

const NO_CREDENTIALS: &str = "no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, \
    or pass --anonymous (a public bucket) or --instance-credentials (this machine's role)";
/// A profile has credentials if it has one of these settings.
const CREDENTIAL_SETTINGS: [&str; 5] = [
    "aws_access_key_id",
    "credential_process",
    "login_session",
    "role_arn",
    "sso_account_id",
];
/// `object_store` does not expose the expiry of its credentials, but replaces them this long before it.
const MIN_STORE_LIFETIME: Duration = Duration::from_secs(300);

/// For a bucket without a profile of its own. `builder` holds the AWS variables.
pub fn select_default(
    access: S3Access,
    profiles: &ProfileSet,
    region: &str,
    builder: &AmazonS3Builder,
    network: &Arc<Network>,
) -> Result<Option<SharedCredentialsProvider>, String> {
    let is_set = |key| get_setting(builder, key).is_some();
    let is_in_environment =
        is_set(Key::AccessKeyId) || (is_set(Key::WebIdentityTokenFile) && is_set(Key::RoleArn));
    match access {
        S3Access::Anonymous => Ok(None),
        _ if is_in_environment => build_store_provider(builder, network).map(Some),
        _ if has_credentials(profiles) => {
            Ok(Some(build_profile_provider(access, profiles, region)))
        }
        S3Access::Instance => build_store_provider(builder, network).map(Some),
        S3Access::Configured => Err(NO_CREDENTIALS.into()),
    }
}

/// There is no fallback to other credentials, since the profile's endpoint may be another provider's.
pub fn select_for_bucket_profile(
    access: S3Access,
    profiles: &ProfileSet,
    region: &str,
) -> Result<Option<SharedCredentialsProvider>, String> {
    match access {
        _ if has_credentials(profiles) => {
            Ok(Some(build_profile_provider(access, profiles, region)))
        }
        S3Access::Anonymous => Ok(None),
        _ => Err(format!(
            "its profile '{}' has no credentials; add them, or pass --anonymous (a public bucket)",
            profiles.selected_profile()
        )),
    }
}

fn has_credentials(profiles: &ProfileSet) -> bool {
    CREDENTIAL_SETTINGS
        .iter()
        .any(|setting| profiles.get(setting).is_some())
}

/// Keys or a web identity from the variables, or else the role of the container or instance.
fn build_store_provider(
    builder: &AmazonS3Builder,
    network: &Arc<Network>,
) -> Result<SharedCredentialsProvider, String> {
    let builder = builder
        .clone()
        .with_http_connector(network.connector(Service::Credentials));
    let store = builder
        .build()
        .map_err(|error| failure::root_cause(&error))?;
    let provider = Arc::clone(store.credentials());
    Ok(SharedCredentialsProvider::new(provide_credentials_fn(
        move || {
            let provider = Arc::clone(&provider);
            async move {
                let credential = provider
                    .get_credential()
                    .await
                    .map_err(CredentialsError::provider_error)?;
                Ok(Credentials::new(
                    &credential.key_id,
                    &credential.secret_key,
                    credential.token.clone(),
                    Some(SystemTime::now() + MIN_STORE_LIFETIME),
                    "object_store",
                ))
            }
        },
    )))
}

/// Keys, a role, single sign-on, `aws login` or a credential process, as the selected profile says.
fn build_profile_provider(
    access: S3Access,
    profiles: &ProfileSet,
    region: &str,
) -> SharedCredentialsProvider {
    let client = aws_smithy_http_client::Builder::new()
        .tls_provider(tls::Provider::Rustls(
            tls::rustls_provider::CryptoMode::Ring,
        ))
        .build_https();
    let config = ProviderConfig::without_region()
        .with_region(Some(aws_config::Region::new(region.to_owned())))
        .with_http_client(client);
    let mut provider = ProfileFileCredentialsProvider::builder()
        .configure(&config)
        .profile_name(profiles.selected_profile());
    if access != S3Access::Instance {
        let refuse = || async {
            Err(CredentialsError::invalid_configuration(
                "the profile needs this machine's role; pass --instance-credentials",
            ))
        };
        for source in ["Ec2InstanceMetadata", "EcsContainer"] {
            provider = provider.with_custom_provider(source, provide_credentials_fn(refuse));
        }
    }
    SharedCredentialsProvider::new(provider.build())
}
