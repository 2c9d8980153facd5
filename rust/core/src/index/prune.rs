//! Which drawers `prune` removes.

use super::Index;
use super::counting_sort::counting_sort;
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
    /// Of the rest, those go that are not among their group's best so many.
    pub keep: Option<usize>,
    pub min_idle_days: f64,
}

impl Index {
    /// Their ids, in order of first insertion.
    pub fn prunable(&self, pruning: &Pruning) -> Result<Keys> {
        self.drawers.ids_of(self.prunable_rows(pruning)?.into_iter())
    }

    pub fn prunable_rows(&self, pruning: &Pruning) -> Result<Vec<u32>> {
        let (drawers, now) = (&self.drawers, pruning.now);
        let rows = match &pruning.groups {
            Some(groups) => self.rows_in(groups)?,
            None => drawers.listed(|_| true)?,
        };
        let (table, mut scratch) = (drawers.table(Moment::now(now)), Scratch::default());
        let idle_since =
            now.saturating_sub((pruning.min_idle_days * MICROS_PER_DAY as f64).round() as i64);

        let (mut doomed, mut left) = (Vec::new(), Vec::new());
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
                    memory::push(&mut doomed, row)?;
                } else if pruning.keep.is_some() {
                    memory::push(&mut left, row)?;
                }
            }
        }
        self.add_superseded(&mut doomed);

        if let Some(keep) = pruning.keep {
            left.retain(|row| doomed.binary_search(row).is_err());
            // A hard cap also holds for drawers that a fast clock dated after `now`.
            let idle_since = if pruning.min_idle_days == 0.0 { i64::MAX } else { idle_since };
            // Drawers with no group wrap round to set 0.
            let set_of = |row: u32| drawers.group_of(row).wrapping_add(1) as usize;
            memory::ensure(8 * (left.len() + drawers.groups.count()))?;
            let (sorted, ends) = counting_sort(left.iter().map(|&row| (set_of(row), row)));
            let mut start = 0;
            for end in ends {
                for row in self.beyond_the_best(&table, &sorted[start..end], keep, &mut scratch)? {
                    if self.may_go(row, idle_since) {
                        memory::push(&mut doomed, row)?;
                    }
                }
                start = end;
            }
            doomed.sort_unstable();
            self.add_superseded(&mut doomed);
        }
        Ok(doomed)
    }

    fn may_go(&self, row: u32, idle_since: i64) -> bool {
        let drawer = self.drawers.columns.get(row as usize);
        drawer.pinned == 0 && drawer.created_at.max(drawer.last_accessed_at) <= idle_since
    }

    /// Adds to sorted rows the older facts that would come back without them.
    fn add_superseded(&self, doomed: &mut Vec<u32>) {
        let superseded = self.facts.superseded_by(doomed);
        if !superseded.is_empty() {
            doomed.extend(superseded);
            doomed.sort_unstable();
            doomed.dedup();
        }
    }

    /// Those of one set's rows that are not among its best `keep`. Superseded ones rank last, but a
    /// fact that holds until a version dated in the future is not yet history.
    fn beyond_the_best(
        &self,
        table: &Table,
        rows: &[u32],
        keep: usize,
        scratch: &mut Scratch,
    ) -> Result<Vec<u32>> {
        if rows.len() <= keep {
            return Ok(Vec::new());
        }
        let is_history = |row: u32| self.facts.is_superseded(row, table.moment.now);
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
