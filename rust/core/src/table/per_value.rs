//! The best `k` rows for each distinct value.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::PoisonError;

use hashbrown::HashTable;

use super::value_sets::{Fingerprint, KeyColumns, NullPart, Shard, Sharded};
use super::{Scratch, Table};
use crate::error::Result;
use crate::input::Rows;
use crate::memory;
use crate::scan::threads::{self, lock};
use crate::scan::{Candidate, driver};

/// The rows that share a value: where the first is, and how many are among the winners.
#[derive(Clone, Copy)]
pub struct ValueSet {
    pub first_position: usize,
    pub winners: usize,
}

pub(super) struct PerValue {
    k: usize,
    min_score: f32,
    sets: Sharded<Sets>,
}

#[derive(Default)]
struct Sets {
    sets: HashTable<Set>,
    /// The values whose sets the current batch has changed.
    changed: Vec<Fingerprint>,
}

struct Set {
    value: Fingerprint,
    first_position: usize,
    /// The scores of the k-th best, kept here so that most rows never touch `best`.
    threshold: u64,
    is_changed: bool,
    best: BinaryHeap<Reverse<Candidate>>,
}

impl Shard for Sets {
    type Entry = Candidate;
}

impl Sets {
    /// A row that is left out comes as [`Candidate::absent`], since it still places its set.
    fn take_in(&mut self, entries: &[(Fingerprint, Candidate)], k: usize) -> Result<()> {
        // These look-ups wait for nothing, so their cache misses overlap. The second pass then
        // finds its sets in the cache.
        for (value, _) in entries {
            if let Some(set) = self.sets.find(value.hash(), |set| set.value == *value) {
                crate::simd::prefetch_at(set.best.as_slice().as_ptr());
            }
        }
        for &(value, candidate) in entries {
            let first_position = candidate.position();
            let set = match self.sets.find_mut(value.hash(), |set| set.value == value) {
                Some(set) => set,
                None => {
                    self.sets.try_reserve(1, |set| set.value.hash())?;
                    let set = Set {
                        value,
                        first_position,
                        threshold: 1,
                        is_changed: false,
                        best: BinaryHeap::new(),
                    };
                    self.sets.insert_unique(value.hash(), set, |set| set.value.hash()).into_mut()
                }
            };
            set.first_position = set.first_position.min(first_position);
            if candidate.scores() >= set.threshold && set.offer(candidate, k)? && !set.is_changed {
                set.is_changed = true;
                self.changed.try_reserve(1)?;
                self.changed.push(value);
            }
        }
        Ok(())
    }
}

impl Set {
    /// Says whether the candidate was kept.
    #[inline]
    fn offer(&mut self, candidate: Candidate, k: usize) -> Result<bool> {
        let len = self.best.len();
        if len < k {
            if len == self.best.capacity() {
                self.best.try_reserve_exact((k - len).min(if len == 0 { 1 } else { len + 6 }))?;
            }
            self.best.push(Reverse(candidate));
        } else {
            match self.best.peek_mut() {
                Some(mut worst) if candidate > worst.0 => worst.0 = candidate,
                _ => return Ok(false),
            }
        }
        if let Some(worst) = self.best.peek().filter(|_| self.best.len() == k) {
            self.threshold = worst.0.scores();
        }
        Ok(true)
    }
}

impl PerValue {
    pub fn new(k: usize, min_score: f32, rows: usize) -> Self {
        Self { k, min_score, sets: Sharded::new(rows) }
    }

    pub fn offer(&self, table: &Table, keys: &KeyColumns) -> Result<()> {
        let deliver = |sets: &mut Sets, entries: &[_]| sets.take_in(entries, self.k);
        let start = || (self.sets.outbox(), Default::default(), Scratch::default());
        let states = driver::visit(table.fields.len, start, |(outbox, values, scratch), run| {
            let values = keys.fingerprints(&Rows::Run(run.clone()), NullPart::IsAValue, values)?;
            let scored = table.score(Rows::Run(run.clone()), scratch)?;
            for (slot, &value) in values.iter().enumerate() {
                let candidate =
                    scored.candidate(slot).filter(|_| scored.scores[slot] >= self.min_score);
                let candidate =
                    candidate.unwrap_or(Candidate::absent(table.first_position + run.start + slot));
                self.sets.post(outbox, (value, candidate), &deliver)?;
            }
            Ok(())
        })?;
        states.into_iter().try_for_each(|(outbox, ..)| self.sets.flush(outbox, &deliver))
    }

    /// The winners from `position` on, among those that entered since this was last asked.
    pub fn new_winners(&self, position: usize) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        for shard in &self.sets.0 {
            let Sets { sets, changed } = &mut *lock(shard);
            for value in changed.drain(..) {
                if let Some(set) = sets.find_mut(value.hash(), |set| set.value == value) {
                    set.is_changed = false;
                    found.try_reserve(set.best.len())?;
                    found.extend(
                        set.best
                            .iter()
                            .map(|winner| winner.0.position())
                            .filter(|&at| at >= position),
                    );
                }
            }
        }
        Ok(found)
    }

    /// The positions of all winners so far, in no order.
    pub fn positions(&self) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        for shard in &self.sets.0 {
            for set in &lock(shard).sets {
                found.try_reserve(set.best.len())?;
                found.extend(set.best.iter().map(|winner| winner.0.position()));
            }
        }
        Ok(found)
    }

    /// The sets in order of first appearance, and their winners, each set's best first.
    pub fn finish(self) -> Result<(Vec<Candidate>, Vec<ValueSet>)> {
        let mut sets = Vec::new();
        for shard in self.sets.0 {
            let shard = shard.into_inner().unwrap_or_else(PoisonError::into_inner).sets;
            sets.try_reserve(shard.len())?;
            sets.extend(shard.into_iter().map(|set| (set.first_position, set.best.into_vec())));
        }
        let total = sets.iter().map(|(_, best)| best.len()).sum();
        threads::for_each(total, sets.chunks_mut(4096), |sets| {
            sets.iter_mut().for_each(|(_, best)| best.sort_unstable())
        });
        sets.sort_unstable_by_key(|(first_position, _)| *first_position);
        let (mut winners, mut described) =
            (memory::with_capacity(total)?, memory::with_capacity(sets.len())?);
        for (first_position, best) in &sets {
            described.push(ValueSet { first_position: *first_position, winners: best.len() });
            winners.extend(best.iter().map(|winner| winner.0));
        }
        Ok((winners, described))
    }
}
