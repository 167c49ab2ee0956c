//! Reads single records at known positions, without the rest of their file.

use std::io;

use super::open::Container;
use super::reader::Reader;
use super::{Archive, OwnedRecord, Position, Problem, Record, Sink};
use crate::limits::Limits;

/// The most that is fetched in one go because a position says so.
const MAX_PLANNED_BYTES: u64 = 8 << 20;

/// Records that share a compressed member are cheap only if they are picked in file order.
pub struct Picker {
    archive: Archive,
    limits: Limits,
    /// With the record that it has just read.
    reader: Option<(Reader, Position)>,
}

impl Picker {
    pub fn new(archive: Archive, limits: Limits) -> Self {
        Self {
            archive,
            limits,
            reader: None,
        }
    }

    /// Feeds `catch` until it has its record, or cannot get it any more.
    pub fn pick(&mut self, catch: &mut Catch) -> io::Result<()> {
        let wanted = catch.position.clone();
        let held = self
            .reader
            .take()
            .filter(|(_, last)| last.entry == wanted.entry);
        let is_in_member = held
            .as_ref()
            .is_some_and(|(_, last)| last.offset == wanted.offset && place(last) < place(&wanted));
        let mut reader = match (held, &self.archive.0) {
            (Some((reader, _)), _) => reader,
            (None, Container::File(part)) => Reader::new(part.stream(), self.limits),
            (None, Container::Zip(wacz)) => match wacz.part(wanted.entry.as_deref())? {
                Some(part) => Reader::new(part.stream(), self.limits),
                None => return Ok(()),
            },
        };
        if wanted.offset >= reader.stream().window().size() {
            return Ok(());
        }
        if !is_in_member {
            let end = wanted.offset + wanted.length.min(MAX_PLANNED_BYTES);
            reader.stream().window().plan(end);
            reader.restart(wanted.offset);
        }
        while !catch.is_full() && reader.boundary()?.is_none_or(|at| at <= wanted.offset) {
            reader.advance(catch)?;
        }
        self.reader = catch.found.is_some().then_some((reader, wanted));
        Ok(())
    }
}

fn place(position: &Position) -> (u64, u64) {
    (position.offset, position.inner_offset.unwrap_or(0))
}

/// A sink that keeps the record at one position.
pub struct Catch {
    pub position: Position,
    pub found: Option<OwnedRecord>,
    max_block_bytes: usize,
    is_past: bool,
}

impl Catch {
    pub fn new(position: Position, max_block_bytes: usize) -> Self {
        Self {
            position,
            found: None,
            max_block_bytes,
            is_past: false,
        }
    }
}

impl Sink for Catch {
    fn bytes_wanted(&self, _: &Record) -> usize {
        self.max_block_bytes
    }

    fn record(&mut self, record: &Record) {
        self.is_past = place(&record.position) >= place(&self.position);
        if place(&record.position) == place(&self.position) {
            self.found = Some(record.into());
        }
    }

    /// The build has reported them.
    fn problem(&mut self, _: Problem) {}

    fn is_full(&self) -> bool {
        self.is_past
    }
}
