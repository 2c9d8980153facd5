//! What an index hands back.

use dwindle_core::{Batch, Change, Config, Found, Keys, NO_TIME, Stored};
use numpy::{Element, PyArray1};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};

use super::change::encode;
use crate::error::Result;
use crate::input::keys::{to_column, to_list, to_object};
use crate::kernels::decay::DecayKernels;
use crate::table::ranker::Winners;
use crate::table::scoring::to_details;

/// The `DecayConfig` that a config was read from.
pub fn decay_of(py: Python<'_>, config: &Config) -> Py<DecayKernels> {
    config
        .owner
        .downcast_ref::<Py<DecayKernels>>()
        .expect("only `read_config` makes configs")
        .clone_ref(py)
}

#[pyclass(frozen, get_all, name = "Found", module = "dwindle._native")]
pub struct PyFound {
    winners: Py<Winners>,
    ids: Py<PyList>,
    skipped: usize,
    has_negative_distances: bool,
    steps: Option<Py<PyDict>>,
}

impl PyFound {
    pub fn new(py: Python<'_>, found: Found) -> Result<Self> {
        Ok(Self {
            winners: Py::new(py, Winners::new(py, &found.winners)?)?,
            ids: to_list(py, &found.ids)?.unbind(),
            skipped: found.skipped,
            has_negative_distances: found.has_negative_distances,
            steps: found
                .explanation
                .map(|steps| to_details(py, steps))
                .transpose()?
                .map(Bound::unbind),
        })
    }
}

/// One drawer's fields, with its times in microseconds.
#[pyclass(frozen, get_all, name = "Stored", module = "dwindle._native")]
pub struct PyStored {
    id: Py<PyAny>,
    importance: f64,
    created_at: i64,
    last_accessed_at: Option<i64>,
    access_count: u32,
    domain: Option<Py<PyAny>>,
    group: Option<Py<PyAny>>,
    pinned: bool,
    expires_at: Option<i64>,
}

impl PyStored {
    pub fn new(
        py: Python<'_>,
        id: &Keys,
        Stored { values, domain, group }: Stored,
    ) -> Result<Self> {
        let name = |names: &Keys| {
            names.iter().next().map(|name| to_object(py, name).map(Bound::unbind)).transpose()
        };
        let time = |at: i64| (at != NO_TIME).then_some(at);
        Ok(Self {
            id: to_object(py, id.get(0))?.unbind(),
            // The shortest decimal that names this float32: 0.8, not 0.800000011920929.
            importance: values.importance.to_string().parse().unwrap_or(values.importance.into()),
            created_at: values.created_at,
            last_accessed_at: time(values.last_accessed_at),
            access_count: values.access_count,
            domain: name(&domain)?,
            group: name(&group)?,
            pinned: values.pinned == 1,
            expires_at: time(values.expires_at),
        })
    }
}

/// Drawers and their config, as of one moment. Each method uses the drawers up.
#[pyclass(module = "dwindle._native")]
pub struct Snapshot {
    #[pyo3(get)]
    pub decay: Py<DecayKernels>,
    pub batch: Option<Batch>,
}

impl Snapshot {
    fn take(&mut self) -> PyResult<Batch> {
        self.batch.take().ok_or_else(|| PyRuntimeError::new_err("this snapshot has been used"))
    }
}

#[pymethods]
impl Snapshot {
    /// The columns that are present, by name. `domain` and `group` are codes into `domains` and
    /// `groups`. Text is a list, or for `saving` the arrays that a file has.
    fn arrays<'py>(&mut self, py: Python<'py>, saving: bool) -> Result<Bound<'py, PyDict>> {
        fn put<T: Element>(
            dict: &Bound<PyDict>,
            name: &str,
            column: Option<Vec<T>>,
        ) -> PyResult<()> {
            column
                .map_or(Ok(()), |values| dict.set_item(name, PyArray1::from_vec(dict.py(), values)))
        }
        let batch = if saving { self.take()?.for_saving()? } else { self.take()? };
        let (dict, columns) = (PyDict::new(py), batch.columns);
        for (name, keys) in
            [("id", batch.ids), ("domains", batch.domains), ("groups", batch.groups)]
        {
            match keys {
                Keys::Unset if saving => {}
                Keys::Uuids(keys) if saving => {
                    put(&dict, &format!("{name}.uuid"), Some(keys.into_flattened()))?
                }
                Keys::Texts { text, ends } if saving => {
                    put(&dict, &format!("{name}.text"), Some(text.into_bytes()))?;
                    put(&dict, &format!("{name}.ends"), Some(ends))?;
                }
                keys => dict.set_item(name, to_column(py, keys)?)?,
            }
        }
        put(&dict, "importance", columns.importance)?;
        put(&dict, "created_at", columns.created_at)?;
        put(&dict, "last_accessed_at", columns.last_accessed_at)?;
        put(&dict, "access_count", columns.access_count)?;
        put(&dict, "domain", columns.domain)?;
        put(&dict, "group", columns.group)?;
        put(&dict, "pinned", columns.pinned)?;
        put(&dict, "expires_at", columns.expires_at)?;
        Ok(dict)
    }

    /// The bytes of the change that adds them all.
    fn encode<'py>(&mut self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
        encode(py, &mut Change::Add(self.take()?))
    }
}
