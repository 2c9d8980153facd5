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

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::Mutex;

use super::heaps::{Heaps, SomeHeaps};
use super::set_numbers::{SetNumbers, UNKNOWN};
use super::value_sets::{Fingerprint, KeyColumns, NullPart};
use super::{Scratch, Table};
use crate::error::{Error, Result};
use crate::input::{BLOCK, Buffer, Rows, blocks};
use crate::memory;
use crate::scan::threads::{self, claim, lock};
use crate::scan::{Candidate, driver, is_under, pick_reaching};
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
    /// By number. They are apart from `sets` so that those of many sets fit the cache.
    gates: Vec<Gate>,
    sets: Heaps,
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

impl Gate {
    const OPEN: Self = Self { threshold: f32::NEG_INFINITY, first_stretch: u32::MAX };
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
    /// The places, among the rows that were scored, of those that reach their thresholds.
    reaching: Vec<u32>,
    /// Whether so few rows of the last block survived that bounds are worth taking.
    is_pruning: bool,
    /// For each range of sets.
    survivors: Vec<Vec<Survivor>>,
    strangers: Vec<(Fingerprint, Survivor)>,
}

/// What is the same throughout a round.
struct Round<'a> {
    table: &'a Table<'a>,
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
            numbers: SetNumbers::new(),
            gates: Vec::new(),
            sets: Heaps::new(k),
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
            let round = Round { table, stretches: self.stretches, range_bits };
            self.sift(&round, keys, &taken, ranges)?;
            self.admit(&round)?;
            self.admit_strangers(&round)?;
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
        self.numbers.get_all(values, numbers, |number| {
            prefetch_at(self.gates.as_ptr().wrapping_add(number as usize));
        });
        // NaN marks a row that must survive to place its set.
        let (thresholds, stretch) =
            (worker.thresholds.take(run.len()), round.stretch_of(run.start));
        for (threshold, &number) in thresholds.iter_mut().zip(&*numbers) {
            let gate = self.gates.get(number as usize).unwrap_or(&Gate::OPEN);
            let [own, open] = [gate.threshold, f32::NAN].map(f32::to_bits);
            *threshold =
                f32::from_bits(select_unpredictable(gate.first_stretch <= stretch, own, open));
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

        let scored = table.score(rows.clone(), &mut worker.scratch)?;
        let reaching = &mut worker.reaching;
        if let Rows::Listed(picked) = rows {
            let threshold = |row: u32| thresholds[row as usize - run.start];
            let both = scored.bounded_parts().iter().zip(picked);
            reaching.clear();
            reaching.extend(
                (0..)
                    .zip(both)
                    .filter(|&(_, (&score, &row))| !is_under(score, threshold(row)))
                    .map(|(place, _)| place),
            );
        } else {
            pick_reaching(scored.bounded_parts(), thresholds, 0, reaching);
        }
        worker.is_pruning = reaching.len() <= MOST_TO_PICK;
        for place in reaching.iter().map(|&place| place as usize) {
            let slot = rows.at(place) - run.start;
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
        }
        Ok(())
    }

    /// The second step of a round: puts the workers' survivors into their sets.
    fn admit(&mut self, round: &Round) -> Result<()> {
        let (workers, width) = (&self.workers, 1 << round.range_bits);
        let count: usize = workers.iter().flat_map(|worker| &worker.survivors).map(Vec::len).sum();
        let ranges = self.sets.ranges(width).zip(self.gates.chunks_mut(width)).enumerate();
        let (queue, wants_entered) = (Mutex::new(ranges), self.entered.is_some());
        let outcomes = threads::share(8 * ROW_COST * count, || {
            let mut entered = wants_entered.then(Vec::new);
            while let Some((range, (mut sets, gates))) = claim(&queue) {
                for survivors in workers.iter().filter_map(|worker| worker.survivors.get(range)) {
                    round.admit_all(survivors, range * width, &mut sets, gates, &mut entered)?;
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
        Ok(())
    }

    /// Makes sets for the survivors whose values were not known, and puts them there.
    fn admit_strangers(&mut self, round: &Round) -> Result<()> {
        for at in 0..self.workers.len() {
            let mut strangers = std::mem::take(&mut self.workers[at].strangers);
            let mut survivors = memory::with_capacity(strangers.len())?;
            for (place, &(value, survivor)) in strangers.iter().enumerate() {
                if let Some(&(soon, _)) = strangers.get(place + AHEAD) {
                    self.numbers.prefetch(soon);
                }
                survivors.push(Survivor { set: self.number_of(value)?, ..survivor });
            }
            strangers.clear();
            if let Some(mut all) = self.sets.ranges(usize::MAX).next() {
                round.admit_all(&survivors, 0, &mut all, &mut self.gates, &mut self.entered)?;
            }
            self.workers[at].strangers = strangers;
            self.workers[at].survivors.iter_mut().for_each(Vec::clear);
        }
        Ok(())
    }

    /// The number of a value's set, which is made if it is new.
    fn number_of(&mut self, value: Fingerprint) -> Result<u32> {
        let number = self.numbers.get_or_insert(value)?;
        if number as usize == self.sets.len() {
            let threshold = if self.k == 0 { f32::INFINITY } else { f32::NEG_INFINITY };
            memory::push(&mut self.gates, Gate { threshold, ..Gate::OPEN })?;
            self.sets.push()?;
        }
        Ok(number)
    }

    /// The positions that entered a heap in the latest batch.
    pub fn newcomers(&self) -> &[usize] {
        self.entered.as_deref().unwrap_or_default()
    }

    /// Where the sets that are new in the latest batch have their first rows.
    pub fn new_sets(&self) -> impl ExactSizeIterator<Item = usize> {
        (self.earlier_sets..self.sets.len()).map(|set| self.sets.first_position(set))
    }

    /// The rows that are in a heap, in no order.
    pub fn kept(&self) -> impl Iterator<Item = &Candidate> {
        (0..self.sets.len()).flat_map(|set| self.sets.rows(set))
    }

    pub fn count_kept(&self) -> usize {
        (0..self.sets.len()).map(|set| self.sets.rows(set).len()).sum()
    }

    /// The winners, each set's best first, and the sets in order of first appearance.
    pub fn finish(self) -> Result<(Vec<Candidate>, Vec<ValueSet>)> {
        const SETS_PER_TASK: usize = 4096;
        let heaps = &self.sets;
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
        let (cost, mut rest) = (ROW_COST * winners.len(), &mut winners[..]);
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

    /// `sets` and `gates` are those from number `first` on.
    fn admit_all(
        &self,
        survivors: &[Survivor],
        first: usize,
        sets: &mut SomeHeaps,
        gates: &mut [Gate],
        entered: &mut Option<Vec<usize>>,
    ) -> Result<()> {
        for (at, survivor) in survivors.iter().enumerate() {
            if let Some(later) = survivors.get(at + 2 * AHEAD) {
                let later = later.set as usize - first;
                prefetch_at(&gates[later]);
                sets.prefetch(survivors[at + AHEAD].set as usize - first, later);
            }
            let (set, position) = (survivor.set as usize - first, survivor.candidate.position());
            if sets.note_position(set, position) {
                gates[set].first_stretch = self.stretch_of(position - self.table.first_position);
            }
            if survivor.is_ranked && sets.admit(set, survivor.candidate)? {
                if let Some(worst) = sets.threshold(set) {
                    gates[set].threshold = self.table.bounded_part(&worst);
                }
                if let Some(entered) = entered {
                    memory::push(entered, position)?;
                }
            }
        }
        Ok(())
    }
}
