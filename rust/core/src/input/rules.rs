//! What each argument may hold, and the error when it holds something else.

use fearless_simd::{dispatch, mask32x16, prelude::*, u32x16};

use super::{Buffer, Cell, Column, Error, Result, Rows, blocks};
use crate::simd::{self, LANES, zip_streaming};

/// The values that are valid for an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Finite,
    NonNegative,
    /// A distance that is below zero by no more than a store's rounding.
    NearlyNonNegative,
    /// A finite number, or a boolean.
    Grade,
    Share,
    HalfLife,
    Count,
    Source,
    Flag,
}

impl Rule {
    #[inline]
    pub fn allows(self, value: f64) -> bool {
        let narrow = value as f32;
        let whole = || value >= 2f64.powi(53) || value == value as u64 as f64;
        match self {
            Self::Finite | Self::Grade => narrow.is_finite(),
            Self::NearlyNonNegative => value >= -1e-3 && narrow.is_finite(),
            Self::NonNegative => value >= 0.0 && narrow.is_finite(),
            Self::Share => value >= 0.0 && narrow <= 1.0,
            Self::HalfLife => narrow > 0.0 && narrow.is_finite() || value == f64::INFINITY,
            Self::Count => narrow.is_finite() && whole(),
            Self::Source => value <= 4.0 && whole(),
            Self::Flag => value == 0.0 || value == 1.0,
        }
    }

    /// Whether text may be a boolean.
    #[inline]
    pub(crate) fn takes_booleans(self) -> bool {
        matches!(self, Self::Flag | Self::Grade)
    }

    pub fn advice(self) -> &'static str {
        match self {
            Self::Finite => "give a finite number that float32 can hold",
            Self::NonNegative => "give a finite number >= 0 that float32 can hold",
            Self::NearlyNonNegative => {
                "metric=\"inverse\" takes only finite distances >= 0, so give the store's own \
                metric, such as \"negative_inner_product\""
            }
            Self::Grade => "give a finite number, or True or False",
            Self::Share => "give a number in [0, 1] (rescale other scales: divide 1-10 by 10)",
            Self::HalfLife => "give days > 0 that float32 can hold, or inf to never fade",
            Self::Count => "give a whole number >= 0",
            Self::Source => "give a RecordSource, its name, or its code from 0 to 4",
            Self::Flag => "give True or False",
        }
    }
}

/// One argument of a formula.
///
/// Its *fast range* holds the valid values for which `f32` arithmetic meets the accuracy bounds.
/// One cheap test finds the blocks that hold anything else, bad or merely extreme.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub name: &'static str,
    pub rule: Rule,
    /// Whether a duration may stand for a number of days.
    pub in_days: bool,
    /// Whether callers often leave it out.
    pub(crate) optional: bool,
    least: f32,
    most: f32,
}

/// A fast range as a test on bits: `(bits & mask) - offset <= last`. Everything else (NaN too)
/// lands beyond `last`, so a running maximum finds it.
#[derive(Clone, Copy)]
pub(crate) struct BitRange {
    pub mask: u32,
    pub offset: u32,
    pub last: u32,
}

impl BitRange {
    #[inline(always)]
    pub fn places<S: Simd>(self, values: simd::Floats<S>) -> u32x16<S> {
        (values.bitcast::<u32x16<S>>() & self.mask) - self.offset
    }

    /// The furthest place of any value but NaN, and whether there is a NaN.
    #[inline(always)]
    fn furthest<S: Simd>(self, simd: S, values: &[f32]) -> (u32, bool) {
        let ((vectors, tail), zero) = (values.as_chunks::<LANES>(), u32x16::splat(simd, 0));
        let mut padded = [tail.first().copied().unwrap_or(f32::from_bits(self.offset)); LANES];
        padded[..tail.len()].copy_from_slice(tail);
        let mut furthest = zero;
        let mut all_present = mask32x16::splat(simd, true);
        for values in vectors.iter().chain([&padded]) {
            let values = simd::load(simd, values);
            let present = values.simd_eq(values);
            furthest = furthest.max(present.select(self.places(values), zero));
            all_present &= present;
        }
        (furthest.reduce_max(), !all_present.all_true())
    }
}

impl Input {
    pub const fn new(name: &'static str, rule: Rule) -> Self {
        let (least, most) = match rule {
            Rule::Finite | Rule::Grade => (f32::MIN, f32::MAX),
            Rule::NonNegative | Rule::NearlyNonNegative | Rule::Count => (0.0, f32::MAX),
            Rule::Share | Rule::Flag => (0.0, 1.0),
            Rule::HalfLife => (1e-20, f32::INFINITY),
            Rule::Source => (0.0, 4.0),
        };
        Self { name, rule, in_days: false, optional: false, least, most }
    }

    /// Narrows the fast range. A negative `least` must be `-most`.
    pub(crate) const fn fast_within(self, least: f32, most: f32) -> Self {
        Self { least, most, ..self }
    }

    pub const fn days(self) -> Self {
        Self { in_days: true, ..self }
    }

    pub(crate) const fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    #[inline(always)]
    pub(crate) fn in_fast_range(&self, value: f32) -> bool {
        (self.least..=self.most).contains(&value)
    }

