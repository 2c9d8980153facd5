//! A table's columns, as `dwindle._fields` prepares them, ranked or scored by the core.

use dwindle_core::collector::Candidate;
use dwindle_core::column::Column;
use dwindle_core::formulas::blend::{Blend, WeightedSum};
use dwindle_core::formulas::decay::Decay;
use dwindle_core::table::{Explanation, Relevance, Table};
use numpy::{PyArray1, PyArrayDyn};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyString};

use crate::arrays::{Numbers, empty, write_to};
use crate::decay::DecayKernels;
use crate::hooks::{Result, refuse};
use crate::runtime::{detached_if_large, whole_number};
use crate::times::{TimeColumn, Times};

/// The columns that were given, borrowed and of one length.
pub struct Fields<'py> {
    pub len: usize,
    pub importance: Option<Numbers<'py>>,
    pub created_at: Option<Times<'py>>,
    pub last_accessed_at: Option<Times<'py>>,
    pub access_count: Option<Numbers<'py>>,
    pub pinned: Option<Numbers<'py>>,
    pub expires_at: Option<Times<'py>>,
    /// Codes, and the half-life that each stands for.
    half_life: Option<(Numbers<'py>, Vec<f64>)>,
    relevance: Option<Numbers<'py>>,
    distance: Option<Numbers<'py>>,
    keep: Option<Numbers<'py>>,
}

impl<'py> Fields<'py> {
    pub fn borrow(fields: &Bound<'py, PyDict>, len: usize) -> Result<Self> {
        let py = fields.py();
        let sized = |name: &'static str, value: &Bound<'py, PyAny>| {
            let numbers = Numbers::prepared(name, value)?;
            numbers.expect_rows(name, len).map(|()| numbers)
        };
        let numbers = |name: &'static str, key: &Bound<'py, PyString>| {
            fields.get_item(key)?.map(|value| sized(name, &value)).transpose()
        };
        let times = |name: &'static str, key: &Bound<'py, PyString>| -> Result<_> {
            let Some(column) = fields.get_item(key)? else { return Ok(None) };
            let times = column.cast::<TimeColumn>().map_err(PyErr::from)?.get().borrow(py)?;
            times.ticks.expect_rows(name, len).map(|()| Some(times))
        };
        macro_rules! field {
            ($read:ident, $name:literal) => {
                $read($name, intern!(py, $name))?
            };
        }
        let half_life = match fields.get_item(intern!(py, "half_life"))? {
            Some(coded) => {
                Some((sized("domain", &coded.get_item(0)?)?, coded.get_item(1)?.extract()?))
            }
            None => None,
        };
        Ok(Self {
            len,
            importance: field!(numbers, "importance"),
            created_at: field!(times, "created_at"),
            last_accessed_at: field!(times, "last_accessed_at"),
            access_count: field!(numbers, "access_count"),
            pinned: field!(numbers, "pinned"),
            expires_at: field!(times, "expires_at"),
            half_life,
            relevance: field!(numbers, "relevance"),
            distance: field!(numbers, "distance"),
            keep: field!(numbers, "where"),
        })
    }

    /// `weights` are those of a `Tilt` or a `WeightedSum`.
    pub fn relevance(&self, weights: &[f64]) -> Result<Option<Relevance<'_>>> {
        let blend = match *weights {
            [weight] => Blend::Tilt { weight },
            [relevance, recency, importance] => {
                Blend::WeightedSum(WeightedSum { relevance, recency, importance })
            }
            _ => return Err(refuse("blend", "is unknown; give a Tilt or a WeightedSum")),
        };
        let values = self.relevance.as_ref().or(self.distance.as_ref());
        Ok(values.map(|values| Relevance {
            values: values.column(),
            is_distance: self.relevance.is_none(),
            blend,
        }))
    }

    fn table(&self, decay: Decay, now: i64, weights: &[f64]) -> Result<Table<'_>> {
        let created_at =
            self.created_at.as_ref().ok_or_else(|| refuse("created_at", "is required"))?;
        Ok(Table {
            len: self.len,
            decay,
            now,
            importance: self.importance.as_ref().map_or(Column::Constant(1.0), Numbers::column),
            created_at: created_at.instants(),
            last_accessed_at: self.last_accessed_at.as_ref().map(Times::instants),
            access_count: self.access_count.as_ref().map_or(Column::Constant(0.0), Numbers::column),
            half_life: match &self.half_life {
                Some((codes, values)) => Column::Coded { codes: Box::new(codes.column()), values },
                None => Column::Constant(decay.half_life_days),
            },
            pinned: self.pinned.as_ref().map(Numbers::column),
            expires_at: self.expires_at.as_ref().map(Times::instants),
            relevance: self.relevance(weights)?,
            keep: self.keep.as_ref().map(Numbers::column),
        })
    }
}

/// Positions, scores, the count of skipped rows, and the explanation if one was asked for.
pub type Winners<'py> =
    (Bound<'py, PyArray1<i64>>, Bound<'py, PyArray1<f32>>, usize, Option<Bound<'py, PyDict>>);

pub fn to_python<'py>(
    py: Python<'py>,
    winners: &[Candidate],
    skipped: usize,
    explanation: Option<Explanation>,
) -> Result<Winners<'py>> {
    let (positions, scores): (Vec<_>, Vec<_>) =
        winners.iter().map(|winner| (winner.position() as i64, winner.score())).unzip();
    let arrays = |steps: Explanation| {
        steps
            .into_iter()
            .map(|(name, step)| (name, PyArray1::from_slice(py, &step)))
            .into_py_dict(py)
    };
    let details = explanation.map(arrays).transpose()?;
    Ok((PyArray1::from_slice(py, &positions), PyArray1::from_slice(py, &scores), skipped, details))
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "mirrors the Python signature")]
pub fn rank_table<'py>(
    fields: &Bound<'py, PyDict>,
    rows: usize,
    decay: &DecayKernels,
    now: i64,
    weights: Vec<f64>,
    k: &Bound<'py, PyAny>,
    min_score: f32,
    explain: bool,
) -> Result<Winners<'py>> {
    let (py, k, fields) = (fields.py(), whole_number("k", k, 0)?, Fields::borrow(fields, rows)?);
    let table = fields.table(decay.decay()?, now, &weights)?;
    let (ranked, explanation) = detached_if_large(py, rows, || {
        let ranked = table.top(k, min_score)?;
        explain
            .then(|| table.explain(&ranked.winners))
            .transpose()
            .map(|explanation| (ranked, explanation))
    })?;
    to_python(py, &ranked.winners, ranked.skipped, explanation)
}

/// Every row's score, and the count of skipped rows.
#[pyfunction]
pub fn score_table<'py>(
    fields: &Bound<'py, PyDict>,
    rows: usize,
    decay: &DecayKernels,
    now: i64,
    weights: Vec<f64>,
) -> Result<(Bound<'py, PyArrayDyn<f32>>, usize)> {
    let (py, fields) = (fields.py(), Fields::borrow(fields, rows)?);
    let (table, out) = (fields.table(decay.decay()?, now, &weights)?, empty(py, &[rows])?);
    let skipped = write_to(&out, |out| detached_if_large(py, rows, || table.fill(out)))??;
    Ok((out, skipped))
}
