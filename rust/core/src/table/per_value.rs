//! The best `k` rows for each distinct value.
//!
//! Each set keeps its best rows in a heap, and the worst of a full heap is its *threshold*. Rows are
//! taken in *rounds* of two steps, neither of which needs a lock:
//!
//! 1. Threads share out the rows, and only read the sets. Each row's set is looked up, and the row
//!    is dropped unless it reaches that set's threshold. Once heaps are full, a cheap upper bound
//!    drops nearly every row before it is scored.
//! 2. Threads share out the sets, and put the surviving rows into their heaps.
//!
//! Thresholds only rise, so one that is a round old is still safe. The first rounds are short, as
//! they start with none.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Mutex;

use hashbrown::HashMap;

use super::value_sets::{Fingerprint, KeyColumns, NullPart};
use super::{Scratch, Table};
use crate::error::{Error, Result};
use crate::input::{BLOCK, Buffer, Rows, blocks};
use crate::memory;
use crate::scan::threads::{self, claim, lock};
use crate::scan::{Candidate, driver};
use crate::simd::prefetch_at;

/// The rows that a thread takes at a time.
const STRETCH: usize = 8 * BLOCK;
/// The longest round, in stretches for each thread.
const LONGEST_ROUND: usize = 16;
/// A row costs about as much here as this many do in a plain scan.
const ROW_COST: usize = 8;
/// Beyond this many survivors in a block, picking them out costs more than scoring it whole.
const MOST_TO_PICK: usize = BLOCK / 6;
/// How many rows ahead a set's memory is asked for.
const AHEAD: usize = 8;
/// The set of a value that has not been seen.
const UNKNOWN: u32 = u32::MAX;

/// The rows that share a value: where the first is, and how many are among the winners.
#[derive(Clone, Copy)]
pub struct ValueSet {
    pub first_position: usize,
    pub winners: usize,
}

pub(super) struct PerValue {
    k: usize,
    min_score: f32,
    numbers: HashMap<Fingerprint, u32>,
    /// By number. They are apart from `sets` so that those of many sets fit the cache.
    gates: Vec<Gate>,
    sets: Vec<Set>,
    /// The stretches of earlier batches.
    stretches: u32,
    /// The sets of earlier batches.
    earlier_sets: usize,
    /// The positions that entered a heap in the latest batch, if they are wanted.
    entered: Option<Vec<usize>>,
    /// Kept between rounds for their memory.
    workers: Vec<Worker>,
}

/// What a row must pass to matter to its set.
#[derive(Clone, Copy)]
struct Gate {
    threshold: f32,
    /// A row from before this stretch passes anyway, since sets are ordered by their first rows.
    first_stretch: u32,
}

struct Set {
    /// The worst is on top.
    best: BinaryHeap<Reverse<Candidate>>,
    first_position: usize,
}

#[derive(Clone, Copy)]
struct Survivor {
    candidate: Candidate,
    set: u32,
    /// False for a row that is left out, and only places its set.
    is_ranked: bool,
}

#[derive(Default)]
struct Worker {
    scratch: Scratch,
    values: [Buffer<Fingerprint>; 2],
    numbers: Buffer<u32>,
    thresholds: Buffer<f32>,
    bounds: Buffer<f32>,
    picked: Vec<u32>,
    /// Whether so few rows of the last block survived that bounds are worth taking.
    is_pruning: bool,
    /// For each range of sets.
    survivors: Vec<Vec<Survivor>>,
    strangers: Vec<(Fingerprint, Survivor)>,
}

/// What is the same throughout a round.
struct Round<'a> {
    table: &'a Table<'a>,
    k: usize,
    /// The stretches of earlier batches.
    stretches: u32,
    /// A range of sets is `1 << range_bits` of them.
    range_bits: u32,
}

impl PerValue {
    pub fn new(k: usize, min_score: f32) -> Self {
        Self {
            k,
            min_score,
            numbers: HashMap::new(),
            gates: Vec::new(),
            sets: Vec::new(),
            stretches: 0,
            earlier_sets: 0,
            entered: None,
            workers: Vec::new(),
        }
    }

