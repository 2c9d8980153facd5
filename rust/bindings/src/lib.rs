//! `dwindle._native`: borrows columns, releases the GIL and maps errors. The arithmetic is the core's,
//! and the files are the store's.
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

mod drawers;

mod index;

mod drawer_store;

mod confidence_store;

mod rewards;

#[pyo3::pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        confidence_store::Records,
        drawer_store::{
            embedding::{Embeddings, PendingVectors, PyModel, PySamples},
            store::PyStore,
        },
        drawers::new::NewDrawers,
        index::PyIndex,
        input::{
            arrow_stream::{ArrowArray, ArrowStream},
            cells::is_null,
            column::PyColumn,
            fields::{PyField, fields, null_rows},
            json::{document_metadata_to_json, metadata_to_json},
            keys::check_name,
            rows::{dict_keys, pluck, transpose},
            times::{TimeSettings, accessed, days_between},
            vectors::to_vector,
        },
        kernels::{
            confidence::{ConfidenceKernels, base_scores},
            decay::{DecayKernels, curve_names, half_life_for},
            discount::DiscountKernels,
        },
        rewards::{
            book::{RewardBook, compare_values, new_reward_id, preference_reversal},
            rates::PyDomainTable,
        },
        runtime::{get_num_threads, py_whole_number, set_num_threads, simd_level},
        table::{
            gathered::Gathered,
            offered::Offered,
            queries::PyQueries,
            scan::Scan,
            scores::Scores,
            scoring::{best_unfetched, metric_names, trend},
        },
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        crate::runtime::configure()?;
        dwindle_store::register_fork_handlers();
        crate::runtime::register_fork_hook(module.py())?;
        crate::exit::register(module.py())
    }
}
