//! Queries. All of them score rows with the table scan's own code, and none writes.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::corner::bounds;
use super::filter::Selection;
use super::tree::{Body, Node};
use super::{Filter, IfUnknown, Index, NO_LABEL, NO_ROW};
use crate::error::Result;
use crate::input::{BLOCK, Column, Keys, Rows};
use crate::memory;
use crate::scan::{Candidate, Collector, driver};
use crate::simd::LANES;
use crate::table::{Explanation, Relevance, Scratch, Table};

/// A scattered row costs some fifty times what a scanned one does. A search that has read one row
/// in this many gives up and scans, so that no query costs much more than a scan.
const SEARCH_BUDGET: usize = 384;
/// A scan under a filter must first mark its rows, so giving up pays later.
const FILTERED_SEARCH_BUDGET: usize = 48;
/// What any search may read, however small the index.
const LEAST_BUDGET: usize = 512;

pub struct Found {
    pub winners: Vec<Candidate>,
    pub ids: Keys,
    pub skipped: usize,
    pub has_negative_distances: bool,
    pub explanation: Option<Explanation>,
}

/// A node that is still to be opened, ordered by its bound.
struct Pending<'a>(Candidate, &'a Node);

impl Index {
    /// The `k` selected drawers with the highest effective importance.
    pub fn top(&self, k: usize, now: i64, filter: &Filter, explain: bool) -> Result<Found> {
        let (table, selection) = (self.drawers.table(now), self.select(filter)?);
        let share = if selection.is_everything() { SEARCH_BUDGET } else { FILTERED_SEARCH_BUDGET };
        let winners = match search(&table, &selection, k, self.drawers.rows / share + LEAST_BUDGET)?
        {
            Some(winners) => winners,
            None => self.scan(now, &selection, k)?,
        };
        found(&table, winners, self.drawers.ids.keys(), explain)
    }

    pub fn has_groups(&self) -> bool {
        let is_grouped = |&row: &u32| self.drawers.columns.get(row as usize).group != NO_LABEL;
        self.forest.groups.iter().any(|tree| tree.len > 0)
            || self.forest.loose.iter().any(is_grouped)
    }

    /// The rows of a search's candidates. One that the filter leaves out is unknown.
    pub fn candidates(&self, ids: &Keys, filter: &Filter, unknown: IfUnknown) -> Result<Vec<u32>> {
        let (mut rows, selection) =
            (self.drawers.rows_of("ids", ids, IfUnknown::Skip)?, self.select(filter)?);
        if !selection.is_everything() {
            rows.iter_mut()
                .filter(|row| **row != NO_ROW && !selection.holds(**row, false))
                .for_each(|row| *row = NO_ROW);
        }
        unknown.check(ids, &rows).map(|()| rows)
    }

    /// The `k` best of those [`candidates`](Self::candidates). Winners' positions are places in `ids`.
    pub fn rerank(
        &self,
        ids: &Keys,
        rows: &[u32],
        relevance: Option<Relevance>,
        k: usize,
        now: i64,
        explain: bool,
    ) -> Result<Found> {
        memory::ensure(rows.len() * self.drawers.columns.bytes_per_row())?;
        // An unknown id selects a row with no creation time, which the scan skips and counts.
        let columns = self.drawers.columns.select(rows);
        let mut table = self.drawers.table_of(&columns, rows.len(), now);
        table.fields.relevance = relevance;
        found(&table, table.top(k)?, ids, explain)
    }

    pub(super) fn scan(&self, now: i64, selection: &Selection, k: usize) -> Result<Vec<Candidate>> {
        let (drawers, mut marks) = (&self.drawers, Vec::new());
        if !selection.is_everything() {
            marks = memory::zeroed(drawers.rows)?;
            driver::fill(&mut marks, BLOCK, |(), rows, marks| {
                for (mark, row) in marks.iter_mut().zip(rows.start as u32..) {
                    *mark = u8::from(drawers.is_live(row) & selection.holds(row, false));
                }
                Ok(())
            })?;
        }
        let mut table = drawers.table(now);
        table.fields.keep =
            if marks.is_empty() { drawers.live.as_deref() } else { Some(&marks[..]) }
                .map(Column::U8);
        table.top(k)
    }
}

