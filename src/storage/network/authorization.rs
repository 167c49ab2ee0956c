//! Authorizes one attempt of a request.

use data_encoding::{BASE64, HEXLOWER};
use http::HeaderValue;
use http::header::AUTHORIZATION;
use object_store::aws::{AwsAuthorizer, AwsCredentialProvider};
use object_store::client::HttpRequest;
use percent_encoding::percent_decode_str;

/// As an extension of a request that `object_store` has signed, has each attempt signed again.
///
/// A signature expires after 15 minutes, and temporary credentials may expire between two attempts.
#[derive(Clone)]
pub struct Signer {
    pub credentials: AwsCredentialProvider,
    pub region: String,
    pub request_payer: bool,
}

pub async fn authorize(request: &mut HttpRequest) -> object_store::Result<()> {
    match request.extensions_mut().remove::<Signer>() {
        Some(signer) => signer.sign(request).await?,
        None => set_basic_authorization(request),
    }
    Ok(())
}

impl Signer {
    async fn sign(&self, request: &mut HttpRequest) -> object_store::Result<()> {
        let credential = self.credentials.get_credential().await?;
        let headers = request.headers_mut();
        headers.remove("x-amz-security-token");
        // `None` for `UNSIGNED-PAYLOAD`.
        let payload_digest = headers
            .get("x-amz-content-sha256")
            .and_then(|digest| HEXLOWER.decode(digest.as_bytes()).ok());
        AwsAuthorizer::new(&credential, "s3", &self.region)
            .with_sign_payload(payload_digest.is_some())
            .with_request_payer(self.request_payer)
            .try_authorize(request, payload_digest.as_deref())
    }
}

/// Sends the URL's `user:password@`, which `object_store` ignores. A redirect to another host drops the header.
fn set_basic_authorization(request: &mut HttpRequest) {
    let authority = request.uri().authority();
    let Some((userinfo, _)) = authority.and_then(|authority| authority.as_str().rsplit_once('@'))
    else {
        return;
    };
    let (user, password) = userinfo.split_once(':').unwrap_or((userinfo, ""));
    let credentials: Vec<u8> = percent_decode_str(&format!("{user}:{password}")).collect();
    let value = HeaderValue::try_from(format!("Basic {}", BASE64.encode(&credentials)))
        .expect("Base64 is ASCII");
    request.headers_mut().entry(AUTHORIZATION).or_insert(value);
}
