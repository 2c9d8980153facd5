//! The core's errors as Python's exceptions.

use dwindle_core::{Error as CoreError, InputError};
use pyo3::exceptions::{PyKeyError, PyMemoryError, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::imports;

/// A Python exception, or an error of the core's on its way to becoming one.
pub struct Error(PyErr);

pub type Result<T> = std::result::Result<T, Error>;

impl From<CoreError> for Error {
    #[cold]
    fn from(error: CoreError) -> Self {
        Self(Python::attach(|py| match error {
            CoreError::Input(error) => input_error(py, *error).unwrap_or_else(|failure| failure),
            CoreError::UnknownInteger(id) => PyKeyError::new_err(id),
            CoreError::UnknownText(id) => PyKeyError::new_err(id),
            CoreError::OutOfMemory => PyMemoryError::new_err(error.to_string()),
            CoreError::Caller(ref cause) if cause.is::<PyErr>() => {
                cause.downcast_ref::<PyErr>().expect("it was just tested").clone_ref(py)
            }
            CoreError::Caller(_) | CoreError::Poisoned => {
                PyRuntimeError::new_err(error.to_string())
            }
        }))
    }
}

fn input_error(py: Python<'_>, error: InputError) -> PyResult<PyErr> {
    let InputError { argument, row, text, problem } = error;
    let error = match text {
        Some(text) => {
            imports::INVALID_VALUE.call(py, (argument, PyString::new(py, &text), problem, row))
        }
        None => imports::INPUT_ERROR.call(py, (argument, problem, row)),
    };
    error.map(PyErr::from_value)
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<pyo3::CastError<'_, '_>> for Error {
    fn from(error: pyo3::CastError) -> Self {
        Self(error.into())
    }
}

impl From<std::collections::TryReserveError> for Error {
    fn from(error: std::collections::TryReserveError) -> Self {
        CoreError::from(error).into()
    }
}

impl From<Error> for PyErr {
    fn from(Error(error): Error) -> Self {
        error
    }
}

/// An `InputError` about a whole argument.
pub fn invalid(argument: &'static str, problem: impl Into<String>) -> Error {
    CoreError::input(argument, None, problem).into()
}

/// An `InputError` that quotes the value before `problem`.
#[cold]
pub fn invalid_value(argument: &'static str, value: &Bound<PyAny>, problem: &str) -> Error {
    let error = imports::INVALID_VALUE.call(value.py(), (argument, value, problem));
    error.map_or_else(|failure| failure, PyErr::from_value).into()
}

pub fn wrong_length(argument: &'static str, found: usize, expected: usize) -> Error {
    invalid(
        argument,
        format!("has {found} rows where {expected} were expected; give columns of one length"),
    )
}
