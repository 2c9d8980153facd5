//! One value of a column, whatever held it, and the one rule for what counts as missing.

use std::borrow::Cow;

use super::time::Parsed;
use crate::error::{Error, InputError};

/// What is wrong with a cell, and what to do about it.
pub(crate) type Problem = Cow<'static, str>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// An integer beyond `i64`, as the little-endian bytes of an `i128`.
    Wide([u8; 16]),
    Real(f64),
    /// A float32 or float16, which is too coarse for a timestamp or a key.
    Narrow(f32),
    /// UTF-8, not yet validated.
    Text(&'a [u8]),
    Time(Parsed),
    /// Anything else, as an error would show it.
    Other(&'a str),
}

impl<'a> Cell<'a> {
    #[inline]
    pub fn integer(value: i128) -> Self {
        value.try_into().map_or(Self::Wide(value.to_le_bytes()), Self::Int)
    }

    /// Whether it is a null, NaN or blank text. These are missing wherever they stand.
    #[inline]
    pub fn is_null(&self) -> bool {
        match *self {
            Self::Null => true,
            Self::Real(value) => value.is_nan(),
            Self::Narrow(value) => value.is_nan(),
            Self::Text([first, ..]) if first.is_ascii_graphic() => false,
            _ => self.text().is_some_and(|text| text.trim().is_empty()),
        }
    }

    /// Whether it is missing where a number, boolean or timestamp belongs. There, NaN and NaT may
    /// also be written out.
    pub fn is_missing(&self) -> bool {
        let spells = |text: &str| ["", "nan", "nat"].iter().any(|s| s.eq_ignore_ascii_case(text));
        self.is_null() || self.text().is_some_and(|text| spells(trimmed(text)))
    }

    pub fn text(&self) -> Option<&'a str> {
        if let Self::Text(bytes) = *self { str::from_utf8(bytes).ok() } else { None }
    }

    /// As a number, NaN if it is missing. Text is parsed; for a `flag`, as a boolean too.
    #[inline]
    pub fn number(&self, flag: bool) -> Option<f64> {
        match *self {
            Self::Null => Some(f64::NAN),
            Self::Bool(value) => Some(u8::from(value).into()),
            Self::Int(value) => Some(value as f64),
            Self::Wide(bytes) => Some(i128::from_le_bytes(bytes) as f64),
            Self::Real(value) => Some(value),
            Self::Narrow(value) => Some(value.into()),
            Self::Text(_) => self.parse_number(flag),
            Self::Time(_) | Self::Other(_) => None,
        }
    }

    fn parse_number(&self, flag: bool) -> Option<f64> {
        let text = self.text()?.trim();
        let is_any = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        match text.parse() {
            Ok(value) if !f64::is_nan(value) => Some(value),
            _ if self.is_missing() => Some(f64::NAN),
            _ if flag && is_any(["true", "t", "yes", "y"]) => Some(1.0),
            _ if flag && is_any(["false", "f", "no", "n"]) => Some(0.0),
            _ => None,
        }
    }

    /// An error that quotes this cell before `problem`.
    #[cold]
    pub fn invalid(&self, argument: &'static str, row: Option<usize>, problem: &str) -> Error {
        let mut text = None;
        let mut problem = problem.to_owned();
        let mut show = |shown: &dyn std::fmt::Display| problem = format!("({shown}) {problem}");
        match *self {
            // A message shows only the start.
            Self::Text(bytes) => {
                text = Some(String::from_utf8_lossy(&bytes[..bytes.len().min(400)]).into_owned())
            }
            Self::Null => show(&"None"),
            Self::Bool(value) => show(&if value { "True" } else { "False" }),
            Self::Int(value) => show(&value),
            Self::Wide(bytes) => show(&i128::from_le_bytes(bytes)),
            Self::Real(value) => show(&format!("{value:?}")),
            Self::Narrow(value) => show(&format!("{value:?}")),
            Self::Time(_) => show(&"a timestamp"),
            Self::Other(shown) => show(&format!("{shown:.200}")),
        }
        Error::Input(Box::new(InputError { argument, row, text, problem }))
    }
}

/// Without surrounding spaces or a byte-order mark.
pub(super) fn trimmed(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}
