//! `serve` over plain HTTP: its guards, its JSON and its paging. `tests/python/` has it in a browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::servers::S3Server;
use crate::support::{Sandbox, page};

struct Server {
    child: Child,
    address: String,
}

impl Server {
    fn start(sandbox: &Sandbox, dataset: &str) -> Self {
        let mut child = sandbox
            .command(&["serve", dataset, "--listen", "127.0.0.1:0"])
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(child.stderr.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        Self {
            child,
            address: line.rsplit('/').nth(1).expect(&line).into(),
        }
    }

    /// The head and the body.
    fn ask(&self, request: &str, host: &str) -> (String, String) {
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(stream, "{request} HTTP/1.0\r\nHost: {host}\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        (head.into(), body.into())
    }

    fn json(&self, page: &str) -> Value {
        serde_json::from_str(&self.ask(&format!("GET /api{page}"), &self.address).1).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[test]
fn it_only_reads_answers_only_to_its_own_name_and_says_what_to_build() {
    let sandbox = Sandbox::with_sample();
    let server = Server::start(&sandbox, "coast");
    for (request, host, status) in [
        ("GET /", "localhost:1", "200"),
        ("GET /", "[::1]:8080", "200"),
        ("GET /api/", "rebound.example", "421"),
        ("GET /", "localhost.rebound.example:8080", "421"),
        ("POST /", "localhost", "405"),
        ("GET /../Cargo.toml", "localhost", "404"),
        ("GET /links", "localhost", "400"),
        ("GET /links?url=a&backlinks=0", "localhost", "400"),
        (
            "GET /links?url=%27%20or%201%3D1--&hops=99&backlinks=4000000000",
            "localhost",
            "200",
        ),
        ("GET /search?q=tides.example", "localhost", "303"),
    ] {
        let (head, _) = server.ask(request, host);
        assert!(
            head.split(' ').nth(1) == Some(status) && head.contains("default-src 'none'"),
            "{request} {host}: {head}"
        );
    }
    let (head, body) = server.ask("GET /payload?url=https://tides.example/", "localhost");
    assert!(
        head.contains("text/plain") && head.contains("nosniff") && body.starts_with("<!DOCTYPE"),
        "{head}"
    );

    for (page, section, command) in [
        ("/", "domains", "warcgraph run DATASET domains"),
        (
            "/links?domain=tides.example",
            "outlinks",
            "warcgraph run DATASET outlinks",
        ),
        (
            "/search?q=tide",
            "pages",
            "warcgraph build -o DATASET --with words",
        ),
        ("/trends", "ranked", "warcgraph trends DATASET LOGS..."),
    ] {
        assert_eq!(
            server.json(page)["sections"][section]["build_with"],
            command
        );
    }
    sandbox.ok(&["run", "coast", "domains"]);
    assert_eq!(
        server.json("/")["sections"]["domains"]["rows"][0]["domain"],
        "tides.example"
    );
    assert_eq!(server.json("/")["facts"]["pages"], 75);
}

#[test]
fn pages_of_a_hub_are_the_rows_of_its_lookup() {
    let sandbox = Sandbox::new();
    let edge = |number: usize| {
        format!(
            "http://s{}.example/{number},http://hub.example/{}\n",
            number % 7,
            ["a", "b", "b", "b", "b", "b", "c"][number % 7]
        )
    };
    sandbox.write(
        "edges.csv",
        "source,target\n".to_owned() + &(0..49_000).map(edge).collect::<String>(),
    );
    sandbox.ok(&["build", "edges.csv", "-o", "out"]);
    sandbox.ok(&["run", "out", "outlinks"]);
    let server = Server::start(&sandbox, "out");
    let all = sandbox
        .ok(&["backlinks", "out", "http://hub.example/b"])
        .stdout;
    let sources: Vec<_> = all
        .lines()
        .skip(1)
        .map(|line| line.split(',').nth(1).unwrap())
        .collect();
    // The first page, one across two row groups, one within a group that is all the hub's, and the last.
    for number in [1, 212, 400, 1400] {
        let page = server.json(&format!(
            "/links?url=http://hub.example/b&backlinks={number}"
        ));
        let shown = page["sections"]["backlinks"]["rows"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["source"].as_str().unwrap());
        assert_eq!(
            Vec::from_iter(shown),
            sources[(number - 1) * 25..number * 25]
        );
        assert_eq!(
            page["facts"],
            json!({"backlinks": 35_000, "referring_domains": 5, "outlinks": 0})
        );
        assert_eq!(
            page["sections"]["domains"]["rows"][4],
            json!({"domain": "s5.example", "links": 7000})
        );
    }
    assert_eq!(
        server
            .ask("GET /backlinks.csv?url=http://hub.example/b", "localhost")
            .1,
        all
    );
    let source = server.json("/links?domain=s3.example");
    assert_eq!(
        (
            &source["facts"]["outlinks"],
            &source["sections"]["neighbourhood"]["targets"]
        ),
        (&json!(7000), &json!(["hub.example"]))
    );
}

/// What bash offers after `warcgraph `, with the script that `completions` prints.
fn complete_first_argument(sandbox: &Sandbox) -> Vec<String> {
    sandbox.write("script", sandbox.ok(&["completions", "bash"]).stdout);
    let program = r#"source "$0"; COMP_WORDS=(warcgraph ''); COMP_CWORD=1
        _warcgraph warcgraph '' warcgraph; echo "${COMPREPLY[@]}""#;
    let mut bash = Command::new("bash");
    let output = bash
        .args(["-c", program])
        .arg(sandbox.path("script"))
        .output();
    let words = String::from_utf8(output.unwrap().stdout).unwrap();
    words.split_whitespace().map(Into::into).collect()
}

#[test]
fn every_command_has_an_example_and_is_completed() {
    let sandbox = Sandbox::new();
    let help = sandbox.ok(&["--help"]).stdout;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.starts_with("  help"));
    let commands: Vec<_> = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(commands.len() >= 14, "{commands:?}");
    let mut completions = complete_first_argument(&sandbox);
    completions.retain(|word| !word.starts_with('-') && word != "help");
    assert_eq!(completions, commands);
    for command in commands {
        let help = sandbox.ok(&[command, "--help"]).stdout;
        let example = format!("Example:\n  warcgraph {command} ");
        assert!(help.contains(&example), "{help}");
    }
}

#[test]
fn the_search_box_finds_plain_nodes_and_topics_that_look_like_domains() {
    let sandbox = Sandbox::new();
    sandbox.write("edges.csv", "source,target\n1,2\nalice,A.Jones\n");
    sandbox.write("daily.csv", "title,date,views\nASP.NET,2025-01-01,7\n");
    sandbox.ok(&["build", "edges.csv", "-o", "out"]);
    sandbox.ok(&["trends", "out", "daily.csv"]);
    sandbox.ok(&["run", "out", "outlinks"]);
    let server = Server::start(&sandbox, "out");
    for name in ["2", "A.Jones", "alice"] {
        let (head, _) = server.ask(&format!("GET /search?q={name}"), "localhost");
        assert!(
            head.contains(&format!("location: /links?url={name}\r")),
            "{head}"
        );
    }
    assert_eq!(
        server.json("/search?q=asp.net")["sections"]["topics"]["rows"][0]["total_views"],
        7
    );
}

#[test]
fn each_request_reads_the_manifest_once() {
    let storage = S3Server::start(true);
    let sandbox = storage.sandbox();
    let dataset = "s3://bucket/out";
    sandbox.write(
        "a.warc",
        page("http://a.example/", "harbour <a href=/b>x</a>"),
    );
    sandbox.write("daily.csv", "title,date,views\nTide,2025-01-01,7\n");
    sandbox.ok(&["build", "a.warc", "-o", dataset, "--with", "words"]);
    sandbox.ok(&["trends", dataset, "daily.csv"]);
    let server = Server::start(&sandbox, dataset);
    for path in [
        "/",
        "/trends",
        "/search?q=harbour",
        "/links?url=http://a.example/b",
        "/backlinks.csv?url=http://a.example/b",
        "/payload?url=http://a.example/",
    ] {
        storage.take_requests();
        let (head, _) = server.ask(&format!("GET {path}"), "localhost");
        assert!(head.contains(" 200 "), "{path}: {head}");
        let mut requests = storage.take_requests();
        requests.retain(|request| request.ends_with("/head.json"));
        assert_eq!(requests.len(), 1, "{path}");
    }
}
