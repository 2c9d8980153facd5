//! The columns of a table of drawers.

use super::domains::check_domain_column;
use super::rules::PINNED;
use crate::error::{Result, first_error};
use crate::formulas::blend::{Blend, Metric};
use crate::formulas::decay::{ACCESS_COUNT, IMPORTANCE};
use crate::input::time::Instants;
use crate::input::{Buffer, Rows};
use crate::input::{Column, Input};
use crate::scan::{BlockInput, WHERE};

/// Each is of `len` rows. A row is *skipped* if its importance, creation time, relevance or `keep`
/// flag is missing. In the other columns, a missing value means what an absent column does.
#[derive(Clone, Default)]
pub struct Fields<'a> {
    pub len: usize,
    pub importance: Option<Column<'a>>,
    pub created_at: Option<Instants<'a>>,
    pub last_accessed_at: Option<Instants<'a>>,
    pub access_count: Option<Column<'a>>,
    pub domain: Option<Domains<'a>>,
    pub pinned: Option<Column<'a>>,
    pub expires_at: Option<Instants<'a>>,
    pub relevance: Option<Relevance<'a>>,
    pub keep: Option<Column<'a>>,
}

#[derive(Clone)]
pub enum Domains<'a> {
    Named(Column<'a>),
    /// Places in a list of half-lives. A code beyond it has no domain.
    Coded {
        codes: &'a [u32],
        half_lives: &'a [f32],
    },
}

#[derive(Clone)]
pub struct Relevance<'a> {
    pub values: Column<'a>,
    pub metric: Metric,
    pub blend: Blend,
}

impl Fields<'_> {
    /// Finds the first malformed value.
    pub fn check(&self) -> Result<()> {
        let numbers = |input: Input, column: Option<&Column>| {
            column.map_or(Ok(()), |column| input.check_column(column, self.len))
        };
        let times =
            |column: &Option<Instants>| column.iter().try_for_each(|at| at.check_column(self.len));
        first_error([
            numbers(IMPORTANCE, self.importance.as_ref()),
            times(&self.created_at),
            times(&self.last_accessed_at),
            numbers(ACCESS_COUNT, self.access_count.as_ref()),
            match &self.domain {
                Some(Domains::Named(column)) => check_domain_column(column, self.len),
                _ => Ok(()),
            },
            numbers(PINNED, self.pinned.as_ref()),
            times(&self.expires_at),
            self.relevance
                .iter()
                .try_for_each(|given| numbers(given.metric.input(), Some(&given.values))),
            numbers(WHERE, self.keep.as_ref()),
        ])
    }
}

impl Relevance<'_> {
    /// A block for the evaluating loop. `None` if it has a fault that the loop would not see.
    #[inline]
    pub(super) fn block_input<'s>(
        &'s self,
        rows: &Rows,
        buffer: &'s mut Buffer<f32>,
    ) -> Option<BlockInput<'s>> {
        let input = self.metric.input();
        match self.metric {
            // The loop checks only that a score is finite.
            Metric::Inverse => {
                Some(BlockInput::Floats(input.block(&self.values, rows, buffer).ok()?.0))
            }
            _ => BlockInput::of(&input, &self.values, rows, buffer),
        }
    }
}
