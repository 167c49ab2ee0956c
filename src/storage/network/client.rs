//! Builds the HTTP client for single attempts.
//!
//! `object_store`'s own follows every redirect, and passes the session token and the signed URL
//! (as `Referer`) to the host that the response names.

use std::error::Error;
use std::time::Duration;

use object_store::ClientConfigKey;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::HttpClient;
use rand::seq::SliceRandom;
use reqwest::dns::{Name, Resolve, Resolving};
use reqwest::redirect::Policy;
use reqwest::{Certificate, ClientBuilder, NoProxy, Proxy};

use super::Service;
use super::transfer::STALL;

const USER_AGENT: &str = concat!("warcgraph/", env!("CARGO_PKG_VERSION"));

pub fn build_client(service: Service) -> reqwest::Result<HttpClient> {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but aws-lc adds minutes to the build"
    )]
    let provider = rustls::crypto::ring::default_provider();
    // This fails only if the application has already installed a TLS provider, which is then used.
    _ = provider.install_default();
    // The platform's verifier cannot be built without CA certificates, which plain HTTP does not need.
    let client = configure_client(service)?
        .build()
        .or_else(|_| configure_client(service)?.tls_certs_only([]).build())?;
    Ok(HttpClient::new(client))
}

fn configure_client(service: Service) -> reqwest::Result<ClientBuilder> {
    let builder = ClientBuilder::new()
        .user_agent(USER_AGENT)
        .referer(false)
        // Parallel transfers need separate connections, which HTTP/2 would merge.
        .http1_only()
        // Decompression would change sizes and offsets.
        .no_gzip()
        .no_brotli()
        .no_zstd()
        .no_deflate()
        .dns_resolver(ShufflingResolver)
        // Shorter than the read timeout, so that an unreachable address is told from a stalled transfer.
        .connect_timeout(STALL - Duration::from_millis(500));
    match service {
        Service::Web => Ok(builder),
        Service::S3 | Service::Credentials => apply_aws_variables(builder.redirect(Policy::none())),
    }
}

/// Applies `object_store`'s variables `AWS_PROXY_*` and `AWS_ALLOW_INVALID_CERTIFICATES`.
fn apply_aws_variables(mut builder: ClientBuilder) -> reqwest::Result<ClientBuilder> {
    let variables = AmazonS3Builder::from_env();
    let get_value = |key| variables.get_config_value(&AmazonS3ConfigKey::Client(key));
    if let Some(url) = get_value(ClientConfigKey::ProxyUrl) {
        let excludes = get_value(ClientConfigKey::ProxyExcludes).unwrap_or_default();
        builder = builder.proxy(Proxy::all(url)?.no_proxy(NoProxy::from_string(&excludes)));
    }
    if let Some(pem) = get_value(ClientConfigKey::ProxyCaCertificate) {
        builder = builder.tls_certs_merge([Certificate::from_pem(pem.as_bytes())?]);
    }
    let allows_invalid = get_value(ClientConfigKey::AllowInvalidCertificates)
        .is_some_and(|value| super::is_true(&value));
    Ok(builder.danger_accept_invalid_certs(allows_invalid))
}

/// Spreads connections over all addresses of a host, since S3 limits the throughput of each.
struct ShufflingResolver;

impl Resolve for ShufflingResolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let mut addresses: Vec<_> = tokio::net::lookup_host((name.as_str().to_owned(), 0))
                .await?
                .collect();
            addresses.shuffle(&mut rand::rng());
            Ok::<_, Box<dyn Error + Send + Sync>>(Box::new(addresses.into_iter()) as _)
        })
    }
}
