//! What `prune` does to a tenant: the index's rule, and the exception that facts make to it.

use super::sequences::NO_ROW;
use super::tenant::Tenant;
use crate::error::Result;
use crate::index::Pruning;
use crate::input::time::Moment;
use crate::memory;

/// Rows, each list in order.
pub struct Pruned {
    pub removed: Vec<u32>,
    /// Expired versions that must stay, since they hide an earlier version that stays.
    pub emptied: Vec<u32>,
}

impl Tenant {
    pub fn pruned(&self, pruning: &Pruning) -> Result<Pruned> {
        let horizon = Moment::now(pruning.now).fact_horizon();
        let mut removed =
            self.index.prunable_rows(pruning, &|row| self.is_superseded(row, horizon))?;
        let would_go = |row: u32| removed.binary_search(&row).is_ok();

        // Each run of versions that would go is spared if the version before it stays.
        let mut spared = Vec::new();
        for &first in &removed {
            let previous = self.facts.previous(first);
            if previous == NO_ROW || would_go(previous) {
                continue;
            }
            let mut row = first;
            while would_go(row) {
                memory::push(&mut spared, row)?;
                row = self.facts.next(row);
            }
        }
        spared.sort_unstable();
        removed.retain(|row| spared.binary_search(row).is_err());
        spared.retain(|&row| self.index.is_expired(row, pruning.now));
        Ok(Pruned { removed, emptied: spared })
    }
}
