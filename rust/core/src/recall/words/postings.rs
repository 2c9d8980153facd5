//! The rows that have one term, in order.
//!
//! They lie in chunks, so that rewriting one drawer moves a few postings, and not a common word's all.

use std::ops::Range;

use crate::error::Result;
use crate::memory;

const CHUNK: usize = 1024;

#[derive(Clone, Copy)]
pub struct Posting {
    pub row: u32,
    /// How often the row's content has the term.
    pub count: u32,
}

/// No chunk is empty.
#[derive(Default)]
pub struct Postings {
    chunks: Vec<Vec<Posting>>,
    len: usize,
}

impl Postings {
    pub fn len(&self) -> usize {
        self.len
    }

    /// The chunk in which a row is, or would be put. There must be a chunk.
    fn chunk_of(&self, row: u32) -> usize {
        self.chunks.partition_point(|chunk| chunk[0].row <= row).saturating_sub(1)
    }

    /// Counts the term once more for a row, and says whether that is the first time.
    #[inline]
    pub fn count(&mut self, row: u32) -> Result<bool> {
        let posting = Posting { row, count: 1 };
        let last = self.chunks.last_mut().and_then(|chunk| chunk.last_mut());
        match last {
            Some(last) if last.row == row => {
                last.count += 1;
                return Ok(false);
            }
            Some(last) if last.row > row => return self.count_within(posting),
            _ => {}
        }
        match self.chunks.last_mut().filter(|chunk| chunk.len() < CHUNK) {
            Some(chunk) => memory::push(chunk, posting)?,
            None => {
                // Most terms are rare, and never need a second chunk.
                self.chunks.try_reserve_exact(1 + self.chunks.len() / 2)?;
                self.chunks.push(memory::copy(&[posting])?);
            }
        }
        self.len += 1;
        Ok(true)
    }

    fn count_within(&mut self, posting: Posting) -> Result<bool> {
        let place = self.chunk_of(posting.row);
        self.chunks.try_reserve(1)?;
        let chunk = &mut self.chunks[place];
        let at = match chunk.binary_search_by_key(&posting.row, |other| other.row) {
            Ok(at) => {
                chunk[at].count += 1;
                return Ok(false);
            }
            Err(at) => at,
        };
        if chunk.len() == chunk.capacity() {
            chunk.try_reserve_exact(1 + chunk.len() / 8)?;
        }
        chunk.insert(at, posting);
        self.len += 1;
        if chunk.len() >= 2 * CHUNK {
            let second_half = memory::copy(&chunk[CHUNK..])?;
            chunk.truncate(CHUNK);
            chunk.shrink_to_fit();
            self.chunks.insert(place + 1, second_half);
        }
        Ok(true)
    }

    /// Removes a row that has the term.
    pub fn remove(&mut self, row: u32) {
        let place = self.chunk_of(row);
        let chunk = &mut self.chunks[place];
        chunk.remove(chunk.partition_point(|posting| posting.row < row));
        self.len -= 1;
        if chunk.is_empty() {
            self.chunks.remove(place);
        } else if chunk.len() < chunk.capacity() / 4 {
            chunk.shrink_to_fit();
        }
    }

    /// The postings of these rows, in pieces.
    pub fn within(&self, rows: Range<usize>) -> impl Iterator<Item = &[Posting]> {
        let count_before = |chunk: &[Posting], end: usize| match chunk {
            [first, ..] if first.row as usize >= end => 0,
            [.., last] if (last.row as usize) < end => chunk.len(),
            _ => chunk.partition_point(|posting| (posting.row as usize) < end),
        };
        self.chunks[self.chunk_of(rows.start as u32)..]
            .iter()
            .take_while(move |chunk| (chunk[0].row as usize) < rows.end)
            .map(move |chunk| {
                &chunk[count_before(chunk, rows.start)..count_before(chunk, rows.end)]
            })
    }
}

#[test]
fn postings_stay_in_order_as_rows_come_and_go() {
    let mut postings = Postings::default();
    let mut expected = std::collections::BTreeMap::new();
    for step in 0..30_000u32 {
        let row = if step < 1500 { 6 * step } else { step * 7919 % 9001 };
        if step % 4 == 3 && expected.remove(&row).is_some() {
            postings.remove(row);
        } else {
            assert_eq!(postings.count(row).unwrap(), !expected.contains_key(&row));
            *expected.entry(row).or_insert(0) += 1;
        }
    }
    assert_eq!(postings.len(), expected.len());
    for rows in [0..10_000, 17..18, 2500..7000, 9500..9600] {
        let found = postings.within(rows.start as usize..rows.end as usize).flatten();
        assert!(found.map(|posting| (&posting.row, &posting.count)).eq(expected.range(rows)));
    }
}
