//! Which drawers `prune` removes.

use super::Index;
use super::counting_sort::counting_sort;
use crate::error::Result;
use crate::input::time::MICROS_PER_DAY;
use crate::input::{BLOCK, Keys, Rows};
use crate::memory;
use crate::scan::Collector;
use crate::table::{Scratch, Table, is_expired};

/// Expired drawers always go. Pinned ones go for no other reason.
pub struct Pruning {
    pub now: i64,
    /// Only within these groups.
    pub groups: Option<Keys>,
    /// Drawers that have faded this far go, if they have been idle for `min_idle_days`.
    pub at_most: Option<f32>,
    pub min_idle_days: f64,
    /// Of the rest, only each group's best so many stay.
    pub keep: Option<usize>,
}

impl Index {
    /// Their ids, in order of first insertion.
    pub fn prunable(&self, pruning: &Pruning) -> Result<Keys> {
        let (drawers, now) = (&self.drawers, pruning.now);
        let rows = pruning
            .groups
            .as_ref()
            .map_or_else(|| drawers.listed(|_| true), |groups| self.rows_in(groups))?;
        memory::ensure(if pruning.keep.is_some() { 32 } else { 12 } * rows.len())?;
        let (table, mut scratch) = (drawers.table(now), Scratch::default());
        let idle_since =
            now.saturating_sub((pruning.min_idle_days * MICROS_PER_DAY as f64).round() as i64);

        let (mut doomed, mut left) = (Vec::new(), Vec::new());
        for rows in rows.chunks(BLOCK) {
            let scored = pruning
                .at_most
                .map(|_| table.score(Rows::Listed(rows), &mut scratch))
                .transpose()?;
            for (slot, &row) in rows.iter().enumerate() {
                let drawer = drawers.columns.get(row as usize);
                let idle = drawer.pinned == 0
                    && drawer.created_at.max(drawer.last_accessed_at) <= idle_since;
                let score = scored
                    .as_ref()
                    .and_then(|scored| scored.candidate(slot))
                    .map(|row| row.score());
                if is_expired(drawer.expires_at, now)
                    || idle && score.is_some() && score <= pruning.at_most
                {
                    doomed.push(row);
                } else if pruning.keep.is_some() {
                    left.push(row);
                }
            }
        }
        if let Some(keep) = pruning.keep {
            // Drawers with no group wrap round to set 0.
            let set_of =
                |row: u32| drawers.columns.get(row as usize).group.wrapping_add(1) as usize;
            let (sorted, ends) = counting_sort(left.iter().map(|&row| (set_of(row), row)));
            for (&start, &end) in std::iter::once(&0)
                .chain(&ends)
                .zip(&ends)
                .filter(|&(start, end)| end - start > keep)
            {
                let best = best_rows(&table, &sorted[start..end], keep, &mut scratch)?;
                let goes = |&&row: &&u32| {
                    drawers.columns.get(row as usize).pinned == 0
                        && best.binary_search(&(row as usize)).is_err()
                };
                doomed.extend(sorted[start..end].iter().filter(goes));
            }
            doomed.sort_unstable();
        }
        drawers.ids_of(doomed.into_iter())
    }
}

/// The best `k` of these rows, in order of row.
fn best_rows(table: &Table, rows: &[u32], k: usize, scratch: &mut Scratch) -> Result<Vec<usize>> {
    let mut collector = Collector::new(k, f32::NEG_INFINITY);
    // Latest first, as those tend to win.
    for rows in rows.rchunks(BLOCK) {
        collector.reserve(rows.len())?;
        table.score(Rows::Listed(rows), scratch)?.offer_to(&mut collector);
    }
    let mut best = collector.positions()?;
    best.sort_unstable();
    Ok(best)
}
