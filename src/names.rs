//! A set of names that numbers them from 0 in order of arrival, in a size that is known beforehand.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Text lies in blocks, since one growing buffer would be held twice while it moves.
const BLOCK_BYTES: usize = 1 << 20;
/// A span and a slot of the table, at the moment when both grow.
const BYTES_PER_NAME: usize = 44;
/// Half of what the numbers can count, so a caller may check after adding a batch.
const MAX_NAMES: usize = 1 << 31;

#[derive(Default)]
pub struct Names {
    text: Text,
    numbers: HashTable<u32>,
    hasher: RandomState,
}

#[derive(Default)]
struct Text {
    blocks: Vec<String>,
    /// Block, start and end.
    spans: Vec<[u32; 3]>,
    bytes: usize,
}

impl Text {
    fn get(&self, number: u32) -> &str {
        let [block, start, end] = self.spans[number as usize].map(|part| part as usize);
        &self.blocks[block][start..end]
    }

    fn push(&mut self, name: &str) -> u32 {
        let is_full = |block: &String| block.len() + name.len() > BLOCK_BYTES;
        if self.blocks.last().is_none_or(is_full) {
            self.blocks.push(String::with_capacity(BLOCK_BYTES));
        }
        let last = self.blocks.len() - 1;
        let block = &mut self.blocks[last];
        let span = [last, block.len(), block.len() + name.len()];
        block.push_str(name);
        self.bytes += name.len();
        self.spans.push(span.map(|part| part as u32));
        self.spans.len() as u32 - 1
    }
}

impl Names {
    /// The most memory that so many names of this total length take; `None` if they are too many to number.
    pub fn bytes_for(count: usize, text_bytes: usize) -> Option<usize> {
        (count <= MAX_NAMES).then(|| BLOCK_BYTES + text_bytes + count * BYTES_PER_NAME)
    }

    pub fn bytes(&self) -> Option<usize> {
        Self::bytes_for(self.count() as usize, self.text.bytes)
    }

    /// Keeps the table's room.
    pub fn clear(&mut self) {
        self.numbers.clear();
        self.text = Text::default();
    }

    pub fn count(&self) -> u32 {
        self.text.spans.len() as u32
    }

    pub fn name(&self, number: u32) -> &str {
        self.text.get(number)
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        let is_it = |&number: &u32| self.name(number) == name;
        self.numbers
            .find(self.hasher.hash_one(name), is_it)
            .copied()
    }

    /// The name's number, which is new if the name is.
    pub fn add(&mut self, name: &str) -> u32 {
        self.number(name).unwrap_or_else(|| {
            let number = self.text.push(name);
            let hash = |&number: &u32| self.hasher.hash_one(self.text.get(number));
            self.numbers.insert_unique(hash(&number), number, hash);
            number
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_their_numbers_across_blocks() {
        let name = |number: u32| number.to_string().repeat(number as usize);
        let mut names = Names::default();
        for number in (0..1200).chain(0..1200) {
            assert_eq!(names.add(&name(number)), number);
            assert_eq!(names.name(number), name(number));
        }
        assert!(names.text.blocks.len() > 1);
        assert_eq!(names.number("absent"), None);
    }
}
