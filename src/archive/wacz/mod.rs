//! A WACZ or any other zip file enters; the archives in it leave, to be read where they lie.
//!
//! An entry is opened only when the scan reaches it, so a remote file is fetched once, in order.

mod directory;
mod inflated;

use std::io;
use std::ops::Range;
use std::sync::Arc;

use self::directory::{Entry, LocalHeader, Method};
use self::inflated::Inflated;
use super::part::{OPENING_BYTES, Part, SEARCH_BYTES};
use super::source::read_range;
use super::{ByteSource, OpenError, Position, Problem, ProblemKind};

pub(super) fn is_zip(opening: &[u8]) -> bool {
    opening.starts_with(directory::LOCAL_MAGIC) || opening.starts_with(directory::END_MAGIC)
}

/// A zip file with at least one archive in it.
pub(super) struct Wacz {
    pub source: Arc<dyn ByteSource>,
    /// In file order.
    entries: Vec<Entry>,
    /// What is wrong with the file as a whole.
    pub flaw: Option<Problem>,
}

/// What an entry turned out to be.
pub(super) enum Content {
    Archive(Opened),
    Unreadable(Problem),
    /// An index, a manifest or the like.
    Other,
}

/// An archive in a zip file.
pub(super) struct Opened {
    pub part: Part,
    /// Its bytes in the zip file.
    stored: Range<u64>,
    inflated: Option<Arc<Inflated>>,
}

impl Wacz {
    pub fn open(source: Arc<dyn ByteSource>) -> Result<Self, OpenError> {
        let (entries, flaw) = directory::list(&source)?;
        let wacz = Self {
            source,
            entries,
            flaw,
        };
        let mut first_problem = None;
        for entry in &wacz.entries {
            match wacz.open_entry(entry)? {
                Content::Archive(_) => return Ok(wacz),
                Content::Unreadable(problem) => _ = first_problem.get_or_insert(problem),
                Content::Other => {}
            }
        }
        Err(match wacz.flaw.or(first_problem) {
            Some(problem) => OpenError::Unreadable(format!(
                "no archive in the zip file can be read: {}",
                problem.message
            )),
            None => OpenError::NoArchiveInZip,
        })
    }

    pub fn contents(&self) -> impl Iterator<Item = io::Result<Content>> {
        self.entries.iter().map(|entry| self.open_entry(entry))
    }

    /// The archive in the entry of this name.
    pub fn part(&self, name: Option<&str>) -> io::Result<Option<Part>> {
        let entry = self.entries.iter().find(|entry| Some(&*entry.name) == name);
        Ok(
            match entry.map(|entry| self.open_entry(entry)).transpose()? {
                Some(Content::Archive(opened)) => Some(opened.part),
                _ => None,
            },
        )
    }

    fn open_entry(&self, entry: &Entry) -> io::Result<Content> {
        // Content decides what is read. The name decides only whether a failure is a loss.
        let is_expected = is_named_as_archive(&entry.name);
        match self.open_archive(entry, if is_expected { SEARCH_BYTES } else { 0 }) {
            Ok(opened) => Ok(Content::Archive(opened)),
            Err(OpenError::Io(error)) => Err(error),
            Err(OpenError::Empty) => Ok(Content::Other),
            Err(_) if !is_expected => Ok(Content::Other),
            Err(cause) => {
                let position = Position {
                    entry: Some(entry.name.clone()),
                    length: entry.stored_bytes,
                    ..Position::default()
                };
                Ok(Content::Unreadable(
                    position.skipped(ProblemKind::UnreadableEntry, cause.to_string()),
                ))
            }
        }
    }

    fn open_archive(&self, entry: &Entry, search_bytes: usize) -> Result<Opened, OpenError> {
        let unreadable = |cause: &str| OpenError::Unreadable(cause.into());
        let header = LocalHeader::read(&*self.source, entry.header_start)?
            .ok_or_else(|| unreadable("the zip header is damaged"))?;
        let end = header
            .data_start
            .saturating_add(entry.stored_bytes)
            .min(entry.limit);
        let stored = header.data_start.min(end)..end;
        let slice = Arc::new(Slice {
            source: self.source.clone(),
            range: stored.clone(),
        });
        let inflated = match header.method {
            Method::Stored => None,
            Method::Deflated => Some(Arc::new(Inflated::new(slice.clone(), entry.content)?)),
            Method::Other => {
                return Err(unreadable(
                    "encrypted, or neither stored nor deflated; unzip the file first",
                ));
            }
        };
        let source: Arc<dyn ByteSource> = match &inflated {
            Some(inflated) => inflated.clone(),
            None => slice,
        };
        let opening = read_range(&*source, 0, OPENING_BYTES)?;
        let mut part = Part::open(source, &opening, search_bytes)?;
        part.entry = Some(entry.name.clone());
        Ok(Opened {
            part,
            stored,
            inflated,
        })
    }
}

fn is_named_as_archive(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let stem = name.trim_end_matches(".gz").trim_end_matches(".zst");
    // macOS adds a file of attributes under each name.
    !name.starts_with("__macosx/")
        && [".warc", ".arc", ".wat", ".wet"]
            .iter()
            .any(|suffix| stem.ends_with(suffix))
}

impl Opened {
    /// Roughly the offset in the zip file that matches `offset` in the entry.
    pub fn outer_offset(&self, offset: u64) -> u64 {
        let stored_bytes = u128::from(self.stored.end - self.stored.start);
        let share = stored_bytes * u128::from(offset) / u128::from(self.part.source.size().max(1));
        self.stored.start + share as u64
    }

    /// How many segments may be read at once.
    pub fn max_jobs(&self) -> usize {
        self.inflated
            .as_ref()
            .map_or(usize::MAX, |_| inflated::MAX_READERS)
    }

    /// What is wrong with the entry's own compression. This is cheap once it has been read.
    pub fn flaw(&self) -> io::Result<Option<Problem>> {
        let Some(inflated) = &self.inflated else {
            return Ok(None);
        };
        Ok(inflated.fault()?.map(|(offset, message)| {
            let position = Position {
                entry: self.part.entry.clone(),
                offset,
                ..Position::default()
            };
            position.flawed(ProblemKind::CorruptMember, message)
        }))
    }
}

/// A range of another source.
struct Slice {
    source: Arc<dyn ByteSource>,
    range: Range<u64>,
}

impl ByteSource for Slice {
    fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.source.read_at(self.range.start + offset, buffer)
    }
}
