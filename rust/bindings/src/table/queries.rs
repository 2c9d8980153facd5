//! Labelled queries, measured under settings.

use dwindle_core::{Blend, Judgements, Measures, Queries, Setting, TimeField};
use numpy::PyArrayDyn;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::fields::PyFields;
use super::scoring::{Scoring, read_blend};
use crate::error::{Result, invalid};
use crate::input::numpy::array_of;
use crate::kernels::decay::DecayKernels;
use crate::runtime::whole_number;

type Pick = fn(Measures) -> f64;

const MEASURES: [(&str, Pick); 3] =
    [("ndcg", |all| all.ndcg), ("recall", |all| all.recall), ("mrr", |all| all.reciprocal_rank)];

fn setting(decay: &DecayKernels, blend: Option<Blend>) -> Result<Setting> {
    let rules = decay.rules()?;
    Ok(Setting { decay: rules.decay, age_from: rules.age_from, blend })
}

#[pyclass(frozen, name = "Queries", module = "dwindle._native")]
pub struct PyQueries(Queries);

#[pymethods]
impl PyQueries {
    /// The domains' half-lives and the metric are those of `scoring`, whatever is measured later.
    #[new]
    fn new(scoring: &Scoring, fields: &PyFields, k: &Bound<PyAny>) -> Result<Self> {
        let (py, k) = (k.py(), whole_number("k", k, 1)?);
        let (query, label) = fields
            .keys("query")
            .zip(fields.get("label"))
            .ok_or_else(|| invalid("query", "is required"))?;
        let judgements = Judgements { query, label, asked_at: fields.instants(TimeField::AskedAt) };
        scoring.scan(py, fields, |table| Queries::read(table, &judgements, k)).map(Self)
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    /// Whether any row lacked a required field.
    #[getter]
    fn has_missing(&self) -> bool {
        self.0.has_missing
    }

    /// Where each query's first row is.
    fn positions<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyArrayDyn<i64>>> {
        array_of(py, self.0.first_positions().map(|position| position as i64))
    }

    /// Each query's measures, by name. With no `blend`, those of relevance alone.
    fn measure<'py>(
        &self,
        py: Python<'py>,
        decay: &DecayKernels,
        blend: Option<&Bound<PyAny>>,
    ) -> Result<Bound<'py, PyDict>> {
        let setting = setting(decay, blend.map(read_blend).transpose()?)?;
        dwindle_core::ensure_memory(100 * self.0.len())?;
        let (all, measures) = (py.detach(|| self.0.measure(&setting)), PyDict::new(py));
        for (name, pick) in MEASURES {
            measures.set_item(name, array_of(py, all.iter().copied().map(pick))?)?;
        }
        Ok(measures)
    }

    /// The sum of a measure over queries `start` to `end`, for each fold, config and weight of `Tilt`.
    #[expect(clippy::too_many_arguments, reason = "mirrors the Python signature")]
    fn totals<'py>(
        &self,
        py: Python<'py>,
        start: usize,
        end: usize,
        decays: Vec<PyRef<DecayKernels>>,
        weights: Vec<f64>,
        folds: usize,
        measure: &str,
    ) -> Result<Bound<'py, PyArrayDyn<f64>>> {
        let (_, pick) = MEASURES
            .into_iter()
            .find(|(name, _)| *name == measure)
            .ok_or_else(|| invalid("measure", "is unknown"))?;
        let settings = decays.iter().flat_map(|decay| {
            weights.iter().map(|&weight| setting(decay, Some(Blend::Tilt { weight })))
        });
        let settings = settings.collect::<Result<Vec<_>>>()?;
        array_of(
            py,
            py.detach(|| self.0.totals(start..end.min(self.0.len()), &settings, folds, pick))
                .into_iter(),
        )
    }
}
