//! The one total order of rankings, and the collector that keeps the best `k` under it.

use std::cmp::Reverse;

use fearless_simd::{dispatch, mask32x16, prelude::*};

use super::pick_at_least;
use crate::error::Result;
use crate::simd::{self, LANES};

/// A ranked row. Greater is better: by score, then the value before clamping, then recency, then
/// the earlier position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate {
    scores: u64,
    recency: i64,
    position: Reverse<usize>,
}

impl Candidate {
    /// Below every row that scores at least `score`.
    pub(crate) fn below(score: f32) -> Self {
        Self::new(score, f32::NEG_INFINITY, i64::MIN, usize::MAX)
    }

    #[inline]
    pub(crate) fn new(score: f32, unclamped: f32, recency: i64, position: usize) -> Self {
        let scores = u64::from(to_ordered(score)) << 32 | u64::from(to_ordered(unclamped));
        Self { scores, recency, position: Reverse(position) }
    }

    pub fn score(&self) -> f32 {
        from_ordered((self.scores >> 32) as u32)
    }

    pub(crate) fn unclamped(&self) -> f32 {
        from_ordered(self.scores as u32)
    }

    pub fn position(&self) -> usize {
        self.position.0
    }

    /// The same row, with its position counted another way.
    pub fn at(self, position: usize) -> Self {
        Self { position: Reverse(position), ..self }
    }
}

const SIGN: u32 = 1 << 31;

/// Bits that sort as the floats do, with both zeros equal.
#[inline]
fn to_ordered(value: f32) -> u32 {
    let bits = (value + 0.0).to_bits();
    if bits & SIGN == 0 { bits | SIGN } else { !bits }
}

fn from_ordered(bits: u32) -> f32 {
    f32::from_bits(if bits & SIGN == 0 { !bits } else { bits ^ SIGN })
}

/// Leaves rows out of a block by turning their scores to NaN.
#[inline]
pub(crate) fn leave_out<T: Copy>(scores: &mut [f32], values: &[T], unwanted: impl Fn(T) -> bool) {
    replace_where(scores, values, f32::NAN, unwanted);
}

#[inline]
pub(crate) fn replace_where<T: Copy>(
    scores: &mut [f32],
    values: &[T],
    with: f32,
    unwanted: impl Fn(T) -> bool,
) {
    simd::vectorized(
        #[inline(always)]
        || {
            for (score, &value) in scores.iter_mut().zip(values) {
                *score = if unwanted(value) { with } else { *score };
            }
        },
    );
}

/// What decides between the rows of a block when their scores tie.
pub(crate) trait TieBreak {
    /// The recency and position of the row in `slot`.
    fn of(&self, slot: usize) -> (i64, usize);
    /// The best recency and the best position in the block.
    fn best(&self) -> (i64, usize);
}

/// Keeps up to `2k` candidates and truncates them to `k` by selection, which beats a heap.
#[derive(Clone)]
pub(crate) struct Collector {
    k: usize,
    kept: Vec<Candidate>,
    /// What a candidate must beat: the k-th best at the last truncation.
    threshold: Candidate,
    /// How many of `kept` [`newcomers`](Self::newcomers) has given.
    listed: usize,
}

impl Collector {
    pub fn new(k: usize, min_score: f32) -> Self {
        let threshold = if k == 0 {
            Candidate::new(f32::INFINITY, f32::INFINITY, i64::MAX, 0)
        } else {
            Candidate::below(min_score)
        };
        Self { k, kept: Vec::with_capacity(2 * k.min(128)), threshold, listed: 0 }
    }

    #[inline]
    pub fn wants(&self, candidate: &Candidate) -> bool {
        *candidate > self.threshold
    }

    pub fn threshold(&self) -> &Candidate {
        &self.threshold
    }

    /// Reserves capacity for what `rows` more rows can add, so that offering them never allocates.
    pub fn reserve(&mut self, rows: usize) -> Result<()> {
        let most = self.k.saturating_mul(2).saturating_sub(self.kept.len());
        Ok(self.kept.try_reserve(rows.min(most))?)
    }

    /// The rows that may be among the best, in no order.
    pub fn kept(&self) -> &[Candidate] {
        &self.kept
    }

    /// Those that were kept since this was last asked and, after a truncation, the rest too.
    pub fn newcomers(&mut self) -> &[Candidate] {
        &self.kept[std::mem::replace(&mut self.listed, self.kept.len())..]
    }

