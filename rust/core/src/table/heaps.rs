//! Each set's best rows, as a binary heap with the worst on top.
//!
//! For a small `k` the heaps lie side by side in one list, where a visit takes one cache miss and no
//! allocation. For a large one each grows on its own, since most sets may be far smaller than `k`.

use crate::error::Result;
use crate::memory;
use crate::scan::Candidate;
use crate::simd::{prefetch_at, prefetch_item};

const LARGEST_SMALL_K: usize = 12;
/// A visit reads little of a heap beyond this many cache lines.
const MOST_LINES: usize = 8;

pub(super) struct Heaps {
    k: usize,
    /// The places that each set has in `flat`: `k`, or none.
    stride: usize,
    sets: Vec<Set>,
    flat: Vec<Candidate>,
}

struct Set {
    first_position: usize,
    len: usize,
    own: Vec<Candidate>,
}

/// The heaps of a range of sets, numbered from 0, for one thread to fill.
pub(super) struct SomeHeaps<'a> {
    k: usize,
    stride: usize,
    sets: &'a mut [Set],
    flat: &'a mut [Candidate],
}

impl Heaps {
    pub fn new(k: usize) -> Self {
        let stride = if k <= LARGEST_SMALL_K { k } else { 0 };
        Self { k, stride, sets: Vec::new(), flat: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.sets.len()
    }

    /// Adds a set with no rows.
    pub fn push(&mut self) -> Result<()> {
        self.flat.try_reserve(self.stride)?;
        self.flat.resize(self.flat.len() + self.stride, Candidate::default());
        memory::push(&mut self.sets, Set { first_position: usize::MAX, len: 0, own: Vec::new() })
    }

    pub fn first_position(&self, set: usize) -> usize {
        self.sets[set].first_position
    }

    /// In no order.
    #[inline]
    pub fn rows(&self, set: usize) -> &[Candidate] {
        match self.stride {
            0 => &self.sets[set].own,
            stride => &self.flat[set * stride..][..self.sets[set].len],
        }
    }

    /// Ranges of `width` sets.
    pub fn ranges(&mut self, width: usize) -> impl Iterator<Item = SomeHeaps<'_>> {
        let (k, stride, mut rest) = (self.k, self.stride, &mut self.flat[..]);
        self.sets.chunks_mut(width).map(move |sets| {
            let flat = rest.split_off_mut(..sets.len() * stride).unwrap_or_default();
            SomeHeaps { k, stride, sets, flat }
        })
    }
}

impl SomeHeaps<'_> {
    /// Asks for the set that is to be visited `later`, and for the rows of the one due `soon`, whose
    /// address may only be known once the set itself has arrived.
    #[inline(always)]
    pub fn prefetch(&self, soon: usize, later: usize) {
        prefetch_item(&self.sets[later]);
        let (start, rows) = match self.stride {
            0 => (self.sets[soon].own.as_ptr(), self.sets[soon].own.capacity()),
            stride => (self.flat.as_ptr().wrapping_add(later * stride), stride),
        };
        for line in 0..=(rows * size_of::<Candidate>()).div_ceil(64).min(MOST_LINES) {
            prefetch_at(start.wrapping_byte_add(64 * line));
        }
    }

    /// Whether the position comes before all that the set has had.
    #[inline]
    pub fn note_position(&mut self, set: usize, position: usize) -> bool {
        let first = &mut self.sets[set].first_position;
        *first = position.min(*first);
        *first == position
    }

    /// Whether the row is among its set's best `k` so far.
    #[inline]
    pub fn admit(&mut self, set: usize, candidate: Candidate) -> Result<bool> {
        let Set { len, own, .. } = &mut self.sets[set];
        if *len == self.k {
            let heap = self.heap(set);
            let is_better = heap.first().is_some_and(|worst| candidate > *worst);
            if is_better {
                sift_down(heap, candidate);
            }
            return Ok(is_better);
        }
        if self.stride == 0 {
            if *len == own.capacity() {
                own.try_reserve_exact((3 * *len).max(8).min(self.k - *len))?;
            }
            own.push(candidate);
        }
        *len += 1;
        sift_up(self.heap(set), candidate);
        Ok(true)
    }

    /// The worst row of a set that has `k`.
    #[inline]
    pub fn threshold(&mut self, set: usize) -> Option<Candidate> {
        let k = self.k;
        let heap = self.heap(set);
        heap.first().copied().filter(|_| heap.len() == k)
    }

    #[inline]
    fn heap(&mut self, set: usize) -> &mut [Candidate] {
        let Set { len, own, .. } = &mut self.sets[set];
        if self.stride == 0 { own } else { &mut self.flat[set * self.stride..][..*len] }
    }
}

/// Puts a row into a heap whose last place is free.
#[inline]
fn sift_up(heap: &mut [Candidate], candidate: Candidate) {
    let mut place = heap.len() - 1;
    while place > 0 && candidate < heap[(place - 1) / 2] {
        heap[place] = heap[(place - 1) / 2];
        place = (place - 1) / 2;
    }
    heap[place] = candidate;
}

/// Puts a row into a heap in the place of its worst.
#[inline]
fn sift_down(heap: &mut [Candidate], candidate: Candidate) {
    let mut place = 0;
    while let Some(left) = heap.get(2 * place + 1) {
        let right = heap.get(2 * place + 2).unwrap_or(left);
        // An index, since a branch here is mispredicted half of the time.
        let worse = 2 * place + 1 + usize::from(right < left);
        if heap[worse] > candidate {
            break;
        }
        heap[place] = heap[worse];
        place = worse;
    }
    heap[place] = candidate;
}

#[test]
fn each_heap_keeps_the_head_of_a_full_sort() {
    for k in [0, 1, 5, LARGEST_SMALL_K, LARGEST_SMALL_K + 1, 40, usize::MAX] {
        let row = |at: usize| Candidate::new((at * 7919 % 31) as f32, 0.0, 0, at);
        let mut heaps = Heaps::new(k);
        (0..3).for_each(|_| heaps.push().unwrap());
        let mut all = heaps.ranges(3).next().unwrap();
        (0..200).for_each(|at| _ = all.admit(at % 2, row(at)).unwrap());
        for set in 0..3 {
            let mut expected = Vec::from_iter((0..200).filter(|at| at % 2 == set).map(row));
            expected.sort_by(|a, b| b.cmp(a));
            expected.truncate(k);
            let mut kept = heaps.rows(set).to_vec();
            assert_eq!(kept.first(), expected.last());
            kept.sort_by(|a, b| b.cmp(a));
            assert_eq!(kept, expected);
        }
    }
}
