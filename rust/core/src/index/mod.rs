//! A live set of drawers that gives a full scan's exact answer from a sliver of its rows.
//!
//! Rows stay in `drawers` in order of insertion. A `tree` lists them again, with those that score
//! alike side by side, and the `search` opens only nodes whose `corner` can still win. There is one
//! tree of all rows, and one for each group and each domain.

mod batch;
mod bulk_load;
mod change;
mod columns;
mod corner;
mod counting_sort;
mod drawers;
mod filter;
mod forest;
mod format;
mod key_set;
mod prune;
mod search;
mod shared;
#[cfg(test)]
mod tests;
mod tree;

pub use batch::{Batch, read_ids, read_keys};
pub use change::Change;
use columns::{NO_LABEL, Row};
pub use drawers::Config;
use drawers::Drawers;
pub use filter::Filter;
use forest::Forest;
pub use prune::Pruning;
pub use search::Found;
pub use shared::SharedIndex;

use crate::error::Result;
use crate::input::Keys;

/// Rows are numbered with `u32`, and removed ones linger until there are enough to compact.
const MAX_DRAWERS: usize = 2_000_000_000;
/// The row of an id that is not there.
const NO_ROW: u32 = u32::MAX;

pub struct Index {
    drawers: Drawers,
    forest: Forest,
    /// What the caller last said its changes bring the index up to.
    pub version: u64,
}

/// What to do about an id that the index lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfUnknown {
    Raise,
    Skip,
}

impl IfUnknown {
    fn check(self, ids: &Keys, rows: &[u32]) -> Result<()> {
        match rows.iter().position(|&row| row == NO_ROW) {
            Some(at) if self == Self::Raise => Err(ids.get(at).unknown()),
            _ => Ok(()),
        }
    }
}

/// One stored drawer.
pub struct Stored {
    pub values: Row,
    /// Each holds one name, or none.
    pub domain: Keys,
    pub group: Keys,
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

    /// The drawer with the one id that `id` holds.
    pub fn get(&self, id: &Keys, unknown: IfUnknown) -> Result<Option<Stored>> {
        let (drawers, row) = (&self.drawers, self.drawers.rows_of("id", id, unknown)?[0]);
        let name =
            |names: &Keys, code: u32| names.select((code != NO_LABEL).then_some(code as usize));
        Ok((row != NO_ROW).then(|| drawers.columns.get(row as usize)).map(|values| Stored {
            values,
            domain: name(drawers.domains.keys(), values.domain),
            group: name(drawers.groups.keys(), values.group),
        }))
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
        for &row in &self.forest.loose {
            if let Some(size) = sizes.get_mut(self.drawers.columns.get(row as usize).group as usize)
            {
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
        let codes = filter::codes("group", groups, &self.drawers.groups)?;
        let trees = codes.iter().filter_map(|&code| self.forest.groups.get(code as usize));
        let mut rows = crate::memory::with_capacity(trees.clone().map(|tree| tree.len).sum())?;
        trees.for_each(|tree| tree.root.list_rows(&mut rows));
        rows.sort_unstable();
        Ok(rows)
    }
}
