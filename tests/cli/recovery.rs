//! `build -o DATASET` restores a missing or corrupt manifest or checkpoint, without the archives.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::support::crawls::tangled;
use crate::support::proxy::proxy;
use crate::support::servers::S3Server;
use crate::support::{SAMPLE, Sandbox, files_below, linking};

const MANIFEST: &str = "_warcgraph/head.json";

type Corruption = fn(&Path);

fn delete_file(path: &Path) {
    std::fs::remove_file(path).unwrap();
}

fn truncate_file(path: &Path) {
    let content = std::fs::read(path).unwrap();
    std::fs::write(path, &content[..content.len() / 2]).unwrap();
}

/// The result is still valid JSON.
fn rename_categories(path: &Path) {
    let content = std::fs::read_to_string(path).unwrap();
    std::fs::write(
        path,
        content.replace("domain_categories", "domain_categoriez"),
    )
    .unwrap();
}

fn find_files(sandbox: &Sandbox, dataset: &str, pattern: &str) -> Vec<PathBuf> {
    let mut files = files_below(&sandbox.path(dataset));
    files.retain(|path| path.to_str().unwrap().contains(pattern));
    assert!(!files.is_empty(), "no file matches {pattern}");
    files
}

/// Builds `out` with everything that no archive could give again, and deletes its inputs.
fn build_without_archives() -> Sandbox {
    let sandbox = Sandbox::new();
    for seed in 0..2 {
        sandbox.write(&format!("in/{seed}.warc"), tangled(seed, 20, true));
    }
    sandbox.write(
        "views/daily.csv",
        "title,date,views\nTide,2025-01-01,5\nTides,2025-01-01,2\n",
    );
    sandbox.write(
        "views/redirects.csv",
        "redirect_title,true_title\nTides,Tide\n",
    );
    sandbox.write("categories.csv", "domain,category\na.example,mine\n");
    sandbox.write("mine.sql", "select count(*) as page_count from pages");
    sandbox.ok(&[
        "build",
        "in",
        "-o",
        "out",
        "--urls=no-dynamic",
        "--with=content",
    ]);
    sandbox.ok(&[
        "trends",
        "out",
        "views/daily.csv",
        "--redirects",
        "views/redirects.csv",
    ]);
    sandbox.ok(&["run", "out", "mine.sql", "--categories", "categories.csv"]);
    for directory in ["in", "views"] {
        std::fs::remove_dir_all(sandbox.path(directory)).unwrap();
    }
    sandbox
}

fn read_state(sandbox: &Sandbox) -> (String, Vec<String>) {
    let queries = "select * from domain_categories; select * from redirect_titles; select * from mine; \
        select * from daily_timelines; select count(*) from content";
    (sandbox.contents("out"), sandbox.rows("out", queries))
}

#[test]
fn build_restores_metadata_from_the_backup() {
    let sandbox = build_without_archives();
    let expected = read_state(&sandbox);
    let status = sandbox.ok(&["status", "out"]).stdout;
    let cases: [(&[&str], Corruption); 7] = [
        (&[MANIFEST], delete_file),
        (&[MANIFEST], truncate_file),
        (&[MANIFEST], rename_categories),
        (&[".inputs"], delete_file),
        (&[".inputs"], truncate_file),
        (&[MANIFEST, ".inputs", ".files"], delete_file),
        (&["/backups/", ".inputs"], truncate_file),
    ];
    for (patterns, corrupt) in cases {
        for pattern in patterns {
            find_files(&sandbox, "out", pattern)
                .iter()
                .for_each(|path| corrupt(path));
        }
        sandbox.refused(&["status", "out"], 1, &["_warcgraph/", "build -o"]);
        sandbox.ok(&["build", "-o", "out"]);
        assert_eq!(read_state(&sandbox), expected, "{patterns:?}");
        assert_eq!(
            sandbox.ok(&["status", "out", "--verify"]).stdout,
            status,
            "{patterns:?}"
        );
    }
    sandbox.assert_tidy("out");
}

#[test]
fn build_restores_a_manifest_on_s3() {
    let server = S3Server::start(true);
    let sandbox = server.sandbox();
    let dataset = "s3://bucket/out";
    sandbox.ok(&["build", SAMPLE, "-o", dataset]);
    let expected = sandbox.contents(dataset);
    server.put(&format!("out/{MANIFEST}"), "");
    sandbox.refused(
        &["sql", dataset, "-c", "select 1"],
        1,
        &["head.json is corrupt"],
    );
    sandbox.ok(&["build", "-o", dataset]);
    assert_eq!(sandbox.contents(dataset), expected);
}

