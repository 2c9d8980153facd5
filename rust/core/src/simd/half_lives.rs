//! `2^(-age / half_life)` on vectors. On AVX2 and AVX-512 it takes no division for each row.
//!
//! The range is reduced in days, as Cody and Waite do, and the rest is a look-up and a cubic:
//!
//! ```text
//! steps = age / half_life, to the nearest eighth
//! days  = age - steps * half_life             exact, and so 0 at a whole half-life
//! value = 2^-steps * CUBIC(1/8 - days / half_life)
//! ```
//!
//! The index needs the value never to rise with the age, nor to fall as the half-life grows, even in
//! the last bit. Within an eighth, that holds because every step preserves order: the cubic's argument
//! and coefficients are all positive. Between eighths, it holds because the cubic is fitted a little
//! flat. That does not depend on the half-life, and a test tries every point where they can meet.

use fearless_simd::{i32x16, prelude::*};

use super::Floats;
use super::math::{self, at_most};

/// `2^(g - 1/8)` for `g` in [1/16, 3/16]. It is exactly 1 at [`MIDDLE`].
const CUBIC: [f32; 4] = [0.917_002_44, 0.635_682_9, 0.219_445_59, 0.055_495_84];
const MIDDLE: f32 = 0.125;
/// `2^(j/8)`.
const EIGHTHS: [f32; 8] = [
    1.0,
    1.090_507_7,
    1.189_207_1,
    1.296_839_6,
    std::f32::consts::SQRT_2,
    1.542_210_8,
    1.681_792_9,
    1.834_008_1,
];

/// Floats of this size are an eighth apart, so adding it leaves a count of eighths in the low bits.
const ROUNDER: f32 = (3 << 19) as f32;
/// Shifting a count of eighths this far puts its whole part in a float's exponent.
const TO_EXPONENT: u32 = 20;
/// [`EIGHTHS`], less the three bits that the shift leaves beneath the exponent.
const TABLE: [f32; 8] = {
    let mut table = EIGHTHS;
    let mut j = 0;
    while j < 8 {
        table[j] = f32::from_bits(table[j].to_bits() - ((j as u32) << TO_EXPONENT));
        j += 1;
    }
    table
};

/// Half-lives are kept between these, so that they and their reciprocals are normal numbers. That
/// changes no result, as no age that comes here is above 1e9 days. Only tables bring a shorter
/// half-life, and their ages are whole microseconds.
const SHORTEST: f32 = 1e-25;
const LONGEST: f32 = 1e20;

/// The last number of half-lives at which the value is a normal number.
const LAST_NORMAL: f32 = 126.0;
/// After this many half-lives, what is left of a base of up to 10 is too small to change the last
/// bit of a sum that reaches [`LEAST_HIDING_FLOOR`].
const LAST_VISIBLE: f32 = 48.0;
pub(crate) const LEAST_HIDING_FLOOR: f64 = 1e-5;

/// For an age that is not negative. The relative error is under 2.5e-7, to which an instruction set
/// that must divide adds that division's. Whole half-lives are exact.
///
/// It is 0 beyond [`LAST_NORMAL`] half-lives. If `floored`, it stops falling at [`LAST_VISIBLE`].
#[inline(always)]
pub(super) fn share_left<S: Simd>(
    age: Floats<S>,
    half_life: Floats<S>,
    floored: bool,
) -> Floats<S> {
    if let Some(share) = without_dividing(age, half_life, floored) {
        return share;
    }
    let half_lives = age / half_life;
    math::exp2_minus(if floored { at_most(half_lives, LAST_VISIBLE) } else { half_lives })
}

