//! A write to an index that has been read and checked as far as it can be without the index.

use std::sync::Arc;

use dwindle_core::{Batch, Change, Config, Error as CoreError, IfUnknown};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::error::Result;
use crate::input::keys::read_id_column;
use crate::kernels::decay::DecayKernels;
use crate::runtime::detached_if_large;
use crate::table::fields::PyFields;

pub fn read_config(decay: Bound<DecayKernels>) -> Result<Config> {
    Ok(Config { rules: Arc::clone(decay.get().rules()?), owner: Arc::new(decay.unbind()) })
}

pub fn if_unknown(skip: bool) -> IfUnknown {
    if skip { IfUnknown::Skip } else { IfUnknown::Raise }
}

/// Drawers that are being gathered from a table or a stream.
#[derive(Default)]
#[pyclass(name = "Batch", module = "dwindle._native")]
pub struct PyBatch {
    batch: Option<Batch>,
    /// The caller's rows so far, and those of them that were skipped.
    rows: usize,
    skipped: Vec<usize>,
}

#[pymethods]
impl PyBatch {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// From the named arrays of a file.
    #[staticmethod]
    fn from_arrays(py: Python<'_>, arrays: Vec<(String, PyReadonlyArray1<u8>)>) -> Result<Self> {
        let arrays = arrays
            .iter()
            .map(|(name, bytes)| Ok((name.as_str(), bytes.as_slice()?)))
            .collect::<PyResult<_>>()?;
        Ok(Self { batch: Some(py.detach(|| Batch::from_arrays(arrays))?), ..Self::default() })
    }

    /// Copies in a table, less the sorted rows of `skip`. With no `skip`, a table that lacks an id,
    /// importance or creation time is not taken, and the answer is false.
    #[pyo3(signature = (fields, skip=None))]
    fn extend(
        &mut self,
        py: Python<'_>,
        fields: &PyFields,
        skip: Option<PyReadonlyArray1<i64>>,
    ) -> Result<bool> {
        let skip = skip.as_ref().map(|skip| skip.as_slice()).transpose().map_err(PyErr::from)?;
        dwindle_core::ensure_memory(24 * skip.map_or(0, <[_]>::len))?;
        let skip = skip.map(|skip| Vec::from_iter(skip.iter().map(|&row| row as usize)));
        let ids = fields.get("id").ok_or_else(|| CoreError::input("id", None, "is required"))?;
        let read = || {
            Batch::read(&fields.of_drawers(), &ids, fields.get("group").as_ref(), skip.as_deref())
        };
        let Some(batch) = detached_if_large(py, fields.len, read)? else { return Ok(false) };
        let skip = skip.unwrap_or_default();
        match &mut self.batch {
            Some(whole) if !whole.ids.is_empty() => {
                whole.append(batch).map_err(|error| renumbered(error, &skip))?
            }
            whole => *whole = Some(batch),
        }
        self.skipped.try_reserve(skip.len())?;
        self.skipped.extend(skip.iter().map(|row| self.rows + row));
        self.rows += fields.len;
        Ok(true)
    }

    fn take_as_add(&mut self) -> PyChange {
        self.take_as_change(Change::Add)
    }

    fn take_as_replace(&mut self) -> PyChange {
        self.take_as_change(Change::Replace)
    }

    fn take_as_update(&mut self) -> PyChange {
        self.take_as_change(Change::Update)
    }
}

impl PyBatch {
    fn take_as_change(&mut self, change: fn(Batch) -> Change) -> PyChange {
        let Self { batch, skipped, .. } = std::mem::take(self);
        PyChange { change: Some(change(batch.unwrap_or_default())), skipped }
    }
}

/// An error about the rows that were kept, with its row as the caller counts it.
pub fn renumbered(error: CoreError, skipped: &[usize]) -> CoreError {
    error.renumbered(|row| {
        Some(skipped.iter().fold(row, |row, &skipped| row + usize::from(skipped <= row)))
    })
}

#[pyclass(name = "Change", module = "dwindle._native")]
pub struct PyChange {
    change: Option<Change>,
    pub skipped: Vec<usize>,
}

fn spent() -> PyErr {
    PyRuntimeError::new_err("this change has been made")
}

impl PyChange {
    fn of(change: Change) -> Self {
        Self { change: Some(change), skipped: Vec::new() }
    }

    pub fn get(&self) -> PyResult<&Change> {
        self.change.as_ref().ok_or_else(spent)
    }

    pub fn take(&mut self) -> PyResult<Change> {
        self.change.take().ok_or_else(spent)
    }
}

#[pymethods]
impl PyChange {
    #[staticmethod]
    fn remove(ids: &Bound<PyAny>) -> Result<Self> {
        Ok(Self::of(Change::Remove(read_id_column(ids)?)))
    }

    #[staticmethod]
    fn access(ids: &Bound<PyAny>, at: i64, skip_unknown: bool) -> Result<Self> {
        Ok(Self::of(Change::Access {
            ids: read_id_column(ids)?,
            at,
            unknown: if_unknown(skip_unknown),
        }))
    }

    #[staticmethod]
    fn configure(decay: Bound<DecayKernels>) -> Result<Self> {
        Ok(Self::of(Change::Configure(read_config(decay)?)))
    }

    #[staticmethod]
    fn decode(py: Python<'_>, bytes: &[u8]) -> Result<Self> {
        Ok(Self::of(detached_if_large(py, bytes.len(), || Change::decode(bytes))?))
    }

    fn encode<'py>(&mut self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
        encode(py, self.change.as_mut().ok_or_else(spent)?)
    }
}

pub fn encode<'py>(py: Python<'py>, change: &mut Change) -> Result<Bound<'py, PyBytes>> {
    let join = |parts: &[&[u8]]| {
        PyBytes::new_with(py, parts.iter().map(|part| part.len()).sum(), |mut out| {
            detached_if_large(py, out.len(), || {
                for part in parts {
                    out.split_off_mut(..part.len())
                        .into_iter()
                        .for_each(|out| out.copy_from_slice(part));
                }
            });
            Ok(())
        })
    };
    Ok(change.encode(join)??)
}
