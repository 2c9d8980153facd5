//! Instants, kept as microseconds since 1970 in UTC, and the ages between them.

mod ages;
mod instants;
mod parser;
mod text;
mod unix;
mod zone;

use std::ops::RangeInclusive;

pub use ages::age_days;
pub(crate) use ages::{Clock, Window, ages};
pub use instants::Instants;
pub(crate) use instants::{InstantBuffers, latest_if_valid};
pub use parser::{TimeField, TimeOptions, TimeParser};
pub use text::{Parsed, Zoneless, check_time_format};
pub(crate) use unix::Scale;
pub use unix::Unit;
pub use zone::Zone;

/// A missing instant; NumPy's NaT has the same bits.
pub const NO_TIME: i64 = i64::MIN;
pub const MICROS_PER_DAY: i64 = 86_400_000_000;
/// The years 1 to 9999.
pub const CALENDAR: RangeInclusive<i64> = -62_135_596_800_000_000..=253_402_300_799_999_999;
/// Where 31 December 9999 starts. Databases write that day for "never".
const LAST_DAY: i64 = *CALENDAR.end() + 1 - MICROS_PER_DAY;
/// As DuckDB and PostgreSQL export it.
const MINUS_INFINITY: i64 = -i64::MAX;

/// How far the clocks of two writers may differ: five minutes.
const CLOCK_SKEW: i64 = 5 * 60 * 1_000_000;

const OFF_CALENDAR: &str = "is outside the years 1 to 9999; check the value and its unit";

/// The instant that a call is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// What ages count up to.
    pub now: i64,
    /// Nothing after this has happened yet.
    pub horizon: i64,
}

impl Moment {
    /// Later times count as this one, since clocks differ.
    pub fn now(now: i64) -> Self {
        Self { now, horizon: i64::MAX }
    }

    /// Later times have not happened.
    pub fn as_of(now: i64) -> Self {
        Self { now, horizon: now }
    }

    pub fn is_as_of(self) -> bool {
        self.horizon != i64::MAX
    }

    /// The latest time at which a version of a fact can have been created, and hold by now. A version
    /// that is dated later waits for its date: it is left out, and supersedes nothing.
    pub fn fact_horizon(self) -> i64 {
        self.horizon.min(self.now.saturating_add(CLOCK_SKEW))
    }
}
