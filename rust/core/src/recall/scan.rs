//! Finds the rows of one tenant that could win a recall, without reading any of their floats.
//!
//! A score never falls as its cosine rises. So bounds on a cosine, put through the usual formulas, are
//! bounds on the score, and a row whose upper bound is under the k-th best lower bound cannot win.
//! Each block of rows is narrowed down in steps that cost more and more:
//!
//! 1. A tile of rows is read only if one of them could win at a cosine of 1.
//! 2. A row must be able to win by its coarse code, and pass the filters.
//! 3. It must be able to win by its fine code, which also gives its lower bound.
//!
//! The rows that are left after all blocks get their finest bounds.

use std::ops::Range;
use std::sync::Mutex;

use super::filter::{RowFilter, TenantView};
use super::hits::Hit;
use super::relevance::Mix;
use super::tenant::Tenant;
use super::vectors::{Bounds, Codes, Probe, TILE};
use super::words::Keywords;
use crate::error::Result;
use crate::formulas::blend::Blend;
use crate::input::time::Moment;
use crate::input::{BLOCK, Buffer, Rows};
use crate::memory;
use crate::scan::threads::lock;
use crate::scan::{Candidate, Collector, driver, pick_at_least};
use crate::simd::vectorized;
use crate::table::{Scored, Scratch, Table};

/// A filter that keeps fewer than one row in this many empties most tiles, and so is applied first.
const FEW_PASS: usize = 32;

pub(super) struct TenantScan<'a> {
    tenant: &'a Tenant,
    table: Table<'a>,
    filter: &'a RowFilter<'a>,
    codes: Option<(&'a Codes, Probe)>,
    keywords: Keywords<'a>,
    mix: Mix,
    blend: Blend,
}

/// A row that could win, by the upper bound on its score.
pub(super) type Promise = (Candidate, u32);

/// What one thread has found, and its scratch space.
#[derive(Default)]
struct Worker {
    promising: Vec<Promise>,
    /// How many rows the filter has been asked about, and how many of those it kept.
    tested: usize,
    passed: usize,
    scratch: Scratch,
    places: Vec<u32>,
    wanted_tiles: Vec<bool>,
    products: Vec<[i32; TILE]>,
    buffers: [Buffer<f32>; 5],
}

impl<'a> TenantScan<'a> {
    pub fn new(
        view: TenantView<'a>,
        filter: &'a RowFilter,
        query: Option<&[f32]>,
        keywords: Keywords<'a>,
        mix: Mix,
        blend: Blend,
        moment: Moment,
    ) -> Self {
        let codes = view.codes.filter(|codes| codes.sum.count > 0);
        let codes = codes.zip(query).map(|(codes, query)| (codes, codes.probe(query)));
        let tenant = view.tenant;
        Self { tenant, table: tenant.index.table(moment), filter, codes, keywords, mix, blend }
    }

    pub fn has_vector(&self, row: u32) -> bool {
        self.codes.as_ref().is_some_and(|(codes, _)| codes.has(row))
    }

    /// The rows that could be among the best `k`, the most promising first.
    pub fn candidates(&self, k: usize, min_score: f32) -> Result<Vec<Promise>> {
        if k == 0 || self.codes.is_none() && self.keywords.is_empty() {
            return Ok(Vec::new());
        }
        // The threads share their best lower bounds, so that each prunes by all that has been seen.
        let best = Mutex::new(Collector::new(k, min_score));
        // In rows of a plain scan, each of which is some 16 bytes.
        let cost = self.codes.as_ref().map_or(2, |(codes, _)| 2 + codes.dimensions() / 16);
        let narrow = |worker: &mut Worker, run| self.narrow(run, worker, &best);
        let workers = driver::visit(self.tenant.rows(), cost, Worker::default, narrow)?;

        let mut best = lock(&best);
        best.truncate_if_cheap(usize::MAX);
        let mut promising = Vec::new();
        for worker in workers {
            promising.try_reserve(worker.promising.len())?;
            promising.extend(
                worker.promising.into_iter().filter(|(upper, _)| upper >= best.threshold()),
            );
        }
        self.tighten(&mut promising)?;
        promising.sort_unstable_by(|a, b| b.cmp(a));
        Ok(promising)
    }

    /// The three steps, for one block.
    fn narrow(
        &self,
        run: Range<usize>,
        worker: &mut Worker,
        best: &Mutex<Collector>,
    ) -> Result<()> {
        let threshold = lock(best).threshold().score();
        self.pick_by_coarse_bounds(run.clone(), threshold, worker)?;
        let Worker { promising, scratch, places, products, buffers, .. } = worker;
        if places.is_empty() {
            return Ok(());
        }

        // From here on, the buffers have an entry for each place.
        let [keywords, lower, upper, relevance, scores] =
            buffers.each_mut().map(|buffer| buffer.take(places.len()));
        let mut set_bounds = |at: usize, bounds: Bounds| {
            lower[at] = bounds.lower;
            upper[at] = bounds.upper;
        };
        match &self.codes {
            Some((codes, probe)) => {
                codes.fine(probe, run.start, places, products.as_flattened(), set_bounds)
            }
            None => (0..places.len()).for_each(|at| set_bounds(at, Bounds::NO_VECTOR)),
        }
        let rows = places;
        rows.iter_mut().for_each(|place| *place += run.start as u32);
        keywords.iter_mut().zip(&*rows).for_each(|(out, &row)| *out = self.keywords.at(row));
        let decayed = self.table.score(Rows::Listed(rows), scratch)?;

        self.blend(&decayed, lower, keywords, relevance, scores);
        let threshold = {
            let mut best = lock(best);
            best.reserve(rows.len())?;
            for (slot, &score) in scores.iter().enumerate() {
                if score >= best.threshold().score() {
                    best.offer(self.candidate(&decayed, slot, rows[slot], score));
                }
            }
            best.truncate_if_cheap(BLOCK);
            best.threshold().score()
        };
        self.blend(&decayed, upper, keywords, relevance, scores);
        for (slot, &score) in scores.iter().enumerate() {
            if score >= threshold {
                memory::push(
                    promising,
                    (self.candidate(&decayed, slot, rows[slot], score), rows[slot]),
                )?;
            }
        }
        Ok(())
    }

