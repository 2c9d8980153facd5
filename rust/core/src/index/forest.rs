//! The index's trees: one of all drawers, one for each group and one for each domain.

use super::bulk_load::{load_labelled, load_whole, sorted_rows};
use super::columns::{NO_LABEL, Row};
use super::drawers::Drawers;
use super::tree::Tree;

/// The rows that a leaf is built with. A label's tree has fewer rows to tell apart, and most labels
/// then fit in a single leaf.
const LEAF: usize = 32;
const LABEL_LEAF: usize = 64;

#[derive(Default)]
pub(super) struct Forest {
    pub all: Tree,
    /// By code.
    pub groups: Vec<Tree>,
    pub domains: Vec<Tree>,
}

impl Forest {
    /// Roughly the most memory that [`build`](Self::build) takes.
    pub fn peak_bytes(rows: usize, labels: usize) -> usize {
        44 * rows + 400 * labels
    }

    pub fn build(drawers: &Drawers) -> Self {
        let sorted = sorted_rows(drawers);
        let labelled = |codes: &Option<Vec<u32>>| {
            codes
                .as_ref()
                .map_or(Vec::new(), |codes| load_labelled(&sorted, codes, LABEL_LEAF, drawers))
        };
        Self {
            all: load_whole(&sorted, LEAF, drawers),
            groups: labelled(&drawers.columns.group),
            domains: labelled(&drawers.columns.domain),
        }
    }

    /// Moves a row between the trees as `change` turns its values from `old` into `new`.
    pub fn update(
        &mut self,
        drawers: &mut Drawers,
        row: u32,
        [old, new]: [Option<Row>; 2],
        change: impl FnOnce(&mut Drawers),
    ) {
        let [before, after] =
            [old, new].map(|values| values.map(|values| drawers.corner_of(row, &values)));
        let labels =
            |label: fn(Row) -> u32| [old, new].map(|values| values.map_or(NO_LABEL, label));
        let kinds = [
            (&mut self.groups, labels(|row| row.group)),
            (&mut self.domains, labels(|row| row.domain)),
        ];
        let mut kinds = kinds.map(|(trees, [from, to])| {
            (before != after || from != to).then_some((trees, from, to))
        });

        if let Some(corner) = before {
            if before != after {
                self.all.remove(corner, LEAF, drawers);
            }
            for (trees, from, _) in
                kinds.iter_mut().flatten().filter(|(_, from, _)| *from != NO_LABEL)
            {
                trees[*from as usize].remove(corner, LABEL_LEAF, drawers);
            }
        }
        change(drawers);
        if let Some(corner) = after {
            if before != after {
                self.all.insert(corner, LEAF, drawers);
            }
            for (trees, _, to) in kinds.into_iter().flatten().filter(|(.., to)| *to != NO_LABEL) {
                trees.resize_with(trees.len().max(to as usize + 1), Tree::default);
                trees[to as usize].insert(corner, LABEL_LEAF, drawers);
            }
        }
    }
}
