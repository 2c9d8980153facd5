//! How far a record can be trusted, and what a hook should do about it.

use super::curve::Curve;
use super::{AGE, saturated};
use super::{Clamped, Formula, Rankable};
use crate::input::{Input, Rule};
use crate::simd::{Lanes, select};

/// The score of a new record, by the code of its source.
pub const BASE_SCORES: [f64; 5] = [0.8, 0.7, 0.6, 0.5, 0.1];

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ContributorRule {
    Share,
    Bonus,
}

/// A confidence config, already checked. As a formula, it is the confidence before clamping.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Confidence {
    pub half_life_days: f64,
    pub ref_boost: f64,
    /// Infinite for no cap.
    pub confirmation_cap: f64,
    pub contributor_rule: ContributorRule,
    pub deny_threshold: f64,
    pub attach_threshold: f64,
}

impl Confidence {
    pub fn clamped(self) -> Clamped<Self> {
        Clamped { formula: self, low: 0.0, high: 1.0 }
    }
}

pub const SOURCE: Input = Input::new("source", Rule::Source);
pub const CONFIRMATIONS: Input = Input::new("confirmation_count", Rule::Count);
pub const CONTRIBUTORS: Input = Input::new("contributor_count", Rule::Count);

impl Formula<5> for Confidence {
    const INPUTS: [Input; 5] =
        [SOURCE, CONFIRMATIONS, CONTRIBUTORS, AGE, Input::new("has_ref", Rule::Flag).optional()];
    const SPECIALIZED: bool = true;

    #[inline(always)]
    fn eval<L: Lanes>(&self, [source, confirmations, contributors, age, has_ref]: [L; 5]) -> L {
        let base = source.look_up(BASE_SCORES);
        let mut confirmed = (saturated(confirmations) + 2.0).log2();
        if self.confirmation_cap.is_finite() {
            confirmed = confirmed.min(self.confirmation_cap);
        }
        let authors = contributors.at_least(1.0).at_most(3.0);
        let contributors = match self.contributor_rule {
            ContributorRule::Share => authors * (1.0 / 3.0),
            ContributorRule::Bonus => (authors - 1.0).mul_add(0.1, 1.0),
        };
        // This is exactly 1 or `ref_boost`, which is at least 1.
        let reference = has_ref.mul_add(age.splat(self.ref_boost) - 1.0, 1.0);
        // The logarithm takes longest, so the other terms are multiplied meanwhile. The base comes
        // last: 3 * 1/3 rounds to exactly 1, so a record with that support sits on its base.
        let weight = base * (confirmed * (contributors * reference));
        let factor = Curve::Exponential.factor(age.at_least(0.0), age.splat(self.half_life_days));
        weight * factor.flushed_for(weight)
    }

    fn suits_f32(&self) -> bool {
        self.ref_boost <= 1000.0
    }

    #[inline(always)]
    fn specialized(self) -> Option<Self> {
        let usual = Self {
            confirmation_cap: f64::INFINITY,
            contributor_rule: ContributorRule::Share,
            ..self
        };
        (self == usual).then_some(usual)
    }
}

impl Rankable<5> for Confidence {
    const TIE_BREAK: usize = 3;
}

/// 2 to deny the read, 1 to attach the record, 0 to allow the read alone.
#[derive(Clone, Copy)]
pub struct Gate(pub Confidence);

impl Formula<2> for Gate {
    const INPUTS: [Input; 2] =
        [Input::new("confidence", Rule::Share), Input::new("confirmed", Rule::Flag)];

    #[inline(always)]
    fn eval<L: Lanes>(&self, [confidence, confirmed]: [L; 2]) -> L {
        let confidence = confidence.round_to_f32();
        let zero = confidence.splat(0.0);
        let attach = zero.splat(self.0.attach_threshold).round_to_f32().le(confidence);
        let deny = zero.splat(self.0.deny_threshold).round_to_f32().le(confidence);
        select(deny & zero.lt(confirmed), 2.0, select(attach, 1.0, zero))
    }
}
