//! Serves a scan's many small reads from blocks that were asked for before it got there.
//!
//! DataFusion fetches a footer and then one row group after another, each when it is needed. Here a
//! read also starts the next blocks of its file, and the footers and first blocks of the next files.
//! The objects must never change. A fixed number of blocks is held, however many scans run.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, TryFutureExt};
use object_store::path::Path;
use object_store::{Error, GetOptions, ObjectMeta, ObjectStore, Result};

use super::unshare;
use crate::storage::network;

const BLOCK_BYTES: u64 = 2 << 20;
const BLOCKS_AHEAD: u64 = 4;
const FILES_AHEAD: usize = 8;
/// What DataFusion reads from the end of a file in the hope of getting the footer.
const FOOTER_BYTES: u64 = 512 << 10;
/// A block that waits this long was probably fetched for a scan that ended or passed it over.
const STALE_AFTER: Duration = Duration::from_secs(3);

type Block = Shared<BoxFuture<'static, Result<(Bytes, ObjectMeta), Arc<Error>>>>;

pub struct ReadAhead {
    store: Arc<dyn ObjectStore>,
    max_blocks: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The one used last is at the back.
    blocks: VecDeque<Held>,
    announced: HashMap<Path, Announced>,
}

struct Held {
    path: Path,
    index: u64,
    block: Block,
    /// `None` once it has been read.
    waits_since: Option<Instant>,
}

impl Held {
    fn is_awaited(&self) -> bool {
        self.waits_since
            .is_some_and(|since| since.elapsed() < STALE_AFTER)
    }
}

struct Announced {
    size: u64,
    next: Option<Path>,
    is_begun: bool,
}

impl ReadAhead {
    pub fn new(store: Arc<dyn ObjectStore>, threads: usize) -> Self {
        Self {
            store,
            max_blocks: 8 + 8 * threads,
            state: Mutex::default(),
        }
    }

    pub fn announce(&self, files: Vec<(Path, u64)>) {
        let (mut state, mut next) = (self.state(), None);
        for (path, size) in files.into_iter().rev() {
            let next = next.replace(path.clone());
            state.announced.insert(
                path,
                Announced {
                    size,
                    next,
                    is_begun: false,
                },
            );
        }
    }

    pub async fn read(&self, path: &Path, range: Range<u64>) -> Result<(Bytes, ObjectMeta)> {
        let first = range.start / BLOCK_BYTES;
        let last = first.max(range.end.saturating_sub(1) / BLOCK_BYTES);
        let (mut bytes, mut index) = (Vec::new(), first);
        loop {
            let block = self.take_block(path, index);
            let size = self.state().announced.get(path).map(|file| file.size);
            size.inspect(|&size| self.look_ahead(path, index, &range, size));
            let (content, meta) = block.await.map_err(|error| {
                self.state().blocks.retain(|held| held.path != *path);
                unshare(error)
            })?;
            // On an executor nothing is announced, and the first answer tells the size.
            if size.is_none() {
                self.look_ahead(path, index, &range, meta.size);
            }
            let start = index * BLOCK_BYTES;
            let within = |offset: u64| offset.saturating_sub(start).min(BLOCK_BYTES) as usize;
            let part = content
                .get(within(range.start)..within(range.end))
                .ok_or_else(|| Error::Generic {
                    store: "S3",
                    source: format!("{path} ends before byte {}", range.end).into(),
                })?;
            // A copy, since a slice would keep the whole block alive beyond the bound.
            bytes.extend_from_slice(part);
            if index == last {
                return Ok((bytes.into(), meta));
            }
            index += 1;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("never poisoned")
    }

    fn take_block(&self, path: &Path, index: u64) -> Block {
        let mut state = self.state();
        let known = state
            .position(path, index)
            .and_then(|position| state.blocks.remove(position));
        let block = known.map_or_else(|| self.fetch(path, index), |held| held.block);
        self.hold(
            &mut state,
            Held {
                path: path.clone(),
                index,
                block: block.clone(),
                waits_since: None,
            },
        );
        block
    }

    fn look_ahead(&self, path: &Path, index: u64, range: &Range<u64>, size: u64) {
        let mut state = self.state();
        // Statistics may rule out a whole file, so a footer alone is no reason to fetch rows.
        let is_footer = range.end == size;
        let end = size.div_ceil(BLOCK_BYTES).min(index + 1 + BLOCKS_AHEAD);
        let mut wanted: Vec<_> = (index + 1..end)
            .map(|index| (path.clone(), index))
            .collect();
        let wants_rows = !is_footer && end * BLOCK_BYTES >= size;
        for (path, size) in state.files_after(path) {
            let footer =
                size.saturating_sub(FOOTER_BYTES) / BLOCK_BYTES..size.div_ceil(BLOCK_BYTES);
            let rows = 0..footer.start.min(if wants_rows { 2 } else { 0 });
            wanted.extend(footer.chain(rows).map(|index| (path.clone(), index)));
        }
        for (path, index) in wanted {
            if state.position(&path, index).is_some() {
                continue;
            }
            // The rest is kept for the blocks that are being read.
            if state.blocks.iter().filter(|held| held.is_awaited()).count()
                >= self.max_blocks / 4 * 3
            {
                break;
            }
            let block = self.fetch(&path, index);
            self.hold(
                &mut state,
                Held {
                    path,
                    index,
                    block,
                    waits_since: Some(Instant::now()),
                },
            );
        }
    }

    fn hold(&self, state: &mut State, block: Held) {
        if state.blocks.len() >= self.max_blocks {
            let spare = state.blocks.iter().position(|held| !held.is_awaited());
            state.blocks.remove(spare.unwrap_or(0));
        }
        state.blocks.push_back(block);
    }

    fn fetch(&self, path: &Path, index: u64) -> Block {
        let (store, path) = (Arc::clone(&self.store), path.clone());
        let fetch = async move {
            let range = index * BLOCK_BYTES..(index + 1) * BLOCK_BYTES;
            let answer = store
                .get_opts(&path, GetOptions::new().with_range(Some(range)))
                .await?;
            let meta = answer.meta.clone();
            Ok::<_, Error>((answer.bytes().await?, meta))
        };
        network::spawn(fetch).map_err(Arc::new).boxed().shared()
    }
}

impl State {
    fn position(&self, path: &Path, index: u64) -> Option<usize> {
        self.blocks
            .iter()
            .rposition(|held| held.index == index && held.path == *path)
    }

