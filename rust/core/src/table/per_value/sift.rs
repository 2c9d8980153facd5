//! The first step of a round: drops the rows that cannot be among their sets' best.
//!
//! A table that is sorted by its values has each set's rows in one *run*. Such a set is new when its
//! rows arrive, and has no threshold yet. So a run is looked up once, and sets a threshold of its own.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::set_numbers::{SetNumbers, UNKNOWN};
use super::{Gate, Ranges, Round, Survivor};
use crate::error::Result;
use crate::input::{BLOCK, Buffer, Rows};
use crate::memory;
use crate::scan::{is_under, pick_reaching};
use crate::simd::prefetch_at;
use crate::table::value_sets::{Fingerprint, KeyColumns, NullPart};
use crate::table::{Scored, Scratch};

/// Beyond this many survivors in a block, picking them out costs more than scoring it whole.
const MOST_TO_PICK: usize = BLOCK / 6;
/// In the place of a threshold, this marks a row that must survive, as it may be its set's first.
const MAY_BE_FIRST: f32 = f32::NAN;

/// What the threads of a round share, and only read.
pub(super) struct Sieve<'a> {
    pub round: &'a Round<'a>,
    pub keys: &'a KeyColumns<'a>,
    pub numbers: &'a SetNumbers,
    pub gates: &'a [Gate],
    pub ranges: Ranges,
    pub k: usize,
    pub min_score: f32,
}

/// One thread's buffers, and the survivors that it has found.
#[derive(Default)]
pub(super) struct Worker {
    scratch: Scratch,
    values: [Buffer<Fingerprint>; 2],
    numbers: Buffer<u32>,
    thresholds: Buffer<f32>,
    bounds: Buffer<f32>,
    /// The rows whose upper bounds reach their thresholds.
    picked: Vec<u32>,
    /// The places, among the rows that were scored, of those that reach their thresholds.
    reaching: Vec<u32>,
    /// Whether so few rows of the last block survived that bounds are worth taking.
    is_pruning: bool,
    runs: Runs,
    pub found: Found,
}

#[derive(Default)]
pub(super) struct Found {
    /// The survivors in each range of sets.
    pub by_range: Vec<Vec<Survivor>>,
    /// The survivors whose values have no set yet. The `set` of each is a place in `new_values`.
    pub unnumbered: Vec<Survivor>,
    /// Their values, which may repeat.
    pub new_values: Vec<Fingerprint>,
}

#[derive(Default)]
struct Runs {
    starts: Buffer<u32>,
    values: Buffer<Fingerprint>,
    numbers: Buffer<u32>,
    scores: Vec<i32>,
    kept: Vec<u32>,
    /// The last value whose run set a threshold. That still holds if the run goes on in the next block.
    carried: Option<(Fingerprint, f32)>,
}

