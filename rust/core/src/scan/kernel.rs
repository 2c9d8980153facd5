//! A formula applied to whole columns: into an array, or straight into a top-k.

use std::array;
use std::cell::Cell;

use super::driver::Task;
use super::{
    BlockInput, Candidate, Collector, Pruner, TieBreak, driver, evaluate, evaluate_mixed,
    leave_out, upper_bounds,
};
use crate::error::Result;
use crate::formulas::{Clamped, Formula, Rankable};
use crate::input::{BLOCK, Buffer, Column, Input, Rows, Rule};
use crate::simd::{Scalar, WidenedFloat32};

pub const WHERE: Input = Input::new("where", Rule::Flag);

/// Columns are mostly read in place, so blocks can be long, which spreads their fixed cost.
const LONG_BLOCK: usize = 16 * BLOCK;

/// A formula and the columns it reads, each of `len` rows or constant.
pub struct Kernel<'a, const N: usize, F> {
    pub formula: F,
    pub columns: [Column<'a>; N],
    pub len: usize,
}

struct Buffers<const N: usize>([Buffer<f32>; N]);

impl<const N: usize> Default for Buffers<N> {
    fn default() -> Self {
        Self(array::from_fn(|_| Buffer::default()))
    }
}

impl<const N: usize, F: Formula<N>> Kernel<'_, N, F> {
    /// Fills `out` with one result for each row.
    pub fn fill(&self, out: &mut [f32]) -> Result<()> {
        self.checked(|| {
            driver::fill(out, LONG_BLOCK, |buffers, rows, out| {
                self.write(buffers, &Rows::Run(rows), out)
            })
        })
    }

    /// Fills `out` from a formula whose results are small whole numbers.
    pub fn fill_codes(&self, out: &mut [u8]) -> Result<()> {
        self.checked(|| {
            driver::fill(out, BLOCK, |(buffers, results): &mut (_, Buffer<f32>), rows, out| {
                let results = results.take(out.len());
                self.write(buffers, &Rows::Run(rows), results)?;
                // Adding 2^23 leaves a small whole number in the low bits.
                out.iter_mut()
                    .zip(results)
                    .for_each(|(out, code)| *out = (*code + 8_388_608.0).to_bits() as u8);
                Ok(())
            })
        })
    }

    /// Runs a scan. Blocks are not visited in order, so a failure starts a search for the first.
    #[inline]
    fn checked<T>(&self, scan: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut inputs = F::INPUTS.iter().zip(&self.columns);
        for (input, column) in inputs.clone() {
            if let Column::Constant(value) = column {
                input.check(*value, None)?;
            }
        }
        scan().or_else(|error| {
            inputs.try_for_each(|(input, column)| input.require_column(column, self.len))?;
            Err(error)
        })
    }

    /// Evaluates and checks one block.
    #[inline]
    fn write(&self, buffers: &mut Buffers<N>, rows: &Rows, out: &mut [f32]) -> Result<()> {
        match self.block_inputs(rows, buffers) {
            Some(inputs) if evaluate_mixed(&self.formula, &inputs, out) => Ok(()),
            _ => self.recheck_in_f64(&self.formula, buffers, rows, out),
        }
    }

    /// `None` if the block needs a closer look.
    #[inline]
    fn block_inputs<'s>(
        &'s self,
        rows: &Rows,
        Buffers(buffers): &'s mut Buffers<N>,
    ) -> Option<[BlockInput<'s>; N]> {
        let mut inputs = [BlockInput::Constant(0.0); N];
        for (i, buffer) in buffers.iter_mut().enumerate() {
            inputs[i] = BlockInput::of(&F::INPUTS[i], &self.columns[i], rows, buffer)?;
        }
        self.formula.suits_f32().then_some(inputs)
    }

    /// Checks a doubtful block exactly, and redoes in `f64` the rows too extreme for `f32`.
    #[cold]
    fn recheck_in_f64(
        &self,
        formula: &impl Formula<N>,
        Buffers(buffers): &mut Buffers<N>,
        rows: &Rows,
        out: &mut [f32],
    ) -> Result<()> {
        let mut inputs = [&[][..]; N];
        for (i, buffer) in buffers.iter_mut().enumerate() {
            let any_missing;
            (inputs[i], any_missing) = F::INPUTS[i].block(&self.columns[i], rows, buffer)?;
            if any_missing {
                F::INPUTS[i].check(f64::NAN, None)?;
            }
        }
        evaluate(formula, inputs, out);
        for (slot, out) in out.iter_mut().enumerate() {
            let row = inputs.map(|values| values[slot]);
            let in_range =
                F::INPUTS.iter().zip(row).all(|(input, value)| input.in_fast_range(value));
            if !(in_range && formula.suits_f32()) {
                *out =
                    formula.eval::<WidenedFloat32>(row.map(|value| Scalar(value.into()))).0 as f32;
            }
        }
        Ok(())
    }
}

