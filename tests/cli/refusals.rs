//! Each mistake gives one line that names the file and the cause, and leaves nothing behind.

use crate::support::{Sandbox, gzip, page};

#[test]
fn inputs_that_cannot_be_read() {
    let sandbox = Sandbox::new();
    sandbox.write("photo.warc.gz", gzip("JFIF and so on"));
    sandbox.write("empty.warc", "");
    sandbox.write("notes/readme.md", "hello");
    for (input, cause) in [
        ("absent.warc", "no such file"),
        ("*.arc", "no file found"),
        ("photo.warc.gz", "not a"),
        ("empty.warc", "empty"),
        ("notes", "no archive found"),
        ("gopher://host/x", "s3://"),
    ] {
        sandbox.refused(&["build", input, "-o", "out"], 1, &[input, cause]);
        assert!(!sandbox.path("out").exists(), "{input}");
    }
    sandbox.refused(
        &["sql", "-c", "select * from read_edges('photo.warc.gz')"],
        1,
        &["photo.warc.gz", "not a"],
    );
}

#[test]
fn a_bad_input_does_not_stop_the_others_and_is_tried_again() {
    let sandbox = Sandbox::new();
    sandbox.write("in/bad.warc", "nonsense");
    sandbox.write("in/good.warc", page("http://a.example/", ""));
    sandbox.refused(&["build", "in", "-o", "out", "--quiet"], 1, &["bad.warc"]);
    assert_eq!(
        sandbox.rows("out", "select state from inputs order by filename"),
        ["failed", "done"]
    );
    sandbox.write("in/bad.warc", page("http://b.example/", ""));
    sandbox.ok(&["build", "in", "-o", "out"]);
    assert_eq!(
        sandbox.rows("out", "select state, pages from inputs"),
        ["done 1", "done 1"]
    );
}

#[test]
fn outputs_that_cannot_be_written() {
    let sandbox = Sandbox::new();
    sandbox.write("in.warc", page("http://a.example/", ""));
    sandbox.refused(
        &["build", "in.warc", "-o", "in.warc"],
        1,
        &["in.warc", "is a file"],
    );
    sandbox.refused(
        &["build", "in.warc", "-o", "in.warc/out"],
        1,
        &["in.warc/out", "cannot write"],
    );
}

#[test]
fn wrong_usage() {
    let sandbox = Sandbox::new();
    sandbox.write("in.warc", page("http://a.example/", ""));
    for (flag, value, word) in [
        ("--where", "colour = 'red'", "colour"),
        ("--where", "target", "condition"),
        ("--crawl", "../up", "crawl"),
        ("--memory", "10MB", "256MB"),
    ] {
        sandbox.refused(&["build", "in.warc", "-o", "out", flag, value], 2, &[word]);
        assert!(!sandbox.path("out").exists(), "{flag}");
    }
    sandbox.refused(
        &["backlinks", "out", "a.example"],
        1,
        &["out", "no dataset"],
    );
}

#[test]
fn a_second_writer_is_refused() {
    let sandbox = Sandbox::with_sample();
    let lease = std::fs::File::open(sandbox.path("coast/_warcgraph/lease")).unwrap();
    lease.lock().unwrap();
    sandbox.refused(&["build", "-o", "coast"], 1, &["coast", "another command"]);
    lease.unlock().unwrap();
    sandbox.ok(&["build", "-o", "coast"]);
}

#[test]
fn a_newer_format_is_not_misread() {
    let sandbox = Sandbox::new();
    sandbox.write("out/_warcgraph/head.json", r#"{"format": 3}"#);
    sandbox.refused(&["sql", "out", "-c", "select 1"], 1, &["newer warcgraph"]);
}
