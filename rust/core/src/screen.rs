//! Finds the few rows of a block that can still win, so that a top-k need not score the rest.
//!
//! One loop reads every column as the caller holds it, checks it, and compares a cheap upper bound
//! on the score with the bar. It keeps up with memory, which separate passes do not.

use std::ops::Range;

use fearless_simd::{dispatch, f32x8, f64x8, i32x16, i64x8, prelude::*};

use crate::column::{BLOCK, Buffer, Column, Rows};
use crate::formula::{Formula, Watch, for_each_input};
use crate::input::Input;
use crate::lanes::Vector;
use crate::simd::{self, Floats, LANES, prefetch};
use crate::time::Window;

/// Beyond this, picking rows out costs more than scoring them all.
const MOST_CONTENDERS: usize = BLOCK / 4;
/// Blocks to score whole after one that screening did not help.
const REST: u8 = 15;

/// One block of an input, in a form that the screen reads in place.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Floats(&'a [f32; BLOCK]),
    Doubles(&'a [f64; BLOCK]),
    Integers(&'a [i64; BLOCK]),
    /// Instants, read as a little less than their ages.
    Ages(&'a [i64; BLOCK], Window),
}

#[derive(Default)]
pub(crate) struct Screen {
    bounds: Buffer<f32>,
    contenders: Vec<u32>,
    resting: u8,
}

impl Screen {
    /// The rows of `run` that must be scored: those that may reach `bar`, or else all of them.
    ///
    /// Rows that are left out have been checked. `sources` gives `None` for a block that needs a
    /// closer look. The formula must never fall as its curve's factor rises.
    #[inline]
    pub fn narrow<'s, const N: usize>(
        &mut self,
        run: Range<usize>,
        formula: impl Formula<N>,
        bar: f32,
        sources: impl FnOnce(&Rows) -> Option<[Source<'s>; N]>,
    ) -> Rows<'_> {
        let (start, listable) =
            (run.start as u32, run.len() == BLOCK && u32::try_from(run.end).is_ok());
        let whole = Rows::Run(run);
        if self.resting > 0 || !listable || !formula.suits_f32() {
            self.resting = self.resting.saturating_sub(1);
            return whole;
        }
        let bounds = self.bounds.take(BLOCK).as_chunks_mut().0;
        if let Some(highest) = sources(&whole).and_then(|sources| bound(formula, sources, bounds)) {
            self.contenders.clear();
            if highest >= bar {
                dispatch!(simd::level(), simd => list_reaching(simd, bounds, bar, start, &mut self.contenders));
            }
            if self.contenders.len() <= MOST_CONTENDERS {
                return Rows::Listed(&self.contenders);
            }
        }
        self.resting = REST;
        whole
    }
}

#[inline(always)]
fn list_reaching<S: Simd>(
    simd: S,
    bounds: &[[f32; LANES]],
    bar: f32,
    start: u32,
    rows: &mut Vec<u32>,
) {
    for (start, vectors) in (start..).step_by(4 * LANES).zip(bounds.as_chunks::<4>().0) {
        let [a, b, c, d] = vectors;
        let (a, b, c, d) =
            (simd::load(simd, a), simd::load(simd, b), simd::load(simd, c), simd::load(simd, d));
        if a.max(b).max(c.max(d)).simd_ge(bar).any_true() {
            let mut slots = 0;
            for bounds in [d, c, b, a] {
                slots = slots << LANES | bounds.simd_ge(bar).to_bitmask();
            }
            while slots != 0 {
                rows.push(start + slots.trailing_zeros());
                slots &= slots - 1;
            }
        }
    }
}

/// Writes an upper bound on each row's score, and gives the highest if all inputs were ordinary.
#[inline(never)]
fn bound<const N: usize>(
    formula: impl Formula<N>,
    sources: [Source; N],
    out: &mut [[f32; LANES]],
) -> Option<f32> {
    let floats =
        sources.map(|source| if let Source::Floats(values) = source { Some(values) } else { None });
    dispatch!(simd::level(), simd => {
        // The same loop twice: the first is compiled with no branches on the kinds of its sources.
        if floats.iter().all(Option::is_some) {
            bound_with(simd, formula, floats.map(|values| Source::Floats(values.unwrap_or(&[0.0; BLOCK]))), out)
        } else {
            bound_with(simd, formula, sources, out)
        }
    })
}

#[inline(always)]
fn bound_with<S: Simd, const N: usize, F: Formula<N>>(
    simd: S,
    formula: F,
    sources: [Source; N],
    out: &mut [[f32; LANES]],
) -> Option<f32> {
    let (mut watch, mut wide_bits) = (Watch::<S, N>::new(simd), i64x8::splat(simd, 0));
    let mut highest = f32x8::splat(simd, 0.0);
    for (vector, out) in out[..BLOCK / LANES].iter_mut().enumerate() {
        let mut lanes = [Vector::<S, true>(Floats::splat(simd, 0.0)); N];
        for_each_input!(i < N, {
            lanes[i].0 = sources[i].load(simd, vector, &mut wide_bits);
            watch.see(i, &F::INPUTS[i], lanes[i].0);
        });
        let bounds = formula.eval(lanes).0;
        bounds.store_array(out);
        let (low, high) = bounds.split();
        highest = highest.max(low.max(high));
    }
    let ordinary = watch.all_ordinary(&F::INPUTS) && wide_bits.iter().all(|bits| bits >> 31 == 0);
    ordinary.then_some(highest.reduce_max())
}

impl<'a> Source<'a> {
    /// A whole block: as it is held if the screen reads that, else converted into `buffer`.
    #[inline]
    pub fn of(
        input: &Input,
        column: &'a Column,
        rows: &Rows,
        buffer: &'a mut Buffer<f32>,
    ) -> Option<Self> {
        match column.narrow_to(rows) {
            _ if input.hides_fault(column, rows) => None,
            (Column::F64(values), Rows::Run(run)) => values[run].try_into().ok().map(Self::Doubles),
            (Column::I64(values), Rows::Run(run)) => {
                values[run].try_into().ok().map(Self::Integers)
            }
            _ => column.floats(rows, buffer).try_into().ok().map(Self::Floats),
        }
    }

    /// Integers are read by way of `i32`; `wide_bits` gathers the bits that show if one is too big.
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, vector: usize, wide_bits: &mut i64x8<S>) -> Floats<S> {
        #[inline(always)]
        fn sixteen<T>(values: &[T; BLOCK], vector: usize) -> &[T; LANES] {
            let values = &values.as_chunks().0[vector];
            prefetch(values);
            if size_of::<T>() == 8 {
                prefetch(&values[LANES / 2..]);
            }
            values
        }
        #[inline(always)]
        fn halves<S: Simd, V: SimdBase<S>>(
            simd: S,
            values: &[V::Element; BLOCK],
            vector: usize,
        ) -> (V, V) {
            let (low, high) = sixteen(values, vector).split_at(LANES / 2);
            (V::from_slice(simd, low), V::from_slice(simd, high))
        }
        match *self {
            Self::Floats(values) => simd::load(simd, sixteen(values, vector)),
            Self::Doubles(values) => {
                let (low, high) = halves::<S, f64x8<S>>(simd, values, vector);
                low.narrow(high)
            }
            Self::Integers(values) => {
                let (low, high) = halves::<S, i64x8<S>>(simd, values, vector);
                *wide_bits |= low | high;
                low.narrow(high).to_float()
            }
            Self::Ages(ticks, window) => {
                let (low, high) = halves::<S, i64x8<S>>(simd, ticks, vector);
                let low = ((low - window.start).cast_unsigned() >> window.shift).cast_signed();
                let high = ((high - window.start).cast_unsigned() >> window.shift).cast_signed();
                *wide_bits |= low | high;
                let steps = i32x16::splat(simd, window.last_step) - low.narrow(high);
                steps.to_float::<Floats<S>>() * window.days_per_step
            }
        }
    }
}
