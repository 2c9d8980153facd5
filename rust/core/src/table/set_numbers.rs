//! The number of each value's set.
//!
//! With many sets, nearly every look-up misses the cache. This is an open-addressed table whose
//! look-ups are asked for ahead of time, so that a block's misses overlap. `hashbrown` cannot do that.

use std::hash::{BuildHasher, RandomState};

use super::value_sets::Fingerprint;
use crate::error::{Error, Result};
use crate::memory;
use crate::simd::prefetch_at;

/// The number of a value that has not been seen, and the mark of an empty slot.
pub(super) const UNKNOWN: u32 = u32::MAX;
/// How many rows ahead a slot is asked for.
const AHEAD: usize = 24;
/// A table with fewer slots fits the cache, and can afford to be sparse.
const FEW_SLOTS: usize = 1 << 13;

/// None straddles two cache lines.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Slot {
    value: Fingerprint,
    number: u32,
}

const EMPTY: Slot = Slot { value: Fingerprint::INVALID, number: UNKNOWN };

pub(super) struct SetNumbers {
    /// A power of two of them, at most half full.
    slots: Vec<Slot>,
    len: usize,
    /// Random, so that no input can be made to collide.
    seeds: [u64; 2],
}

impl SetNumbers {
    pub fn new() -> Self {
        let random = RandomState::new();
        Self { slots: vec![EMPTY; 16], len: 0, seeds: [0, 1].map(|part| random.hash_one(part)) }
    }

    /// Where the search for a value starts.
    #[inline(always)]
    fn home(&self, value: Fingerprint) -> usize {
        value.hash(self.seeds) as usize & (self.slots.len() - 1)
    }

    /// The slot that has the value, or else the empty one that would.
    #[inline(always)]
    fn find(&self, value: Fingerprint, mut place: usize) -> usize {
        while self.slots[place].value != value && self.slots[place].number != UNKNOWN {
            place = (place + 1) & (self.slots.len() - 1);
        }
        place
    }

    /// Writes each value's number.
    pub fn get_all(&self, values: &[Fingerprint], out: &mut [u32]) {
        for (out, &value) in out.iter_mut().zip(values) {
            *out = self.home(value) as u32;
        }
        for (at, &value) in values.iter().enumerate() {
            if let Some(&soon) = out.get(at + AHEAD) {
                prefetch_at(self.slots.as_ptr().wrapping_add(soon as usize));
            }
            out[at] = self.slots[self.find(value, out[at] as usize)].number;
        }
    }

    pub fn prefetch(&self, value: Fingerprint) {
        prefetch_at(&self.slots[self.home(value)]);
    }

    /// A value's number. A new one gets the next.
    #[inline]
    pub fn get_or_insert(&mut self, value: Fingerprint) -> Result<u32> {
        let slots_each = if self.slots.len() < FEW_SLOTS { 8 } else { 2 };
        if slots_each * self.len >= self.slots.len() {
            self.grow()?;
        }
        let place = self.find(value, self.home(value));
        if self.slots[place].number == UNKNOWN {
            self.slots[place] = Slot { value, number: self.len as u32 };
            self.len += 1;
        }
        Ok(self.slots[place].number)
    }

    #[cold]
    fn grow(&mut self) -> Result<()> {
        let size = 2 * self.slots.len();
        u32::try_from(size - 1).map_err(|_| Error::OutOfMemory)?;
        let old =
            std::mem::replace(&mut self.slots, memory::collect(std::iter::repeat_n(EMPTY, size))?);
        for slot in old.into_iter().filter(|slot| slot.number != UNKNOWN) {
            let place = self.find(slot.value, self.home(slot.value));
            self.slots[place] = slot;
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
        numbers.get_all(&values, &mut found);
        assert_eq!(found, Vec::from_iter((0..count as u32).chain([UNKNOWN])));
    }
}
