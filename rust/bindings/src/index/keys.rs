//! Ids, groups and domains, read from Python and handed back.

use dwindle_core::column::Column;
use dwindle_core::index::{Key, KeySet, Keys, MAX_KEY_BYTES, NO_LABEL};
use numpy::{PyArray1, PyUntypedArray};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyList, PyTuple};

use crate::arrays::Numbers;
use crate::cells::{Cell, NOT_A_DOMAIN};
use crate::hooks::{Result, refuse, refuse_value};

/// The key in a cell, `None` for a null, or what is wrong with it.
///
/// One null makes pandas hold integers as floats, so those count where a column `had_nulls`.
fn key_in<'a>(
    cell: &'a Cell,
    name: &str,
    had_nulls: bool,
) -> std::result::Result<Option<Key<'a>>, &'static str> {
    const NOT_A_KEY: &str = "is neither an int64 nor text; give integers, str or UUIDs";
    match cell {
        Cell::Null => Ok(None),
        Cell::Text(text) => match text.to_str() {
            Ok(text) if text.trim().is_empty() => Ok(None),
            Ok(text) if text.len() <= MAX_KEY_BYTES => Ok(Some(Key::Text(text))),
            Ok(_) => Err("is longer than 1,024 bytes; use a hash of it"),
            Err(_) => Err("has a lone surrogate; give valid Unicode"),
        },
        _ if name == "domain" => Err(NOT_A_DOMAIN),
        Cell::Whole(key) if !key.is_instance_of::<PyBool>() => {
            key.extract().map(|key| Some(Key::Int(key))).map_err(|_| NOT_A_KEY)
        }
        Cell::Real(key) if had_nulls && key.fract() == 0.0 && key.abs() < 2f64.powi(53) => {
            Ok(Some(Key::Int(*key as i64)))
        }
        _ => Err(NOT_A_KEY),
    }
}

/// Gives `take` each cell's key, or `None` for a null. It says what is wrong, if anything is.
fn each_key(
    name: &'static str,
    cells: &Bound<PyList>,
    had_nulls: bool,
    mut take: impl FnMut(usize, Option<Key>) -> std::result::Result<(), &'static str>,
) -> Result<()> {
    for (row, value) in cells.iter().enumerate() {
        let cell = Cell::of(value.clone())?;
        key_in(&cell, name, had_nulls)
            .and_then(|key| take(row, key))
            .map_err(|problem| refuse_value(name, Some(row), &value, problem))?;
    }
    Ok(())
}

const MISSING: &str = "is missing; give an integer or text";
const MIXED: &str = "is of another kind than those before it; give all integers or all text";

/// A key that was given alone.
pub fn read_key(name: &'static str, value: &Bound<PyAny>) -> Result<Keys> {
    let (cell, mut keys) = (Cell::of(value.clone())?, Keys::Unset);
    let key = key_in(&cell, name, name == "group").and_then(|key| key.ok_or(MISSING));
    keys.push(key.map_err(|problem| refuse_value(name, None, value, problem))?);
    Ok(keys)
}

/// Keys from a list, an int64 array, saved text and its ends, or one bare key.
/// The sorted rows of `skip` are left out.
pub fn read_keys(name: &'static str, value: &Bound<PyAny>, skip: &[u32]) -> Result<Keys> {
    let skipped = |row: usize| skip.binary_search(&(row as u32)).is_ok();
    let mut keys = Keys::Unset;
    if let Ok(cells) = value.cast::<PyList>() {
        each_key(name, cells, !skip.is_empty(), |row, key| match key {
            _ if skipped(row) => Ok(()),
            None => Err(MISSING),
            Some(key) => keys.accepts(key).then(|| keys.push(key)).ok_or(MIXED),
        })?;
    } else if let Ok(packed) = value.cast::<PyTuple>() {
        let (text, ends) = (
            Numbers::prepared(name, &packed.get_item(0)?)?,
            Numbers::prepared(name, &packed.get_item(1)?)?,
        );
        let unpacked = match (text.column(), ends.column()) {
            (Column::U8(text), Column::U64(ends)) => Keys::unpack(text.to_vec(), ends.to_vec()),
            _ => None,
        };
        keys = unpacked.ok_or_else(|| refuse(name, "is not valid text"))?;
    } else if !value.is_instance_of::<PyUntypedArray>() {
        return read_key(name, value);
    } else {
        keys = Keys::Ints(with_integers(name, value, <[i64]>::to_vec)?);
        if !skip.is_empty() {
            keys = keys.select((0..keys.len()).filter(|&row| !skipped(row)));
        }
    }
    Ok(keys)
}

/// Names, and each row's code among them, from a list, an int64 array, or saved codes and names.
pub fn read_labels(name: &'static str, value: &Bound<PyAny>) -> Result<(Keys, Vec<u32>)> {
    let (mut names, mut codes) = (KeySet::default(), Vec::new());
    if let Ok(cells) = value.cast::<PyList>() {
        each_key(name, cells, true, |_, key| {
            codes.push(match key {
                None => NO_LABEL,
                Some(key) if names.keys().accepts(key) => names.intern(key),
                Some(_) => return Err(MIXED),
            });
            Ok(())
        })?;
    } else if let Ok(saved) = value.cast::<PyTuple>() {
        let (codes, names) = (
            Numbers::prepared(name, &saved.get_item(0)?)?,
            read_keys(name, &saved.get_item(1)?, &[])?,
        );
        let known = |&code: &u32| code == NO_LABEL || (code as usize) < names.len();
        return match codes.column() {
            Column::U32(codes) if codes.iter().all(known) => Ok((names, codes.to_vec())),
            _ => Err(refuse(name, "has a code with no name")),
        };
    } else {
        codes = with_integers(name, value, |keys| names.intern_all(keys))?;
    }
    Ok((names.into_keys(), codes))
}

fn with_integers<T>(
    name: &'static str,
    value: &Bound<PyAny>,
    read: impl FnOnce(&[i64]) -> T,
) -> Result<T> {
    match Numbers::prepared(name, value)?.column() {
        Column::I64(keys) => Ok(read(keys)),
        _ => Err(refuse(name, "is not an int64 array")),
    }
}

pub fn to_list<'py>(py: Python<'py>, keys: &Keys) -> PyResult<Bound<'py, PyList>> {
    let to_object = |key| match key {
        Key::Int(key) => key.into_bound_py_any(py),
        Key::Text(key) => key.into_bound_py_any(py),
    };
    PyList::new(py, keys.iter().map(to_object).collect::<PyResult<Vec<_>>>()?)
}

/// The inverse of [`read_keys`]. Text is a list unless it is `packed`.
pub fn to_column(py: Python<'_>, keys: Keys, packed: bool) -> PyResult<Bound<'_, PyAny>> {
    match keys {
        Keys::Ints(keys) => Ok(PyArray1::from_vec(py, keys).into_any()),
        Keys::Texts { text, ends } if packed => {
            (PyArray1::from_vec(py, text.into_bytes()), PyArray1::from_vec(py, ends))
                .into_bound_py_any(py)
        }
        keys => Ok(to_list(py, &keys)?.into_any()),
    }
}
