//! Sorts many rows by [`Place`] and cuts them into the runs that become a new tree's leaves.

use hashbrown::HashMap;

use super::corner::{Corner, Place};
use super::deal::{deal, sort_by_high_half};
use super::store::Store;
use crate::simd::prefetch_at;
use crate::threads;

/// How many rows ahead a run's corner is asked for.
const AHEAD: usize = 16;
/// The run of a row that is left out.
const NO_RUN: u32 = u32::MAX;

/// The first place, the corner and the rows of each run of `len` rows, in order.
#[inline]
pub(super) fn in_runs(
    len: usize,
    rows: impl Iterator<Item = u32> + Clone,
    store: &Store,
) -> impl Iterator<Item = (Place, Corner, Vec<u32>)> {
    let mut run_of = vec![NO_RUN; store.len];
    let (sorted, cells) = sort(rows, store, &mut run_of);
    for (entries, run) in sorted.chunks(len).zip(0..) {
        entries.iter().for_each(|&entry| run_of[entry as u32 as usize] = run);
    }
    let (runs, (early, late)) = (sorted.len().div_ceil(len), run_of.split_at(store.len / 2));
    let (early, late) = threads::join(
        store.len,
        || corners(runs, 0, early, store),
        || corners(runs, early.len() as u32, late, store),
    );
    let corners = early.into_iter().zip(late).map(|(early, late)| early.join(late));
    corners.zip((0..).step_by(len)).map(move |(corner, start)| {
        let entries = &sorted[start..sorted.len().min(start + len)];
        let (cell, _) = cells[cells.partition_point(|&(_, end)| end <= start)];
        let first = Place { cell, tick: (entries[0] >> 32) as u32, row: entries[0] as u32 };
        (first, corner, entries.iter().map(|&entry| entry as u32).collect())
    })
}

/// Each run's corner over the rows from `first` on, whose runs are `run_of`.
///
/// Taking a row to its run misses the cache once. Fetching it would miss in every column.
fn corners(runs: usize, first: u32, run_of: &[u32], store: &Store) -> Vec<Corner> {
    let mut corners = vec![Corner::EMPTY; runs];
    for (at, &run) in run_of.iter().enumerate() {
        if let Some(&soon) = run_of.get(at + AHEAD) {
            // Both ends, as a corner may lie across two cache lines.
            let corner = corners.as_ptr().wrapping_add(soon as usize);
            prefetch_at(corner);
            prefetch_at(corner.wrapping_add(1).wrapping_byte_sub(1));
        }
        if run != NO_RUN {
            corners[run as usize] = corners[run as usize].join(store.corner(first + at as u32));
        }
    }
    corners
}

/// Each row under its tick in a `u64`, in order of place, and each cell with where it ends.
///
/// Rows are dealt into their cells first, so that each sort is small enough for the cache.
/// `piles` is scratch space, with a slot for each row. Those of other rows are left alone.
fn sort(
    rows: impl Iterator<Item = u32> + Clone,
    store: &Store,
    piles: &mut [u32],
) -> (Vec<u64>, Vec<(u32, usize)>) {
    let mut pile_of = HashMap::new();
    for row in rows.clone() {
        let (cell, fresh) =
            (store.corner(row).place(store.config.decay).cell, pile_of.len() as u32);
        piles[row as usize] = *pile_of.entry(cell).or_insert(fresh);
    }
    let mut cells = Vec::from_iter(pile_of);
    cells.sort_unstable();
    let mut ranks = vec![0; cells.len()];
    cells.iter().enumerate().for_each(|(rank, &(_, pile))| ranks[pile as usize] = rank);

    let (mut sorted, ends) = deal(rows.map(
        #[inline(always)]
        |row| {
            let entry = u64::from(store.corner(row).tick()) << 32 | u64::from(row);
            (ranks[piles[row as usize] as usize], entry)
        },
    ));
    let (len, mut rest) = (sorted.len(), &mut sorted[..]);
    let unsorted = ends.iter().filter_map(|&end| rest.split_off_mut(..rest.len() - (len - end)));
    threads::for_each(len, unsorted, sort_by_high_half);
    (sorted, cells.into_iter().map(|(cell, _)| cell).zip(ends).collect())
}
