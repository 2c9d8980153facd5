//! Drawers in columns, scored in one fused pass: age, half-life, boost, expiry, blend, top-k.

mod bounds;
mod decay_inputs;
mod domains;
mod fetching;
mod fields;
mod fill;
mod latest;
mod per_value;
mod positions;
mod ranker;
mod rules;
mod settings;
mod value_sets;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use decay_inputs::{DecayBuffers, DecayInputs};
pub use domains::DomainTable;
pub use fetching::{Trend, best_unfetched};
pub use fields::{Domains, Fields, Relevance};
pub use latest::superseded;
pub use per_value::ValueSet;
pub use positions::Positions;
pub use ranker::{Ranker, Winners};
pub use rules::is_expired;
pub use rules::{AgeFrom, DrawerRules, PINNED, accessed, pinned_half_life};
pub use settings::{DecaySettings, HalfLife};
pub(crate) use value_sets::{Fingerprint, NullPart};
pub use value_sets::{KeyColumns, KeyKinds};

use crate::error::Result;
use crate::formulas::Formula;
use crate::formulas::blend::{Blend, Blending, Effective, Metric};
use crate::formulas::decay::{Boost, Decay, DrawerImportance, Factor};
use crate::input::time::{InstantBuffers, Moment, NO_TIME};
use crate::input::{Bits, Buffer, Rows};
use crate::memory;
use crate::scan::{Candidate, Collector, Pruner, TieBreak, WHERE, driver, evaluate, leave_out};

/// The columns that a score depends on, and the config and instant it is taken at.
pub struct Table<'a> {
    pub fields: Fields<'a>,
    pub rules: &'a DrawerRules,
    pub moment: Moment,
    /// Rows to leave out as if they had expired.
    pub superseded: Option<Bits<'a>>,
    /// The position of row 0 in its stream.
    pub(crate) first_position: usize,
    skipped: AtomicUsize,
}

