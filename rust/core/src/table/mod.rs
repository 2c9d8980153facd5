//! Drawers in columns, scored in one fused pass: age, half-life, boost, expiry, blend, top-k.

mod fading;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::collector::{Candidate, Collector, TieBreak, leave_out};
use crate::column::{Buffer, Column, Rows};
use crate::formula::{Formula, evaluate};
use crate::formulas::blend::{Blend, Closeness, DISTANCE, Effective, RELEVANCE, Tilt};
use crate::formulas::decay::{Boost, Decay, DrawerImportance, Factor};
use crate::input::{Input, Result, Rule};
use crate::kernel::WHERE;
use crate::scan;
use crate::screen::Screen;
use crate::time::{InstantBuffers, Instants, NO_TIME};
pub(crate) use fading::last_used;
use fading::{Fading, FadingBuffers};

pub const PINNED: Input = Input::new("pinned", Rule::Flag);

/// The columns that a score depends on, and the config and instant it is taken at.
///
/// A row is *skipped* if its importance, creation time, relevance or `keep` flag is missing.
#[derive(Clone)]
pub struct Table<'a> {
    pub len: usize,
    pub decay: Decay,
    pub now: i64,
    pub importance: Column<'a>,
    pub created_at: Instants<'a>,
    /// Given only when age counts from the last access.
    pub last_accessed_at: Option<Instants<'a>>,
    pub access_count: Column<'a>,
    pub half_life: Column<'a>,
    pub pinned: Option<Column<'a>>,
    pub expires_at: Option<Instants<'a>>,
    pub relevance: Option<Relevance<'a>>,
    pub keep: Option<Column<'a>>,
}

#[derive(Clone)]
pub struct Relevance<'a> {
    pub values: Column<'a>,
    /// Whether lower is better.
    pub is_distance: bool,
    pub blend: Blend,
}

pub struct Ranked {
    pub winners: Vec<Candidate>,
    pub skipped: usize,
}

/// Named columns with one entry for each winner.
pub type Explanation = Vec<(&'static str, Vec<f32>)>;

#[derive(Default)]
pub(crate) struct Scratch {
    fading: FadingBuffers,
    expires_at: InstantBuffers,
    given_relevance: Buffer<f32>,
    relevance: Buffer<f32>,
    keep: Buffer<f32>,
    factor: Buffer<f32>,
    unclamped: Buffer<f32>,
    scores: Buffer<f32>,
}

/// One block, scored. Rows that are left out score NaN.
pub(crate) struct Scored<'s> {
    rows: Rows<'s>,
    fading: Fading<'s>,
    relevance: Option<&'s [f32]>,
    unclamped: &'s [f32],
    scores: &'s [f32],
    skipped: usize,
}

fn apply<'s, const N: usize>(
    formula: impl Formula<N>,
    inputs: [&[f32]; N],
    buffer: &'s mut Buffer<f32>,
) -> &'s mut [f32] {
    let out = buffer.take(inputs[0].len());
    evaluate(&formula, inputs, out);
    out
}

#[inline(always)]
pub(crate) fn is_expired(expires_at: i64, now: i64) -> bool {
    (expires_at != NO_TIME) & (expires_at < now)
}

