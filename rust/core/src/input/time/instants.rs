//! A column of timestamps in any form, read a block at a time.

use fearless_simd::{dispatch, i64x8, mask64x8, prelude::*};

use super::text::parse_usual;
use super::unix::{Scale, Ticks};
use super::{Clock, NO_TIME, Parsed, TimeField, TimeParser, Unit, Window, Zone};
use crate::input::{Buffer, Cell, Column, Element, Result, Rows, blocks};
use crate::simd::{self, prefetch, prefetch_next, vectorized, zip_streaming};

#[derive(Clone)]
pub struct Instants<'a> {
    pub field: TimeField,
    pub column: Column<'a>,
    pub parser: &'a TimeParser,
}

/// How a column's values can be read without looking at each as a cell.
enum Form<'a> {
    Whole(&'a Column<'a>, Scale, Option<&'a Zone>),
    Real(Scale),
    Cells,
}

#[derive(Default)]
pub(crate) struct InstantBuffers {
    ticks: Buffer<i64>,
    reals: Buffer<f64>,
    micros: Buffer<i64>,
}

/// Outside the calendar, and "never" to no field, so that the cell gets a closer look.
const INVALID: i64 = NO_TIME + 2;

impl<'a> Instants<'a> {
    /// Microseconds in UTC, with [`NO_TIME`] for those missing.
    pub fn of_micros(field: TimeField, micros: &'a [i64]) -> Self {
        static PLAIN: std::sync::LazyLock<TimeParser> = std::sync::LazyLock::new(Default::default);
        Self { field, column: Column::Micros(micros), parser: &PLAIN }
    }

    /// One instant, checked.
    pub fn get(&self, row: usize) -> Result<i64> {
        self.read(self.column.cell(row, &mut Vec::new()), row)
    }

    #[inline]
    fn read(&self, cell: Cell, row: usize) -> Result<i64> {
        self.parser.read(self.field, cell, Some(row))
    }

    /// Whether each value of a typed column must be read as a cell: to refuse it for having no zone,
    /// or to move it to the end of its day.
    fn needs_cells(&self) -> bool {
        let Column::Times { zoneless: Some(kind), .. } = self.column else { return false };
        self.field.lasts_through_day(kind)
            || self.parser.zone.is_none() && self.field.needs_zone(kind)
    }

    /// Whether the number 0 means "never".
    fn has_zero_for_never(&self) -> bool {
        self.field.has_never() && !matches!(self.column, Column::Times { .. } | Column::Micros(_))
    }

