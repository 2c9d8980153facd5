//! Instants, kept as microseconds since 1970 in UTC, and the ages between them.

mod text;

use std::ops::RangeInclusive;

use fearless_simd::{dispatch, f64x8, i64x8, prelude::*};

pub use text::{Parsed, is_blank, parse};

use crate::column::{Buffer, Column, Rows};
use crate::input::{InputError, Result};
use crate::simd::{self, vectorized};

/// A missing instant; NumPy's NaT has the same bits.
pub const NO_TIME: i64 = i64::MIN;
pub const MICROS_PER_DAY: i64 = 86_400_000_000;
/// The years 1 to 9999.
pub const CALENDAR: RangeInclusive<i64> = -62_135_596_800_000_000..=253_402_300_799_999_999;
/// The years 1990 to 2200, which no number falls into in more than one unit.
const PLAUSIBLE: RangeInclusive<i64> = 631_152_000_000_000..=7_289_654_399_999_999;

pub const OFF_CALENDAR: &str = "is outside the years 1 to 9999; check the value and its unit";
const NEEDS_UNIT: &str = "is not a Unix time from 1990 to 2200 in the unit of the first value; \
    pass unit=\"s\", \"ms\", \"us\" or \"ns\" (for now=, pass a datetime)";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Seconds,
    Millis,
    Micros,
    Nanos,
}

impl Unit {
    const ALL: [(&str, Self); 4] =
        [("s", Self::Seconds), ("ms", Self::Millis), ("us", Self::Micros), ("ns", Self::Nanos)];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|(known, _)| *known == name).map(|(_, unit)| unit)
    }

    /// Floored. A result too large for `i64` is still outside the calendar.
    #[inline(always)]
    fn micros(self, ticks: i64) -> i64 {
        let scaled = |factor: i64| ticks.clamp(-i64::MAX / factor, i64::MAX / factor) * factor;
        match self {
            Self::Seconds => scaled(1_000_000),
            Self::Millis => scaled(1_000),
            Self::Micros => ticks,
            Self::Nanos => ticks.div_euclid(1_000),
        }
    }
}

/// A Unix time in some unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ticks {
    Whole(i64),
    Real(f64),
}

/// How the numbers of one column become instants.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    unit: Unit,
    guessed: bool,
}

impl Scale {
    pub const MICROS: Self = Self::of(Unit::Micros);

    pub const fn of(unit: Unit) -> Self {
        Self { unit, guessed: false }
    }

    /// The scale that makes `first` plausible. If none does, reading `first` will fail.
    pub fn guess(first: Ticks) -> Self {
        let scales = Unit::ALL.map(|(_, unit)| Self { unit, guessed: true });
        scales.into_iter().find(|scale| scale.read(first).is_ok()).unwrap_or(scales[0])
    }

    fn span(self) -> RangeInclusive<i64> {
        if self.guessed { PLAUSIBLE } else { CALENDAR }
    }

    /// About 140 valid years around `now`; `None` if `now` is not among the valid ones.
    pub(crate) fn window(self, now: i64) -> Option<Window> {
        let (nanos_per_tick, shift): (i64, u32) = match self.unit {
            Unit::Seconds => (1_000_000_000, 1),
            Unit::Millis => (1_000_000, 11),
            Unit::Micros => (1_000, 21),
            Unit::Nanos => (1, 31),
        };
        let ticks = |micros: i64| match self.unit {
            Unit::Nanos => micros.checked_mul(1_000),
            unit => Some(micros.div_euclid(unit.micros(1))),
        };
        let (now, size) = (ticks(now)?, 1 << (31 + shift));
        let start =
            now.checked_sub(size / 4 * 3)?.max(ticks(*self.span().start()).unwrap_or(i64::MIN + 1));
        let valid = start <= now && self.read(Ticks::Whole(start.checked_add(size)?)).is_ok();
        let days_per_step = (nanos_per_tick << shift) as f64 / 1e3 / MICROS_PER_DAY as f64;
        // A step back and a little short, so that no rounding can overstate an age.
        valid.then_some(Window {
            start,
            shift,
            last_step: (((now - start) >> shift) - 1) as i32,
            days_per_step: (days_per_step * (1.0 - 1e-6)) as f32,
        })
    }

