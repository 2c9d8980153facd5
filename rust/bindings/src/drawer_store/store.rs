//! The calls of a drawer store. Where one takes `groups`, `None` is the whole store.

use std::ffi::OsStr;
use std::path::PathBuf;

use dwindle_core::{Error as CoreError, Found, Rerank};
use dwindle_store::drawers::{Addition, DrawerStore, Earlier, Embedding, Update};
use dwindle_store::{Error as StoreError, Stop, saved_index};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};

use super::embedding::{PendingVectors, PyModel, PySamples};
use super::queries::{AddArguments, ListArguments, RecallArguments};
use crate::drawers::arguments::{
    Filters, Names, PruneArguments, if_unknown, read_filters, read_groups,
};
use crate::drawers::config::check_saved_config;
use crate::drawers::new::NewDrawers;
use crate::drawers::rerank::{Renumber, RerankArguments};
use crate::drawers::results::{only_drawer, to_columns, to_dicts, to_ranked, to_sizes};
use crate::error::{Result, not_unicode};
use crate::input::column::Given;
use crate::input::keys::{read_id_column, read_key, read_names, to_list};
use crate::kernels::decay::DecayKernels;
use crate::runtime::{stoppable, whole_number};
use crate::table::gathered::Gathered;
use crate::table::ranked::{Ranked, RankedHits};
use crate::table::scoring::read_moment;

#[pyclass(frozen, name = "Store", module = "dwindle._native")]
pub struct PyStore(DrawerStore);

/// Applies `change` to a store's error, if it is one of the core's.
fn in_core(change: impl Fn(CoreError) -> CoreError) -> impl Fn(StoreError) -> StoreError {
    move |error| if let StoreError::Core(error) = error { change(error).into() } else { error }
}

/// Separates a call that must first have some rows embedded from one that is done or has failed.
fn or_rows_to_embed<T>(
    outcome: dwindle_store::Result<T>,
) -> dwindle_store::Result<std::result::Result<T, Vec<usize>>> {
    match outcome {
        Err(StoreError::NeedsEmbedding(rows)) => Ok(Err(rows)),
        outcome => outcome.map(Ok),
    }
}

/// Runs an `add` or an `update`. `None` if it must be tried again, once `pending` has its vectors.
fn write_drawers(
    py: Python<'_>,
    new: &NewDrawers,
    is_vector_off: bool,
    pending: Option<&mut PendingVectors>,
    write: impl Fn(Embedding, &Stop) -> dwindle_store::Result<usize> + Sync,
) -> Result<Option<usize>> {
    let embedding = Embedding {
        embedded: pending.as_deref().map(PendingVectors::embedded),
        is_off: is_vector_off,
    };
    let with_callers_row = in_core(|error| new.with_callers_row(error));
    match stoppable(py, |stop| or_rows_to_embed(write(embedding, stop).map_err(&with_callers_row)))?
    {
        Ok(written) => Ok(Some(written)),
        Err(rows) => {
            pending.expect("only a handle that embeds is asked to").want(rows);
            Ok(None)
        }
    }
}

impl PyStore {
    fn rank(&self, py: Python<'_>, rerank: &Rerank, renumber: Renumber) -> Result<Found> {
        stoppable(py, |stop| self.0.rerank(rerank, stop).map_err(in_core(renumber)))
    }
}

#[pymethods]
impl PyStore {
    /// With no `path` it is in memory. A new one takes `decay`.
    #[new]
    fn new(
        py: Python<'_>,
        path: Option<PathBuf>,
        decay: &DecayKernels,
        cache_bytes: f64,
    ) -> Result<Self> {
        let settings = &decay.rules()?.settings;
        stoppable(py, |stop| {
            DrawerStore::open(path.as_deref(), settings, cache_bytes as usize, stop)
        })
        .map(Self)
    }

    #[getter]
    fn path(&self) -> &OsStr {
        self.0.path().as_os_str()
    }

    fn flush(&self, py: Python<'_>) -> Result<()> {
        stoppable(py, |stop| self.0.flush(stop))
    }

    fn close(&self, py: Python<'_>) -> Result<()> {
        stoppable(py, |stop| self.0.close(stop))
    }

    /// As JSON.
    fn decay(&self, py: Python<'_>) -> Result<String> {
        Ok(stoppable(py, |stop| self.0.settings(stop))?.to_json())
    }

    fn has_decay(&self, py: Python<'_>, decay: &DecayKernels) -> Result<bool> {
        Ok(stoppable(py, |stop| self.0.settings(stop))? == decay.rules()?.settings)
    }

    fn set_decay(&self, py: Python<'_>, decay: &DecayKernels) -> Result<()> {
        let settings = &decay.rules()?.settings;
        stoppable(py, |stop| self.0.set_decay(settings, stop))
    }