#[test]
fn build_replaces_an_older_copy_of_the_manifest() {
    let sandbox = Sandbox::new();
    let manifest = sandbox.path("out").join(MANIFEST);
    sandbox.write("a.warc", linking("http://a.example/", &["/a"]));
    sandbox.write("b.warc", linking("http://b.example/", &["/b"]));
    sandbox.ok(&["build", "a.warc", "-o", "out"]);
    let older = std::fs::read(&manifest).unwrap();
    sandbox.ok(&["build", "b.warc", "-o", "out"]);
    std::fs::write(&manifest, older).unwrap();
    sandbox.ok(&["build", "-o", "out"]);
    assert_eq!(sandbox.rows("out", "select count(*) from backlinks"), ["2"]);
}

#[test]
fn recovery_keeps_the_inputs_of_finished_shards() {
    let sandbox = Sandbox::with_sample();
    sandbox.write(
        "a.warc",
        linking("http://a.example/", &["http://t.example/"]),
    );
    sandbox.ok(&["build", "a.warc", "-o", "coast", "--shard=1/1"]);
    sandbox.ok(&["run", "coast", "host_graph"]);
    delete_file(&sandbox.path("a.warc"));
    delete_file(&sandbox.path("coast").join(MANIFEST));
    delete_file(&find_files(&sandbox, "coast", ".retained")[0]);
    sandbox.ok(&["build", "-o", "coast"]);
    assert_eq!(
        sandbox.rows(
            "coast",
            "select source from backlinks where target = 'http://t.example/'"
        ),
        ["http://a.example/"]
    );
}

#[test]
fn verify_names_a_corrupt_backup_and_build_replaces_it() {
    let sandbox = Sandbox::with_sample();
    truncate_file(&find_files(&sandbox, "coast", "/backups/")[0]);
    let status = sandbox.run(&["status", "coast", "--verify"]);
    assert!(
        status.status == Some(1) && status.stdout.contains("backups/"),
        "{status:?}"
    );
    sandbox.ok(&["build", "-o", "coast"]);
    sandbox.ok(&["status", "coast", "--verify"]);
}

#[test]
fn build_reconstructs_the_manifest_or_checkpoint_of_format_1() {
    for pattern in [MANIFEST, ".inputs"] {
        let sandbox = Sandbox::new();
        sandbox.extract_format_1();
        let queries = "select * from inputs; select * from domain_categories";
        let expected = sandbox.rows("dataset", queries);
        delete_file(&find_files(&sandbox, "dataset", pattern)[0]);
        sandbox.ok(&["build", "-o", "dataset"]);
        sandbox.assert_format_1_rows("dataset");
        assert_eq!(sandbox.rows("dataset", queries), expected);
        sandbox.ok(&["status", "dataset", "--verify"]);
        sandbox.assert_tidy("dataset");
    }
}

#[test]
fn dataset_without_any_metadata_is_left_unchanged() {
    let sandbox = Sandbox::with_sample();
    sandbox.write("a.warc", linking("http://a.example/", &["/b"]));
    for pattern in [MANIFEST, "/backups/", "/parts/"] {
        find_files(&sandbox, "coast", pattern)
            .iter()
            .for_each(|path| delete_file(path));
    }
    let files = files_below(&sandbox.path("coast"));
    for command in [
        &["build", "-o", "coast"][..],
        &["build", "a.warc", "-o", "coast", "--shard=1/1"],
    ] {
        sandbox.refused(command, 1, &["has tables", "_warcgraph/"]);
    }
    assert_eq!(files_below(&sandbox.path("coast")), files);
}

/// Runs a writer that fails after its fence, and returns the manifest.
fn fence_manifest(sandbox: &Sandbox, dataset: &str) -> Vec<u8> {
    sandbox.run(&["build", "-o", dataset, "--forget", "absent.warc"]);
    std::fs::read(sandbox.path(dataset).join(MANIFEST)).unwrap()
}

