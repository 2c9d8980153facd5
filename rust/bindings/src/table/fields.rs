//! A table's columns under the names of their fields.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use dwindle_core::{
    Blend, Column, Domains, Fields, IMPORTANCE, Instants, KeyColumns, LABEL, Metric, Relevance,
    Table, TimeField, WHERE,
};
use numpy::PyArrayDyn;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::error::{Result, wrong_length};
use crate::input::column::Given;
use crate::input::numpy::array_of;
use crate::input::times::{PyTimeParser, field_named};
use crate::runtime::detached_if_large;

/// Every column that a call can read. `per` and `latest_per` may each be several.
const NAMES: [&str; 17] = [
    "id",
    "importance",
    "created_at",
    "last_accessed_at",
    "access_count",
    "domain",
    "group",
    "pinned",
    "expires_at",
    "relevance",
    "distance",
    "where",
    "per",
    "latest_per",
    "query",
    "label",
    "asked_at",
];

/// Columns of one length, and the parser of their times.
#[pyclass(frozen, name = "Fields", module = "dwindle._native")]
pub struct PyFields {
    pub len: usize,
    columns: Vec<(&'static str, Given)>,
    times: Py<PyTimeParser>,
    skipped: AtomicUsize,
    has_negative_distances: AtomicBool,
}

impl PyFields {
    fn all(&self, name: &str) -> impl Iterator<Item = Column<'_>> {
        self.columns
            .iter()
            .filter(move |(known, _)| *known == name)
            .map(|(_, given)| given.column())
    }

    #[inline]
    pub fn get(&self, name: &str) -> Option<Column<'_>> {
        self.all(name).next()
    }

    #[inline]
    pub fn instants(&self, field: TimeField) -> Option<Instants<'_>> {
        self.get(field.name()).map(|column| Instants { field, column, parser: &self.times.get().0 })
    }

    pub fn keys(&self, argument: &'static str) -> Option<KeyColumns<'_>> {
        let columns = Vec::from_iter(self.all(argument));
        (!columns.is_empty()).then_some(KeyColumns { argument, columns })
    }

    /// `metric` is that of distances.
    pub fn relevance(&self, metric: Metric, blend: Blend) -> Option<Relevance<'_>> {
        let similar = self.get("relevance").map(|values| Relevance {
            values,
            metric: Metric::Relevance,
            blend,
        });
        similar.or_else(|| self.get("distance").map(|values| Relevance { values, metric, blend }))
    }

    /// Those that a drawer has, and `where`.
    pub fn of_drawers(&self) -> Fields<'_> {
        Fields {
            len: self.len,
            importance: self.get("importance"),
            created_at: self.instants(TimeField::CreatedAt),
            last_accessed_at: self.instants(TimeField::LastAccessedAt),
            access_count: self.get("access_count"),
            domain: self.get("domain").map(Domains::Named),
            pinned: self.get("pinned"),
            expires_at: self.instants(TimeField::ExpiresAt),
            relevance: None,
            keep: self.get("where"),
        }
    }

    /// Keeps what a scan of these fields found.
    pub fn note(&self, table: &Table) {
        self.skipped.store(table.skipped(), Relaxed);
        self.has_negative_distances.store(table.has_negative_distances(), Relaxed);
    }
}

#[pymethods]
impl PyFields {
    /// A field of several columns is a tuple of them.
    #[new]
    fn new(columns: &Bound<PyDict>, rows: usize, times: Py<PyTimeParser>) -> Result<Self> {
        let mut read = Vec::with_capacity(columns.len());
        for (name, value) in columns {
            let known = name
                .extract::<&str>()
                .ok()
                .and_then(|name| NAMES.into_iter().find(|known| *known == name));
            let name = known.ok_or_else(|| PyKeyError::new_err(name.unbind()))?;
            let mut push = |value: &Bound<PyAny>| match Given::of(value)? {
                given if given.len != rows => Err(wrong_length(name, given.len, rows)),
                given => {
                    read.push((name, given));
                    Ok(())
                }
            };
            match value.cast_exact::<PyTuple>() {
                Ok(several) => several.iter().try_for_each(|value| push(&value))?,
                Err(_) => push(&value)?,
            }
        }
        let (skipped, has_negative_distances) = Default::default();
        Ok(Self { len: rows, columns: read, times, skipped, has_negative_distances })
    }

    fn __len__(&self) -> usize {
        self.len
    }

    /// How many rows the last scan skipped for a missing value.
    #[getter]
    fn skipped(&self) -> usize {
        self.skipped.load(Relaxed)
    }

    /// Whether it met distances below zero, with no metric to tell them apart.
    #[getter]
    fn has_negative_distances(&self) -> bool {
        self.has_negative_distances.load(Relaxed)
    }

    /// The rows before `end` in which a field is missing.
    fn missing_rows<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        end: usize,
    ) -> Result<Bound<'py, PyArrayDyn<i64>>> {
        let (end, times) =
            (end.min(self.len), field_named(name).ok().and_then(|field| self.instants(field)));
        let column = self.get(name).ok_or_else(|| PyKeyError::new_err(name.to_owned()))?;
        let rows = detached_if_large(py, end, || match (name, times) {
            (_, Some(times)) => times.missing_rows(end),
            ("id" | "query", _) => column.null_rows(end),
            ("where", _) => WHERE.missing_rows(&column, end),
            ("label", _) => LABEL.missing_rows(&column, end),
            _ => IMPORTANCE.missing_rows(&column, end),
        })?;
        array_of(py, rows.into_iter().map(|row| row as i64))
    }
}
