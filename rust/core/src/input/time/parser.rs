//! The one rule by which a cell of any kind becomes an instant.

use std::sync::{Arc, OnceLock};

use super::text::{self, Parsed, Zoneless};
use super::unix::{Scale, Ticks};
use super::{
    CALENDAR, LAST_DAY, MICROS_PER_DAY, MINUS_INFINITY, NO_TIME, OFF_CALENDAR, Unit, Zone,
};
use crate::input::{Cell, Error, Problem, Result};

/// What a timestamp is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeField {
    CreatedAt,
    LastAccessedAt,
    ExpiresAt,
    LastChallenged,
    AskedAt,
    Now,
    AsOf,
    Since,
    Until,
}

impl TimeField {
    /// Those before this one can be whole columns.
    const COLUMNS: usize = Self::Now as usize;

    pub const fn name(self) -> &'static str {
        match self {
            Self::CreatedAt => "created_at",
            Self::LastAccessedAt => "last_accessed_at",
            Self::ExpiresAt => "expires_at",
            Self::LastChallenged => "last_challenged",
            Self::AskedAt => "asked_at",
            Self::Now => "now",
            Self::AsOf => "as_of",
            Self::Since => "since",
            Self::Until => "until",
        }
    }

    /// Whether some values mean "never" here.
    pub(super) fn has_never(self) -> bool {
        matches!(self, Self::ExpiresAt | Self::LastAccessedAt)
    }

    /// An instant as this field keeps it: [`NO_TIME`] if it means "never", `None` if it is invalid.
    #[inline]
    pub(crate) fn kept(self, at: i64) -> Option<i64> {
        // What Go and .NET write for a time that was never set, in any zone.
        let zero_time = at.abs_diff(*CALENDAR.start()) < MICROS_PER_DAY as u64;
        match self {
            Self::ExpiresAt if zero_time || at > *CALENDAR.end() => Some(NO_TIME),
            Self::LastAccessedAt if zero_time || at == MINUS_INFINITY => Some(NO_TIME),
            _ => (at == NO_TIME || CALENDAR.contains(&at)).then_some(at),
        }
    }

    /// Whether it would be a guess to read such a time as UTC.
    pub(super) fn needs_zone(self, kind: Zoneless) -> bool {
        match kind {
            Zoneless::Date | Zoneless::Datetime64 => false,
            Zoneless::TimeOfDay => true,
            // A few hours hardly change a score, but an expiry that comes early deletes a drawer.
            Zoneless::FrameColumn => self == Self::ExpiresAt,
        }
    }

    /// Whether such a time stands for the last instant of its day, and not the first.
    pub(super) fn lasts_through_day(self, kind: Zoneless) -> bool {
        self == Self::ExpiresAt && kind == Zoneless::Date
    }

    pub fn missing(self, row: Option<usize>) -> Error {
        Error::input(
            self.name(),
            row,
            "is missing (None, NaN, NaT, null or blank); give a timestamp",
        )
    }
}

/// Where a call takes its settings for times, so that advice names only what it has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimeOptions {
    #[default]
    None,
    /// `tz` and `unit` are arguments of the call.
    Arguments,
    Schema,
}

/// Reads the timestamps of one call, through all its batches.
#[derive(Default)]
pub struct TimeParser {
    unit: Option<Unit>,
    pub(super) zone: Option<Zone>,
    pub(super) format: Option<Arc<str>>,
    options: TimeOptions,
    /// For each column, the scale of a number that has been read. Blocks try it first, as a column
    /// seldom mixes units. It changes no result.
    likely: [OnceLock<Scale>; TimeField::COLUMNS],
}

impl TimeParser {
    pub fn new(
        unit: Option<Unit>,
        zone: Option<Zone>,
        format: Option<Arc<str>>,
        options: TimeOptions,
    ) -> Self {
        Self { unit, zone, format, options, ..Self::default() }
    }

    /// A single timestamp, or [`NO_TIME`].
    pub fn read_one(&self, field: TimeField, cell: Cell) -> Result<i64> {
        self.read(field, cell, None)
    }

    /// The unit and the format describe columns. The instant that a call is about seldom shares them.
    fn describes(field: TimeField) -> bool {
        (field as usize) < TimeField::COLUMNS
    }

    pub(super) fn likely_scale(&self, field: TimeField) -> Option<Scale> {
        self.unit.map(Scale::given).or_else(|| self.likely[field as usize].get().copied())
    }

