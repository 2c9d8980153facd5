//! Instants, kept as microseconds since 1970 in UTC, and the ages between them.

mod ages;
mod instants;
mod parser;
mod text;
mod unix;
mod zone;

use std::ops::RangeInclusive;

pub use ages::age_days;
pub(crate) use ages::{Window, ages};
pub use instants::Instants;
pub(crate) use instants::{InstantBuffers, latest_if_valid};
pub use parser::{TimeField, TimeParser};
pub use text::Parsed;
pub(crate) use unix::Scale;
pub use unix::Unit;
pub use zone::Zone;

/// A missing instant; NumPy's NaT has the same bits.
pub const NO_TIME: i64 = i64::MIN;
pub const MICROS_PER_DAY: i64 = 86_400_000_000;
/// The years 1 to 9999.
pub(crate) const CALENDAR: RangeInclusive<i64> = -62_135_596_800_000_000..=253_402_300_799_999_999;
/// As DuckDB and PostgreSQL export it.
const MINUS_INFINITY: i64 = -i64::MAX;

const OFF_CALENDAR: &str = "is outside the years 1 to 9999; check the value and its unit";
