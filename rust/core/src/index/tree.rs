//! A B+ tree of rows in order of [`SortKey`], in which every node knows its [`Corner`].

use std::mem;

use super::corner::{Corner, SortKey};
use super::drawers::Drawers;

/// The children that a branch is built with. Any node splits above twice the size that it is built
/// at, and merges below a quarter.
const BRANCH: usize = 16;

#[derive(Default)]
pub(super) struct Tree {
    pub root: Node,
    pub len: usize,
}

pub(super) struct Node {
    /// At or before every key in this node, and after every key to its left.
    first: SortKey,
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
        Self::leaf(SortKey::default(), Corner::EMPTY, Vec::new())
    }
}

#[inline(always)]
pub(super) fn sort_key(row: u32, drawers: &Drawers) -> SortKey {
    drawers.corner(row).sort_key(drawers.config.rules.decay)
}

impl Tree {
    /// A tree over leaves that are in order.
    pub fn of_leaves(mut level: Vec<Node>, len: usize) -> Self {
        while level.len() > 1 {
            let parents = level.len().div_ceil(BRANCH);
            let mut nodes = level.into_iter();
            level =
                (0..parents).map(|_| Node::branch(nodes.by_ref().take(BRANCH).collect())).collect();
        }
        Self { root: level.pop().unwrap_or_default(), len }
    }

    /// Adds a row that `drawers` already holds. `leaf` is the size that leaves are built at.
    pub fn insert(&mut self, corner: Corner, leaf: usize, drawers: &Drawers) {
        self.root.insert(corner.sort_key(drawers.config.rules.decay), corner, leaf, drawers);
        if let Some(right) = self.root.split_if_full(leaf, drawers) {
            self.root = Node::branch(vec![mem::take(&mut self.root), right]);
        }
        self.len += 1;
    }

    /// Takes out a row, given the corner that it was inserted with.
    pub fn remove(&mut self, corner: Corner, leaf: usize, drawers: &Drawers) {
        self.root.remove(corner.sort_key(drawers.config.rules.decay), corner, leaf, drawers);
        while let Body::Branch(children) = &mut self.root.body
            && children.len() == 1
        {
            self.root = children.remove(0);
        }
        self.len -= 1;
    }
}

impl Node {
    pub fn leaf(first: SortKey, corner: Corner, rows: Vec<u32>) -> Self {
        Self { first, corner, body: Body::Leaf(rows) }
    }

    fn branch(children: Vec<Self>) -> Self {
        let corner = children.iter().map(|child| child.corner).fold(Corner::EMPTY, Corner::join);
        Self { first: children[0].first, corner, body: Body::Branch(children) }
    }

    pub fn list_rows(&self, listed: &mut Vec<u32>) {
        match &self.body {
            Body::Leaf(rows) => listed.extend(rows),
            Body::Branch(children) => children.iter().for_each(|child| child.list_rows(listed)),
        }
    }

    fn insert(&mut self, key: SortKey, corner: Corner, leaf: usize, drawers: &Drawers) {
        self.first = self.first.min(key);
        self.corner = self.corner.join(corner);
        match &mut self.body {
            Body::Leaf(rows) => {
                // Doubling would waste up to half of all leaves' memory.
                rows.reserve_exact(if rows.len() == rows.capacity() { 8 } else { 0 });
                rows.push(key.row);
            }
            Body::Branch(children) => {
                let at = child_for(children, key);
                children[at].insert(key, corner, leaf, drawers);
                split_child(children, at, leaf, drawers);
            }
        }
    }

    fn remove(&mut self, key: SortKey, corner: Corner, leaf: usize, drawers: &Drawers) {
        match &mut self.body {
            Body::Leaf(rows) => rows.retain(|&row| row != key.row),
            Body::Branch(children) => {
                let at = child_for(children, key);
                let before = children[at].corner;
                children[at].remove(key, corner, leaf, drawers);
                let unchanged = children[at].corner == before;
                let (len, built_at) = children[at].body.size(leaf);
                if len < built_at / 4 && children.len() > 1 {
                    let left = at.saturating_sub(1);
                    let right = children.remove(left + 1);
                    children[left].absorb(right);
                    split_child(children, left, leaf, drawers);
                }
                if unchanged {
                    return;
                }
            }
        }
        self.shrink_corner(corner, drawers);
    }

    /// Brings the corner up to date once `gone` has left. Each row that is read misses the cache, so
    /// this stops as soon as the rest are seen to reach as far as `gone` did.
    fn shrink_corner(&mut self, gone: Corner, drawers: &Drawers) {
        let left = self.corner.without(gone);
        let join = |rest: Corner, next| Some(rest.join(next)).filter(|&rest| rest != self.corner);
        let shrunk = match &self.body {
            Body::Leaf(rows) => rows.iter().map(|&row| drawers.corner(row)).try_fold(left, join),
            Body::Branch(children) => {
                children.iter().map(|child| child.corner).try_fold(left, join)
            }
        };
        self.corner = shrunk.unwrap_or(self.corner);
    }

    /// Gives up the later half of a node that has grown too large.
    fn split_if_full(&mut self, leaf: usize, drawers: &Drawers) -> Option<Self> {
        let (len, built_at) = self.body.size(leaf);
        if len <= 2 * built_at {
            return None;
        }
        let corner_of = |rows: &[u32]| {
            rows.iter().map(|&row| drawers.corner(row)).fold(Corner::EMPTY, Corner::join)
        };
        Some(match &mut self.body {
            Body::Leaf(rows) => {
                rows.sort_by_cached_key(|&row| sort_key(row, drawers));
                let later = rows.split_off(len / 2);
                rows.shrink_to_fit();
                self.corner = corner_of(rows);
                Self::leaf(sort_key(later[0], drawers), corner_of(&later), later)
            }
            Body::Branch(children) => {
                let right = Self::branch(children.split_off(len / 2));
                *self = Self { first: self.first, ..Self::branch(mem::take(children)) };
                right
            }
        })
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
    fn size(&self, leaf: usize) -> (usize, usize) {
        match self {
            Self::Leaf(rows) => (rows.len(), leaf),
            Self::Branch(children) => (children.len(), BRANCH),
        }
    }
}

fn child_for(children: &[Node], key: SortKey) -> usize {
    children.partition_point(|child| child.first <= key).saturating_sub(1)
}

fn split_child(children: &mut Vec<Node>, at: usize, leaf: usize, drawers: &Drawers) {
    if let Some(right) = children[at].split_if_full(leaf, drawers) {
        children.insert(at + 1, right);
    }
}
