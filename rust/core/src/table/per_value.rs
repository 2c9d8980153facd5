//! The best `k` rows for each distinct value.
//!
//! A heap for each value would miss the cache at every row. So rows that reach their set's threshold
//! go on the end of one list for each shard. When that has doubled it is sorted by set, each set is
//! truncated to `k`, and the thresholds rise.

use std::sync::PoisonError;

use hashbrown::HashTable;

use super::value_sets::{Fingerprint, KeyColumns, NullPart, Shard, Sharded};
use super::{Scratch, Table};
use crate::error::Result;
use crate::input::Rows;
use crate::memory;
use crate::scan::threads::{self, lock};
use crate::scan::{Candidate, driver};
use crate::simd::prefetch_at;

/// A shorter list is not worth truncating.
const FEW_ROWS: usize = 512;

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
    /// The rows that may be winners, each with the number of its set.
    kept: Vec<(usize, Candidate)>,
    /// How many the last truncation left.
    winners: usize,
    /// How many of them [`PerValue::newcomers`] has been through.
    listed: usize,
}

struct Set {
    value: Fingerprint,
    number: usize,
    first_position: usize,
    /// The scores of its k-th best at the last truncation.
    threshold: u64,
}

impl Shard for Sets {
    type Entry = Candidate;

    fn values(&self) -> usize {
        self.sets.len()
    }
}

impl Sets {
    /// A row that is left out comes too, as an absent candidate, since it still places its set.
    fn take_in(&mut self, entries: &[(Fingerprint, Candidate)], k: usize) -> Result<()> {
        self.sets.try_reserve(entries.len(), |set| set.value.hash())?;
        if self.kept.capacity() - self.kept.len() < entries.len() {
            self.kept.try_reserve_exact(self.kept.len() / 4 + entries.len())?;
        }
        for (value, _) in entries {
            // Taking the first set with a like hash means that nothing waits to read it.
            if let Some(set) = self.sets.find(value.hash(), |_| true).map(std::ptr::from_ref) {
                prefetch_at(set);
                prefetch_at(set.wrapping_add(1).wrapping_byte_sub(1));
            }
        }
        for &(value, candidate) in entries {
            let (number, first_position) = (self.sets.len(), candidate.position());
            let entry =
                self.sets.entry(value.hash(), |set| set.value == value, |set| set.value.hash());
            let set =
                entry.or_insert(Set { value, number, first_position, threshold: 1 }).into_mut();
            set.first_position = set.first_position.min(first_position);
            // Pushed and then taken back, as a branch here would often be mispredicted.
            self.kept.push((set.number, candidate));
            self.kept.truncate(self.kept.len() - usize::from(candidate.scores() < set.threshold));
        }
        let is_long = self.kept.len() > self.winners + self.winners.max(self.sets.len()) + FEW_ROWS;
        if is_long { self.truncate(k).map(drop) } else { Ok(()) }
    }

    /// Leaves each set's best `k`, in order of set. Returns where each set's rows end.
    fn truncate(&mut self, k: usize) -> Result<Vec<usize>> {
        let (mut ends, mut thresholds) =
            (memory::with_capacity(self.sets.len())?, memory::with_capacity(self.sets.len())?);
        let mut sorted = memory::with_capacity(self.kept.len())?;
        ends.resize(self.sets.len(), 0);
        sorted.resize(self.kept.len(), Candidate::default());
        self.kept.iter().for_each(|&(set, _)| ends[set] += 1);
        ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for (set, candidate) in self.kept.drain(..) {
            sorted[ends[set]] = candidate;
            ends[set] += 1;
        }
        let mut start = 0;
        for (set, end) in ends.iter_mut().enumerate() {
            let rows = &mut sorted[std::mem::replace(&mut start, *end)..*end];
            let best = best_of(rows, k);
            thresholds.push(best.last().filter(|_| best.len() == k).map_or(1, Candidate::scores));
            self.kept.extend(best.iter().map(|&winner| (set, winner)));
            *end = self.kept.len();
        }
        self.sets.iter_mut().for_each(|set| set.threshold = thresholds[set.number]);
        (self.winners, self.listed) = (self.kept.len(), 0);
        Ok(ends)
    }
}

