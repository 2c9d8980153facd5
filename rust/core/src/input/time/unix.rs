//! Numbers as instants: their units, and how a unit that was not given is found.

use std::ops::RangeInclusive;

use super::{CALENDAR, MICROS_PER_DAY, MINUS_INFINITY};
use crate::input::Problem;

/// The years 1990 to 2200, which no number falls into in more than one unit.
const PLAUSIBLE: RangeInclusive<i64> = 631_152_000_000_000..=7_289_654_399_999_999;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Days,
    Seconds,
    Millis,
    Micros,
    Nanos,
}

impl Unit {
    const OF_UNIX_TIME: [(&str, Self); 4] =
        [("s", Self::Seconds), ("ms", Self::Millis), ("us", Self::Micros), ("ns", Self::Nanos)];

    /// By NumPy's names.
    pub fn named(name: &str) -> Option<Self> {
        let mut units = Self::OF_UNIX_TIME.into_iter().chain([("D", Self::Days)]);
        units.find(|(known, _)| *known == name).map(|(_, unit)| unit)
    }

    pub fn per_day(self) -> f64 {
        match self {
            Self::Nanos => 1e3 * MICROS_PER_DAY as f64,
            unit => (MICROS_PER_DAY / unit.micros(1)) as f64,
        }
    }

    /// Floored. A result too large for `i64` is still outside the calendar.
    #[inline(always)]
    pub(crate) fn micros(self, ticks: i64) -> i64 {
        let scaled = |factor: i64| ticks.clamp(-i64::MAX / factor, i64::MAX / factor) * factor;
        match self {
            Self::Days if ticks == -i64::from(i32::MAX) => MINUS_INFINITY,
            Self::Seconds | Self::Millis if ticks == MINUS_INFINITY => MINUS_INFINITY,
            Self::Days => scaled(MICROS_PER_DAY),
            Self::Seconds => scaled(1_000_000),
            Self::Millis => scaled(1_000),
            Self::Micros => ticks,
            Self::Nanos => ticks.div_euclid(1_000),
        }
    }

    #[inline(always)]
    pub(super) fn micros_of(self, ticks: Ticks) -> i64 {
        const FAR: f64 = (1i64 << 62) as f64;
        match (ticks, self) {
            (Ticks::Whole(ticks), _) => self.micros(ticks),
            (Ticks::Real(f64::NEG_INFINITY), _) => MINUS_INFINITY,
            (Ticks::Real(ticks), Self::Nanos) if ticks.abs() < FAR => self.micros(ticks as i64),
            (Ticks::Real(ticks), Self::Nanos) => {
                (ticks.clamp(-1e3 * FAR, 1e3 * FAR) as i128).div_euclid(1_000) as i64
            }
            (Ticks::Real(ticks), _) => {
                (ticks * self.micros(1) as f64).clamp(-FAR, FAR).floor() as i64
            }
        }
    }
}

/// A Unix time in some unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ticks {
    Whole(i64),
    Real(f64),
}

impl Ticks {
    /// The instant that it stands for whatever the unit, if it is a usual way to write "never":
    /// an infinity, the greatest `i64`, or the start of the year 1.
    pub(super) fn sentinel(self) -> Option<i64> {
        let mut readings = Unit::OF_UNIX_TIME.iter().map(|(_, unit)| unit.micros_of(self));
        if readings.clone().all(|at| at > *PLAUSIBLE.end()) {
            return Some(i64::MAX);
        }
        readings.find(|&at| at == *CALENDAR.start() || at == MINUS_INFINITY)
    }

    /// Why it fits no unit, or not the unit of its column's first value.
    #[cold]
    pub(super) fn not_unix_time(self) -> Problem {
        let value = match self {
            Self::Whole(ticks) => ticks as f64,
            Self::Real(ticks) => ticks,
        };
        let (cause, conversion) = match value {
            25_569.0..73_051.0 => (
                "an Excel serial date",
                "datetime(1899, 12, 30, tzinfo=UTC) + timedelta(days=float(value))",
            ),
            19_000_101.0..22_000_000.0 => {
                ("a date written YYYYMMDD", "datetime.strptime(str(int(value)), \"%Y%m%d\").date()")
            }
            1.9e13..2.2e13 => (
                "a time written YYYYMMDDhhmmss",
                "datetime.strptime(str(int(value)), \"%Y%m%d%H%M%S\")",
            ),
            1.2e16..1.5e16 => (
                "a Chrome time, in microseconds from 1601",
                "datetime(1601, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(value))",
            ),
            _ => {
                return "is not a Unix time from 1990 to 2200 in the unit of the first value; \
                    convert it to a datetime, or, for a column, give unit=\"s\", \"ms\", \"us\" or \"ns\" \
                    to the Schema or to age_days"
                    .into();
            }
        };
        format!("looks like {cause}, which no unit= reads; convert each value with {conversion}")
            .into()
    }
}

/// How the numbers of one column become instants.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale {
    pub unit: Unit,
    pub guessed: bool,
}

impl Scale {
    pub const MICROS: Self = Self::of(Unit::Micros);

    pub const fn of(unit: Unit) -> Self {
        Self { unit, guessed: false }
    }

    /// The scale that makes `first` plausible. If none does, reading `first` will fail.
    pub(super) fn guess(first: Ticks) -> Self {
        let scales = Unit::OF_UNIX_TIME.map(|(_, unit)| Self { unit, guessed: true });
        let fits = |scale: &Self| PLAUSIBLE.contains(&scale.unit.micros_of(first));
        scales.into_iter().find(fits).unwrap_or(scales[0])
    }

    /// The instants that it can give, less the ends of the calendar, where any zone and any field
    /// reads them as they are.
    pub(super) fn plain_span(self) -> RangeInclusive<i64> {
        let margin = 2 * MICROS_PER_DAY;
        if self.guessed { PLAUSIBLE } else { CALENDAR.start() + margin..=CALENDAR.end() - margin }
    }
}