    /// Whether its config has half-lives for domains.
    fn has_domains(&self, py: Python<'_>) -> Result<bool> {
        Ok(stoppable(py, |stop| self.0.settings(stop))?
            .domain_half_lives
            .is_some_and(|all| !all.is_empty()))
    }

    fn backup(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        stoppable(py, |stop| self.0.backup(&path, stop))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        stoppable(py, |stop| self.0.save(&path, stop))
    }

    fn restore(&self, path: PathBuf, from_json: &Bound<PyAny>) -> Result<()> {
        let py = from_json.py();
        if !py.detach(|| saved_index::is_one(&path)) {
            return stoppable(py, |stop| self.0.restore(&path, stop));
        }
        let (settings, drawers) = py.detach(|| saved_index::load(&path))?;
        check_saved_config(from_json, &settings, &path)?;
        py.detach(|| drawers.check_distinct())
            .map_err(|error| saved_index::damage(error, &path))?;
        stoppable(py, |stop| self.0.restore_index(&settings, &drawers, stop))
    }

    fn len(&self, py: Python<'_>, groups: Names) -> Result<usize> {
        let groups = read_names("group", groups)?;
        stoppable(py, |stop| self.0.len(groups.as_ref(), stop))
    }

    fn contains(&self, id: &Bound<PyAny>, groups: Names) -> Result<bool> {
        let key = read_key("id", id)?;
        let groups = read_names("group", groups)?;
        stoppable(id.py(), |stop| self.0.contains(&key, groups.as_ref(), stop))
    }

