//! A formula applied to whole columns: into an array, or straight into a top-k.

use std::array;
use std::ops::Range;

use crate::collector::{Candidate, Collector, TieBreak, leave_out};
use crate::column::{BLOCK, Buffer, Column, Rows};
use crate::formula::{Clamped, Formula, Rankable, evaluate};
use crate::input::{Input, Result, Rule};
use crate::lanes::Scalar;
use crate::scan;
use crate::screen::Screen;
use crate::sweep::{self, Source};

pub const WHERE: Input = Input::new("where", Rule::Flag);

/// A formula and the columns it reads, each of `len` rows or constant.
pub struct Kernel<'a, const N: usize, F> {
    pub formula: F,
    pub columns: [Column<'a>; N],
    pub len: usize,
}

struct Inputs<const N: usize>([Buffer<f32>; N]);

impl<const N: usize> Default for Inputs<N> {
    fn default() -> Self {
        Self(array::from_fn(|_| Buffer::default()))
    }
}

impl<const N: usize, F: Formula<N>> Kernel<'_, N, F> {
    /// Fills `out` with one result for each row.
    pub fn fill(&self, out: &mut [f32]) -> Result<()> {
        self.checked(|| {
            scan::fill(out, |inputs, rows, out| self.write(inputs, &Rows::Run(rows), out))
        })
    }

    /// Fills `out` from a formula whose results are small whole numbers.
    pub fn fill_codes(&self, out: &mut [u8]) -> Result<()> {
        self.checked(|| {
            scan::fill(out, |(inputs, results): &mut (_, Buffer<f32>), rows, out| {
                let results = results.take(out.len());
                self.write(inputs, &Rows::Run(rows), results)?;
                // Adding 2^23 leaves a small whole number in the low bits.
                out.iter_mut()
                    .zip(results)
                    .for_each(|(out, code)| *out = (*code + 8_388_608.0).to_bits() as u8);
                Ok(())
            })
        })
    }

    /// Runs a scan. Blocks are not visited in order, so a failure starts a search for the first.
    fn checked<T>(&self, scan: impl FnOnce() -> Result<T>) -> Result<T> {
        let check = |len| {
            F::INPUTS
                .iter()
                .zip(&self.columns)
                .try_for_each(|(input, column)| input.check_column(column, len))
        };
        check(0)?;
        scan().map_err(|error| check(self.len).err().unwrap_or(error))
    }

    /// Evaluates and checks one block, in a single sweep if it has columns to convert.
    fn write(&self, inputs: &mut Inputs<N>, rows: &Rows, out: &mut [f32]) -> Result<()> {
        let is_f32 = |column: &Column| {
            matches!(column.narrow_to(rows).0, Column::F32(_) | Column::Constant(_))
        };
        if out.len() == BLOCK
            && !self.columns.iter().all(is_f32)
            && self.formula.suits_f32()
            && let Some(sources) = self.sources(rows, inputs)
            && sweep::score(self.formula, sources, out.as_chunks_mut().0)
        {
            return Ok(());
        }
        self.block(&self.formula, inputs, rows, out).map(drop)
    }

    fn sources<'s>(
        &'s self,
        rows: &Rows,
        Inputs(buffers): &'s mut Inputs<N>,
    ) -> Option<[Source<'s>; N]> {
        let mut sources = [Source::Constant(0.0); N];
        for (i, buffer) in buffers.iter_mut().enumerate() {
            sources[i] = Source::of(&F::INPUTS[i], &self.columns[i], rows, buffer)?;
        }
        Some(sources)
    }

    /// Evaluates and checks one block, and returns its inputs.
    #[inline]
    fn block<'s>(
        &'s self,
        formula: &impl Formula<N>,
        Inputs(buffers): &'s mut Inputs<N>,
        rows: &Rows,
        out: &mut [f32],
    ) -> Result<[&'s [f32]; N]> {
        let mut inputs = [&[][..]; N];
        let mut ordinary = formula.suits_f32();
        for (i, buffer) in buffers.iter_mut().enumerate() {
            inputs[i] = self.columns[i].floats(rows, buffer);
            ordinary &= !F::INPUTS[i].hides_fault(&self.columns[i], rows);
        }
        if !(evaluate(formula, inputs, out) && ordinary) {
            self.mend(formula, inputs, rows, out)?;
        }
        Ok(inputs)
    }

    /// Checks each row of a doubtful block, and redoes in `f64` those too extreme for `f32`.
    #[cold]
    fn mend(
        &self,
        formula: &impl Formula<N>,
        inputs: [&[f32]; N],
        rows: &Rows,
        out: &mut [f32],
    ) -> Result<()> {
        for (slot, out) in out.iter_mut().enumerate() {
            let (row, mut ordinary) = (rows.at(slot), formula.suits_f32());
            for ((input, column), values) in F::INPUTS.iter().zip(&self.columns).zip(inputs) {
                input.check(column.get(row), Some(row))?;
                ordinary &= input.is_ordinary(values[slot]);
            }
            if !ordinary {
                *out =
                    formula.eval(inputs.map(|values| Scalar::<true>(values[slot].into()))).0 as f32;
            }
        }
        Ok(())
    }
}

