//! Builds trees bottom-up: sort all rows once, then cut them into leaves.

use hashbrown::HashMap;

use super::columns::NO_LABEL;
use super::corner::{Corner, SortKey, coarse_time};
use super::counting_sort::{counting_sort, sort_by_high_half};
use super::drawers::Drawers;
use super::tree::{Node, Tree, sort_key};
use crate::scan::threads;
use crate::simd::prefetch_item;

/// How many rows ahead a random access is asked for.
const AHEAD: usize = 16;
/// The leaf of a row that is in none.
const NO_LEAF: u32 = u32::MAX;
/// The rows that a thread takes at a time.
const TASK: usize = 1 << 16;

/// The live rows in order of [`SortKey`].
///
/// A counting sort puts rows in their buckets first, so that each sort by time fits the cache.
pub(super) fn sorted_rows(drawers: &Drawers) -> Vec<u32> {
    let mut places = vec![0; drawers.rows];
    threads::for_each(
        drawers.rows,
        places.chunks_mut(TASK).zip((0..).step_by(TASK)),
        |(buckets, start)| {
            buckets
                .iter_mut()
                .zip(start..)
                .for_each(|(bucket, row)| *bucket = sort_key(row, drawers).bucket);
        },
    );
    let mut place_of = HashMap::new();
    for bucket in &mut places {
        let fresh = place_of.len() as u32;
        *bucket = *place_of.entry(*bucket).or_insert(fresh);
    }
    let mut buckets = Vec::from_iter(place_of);
    buckets.sort_unstable();
    let mut ranks = vec![0; buckets.len()];
    buckets.iter().enumerate().for_each(|(rank, &(_, place))| ranks[place as usize] = rank);

    let (mut sorted, ends) = counting_sort(drawers.live_rows().map(
        #[inline(always)]
        |row| {
            let entry = u64::from(coarse_time(drawers.corner(row).origin)) << 32 | u64::from(row);
            (ranks[places[row as usize] as usize], entry)
        },
    ));
    let len = sorted.len();
    let mut rest = &mut sorted[..];
    let unsorted = ends.iter().filter_map(|&end| rest.split_off_mut(..rest.len() - (len - end)));
    threads::for_each(len, unsorted, sort_by_high_half);
    places.clear();
    places.extend(sorted.iter().map(|&entry| entry as u32));
    places
}

/// One tree of all these sorted rows.
pub(super) fn load_whole(sorted: &[u32], leaf: usize, drawers: &Drawers) -> Tree {
    load(sorted, &[sorted.len()], leaf, drawers).pop().unwrap_or_default()
}

/// A tree for each label, given every row's code.
pub(super) fn load_labelled(
    sorted: &[u32],
    codes: &[u32],
    leaf: usize,
    drawers: &Drawers,
) -> Vec<Tree> {
    let mut labels = vec![0; sorted.len()];
    threads::for_each(
        sorted.len(),
        labels.chunks_mut(TASK).zip(sorted.chunks(TASK)),
        |(labels, rows)| {
            labels.iter_mut().zip(rows).for_each(|(label, &row)| *label = codes[row as usize]);
        },
    );
    let labelled = labels.iter().zip(sorted).filter(|&(&code, _)| code != NO_LABEL);
    let (rows, ends) = counting_sort(labelled.map(|(&code, &row)| (code as usize, row)));
    drop(labels);
    load(&rows, &ends, leaf, drawers)
}

/// A tree for each of the sorted stretches of `rows` that stop at `ends`.
fn load(rows: &[u32], ends: &[usize], leaf: usize, drawers: &Drawers) -> Vec<Tree> {
    let stretches =
        std::iter::once(&0).chain(ends).zip(ends).map(|(&start, &end)| &rows[start..end]);
    // A tree that could be one leaf is one.
    let leaves_of = |len: usize| if len <= 2 * leaf { 2 * leaf } else { leaf };
    let (mut leaf_of, mut leaves) = (vec![NO_LEAF; drawers.rows], 0);
    for rows in stretches.clone().flat_map(|rows| rows.chunks(leaves_of(rows.len()))) {
        rows.iter().for_each(|&row| leaf_of[row as usize] = leaves as u32);
        leaves += 1;
    }
    let (early, late) = leaf_of.split_at(drawers.rows / 2);
    let (early, late) = threads::join(
        drawers.rows,
        || corners(leaves, 0, early, drawers),
        || corners(leaves, early.len() as u32, late, drawers),
    );
    drop(leaf_of);
    let mut corners = early.into_iter().zip(late).map(|(early, late)| early.join(late));
    let tree = |rows: &[u32]| {
        let leaves = rows.chunks(leaves_of(rows.len())).zip(&mut corners).enumerate().map(
            |(at, (rows, corner))| {
                let first = if at == 0 { SortKey::default() } else { sort_key(rows[0], drawers) };
                Node::leaf(first, corner, rows.to_vec())
            },
        );
        Tree::of_leaves(leaves.collect(), rows.len())
    };
    stretches.map(tree).collect()
}

/// Each leaf's corner over the rows from `first` on, whose leaves are `leaf_of`.
///
/// Taking a row to its leaf misses the cache once. Fetching it would miss in every column.
fn corners(leaves: usize, first: u32, leaf_of: &[u32], drawers: &Drawers) -> Vec<Corner> {
    let mut corners = vec![Corner::EMPTY; leaves];
    for (at, &leaf) in leaf_of.iter().enumerate() {
        if let Some(&soon) = leaf_of.get(at + AHEAD) {
            prefetch_item(corners.as_ptr().wrapping_add(soon as usize));
        }
        if leaf != NO_LEAF {
            corners[leaf as usize] = corners[leaf as usize].join(drawers.corner(first + at as u32));
        }
    }
    corners
}
