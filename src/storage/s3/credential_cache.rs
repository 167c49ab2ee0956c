//! Caches credentials, and refreshes them in the background before they expire.
//!
//! While the cached credentials are valid, no request waits for a refresh or fails because of one.

use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use tokio::sync::Mutex;

use crate::storage::{failure, network};

/// How long before the expiry the background refresh starts.
const REFRESH_WINDOW: Duration = Duration::from_secs(300);
/// The least time between two background refreshes.
const REFRESH_INTERVAL: Duration = Duration::from_secs(10);
/// Credentials that expire sooner than this might expire before a request arrives.
const EXPIRY_MARGIN: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct CredentialCache {
    provider: SharedCredentialsProvider,
    cached: Arc<RwLock<Option<Credentials>>>,
    /// Locked during each refresh. Holds the earliest time of the next background refresh.
    refresh_lock: Arc<Mutex<Instant>>,
}

impl CredentialCache {
    pub fn new(provider: SharedCredentialsProvider) -> Self {
        Self {
            provider,
            cached: Arc::default(),
            refresh_lock: Arc::new(Mutex::new(Instant::now())),
        }
    }

    async fn get_or_refresh(&self) -> Result<Credentials, CredentialsError> {
        if let Some(credentials) = self.get_valid_for(REFRESH_WINDOW) {
            return Ok(credentials);
        }
        if let Some(credentials) = self.get_valid_for(EXPIRY_MARGIN) {
            self.start_background_refresh();
            return Ok(credentials);
        }
        let _guard = self.refresh_lock.lock().await;
        // Another request may have refreshed them meanwhile.
        if let Some(credentials) = self.get_valid_for(EXPIRY_MARGIN) {
            return Ok(credentials);
        }
        self.refresh()
            .await
            .or_else(|error| self.get_valid_for(Duration::ZERO).ok_or(error))
    }

    fn get_valid_for(&self, duration: Duration) -> Option<Credentials> {
        let end = SystemTime::now() + duration;
        let cached = self.cached.read().expect("never poisoned").clone();
        cached.filter(|credentials| credentials.expiry().is_none_or(|expiry| expiry > end))
    }

    fn start_background_refresh(&self) {
        if let Ok(mut next_refresh) = Arc::clone(&self.refresh_lock).try_lock_owned()
            && *next_refresh <= Instant::now()
        {
            let cache = self.clone();
            network::spawn_detached(async move {
                // A failure that lasts is reported when the cached credentials expire.
                _ = cache.refresh().await;
                *next_refresh = Instant::now() + REFRESH_INTERVAL;
            });
        }
    }

    async fn refresh(&self) -> Result<Credentials, CredentialsError> {
        let credentials = self.provider.provide_credentials().await?;
        *self.cached.write().expect("never poisoned") = Some(credentials.clone());
        Ok(credentials)
    }
}

#[async_trait]
impl CredentialProvider for CredentialCache {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let credentials =
            self.get_or_refresh()
                .await
                .map_err(|error| object_store::Error::Generic {
                    store: "S3",
                    source: format!(
                        "cannot get AWS credentials: {}",
                        failure::root_cause(&error)
                    )
                    .into(),
                })?;
        Ok(Arc::new(AwsCredential {
            key_id: credentials.access_key_id().into(),
            secret_key: credentials.secret_access_key().into(),
            token: credentials.session_token().map(Into::into),
        }))
    }
}
