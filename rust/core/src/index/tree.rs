//! A B+ tree of rows in order of [`Place`], in which every node knows its [`Corner`].

use std::mem;

use hashbrown::HashMap;

use super::corner::{Corner, Place};
use super::deal::deal;
use super::store::Store;
use crate::threads;

/// The sizes that nodes are built at. One splits above twice that and merges below a quarter.
const LEAF: usize = 32;
const BRANCH: usize = 16;

pub(super) struct Node {
    /// At or before every place in this node, and after every place to its left.
    first: Place,
    pub corner: Corner,
    pub body: Body,
}

pub(super) enum Body {
    /// In no order.
    Leaf(Vec<u32>),
    Branch(Vec<Node>),
}

impl Default for Node {
    fn default() -> Self {
        Self { first: Place::default(), corner: Corner::EMPTY, body: Body::Leaf(Vec::new()) }
    }
}

#[inline(always)]
fn place(row: u32, store: &Store) -> Place {
    store.corner(row).place(store.config.decay)
}

impl Node {
    /// A tree of these rows.
    pub fn build(rows: impl Iterator<Item = u32> + Clone, store: &Store) -> Self {
        let sorted = sort_by_place(rows, store);
        let leaves =
            threads::map(sorted.len(), sorted.chunks(64 * LEAF), |run| Self::leaves(run, store));
        let mut level: Vec<_> = leaves.flatten().collect();
        while level.len() > 1 {
            let (parents, mut nodes) = (level.len().div_ceil(BRANCH), level.into_iter());
            level = (0..parents)
                .map(|_| Self::branch(nodes.by_ref().take(BRANCH).collect(), store))
                .collect();
        }
        level.pop().unwrap_or_default()
    }

    /// Adds a row that the store already holds to the tree whose root this is.
    pub fn insert(&mut self, corner: Corner, store: &Store) {
        self.insert_at(corner.place(store.config.decay), corner, store);
        if let Some(right) = self.split_if_full(store) {
            *self = Self::branch(vec![mem::take(self), right], store);
        }
    }

    /// Takes out a row, given the corner it was inserted with.
    pub fn remove(&mut self, corner: Corner, store: &Store) {
        self.remove_at(corner.place(store.config.decay), store);
        while let Body::Branch(children) = &mut self.body
            && children.len() == 1
        {
            *self = children.remove(0);
        }
    }

    fn leaves(sorted: &[u64], store: &Store) -> Vec<Self> {
        let rows: Vec<_> = sorted.iter().map(|&entry| entry as u32).collect();
        // Copying a column of many rows at a time lets their cache misses overlap.
        let near = store.columns.select(&rows);
        let corner = |at: usize| store.corner_of(rows[at], &near.get(at));
        let leaf = |(leaf, start): (&[u32], usize)| Self {
            first: corner(start).place(store.config.decay),
            corner: (start..start + leaf.len()).map(corner).fold(Corner::EMPTY, Corner::join),
            body: Body::Leaf(leaf.to_vec()),
        };
        rows.chunks(LEAF).zip((0..).step_by(LEAF)).map(leaf).collect()
    }

    fn branch(children: Vec<Self>, store: &Store) -> Self {
        Self::new(children[0].first, Body::Branch(children), store)
    }

    fn new(first: Place, body: Body, store: &Store) -> Self {
        Self { first, corner: body.corner(store), body }
    }

    fn insert_at(&mut self, place: Place, corner: Corner, store: &Store) {
        self.first = self.first.min(place);
        self.corner = self.corner.join(corner);
        match &mut self.body {
            Body::Leaf(rows) => rows.push(place.row),
            Body::Branch(children) => {
                let at = child_for(children, place);
                children[at].insert_at(place, corner, store);
                split_child(children, at, store);
            }
        }
    }

    fn remove_at(&mut self, place: Place, store: &Store) {
        match &mut self.body {
            Body::Leaf(rows) => rows.retain(|&row| row != place.row),
            Body::Branch(children) => {
                let at = child_for(children, place);
                children[at].remove_at(place, store);
                let (len, built_at) = children[at].body.size();
                if len < built_at / 4 && children.len() > 1 {
                    let left = at.saturating_sub(1);
                    let right = children.remove(left + 1);
                    children[left].absorb(right);
                    split_child(children, left, store);
                }
            }
        }
        self.corner = self.body.corner(store);
    }

    /// Gives up the later half of a node that has grown too large.
    fn split_if_full(&mut self, store: &Store) -> Option<Self> {
        let (len, built_at) = self.body.size();
        if len <= 2 * built_at {
            return None;
        }
        let right = match &mut self.body {
            Body::Leaf(rows) => {
                rows.sort_by_cached_key(|&row| place(row, store));
                let later = rows.split_off(len / 2);
                rows.shrink_to_fit();
                Self::new(place(later[0], store), Body::Leaf(later), store)
            }
            Body::Branch(children) => Self::branch(children.split_off(len / 2), store),
        };
        self.corner = self.body.corner(store);
        Some(right)
    }

    fn absorb(&mut self, right: Self) {
        self.corner = self.corner.join(right.corner);
        match (&mut self.body, right.body) {
            (Body::Leaf(rows), Body::Leaf(more)) => rows.extend(more),
            (Body::Branch(children), Body::Branch(more)) => children.extend(more),
            _ => unreachable!("all leaves are at one depth"),
        }
    }
}

impl Body {
    /// The number of entries, and the number that such a node is built with.
    fn size(&self) -> (usize, usize) {
        match self {
            Self::Leaf(rows) => (rows.len(), LEAF),
            Self::Branch(children) => (children.len(), BRANCH),
        }
    }

    fn corner(&self, store: &Store) -> Corner {
        match self {
            Self::Leaf(rows) => {
                rows.iter().map(|&row| store.corner(row)).fold(Corner::EMPTY, Corner::join)
            }
            Self::Branch(children) => {
                children.iter().map(|child| child.corner).fold(Corner::EMPTY, Corner::join)
            }
        }
    }
}

fn child_for(children: &[Node], place: Place) -> usize {
    children.partition_point(|child| child.first <= place).saturating_sub(1)
}

fn split_child(children: &mut Vec<Node>, at: usize, store: &Store) {
    if let Some(right) = children[at].split_if_full(store) {
        children.insert(at + 1, right);
    }
}

/// Each row in the low half of a `u64`, in order of place.
///
/// Rows are dealt into their cells first, so that each sort is small enough for the cache.
fn sort_by_place(rows: impl Iterator<Item = u32> + Clone, store: &Store) -> Vec<u64> {
    let (mut cells, mut piles) = (HashMap::new(), Vec::with_capacity(store.len));
    for row in rows.clone() {
        let fresh = cells.len() as u32;
        piles.push(*cells.entry(place(row, store).cell).or_insert(fresh));
    }
    let mut in_order: Vec<_> = cells.into_iter().collect();
    in_order.sort_unstable();
    let mut ranks = vec![0; in_order.len()];
    in_order.iter().enumerate().for_each(|(rank, &(_, pile))| ranks[pile as usize] = rank);

    let entry = |row| u64::from(store.corner(row).tick()) << 32 | u64::from(row);
    let (mut sorted, ends) =
        deal(piles.iter().zip(rows).map(|(&pile, row)| (ranks[pile as usize], entry(row))));
    let (len, mut rest) = (sorted.len(), &mut sorted[..]);
    let cells = ends.iter().filter_map(|&end| rest.split_off_mut(..rest.len() - (len - end)));
    threads::map(len, cells, <[u64]>::sort_unstable).for_each(drop);
    sorted
}
