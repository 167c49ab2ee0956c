//! What `run` stores, skips and refuses.

use crate::support::{Sandbox, files_below};

fn chain() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("1.csv", "source,target\na,b\nb,c\n");
    sandbox.ok(&["build", "1.csv", "-o", "out"]);
    sandbox
}

#[test]
fn a_stale_table_is_never_served() {
    let sandbox = chain();
    let first = sandbox.ok(&["run", "out", "two_hop"]).stderr;
    assert!(
        first.contains("up to 1 rows")
            && first.contains("onward_links stored")
            && first.contains("two_hop stored"),
        "{first}"
    );
    assert!(
        sandbox
            .ok(&["run", "out", "two_hop"])
            .stderr
            .contains("two_hop is up to date")
    );
    assert!(
        sandbox
            .ok(&["run", "out", "two_hop", "--force"])
            .stderr
            .contains("two_hop stored")
    );
    assert_eq!(sandbox.rows_by_glob("out/two_hop"), 1);

    sandbox.write("2.csv", "source,target\nc,d\n");
    sandbox.ok(&["build", "2.csv", "-o", "out"]);
    assert!(files_below(&sandbox.path("out/two_hop")).is_empty());
    assert_eq!(
        sandbox.rows("out", "select * from two_hop order by 1"),
        ["c a", "d b"]
    );
}

#[test]
fn own_models_follow_their_dependencies() {
    let sandbox = chain();
    sandbox.write(
        "sql/Ends.sql",
        "\u{feff}-- One row is a target.\r\nselect target from two_hop;\r\n",
    );
    sandbox.write(
        "sql/loud-ends.sql",
        "-- order by: name\nselect upper(target) as name from ends",
    );
    std::fs::rename(sandbox.path("sql/Ends.sql"), sandbox.path("sql/ends.sql")).unwrap();
    sandbox.ok(&["run", "out", "sql/loud-ends.sql"]);
    assert_eq!(sandbox.rows("out", "select * from loud_ends"), ["C"]);

    sandbox.write("sql/ends.sql", "select source as target from two_hop");
    assert!(
        !sandbox
            .ok(&["run", "out", "sql/ends.sql"])
            .stderr
            .contains("two_hop")
    );
    assert_eq!(sandbox.rows("out", "select * from loud_ends"), ["A"]);
    assert!(
        sandbox
            .ok(&["run", "out", "loud_ends"])
            .stderr
            .contains("loud_ends stored")
    );
}

#[test]
fn a_model_goes_stale_through_table_functions_and_capitals() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "edges.csv",
        "source,target\nhttp://a.org/?1,http://b.org/\nhttp://a.org/?2,http://b.org/\n",
    );
    sandbox.ok(&["build", "edges.csv", "-o", "out"]);
    sandbox.write("ranked.sql", "select * from graph_ranks('backlinks')");
    sandbox.write(
        "spelled.sql",
        "select distinct DATASET_URL(source) as url from edges",
    );
    sandbox.ok(&["run", "out", "ranked.sql", "spelled.sql"]);
    let counts = || {
        ["ranked", "spelled"]
            .map(|table| sandbox.rows("out", &format!("select * from {table}")).len())
    };
    assert_eq!(counts(), [3, 2]);
    sandbox.ok(&["build", "-o", "out", "--urls", "no-dynamic"]);
    assert_eq!(counts(), [2, 1]);
}

#[test]
fn what_is_made_from_archives_outside_goes_stale_with_them() {
    let sandbox = chain();
    sandbox.write("outside.csv", "source,target\na,b\n");
    sandbox.write("raw.sql", "select target from read_edges('outside.csv')");
    sandbox.write("loud.sql", "select upper(target) from raw");
    sandbox.ok(&["run", "out", "loud.sql"]);
    sandbox.write("outside.csv", "source,target\na,c\n");
    sandbox.ok(&["run", "out", "raw"]);
    assert_eq!(sandbox.rows("out", "select * from loud"), ["C"]);
}

#[test]
fn a_model_that_cannot_be_is_refused_and_forgotten() {
    let sandbox = chain();
    for (file, sql, status, word) in [
        ("edges.sql", "select 1", 1, "built-in"),
        ("two.sql", "select 1; select 2", 1, "one query"),
        ("typo.sql", "select colour from links", 1, "colour"),
        (
            "writes.sql",
            "copy (select 1) to 'x.csv'",
            1,
            "not supported",
        ),
        ("circle.sql", "select * from circle", 2, "circle > circle"),
    ] {
        sandbox.write(file, sql);
        sandbox.refused(&["run", "out", file], status, &[word]);
    }
    sandbox.refused(&["run", "out", "typo"], 2, &["typo", "two_hop"]);
    sandbox.refused(&["run", "absent", "two_hop"], 1, &["absent", "no dataset"]);
}

#[test]
fn a_model_that_cannot_fit_the_disk_stops_before_it_starts() {
    let sandbox = chain();
    sandbox.write(
        "vast.sql",
        "-- estimate: select 1e15, 1e20\nselect 1 as one",
    );
    sandbox.refused(
        &["run", "out", "vast.sql"],
        1,
        &["vast would take", "--temp-dir"],
    );
}
