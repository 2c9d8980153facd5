//! The index's trees: one of all drawers, one for each group and one for each domain.

use super::bulk_load::{load_labelled, load_whole, sorted_rows};
use super::columns::NO_LABEL;
use super::corner::Corner;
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
    /// The rows that are in no tree, part of the way through a large write.
    pub unindexed: Vec<u32>,
}

impl Forest {
    /// The most that the trees' nodes grow by for one more row.
    pub const MOST_BYTES_PER_INSERT: usize = 256;

    /// Roughly the most memory that [`build`](Self::build) takes.
    pub fn peak_bytes(rows: usize, labels: usize) -> usize {
        44 * rows + 400 * labels
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        let trees = self.groups.iter().chain(&self.domains).chain([&self.all]);
        trees.map(|tree| size_of::<Tree>() + 8 * tree.len).sum()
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
            unindexed: Vec::new(),
        }
    }

    /// Puts a row into the trees that its values choose.
    pub fn insert(&mut self, row: u32, drawers: &Drawers) {
        self.for_each_tree(row, drawers, Tree::insert);
    }

    /// Takes a row out of its trees, before its values change.
    pub fn remove(&mut self, row: u32, drawers: &Drawers) {
        self.for_each_tree(row, drawers, Tree::remove);
    }

    #[inline]
    fn for_each_tree(
        &mut self,
        row: u32,
        drawers: &Drawers,
        change: fn(&mut Tree, Corner, usize, &Drawers),
    ) {
        let values = drawers.columns.get(row as usize);
        let corner = drawers.corner_of(row, &values);
        change(&mut self.all, corner, LEAF, drawers);
        for (trees, code) in [(&mut self.groups, values.group), (&mut self.domains, values.domain)]
        {
            if code != NO_LABEL {
                trees.resize_with(trees.len().max(code as usize + 1), Tree::default);
                change(&mut trees[code as usize], corner, LABEL_LEAF, drawers);
            }
        }
    }
}
