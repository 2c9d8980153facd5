//! The index. Its locks are only ever taken with the GIL released.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dwindle_core::index_file::Saved;
use dwindle_core::{Batch, Change, DecaySettings, Filter, Found, Index, Keys, Rerank, SharedIndex};
use dwindle_store::drawers::WholeDrawers;
use dwindle_store::saved_index;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};

use crate::drawers::arguments::{
    Filters, Names, PruneArguments, if_unknown, read_filters, read_groups,
};
use crate::drawers::config::{check_saved_config, read_config};
use crate::drawers::new::NewDrawers;
use crate::drawers::rerank::{Renumber, RerankArguments};
use crate::drawers::results::{only_drawer, to_columns, to_ranked, to_sizes};
use crate::error::Result;
use crate::input::column::Given;
use crate::input::keys::{read_id_column, read_key, read_names, to_list};
use crate::kernels::decay::DecayKernels;
use crate::runtime::whole_number;
use crate::table::gathered::Gathered;
use crate::table::ranked::{Ranked, RankedHits};
use crate::table::scoring::read_moment;

/// A query about more rows than this may keep readers waiting if a writer queues behind it.
const FEW_ROWS: usize = 10_000;
const ALL_ROWS: usize = usize::MAX;

#[pyclass(frozen, name = "Index", module = "dwindle._native")]
pub struct PyIndex(SharedIndex);

impl PyIndex {
    fn from_saved(
        (settings, batch): (DecaySettings, Batch),
        name: &Path,
        from_json: &Bound<PyAny>,
    ) -> Result<Self> {
        let config = check_saved_config(from_json, &settings, name)?;
        let index = from_json.py().detach(|| {
            Index::from_batch(config, batch).map_err(|error| saved_index::damage(error, name))
        })?;
        Ok(Self(SharedIndex::new(index)))
    }

    /// Reads about `rows` rows.
    fn read<T: Send>(
        &self,
        py: Python<'_>,
        rows: usize,
        read: impl FnOnce(&Index) -> dwindle_core::Result<T> + Send,
    ) -> Result<T> {
        Ok(py.detach(|| {
            if rows <= FEW_ROWS { self.0.read(read) } else { self.0.read_at_length(read) }
        })?)
    }

    fn write(&self, py: Python<'_>, change: Change) -> dwindle_core::Result<usize> {
        py.detach(|| self.0.write(|_| Ok(change)))
    }

    fn to_saved(&self, py: Python<'_>) -> Result<Saved> {
        self.read(py, ALL_ROWS, |index| {
            Saved::new(&index.config().rules.settings, index.snapshot(None)?)
        })
    }

    fn rank(&self, py: Python<'_>, rerank: &Rerank, renumber: Renumber) -> Result<Found> {
        self.read(py, rerank.ids.len(), |index| index.rerank(rerank, None).map_err(renumber))
    }
}

#[pymethods]
impl PyIndex {
    #[new]
    fn new(decay: Bound<DecayKernels>) -> Result<Self> {
        Ok(Self(SharedIndex::new(Index::new(read_config(decay)?))))
    }

