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
//! they start with no thresholds. If the heaps outgrow the cache, rounds grow with them, so that each
//! visit to a heap brings it several rows.

mod heaps;
mod set_numbers;
mod sift;
#[cfg(test)]
mod tests;

use std::sync::Mutex;

use heaps::{Heaps, SomeHeaps};
use set_numbers::SetNumbers;
use sift::{Sieve, Worker};

use super::Table;
use super::value_sets::{Fingerprint, KeyColumns};
use crate::error::{Error, Result};
use crate::input::{BLOCK, blocks};
use crate::memory;
use crate::scan::threads::{self, claim, lock};
use crate::scan::{Candidate, driver};
use crate::simd::prefetch_at;

/// The rows that a thread takes at a time.
const STRETCH: usize = 8 * BLOCK;
/// The length that rounds grow to while the heaps are small, in stretches for each thread.
const USUAL_ROUND: usize = 16;
/// A row costs about as much here as this many do in a plain scan.
const ROW_COST: usize = 8;
/// The heaps of a range of sets should hold about this many rows, which fit a core's own cache.
const ROWS_PER_RANGE: usize = 16_384;
/// Dealing survivors into more lists than this would itself miss the cache.
const MOST_RANGES: usize = 256;
/// How many rows ahead a set's memory is asked for.
const AHEAD: usize = 8;

/// The rows that share a value: where the first is, and how many are among the winners.
#[derive(Clone, Copy)]
pub struct ValueSet {
    pub first_position: usize,
    pub winners: usize,
}

pub(super) struct PerValue {
    k: usize,
    min_score: f32,
    numbers: SetNumbers,
    /// Each set's gate, by its number. They are kept apart from `heaps` so that many fit the cache.
    gates: Vec<Gate>,
    heaps: Heaps,
    /// How many stretches the earlier batches had.
    stretches: u32,
    /// How many sets the earlier batches had.
    earlier_sets: usize,
    /// The positions that entered a heap in the latest batch, if they are wanted.
    entered: Option<Vec<usize>>,
    /// They are kept between rounds so that their buffers are used again.
    workers: Vec<Worker>,
}

/// What a row must pass to matter to its set.
#[derive(Clone, Copy)]
struct Gate {
    threshold: f32,
    /// A row from before this stretch passes anyway, since sets are ordered by their first rows.
    first_stretch: u32,
}

impl Gate {
    const OPEN: Self = Self { threshold: f32::NEG_INFINITY, first_stretch: u32::MAX };
}

#[derive(Clone, Copy)]
struct Survivor {
    candidate: Candidate,
    set: u32,
    /// False for a row that is left out, and survives only because it may be its set's first.
    is_ranked: bool,
}

/// The sets, divided into ranges of consecutive numbers. One thread fills a range's heaps.
#[derive(Clone, Copy)]
struct Ranges {
    count: usize,
    /// A range has `1 << bits` sets.
    bits: u32,
}

impl Ranges {
    fn of_heaps(heaps: &Heaps) -> Self {
        let count =
            (heaps.total_rows() / ROWS_PER_RANGE).min(MOST_RANGES).max(2 * threads::limit());
        Self { count, bits: heaps.len().div_ceil(count).next_power_of_two().ilog2() }
    }

    #[inline(always)]
    fn of(self, set: u32) -> usize {
        set as usize >> self.bits
    }
}

/// What is the same in every round of a batch.
struct Round<'a> {
    table: &'a Table<'a>,
    /// How many stretches the earlier batches had.
    stretches: u32,
}

impl PerValue {
    pub fn new(k: usize, min_score: f32) -> Self {
        Self {
            k,
            min_score,
            numbers: SetNumbers::new(),
            gates: Vec::new(),
            heaps: Heaps::new(k),
            stretches: 0,
            earlier_sets: 0,
            entered: None,
            workers: Vec::new(),
        }
    }

