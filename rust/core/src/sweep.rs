//! One loop that reads a block's columns as the caller holds them, checks them and scores them.
//!
//! Memory then streams in during the arithmetic. With a pass for each conversion, they take turns.

use fearless_simd::{dispatch, f32x8, f64x8, i32x16, i64x8, prelude::*, u8x16};

use crate::column::{BLOCK, Buffer, Column, Rows};
use crate::formula::{Formula, Watch, for_each_input};
use crate::input::Input;
use crate::lanes::Vector;
use crate::simd::{self, Floats, LANES, prefetch};
use crate::time::Window;

/// One block of an input, in a form that a sweep reads in place.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Constant(f32),
    Floats(&'a [f32; BLOCK]),
    Doubles(&'a [f64; BLOCK]),
    Bytes(&'a [u8; BLOCK]),
    Integers(&'a [i32; BLOCK]),
    Longs(&'a [i64; BLOCK]),
    /// Instants, read as a little less than their ages.
    Ages(&'a [i64; BLOCK], Window),
}

/// Writes each row's score, and says whether all inputs were ordinary.
#[inline(never)]
pub(crate) fn score<const N: usize>(
    formula: impl Formula<N>,
    sources: [Source; N],
    out: &mut [[f32; LANES]],
) -> bool {
    dispatch!(simd::level(), simd => sweep::<_, false, N, _>(simd, formula, sources, out).is_some())
}

/// Writes an upper bound on each row's score, and gives the highest if all inputs were ordinary.
#[inline(never)]
pub(crate) fn bound<const N: usize>(
    formula: impl Formula<N>,
    sources: [Source; N],
    out: &mut [[f32; LANES]],
) -> Option<f32> {
    dispatch!(simd::level(), simd => {
        // The same loop thrice: the first two are compiled with no branches on the kinds of sources.
        if let Some(sources) = floats(sources, true) {
            sweep::<_, true, N, _>(simd, formula, sources, out)
        } else if let Some(sources) = floats(sources, false) {
            sweep::<_, true, N, _>(simd, formula, sources, out)
        } else {
            sweep::<_, true, N, _>(simd, formula, sources, out)
        }
    })
}

/// The same sources, if all are `f32` columns, or all but a constant last one such as a half-life.
#[inline(always)]
fn floats<const N: usize>(sources: [Source; N], last_is_constant: bool) -> Option<[Source; N]> {
    let mut known = sources;
    for_each_input!(i < N, {
        known[i] = match (sources[i], last_is_constant && i == N - 1) {
            (Source::Floats(values), false) => Source::Floats(values),
            (Source::Constant(value), true) => Source::Constant(value),
            _ => return None,
        };
    });
    Some(known)
}

#[inline(always)]
fn sweep<S: Simd, const ROUGH: bool, const N: usize, F: Formula<N>>(
    simd: S,
    formula: F,
    sources: [Source; N],
    out: &mut [[f32; LANES]],
) -> Option<f32> {
    let (mut watch, mut wide_bits) = (Watch::<S, N>::new(simd), i64x8::splat(simd, 0));
    let mut highest = f32x8::splat(simd, 0.0);
    for (vector, out) in out[..BLOCK / LANES].iter_mut().enumerate() {
        let mut lanes = [Vector::<S, ROUGH>(Floats::splat(simd, 0.0)); N];
        for_each_input!(i < N, {
            lanes[i].0 = sources[i].load(simd, vector, &mut wide_bits);
            watch.see(i, &F::INPUTS[i], lanes[i].0);
        });
        let scores = formula.eval(lanes).0;
        scores.store_array(out);
        if ROUGH {
            let (low, high) = scores.split();
            highest = highest.max(low.max(high));
        } else {
            prefetch(out);
        }
    }
    let ordinary = watch.all_ordinary(&F::INPUTS) && wide_bits.iter().all(|bits| bits >> 31 == 0);
    ordinary.then_some(highest.reduce_max())
}

impl<'a> Source<'a> {
    /// A whole block: as it is held if a sweep reads that, else converted into `buffer`.
    #[inline]
    pub fn of(
        input: &Input,
        column: &'a Column,
        rows: &Rows,
        buffer: &'a mut Buffer<f32>,
    ) -> Option<Self> {
        match column.narrow_to(rows) {
            _ if input.hides_fault(column, rows) => None,
            (Column::Constant(value), _) => Some(Self::Constant(*value as f32)),
            (Column::F32(values), Rows::Run(run)) => values[run].try_into().ok().map(Self::Floats),
            (Column::F64(values), Rows::Run(run)) => values[run].try_into().ok().map(Self::Doubles),
            (Column::U8(values), Rows::Run(run)) => values[run].try_into().ok().map(Self::Bytes),
            (Column::I32(values), Rows::Run(run)) => {
                values[run].try_into().ok().map(Self::Integers)
            }
            (Column::I64(values), Rows::Run(run)) => values[run].try_into().ok().map(Self::Longs),
            _ => column.floats(rows, buffer).try_into().ok().map(Self::Floats),
        }
    }

    /// Longs are read by way of `i32`; `wide_bits` gathers the bits that show if one is too big.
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
            Self::Constant(value) => Floats::splat(simd, value),
            Self::Floats(values) => simd::load(simd, sixteen(values, vector)),
            Self::Doubles(values) => {
                let (low, high) = halves::<S, f64x8<S>>(simd, values, vector);
                low.narrow(high)
            }
            Self::Bytes(values) => {
                let (low, high) = u8x16::load_array_ref(simd, sixteen(values, vector)).widen();
                let (low, high) = low.combine(high).widen();
                low.combine(high).cast_signed().to_float()
            }
            Self::Integers(values) => {
                i32x16::load_array_ref(simd, sixteen(values, vector)).to_float()
            }
            Self::Longs(values) => {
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
