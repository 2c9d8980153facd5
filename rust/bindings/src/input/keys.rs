//! Ids, groups and domains, read from Python and handed back.

use dwindle_core::{Cell, Key, Keys, memory, read_ids, read_keys};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use super::cells::Cells;
use super::column::{Given, PyColumn};
use crate::error::Result;
use crate::imports;

/// A key that was given alone.
pub fn read_key(name: &'static str, value: &Bound<PyAny>) -> Result<Keys> {
    Ok(read_keys(name, Cells::of_one(value)?.as_slice())?)
}

/// Refuses text that is past the limits of an id or a group, with an error about `argument`.
#[pyfunction]
pub fn check_name(argument: &str, text: &Bound<PyString>) -> Result<()> {
    let bytes = text.call_method1("encode", ("utf-8", "surrogatepass"))?;
    let problem = Key::of(Cell::Text(bytes.extract()?), false).err();
    let Some(problem) = problem else { return Ok(()) };
    let error = imports::INVALID_VALUE.call(text.py(), (argument, text, problem))?;
    Err(PyErr::from_value(error).into())
}

/// The names that a filter lists, if there is one.
pub fn read_names(name: &'static str, names: Option<&Bound<PyList>>) -> Result<Option<Keys>> {
    names.map(|names| Ok(read_keys(name, Cells::of(names)?.as_slice())?)).transpose()
}

/// A column of ids, or one bare id.
pub fn read_id_column(ids: &Bound<PyAny>) -> Result<Keys> {
    if !(ids.is_instance_of::<PyList>() || ids.is_instance_of::<PyColumn>()) {
        return read_key("ids", ids);
    }
    let ids = Given::of(ids)?;
    Ok(read_ids("ids", &ids.column(), ids.len, &[])?)
}

pub fn to_object<'py>(py: Python<'py>, key: Key) -> PyResult<Bound<'py, PyAny>> {
    match key {
        Key::Int(key) => key.into_bound_py_any(py),
        _ => key.with_text(|text| text.into_bound_py_any(py)),
    }
}

pub fn to_list<'py>(py: Python<'py>, keys: &Keys) -> Result<Bound<'py, PyList>> {
    // PyO3 panics if it cannot make an object.
    let each = if matches!(keys, Keys::Ints(_)) { 40 } else { 100 };
    memory::ensure(each * keys.len() + 2 * keys.bytes())?;
    if let Keys::Ints(keys) = keys {
        return Ok(PyList::new(py, keys)?);
    }
    Ok(PyList::new(py, keys.iter().map(|key| to_object(py, key)).collect::<PyResult<Vec<_>>>()?)?)
}
