//! Which drawers `prune` removes.

use super::counting_sort::counting_sort;
use super::{Index, RowTest};
use crate::error::Result;
use crate::input::time::{MICROS_PER_DAY, Moment};
use crate::input::{BLOCK, Keys, Rows};
use crate::memory;
use crate::scan::{Candidate, Collector};
use crate::table::{Scratch, Table, is_expired};

/// Expired drawers always go. Others go only if they are not pinned, and have been idle.
pub struct Pruning {
    pub now: i64,
    /// Only within these groups.
    pub groups: Option<Keys>,
    /// Drawers that have faded this far go.
    pub at_most: Option<f32>,
    /// Of the rest, keep only this many drawers per group, best first.
    pub keep: Option<usize>,
    pub min_idle_days: f64,
}

impl Index {
    /// Their ids, in order of first insertion.
    pub fn prunable(&self, pruning: &Pruning) -> Result<Keys> {
        self.drawers.ids_of(self.prunable_rows(pruning, &|_| false)?.into_iter())
    }

    /// Their rows, in order. Under `keep`, the rows that `is_history` picks rank after all others.
    pub(crate) fn prunable_rows(&self, pruning: &Pruning, is_history: RowTest) -> Result<Vec<u32>> {
        let drawers = &self.drawers;
        let now = pruning.now;
        let rows = match &pruning.groups {
            Some(groups) => self.rows_in(groups)?,
            None => drawers.listed(|_| true)?,
        };
        let table = drawers.table(Moment::now(now));
        let mut scratch = Scratch::default();
        let idle_since =
            now.saturating_sub((pruning.min_idle_days * MICROS_PER_DAY as f64).round() as i64);

        let mut removed = Vec::new();
        let mut left = Vec::new();
        for rows in rows.chunks(BLOCK) {
            let scored = match pruning.at_most {
                Some(_) => Some(table.score(Rows::Listed(rows), &mut scratch)?),
                None => None,
            };
            for (slot, &row) in rows.iter().enumerate() {
                let candidate = scored.as_ref().and_then(|scored| scored.candidate(slot));
                let has_faded = candidate.is_some_and(|row| Some(row.score()) <= pruning.at_most);
                if is_expired(drawers.columns.get(row as usize).expires_at, now)
                    || has_faded && self.may_go(row, idle_since)
                {
                    memory::push(&mut removed, row)?;
                } else if pruning.keep.is_some() {
                    memory::push(&mut left, row)?;
                }
            }
        }

        if let Some(keep) = pruning.keep {
            // A hard cap also holds for drawers that a fast clock dated after `now`.
            let idle_since = if pruning.min_idle_days == 0.0 { i64::MAX } else { idle_since };
            // Drawers with no group wrap round to set 0.
            let set_of = |row: u32| drawers.group_of(row).wrapping_add(1) as usize;
            memory::ensure(8 * (left.len() + drawers.groups.count()))?;
            let (sorted, ends) = counting_sort(left.iter().map(|&row| (set_of(row), row)));
            let mut start = 0;
            for end in ends {
                for row in
                    beyond_the_best(&table, &sorted[start..end], keep, is_history, &mut scratch)?
                {
                    if self.may_go(row, idle_since) {
                        memory::push(&mut removed, row)?;
                    }
                }
                start = end;
            }
            removed.sort_unstable();
        }
        Ok(removed)
    }

    fn may_go(&self, row: u32, idle_since: i64) -> bool {
        let drawer = self.drawers.columns.get(row as usize);
        drawer.pinned == 0 && drawer.created_at.max(drawer.last_accessed_at) <= idle_since
    }
}

/// Those of one group's rows that are not among its best `keep`.
fn beyond_the_best(
    table: &Table,
    rows: &[u32],
    keep: usize,
    is_history: RowTest,
    scratch: &mut Scratch,
) -> Result<Vec<u32>> {
    if rows.len() <= keep {
        return Ok(Vec::new());
    }
    let mut ranks = memory::copy(rows)?;
    ranks.retain(|&row| !is_history(row));
    let mut best = best_rows(table, &ranks, keep, scratch)?;
    if best.len() < keep {
        ranks.clear();
        ranks.extend(rows.iter().filter(|&&row| is_history(row)));
        best.extend(best_rows(table, &ranks, keep - best.len(), scratch)?);
    }
    best.sort_unstable();
    ranks.clear();
    ranks.extend(rows.iter().filter(|&&row| best.binary_search(&(row as usize)).is_err()));
    Ok(ranks)
}

fn best_rows(table: &Table, rows: &[u32], k: usize, scratch: &mut Scratch) -> Result<Vec<usize>> {
    let mut collector = Collector::new(k, f32::NEG_INFINITY);
    // Latest first, as those tend to win.
    for rows in rows.rchunks(BLOCK) {
        collector.reserve(rows.len())?;
        table.score(Rows::Listed(rows), scratch)?.offer_to(&mut collector);
    }
    collector.truncate_if_cheap(usize::MAX);
    memory::collect(collector.kept().iter().map(Candidate::position))
}