/// Best-first branch and bound: opens the node with the highest bound, until none can beat the k-th
/// best. `None` if that would read more than `budget` rows.
pub(super) fn search(
    table: &Table,
    selection: &Selection,
    k: usize,
    mut budget: usize,
) -> Result<Option<Vec<Candidate>>> {
    if k.min(selection.trees.iter().map(|tree| tree.len).sum()) + selection.loose.len() > budget {
        return Ok(None);
    }
    let (mut collector, mut scratch) = (Collector::new(k, f32::NEG_INFINITY), Scratch::default());
    let (mut pending, mut selected) = (BinaryHeap::new(), Vec::new());
    for rows in selection.loose.chunks(BLOCK) {
        let rows = Vec::from_iter(rows.iter().copied().filter(|&row| selection.holds(row, false)));
        collector.reserve(rows.len())?;
        table.score(Rows::Listed(&rows), &mut scratch)?.offer_to(&mut collector);
    }
    let mut next = None;
    match selection.trees[..] {
        [tree] => next = Some(&tree.root),
        ref trees => {
            let roots = Vec::from_iter(trees.iter().map(|tree| &tree.root));
            roots.chunks(LANES).try_for_each(|roots| {
                queue(roots.iter().copied(), table, selection, &collector, &mut pending)
            })?;
        }
    }
    while let Some(node) = next.take().or_else(|| {
        pending
            .pop()
            .filter(|Pending(bound, _)| collector.wants(bound))
            .map(|Pending(_, node)| node)
    }) {
        let cost = match &node.body {
            Body::Leaf(all) => {
                let mut rows = all;
                if !selection.is_whole_trees() {
                    selected.clear();
                    selected.extend(all.iter().filter(|&&row| selection.holds(row, true)));
                    rows = &selected;
                }
                if !rows.is_empty() {
                    collector.reserve(rows.len())?;
                    table.score(Rows::Listed(rows), &mut scratch)?.offer_to(&mut collector);
                }
                all.len()
            }
            Body::Branch(children) => {
                children.chunks(LANES).try_for_each(|nodes| {
                    queue(nodes.iter(), table, selection, &collector, &mut pending)
                })?;
                children.len()
            }
        };
        let Some(left) = budget.checked_sub(cost) else { return Ok(None) };
        budget = left;
    }
    Ok(Some(collector.finish()))
}

/// Queues those of up to [`LANES`] nodes that may hold a winner.
#[inline]
fn queue<'a>(
    nodes: impl Iterator<Item = &'a Node> + Clone,
    table: &Table,
    selection: &Selection,
    collector: &Collector,
    pending: &mut BinaryHeap<Pending<'a>>,
) -> Result<()> {
    let bounds = bounds(
        nodes.clone().map(|node| &node.corner),
        table.rules.decay,
        table.now,
        selection.latest_origin,
    );
    let hopeful = |Pending(bound, node): &Pending| {
        collector.wants(bound)
            && node.corner.expires_at >= table.now
            && selection.may_hold(&node.corner)
    };
    pending.try_reserve(4 * LANES)?;
    let all = bounds.iter().zip(nodes).map(|(&bound, node)| Pending(bound, node));
    all.filter(hopeful).for_each(|node| pending.push(node));
    Ok(())
}

fn found(table: &Table, winners: Vec<Candidate>, ids: &Keys, explain: bool) -> Result<Found> {
    memory::ensure(2 * winners.len() * ids.bytes().div_ceil(ids.len().max(1)))?;
    let rows = winners.iter().map(Candidate::position);
    Ok(Found {
        ids: ids.select(rows.clone()),
        skipped: table.skipped(),
        has_negative_distances: table.has_negative_distances(),
        explanation: explain.then(|| table.explain(rows)).transpose()?,
        winners,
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
