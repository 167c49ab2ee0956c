//! A scratch folder to run the binary in, and small archives to feed it.

pub mod crawls;
mod format_1;
pub mod gateway;
pub mod graphs;
pub mod proxy;
pub mod servers;
pub mod web;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use datafusion::parquet::file::reader::{FileReader, SerializedFileReader};
use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::TempDir;

pub const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/sample");

pub struct Sandbox {
    folder: TempDir,
    /// The only variables that the binary sees, so no test can pick up real credentials.
    pub variables: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            variables: Vec::new(),
        }
    }

    /// With both crawls of the sample built into `coast`.
    pub fn with_sample() -> Self {
        let sandbox = Self::new();
        for crawl in ["2025-01", "2025-07"] {
            sandbox.ok(&[
                "build",
                &format!("{SAMPLE}/{crawl}"),
                "-o",
                "coast",
                "--crawl",
                crawl,
            ]);
        }
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warcgraph"));
        command
            .args(args)
            .current_dir(&self.folder)
            .env_clear()
            .env("HOME", self.folder.path());
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        let output = self.command(args).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> Outcome {
        let outcome = self.run(args);
        assert_eq!(outcome.status, Some(0), "{args:?}: {}", outcome.stderr);
        outcome
    }

    /// The command must fail with `status` and one line that holds all of `words`.
    #[track_caller]
    pub fn refused(&self, args: &[&str], status: i32, words: &[&str]) {
        let Outcome {
            status: found,
            stderr,
            ..
        } = self.run(args);
        assert_eq!(
            (found, stderr.lines().count()),
            (Some(status), 1),
            "{args:?}: {stderr}"
        );
        assert!(
            words.iter().all(|word| stderr.contains(word)),
            "{words:?} not in: {stderr}"
        );
    }

    /// The rows of a query, with a space between cells. An empty `dataset` means none.
    #[track_caller]
    pub fn rows(&self, dataset: &str, query: &str) -> Vec<String> {
        let args = ["sql", dataset, "-c", query, "--format", "tsv"];
        let outcome = self.ok(&args
            .into_iter()
            .filter(|arg| !arg.is_empty())
            .collect::<Vec<_>>());
        outcome
            .stdout
            .lines()
            .skip(1)
            .map(|line| line.replace('\t', " "))
            .collect()
    }

    /// What a tool that knows nothing of commits finds below a folder.
    pub fn rows_by_glob(&self, folder: &str) -> i64 {
        let rows = |path: &PathBuf| {
            let reader = SerializedFileReader::new(std::fs::File::open(path).unwrap()).unwrap();
            reader.metadata().file_metadata().num_rows()
        };
        let files = files_below(&self.path(folder));
        assert!(!files.is_empty(), "{folder} has no file");
        files
            .iter()
            .filter(|path| path.extension().is_some_and(|ending| ending == "parquet"))
            .map(rows)
            .sum()
    }
}

pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    entries
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.into_path())
        .collect()
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// `fields` are further header lines, each ending in CRLF.
pub fn record(kind: &str, url: &str, date: &str, fields: &str, block: &str) -> String {
    let length = block.len();
    format!(
        "WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\nWARC-Date: {date}T00:00:00Z\r\n{fields}\
         Content-Type: application/http; msgtype=response\r\nContent-Length: {length}\r\n\r\n{block}\r\n\r\n"
    )
}

pub const HTML_OK: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n";

pub fn page(url: &str, html: &str) -> String {
    record(
        "response",
        url,
        "2025-01-01",
        "",
        &format!("{HTML_OK}{html}"),
    )
}

/// A page that links to each of `targets`.
pub fn linking(url: &str, targets: &[&str]) -> String {
    page(
        url,
        &targets
            .iter()
            .map(|target| format!("<a href=\"{target}\">x</a>"))
            .collect::<String>(),
    )
}