    /// The first two steps. Leaves the places of the rows that pass them in the worker.
    fn pick_by_coarse_bounds(
        &self,
        run: Range<usize>,
        threshold: f32,
        worker: &mut Worker,
    ) -> Result<()> {
        let Worker { tested, passed, scratch, places, wanted_tiles, products, buffers, .. } =
            worker;
        let tiles = run.len().div_ceil(TILE);
        let [keywords, cosines, relevance, scores, _] = buffers;
        let [keywords, relevance, scores] =
            [keywords, relevance, scores].map(|buffer| buffer.take(run.len()));
        let cosines = cosines.take(tiles * TILE);
        places.clear();
        if !self.keywords.write(run.start, keywords) && self.codes.is_none() {
            return Ok(());
        }
        let decayed = self.table.score(Rows::Run(run.clone()), scratch)?;
        let mut is_filtered = self.filter.ranks_all();
        let filters_first = *passed * FEW_PASS < *tested;
        let mut apply_filter = |places: &mut Vec<u32>| {
            *tested += places.len();
            places.retain(|&place| self.filter.is_ranked(run.start as u32 + place));
            *passed += places.len();
        };

        if let Some((codes, probe)) = &self.codes {
            cosines.fill(1.0);
            self.blend(&decayed, cosines, keywords, relevance, scores);
            wanted_tiles.clear();
            if filters_first {
                pick_at_least(scores, threshold, 0, places);
                apply_filter(places);
                is_filtered = true;
                wanted_tiles.resize(tiles, false);
                places.iter().for_each(|&place| wanted_tiles[place as usize / TILE] = true);
            } else {
                let can_win = |scores: &[f32]| {
                    scores.iter().fold(false, |any, &score| any | (score >= threshold))
                };
                wanted_tiles.extend(scores.chunks(TILE).map(can_win));
            }
            products.resize(tiles, [0; TILE]);
            codes.coarse(probe, run.start, wanted_tiles, products, cosines.as_chunks_mut().0);
        } else {
            cosines.fill(f32::NAN);
        }

        self.blend(&decayed, cosines, keywords, relevance, scores);
        if filters_first && self.codes.is_some() {
            places.retain(|&place| scores[place as usize] >= threshold);
        } else {
            pick_at_least(scores, threshold, 0, places);
        }
        if !is_filtered {
            apply_filter(places);
        }
        // A row of a tile that was not read has NaN in place of a cosine, which is no bound on it.
        if self.codes.is_some() {
            places.retain(|&place| wanted_tiles[place as usize / TILE]);
        }
        Ok(())
    }

    /// Lowers the upper bounds to the finest that the codes give.
    fn tighten(&self, promising: &mut [Promise]) -> Result<()> {
        let Some((codes, probe)) = &self.codes else { return Ok(()) };
        let mut high = Vec::new();
        for promising in promising.chunks_mut(BLOCK) {
            let rows = Vec::from_iter(promising.iter().map(|&(_, row)| row));
            let cosines =
                Vec::from_iter(rows.iter().map(|&row| codes.finest(probe, row, &mut high).upper));
            let mut places = promising.iter_mut();
            self.score(&rows, &cosines, |hit| {
                places.next().into_iter().for_each(|place| place.0 = hit.candidate)
            })?;
        }
        Ok(())
    }

    /// Gives `found` each of a block of rows, as it scores with its cosine, or with NaN for none.
    pub fn score(&self, rows: &[u32], cosines: &[f32], mut found: impl FnMut(Hit)) -> Result<()> {
        let keywords = Vec::from_iter(rows.iter().map(|&row| self.keywords.at(row)));
        let mut relevance = vec![0.0; rows.len()];
        let mut scores = vec![0.0; rows.len()];
        let mut scratch = Scratch::default();
        let decayed = self.table.score(Rows::Listed(rows), &mut scratch)?;
        self.blend(&decayed, cosines, &keywords, &mut relevance, &mut scores);
        for (slot, (&row, &cosine)) in rows.iter().zip(cosines).enumerate() {
            found(Hit {
                candidate: self.candidate(&decayed, slot, row, scores[slot]),
                tenant: 0,
                row,
                cosine: if cosine.is_nan() { 0.0 } else { cosine },
                meaning: if cosine.is_nan() { 0.0 } else { self.mix.meaning.of(cosine) },
                keywords: keywords[slot],
                relevance: relevance[slot],
            });
        }
        Ok(())
    }

    #[inline]
    fn candidate(&self, decayed: &Scored, slot: usize, row: u32, score: f32) -> Candidate {
        decayed.with_score(slot, score).at(self.tenant.number_at(row) as usize)
    }

    /// Writes the relevances and the scores that rows have with these cosines and keywords.
    fn blend(
        &self,
        decayed: &Scored,
        cosines: &[f32],
        keywords: &[f32],
        relevance: &mut [f32],
        scores: &mut [f32],
    ) {
        let mix = self.mix;
        vectorized(
            #[inline(always)]
            || {
                for (out, (&cosine, &keywords)) in
                    relevance.iter_mut().zip(cosines.iter().zip(keywords))
                {
                    *out = mix.relevance(cosine, keywords);
                }
            },
        );
        decayed.blend(self.table.rules.decay, self.blend, relevance, scores);
    }
}
