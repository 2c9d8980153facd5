//! The one rule by which a cell of any kind becomes an instant.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::text::{self, Parsed};
use super::unix::{Scale, Ticks};
use super::{CALENDAR, MICROS_PER_DAY, MINUS_INFINITY, NO_TIME, OFF_CALENDAR, Unit, Zone};
use crate::input::{Cell, Error, Problem, Result};

/// What a timestamp is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeField {
    CreatedAt,
    LastAccessedAt,
    ExpiresAt,
    AskedAt,
    Now,
    Since,
    Until,
}

impl TimeField {
    pub const ALL: [Self; 7] = [
        Self::CreatedAt,
        Self::LastAccessedAt,
        Self::ExpiresAt,
        Self::AskedAt,
        Self::Now,
        Self::Since,
        Self::Until,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::CreatedAt => "created_at",
            Self::LastAccessedAt => "last_accessed_at",
            Self::ExpiresAt => "expires_at",
            Self::AskedAt => "asked_at",
            Self::Now => "now",
            Self::Since => "since",
            Self::Until => "until",
        }
    }

    /// An instant as this field keeps it: [`NO_TIME`] if it means "never", `None` if it is invalid.
    #[inline]
    pub(crate) fn settle(self, at: i64) -> Option<i64> {
        // What Go and .NET write for a time that was never set, in any zone.
        let zero_time = at.abs_diff(*CALENDAR.start()) < MICROS_PER_DAY as u64;
        match self {
            Self::ExpiresAt if zero_time || at > *CALENDAR.end() => Some(NO_TIME),
            Self::LastAccessedAt if zero_time || at == MINUS_INFINITY => Some(NO_TIME),
            _ => (at == NO_TIME || CALENDAR.contains(&at)).then_some(at),
        }
    }

    pub fn missing(self, row: Option<usize>) -> Error {
        Error::input(
            self.name(),
            row,
            "is missing (None, NaN, NaT, null or blank); give a timestamp",
        )
    }
}

/// Reads the timestamps of one call, through all its batches.
#[derive(Default)]
pub struct TimeParser {
    unit: Option<Unit>,
    pub(super) zone: Option<Zone>,
    /// For each field, the scale of its first number.
    guesses: [OnceLock<Scale>; TimeField::ALL.len()],
    /// A bit for each field that held a time of day with no zone.
    naive: AtomicU8,
}

impl TimeParser {
    pub fn new(unit: Option<Unit>, zone: Option<Zone>) -> Self {
        Self { unit, zone, ..Self::default() }
    }

    /// The first field that held a time of day with no zone.
    pub fn naive(&self) -> Option<TimeField> {
        TimeField::ALL.get(self.naive.load(Relaxed).trailing_zeros() as usize).copied()
    }

    /// A single timestamp, or [`NO_TIME`]. `now` is never read in the parser's unit.
    pub fn read_one(&self, field: TimeField, cell: Cell) -> Result<i64> {
        let unit = self.unit.filter(|_| field != TimeField::Now);
        self.read(field, cell, None, |ticks| unit.map_or_else(|| Scale::guess(ticks), Scale::of))
    }

    pub(super) fn known_scale(&self, field: TimeField) -> Option<Scale> {
        self.unit.map(Scale::of).or_else(|| self.guesses[field as usize].get().copied())
    }

    /// The scale of a field's numbers, given a way to find the first.
    pub(super) fn scale(&self, field: TimeField, first: impl FnOnce() -> Ticks) -> Scale {
        let guessed = || *self.guesses[field as usize].get_or_init(|| Scale::guess(first()));
        self.unit.map_or_else(guessed, Scale::of)
    }

    #[inline]
    pub(super) fn read(
        &self,
        field: TimeField,
        cell: Cell,
        row: Option<usize>,
        scale: impl FnOnce(Ticks) -> Scale,
    ) -> Result<i64> {
        let invalid = |problem: Problem| cell.invalid(field.name(), row, &problem);
        let (at, naive) = match meaning(cell).map_err(|problem| invalid(problem.into()))? {
            Parsed::Blank => return Ok(NO_TIME),
            Parsed::Instant(at) => (at, false),
            Parsed::Local { wall, timed } => {
                let mut at = [wall];
                self.zone.iter().try_for_each(|zone| zone.to_utc(&mut at))?;
                (at[0], timed && self.zone.is_none())
            }
            Parsed::Number(ticks) => (self.unix_time(field, ticks, scale).map_err(invalid)?, false),
        };
        let at = field.settle(at).ok_or_else(|| invalid(OFF_CALENDAR.into()))?;
        if naive && at != NO_TIME && self.naive.load(Relaxed) >> field as u8 & 1 == 0 {
            self.naive.fetch_or(1 << field as u8, Relaxed);
        }
        Ok(at)
    }

    fn unix_time(
        &self,
        field: TimeField,
        ticks: Ticks,
        scale: impl FnOnce(Ticks) -> Scale,
    ) -> Result<i64, Problem> {
        if self.unit.is_none() && is_never(field, ticks) {
            return Ok(NO_TIME);
        }
        let scale = scale(ticks);
        let at = scale.unit.micros_of(ticks);
        match ticks {
            _ if !scale.guessed || scale.plain_span().contains(&at) => Ok(at),
            Ticks::Real(ticks) if ticks.is_infinite() => Err(OFF_CALENDAR.into()),
            _ => Err(ticks.not_unix_time()),
        }
    }
}

/// Whether a number means "never" in this field, whatever its unit.
#[inline]
pub(super) fn is_never(field: TimeField, ticks: Ticks) -> bool {
    matches!(field, TimeField::ExpiresAt | TimeField::LastAccessedAt)
        && ticks.sentinel().is_some_and(|at| field.settle(at) == Some(NO_TIME))
}

/// What a cell says, before any unit or zone is applied.
#[inline]
pub(super) fn meaning(cell: Cell) -> Result<Parsed, &'static str> {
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
