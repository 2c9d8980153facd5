//! Delayed rewards in `f64`: a tracker's columns, preferences between two, and rates fitted to choices.

mod fit;
mod ledger;
mod preference;

pub use fit::{Choice, RateFit, fit_rate};
pub use ledger::{Leaving, Ledger};
pub use preference::{Terms, preference, reversal};
