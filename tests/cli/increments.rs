//! However inputs are divided among builds, runs and shards, the rows are those of one plain build.

use crate::support::crawls::tangled;
use crate::support::{Sandbox, files_below, linking};

fn with_files(count: u64, has_revisits: bool) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    for seed in 0..count {
        sandbox.write(&format!("in/{seed}.warc"), tangled(seed, 30, has_revisits));
    }
    sandbox.ok(&["build", "in", "-o", "whole"]);
    let expected = sandbox.contents("whole");
    (sandbox, expected)
}

#[test]
fn files_added_one_by_one_give_the_rows_of_one_build() {
    for has_revisits in [false, true] {
        let (sandbox, expected) = with_files(5, has_revisits);
        for seed in [3, 0, 4, 1, 2] {
            sandbox.ok(&["build", &format!("in/{seed}.warc"), "-o", "out"]);
        }
        assert_eq!(sandbox.contents("out"), expected);
        sandbox.assert_tidy("out");
    }
}

#[test]
fn an_addition_reads_no_old_edges() {
    let (sandbox, expected) = with_files(3, false);
    sandbox.ok(&["build", "in/0.warc", "in/1.warc", "-o", "out"]);
    let spoil = |file: &std::path::PathBuf| {
        let content = std::fs::read(file).unwrap();
        std::fs::write(file, vec![0; content.len()]).unwrap();
        (file.clone(), content)
    };
    let saved: Vec<_> = files_below(&sandbox.path("out/edges"))
        .iter()
        .map(spoil)
        .collect();
    sandbox.ok(&["build", "in", "-o", "out"]);
    saved
        .into_iter()
        .for_each(|(file, content)| std::fs::write(file, content).unwrap());
    assert_eq!(sandbox.contents("out"), expected);
}

#[test]
fn a_changed_input_takes_its_old_backlinks_with_it() {
    let (sandbox, _) = with_files(3, true);
    sandbox.write("in/1.warc", tangled(99, 20, true));
    sandbox.ok(&["build", "in", "-o", "whole"]);
    sandbox.ok(&["build", "in", "-o", "fresh"]);
    assert_eq!(sandbox.contents("whole"), sandbox.contents("fresh"));
}

#[test]
fn many_runs_are_merged_in_passes_and_ranges() {
    let (sandbox, _) = with_files(9, true);
    // More than a row group, with keys so long that the index cuts them within a character.
    let target = |number: usize| match number % 2 {
        0 => format!("http://t{}.example/{}", number % 3, number),
        _ => format!("{}{}{}", "x".repeat(number % 3), "é".repeat(100), number),
    };
    for file in 0..2 {
        let rows: String = (0..15_000)
            .map(|row| {
                format!(
                    "http://s.example/{},{}\n",
                    row % 2,
                    target(row + file * 7000)
                )
            })
            .collect();
        sandbox.write(&format!("in/{file}.csv"), format!("source,target\n{rows}"));
    }
    sandbox.ok(&["build", "in", "-o", "plain"]);
    sandbox.ok(&[
        "build",
        "in",
        "-o",
        "out",
        "--run-edges",
        "100",
        "--memory",
        "256MB",
    ]);
    assert!(files_below(&sandbox.path("out/backlinks")).len() > 2);
    // The lists come in the table's stored order.
    let query = "select * from reverse_links; select * from backlinks where first_seen is not null order by 1, 2";
    let rows = |dataset| {
        sandbox
            .ok(&["sql", dataset, "-c", query, "--threads=1"])
            .stdout
    };
    assert!(rows("out") == rows("plain"));
    sandbox.assert_tidy("out");
}

#[test]
fn four_shards_at_once_equal_one_run() {
    let (sandbox, expected) = with_files(9, true);
    let start = |shard| {
        sandbox
            .command(&["build", "in", "-o", "out", "-q", "--shard", shard])
            .spawn()
            .unwrap()
    };
    for mut shard in ["1/4", "2/4", "3/4", "4/4"].map(start) {
        assert!(shard.wait().unwrap().success());
    }
    assert!(
        sandbox
            .ok(&["status", "out"])
            .stdout
            .contains("inputs,,read,9,")
    );
    assert!(
        sandbox
            .ok(&["build", "in", "-o", "out", "--shard", "2/4"])
            .stderr
            .contains("Nothing new")
    );
    std::fs::rename(sandbox.path("in"), sandbox.path("away")).unwrap();
    assert!(
        !sandbox
            .ok(&["build", "-o", "out"])
            .stderr
            .contains("shards")
    );
    assert_eq!(sandbox.contents("out"), expected);
    sandbox.assert_tidy("out");
}

#[test]
fn the_last_build_has_the_settings_and_the_failures_of_the_shards() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in/a.warc",
        linking("http://a.example/", &["http://t.example/?q"]),
    );
    sandbox.write("in/b.warc", "no archive");
    let shard = [
        "build",
        "in",
        "-o",
        "out",
        "-q",
        "--shard",
        "1/1",
        "--urls",
        "no-dynamic",
    ];
    sandbox.refused(&shard, 1, &["b.warc"]);
    sandbox.refused(
        &[
            "build", "in", "-o", "out", "--shard", "1/2", "--links", "all",
        ],
        1,
        &["another --where"],
    );
    sandbox.refused(&["build", "-o", "out", "-q"], 1, &["b.warc"]);
    assert_eq!(
        sandbox.rows("out", "select target from backlinks"),
        ["http://t.example/"]
    );
    assert_eq!(
        sandbox.rows("out", "select state from inputs"),
        ["done", "failed"]
    );
    assert_eq!(
        sandbox
            .run(&["build", "in", "-o", "out", "--shard", "0/2"])
            .status,
        Some(2)
    );
}

#[test]
fn shards_keep_an_input_that_has_made_way_for_another() {
    let sandbox = Sandbox::new();
    let first = linking("http://a.example/", &["/"]);
    sandbox.write("in/new/x.warc", &first);
    sandbox.ok(&["build", "in", "-o", "out"]);
    sandbox.write("in/old/x.warc", first);
    sandbox.write("in/new/x.warc", linking("http://bb.example/", &["/"]));
    sandbox.ok(&["build", "in", "-o", "out", "--shard=1/1"]);
    sandbox.ok(&["build", "-o", "out"]);
    assert_eq!(
        sandbox.rows("out", "select host from pages order by 1"),
        ["a.example", "bb.example"]
    );
}

#[test]
fn hundreds_of_inputs_are_scanned_like_a_few() {
    let sandbox = Sandbox::new();
    for number in 0..510 {
        let links = [
            "http://t.example/",
            &format!("http://u.example/{}", number % 2),
        ];
        sandbox.write(
            &format!("in/{number}.warc"),
            linking(&format!("http://s.example/{number}"), &links),
        );
    }
    sandbox.ok(&["build", "in", "-o", "out"]);
    let query =
        "select max(length(source)), count(*) from edges where target = 'http://u.example/1'";
    assert!(
        sandbox
            .rows("out", &format!("explain {query}"))
            .concat()
            .contains("many parquet files")
    );
    assert_eq!(sandbox.rows("out", query), ["20 255"]);
    assert_eq!(
        sandbox.rows("out", "select count(*) from backlinks"),
        ["1020"]
    );
}
