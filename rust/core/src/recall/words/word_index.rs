//! One tenant's contents as an inverted index. A content that is removed leaves nothing behind in it.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

use super::folding::term_of;
use super::postings::{Posting, Postings};
use super::terms::{WORK_PER_BYTE, each_piece};
use crate::error::Result;
use crate::memory;

/// In place of a length: a row that has no content.
pub(super) const NO_CONTENT: u32 = u32::MAX;
/// Roughly what a term and a posting take, with their spare room and their entries elsewhere.
const TERM_BYTES: usize = 160;
const POSTING_BYTES: usize = 3 * size_of::<Posting>() / 2 + size_of::<u32>();

#[derive(Default)]
struct Term {
    text: String,
    postings: Postings,
}

#[derive(Default)]
pub struct WordIndex {
    terms: Vec<Term>,
    /// The places of the terms that some row has, by their text.
    places: HashTable<u32>,
    hasher: DefaultHashBuilder,
    /// The places of the terms that no row has any more, which new terms take over.
    unused: Vec<u32>,
    /// For each row up to the last that has had content: its number of terms, and the distinct ones.
    pub(super) lengths: Vec<u32>,
    terms_of_rows: Vec<Box<[u32]>>,
    /// How many rows have content, and the sum of their lengths.
    pub(super) documents: usize,
    pub(super) total_length: u64,
    term_bytes: usize,
}

/// Adds contents to an index. While it lives no term is freed, so it can remember each piece's term,
/// and fold and stem none twice.
pub struct WordWriter<'a> {
    index: &'a mut WordIndex,
    known_pieces: HashMap<Box<str>, Option<u32>>,
    terms_of_row: Vec<u32>,
}

impl WordIndex {
    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        self.term_bytes + 36 * self.lengths.len()
    }

    pub(super) fn postings(&self, term: &str) -> Option<&Postings> {
        self.place_of(term).map(|place| &self.terms[place as usize].postings)
    }

    fn place_of(&self, term: &str) -> Option<u32> {
        self.places
            .find(self.hasher.hash_one(term), |&place| self.terms[place as usize].text == term)
            .copied()
    }

    /// Takes out a row's content, if it has any.
    pub fn remove(&mut self, row: u32) -> Result<()> {
        let Some(length) =
            self.lengths.get_mut(row as usize).filter(|length| **length != NO_CONTENT)
        else {
            return Ok(());
        };
        self.documents -= 1;
        self.total_length -= u64::from(std::mem::replace(length, NO_CONTENT));
        for place in std::mem::take(&mut self.terms_of_rows[row as usize]) {
            let term = &mut self.terms[place as usize];
            term.postings.remove(row);
            self.term_bytes -= POSTING_BYTES;
            if term.postings.len() == 0 {
                let text = std::mem::take(term).text;
                if let Ok(entry) =
                    self.places.find_entry(self.hasher.hash_one(&*text), |&other| other == place)
                {
                    entry.remove();
                }
                self.term_bytes -= TERM_BYTES + text.len();
                memory::push(&mut self.unused, place)?;
            }
        }
        Ok(())
    }

    pub fn writer(&mut self) -> WordWriter<'_> {
        WordWriter { index: self, known_pieces: HashMap::new(), terms_of_row: Vec::new() }
    }

    /// The place of a term, which is added if it is new.
    fn intern(&mut self, text: String) -> Result<u32> {
        if let Some(place) = self.place_of(&text) {
            return Ok(place);
        }
        let Self { terms, places, hasher, unused, .. } = self;
        places.try_reserve(1, |&place| hasher.hash_one(&*terms[place as usize].text))?;
        let place = unused.pop().unwrap_or(terms.len() as u32);
        if place as usize == terms.len() {
            memory::push(terms, Term::default())?;
        }
        self.term_bytes += TERM_BYTES + text.len();
        let hash = hasher.hash_one(&*text);
        terms[place as usize].text = text;
        places.insert_unique(hash, place, |&place| hasher.hash_one(&*terms[place as usize].text));
        Ok(place)
    }
}

impl WordWriter<'_> {
    /// Gives content to a row that has none. After an error, the index must not be used again.
    pub fn insert(&mut self, row: u32, content: &str) -> Result<()> {
        let Self { index, known_pieces, terms_of_row } = self;
        // The smallest allocations are the likeliest to find memory used up, so postings count too.
        memory::spend(content.len() * if content.is_ascii() { 4 } else { WORK_PER_BYTE })?;
        let mut length = 0;
        terms_of_row.clear();
        each_piece(content, |piece| {
            let place = match known_pieces.get(piece) {
                Some(&place) => place,
                None => {
                    memory::spend(TERM_BYTES + WORK_PER_BYTE * piece.len())?;
                    let term = Some(term_of(piece)).filter(|term| !term.is_empty());
                    let place = term.map(|term| index.intern(term)).transpose()?;
                    known_pieces.try_reserve(1)?;
                    known_pieces.insert(memory::copy_text(piece)?.into(), place);
                    place
                }
            };
            let Some(place) = place else { return Ok(()) };
            length += 1;
            if index.terms[place as usize].postings.count(row)? {
                memory::push(terms_of_row, place)?;
            }
            Ok(())
        })?;
        memory::reach(&mut index.lengths, row as usize, NO_CONTENT)?;
        memory::reach(&mut index.terms_of_rows, row as usize, Box::default())?;
        index.lengths[row as usize] = length;
        index.terms_of_rows[row as usize] = memory::copy(terms_of_row)?.into();
        index.term_bytes += POSTING_BYTES * terms_of_row.len();
        index.documents += 1;
        index.total_length += u64::from(length);
        Ok(())
    }
}

#[test]
fn rewriting_every_content_frees_the_old_terms() {
    let mut index = WordIndex::default();
    let mut sizes = Vec::new();
    for round in 0..4 {
        (0..50).for_each(|row| index.remove(row).unwrap());
        let mut writer = index.writer();
        (0..50).for_each(|row| writer.insert(row, &format!("tea tea w{round}x{row}")).unwrap());
        sizes.push((index.bytes(), index.terms.len(), index.documents, index.total_length));
    }
    assert!(sizes.iter().all(|&size| size == (sizes[0].0, 51, 50, 150)));
    assert!(index.postings("w2x7").is_none());
    assert_eq!(index.postings("w3x7").map(Postings::len), Some(1));
}
