//! Finds the rows of one tenant that could win a recall, without reading any of their floats.
//!
//! A score never falls as its cosine rises. So bounds on a cosine, put through the usual formulas, are
//! bounds on the score, and a row whose upper bound is under the *threshold*, the k-th best lower bound
//! so far, cannot win. Rows are narrowed down in steps that cost more and more:
//!
//! 1. By its coarse code, a row must be relevant enough to win if it had not faded at all.
//! 2. It must pass the filters, and be able to win by its coarse code and its own decay.
//! 3. It must be able to win by its fine code, which also gives its lower bound.
//! 4. It must be able to win by the finest bounds.
//!
//! The first pass over the rows takes only the likeliest through step 3, which raises the threshold. The
//! others wait for a second pass, by when the threshold has ruled most of them out.

use std::ops::Range;
use std::sync::Mutex;

use super::filter::RowFilter;
use super::scorer::{Scorer, Space};
use super::vectors::{Bounds, TILE};
use crate::error::Result;
use crate::input::{BLOCK, Buffer, Rows};
use crate::memory;
use crate::scan::threads::lock;
use crate::scan::{Candidate, Collector, driver, pick_at_least};

/// A filter that keeps fewer than one row in this many empties most tiles, and so is applied first.
const FEW_PASS: usize = 32;
/// How many rows are tested to find that out.
const SAMPLED_ROWS: usize = 251;
/// Where old rows lie together and decay counts for much, whole tiles cannot win at any cosine. Finding
/// those is given up for this many blocks after one where it did not pay.
const BLOCKS_BETWEEN_TRIES: usize = 15;

/// A row that could win, by the upper bound on its score.
pub(super) type Promise = (Candidate, u32);

/// A row that has passed step 2.
#[derive(Clone, Copy)]
struct Survivor {
    row: u32,
    /// Its high plane's product with the query.
    product: i32,
    /// The upper bound on its score.
    upper: f32,
}

struct Scan<'a> {
    scorer: &'a Scorer<'a>,
    filter: &'a RowFilter<'a>,
    filters_first: bool,
    k: usize,
    /// The threads share their best lower bounds, so that each prunes by all that has been seen.
    best: Mutex<Collector>,
}

/// What one thread has found, and its scratch space.
#[derive(Default)]
struct Worker {
    waiting: Vec<Survivor>,
    promising: Vec<Promise>,
    blocks_until_try: usize,
    rows: Vec<u32>,
    survivors: Vec<Survivor>,
    wanted_tiles: Vec<bool>,
    products: Vec<[i32; TILE]>,
    cosines: [Buffer<f32>; 2],
    space: Space,
}

/// The rows that could be among the best `k`, the most promising first.
pub(super) fn candidates(
    scorer: &Scorer,
    filter: &RowFilter,
    k: usize,
    min_score: f32,
) -> Result<Vec<Promise>> {
    if k == 0 || scorer.finds_nothing() {
        return Ok(Vec::new());
    }
    let scan = Scan {
        scorer,
        filter,
        filters_first: keeps_few(filter, scorer.rows()),
        k,
        best: Mutex::new(Collector::new(k, min_score)),
    };
    // In rows of a plain scan, each of which is some 16 bytes.
    let cost = scorer.codes.as_ref().map_or(2, |(codes, _)| 2 + codes.dimensions() / 16);
    let first = driver::visit(scorer.rows(), cost, Worker::default, |worker, run| {
        scan.first_pass(run, worker)
    })?;

    let threshold = scan.threshold();
    let mut waiting = Vec::new();
    for worker in &first {
        waiting.try_reserve(worker.waiting.len())?;
        waiting.extend(worker.waiting.iter().filter(|survivor| survivor.upper >= threshold));
    }
    let second = driver::visit(waiting.len(), 4 * cost, Worker::default, |worker, run| {
        worker.survivors.clear();
        worker.survivors.extend(&waiting[run]);
        scan.bound_finely(worker)
    })?;

    let mut best = lock(&scan.best);
    best.truncate_if_cheap(usize::MAX);
    let mut promising = Vec::new();
    for worker in first.iter().chain(&second) {
        promising.try_reserve(worker.promising.len())?;
        promising.extend(worker.promising.iter().filter(|(upper, _)| upper >= best.threshold()));
    }
    tighten(scorer, &mut promising)?;
    promising.sort_unstable_by(|a, b| b.cmp(a));
    Ok(promising)
}

