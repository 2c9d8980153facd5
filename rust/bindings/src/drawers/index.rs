//! What only an index has: a config of the caller's own, and loading.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dwindle_core::{Batch, Config, DecaySettings, Index, SharedIndex};
use dwindle_store::saved_index;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::{Drawers, Holder, read, to_saved};
use crate::error::{Result, at_row};
use crate::exit;
use crate::kernels::decay::DecayKernels;

pub fn read_config(decay: Bound<DecayKernels>) -> Result<Config> {
    Ok(Config { rules: Arc::clone(decay.get().rules()?), owner: Arc::new(decay.unbind()) })
}

/// The config in a file, which `from_json` makes a `DecayConfig` of, and so checks.
pub fn check_saved_config(
    from_json: &Bound<PyAny>,
    settings: &DecaySettings,
    name: &Path,
) -> Result<Config> {
    let (py, _running) = (from_json.py(), exit::python_may_run(from_json.py()));
    let decay = from_json.call1((settings.to_json(),));
    let as_damage = |error| saved_index::damage(at_row(py, error, "its config", 0), name);
    read_config(decay.map_err(as_damage)?.cast_into().map_err(PyErr::from)?)
}

#[pyclass(extends = Drawers, frozen, name = "Index", module = "dwindle._native")]
pub struct PyIndex(Arc<SharedIndex>);

impl PyIndex {
    fn of(index: Index) -> PyClassInitializer<Self> {
        let index = Arc::new(SharedIndex::new(index));
        PyClassInitializer::from(Drawers(Holder::Index(Arc::clone(&index))))
            .add_subclass(Self(index))
    }

    fn from_saved<'py>(
        (settings, batch): (DecaySettings, Batch),
        name: &Path,
        from_json: &Bound<'py, PyAny>,
    ) -> Result<Bound<'py, Self>> {
        let (py, config) = (from_json.py(), check_saved_config(from_json, &settings, name)?);
        let index = py.detach(|| {
            Index::from_batch(config, batch).map_err(|error| saved_index::damage(error, name))
        })?;
        Ok(Bound::new(py, Self::of(index))?)
    }
}

#[pymethods]
impl PyIndex {
    #[new]
    fn new(decay: Bound<DecayKernels>) -> Result<PyClassInitializer<Self>> {
        Ok(Self::of(Index::new(read_config(decay)?)))
    }

    #[staticmethod]
    fn load<'py>(path: PathBuf, from_json: &Bound<'py, PyAny>) -> Result<Bound<'py, Self>> {
        Self::from_saved(from_json.py().detach(|| saved_index::load(&path))?, &path, from_json)
    }

    #[staticmethod]
    fn from_bytes<'py>(bytes: &[u8], from_json: &Bound<'py, PyAny>) -> Result<Bound<'py, Self>> {
        let name = Path::new("this pickle");
        Self::from_saved(from_json.py().detach(|| saved_index::read(bytes, name))?, name, from_json)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
        let saved = to_saved(py, &self.0)?;
        Ok(PyBytes::new_with(py, saved.size(), |out| Ok(py.detach(|| saved.write_to(out))?))?)
    }

    fn decay(&self, py: Python<'_>) -> Result<Py<DecayKernels>> {
        let owner = read(py, &self.0, 0, |index| Ok(Arc::clone(&index.config().owner)))?;
        Ok(owner.downcast_ref::<Py<DecayKernels>>().expect("`read_config` made it").clone_ref(py))
    }
}
