//! The one loop that evaluates a formula on a block.
//!
//! ```text
//! for each 16 rows:
//!     for each input: load as it is held, convert to f32, and keep a running maximum of its bits
//!     store formula(inputs)
//! say whether every maximum is within its input's fast range
//! ```
//!
//! 1. Loading, checking and arithmetic are fused, so memory streams in during the arithmetic.
//! 2. The last vector overlaps the one before, or is padded, so a row's bits never depend on its
//!    position.
//! 3. The usual settings and layouts get copies of the loop with no branches (loop unswitching).

use fearless_simd::{dispatch, i64x8, prelude::*, u32x16};

use super::block_input::{BlockInput, Layouts};
use crate::formulas::Formula;
use crate::input::{Input, Rule};
use crate::simd::{
    self, Exact, Floats, Floored, LANES, LEAST_HIDING_FLOOR, Mode, UpperBound, Vector,
};

/// Writes each row's result, and says whether every input was in its fast range.
#[inline]
pub(crate) fn evaluate<const N: usize, F: Formula<N>>(
    formula: &F,
    inputs: [&[f32]; N],
    out: &mut [f32],
) -> bool {
    evaluate_mixed(formula, &inputs.map(BlockInput::Floats), out)
}

/// [`evaluate`] for inputs in any layouts. If it says false, the results may be wrong.
#[inline(never)]
pub(crate) fn evaluate_mixed<const N: usize, F: Formula<N>>(
    formula: &F,
    inputs: &[BlockInput; N],
    out: &mut [f32],
) -> bool {
    if out.len() >= LANES {
        let outcome = dispatch!(simd::level(), simd => unswitch::<_, Exact, N, F>(simd, formula, inputs, out));
        return outcome.is_some();
    }
    let mut padded = [[0.0; LANES]; N];
    let mut results = [0.0; LANES];
    for (padded, input) in padded.iter_mut().zip(inputs).filter(|_| !out.is_empty()) {
        let Some(values) = input.padded(out.len()) else { return false };
        *padded = values;
    }
    let in_range = evaluate(formula, padded.each_ref().map(|values| &values[..]), &mut results);
    out.copy_from_slice(&results[..out.len()]);
    in_range
}

