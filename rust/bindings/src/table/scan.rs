//! The sink behind `rank`.

use dwindle_core::{Field, Ranker, Winners};
use numpy::PyArrayDyn;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::distinct::first_of_each;
use super::offered::Offered;
use super::ranked::{Ranked, ranked};
use super::scoring::Scoring;
use super::sets::Sets;
use super::shortlist::Shortlist;
use crate::error::Result;
use crate::input::fields::Columns;
use crate::input::numpy::array_of;
use crate::runtime::{detached_if_large, whole_number};

/// A ranking in progress. A table is a stream of one batch.
#[pyclass(module = "dwindle._native")]
pub struct Scan {
    scoring: Scoring,
    /// `None` once it is finished.
    ranker: Option<Ranker>,
    /// `None` unless `per` was given.
    sets: Option<Sets>,
    /// For a search, which keeps each drawer once: how many drawers to keep.
    distinct: Option<usize>,
    rows: usize,
    skipped: usize,
    /// The only batch, if there is no other. The winners' rows are then taken straight from it.
    table: Option<Columns>,
    shortlist: Shortlist,
}

fn finished() -> PyErr {
    PyRuntimeError::new_err("this scan is finished")
}

#[pymethods]
impl Scan {
    #[new]
    #[pyo3(signature = (scoring, k, min_score=f32::NEG_INFINITY, explain=false, per_as_tuple=None, distinct=false))]
    fn new(
        scoring: Scoring,
        k: &Bound<PyAny>,
        min_score: f32,
        explain: bool,
        per_as_tuple: Option<bool>,
        distinct: bool,
    ) -> Result<Self> {
        let k = whole_number("k", k, 0)?;
        let ranker = match per_as_tuple {
            Some(_) => Ranker::per_value(k, min_score),
            None => Ranker::overall(if distinct { usize::MAX } else { k }, min_score),
        };
        Ok(Self {
            scoring,
            ranker: Some(ranker),
            sets: per_as_tuple.map(Sets::new),
            distinct: distinct.then_some(k),
            rows: 0,
            skipped: 0,
            table: None,
            shortlist: Shortlist::new(explain),
        })
    }

    fn offer(&mut self, columns: &Bound<PyList>, more_to_come: bool) -> Result<Offered> {
        let py = columns.py();
        let columns = Columns::new(columns, true)?;
        let ranker = self.ranker.as_mut().ok_or_else(finished)?;
        let per = columns.keys(Field::Per);
        let offer =
            |table: &mut dwindle_core::Table| ranker.offer(table, per.as_ref(), more_to_come);
        let ((), skipped) = self.scoring.scan(py, &columns, offer)?;
        let start = self.rows;
        self.rows += columns.len;
        self.skipped += skipped;
        if let Some(sets) = &mut self.sets {
            sets.add_batch(py, &columns, ranker)?;
        }
        if more_to_come {
            self.shortlist.add_batch(py, &self.scoring, &columns, start, ranker)?;
        } else {
            debug_assert_eq!(start, 0, "a stream does not know its last batch");
            self.table = Some(columns);
        }
        Ok(Offered { has_gaps: skipped > 0 })
    }

    fn finish<'py>(&mut self, py: Python<'py>) -> Result<Ranked<'py>> {
        let ranker = self.ranker.take().ok_or_else(finished)?;
        let Winners { candidates: mut winners, sets } =
            detached_if_large(py, self.rows, || ranker.finish())?;
        let mut shortlist = std::mem::take(&mut self.shortlist);
        if let Some(table) = self.table.take() {
            if let Some(k) = self.distinct {
                winners = first_of_each(py, &self.scoring, &table, winners, k)?;
            }
            shortlist.add_winners(py, &self.scoring, &table, &winners)?;
        } else {
            shortlist.keep_winners(py, &winners)?;
        }

        let ids = shortlist.ids.map(|ids| ids.into_list(py)).transpose()?;
        let overall = ranked(py, &winners, true, ids, self.skipped, shortlist.steps)?;
        let per = self.sets.as_mut().map(|values| values.finish(py, &sets)).transpose()?;
        Ok(Ranked { per, ..overall })
    }

    /// Where each set's first row is, once the scan is finished.
    fn set_positions<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyArrayDyn<i64>>> {
        let positions = self.sets.as_ref().map_or(&[][..], |sets| &sets.first_positions);
        array_of(py, positions.iter().map(|&position| position as i64))
    }
}
