//! Queries. All of them score rows with the table scan's own code, and none writes.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use hashbrown::HashSet;

use super::corner::bounds;
use super::filter::{self, Selection};
use super::tree::{Body, Node};
use super::{Filter, IfUnknown, Index, NO_ROW, RowTest};
use crate::error::Result;
use crate::input::time::Moment;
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
    pub explanation: Option<Explanation>,
    /// Whether a search's candidates were all the drawers that there are.
    pub saw_everything: bool,
}

/// A search's candidates, to be ranked.
pub struct Rerank<'a> {
    pub ids: &'a Keys,
    pub relevance: Option<Relevance<'a>>,
    /// An id outside these groups is unknown.
    pub within: Option<&'a Keys>,
    pub unknown: IfUnknown,
    pub k: usize,
    pub moment: Moment,
    pub explain: bool,
}

/// A node that is still to be opened, ordered by its bound.
struct Pending<'a>(Candidate, &'a Node);

impl Index {
    /// The `k` selected drawers with the highest effective importance.
    pub fn top(&self, k: usize, moment: Moment, filter: &Filter, explain: bool) -> Result<Found> {
        let table = self.drawers.table(moment);
        let winners = self.best_of(&table, &self.select(filter, moment)?, k)?;
        found(&table, winners, self.drawers.ids.keys(), explain)
    }

    /// The `k` best selected rows of this index's `table`, best first.
    pub(crate) fn best_of(
        &self,
        table: &Table,
        selection: &Selection,
        k: usize,
    ) -> Result<Vec<Candidate>> {
        let share = if selection.is_everything() { SEARCH_BUDGET } else { FILTERED_SEARCH_BUDGET };
        match search(table, selection, k, self.drawers.rows / share + LEAST_BUDGET)? {
            Some(winners) => Ok(winners),
            None => self.scan(table.moment, selection, k),
        }
    }

    /// The `k` best drawers among a search's candidates, each once and at its best score. Winners'
    /// positions are places in `ids`. Rows that fail `is_ranked` are left out, but are not unknown.
    pub fn rerank(&self, rerank: &Rerank, is_ranked: Option<RowTest>) -> Result<Found> {
        let Rerank { ids, within, unknown, k, moment, explain, .. } = *rerank;
        let rows = self.drawers.rows_of("ids", ids, within, unknown)?;
        // An unknown id selects a row with no creation time, which the scan skips and counts.
        let columns = self.drawers.columns.select(&rows)?;
        let marks = |test: RowTest| {
            memory::collect(rows.iter().map(|&row| u8::from(row == NO_ROW || test(row))))
        };
        let keep = is_ranked.map(marks).transpose()?;
        let table = || {
            let mut table = self.drawers.table_of(&columns, rows.len(), moment);
            table.fields.relevance = rerank.relevance.clone();
            table.fields.keep = keep.as_deref().map(Column::U8);
            table
        };
        let distinct = |mut winners: Vec<Candidate>| -> Result<_> {
            let mut seen = HashSet::new();
            seen.try_reserve(winners.len())?;
            winners.retain(|winner| seen.insert(rows[winner.position()]));
            Ok(winners)
        };
        let first = table();
        let best = first.top(k)?;
        let count = best.len();
        let mut winners = distinct(best)?;
        if winners.len() < count {
            winners = distinct(table().top(usize::MAX)?)?;
            winners.truncate(k);
        }
        let saw_everything = self.are_all(&rows, within)?;
        Ok(Found { saw_everything, ..found(&first, winners, ids, explain)? })
    }

    /// Whether these rows, which are all `within` the groups or unknown, leave none of them out.
    fn are_all(&self, rows: &[u32], within: Option<&Keys>) -> Result<bool> {
        let size = match within {
            // Part of the way through a write, the trees do not have every drawer.
            Some(_) if !self.forest.unindexed.is_empty() => return Ok(false),
            Some(groups) => {
                let codes = filter::codes("group", groups, &self.drawers.groups)?;
                let trees = codes.iter().filter_map(|&code| self.forest.groups.get(code as usize));
                trees.map(|tree| tree.len).sum()
            }
            None => self.len(),
        };
        let known = || super::distinct_rows(rows).into_iter().filter(|&row| row != NO_ROW).count();
        Ok(rows.len() >= size && known() == size)
    }

    pub(super) fn scan(
        &self,
        moment: Moment,
        selection: &Selection,
        k: usize,
    ) -> Result<Vec<Candidate>> {
        let drawers = &self.drawers;
        let mut marks = Vec::new();
        if !selection.is_everything() {
            marks = memory::zeroed(drawers.rows)?;
            driver::fill(&mut marks, BLOCK, |(), rows, marks| {
                for (mark, row) in marks.iter_mut().zip(rows.start as u32..) {
                    *mark = u8::from(drawers.is_live(row) & selection.holds(row, false));
                }
                Ok(())
            })?;
        }
        let mut table = drawers.table(moment);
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
    if k.min(selection.trees.iter().map(|tree| tree.len).sum()) + selection.unindexed.len() > budget
    {
        return Ok(None);
    }
    let mut collector = Collector::new(k, f32::NEG_INFINITY);
    let mut scratch = Scratch::default();
    let mut pending = BinaryHeap::new();
    let mut selected = Vec::new();
    for rows in selection.unindexed.chunks(BLOCK) {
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
        table.moment.now,
        selection.latest_origin,
    );
    let hopeful = |Pending(bound, node): &Pending| {
        collector.wants(bound)
            && node.corner.expires_at >= table.moment.now
            && selection.may_hold(&node.corner)
    };
    pending.try_reserve(4 * LANES)?;
    let all = bounds.iter().zip(nodes).map(|(&bound, node)| Pending(bound, node));
    all.filter(hopeful).for_each(|node| pending.push(node));
    Ok(())
}

fn found(table: &Table, winners: Vec<Candidate>, ids: &Keys, explain: bool) -> Result<Found> {
    let rows = winners.iter().map(Candidate::position);
    Ok(Found {
        ids: ids.try_select(rows.clone())?,
        skipped: table.skipped(),
        saw_everything: false,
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
