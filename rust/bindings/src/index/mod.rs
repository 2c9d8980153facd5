//! The core's index behind a lock. The lock is only ever taken with the GIL released.

mod batch;
mod checksum;
mod keys;

use std::sync::{Arc, PoisonError, RwLock};

use dwindle_core::index::{Config, Found, IfUnknown, Index, IndexError};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use crate::decay::DecayKernels;
use crate::hooks::{Error, Result};
use crate::runtime::whole_number;
use crate::table::{Fields, Winners, to_python};
pub use batch::check_fields;
use batch::{Incoming, read_batch, renumbered, to_dict};
pub use checksum::crc32;
use keys::{read_key, read_keys, to_list};

type Outcome<T> = std::result::Result<T, IndexError>;

struct State {
    index: Index,
    /// The `DecayConfig` that the index follows, kept under the same lock.
    decay: Arc<Py<DecayKernels>>,
}

#[pyclass(frozen, module = "dwindle._native")]
pub struct SharedIndex(RwLock<State>);

impl From<IndexError> for Error {
    fn from(error: IndexError) -> Self {
        match error {
            IndexError::Input(error) => error.into(),
            IndexError::Unknown(id) => Python::attach(|py| {
                let id = to_list(py, &id).and_then(|id| id.get_item(0));
                id.map_or_else(|error| error, |id| PyKeyError::new_err(id.unbind())).into()
            }),
        }
    }
}

fn read_config(decay: &Bound<DecayKernels>) -> Result<Config> {
    Ok(Config {
        decay: decay.get().decay()?,
        domain_half_lives: decay
            .getattr("domain_half_lives")?
            .extract::<Option<_>>()?
            .unwrap_or_default(),
        age_from_last_access: decay.getattr("age_from")?.eq("last_accessed_at")?,
    })
}

fn if_unknown(skip: bool) -> IfUnknown {
    if skip { IfUnknown::Skip } else { IfUnknown::Raise }
}

fn hand_back(py: Python<'_>, found: Found) -> Result<(Bound<'_, PyList>, Winners<'_>)> {
    let Found { ranked, ids, explanation } = found;
    Ok((to_list(py, &ids)?, to_python(py, &ranked.winners, ranked.skipped, explanation)?))
}

impl SharedIndex {
    fn read<T: Send>(&self, py: Python<'_>, read: impl FnOnce(&State) -> T + Send) -> T {
        py.detach(|| read(&self.0.read().unwrap_or_else(PoisonError::into_inner)))
    }

    fn write<T: Send>(&self, py: Python<'_>, write: impl FnOnce(&mut State) -> T + Send) -> T {
        py.detach(|| write(&mut self.0.write().unwrap_or_else(PoisonError::into_inner)))
    }
}

#[pymethods]
impl SharedIndex {
    #[new]
    fn new(decay: Bound<DecayKernels>) -> Result<Self> {
        Ok(Self(RwLock::new(State {
            index: Index::new(read_config(&decay)?),
            decay: Arc::new(decay.unbind()),
        })))
    }

    fn decay(&self, py: Python<'_>) -> Py<DecayKernels> {
        self.read(py, |state| Arc::clone(&state.decay)).clone_ref(py)
    }

    fn set_decay(&self, py: Python<'_>, decay: Bound<DecayKernels>) -> Result<()> {
        let (config, decay) = (read_config(&decay)?, Arc::new(decay.unbind()));
        // The old config is handed out of the lock, to be dropped with the GIL held.
        self.write(py, |state| {
            state.index.set_config(config);
            std::mem::replace(&mut state.decay, decay)
        });
        Ok(())
    }

    fn __len__(&self, py: Python<'_>) -> usize {
        self.read(py, |state| state.index.len())
    }

    fn contains(&self, id: &Bound<PyAny>) -> Result<bool> {
        let ids = read_key("id", id)?;
        Ok(self.read(id.py(), |state| state.index.count(&ids))? == 1)
    }

