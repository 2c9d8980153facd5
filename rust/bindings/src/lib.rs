//! `dwindle._native`: borrows arrays, releases the GIL and maps errors. The arithmetic is the core's.

#![forbid(unsafe_code)]

mod arrays;
mod call;
mod cells;
mod confidence;
mod decay;
mod discount;
mod hooks;
mod rewards;
mod runtime;
mod times;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        cells::read_numbers,
        confidence::{ConfidenceKernels, base_scores},
        decay::{DecayKernels, curve_names, half_life_for},
        discount::DiscountKernels,
        hooks::install,
        rewards::{RewardBook, compare_values, preference_reversal},
        runtime::{get_num_threads, set_num_threads, simd_level},
        times::{TimeColumn, TimeReader},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