    /// Takes in a batch. With `more_to_come`, [`newcomers`](Self::newcomers) can be asked next.
    pub fn offer(&mut self, table: &Table, keys: &KeyColumns, more_to_come: bool) -> Result<()> {
        self.entered = more_to_come.then(Vec::new);
        self.earlier_sets = self.heaps.len();
        let round = Round { table, stretches: self.stretches };
        let stretches = table.fields.len.div_ceil(STRETCH);
        // As in a plain top-k, a scattered order keeps rising scores from beating every threshold.
        let mut order = driver::scattered(stretches);
        let usual = USUAL_ROUND * threads::limit();
        let mut length = (self.stretches as usize).clamp(1, usual);
        loop {
            let taken = Vec::from_iter(order.by_ref().take(length));
            if taken.is_empty() {
                break;
            }
            let ranges = Ranges::of_heaps(&self.heaps);
            self.sift(&round, keys, &taken, ranges)?;
            let in_old_sets = self.admit(&round, ranges)?;
            let ranges = self.make_new_sets()?;
            let in_new_sets = self.admit(&round, ranges)?;

            // A long round's survivors take less memory than the heaps. It gains nothing if most
            // sets are visited only once, as in a sorted table.
            let long = self.heaps.total_rows() / 2 / STRETCH;
            let longest = if in_old_sets > in_new_sets { usual.max(long) } else { usual };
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
        ranges: Ranges,
    ) -> Result<()> {
        let Self { k, min_score, ref numbers, ref gates, .. } = *self;
        let sieve = Sieve { round, keys, numbers, gates, ranges, k, min_score };
        let len = round.table.fields.len;
        let queue = Mutex::new(taken.iter());
        let idle = Mutex::new(std::mem::take(&mut self.workers));
        let finished = Mutex::new(Vec::new());
        let outcomes = threads::share(ROW_COST * len.min(taken.len() * STRETCH), || {
            let mut worker = lock(&idle).pop().unwrap_or_default();
            worker.found.by_range.resize_with(ranges.count, Vec::new);
            while let Some(stretch) = claim(&queue) {
                for block in blocks(stretch * STRETCH..len.min((stretch + 1) * STRETCH)) {
                    sieve.sift(block, &mut worker)?;
                }
            }
            lock(&finished).push(worker);
            Ok(())
        });
        self.workers.append(&mut lock(&finished));
        self.workers.append(&mut lock(&idle));
        outcomes.into_iter().collect()
    }

    /// The second step of a round: moves the workers' survivors into their sets, and counts them.
    fn admit(&mut self, round: &Round, ranges: Ranges) -> Result<usize> {
        let lists = || self.workers.iter().map(|worker| &worker.found.by_range);
        let count: usize = lists().flatten().map(Vec::len).sum();
        if count == 0 {
            return Ok(0);
        }
        let width = 1 << ranges.bits;
        let wants_entered = self.entered.is_some();
        let queue = self.heaps.ranges(width).zip(self.gates.chunks_mut(width)).enumerate();
        let queue = Mutex::new(queue);
        let outcomes = threads::share(8 * ROW_COST * count, || {
            let mut entered = wants_entered.then(Vec::new);
            while let Some((range, (mut heaps, gates))) = claim(&queue) {
                for survivors in lists().filter_map(|lists| lists.get(range)) {
                    round.admit_all(survivors, range * width, &mut heaps, gates, &mut entered)?;
                }
            }
            Ok::<_, Error>(entered.unwrap_or_default())
        });
        for entered in outcomes {
            let mut entered = entered?;
            if let Some(all) = &mut self.entered {
                all.try_reserve(entered.len())?;
                all.append(&mut entered);
            }
        }
        for worker in &mut self.workers {
            worker.found.by_range.iter_mut().for_each(Vec::clear);
        }
        Ok(count)
    }

    /// Makes a set for each value that was not known, and deals its survivors into new ranges.
    fn make_new_sets(&mut self) -> Result<Ranges> {
        let mut workers = std::mem::take(&mut self.workers);
        let mut tasks = Vec::new();
        for Worker { found, .. } in &mut workers {
            let mut numbers = memory::with_capacity(found.new_values.len())?;
            for (place, &value) in found.new_values.iter().enumerate() {
                if let Some(&soon) = found.new_values.get(place + AHEAD) {
                    self.numbers.prefetch(soon);
                }
                numbers.push(self.number_of(value)?);
            }
            tasks.push((found, numbers, Ok(())));
        }
        let ranges = Ranges::of_heaps(&self.heaps);
        let count: usize = tasks.iter().map(|(found, ..)| found.unnumbered.len()).sum();
        threads::for_each(ROW_COST * count, tasks.iter_mut(), |(found, numbers, outcome)| {
            *outcome = found.deal_unnumbered(numbers, ranges);
        });
        tasks.into_iter().try_for_each(|(.., outcome)| outcome)?;
        self.workers = workers;
        Ok(ranges)
    }

    /// The number of a value's set, which is made if it is new.
    fn number_of(&mut self, value: Fingerprint) -> Result<u32> {
        let number = self.numbers.get_or_insert(value)?;
        if number as usize == self.heaps.len() {
            let threshold = if self.k == 0 { f32::INFINITY } else { f32::NEG_INFINITY };
            memory::push(&mut self.gates, Gate { threshold, ..Gate::OPEN })?;
            self.heaps.push()?;
        }
        Ok(number)
    }

    /// The positions that entered a heap in the latest batch.
    pub fn newcomers(&self) -> &[usize] {
        self.entered.as_deref().unwrap_or_default()
    }

    /// Where the sets that are new in the latest batch have their first rows.
    pub fn new_sets(&self) -> impl ExactSizeIterator<Item = usize> {
        (self.earlier_sets..self.heaps.len()).map(|set| self.heaps.first_position(set))
    }

    /// The rows that are in a heap, in no order.
    pub fn kept(&self) -> impl Iterator<Item = &Candidate> {
        (0..self.heaps.len()).flat_map(|set| self.heaps.rows(set))
    }

    pub fn count_kept(&self) -> usize {
        self.heaps.total_rows()
    }

    /// The winners, each set's best first, and the sets in order of first appearance.
    pub fn finish(self) -> Result<(Vec<Candidate>, Vec<ValueSet>)> {
        const SETS_PER_TASK: usize = 4096;
        let heaps = &self.heaps;
        let described = |set| {
            (
                ValueSet {
                    first_position: heaps.first_position(set),
                    winners: heaps.rows(set).len(),
                },
                set,
            )
        };
        let mut sets = memory::collect((0..heaps.len()).map(described))?;
        sets.sort_unstable_by_key(|(described, _)| described.first_position);
        let size =
            |sets: &[(ValueSet, usize)]| sets.iter().map(|(set, _)| set.winners).sum::<usize>();
        let mut winners = memory::zeroed(size(&sets))?;
        let cost = ROW_COST * winners.len();
        let mut rest = &mut winners[..];
        let tasks = sets
            .chunks(SETS_PER_TASK)
            .filter_map(|sets| Some((sets, rest.split_off_mut(..size(sets))?)));
        threads::for_each(cost, tasks, |(sets, mut out): (_, &mut [Candidate])| {
            for (at, &(described, set)) in sets.iter().enumerate() {
                if let Some(&(_, soon)) = sets.get(at + AHEAD) {
                    prefetch_at(heaps.rows(soon).as_ptr());
                }
                let own = out.split_off_mut(..described.winners).unwrap_or_default();
                own.copy_from_slice(heaps.rows(set));
                own.sort_unstable_by(|a, b| b.cmp(a));
            }
        });
        Ok((winners, memory::collect(sets.iter().map(|&(described, _)| described))?))
    }
}

impl Round<'_> {
    /// The stretch that holds a row of this batch, counted from the start of the stream.
    fn stretch_of(&self, row: usize) -> u32 {
        self.stretches.saturating_add((row / STRETCH) as u32)
    }

