//! The shapes of decay. Each is 1 at age zero and ½ at one half-life.
//!
//! The index needs every curve never to rise with age, even in the last bit. Build a new one only
//! from steps that each preserve or reverse order.

use crate::error::{Error, Result};
use crate::simd::{Float64, Lanes, Scalar, select};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Curve {
    Exponential,
    Hyperbolic,
    Gaussian,
    Linear,
    /// `stretch` is `2^(1/exponent) - 1`, which puts ½ at one half-life.
    Power {
        exponent: f64,
        stretch: f64,
    },
}

impl Curve {
    /// Every curve by name. Only `power` reads `exponent`.
    pub fn all(exponent: f64) -> [(&'static str, Self); 5] {
        [
            ("exponential", Self::Exponential),
            ("hyperbolic", Self::Hyperbolic),
            ("gaussian", Self::Gaussian),
            ("linear", Self::Linear),
            ("power", Self::Power { exponent, stretch: exponent.recip().exp2() - 1.0 }),
        ]
    }

    pub fn named(name: &str, exponent: f64) -> Result<Self> {
        let found = Self::all(exponent).into_iter().find(|(known, _)| *known == name);
        found.map(|(_, curve)| curve).ok_or_else(|| Error::input("curve", None, "is unknown"))
    }

    /// The share that is left at an age of 0 or more.
    #[inline(always)]
    pub(crate) fn factor<L: Lanes>(self, age: L, half_life: L) -> L {
        // The other curves take a true division, so that one half-life gives exactly ½.
        match self {
            Self::Exponential => age.share_left(half_life),
            Self::Hyperbolic => age.splat(1.0) / (age / half_life + 1.0),
            Self::Gaussian => {
                let x = age / half_life;
                (x * x).exp2_minus()
            }
            Self::Linear => (age / half_life).mul_add(-0.5, 1.0).max(0.0),
            Self::Power { exponent, stretch } => {
                ((age / half_life).mul_add(stretch, 1.0).log2() * exponent).exp2_minus()
            }
        }
    }

    /// The half-lives it takes to shrink `ratio` times, for a ratio from 1 to infinity.
    #[inline(always)]
    pub(crate) fn half_lives_to_shrink<L: Lanes>(self, ratio: L) -> L {
        let halvings = select(ratio.splat(f64::INFINITY).le(ratio), ratio, ratio.log2());
        match self {
            Self::Exponential => halvings,
            Self::Hyperbolic => ratio - 1.0,
            Self::Gaussian => halvings.sqrt(),
            Self::Linear => ratio.splat(-2.0) / ratio + 2.0,
            Self::Power { exponent, stretch } => {
                (ratio.splat(1.0) / (halvings / exponent).exp2_minus() - 1.0) / stretch
            }
        }
    }

    /// The half-life with which the curve is at `factor` after `days`.
    pub fn half_life_for(self, factor: f64, days: f64) -> f64 {
        days / self.half_lives_to_shrink::<Float64>(Scalar(factor.recip())).0
    }
}
