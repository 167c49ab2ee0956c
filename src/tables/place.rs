//! The columns that say where a record lies, which `pages` and `read_records` both end in.

use std::sync::Arc;

use super::Origin;
use super::columns::Cells::{Integer, Text};
use super::columns::{Column, optional};
use crate::archive::{Position, Record};

pub struct Place {
    pub origin: Arc<Origin>,
    pub position: Position,
}

impl Place {
    pub fn of(record: &Record, origin: &Arc<Origin>) -> Self {
        Self {
            origin: Arc::clone(origin),
            position: record.position.clone(),
        }
    }
}

/// `own`, and then the columns of each row's place.
pub fn with_place<Row: AsRef<Place>>(own: Vec<Column<Row>>) -> Vec<Column<Row>> {
    let of_place: [Column<Row>; 6] = [
        (
            "warc_filename",
            Text(|row| Some(row.as_ref().origin.filename.as_str().into())),
        ),
        (
            "warc_entry",
            Text(|row| optional(&row.as_ref().position.entry)),
        ),
        (
            "warc_record_offset",
            Integer(|row| Some(row.as_ref().position.offset as i64)),
        ),
        (
            "warc_inner_offset",
            Integer(|row| Some(row.as_ref().position.inner_offset? as i64)),
        ),
        (
            "warc_record_length",
            Integer(|row| Some(row.as_ref().position.length as i64)),
        ),
        (
            "crawl",
            Text(|row| Some(row.as_ref().origin.crawl.as_str().into())),
        ),
    ];
    own.into_iter().chain(of_place).collect()
}