/// The best `k` of some rows, best first.
#[inline]
fn best_of(rows: &mut [Candidate], k: usize) -> &[Candidate] {
    const FEW: usize = 32;
    let len = rows.len();
    if len > FEW {
        if len > k {
            rows.select_nth_unstable_by(k, |a, b| b.cmp(a));
        }
        rows[..k.min(len)].sort_unstable_by(|a, b| b.cmp(a));
        return &rows[..k.min(len)];
    }
    // Counting the better rows gives each its place with no branches, unless some scores tie.
    let (mut scores, mut places, mut taken) = ([0; FEW], [0; FEW], 0u64);
    scores.iter_mut().zip(&*rows).for_each(|(scores, row)| *scores = row.scores());
    for (place, own) in places.iter_mut().zip(&scores[..len]) {
        *place = scores[..len].iter().filter(|other| *other > own).count();
        taken |= 1 << *place;
    }
    if taken.count_ones() as usize == len {
        let mut given = [Candidate::default(); FEW];
        given[..len].copy_from_slice(rows);
        places.iter().zip(&given[..len]).for_each(|(&place, &row)| rows[place] = row);
    } else {
        rows.sort_unstable_by(|a, b| b.cmp(a));
    }
    &rows[..k.min(len)]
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
            let scored = table.score(Rows::Run(run), scratch)?;
            for (slot, &value) in values.iter().enumerate() {
                let candidate = scored.candidate_or_absent(slot, self.min_score);
                self.sets.post(outbox, (value, candidate), &deliver)?;
            }
            Ok(())
        })?;
        states.into_iter().try_for_each(|(outbox, ..)| self.sets.flush(outbox, &deliver))
    }

    /// The rows that may have become winners since this was last asked, among others.
    pub fn newcomers(&self) -> Result<Vec<usize>> {
        self.positions_from(|sets| std::mem::replace(&mut sets.listed, sets.kept.len()))
    }

    /// The positions of all rows that may still be winners, in no order.
    pub fn positions(&self) -> Result<Vec<usize>> {
        self.positions_from(|_| 0)
    }

    fn positions_from(&self, start: impl Fn(&mut Sets) -> usize) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        for shard in &self.sets.0 {
            let sets = &mut *lock(shard);
            let start = start(sets);
            found.try_reserve(sets.kept.len() - start)?;
            found.extend(sets.kept[start..].iter().map(|(_, row)| row.position()));
        }
        Ok(found)
    }

    /// The sets in order of first appearance, and their winners, each set's best first.
    pub fn finish(self) -> Result<(Vec<Candidate>, Vec<ValueSet>)> {
        let shards = self
            .sets
            .0
            .into_iter()
            .map(|shard| shard.into_inner().unwrap_or_else(PoisonError::into_inner));
        let mut shards = Vec::from_iter(shards.map(|sets| (sets, Ok(Vec::new()))));
        let rows = shards.iter().map(|(sets, _)| sets.kept.len()).sum();
        threads::for_each(rows, shards.iter_mut(), |(sets, ends)| *ends = sets.truncate(self.k));

        let mut sets =
            memory::with_capacity(shards.iter().map(|(shard, _)| shard.sets.len()).sum())?;
        for (shard, ends) in &shards {
            let ends = ends.as_ref().map_err(Clone::clone)?;
            let start = |set: &Set| set.number.checked_sub(1).map_or(0, |before| ends[before]);
            sets.extend(
                shard
                    .sets
                    .iter()
                    .map(|set| (set.first_position, &shard.kept[start(set)..ends[set.number]])),
            );
        }
        sets.sort_unstable_by_key(|(first_position, _)| *first_position);
        let mut winners = memory::with_capacity(sets.iter().map(|(_, best)| best.len()).sum())?;
        let mut described = memory::with_capacity(sets.len())?;
        for (place, &(first_position, best)) in sets.iter().enumerate() {
            sets.get(place + 8)
                .into_iter()
                .flat_map(|(_, soon)| soon.iter().take(8))
                .for_each(|row| prefetch_at(row));
            described.push(ValueSet { first_position, winners: best.len() });
            winners.extend(best.iter().map(|(_, winner)| winner));
        }
        Ok((winners, described))
    }
}
