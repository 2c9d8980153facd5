//! Queries. All of them score rows with the table scan's own code, and none writes.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::corner::bounds;
use super::tree::{Body, Node};
use super::{IfUnknown, Index, Keys, Result};
use crate::collector::{Candidate, Collector};
use crate::column::{BLOCK, Column, Rows};
use crate::simd::LANES;
use crate::table::{Explanation, Ranked, Relevance, Scratch, Table, is_expired};
use crate::time::MICROS_PER_DAY;

/// A scattered row costs some fifty times what a scanned one does. A search that has read one row
/// in this many gives up and scans, so that no query costs much more than a scan.
const SEARCH_BUDGET: usize = 384;
/// What any search may read, however small the index.
const LEAST_BUDGET: usize = 512;

pub struct Found {
    pub ranked: Ranked,
    pub ids: Keys,
    pub explanation: Option<Explanation>,
}

/// A node that is still to be opened, ordered by its bound.
struct Pending<'a>(Candidate, &'a Node);

impl Index {
    /// The `k` drawers with the highest effective importance, of all or of one group.
    pub fn top(&self, k: usize, now: i64, group: Option<&Keys>, explain: bool) -> Result<Found> {
        let table = self.table(now);
        let winners = match group {
            Some(group) => best_of(&table, &self.rows_in(group)?, k)?,
            None => match self.search(&table, k, table.len / SEARCH_BUDGET + LEAST_BUDGET)? {
                Some(winners) => winners,
                None => self.scan(now, k)?,
            },
        };
        found(&table, Ranked { winners, skipped: 0 }, self.ids.keys(), explain)
    }

    /// The `k` best of a search's candidates. Winners' positions are places in `ids`.
    pub fn rerank(
        &self,
        ids: &Keys,
        relevance: Option<Relevance>,
        k: usize,
        now: i64,
        unknown: IfUnknown,
        explain: bool,
    ) -> Result<Found> {
        // An unknown id selects a row with no creation time, which the scan skips and counts.
        let columns = self.store.columns.select(&self.rows_of("ids", ids, unknown)?);
        let table = Table { relevance, ..self.store.table(&columns, ids.len(), now) };
        found(&table, table.top(k, f32::NEG_INFINITY)?, ids, explain)
    }

    /// The ids of the expired drawers. With `at_most`, also of those that are unpinned, have been
    /// idle for `min_idle_days`, and have faded that far.
    pub fn prunable(&self, now: i64, at_most: Option<f32>, min_idle_days: f64) -> Result<Keys> {
        let mut scores = Vec::new();
        if at_most.is_some() {
            scores.resize(self.store.len, 0.0);
            self.table(now).fill(&mut scores)?;
        }
        let idle_since = now.saturating_sub((min_idle_days * MICROS_PER_DAY as f64).round() as i64);
        Ok(self.ids_of(self.live_rows().filter(|&row| {
            let drawer = self.store.columns.get(row as usize);
            let idle =
                drawer.pinned == 0 && drawer.created_at.max(drawer.last_accessed_at) <= idle_since;
            is_expired(drawer.expires_at, now)
                || idle && at_most.is_some_and(|most| scores[row as usize] <= most)
        })))
    }

    pub(super) fn table(&self, now: i64) -> Table<'_> {
        self.store.table(&self.store.columns, self.store.len, now)
    }

    pub(super) fn scan(&self, now: i64, k: usize) -> Result<Vec<Candidate>> {
        let table = Table { keep: self.live.as_deref().map(Column::from), ..self.table(now) };
        Ok(table.top(k, f32::NEG_INFINITY)?.winners)
    }

    /// Opens nodes best bound first, until none can win. `None` if that would exceed `budget` rows.
    pub(super) fn search(
        &self,
        table: &Table,
        k: usize,
        mut budget: usize,
    ) -> Result<Option<Vec<Candidate>>> {
        if k > budget {
            return Ok(None);
        }
        let (mut collector, mut scratch) =
            (Collector::new(k, f32::NEG_INFINITY), Scratch::default());
        let mut pending = BinaryHeap::with_capacity(8 * LANES);
        let mut next = Some(&self.tree);
        while let Some(node) = next {
            let cost = match &node.body {
                Body::Leaf(rows) => {
                    table.block(Rows::Listed(rows), &mut scratch)?.offer_to(&mut collector);
                    rows.len()
                }
                Body::Branch(children) => {
                    for children in children.chunks(LANES) {
                        let bounds = bounds(
                            children.iter().map(|child| &child.corner),
                            table.decay,
                            table.now,
                        );
                        let hopeful = |Pending(bound, child): &Pending| {
                            collector.wants(bound) && child.corner.expires_at >= table.now
                        };
                        pending.extend(
                            bounds
                                .into_iter()
                                .zip(children)
                                .map(|(bound, child)| Pending(bound, child))
                                .filter(hopeful),
                        );
                    }
                    children.len()
                }
            };
            let Some(left) = budget.checked_sub(cost) else { return Ok(None) };
            budget = left;
            next = pending
                .pop()
                .filter(|Pending(bound, _)| collector.wants(bound))
                .map(|Pending(_, node)| node);
        }
        Ok(Some(collector.finish()))
    }
}

fn best_of(table: &Table, rows: &[u32], k: usize) -> Result<Vec<Candidate>> {
    let (mut collector, mut scratch) = (Collector::new(k, f32::NEG_INFINITY), Scratch::default());
    // Latest first, as those tend to win.
    for rows in rows.rchunks(BLOCK) {
        table.block(Rows::Listed(rows), &mut scratch)?.offer_to(&mut collector);
    }
    Ok(collector.finish())
}

fn found(table: &Table, ranked: Ranked, ids: &Keys, explain: bool) -> Result<Found> {
    Ok(Found {
        ids: ids.select(ranked.winners.iter().map(Candidate::position)),
        explanation: explain.then(|| table.explain(&ranked.winners)).transpose()?,
        ranked,
    })
}

impl Ord for Pending<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl PartialOrd for Pending<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Pending<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Pending<'_> {}
