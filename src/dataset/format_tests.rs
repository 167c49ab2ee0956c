//! Pins the serialized keys of a dataset's metadata. Renaming a field must not change them.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::head::Head;
use super::{Checkpoint, Intent, Written};
use crate::storage::{Location, Object};

#[track_caller]
fn assert_round_trip<T: Serialize + DeserializeOwned>(expected: &Value) {
    let parsed: T = serde_json::from_value(expected.clone()).unwrap();
    assert_eq!(&serde_json::to_value(parsed).unwrap(), expected);
}

fn make_reading() -> Value {
    json!({
        "reader_version": 1,
        "links": "navigation",
        "filter": "kind = 'anchor'",
        "limits": {"max_html_bytes": 1, "max_header_bytes": 2, "max_url_bytes": 3},
        "extras": ["words", "content"],
        "project": "en",
    })
}

fn make_data_file() -> Value {
    json!({"path": "edges/a.parquet", "bytes": 1, "rows": 2, "checksum": 3})
}

fn make_manifest() -> Value {
    json!({
        "format": 2,
        "needs_migration": false,
        "log": {
            "revision": "r", "epoch": 2, "is_shared": true, "first_open_epoch": 1,
            "retained": "id", "backup": "path",
        },
        "settings": {"reading": make_reading(), "project": "en", "urls": "exact", "models": {"m": "select 1"}},
        "checkpoint": "id",
        "has_revisits": true,
        "inputs_lacking_words": 1,
        "tables": {"backlinks": {
            "id": "id", "definition": "hash", "rows": 1, "bytes": 2, "schema": "base64",
            "index": {"suffix_list": "1.0", "pages": [[["a", "z"], {"start": 0, "end": 9}]]},
        }},
    })
}

#[test]
fn manifest_keys_are_pinned() {
    assert_round_trip::<Head>(&make_manifest());
}

#[test]
fn checkpoint_keys_are_pinned() {
    assert_round_trip::<Checkpoint>(&json!({
        "inputs": {"f": {
            "fingerprint": "f", "places": [{"name": "/a.warc", "revision": "7"}], "size": 1,
            "crawl": "c", "reading": make_reading(), "records": 2, "has_revisits": true,
            "files": [make_data_file()], "is_trimmed": true, "is_subset": false,
        }},
        "failures": {"/b.warc": {"crawl": "c", "cause": "text"}},
        "shared_files": [make_data_file()],
    }));
}

#[test]
fn intent_keys_and_setting_values_are_pinned() {
    for (urls, links) in [
        ("exact", "navigation"),
        ("clean", "all"),
        ("no-dynamic", "all"),
    ] {
        let mut reading = make_reading();
        reading["links"] = links.into();
        assert_round_trip::<Intent>(&json!({
            "shard": {"number": 1, "count": 2}, "reading": reading, "urls": urls,
            "unread": {"/b.warc": {"crawl": "c", "cause": "text"}}, "is_finished": true,
            "mirrors": [["f", {"name": "/c.warc", "revision": null}]],
        }));
    }
}

#[test]
fn step_and_index_keys_are_pinned() {
    assert_round_trip::<Written>(&json!({
        "files": [make_data_file()],
        "schema": "base64",
        "groups": [{"bounds": ["a", "z"], "file": "f", "offset": 4, "rows": 1, "column_bytes": [5]}],
    }));
}

fn make_object() -> Object {
    let engine = crate::session::Engine::new(Default::default()).unwrap();
    engine
        .services
        .storage
        .object(&Location::Local("/head.json".into()))
        .unwrap()
}

#[test]
fn manifest_with_any_flipped_bit_is_rejected() {
    let file = make_object();
    let encoded = serde_json::from_value::<Head>(make_manifest())
        .unwrap()
        .encode();
    assert!(Head::decode(&file, &encoded).unwrap().is_some());
    for bit in 0..encoded.len() * 8 {
        let mut corrupt = encoded.clone();
        corrupt[bit / 8] ^= 1 << (bit % 8);
        assert!(
            !matches!(Head::decode(&file, &corrupt), Ok(Some(_))),
            "bit {bit}"
        );
    }
}
