//! How a search's relevance combines with decay into one score.

use super::decay::{Decay, IMPORTANCE};
use crate::formula::Formula;
use crate::input::{Input, Rule};
use crate::lanes::Lanes;

pub const RELEVANCE: Input = Input::new("relevance", Rule::Finite);
pub const DISTANCE: Input = Input::new("distance", Rule::Finite);
const UNCLAMPED: Input = Input::new("unclamped", Rule::NonNegative);

#[derive(Clone, Copy, Debug)]
pub enum Blend {
    Tilt { weight: f64 },
    WeightedSum(WeightedSum),
}

/// Effective importance, from its value before clamping.
#[derive(Clone, Copy)]
pub(crate) struct Effective(pub Decay);

impl Formula<1> for Effective {
    const INPUTS: [Input; 1] = [UNCLAMPED];

    #[inline(always)]
    fn eval<L: Lanes>(&self, [unclamped]: [L; 1]) -> L {
        self.0.clamped(()).clamp(unclamped)
    }
}

/// A distance as a relevance.
#[derive(Clone, Copy)]
pub(crate) struct Closeness;

impl Formula<1> for Closeness {
    const INPUTS: [Input; 1] = [DISTANCE];

    #[inline(always)]
    fn eval<L: Lanes>(&self, [distance]: [L; 1]) -> L {
        distance.constant(1.0) / (distance.max(0.0) + 1.0)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Tilt {
    pub decay: Decay,
    pub weight: f64,
}

impl Formula<2> for Tilt {
    const INPUTS: [Input; 2] = [RELEVANCE, UNCLAMPED];

    #[inline(always)]
    fn eval<L: Lanes>(&self, [relevance, unclamped]: [L; 2]) -> L {
        let kept = Effective(self.decay).eval([unclamped]).mul_add(self.weight, 1.0 - self.weight);
        // Mirrored below zero, where shrinking a score would lift it.
        relevance * kept.unless(relevance.below(0.0), kept.constant(2.0) - kept)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct WeightedSum {
    pub relevance: f64,
    pub recency: f64,
    pub importance: f64,
}

impl Formula<3> for WeightedSum {
    const INPUTS: [Input; 3] = [RELEVANCE, Input::new("factor", Rule::Share), IMPORTANCE];

    #[inline(always)]
    fn eval<L: Lanes>(&self, [relevance, factor, importance]: [L; 3]) -> L {
        importance
            .mul_add(self.importance, factor.mul_add(self.recency, relevance * self.relevance))
    }
}
