//! The timestamps of one call. Zones are Python's own, so that any `tzinfo` works and clock changes
//! read as they do in Python.

use std::sync::Arc;

use dwindle_core::{
    Error as CoreError, Instants, NO_TIME, TimeField, TimeParser, Unit, Zone, age_days,
    copy_instants, fill_ages,
};
use numpy::{PyArray1, PyArrayDyn};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::cells::Cells;
use super::column::{Given, PyColumn};
use super::numpy::{empty, write_to};
use crate::error::Result;
use crate::imports;
use crate::runtime::detached_if_large;

#[pyclass(frozen, name = "TimeParser", module = "dwindle._native")]
pub struct PyTimeParser(pub TimeParser);

pub fn field_named(name: &str) -> PyResult<TimeField> {
    let found = TimeField::ALL.into_iter().find(|field| field.name() == name);
    found.ok_or_else(|| PyValueError::new_err("not a field that holds times"))
}

fn changing(zone: Py<PyAny>) -> Zone {
    Zone::changing(move |walls| {
        let offsets = Python::attach(|py| imports::OFFSETS_AT.call(py, (&zone, walls))?.extract());
        offsets.map_err(|error: PyErr| CoreError::Caller(Arc::new(error)))
    })
}

#[pymethods]
impl PyTimeParser {
    /// The zone is a fixed `offset` in microseconds, or a `tzinfo` whose offset changes.
    #[new]
    #[pyo3(signature = (unit=None, offset=None, zone=None))]
    fn new(unit: Option<&str>, offset: Option<i64>, zone: Option<Py<PyAny>>) -> Self {
        Self(TimeParser::new(
            unit.and_then(Unit::named),
            offset.map(Zone::fixed).or(zone.map(changing)),
        ))
    }

    /// The first argument that held a time of day with no zone.
    #[getter]
    fn naive(&self) -> Option<&'static str> {
        self.0.naive().map(TimeField::name)
    }

    /// One timestamp in microseconds; `None` if it is missing or means "never".
    fn optional(&self, value: &Bound<PyAny>, name: &str) -> Result<Option<i64>> {
        let at = self.0.read_one(field_named(name)?, Cells::of_one(value)?.as_slice()[0])?;
        Ok((at != NO_TIME).then_some(at))
    }

    /// One timestamp, which must not be missing.
    fn instant(&self, value: &Bound<PyAny>, name: &str) -> Result<i64> {
        self.optional(value, name)?.map_or_else(|| Err(field_named(name)?.missing(None).into()), Ok)
    }

    /// A column in microseconds, with NumPy's NaT for those missing.
    fn micros<'py>(
        &self,
        py: Python<'py>,
        column: Given,
        name: &str,
    ) -> Result<Bound<'py, PyArray1<i64>>> {
        let instants =
            Instants { field: field_named(name)?, column: column.column(), parser: &self.0 };
        Ok(PyArray1::from_vec(
            py,
            detached_if_large(py, column.len, || copy_instants(&instants, column.len))?,
        ))
    }

    /// Each creation time's age in days, as float32.
    fn ages<'py>(
        &self,
        py: Python<'py>,
        created_at: &PyColumn,
        now: i64,
    ) -> Result<Bound<'py, PyArrayDyn<f32>>> {
        let instants = Instants {
            field: TimeField::CreatedAt,
            column: created_at.given.column(),
            parser: &self.0,
        };
        let out = empty(py, &created_at.shape)?;
        write_to(&out, |out| detached_if_large(py, out.len(), || fill_ages(&instants, now, out)))??;
        Ok(out)
    }
}

/// Days from one instant to a later one, in float64.
#[pyfunction]
pub fn days_between(then: i64, now: i64) -> f64 {
    age_days(now, then)
}

/// The last access after one more at `at`.
#[pyfunction]
pub fn accessed(last_accessed_at: Option<i64>, at: i64) -> Option<i64> {
    Some(dwindle_core::accessed(last_accessed_at.unwrap_or(NO_TIME), at))
        .filter(|&at| at != NO_TIME)
}
