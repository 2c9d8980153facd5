//! `dwindle._native`: borrows columns, releases the GIL and maps errors. The arithmetic is the core's.
//!
//! Each module imports only from those listed before it.

#![deny(unsafe_code)]

#[cfg(target_os = "linux")]
mod huge_pages;

mod exit;

mod imports;

mod error;

mod runtime;

mod input;

mod kernels;

mod table;

mod index;

mod rewards;

#[pyo3::pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        index::{
            PySharedIndex,
            change::{PyBatch, PyChange},
            checksum::crc32,
            results::{PyFound, PyStored, Snapshot},
        },
        input::{
            arrow_stream::{ArrowArray, ArrowStream},
            cells::is_null,
            column::PyColumn,
            numbers::read_numbers,
            rows::{dict_keys, pluck, transpose},
            times::{PyTimeParser, accessed, days_between},
        },
        kernels::{
            confidence::{ConfidenceKernels, base_scores},
            decay::{DecayKernels, curve_names, half_life_for},
            discount::DiscountKernels,
        },
        rewards::{
            book::{RewardBook, compare_values, preference_reversal},
            rates::PyDomainTable,
        },
        runtime::{get_num_threads, set_num_threads, simd_level},
        table::{
            fields::PyFields,
            queries::PyQueries,
            ranker::{PyRanker, Winners},
            scoring::{Scoring, metric_names},
        },
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        crate::runtime::configure()?;
        crate::exit::register(module.py())
    }
}