/// What depends only on the half-life is hoisted out of a loop in which that is a constant. A column
/// of half-lives takes the same steps, and so gives the same bits.
#[inline(always)]
fn without_dividing<S: Simd>(
    age: Floats<S>,
    half_life: Floats<S>,
    floored: bool,
) -> Option<Floats<S>> {
    let simd = age.token();
    let half_life = at_most(math::at_least(half_life, SHORTEST), LONGEST);
    let rate = Floats::splat(simd, -1.0) / half_life;
    let last_age = half_life * if floored { LAST_VISIBLE } else { LAST_NORMAL };
    let [age_bits, last_bits] = [age.bitcast::<i32x16<S>>(), last_age.bitcast()];
    let age = age_bits.min(last_bits).bitcast::<Floats<S>>();

    let rounded = age.mul_add(rate, ROUNDER);
    let days = (rounded - ROUNDER).mul_add(half_life, age);
    let eighths = rounded.bitcast::<i32x16<S>>();
    let scale = super::permute(TABLE, eighths)?.bitcast::<i32x16<S>>() + (eighths << TO_EXPONENT);
    let mut scale = scale.bitcast::<Floats<S>>();
    if !floored {
        scale = age_bits.simd_gt(last_bits).select(Floats::splat(simd, 0.0), scale);
    }
    Some(scale * cubic(days.mul_add(rate, MIDDLE)))
}

#[inline(always)]
fn cubic<S: Simd>(g: Floats<S>) -> Floats<S> {
    g.mul_add(CUBIC[3], CUBIC[2]).mul_add(g, CUBIC[1]).mul_add(g, CUBIC[0])
}

