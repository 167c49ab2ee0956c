//! `page_words`: a row for each distinct word of a capture.

use std::borrow::Cow;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int32Array, RecordBatch, StringViewBuilder, UInt32Array};
use foldhash::{HashMap, HashMapExt};

use super::columns;
use crate::html;

#[derive(Default)]
pub struct WordsBuilder {
    page_rows: Vec<u32>,
    words: StringViewBuilder,
    counts: Vec<i32>,
    totals: Vec<i32>,
}

impl WordsBuilder {
    /// In the order in which they first occur.
    pub fn push(&mut self, page_row: usize, text: &str) {
        // Done at once, this spares most words a copy of their own.
        let text = &text.to_ascii_lowercase();
        let (mut rows, mut total) = (
            HashMap::<Cow<str>, usize>::with_capacity((text.len() / 12).min(4096)),
            0,
        );
        html::words(text, |word| {
            if let Some(&row) = rows.get(&*word) {
                self.counts[row] += 1;
            } else {
                self.words.append_value(&word);
                rows.insert(word, self.counts.len());
                self.counts.push(1);
            }
            total += 1;
        });
        self.page_rows.resize(self.counts.len(), page_row as u32);
        self.totals.resize(self.counts.len(), total);
    }

    pub fn bytes(&self) -> usize {
        const ROW_BYTES: usize = 96;
        self.counts.len() * ROW_BYTES
    }

    pub fn finish(mut self, pages: &RecordBatch) -> Words {
        let page_rows = UInt32Array::from(self.page_rows);
        let of_page = |name| columns::taken(pages, name, &page_rows);
        let columns: [(&str, ArrayRef); 6] = [
            of_page("page_id"),
            of_page("url"),
            ("word", Arc::new(self.words.finish())),
            ("count", Arc::new(Int32Array::from(self.counts))),
            ("page_length", Arc::new(Int32Array::from(self.totals))),
            of_page("crawl"),
        ];
        Words {
            rows: columns::named_batch(columns, page_rows.len()),
            page_rows,
        }
    }
}

/// The words of a batch of pages.
pub struct Words {
    pub rows: RecordBatch,
    /// For each row, that of its page.
    pub page_rows: UInt32Array,
}

impl Default for Words {
    fn default() -> Self {
        WordsBuilder::default().finish(&super::ArchiveTable::Pages.empty())
    }
}
