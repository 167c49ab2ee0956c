//! Finds and aborts the multipart uploads that killed writers left, which `object_store` cannot list.
//!
//! They are invisible to readers, so a server or a key that does not allow this is no error.

use std::time::Duration;

use futures::future;
use http::Method;
use http::header::SERVER;
use object_store::aws::AwsAuthorizer;
use object_store::client::{HttpRequestBody, HttpResponse};
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::signer::Signer;
use serde::Deserialize;

use super::Bucket;
use crate::storage::UnfinishedWrite;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Page {
    upload: Vec<Unfinished>,
    is_truncated: bool,
    next_key_marker: String,
    next_upload_id_marker: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Unfinished {
    key: String,
    upload_id: String,
}

impl Bucket {
    /// Lists the uploads below `folder`, with paths relative to it.
    pub async fn list_unfinished(&self, folder: &Path) -> Vec<UnfinishedWrite> {
        let prefix = match folder.is_root() {
            true => String::new(),
            false => format!("{folder}/"),
        };
        // MinIO takes a prefix for a whole key, and lists all of a bucket's uploads only without one.
        let (mut uploads, of_minio) = future::join(
            self.list_uploads(&prefix, false),
            self.list_uploads("", true),
        )
        .await;
        uploads.extend(of_minio);
        let make_relative = |Unfinished { key, upload_id }| {
            Some(UnfinishedWrite {
                path: key.strip_prefix(&prefix)?.to_owned(),
                id: upload_id,
            })
        };
        uploads.into_iter().filter_map(make_relative).collect()
    }

    pub async fn abort_upload(&self, path: &Path, upload_id: &str) {
        _ = self.s3.abort_multipart(path, &upload_id.into()).await;
    }

    /// Nothing, unless the server is of the kind that `is_for_minio` says.
    async fn list_uploads(&self, prefix: &str, is_for_minio: bool) -> Vec<Unfinished> {
        let (mut uploads, mut markers) = (Vec::new(), (String::new(), String::new()));
        while let Some(answer) = self.ask_for_page(prefix, &markers).await {
            let is_minio = answer
                .headers()
                .get(SERVER)
                .is_some_and(|name| name.as_bytes().starts_with(b"MinIO"));
            if is_minio != is_for_minio || !answer.status().is_success() {
                break;
            }
            let xml = answer.into_body().bytes().await.unwrap_or_default();
            let page: Page = quick_xml::de::from_reader(xml.as_ref()).unwrap_or_default();
            uploads.extend(page.upload);
            let next = (page.next_key_marker, page.next_upload_id_marker);
            if !page.is_truncated || next == markers {
                break;
            }
            markers = next;
        }
        uploads
    }

    async fn ask_for_page(
        &self,
        prefix: &str,
        (key, upload_id): &(String, String),
    ) -> Option<HttpResponse> {
        let signing = self.signing.as_ref()?;
        let mut query = vec![
            ("prefix", prefix),
            ("key-marker", key),
            ("upload-id-marker", upload_id),
        ];
        query.retain(|(_, value)| !value.is_empty());
        query.push(("uploads", ""));
        // This is the only way to learn the address that the store has worked out for the bucket.
        let mut url = self
            .s3
            .signed_url(Method::GET, &Path::default(), Duration::ZERO)
            .await
            .ok()?;
        url.set_query(Some(&serde_urlencoded::to_string(query).ok()?));
        let mut request = http::Request::get(url.as_str())
            .body(HttpRequestBody::empty())
            .ok()?;
        let credential = self.s3.credentials().get_credential().await.ok()?;
        AwsAuthorizer::new(&credential, "s3", &signing.region)
            .try_authorize(&mut request, None)
            .ok()?;
        signing.client.execute(request).await.ok()
    }
}
