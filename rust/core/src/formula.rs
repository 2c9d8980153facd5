//! A formula of `N` inputs, and how it is evaluated on one row or one block.

use std::array;

use fearless_simd::{dispatch, prelude::*, u32x8, u32x16};

use crate::input::{Input, Result};
use crate::lanes::{Lanes, Scalar, Vector};
use crate::simd::{self, LANES};

/// Written once, for vectors and scalars alike. `eval` must be `#[inline(always)]`.
pub trait Formula<const N: usize>: Copy + Sync {
    const INPUTS: [Input; N];

    fn eval<L: Lanes>(&self, inputs: [L; N]) -> L;

    /// False if the config is so extreme that every row needs `f64`.
    fn suits_f32(&self) -> bool {
        true
    }

    /// Checks one row and evaluates it in `f64`.
    #[inline]
    fn scalar(&self, values: [f64; N]) -> Result<f64> {
        for (input, value) in Self::INPUTS.iter().zip(values) {
            input.check(value, None)?;
        }
        Ok(self.unchecked(values))
    }

    /// Evaluates one row in `f64`, for values that were checked before.
    #[inline]
    fn unchecked(&self, values: [f64; N]) -> f64 {
        self.eval(values.map(Scalar::<false>)).0
    }
}

/// A formula that rows can be ranked by.
pub trait Rankable<const N: usize>: Formula<N> {
    /// Which input is the age or delay that breaks ties.
    const WAIT: usize;
}

/// A formula whose results are kept within bounds. Rankings look beneath the bounds to break ties.
#[derive(Clone, Copy)]
pub struct Clamped<F> {
    pub formula: F,
    pub low: f64,
    pub high: f64,
}

impl<F> Clamped<F> {
    #[inline(always)]
    pub(crate) fn clamp<L: Lanes>(&self, value: L) -> L {
        value.max(self.low).min(self.high)
    }
}

impl<const N: usize, F: Formula<N>> Formula<N> for Clamped<F> {
    const INPUTS: [Input; N] = F::INPUTS;

    #[inline(always)]
    fn eval<L: Lanes>(&self, inputs: [L; N]) -> L {
        self.clamp(self.formula.eval(inputs))
    }

    fn suits_f32(&self) -> bool {
        self.formula.suits_f32()
    }
}

/// Evaluates a block in `f32`, and says whether every input was surely ordinary.
///
/// A short tail is padded to a whole vector, so a row's bits never depend on its position.
pub(crate) fn evaluate<const N: usize, F: Formula<N>>(
    formula: &F,
    inputs: [&[f32]; N],
    out: &mut [f32],
) -> bool {
    let (vectors, tail) = out.as_chunks_mut::<LANES>();
    let mut ordinary = evaluate_vectors(formula, inputs.map(|input| input.as_chunks().0), vectors);
    if !tail.is_empty() {
        let start = vectors.len() * LANES;
        let padded =
            inputs.map(|input| [array::from_fn(|lane| input[start + lane.min(tail.len() - 1)])]);
        let mut results = [[0.0; LANES]];
        ordinary &= evaluate_vectors(formula, array::from_fn(|i| &padded[i][..]), &mut results);
        tail.copy_from_slice(&results[0][..tail.len()]);
    }
    ordinary
}

#[inline(never)]
fn evaluate_vectors<const N: usize, F: Formula<N>>(
    formula: &F,
    inputs: [&[[f32; LANES]]; N],
    out: &mut [[f32; LANES]],
) -> bool {
    dispatch!(simd::level(), simd => evaluate_with(simd, *formula, inputs, out))
}

// Indexed loops over `N` are unrolled with each input's range as constants; closures might not be
// inlined, and would then lose the instruction set.
#[expect(clippy::needless_range_loop)]
#[inline(always)]
fn evaluate_with<S: Simd, const N: usize, F: Formula<N>>(
    simd: S,
    formula: F,
    mut inputs: [&[[f32; LANES]]; N],
    out: &mut [[f32; LANES]],
) -> bool {
    for input in &mut inputs {
        *input = &input[..out.len()];
    }
    let mut furthest = [u32x8::splat(simd, 0); N];
    for vector in 0..out.len() {
        let mut lanes = [Vector(simd::load(simd, &[0.0; LANES])); N];
        for i in 0..N {
            let values = simd::load(simd, &inputs[i][vector]);
            let (mask, offset, _) = F::INPUTS[i].bit_range();
            let mut places = (values.bitcast::<u32x16<S>>() & mask) - offset;
            if F::INPUTS[i].is_whole() {
                // A fraction makes this negative, which sets the top bit.
                places |= (values.floor() - values).bitcast::<u32x16<S>>();
            }
            let (low, high) = places.split();
            furthest[i] = furthest[i].max(low.max(high));
            lanes[i] = Vector(values);
        }
        formula.eval(lanes).0.store_array(&mut out[vector]);
    }
    let mut beyond = furthest[0].simd_gt(F::INPUTS[0].bit_range().2);
    for i in 1..N {
        beyond |= furthest[i].simd_gt(F::INPUTS[i].bit_range().2);
    }
    !beyond.any_true()
}
