//! What the Python package lends this module at import, so that imports run only one way.

use dwindle_core::input::InputError;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

/// Each is documented where `dwindle._startup` takes it from.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Hooks {
    pub input_error: Py<PyAny>,
    pub ranking: Py<PyAny>,
    pub hook_actions: Py<PyAny>,
    pub read_argument: Py<PyAny>,
    pub broadcast: Py<PyAny>,
    pub plain_cell: Py<PyAny>,
    pub describe: Py<PyAny>,
    pub empty: Py<PyAny>,
    pub datetime: Py<PyAny>,
    pub epoch: Py<PyAny>,
    pub wall_epoch: Py<PyAny>,
    pub wall_micros: Py<PyAny>,
}

static HOOKS: PyOnceLock<Hooks> = PyOnceLock::new();

#[pyfunction]
pub fn install(py: Python<'_>, hooks: Hooks) {
    HOOKS.get_or_init(py, || hooks);
}

pub fn hooks(py: Python<'_>) -> PyResult<&'static Hooks> {
    HOOKS.get(py).ok_or_else(|| PyRuntimeError::new_err("import dwindle before dwindle._native"))
}

/// A Python exception, or an error of the core's on its way to becoming one.
pub struct Error(PyErr);

pub type Result<T> = std::result::Result<T, Error>;

impl From<InputError> for Error {
    #[cold]
    fn from(InputError { argument, row, problem }: InputError) -> Self {
        let error = Python::attach(|py| {
            let error = hooks(py)?.input_error.bind(py).call1((argument, problem, row))?;
            Ok(PyErr::from_value(error))
        });
        Self(error.unwrap_or_else(|failure| failure))
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Error> for PyErr {
    fn from(Error(error): Error) -> Self {
        error
    }
}

/// An `InputError` about a whole argument.
pub fn refuse(argument: &'static str, problem: impl Into<String>) -> Error {
    InputError::new(argument, None, problem).into()
}

/// An `InputError` that quotes the value before `problem`.
#[cold]
pub fn refuse_value(
    argument: &'static str,
    row: Option<usize>,
    value: &Bound<PyAny>,
    problem: &str,
) -> Error {
    match hooks(value.py()).and_then(|hooks| hooks.describe.bind(value.py()).call1((value,))) {
        Ok(shown) => InputError::new(argument, row, format!("({shown}) {problem}")).into(),
        Err(error) => error.into(),
    }
}
