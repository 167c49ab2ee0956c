//! Servers on loopback that live as long as their handle.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use object_store::ObjectStoreExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use s3s::auth::SimpleAuth;
use s3s::service::S3ServiceBuilder;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::Sandbox;

pub const ACCESS_KEY: &str = "test-key";
pub const SECRET_KEY: &str = "test-secret";

/// A real S3 server with one bucket, `bucket`.
pub struct S3Server {
    pub endpoint: String,
    needs_key: bool,
    /// Each as "METHOD path".
    requests: Arc<Mutex<Vec<String>>>,
    runtime: Runtime,
    client: OnceLock<AmazonS3>,
    minio: Option<Child>,
    directory: TempDir,
}

impl S3Server {
    pub fn start(needs_key: bool) -> Self {
        let (folder, runtime) = (TempDir::new().unwrap(), Runtime::new().unwrap());
        std::fs::create_dir(folder.path().join("bucket")).unwrap();
        let mut builder = S3ServiceBuilder::new(s3s_fs::FileSystem::new(folder.path()).unwrap());
        if needs_key {
            builder.set_auth(SimpleAuth::from_single(ACCESS_KEY, SECRET_KEY));
        }
        let (s3, requests) = (builder.build(), Arc::new(Mutex::new(Vec::new())));
        let log = Arc::clone(&requests);
        let service = service_fn(move |request: hyper::Request<hyper::body::Incoming>| {
            log.lock()
                .unwrap()
                .push(format!("{} {}", request.method(), request.uri().path()));
            Service::call(&s3, request)
        });
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                let connection = auto::Builder::new(TokioExecutor::new());
                tokio::spawn(
                    connection
                        .serve_connection(TokioIo::new(socket), service.clone())
                        .into_owned(),
                );
            }
        });
        Self {
            endpoint,
            needs_key,
            requests,
            runtime,
            client: OnceLock::new(),
            minio: None,
            directory: folder,
        }
    }

    /// Starts the `minio` that is on PATH. It logs no requests.
    pub fn start_minio() -> Self {
        let directory = TempDir::new().unwrap();
        std::fs::create_dir_all(directory.path().join("data/bucket")).unwrap();
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let mut minio = Command::new("minio")
            .args(["server", "data", "--address", &address.to_string()])
            .current_dir(&directory)
            .env("HOME", directory.path())
            .envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off")])
            .envs([
                ("MINIO_ROOT_USER", ACCESS_KEY),
                ("MINIO_ROOT_PASSWORD", SECRET_KEY),
            ])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        while TcpStream::connect(address).is_err() {
            assert!(minio.try_wait().unwrap().is_none(), "minio has exited");
            std::thread::sleep(Duration::from_millis(50));
        }
        Self {
            endpoint: format!("http://{address}"),
            needs_key: true,
            requests: Arc::default(),
            runtime: Runtime::new().unwrap(),
            client: OnceLock::new(),
            minio: Some(minio),
            directory,
        }
    }

    /// Returns the file in which the in-process server keeps `key`.
    pub fn get_path(&self, key: &str) -> PathBuf {
        self.directory.path().join("bucket").join(key)
    }

    /// Copies the files below `directory` to the keys below `prefix`.
    pub fn upload_directory(&self, directory: &Path, prefix: &str) {
        for path in super::files_below(directory) {
            let key = Path::new(prefix).join(path.strip_prefix(directory).unwrap());
            self.put(key.to_str().unwrap(), std::fs::read(&path).unwrap());
        }
    }

    /// A sandbox whose variables point here.
    pub fn sandbox(&self) -> Sandbox {
        let mut sandbox = Sandbox::new();
        sandbox.variables = vec![
            ("AWS_ENDPOINT_URL", self.endpoint.clone()),
            ("AWS_ACCESS_KEY_ID", ACCESS_KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", SECRET_KEY.into()),
        ];
        sandbox
    }

    pub fn put(&self, key: &str, content: impl Into<Vec<u8>>) {
        let (store, path) = (self.client.get_or_init(|| self.connect()), key.into());
        self.runtime
            .block_on(store.put(&path, content.into().into()))
            .unwrap();
    }

    fn connect(&self) -> AmazonS3 {
        #[expect(deprecated, reason = "ring is the only provider that is compiled")]
        let provider = rustls::crypto::ring::default_provider();
        _ = provider.install_default();
        let builder = AmazonS3Builder::new()
            .with_bucket_name("bucket")
            .with_endpoint(&self.endpoint)
            .with_allow_http(true)
            .with_skip_signature(!self.needs_key)
            .with_access_key_id(ACCESS_KEY)
            .with_secret_access_key(SECRET_KEY);
        builder.build().unwrap()
    }

    /// Those since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

impl Drop for S3Server {
    fn drop(&mut self) {
        if let Some(minio) = &mut self.minio {
            _ = minio.kill();
            _ = minio.wait();
        }
    }
}

/// Answers every request with all of `content`, as the simplest servers do. Gives its base URL.
pub fn serve_without_ranges(content: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let base = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            BufReader::new(&socket)
                .lines()
                .map_while(Result::ok)
                .find(String::is_empty);
            let head = format!(
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                content.len()
            );
            _ = socket.write_all(&[head.as_bytes(), &content].concat());
        }
    });
    base
}
