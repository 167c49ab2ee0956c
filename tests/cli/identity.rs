//! Which inputs count as the same, and what a second build does.

use crate::support::{Sandbox, files_below, linking};

fn sources(sandbox: &Sandbox) -> Vec<String> {
    let sources = sandbox.rows("out", "select source_host from edges order by 1");
    assert_eq!(sandbox.rows_by_glob("out/edges"), sources.len() as i64);
    assert_eq!(
        sandbox.rows("out", "select source_host from backlinks order by 1"),
        sources
    );
    sources
}

fn archive(host: &str) -> String {
    linking(&format!("http://{host}/"), &["http://t.example/"])
}

#[test]
fn two_files_of_one_name_are_two_inputs() {
    let sandbox = Sandbox::new();
    sandbox.write("1/data.warc", archive("a"));
    sandbox.write("2/data.warc", archive("b"));
    sandbox.ok(&["build", "1", "2", "-o", "out"]);
    assert_eq!(sources(&sandbox), ["a", "b"]);
}

#[test]
fn one_input_counts_once_however_it_is_given() {
    let sandbox = Sandbox::new();
    sandbox.write("in/data.warc", archive("a"));
    sandbox.write("mirror/data.warc", archive("a"));
    std::os::unix::fs::symlink("in/data.warc", sandbox.path("link")).unwrap();
    sandbox.ok(&[
        "build",
        "in",
        "in/../in/data.warc",
        "link",
        "mirror",
        "-o",
        "out",
    ]);
    std::fs::rename(sandbox.path("in"), sandbox.path("moved")).unwrap();
    sandbox.ok(&["build", "moved", "-o", "out"]);
    assert_eq!(sources(&sandbox), ["a"]);
    assert!(sandbox.rows("out", "select filename from inputs")[0].ends_with("moved/data.warc"));
}

#[test]
fn of_several_copies_the_one_named_first_is_read() {
    let sandbox = Sandbox::new();
    for host in 0..40 {
        for copy in ["a", "b", "c"] {
            sandbox.write(
                &format!("in/{host}/{copy}/data.warc"),
                archive(&format!("h{host}")),
            );
        }
    }
    sandbox.ok(&["build", "in", "-o", "out"]);
    let query = "select right(warc_filename, 11), count(*) from pages group by 1";
    assert_eq!(sandbox.rows("out", query), ["a/data.warc 40"]);
}

#[test]
fn a_second_build_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("data.warc", archive("a"));
    sandbox.ok(&["build", "data.warc", "-o", "out"]);
    let before = files_below(&sandbox.path("out"));
    assert!(
        sandbox
            .ok(&["build", "data.warc", "-o", "out"])
            .stderr
            .starts_with("Nothing new")
    );
    assert_eq!(files_below(&sandbox.path("out")), before);
}

#[test]
fn a_changed_file_replaces_its_rows_unless_the_old_one_is_given_too() {
    let sandbox = Sandbox::new();
    sandbox.write("data.warc", archive("a"));
    sandbox.ok(&["build", "data.warc", "-o", "out", "--crawl", "first"]);
    sandbox.write("data.warc", archive("bb"));
    sandbox.ok(&["build", "data.warc", "-o", "out"]);
    assert_eq!(sources(&sandbox), ["bb"]);
    assert_eq!(sandbox.rows("out", "select crawl from inputs"), ["first"]);

    sandbox.write("kept/data.warc", archive("bb"));
    sandbox.write("data.warc", archive("ccc"));
    sandbox.ok(&["build", "data.warc", "kept", "-o", "out"]);
    assert_eq!(sources(&sandbox), ["bb", "ccc"]);
}

#[test]
fn inputs_that_were_committed_before_a_failure_are_not_read_again() {
    let sandbox = Sandbox::new();
    sandbox.write("1.warc", archive("a"));
    sandbox.ok(&["build", "1.warc", "-o", "out"]);
    // A file in the way of a table's folder fails the build after the input has committed.
    std::fs::remove_dir_all(sandbox.path("out/inputs")).unwrap();
    sandbox.write("out/inputs", "");
    sandbox.write("2.warc", archive("b"));
    assert_eq!(
        sandbox.run(&["build", "2.warc", "-o", "out"]).status,
        Some(1)
    );
    assert_eq!(sandbox.rows("out", "select source_host from edges"), ["a"]);

    std::fs::remove_file(sandbox.path("out/inputs")).unwrap();
    assert!(
        sandbox
            .ok(&["build", "2.warc", "-o", "out"])
            .stderr
            .contains("Nothing new")
    );
    assert_eq!(sources(&sandbox), ["a", "b"]);
}

#[test]
fn an_input_that_is_gone_can_be_forgotten() {
    let sandbox = Sandbox::new();
    sandbox.write("1.warc", archive("a"));
    sandbox.write("2.warc", archive("b"));
    sandbox.ok(&["build", ".", "-o", "out"]);
    std::fs::remove_file(sandbox.path("1.warc")).unwrap();
    assert_eq!(
        sandbox
            .run(&["build", "-o", "out", "--links", "all"])
            .status,
        Some(1)
    );
    assert!(
        sandbox
            .ok(&["build", "-o", "out", "--forget", "1.warc"])
            .stderr
            .contains("Earlier rows removed")
    );
    assert_eq!(sources(&sandbox), ["b"]);
    assert_eq!(sandbox.rows("out", "select state from inputs"), ["done"]);
}

#[test]
fn a_dataset_among_its_archives_is_no_input_and_a_glob_enters_folders() {
    let sandbox = Sandbox::new();
    sandbox.write("out/1.warc", archive("a"));
    sandbox.write("out/2024/2.warc", archive("b"));
    for input in ["out/*", "out"] {
        sandbox.ok(&["build", input, "-o", "out"]);
        assert_eq!(sources(&sandbox), ["a", "b"]);
    }
}

#[test]
fn a_known_input_stays_in_its_crawl_and_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write("a.warc", linking("http://a.example/", &["/x"]));
    sandbox.ok(&["build", "a.warc", "-o", "out"]);
    let report = sandbox
        .ok(&["build", "a.warc", "-o", "out", "--crawl=later"])
        .stderr;
    assert!(report.contains("a.warc does in default"), "{report}");
    assert_eq!(sandbox.rows("out", "select crawl from pages"), ["default"]);
}
