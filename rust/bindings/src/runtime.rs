//! The SIMD level, the thread count, and when a call lets go of the GIL.

use std::num::NonZeroUsize;

use dwindle_core::{simd, threads};
use pyo3::marker::Ungil;
use pyo3::prelude::*;
use pyo3::types::PyBool;

use crate::hooks::{Result, refuse, refuse_value};

/// Below this, taking the GIL back from a busy thread could cost far more than the work.
const ROWS_WORTH_DETACHING: usize = 1 << 15;

pub fn detached_if_large<T: Ungil>(
    py: Python<'_>,
    rows: usize,
    work: impl Ungil + FnOnce() -> T,
) -> T {
    if rows < ROWS_WORTH_DETACHING { work() } else { py.detach(work) }
}

/// An integer of at least `least`. One too large for the machine stands for "all".
pub fn whole_number(name: &'static str, value: &Bound<PyAny>, least: usize) -> Result<usize> {
    let number = match value.extract::<usize>() {
        Ok(number) => Some(number),
        Err(_) => value
            .call_method0("__index__")
            .and_then(|n| n.gt(0))
            .unwrap_or(false)
            .then_some(usize::MAX),
    };
    number.filter(|&number| number >= least && !value.is_instance_of::<PyBool>()).ok_or_else(|| {
        refuse_value(name, None, value, &format!("is not allowed; give an integer >= {least}"))
    })
}

/// The instruction set in use: "baseline", "sse4.2", "avx2", "avx512" or "neon".
///
/// It is the widest that the CPU has, unless DWINDLE_SIMD names another before import.
#[pyfunction]
pub fn simd_level() -> Result<&'static str> {
    simd::level_name().map_err(|problem| refuse("DWINDLE_SIMD", problem))
}

/// The most threads that one call uses. By default, the CPUs that this process may run on.
#[pyfunction]
pub fn get_num_threads() -> usize {
    threads::limit()
}

/// Set the most threads that one call uses. Results do not depend on it.
#[pyfunction]
pub fn set_num_threads(n: &Bound<PyAny>) -> Result<()> {
    threads::set_limit(NonZeroUsize::new(whole_number("n", n, 1)?).unwrap_or(NonZeroUsize::MIN));
    Ok(())
}
