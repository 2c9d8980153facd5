//! The ids and explanations of the rows that may win, kept once their batches are gone.

use dwindle_core::{Candidate, Explanation, Field, Positions, Ranker, memory};
use pyo3::prelude::*;

use super::carried::Ids;
use super::scoring::Scoring;
use crate::error::Result;
use crate::input::fields::Columns;
use crate::runtime::detached_if_large;

#[derive(Default)]
pub struct Shortlist {
    /// Each listed row's position in the stream.
    positions: Positions,
    pub ids: Option<Ids>,
    /// `None` unless the ranking is to be explained.
    pub steps: Option<Explanation>,
    /// The length at which it is next worth dropping the rows that have lost.
    limit: usize,
}

impl Shortlist {
    pub fn new(explain: bool) -> Self {
        Self { steps: explain.then(Vec::new), ..Self::default() }
    }

    /// Lists the rows that may win in a stream's latest batch, which starts at position `start`.
    pub fn add_batch(
        &mut self,
        py: Python<'_>,
        scoring: &Scoring,
        batch: &Columns,
        start: usize,
        ranker: &mut Ranker,
    ) -> Result<()> {
        if self.needs_rows_of(py, batch) {
            let rows = ranker.contenders_in_batch()?;
            self.positions.extend(start, &rows)?;
            self.append(py, scoring, batch, &rows)?;
        }
        if self.positions.len() > self.limit {
            let contenders = ranker.count_contenders();
            if self.positions.len() > 3 * contenders {
                let places = self.positions.retain(ranker.contenders())?;
                self.select(py, &places)?;
            }
            self.limit = (3 * contenders).max(self.positions.len() + contenders) + 4096;
        }
        Ok(())
    }

    /// At the end of a stream, keeps only the winners, in their order.
    pub fn keep_winners(&mut self, py: Python<'_>, winners: &[Candidate]) -> Result<()> {
        if self.positions.is_empty() {
            return Ok(());
        }
        let places = self.positions.places(winners.iter().map(Candidate::position))?;
        self.select(py, &places)
    }

    /// Lists the winners of a table that was the only batch, straight from that table.
    pub fn add_winners(
        &mut self,
        py: Python<'_>,
        scoring: &Scoring,
        table: &Columns,
        winners: &[Candidate],
    ) -> Result<()> {
        if !self.needs_rows_of(py, table) {
            return Ok(());
        }
        let rows = memory::collect(winners.iter().map(Candidate::position))?;
        self.append(py, scoring, table, &rows)
    }

    fn needs_rows_of(&self, py: Python<'_>, batch: &Columns) -> bool {
        batch.unread(py, Field::Id).is_some() || self.steps.is_some()
    }

    /// Appends the ids and the steps of these rows of a batch.
    fn append(
        &mut self,
        py: Python<'_>,
        scoring: &Scoring,
        batch: &Columns,
        rows: &[usize],
    ) -> Result<()> {
        if let Some(ids) = batch.unread(py, Field::Id) {
            self.ids.get_or_insert_default().extend(ids, rows)?;
        }
        let Some(steps) = &mut self.steps else { return Ok(()) };
        let explain = || scoring.table(batch).explain(rows.iter().copied());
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

    /// Keeps only the ids and the steps at these places in the list, in this order.
    fn select(&mut self, py: Python<'_>, places: &[usize]) -> Result<()> {
        self.ids = self.ids.as_ref().map(|ids| ids.select(py, places)).transpose()?;
        for (_, column) in self.steps.iter_mut().flatten() {
            *column = memory::collect(places.iter().map(|&place| column[place]))?;
        }
        Ok(())
    }
}
