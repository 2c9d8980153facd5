//! The scans behind `rank` and `score`.

use std::iter::repeat_n;

use dwindle_core::{Candidate, Explanation, Field, Positions, Ranker, Winners, memory};
use numpy::PyArrayDyn;
use numpy::prelude::*;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PySet};

use super::carried::{Ids, set_values};
use super::scoring::Scoring;
use crate::error::Result;
use crate::exit;
use crate::input::fields::Columns;
use crate::input::numpy::{array_of, filled, into_array, object_array};
use crate::runtime::{detached_if_large, whole_number};

/// The arguments of `Ranking`: its indices, scores, ids, skipped, details and per.
pub type Ranked<'py> = (
    Option<Bound<'py, PyArrayDyn<i64>>>,
    Bound<'py, PyArrayDyn<f32>>,
    Option<Bound<'py, PyList>>,
    usize,
    Option<Bound<'py, PyDict>>,
    Option<Bound<'py, PyList>>,
);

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
    Ok((indices.transpose()?, scores()?, ids, skipped, details, None))
}

/// A ranking in progress. A table is a stream of one batch.
#[pyclass(module = "dwindle._native")]
pub struct Scan {
    scoring: Scoring,
    /// `None` once it is finished.
    ranker: Option<Ranker>,
    /// Whether `per` was given, and as a tuple of names.
    per_as_tuple: Option<bool>,
    /// For a search, which keeps each drawer once: how many to keep.
    distinct: Option<usize>,
    rows: usize,
    skipped: usize,
    /// The only batch, if there is no other. The winners' rows are then taken straight from it.
    table: Option<Columns>,
    shortlist: Shortlist,
    /// The value of each set, in order of first appearance.
    values: Vec<Py<PyAny>>,
    set_positions: Vec<usize>,
}

/// What is kept of the rows that may win, once their batches are gone.
#[derive(Default)]
struct Shortlist {
    positions: Positions,
    ids: Option<Ids>,
    steps: Option<Explanation>,
    /// The length at which it is next worth dropping those that have lost.
    limit: usize,
}

impl Shortlist {
    /// Keeps the ids and the steps of these rows of a batch.
    fn take(
        &mut self,
        py: Python<'_>,
        scoring: &Scoring,
        columns: &Columns,
        rows: &[usize],
    ) -> Result<()> {
        if let Some(ids) = columns.unread(py, Field::Id) {
            self.ids.get_or_insert_default().extend(ids, rows)?;
        }
        let Some(steps) = &mut self.steps else { return Ok(()) };
        let explain = || scoring.table(columns).explain(rows.iter().copied());
        let more = detached_if_large(py, 100 * rows.len(), explain)?;
        if steps.is_empty() {
            *steps = more;
            return Ok(());
        }
        for ((_, column), (_, more)) in steps.iter_mut().zip(more) {
            column.try_reserve(more.len())?;
            column.extend(more);
        }
        Ok(())
    }

