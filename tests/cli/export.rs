//! `warcgraph export`: each format is read back, or compared with the expected text.

use std::io::Read;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use warcgraph::{Export, Options, Session};

use crate::support::servers::S3Server;
use crate::support::{Sandbox, files_below, linking};

fn read(sandbox: &Sandbox, name: &str) -> String {
    let bytes = std::fs::read(sandbox.path(name)).unwrap();
    let mut text = String::new();
    match name.rsplit('.').next() {
        Some("gz") => flate2::read::MultiGzDecoder::new(&*bytes).read_to_string(&mut text),
        Some("zst") => (zstd::Decoder::new(&*bytes).unwrap()).read_to_string(&mut text),
        _ => bytes.as_slice().read_to_string(&mut text),
    }
    .unwrap();
    text
}

fn texts_below(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let files = files_below(&sandbox.path(folder)).into_iter();
    files
        .map(|path| read(sandbox, path.to_str().unwrap()))
        .collect()
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

/// Tables made in SQL, which can hold what no crawl would.
struct Tables {
    session: Session,
    sandbox: Sandbox,
}

impl Tables {
    async fn new(statements: &[&str]) -> Self {
        let session = Session::new(Options::default()).unwrap();
        for statement in statements {
            session.context().sql(statement).await.unwrap();
        }
        let sandbox = Sandbox::new();
        Self { session, sandbox }
    }

    fn request(&self, table: &str, name: &str) -> Export {
        Export {
            table: table.into(),
            path: self.sandbox.path(name).display().to_string(),
            ..Export::default()
        }
    }

    async fn text(&self, table: &str, name: &str) -> String {
        self.session
            .export(&self.request(table, name))
            .await
            .unwrap();
        read(&self.sandbox, name)
    }
}

#[test]
fn files_hold_what_sql_prints() {
    let sandbox = Sandbox::with_sample();
    for (name, format) in [
        ("a.CSV", "csv"),
        ("a.tsv.gz", "tsv"),
        ("new/a.ndjson.zst", "json"),
    ] {
        sandbox.ok(&["export", "coast", "links", "-o", name]);
        let printed = sandbox.ok(&[
            "sql",
            "coast",
            "-c",
            "select * from links",
            "--format",
            format,
        ]);
        assert_eq!(
            sorted_lines(&read(&sandbox, name)),
            sorted_lines(&printed.stdout)
        );
    }
    const FILE: &str = "create external table file stored as parquet location 'a.parquet'";
    for table in ["edges", "reverse_links"] {
        sandbox.ok(&["export", "coast", table, "-o", "a.parquet"]);
        let [mut exported, mut stored] = ["file", table]
            .map(|from| sandbox.rows("coast", &format!("{FILE}; select * from {from}")));
        exported.sort();
        stored.sort();
        assert_eq!(exported, stored);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn many_batches_keep_their_order() {
    let tables = Tables::new(&["create view t as select value as n from range(100000)"]).await;
    let expected: String = (0..100_000).map(|n| format!("{n}\n")).collect();
    assert!(tables.text("t", "t.csv").await == format!("n\n{expected}"));
}

#[test]
fn mistakes_are_refused_and_write_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("a.warc", linking("http://a/", &["http://b/"]));
    sandbox.ok(&["build", "a.warc", "-o", "d"]);
    std::os::unix::fs::symlink(sandbox.path("d/edges"), sandbox.path("alias")).unwrap();
    let before = files_below(&sandbox.path(""));
    for (rest, status, word) in [
        ("edges -o a.xlsx", 2, ".graphml"),
        ("edges -o a.parquet.gz", 2, "compressed already"),
        ("edges -o a.gexf --max-file-size 1MB", 2, "only CSV"),
        ("edges -o edges.txt", 2, "host_graph"),
        ("pages -o a.graphml", 2, "'source'"),
        ("edges -o d/backlinks/a.parquet", 2, "own folder"),
        ("edges -o alias/a.parquet", 2, "own folder"),
        ("edges -o d/_warcgraph/head.json", 2, "own folder"),
        ("edgy -o a.csv", 1, "edges"),
        ("edges -o a.warc/a.csv", 1, "a.csv"),
    ] {
        let args: Vec<_> = ["export", "d"].into_iter().chain(rest.split(' ')).collect();
        sandbox.refused(&args, status, &[word]);
    }
    assert_eq!(files_below(&sandbox.path("")), before);
    sandbox.ok(&["export", "d", "edges", "-o", "d/edges.csv"]);
}

#[test]
fn parts_on_s3_replace_those_of_an_earlier_export() {
    let server = S3Server::start(true);
    let sandbox = server.sandbox();
    let targets: Vec<_> = (0..30).map(|page| format!("http://b/{page}")).collect();
    let targets: Vec<_> = targets.iter().map(String::as_str).collect();
    sandbox.write("a.warc", linking("http://a/", &targets));
    sandbox.ok(&["build", "a.warc", "-o", "d"]);
    for (size, said) in [
        ("1KB", "files"),
        ("1MB", "to s3://bucket/out/a.part-00001.csv"),
    ] {
        let outcome = sandbox.ok(&[
            "export",
            "d",
            "edges",
            "-o",
            "s3://bucket/out/a.csv",
            "--max-file-size",
            size,
            "--exact",
        ]);
        assert!(outcome.stderr.contains(said), "{}", outcome.stderr);
        let count = "create external table parts stored as csv location 's3://bucket/out/';
            select count(*), count(distinct target) from parts";
        assert_eq!(sandbox.rows("", count), ["30 30"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn exact_values_are_not_defused_and_keep_their_nulls() {
    let tables =
        Tables::new(&["create table t(a text, b text) as values ('=1', null), ('', '-x')"]).await;
    assert_eq!(tables.text("t", "t.csv").await, "a,b\n'=1,\n\"\",'-x\n");
    for (name, expected) in [
        ("t.csv", "a,b\n=1,\n\"\",-x\n"),
        ("t.tsv", "a\tb\n=1\t\\N\n\t-x\n"),
    ] {
        let request = Export {
            exact: true,
            ..tables.request("t", name)
        };
        tables.session.export(&request).await.unwrap();
        assert_eq!(read(&tables.sandbox, name), expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn files_are_cut_between_rows_and_each_has_the_header() {
    let tables = Tables::new(&[
        "create table t(a text) as values ('1\n\"'), ('2'), ('3'), ('far too long'), ('4')",
    ])
    .await;
    let request = Export {
        max_file_bytes: Some(11),
        ..tables.request("t", "t.csv.gz")
    };
    tables.session.export(&request).await.unwrap();
    assert_eq!(
        texts_below(&tables.sandbox, ""),
        [
            "a\n\"1\n\"\"\"\n2\n",
            "a\n3\n",
            "a\nfar too long\n",
            "a\n4\n"
        ]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_late_failure_leaves_the_earlier_export() {
    let tables = Tables::new(&[
        "create view nothing as select 1 as a where false",
        "create view failing as select repeat('x', 500) as a, 1 / (60000 - value) as b from range(60001)",
    ]).await;
    assert_eq!(tables.text("nothing", "t.json.gz").await, "");
    assert_eq!(tables.text("nothing", "t.csv").await, "a\n");
    let error = tables
        .session
        .export(&tables.request("failing", "t.csv"))
        .await;
    assert!(error.unwrap_err().to_string().contains("zero"));
    assert_eq!(texts_below(&tables.sandbox, ""), ["a\n", ""]);
}

#[test]
fn reverse_links_are_sorted_as_they_are_written() {
    let sandbox = Sandbox::new();
    let archive = linking(
        "http://s/?a|b",
        &["http://t/?|", "http://t/?a", "http://b/"],
    ) + &linking("http://s/?a%7Cb", &["http://t/?%7C"])
        + &linking("http://s/?aa", &["http://t/?|"]);
    sandbox.write("a.warc", archive);
    sandbox.ok(&["build", "a.warc", "-o", "d"]);
    sandbox.ok(&["export", "d", "reverse_links", "-o", "r.tsv"]);
    assert_eq!(
        read(&sandbox, "r.tsv"),
        "http://b/\thttp://s/?a%7Cb\n\
        http://t/?%7C\thttp://s/?a%7Cb|http://s/?aa\n\
        http://t/?a\thttp://s/?a%7Cb\n"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_line_of_reverse_links_outlasts_batches_blocks_and_the_file_size() {
    let tables = Tables::new(&[
        "create view reverse_links as select 1",
        "create view backlinks as
        select 'm' as target, lpad(cast(value as text), 99, '0') as source from range(30000)
        union all select 'z', 's' union all select 'a', 's'",
    ])
    .await;
    let sources: Vec<_> = (0..30_000).map(|number| format!("{number:099}")).collect();
    let lines = ["a\ts\n", &format!("m\t{}\n", sources.join("|")), "z\ts\n"];
    assert!(tables.text("reverse_links", "r.tsv.zst").await == lines.concat());
    let request = Export {
        max_file_bytes: Some(2_000_000),
        ..tables.request("reverse_links", "cut/r.tsv.gz")
    };
    assert_eq!(tables.session.export(&request).await.unwrap().rows, 3);
    assert!(texts_below(&tables.sandbox, "cut") == lines);
}

#[tokio::test(flavor = "multi_thread")]
async fn graphs_declare_their_nodes_and_types_and_escape_their_text() {
    let tables = Tables::new(&[
        "create table g(\"N<\" int, target text, source text, x double, ok boolean, note text) as values
        (1, 'a&\u{1}', 'a&\u{2}', 'inf', true, '<\"\n\u{ffff}'), (null, 'b', 'a&\u{2}', 0.5, null, null),
        (3, null, 'c', null, null, null)",
    ]).await;
    let graphml = r#"<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key for="edge" id="a0" attr.name="N&lt;" attr.type="long"/>
<key for="edge" id="a1" attr.name="x" attr.type="double"/>
<key for="edge" id="a2" attr.name="ok" attr.type="boolean"/>
<key for="edge" id="a3" attr.name="note" attr.type="string"/>
<graph edgedefault="directed">
<node id="a&amp;�"/>
<node id="b"/>
<edge source="a&amp;�" target="a&amp;�"><data key="a0">1</data><data key="a1">Infinity</data><data key="a2">true</data><data key="a3">&lt;&quot;&#10;�</data></edge>
<edge source="a&amp;�" target="b"><data key="a1">0.5</data></edge>
</graph>
</graphml>"#;
    let gexf = r#"<?xml version="1.0" encoding="UTF-8"?>
<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">
<graph defaultedgetype="directed" mode="static">
<attributes class="edge" mode="static">
<attribute id="a0" title="N&lt;" type="long"/>
<attribute id="a1" title="x" type="double"/>
<attribute id="a2" title="ok" type="boolean"/>
<attribute id="a3" title="note" type="string"/>
</attributes>
<nodes>
<node id="a&amp;�" label="a&amp;�"/>
<node id="b" label="b"/>
</nodes>
<edges>
<edge id="0" source="a&amp;�" target="a&amp;�"><attvalues><attvalue for="a0" value="1"/><attvalue for="a1" value="Infinity"/><attvalue for="a2" value="true"/><attvalue for="a3" value="&lt;&quot;&#10;�"/></attvalues></edge>
<edge id="1" source="a&amp;�" target="b"><attvalues><attvalue for="a1" value="0.5"/></attvalues></edge>
</edges>
</graph>
</gexf>"#;
    for (name, expected) in [("g.graphml", graphml), ("g.gexf", gexf)] {
        let text = tables.text("g", name).await;
        let mut lines: Vec<_> = text.lines().collect();
        let is_node = |line: &str| line.starts_with("<node ");
        for run in lines.chunk_by_mut(|a, b| is_node(a) && is_node(b)) {
            run.sort_unstable();
        }
        assert_eq!(lines.join("\n"), expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn web_graph_files_are_laid_out_as_common_crawls() {
    let ranks =
        "pagerank double, pagerank_position int, harmonic_centrality double, harmonic_position int";
    let tables = Tables::new(&[
        "create table host_graph(source text, target text, crawl text) as values
        ('a.org', 'www.b.com', '1'), ('a.org', 'www.b.com', '2'), ('a.org', 'b.com', '1'),
        ('www.b.com', 'a.org', '1'), ('c.net', 'c.net', '1')",
        "create view domain_graph as
        select host_domain(source) as source, host_domain(target) as target from host_graph",
        &format!("create table host_ranks(host text, {ranks}) as values ('a.org', 0.75, 1, 1, 2), ('www.b.com', 0.25, 2, 1.5, 1)"),
        &format!("create table domain_ranks(domain text, {ranks}, hosts int) as values ('b.com', 1, 1, 0, 1, 2)"),
    ]).await;
    let header = "#harmonicc_pos #harmonicc_val #pr_pos #pr_val #host_rev";
    for (table, name, expected) in [
        (
            "host_graph",
            "host-vertices.txt.gz",
            "0 com.b\n1 com.b.www\n2 net.c\n3 org.a\n",
        ),
        ("host_graph", "host-edges.txt", "1 3\n3 0\n3 1\n"),
        (
            "domain_graph",
            "vertices.txt",
            "0 com.b 2\n1 net.c 1\n2 org.a 1\n",
        ),
        ("domain_graph", "edges.txt", "0 2\n2 0\n"),
        (
            "host_ranks",
            "ranks.txt",
            &format!("{header}\n1 1.5 2 0.25 com.b.www\n2 1.0 1 0.75 org.a\n"),
        ),
        (
            "domain_ranks",
            "ranks.txt",
            &format!("{header} #n_hosts\n1 0.0 1 1.0 com.b 2\n"),
        ),
    ] {
        assert_eq!(tables.text(table, name).await, expected.replace(' ', "\t"));
    }
}

/// Exports a session's view of `query` to `out.parquet`.
async fn export_query_to_parquet(sandbox: &Sandbox, query: &str) -> warcgraph::Result<()> {
    let session = Session::new(Options::default())?;
    let statement = format!("create view result as {query}");
    session.context().sql(&statement).await?;
    let request = Export {
        table: "result".into(),
        path: sandbox.path("out.parquet").display().to_string(),
        ..Export::default()
    };
    session.export(&request).await.map(drop)
}

#[tokio::test]
async fn parquet_export_stores_timestamps_in_microseconds() {
    let sandbox = Sandbox::new();
    let query = "select to_timestamp_seconds(7) as seconds, to_timestamp_nanos(7) as nanoseconds";
    export_query_to_parquet(&sandbox, query).await.unwrap();
    let file = std::fs::File::open(sandbox.path("out.parquet")).unwrap();
    let reader = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
    for field in reader.schema().fields() {
        let expected = DataType::Timestamp(TimeUnit::Microsecond, None);
        assert_eq!(field.data_type(), &expected, "{}", field.name());
    }
}

#[tokio::test]
async fn parquet_export_rejects_interval_column() {
    let sandbox = Sandbox::new();
    let result = export_query_to_parquet(&sandbox, "select interval '1 day' as period").await;
    let message = result.unwrap_err().to_string();
    assert!(
        message.contains("column 'period' has type Interval"),
        "{message}"
    );
    assert!(!sandbox.path("out.parquet").exists());
}
