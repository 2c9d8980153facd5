//! The core's index. Its locks are only ever taken with the GIL released.

pub mod change;
pub mod checksum;
pub mod results;

use dwindle_core::{Change, Filter, IfUnknown, Index, Keys, Pruning, Relevance, SharedIndex};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use crate::error::{Result, wrong_length};
use crate::input::column::Given;
use crate::input::keys::{read_id_column, read_key, read_names, to_list};
use crate::kernels::decay::DecayKernels;
use crate::runtime::whole_number;
use crate::table::scoring::{read_blend, read_metric};
use change::{PyChange, if_unknown, read_config, renumbered};
use results::{PyFound, PyStored, Snapshot, decay_of};

/// A query about more rows than this may keep readers waiting if a writer queues behind it.
const FEW_ROWS: usize = 10_000;

#[pyclass(frozen, name = "SharedIndex", module = "dwindle._native")]
pub struct PySharedIndex(SharedIndex);

impl PySharedIndex {
    /// Reads about `rows` rows.
    fn read<T: Send>(
        &self,
        py: Python<'_>,
        rows: usize,
        read: impl FnOnce(&Index) -> dwindle_core::Result<T> + Send,
    ) -> Result<T> {
        Ok(py.detach(|| {
            if rows <= FEW_ROWS { read(&*self.0.read()?) } else { self.0.read_at_length(read) }
        })?)
    }
}

#[pymethods]
impl PySharedIndex {
    #[new]
    fn new(decay: Bound<DecayKernels>) -> Result<Self> {
        Ok(Self(SharedIndex::new(read_config(decay)?)))
    }

    fn decay(&self, py: Python<'_>) -> Result<Py<DecayKernels>> {
        Ok(decay_of(py, &self.read(py, 0, |index| Ok(index.config().clone()))?))
    }

    fn is_idle(&self) -> bool {
        self.0.is_idle()
    }

    fn __len__(&self, py: Python<'_>) -> Result<usize> {
        self.read(py, 0, |index| Ok(index.len()))
    }

    fn contains(&self, id: &Bound<PyAny>) -> Result<bool> {
        let ids = read_key("id", id)?;
        self.read(id.py(), 1, |index| Ok(index.get(&ids, IfUnknown::Skip)?.is_some()))
    }

    fn get(&self, id: &Bound<PyAny>) -> Result<PyStored> {
        let ids = read_key("id", id)?;
        let stored = self.read(id.py(), 1, |index| index.get(&ids, IfUnknown::Raise))?;
        PyStored::new(id.py(), &ids, stored.expect("an unknown id was refused"))
    }

    fn ids<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyList>> {
        to_list(py, &self.read(py, usize::MAX, Index::ids)?)
    }

