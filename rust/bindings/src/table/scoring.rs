//! The settings that a table is scored with.

use std::sync::Arc;

use dwindle_core::{
    Bits, Blend, DrawerRules, Explanation, Metric, Table, TimeField, WeightedSum, first_error,
    superseded,
};
use numpy::{PyArrayDyn, PyReadonlyArray1};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::fields::PyFields;
use crate::error::{Result, invalid};
use crate::input::numpy::{array_of, empty, write_to};
use crate::kernels::decay::DecayKernels;
use crate::runtime::detached_if_large;

/// From a `Tilt` or a `WeightedSum`.
pub fn read_blend(blend: &Bound<PyAny>) -> PyResult<Blend> {
    let py = blend.py();
    let weight = |name| blend.getattr(name)?.extract::<f64>();
    Ok(match blend.getattr(intern!(py, "_kind"))?.extract()? {
        "tilt" => Blend::Tilt { weight: weight(intern!(py, "weight"))? },
        _ => Blend::WeightedSum(WeightedSum {
            relevance: weight(intern!(py, "relevance"))?,
            recency: weight(intern!(py, "recency"))?,
            importance: weight(intern!(py, "importance"))?,
        }),
    })
}

/// The metric of distances.
pub fn read_metric(name: Option<&str>) -> Result<Metric> {
    let Some(name) = name else { return Ok(Metric::Distance) };
    let found = Metric::NAMED.into_iter().find(|(known, _)| *known == name);
    found.map(|(_, metric)| metric).ok_or_else(|| invalid("metric", "is unknown"))
}

#[pyfunction]
pub fn metric_names() -> [&'static str; Metric::NAMED.len()] {
    Metric::NAMED.map(|(name, _)| name)
}

#[pyclass(frozen, module = "dwindle._native")]
pub struct Scoring {
    pub rules: Arc<DrawerRules>,
    pub blend: Blend,
    pub metric: Metric,
    #[pyo3(get)]
    pub now: i64,
}

impl Scoring {
    pub fn table<'a>(&'a self, fields: &'a PyFields) -> Table<'a> {
        let mut table = Table::new(fields.of_drawers(), &self.rules, self.now);
        table.fields.relevance = fields.relevance(self.metric, self.blend);
        table
    }

    /// Runs a scan of the table, less the rows that `latest_per` retires.
    pub fn scan<T: Send>(
        &self,
        py: Python<'_>,
        fields: &PyFields,
        scan: impl FnOnce(&mut Table) -> dwindle_core::Result<T> + Send,
    ) -> Result<T> {
        Ok(detached_if_large(py, fields.len, || {
            let retired = match (fields.keys("latest_per"), fields.instants(TimeField::CreatedAt)) {
                (Some(keys), Some(created_at)) => {
                    Some(superseded(&keys, &created_at, fields.len).or_else(|error| {
                        first_error([self.table(fields).fields.check(), keys.check(fields.len)])
                            .and(Err(error))
                    })?)
                }
                _ => None,
            };
            let mut table = self.table(fields);
            table.superseded = retired.as_deref().map(|bytes| Bits { bytes, offset: 0 });
            scan(&mut table).inspect(|_| fields.note(&table))
        })?)
    }
}

#[pymethods]
impl Scoring {
    #[new]
    fn new(
        decay: &DecayKernels,
        blend: &Bound<PyAny>,
        metric: Option<&str>,
        now: i64,
    ) -> Result<Self> {
        Ok(Self {
            rules: Arc::clone(decay.rules()?),
            blend: read_blend(blend)?,
            metric: read_metric(metric)?,
            now,
        })
    }

    /// Every row's score.
    fn score<'py>(
        &self,
        py: Python<'py>,
        fields: &PyFields,
    ) -> Result<Bound<'py, PyArrayDyn<f32>>> {
        let out = empty(py, &[fields.len])?;
        write_to(&out, |out| self.scan(py, fields, |table| table.fill(out)))??;
        Ok(out)
    }

    /// The steps by which each of these rows came to its score.
    fn explain<'py>(
        &self,
        fields: &PyFields,
        rows: PyReadonlyArray1<'py, i64>,
    ) -> Result<Bound<'py, PyDict>> {
        let (py, rows) = (rows.py(), rows.as_slice().map_err(PyErr::from)?);
        let explain = || self.table(fields).explain(rows.iter().map(|&row| row as usize));
        to_details(py, detached_if_large(py, 100 * rows.len(), explain)?)
    }
}

pub fn to_details(py: Python<'_>, explanation: Explanation) -> Result<Bound<'_, PyDict>> {
    let details = PyDict::new(py);
    for (name, step) in explanation {
        details.set_item(name, array_of(py, step.into_iter())?)?;
    }
    Ok(details)
}
