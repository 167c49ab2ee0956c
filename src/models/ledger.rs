//! The identity rule: which inputs a dataset has already, and which ones a new file replaces.
//!
//! An input is known by its fingerprint. A known one at a new place is the same input; a new one
//! at a known place replaces the old, unless this command has seen the old one elsewhere.

use std::collections::{HashMap, HashSet};

use crate::dataset::{Checkpoint, DataFile, InputRecord, Place, Reading, Settings};
use crate::storage::{Fingerprint, Input};
use crate::tables::ArchiveTable;

pub struct Ledger {
    checkpoint: Checkpoint,
    settings: Settings,
    /// Whether inputs that an older reader read count as outdated.
    refresh: bool,
    /// What each known place holds.
    places: HashMap<String, Fingerprint>,
    /// Inputs that this command has met.
    met: HashSet<Fingerprint>,
    /// Inputs whose place has since held another.
    displaced: HashSet<Fingerprint>,
    /// Further places of inputs that are known or being read.
    pub mirrors: Vec<(Fingerprint, Place)>,
}

impl Ledger {
    pub fn new(
        checkpoint: Checkpoint,
        unfolded: Vec<InputRecord>,
        settings: Settings,
        refresh: bool,
    ) -> Self {
        let places = checkpoint.inputs.values().flat_map(|record| {
            record
                .places
                .iter()
                .map(|place| (place.name.clone(), record.fingerprint.clone()))
        });
        let places = places.collect();
        let mut ledger = Self {
            checkpoint,
            settings,
            refresh,
            places,
            met: HashSet::new(),
            displaced: HashSet::new(),
            mirrors: Vec::new(),
        };
        // A failure to read an input again stands only for as long as builds still meet it.
        let Self {
            checkpoint, places, ..
        } = &mut ledger;
        checkpoint
            .failures
            .retain(|place, _| !places.contains_key(place));
        for record in unfolded {
            // With other settings it still says that its input belongs here, and so is read again.
            if ledger.is_current(&record)
                || !ledger.checkpoint.inputs.contains_key(&record.fingerprint)
            {
                ledger.add(record);
            }
        }
        ledger
    }

    fn is_current(&self, record: &InputRecord) -> bool {
        self.settings.would_give(&record.reading)
            && !(self.refresh && record.reading.is_of_older_reader())
    }

    /// Whether `record` has all the rows that reading its input would give.
    fn is_complete(&self, record: &InputRecord) -> bool {
        self.is_current(record) && !record.is_subset
    }

    /// Inputs that were read with other settings or, under `refresh`, by an older reader.
    pub fn outdated(&self) -> impl Iterator<Item = &InputRecord> {
        self.checkpoint
            .inputs
            .values()
            .filter(|record| !self.is_current(record) && !record.is_subset)
    }

    /// An input stays in its crawl. A new one joins the crawl asked for, else that of the one it replaces.
    pub fn crawl_for(
        &self,
        fingerprint: &str,
        place: &Place,
        asked: Option<&str>,
    ) -> Option<String> {
        let crawl_of = |record: Option<&InputRecord>| Some(record?.crawl.clone());
        crawl_of(self.checkpoint.inputs.get(fingerprint))
            .or(asked.map(Into::into))
            .or(crawl_of(self.record_at(&place.name)))
    }

    /// The files that an input can keep, and the tables that it has yet to write. One that lacks
    /// only an extra keeps its other rows, and so all that was derived from them.
    pub fn work_left(
        &self,
        fingerprint: &str,
        place: &Place,
        reading: &Reading,
    ) -> (Vec<DataFile>, Vec<ArchiveTable>) {
        let is_sound = |record: &&InputRecord| {
            let mut extended = record.reading.clone();
            extended.extras.extend(&reading.extras);
            record.reading != *reading
                && extended == *reading
                && !(record.is_trimmed || record.is_subset || record.was_rewritten_at(place))
        };
        let Some(record) = self.checkpoint.inputs.get(fingerprint).filter(is_sound) else {
            return (Vec::new(), reading.tables().collect());
        };
        // An extra can meet problems of its own.
        let is_missing = |table: &ArchiveTable| {
            *table == ArchiveTable::Problems || !record.reading.gives(*table)
        };
        (
            record.files.clone(),
            reading.tables().filter(is_missing).collect(),
        )
    }