    #[staticmethod]
    fn load(path: PathBuf, from_json: &Bound<PyAny>) -> Result<Self> {
        Self::from_saved(from_json.py().detach(|| saved_index::load(&path))?, &path, from_json)
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8], from_json: &Bound<PyAny>) -> Result<Self> {
        let name = Path::new("this pickle");
        Self::from_saved(from_json.py().detach(|| saved_index::read(bytes, name))?, name, from_json)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        let saved = self.to_saved(py)?;
        Ok(py.detach(|| saved_index::save(&path, &saved))?)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
        let saved = self.to_saved(py)?;
        Ok(PyBytes::new_with(py, saved.size(), |out| Ok(py.detach(|| saved.write_to(out))?))?)
    }

    fn decay(&self, py: Python<'_>) -> Result<Py<DecayKernels>> {
        let owner = self.read(py, 0, |index| Ok(Arc::clone(&index.config().owner)))?;
        Ok(owner.downcast_ref::<Py<DecayKernels>>().expect("`read_config` made it").clone_ref(py))
    }

    fn set_decay(&self, decay: Bound<DecayKernels>) -> Result<()> {
        Ok(self.write(decay.py(), Change::Configure(read_config(decay)?)).map(drop)?)
    }

    /// Whether its config has half-lives for domains.
    fn has_domains(&self, py: Python<'_>) -> Result<bool> {
        self.read(py, 0, |index| Ok(index.config().rules.has_domains()))
    }

    fn __len__(&self, py: Python<'_>) -> Result<usize> {
        self.read(py, 0, |index| Ok(index.len()))
    }

    fn contains(&self, id: &Bound<PyAny>) -> Result<bool> {
        let key = read_key("id", id)?;
        self.read(id.py(), 1, |index| Ok(!index.get(&key)?.ids.is_empty()))
    }

    /// The attributes of a `Drawer`.
    fn get<'py>(&self, id: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
        let key = read_key("id", id)?;
        only_drawer(
            id.py(),
            &WholeDrawers::of(self.read(id.py(), 1, |index| index.get(&key))?),
            &key,
        )
    }

    fn ids<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyList>> {
        to_list(py, &self.read(py, ALL_ROWS, Index::ids)?)
    }

    fn groups<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        to_sizes(py, self.read(py, 0, Index::group_sizes)?)
    }

    fn to_columns<'py>(&self, py: Python<'py>, groups: Names) -> Result<Bound<'py, PyDict>> {
        let groups = read_names("group", groups)?;
        to_columns(
            py,
            WholeDrawers::of(self.read(py, ALL_ROWS, |index| index.snapshot(groups.as_ref()))?),
        )
    }

    fn add(&self, py: Python<'_>, new: &mut NewDrawers, replace: bool) -> Result<usize> {
        let batch = std::mem::take(&mut new.drawers.scoring);
        Ok(self
            .write(py, Change::Add { batch, replace })
            .map_err(|error| new.with_callers_row(error))?)
    }

    fn update(&self, py: Python<'_>, new: &mut NewDrawers, groups: &Bound<PyAny>) -> Result<usize> {
        let groups = read_groups(groups)?;
        let batch = std::mem::take(&mut new.drawers.scoring);
        let change =
            Change::Update { batch, may_move: groups.is_said(), within: groups.into_names() };
        Ok(self.write(py, change).map_err(|error| new.with_callers_row(error))?)
    }

    fn remove(&self, ids: &Bound<PyAny>, groups: Names) -> Result<usize> {
        Ok(self.write(
            ids.py(),
            Change::Remove { ids: read_id_column(ids)?, within: read_names("group", groups)? },
        )?)
    }

    fn remove_group(&self, group: &Bound<PyAny>) -> Result<usize> {
        let name = read_key("group", group)?;
        let decide = |index: &Index| Ok(Change::Remove { ids: index.ids_in(&name)?, within: None });
        Ok(group.py().detach(|| self.0.write(decide))?)
    }

    fn record_access(
        &self,
        ids: &Bound<PyAny>,
        groups: Names,
        at: i64,
        skip_unknown: bool,
    ) -> Result<()> {
        let change = Change::Access {
            ids: read_id_column(ids)?,
            within: read_names("group", groups)?,
            at,
            unknown: if_unknown(skip_unknown),
        };
        Ok(self.write(ids.py(), change).map(drop)?)
    }

    fn prune<'py>(&self, py: Python<'py>, arguments: PruneArguments) -> Result<Bound<'py, PyList>> {
        let pruning = arguments.read()?;
        if arguments.dry_run {
            return to_list(py, &self.read(py, ALL_ROWS, |index| index.prunable(&pruning))?);
        }
        let mut ids = Keys::Unset;
        let decide = |index: &Index| {
            ids = index.prunable(&pruning)?;
            ids.ensure_room_for_list()?;
            Ok(Change::Remove { ids: ids.clone(), within: None })
        };
        py.detach(|| self.0.write(decide))?;
        to_list(py, &ids)
    }

    fn top<'py>(
        &self,
        k: &Bound<'py, PyAny>,
        moment: (i64, bool),
        groups: Names,
        filters: Option<Filters>,
        explain: bool,
    ) -> Result<Ranked<'py>> {
        let py = k.py();
        let k = whole_number("k", k, 0)?;
        let columns = read_filters(filters)?.columns;
        let filter = Filter { groups: read_names("group", groups)?, ..columns };
        to_ranked(
            py,
            self.read(py, 0, |index| index.top(k, read_moment(moment), &filter, explain))?,
            false,
        )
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
