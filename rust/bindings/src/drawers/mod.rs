//! The calls that an index and a store share. Their locks are only ever taken with the GIL released.

pub mod index;
pub mod new;
mod results;
pub mod store;

use std::path::PathBuf;
use std::sync::Arc;

use dwindle_core::index_file::Saved;
use dwindle_core::{
    Change, Column, Error as CoreError, Field, Filter, Found, IfUnknown, Index, Keys, Pruning,
    Relevance, Rerank, SharedIndex, memory,
};
use dwindle_store::drawers::{DrawerStore, Whole};
use dwindle_store::{Error as StoreError, saved_index};
use new::NewDrawers;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use results::{to_columns, to_dicts, to_ranked};

use crate::error::{Result, wrong_length};
use crate::input::column::Given;
use crate::input::keys::{read_id_column, read_key, read_names, to_list};
use crate::kernels::decay::DecayKernels;
use crate::runtime::{stoppable, whole_number};
use crate::table::gathered::Gathered;
use crate::table::scan::Ranked;
use crate::table::scoring::{read_blend, read_metric, read_moment};

/// A query about more rows than this may keep readers waiting if a writer queues behind it.
const FEW_ROWS: usize = 10_000;

type Names<'a, 'py> = Option<&'a Bound<'py, PyList>>;

enum Holder {
    Index(Arc<SharedIndex>),
    Store(Arc<DrawerStore>),
}

#[pyclass(subclass, frozen, module = "dwindle._native")]
pub struct Drawers(Holder);

/// Reads about `rows` rows of an index.
fn read<T: Send>(
    py: Python<'_>,
    index: &SharedIndex,
    rows: usize,
    read: impl FnOnce(&Index) -> dwindle_core::Result<T> + Send,
) -> Result<T> {
    Ok(py.detach(|| if rows <= FEW_ROWS { index.read(read) } else { index.read_at_length(read) })?)
}

fn write(py: Python<'_>, index: &SharedIndex, change: Change) -> dwindle_core::Result<usize> {
    py.detach(|| index.write(|_| Ok(change)))
}

fn to_saved(py: Python<'_>, index: &SharedIndex) -> Result<Saved> {
    read(py, index, usize::MAX, |index| {
        Saved::new(&index.config().rules.settings, index.snapshot(None)?)
    })
}

fn if_unknown(skip: bool) -> IfUnknown {
    if skip { IfUnknown::Skip } else { IfUnknown::Raise }
}

fn read_filter(domains: Names, (since, until): (Option<i64>, Option<i64>)) -> Result<Filter> {
    Ok(Filter { groups: None, domains: read_names("domain", domains)?, since, until })
}

impl Drawers {
    fn get_all(&self, py: Python<'_>, ids: &Keys) -> Result<Whole> {
        match &self.0 {
            Holder::Index(index) => read(py, index, 1, |index| {
                Ok(Whole { scoring: index.get(ids)?, ..Whole::default() })
            }),
            Holder::Store(store) => stoppable(py, |stop| store.get(ids, stop)),
        }
    }

    fn rerank_ids(
        &self,
        py: Python<'_>,
        rerank: &Rerank,
        row_of: impl Fn(usize) -> usize + Sync,
    ) -> Result<Found> {
        let renumbered = |error: CoreError| error.renumbered(|row| Some(row_of(row)));
        match &self.0 {
            Holder::Index(index) => {
                read(py, index, rerank.ids.len(), |index| index.rerank(rerank).map_err(renumbered))
            }
            Holder::Store(store) => {
                stoppable(py, |stop| store.rerank(rerank, stop).map_err(in_core(&renumbered)))
            }
        }
    }
}

/// Applies `change` to a store's error, if it is one of the core's.
fn in_core(change: impl Fn(CoreError) -> CoreError) -> impl Fn(StoreError) -> StoreError {
    move |error| if let StoreError::Core(error) = error { change(error).into() } else { error }
}

#[pymethods]
impl Drawers {
    fn __len__(&self, py: Python<'_>) -> Result<usize> {
        match &self.0 {
            Holder::Index(index) => read(py, index, 0, |index| Ok(index.len())),
            Holder::Store(store) => stoppable(py, |stop| store.len(stop)),
        }
    }

    /// Whether its config has half-lives for domains.
    fn has_domains(&self, py: Python<'_>) -> Result<bool> {
        match &self.0 {
            Holder::Index(index) => {
                read(py, index, 0, |index| Ok(index.config().rules.has_domains()))
            }
            Holder::Store(store) => Ok(stoppable(py, |stop| store.settings(stop))?
                .domain_half_lives
                .is_some_and(|all| !all.is_empty())),
        }
    }

    fn contains(&self, id: &Bound<PyAny>) -> Result<bool> {
        let (py, id) = (id.py(), read_key("id", id)?);
        match &self.0 {
            Holder::Index(_) => Ok(!self.get_all(py, &id)?.is_empty()),
            Holder::Store(store) => stoppable(py, |stop| store.contains(&id, stop)),
        }
    }

