//! The core's and the stores' errors as Python's exceptions.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use dwindle_core::{Error as CoreError, InputError};
use dwindle_store::Error as StoreError;
use pyo3::exceptions::{PyKeyError, PyMemoryError, PyOSError, PyRuntimeError, PyTimeoutError};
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
            CoreError::Damaged(_) => format_error(py, error.to_string()),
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

impl From<StoreError> for Error {
    #[cold]
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Core(error) => error.into(),
            StoreError::Format(message) => Self(Python::attach(|py| format_error(py, message))),
            StoreError::Timeout(message) => Self(PyTimeoutError::new_err(message)),
            // Python picks the subclass, such as `FileNotFoundError`, by the number.
            StoreError::System { ref cause, ref path } => Self(match error_number(cause) {
                Some(number) => {
                    let text = cause.to_string();
                    let text = text.split(" (os error").next().unwrap_or_default().to_owned();
                    PyOSError::new_err((number, text, path.clone().into_os_string()))
                }
                None => PyOSError::new_err(error.to_string()),
            }),
            StoreError::Stopped | StoreError::NeedsEmbedding(_) | StoreError::Sql(_) => {
                Self(PyRuntimeError::new_err(error.to_string()))
            }
        }
    }
}

/// The C library's number for an error. These five are the same on every system.
fn error_number(error: &io::Error) -> Option<i32> {
    error.raw_os_error().filter(|_| cfg!(unix)).or(match error.kind() {
        ErrorKind::NotFound => Some(2),
        ErrorKind::PermissionDenied => Some(13),
        ErrorKind::AlreadyExists => Some(17),
        ErrorKind::IsADirectory => Some(21),
        ErrorKind::StorageFull => Some(28),
        _ => None,
    })
}

fn format_error(py: Python<'_>, message: String) -> PyErr {
    imports::FORMAT_ERROR.call(py, (message,)).map_or_else(|failure| failure, PyErr::from_value)
}

/// An `InputError` that Python raised about one cell, as the core's error about that cell's row.
pub fn at_row(py: Python<'_>, error: PyErr, argument: &'static str, row: usize) -> CoreError {
    let is_input = imports::INPUT_ERROR.get(py).is_ok_and(|kind| error.is_instance(py, kind));
    let problem = || error.value(py).getattr("_problem").ok()?.extract::<String>().ok();
    match is_input.then(problem).flatten() {
        Some(problem) => CoreError::input(argument, Some(row), problem),
        None => passed_on(error),
    }
}

/// A Python exception that is to pass through the core.
pub fn passed_on(error: impl Into<PyErr>) -> CoreError {
    CoreError::Caller(Arc::new(error.into()))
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
pub fn invalid_value(argument: &str, value: &Bound<PyAny>, problem: &str) -> Error {
    let error = imports::INVALID_VALUE.call(value.py(), (argument, value, problem));
    error.map_or_else(|failure| failure, PyErr::from_value).into()
}

pub fn wrong_length(argument: &'static str, found: usize, expected: usize) -> Error {
    invalid(
        argument,
        format!("has {found} rows where {expected} were expected; give columns of one length"),
    )
}

pub fn not_unicode(argument: &'static str, row: Option<usize>) -> CoreError {
    let advice = "replace it, as .encode(errors=\"backslashreplace\").decode() does";
    CoreError::input(argument, row, format!("holds a lone surrogate, which UTF-8 cannot; {advice}"))
}