impl Sieve<'_> {
    /// Checks a block, and adds its survivors to those that the worker has found.
    pub fn sift(&self, block: Range<usize>, worker: &mut Worker) -> Result<()> {
        let table = self.round.table;
        let whole = Rows::Run(block.clone());
        let values = self.keys.fingerprints(&whole, NullPart::IsAValue, &mut worker.values)?;
        let numbers = worker.numbers.take(block.len());
        let thresholds = worker.thresholds.take(block.len());
        let stretch = self.round.stretch_of(block.start);
        let has_runs = seems_to_have_runs(values);
        if has_runs {
            self.look_up_runs(values, stretch, &mut worker.runs, numbers, thresholds);
        } else {
            self.look_up_rows(values, stretch, numbers, thresholds);
        }

        let mut rows = whole.clone();
        if worker.is_pruning && block.len() == BLOCK && u32::try_from(block.end).is_ok() {
            let bounds = worker.bounds.take(BLOCK);
            if table.upper_bounds(&whole, &mut worker.scratch, bounds).is_some() {
                pick_reaching(bounds, thresholds, block.start as u32, &mut worker.picked);
                if worker.picked.len() <= 2 * MOST_TO_PICK {
                    rows = Rows::Listed(&worker.picked);
                }
            }
        }
        if rows.len() == 0 {
            return Ok(());
        }

        let scored = table.score(rows.clone(), &mut worker.scratch)?;
        let slot_of = |place: u32| rows.at(place as usize) - block.start;
        let reaching = &mut worker.reaching;
        if let Rows::Listed(_) = rows {
            let scores = (0..).zip(scored.bounded_parts());
            let passing = scores.filter(|&(at, &score)| !is_under(score, thresholds[slot_of(at)]));
            reaching.clear();
            reaching.extend(passing.map(|(place, _)| place));
        } else {
            pick_reaching(scored.bounded_parts(), thresholds, 0, reaching);
        }
        worker.is_pruning = reaching.len() <= MOST_TO_PICK;
        let value_at = |place: u32| values[slot_of(place)];
        let may_be_first = |place: u32| thresholds[slot_of(place)].is_nan();
        if has_runs {
            worker.runs.keep_best(self.k, &scored, reaching, value_at, may_be_first);
        }

        for &place in reaching.iter() {
            let candidate = scored.candidate(place as usize);
            let candidate = candidate.filter(|row| row.score() >= self.min_score);
            if candidate.is_none() && !may_be_first(place) {
                continue;
            }
            let position = table.first_position + rows.at(place as usize);
            let survivor = Survivor {
                candidate: candidate.unwrap_or_default().at(position),
                set: numbers[slot_of(place)],
                is_ranked: candidate.is_some(),
            };
            if survivor.set == UNKNOWN {
                worker.found.push_unnumbered(value_at(place), survivor)?;
            } else {
                worker.found.push(self.ranges, survivor)?;
            }
        }
        Ok(())
    }

    /// Writes each row's set number, and the threshold that the row must reach.
    fn look_up_rows(
        &self,
        values: &[Fingerprint],
        stretch: u32,
        numbers: &mut [u32],
        thresholds: &mut [f32],
    ) {
        self.number_all(values, numbers);
        for (threshold, &number) in thresholds.iter_mut().zip(&*numbers) {
            let gate = self.gate(number);
            // Chosen as integers, since the compiler would branch on floats.
            let [own, open] = [gate.threshold, MAY_BE_FIRST].map(f32::to_bits);
            let chosen = select_unpredictable(gate.first_stretch <= stretch, own, open);
            *threshold = f32::from_bits(chosen);
        }
    }

    /// [`look_up_rows`](Self::look_up_rows), with one look-up for each run.
    fn look_up_runs(
        &self,
        values: &[Fingerprint],
        stretch: u32,
        runs: &mut Runs,
        numbers: &mut [u32],
        thresholds: &mut [f32],
    ) {
        let starts = run_starts(values, &mut runs.starts);
        let run_values = runs.values.take(starts.len() - 1);
        for (value, &start) in run_values.iter_mut().zip(starts) {
            *value = values[start as usize];
        }
        let run_numbers = runs.numbers.take(run_values.len());
        self.number_all(run_values, run_numbers);
        for (ends, &number) in starts.windows(2).zip(&*run_numbers) {
            let run = ends[0] as usize..ends[1] as usize;
            let gate = self.gate(number);
            let threshold = match runs.carried {
                Some((value, carried)) if value == values[run.start] => gate.threshold.max(carried),
                _ => gate.threshold,
            };
            numbers[run.clone()].fill(number);
            thresholds[run.clone()].fill(threshold);
            if gate.first_stretch > stretch {
                thresholds[run.start] = MAY_BE_FIRST;
            }
        }
    }

    #[inline(always)]
    fn number_all(&self, values: &[Fingerprint], numbers: &mut [u32]) {
        self.numbers.get_all(values, numbers, |number| {
            prefetch_at(self.gates.as_ptr().wrapping_add(number as usize));
        });
    }

    #[inline(always)]
    fn gate(&self, number: u32) -> &Gate {
        self.gates.get(number as usize).unwrap_or(&Gate::OPEN)
    }
}

