//! A remote object as a source of bytes: fetched in large ranges, ahead of the parser, each once.
//!
//! All bytes come from one version of the object, or the read fails.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use object_store::{GetOptions, GetResult, ObjectMeta};

use super::source::FINGERPRINT_BYTES;
use super::{Access, Object, Storage, network};
use crate::archive::ByteSource;
use crate::{Error, Result};

const BLOCK_BYTES: u64 = 8 << 20;
const BLOCKS_AHEAD: u64 = 2;

/// The error is text, since several workers may wait for the block that failed.
type Block = Shared<BoxFuture<'static, Result<Bytes, String>>>;

pub struct RemoteSource {
    version: Version,
    access: Access,
    size: u64,
    /// The ends serve the fingerprint and the format check, so a known input waits for no block.
    head: Bytes,
    tail: Bytes,
    /// By index; the one used last is at the back.
    blocks: Mutex<VecDeque<(u64, Block)>>,
    threads: usize,
    open_inputs: Arc<()>,
}

impl RemoteSource {
    /// `None` if the object cannot be read in ranges.
    pub async fn open(
        storage: &Storage,
        object: &Object,
        listed_size: Option<u64>,
        access: Access,
    ) -> Result<Option<Self>> {
        let version = Version {
            object: object.clone(),
            first_seen: Arc::default(),
        };
        let mut source = Self {
            version: version.clone(),
            access,
            size: 0,
            head: Bytes::new(),
            tail: Bytes::new(),
            blocks: Mutex::default(),
            threads: storage.threads,
            open_inputs: Arc::clone(&storage.open_inputs),
        };
        // An object that fits a block takes one request.
        let head_bytes = listed_size
            .filter(|&size| size <= BLOCK_BYTES)
            .unwrap_or(0)
            .max(FINGERPRINT_BYTES);
        let early_tail = listed_size
            .filter(|&size| size > head_bytes)
            .map(|size| source.start(size));
        let answer = match version.ask(0..head_bytes).await {
            Ok(answer) => answer,
            Err(error) if is_refused_range(&error) => return Ok(None),
            Err(error) => return Err(object.describe(error)),
        };
        let size = answer.meta.size;
        source.head = version.receive(answer).await?;
        source.tail = match early_tail.filter(|_| listed_size == Some(size)) {
            Some(tail) => tail.await?,
            None if size > head_bytes => source.start(size).await?,
            None => source.head.clone(),
        };
        source.size = size;
        Ok(Some(source))
    }

    /// Starts the fetch of the first blocks, and of the tail, which it gives.
    fn start(&mut self, size: u64) -> BoxFuture<'static, Result<Bytes>> {
        self.size = size;
        self.blocks = Mutex::default();
        let tail = network::spawn(self.version.clone().fetch(size - FINGERPRINT_BYTES..size));
        if self.access == Access::Whole {
            drop(self.block(0));
        }
        tail.boxed()
    }

    /// Starts the fetch of this block and of the next ones, unless that has been done.
    fn block(&self, index: u64) -> Block {
        let mut blocks = self.blocks.lock().expect("never poisoned");
        let end = (index + 1 + BLOCKS_AHEAD).min(self.size.div_ceil(BLOCK_BYTES));
        for wanted in index..end {
            let known = blocks.iter().position(|(held, _)| *held == wanted);
            let entry = known
                .and_then(|position| blocks.remove(position))
                .unwrap_or_else(|| {
                    let range = wanted * BLOCK_BYTES..self.size.min((wanted + 1) * BLOCK_BYTES);
                    let fetched = network::spawn(self.version.clone().fetch(range));
                    (
                        wanted,
                        fetched
                            .map(|bytes| bytes.map_err(|error| error.cause()))
                            .boxed()
                            .shared(),
                    )
                });
            blocks.push_back(entry);
        }
        let block = blocks[blocks.len() - (end - index) as usize].1.clone();
        // The open inputs share the threads, and those on one input stay within a block of each other.
        let inputs = Arc::strong_count(&self.open_inputs)
            .saturating_sub(1)
            .max(1);
        let capacity = BLOCKS_AHEAD as usize + 1 + self.threads.div_ceil(inputs).max(2);
        let surplus = blocks.len().saturating_sub(capacity);
        blocks.drain(..surplus);
        block
    }
}

/// An object as it was when the first answer about it came.
#[derive(Clone)]
struct Version {
    object: Object,
    first_seen: Arc<OnceLock<ObjectMeta>>,
}

impl Version {
    async fn fetch(self, range: Range<u64>) -> Result<Bytes> {
        match self.ask(range).await {
            Ok(answer) => self.receive(answer).await,
            Err(error) if is_refused_range(&error) => Err(self.changed()),
            Err(error) => Err(self.object.describe(error)),
        }
    }

    async fn ask(&self, range: Range<u64>) -> object_store::Result<GetResult> {
        let options = GetOptions::new().with_range(Some(range));
        self.object.store.get_opts(&self.object.path, options).await
    }

    async fn receive(&self, answer: GetResult) -> Result<Bytes> {
        self.check(&answer.meta)?;
        let expected = answer.range.end - answer.range.start;
        match answer.bytes().await {
            Ok(bytes) if bytes.len() as u64 == expected => Ok(bytes),
            Ok(_) => Err(Error::io(
                &self.object.location,
                io::Error::other("the server sent other bytes than it announced"),
            )),
            Err(error) => {
                // A cut body is not resumed from another version, and the error does not say so.
                if let Ok(now) = self.ask(0..1).await {
                    self.check(&now.meta)?;
                }
                Err(self.object.describe(error))
            }
        }
    }

    fn check(&self, meta: &ObjectMeta) -> Result<()> {
        let first = self.first_seen.get_or_init(|| meta.clone());
        let is_same = (meta.size, &meta.e_tag) == (first.size, &first.e_tag)
            && (meta.e_tag.is_some() || meta.last_modified == first.last_modified);
        is_same.ok_or_else(|| self.changed())
    }

    fn changed(&self) -> Error {
        Error::invalid(
            &self.object.location,
            "changed while it was being read; run the command again",
        )
    }
}

/// A server that ignores ranges answers 200; for an empty object, any answers 416. `object_store`
/// keeps the types of both errors private.
fn is_refused_range(error: &object_store::Error) -> bool {
    let text = error.to_string();
    [
        "Range request not supported",
        "non-partial response",
        "416 Range",
    ]
    .iter()
    .any(|sign| text.contains(sign))
}

impl ByteSource for RemoteSource {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        let end = offset + buffer.len() as u64;
        if end > self.size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let tail_start = self.size - self.tail.len() as u64;
        while !buffer.is_empty() {
            let (start, bytes) = if end <= self.head.len() as u64 {
                (0, self.head.clone())
            } else if offset >= tail_start {
                (tail_start, self.tail.clone())
            } else if self.access == Access::Sparse {
                let range = offset..end.min(offset + BLOCK_BYTES);
                let fetched =
                    futures::executor::block_on(network::spawn(self.version.clone().fetch(range)));
                (
                    offset,
                    fetched.map_err(|error| io::Error::other(error.cause()))?,
                )
            } else {
                let index = offset / BLOCK_BYTES;
                let block = futures::executor::block_on(self.block(index));
                (index * BLOCK_BYTES, block.map_err(io::Error::other)?)
            };
            let available = &bytes[(offset - start) as usize..];
            let (filled, rest) = buffer.split_at_mut(available.len().min(buffer.len()));
            filled.copy_from_slice(&available[..filled.len()]);
            offset += filled.len() as u64;
            buffer = rest;
        }
        Ok(())
    }
}
