//! A live set of drawers that gives a full scan's exact answer from a sliver of its rows.
//!
//! Rows stay in the `store` in order of insertion. The `tree` lists them again, with those that
//! score alike side by side, and the `search` opens only nodes whose `corner` can still win.

mod columns;
mod corner;
mod deal;
mod groups;
mod keys;
mod runs;
mod search;
mod store;
#[cfg(test)]
mod tests;
mod tree;
mod write;

use std::borrow::Cow;

pub use columns::{Columns, NO_LABEL, copy_instants, copy_numbers};
pub use keys::{Key, KeySet, Keys, MAX_KEY_BYTES};
pub use search::Found;
pub use store::Config;

use crate::input::InputError;
use groups::Groups;
use store::Store;
use tree::Node;

/// Rows are numbered with `u32`, and removed ones linger until there are enough to compact.
pub const MAX_DRAWERS: usize = 2_000_000_000;

pub struct Index {
    store: Store,
    /// One for each row of the store. Those of removed rows cannot be found.
    ids: KeySet,
    /// 0 for a removed row.
    live: Option<Vec<u8>>,
    groups: Groups,
    tree: Node,
}

/// Drawers on their way in or out, with checked values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    pub ids: Keys,
    pub columns: Columns,
    /// The names that the columns' codes stand for.
    pub domains: Keys,
    pub groups: Keys,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum IndexError {
    #[error(transparent)]
    Input(#[from] InputError),
    /// Holds the one id.
    #[error("unknown id")]
    Unknown(Keys),
}

type Result<T> = std::result::Result<T, IndexError>;

/// What to do about an id that the index lacks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfUnknown {
    Raise,
    Skip,
}

/// The row of an id that is not there.
const NO_ROW: u32 = u32::MAX;

impl Index {
    pub fn new(config: Config) -> Self {
        let (ids, groups, tree) = Default::default();
        Self { store: Store::new(config), ids, live: None, groups, tree }
    }

    pub fn len(&self) -> usize {
        self.ids.count()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every id, in order of first insertion.
    pub fn ids(&self) -> Keys {
        self.ids_of(self.live_rows())
    }

    /// How many of `ids` are there.
    pub fn count(&self, ids: &Keys) -> Result<usize> {
        Ok(self.rows_of("id", ids, IfUnknown::Skip)?.iter().filter(|&&row| row != NO_ROW).count())
    }

    /// A copy of the drawers with these ids.
    pub fn get(&self, ids: &Keys) -> Result<Batch> {
        Ok(self.select(&self.rows_of("id", ids, IfUnknown::Raise)?))
    }

    /// A copy of every drawer, or of one group's, in order of first insertion.
    pub fn snapshot(&self, group: Option<&Keys>) -> Result<Batch> {
        Ok(match group {
            Some(group) => self.select(&self.rows_in(group)?),
            None if self.live.is_none() => {
                self.with_names(self.ids.keys().clone(), self.store.columns.clone())
            }
            None => self.select(&Vec::from_iter(self.live_rows())),
        })
    }

    fn select(&self, rows: &[u32]) -> Batch {
        self.with_names(self.ids_of(rows.iter().copied()), self.store.columns.select(rows))
    }

    fn with_names(&self, ids: Keys, mut columns: Columns) -> Batch {
        let domains = names_in_use(columns.domain.as_deref_mut(), self.store.domains.keys());
        let groups = names_in_use(columns.group.as_deref_mut(), self.groups.names.keys());
        Batch { ids, columns, domains, groups }
    }

    fn ids_of(&self, rows: impl Iterator<Item = u32>) -> Keys {
        self.ids.keys().select(rows.map(|row| row as usize))
    }

    fn live_rows(&self) -> impl Iterator<Item = u32> + Clone {
        (0..self.store.len as u32)
            .filter(|&row| self.live.as_ref().is_none_or(|live| live[row as usize] == 1))
    }

    /// Each id's row, or [`NO_ROW`].
    fn rows_of(&self, name: &'static str, ids: &Keys, unknown: IfUnknown) -> Result<Vec<u32>> {
        self.ids.keys().check_kind(name, ids, (ids.len() > 1).then_some(0))?;
        let rows: Vec<_> = ids.iter().map(|id| self.ids.find(id).unwrap_or(NO_ROW)).collect();
        match rows.iter().position(|&row| row == NO_ROW) {
            Some(at) if unknown == IfUnknown::Raise => Err(IndexError::Unknown(ids.select([at]))),
            _ => Ok(rows),
        }
    }

    /// The rows of the one group that `group` holds.
    fn rows_in(&self, group: &Keys) -> Result<Cow<'_, [u32]>> {
        self.groups.names.keys().check_kind("group", group, None)?;
        Ok(self.groups.rows(group.get(0), self.store.columns.group.as_deref().unwrap_or_default()))
    }
}

/// Renumbers `codes` to leave out the names that none stands for, and returns the rest.
fn names_in_use(codes: Option<&mut [u32]>, names: &Keys) -> Keys {
    let codes = codes.unwrap_or_default();
    let mut used = Vec::new();
    let mut renumber = |code: u32, slot: &mut u32| {
        if *slot == NO_LABEL {
            *slot = used.len() as u32;
            used.push(code as usize);
        }
        *slot
    };
    // A few rows must not pay for a table of every name.
    let mut every = vec![NO_LABEL; if codes.len() >= names.len() { names.len() } else { 0 }];
    let mut some = hashbrown::HashMap::new();
    for code in codes.iter_mut().filter(|code| **code != NO_LABEL) {
        let slot =
            every.get_mut(*code as usize).unwrap_or_else(|| some.entry(*code).or_insert(NO_LABEL));
        *code = renumber(*code, slot);
    }
    names.select(used)
}
