//! Ages in days: exact ones, and cheap lower bounds for pruning.

use fearless_simd::{dispatch, f64x8, i64x8, prelude::*};

use super::unix::Scale;
use super::{MICROS_PER_DAY, NO_TIME, Unit};
use crate::simd;

/// Days from `then` to `now`, never below zero.
pub fn age_days(now: i64, then: i64) -> f64 {
    now.wrapping_sub(then).max(0) as f64 / MICROS_PER_DAY as f64
}

/// [`age_days`] for a block. The subtraction is exact; only its result is narrowed.
pub(crate) fn ages(now: i64, instants: &[i64], out: &mut [f32]) {
    #[inline(always)]
    fn eight<S: Simd>(simd: S, now: i64, instants: [i64; 8]) -> [f32; 8] {
        let elapsed =
            (i64x8::splat(simd, now) - i64x8::load_array(simd, instants)).to_float::<f64x8<S>>();
        let (low, high) = (elapsed * (1.0 / MICROS_PER_DAY as f64)).split();
        *low.narrow(high).max(0.0)
    }
    let (whole, tail) = instants.as_chunks::<8>();
    let (out, out_tail) = out.as_chunks_mut::<8>();
    dispatch!(simd::level(), simd => {
        for (out, instants) in out.iter_mut().zip(whole) {
            *out = eight(simd, now, *instants);
        }
        if !tail.is_empty() {
            let mut padded = [now; 8];
            padded[..tail.len()].copy_from_slice(tail);
            out_tail.copy_from_slice(&eight(simd, now, padded)[..tail.len()]);
        }
    });
}

/// Gives the bits of [`ages`] for microseconds within 71 years of now, in a few instructions that
/// every instruction set has.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    now: i64,
}

impl Clock {
    /// The floats from 2^52 to 2^53 are the whole numbers, and their bits count up with them. This is
    /// the middle one.
    const MIDDLE: f64 = (3u64 << 51) as f64;
    const REACH: i64 = 1 << 51;

    /// `None` unless all that it reaches are among the scale's valid instants.
    pub fn at(now: i64, scale: Scale) -> Option<Self> {
        let span = scale.plain_span();
        (span.contains(&(now - Self::REACH)) && span.contains(&(now + Self::REACH)))
            .then_some(Self { now })
    }

    /// Sets high bits in `beyond` for an instant that is out of reach.
    #[inline(always)]
    pub fn days_since<S: Simd>(self, instants: i64x8<S>, beyond: &mut i64x8<S>) -> f64x8<S> {
        let middle = Self::MIDDLE.to_bits().cast_signed();
        let bits = i64x8::splat(instants.token(), self.now + middle) - instants;
        *beyond |= (bits ^ middle) & !(2 * Self::REACH - 1);
        (bits.bitcast::<f64x8<S>>() - Self::MIDDLE) * (1.0 / MICROS_PER_DAY as f64)
    }
}

/// About 140 valid years around now, cut into 2^31 steps of about two seconds. An instant's step
/// both checks it and gives its age, in `i32`, which every instruction set can convert.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Window {
    /// In ticks.
    pub start: i64,
    /// A step is `1 << shift` ticks.
    pub shift: u32,
    /// The last step that ends before now.
    pub last_step: i32,
    pub days_per_step: f32,
}

impl Window {
    /// `None` if `now` is not among the scale's valid instants.
    pub fn around(now: i64, scale: Scale) -> Option<Self> {
        let shift = match scale.unit {
            Unit::Days => return None,
            Unit::Seconds => 1,
            Unit::Millis => 11,
            Unit::Micros => 21,
            Unit::Nanos => 31,
        };
        let ticks = |micros: i64| match scale.unit {
            Unit::Nanos => micros.checked_mul(1_000),
            unit => Some(micros.div_euclid(unit.micros(1))),
        };
        let span = scale.plain_span();
        let now = ticks(now)?;
        let size = 1 << (31 + shift);
        let start = now.checked_sub(size / 4 * 3)?.max(ticks(*span.start()).unwrap_or(NO_TIME + 1));
        let valid = start <= now && span.contains(&scale.unit.micros(start.checked_add(size)?));
        // A step back and a little short, so that no rounding can overstate an age.
        valid.then(|| Self {
            start,
            shift,
            last_step: (((now - start) >> shift) - 1) as i32,
            days_per_step: ((1u64 << shift) as f64 / scale.unit.per_day() * (1.0 - 1e-6)) as f32,
        })
    }
}