    #[inline]
    pub fn offer(&mut self, candidate: Candidate) {
        if self.wants(&candidate) {
            self.kept.push(candidate);
            if self.kept.len() / 2 >= self.k {
                self.truncate_to_k();
            }
        }
    }

    /// Truncates if that costs less than a pass over `rows` rows, so that a stream stays linear.
    pub fn truncate_if_cheap(&mut self, rows: usize) {
        if self.k <= rows {
            self.truncate_to_k();
        }
    }

    /// Raises the threshold to the k-th best so far.
    fn truncate_to_k(&mut self) {
        if self.k > 0 && self.kept.len() >= self.k {
            self.threshold = *self.kept.select_nth_unstable_by(self.k - 1, |a, b| b.cmp(a)).1;
            self.kept.truncate(self.k);
            self.listed = 0;
        }
    }

    /// An empty collector with the same threshold, for another thread.
    pub fn fork(&self) -> Self {
        Self { kept: Vec::new(), listed: 0, ..*self }
    }

    pub fn merge(&mut self, other: Self) -> Result<()> {
        self.reserve(other.kept.len())?;
        other.kept.into_iter().for_each(|candidate| self.offer(candidate));
        Ok(())
    }

    /// The winners, best first.
    pub fn finish(mut self) -> Vec<Candidate> {
        self.truncate_to_k();
        self.kept.sort_unstable_by(|a, b| b.cmp(a));
        self.kept
    }

    /// Offers a block of rows. A NaN score leaves its row out.
    #[inline]
    pub fn offer_block(&mut self, scores: &[f32], unclamped: &[f32], ties: &impl TieBreak) {
        dispatch!(simd::level(), simd => self.offer_reaching(simd, scores, unclamped, ties));
    }

    /// One pass compares the block with the threshold, a vector at a time. Only if some row can beat
    /// it does a second pass pick those rows out.
    #[inline(always)]
    fn offer_reaching<S: Simd>(
        &mut self,
        simd: S,
        scores: &[f32],
        unclamped: &[f32],
        ties: &impl TieBreak,
    ) {
        let candidate = |slot: usize| {
            let (recency, position) = ties.of(slot);
            Candidate::new(scores[slot], unclamped[slot], recency, position)
        };
        let (vectors, tail) = scores.as_chunks::<LANES>();
        let is_first = self.kept.is_empty() && self.threshold.recency == i64::MIN;
        if is_first {
            self.raise_threshold(simd, vectors);
        }
        for (slot, &score) in (vectors.len() * LANES..).zip(tail) {
            if score >= self.threshold.score() {
                self.offer(candidate(slot));
            }
        }

        if is_first && self.threshold.score() > f32::NEG_INFINITY {
            // Few rows reach it, and listing them first spares a mispredicted branch for each.
            let mut slots = Vec::with_capacity(4 * self.k.min(128));
            pick_at_least(vectors.as_flattened(), self.threshold.score(), 0, &mut slots);
            return slots.into_iter().for_each(|slot| self.offer(candidate(slot as usize)));
        }
        let unclamped = unclamped.as_chunks().0;
        if !is_first && !self.any_can_win(simd, vectors, unclamped, ties) {
            return;
        }
        for (vector, (scores, unclamped)) in vectors.iter().zip(unclamped).enumerate() {
            if simd::load(simd, scores).simd_ge(self.threshold.score()).any_true() {
                let (above, tied) = self.compare(simd, scores, unclamped);
                let mut slots = (above | tied).to_bitmask();
                while slots != 0 {
                    self.offer(candidate(vector * LANES + slots.trailing_zeros() as usize));
                    slots &= slots - 1;
                }
            }
        }
    }

    #[inline(always)]
    fn any_can_win<S: Simd>(
        &self,
        simd: S,
        scores: &[[f32; LANES]],
        unclamped: &[[f32; LANES]],
        ties: &impl TieBreak,
    ) -> bool {
        let mut any_above = mask32x16::splat(simd, false);
        let mut any_tied = any_above;
        for (scores, unclamped) in scores.iter().zip(unclamped) {
            let (above, tied) = self.compare(simd, scores, unclamped);
            (any_above, any_tied) = (any_above | above, any_tied | tied);
        }
        // Floors, caps and copies tie whole blocks with the threshold; decide those in one comparison.
        any_above.any_true()
            || any_tied.any_true() && {
                let (recency, position) = ties.best();
                self.wants(&Candidate { recency, position: Reverse(position), ..self.threshold })
            }
    }