    /// The instant, or what is wrong with the number.
    pub fn read(self, ticks: Ticks) -> Result<i64, &'static str> {
        let micros = match (ticks, self.unit) {
            (Ticks::Whole(ticks), unit) => unit.micros(ticks),
            (Ticks::Real(ticks), _) if !ticks.is_finite() => return Err(OFF_CALENDAR),
            (Ticks::Real(ticks), Unit::Nanos) => {
                (ticks as i128).div_euclid(1_000).try_into().unwrap_or(i64::MAX)
            }
            (Ticks::Real(ticks), unit) => (ticks * unit.micros(1) as f64).floor() as i64,
        };
        match self.span().contains(&micros) {
            true => Ok(micros),
            false => Err(if self.guessed { NEEDS_UNIT } else { OFF_CALENDAR }),
        }
    }
}

/// A stretch of time cut into 2^31 steps of about two seconds, for taking ages in `i32`.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    /// In ticks.
    pub start: i64,
    /// A step is `1 << shift` ticks.
    pub shift: u32,
    /// The last step that ends before now.
    pub last_step: i32,
    pub days_per_step: f32,
}

/// A column of whole Unix times, with [`NO_TIME`] for those missing.
#[derive(Clone, Debug)]
pub struct Instants<'a> {
    pub name: &'static str,
    pub ticks: Column<'a>,
    pub scale: Scale,
}

#[derive(Default)]
pub(crate) struct InstantBuffers {
    ticks: Buffer<i64>,
    micros: Buffer<i64>,
}

impl Instants<'_> {
    /// One instant, checked.
    pub fn get(&self, row: usize) -> Result<i64> {
        match self.ticks.get(row) {
            NO_TIME => Ok(NO_TIME),
            ticks => (self.scale.read(Ticks::Whole(ticks))).map_err(|problem| {
                InputError::new(self.name, Some(row), format!("({ticks}) {problem}"))
            }),
        }
    }

    /// A block in microseconds, checked, and whether any are missing.
    #[inline]
    pub(crate) fn block<'s>(
        &'s self,
        rows: &Rows,
        buffers: &'s mut InstantBuffers,
    ) -> Result<(&'s [i64], bool)> {
        let ticks = self.ticks.integers(rows, &mut buffers.ticks);
        let micros = match self.scale.unit {
            Unit::Micros => ticks,
            unit => to_micros(unit, ticks, buffers.micros.take(ticks.len())),
        };
        let (earliest, latest) = self.scale.span().into_inner();
        // Negative for an instant outside the span, and for a missing one.
        let margin = move |at: i64| at.wrapping_sub(earliest) | latest.wrapping_sub(at);
        let (any_missing, any_bad) = vectorized(
            #[inline(always)]
            || {
                let odd = micros.iter().fold(0, |all, &at| all | margin(at)) < 0;
                let present = |&at: &i64| if at == NO_TIME { 0 } else { margin(at) };
                (odd, odd && micros.iter().map(present).fold(0, |all, margin| all | margin) < 0)
            },
        );
        if any_bad {
            (0..rows.len()).try_for_each(|slot| self.get(rows.at(slot)).map(drop))?;
        }
        Ok((micros, any_missing))
    }

    /// Fills `out` with each row's age in days. A missing instant is an error.
    pub fn ages(&self, now: i64, out: &mut [f32]) -> Result<()> {
        let len = out.len();
        let filled = crate::scan::fill(out, |buffers, rows, out| {
            let (micros, any_missing) = self.block(&Rows::Run(rows), buffers)?;
            ages(now, micros, out);
            if any_missing { Err(missing(self.name, None)) } else { Ok(()) }
        });
        filled.or_else(|error| {
            for row in 0..len {
                if self.get(row)? == NO_TIME {
                    return Err(missing(self.name, Some(row)));
                }
            }
            Err(error)
        })
    }
}

pub fn missing(name: &'static str, row: Option<usize>) -> InputError {
    InputError::new(name, row, "is missing (None, NaN, NaT, null or blank); give a timestamp")
}

fn to_micros<'a>(unit: Unit, ticks: &[i64], out: &'a mut [i64]) -> &'a [i64] {
    let convert =
        |unit: Unit, ticks: i64| if ticks == NO_TIME { NO_TIME } else { unit.micros(ticks) };
    vectorized(
        #[inline(always)]
        || out.iter_mut().zip(ticks).for_each(|(out, &ticks)| *out = convert(unit, ticks)),
    );
    out
}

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
