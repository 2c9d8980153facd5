//! How a search's relevance combines with decay into one score.

use super::Formula;
use super::decay::{Decay, DrawerImportance, Factor};
use crate::input::{Input, Rule};
use crate::simd::{Lanes, select};

pub const RELEVANCE: Input = Input::new("relevance", Rule::Finite);
pub const DISTANCE: Input = Input::new("distance", Rule::Finite);
const UNCLAMPED: Input = Input::new("unclamped", Rule::NonNegative);

#[derive(Clone, Copy, Debug)]
pub enum Blend {
    Tilt { weight: f64 },
    WeightedSum(WeightedSum),
}

impl Blend {
    /// A relevance under which no drawer reaches `score`, however fresh and important it is.
    pub(crate) fn least_relevance(self, score: f32) -> f32 {
        /// Covers the rounding of a blend in `f32`, relative to the size of its terms.
        const MARGIN: f64 = 1e-6;
        let score = f64::from(score);
        let (weight, bonus) = match self {
            Self::Tilt { .. } => (1.0, 0.0),
            Self::WeightedSum(sum) => (sum.relevance, sum.recency + sum.importance),
        };
        let needed = score - bonus - MARGIN * (score.abs() + bonus) - f64::from(f32::MIN_POSITIVE);
        if weight > 0.0 { (needed / weight) as f32 } else { f32::NEG_INFINITY }
    }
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

/// How a search reports its scores. As a formula, it turns one into a relevance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    Relevance,
    Cosine,
    L2,
    SquaredL2,
    NegativeInnerProduct,
    /// `1 / (1 + d)`, for a distance of any kind that is not negative.
    Inverse,
}

impl Metric {
    /// The kinds of distance, by name.
    pub const NAMED: [(&str, Self); 5] = [
        ("cosine", Self::Cosine),
        ("l2", Self::L2),
        ("squared_l2", Self::SquaredL2),
        ("negative_inner_product", Self::NegativeInnerProduct),
        ("inverse", Self::Inverse),
    ];

    pub fn input(self) -> Input {
        match self {
            Self::Relevance => RELEVANCE,
            Self::Inverse => Input::new(DISTANCE.name, Rule::NearlyNonNegative),
            _ => DISTANCE,
        }
    }
}

impl Formula<1> for Metric {
    const INPUTS: [Input; 1] = [RELEVANCE];

    #[inline(always)]
    fn eval<L: Lanes>(&self, [given]: [L; 1]) -> L {
        match self {
            Self::Relevance => given,
            Self::Inverse => given.splat(1.0) / (given.max(0.0) + 1.0),
            Self::Cosine => given.splat(1.0) - given,
            // Kept finite, since a weight of zero would make NaN of an infinity.
            Self::L2 => (given * given).mul_add(-0.5, 1.0).max(f64::from(f32::MIN)),
            Self::SquaredL2 => given.mul_add(-0.5, 1.0),
            Self::NegativeInnerProduct => given.splat(0.0) - given,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct WeightedSum {
    pub relevance: f64,
    pub recency: f64,
    pub importance: f64,
}

/// A relevance, tilted by a drawer's importance.
#[derive(Clone, Copy)]
pub(crate) struct Tilted {
    pub decay: Decay,
    pub weight: f64,
}

impl Formula<2> for Tilted {
    const INPUTS: [Input; 2] = [RELEVANCE, UNCLAMPED];

    #[inline(always)]
    fn eval<L: Lanes>(&self, [relevance, unclamped]: [L; 2]) -> L {
        let kept = Effective(self.decay).eval([unclamped]).mul_add(self.weight, 1.0 - self.weight);
        // Mirrored below zero, where shrinking a score would lift it.
        relevance * select(relevance.lt(0.0), kept.splat(2.0) - kept, kept)
    }
}

/// A blend, applied to a relevance and to a drawer whose importance has been worked out. It never
/// falls as the relevance rises.
#[derive(Clone, Copy)]
pub(crate) struct Blending {
    pub decay: Decay,
    pub blend: Blend,
}

impl Formula<5> for Blending {
    const INPUTS: [Input; 5] = {
        let [importance, age, _, half_life] = DrawerImportance::INPUTS;
        [RELEVANCE, UNCLAMPED, importance, age, half_life]
    };

    #[inline(always)]
    fn eval<L: Lanes>(&self, [relevance, unclamped, importance, age, half_life]: [L; 5]) -> L {
        match self.blend {
            Blend::Tilt { weight } => {
                Tilted { decay: self.decay, weight }.eval([relevance, unclamped])
            }
            Blend::WeightedSum(sum) => {
                let factor = Factor(self.decay).eval([age, half_life]);
                let so_far = factor.mul_add(sum.recency, relevance * sum.relevance);
                importance.mul_add(sum.importance, so_far)
            }
        }
    }
}

/// A drawer's score under a blend. It never falls as the curve's factor rises.
#[derive(Clone, Copy)]
pub(crate) struct Blended {
    pub decay: Decay,
    pub metric: Metric,
    pub blend: Blend,
}

impl Formula<5> for Blended {
    const INPUTS: [Input; 5] = {
        let [importance, age, count, half_life] = DrawerImportance::INPUTS;
        [importance, age, count, half_life, RELEVANCE]
    };
    const SPECIALIZED: bool = true;
    const OF_DRAWERS: bool = true;

    #[inline(always)]
    fn eval<L: Lanes>(&self, [importance, age, count, half_life, given]: [L; 5]) -> L {
        let Self { decay, metric, blend } = *self;
        let unclamped = DrawerImportance(decay).eval([importance, age, count, half_life]);
        let inputs = [metric.eval([given]), unclamped, importance, age, half_life];
        Blending { decay, blend }.eval(inputs)
    }

    #[inline(always)]
    fn specialized(self) -> Option<Self> {
        Some(Self { decay: self.decay.specialized()?, ..self })
    }
}
