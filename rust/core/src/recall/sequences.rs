//! Rows that share a name within a group, linked in order of creation and then of insertion. The
//! versions of a fact are one such sequence, and the drawers of an episode are another.

use std::hint::select_unpredictable;
use std::ops::Range;

use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use crate::error::Result;
use crate::memory;
use crate::simd::vectorized;

pub const NO_ROW: u32 = u32::MAX;
/// A row that belongs further back than this is placed by sorting all the rows again.
const MOST_STEPS_BACK: usize = 4096;

/// A fingerprint of a sequence's name. It takes less memory than the text, and cannot fail to be made.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NameHash([u64; 2]);

impl NameHash {
    pub fn of(name: &str) -> Self {
        Self(bytemuck::cast(xxh3_128(name.as_bytes())))
    }
}

/// A group's id, and a name within that group.
pub type SequenceKey = (i64, NameHash);

#[derive(Clone, Copy)]
struct Link {
    /// Its place in the list of sequences, or [`NO_ROW`] for a row that is in none.
    sequence: u32,
    previous: u32,
    next: u32,
}

const UNLINKED: Link = Link { sequence: NO_ROW, previous: NO_ROW, next: NO_ROW };

struct Sequence {
    key: SequenceKey,
    last: u32,
}

#[derive(Default)]
pub struct Sequences {
    /// One for each row, up to the last that is in a sequence.
    links: Vec<Link>,
    sequences: Vec<Sequence>,
    /// The places of the sequences that have rows.
    places: HashMap<SequenceKey, u32>,
    /// The places of those that have none any more, which new sequences take over.
    unused: Vec<u32>,
}

