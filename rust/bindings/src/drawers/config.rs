//! A `DecayConfig` as an index or a store keeps it.

use std::path::Path;
use std::sync::Arc;

use dwindle_core::{Config, DecaySettings};
use dwindle_store::saved_index;
use pyo3::prelude::*;

use crate::error::{Result, at_row};
use crate::exit;
use crate::kernels::decay::DecayKernels;

pub fn read_config(decay: Bound<DecayKernels>) -> Result<Config> {
    Ok(Config { rules: Arc::clone(decay.get().rules()?), owner: Arc::new(decay.unbind()) })
}

/// Checks the config in a saved index, by having `from_json` make a `DecayConfig` of it.
pub fn check_saved_config(
    from_json: &Bound<PyAny>,
    settings: &DecaySettings,
    name: &Path,
) -> Result<Config> {
    let py = from_json.py();
    let _running = exit::python_may_run(py);
    let decay = from_json.call1((settings.to_json(),));
    let as_damage = |error| saved_index::damage(at_row(py, error, "its config", 0), name);
    read_config(decay.map_err(as_damage)?.cast_into().map_err(PyErr::from)?)
}
