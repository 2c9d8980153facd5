//! Hyperbolic discounting of delayed rewards.

use super::{Clamped, Formula, Rankable};
use crate::input::{Input, Rule};
use crate::simd::{Lanes, select};

pub const AMOUNT: Input = Input::new("amount", Rule::NonNegative);
// Within these ranges and the usual time units, no step overflows or underflows `f32`.
pub const DELAY: Input = Input::new("delay", Rule::NonNegative).fast_within(0.0, 1e19);
pub const RATE: Input = Input::new("rate", Rule::NonNegative).fast_within(0.0, 1e6);

/// A discount config, already checked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Discount {
    pub time_unit: f64,
    pub worth_waiting_threshold: f64,
}

impl Discount {
    fn suits_f32(self) -> bool {
        self.time_unit >= 1e-12
    }

    /// Subjective value in the form that rankings take; it has no bounds of its own.
    pub fn ranked(self) -> Clamped<SubjectiveValue> {
        Clamped { formula: SubjectiveValue(self), low: 0.0, high: f64::INFINITY }
    }
}

#[derive(Clone, Copy)]
pub struct SubjectiveValue(pub Discount);

impl Formula<3> for SubjectiveValue {
    const INPUTS: [Input; 3] = [AMOUNT, DELAY, RATE];
    const SPECIALIZED: bool = true;

    #[inline(always)]
    fn eval<L: Lanes>(&self, [amount, delay, rate]: [L; 3]) -> L {
        amount / rate.mul_add(delay / self.0.time_unit, 1.0)
    }

    /// Dividing by a time unit of 1 changes no bit, so it can be left out.
    #[inline(always)]
    fn specialized(self) -> Option<Self> {
        (self.0.time_unit == 1.0).then_some(Self(Discount { time_unit: 1.0, ..self.0 }))
    }

    fn suits_f32(&self) -> bool {
        self.0.suits_f32()
    }
}

impl Rankable<3> for SubjectiveValue {
    const TIE_BREAK: usize = 1;
}

#[derive(Clone, Copy)]
pub struct ValueRatio(pub Discount);

impl Formula<2> for ValueRatio {
    const INPUTS: [Input; 2] = [DELAY, RATE];

    #[inline(always)]
    fn eval<L: Lanes>(&self, [delay, rate]: [L; 2]) -> L {
        SubjectiveValue(self.0).eval([delay.splat(1.0), delay, rate])
    }

    fn suits_f32(&self) -> bool {
        self.0.suits_f32()
    }
}

/// 1 where the value ratio reaches the threshold, else 0.
///
/// It allows for the ratio's own error, so that it is 1 at the [`OptimalDelay`] however that rounds.
#[derive(Clone, Copy)]
pub struct WorthWaiting(pub Discount);

impl Formula<3> for WorthWaiting {
    const INPUTS: [Input; 3] = [DELAY, RATE, Input::new("threshold", Rule::Share)];

    #[inline(always)]
    fn eval<L: Lanes>(&self, [delay, rate, threshold]: [L; 3]) -> L {
        let ratio = ValueRatio(self.0).eval([delay, rate]);
        select((threshold * (1.0 - 1e-6)).le(ratio), 1.0, delay.splat(0.0))
    }

    fn suits_f32(&self) -> bool {
        self.0.suits_f32()
    }
}

/// The longest delay after which an amount is still worth `min_value`.
#[derive(Clone, Copy)]
pub struct OptimalDelay(pub Discount);

impl Formula<3> for OptimalDelay {
    // Within these ranges no quotient on the way overflows `f32` where the result would not.
    const INPUTS: [Input; 3] = [
        AMOUNT.fast_within(0.0, 1e15),
        Input::new("min_value", Rule::NonNegative).fast_within(1e-9, 1e15),
        RATE.fast_within(1e-12, 1e6),
    ];

    #[inline(always)]
    fn eval<L: Lanes>(&self, [amount, min_value, rate]: [L; 3]) -> L {
        let delay = (amount - min_value).max(0.0) / min_value / rate * self.0.time_unit;
        let delay = select(rate.min(min_value).le(0.0), f64::INFINITY, delay);
        select(amount.round_to_f32().lt(min_value.round_to_f32()), 0.0, delay)
    }

    fn suits_f32(&self) -> bool {
        (1e-9..=1e9).contains(&self.0.time_unit)
    }
}
