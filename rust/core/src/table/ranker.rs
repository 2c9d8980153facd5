//! A ranking in progress. A table is one batch, and a stream is many.

use std::ops::Range;

use super::per_value::{PerValue, ValueSet};
use super::{KeyColumns, Table};
use crate::error::{Result, first_error};
use crate::memory;
use crate::scan::{Candidate, Collector};

pub struct Ranker {
    best: Best,
    /// The positions of the latest batch.
    batch: Range<usize>,
}

enum Best {
    Overall(Collector),
    PerValue(Box<PerValue>),
}

pub struct Winners {
    /// Best first, within each set if there are sets.
    pub candidates: Vec<Candidate>,
    pub sets: Vec<ValueSet>,
}

impl Ranker {
    /// Keeps the `k` best rows among those that score at least `min_score`.
    pub fn overall(k: usize, min_score: f32) -> Self {
        Self { best: Best::Overall(Collector::new(k, min_score)), batch: 0..0 }
    }

    /// The same for each distinct value.
    pub fn per_value(k: usize, min_score: f32) -> Self {
        Self { best: Best::PerValue(Box::new(PerValue::new(k, min_score))), batch: 0..0 }
    }

    /// Takes in the next batch, with the columns that hold its values if there are sets.
    pub fn offer(
        &mut self,
        table: &mut Table,
        per: Option<&KeyColumns>,
        more_to_come: bool,
    ) -> Result<()> {
        let len = table.fields.len;
        self.batch = self.batch.end..self.batch.end + len;
        table.first_position = self.batch.start;
        match &mut self.best {
            Best::Overall(collector) => table.offer_to(collector),
            Best::PerValue(sets) => {
                let keys = per.expect("a ranking for each value is given the values");
                sets.offer(table, keys, more_to_come).or_else(|error| {
                    first_error([table.fields.check(), keys.check(len)]).and(Err(error))
                })
            }
        }
    }

    /// The rows of the latest batch that may be among the winners, in order. It must have been
    /// offered with more to come.
    pub fn contenders_in_batch(&mut self) -> Result<Vec<usize>> {
        let batch = self.batch.clone();
        match &mut self.best {
            Best::Overall(collector) => {
                collector.truncate_if_cheap(batch.len());
                sorted_rows(collector.newcomers().iter().map(Candidate::position), batch)
            }
            Best::PerValue(sets) => sorted_rows(sets.newcomers().iter().copied(), batch),
        }
    }

    /// The rows of the latest batch that are the first of their sets, in order.
    pub fn new_sets_in_batch(&self) -> Result<Vec<usize>> {
        match &self.best {
            Best::Overall(_) => Ok(Vec::new()),
            Best::PerValue(sets) => sorted_rows(sets.new_sets(), self.batch.clone()),
        }
    }

    /// The positions of all rows that may be among the winners, in no order.
    pub fn contenders(&self) -> Box<dyn Iterator<Item = usize> + '_> {
        match &self.best {
            Best::Overall(collector) => Box::new(collector.kept().iter().map(Candidate::position)),
            Best::PerValue(sets) => Box::new(sets.kept().map(Candidate::position)),
        }
    }

    pub fn count_contenders(&self) -> usize {
        match &self.best {
            Best::Overall(collector) => collector.kept().len(),
            Best::PerValue(sets) => sets.count_kept(),
        }
    }

    pub fn finish(self) -> Result<Winners> {
        let (candidates, sets) = match self.best {
            Best::Overall(collector) => (collector.finish(), Vec::new()),
            Best::PerValue(sets) => sets.finish()?,
        };
        Ok(Winners { candidates, sets })
    }
}

/// The rows of a batch that have these distinct positions. A bit for each row sorts them.
fn sorted_rows(
    positions: impl ExactSizeIterator<Item = usize>,
    batch: Range<usize>,
) -> Result<Vec<usize>> {
    let mut rows = memory::with_capacity(positions.len())?;
    let mut words: Vec<u64> = memory::zeroed(batch.len().div_ceil(64))?;
    for row in positions.filter_map(|position| position.checked_sub(batch.start)) {
        words[row / 64] |= 1 << (row % 64);
    }
    for (start, mut word) in (0..).step_by(64).zip(words) {
        while word != 0 {
            rows.push(start + word.trailing_zeros() as usize);
            word &= word - 1;
        }
    }
    Ok(rows)
}