    #[inline]
    fn form(&self) -> Form<'_> {
        if let Column::Times { ticks, unit, zoneless } = &self.column {
            let zone = self.parser.zone.as_ref().filter(|_| zoneless.is_some());
            return Form::Whole(ticks, Scale::given(*unit), zone);
        }
        if let Column::Micros(_) = self.column {
            return Form::Whole(&self.column, Scale::MICROS, None);
        }
        // Until a unit is known, reading cells is what finds one.
        let Some(scale) = self.parser.likely_scale(self.field) else {
            return Form::Cells;
        };
        match self.column.element() {
            Some(Element::Signed | Element::Unsigned) => Form::Whole(&self.column, scale, None),
            _ if self.column.holds_doubles() => Form::Real(scale),
            _ => Form::Cells,
        }
    }

    /// A block in microseconds, checked, and whether any are missing.
    #[inline]
    pub(crate) fn block<'s>(
        &'s self,
        rows: &Rows,
        buffers: &'s mut InstantBuffers,
    ) -> Result<(&'s [i64], bool)> {
        let needs_cells = self.needs_cells();
        let zero_is_never = self.has_zero_for_never();
        let (scale, zone, micros) = match self.form() {
            Form::Whole(column, scale, zone) => {
                let ticks = column.integers(rows, &mut buffers.ticks);
                if scale.unit == Unit::Micros
                    && zone.is_none()
                    && !(needs_cells || zero_is_never)
                    && let Some(any_missing) = all_plain(ticks, scale)
                {
                    return Ok((ticks, any_missing));
                }
                let micros = buffers.micros.take(rows.len());
                let never = if zero_is_never { 0 } else { NO_TIME };
                zip_streaming(ticks, micros, |ticks| {
                    if ticks == NO_TIME || ticks == never {
                        NO_TIME
                    } else {
                        scale.unit.micros(ticks)
                    }
                });
                (scale, zone, micros)
            }
            Form::Real(scale) => {
                let micros = buffers.micros.take(rows.len());
                zip_streaming(self.column.doubles(rows, &mut buffers.reals), micros, |ticks| {
                    let is_absent = ticks.is_nan() || zero_is_never && ticks == 0.0;
                    if is_absent { NO_TIME } else { scale.unit.micros_of(Ticks::Real(ticks)) }
                });
                (scale, None, micros)
            }
            Form::Cells => {
                let micros = buffers.micros.take(rows.len());
                let zone = self.parser.zone.as_ref().filter(|_| self.read_walls(rows, micros));
                if zone.is_none() {
                    self.read_cells(rows, micros)?;
                }
                (Scale::MICROS, zone, micros)
            }
        };
        if let Some(zone) = zone {
            zone.to_utc(micros)?;
        }
        if !needs_cells && let Some(any_missing) = all_plain(micros, scale) {
            return Ok((micros, any_missing));
        }
        let plain = scale.plain_span();
        for (slot, at) in micros.iter_mut().enumerate() {
            if *at != NO_TIME && (needs_cells || !plain.contains(at)) {
                let is_never = !scale.guessed && self.field.kept(*at) == Some(NO_TIME);
                *at = if is_never { NO_TIME } else { self.get(rows.at(slot))? };
            }
        }
        Ok((micros, micros.contains(&NO_TIME)))
    }

    /// Reads a block that is all wall-clock times, which a zone converts faster together.
    fn read_walls(&self, rows: &Rows, out: &mut [i64]) -> bool {
        let mut all_walls = true;
        let meaning = |cell: Cell| self.parser.meaning(self.field, cell);
        self.column.map_cells(rows, out, &mut |cell| match all_walls.then(|| meaning(cell)) {
            Some(Ok(Parsed::Local { wall, kind })) if !self.field.lasts_through_day(kind) => wall,
            Some(Ok(Parsed::Blank)) => NO_TIME,
            _ => {
                all_walls = false;
                INVALID
            }
        });
        all_walls
    }

    fn read_cells(&self, rows: &Rows, out: &mut [i64]) -> Result<()> {
        // The usual case first, in a loop that has nothing else in it.
        let mut all_usual = true;
        let has_format = self.parser.format.is_some();
        let read = &mut std::convert::identity(
            #[inline(always)]
            |cell: Cell| {
                if let Cell::Text(text) = cell
                    && !has_format
                {
                    prefetch(text);
                    if let Some(Parsed::Instant(at)) = parse_usual(text) {
                        return at;
                    }
                }
                all_usual &= matches!(cell, Cell::Null);
                if matches!(cell, Cell::Null) { NO_TIME } else { INVALID }
            },
        );
        self.column.map_cells(rows, out, read);
        let scratch = &mut Vec::new();
        for (slot, at) in out.iter_mut().enumerate().take_while(|_| !all_usual) {
            if *at == INVALID {
                match self.read(self.column.cell(rows.at(slot), scratch), rows.at(slot)) {
                    Ok(micros) => *at = micros,
                    Err(error) if error.row().is_none() => return Err(error),
                    Err(_) => {}
                }
            }
        }
        Ok(())
    }

    /// Checks a block whose values are not needed yet.
    #[inline]
    pub(crate) fn check(&self, rows: &Rows, buffers: &mut InstantBuffers) -> Result<()> {
        match self.unchecked(rows) {
            Some(ticks)
                if ticks.is_always_valid()
                    || latest_if_valid([ticks; 3], buffers.micros.take(rows.len())) =>
            {
                Ok(())
            }
            _ => self.block(rows, buffers).map(drop),
        }
    }

    /// A block of 64-bit integers where it lies, with whatever is beneath its nulls.
    #[inline]
    pub(crate) fn unchecked(&self, rows: &Rows) -> Option<Unchecked<'_>> {
        let Form::Whole(column, scale, _) = self.form() else { return None };
        let (Column::I64(ticks) | Column::Micros(ticks), Rows::Run(run)) =
            column.ignoring_nulls(rows)
        else {
            return None;
        };
        let per_micro = scale.unit.per_day() / super::MICROS_PER_DAY as f64;
        let [earliest, latest] = <[i64; 2]>::from(scale.plain_span().into_inner())
            .map(|at| (at as f64 * per_micro) as i64);
        let (earliest, latest) = match (scale.unit, self.field) {
            _ if self.needs_cells() && self.parser.zone.is_none() => (i64::MAX, NO_TIME),
            _ if scale.guessed => (earliest + 4096, latest - 4096),
            // Every count of nanoseconds is in the calendar.
            (Unit::Nanos, _) => (NO_TIME, i64::MAX),
            (_, TimeField::ExpiresAt) => (earliest + 4096, i64::MAX),
            _ => (earliest + 4096, latest - 4096),
        };
        let is_complete = matches!(column.narrow_to(rows), (Column::I64(_) | Column::Micros(_), _));
        Some(Unchecked { ticks: &ticks[run], earliest, latest, is_complete })
    }

    /// For a column of integers, a window that checks its [`ticks`](Self::ticks) and never overstates
    /// an age.
    #[inline]
    pub(crate) fn window(&self, now: i64) -> Option<Window> {
        let Form::Whole(_, scale, zone) = self.form() else { return None };
        Window::around(now - zone.map_or(0, Zone::greatest_lag), scale)
    }

    /// A block of microseconds in UTC where it lies, and a clock that checks it.
    #[inline]
    pub(crate) fn in_place(&self, rows: &Rows, now: i64) -> Option<(&[i64], Clock)> {
        let Form::Whole(column, scale, None) = self.form() else { return None };
        let (Column::I64(ticks) | Column::Micros(ticks), Rows::Run(run)) = column.narrow_to(rows)
        else {
            return None;
        };
        (scale.unit == Unit::Micros).then_some(&ticks[run]).zip(Clock::at(now, scale))
    }

    /// A block of integers as they are held. Nulls are [`NO_TIME`], which no window holds.
    #[inline]
    pub(crate) fn ticks<'s>(&'s self, rows: &Rows, buffers: &'s mut InstantBuffers) -> &'s [i64] {
        let column =
            if let Column::Times { ticks, .. } = &self.column { ticks } else { &self.column };
        column.integers(rows, &mut buffers.ticks)
    }

    /// For a column of floats, a little less than each age; NaN where a closer look is needed.
    #[inline]
    pub(crate) fn least_ages<'s>(
        &self,
        now: i64,
        rows: &Rows,
        buffers: &mut InstantBuffers,
        out: &'s mut Buffer<f32>,
    ) -> Option<&'s [f32]> {
        let Form::Real(scale) = self.form() else { return None };
        let days = |micros: i64| micros as f64 / super::MICROS_PER_DAY as f64;
        let span = scale.plain_span();
        let days_per_tick = scale.unit.per_day().recip();
        let today = days(now);
        let earliest = days(*span.start()) + 1.0;
        let latest = days(*span.end()) - 1.0;
        let out = out.take(rows.len());
        zip_streaming(self.column.doubles(rows, &mut buffers.reals), out, |ticks| {
            let day = ticks * days_per_tick;
            let age = ((today - 1e-6 - day) * (1.0 - 1e-6)) as f32;
            if (day > earliest) & (day < latest) { age } else { f32::NAN }
        });
        Some(out)
    }

    /// Finds the first malformed row of the whole column.
    pub fn check_column(&self, len: usize) -> Result<()> {
        let mut buffers = InstantBuffers::default();
        blocks(0..len).try_for_each(|run| self.check(&Rows::Run(run), &mut buffers))
    }

    /// The missing rows among the first `len`, which must be well formed.
    pub fn missing_rows(&self, len: usize) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        let mut buffers = InstantBuffers::default();
        for run in blocks(0..len) {
            if let (micros, true) = self.block(&Rows::Run(run.clone()), &mut buffers)? {
                found.try_reserve(micros.len())?;
                found.extend(run.zip(micros).filter(|&(_, &at)| at == NO_TIME).map(|(row, _)| row));
            }
        }
        Ok(found)
    }
}