thread_local! {
    /// Kept between calls, since clearing a new one is a tenth of a small top-k.
    static SCORES: Cell<Buffer<f32>> = Cell::default();
}

#[derive(Default)]
struct TopScratch<const N: usize> {
    pruner: Pruner,
    buffers: Buffers<N>,
    scores: Buffer<f32>,
    ages: Buffer<f32>,
    flags: Buffer<f32>,
}

impl<const N: usize, F: Rankable<N>> Kernel<'_, N, Clamped<F>> {
    /// The `k` best rows among those that `keep` is true for.
    ///
    /// Clamping preserves order, so rows are ranked unclamped; see [`score_of`](Self::score_of).
    pub fn top_k(&self, k: usize, keep: Option<&Column>) -> Result<Vec<Candidate>> {
        let formula = &self.formula.formula;
        let offer = |scratch: &mut TopScratch<N>, task: Task, collector: &mut Collector| {
            let TopScratch { pruner, buffers, scores, ages, flags } = scratch;
            if let (Some(keep), Task::Block(run)) = (keep, &task)
                && !matches!(WHERE.block(keep, &Rows::Run(run.clone()), flags), Ok((_, false)))
            {
                WHERE.require_column(keep, run.end)?;
            }
            let rows =
                pruner.candidates(task, collector.threshold().unclamped(), |rows, bounds| {
                    upper_bounds(formula, &self.block_inputs(rows, buffers)?, bounds)
                });
            if rows.len() == 0 {
                return Ok(());
            }
            let scores = scores.take(rows.len());
            match self.block_inputs(&rows, buffers) {
                Some(inputs) if evaluate_mixed(formula, &inputs, scores) => {}
                _ => self.recheck_in_f64(formula, buffers, &rows, scores)?,
            }
            if let Some(keep) = keep {
                leave_out(scores, WHERE.floats(keep, &rows, flags), |flag| flag != 1.0);
            }
            let ages = self.columns[F::TIE_BREAK].floats(&rows, false, ages);
            collector.offer_block(scores, scores, &AgeTieBreak { ages, rows });
            Ok(())
        };
        let mut collector = Collector::new(k, f32::NEG_INFINITY);
        self.checked(|| match self.len {
            // Too few rows for pruning to repay the search for a threshold.
            len @ 1..=LONG_BLOCK => {
                collector.reserve(len)?;
                let mut scratch = TopScratch { scores: SCORES.take(), ..TopScratch::default() };
                offer(&mut scratch, Task::Block(0..len), &mut collector)?;
                SCORES.set(scratch.scores);
                Ok(())
            }
            len => driver::collect(len, &mut collector, offer),
        })?;
        Ok(collector.finish())
    }

    pub fn score_of(&self, winner: &Candidate) -> f32 {
        self.formula.clamp::<WidenedFloat32>(Scalar(winner.score().into())).0 as f32
    }
}

/// Breaks ties by the smaller age or delay.
struct AgeTieBreak<'a> {
    ages: &'a [f32],
    rows: Rows<'a>,
}

/// Greater for a smaller age. Those below zero count as zero.
#[inline(always)]
fn recency(age: f32) -> i64 {
    -i64::from(age.to_bits().cast_signed().max(0))
}

impl TieBreak for AgeTieBreak<'_> {
    #[inline(always)]
    fn of(&self, slot: usize) -> (i64, usize) {
        (recency(self.ages[slot]), self.rows.at(slot))
    }

    #[inline(always)]
    fn best(&self) -> (i64, usize) {
        let least =
            self.ages.iter().fold(i32::MAX, |least, age| least.min(age.to_bits().cast_signed()));
        (recency(f32::from_bits(least.cast_unsigned())), self.rows.none_before())
    }
}
