//! A sink that reads a log of labelled queries, and measures how well given settings rank them.

use dwindle_core::{
    Blend, Field, Judgements, KeyKinds, Measures, Queries, Setting, first_error, memory,
};
use numpy::PyArrayDyn;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use super::offered::Offered;
use super::scoring::{Scoring, read_blend};
use super::sets::set_values;
use crate::error::{Result, invalid};
use crate::input::fields::Columns;
use crate::input::lists::list_of;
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

/// The queries of a log. `offer` takes one whole table, and never a stream.
#[pyclass(name = "Queries", module = "dwindle._native")]
pub struct PyQueries {
    scoring: Scoring,
    k: usize,
    queries: Queries,
    /// Each query's value of `query`.
    #[pyo3(get)]
    values: Vec<Py<PyAny>>,
}

#[pymethods]
impl PyQueries {
    /// The domains' half-lives and the metric are those of `scoring`, whatever is measured later.
    #[new]
    fn new(scoring: Scoring, k: &Bound<PyAny>) -> Result<Self> {
        Ok(Self {
            scoring,
            k: whole_number("k", k, 1)?,
            queries: Queries::default(),
            values: Vec::new(),
        })
    }

    fn offer(&mut self, columns: &Bound<PyList>, more_to_come: bool) -> Result<Offered> {
        debug_assert!(!more_to_come);
        let py = columns.py();
        let columns = Columns::new(columns, false)?;
        let (query, label) = columns
            .keys(Field::Query)
            .zip(columns.get(Field::Label))
            .ok_or_else(|| invalid("query", "is required"))?;
        let asked_at = columns.instants(Field::AskedAt, &self.scoring.parser);
        let judgements = Judgements { query, label, id: columns.get(Field::Id), asked_at };
        self.queries = py.detach(|| {
            let of_one_kind = judgements.query.check_kinds(columns.len, &mut KeyKinds::default());
            let queries = Queries::read(&self.scoring.table(&columns), &judgements, self.k);
            first_error([queries.as_ref().map(drop).map_err(Clone::clone), of_one_kind])
                .and(queries)
        })?;
        let rows = memory::collect(self.queries.first_positions())?;
        set_values(py, &Vec::from_iter(columns.all(Field::Query)), &rows, false, &mut self.values)?;
        Ok(Offered { has_gaps: self.queries.has_missing })
    }

    /// An array of row numbers for each query whose ids only Python can check for repeats. A second
    /// call returns an empty list.
    fn take_unchecked_ids<'py>(&mut self, py: Python<'py>) -> Result<Bound<'py, PyList>> {
        let queries = std::mem::take(&mut self.queries.unchecked_ids);
        list_of(py, queries.iter().map(|rows| array_of(py, rows.iter().map(|&row| row as i64))))
    }

    fn __len__(&self) -> usize {
        self.queries.len()
    }

    /// Each query's measures, by name. With no `blend`, rows are ranked by relevance alone.
    fn measure<'py>(
        &self,
        py: Python<'py>,
        decay: &DecayKernels,
        blend: Option<&Bound<PyAny>>,
    ) -> Result<Bound<'py, PyDict>> {
        let setting = setting(decay, blend.map(read_blend).transpose()?)?;
        memory::ensure(100 * self.queries.len())?;
        let all = py.detach(|| self.queries.measure(&setting));
        let measures = PyDict::new(py);
        for (name, pick) in MEASURES {
            measures.set_item(name, array_of(py, all.iter().copied().map(pick))?)?;
        }
        Ok(measures)
    }

    /// The sum of a measure over queries `start` to `end`, for each fold, config and weight of `Tilt`.
    /// `fold_of` has the number of each query's fold.
    #[expect(clippy::too_many_arguments, reason = "mirrors the Python signature")]
    fn totals<'py>(
        &self,
        py: Python<'py>,
        start: usize,
        end: usize,
        decays: Vec<PyRef<DecayKernels>>,
        weights: Vec<f64>,
        fold_of: &[u8],
        folds: usize,
        measure: &str,
    ) -> Result<Bound<'py, PyArrayDyn<f64>>> {
        let found = MEASURES.into_iter().find(|(name, _)| *name == measure);
        let (_, pick) = found.ok_or_else(|| invalid("measure", "is unknown"))?;
        let settings = decays.iter().flat_map(|decay| {
            weights.iter().map(|&weight| setting(decay, Some(Blend::Tilt { weight })))
        });
        let settings = settings.collect::<Result<Vec<_>>>()?;
        let queries = start..end.min(self.queries.len());
        let totals = py.detach(|| self.queries.totals(queries, &settings, fold_of, folds, pick));
        array_of(py, totals.into_iter())
    }
}
