//! The form in which every ranking crosses into Python.

use dwindle_core::{Candidate, Explanation};
use numpy::PyArrayDyn;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use crate::error::Result;
use crate::input::numpy::{array_of, into_array, object_array};

/// The arguments of `Ranking`, which Python gets as a dict.
#[derive(IntoPyObject)]
pub struct Ranked<'py> {
    pub indices: Option<Bound<'py, PyArrayDyn<i64>>>,
    pub scores: Bound<'py, PyArrayDyn<f32>>,
    pub ids: Option<Bound<'py, PyList>>,
    pub skipped: usize,
    pub details: Option<Bound<'py, PyDict>>,
    pub per: Option<Bound<'py, PyList>>,
}

/// A ranking with no sets.
pub fn ranked<'py>(
    py: Python<'py>,
    winners: &[Candidate],
    has_indices: bool,
    ids: Option<Bound<'py, PyList>>,
    skipped: usize,
    steps: Option<Explanation>,
) -> Result<Ranked<'py>> {
    let scores = || array_of(py, winners.iter().map(Candidate::score));
    let indices =
        has_indices.then(|| array_of(py, winners.iter().map(|winner| winner.position() as i64)));
    let details = steps.map(|steps| -> Result<_> {
        let details = PyDict::new(py);
        if let Some(ids) = &ids {
            details.set_item("id", object_array(py, ids.iter().map(Ok))?)?;
        }
        for (name, step) in steps {
            details.set_item(name, into_array(py, step)?)?;
        }
        details.set_item("score", scores()?)?;
        Ok(details)
    });
    let details = details.transpose()?;
    Ok(Ranked {
        indices: indices.transpose()?,
        scores: scores()?,
        ids,
        skipped,
        details,
        per: None,
    })
}

/// The ranking of a search's hits, which Python gets as a dict.
#[derive(IntoPyObject)]
pub struct RankedHits<'py> {
    pub ranking: Ranked<'py>,
    /// Whether the hits included every drawer that could be ranked.
    pub saw_everything: bool,
}
