//! The look-up behind `DomainRates`.

use std::sync::{Arc, Mutex};

use dwindle_core::{DomainTable, lock};
use numpy::PyArrayDyn;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::error::Result;
use crate::input::column::PyColumn;
use crate::input::numpy::filled;
use crate::runtime::detached_if_large;

/// Rates by domain. It leaves out a domain that has a lone surrogate. `get_all` works on a shared
/// reference with no lock held, so a `set` at the same time changes a copy of the table.
#[derive(Default)]
#[pyclass(frozen, name = "DomainTable", module = "dwindle._native")]
pub struct PyDomainTable(Mutex<Arc<DomainTable>>);

#[pymethods]
impl PyDomainTable {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Sets a domain's rate, or removes the domain if the rate is `None`.
    fn set(&self, domain: &Bound<PyString>, rate: Option<f64>) {
        let Ok(domain) = domain.to_str() else { return };
        let mut table = lock(&self.0);
        match rate {
            Some(rate) => Arc::make_mut(&mut table).insert(domain, rate),
            None => Arc::make_mut(&mut table).remove(domain),
        }
    }

    pub fn get(&self, domain: &Bound<PyString>, default: f64) -> f64 {
        domain
            .to_str()
            .ok()
            .and_then(|domain| lock(&self.0).get(domain.as_bytes()))
            .unwrap_or(default)
    }

    fn get_all<'py>(
        &self,
        py: Python<'py>,
        domains: &PyColumn,
        default: f64,
    ) -> Result<Bound<'py, PyArrayDyn<f64>>> {
        let column = domains.given.column();
        let table = Arc::clone(&lock(&self.0));
        filled(py, &domains.shape, |out| {
            Ok(detached_if_large(py, out.len(), || table.fill(&column, default, out))?)
        })
    }
}