/// Named columns with one entry for each winner.
pub type Explanation = Vec<(&'static str, Vec<f32>)>;

#[derive(Default)]
pub(crate) struct Scratch {
    decay: DecayBuffers,
    expires_at: InstantBuffers,
    given_relevance: Buffer<f32>,
    relevance: Buffer<f32>,
    keep: Buffer<f32>,
    unclamped: Buffer<f32>,
    scores: Buffer<f32>,
}

/// One block, scored. Rows that are left out score NaN.
pub(crate) struct Scored<'s> {
    rows: Rows<'s>,
    first_position: usize,
    inputs: DecayInputs<'s>,
    relevance: Option<&'s [f32]>,
    pub unclamped: &'s [f32],
    scores: &'s [f32],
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

impl<'a> Table<'a> {
    pub fn new(fields: Fields<'a>, rules: &'a DrawerRules, moment: Moment) -> Self {
        let skipped = AtomicUsize::new(0);
        Self { fields, rules, moment, superseded: None, first_position: 0, skipped }
    }

    /// How many rows a scan skipped for a missing value.
    pub fn skipped(&self) -> usize {
        self.skipped.load(Relaxed)
    }

    /// Offers every row that can win to `collector`.
    pub(crate) fn offer_to(&self, collector: &mut Collector) -> Result<()> {
        let offer = |(pruner, scratch): &mut (Pruner, Scratch), task, collector: &mut Collector| {
            let threshold = self.bounded_part(collector.threshold());
            let rows = pruner
                .candidates(task, threshold, |rows, out| self.upper_bounds(rows, scratch, out));
            if rows.len() > 0 {
                self.score(rows, scratch)?.offer_to(collector);
            }
            Ok(())
        };
        self.checked(driver::collect(self.fields.len, collector, offer))
    }

    /// What [`upper_bounds`](Self::upper_bounds) bound: the score under a blend, and otherwise the
    /// value before clamping, which also tells apart the rows that tie at the floor.
    #[inline(always)]
    fn bounded_part(&self, candidate: &Candidate) -> f32 {
        if self.fields.relevance.is_some() { candidate.score() } else { candidate.unclamped() }
    }

    /// The `k` best rows.
    pub(crate) fn top(&self, k: usize) -> Result<Vec<Candidate>> {
        let mut collector = Collector::new(k, f32::NEG_INFINITY);
        self.offer_to(&mut collector)?;
        Ok(collector.finish())
    }

    /// The steps by which each of these rows came to its score.
    pub fn explain(&self, rows: impl ExactSizeIterator<Item = usize>) -> Result<Explanation> {
        const STEPS: [&str; 7] = [
            "importance",
            "age_days",
            "half_life_days",
            "factor",
            "boost",
            "effective_importance",
            "relevance",
        ];
        let has_relevance = self.fields.relevance.is_some();
        let steps = STEPS.iter().filter(|&&step| has_relevance || step != "relevance");
        let column = |&name| Ok((name, memory::with_capacity(rows.len())?));
        let mut columns = steps.map(column).collect::<Result<Explanation>>()?;
        let mut scratch = Scratch::default();
        let mut buffer = Buffer::default();
        let decay = self.rules.decay;
        for row in rows {
            let Scored { inputs, relevance, unclamped, .. } =
                self.score(Rows::Run(row..row + 1), &mut scratch)?;
            let steps = [
                inputs.importance[0],
                inputs.age[0],
                inputs.half_life[0],
                apply(Factor(decay), [inputs.age, inputs.half_life], &mut buffer)[0],
                apply(Boost(decay), [inputs.count], &mut buffer)[0],
                apply(Effective(decay), [unclamped], &mut buffer)[0],
                relevance.map_or(f32::NAN, |relevance| relevance[0]),
            ];
            columns.iter_mut().zip(steps).for_each(|((_, column), step)| column.push(step));
        }
        Ok(columns)
    }

    /// Blocks are not visited in order, so a failure starts a search for the first.
    fn checked<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.or_else(|error| {
            if error.row().is_some() { self.fields.check().and(Err(error)) } else { Err(error) }
        })
    }

    /// Checks and scores one block.
    pub(crate) fn score<'s>(
        &'s self,
        rows: Rows<'s>,
        scratch: &'s mut Scratch,
    ) -> Result<Scored<'s>> {
        let fields = &self.fields;
        let decay = self.rules.decay;
        let Moment { now, horizon } = self.moment;
        let inputs = self.decay_inputs(&rows, &mut scratch.decay)?;
        let DecayInputs { importance, age, count, half_life, mut any_missing, .. } = inputs;
        let unclamped = &*apply(
            DrawerImportance(decay),
            [importance, age, count, half_life],
            &mut scratch.unclamped,
        );

        let mut given = None;
        let mut relevance = None;
        let mut keep = None;
        let scores = if let Some(Relevance { values, metric, blend }) = &fields.relevance {
            let (values, missing) =
                metric.input().block(values, &rows, &mut scratch.given_relevance)?;
            let similarity = match metric {
                Metric::Relevance => values,
                metric => apply(*metric, [values], &mut scratch.relevance),
            };
            given = Some(values);
            relevance = Some(similarity);
            any_missing |= missing;
            let inputs = [similarity, unclamped, importance, age, half_life];
            apply(Blending { decay, blend: *blend }, inputs, &mut scratch.scores)
        } else {
            apply(Effective(decay), [unclamped], &mut scratch.scores)
        };

        if let Some(expires_at) = &fields.expires_at {
            let (expires_at, _) = expires_at.block(&rows, &mut scratch.expires_at)?;
            leave_out(scores, expires_at, |at| is_expired(at, now));
        }
        if self.moment.is_as_of() {
            leave_out(scores, inputs.created_at, |at| at > horizon);
        }
        if let Some(column) = &fields.keep {
            let (flags, missing) = WHERE.block(column, &rows, &mut scratch.keep)?;
            leave_out(scores, flags, |flag| flag != 1.0);
            keep = Some(flags);
            any_missing |= missing;
        }
        self.replace_superseded(&rows, scores, f32::NAN);
        if any_missing {
            let mut skipped = 0;
            for (slot, score) in scores.iter_mut().enumerate() {
                let lacks =
                    |column: Option<&[f32]>| column.is_some_and(|values| values[slot].is_nan());
                if inputs.origin[slot] == NO_TIME
                    || [Some(importance), given, keep].into_iter().any(lacks)
                {
                    *score = f32::NAN;
                    skipped += 1;
                }
            }
            self.skipped.fetch_add(skipped, Relaxed);
        }
        Ok(Scored {
            rows,
            first_position: self.first_position,
            inputs,
            relevance,
            unclamped,
            scores,
        })
    }

    fn replace_superseded(&self, rows: &Rows, scores: &mut [f32], with: f32) {
        if let Some(superseded) = &self.superseded {
            for (slot, score) in scores.iter_mut().enumerate() {
                *score =
                    std::hint::select_unpredictable(superseded.get(rows.at(slot)), with, *score);
            }
        }
    }
}

impl Scored<'_> {
    pub fn offer_to(&self, collector: &mut Collector) {
        collector.offer_block(self.scores, self.unclamped, self);
    }

    /// Writes each row's score under a blend with `relevance`. The rows must have been scored without one.
    pub fn blend(&self, decay: Decay, blend: Blend, relevance: &[f32], out: &mut [f32]) {
        let DecayInputs { importance, age, half_life, .. } = self.inputs;
        let inputs = [relevance, self.unclamped, importance, age, half_life];
        evaluate(&Blending { decay, blend }, inputs, out);
        leave_out(out, self.scores, f32::is_nan);
    }

    /// The row in `slot`, as it ranks with another score.
    #[inline(always)]
    pub fn with_score(&self, slot: usize, score: f32) -> Candidate {
        let (recency, position) = self.of(slot);
        Candidate::new(score, self.unclamped[slot], recency, position)
    }

    /// [`Table::bounded_part`] of each row.
    #[inline(always)]
    fn bounded_parts(&self) -> &[f32] {
        if self.relevance.is_some() { self.scores } else { self.unclamped }
    }

    /// The row in `slot`, unless it is left out.
    #[inline(always)]
    pub fn candidate(&self, slot: usize) -> Option<Candidate> {
        Some(self.scores[slot])
            .filter(|score| !score.is_nan())
            .map(|score| self.with_score(slot, score))
    }
}

impl TieBreak for Scored<'_> {
    #[inline(always)]
    fn of(&self, slot: usize) -> (i64, usize) {
        (self.inputs.origin[slot], self.first_position + self.rows.at(slot))
    }

    #[inline(always)]
    fn best(&self) -> (i64, usize) {
        let latest = self.inputs.origin.iter().fold(NO_TIME, |latest, &at| latest.max(at));
        (latest, self.first_position + self.rows.none_before())
    }
}