    /// Puts survivors into their sets. `heaps` and `gates` are those of the sets from `first` on.
    fn admit_all(
        &self,
        survivors: &[Survivor],
        first: usize,
        heaps: &mut SomeHeaps,
        gates: &mut [Gate],
        entered: &mut Option<Vec<usize>>,
    ) -> Result<()> {
        let mut at = 0;
        for run in survivors.chunk_by(|a, b| a.set == b.set) {
            at += run.len();
            if let Some(later) = survivors.get(at + 2 * AHEAD) {
                let later = later.set as usize - first;
                prefetch_at(&gates[later]);
                heaps.prefetch(survivors[at + AHEAD].set as usize - first, later);
            }
            let set = run[0].set as usize - first;
            heaps.reserve(set, run.len())?;
            for survivor in run {
                let position = survivor.candidate.position();
                if heaps.note_position(set, position) {
                    gates[set].first_stretch =
                        self.stretch_of(position - self.table.first_position);
                }
                let is_admitted = survivor.is_ranked && heaps.admit(set, survivor.candidate);
                if is_admitted && let Some(entered) = entered {
                    memory::push(entered, position)?;
                }
            }
            if let Some(worst) = heaps.threshold(set) {
                gates[set].threshold = self.table.bounded_part(&worst);
            }
        }
        Ok(())
    }
}
