//! `exp2` and `log2` on vectors. The coefficients come from `scripts/fit_polynomials.py`.
//!
//! Both are monotone to the last bit, which the index relies on: their reduced arguments and their
//! coefficients are never negative, so every rounded step preserves order.

use fearless_simd::{i32x16, prelude::*};

use super::Floats;

const EXP2: [f32; 6] =
    [1.0, 0.693_151_7, 0.240_159_27, 0.055_818_677, 0.008_990_995, 0.001_879_318_6];
const LOG2: [f32; 5] = [2.885_39, 0.961_785_2, 0.577_645_6, 0.400_889_93, 0.416_506_77];

const EXPONENT_BIAS: i32 = 127;
const FRACTION_BITS: u32 = 23;
const EXPONENT_STEP: f32 = (1 << FRACTION_BITS) as f32;

/// See `Lanes::at_most`.
#[inline(always)]
pub(crate) fn at_most<S: Simd>(x: Floats<S>, limit: f32) -> Floats<S> {
    x.bitcast::<i32x16<S>>().min(limit.abs().to_bits().cast_signed()).bitcast()
}

/// See `Lanes::at_least`.
#[inline(always)]
pub(crate) fn at_least<S: Simd>(x: Floats<S>, limit: f32) -> Floats<S> {
    x.bitcast::<i32x16<S>>().max(limit.to_bits().cast_signed()).bitcast()
}

/// Estrin's scheme, whose chain of dependent steps is half as long as that of Horner's rule.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: Floats<S>, c: [f32; N]) -> Floats<S> {
    let square = x * x;
    let high = if N == 6 { x.mul_add(c[N - 1], c[4]) } else { Floats::splat(x.token(), c[4]) };
    high.mul_add(square, x.mul_add(c[3], c[2])).mul_add(square, x.mul_add(c[1], c[0]))
}

/// `2^-x` for `x >= 0`, as `2^-n * 2^f`, with `n` whole and `f` in [0, 1].
///
/// Relative error is under 2.5e-7. Exact for whole `x`, and 0 beyond 126, so never subnormal.
#[inline(always)]
pub(crate) fn exp2_minus<S: Simd>(x: Floats<S>) -> Floats<S> {
    let x = at_most(x, EXPONENT_BIAS as f32);
    let whole = x.ceil();
    let scale = whole.mul_add(-EXPONENT_STEP, EXPONENT_BIAS as f32 * EXPONENT_STEP);
    polynomial(whole - x, EXP2) * scale.to_int::<i32x16<S>>().bitcast::<Floats<S>>()
}

/// At least [`exp2_minus`], and at most 7% more up to `x = 100`: the straight lines between whole
/// `x`, lifted past any rounding.
#[inline(always)]
pub(crate) fn above_exp2_minus<S: Simd>(x: Floats<S>) -> Floats<S> {
    let bits = x.min(100.0).mul_add(-EXPONENT_STEP, EXPONENT_BIAS as f32 * EXPONENT_STEP + 256.0);
    bits.to_int::<i32x16<S>>().bitcast()
}

/// `log2(x)` for `x >= 1`, as `n + log2(m)`, with `m` in [1, 2) and a series in `(m-1)/(m+1)`.
///
/// Error is under 2.5e-7 of `max(1, log2(x))`. Exact for powers of two; 128 for infinity.
#[inline(always)]
pub(crate) fn log2<S: Simd>(x: Floats<S>) -> Floats<S> {
    let bits = x.bitcast::<i32x16<S>>();
    let whole = ((bits >> FRACTION_BITS) - EXPONENT_BIAS).to_float::<Floats<S>>();
    let fraction = bits & ((1 << FRACTION_BITS) - 1);
    let m = (fraction | (EXPONENT_BIAS << FRACTION_BITS)).bitcast::<Floats<S>>();
    let s = (m - 1.0) / (m + 1.0);
    s.mul_add(polynomial(s * s, LOG2), whole)
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;
    use crate::simd::{LANES, available, load};

    type Function = fn(Level, &[f32; LANES]) -> [f32; LANES];

    const EXP2_AT: Function = |level, x| dispatch!(level, simd => *exp2_minus(-load(simd, x)));
    const MARGIN_AT: Function = |level, x| {
        dispatch!(level, simd => {
            let x = load(simd, x).abs();
            *(above_exp2_minus(x) - exp2_minus(x))
        })
    };
    const LOG2_AT: Function = |level, x| dispatch!(level, simd => *log2(load(simd, x)));

    /// Checks that `function` never falls along rising `inputs` and stays within `bound`.
    fn check(
        function: Function,
        inputs: impl Iterator<Item = f32> + Clone,
        error: fn(f64, f64) -> f64,
        bound: f64,
    ) {
        for (name, level) in available() {
            let mut inputs = inputs.clone();
            let mut previous = f32::NEG_INFINITY;
            while let Some(mut x) = inputs.next() {
                let mut batch = [x; LANES];
                for lane in &mut batch[1..] {
                    x = inputs.next().unwrap_or(x);
                    *lane = x;
                }
                for (x, y) in batch.into_iter().zip(function(level, &batch)) {
                    assert!(y >= previous, "{name}: falls at {x:e}");
                    let error = error(x.into(), y.into());
                    assert!(error < bound, "{name}: off by {error:e} at {x:e}");
                    previous = y;
                }
            }
        }
    }

    fn check_every(step: usize) {
        let floats =
            |from: f32, to: f32| (from.to_bits()..to.to_bits()).step_by(step).map(f32::from_bits);
        let powers = floats(0.0, 126.0).rev().map(|x| -x);
        for (name, level) in available() {
            for x in floats(0.0, 130.0).step_by(LANES) {
                let batch = std::array::from_fn(|lane| f32::from_bits(x.to_bits() + lane as u32));
                assert!(
                    MARGIN_AT(level, &batch).iter().all(|&margin| margin >= 0.0),
                    "{name}: the bound is too low near {x:e}"
                );
            }
        }
        check(EXP2_AT, powers, |x, y| (y / x.exp2() - 1.0).abs(), 2.5e-7);
        let error = |x: f64, y: f64| (y - x.log2()).abs() / x.log2().max(1.0);
        check(LOG2_AT, floats(1.0, f32::INFINITY), error, 2.5e-7);
    }

    #[test]
    fn a_sample_of_floats_is_monotone_and_within_the_bounds() {
        check_every(1021);
    }

    #[test]
    #[ignore = "takes minutes; run `make test-exhaustive`"]
    fn every_float_is_monotone_and_within_the_bounds() {
        check_every(1);
    }

    #[test]
    fn powers_of_two_are_exact_and_the_pieces_join_in_order() {
        for (_, level) in available() {
            let at = |function: Function, x: f32| function(level, &[x; LANES])[0];
            for n in 0..=126 {
                let x = n as f32;
                let power = 2f32.powi(n);
                assert_eq!(at(EXP2_AT, -x), power.recip());
                assert!(at(EXP2_AT, (-x).next_down()) <= power.recip());
                assert_eq!(at(LOG2_AT, 2.0 * power), x + 1.0);
                assert!(at(LOG2_AT, (2.0 * power).next_down()) <= x + 1.0);
            }
            assert_eq!(at(EXP2_AT, -126.5), 0.0);
            assert_eq!(at(EXP2_AT, f32::NEG_INFINITY), 0.0);
        }
    }
}
