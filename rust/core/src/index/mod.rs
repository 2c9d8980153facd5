//! A live set of drawers that gives a full scan's exact answer from a sliver of its rows.
//!
//! Rows stay in `drawers` in order of insertion. A `tree` lists them again, with those that score
//! alike side by side, and the `search` opens only nodes whose `corner` can still win. There is one
//! tree of all rows, and one for each group and each domain.

mod arrays;
mod batch;
mod build;
mod bulk_load;
mod change;
mod columns;
mod corner;
mod counting_sort;
mod drawers;
pub mod file;
mod filter;
mod forest;
mod key_set;
mod prune;
pub mod refusals;
mod search;
mod shared;
#[cfg(test)]
pub(crate) mod tests;
mod tree;

pub use batch::{Batch, BatchBuilder, read_ids, read_keys, read_labels};
pub use change::Change;
pub use columns::{Columns, NO_LABEL, Row};
pub use drawers::Config;
use drawers::Drawers;
pub use filter::Filter;
pub use filter::RowTest;
pub(crate) use filter::Selection;
use forest::Forest;
pub use prune::Pruning;
pub use search::{Found, Rerank};
pub use shared::SharedIndex;

use crate::error::Result;
use crate::input::time::Moment;
use crate::input::{Key, Keys};
use crate::table::{Explanation, Relevance, Table};

/// Rows are numbered with `u32`, and removed ones linger until there are enough to compact.
const MAX_DRAWERS: usize = 2_000_000_000;
/// The row of an id that is not there.
const NO_ROW: u32 = u32::MAX;

pub struct Index {
    drawers: Drawers,
    forest: Forest,
}

/// What to do about an id that the index lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfUnknown {
    Raise,
    Skip,
}

impl Index {
    pub fn config(&self) -> &Config {
        &self.drawers.config
    }

    pub fn len(&self) -> usize {
        self.drawers.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every id, in order of first insertion.
    pub fn ids(&self) -> Result<Keys> {
        self.drawers.ids_of(self.drawers.listed(|_| true)?.into_iter())
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        self.drawers.bytes() + self.forest.bytes()
    }

    /// A copy of the drawers with these ids, less any that are unknown.
    pub fn get(&self, ids: &Keys) -> Result<Batch> {
        let mut rows = self.drawers.rows_of("id", ids, None, IfUnknown::Skip)?;
        rows.retain(|&row| row != NO_ROW);
        self.drawers.select(&rows)
    }

    /// The ids of some groups' drawers.
    pub fn ids_in(&self, groups: &Keys) -> Result<Keys> {
        self.drawers.ids_of(self.rows_in(groups)?.into_iter())
    }

    /// The id of a row, removed or not.
    pub fn id_at(&self, row: u32) -> Key<'_> {
        self.drawers.ids.keys().get(row as usize)
    }

    pub fn is_live(&self, row: u32) -> bool {
        self.drawers.is_live(row)
    }

    /// Whether no row has been removed, and none has an expiry.
    pub(crate) fn is_all_live_for_good(&self) -> bool {
        self.drawers.live.is_none() && self.drawers.columns.expires_at.is_none()
    }

    #[inline]
    pub(crate) fn is_expired(&self, row: u32, now: i64) -> bool {
        let expiries = self.drawers.columns.expires_at.as_ref();
        expiries.is_some_and(|expiries| crate::table::is_expired(expiries[row as usize], now))
    }

    /// When each row was created.
    #[inline]
    pub(crate) fn creation_times(&self) -> &[i64] {
        self.drawers.columns.created_at.as_deref().unwrap_or_default()
    }

