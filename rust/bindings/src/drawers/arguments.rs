//! The arguments that calls on an index and on a store share. `_arguments.py` has their Python side.

use dwindle_core::recall::{Condition, DrawerFilter};
use dwindle_core::{Filter, IfUnknown, Pruning};
use dwindle_store::drawers::Groups;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use crate::error::Result;
use crate::input::json::read_filter;
use crate::input::keys::read_names;
use crate::runtime::whole_number;

pub type Names<'a, 'py> = Option<&'a Bound<'py, PyList>>;

/// From a list of groups, from `None` for an argument that was left out, or else from `dwindle.ALL`.
pub fn read_groups(groups: &Bound<PyAny>) -> Result<Groups> {
    if groups.is_none() {
        return Ok(Groups::Unsaid);
    }
    Ok(read_names("group", groups.cast().ok())?.map_or(Groups::All, Groups::Named))
}

pub fn if_unknown(skip: bool) -> IfUnknown {
    if skip { IfUnknown::Skip } else { IfUnknown::Raise }
}

/// The filters of `top`, `recall` and `list`, but for their groups.
#[derive(FromPyObject)]
pub struct Filters<'py> {
    domains: Option<Bound<'py, PyList>>,
    since: Option<i64>,
    until: Option<i64>,
    episodes: Option<Bound<'py, PyList>>,
    fact_keys: Option<Bound<'py, PyList>>,
    metadata: Option<Bound<'py, PyAny>>,
}

pub fn read_filters(filters: Option<Filters>) -> Result<DrawerFilter> {
    let Some(Filters { domains, since, until, episodes, fact_keys, metadata }) = filters else {
        return Ok(DrawerFilter::default());
    };
    Ok(DrawerFilter {
        columns: Filter {
            groups: None,
            domains: read_names("domain", domains.as_ref())?,
            since,
            until,
        },
        episodes: read_names("episode", episodes.as_ref())?,
        fact_keys: read_names("fact_key", fact_keys.as_ref())?,
        metadata: metadata.as_ref().map(read_condition).transpose()?.flatten(),
    })
}

/// From the dict of a `where=`, or from `Patterns` in `_inputs/metadata.py`.
fn read_condition(filter: &Bound<PyAny>) -> Result<Option<Condition>> {
    if filter.is_instance_of::<PyDict>() {
        return Ok(Condition::read(&read_filter(filter)?)?);
    }
    let (root, entries): (String, Bound<PyDict>) = filter.extract()?;
    let entries = read_filter(&entries)?;
    Ok(Some(Condition::of_patterns(&root, entries.as_object().expect("it was a dict"))?))
}

#[derive(FromPyObject)]
pub struct PruneArguments<'py> {
    now: i64,
    groups: Option<Bound<'py, PyList>>,
    at_most: Option<f32>,
    keep: Option<Bound<'py, PyAny>>,
    min_idle_days: f64,
    pub dry_run: bool,
}

impl PruneArguments<'_> {
    pub fn read(&self) -> Result<Pruning> {
        Ok(Pruning {
            now: self.now,
            groups: read_names("group", self.groups.as_ref())?,
            at_most: self.at_most,
            keep: self.keep.as_ref().map(|keep| whole_number("keep", keep, 0)).transpose()?,
            min_idle_days: self.min_idle_days,
        })
    }
}
