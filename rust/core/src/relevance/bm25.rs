//! One group's contents as an inverted index, scored by BM25 with that group's own statistics.

use hashbrown::{HashMap, HashSet};

use super::words::{term, words};
use crate::error::Result;
use crate::input::BLOCK;
use crate::memory;
use crate::scan::driver;

const K1: f32 = 1.2;
const B: f32 = 0.75;

/// In place of a length: a row that has never had content.
const NO_CONTENT: u32 = u32::MAX;
/// A row whose content is gone, but whose postings are still there.
const REMOVED: u32 = u32::MAX - 1;

/// A new word takes a few small allocations, which abort if they fail. So after every so many, the
/// process is checked for this much memory to spare.
const WORDS_PER_CHECK: usize = 64;
const SPARE_BYTES: usize = 1 << 22;

#[derive(Clone, Copy)]
struct Posting {
    row: u32,
    count: u32,
}

#[derive(Default)]
pub struct WordIndex {
    terms: HashMap<Box<str>, u32>,
    /// The term of each word as it was written, so that none is stemmed twice.
    spellings: HashMap<Box<str>, u32>,
    /// For each term, in order of row.
    postings: Vec<Vec<Posting>>,
    /// The words in each row.
    lengths: Vec<u32>,
    documents: usize,
    total_length: u64,
    has_removed: bool,
    bytes: usize,
}

impl WordIndex {
    pub fn bytes(&self) -> usize {
        self.bytes + 4 * self.lengths.len()
    }

    /// Whether [`set`](Self::set) would have to search every term for the row's old postings.
    pub fn has_had(&self, row: u32) -> bool {
        self.lengths.get(row as usize).is_some_and(|&length| length != NO_CONTENT)
    }

    pub fn remove(&mut self, row: u32) {
        if let Some(length) = self.lengths.get_mut(row as usize).filter(|length| **length < REMOVED)
        {
            self.documents -= 1;
            self.total_length -= u64::from(*length);
            self.has_removed = true;
            *length = REMOVED;
        }
    }

    pub fn set(&mut self, row: u32, content: &str) -> Result<()> {
        if self.has_had(row) {
            self.remove(row);
            for postings in &mut self.postings {
                if let Ok(at) = postings.binary_search_by_key(&row, |posting| posting.row) {
                    postings.remove(at);
                }
            }
        }
        let mut length = 0;
        for word in words(content) {
            length += 1;
            let number = self.number_of(word)?;
            let postings = &mut self.postings[number as usize];
            let at = match postings.last() {
                Some(last) if last.row > row => postings.partition_point(|other| other.row <= row),
                _ => postings.len(),
            };
            if at > 0 && postings[at - 1].row == row {
                postings[at - 1].count += 1;
            } else {
                postings.try_reserve(1)?;
                postings.insert(at, Posting { row, count: 1 });
                self.bytes += 3 * size_of::<Posting>() / 2;
            }
        }
        let rows = self.lengths.len().max(row as usize + 1);
        self.lengths.try_reserve(rows - self.lengths.len())?;
        self.lengths.resize(rows, NO_CONTENT);
        self.lengths[row as usize] = length;
        self.documents += 1;
        self.total_length += u64::from(length);
        Ok(())
    }

    fn number_of(&mut self, word: &str) -> Result<u32> {
        if let Some(&number) = self.spellings.get(word) {
            return Ok(number);
        }
        self.spellings.try_reserve(1)?;
        self.terms.try_reserve(1)?;
        self.postings.try_reserve(1)?;
        if self.spellings.len().is_multiple_of(WORDS_PER_CHECK) {
            memory::ensure(SPARE_BYTES)?;
        }
        let next = self.postings.len() as u32;
        let number = *self.terms.entry(term(word).into()).or_insert(next);
        if number == next {
            self.postings.push(Vec::new());
        }
        self.spellings.insert(word.into(), number);
        self.bytes += 2 * word.len() + 160;
        Ok(number)
    }

    /// The BM25 of each row up to the last that has content, which is 0 for a row that has none of
    /// the sorted, distinct `terms`. Empty if no row has any.
    pub(super) fn scores(&self, terms: &[String]) -> Result<Vec<f32>> {
        let known = terms.iter().filter_map(|term| self.terms.get(term.as_str()));
        let lists = known.map(|&number| &self.postings[number as usize][..]);
        let lists = Vec::from_iter(lists.map(|postings| (postings, self.idf(postings))));
        if lists.is_empty() {
            return Ok(Vec::new());
        }
        let per_word = K1 * B * (self.documents as f64 / self.total_length as f64) as f32;
        let mut scores = memory::zeroed(self.lengths.len())?;
        driver::fill(&mut scores, 8 * BLOCK, |(), rows, scores: &mut [f32]| {
            for &(postings, idf) in &lists {
                let first = postings.partition_point(|posting| (posting.row as usize) < rows.start);
                let within = postings[first..]
                    .iter()
                    .take_while(|posting| (posting.row as usize) < rows.end);
                for &Posting { row, count } in within {
                    let (length, count) = (self.lengths[row as usize], count as f32);
                    if length < REMOVED {
                        let saturation = K1 * (1.0 - B) + per_word * length as f32;
                        scores[row as usize - rows.start] +=
                            idf * (K1 + 1.0) * count / (count + saturation);
                    }
                }
            }
            Ok(())
        })?;
        Ok(scores)
    }

    fn idf(&self, postings: &[Posting]) -> f32 {
        let is_there = |posting: &&Posting| self.lengths[posting.row as usize] < REMOVED;
        let having = if self.has_removed {
            postings.iter().filter(is_there).count()
        } else {
            postings.len()
        };
        let (all, having) = (self.documents as f64, having as f64);
        ((all - having + 0.5) / (having + 0.5)).ln_1p() as f32
    }
}

/// A query's distinct terms. They are sorted, so that a score is summed in one order.
pub(super) fn query_terms(text: &str) -> Result<Vec<String>> {
    let mut spellings = HashSet::new();
    for word in words(text) {
        spellings.try_reserve(1)?;
        spellings.insert(word);
    }
    memory::ensure(spellings.iter().map(|word| 100 + 8 * word.len()).sum())?;
    let mut terms = Vec::from_iter(spellings.into_iter().map(term));
    terms.sort_unstable();
    terms.dedup();
    Ok(terms)
}
