//! The look-up behind `DomainRates`.

use dwindle_core::DomainTable;
use numpy::PyArrayDyn;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::error::Result;
use crate::input::column::PyColumn;
use crate::input::numpy::{empty, write_to};
use crate::runtime::detached_if_large;

#[pyclass(frozen, name = "DomainTable", module = "dwindle._native")]
pub struct PyDomainTable(pub DomainTable);

#[pymethods]
impl PyDomainTable {
    /// Domains with a lone surrogate are left out.
    #[new]
    fn new(entries: &Bound<PyDict>) -> Self {
        let entry = |(domain, value): (Bound<PyAny>, Bound<PyAny>)| {
            domain.extract().ok().zip(value.extract().ok())
        };
        Self(DomainTable::new(entries.iter().filter_map(entry).collect()))
    }

    fn get(&self, domain: &Bound<PyString>, default: f64) -> f64 {
        domain.to_str().ok().and_then(|domain| self.0.get(domain.as_bytes())).unwrap_or(default)
    }

    fn get_all<'py>(
        &self,
        py: Python<'py>,
        domains: &PyColumn,
        default: f64,
    ) -> Result<Bound<'py, PyArrayDyn<f64>>> {
        let (out, column) = (empty(py, &domains.shape)?, domains.given.column());
        write_to(&out, |out| {
            detached_if_large(py, out.len(), || self.0.fill(&column, default, out))
        })??;
        Ok(out)
    }
}
