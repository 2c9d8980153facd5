//! What only a store has: its file, and recall.

use std::path::PathBuf;
use std::sync::Arc;

use dwindle_core::Recall;
use dwindle_store::drawers::{DrawerStore, Whole};
use dwindle_store::saved_index;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use super::index::check_saved_config;
use super::results::{to_dicts, to_ranked};
use super::{Drawers, Holder, Names, read_filter};
use crate::error::{Result, invalid};
use crate::input::keys::read_names;
use crate::input::vectors::append_vector;
use crate::kernels::decay::DecayKernels;
use crate::runtime::{stoppable, whole_number};
use crate::table::scan::Ranked;
use crate::table::scoring::{read_blend, read_moment};

#[pyclass(extends = Drawers, frozen, name = "Store", module = "dwindle._native")]
pub struct PyStore(Arc<DrawerStore>);

#[pymethods]
impl PyStore {
    /// With no `path` it is in memory. A new one takes `decay`.
    #[new]
    fn new(
        py: Python<'_>,
        path: Option<PathBuf>,
        decay: &DecayKernels,
        cache_bytes: f64,
    ) -> Result<PyClassInitializer<Self>> {
        let settings = &decay.rules()?.settings;
        let store = stoppable(py, |stop| {
            DrawerStore::open(path.as_deref(), settings, cache_bytes as usize, stop)
        })?;
        let store = Arc::new(store);
        Ok(PyClassInitializer::from(Drawers(Holder::Store(Arc::clone(&store))))
            .add_subclass(Self(store)))
    }

    #[getter]
    fn path(&self) -> &std::ffi::OsStr {
        self.0.path().as_os_str()
    }

    /// As JSON.
    fn decay(&self, py: Python<'_>) -> Result<String> {
        Ok(stoppable(py, |stop| self.0.settings(stop))?.to_json())
    }

    fn has_decay(&self, py: Python<'_>, decay: &DecayKernels) -> Result<bool> {
        Ok(stoppable(py, |stop| self.0.settings(stop))? == decay.rules()?.settings)
    }

    fn flush(&self, py: Python<'_>) -> Result<()> {
        stoppable(py, |stop| self.0.flush(stop))
    }

    fn close(&self, py: Python<'_>) -> Result<()> {
        stoppable(py, |stop| self.0.close(stop))
    }

    fn backup(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        stoppable(py, |stop| self.0.backup(&path, stop))
    }

    fn restore(&self, path: PathBuf, from_json: &Bound<PyAny>) -> Result<()> {
        let py = from_json.py();
        if !py.detach(|| saved_index::is_one(&path)) {
            return stoppable(py, |stop| self.0.restore(&path, stop));
        }
        let (settings, scoring) = py.detach(|| saved_index::load(&path))?;
        check_saved_config(from_json, &settings, &path)?;
        py.detach(|| scoring.check_distinct())
            .map_err(|error| saved_index::damage(error, &path))?;
        let drawers = Whole { scoring, ..Whole::default() };
        stoppable(py, |stop| self.0.restore_index(&settings, &drawers, stop))
    }

    /// The ranking, and the attributes of each `Drawer` in it.
    #[expect(clippy::too_many_arguments, reason = "mirrors the Python signature")]
    fn recall<'py>(
        &self,
        text: Option<&Bound<PyString>>,
        vector: Option<&Bound<PyAny>>,
        k: &Bound<'py, PyAny>,
        moment: (i64, bool),
        groups: Names,
        domains: Names,
        created: (Option<i64>, Option<i64>),
        blend: &Bound<PyAny>,
        keyword_weight: f64,
        diversity: f64,
        explain: bool,
    ) -> Result<(Ranked<'py>, Bound<'py, PyList>)> {
        // A lone surrogate is no part of any word.
        let (py, text, mut values) = (k.py(), text.map(|text| text.to_string_lossy()), Vec::new());
        if let Some(vector) = vector {
            append_vector(vector, &mut values)?;
            if values.is_empty() {
                return Err(invalid("vector", "is a null; give an embedding, or leave it out"));
            }
        }
        let (groups, filter) = (read_names("group", groups)?, read_filter(domains, created)?);
        let recall = Recall {
            text: text.as_deref(),
            vector: vector.map(|_| &values[..]),
            k: whole_number("k", k, 0)?,
            moment: read_moment(moment),
            filter: &filter,
            blend: read_blend(blend)?,
            keyword_weight,
            diversity,
        };
        let recalled =
            stoppable(py, |stop| self.0.recall(&recall, groups.as_ref(), explain, stop))?;
        Ok((to_ranked(py, recalled.found, false)?, to_dicts(py, &recalled.drawers)?))
    }
}
