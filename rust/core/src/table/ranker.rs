//! A ranking in progress. A table is one batch, and a stream is many.

use super::per_value::{PerValue, ValueSet};
use super::{KeyColumns, Table};
use crate::error::{Result, first_error};
use crate::scan::{Candidate, Collector};

pub struct Ranker {
    k: usize,
    min_score: f32,
    overall: Collector,
    per_value: Option<PerValue>,
    /// The positions of the latest batch.
    batch: std::ops::Range<usize>,
}

pub struct Winners {
    /// Best first, within each set if there are sets.
    pub candidates: Vec<Candidate>,
    pub sets: Option<Vec<ValueSet>>,
}

impl Ranker {
    /// Keeps the `k` best rows among those that score at least `min_score`.
    pub fn new(k: usize, min_score: f32) -> Self {
        Self { k, min_score, overall: Collector::new(k, min_score), per_value: None, batch: 0..0 }
    }

    /// Takes in the next batch. With `per`, which is then given every time, `k` is for each value.
    pub fn offer(&mut self, table: &mut Table, per: Option<&KeyColumns>) -> Result<()> {
        let len = table.fields.len;
        self.batch = self.batch.end..self.batch.end + len;
        table.first_position = self.batch.start;
        let Some(keys) = per else { return table.offer_to(&mut self.overall) };
        let sets = self.per_value.get_or_insert_with(|| PerValue::new(self.k, self.min_score, len));
        sets.offer(table, keys)
            .or_else(|error| first_error([table.fields.check(), keys.check(len)]).and(Err(error)))
    }

    /// The rows of the latest batch that may be among the winners, in order.
    pub fn winners_in_batch(&mut self) -> Result<Vec<usize>> {
        let start = self.batch.start;
        let mut rows = match &self.per_value {
            Some(sets) => sets.newcomers()?,
            None => self.overall.positions()?,
        };
        rows.retain(|&position| position >= start);
        rows.iter_mut().for_each(|position| *position -= start);
        rows.sort_unstable();
        Ok(rows)
    }

    /// The positions of all rows that may be among the winners, in no order.
    pub fn positions(&mut self) -> Result<Vec<usize>> {
        self.per_value.as_ref().map_or_else(|| self.overall.positions(), PerValue::positions)
    }

    pub fn finish(self) -> Result<Winners> {
        let Some(sets) = self.per_value else {
            return Ok(Winners { candidates: self.overall.finish(), sets: None });
        };
        sets.finish().map(|(candidates, sets)| Winners { candidates, sets: Some(sets) })
    }
}