    /// Takes in a batch. With `more_to_come`, [`newcomers`](Self::newcomers) can be asked next.
    pub fn offer(&mut self, table: &Table, keys: &KeyColumns, more_to_come: bool) -> Result<()> {
        self.entered = more_to_come.then(Vec::new);
        self.earlier_sets = self.sets.len();
        let stretches = table.fields.len.div_ceil(STRETCH);
        // As in a plain top-k, a scattered order keeps rising scores from beating every threshold.
        let mut order = driver::scattered(stretches);
        let longest = LONGEST_ROUND * threads::limit();
        let mut length = (self.stretches as usize).clamp(1, longest);
        loop {
            let taken = Vec::from_iter(order.by_ref().take(length));
            if taken.is_empty() {
                break;
            }
            let ranges = 2 * threads::limit();
            let range_bits = self.sets.len().div_ceil(ranges).next_power_of_two().ilog2();
            let round = Round { table, k: self.k, stretches: self.stretches, range_bits };
            self.sift(&round, keys, &taken, ranges)?;
            self.admit(&round)?;
            length = longest.min(2 * length);
        }
        // Saturating is safe: it then seems that no row comes before a set's first, and none does.
        self.stretches = self.stretches.saturating_add(stretches as u32);
        Ok(())
    }

    /// The first step of a round: leaves the survivors of these stretches with the workers.
    fn sift(
        &mut self,
        round: &Round,
        keys: &KeyColumns,
        taken: &[usize],
        ranges: usize,
    ) -> Result<()> {
        let len = round.table.fields.len;
        let idle = Mutex::new(std::mem::take(&mut self.workers));
        let (queue, busy) = (Mutex::new(taken.iter()), Mutex::new(Vec::new()));
        let outcomes = threads::share(ROW_COST * len.min(taken.len() * STRETCH), || {
            let mut worker = lock(&idle).pop().unwrap_or_default();
            worker.survivors.resize_with(ranges, Vec::new);
            while let Some(stretch) = claim(&queue) {
                for run in blocks(stretch * STRETCH..len.min((stretch + 1) * STRETCH)) {
                    self.sift_block(round, keys, run, &mut worker)?;
                }
            }
            lock(&busy).push(worker);
            Ok(())
        });
        self.workers.append(&mut lock(&busy));
        self.workers.append(&mut lock(&idle));
        outcomes.into_iter().collect()
    }

    fn sift_block(
        &self,
        round: &Round,
        keys: &KeyColumns,
        run: Range<usize>,
        worker: &mut Worker,
    ) -> Result<()> {
        let (table, whole) = (round.table, Rows::Run(run.clone()));
        let values = keys.fingerprints(&whole, NullPart::IsAValue, &mut worker.values)?;
        let numbers = worker.numbers.take(run.len());
        for (number, value) in numbers.iter_mut().zip(values) {
            *number = self.numbers.get(value).copied().unwrap_or(UNKNOWN);
        }
        // NaN marks a row that must survive to place its set.
        let (thresholds, stretch) =
            (worker.thresholds.take(run.len()), round.stretch_of(run.start));
        for (threshold, &number) in thresholds.iter_mut().zip(&*numbers) {
            let gate = self.gates.get(number as usize).filter(|gate| gate.first_stretch <= stretch);
            *threshold = gate.map_or(f32::NAN, |gate| gate.threshold);
        }

        let mut rows = whole.clone();
        if worker.is_pruning && run.len() == BLOCK && u32::try_from(run.end).is_ok() {
            let bounds = worker.bounds.take(BLOCK);
            if table.upper_bounds(&whole, &mut worker.scratch, bounds).is_some() {
                pick_reaching(bounds, thresholds, run.start as u32, &mut worker.picked);
                rows = Rows::Listed(&worker.picked);
            }
        }
        if rows.len() == 0 {
            return Ok(());
        }

        let (scored, mut survived) = (table.score(rows.clone(), &mut worker.scratch)?, 0);
        for place in 0..rows.len() {
            let slot = rows.at(place) - run.start;
            if scored.bounded_part(place) < thresholds[slot] {
                continue;
            }
            let candidate = scored.candidate(place).filter(|row| row.score() >= self.min_score);
            if candidate.is_none() && !thresholds[slot].is_nan() {
                continue;
            }
            let position = table.first_position + rows.at(place);
            let survivor = Survivor {
                candidate: candidate.unwrap_or_default().at(position),
                set: numbers[slot],
                is_ranked: candidate.is_some(),
            };
            if survivor.set == UNKNOWN {
                memory::push(&mut worker.strangers, (values[slot], survivor))?;
            } else {
                let range = survivor.set as usize >> round.range_bits;
                memory::push(&mut worker.survivors[range], survivor)?;
            }
            survived += 1;
        }
        worker.is_pruning = survived <= MOST_TO_PICK;
        Ok(())
    }

