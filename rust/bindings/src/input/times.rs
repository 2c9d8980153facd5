//! How a call reads timestamps. Zones are Python's own, so that any `tzinfo` works and clock changes
//! read as they do in Python.

use std::sync::Arc;

use dwindle_core::{
    Instants, MICROS_PER_DAY, NO_TIME, TimeField, TimeOptions, TimeParser, Unit, Zone, age_days,
    check_time_format, fill_ages,
};
use numpy::PyArrayDyn;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyString;

use super::cells::Cells;
use super::column::PyColumn;
use super::numpy::filled;
use crate::error::{Result, invalid_value, passed_on};
use crate::imports;
use crate::runtime::detached_if_large;

#[pyclass(frozen, module = "dwindle._native")]
pub struct TimeSettings {
    unit: Option<Unit>,
    offset: Option<i64>,
    zone: Option<Arc<Py<PyAny>>>,
    format: Option<Arc<str>>,
    options: TimeOptions,
}

fn field_named(name: &str) -> PyResult<TimeField> {
    use TimeField::*;
    let single = [CreatedAt, LastAccessedAt, ExpiresAt, Now, AsOf, Since, Until];
    let found = single.into_iter().find(|field| field.name() == name);
    found.ok_or_else(|| PyValueError::new_err("not a time that a call takes"))
}

impl TimeSettings {
    /// A new parser for one call. It caches the zone's offsets as it looks them up.
    pub fn parser(&self) -> TimeParser {
        let changing = |zone: Arc<Py<PyAny>>| {
            Zone::changing(move |walls| {
                Python::attach(|py| imports::OFFSETS_AT.call(py, (&*zone, walls))?.extract())
                    .map_err(|error: PyErr| passed_on(error))
            })
        };
        let zone = self.offset.map(Zone::fixed).or_else(|| self.zone.clone().map(changing));
        TimeParser::new(self.unit, zone, self.format.clone(), self.options)
    }
}

#[pymethods]
impl TimeSettings {
    /// The zone is a fixed `offset` in microseconds, or a `tzinfo` whose offset changes. `given_in`
    /// is "schema", "arguments" or `None`: where an error should tell the caller to put these settings.
    #[new]
    #[pyo3(signature = (given_in=None, unit=None, offset=None, zone=None, format=None))]
    fn new(
        given_in: Option<&str>,
        unit: Option<&str>,
        offset: Option<i64>,
        zone: Option<Py<PyAny>>,
        format: Option<Bound<PyString>>,
    ) -> Result<Self> {
        let checked = |format: Bound<PyString>| {
            let text = format.to_string_lossy();
            check_time_format(&text)
                .map_err(|problem| invalid_value("time_format", &format, problem))?;
            Ok::<_, crate::error::Error>(Arc::from(text))
        };
        Ok(Self {
            unit: unit.and_then(Unit::named),
            offset,
            zone: zone.map(Arc::new),
            format: format.map(checked).transpose()?,
            options: match given_in {
                Some("schema") => TimeOptions::Schema,
                Some(_) => TimeOptions::Arguments,
                None => TimeOptions::None,
            },
        })
    }

    /// One timestamp in microseconds; `None` if it is missing or means "never".
    fn optional(&self, value: &Bound<PyAny>, name: &str) -> Result<Option<i64>> {
        let at = self.parser().read_one(field_named(name)?, Cells::of_one(value)?.as_slice()[0])?;
        Ok((at != NO_TIME).then_some(at))
    }

    /// One timestamp, which must not be missing.
    fn instant(&self, value: &Bound<PyAny>, name: &str) -> Result<i64> {
        self.optional(value, name)?.map_or_else(|| Err(field_named(name)?.missing(None).into()), Ok)
    }

    /// Each creation time's age in days, as float32.
    fn ages<'py>(
        &self,
        py: Python<'py>,
        created_at: &PyColumn,
        now: i64,
    ) -> Result<Bound<'py, PyArrayDyn<f32>>> {
        let column = created_at.given.column();
        let parser = &self.parser();
        let instants = Instants { field: TimeField::CreatedAt, column, parser };
        filled(py, &created_at.shape, |out| {
            Ok(detached_if_large(py, out.len(), || fill_ages(&instants, now, out))?)
        })
    }
}

/// Days from one instant to a later one, in float64.
#[pyfunction]
pub fn days_between(then: i64, now: i64) -> f64 {
    age_days(now, then)
}

/// A drawer's access count and last access, after one more access at `at`.
#[pyfunction]
pub fn accessed(access_count: u32, last_accessed_at: Option<i64>, at: i64) -> (u32, Option<i64>) {
    let last_accessed_at = last_accessed_at.unwrap_or(NO_TIME);
    let row = dwindle_core::Row { access_count, last_accessed_at, ..dwindle_core::Row::ABSENT }
        .accessed(at);
    (row.access_count, Some(row.last_accessed_at).filter(|&at| at != NO_TIME))
}

/// A `datetime` in UTC, or `None` for [`NO_TIME`].
pub fn to_datetime(py: Python<'_>, at: i64) -> PyResult<Bound<'_, PyAny>> {
    if at == NO_TIME {
        return Ok(py.None().into_bound(py));
    }
    imports::EPOCH.get(py)?.add(imports::TIMEDELTA.get(py)?.call1((0, 0, at))?)
}

/// The `date` that is `days` after 1 January 1970.
pub fn to_date(py: Python<'_>, days: i64) -> PyResult<Bound<'_, PyAny>> {
    to_datetime(py, days * MICROS_PER_DAY)?.call_method0(intern!(py, "date"))
}

/// A `datetime64[us]` array, in which [`NO_TIME`] is NaT.
pub fn to_datetime64(py: Python<'_>, instants: Vec<i64>) -> PyResult<Bound<'_, PyAny>> {
    super::numpy::into_array(py, instants)?.call_method1("view", ("M8[us]",))
}
