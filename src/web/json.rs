//! A view as one JSON object.

use axum::Json;
use axum::response::{IntoResponse, Response};
use datafusion::arrow::array::RecordBatch;
use serde_json::{Map, Value, json};

use super::view::{Body, Section, View};
use crate::export::{RowWriter, TextFormat};

pub fn view(view: &View) -> Response {
    let facts: Map<_, _> = view
        .facts
        .iter()
        .map(|(name, count)| (name.replace(',', "").replace(' ', "_"), json!(count)))
        .collect();
    let sections: Map<_, _> = view
        .sections
        .iter()
        .map(|each| (each.name.into(), section(each)))
        .collect();
    Json(json!({ "title": view.title, "facts": facts, "sections": sections })).into_response()
}

pub fn error(message: &str) -> Response {
    Json(json!({ "error": message })).into_response()
}

fn section(section: &Section) -> Value {
    let mut object = match &section.body {
        Body::Rows(batch, _) => json!({ "rows": rows(batch) }),
        Body::Trends(top) => {
            let mut rows = rows(&top.rows);
            rows.iter_mut()
                .zip(&top.timelines)
                .for_each(|(row, timeline)| row["timeline"] = json!(timeline));
            json!({ "rows": rows })
        }
        Body::Timelines(topics, _) => {
            json!({ "rows": Vec::from_iter(topics.iter().map(|(title, timeline)| json!({ "title": title, "timeline": timeline }))) })
        }
        Body::Drawing {
            sources, targets, ..
        } => json!({ "sources": sources, "targets": targets }),
        Body::Missing(command) => json!({ "build_with": command }),
    };
    object["note"] = json!(section.note);
    object
}

/// Spelled as `--format json` spells them.
fn rows(batch: &RecordBatch) -> Vec<Value> {
    let mut writer =
        RowWriter::new(TextFormat::Json, batch.schema(), Vec::new()).expect("to memory");
    writer.write(batch).expect("plain columns, to memory");
    serde_json::Deserializer::from_slice(writer.text())
        .into_iter()
        .flatten()
        .collect()
}