    /// The attributes of a `Drawer`.
    fn get<'py>(&self, id: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
        let (py, id) = (id.py(), read_key("id", id)?);
        Ok(to_dicts(py, &self.get_all(py, &id)?)?
            .iter()
            .next()
            .ok_or_else(|| id.get(0).unknown())?)
    }

    fn ids<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyList>> {
        let ids = match &self.0 {
            Holder::Index(index) => read(py, index, usize::MAX, Index::ids)?,
            Holder::Store(store) => stoppable(py, |stop| store.ids(stop))?,
        };
        to_list(py, &ids)
    }

    fn groups<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        let (names, sizes) = match &self.0 {
            Holder::Index(index) => read(py, index, 0, Index::group_sizes)?,
            Holder::Store(store) => stoppable(py, |stop| store.groups(stop))?,
        };
        let groups = PyDict::new(py);
        for (name, size) in to_list(py, &names)?.iter().zip(sizes) {
            groups.set_item(name, size)?;
        }
        Ok(groups)
    }

    fn to_columns<'py>(&self, py: Python<'py>, groups: Names) -> Result<Bound<'py, PyDict>> {
        let groups = read_names("group", groups)?;
        let drawers = match &self.0 {
            Holder::Index(index) => {
                let scoring = read(py, index, usize::MAX, |index| index.snapshot(groups.as_ref()))?;
                Whole { scoring, ..Whole::default() }
            }
            Holder::Store(store) => stoppable(py, |stop| store.to_columns(groups.as_ref(), stop))?,
        };
        to_columns(py, drawers)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        match &self.0 {
            Holder::Index(index) => {
                let saved = to_saved(py, index)?;
                Ok(py.detach(|| saved_index::save(&path, &saved))?)
            }
            Holder::Store(store) => stoppable(py, |stop| store.save(&path, stop)),
        }
    }

    fn set_decay(&self, decay: Bound<DecayKernels>) -> Result<()> {
        let (py, config) = (decay.py(), index::read_config(decay)?);
        match &self.0 {
            Holder::Index(index) => Ok(write(py, index, Change::Configure(config)).map(drop)?),
            Holder::Store(store) => {
                stoppable(py, |stop| store.set_decay(&config.rules.settings, stop))
            }
        }
    }

    fn add(
        &self,
        py: Python<'_>,
        new: &mut NewDrawers,
        replace: bool,
        is_meant_ungrouped: bool,
    ) -> Result<usize> {
        let mut drawers = std::mem::take(&mut new.drawers);
        drawers.scoring.is_meant_ungrouped = is_meant_ungrouped;
        let as_callers = |error| new.as_callers(error);
        match &self.0 {
            Holder::Index(index) => {
                Ok(write(py, index, Change::Add { batch: drawers.scoring, replace })
                    .map_err(as_callers)?)
            }
            Holder::Store(store) => stoppable(py, |stop| {
                store.add(&drawers, replace, stop).map_err(in_core(as_callers))
            }),
        }
    }

    fn update(&self, py: Python<'_>, new: &mut NewDrawers, groups: Names) -> Result<usize> {
        let (drawers, within) = (std::mem::take(&mut new.drawers), read_names("group", groups)?);
        let as_callers = |error| new.as_callers(error);
        match &self.0 {
            Holder::Index(index) => {
                Ok(write(py, index, Change::Update { batch: drawers.scoring, within })
                    .map_err(as_callers)?)
            }
            Holder::Store(store) => stoppable(py, |stop| {
                store.update(&drawers, within.as_ref(), stop).map_err(in_core(as_callers))
            }),
        }
    }

    fn remove(&self, ids: &Bound<PyAny>, groups: Names) -> Result<usize> {
        let (py, ids, within) = (ids.py(), read_id_column(ids)?, read_names("group", groups)?);
        match &self.0 {
            Holder::Index(index) => Ok(write(py, index, Change::Remove { ids, within })?),
            Holder::Store(store) => stoppable(py, |stop| store.remove(&ids, within.as_ref(), stop)),
        }
    }

    fn remove_group(&self, group: &Bound<PyAny>) -> Result<usize> {
        let (py, group) = (group.py(), read_key("group", group)?);
        match &self.0 {
            Holder::Index(index) => Ok(py.detach(|| {
                index.write(|index| Ok(Change::Remove { ids: index.ids_in(&group)?, within: None }))
            })?),
            Holder::Store(store) => stoppable(py, |stop| store.remove_group(&group, stop)),
        }
    }

    fn record_access(
        &self,
        ids: &Bound<PyAny>,
        groups: Names,
        at: i64,
        skip_unknown: bool,
    ) -> Result<()> {
        let (py, ids, within) = (ids.py(), read_id_column(ids)?, read_names("group", groups)?);
        let unknown = if_unknown(skip_unknown);
        match &self.0 {
            Holder::Index(index) => {
                Ok(write(py, index, Change::Access { ids, within, at, unknown }).map(drop)?)
            }
            Holder::Store(store) => {
                stoppable(py, |stop| store.record_access(&ids, within.as_ref(), at, unknown, stop))
            }
        }
    }

    #[expect(clippy::too_many_arguments, reason = "mirrors the Python signature")]
    fn prune<'py>(
        &self,
        py: Python<'py>,
        now: i64,
        groups: Names,
        at_most: Option<f32>,
        min_idle_days: f64,
        keep: Option<&Bound<PyAny>>,
        dry_run: bool,
    ) -> Result<Bound<'py, PyList>> {
        let keep = keep.map(|keep| whole_number("keep", keep, 0)).transpose()?;
        let mut pruning =
            Pruning { now, groups: read_names("group", groups)?, at_most, min_idle_days, keep };
        let mut ids = Keys::Unset;
        match &self.0 {
            Holder::Index(index) if dry_run => {
                ids = read(py, index, usize::MAX, |index| index.prunable(&pruning))?
            }
            Holder::Index(index) => {
                let decide = |index: &Index| {
                    ids = index.prunable(&pruning)?;
                    // Also for the list, which must not fail to be made once they are gone.
                    memory::ensure(100 * ids.len() + 3 * ids.bytes())?;
                    Ok(Change::Remove { ids: ids.clone(), within: None })
                };
                py.detach(|| index.write(decide))?;
            }
            Holder::Store(store) => {
                let groups = pruning.groups.take();
                ids = stoppable(py, |stop| store.prune(&pruning, groups.as_ref(), dry_run, stop))?;
            }
        }
        to_list(py, &ids)
    }

    fn top<'py>(
        &self,
        k: &Bound<'py, PyAny>,
        moment: (i64, bool),
        groups: Names,
        domains: Names,
        created: (Option<i64>, Option<i64>),
        explain: bool,
    ) -> Result<Ranked<'py>> {
        let (py, k, moment) = (k.py(), whole_number("k", k, 0)?, read_moment(moment));
        let (groups, filter) = (read_names("group", groups)?, read_filter(domains, created)?);
        let found = match &self.0 {
            Holder::Index(index) => read(py, index, 0, |index| {
                index.top(k, moment, &Filter { groups, ..filter }, explain)
            })?,
            Holder::Store(store) => {
                stoppable(py, |stop| store.top(k, moment, groups.as_ref(), &filter, explain, stop))?
            }
        };
        to_ranked(py, found, false)
    }

    /// `scores` are relevances, or distances under `metric`.
    #[expect(clippy::too_many_arguments, reason = "mirrors the Python signature")]
    fn rerank<'py>(
        &self,
        ids: &Bound<'py, PyAny>,
        scores: Option<Given>,
        metric: Option<&str>,
        blend: &Bound<PyAny>,
        k: &Bound<PyAny>,
        now: i64,
        groups: Names,
        skip_unknown: bool,
        explain: bool,
    ) -> Result<Ranked<'py>> {
        let (py, k, ids) = (ids.py(), whole_number("k", k, 0)?, read_id_column(ids)?);
        let (metric, blend, within) =
            (read_metric(metric)?, read_blend(blend)?, read_names("group", groups)?);
        if let Some(scores) = &scores {
            metric.input().require_column(&scores.column(), scores.len)?;
            if scores.len != ids.len() {
                return Err(wrong_length(metric.input().name, scores.len, ids.len()));
            }
        }
        let rerank = Rerank {
            ids: &ids,
            relevance: scores.as_ref().map(|scores| Relevance {
                values: scores.column(),
                metric,
                blend,
            }),
            within: within.as_ref(),
            unknown: if_unknown(skip_unknown),
            k,
            moment: read_moment((now, false)),
            explain,
        };
        to_ranked(py, self.rerank_ids(py, &rerank, |row| row)?, true)
    }

    /// The same for a search's hits, which also says whether they were all the drawers that there are.
    #[expect(clippy::too_many_arguments, reason = "mirrors the Python signature")]
    fn rerank_hits<'py>(
        &self,
        hits: &Gathered,
        metric: Option<&str>,
        blend: &Bound<'py, PyAny>,
        k: usize,
        now: i64,
        groups: Names,
        explain: bool,
    ) -> Result<(Ranked<'py>, bool)> {
        let (py, field) =
            (blend.py(), if metric.is_some() { Field::Distance } else { Field::Relevance });
        let (metric, blend, within) =
            (read_metric(metric)?, read_blend(blend)?, read_names("group", groups)?);
        let scores = memory::collect(
            hits.rows.iter().map(|&row| hits.number(field, row).unwrap_or(f64::NAN)),
        )?;
        let rerank = Rerank {
            ids: &hits.ids,
            relevance: Some(Relevance { values: Column::F64(&scores), metric, blend }),
            within: within.as_ref(),
            unknown: IfUnknown::Skip,
            k,
            moment: read_moment((now, false)),
            explain,
        };
        let rows = &hits.rows;
        let mut found = self.rerank_ids(py, &rerank, |place| rows[place])?;
        found.winners.iter_mut().for_each(|winner| *winner = winner.at(rows[winner.position()]));
        found.skipped += hits.len - rows.len();
        let saw_everything = found.saw_everything;
        Ok((to_ranked(py, found, true)?, saw_everything))
    }
}
