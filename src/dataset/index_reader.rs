//! Reads a table's index a page at a time, and only the pages that a key can be in.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::Mutex;

use super::head::{damaged, unpack};
use super::index::{Bounds, Group, IndexRoot, Prefixes};
use super::{StoredTable, layout};
use crate::Result;
use crate::storage::Object;

const CACHED_PAGES: usize = 16;

#[derive(Clone, Debug)]
pub struct IndexReader {
    file: Object,
    pub root: Arc<IndexRoot>,
    /// The pages used last, by their offset.
    pages: Arc<Mutex<HashMap<u64, Arc<Vec<Group>>>>>,
}

impl IndexReader {
    pub fn new(dataset: &Object, table: &StoredTable) -> Result<Self> {
        let file = dataset.join(&layout::index(&table.id));
        let root = table
            .index
            .clone()
            .ok_or_else(|| damaged(&file, "the head does not list it"))?;
        Ok(Self {
            file,
            root: Arc::new(root),
            pages: Arc::default(),
        })
    }

    pub async fn all_groups(&self) -> Result<Vec<Group>> {
        self.groups(vec![String::new()]).try_collect().await
    }

    /// Those that may have a key that starts with one of `prefixes`.
    pub fn groups(&self, prefixes: Vec<String>) -> BoxStream<'static, Result<Group>> {
        let prefixes = Prefixes::new(prefixes);
        let is_wanted = move |bounds: &Bounds| bounds.may_hold(&prefixes);
        let pages: Vec<_> = self
            .root
            .pages
            .iter()
            .filter(|(bounds, _)| is_wanted(bounds))
            .cloned()
            .collect();
        let table = self.clone();
        let pages = stream::iter(pages).then(move |(_, range)| {
            let table = table.clone();
            async move { table.page(range).await }
        });
        let wanted = move |page: Arc<Vec<Group>>| {
            stream::iter(
                page.iter()
                    .filter(|group| is_wanted(&group.bounds))
                    .cloned()
                    .map(Ok)
                    .collect::<Vec<_>>(),
            )
        };
        pages.map_ok(wanted).try_flatten().boxed()
    }

    pub async fn page(&self, range: Range<u64>) -> Result<Arc<Vec<Group>>> {
        let mut pages = self.pages.lock().await;
        if let Some(page) = pages.get(&range.start) {
            return Ok(Arc::clone(page));
        }
        if pages.len() >= CACHED_PAGES {
            pages.clear();
        }
        let page = unpack(&self.file, &self.file.read_range(range.clone()).await?)?;
        Ok(Arc::clone(
            pages.entry(range.start).or_insert(Arc::new(page)),
        ))
    }
}
