//! Running a formula over many rows: in vectors, on threads, into an array or a top-k.

mod block_input;
mod copy;
pub(crate) mod driver;
mod evaluate;
mod kernel;
mod pruner;
pub mod threads;
mod top_k;

pub(crate) use block_input::BlockInput;
pub use copy::{copy_instants, copy_numbers, fill_ages, flags_by_address};
pub(crate) use evaluate::{evaluate, evaluate_mixed, upper_bounds};
pub use kernel::{Kernel, WHERE};
pub(crate) use pruner::{Pruner, is_under, pick_at_least, pick_reaching};
pub use top_k::Candidate;
pub(crate) use top_k::{Collector, TieBreak, leave_out, replace_where};