impl Sequences {
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.links[..])
            + size_of_val(&self.sequences[..])
            + self.places.allocation_size()
    }

    #[inline(always)]
    fn link(&self, row: u32) -> Link {
        // Whether a row is at an end of its sequence is hard to predict, so this has no branch.
        let row = row as usize;
        let Some(last) = self.links.len().checked_sub(1) else { return UNLINKED };
        *select_unpredictable(row <= last, &self.links[row.min(last)], &UNLINKED)
    }

    #[inline(always)]
    pub fn has(&self, row: u32) -> bool {
        self.link(row).sequence != NO_ROW
    }

    /// The row before this one in its sequence. [`NO_ROW`] stands for none, as argument and as result.
    #[inline(always)]
    pub fn previous(&self, row: u32) -> u32 {
        self.link(row).previous
    }

    #[inline(always)]
    pub fn next(&self, row: u32) -> u32 {
        self.link(row).next
    }

    /// How many rows away the furthest next or previous row of any of these rows is.
    pub fn longest_step(&self, rows: Range<usize>) -> usize {
        let links = self.links.get(rows.start..).unwrap_or_default().iter();
        let step = |row: u32, other: u32| if other == NO_ROW { 0 } else { row.abs_diff(other) };
        let longest =
            |(link, row): (&Link, u32)| step(row, link.previous).max(step(row, link.next));
        vectorized(
            #[inline(always)]
            || {
                links.zip(rows.start as u32..rows.end as u32).map(longest).fold(0, u32::max)
                    as usize
            },
        )
    }

    #[inline]
    pub fn key(&self, row: u32) -> Option<SequenceKey> {
        self.sequences.get(self.link(row).sequence as usize).map(|sequence| sequence.key)
    }

    pub fn remove(&mut self, row: u32) -> Result<()> {
        let Link { sequence, previous, next } = self.link(row);
        if sequence == NO_ROW {
            return Ok(());
        }
        self.links[row as usize] = UNLINKED;
        self.join(sequence, previous, next);
        if previous == NO_ROW && next == NO_ROW {
            self.places.remove(&self.sequences[sequence as usize].key);
            memory::push(&mut self.unused, sequence)?;
        }
        Ok(())
    }

    /// Puts rows that are in no sequence into theirs. `order` gives what any row is sorted by.
    pub fn insert(
        &mut self,
        rows: &[(u32, SequenceKey)],
        order: impl Fn(u32) -> (i64, i64),
    ) -> Result<()> {
        // Walking back from a sequence's end is quick for a few rows, and for rows that come in order.
        let mut steps_left = MOST_STEPS_BACK + self.links.len() + rows.len();
        for &(row, key) in rows {
            memory::reach(&mut self.links, row as usize, UNLINKED)?;
            let sequence = self.place_of(key)?;
            self.links[row as usize].sequence = sequence;
            let mut previous = self.sequences[sequence as usize].last;
            let mut next = NO_ROW;
            while steps_left > 0 && previous != NO_ROW && order(previous) > order(row) {
                next = previous;
                previous = self.previous(previous);
                steps_left -= 1;
            }
            self.join(sequence, previous, row);
            self.join(sequence, row, next);
        }
        if steps_left == 0 { self.sort(order) } else { Ok(()) }
    }

    fn place_of(&mut self, key: SequenceKey) -> Result<u32> {
        if let Some(&place) = self.places.get(&key) {
            return Ok(place);
        }
        self.places.try_reserve(1)?;
        self.sequences.try_reserve(1)?;
        let place = self.unused.pop().unwrap_or(self.sequences.len() as u32);
        let sequence = Sequence { key, last: NO_ROW };
        match self.sequences.get_mut(place as usize) {
            Some(unused) => *unused = sequence,
            None => self.sequences.push(sequence),
        }
        self.places.insert(key, place);
        Ok(place)
    }

    /// Makes two rows of a sequence neighbours. Either may be [`NO_ROW`], for an end.
    fn join(&mut self, sequence: u32, previous: u32, next: u32) {
        if let Some(link) = self.links.get_mut(previous as usize) {
            link.next = next;
        }
        match self.links.get_mut(next as usize) {
            Some(link) => link.previous = previous,
            None => self.sequences[sequence as usize].last = previous,
        }
    }

    /// Links every sequence again, in order.
    fn sort(&mut self, order: impl Fn(u32) -> (i64, i64)) -> Result<()> {
        let mut members = memory::with_capacity(self.links.len())?;
        let rows = (0..self.links.len() as u32).filter(|&row| self.has(row));
        members.extend(rows.map(|row| (self.link(row).sequence, order(row), row)));
        members.sort_unstable();
        for members in members.chunk_by(|a, b| a.0 == b.0) {
            let sequence = members[0].0;
            let mut previous = NO_ROW;
            for &(.., row) in members {
                self.join(sequence, previous, row);
                previous = row;
            }
            self.join(sequence, previous, NO_ROW);
        }
        Ok(())
    }
}

#[test]
fn rows_stay_linked_in_order_however_they_come_and_go() {
    let order = |row: u32| (i64::from(row) * 7919 % 1009, i64::from(row));
    let key = |row: u32| {
        (i64::from(row % 2), NameHash::of(if row.is_multiple_of(5) { "a" } else { "b" }))
    };
    let mut sequences = Sequences::default();
    // The large batch is out of order, and so is sorted.
    for rows in [0..10, 10..3000, 3000..3005] {
        sequences.insert(&Vec::from_iter(rows.clone().map(|row| (row, key(row)))), order).unwrap();
        rows.clone().filter(|row| row % 3 == 0).for_each(|row| sequences.remove(row).unwrap());
        let mut left = Vec::from_iter((0..rows.end).filter(|row| row % 3 != 0));
        left.sort_by_key(|&row| (key(row), order(row)));
        for members in left.chunk_by(|&a, &b| key(a) == key(b)) {
            for link in [&[NO_ROW], members, &[NO_ROW]].concat().windows(3) {
                assert_eq!(
                    [sequences.previous(link[1]), sequences.next(link[1])],
                    [link[0], link[2]]
                );
            }
        }
    }
    (0..3005).for_each(|row| sequences.remove(row).unwrap());
    assert!(sequences.is_empty());
}