#[derive(Default)]
struct TopScratch<const N: usize> {
    screen: Screen,
    inputs: Inputs<N>,
    scores: Buffer<f32>,
    flags: Buffer<f32>,
}

impl<const N: usize, F: Rankable<N>> Kernel<'_, N, Clamped<F>> {
    /// The positions and scores of the `k` best rows among those that `keep` is true for.
    ///
    /// Clamping preserves order, so rows are ranked unclamped and only the winners are clamped.
    pub fn top_k(&self, k: usize, keep: Option<&Column>) -> Result<Vec<(usize, f32)>> {
        let offer = |scratch: &mut TopScratch<N>, run: Range<usize>, collector: &mut Collector| {
            let TopScratch { screen, inputs, scores, flags } = scratch;
            if let Some(keep) = keep
                && !WHERE.ordinary(keep, &Rows::Run(run.clone()), flags).1
            {
                WHERE.check_column(keep, run.end)?;
            }
            let rows =
                screen.narrow(run, self.formula.formula, collector.least_unclamped(), |rows| {
                    self.sources(rows, inputs)
                });
            if rows.len() > 0 {
                let scores = scores.take(rows.len());
                let inputs = self.block(&self.formula.formula, inputs, &rows, scores)?;
                if let Some(keep) = keep {
                    leave_out(scores, keep.floats(&rows, flags), |flag| flag != 1.0);
                }
                collector.offer_block(scores, scores, &Waits { waits: inputs[F::WAIT], rows });
            }
            Ok(())
        };
        let collector = Collector::new(k, f32::NEG_INFINITY);
        let winners = self.checked(|| scan::best(self.len, collector, offer))?;
        let clamp =
            |winner: &Candidate| self.formula.clamp(Scalar::<true>(winner.score().into())).0 as f32;
        Ok(winners.iter().map(|winner| (winner.position(), clamp(winner))).collect())
    }
}

/// Breaks ties by the smaller age or delay.
struct Waits<'a> {
    waits: &'a [f32],
    rows: Rows<'a>,
}

/// Greater for a shorter wait. Those below zero count as zero.
#[inline(always)]
fn recency(wait: f32) -> i64 {
    -i64::from(wait.to_bits().cast_signed().max(0))
}

impl TieBreak for Waits<'_> {
    #[inline(always)]
    fn of(&self, slot: usize) -> (i64, usize) {
        (recency(self.waits[slot]), self.rows.at(slot))
    }

    #[inline(always)]
    fn best(&self) -> (i64, usize) {
        let shortest =
            self.waits.iter().fold(i32::MAX, |least, wait| least.min(wait.to_bits().cast_signed()));
        (recency(f32::from_bits(shortest.cast_unsigned())), self.rows.none_before())
    }
}
