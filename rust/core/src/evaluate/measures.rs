//! How well settings rank labelled queries: nDCG, recall and reciprocal rank at `k`.
//!
//! Rows that only their position would separate count as the mean over all their orders, by the
//! closed forms of McSherry and Najork (2008). So no measure depends on the order of a log's rows.

use std::ops::Range;
use std::sync::Mutex;

use super::queries::{Queries, Query, discounted};
use crate::formulas::blend::{Blend, Blending, Tilted};
use crate::formulas::decay::{Decay, DrawerImportance};
use crate::input::{BLOCK, Buffer};
use crate::scan::threads::{self, claim};
use crate::scan::{Candidate, evaluate};
use crate::simd::vectorized;
use crate::table::AgeFrom;

/// Up to this many relevant rows, counting the rows above each beats ranking the query.
const FEW_RELEVANT: usize = 32;
/// Totals are whole numbers of this, so that the order of adding leaves no mark on them.
const TOTAL_UNIT: f64 = 1.0 / (1u64 << 32) as f64;

/// A way to rank. With no `blend`, it is by relevance alone.
#[derive(Clone, Copy)]
pub struct Setting {
    pub decay: Decay,
    pub age_from: AgeFrom,
    pub blend: Option<Blend>,
}

#[derive(Clone, Copy, Default)]
pub struct Measures {
    pub ndcg: f64,
    pub recall: f64,
    pub reciprocal_rank: f64,
}

#[derive(Default)]
struct Scratch {
    half_life: Buffer<f32>,
    unclamped: Buffer<f32>,

    scores: Buffer<f32>,
    candidates: Vec<Candidate>,
    hits: Vec<Hit>,
}

/// A relevant row that may be among the first `k`.
#[derive(Clone, Copy)]
struct Hit {
    /// How many rows beat it.
    above: usize,
    /// How many are level with it, itself included.
    tied: usize,
    label: f64,
}

impl Queries {
    /// Each query's measures under one setting.
    pub fn measure(&self, setting: &Setting) -> Vec<Measures> {
        let parts =
            self.for_all(0..self.len(), &[*setting], Vec::new, |found, query, _, measures| {
                found.push((query, measures))
            });
        let mut all = vec![Measures::default(); self.len()];
        parts.into_iter().flatten().for_each(|(query, measures)| all[query] = measures);
        all
    }

    /// For each of `folds` folds and each setting, the sum of a measure over those of these queries
    /// that `fold_of` puts in the fold.
    pub fn totals(
        &self,
        queries: Range<usize>,
        settings: &[Setting],
        fold_of: &[u8],
        folds: usize,
        pick: fn(Measures) -> f64,
    ) -> Vec<f64> {
        let start = || vec![0u64; folds * settings.len()];
        let parts = self.for_all(queries, settings, start, |totals, query, setting, measures| {
            totals[usize::from(fold_of[query]) * settings.len() + setting] +=
                (pick(measures) / TOTAL_UNIT) as u64;
        });
        let total =
            |at: usize| parts.iter().map(|totals| totals[at]).sum::<u64>() as f64 * TOTAL_UNIT;
        (0..folds * settings.len()).map(total).collect()
    }

    /// For each run of queries that fills a block, and each setting: scores the block with the
    /// scan's own formulas, then measures each query. The block stays in the cache for all settings,
    /// and those that differ only in their blend share their effective importance.
    fn for_all<T: Send>(
        &self,
        queries: Range<usize>,
        settings: &[Setting],
        start: impl Fn() -> T + Sync,
        note: impl Fn(&mut T, usize, usize, Measures) + Sync,
    ) -> Vec<T> {
        let rows_of = |run: &Range<usize>| {
            self.queries[run.start].rows.start..self.queries[run.end - 1].rows.end
        };
        let mut next = queries.start;
        let end = queries.end;
        let runs = Mutex::new(std::iter::from_fn(|| {
            let first = next;
            next = (first + 1..=end)
                .find(|&last| last == end || rows_of(&(first..last)).len() >= BLOCK)?;
            Some(first..next)
        }));
        let work =
            if queries.is_empty() { 0 } else { 8 * rows_of(&queries).len() * settings.len() };
        threads::share(work, || {
            let mut state = start();
            let mut scratch = Scratch::default();
            while let Some(run) = claim(&runs) {
                let rows = rows_of(&run);
                for (place, setting) in settings.iter().enumerate() {
                    let same = |other: &Setting| {
                        (other.decay, other.age_from) == (setting.decay, setting.age_from)
                    };
                    self.score(
                        rows.clone(),
                        setting,
                        settings[..place].last().is_some_and(same),
                        &mut scratch,
                    );
                    for query in run.clone() {
                        note(
                            &mut state,
                            query,
                            place,
                            self.measures(&self.queries[query], &rows, setting, &mut scratch),
                        );
                    }
                }
            }
            state
        })
    }

