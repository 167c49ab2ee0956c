//! The dataset that release 0.1 wrote, and the rows that it printed for it.

use std::path::Path;
use std::process::Command;

use serde_json::{Map, Value};

use super::{Sandbox, files_below};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/format-1");

fn parse_rows(json_lines: &str) -> Vec<Map<String, Value>> {
    let mut rows: Vec<Map<_, _>> = json_lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    rows.sort_by_cached_key(|row| serde_json::to_string(row).unwrap());
    rows
}

impl Sandbox {
    /// Extracts the fixture into the directory `dataset`. Its archives no longer exist.
    pub fn extract_format_1(&self) {
        let mut tar = Command::new("tar");
        tar.arg("-xzf").arg(format!("{FIXTURE}/dataset.tar.gz"));
        assert!(tar.current_dir(self.path("")).status().unwrap().success());
    }

    /// Compares each recorded table on the columns that format 1 had.
    #[track_caller]
    pub fn assert_format_1_rows(&self, dataset: &str) {
        let files = files_below(&Path::new(FIXTURE).join("expected"));
        assert_eq!(files.len(), 10);
        for file in files {
            let table = file.file_stem().unwrap().to_str().unwrap();
            let expected = parse_rows(&std::fs::read_to_string(&file).unwrap());
            let columns =
                Vec::from_iter(expected[0].keys().map(|name| format!("\"{name}\""))).join(", ");
            let query = format!("select {columns} from {table}");
            let actual = parse_rows(
                &self
                    .ok(&["sql", dataset, "-c", &query, "--format=json"])
                    .stdout,
            );
            assert_eq!(actual, expected, "{table}");
        }
    }
}