impl Table<'_> {
    /// The `k` best rows among those that score at least `min_score`.
    pub fn top(&self, k: usize, min_score: f32) -> Result<Ranked> {
        let skipped = AtomicUsize::new(0);
        let offer = |(screen, scratch): &mut (Screen, Scratch), run, collector: &mut Collector| {
            let (formula, bar) = (DrawerImportance(self.decay), collector.least_unclamped());
            let rows = screen.narrow(run, formula, bar, |rows| self.sources(rows, scratch));
            if rows.len() > 0 {
                let block = self.block(rows, scratch)?;
                block.offer_to(collector);
                block.count_skipped(&skipped);
            }
            Ok(())
        };
        let winners = self.checked(scan::best(self.len, Collector::new(k, min_score), offer))?;
        Ok(Ranked { winners, skipped: skipped.into_inner() })
    }

    /// Fills `out` with every row's score, and returns how many rows were skipped.
    pub fn fill(&self, out: &mut [f32]) -> Result<usize> {
        let skipped = AtomicUsize::new(0);
        self.checked(scan::fill(out, |scratch, rows, out| {
            let block = self.block(Rows::Run(rows), scratch)?;
            out.copy_from_slice(block.scores);
            block.count_skipped(&skipped);
            Ok(())
        }))?;
        Ok(skipped.into_inner())
    }

    /// The steps by which each winner came to its score.
    pub fn explain(&self, winners: &[Candidate]) -> Result<Explanation> {
        const STEPS: [&str; 7] = [
            "importance",
            "age_days",
            "half_life_days",
            "factor",
            "boost",
            "effective_importance",
            "relevance",
        ];
        let mut columns = STEPS.map(|name| (name, Vec::with_capacity(winners.len())));
        let (mut scratch, mut buffer) = (Scratch::default(), Buffer::default());
        for row in winners.iter().map(Candidate::position) {
            let Scored { fading, relevance, unclamped, .. } =
                self.block(Rows::Run(row..row + 1), &mut scratch)?;
            let steps = [
                fading.importance[0],
                fading.age[0],
                fading.half_life[0],
                apply(Factor(self.decay), [fading.age, fading.half_life], &mut buffer)[0],
                apply(Boost(self.decay), [fading.count], &mut buffer)[0],
                apply(Effective(self.decay), [unclamped], &mut buffer)[0],
                relevance.map_or(f32::NAN, |relevance| relevance[0]),
            ];
            columns.iter_mut().zip(steps).for_each(|((_, column), step)| column.push(step));
        }
        Ok(columns
            .into_iter()
            .filter(|(name, _)| *name != "relevance" || self.relevance.is_some())
            .collect())
    }

    /// Blocks are not visited in order, so a failure starts a search for the first.
    fn checked<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.or_else(|error| {
            let mut scratch = Scratch::default();
            scan::blocks(0..self.len)
                .try_for_each(|rows| self.block(Rows::Run(rows), &mut scratch).map(drop))?;
            Err(error)
        })
    }

    /// Checks and scores one block.
    pub(crate) fn block<'s>(
        &'s self,
        rows: Rows<'s>,
        scratch: &'s mut Scratch,
    ) -> Result<Scored<'s>> {
        let decay = self.decay;
        let fading = self.fading(&rows, &mut scratch.fading)?;
        let Fading { importance, age, count, half_life, mut any_missing, .. } = fading;
        let unclamped = &*apply(
            DrawerImportance(decay),
            [importance, age, count, half_life],
            &mut scratch.unclamped,
        );

        let (mut given, mut relevance, mut keep) = (None, None, None);
        let scores = if let Some(Relevance { values, is_distance, blend }) = &self.relevance {
            let input = if *is_distance { DISTANCE } else { RELEVANCE };
            let (values, missing) = input.block(values, &rows, &mut scratch.given_relevance)?;
            let closeness = if *is_distance {
                apply(Closeness, [values], &mut scratch.relevance)
            } else {
                values
            };
            (given, relevance, any_missing) =
                (Some(values), Some(closeness), any_missing || missing);
            match *blend {
                Blend::Tilt { weight } => {
                    apply(Tilt { decay, weight }, [closeness, unclamped], &mut scratch.scores)
                }
                Blend::WeightedSum(sum) => {
                    let factor = apply(Factor(decay), [age, half_life], &mut scratch.factor);
                    apply(sum, [closeness, factor, importance], &mut scratch.scores)
                }
            }
        } else {
            apply(Effective(decay), [unclamped], &mut scratch.scores)
        };

        if let Some(expires_at) = &self.expires_at {
            let (expires_at, _) = expires_at.block(&rows, &mut scratch.expires_at)?;
            let now = self.now;
            leave_out(scores, expires_at, |at| is_expired(at, now));
        }
        if let Some(column) = &self.keep {
            let (flags, missing) = WHERE.block(column, &rows, &mut scratch.keep)?;
            leave_out(scores, flags, |flag| flag != 1.0);
            (keep, any_missing) = (Some(flags), any_missing || missing);
        }
        let mut skipped = 0;
        if any_missing {
            for (slot, score) in scores.iter_mut().enumerate() {
                let lacks =
                    |column: Option<&[f32]>| column.is_some_and(|values| values[slot].is_nan());
                if fading.created_at[slot] == NO_TIME
                    || [Some(importance), given, keep].into_iter().any(lacks)
                {
                    (*score, skipped) = (f32::NAN, skipped + 1);
                }
            }
        }
        Ok(Scored { rows, fading, relevance, unclamped, scores, skipped })
    }
}

impl Scored<'_> {
    pub fn offer_to(&self, collector: &mut Collector) {
        collector.offer_block(self.scores, self.unclamped, self);
    }

    fn count_skipped(&self, total: &AtomicUsize) {
        if self.skipped > 0 {
            total.fetch_add(self.skipped, Relaxed);
        }
    }
}

impl TieBreak for Scored<'_> {
    #[inline(always)]
    fn of(&self, slot: usize) -> (i64, usize) {
        (self.fading.origin[slot], self.rows.at(slot))
    }

    #[inline(always)]
    fn best(&self) -> (i64, usize) {
        let latest = self.fading.origin.iter().fold(NO_TIME, |latest, &at| latest.max(at));
        (latest, self.rows.none_before())
    }
}
