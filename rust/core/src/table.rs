//! Drawers in columns, scored in one fused pass: age, half-life, boost, expiry, blend, top-k.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::collector::{Candidate, Collector, TieBreak, leave_out};
use crate::column::{Buffer, Column, Rows};
use crate::formula::{Formula, evaluate};
use crate::formulas::blend::{Blend, Closeness, DISTANCE, Effective, RELEVANCE, Tilt};
use crate::formulas::decay::{ACCESS_COUNT, Boost, Decay, DrawerImportance, Factor, IMPORTANCE};
use crate::input::{Input, Result, Rule};
use crate::kernel::WHERE;
use crate::scan;
use crate::screen::{Screen, Source};
use crate::simd::vectorized;
use crate::time::{self, InstantBuffers, Instants, NO_TIME, Scale};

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

#[derive(Default)]
struct FadingBuffers {
    importance: Buffer<f32>,
    origins: (InstantBuffers, InstantBuffers, Buffer<i64>),
    age: Buffer<f32>,
    given_count: Buffer<f32>,
    count: Buffer<f32>,
    half_lives: [Buffer<f32>; 3],
}

/// One block of what effective importance is made from.
struct Fading<'s> {
    importance: &'s [f32],
    created_at: &'s [i64],
    /// The instant that age counts from.
    origin: &'s [i64],
    age: &'s [f32],
    count: &'s [f32],
    half_life: &'s [f32],
    any_missing: bool,
}

/// One block, scored. Rows that are left out score NaN.
pub(crate) struct Scored<'s> {
    rows: Rows<'s>,
    fading: Fading<'s>,
    relevance: Option<&'s [f32]>,
    unclamped: &'s [f32],
    pub scores: &'s [f32],
    skipped: usize,
}

pub(crate) fn apply<'s, const N: usize>(
    formula: impl Formula<N>,
    inputs: [&[f32]; N],
    buffer: &'s mut Buffer<f32>,
) -> &'s mut [f32] {
    let out = buffer.take(inputs[0].len());
    evaluate(&formula, inputs, out);
    out
}

fn combine<'s, T: Copy + Default>(
    a: &[T],
    b: &[T],
    buffer: &'s mut Buffer<T>,
    pick: impl Fn(T, T) -> T,
) -> &'s [T] {
    let out = buffer.take(a.len());
    vectorized(
        #[inline(always)]
        || out.iter_mut().zip(a.iter().zip(b)).for_each(|(out, (&a, &b))| *out = pick(a, b)),
    );
    out
}

/// The instant that age counts from, when that is the last access.
#[inline(always)]
pub(crate) fn last_used(created_at: i64, last_accessed_at: i64) -> i64 {
    if last_accessed_at == NO_TIME { created_at } else { last_accessed_at }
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

    /// The inputs of effective importance for the screen, once the other columns are checked.
    fn sources<'s>(&'s self, rows: &Rows, scratch: &'s mut Scratch) -> Option<[Source<'s>; 4]> {
        let buffers = &mut scratch.fading;
        let keeps = |keep: &Column| WHERE.ordinary(keep, rows, &mut scratch.keep).1;
        let expires = |at: &Instants| at.block(rows, &mut scratch.expires_at).is_ok();
        if self.relevance.is_some()
            || !self.keep.as_ref().is_none_or(keeps)
            || !self.expires_at.as_ref().is_none_or(expires)
        {
            return None;
        }
        let (origins, scale) = if self.last_accessed_at.is_some() {
            let (_, origins, no_time) = self.origins(rows, &mut buffers.origins).ok()?;
            (!no_time).then_some((origins, Scale::MICROS))?
        } else {
            (self.created_at.ticks.integers(rows, &mut buffers.origins.2), self.created_at.scale)
        };
        Some([
            Source::of(&IMPORTANCE, &self.importance, rows, &mut buffers.importance)?,
            Source::Ages(origins.try_into().ok()?, scale.window(self.now)?),
            Source::of(&ACCESS_COUNT, &self.access_count, rows, &mut buffers.given_count)?,
            Source::Floats(self.half_lives(rows, &mut buffers.half_lives).ok()?.try_into().ok()?),
        ])
    }

    /// Creation times, the instants that age counts from, and whether any are missing.
    #[inline]
    fn origins<'s>(
        &'s self,
        rows: &Rows,
        (created, accessed, origins): &'s mut (InstantBuffers, InstantBuffers, Buffer<i64>),
    ) -> Result<(&'s [i64], &'s [i64], bool)> {
        let (created_at, any_missing) = self.created_at.block(rows, created)?;
        let origins = match &self.last_accessed_at {
            Some(column) => {
                combine(created_at, column.block(rows, accessed)?.0, origins, last_used)
            }
            None => created_at,
        };
        Ok((created_at, origins, any_missing))
    }

    /// Infinite for a pinned drawer.
    #[inline]
    fn half_lives<'s>(
        &'s self,
        rows: &Rows,
        [given, flags, out]: &'s mut [Buffer<f32>; 3],
    ) -> Result<&'s [f32]> {
        let half_lives = self.half_life.floats(rows, given);
        let pin = |days, pinned| if pinned == 1.0 { f32::INFINITY } else { days };
        Ok(match &self.pinned {
            Some(pinned) => combine(half_lives, PINNED.block(pinned, rows, flags)?.0, out, pin),
            None => half_lives,
        })
    }

    #[inline]
    fn fading<'s>(&'s self, rows: &Rows, buffers: &'s mut FadingBuffers) -> Result<Fading<'s>> {
        let (importance, no_importance) =
            IMPORTANCE.block(&self.importance, rows, &mut buffers.importance)?;
        let (created_at, origin, no_time) = self.origins(rows, &mut buffers.origins)?;
        let age = buffers.age.take(rows.len());
        time::ages(self.now, origin, age);

        let (mut count, no_count) =
            ACCESS_COUNT.block(&self.access_count, rows, &mut buffers.given_count)?;
        if no_count {
            count =
                combine(
                    count,
                    count,
                    &mut buffers.count,
                    |count, _| if count.is_nan() { 0.0 } else { count },
                );
        }
        let half_life = self.half_lives(rows, &mut buffers.half_lives)?;
        Ok(Fading {
            importance,
            created_at,
            origin,
            age,
            count,
            half_life,
            any_missing: no_importance || no_time,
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
