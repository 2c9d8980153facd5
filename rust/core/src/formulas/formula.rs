//! What every formula is: a function of `N` named inputs, for vectors and scalars alike.

use crate::input::{Input, Result};
use crate::simd::{Float64, Lanes, Scalar};

/// Written once, for vectors and scalars alike. `eval` must be `#[inline(always)]`.
pub trait Formula<const N: usize>: Copy + Sync {
    const INPUTS: [Input; N];
    /// Whether [`specialized`](Self::specialized) ever gives anything.
    const SPECIALIZED: bool = false;
    /// Whether it scores the rows of tables, where ages are held as instants.
    const OF_DRAWERS: bool = false;
    /// Whether it is `base * factor + boost`, before clamping.
    const IS_IMPORTANCE: bool = false;
    /// Whether it is such a sum, clamped from below by its [`floor`](Self::floor). A floor hides the
    /// far end of the curve, so the formula gets loops that take no care over underflow.
    const HAS_FLOOR: bool = false;

    fn eval<L: Lanes>(&self, inputs: [L; N]) -> L;

    /// The least result that the formula can give.
    fn floor(&self) -> f64 {
        f64::NEG_INFINITY
    }

    /// False if the config is so extreme that every row needs `f64`.
    fn suits_f32(&self) -> bool {
        true
    }

    /// The same formula with its usual settings as constants, if those are what it has. It then gets
    /// loops of its own, with no branches. Only the most used formulas are worth their size.
    #[inline(always)]
    fn specialized(self) -> Option<Self> {
        None
    }

    /// Checks one row and evaluates it in `f64`.
    #[inline]
    fn scalar(&self, values: [f64; N]) -> Result<f64> {
        for (input, value) in Self::INPUTS.iter().zip(values) {
            input.check(value, None)?;
        }
        Ok(self.unchecked(values))
    }

    /// Evaluates one row in `f64`, for values that were checked before.
    #[inline]
    fn unchecked(&self, values: [f64; N]) -> f64 {
        self.eval::<Float64>(values.map(Scalar)).0
    }
}

/// A formula that rows can be ranked by.
pub trait Rankable<const N: usize>: Formula<N> {
    /// Which input is the age or delay that breaks ties.
    const TIE_BREAK: usize;
}

/// A formula whose results are kept within bounds. Rankings look beneath the bounds to break ties.
#[derive(Clone, Copy)]
pub struct Clamped<F> {
    pub formula: F,
    pub low: f64,
    pub high: f64,
}

impl<F> Clamped<F> {
    #[inline(always)]
    pub(crate) fn clamp<L: Lanes>(&self, value: L) -> L {
        value.max(self.low).min(self.high)
    }
}

impl<const N: usize, F: Formula<N>> Formula<N> for Clamped<F> {
    const INPUTS: [Input; N] = F::INPUTS;
    const SPECIALIZED: bool = F::SPECIALIZED;
    const OF_DRAWERS: bool = F::OF_DRAWERS;
    const HAS_FLOOR: bool = F::IS_IMPORTANCE;

    #[inline(always)]
    fn eval<L: Lanes>(&self, inputs: [L; N]) -> L {
        self.clamp(self.formula.eval(inputs))
    }

    fn floor(&self) -> f64 {
        self.low
    }

    fn suits_f32(&self) -> bool {
        self.formula.suits_f32()
    }

    #[inline(always)]
    fn specialized(self) -> Option<Self> {
        Some(Self { formula: self.formula.specialized()?, ..self })
    }
}