    #[inline]
    pub(super) fn read(&self, field: TimeField, cell: Cell, row: Option<usize>) -> Result<i64> {
        let invalid = |problem: Problem| cell.invalid(field.name(), row, &problem);
        let at = match self.meaning(field, cell).map_err(invalid)? {
            Parsed::Blank => NO_TIME,
            Parsed::Day(at) if field.lasts_through_day(Zoneless::Date) => at + MICROS_PER_DAY - 1,
            Parsed::Instant(at) | Parsed::Day(at) => at,
            Parsed::Number(ticks) => self.unix_time(field, ticks).map_err(invalid)?,
            Parsed::Local { wall, kind } => {
                // A `datetime64` is kept as it is, since `to_columns` gives stored instants as those.
                let ends_calendar = field == TimeField::ExpiresAt
                    && wall >= LAST_DAY
                    && kind != Zoneless::Datetime64;
                if ends_calendar || field.kept(wall) == Some(NO_TIME) {
                    return Ok(NO_TIME);
                }
                if self.zone.is_none() && field.needs_zone(kind) && CALENDAR.contains(&wall) {
                    return Err(invalid(self.no_zone(kind).into()));
                }
                match field.lasts_through_day(kind) {
                    true => self.to_utc(wall + MICROS_PER_DAY)? - 1,
                    false => self.to_utc(wall)?,
                }
            }
        };
        field.kept(at).ok_or_else(|| invalid(OFF_CALENDAR.into()))
    }

    fn to_utc(&self, wall: i64) -> Result<i64> {
        let mut at = [wall];
        if let Some(zone) = &self.zone {
            zone.to_utc(&mut at)?;
        }
        Ok(at[0])
    }

    #[cold]
    fn no_zone(&self, kind: Zoneless) -> &'static str {
        match (kind, self.options) {
            (Zoneless::FrameColumn, _) => {
                "has no zone, and a wrong guess would expire drawers early; name the column's zone \
                with Schema(tz=...). A frame made from to_columns() takes Schema(tz=\"UTC\")"
            }
            (_, TimeOptions::Schema) => {
                "has a time of day with no zone; name the zone that it was taken in with \
                Schema(tz=...), or give it one, as datetime.now(UTC) does"
            }
            (_, TimeOptions::Arguments) => {
                "has a time of day with no zone; name the zone that it was taken in with tz=, or \
                give it one, as datetime.now(UTC) does"
            }
            (_, TimeOptions::None) => {
                "has a time of day with no zone; give it a zone, as datetime.now(UTC) does, or for \
                text an offset such as +02:00"
            }
        }
    }

    fn unix_time(&self, field: TimeField, ticks: Ticks) -> Result<i64, Problem> {
        if field.has_never() && ticks.is_zero() {
            return Ok(NO_TIME);
        }
        if let Some(unit) = self.unit.filter(|_| Self::describes(field)) {
            return Ok(unit.micros_of(ticks));
        }
        if let Some(scale) = Scale::guess(ticks) {
            if let Some(likely) = self.likely.get(field as usize) {
                likely.get_or_init(|| scale);
            }
            return Ok(scale.unit.micros_of(ticks));
        }
        if ticks.sentinel().is_some_and(|at| field.kept(at) == Some(NO_TIME)) {
            return Ok(NO_TIME);
        }
        let takes_unit = Self::describes(field) && self.options != TimeOptions::None;
        Err(ticks.not_unix_time(field.has_never(), takes_unit))
    }

    /// What a cell says, before any unit or zone is applied.
    #[inline]
    pub(super) fn meaning(&self, field: TimeField, cell: Cell) -> Result<Parsed, Problem> {
        let by_format = || text::parse_by_format(self.format.as_deref()?, cell.text()?);
        if self.format.is_some()
            && Self::describes(field)
            && let Some(parsed) = by_format()
        {
            return Ok(parsed);
        }
        usual_meaning(cell).or_else(|problem| {
            by_format().ok_or_else(|| match (cell, self.options) {
                (Cell::Text(_), _) if self.format.is_some() => {
                    format!("does not fit the schema's time_format, and {problem}").into()
                }
                (Cell::Text(_), TimeOptions::Schema) => {
                    format!("{problem}, or give its spelling with Schema(time_format=...)").into()
                }
                _ => problem.into(),
            })
        })
    }
}

#[inline]
fn usual_meaning(cell: Cell) -> Result<Parsed, &'static str> {
    const NOT_A_TIME: &str = "is not a timestamp; give a datetime, ISO 8601 text or Unix time";
    const TOO_COARSE: &str = "is a float32 or float16, whose timestamps are 128 s or more apart; \
        keep times as int64, float64 or datetime64";
    if let Cell::Text(bytes) = cell
        && let Some(parsed) = text::parse_usual(bytes)
    {
        return Ok(parsed);
    }
    match cell {
        Cell::Time(parsed) => Ok(parsed),
        Cell::Int(NO_TIME) => Ok(Parsed::Blank),
        Cell::Int(ticks) => Ok(Parsed::Number(Ticks::Whole(ticks))),
        _ if cell.is_missing() => Ok(Parsed::Blank),
        Cell::Text(_) => cell.text().map_or(Err(NOT_A_TIME), text::parse_any),
        Cell::Real(ticks) => Ok(Parsed::Number(Ticks::Real(ticks))),
        Cell::Wide(bytes) => Ok(Parsed::Number(Ticks::Real(i128::from_le_bytes(bytes) as f64))),
        Cell::Narrow(_) => Err(TOO_COARSE),
        Cell::Null | Cell::Bool(_) | Cell::Other(_) => Err(NOT_A_TIME),
    }
}