    fn groups<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        let ((names, sizes), groups) = (self.read(py, 0, Index::group_sizes)?, PyDict::new(py));
        to_list(py, &names)?
            .iter()
            .zip(sizes)
            .try_for_each(|(name, size)| groups.set_item(name, size))?;
        Ok(groups)
    }

    /// Whether it has drawers, and none of them has a group.
    fn is_ungrouped(&self, py: Python<'_>) -> Result<bool> {
        self.read(py, 0, |index| Ok(!index.is_empty() && !index.has_groups()))
    }

    fn snapshot(&self, py: Python<'_>, groups: Option<&Bound<PyList>>) -> Result<Snapshot> {
        let groups = read_names("group", groups)?;
        let (config, batch) = self.read(py, usize::MAX, |index| {
            Ok((index.config().clone(), index.snapshot(groups.as_ref())?))
        })?;
        Ok(Snapshot { decay: decay_of(py, &config), batch: Some(batch) })
    }

    /// Raises what `apply` would, and returns how many drawers it would write.
    fn check(&self, py: Python<'_>, change: &PyChange) -> Result<usize> {
        let checked = change.get()?;
        Ok(py
            .detach(|| self.0.check(checked))
            .map_err(|error| renumbered(error, &change.skipped))?)
    }

    /// Returns how many drawers it wrote.
    fn apply(&self, py: Python<'_>, change: &mut PyChange) -> Result<usize> {
        let made = change.take()?;
        Ok(py
            .detach(|| self.0.write(|_| Ok(made)))
            .map_err(|error| renumbered(error, &change.skipped))?)
    }

    /// Makes numbered changes in order, but for those that it has already.
    fn replay(&self, py: Python<'_>, changes: &Bound<PyList>) -> Result<()> {
        let mut taken = dwindle_core::with_capacity(changes.len())?;
        for entry in changes {
            let (version, mut change): (u64, PyRefMut<PyChange>) = entry.extract()?;
            taken.push((version, change.take()?));
        }
        Ok(py.detach(|| self.0.replay(taken))?)
    }

    #[expect(clippy::too_many_arguments, reason = "mirrors the Python signature")]
    fn prune<'py>(
        &self,
        py: Python<'py>,
        now: i64,
        groups: Option<&Bound<PyList>>,
        at_most: Option<f32>,
        min_idle_days: f64,
        keep: Option<&Bound<PyAny>>,
        dry_run: bool,
    ) -> Result<Bound<'py, PyList>> {
        let keep = keep.map(|keep| whole_number("keep", keep, 0)).transpose()?;
        let pruning =
            Pruning { now, groups: read_names("group", groups)?, at_most, min_idle_days, keep };
        let mut ids = Keys::Unset;
        if dry_run {
            ids = self.read(py, usize::MAX, |index| index.prunable(&pruning))?;
        } else {
            py.detach(|| {
                self.0.write(|index| {
                    ids = index.prunable(&pruning)?;
                    // Also for the list, which must not fail to be made once they are gone.
                    dwindle_core::ensure_memory(100 * ids.len() + 3 * ids.bytes())?;
                    Ok(Change::Remove(ids.clone()))
                })
            })?;
        }
        to_list(py, &ids)
    }

    #[expect(clippy::too_many_arguments, reason = "mirrors the Python signature")]
    fn top(
        &self,
        k: &Bound<PyAny>,
        now: i64,
        groups: Option<&Bound<PyList>>,
        domains: Option<&Bound<PyList>>,
        since: Option<i64>,
        until: Option<i64>,
        explain: bool,
    ) -> Result<PyFound> {
        let (py, k) = (k.py(), whole_number("k", k, 0)?);
        let filter = Filter {
            groups: read_names("group", groups)?,
            domains: read_names("domain", domains)?,
            since,
            until,
        };
        PyFound::new(py, self.read(py, 0, |index| index.top(k, now, &filter, explain))?)
    }

    /// `values` are relevances, or distances under `metric`.
    #[expect(clippy::too_many_arguments, reason = "mirrors the Python signature")]
    fn rerank(
        &self,
        ids: &Bound<PyAny>,
        values: Option<Given>,
        are_distances: bool,
        metric: Option<&str>,
        blend: &Bound<PyAny>,
        k: &Bound<PyAny>,
        now: i64,
        groups: Option<&Bound<PyList>>,
        skip_unknown: bool,
        explain: bool,
    ) -> Result<PyFound> {
        let (py, k, ids) = (k.py(), whole_number("k", k, 0)?, read_id_column(ids)?);
        let metric =
            if are_distances { read_metric(metric)? } else { dwindle_core::Metric::Relevance };
        let (blend, filter) = (
            read_blend(blend)?,
            Filter { groups: read_names("group", groups)?, ..Filter::default() },
        );
        if let Some(values) = &values {
            metric.input().require_column(&values.column(), values.len)?;
            if values.len != ids.len() {
                return Err(wrong_length(metric.input().name, values.len, ids.len()));
            }
        }
        let relevance =
            values.as_ref().map(|values| Relevance { values: values.column(), metric, blend });
        let found = self.read(py, ids.len(), |index| {
            let rows = index.candidates(&ids, &filter, if_unknown(skip_unknown))?;
            index.rerank(&ids, &rows, relevance, k, now, explain)
        })?;
        PyFound::new(py, found)
    }
}