    /// The attributes of a `Drawer`.
    fn get<'py>(&self, id: &Bound<'py, PyAny>, groups: Names) -> Result<Bound<'py, PyAny>> {
        let key = read_key("id", id)?;
        let groups = read_names("group", groups)?;
        only_drawer(
            id.py(),
            &stoppable(id.py(), |stop| self.0.get(&key, groups.as_ref(), stop))?,
            &key,
        )
    }

    /// The attributes of those drawers that are there, and have not expired by `now`.
    fn get_many<'py>(
        &self,
        ids: &Bound<'py, PyAny>,
        groups: Names,
        now: Option<i64>,
    ) -> Result<Bound<'py, PyList>> {
        let py = ids.py();
        let keys = read_id_column(ids)?;
        let groups = read_names("group", groups)?;
        to_dicts(py, &stoppable(py, |stop| self.0.get_many(&keys, groups.as_ref(), now, stop))?)
    }

    fn has_integer_keys(&self, py: Python<'_>) -> Result<(bool, bool)> {
        stoppable(py, |stop| self.0.has_integer_keys(stop))
    }

    fn ids<'py>(&self, py: Python<'py>, groups: Names) -> Result<Bound<'py, PyList>> {
        let groups = read_names("group", groups)?;
        to_list(py, &stoppable(py, |stop| self.0.ids(groups.as_ref(), stop))?)
    }

    fn groups<'py>(
        &self,
        py: Python<'py>,
        prefix: Option<&Bound<PyString>>,
    ) -> Result<Bound<'py, PyDict>> {
        let prefix = prefix
            .map(|prefix| prefix.to_str().map_err(|_| not_unicode("prefix", None)))
            .transpose()?;
        to_sizes(py, stoppable(py, |stop| self.0.groups(prefix, stop))?)
    }

    fn to_columns<'py>(&self, py: Python<'py>, groups: Names) -> Result<Bound<'py, PyDict>> {
        let groups = read_names("group", groups)?;
        to_columns(py, stoppable(py, |stop| self.0.to_columns(groups.as_ref(), stop))?)
    }

    /// Refuses another model than the store's, or returns the samples that must decide that.
    fn check_model(&self, py: Python<'_>, model: &PyModel) -> Result<Option<PySamples>> {
        Ok(stoppable(py, |stop| self.0.check_model(&model.0, stop))?.map(PySamples))
    }

    fn add(
        &self,
        py: Python<'_>,
        new: &NewDrawers,
        arguments: AddArguments,
        is_vector_off: bool,
        pending: Option<&mut PendingVectors>,
    ) -> Result<Option<usize>> {
        write_drawers(py, new, is_vector_off, pending, |embedding, stop| {
            self.0.add(
                &Addition {
                    drawers: &new.drawers,
                    replace: arguments.replace,
                    skip: arguments.skip(),
                    inherited_key: arguments.inherited_key.as_deref(),
                    embedding,
                },
                stop,
            )
        })
    }

    fn update(
        &self,
        new: &NewDrawers,
        groups: &Bound<PyAny>,
        is_vector_off: bool,
        pending: Option<&mut PendingVectors>,
    ) -> Result<Option<usize>> {
        let py = groups.py();
        let groups = &read_groups(groups)?;
        write_drawers(py, new, is_vector_off, pending, |embedding, stop| {
            self.0.update(
                &Update {
                    drawers: &new.drawers,
                    groups,
                    merges_metadata: !new.has_metadata_column,
                    embedding,
                },
                stop,
            )
        })
    }

    /// `earlier` is `"remove"`, `"restore"` or `None`.
    fn remove(
        &self,
        ids: &Bound<PyAny>,
        groups: Names,
        earlier: Option<&str>,
        now: i64,
    ) -> Result<usize> {
        let keys = read_id_column(ids)?;
        let groups = read_names("group", groups)?;
        let earlier = match earlier {
            None => Earlier::Unsaid { now },
            Some("remove") => Earlier::Remove,
            Some(_) => Earlier::Restore,
        };
        stoppable(ids.py(), |stop| self.0.remove(&keys, groups.as_ref(), earlier, stop))
    }

    fn remove_groups(&self, groups: &Bound<PyList>) -> Result<usize> {
        let names = read_names("group", Some(groups))?.unwrap_or_default();
        stoppable(groups.py(), |stop| self.0.remove_groups(&names, stop))
    }

    fn record_access(
        &self,
        ids: &Bound<PyAny>,
        groups: Names,
        at: i64,
        skip_unknown: bool,
    ) -> Result<()> {
        let keys = read_id_column(ids)?;
        let groups = read_names("group", groups)?;
        stoppable(ids.py(), |stop| {
            self.0.record_access(&keys, groups.as_ref(), at, if_unknown(skip_unknown), stop)
        })
    }

    fn renew(&self, ids: &Bound<PyAny>, key: &str, now: i64) -> Result<()> {
        let keys = read_id_column(ids)?;
        stoppable(ids.py(), |stop| self.0.renew(&keys, key, now, stop))
    }

    fn prune<'py>(&self, py: Python<'py>, arguments: PruneArguments) -> Result<Bound<'py, PyList>> {
        let mut pruning = arguments.read()?;
        let groups = pruning.groups.take();
        let dry_run = arguments.dry_run;
        to_list(py, &stoppable(py, |stop| self.0.prune(&pruning, groups.as_ref(), dry_run, stop))?)
    }

    fn top<'py>(
        &self,
        k: &Bound<'py, PyAny>,
        moment: (i64, bool),
        groups: &Bound<PyAny>,
        filters: Option<Filters>,
        explain: bool,
    ) -> Result<Ranked<'py>> {
        let py = k.py();
        let k = whole_number("k", k, 0)?;
        let groups = read_groups(groups)?;
        let filter = read_filters(filters)?;
        to_ranked(
            py,
            stoppable(py, |stop| {
                self.0.top(k, read_moment(moment), &groups, &filter, explain, stop)
            })?,
            false,
        )
    }

    /// The ranking, and the attributes of each `Drawer` in it. `model` is the one that made `vector`, if the
    /// handle embedded it. The result is `None` if that model must first be checked against the file again.
    fn recall<'py>(
        &self,
        arguments: RecallArguments,
        groups: &Bound<'py, PyAny>,
        filters: Option<Filters>,
        vector: Option<&Bound<PyAny>>,
        model: Option<&PyModel>,
    ) -> Result<Option<(Ranked<'py>, Bound<'py, PyList>)>> {
        let py = groups.py();
        let groups = read_groups(groups)?;
        let filter = read_filters(filters)?;
        let model = model.map(|model| &model.0);
        let explain = arguments.explain;
        let outcome = arguments.with_recall(vector, &filter, |recall| {
            stoppable(py, |stop| {
                or_rows_to_embed(self.0.recall(recall, &groups, model, explain, stop))
            })
        })?;
        let Ok(recalled) = outcome else { return Ok(None) };
        Ok(Some((to_ranked(py, recalled.found, false)?, to_dicts(py, &recalled.drawers)?)))
    }

    /// The attributes of each `Drawer` on a page, and the cursor of the next page.
    fn list<'py>(
        &self,
        arguments: ListArguments,
        groups: &Bound<'py, PyAny>,
        filters: Option<Filters>,
    ) -> Result<(Bound<'py, PyList>, Option<String>)> {
        let py = groups.py();
        let groups = read_groups(groups)?;
        let filter = read_filters(filters)?;
        let listing = arguments.read(&filter)?;
        let after = arguments.after.as_ref().map(|after| after.to_string_lossy());
        let page = stoppable(py, |stop| self.0.list(&listing, &groups, after.as_deref(), stop))?;
        Ok((to_dicts(py, &page.drawers)?, page.next))
    }

    fn rerank<'py>(
        &self,
        ids: &Bound<PyAny>,
        scores: Option<Given>,
        arguments: RerankArguments<'py>,
    ) -> Result<Ranked<'py>> {
        arguments.rank_ids(ids, scores, |rerank, renumber| self.rank(ids.py(), rerank, renumber))
    }

    fn rerank_hits<'py>(
        &self,
        py: Python<'py>,
        hits: &Gathered,
        arguments: RerankArguments<'py>,
    ) -> Result<RankedHits<'py>> {
        arguments.rank_hits(hits, |rerank, renumber| self.rank(py, rerank, renumber))
    }
}