    /// Every row, removed ones included.
    pub(crate) fn table(&self, moment: Moment) -> Table<'_> {
        self.drawers.table(moment)
    }

    /// The steps by which these rows come to their scores, given one relevance for each.
    pub fn explain(
        &self,
        rows: &[u32],
        relevance: Option<Relevance>,
        moment: Moment,
    ) -> Result<Explanation> {
        let columns = self.drawers.columns.select(rows)?;
        let mut table = self.drawers.table_of(&columns, rows.len(), moment);
        table.fields.relevance = relevance;
        table.explain(0..rows.len())
    }

    /// Makes a change in place, for an index that is not shared. Rows keep their numbers, and new
    /// ones follow in the order of the batch.
    pub fn apply(&mut self, change: Change) -> Result<()> {
        debug_assert!(!matches!(change, Change::Configure(_)), "a config reorders every tree");
        let rows = self.drawers.plan(&change)?;
        let mut reserved = self.drawers.reserve_for(&change, &rows)?;
        crate::memory::ensure(Forest::MOST_BYTES_PER_INSERT * rows.len())?;
        let touched = distinct_rows(&rows);
        let stored = self.drawers.rows;
        touched.iter().filter(|&&row| (row as usize) < stored).for_each(|&row| self.unindex(row));
        self.drawers.apply(change, &rows, &mut reserved);
        self.set_unindexed(touched);
        while self.index_one() {}
        Ok(())
    }

    /// Takes a row out of the trees, before its values change.
    fn unindex(&mut self, row: u32) {
        self.forest.remove(row, &self.drawers);
        self.forest.unindexed.push(row);
    }

    /// Lists those of the rows that a change has just written that are to go into the trees.
    fn set_unindexed(&mut self, mut rows: Vec<u32>) {
        rows.retain(|&row| self.drawers.is_live(row));
        self.forest.unindexed = rows;
    }

    /// Puts one unindexed row into the trees, and says whether there was one.
    fn index_one(&mut self) -> bool {
        let Some(row) = self.forest.unindexed.pop() else {
            self.forest.unindexed = Vec::new();
            return false;
        };
        self.forest.insert(row, &self.drawers);
        true
    }

    /// Whether some drawer is in this group. No write may be under way.
    fn has_group(&self, name: Key) -> bool {
        let code = self.drawers.groups.find(name);
        code.and_then(|code| self.forest.groups.get(code as usize)).is_some_and(|tree| tree.len > 0)
    }

    pub fn has_groups(&self) -> bool {
        self.forest.groups.iter().any(|tree| tree.len > 0)
            || self.forest.unindexed.iter().any(|&row| self.drawers.group_of(row) != NO_LABEL)
    }

    /// A copy of every drawer, or of some groups', in order of first insertion.
    pub fn snapshot(&self, groups: Option<&Keys>) -> Result<Batch> {
        match groups {
            Some(groups) => self.drawers.select(&self.rows_in(groups)?),
            None => self.drawers.snapshot(),
        }
    }

    /// Each group that has drawers, and how many.
    pub fn group_sizes(&self) -> Result<(Keys, Vec<usize>)> {
        let mut sizes = crate::memory::zeroed(self.drawers.groups.count())?;
        sizes.iter_mut().zip(&self.forest.groups).for_each(|(size, tree)| *size = tree.len);
        for &row in &self.forest.unindexed {
            if let Some(size) = sizes.get_mut(self.drawers.group_of(row) as usize) {
                *size += 1;
            }
        }
        let mut names = Keys::Unset;
        for (name, _) in
            self.drawers.groups.keys().iter().zip(&sizes).filter(|(_, size)| **size > 0)
        {
            names.try_push(name)?;
        }
        sizes.retain(|&size| size > 0);
        Ok((names, sizes))
    }

    /// The rows of these groups, in order. No write may be under way.
    fn rows_in(&self, groups: &Keys) -> Result<Vec<u32>> {
        debug_assert!(self.forest.unindexed.is_empty());
        let codes = filter::codes("group", groups, &self.drawers.groups)?;
        let trees = codes.iter().filter_map(|&code| self.forest.groups.get(code as usize));
        let mut rows = crate::memory::with_capacity(trees.clone().map(|tree| tree.len).sum())?;
        trees.for_each(|tree| tree.root.list_rows(&mut rows));
        rows.sort_unstable();
        Ok(rows)
    }
}

fn distinct_rows(rows: &[u32]) -> Vec<u32> {
    let mut rows = rows.to_vec();
    rows.sort_unstable();
    rows.dedup();
    rows
}
