//! Reads one archive on many threads, with the result of reading it on one.
//!
//! The file is cut into segments. A worker guesses where the first record of its segment starts,
//! and reads from there to the first boundary at or past the segment's end. Its work counts only if
//! its predecessor ended exactly where it began; otherwise the segment is read again from the true
//! offset. So an archive inside a payload can mislead a guess, but never the result.

use std::collections::VecDeque;
use std::io;
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use super::open::Container;
use super::part::Part;
use super::reader::Reader;
use super::wacz::{Content, Wacz};
use super::{Archive, Sink};
use crate::limits::Limits;

const SEGMENT_BYTES: u64 = 2 << 20;
/// The first segment is read alone and is small, since a query with LIMIT may need no more.
const FIRST_SEGMENT_BYTES: u64 = 128 << 10;

impl Archive {
    /// Reads every record into sinks, and gives them to `emit` in file order, each with the number
    /// of the file's bytes done so far.
    ///
    /// The work runs on rayon's global pool, while this call blocks: do not make it from that pool.
    /// `emit` may block too. Work runs ahead of it by one segment for each thread.
    pub fn scan<S: Sink>(
        &self,
        limits: Limits,
        new_sink: impl Fn() -> S + Send + Sync + 'static,
        emit: impl FnMut(S, u64) -> ControlFlow<()>,
    ) -> io::Result<()> {
        self.scan_in_segments(SEGMENT_BYTES, limits, new_sink, emit)
    }

    pub(super) fn scan_in_segments<S: Sink>(
        &self,
        segment_bytes: u64,
        limits: Limits,
        new_sink: impl Fn() -> S + Send + Sync + 'static,
        mut emit: impl FnMut(S, u64) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let plan = Plan {
            segment_bytes,
            limits,
            new_sink: Arc::new(new_sink),
        };
        match &self.0 {
            Container::File(part) => plan.scan_part(part, usize::MAX, &mut emit).map(drop),
            Container::Zip(wacz) => plan.scan_zip(wacz, &mut emit),
        }
    }
}

/// What all parts of one scan have in common.
struct Plan<S> {
    segment_bytes: u64,
    limits: Limits,
    new_sink: Arc<dyn Fn() -> S + Send + Sync>,
}

type Emit<'a, S> = &'a mut dyn FnMut(S, u64) -> ControlFlow<()>;

impl<S: Sink> Plan<S> {
    fn scan_zip(&self, wacz: &Wacz, emit: Emit<S>) -> io::Result<()> {
        let mut problems = Vec::new();
        for content in wacz.contents() {
            match content? {
                Content::Archive(entry) => {
                    let mut emit = |sink, done| emit(sink, entry.outer_offset(done));
                    if self
                        .scan_part(&entry.part, entry.max_jobs(), &mut emit)?
                        .is_break()
                    {
                        return Ok(());
                    }
                    problems.extend(entry.flaw()?);
                }
                Content::Unreadable(problem) => problems.push(problem),
                Content::Other => {}
            }
        }
        let mut sink = (self.new_sink)();
        for problem in problems.into_iter().chain(wacz.flaw.clone()) {
            sink.problem(problem);
        }
        _ = emit(sink, wacz.source.size());
        Ok(())
    }