    /// The second step of a round: puts the workers' survivors into their sets.
    fn admit(&mut self, round: &Round) -> Result<()> {
        let (workers, width) = (&self.workers, 1 << round.range_bits);
        let count: usize = workers.iter().flat_map(|worker| &worker.survivors).map(Vec::len).sum();
        let ranges = self.sets.chunks_mut(width).zip(self.gates.chunks_mut(width)).enumerate();
        let (queue, wants_entered) = (Mutex::new(ranges), self.entered.is_some());
        let outcomes = threads::share(8 * ROW_COST * count, || {
            let mut entered = wants_entered.then(Vec::new);
            while let Some((range, (sets, gates))) = claim(&queue) {
                for survivors in workers.iter().filter_map(|worker| worker.survivors.get(range)) {
                    round.admit_all(survivors, range * width, sets, gates, &mut entered)?;
                }
            }
            Ok::<_, Error>(entered.unwrap_or_default())
        });
        for entered in outcomes {
            let (mut entered, all) = (entered?, self.entered.as_mut());
            if let Some(all) = all {
                all.try_reserve(entered.len())?;
                all.append(&mut entered);
            }
        }

        for at in 0..self.workers.len() {
            let mut strangers = std::mem::take(&mut self.workers[at].strangers);
            let mut survivors = memory::with_capacity(strangers.len())?;
            for (value, survivor) in strangers.drain(..) {
                survivors.push(Survivor { set: self.number_of(value)?, ..survivor });
            }
            round.admit_all(&survivors, 0, &mut self.sets, &mut self.gates, &mut self.entered)?;
            self.workers[at].strangers = strangers;
            self.workers[at].survivors.iter_mut().for_each(Vec::clear);
        }
        Ok(())
    }

    /// The number of a value's set, which is made if it is new.
    fn number_of(&mut self, value: Fingerprint) -> Result<u32> {
        let next = u32::try_from(self.sets.len()).ok().filter(|&next| next != UNKNOWN);
        let next = next.ok_or(Error::OutOfMemory)?;
        self.numbers.try_reserve(1)?;
        let number = *self.numbers.entry(value).or_insert(next);
        if number == next {
            let threshold = if self.k == 0 { f32::INFINITY } else { f32::NEG_INFINITY };
            memory::push(&mut self.gates, Gate { threshold, first_stretch: u32::MAX })?;
            let set = Set { best: BinaryHeap::new(), first_position: usize::MAX };
            memory::push(&mut self.sets, set)?;
        }
        Ok(number)
    }

    /// The positions that entered a heap in the latest batch.
    pub fn newcomers(&self) -> &[usize] {
        self.entered.as_deref().unwrap_or_default()
    }

    /// Where the sets that are new in the latest batch have their first rows.
    pub fn new_sets(&self) -> impl ExactSizeIterator<Item = usize> {
        self.sets[self.earlier_sets..].iter().map(|set| set.first_position)
    }

    /// The rows that are in a heap, in no order.
    pub fn kept(&self) -> impl Iterator<Item = &Candidate> {
        self.sets.iter().flat_map(|set| set.best.iter().map(|Reverse(candidate)| candidate))
    }

    pub fn count_kept(&self) -> usize {
        self.sets.iter().map(|set| set.best.len()).sum()
    }