fn keeps_few(filter: &RowFilter, rows: usize) -> bool {
    let sample = (0..SAMPLED_ROWS).map(|at| (at * rows / SAMPLED_ROWS) as u32);
    rows > BLOCK
        && !filter.ranks_all()
        && sample.filter(|&row| filter.is_ranked(row)).count() * FEW_PASS < SAMPLED_ROWS
}

impl Scan<'_> {
    fn threshold(&self) -> f32 {
        lock(&self.best).threshold().score()
    }

    fn first_pass(&self, run: Range<usize>, worker: &mut Worker) -> Result<()> {
        let threshold = self.threshold();
        self.pick_by_relevance(run.clone(), threshold, worker)?;
        let Worker { waiting, rows, survivors, products, cosines, space, .. } = worker;
        if !self.filter.ranks_all() {
            rows.retain(|&row| self.filter.is_ranked(row));
        }
        if rows.is_empty() {
            return Ok(());
        }

        let [of_block, listed] = cosines;
        let of_block = of_block.take(run.len());
        let listed = listed.take(rows.len());
        listed
            .iter_mut()
            .zip(&*rows)
            .for_each(|(out, &row)| *out = of_block[row as usize - run.start]);
        let mut scored = self.scorer.decayed(Rows::Listed(rows), space)?;
        let uppers = scored.scores(listed);
        survivors.clear();
        for (&row, &upper) in rows.iter().zip(uppers).filter(|(_, upper)| **upper >= threshold) {
            let product =
                products.as_flattened().get(row as usize - run.start).copied().unwrap_or(0);
            survivors.push(Survivor { row, product, upper });
        }

        if survivors.len() > self.k && self.scorer.codes.is_some() {
            // In order of row, so that the second pass reads the low plane from front to back.
            let uppers = &mut listed[..survivors.len()];
            uppers.iter_mut().zip(&*survivors).for_each(|(out, survivor)| *out = survivor.upper);
            let least = *uppers.select_nth_unstable_by(self.k - 1, |a, b| b.total_cmp(a)).1;
            waiting.try_reserve(survivors.len())?;
            waiting.extend(survivors.extract_if(.., |survivor| survivor.upper < least));
        }
        self.bound_finely(worker)
    }

    /// Step 1. Leaves the rows that pass it in the worker, with their block's cosines and products.
    fn pick_by_relevance(
        &self,
        run: Range<usize>,
        threshold: f32,
        worker: &mut Worker,
    ) -> Result<()> {
        let tiles = run.len().div_ceil(TILE);
        if let Some((codes, probe)) = &self.scorer.codes {
            self.choose_tiles(run.clone(), threshold, worker)?;
            let upper = worker.cosines[0].take(tiles * TILE).as_chunks_mut().0;
            worker.products.resize(tiles, [0; TILE]);
            codes.coarse(probe, run.start, &worker.wanted_tiles, &mut worker.products, upper);
        } else {
            worker.cosines[0].take(run.len()).fill(f32::NAN);
        }
        let Worker { rows, wanted_tiles, cosines, space, .. } = worker;
        let relevances = self.scorer.relevances(run.clone(), cosines[0].take(run.len()), space);
        rows.clear();
        pick_at_least(
            relevances,
            self.scorer.blend.least_relevance(threshold),
            run.start as u32,
            rows,
        );
        // A row of a tile that was not read has NaN in place of a cosine, which is no bound on it.
        if wanted_tiles.contains(&false) {
            rows.retain(|&row| wanted_tiles[(row as usize - run.start) / TILE]);
        }
        Ok(())
    }

    /// Decides which of a block's tiles are read. Each of the others has no row that can win.
    fn choose_tiles(&self, run: Range<usize>, threshold: f32, worker: &mut Worker) -> Result<()> {
        let Worker { blocks_until_try, wanted_tiles, cosines, space, .. } = worker;
        wanted_tiles.clear();
        if *blocks_until_try == 0 && threshold > f32::NEG_INFINITY {
            let highest = cosines[0].take(run.len());
            highest.fill(1.0);
            let mut scored = self.scorer.decayed(Rows::Run(run.clone()), space)?;
            let can_win = |scores: &[f32]| {
                scores.iter().fold(false, |any, &score| any | (score >= threshold))
            };
            wanted_tiles.extend(scored.scores(highest).chunks(TILE).map(can_win));
            let has_paid = 3 * wanted_tiles.iter().filter(|&&is_wanted| !is_wanted).count()
                > wanted_tiles.len();
            *blocks_until_try = if has_paid { 0 } else { BLOCKS_BETWEEN_TRIES };
        } else {
            *blocks_until_try = blocks_until_try.saturating_sub(1);
            wanted_tiles.resize(run.len().div_ceil(TILE), true);
        }
        if self.filters_first {
            for (is_wanted, first) in wanted_tiles.iter_mut().zip(run.clone().step_by(TILE)) {
                let mut tile = first..run.end.min(first + TILE);
                *is_wanted = *is_wanted && tile.any(|row| self.filter.is_ranked(row as u32));
            }
        }
        Ok(())
    }

    /// Step 3, for the worker's survivors.
    fn bound_finely(&self, worker: &mut Worker) -> Result<()> {
        let Worker { promising, rows, survivors, cosines, space, .. } = worker;
        if survivors.is_empty() {
            return Ok(());
        }
        rows.clear();
        rows.extend(survivors.iter().map(|survivor| survivor.row));
        let [lower, upper] = cosines.each_mut().map(|buffer| buffer.take(rows.len()));
        let mut set_bounds = |at: usize, bounds: Bounds| {
            lower[at] = bounds.lower;
            upper[at] = bounds.upper;
        };
        match &self.scorer.codes {
            Some((codes, probe)) => codes.fine(probe, rows, |at| survivors[at].product, set_bounds),
            None => (0..rows.len()).for_each(|at| set_bounds(at, Bounds::NO_VECTOR)),
        }

        let mut scored = self.scorer.decayed(Rows::Listed(rows), space)?;
        scored.scores(lower);
        let threshold = {
            let mut best = lock(&self.best);
            best.reserve(rows.len())?;
            scored.each_reaching(best.threshold().score(), |_, lower| best.offer(lower));
            best.truncate_if_cheap(BLOCK);
            best.threshold().score()
        };
        scored.scores(upper);
        promising.try_reserve(rows.len())?;
        scored.each_reaching(threshold, |slot, upper| promising.push((upper, rows[slot])));
        Ok(())
    }
}

/// Step 4: lowers the upper bounds to the finest that the codes give.
fn tighten(scorer: &Scorer, promising: &mut [Promise]) -> Result<()> {
    let Some((codes, probe)) = &scorer.codes else { return Ok(()) };
    let mut high = Vec::new();
    let mut space = Space::default();
    for promising in promising.chunks_mut(BLOCK) {
        let rows = memory::collect(promising.iter().map(|&(_, row)| row))?;
        let cosines =
            memory::collect(rows.iter().map(|&row| codes.finest(probe, row, &mut high).upper))?;
        let mut scored = scorer.decayed(Rows::Listed(&rows), &mut space)?;
        scored.scores(&cosines);
        scored.each_reaching(f32::NEG_INFINITY, |slot, upper| promising[slot].0 = upper);
    }
    Ok(())
}
