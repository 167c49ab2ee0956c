//! `status`, its check of every file, and the repair that follows.

use crate::support::crawls::tangled;
use crate::support::{Sandbox, files_below, linking};

#[test]
fn it_counts_inputs_tables_and_problems_and_knows_what_is_stale() {
    let sandbox = Sandbox::new();
    sandbox.refused(&["status", "out"], 1, &["no dataset"]);
    sandbox.write("in/a.warc", linking("http://a.example/", &["/b", "/c"]));
    sandbox.ok(&["build", "in", "-o", "out"]);
    sandbox.ok(&["run", "out", "host_graph"]);
    assert!(
        sandbox
            .ok(&["status", "out"])
            .stdout
            .contains("table,host_graph,current,1,")
    );
    sandbox.write(
        "in/b.warc",
        linking("http://b.example/", &["/"]) + "WARC/1.0\r\nWARC-Type: resp",
    );
    sandbox.write("in/c.warc", "no archive");
    sandbox.run(&["build", "in", "-o", "out"]);
    let status = sandbox.ok(&["status", "out"]).stdout;
    for line in [
        "inputs,,done,2,",
        "inputs,,pending,0,",
        "inputs,,failed,1,",
        "c.warc,failed,",
        "table,backlinks,current,3,",
        "table,host_graph,stale,",
        "problems,truncated_file,,1,",
    ] {
        assert!(status.contains(line), "{line} not in {status}");
    }
}

#[test]
fn a_missing_or_corrupt_file_is_named_and_then_repaired() {
    let sandbox = Sandbox::new();
    for seed in 0..2 {
        sandbox.write(&format!("in/{seed}.warc"), tangled(seed, 20, true));
    }
    sandbox.ok(&["build", "in", "-o", "out"]);
    sandbox.ok(&["run", "out", "host_graph"]);
    let expected = sandbox.contents("out");
    for (folder, ending, state) in [
        ("host_graph", "parquet", "corrupt"),
        ("backlinks", "parquet", "corrupt"),
        ("_warcgraph/parts", "index", "corrupt"),
        ("problems", "parquet", "missing"),
        ("edges", "parquet", "corrupt"),
        ("pages", "parquet", "missing"),
    ] {
        let files = files_below(&sandbox.path("out").join(folder));
        let file = files
            .iter()
            .find(|file| file.extension().unwrap() == ending)
            .unwrap();
        let mut content = std::fs::read(file).unwrap();
        content[40] ^= 1;
        match state {
            "missing" => std::fs::remove_file(file).unwrap(),
            _ => std::fs::write(file, content).unwrap(),
        }
        let found = sandbox.run(&["status", "out", "--verify"]);
        let line = format!("{},{state}", file.file_name().unwrap().display());
        assert!(
            found.status == Some(1) && found.stdout.contains(&line),
            "{line}: {found:?}"
        );
        sandbox.ok(&["build", "-o", "out"]);
        let repaired = sandbox.ok(&["status", "out", "--verify"]).stdout;
        assert!(folder != "host_graph" || repaired.contains("host_graph,current"));
        assert_eq!(sandbox.contents("out"), expected);
    }
    sandbox.assert_tidy("out");
}

#[test]
fn a_query_names_a_file_that_is_cut_or_gone() {
    let sandbox = Sandbox::new();
    sandbox.write("in.warc", tangled(0, 20, true));
    sandbox.ok(&["build", "in.warc", "-o", "out"]);
    let file = &files_below(&sandbox.path("out/edges"))[0];
    let name = file.file_name().unwrap().to_str().unwrap();
    let query = ["sql", "out", "-c", "select max(target) from edges"];
    let content = std::fs::read(file).unwrap();
    for length in [content.len() - 1, 0] {
        std::fs::write(file, &content[..length]).unwrap();
        sandbox.refused(&query, 1, &[name]);
    }
    std::fs::remove_file(file).unwrap();
    sandbox.refused(&query, 1, &[name]);
}