/// Whether most rows have the value of the row before, judged from a sample. Only speed depends on it.
fn seems_to_have_runs(values: &[Fingerprint]) -> bool {
    // A prime, so that the sample does not fall on the ends of runs that are all of one length.
    const STEP: usize = 61;
    let pairs = values.windows(2).step_by(STEP);
    let sampled = pairs.len();
    4 * pairs.filter(|pair| pair[0] == pair[1]).count() > 3 * sampled
}

/// Where each run of equal values starts, and then where the last one ends.
fn run_starts<'s>(values: &[Fingerprint], buffer: &'s mut Buffer<u32>) -> &'s [u32] {
    let starts = buffer.take(values.len() + 1);
    starts[0] = 0;
    let mut count = 1;
    for (row, pair) in (1..).zip(values.windows(2)) {
        // Every row is written and only a start is kept, since a branch would be mispredicted.
        starts[count] = row;
        count += usize::from(pair[0].bits() != pair[1].bits());
    }
    starts[count] = values.len() as u32;
    &starts[..=count]
}

impl Runs {
    /// Drops from `places` the rows that `k` others of the same run score higher than.
    fn keep_best(
        &mut self,
        k: usize,
        scored: &Scored,
        places: &mut Vec<u32>,
        value_at: impl Fn(u32) -> Fingerprint,
        may_be_first: impl Fn(u32) -> bool,
    ) {
        let scores = scored.bounded_parts();
        self.kept.clear();
        for run in places.chunk_by(|&a, &b| value_at(a).bits() == value_at(b).bits()) {
            // The heap takes a few rows too many faster than they could be selected here.
            if run.len() / 2 < k {
                self.kept.extend_from_slice(run);
                continue;
            }
            let threshold = self.kth_best(k, scored, run);
            self.carried = Some((value_at(run[0]), threshold));
            let stays =
                |&place: &u32| !is_under(scores[place as usize], threshold) || may_be_first(place);
            self.kept.extend(run.iter().copied().filter(stays));
        }
        std::mem::swap(places, &mut self.kept);
    }

    /// The k-th best score in a run of at least `k` rows. A row that is left out counts as the worst.
    fn kth_best(&mut self, k: usize, scored: &Scored, run: &[u32]) -> f32 {
        if k == 0 {
            return f32::INFINITY;
        }
        // This turns a float's bits into an integer of the same order, and back.
        let flip = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
        let scores = scored.bounded_parts();
        self.scores.clear();
        self.scores.extend(run.iter().map(|&place| {
            let is_left_out = scored.scores[place as usize].is_nan();
            let score = if is_left_out { f32::NEG_INFINITY } else { scores[place as usize] };
            flip(score.to_bits().cast_signed())
        }));
        let (_, kth, _) = self.scores.select_nth_unstable(run.len() - k);
        f32::from_bits(flip(*kth).cast_unsigned())
    }
}

impl Found {
    #[inline(always)]
    fn push(&mut self, ranges: Ranges, survivor: Survivor) -> Result<()> {
        memory::push(&mut self.by_range[ranges.of(survivor.set)], survivor)
    }

    #[inline(always)]
    fn push_unnumbered(&mut self, value: Fingerprint, survivor: Survivor) -> Result<()> {
        if self.new_values.last() != Some(&value) {
            memory::push(&mut self.new_values, value)?;
        }
        let place = (self.new_values.len() - 1) as u32;
        memory::push(&mut self.unnumbered, Survivor { set: place, ..survivor })
    }

    /// Moves the unnumbered survivors to their ranges, given the number of each new value.
    pub fn deal_unnumbered(&mut self, numbers: &[u32], ranges: Ranges) -> Result<()> {
        self.by_range.resize_with(ranges.count, Vec::new);
        for at in 0..self.unnumbered.len() {
            let survivor = self.unnumbered[at];
            self.push(ranges, Survivor { set: numbers[survivor.set as usize], ..survivor })?;
        }
        self.unnumbered.clear();
        self.new_values.clear();
        Ok(())
    }
}