    fn ids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        to_list(py, &self.read(py, |state| state.index.ids()))
    }

    fn get<'py>(&self, id: &Bound<'py, PyAny>) -> Result<Bound<'py, PyDict>> {
        let (py, ids) = (id.py(), read_key("id", id)?);
        Ok(to_dict(py, self.read(py, |state| state.index.get(&ids))?, false)?)
    }

    /// The config and the columns, of all drawers or of a group's, as of one moment.
    fn snapshot<'py>(
        &self,
        py: Python<'py>,
        group: Option<&Bound<PyAny>>,
        packed: bool,
    ) -> Result<(Py<DecayKernels>, Bound<'py, PyDict>)> {
        let group = group.map(|group| read_key("group", group)).transpose()?;
        let (decay, batch) =
            self.read(py, |state| (Arc::clone(&state.decay), state.index.snapshot(group.as_ref())));
        Ok((decay.clone_ref(py), to_dict(py, batch?, packed)?))
    }

    /// Adds drawers, or with `replace=None` updates them. Returns how many were written.
    ///
    /// Empties `fields` once they are copied, so that the index can grow into their memory.
    fn put(
        &self,
        fields: &Bound<PyDict>,
        rows: usize,
        skip: Vec<u32>,
        replace: Option<bool>,
    ) -> Result<usize> {
        let Incoming { batch, kept } = read_batch(fields, rows, &skip)?;
        fields.clear();
        let written = batch.ids.len();
        let outcome = self.write(fields.py(), |state| match replace {
            Some(replace) => state.index.add(batch, replace),
            None => state.index.update(batch),
        });
        outcome.map_err(|error| renumbered(error, kept.as_deref()))?;
        Ok(written)
    }

    fn remove(&self, py: Python<'_>, ids: &Bound<PyAny>) -> Result<usize> {
        let ids = read_keys("ids", ids, &[])?;
        Ok(self.write(py, |state| state.index.remove(&ids))?)
    }

    fn record_access(
        &self,
        py: Python<'_>,
        ids: &Bound<PyAny>,
        now: i64,
        skip_unknown: bool,
    ) -> Result<()> {
        let ids = read_keys("ids", ids, &[])?;
        Ok(self.write(py, |state| state.index.record_access(&ids, now, if_unknown(skip_unknown)))?)
    }

    fn prune<'py>(
        &self,
        py: Python<'py>,
        now: i64,
        at_most: Option<f32>,
        min_idle_days: f64,
        dry_run: bool,
    ) -> Result<Bound<'py, PyList>> {
        let find = |state: &State| state.index.prunable(now, at_most, min_idle_days);
        let prune = |state: &mut State| -> Outcome<_> {
            let ids = find(state)?;
            state.index.remove(&ids).map(|_| ids)
        };
        Ok(to_list(py, &if dry_run { self.read(py, find) } else { self.write(py, prune) }?)?)
    }

    fn top<'py>(
        &self,
        k: &Bound<'py, PyAny>,
        now: i64,
        group: Option<&Bound<PyAny>>,
        explain: bool,
    ) -> Result<(Bound<'py, PyList>, Winners<'py>)> {
        let (py, k) = (k.py(), whole_number("k", k, 0)?);
        let group = group.map(|group| read_key("group", group)).transpose()?;
        hand_back(py, self.read(py, |state| state.index.top(k, now, group.as_ref(), explain))?)
    }

    #[expect(clippy::too_many_arguments, reason = "mirrors the Python signature")]
    fn rerank<'py>(
        &self,
        ids: &Bound<'py, PyAny>,
        fields: &Bound<'py, PyDict>,
        weights: Vec<f64>,
        k: &Bound<'py, PyAny>,
        now: i64,
        skip_unknown: bool,
        explain: bool,
    ) -> Result<(Bound<'py, PyList>, Winners<'py>)> {
        let (py, k, ids) = (k.py(), whole_number("k", k, 0)?, read_keys("ids", ids, &[])?);
        let fields = Fields::borrow(fields, ids.len())?;
        let (relevance, unknown) = (fields.relevance(&weights)?, if_unknown(skip_unknown));
        hand_back(
            py,
            self.read(py, |state| state.index.rerank(&ids, relevance, k, now, unknown, explain))?,
        )
    }
}
