//! A ranking in progress, and its winners.

use dwindle_core::{Candidate, Ranker};
use numpy::PyArrayDyn;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use super::fields::PyFields;
use super::scoring::Scoring;
use crate::error::Result;
use crate::input::numpy::array_of;
use crate::runtime::{detached_if_large, whole_number};

type Positions = Py<PyArrayDyn<i64>>;

/// Best first, within each set if there are sets.
#[pyclass(frozen, get_all, module = "dwindle._native")]
pub struct Winners {
    positions: Positions,
    scores: Py<PyArrayDyn<f32>>,
    /// Under `per`, where each set's first row is, and how many winners it has.
    set_positions: Option<Positions>,
    set_sizes: Option<Positions>,
}

fn positions(py: Python<'_>, positions: impl ExactSizeIterator<Item = usize>) -> Result<Positions> {
    Ok(array_of(py, positions.map(|position| position as i64))?.unbind())
}

impl Winners {
    pub fn new(py: Python<'_>, winners: &[Candidate]) -> Result<Self> {
        Ok(Self {
            positions: positions(py, winners.iter().map(Candidate::position))?,
            scores: array_of(py, winners.iter().map(Candidate::score))?.unbind(),
            set_positions: None,
            set_sizes: None,
        })
    }
}

#[pyclass(name = "Ranker", module = "dwindle._native")]
pub struct PyRanker {
    ranker: Option<Ranker>,
    rows: usize,
}

fn finished() -> PyErr {
    PyRuntimeError::new_err("this ranking is finished")
}

#[pymethods]
impl PyRanker {
    #[new]
    fn new(k: &Bound<PyAny>, min_score: f32) -> Result<Self> {
        Ok(Self { ranker: Some(Ranker::new(whole_number("k", k, 0)?, min_score)), rows: 0 })
    }

    /// Takes in a table, or the next batch of a stream.
    fn offer(&mut self, py: Python<'_>, scoring: &Scoring, fields: &PyFields) -> Result<()> {
        let ranker = self.ranker.as_mut().ok_or_else(finished)?;
        self.rows += fields.len;
        scoring.scan(py, fields, |table| ranker.offer(table, fields.keys("per").as_ref()))
    }

    /// The rows of the latest batch that may be among the winners, in order.
    fn winners_in_batch(&mut self, py: Python<'_>) -> Result<Positions> {
        positions(py, self.ranker.as_mut().ok_or_else(finished)?.winners_in_batch()?.into_iter())
    }

    /// The positions of all rows that may be among the winners, in no order.
    fn positions(&mut self, py: Python<'_>) -> Result<Positions> {
        positions(py, self.ranker.as_mut().ok_or_else(finished)?.positions()?.into_iter())
    }

    fn finish(&mut self, py: Python<'_>) -> Result<Winners> {
        let ranker = self.ranker.take().ok_or_else(finished)?;
        let dwindle_core::Winners { candidates, sets } =
            detached_if_large(py, self.rows, || ranker.finish())?;
        let mut winners = Winners::new(py, &candidates)?;
        if let Some(sets) = sets {
            winners.set_positions = Some(positions(py, sets.iter().map(|set| set.first_position))?);
            winners.set_sizes = Some(positions(py, sets.iter().map(|set| set.winners))?);
        }
        Ok(winners)
    }
}