    /// An input stays an archive or page views. A new one is what the command is about.
    pub fn reading_for(&self, fingerprint: &str, place: &Place, wants_views: bool) -> Reading {
        let known = self
            .checkpoint
            .inputs
            .get(fingerprint)
            .or(self.record_at(&place.name));
        self.settings
            .reading_of(known.map_or(wants_views, |record| record.reading.project.is_some()))
    }

    pub fn is_current_at(&self, place: &str) -> bool {
        self.record_at(place)
            .is_some_and(|record| self.is_current(record))
    }

    fn record_at(&self, place: &str) -> Option<&InputRecord> {
        self.checkpoint.inputs.get(self.places.get(place)?)
    }

    /// Whether the listing alone shows that `input` is done.
    pub fn is_done(&mut self, input: &Input) -> bool {
        let place = Place::of(input);
        let done = self.record_at(&place.name).filter(|record| {
            // Over HTTP there is no listing: only a damaged file is worth a request, as it may be whole by now.
            let is_same = input
                .size
                .map_or(record.rows(ArchiveTable::Problems) == 0, |size| {
                    size == record.size
                });
            is_same && self.is_complete(record) && record.places.contains(&place)
        });
        let Some(fingerprint) = done.map(|record| record.fingerprint.clone()) else {
            return false;
        };
        self.met.insert(fingerprint);
        self.checkpoint.failures.remove(&place.name);
        true
    }

    /// Whether the caller is the one to read this input.
    pub fn claim(&mut self, fingerprint: &str, place: &Place) -> bool {
        let is_first = self.met.insert(fingerprint.into());
        let is_current = self
            .checkpoint
            .inputs
            .get(fingerprint)
            .is_some_and(|record| {
                let is_rewritten = record.was_rewritten_at(place);
                // A download resumed into a file of full size keeps its fingerprint, as may an edited edge list.
                let may_differ = record.rows(ArchiveTable::Problems) > 0
                    || record.rows(ArchiveTable::Pages) == 0;
                // A log is read only if it is whole, and the end of a gzip file is a checksum of all of it.
                let is_sealed = record.reading.project.is_some() && place.name.ends_with(".gz");
                self.is_complete(record) && !(is_rewritten && may_differ && !is_sealed)
            });
        let must_read = is_first && !is_current;
        if !must_read {
            self.mirrors.push((fingerprint.into(), place.clone()));
        }
        must_read
    }

    pub fn add(&mut self, mut record: InputRecord) {
        let places = std::mem::take(&mut record.places);
        let fingerprint = record.fingerprint.clone();
        record.places = self
            .checkpoint
            .inputs
            .remove(&fingerprint)
            .map(|old| old.places)
            .unwrap_or_default();
        self.checkpoint.inputs.insert(fingerprint.clone(), record);
        places
            .into_iter()
            .for_each(|place| self.settle(&fingerprint, place));
    }

    fn settle(&mut self, fingerprint: &str, place: Place) {
        if !self.checkpoint.inputs.contains_key(fingerprint) {
            return;
        }
        self.checkpoint.failures.remove(&place.name);
        if let Some(former) = self.places.insert(place.name.clone(), fingerprint.into()) {
            if let Some(record) = self.checkpoint.inputs.get_mut(&former) {
                record.places.retain(|known| known.name != place.name);
            }
            if former != fingerprint {
                self.displaced.insert(former);
            }
        }
        self.checkpoint
            .inputs
            .entry(fingerprint.into())
            .and_modify(|record| record.places.push(place));
    }

    pub fn into_checkpoint(mut self) -> Checkpoint {
        for (fingerprint, place) in std::mem::take(&mut self.mirrors) {
            self.settle(&fingerprint, place);
            self.met.insert(fingerprint);
        }
        for replaced in self.displaced.difference(&self.met) {
            self.checkpoint.inputs.remove(replaced);
        }
        self.checkpoint
    }
}