#[test]
fn build_replaces_the_previous_version_of_the_manifest() {
    let server = S3Server::start(true);
    let mut sandbox = server.sandbox();
    let dataset = "s3://bucket/out";
    // Records each version of the manifest just before it is replaced, as a versioned bucket does.
    let previous_version = Arc::new(Mutex::new(Vec::new()));
    let (recorded, path) = (
        Arc::clone(&previous_version),
        server.get_path(&format!("out/{MANIFEST}")),
    );
    let endpoint = proxy(&server.endpoint, move |head| {
        if head.starts_with("PUT") && head.contains(MANIFEST) {
            *recorded.lock().unwrap() = std::fs::read(&path).unwrap_or_default();
        }
        None
    });
    sandbox.variables.push(("AWS_ENDPOINT_URL", endpoint));
    for (host, expected) in [("a", "1"), ("b", "2")] {
        sandbox.write(host, linking(&format!("http://{host}.example/"), &["/"]));
        sandbox.ok(&["build", host, "-o", dataset]);
        let previous = previous_version.lock().unwrap().clone();
        server.put(&format!("out/{MANIFEST}"), previous);
        sandbox.ok(&["build", "-o", dataset]);
        assert_eq!(
            sandbox.rows(dataset, "select count(*) from backlinks"),
            [expected]
        );
    }
}

#[test]
fn dataset_that_was_copied_over_an_older_one_stays_current() {
    let sandbox = Sandbox::with_sample();
    sandbox.write("a.warc", linking("http://a.example/", &["/a"]));
    sandbox.ok(&["build", "a.warc", "-o", "new"]);
    for file in files_below(&sandbox.path("new")) {
        let path = Path::new("coast").join(file.strip_prefix(sandbox.path("new")).unwrap());
        sandbox.write(path.to_str().unwrap(), std::fs::read(&file).unwrap());
    }
    sandbox.ok(&["build", "-o", "coast"]);
    assert_eq!(sandbox.contents("coast"), sandbox.contents("new"));
    sandbox.assert_tidy("coast");
}

#[test]
fn epoch_after_a_recovery_is_later_than_those_that_left_no_file() {
    let sandbox = Sandbox::with_sample();
    let fence_and_get_epoch = || {
        let manifest: serde_json::Value =
            serde_json::from_slice(&fence_manifest(&sandbox, "coast")).unwrap();
        manifest["log"]["epoch"].as_u64().unwrap()
    };
    fence_and_get_epoch();
    let lost_epoch = fence_and_get_epoch();
    delete_file(&sandbox.path("coast").join(MANIFEST));
    assert!(fence_and_get_epoch() > lost_epoch);
}

#[test]
fn build_recovers_format_1_whose_manifest_names_only_deleted_files() {
    let sandbox = Sandbox::new();
    sandbox.extract_format_1();
    let path = sandbox.path("dataset").join(MANIFEST);
    let mut manifest: serde_json::Value =
        serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    manifest["checkpoint"] = "f".repeat(32).into();
    for table in manifest["tables"].as_object_mut().unwrap().values_mut() {
        table["id"] = "e".repeat(32).into();
    }
    std::fs::write(path, manifest.to_string()).unwrap();
    sandbox.ok(&["build", "-o", "dataset"]);
    sandbox.assert_format_1_rows("dataset");
    assert_eq!(
        sandbox.rows("dataset", "select count(*) from domain_categories"),
        ["1"]
    );
}

#[test]
fn build_recovers_format_1_without_its_file_lists() {
    let sandbox = Sandbox::new();
    sandbox.extract_format_1();
    // The list of `backlinks` cannot be reconstructed without its file.
    for pattern in [".files", "/backlinks/"] {
        find_files(&sandbox, "dataset", pattern)
            .iter()
            .for_each(|path| delete_file(path));
    }
    sandbox.ok(&["build", "-o", "dataset"]);
    sandbox.assert_format_1_rows("dataset");
    assert_eq!(
        sandbox.rows("dataset", "select count(*) from domain_categories"),
        ["1"]
    );
}

#[test]
fn vacuum_keeps_the_users_copies_of_metadata() {
    let sandbox = Sandbox::with_sample();
    let copies = [
        "parts.bak/a.inputs",
        "backups-2027/a",
        "workflow.txt",
        "damage.txt",
    ];
    let copies = copies.map(|name| format!("coast/_warcgraph/{name}"));
    copies.iter().for_each(|path| sandbox.write(path, "mine"));
    sandbox.ok(&["build", "-o", "coast"]);
    assert_eq!(copies.map(|path| sandbox.path(&path).exists()), [true; 4]);
}
