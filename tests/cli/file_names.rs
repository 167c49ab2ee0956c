//! Inputs whose paths are not UTF-8.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::support::{Sandbox, page};

const RAW_PATH: &[u8] = b"in/r\xe9s/caf\xe9.warc";
const ESCAPED_PATH: &str = r"in/r\xe9s/caf\xe9.warc";

fn write_archive() -> Sandbox {
    let sandbox = Sandbox::new();
    let path = sandbox.path("").join(OsStr::from_bytes(RAW_PATH));
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, page("http://a.example/", "hello<img src=i>")).unwrap();
    sandbox
}

fn build_dataset() -> Sandbox {
    let sandbox = write_archive();
    sandbox.write("in/b.warc", page("http://b.example/", ""));
    sandbox.ok(&["build", "in", "-o", "out"]);
    sandbox
}

#[test]
fn get_reads_archive_recorded_with_escapes() {
    let sandbox = build_dataset();
    let names = sandbox.rows(
        "out",
        &format!("select host from pages where ends_with(warc_filename, '{ESCAPED_PATH}')"),
    );
    assert_eq!(names, ["a.example"]);
    assert_eq!(
        sandbox.ok(&["get", "out", "http://a.example/"]).stdout,
        "hello<img src=i>"
    );
}

#[test]
fn build_with_new_settings_reads_archive_again() {
    let sandbox = build_dataset();
    sandbox.ok(&["build", "-o", "out", "--links", "all"]);
    assert_eq!(
        sandbox.rows("out", "select target from edges"),
        ["http://a.example/i"]
    );
}

#[test]
fn forget_accepts_raw_and_escaped_path() {
    for path in [OsStr::from_bytes(RAW_PATH), OsStr::new(ESCAPED_PATH)] {
        let sandbox = build_dataset();
        let output = sandbox
            .command(&["build", "-o", "out", "--forget"])
            .arg(path)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(sandbox.rows("out", "select host from pages"), ["b.example"]);
    }
}

#[test]
fn read_pages_finds_archive_by_directory_glob_and_path_list() {
    let sandbox = write_archive();
    sandbox.write("list.txt", RAW_PATH);
    for input in ["in", ESCAPED_PATH, r"in/r\xe9s/*.warc", "list.txt"] {
        let hosts = sandbox.rows("", &format!("select host from read_pages('{input}')"));
        assert_eq!(hosts, ["a.example"], "{input}");
    }
}

#[test]
fn get_reads_archive_with_literal_backslash_in_name() {
    let sandbox = Sandbox::new();
    sandbox.write(ESCAPED_PATH, page("http://a.example/", "hello"));
    sandbox.ok(&["build", "in", "-o", "out"]);
    assert_eq!(
        sandbox.ok(&["get", "out", "http://a.example/"]).stdout,
        "hello"
    );
}
