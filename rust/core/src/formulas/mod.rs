//! Every formula of the library, each written once.

pub mod blend;
pub mod confidence;
pub mod curve;
pub mod decay;
pub mod discount;

use crate::input::{Input, Rule};
use crate::lanes::Lanes;

const AGE: Input = Input::new("age_days", Rule::Finite).days().ordinarily(-1e9, 1e9);

/// Counts stop at the largest `u32`.
#[inline(always)]
fn saturated<L: Lanes>(count: L) -> L {
    count.min(f64::from(u32::MAX))
}