    fn scan_part(
        &self,
        part: &Part,
        max_jobs: usize,
        emit: Emit<S>,
    ) -> io::Result<ControlFlow<()>> {
        let mut workers = Workers {
            part,
            plan: self,
            idle: Vec::new(),
        };
        let (size, segment_bytes) = (part.source.size(), self.segment_bytes);
        let mut queue = VecDeque::new();
        let (mut offset, mut planned, mut done) = (0, 0, 0);
        while offset < size {
            queue.retain(|job: &Job<S>| job.until > offset);
            let (jobs, bytes) = match offset {
                0 => (1, segment_bytes.min(FIRST_SEGMENT_BYTES)),
                _ => (
                    max_jobs.min(rayon::current_num_threads() + 1),
                    segment_bytes,
                ),
            };
            planned = planned.max(offset);
            while queue.len() < jobs && planned < size {
                let start = if planned == offset {
                    Start::At(offset)
                } else {
                    Start::GuessFrom(planned)
                };
                planned = size.min(planned + bytes);
                queue.push_back(workers.start(start, planned));
            }
            let job = queue.pop_front().expect("a segment ends beyond the offset");
            let until = job.until;
            let mut stretch = job.wait()?;
            if stretch.start != Some(offset) {
                workers.idle.push(stretch.reader);
                stretch = workers.start(Start::At(offset), until).wait()?;
            }
            offset = loop {
                let Stretch {
                    reader, sink, end, ..
                } = stretch;
                done = end.unwrap_or_else(|| reader.progress()).max(done);
                let next = match end {
                    Some(end) => {
                        workers.idle.push(reader);
                        ControlFlow::Break(end)
                    }
                    None => ControlFlow::Continue(workers.spawn(reader, Start::InPlace, until)),
                };
                if emit(sink, done).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                match next {
                    ControlFlow::Break(end) => break end,
                    ControlFlow::Continue(job) => stretch = job.wait()?,
                }
            };
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// How a job's reader finds its first record.
enum Start {
    At(u64),
    GuessFrom(u64),
    /// It goes on from where its last sink filled up.
    InPlace,
}

/// What a job read.
struct Stretch<S> {
    reader: Reader,
    sink: S,
    /// The offset at which it began, unless it went on in place or found nowhere to begin.
    start: Option<u64>,
    /// The boundary that it reached; `None` if the sink filled up first.
    end: Option<u64>,
}

struct Workers<'a, S> {
    part: &'a Part,
    plan: &'a Plan<S>,
    /// Readers whose buffers are ready for another segment.
    idle: Vec<Reader>,
}

impl<S: Sink> Workers<'_, S> {
    fn start(&mut self, start: Start, until: u64) -> Job<S> {
        let new_reader = || Reader::new(self.part.stream(), self.plan.limits);
        let reader = self.idle.pop().unwrap_or_else(new_reader);
        self.spawn(reader, start, until)
    }

    fn spawn(&self, reader: Reader, start: Start, until: u64) -> Job<S> {
        let (sender, result) = mpsc::channel();
        let job = Job {
            until,
            result,
            is_abandoned: Arc::default(),
        };
        let (new_sink, is_abandoned) = (self.plan.new_sink.clone(), job.is_abandoned.clone());
        rayon::spawn_fifo(move || {
            if !is_abandoned.load(Ordering::Relaxed) {
                // A panic in a rayon job would abort the process; the scan's caller gets it instead.
                let work = || read_stretch(reader, new_sink(), start, until, &is_abandoned);
                sender
                    .send(panic::catch_unwind(AssertUnwindSafe(work)))
                    .ok();
            }
        });
        job
    }
}

fn read_stretch<S: Sink>(
    mut reader: Reader,
    mut sink: S,
    start: Start,
    until: u64,
    is_abandoned: &AtomicBool,
) -> io::Result<Stretch<S>> {
    let start = match start {
        Start::At(offset) => {
            reader.stream().window().plan(until);
            Some(offset)
        }
        Start::GuessFrom(offset) => match reader.stream().guess_start(offset..until)? {
            None => {
                return Ok(Stretch {
                    reader,
                    sink,
                    start: None,
                    end: None,
                });
            }
            guess => guess,
        },
        Start::InPlace => None,
    };
    if let Some(offset) = start {
        reader.restart(offset);
    }
    let end = loop {
        reader.advance(&mut sink)?;
        let end = reader.boundary()?.filter(|offset| *offset >= until);
        if end.is_some() || sink.is_full() || is_abandoned.load(Ordering::Relaxed) {
            break end;
        }
    };
    Ok(Stretch {
        reader,
        sink,
        start,
        end,
    })
}

/// A stretch being read. Dropping it stops the work after the current record.
struct Job<S> {
    until: u64,
    result: mpsc::Receiver<thread::Result<io::Result<Stretch<S>>>>,
    is_abandoned: Arc<AtomicBool>,
}

impl<S> Job<S> {
    fn wait(self) -> io::Result<Stretch<S>> {
        let result = self.result.recv().map_err(io::Error::other)?;
        result.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}

impl<S> Drop for Job<S> {
    fn drop(&mut self) {
        self.is_abandoned.store(true, Ordering::Relaxed);
    }
}
