//! A B+ tree of rows in order of [`Place`], in which every node knows its [`Corner`].

use std::mem;

use super::corner::{Corner, Place};
use super::runs::in_runs;
use super::store::Store;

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
        let leaf = |(first, corner, rows)| Self { first, corner, body: Body::Leaf(rows) };
        let mut level = Vec::from_iter(in_runs(LEAF, rows, store).map(leaf));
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
