//! The HTTP client of one bucket, between `object_store` and the network.
//!
//! It sends each request to the bucket's region, which it learns from the first response that rejects
//! the configured one. It follows no other redirect.

use std::fmt;
use std::sync::{Arc, RwLock};

use async_trait::async_trait;
use http::StatusCode;
use http::header::AUTHORIZATION;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};

use super::listing;
use super::region::Region;
use crate::storage::network::Signer;

#[derive(Clone)]
pub struct BucketClient {
    transport: HttpClient,
    /// Holds the configured region. `None` for anonymous access.
    signer: Option<Signer>,
    discovered_region: Arc<RwLock<Option<Region>>>,
}

impl BucketClient {
    pub fn new(transport: HttpClient, signer: Option<Signer>) -> Self {
        Self {
            transport,
            signer,
            discovered_region: Arc::default(),
        }
    }

    async fn send_following_region(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let region = self
            .discovered_region
            .read()
            .expect("never poisoned")
            .clone();
        let response = self.send(request.clone(), region.as_ref()).await?;
        if !is_redirect(&response) && response.status() != StatusCode::BAD_REQUEST {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let body = body.bytes().await?;
        match Region::from_response(&head.headers, &body) {
            Some(expected) if Some(&expected) != region.as_ref() => {
                *self.discovered_region.write().expect("never poisoned") = Some(expected.clone());
                self.send(request, Some(&expected)).await
            }
            _ => Ok(HttpResponse::from_parts(head, body.into())),
        }
    }

    /// `region` overrides the configured one.
    async fn send(
        &self,
        mut request: HttpRequest,
        region: Option<&Region>,
    ) -> Result<HttpResponse, HttpError> {
        if let Some(uri) = region.and_then(|region| region.rewrite_uri(request.uri())) {
            *request.uri_mut() = uri;
        }
        // S3 Express signs with session credentials, which only `object_store` has.
        let headers = request.headers();
        let needs_signer =
            headers.contains_key(AUTHORIZATION) && !headers.contains_key("x-amz-s3session-token");
        if let Some(mut signer) = self.signer.clone().filter(|_| needs_signer) {
            if let Some(region) = region {
                signer.region = region.to_string();
            }
            request.extensions_mut().insert(signer);
        }
        self.transport.execute(request).await
    }
}

fn is_redirect(response: &HttpResponse) -> bool {
    response.status().is_redirection() && response.status() != StatusCode::NOT_MODIFIED
}

#[async_trait]
impl HttpService for BucketClient {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_listing = listing::is_list_request(&request);
        let response = self.send_following_region(request).await?;
        if is_redirect(&response) {
            let cause = format!(
                "the server redirects to another endpoint ({}), which is not followed; \
                 set the bucket's endpoint with AWS_ENDPOINT_URL or --bucket-profile",
                response.status()
            );
            return Err(HttpError::new_boxed(HttpErrorKind::Unknown, cause.into()));
        }
        if is_listing && response.status().is_success() {
            return listing::filter_response(response).await;
        }
        Ok(response)
    }
}

impl HttpConnector for BucketClient {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

/// Leaves out the credentials.
impl fmt::Debug for BucketClient {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("BucketClient")
            .finish_non_exhaustive()
    }
}
