//! The number of each value's set.
//!
//! With many sets, nearly every look-up misses the cache. This is an open-addressed table whose
//! look-ups are asked for ahead of time, so that a block's misses overlap. `hashbrown` cannot do that.
//! A bucket is one cache line, and few values overflow theirs, so that line is nearly always enough.

use std::hash::{BuildHasher, RandomState};
use std::hint::select_unpredictable;

use crate::error::{Error, Result};
use crate::memory;
use crate::simd::prefetch_at;
use crate::table::value_sets::Fingerprint;

/// The number of a value that has not been seen, and the mark of an empty slot.
pub(super) const UNKNOWN: u32 = u32::MAX;
/// How many rows ahead a bucket is asked for.
const AHEAD: usize = 32;
/// A table with fewer buckets fits the cache, and can afford to be sparse.
const FEW_BUCKETS: usize = 1 << 12;
const SLOTS: usize = 3;

/// Its slots fill in order.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Bucket {
    values: [Fingerprint; SLOTS],
    numbers: [u32; SLOTS],
}

impl Bucket {
    const EMPTY: Self = Self { values: [Fingerprint::INVALID; SLOTS], numbers: [UNKNOWN; SLOTS] };

    /// The value's number, or [`UNKNOWN`]. It has no branch, as the slot cannot be predicted.
    #[inline(always)]
    fn number_of(&self, value: Fingerprint) -> u32 {
        let slots = self.values.into_iter().zip(self.numbers);
        slots.fold(UNKNOWN, |found, (there, number)| {
            select_unpredictable(there.bits() == value.bits(), number, found)
        })
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.numbers[SLOTS - 1] != UNKNOWN
    }

    fn push(&mut self, value: Fingerprint, number: u32) {
        let slot = self.numbers.iter().filter(|&&number| number != UNKNOWN).count();
        self.values[slot] = value;
        self.numbers[slot] = number;
    }
}

pub(super) struct SetNumbers {
    /// A power of two of them, and at least one for each value.
    buckets: Vec<Bucket>,
    len: usize,
    /// Random, so that no input can be made to collide.
    seeds: [u64; 2],
}

impl SetNumbers {
    pub fn new() -> Self {
        let random = RandomState::new();
        let seeds = [0, 1].map(|part| random.hash_one(part));
        Self { buckets: vec![Bucket::EMPTY; 8], len: 0, seeds }
    }

    /// Where the search for a value starts.
    #[inline(always)]
    fn home(&self, value: Fingerprint) -> usize {
        value.hash(self.seeds) as usize & (self.buckets.len() - 1)
    }

    /// The bucket that has the value, or else the first with room, and the value's number.
    #[inline(always)]
    fn find(&self, value: Fingerprint, mut place: usize) -> (usize, u32) {
        loop {
            let bucket = &self.buckets[place];
            let number = bucket.number_of(value);
            if number != UNKNOWN || !bucket.is_full() {
                return (place, number);
            }
            place = (place + 1) & (self.buckets.len() - 1);
        }
    }

    /// Writes each value's number, and shows it to `found` at once.
    #[inline(always)]
    pub fn get_all(&self, values: &[Fingerprint], out: &mut [u32], found: impl Fn(u32)) {
        for (out, &value) in out.iter_mut().zip(values) {
            *out = self.home(value) as u32;
        }
        let ask_for =
            |&place: &u32| prefetch_at(self.buckets.as_ptr().wrapping_add(place as usize));
        out.iter().take(AHEAD).for_each(ask_for);
        for (at, &value) in values.iter().enumerate() {
            if let Some(soon) = out.get(at + AHEAD) {
                ask_for(soon);
            }
            (_, out[at]) = self.find(value, out[at] as usize);
            found(out[at]);
        }
    }

    pub fn prefetch(&self, value: Fingerprint) {
        prefetch_at(&self.buckets[self.home(value)]);
    }

    /// A value's number. A new value gets the next number.
    #[inline]
    pub fn get_or_insert(&mut self, value: Fingerprint) -> Result<u32> {
        let buckets_each = if self.buckets.len() < FEW_BUCKETS { 2 } else { 1 };
        if buckets_each * self.len >= self.buckets.len() {
            self.grow()?;
        }
        let (place, mut number) = self.find(value, self.home(value));
        if number == UNKNOWN {
            number = self.len as u32;
            self.buckets[place].push(value, number);
            self.len += 1;
        }
        Ok(number)
    }

    #[cold]
    fn grow(&mut self) -> Result<()> {
        let size = 2 * self.buckets.len();
        u32::try_from(size).map_err(|_| Error::OutOfMemory)?;
        let larger = memory::collect(std::iter::repeat_n(Bucket::EMPTY, size))?;
        for bucket in std::mem::replace(&mut self.buckets, larger) {
            let slots = bucket.values.into_iter().zip(bucket.numbers);
            for (value, number) in slots.take_while(|&(_, number)| number != UNKNOWN) {
                let (place, _) = self.find(value, self.home(value));
                self.buckets[place].push(value, number);
            }
        }
        Ok(())
    }
}

#[test]
fn values_are_numbered_in_order_of_appearance_at_any_size() {
    use crate::input::Cell;

    for count in [0, 1, 100, 40_000] {
        let values = Vec::from_iter((0..=count).map(|at| Fingerprint::of(Cell::Int(at << 20))));
        let mut numbers = SetNumbers::new();
        for (number, &value) in (0..count as u32).zip(&values).chain((0..count as u32).zip(&values))
        {
            assert_eq!(numbers.get_or_insert(value).unwrap(), number);
        }
        let mut found = vec![0; values.len()];
        numbers.get_all(&values, &mut found, drop);
        assert_eq!(found, Vec::from_iter((0..count as u32).chain([UNKNOWN])));
    }
}
