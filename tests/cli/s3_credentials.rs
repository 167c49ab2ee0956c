//! Temporary credentials: their sources, their refresh, and the signatures made with them.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use chrono::{SecondsFormat, Utc};
use serde_json::json;

use crate::support::gateway::{Gateway, Message};
use crate::support::servers::{ACCESS_KEY, S3Server, SECRET_KEY};
use crate::support::{Sandbox, linking};

const BUILD: [&str; 4] = ["build", "s3://bucket/a.warc", "-o", "s3://bucket/out"];

/// The sandbox has the server's endpoint and no credentials.
fn start_server() -> (S3Server, Sandbox) {
    let server = S3Server::start(true);
    server.put("a.warc", linking("http://a/", &["http://t/"]));
    let mut sandbox = Sandbox::new();
    sandbox.variables = vec![("AWS_ENDPOINT_URL", server.endpoint.clone())];
    (server, sandbox)
}

fn format_expiry(lifetime_seconds: u64) -> String {
    (Utc::now() + Duration::from_secs(lifetime_seconds)).to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// Configures a credential process that succeeds once. Later calls run `refresh_command`.
fn write_credential_process(sandbox: &Sandbox, expiry: &str, refresh_command: &str) {
    let credentials = json!({"Version": 1, "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY, "Expiration": expiry});
    sandbox.write("process.sh", format!("if [ -e called ]; then : > refreshed; {refresh_command}; fi\n: > called\necho '{credentials}'\n"));
    sandbox.write(
        ".aws/config",
        "[default]\ncredential_process = /bin/sh process.sh\n",
    );
}

#[test]
fn failed_profile_refresh_keeps_valid_credentials() {
    let (_server, sandbox) = start_server();
    write_credential_process(&sandbox, &format_expiry(240), "exit 1");
    sandbox.ok(&BUILD);
    assert!(sandbox.path("refreshed").exists());
}

#[test]
fn failed_refresh_of_expired_credentials_is_reported() {
    let (_server, sandbox) = start_server();
    write_credential_process(
        &sandbox,
        "2020-01-01T00:00:00Z",
        "echo vault is locked >&2; exit 1",
    );
    sandbox.refused(
        &BUILD,
        1,
        &[
            "s3://bucket",
            "cannot get AWS credentials",
            "vault is locked",
        ],
    );
}

#[test]
fn failed_container_refresh_keeps_valid_credentials() {
    let (server, mut sandbox) = start_server();
    let is_first_request = AtomicBool::new(true);
    let agent = Gateway::start(move |_| {
        let credentials = json!({"AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY, "Token": "t", "Expiration": format_expiry(240)});
        if is_first_request.swap(false, SeqCst) {
            Message::new_response(200, credentials.to_string())
        } else {
            Message::new_response(403, "")
        }
    });
    // `object_store` attempts no refresh within 100 ms of the last one.
    let slow_gateway = Gateway::start(move |request| {
        std::thread::sleep(Duration::from_millis(150));
        request.forward_to(&server.endpoint)
    });
    sandbox.write("token", "t");
    sandbox.variables = vec![
        ("AWS_ENDPOINT_URL", slow_gateway.endpoint),
        ("AWS_METADATA_ENDPOINT", agent.endpoint.clone()),
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.endpoint),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "token".into()),
    ];
    sandbox.ok(&[
        "build",
        "s3://bucket/a.warc",
        "-o",
        "out",
        "--instance-credentials",
    ]);
}

#[test]
fn retry_is_signed_again() {
    let (server, _) = start_server();
    let endpoint = server.endpoint.clone();
    let is_first_put = AtomicBool::new(true);
    let gateway = Gateway::start(move |request| {
        if request.start_line.starts_with("PUT") && is_first_put.swap(false, SeqCst) {
            return Message::new_response(503, "").with_header("retry-after", "1");
        }
        request.forward_to(&endpoint)
    });
    let mut sandbox = server.sandbox();
    sandbox
        .variables
        .push(("AWS_ENDPOINT_URL", gateway.endpoint.clone()));
    sandbox.ok(&["sql", "-c", "copy (select 1 as x) to 's3://bucket/t.csv'"]);
    let mut attempts = gateway.take_requests();
    attempts.retain(|request| request.start_line.starts_with("PUT"));
    assert!(
        attempts[0].get_header("x-amz-date") < attempts[1].get_header("x-amz-date"),
        "{attempts:?}"
    );
}

#[test]
fn credentials_come_from_aws_login_profile() {
    let (_server, sandbox) = start_server();
    sandbox.write(
        ".aws/config",
        "[default]\nlogin_session = arn:aws:iam::1:user/me\n",
    );
    let token = json!({
        "accessToken": {
            "accessKeyId": ACCESS_KEY,
            "secretAccessKey": SECRET_KEY,
            "sessionToken": "t",
            "accountId": "1",
            "expiresAt": format_expiry(3600),
        },
        "tokenType": "aws_sigv4",
        "refreshToken": "unused",
        "idToken": "unused",
        "clientId": "unused",
        "dpopKey": "unused",
    });
    // The name is the SHA-256 of `login_session`.
    sandbox.write(
        ".aws/login/cache/da19974a351c10e6ddab0fe8d7b1fb3a289211121e24f211c7eb19ed08e30e3a.json",
        token.to_string(),
    );
    sandbox.ok(&BUILD);
}
