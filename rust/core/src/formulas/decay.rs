//! Half-life decay of importance and confidence, and the boost that recall hits earn.

use super::curve::Curve;
use super::{AGE, saturated};
use super::{Clamped, Formula, Rankable};
use crate::input::{Input, Rule};
use crate::simd::{Lanes, select};

/// A larger base would magnify the rounding of the factor beyond 1e-6.
const BASE: Input = Input::new("base", Rule::Finite).fast_within(0.0, 10.0);
/// Its range is as long as that of the age, so that one running maximum checks both.
const BOOST: Input =
    Input::new("accumulated_boost", Rule::NonNegative).optional().fast_within(0.0, 1e9);
pub const HALF_LIFE: Input = Input::new("half_life_days", Rule::HalfLife).days();
pub const ACCESS_COUNT: Input = Input::new("access_count", Rule::Count).optional();
pub const IMPORTANCE: Input = Input::new("importance", Rule::Share);

/// A decay config, already checked. Formulas take the half-life as an input, as it can vary by row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Decay {
    pub curve: Curve,
    pub half_life_days: f64,
    pub grace_days: f64,
    pub floor: f64,
    pub access_boost: f64,
    pub access_boost_cap: f64,
}

impl Decay {
    pub(crate) fn clamped<F>(self, formula: F) -> Clamped<F> {
        Clamped { formula, low: self.floor, high: 1.0 }
    }

    /// The same config, known to the compiler to be exponential with no grace, if it is.
    #[inline(always)]
    pub(super) fn specialized(self) -> Option<Self> {
        (matches!(self.curve, Curve::Exponential) && self.grace_days == 0.0).then_some(Self {
            curve: Curve::Exponential,
            grace_days: 0.0,
            ..self
        })
    }

    pub fn effective_importance(self) -> Clamped<Importance> {
        self.clamped(Importance(self))
    }

    pub fn effective_confidence(self) -> Clamped<EffectiveConfidence> {
        self.clamped(EffectiveConfidence(self))
    }
}

#[derive(Clone, Copy)]
pub struct Factor(pub Decay);

impl Formula<2> for Factor {
    const INPUTS: [Input; 2] = [AGE, HALF_LIFE];

    #[inline(always)]
    fn eval<L: Lanes>(&self, [age, half_life]: [L; 2]) -> L {
        self.0.curve.factor((age - self.0.grace_days).at_least(0.0), half_life)
    }
}

/// Effective importance before clamping.
#[derive(Clone, Copy)]
pub struct Importance(pub Decay);

impl Formula<4> for Importance {
    const INPUTS: [Input; 4] = [BASE, AGE, BOOST, HALF_LIFE];
    const SPECIALIZED: bool = true;
    const IS_IMPORTANCE: bool = true;

    #[inline(always)]
    fn eval<L: Lanes>(&self, [base, age, boost, half_life]: [L; 4]) -> L {
        let factor = Factor(self.0).eval([age, half_life]).flushed_for(base);
        base.mul_add(factor, boost.at_most(self.0.access_boost_cap))
    }

    #[inline(always)]
    fn specialized(self) -> Option<Self> {
        self.0.specialized().map(Self)
    }
}

impl Rankable<4> for Importance {
    const TIE_BREAK: usize = 1;
}

/// Effective confidence before clamping: importance with no boost.
#[derive(Clone, Copy)]
pub struct EffectiveConfidence(pub Decay);

impl Formula<3> for EffectiveConfidence {
    const INPUTS: [Input; 3] = [BASE, AGE, HALF_LIFE];

    #[inline(always)]
    fn eval<L: Lanes>(&self, [base, age, half_life]: [L; 3]) -> L {
        Importance(self.0).eval([base, age, base.splat(0.0), half_life])
    }
}

#[derive(Clone, Copy)]
pub struct Boost(pub Decay);

impl Formula<1> for Boost {
    const INPUTS: [Input; 1] = [ACCESS_COUNT];

    #[inline(always)]
    fn eval<L: Lanes>(&self, [count]: [L; 1]) -> L {
        (saturated(count) * self.0.access_boost).at_most(self.0.access_boost_cap)
    }
}

/// The least age at which effective importance is at or under a threshold.
#[derive(Clone, Copy)]
pub struct AgeAt(pub Decay);

impl Formula<4> for AgeAt {
    const INPUTS: [Input; 4] = [Input::new("threshold", Rule::Finite), BASE, BOOST, HALF_LIFE];

    #[inline(always)]
    fn eval<L: Lanes>(&self, [threshold, base, boost, half_life]: [L; 4]) -> L {
        let decay = self.0;
        let boost = boost.min(decay.access_boost_cap);
        let limit = threshold.round_to_f32();
        let lasting = boost.round_to_f32();
        let floor = base.splat(decay.floor).round_to_f32();

        let to_fade = select(limit.le(lasting), 0.0, threshold - boost);
        let half_lives = decay.curve.half_lives_to_shrink((base / to_fade).max(1.0));
        let age = half_lives.mul_add(half_life, decay.grace_days);

        let never =
            limit.lt(lasting.max(floor)) | base.le(0.0) | base.splat(f64::INFINITY).le(half_life);
        let at_first = (base.round_to_f32() + lasting).round_to_f32().max(floor).min(1.0);
        select(at_first.le(limit), 0.0, select(never, f64::INFINITY, age))
    }
}

/// A drawer's effective importance before clamping, from its count of recall hits.
#[derive(Clone, Copy)]
pub(crate) struct DrawerImportance(pub Decay);

impl Formula<4> for DrawerImportance {
    const INPUTS: [Input; 4] = [IMPORTANCE, AGE, ACCESS_COUNT, HALF_LIFE];
    const SPECIALIZED: bool = true;
    const OF_DRAWERS: bool = true;
    const IS_IMPORTANCE: bool = true;

    #[inline(always)]
    fn eval<L: Lanes>(&self, [importance, age, count, half_life]: [L; 4]) -> L {
        Importance(self.0).eval([importance, age, Boost(self.0).eval([count]), half_life])
    }

    #[inline(always)]
    fn specialized(self) -> Option<Self> {
        self.0.specialized().map(Self)
    }
}
