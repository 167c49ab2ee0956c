//! Inputs from web servers with unusual responses.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::support::gateway::{Gateway, Message};
use crate::support::servers::S3Server;
use crate::support::{Sandbox, page, record};

/// Returns an archive with one page before and one after `padding_bytes` of another record.
fn generate_archive(padding_bytes: usize) -> String {
    let padding = record(
        "metadata",
        "http://v/",
        "2025-01-01",
        "",
        &"0".repeat(padding_bytes),
    );
    page("http://a/", "") + &padding + &page("http://b/", "")
}

#[track_caller]
fn assert_reads_both_pages(url: &str) {
    let query = format!("select url from read_pages('{url}') order by 1");
    assert_eq!(Sandbox::new().rows("", &query), ["http://a/", "http://b/"]);
}

#[test]
fn chunked_response_without_ranges_is_read() {
    // The larger one exceeds what is buffered before the body is streamed.
    for padding_bytes in [10, 17 << 20] {
        let response = Message::new_response(200, generate_archive(padding_bytes)).into_chunked();
        let gateway = Gateway::start(move |_| response.clone());
        assert_reads_both_pages(&format!("{}/a.warc", gateway.endpoint));
    }
}

#[test]
fn truncated_chunked_response_is_requested_again() {
    let is_first_download = AtomicBool::new(true);
    let gateway = Gateway::start(move |request| {
        let mut response = Message::new_response(200, generate_archive(200_000))
            .with_header("etag", "\"1\"")
            .with_header("accept-ranges", "bytes")
            .into_chunked();
        if request.get_header("range").is_none() && is_first_download.swap(false, SeqCst) {
            response.body.truncate(100_000);
        }
        response
    });
    assert_reads_both_pages(&format!("{}/a.warc", gateway.endpoint));
}

#[test]
fn ranges_that_are_chunked_or_have_unparsable_headers_are_read() {
    let server = S3Server::start(false);
    server.put("a.warc", generate_archive(200_000));
    let edits: [fn(Message) -> Message; 3] = [
        Message::into_chunked,
        |response| {
            response.with_header("content-disposition", "attachment; filename=\"café.warc\"")
        },
        |response| response.with_header("last-modified", "2025-01-01"),
    ];
    for edit in edits {
        let endpoint = server.endpoint.clone();
        let gateway = Gateway::start(move |request| edit(request.forward_to(&endpoint)));
        assert_reads_both_pages(&format!("{}/bucket/a.warc", gateway.endpoint));
    }
}

#[test]
fn password_and_token_are_sent_to_the_named_host_only() {
    let mirror = Gateway::start(|_| Message::new_response(200, generate_archive(10)));
    let target = format!("{}/a.warc", mirror.endpoint);
    let origin = Gateway::start(move |request| match request.get_header("authorization") {
        // me:hunter@2
        Some("Basic bWU6aHVudGVyQDI=") => {
            Message::new_response(302, "").with_header("location", &target)
        }
        _ => Message::new_response(401, ""),
    });
    assert_reads_both_pages(
        &(origin.endpoint.replace("://", "://me:hunter%402@") + "/a.warc?token=hunter3"),
    );
    let requests = format!("{:?}", mirror.take_requests());
    assert!(
        !requests.contains("authorization") && !requests.contains("hunter"),
        "{requests}"
    );
}