    /// Spares a first block most of its offers. Its rows are dealt into over `2k` groups, and at least
    /// `k` rows reach the k-th best of the groups' highest scores.
    #[inline(always)]
    fn raise_threshold<S: Simd>(&mut self, simd: S, vectors: &[[f32; LANES]]) {
        let width = self.k / (LANES / 2) + 1;
        if self.k == 0 || vectors.len() / 2 < width {
            return;
        }
        let mut highest = Vec::with_capacity(width * LANES);
        for first in 0..width {
            let mut so_far = simd::Floats::splat(simd, f32::NEG_INFINITY);
            for scores in vectors[first..].iter().step_by(width) {
                let scores = simd::load(simd, scores);
                so_far = scores.simd_gt(so_far).select(scores, so_far);
            }
            highest.extend(so_far.map(|score| !to_ordered(score)));
        }
        let reached = from_ordered(!*highest.select_nth_unstable(self.k - 1).1);
        self.threshold = self.threshold.max(Candidate::below(reached));
    }

    /// Which rows are above the threshold by their scores, and which are level with it.
    #[inline(always)]
    fn compare<S: Simd>(
        &self,
        simd: S,
        scores: &[f32; LANES],
        unclamped: &[f32; LANES],
    ) -> (mask32x16<S>, mask32x16<S>) {
        let scores = simd::load(simd, scores);
        let unclamped = simd::load(simd, unclamped);
        let level = scores.simd_eq(self.threshold.score());
        let above = scores.simd_gt(self.threshold.score())
            | level & unclamped.simd_gt(self.threshold.unclamped());
        (above, level & unclamped.simd_eq(self.threshold.unclamped()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    struct Recencies<'a>(&'a [i64], usize);

    impl TieBreak for Recencies<'_> {
        fn of(&self, slot: usize) -> (i64, usize) {
            (self.0[slot], self.1 + slot)
        }

        fn best(&self) -> (i64, usize) {
            (self.0.iter().copied().max().unwrap_or(0), self.1)
        }
    }

    #[test]
    fn the_order_is_score_then_unclamped_then_recency_then_position() {
        let rising = [
            Candidate::below(-1.0),
            Candidate::new(-1.0, 0.0, 9, 0),
            Candidate::new(-0.0, 0.5, 9, 0),
            Candidate::new(0.0, 0.6, 1, 7),
            Candidate::new(0.0, 0.6, 2, 8),
            Candidate::new(0.0, 0.6, 2, 3),
            Candidate::new(f32::MIN_POSITIVE, 0.0, 0, 9),
        ];
        assert!(rising.is_sorted_by(|a, b| a < b));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(0),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// Few levels make mass ties, and a score of 0 stands for a row that is left out.
        #[test]
        fn a_collector_gives_the_head_of_a_full_sort(
            rows in prop::collection::vec((0..5u8, 0..3u8, 0..3i64), 0..600),
            k in 0..80usize,
            block in 1..300usize,
            min_score in 0..4u8,
        ) {
            let scores = Vec::from_iter(rows.iter().map(|row| if row.0 == 0 { f32::NAN } else { row.0.into() }));
            let unclamped = Vec::from_iter(rows.iter().map(|row| f32::from(row.1)));
            let recencies = Vec::from_iter(rows.iter().map(|row| row.2));
            let mut collector = Collector::new(k, min_score.into());
            let mut announced = Vec::new();
            for start in (0..rows.len()).step_by(block) {
                let run = start..rows.len().min(start + block);
                let ties = Recencies(&recencies[run.clone()], start);
                collector.offer_block(&scores[run.clone()], &unclamped[run], &ties);
                announced.extend_from_slice(collector.newcomers());
            }
            let all = (0..rows.len()).filter(|&row| scores[row] >= f32::from(min_score));
            let mut expected = Vec::from_iter(all.map(|row| Candidate::new(scores[row], unclamped[row], recencies[row], row)));
            expected.sort_by(|a, b| b.cmp(a));
            expected.truncate(k);
            prop_assert!(expected.iter().all(|winner| announced.contains(winner)));
            prop_assert_eq!(collector.finish(), expected);
        }
    }
}
