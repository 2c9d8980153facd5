//! Numbers as instants: their units, and how a unit that was not given is found.

use std::ops::RangeInclusive;

use super::{CALENDAR, LAST_DAY, MICROS_PER_DAY, MINUS_INFINITY, OFF_CALENDAR};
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
    pub(super) fn is_zero(self) -> bool {
        self == Self::Whole(0) || self == Self::Real(0.0)
    }

    /// The instant that it stands for whatever the unit, if it is a usual way to write "never":
    /// an infinity, the greatest `i64`, the last day of the year 9999 or the start of the year 1.
    pub(super) fn sentinel(self) -> Option<i64> {
        let mut readings = Unit::OF_UNIX_TIME.iter().map(|(_, unit)| unit.micros_of(self));
        if readings.clone().all(|at| at > *PLAUSIBLE.end())
            || readings.clone().any(|at| (LAST_DAY..=*CALENDAR.end()).contains(&at))
        {
            return Some(i64::MAX);
        }
        readings.find(|&at| at == *CALENDAR.start() || at == MINUS_INFINITY)
    }

    /// Why it fits no unit, for a field that may have a "never", and a call that may take a unit.
    #[cold]
    pub(super) fn not_unix_time(self, has_never: bool, takes_unit: bool) -> Problem {
        const PROBLEM: &str = "is not a Unix time from 1990 to 2200 in any unit";
        let value = match self {
            Self::Whole(ticks) => ticks as f64,
            Self::Real(ticks) if ticks.is_infinite() => return OFF_CALENDAR.into(),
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
                "datetime.strptime(str(int(value)), \"%Y%m%d%H%M%S\").replace(tzinfo=its zone)",
            ),
            1.2e16..1.5e16 => (
                "a Chrome time, in microseconds from 1601",
                "datetime(1601, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(value))",
            ),
            // With a unit, -1 or a time to live would be a day around 1970, and expire the drawer.
            _ if has_never => {
                let advice = "write 0 or a null for \"never\", and any other time as a datetime";
                return format!("{PROBLEM}; {advice}").into();
            }
            _ if takes_unit => {
                let advice = "convert it to a datetime or, only if all the times share one unit, \
                    give unit=\"s\", \"ms\", \"us\" or \"ns\" to the Schema or to age_days";
                return format!("{PROBLEM}; {advice}").into();
            }
            _ => return format!("{PROBLEM}; convert it to a datetime").into(),
        };
        format!("looks like {cause}, which no unit= reads; convert each value with {conversion}")
            .into()
    }
}

/// How the numbers of one column become instants.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale {
    pub unit: Unit,
    /// Whether the unit was found from a value, and so holds only for those that it makes plausible.
    pub guessed: bool,
}

impl Scale {
    pub const MICROS: Self = Self::given(Unit::Micros);

    pub const fn given(unit: Unit) -> Self {
        Self { unit, guessed: false }
    }

    /// The scale that makes `ticks` plausible, if any does.
    pub(super) fn guess(ticks: Ticks) -> Option<Self> {
        let mut units = Unit::OF_UNIX_TIME.into_iter().map(|(_, unit)| unit);
        let unit = units.find(|unit| PLAUSIBLE.contains(&unit.micros_of(ticks)))?;
        Some(Self { unit, guessed: true })
    }

    /// The instants that it can give, less the ends of the calendar, where any zone and any field
    /// reads them as they are.
    pub(super) fn plain_span(self) -> RangeInclusive<i64> {
        let margin = 2 * MICROS_PER_DAY;
        if self.guessed { PLAUSIBLE } else { CALENDAR.start() + margin..=CALENDAR.end() - margin }
    }
}
