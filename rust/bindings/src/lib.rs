//! `dwindle._native`: borrows arrays, releases the GIL and maps errors. The arithmetic is the core's.

#![deny(unsafe_code)]

mod arrays;
mod call;
mod cells;
mod confidence;
mod decay;
mod discount;
mod hooks;
#[cfg(target_os = "linux")]
mod huge_pages;
mod index;
mod rewards;
mod rows;
mod runtime;
mod table;
mod times;
mod zone;

#[pyo3::pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::{
        cells::{domain_codes, find_nulls, read_numbers},
        confidence::{ConfidenceKernels, base_scores},
        decay::{DecayKernels, curve_names, half_life_for},
        discount::DiscountKernels,
        hooks::install,
        index::{SharedIndex, check_fields, crc32},
        rewards::{RewardBook, compare_values, preference_reversal},
        rows::{dict_keys, pluck, transpose},
        runtime::{get_num_threads, set_num_threads, simd_level},
        table::{rank_table, score_table},
        times::{TimeColumn, TimeReader},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
