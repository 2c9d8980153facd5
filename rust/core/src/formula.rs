//! A formula of `N` inputs, and how it is evaluated on one row or one block.

use std::array;

use fearless_simd::{dispatch, prelude::*, u32x8, u32x16};

use crate::input::{Input, Result};
use crate::lanes::{Lanes, Scalar, Vector};
use crate::simd::{self, Floats, LANES, prefetch};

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

/// Evaluates a block in `f32`, and says whether every input was in its ordinary range.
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

/// `for i in 0..N`, written out. Left to itself, the compiler may keep the loop, and then each
/// input's range is no constant and its lanes go through memory.
macro_rules! for_each_input {
    ($i:ident < $n:ident, $body:block) => {
        const { assert!($n <= 5) };
        for_each_input!(@ $i, $n, $body, 0 1 2 3 4);
    };
    (@ $i:ident, $n:ident, $body:block, $($index:literal)*) => {$(
        if let Some($i) = Some($index).filter(|&index: &usize| index < $n) $body
    )*};
}
pub(crate) use for_each_input;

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
    let mut watch = Watch::<S, N>::new(simd);
    for vector in 0..out.len() {
        let mut lanes = [Vector::<S, false>(Floats::splat(simd, 0.0)); N];
        for_each_input!(i < N, {
            prefetch(&inputs[i][vector]);
            lanes[i].0 = simd::load(simd, &inputs[i][vector]);
            watch.see(i, &F::INPUTS[i], lanes[i].0);
        });
        prefetch(&out[vector]);
        formula.eval(lanes).0.store_array(&mut out[vector]);
    }
    watch.all_ordinary(&F::INPUTS)
}

/// The check that rides along with a loop: how far into its range each input has gone.
pub(crate) struct Watch<S: Simd, const N: usize>([u32x8<S>; N]);

impl<S: Simd, const N: usize> Watch<S, N> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self([u32x8::splat(simd, 0); N])
    }

    #[inline(always)]
    pub fn see(&mut self, i: usize, input: &Input, values: Floats<S>) {
        let (mask, offset, _) = input.bit_range();
        let places = (values.bitcast::<u32x16<S>>() & mask) - offset;
        let (low, high) = places.split();
        self.0[i] = self.0[i].max(low.max(high));
    }

    #[inline(always)]
    pub fn all_ordinary(&self, inputs: &[Input; N]) -> bool {
        let mut beyond = false;
        for (furthest, input) in self.0.iter().zip(inputs) {
            beyond |= furthest.simd_gt(input.bit_range().2).any_true();
        }
        !beyond
    }
}