    fn score(
        &self,
        rows: Range<usize>,
        setting: &Setting,
        same_decay: bool,
        scratch: &mut Scratch,
    ) {
        let decay = setting.decay;
        let len = rows.len();
        let [importance, age, count, given, relevance] = [
            &self.importance,
            &self.ages[setting.age_from as usize].age,
            &self.count,
            &self.half_life,
            &self.relevance,
        ]
        .map(|column| &column[rows.clone()]);
        let half_life = scratch.half_life.take(len);
        let unclamped = scratch.unclamped.take(len);
        if !same_decay {
            let own = decay.half_life_days as f32;
            half_life
                .iter_mut()
                .zip(given)
                .for_each(|(days, &given)| *days = if given.is_nan() { own } else { given });
            evaluate(&DrawerImportance(decay), [importance, age, count, half_life], unclamped);
        }
        let scores = scratch.scores.take(len);
        match setting.blend {
            None => scores.copy_from_slice(relevance),
            // All of a tuning's settings, which so read only the two columns that they need.
            Some(Blend::Tilt { weight }) => {
                evaluate(&Tilted { decay, weight }, [relevance, unclamped], scores);
            }
            Some(blend) => {
                let inputs = [relevance, unclamped, importance, age, half_life];
                evaluate(&Blending { decay, blend }, inputs, scores);
            }
        }
    }

    /// `block` has just been scored.
    #[inline]
    fn measures(
        &self,
        query: &Query,
        block: &Range<usize>,
        setting: &Setting,
        scratch: &mut Scratch,
    ) -> Measures {
        let slots = query.rows.start - block.start..query.rows.end - block.start;
        let scores = &scratch.scores.take(block.len())[slots.clone()];
        let unclamped = &scratch.unclamped.take(block.len())[slots];
        let labels = &self.label[query.rows.clone()];
        let origin = &self.ages[setting.age_from as usize].origin[query.rows.clone()];
        let candidate = |place: usize| match setting.blend {
            Some(_) => Candidate::new(scores[place], unclamped[place], origin[place], 0),
            None => Candidate::new(scores[place], 0.0, 0, 0),
        };
        let relevant = &self.relevant[query.relevant.clone()];
        let sorted = &mut scratch.candidates;
        let hits = &mut scratch.hits;
        sorted.clear();
        hits.clear();
        if relevant.len() > FEW_RELEVANT {
            sorted.extend((0..scores.len()).map(candidate));
            sorted.sort_unstable_by(|a, b| b.cmp(a));
        }
        for place in relevant.iter().map(|&place| place as usize) {
            let (mut above, mut tied);
            if sorted.is_empty() {
                (above, tied) = count_above_and_tied(scores, scores[place]);
                if tied > 1 && above < self.k {
                    let level = (0..scores.len()).filter(|&other| scores[other] == scores[place]);
                    let orders = level.map(|other| candidate(other).cmp(&candidate(place)));
                    above += orders.clone().filter(|order| order.is_gt()).count();
                    tied = orders.filter(|order| order.is_eq()).count();
                }
            } else {
                above = sorted.partition_point(|other| *other > candidate(place));
                tied = sorted[above..].partition_point(|other| *other == candidate(place));
            }
            if above < self.k {
                hits.push(Hit { above, tied, label: labels[place] });
            }
        }
        mean_over_orders(hits, query, self.k)
    }
}

#[inline]
fn mean_over_orders(hits: &mut [Hit], query: &Query, k: usize) -> Measures {
    // Sums are taken in an order of their own, so that not even their rounding depends on the rows'.
    hits.sort_unstable_by(|a, b| a.above.cmp(&b.above).then(a.label.total_cmp(&b.label)));
    let mut gain = 0.0;
    let mut found = 0.0;
    let mut reciprocal_rank = None;
    for level in hits.chunk_by(|a, b| a.above == b.above) {
        let Hit { above, tied, .. } = level[0];
        if tied == 1 {
            // What the rest comes to in the usual case, without its divisions.
            (gain, found) = (gain + discounted(level[0].label, above), found + 1.0);
            reciprocal_rank.get_or_insert_with(|| 1.0 / (above as f64 + 1.0));
            continue;
        }
        let ranks = above..k.min(above + tied);
        let mean_label = level.iter().map(|hit| hit.label).sum::<f64>() / tied as f64;
        gain += ranks.clone().map(|rank| discounted(mean_label, rank)).sum::<f64>();
        found += (level.len() * ranks.len()) as f64 / tied as f64;
        reciprocal_rank.get_or_insert_with(|| {
            let mut mean = 0.0;
            let mut none_yet = 1.0;
            for rank in ranks {
                let chance = (level.len() as f64 / (above + tied - rank) as f64).min(1.0);
                mean += none_yet * chance / (rank as f64 + 1.0);
                none_yet *= 1.0 - chance;
            }
            mean
        });
    }
    Measures {
        ndcg: gain / query.ideal_gain,
        recall: found / query.relevant_count as f64,
        reciprocal_rank: reciprocal_rank.unwrap_or(0.0),
    }
}

#[inline]
fn count_above_and_tied(scores: &[f32], score: f32) -> (usize, usize) {
    let count = |(above, tied): (u32, u32), &other: &f32| {
        (above + u32::from(other > score), tied + u32::from(other == score))
    };
    let (above, tied) = vectorized(
        #[inline(always)]
        || scores.iter().fold((0, 0), count),
    );
    (above as usize, tied as usize)
}