    /// The files that the threads will take next: one large one, or several small ones.
    fn files_after(&mut self, path: &Path) -> Vec<(Path, u64)> {
        let Some(file) = self.announced.get_mut(path) else {
            return Vec::new();
        };
        file.is_begun = true;
        let following = std::iter::successors(self.announced.get_key_value(path), |(_, file)| {
            self.announced.get_key_value(file.next.as_ref()?)
        });
        let mut room = BLOCKS_AHEAD * BLOCK_BYTES;
        following
            .take(self.blocks.len() + FILES_AHEAD)
            .filter(|(_, file)| !file.is_begun)
            .take(FILES_AHEAD)
            .map_while(|(path, file)| {
                let has_room = room > 0;
                room = room.saturating_sub(file.size);
                has_room.then(|| (path.clone(), file.size))
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use object_store::ObjectStoreExt;
    use object_store::memory::InMemory;

    use super::*;

    const BLOCK: usize = BLOCK_BYTES as usize;

    async fn with_files(files: &[(&str, &[u8])]) -> ReadAhead {
        let store = InMemory::new();
        for &(name, content) in files {
            store
                .put(&name.into(), content.to_vec().into())
                .await
                .unwrap();
        }
        ReadAhead::new(Arc::new(store), 1)
    }

    #[tokio::test]
    async fn any_range_is_served_exactly_from_a_bounded_number_of_blocks() {
        let pattern: Vec<u8> = (0..251).collect();
        let content = pattern.repeat(20 * BLOCK / 251);
        let (reader, path) = (with_files(&[("a", &content)]).await, Path::from("a"));
        for range in [
            5..9,
            BLOCK..BLOCK,
            BLOCK - 1..2 * BLOCK,
            7..content.len(),
            0..BLOCK + 1,
        ] {
            let (bytes, _) = reader
                .read(&path, range.start as u64..range.end as u64)
                .await
                .unwrap();
            assert!(bytes == content[range]);
            assert!(reader.state().blocks.len() <= reader.max_blocks);
        }
        assert!(
            reader
                .read(&path, 0..content.len() as u64 + 1)
                .await
                .is_err()
        );
        let absent = reader.read(&"b".into(), 0..1).await;
        std::assert_matches!(absent, Err(Error::NotFound { .. }));
    }

    #[tokio::test]
    async fn footers_lead_to_footers_and_rows_to_rows() {
        let (content, size) = (vec![0; 4 * BLOCK], 4 * BLOCK_BYTES);
        let reader = with_files(&[("a", &content), ("b", &content)]).await;
        reader.announce(vec![("a".into(), size), ("b".into(), size)]);
        let held = || {
            let state = reader.state();
            let mut names: Vec<_> = state
                .blocks
                .iter()
                .map(|held| format!("{}{}", held.path, held.index))
                .collect();
            names.sort();
            names.join(" ")
        };
        reader
            .read(&"a".into(), size - FOOTER_BYTES..size)
            .await
            .unwrap();
        assert_eq!(held(), "a3 b3");
        reader.read(&"a".into(), 4..100).await.unwrap();
        assert_eq!(held(), "a0 a1 a2 a3 b0 b1 b3");
    }
}
