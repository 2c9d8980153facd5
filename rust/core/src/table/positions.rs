//! The rows of a stream that something is kept for, once their batches are gone.

use crate::error::Result;
use crate::memory;
use crate::simd::prefetch_at;

/// How many searches ahead their memory is asked for.
const AHEAD: usize = 16;

/// Rising positions in a stream. What is kept for a row is at the same place in some other list.
#[derive(Default)]
pub struct Positions(Vec<usize>);

impl Positions {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds rising rows of the batch that starts at `start`.
    pub fn extend(&mut self, start: usize, rows: &[usize]) -> Result<()> {
        self.0.try_reserve(rows.len())?;
        self.0.extend(rows.iter().map(|row| start + row));
        debug_assert!(self.0.is_sorted());
        Ok(())
    }

    /// Where each of `wanted`, which are all in the list, stands in it.
    ///
    /// A binary search of millions would miss the cache at most of its steps. So the positions are
    /// cut into equal ranges that hold a few each, and only one range is searched.
    pub fn places(&self, mut wanted: impl Iterator<Item = usize>) -> Result<Vec<usize>> {
        let Some(&last) = self.0.last() else { return Ok(Vec::new()) };
        let shift = (4 * (last / self.0.len() + 1)).ilog2();
        let mut starts: Vec<usize> = memory::zeroed((last >> shift) + 2)?;
        self.0.iter().for_each(|position| starts[(position >> shift) + 1] += 1);
        for range in 1..starts.len() {
            starts[range] += starts[range - 1];
        }
        let mut places = memory::with_capacity(wanted.size_hint().0)?;
        wanted.try_for_each(|position| memory::push(&mut places, position))?;
        for at in 0..places.len() {
            if let Some(later) = places.get(at + 2 * AHEAD) {
                prefetch_at(&starts[later >> shift]);
                let soon = self.0.as_ptr().wrapping_add(starts[places[at + AHEAD] >> shift]);
                prefetch_at(soon);
                prefetch_at(soon.wrapping_byte_add(64));
            }
            let position = places[at];
            let start = starts[position >> shift];
            let end = starts[(position >> shift) + 1];
            places[at] = start + self.0[start..end].partition_point(|&other| other < position);
            debug_assert_eq!(self.0[places[at]], position);
        }
        Ok(places)
    }

    /// Keeps only `wanted`, and returns the places that they had, in order.
    pub fn retain(&mut self, wanted: impl Iterator<Item = usize>) -> Result<Vec<usize>> {
        let mut stays: Vec<bool> = memory::zeroed(self.len())?;
        let mut places = self.places(wanted)?;
        places.drain(..).for_each(|place| stays[place] = true);
        places.extend((0..stays.len()).filter(|&place| stays[place]));
        self.0 = memory::collect(places.iter().map(|&place| self.0[place]))?;
        Ok(places)
    }
}