/// Writes an upper bound on each row's result, for at least a vector of rows, and gives the highest
/// if every input was in its fast range. The formula must never fall as its curve's factor rises.
#[inline(never)]
pub(crate) fn upper_bounds<const N: usize, F: Formula<N>>(
    formula: &F,
    inputs: &[BlockInput; N],
    out: &mut [f32],
) -> Option<f32> {
    dispatch!(simd::level(), simd => unswitch::<_, UpperBound, N, F>(simd, formula, inputs, out))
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

/// Runs the fastest copy of the loop that fits these settings and layouts.
#[inline(always)]
fn unswitch<S: Simd, M: Mode, const N: usize, F: Formula<N>>(
    simd: S,
    formula: &F,
    inputs: &[BlockInput; N],
    out: &mut [f32],
) -> Option<f32> {
    // Old x86 CPUs make do with the general loop, which keeps the library small.
    if const { S::f32s::LEN <= 4 && !cfg!(target_arch = "aarch64") } {
        return run::<S, M, N, F>(simd, *formula, *inputs, out);
    }
    if const { F::SPECIALIZED }
        && let Some(formula) = formula.specialized()
    {
        macro_rules! try_layouts {
            (wide: $wide:literal, optional: $optional:literal, half_lives: $half_lives:literal) => {
                let layouts = Layouts {
                    wide: $wide,
                    optional: $optional,
                    half_lives: $half_lives,
                    instants: F::OF_DRAWERS,
                    bounds: M::IS_UPPER_BOUND,
                };
                if let Some(inputs) = in_layouts(inputs, &F::INPUTS, layouts, out.len()) {
                    if const { F::HAS_FLOOR } && formula.floor() >= LEAST_HIDING_FLOOR {
                        return run::<S, Floored, N, F>(simd, formula, inputs, out);
                    }
                    return run::<S, M, N, F>(simd, formula, inputs, out);
                }
            };
        }
        try_layouts!(wide: false, optional: true, half_lives: false);
        try_layouts!(wide: true, optional: true, half_lives: false);
        if const { any_optional(&F::INPUTS) } {
            try_layouts!(wide: false, optional: false, half_lives: false);
            try_layouts!(wide: true, optional: false, half_lives: false);
        }
        if const { half_life_input(&F::INPUTS).is_some() && !F::OF_DRAWERS && !M::IS_UPPER_BOUND } {
            try_layouts!(wide: false, optional: true, half_lives: true);
            try_layouts!(wide: true, optional: true, half_lives: true);
        }
    }
    // With one half-life for every row, the steps that depend only on it leave the loop.
    if const { half_life_input(&F::INPUTS).is_some() && !M::IS_UPPER_BOUND }
        && let Some(place) = const { half_life_input(&F::INPUTS) }
        && let BlockInput::Constant(days) = inputs[place]
    {
        let mut inputs = *inputs;
        inputs[place] = BlockInput::Constant(days);
        return run::<S, M, N, F>(simd, *formula, inputs, out);
    }
    run::<S, M, N, F>(simd, *formula, *inputs, out)
}

const fn any_optional(inputs: &[Input]) -> bool {
    matches!(inputs, [first, rest @ ..] if first.optional || any_optional(rest))
}

/// The place of the input that holds half-lives, if there is one.
const fn half_life_input(inputs: &[Input]) -> Option<usize> {
    match inputs {
        [] => None,
        [before @ .., Input { rule: Rule::HalfLife, .. }] => Some(before.len()),
        [before @ .., _] => half_life_input(before),
    }
}

#[inline(always)]
fn in_layouts<'a, const N: usize>(
    given: &[BlockInput<'a>; N],
    inputs: &[Input; N],
    layouts: Layouts,
    len: usize,
) -> Option<[BlockInput<'a>; N]> {
    let mut known = *given;
    for_each_input!(i < N, {
        known[i] = given[i].in_layout(&inputs[i], layouts, len)?;
    });
    Some(known)
}

/// The loop itself. `None` if an input is outside its fast range; else the highest upper bound.
#[inline(always)]
fn run<S: Simd, M: Mode, const N: usize, F: Formula<N>>(
    simd: S,
    formula: F,
    inputs: [BlockInput; N],
    out: &mut [f32],
) -> Option<f32> {
    let mut check = RangeCheck::<S, N>::new(simd);
    let mut wide_bits = i64x8::splat(simd, 0);
    let mut highest = Floats::splat(simd, f32::NEG_INFINITY);
    let last = out.len().checked_sub(LANES)?;
    let mut row = 0;
    loop {
        let mut lanes = [Vector::<S, M>::new(Floats::splat(simd, 0.0)); N];
        for_each_input!(i < N, {
            lanes[i].0 = inputs[i].load(simd, row, &mut wide_bits);
            if !matches!(inputs[i], BlockInput::Constant(_)) {
                check.see(const { sharing_maximum(&F::INPUTS) }[i], &F::INPUTS[i], lanes[i].0);
            }
        });
        let results = formula.eval(lanes).0;
        results.store_slice(&mut out[row..][..LANES]);
        if M::IS_UPPER_BOUND {
            highest = highest.max(results);
        }
        if row == last {
            break;
        }
        row = last.min(row + LANES);
    }
    let mut in_range =
        check.in_fast_range(&F::INPUTS) && (wide_bits.cast_unsigned() >> 31).simd_eq(0).all_true();
    for_each_input!(i < N, {
        if let BlockInput::Constant(value) = inputs[i] {
            in_range &= F::INPUTS[i].in_fast_range(value);
        }
    });
    in_range.then(|| highest.reduce_max())
}

/// For each input, the first one whose range is as long. They share one running maximum.
const fn sharing_maximum<const N: usize>(inputs: &[Input; N]) -> [usize; N] {
    let mut firsts = [0; N];
    let mut i = 0;
    while i < N {
        if inputs[firsts[i]].bit_range().last == inputs[i].bit_range().last {
            i += 1;
        } else {
            firsts[i] += 1;
        }
    }
    firsts
}

/// The check that rides along with the loop: how far into its range each input has gone.
struct RangeCheck<S: Simd, const N: usize>([u32x16<S>; N]);

impl<S: Simd, const N: usize> RangeCheck<S, N> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self([u32x16::splat(simd, 0); N])
    }

    #[inline(always)]
    fn see(&mut self, i: usize, input: &Input, values: Floats<S>) {
        let places = input.bit_range().places(values);
        self.0[i] = if S::f32s::LEN == LANES {
            self.0[i].max(places)
        } else {
            // One register for each input, as narrow instruction sets have few.
            let (low, high) = places.split();
            let (furthest, _) = self.0[i].split();
            let furthest = furthest.max(low.max(high));
            furthest.combine(furthest)
        };
    }

    #[inline(always)]
    fn in_fast_range(&self, inputs: &[Input; N]) -> bool {
        let mut beyond = self.0[0].simd_gt(u32::MAX);
        for_each_input!(i < N, {
            beyond |= self.0[i].simd_gt(inputs[i].bit_range().last);
        });
        !beyond.any_true()
    }
}
