//! Single Python objects read as values, for columns that are lists or hold objects.

use dwindle_core::time::is_blank;
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyString};

use crate::arrays::number;
use crate::hooks::{Result, hooks, refuse_value};

/// The common types, told apart without a call into Python.
pub enum Cell<'py> {
    Null,
    Whole(Bound<'py, PyAny>),
    Real(f64),
    Text(Bound<'py, PyString>),
    Other(Bound<'py, PyAny>),
}

impl<'py> Cell<'py> {
    /// Sorts a cell by type, after Python has unwrapped any library's scalar or null.
    #[inline]
    pub fn of(value: Bound<'py, PyAny>) -> PyResult<Self> {
        match Self::builtin(value) {
            Self::Other(value) => {
                let (py, hooks) = (value.py(), hooks(value.py())?);
                if value.get_type().is(&hooks.datetime) {
                    return Ok(Self::Other(value));
                }
                Ok(Self::builtin(hooks.plain_cell.bind(py).call1((value,))?))
            }
            cell => Ok(cell),
        }
    }

    #[inline]
    fn builtin(value: Bound<'py, PyAny>) -> Self {
        if value.is_none() {
            return Self::Null;
        }
        if let Ok(float) = value.cast_exact::<PyFloat>() {
            return if float.value().is_nan() { Self::Null } else { Self::Real(float.value()) };
        }
        match value.cast_into::<PyString>().map_err(|other| other.into_inner()) {
            Ok(text) => Self::Text(text),
            Err(value) if value.is_instance_of::<PyInt>() => Self::Whole(value),
            Err(value) => Self::Other(value),
        }
    }
}

/// Rust needs argument names that outlive the call; these are all that Python passes.
pub fn static_name(name: &str) -> &'static str {
    const NAMES: [&str; 14] = [
        "id",
        "ids",
        "importance",
        "created_at",
        "last_accessed_at",
        "access_count",
        "domain",
        "group",
        "pinned",
        "expires_at",
        "relevance",
        "distance",
        "where",
        "now",
    ];
    NAMES.into_iter().find(|known| *known == name).unwrap_or("value")
}

fn parse_number(text: &str, flags: bool) -> Option<f64> {
    let text = text.trim();
    let is_any = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match text.parse() {
        Ok(value) if !f64::is_nan(value) => Some(value),
        _ if is_blank(text) => Some(f64::NAN),
        _ if flags && is_any(["true", "t", "yes", "y"]) => Some(1.0),
        _ if flags && is_any(["false", "f", "no", "n"]) => Some(0.0),
        _ => None,
    }
}

/// A table's cells as float64, with NaN for nulls. Text is parsed; with `flags`, as booleans too.
#[pyfunction]
pub fn read_numbers<'py>(
    cells: &Bound<'py, PyList>,
    name: &str,
    flags: bool,
) -> Result<Bound<'py, PyArray1<f64>>> {
    let mut values = Vec::with_capacity(cells.len());
    for (row, cell) in cells.iter().enumerate() {
        if let Ok(float) = cell.cast_exact::<PyFloat>() {
            values.push(float.value());
            continue;
        }
        let value = match Cell::of(cell.clone())? {
            Cell::Null => Some(f64::NAN),
            Cell::Real(value) => Some(value),
            Cell::Whole(value) => number(&value),
            Cell::Text(text) => text.to_str().ok().and_then(|text| parse_number(text, flags)),
            Cell::Other(_) => None,
        };
        let problem = match flags {
            true => "is not a boolean; give True or False",
            false => {
                "is not a number; write it as 0.8 or 1200, with no comma or unit, or leave it empty"
            }
        };
        values
            .push(value.ok_or_else(|| refuse_value(static_name(name), Some(row), &cell, problem))?);
    }
    Ok(PyArray1::from_vec(cells.py(), values))
}

/// Which cells are null: None, NaN, any library's null, or blank text.
#[pyfunction]
pub fn find_nulls<'py>(cells: &Bound<'py, PyList>) -> PyResult<Bound<'py, PyArray1<bool>>> {
    let is_null = |cell| match Cell::of(cell)? {
        Cell::Null => Ok(true),
        Cell::Text(text) => Ok(text.to_str().is_ok_and(|text| text.trim().is_empty())),
        _ => Ok(false),
    };
    Ok(PyArray1::from_vec(cells.py(), cells.iter().map(is_null).collect::<PyResult<_>>()?))
}

pub const NOT_A_DOMAIN: &str = "is not text; give domains as str";

/// Each cell's code in `codes`, or -1 for a null or a domain that has none. Spaces around a
/// domain, as files with ", " between cells have, do not hide it.
#[pyfunction]
pub fn domain_codes<'py>(
    cells: &Bound<'py, PyList>,
    codes: &Bound<'py, PyDict>,
) -> Result<Bound<'py, PyArray1<i32>>> {
    let mut found = Vec::with_capacity(cells.len());
    for (row, cell) in cells.iter().enumerate() {
        found.push(match Cell::of(cell.clone())? {
            Cell::Null => -1,
            Cell::Text(domain) => {
                let text = domain.to_str().unwrap_or_default();
                let padded = Some(text.trim()).filter(|trimmed| trimmed.len() < text.len());
                let code = match (codes.get_item(&domain)?, padded) {
                    (None, Some(trimmed)) => codes.get_item(trimmed)?,
                    (code, _) => code,
                };
                code.map_or(Ok(-1), |code| code.extract())?
            }
            _ => return Err(refuse_value("domain", Some(row), &cell, NOT_A_DOMAIN)),
        });
    }
    Ok(PyArray1::from_vec(cells.py(), found))
}