    #[inline(always)]
    pub(crate) const fn bit_range(&self) -> BitRange {
        let least = self.least.to_bits();
        let most = self.most.to_bits();
        match self.least < 0.0 {
            true => BitRange { mask: u32::MAX >> 1, offset: 0, last: most },
            false => BitRange { mask: u32::MAX, offset: least, last: most - least },
        }
    }

    /// Whether a block hides a fault that its range as `f32` does not show: a fraction where none
    /// is allowed, or a half-life that only became infinite on its way to `f32`.
    #[inline]
    pub(crate) fn needs_exact_check(&self, column: &Column, rows: &Rows) -> bool {
        match self.rule {
            Rule::Count | Rule::Source | Rule::Flag => {
                column.any_float(rows, |value| value.floor() < value)
            }
            Rule::HalfLife => {
                column.any_float(rows, |value| value.is_finite() & (value as f32).is_infinite())
            }
            _ => false,
        }
    }

    #[inline]
    pub fn check(&self, value: f64, row: Option<usize>) -> Result<()> {
        if self.rule.allows(value) { Ok(()) } else { Err(self.invalid_value(value, row)) }
    }

    #[cold]
    fn invalid_value(&self, value: f64, row: Option<usize>) -> Error {
        let advice = self.rule.advice();
        let problem = if value.is_nan() {
            format!("is missing (NaN, null or masked); {advice}")
        } else if f64::from(value as f32) == value {
            format!("is {:?}; {advice}", value as f32)
        } else {
            format!("is {value:?}; {advice}")
        };
        Error::input(self.name, row, problem)
    }

    /// One cell, checked; NaN if it is missing.
    pub fn read(&self, cell: Cell, row: Option<usize>) -> Result<f64> {
        let problem = match self.rule {
            Rule::Flag => "is not a boolean; give True or False",
            _ => {
                "is not a number; write it as 0.8 or 1200, with no comma or unit (an optional field may be empty)"
            }
        };
        match cell.number(self.rule.takes_booleans()) {
            None => Err(cell.invalid(self.name, row, problem)),
            Some(value) if value.is_nan() => Ok(value),
            Some(value) => self.check(value, row).map(|()| value),
        }
    }

    pub(crate) fn read_row(&self, column: &Column, row: usize) -> Result<f64> {
        self.read(column.cell(row, &mut Vec::new()), Some(row))
    }

    /// A block as `f32`, not yet checked.
    #[inline]
    pub(crate) fn floats<'s>(
        &self,
        column: &'s Column,
        rows: &Rows,
        buffer: &'s mut Buffer<f32>,
    ) -> &'s [f32] {
        column.floats(rows, self.rule.takes_booleans(), buffer)
    }

    /// A block of a table's column, checked, and whether any of it is missing (NaN).
    #[inline]
    pub(crate) fn block<'s>(
        &self,
        column: &'s Column,
        rows: &Rows,
        buffer: &'s mut Buffer<f32>,
    ) -> Result<(&'s [f32], bool)> {
        let values = self.floats(column, rows, buffer);
        let range = self.bit_range();
        let (furthest, any_missing) =
            dispatch!(simd::level(), simd => range.furthest(simd, values));
        // The cheap test also fails for -0.0, which a closer look then allows.
        if furthest > range.last || self.needs_exact_check(column, rows) {
            (0..rows.len()).try_for_each(|slot| self.read_row(column, rows.at(slot)).map(drop))?;
        }
        Ok((values, any_missing))
    }

    /// A block of an optional count or flag, checked. A missing one is zero.
    #[inline]
    pub(crate) fn block_or_zero<'s>(
        &self,
        column: &'s Column,
        rows: &Rows,
        [given, filled]: &'s mut [Buffer<f32>; 2],
    ) -> Result<&'s [f32]> {
        let (values, any_missing) = self.block(column, rows, given)?;
        if !any_missing {
            return Ok(values);
        }
        let out = filled.take(values.len());
        zip_streaming(values, out, |value| if value.is_nan() { 0.0 } else { value });
        Ok(out)
    }

    /// Finds the first malformed row of a whole column.
    pub fn check_column(&self, column: &Column, len: usize) -> Result<()> {
        let mut buffer = Buffer::default();
        blocks(0..len)
            .try_for_each(|run| self.block(column, &Rows::Run(run), &mut buffer).map(drop))
    }

    /// Finds the first row of a whole column that is malformed or missing.
    pub fn require_column(&self, column: &Column, len: usize) -> Result<()> {
        if let Column::Constant(value) = column {
            return self.check(*value, None);
        }
        let mut buffer = Buffer::default();
        for mut run in blocks(0..len) {
            if !matches!(self.block(column, &Rows::Run(run.clone()), &mut buffer), Ok((_, false))) {
                run.try_for_each(|row| self.check(self.read_row(column, row)?, Some(row)))?;
            }
        }
        Ok(())
    }

    /// The rows of a whole column that are missing.
    pub fn missing_rows(&self, column: &Column, len: usize) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        let mut buffer = Buffer::default();
        for run in blocks(0..len) {
            let values = self.floats(column, &Rows::Run(run.clone()), &mut buffer);
            found.try_reserve(values.len())?;
            found.extend(run.zip(values).filter(|(_, value)| value.is_nan()).map(|(row, _)| row));
        }
        Ok(found)
    }
}
