//! Each set's best rows. They are a plain list until there are `k`, and then a binary heap with the
//! worst on top.
//!
//! For a small `k` the heaps lie side by side in one list, where a visit takes one cache miss and no
//! allocation. For a large one each grows on its own, since most sets may be far smaller than `k`.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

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
    total_rows: AtomicUsize,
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
    /// How many rows these heaps have gained. That is added to `total_rows` when they are dropped.
    added: usize,
    total_rows: &'a AtomicUsize,
}

impl Drop for SomeHeaps<'_> {
    fn drop(&mut self) {
        self.total_rows.fetch_add(self.added, Relaxed);
    }
}

impl Heaps {
    pub fn new(k: usize) -> Self {
        let stride = if k <= LARGEST_SMALL_K { k } else { 0 };
        Self { k, stride, sets: Vec::new(), flat: Vec::new(), total_rows: AtomicUsize::new(0) }
    }

    pub fn len(&self) -> usize {
        self.sets.len()
    }

    /// How many rows all the sets hold.
    pub fn total_rows(&self) -> usize {
        self.total_rows.load(Relaxed)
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

    /// A set's rows, in no order.
    #[inline]
    pub fn rows(&self, set: usize) -> &[Candidate] {
        match self.stride {
            0 => &self.sets[set].own,
            stride => &self.flat[set * stride..][..self.sets[set].len],
        }
    }

    /// Ranges of `width` sets.
    pub fn ranges(&mut self, width: usize) -> impl Iterator<Item = SomeHeaps<'_>> {
        let Self { k, stride, ref total_rows, .. } = *self;
        let mut rest = &mut self.flat[..];
        self.sets.chunks_mut(width).map(move |sets| {
            let flat = rest.split_off_mut(..sets.len() * stride).unwrap_or_default();
            SomeHeaps { k, stride, sets, flat, added: 0, total_rows }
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
            0 if self.sets[soon].len < self.k => (self.sets[soon].own.as_ptr_range().end, 0),
            0 => (self.sets[soon].own.as_ptr(), self.k),
            stride => (self.flat.as_ptr().wrapping_add(later * stride), stride),
        };
        for line in 0..=(rows * size_of::<Candidate>()).div_ceil(64).min(MOST_LINES) {
            prefetch_at(start.wrapping_byte_add(64 * line));
        }
    }

    /// Records a row's position, and says whether it is the earliest that the set has had.
    #[inline]
    pub fn note_position(&mut self, set: usize, position: usize) -> bool {
        let first = &mut self.sets[set].first_position;
        *first = position.min(*first);
        *first == position
    }

    /// Makes room for `rows` more rows to be offered to a set.
    #[inline]
    pub fn reserve(&mut self, set: usize, rows: usize) -> Result<()> {
        let own = &mut self.sets[set].own;
        let most = self.k - own.len();
        if self.stride == 0 && own.capacity() - own.len() < rows.min(most) {
            let more = (3 * own.len()).max(rows).max(8);
            // A last small step would copy the rows once more, and leave a hole of their size.
            own.try_reserve_exact(if more >= most / 2 { most } else { more })?;
        }
        Ok(())
    }

    /// Keeps a row if it is among its set's best `k` so far, and says whether it is.
    #[inline]
    pub fn admit(&mut self, set: usize, candidate: Candidate) -> bool {
        let Set { len, own, .. } = &mut self.sets[set];
        if *len == self.k {
            let heap = self.heap(set);
            let is_better = heap.first().is_some_and(|worst| candidate > *worst);
            if is_better {
                sift_down(heap, 0, candidate);
            }
            return is_better;
        }
        match self.stride {
            0 => own.push(candidate),
            stride => self.flat[set * stride + *len] = candidate,
        }
        *len += 1;
        self.added += 1;
        if *len == self.k {
            let heap = self.heap(set);
            for place in (0..heap.len() / 2).rev() {
                sift_down(heap, place, heap[place]);
            }
        }
        true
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

/// Replaces the row at `place`, beneath which the heap is in order, and restores the order from there.
#[inline]
fn sift_down(heap: &mut [Candidate], mut place: usize, candidate: Candidate) {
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
        (0..200).for_each(|at| _ = all.admit(at % 2, row(at)));
        let thresholds = [0, 1, 2].map(|set| all.threshold(set));
        drop(all);
        for (set, threshold) in thresholds.into_iter().enumerate() {
            let mut expected = Vec::from_iter((0..200).filter(|at| at % 2 == set).map(row));
            expected.sort_by(|a, b| b.cmp(a));
            expected.truncate(k);
            let mut kept = heaps.rows(set).to_vec();
            assert_eq!(threshold, expected.last().copied().filter(|_| expected.len() == k));
            kept.sort_by(|a, b| b.cmp(a));
            assert_eq!(kept, expected);
        }
    }
}