    /// The winners, each set's best first, and the sets in order of first appearance.
    pub fn finish(self) -> Result<(Vec<Candidate>, Vec<ValueSet>)> {
        const SETS_PER_TASK: usize = 4096;
        let mut sets = self.sets;
        sets.sort_unstable_by_key(|set| set.first_position);
        let mut described = memory::with_capacity(sets.len())?;
        described.extend(
            sets.iter().map(|set| ValueSet {
                first_position: set.first_position,
                winners: set.best.len(),
            }),
        );
        let size = |sets: &[Set]| sets.iter().map(|set| set.best.len()).sum::<usize>();
        let mut winners = memory::zeroed(size(&sets))?;
        let (cost, mut rest) = (ROW_COST * winners.len(), &mut winners[..]);
        let tasks = sets
            .chunks(SETS_PER_TASK)
            .filter_map(|sets| Some((sets, rest.split_off_mut(..size(sets))?)));
        threads::for_each(cost, tasks, |(sets, mut out): (_, &mut [Candidate])| {
            for (at, set) in sets.iter().enumerate() {
                if let Some(soon) = sets.get(at + AHEAD) {
                    soon.prefetch();
                }
                let own = out.split_off_mut(..set.best.len()).unwrap_or_default();
                own.iter_mut().zip(&set.best).for_each(|(out, Reverse(winner))| *out = *winner);
                own.sort_unstable_by(|a, b| b.cmp(a));
            }
        });
        Ok((winners, described))
    }
}

impl Round<'_> {
    /// The stretch that holds a row of this batch, counted from the start of the stream.
    fn stretch_of(&self, row: usize) -> u32 {
        self.stretches.saturating_add((row / STRETCH) as u32)
    }

    /// `sets` and `gates` are those from number `first` on.
    fn admit_all(
        &self,
        survivors: &[Survivor],
        first: usize,
        sets: &mut [Set],
        gates: &mut [Gate],
        entered: &mut Option<Vec<usize>>,
    ) -> Result<()> {
        for (at, survivor) in survivors.iter().enumerate() {
            // A set's heap can only be asked for once the set itself has arrived.
            if let Some(later) = survivors.get(at + 2 * AHEAD) {
                prefetch_at(&sets[later.set as usize - first]);
                prefetch_at(&gates[later.set as usize - first]);
                sets[survivors[at + AHEAD].set as usize - first].prefetch();
            }
            let place = survivor.set as usize - first;
            let (set, gate, position) =
                (&mut sets[place], &mut gates[place], survivor.candidate.position());
            if position < set.first_position {
                set.first_position = position;
                gate.first_stretch = self.stretch_of(position - self.table.first_position);
            }
            if survivor.is_ranked && set.admit(survivor.candidate, self.k)? {
                if let Some(Reverse(worst)) = set.best.peek().filter(|_| set.best.len() == self.k) {
                    gate.threshold = self.table.bounded_part(worst);
                }
                if let Some(entered) = entered {
                    memory::push(entered, position)?;
                }
            }
        }
        Ok(())
    }
}

impl Set {
    /// Whether the row is among the best `k` so far.
    #[inline]
    fn admit(&mut self, candidate: Candidate, k: usize) -> Result<bool> {
        let len = self.best.len();
        if len < k {
            if len == self.best.capacity() {
                // Most sets may be tiny, however large `k` is.
                self.best.try_reserve_exact((3 * len).max(8).min(k - len))?;
            }
            self.best.push(Reverse(candidate));
            return Ok(true);
        }
        let beaten = self.best.peek_mut().filter(|worst| candidate > worst.0);
        Ok(beaten.map(|mut worst| worst.0 = candidate).is_some())
    }

    #[inline(always)]
    fn prefetch(&self) {
        let start = self.best.as_slice().as_ptr();
        for line in 0..3 {
            prefetch_at(start.wrapping_byte_add(64 * line));
        }
    }
}

/// Lists the rows whose bounds are not under their thresholds.
fn pick_reaching(bounds: &[f32], thresholds: &[f32], start: u32, picked: &mut Vec<u32>) {
    use fearless_simd::{dispatch, prelude::*};

    use crate::simd::{self, LANES};

    picked.clear();
    let vectors = bounds.as_chunks::<LANES>().0.iter().zip(thresholds.as_chunks().0);
    dispatch!(simd::level(), simd => {
        for (start, (bounds, thresholds)) in (start..).step_by(LANES).zip(vectors) {
            let mut slots = (!simd::load(simd, bounds).simd_lt(simd::load(simd, thresholds))).to_bitmask();
            while slots != 0 {
                picked.push(start + slots.trailing_zeros());
                slots &= slots - 1;
            }
        }
    });
}
