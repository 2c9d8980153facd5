//! Every formula of the library, each written once.

pub mod blend;
pub mod confidence;
pub mod curve;
pub mod decay;
pub mod discount;
mod formula;

pub use formula::{Clamped, Formula, Rankable};

use crate::input::{Input, Rule};
use crate::simd::Lanes;

const AGE: Input = Input::new("age_days", Rule::Finite).days().fast_within(-1e9, 1e9);

/// Counts stop at the largest `u32`.
#[inline(always)]
fn saturated<L: Lanes>(count: L) -> L {
    count.at_most(f64::from(u32::MAX))
}