/// Whether any are missing, if the rest are all in the scale's plain span.
#[inline]
fn all_plain(micros: &[i64], scale: Scale) -> Option<bool> {
    let (earliest, latest) = scale.plain_span().into_inner();
    prefetch_next(micros);
    let (outside, missing) = vectorized(
        #[inline(always)]
        || {
            micros.iter().fold((0, 0), |(outside, missing), &at| {
                let margin = at.wrapping_sub(earliest) | latest.wrapping_sub(at);
                let absent = -i64::from(at == NO_TIME);
                (outside | margin & !absent, missing | absent)
            })
        },
    );
    (outside >= 0).then_some(missing != 0)
}

/// Ticks, and the range in which they are plainly valid.
#[derive(Clone, Copy)]
pub(crate) struct Unchecked<'a> {
    ticks: &'a [i64],
    earliest: i64,
    latest: i64,
    /// Whether it has no validity bits or mask.
    pub is_complete: bool,
}

impl Unchecked<'_> {
    pub fn is_always_valid(&self) -> bool {
        (self.earliest, self.latest) == (NO_TIME, i64::MAX)
    }
}

/// Says whether three blocks are plainly valid, and writes the later of the first two, or
/// [`NO_TIME`] where the first is missing. Memory gives columns faster side by side than one by one.
#[inline]
pub(crate) fn latest_if_valid([a, b, c]: [Unchecked; 3], out: &mut [i64]) -> bool {
    /// Eight ticks, whose refusals are added to `refused`.
    #[inline(always)]
    fn load<S: Simd>(
        simd: S,
        block: &Unchecked,
        ticks: &[i64; 8],
        refused: &mut mask64x8<S>,
    ) -> i64x8<S> {
        prefetch(ticks);
        let ticks = i64x8::load_array_ref(simd, ticks);
        *refused |=
            (ticks.simd_lt(block.earliest) | ticks.simd_gt(block.latest)) & !ticks.simd_eq(NO_TIME);
        ticks
    }
    let (out, []) = out.as_chunks_mut::<8>() else { return false };
    let [firsts, seconds, thirds] = [a, b, c].map(|block| block.ticks.as_chunks::<8>().0);
    dispatch!(simd::level(), simd => {
        let mut refused = mask64x8::splat(simd, false);
        for (((out, first), second), third) in out.iter_mut().zip(firsts).zip(seconds).zip(thirds) {
            let first = load(simd, &a, first, &mut refused);
            let second = load(simd, &b, second, &mut refused);
            load(simd, &c, third, &mut refused);
            *out = *first.simd_eq(NO_TIME).select(first, first.max(second));
        }
        !refused.any_true()
    })
}