/// At least [`share_left`], and at most 7% more for up to 100 half-lives.
#[inline(always)]
pub(super) fn above_share_left<S: Simd>(age: Floats<S>, half_life: Floats<S>) -> Floats<S> {
    math::above_exp2_minus(age * half_life.recip())
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;
    use crate::simd::{LANES, available, load};

    type Batch = [f32; LANES];

    const SECOND: f32 = 1.0 / 86_400.0;
    /// From a second to a thousand years, with both ends of a binade, where rounding is at its worst.
    const HALF_LIVES: [f32; 9] =
        [SECOND, 1.0 / 24.0, 0.7, 1.0, 7.0, 64f32.next_down(), 90.0, 365.25, 365_250.0];

    fn exact(level: Level, ages: &Batch, half_lives: &Batch) -> Batch {
        dispatch!(level, simd => *share_left(load(simd, ages), load(simd, half_lives), false))
    }

    fn floored(level: Level, ages: &Batch, half_life: f32) -> Batch {
        dispatch!(level, simd => *share_left(load(simd, ages), Floats::splat(simd, half_life), true))
    }

    fn bound(level: Level, ages: &Batch, half_lives: &Batch) -> Batch {
        dispatch!(level, simd => *above_share_left(load(simd, ages), load(simd, half_lives)))
    }

    fn divides(level: Level) -> bool {
        dispatch!(level, simd => {
            let one = Floats::splat(simd, 1.0);
            without_dividing(one, one, false).is_none()
        })
    }

    /// Sixteen consecutive floats.
    fn from(first: f32) -> Batch {
        std::array::from_fn(|lane| f32::from_bits(first.to_bits() + lane as u32))
    }

    /// Checks every `step`th batch of consecutive ages, from 0 until well past the last normal value.
    fn check_ages(step: usize) {
        for (name, level) in available() {
            let error_of_division = if divides(level) { 4.2e-8 } else { 0.0 };
            for half_life in HALF_LIVES {
                let mut previous = 1.0;
                // Under this the value is 1, which `previous` shows, and subnormal ages are slow.
                let first = half_life * 1e-9;
                assert_eq!(exact(level, &from(first), &[half_life; LANES]), [1.0; LANES]);
                for bits in (first.to_bits()..(300.0 * half_life).to_bits()).step_by(step * LANES) {
                    let ages = from(f32::from_bits(bits));
                    let values = exact(level, &ages, &[half_life; LANES]);
                    let longer = exact(level, &ages, &[half_life.next_up(); LANES]);
                    let bounds = bound(level, &ages, &[half_life; LANES]);
                    let under_floor = floored(level, &ages, half_life);
                    for (lane, value) in values.into_iter().enumerate() {
                        let place = || format!("{name}: {:e} days of {half_life:e}", ages[lane]);
                        let x = f64::from(ages[lane]) / f64::from(half_life);
                        assert!(value <= previous, "{}: rises with age", place());
                        assert!(value <= longer[lane], "{}: falls with the half-life", place());
                        assert!(value <= bounds[lane], "{}: above its bound", place());
                        if x <= 126.0 {
                            let error = (f64::from(value) * x.exp2() - 1.0).abs();
                            assert!(error < 2.5e-7 + error_of_division * x, "{}", place());
                        } else if x > 126.0001 {
                            assert_eq!(value, 0.0, "{}", place());
                        }
                        if x <= 48.0 {
                            assert_eq!(under_floor[lane], value, "{}", place());
                        } else {
                            assert!((3.5e-15..3.6e-15).contains(&under_floor[lane]), "{}", place());
                        }
                        previous = value;
                    }
                }
            }
        }
    }

    #[test]
    fn a_sample_of_ages_is_monotone_and_within_the_bounds() {
        check_ages(4099);
    }

    #[test]
    #[ignore = "takes minutes; run `make test-exhaustive`"]
    fn every_float_age_is_monotone_and_within_the_bounds() {
        check_ages(1);
    }

    /// The rounding of the rate moves the point where two eighths meet, by under 1e-5 half-lives. On
    /// its two sides, the cubic's arguments are 1/8 apart, give or take two steps of rounding.
    #[test]
    fn eighths_meet_in_order_whatever_the_half_life() {
        for (_, level) in available().into_iter().filter(|&(_, level)| !divides(level)) {
            let cubic_at = |g: f32| dispatch!(level, simd => cubic(Floats::splat(simd, g))[0]);
            for bits in (0.0625f32 - 1e-5).to_bits()..(0.0625f32 + 1e-5).to_bits() {
                let end = f32::from_bits(bits);
                let start = (end + 0.125).next_up().next_up();
                for (j, eighth) in EIGHTHS.iter().enumerate() {
                    let newer = EIGHTHS.get(j + 1).unwrap_or(&2.0) * cubic_at(end);
                    let older = eighth * cubic_at(start);
                    assert!(older <= newer, "eighth {j} rises at {end:e}");
                }
            }
        }
    }

    /// Order is likeliest to break where eighths meet, so the half-lives run across those points.
    #[test]
    fn a_longer_half_life_never_leaves_less() {
        for (name, level) in available() {
            for half_life in (0..200).map(|at| 1.13f32.powi(at - 93)).chain(HALF_LIVES) {
                let half_lives = from(f32::from_bits(half_life.to_bits() - 8));
                for sixteenths in (1..64).chain([799, 1001, 2015, 2016]) {
                    let age = half_life * sixteenths as f32 / 16.0;
                    let values = exact(level, &[age; LANES], &half_lives);
                    assert!(values.is_sorted(), "{name}: {age:e} days of {half_life:e}");
                }
            }
        }
    }

    #[test]
    fn extreme_half_lives_leave_all_or_nothing() {
        let microsecond = SECOND / 1e6;
        for (_, level) in available() {
            let at = |age: f32, half_life: f32| exact(level, &[age; LANES], &[half_life; LANES])[0];
            for half_life in [1e19, 1e25, f32::MAX, f32::INFINITY] {
                assert_eq!([at(0.0, half_life), at(1e9, half_life)], [1.0, 1.0]);
            }
            for half_life in [1e-45, f32::MIN_POSITIVE, 1e-30, 1e-20] {
                assert_eq!(at(0.0, half_life), 1.0);
                assert_eq!([at(microsecond, half_life), at(1e9, half_life)], [0.0, 0.0]);
            }
        }
    }
}