    /// Leaves the ids and the steps at these places, in this order.
    fn select(&mut self, py: Python<'_>, places: &[usize]) -> Result<()> {
        self.ids = self.ids.as_ref().map(|ids| ids.select(py, places)).transpose()?;
        for (_, column) in self.steps.iter_mut().flatten() {
            *column = memory::collect(places.iter().map(|&place| column[place]))?;
        }
        Ok(())
    }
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
            per_as_tuple,
            distinct: distinct.then_some(k),
            rows: 0,
            skipped: 0,
            table: None,
            shortlist: Shortlist { steps: explain.then(Vec::new), ..Shortlist::default() },
            values: Vec::new(),
            set_positions: Vec::new(),
        })
    }

    fn offer(&mut self, columns: &Bound<PyList>, more_to_come: bool) -> Result<bool> {
        let (py, columns) = (columns.py(), Columns::new(columns, true)?);
        let (ranker, per) = (self.ranker.as_mut().ok_or_else(finished)?, columns.keys(Field::Per));
        let offer =
            |table: &mut dwindle_core::Table| ranker.offer(table, per.as_ref(), more_to_come);
        let ((), skipped) = self.scoring.scan(py, &columns, offer)?;
        let start = self.rows;
        self.rows += columns.len;
        self.skipped += skipped;
        if let Some(as_tuple) = self.per_as_tuple {
            let per = Vec::from_iter(columns.all(Field::Per));
            set_values(py, &per, &ranker.new_sets_in_batch()?, as_tuple, &mut self.values)?;
        }
        if !more_to_come {
            debug_assert_eq!(start, 0, "a stream does not know its last batch");
            self.table = Some(columns);
            return Ok(skipped > 0);
        }

        let shortlist = &mut self.shortlist;
        if columns.unread(py, Field::Id).is_some() || shortlist.steps.is_some() {
            let rows = ranker.contenders_in_batch()?;
            shortlist.positions.extend(start, &rows)?;
            shortlist.take(py, &self.scoring, &columns, &rows)?;
        }
        if shortlist.positions.len() > shortlist.limit {
            let contenders = ranker.count_contenders();
            if shortlist.positions.len() > 3 * contenders {
                let places = shortlist.positions.retain(ranker.contenders())?;
                shortlist.select(py, &places)?;
            }
            shortlist.limit = (3 * contenders).max(shortlist.positions.len() + contenders) + 4096;
        }
        Ok(skipped > 0)
    }

    fn finish<'py>(&mut self, py: Python<'py>) -> Result<Ranked<'py>> {
        let ranker = self.ranker.take().ok_or_else(finished)?;
        let Winners { mut candidates, sets } =
            detached_if_large(py, self.rows, || ranker.finish())?;
        let mut shortlist = std::mem::take(&mut self.shortlist);
        if let Some(table) = self.table.take() {
            if let Some(k) = self.distinct {
                candidates = self.first_of_each(py, &table, candidates, k)?;
            }
            if table.unread(py, Field::Id).is_some() || shortlist.steps.is_some() {
                let rows = memory::collect(candidates.iter().map(Candidate::position))?;
                shortlist.take(py, &self.scoring, &table, &rows)?;
            }
        } else if !shortlist.positions.is_empty() {
            let places = shortlist.positions.places(candidates.iter().map(Candidate::position))?;
            shortlist.select(py, &places)?;
        }

        let ids = shortlist.ids.map(|ids| ids.into_list(py)).transpose()?;
        let mut result = ranked(py, &candidates, true, ids, self.skipped, shortlist.steps)?;
        if self.per_as_tuple.is_some() {
            let mut per = memory::with_capacity(candidates.len())?;
            for (set, value) in sets.iter().zip(&self.values) {
                per.extend(repeat_n(value, set.winners));
            }
            memory::ensure(8 * per.len())?;
            result.5 = Some(PyList::new(py, per)?);
            self.set_positions = memory::collect(sets.iter().map(|set| set.first_position))?;
        }
        Ok(result)
    }

    /// Once it is finished: where each set's first row is.
    fn set_positions<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyArrayDyn<i64>>> {
        array_of(py, self.set_positions.iter().map(|&position| position as i64))
    }
}

impl Scan {
    /// The first `k` of all the ranked rows, less any with the id and the creation time of a better one.
    fn first_of_each(
        &self,
        py: Python<'_>,
        table: &Columns,
        mut all: Vec<Candidate>,
        k: usize,
    ) -> Result<Vec<Candidate>> {
        let created_at = table.instants(Field::CreatedAt, &self.scoring.parser);
        let Some((column, created_at)) = table.unread(py, Field::Id).zip(created_at) else {
            all.truncate(k);
            return Ok(all);
        };
        let (_running, seen, mut kept) = (exit::python_may_run(py), PySet::empty(py)?, Vec::new());
        for some in all.chunks(k.max(16)) {
            let mut ids = Ids::default();
            ids.extend(column, &Vec::from_iter(some.iter().map(Candidate::position)))?;
            for (&winner, id) in some.iter().zip(ids.into_list(py)?) {
                if kept.len() == k {
                    return Ok(kept);
                }
                let before = seen.len();
                let is_null = crate::input::cells::is_null(&id)?;
                if !is_null {
                    let hashable = if id.hash().is_ok() { id } else { id.repr()?.into_any() };
                    seen.add((hashable, created_at.get(winner.position())?))?;
                }
                if is_null || seen.len() > before {
                    memory::push(&mut kept, winner)?;
                }
            }
        }
        Ok(kept)
    }
}

/// Every row's score, batch by batch.
#[pyclass(module = "dwindle._native")]
pub struct Scores {
    scoring: Scoring,
    parts: Vec<Py<PyArrayDyn<f32>>>,
}

#[pymethods]
impl Scores {
    #[new]
    fn new(scoring: Scoring) -> Self {
        Self { scoring, parts: Vec::new() }
    }

    fn offer(&mut self, columns: &Bound<PyList>, more_to_come: bool) -> Result<bool> {
        let _ = more_to_come;
        let (py, columns) = (columns.py(), Columns::new(columns, true)?);
        let mut skipped = 0;
        let out = filled(py, &[columns.len], |out| {
            ((), skipped) = self.scoring.scan(py, &columns, |table| table.fill(out))?;
            Ok(())
        })?;
        memory::push(&mut self.parts, out.unbind())?;
        Ok(skipped > 0)
    }

    fn finish<'py>(&mut self, py: Python<'py>) -> Result<Bound<'py, PyArrayDyn<f32>>> {
        let mut parts = Vec::from_iter(self.parts.drain(..).map(|part| part.into_bound(py)));
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        filled(py, &[parts.iter().map(|part| part.len()).sum()], |mut rest| {
            for part in &parts {
                let out = rest.split_off_mut(..part.len()).unwrap_or_default();
                out.copy_from_slice(part.readonly().as_slice().expect("each part is contiguous"));
            }
            Ok(())
        })
    }
}
