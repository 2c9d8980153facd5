//! Finds the few rows of a block that can still win, so that a top-k need not score the rest.
//!
//! This is threshold pruning, as in MaxScore and block-max WAND. One pass checks every column and
//! takes a cheap upper bound on each score. A block whose highest bound is under the k-th best so
//! far is done with; otherwise the rows whose bounds reach it are listed, to be scored exactly.

use fearless_simd::{dispatch, prelude::*};

use super::driver::Task;
use crate::input::{BLOCK, Buffer, Rows};
use crate::simd::{self, LANES};

/// Beyond this, picking rows out costs more than scoring them all.
const MOST_CANDIDATES: usize = BLOCK / 4;
/// Candidates wait until there are this many, so that their cache misses overlap.
const FEWEST_CANDIDATES: usize = 64;
/// The most blocks to score whole before pruning is tried again.
const LONGEST_BACKOFF: u8 = 31;

#[derive(Default)]
pub(crate) struct Pruner {
    bounds: Buffer<f32>,
    waiting: Vec<u32>,
    candidates: Vec<u32>,
    blocks_to_skip: u8,
    backoff: u8,
}

impl Pruner {
    /// The rows to score now: a whole block, or those of it and of earlier blocks that may reach
    /// `threshold`.
    ///
    /// `upper_bounds` checks the rows, writes a bound for each, and returns the highest. It gives
    /// `None` for a block that needs a closer look.
    #[inline]
    pub fn candidates(
        &mut self,
        task: Task,
        threshold: f32,
        upper_bounds: impl FnOnce(&Rows, &mut [f32]) -> Option<f32>,
    ) -> Rows<'_> {
        let Task::Block(run) = task else { return self.take_waiting() };
        let start = run.start as u32;
        let listable = run.len() == BLOCK && u32::try_from(run.end).is_ok();
        let whole = Rows::Run(run);
        if self.blocks_to_skip > 0 || !listable || threshold == f32::NEG_INFINITY {
            self.blocks_to_skip = self.blocks_to_skip.saturating_sub(1);
            return whole;
        }
        let bounds = self.bounds.take(BLOCK);
        if let Some(highest) = upper_bounds(&whole, bounds) {
            let before = self.waiting.len();
            if highest >= threshold {
                pick_at_least(bounds, threshold, start, &mut self.waiting);
            }
            if self.waiting.len() - before <= MOST_CANDIDATES {
                self.backoff = 0;
                let is_enough = self.waiting.len() >= FEWEST_CANDIDATES;
                return if is_enough { self.take_waiting() } else { Rows::Listed(&[]) };
            }
            self.waiting.truncate(before);
        }
        self.blocks_to_skip = self.backoff;
        self.backoff = (2 * self.backoff + 1).min(LONGEST_BACKOFF);
        whole
    }

    fn take_waiting(&mut self) -> Rows<'_> {
        self.candidates.clear();
        self.candidates.append(&mut self.waiting);
        Rows::Listed(&self.candidates)
    }
}

/// False if either is NaN.
#[inline(always)]
pub(crate) fn is_under(score: f32, threshold: f32) -> bool {
    score < threshold
}

/// Lists the rows, counted from `start`, whose scores are not under thresholds of their own.
pub(crate) fn pick_reaching(scores: &[f32], thresholds: &[f32], start: u32, picked: &mut Vec<u32>) {
    picked.clear();
    let (vectors, tail) = scores.as_chunks::<{ 4 * LANES }>();
    let pairs = vectors.iter().zip(thresholds.as_chunks::<{ 4 * LANES }>().0);
    dispatch!(simd::level(), simd => {
        // 64 rows at a time, since the end of each inner loop is mispredicted.
        for (start, (scores, thresholds)) in (start..).step_by(4 * LANES).zip(pairs) {
            let mut under = 0;
            for (scores, thresholds) in scores.as_chunks().0.iter().zip(thresholds.as_chunks().0).rev() {
                under = under << LANES | simd::load(simd, scores).simd_lt(simd::load(simd, thresholds)).to_bitmask();
            }
            push_set_bits(!under, start, picked);
        }
    });
    let rest = scores.len() - tail.len()..scores.len();
    picked.extend(
        rest.filter(|&at| !is_under(scores[at], thresholds[at])).map(|at| start + at as u32),
    );
}

/// Adds the rows, counted from `start`, whose scores reach one threshold, which NaN does not.
pub(crate) fn pick_at_least(scores: &[f32], threshold: f32, start: u32, picked: &mut Vec<u32>) {
    let (vectors, tail) = scores.as_chunks::<{ 4 * LANES }>();
    dispatch!(simd::level(), simd => {
        for (start, scores) in (start..).step_by(4 * LANES).zip(vectors) {
            let mut slots = 0;
            for scores in scores.as_chunks().0.iter().rev() {
                slots = slots << LANES | simd::load(simd, scores).simd_ge(threshold).to_bitmask();
            }
            push_set_bits(slots, start, picked);
        }
    });
    let rest = scores.len() - tail.len()..scores.len();
    picked.extend(rest.filter(|&at| scores[at] >= threshold).map(|at| start + at as u32));
}

#[inline(always)]
fn push_set_bits(mut bits: u64, start: u32, rows: &mut Vec<u32>) {
    if bits == u64::MAX {
        return rows.extend(start..start + 64);
    }
    rows.extend((0..bits.count_ones()).map(|_| {
        let row = start + bits.trailing_zeros();
        bits &= bits - 1;
        row
    }));
}
