//! Finds the few rows of a block that can still win, so that a top-k need not score the rest.
//!
//! One loop reads every column as the caller holds it, checks it, and compares a cheap upper bound
//! on the score with the bar. It keeps up with memory, which separate passes do not.

use std::ops::Range;

use fearless_simd::{dispatch, f64x8, i32x16, i64x8, prelude::*};

use crate::column::{BLOCK, Rows};
use crate::formula::{Formula, Watch, for_each_input};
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
        let mut passed = [0; BLOCK / LANES];
        if sources(&whole).is_some_and(|sources| sift(formula, sources, bar, &mut passed)) {
            self.contenders.clear();
            for (start, word) in (start..).step_by(64).zip(passed.as_chunks::<4>().0) {
                let mut slots =
                    word.iter().rfold(0, |slots, &vector| slots << LANES | u64::from(vector));
                while slots != 0 {
                    self.contenders.push(start + slots.trailing_zeros());
                    slots &= slots - 1;
                }
            }
            if self.contenders.len() <= MOST_CONTENDERS {
                return Rows::Listed(&self.contenders);
            }
        }
        self.resting = REST;
        whole
    }
}

/// Sets a bit for each row that may reach `bar`, and says whether all inputs were ordinary.
#[inline(never)]
fn sift<const N: usize>(
    formula: impl Formula<N>,
    sources: [Source; N],
    bar: f32,
    passed: &mut [u16; BLOCK / LANES],
) -> bool {
    dispatch!(simd::level(), simd => sift_with(simd, formula, sources, bar, passed))
}

#[inline(always)]
fn sift_with<S: Simd, const N: usize, F: Formula<N>>(
    simd: S,
    formula: F,
    sources: [Source; N],
    bar: f32,
    passed: &mut [u16; BLOCK / LANES],
) -> bool {
    let (mut watch, mut wide_bits) = (Watch::<S, N>::new(simd), i64x8::splat(simd, 0));
    for (vector, passed) in passed.iter_mut().enumerate() {
        let mut lanes = [Vector::<S, true>(Floats::splat(simd, 0.0)); N];
        for_each_input!(i < N, {
            lanes[i].0 = sources[i].load(simd, vector, &mut wide_bits);
            watch.see(i, &F::INPUTS[i], lanes[i].0);
        });
        let hopeful = formula.eval(lanes).0.simd_ge(bar);
        if hopeful.any_true() {
            *passed = hopeful.to_bitmask() as u16;
        }
    }
    watch.all_ordinary(&F::INPUTS) && wide_bits.iter().all(|bits| bits >> 31 == 0)
}

impl Source<'_> {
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
