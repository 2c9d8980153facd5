//! What each argument may hold, and the error when it holds something else.

use crate::column::{Buffer, Column, Rows};
use crate::simd::vectorized;

/// A bad argument. `problem` reads on from the argument's name and says what to do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{argument} {problem}")]
pub struct InputError {
    pub argument: &'static str,
    pub row: Option<usize>,
    pub problem: String,
}

pub type Result<T, E = InputError> = std::result::Result<T, E>;

impl InputError {
    #[cold]
    pub fn new(argument: &'static str, row: Option<usize>, problem: impl Into<String>) -> Self {
        Self { argument, row, problem: problem.into() }
    }
}

/// The values that are valid for an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Finite,
    NonNegative,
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
            Self::Finite => narrow.is_finite(),
            Self::NonNegative => value >= 0.0 && narrow.is_finite(),
            Self::Share => value >= 0.0 && narrow <= 1.0,
            Self::HalfLife => narrow > 0.0 && narrow.is_finite() || value == f64::INFINITY,
            Self::Count => narrow.is_finite() && whole(),
            Self::Source => value <= 4.0 && whole(),
            Self::Flag => value == 0.0 || value == 1.0,
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::Finite => "give a finite number that float32 can hold",
            Self::NonNegative => "give a finite number >= 0 that float32 can hold",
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
/// Its *ordinary* values are the valid ones for which `f32` arithmetic meets the accuracy
/// bounds. One cheap test finds the blocks that hold anything else, bad or merely extreme.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub name: &'static str,
    pub rule: Rule,
    /// Whether a duration may stand for a number of days.
    pub in_days: bool,
    least: f32,
    most: f32,
}

impl Input {
    pub const fn new(name: &'static str, rule: Rule) -> Self {
        let (least, most) = match rule {
            Rule::Finite => (f32::MIN, f32::MAX),
            Rule::NonNegative | Rule::Count => (0.0, f32::MAX),
            Rule::Share | Rule::Flag => (0.0, 1.0),
            Rule::HalfLife => (1e-20, f32::INFINITY),
            Rule::Source => (0.0, 4.0),
        };
        Self { name, rule, in_days: false, least, most }
    }

    /// Narrows the ordinary range. A negative `least` must be `-most`.
    pub(crate) const fn ordinarily(self, least: f32, most: f32) -> Self {
        Self { least, most, ..self }
    }

    pub const fn days(self) -> Self {
        Self { in_days: true, ..self }
    }

    pub(crate) fn is_ordinary(&self, value: f32) -> bool {
        (self.least..=self.most).contains(&value)
    }

    /// The mask and offset that turn a value's bits into its place in the ordinary range, and the
    /// last such place. Everything else (NaN too) lands beyond, so a running maximum finds it.
    #[inline(always)]
    pub(crate) const fn bit_range(&self) -> (u32, u32, u32) {
        if self.least < 0.0 {
            (u32::MAX >> 1, 0, self.most.to_bits())
        } else {
            (u32::MAX, self.least.to_bits(), self.most.to_bits() - self.least.to_bits())
        }
    }

    /// Whether a block hides a fault that its range as `f32` does not show: a fraction where none
    /// is allowed, or a half-life that only became infinite on its way to `f32`.
    #[inline]
    pub(crate) fn hides_fault(&self, column: &Column, rows: &Rows) -> bool {
        match self.rule {
            Rule::Count | Rule::Source | Rule::Flag => {
                column.any_float(rows, |value| value.floor() != value)
            }
            Rule::HalfLife => {
                column.any_float(rows, |value| value.is_finite() & (value as f32).is_infinite())
            }
            _ => false,
        }
    }

    /// A block, and whether the cheap tests pass. They also fail for -0.0, which a closer look then allows.
    #[inline]
    pub(crate) fn ordinary<'s>(
        &self,
        column: &'s Column,
        rows: &Rows,
        buffer: &'s mut Buffer<f32>,
    ) -> (&'s [f32], bool) {
        let (values, (mask, offset, last)) = (column.floats(rows, buffer), self.bit_range());
        let place = move |value: &f32| (value.to_bits() & mask).wrapping_sub(offset);
        let furthest = vectorized(
            #[inline(always)]
            || values.iter().map(place).fold(0, u32::max),
        );
        (values, furthest <= last && !self.hides_fault(column, rows))
    }

    #[inline]
    pub fn check(&self, value: f64, row: Option<usize>) -> Result<()> {
        if self.rule.allows(value) { Ok(()) } else { Err(self.refuse(value, row)) }
    }

    #[cold]
    pub fn refuse(&self, value: f64, row: Option<usize>) -> InputError {
        let advice = self.rule.advice();
        let problem = if value.is_nan() {
            format!("is missing (NaN, null or masked); {advice}")
        } else if f64::from(value as f32) == value {
            format!("is {:?}; {advice}", value as f32)
        } else {
            format!("is {value:?}; {advice}")
        };
        InputError::new(self.name, row, problem)
    }

    /// A block of a table's column, checked, and whether any of it is missing.
    #[inline]
    pub(crate) fn block<'s>(
        &self,
        column: &'s Column,
        rows: &Rows,
        buffer: &'s mut Buffer<f32>,
    ) -> Result<(&'s [f32], bool)> {
        let (values, ordinary) = self.ordinary(column, rows, buffer);
        let mut any_missing = false;
        if !ordinary {
            for (slot, value) in values.iter().enumerate() {
                if value.is_nan() {
                    any_missing = true;
                } else {
                    self.check(column.get(rows.at(slot)), Some(rows.at(slot)))?;
                }
            }
        }
        Ok((values, any_missing))
    }

    /// Finds the first bad row of a whole column, one value at a time.
    pub fn check_column(&self, column: &Column, len: usize) -> Result<()> {
        match column {
            Column::Constant(value) => self.check(*value, None),
            _ => (0..len).try_for_each(|row| self.check(column.get(row), Some(row))),
        }
    }
}
