//! The core's table of fields as Python sees it, and one batch's columns under those fields.

use dwindle_core::{Column, Domains, Field, Fields, Holds, Instants, KeyColumns, Role, TimeParser};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use super::column::{Given, PyColumn};
use super::numpy::array_of;
use super::times::TimeSettings;
use crate::error::{Result, wrong_length};
use crate::runtime::detached_if_large;

#[pyclass(frozen, name = "Field", module = "dwindle._native")]
pub struct PyField(pub Field);

/// Every field. Call it once, as Python tells them apart by identity.
#[pyfunction]
pub fn fields() -> Vec<PyField> {
    Field::ALL.iter().copied().map(PyField).collect()
}

#[pymethods]
impl PyField {
    #[getter]
    fn name(&self) -> &'static str {
        self.0.name()
    }

    #[getter]
    fn role(&self) -> &'static str {
        match self.0.description().role {
            Role::Drawer => "drawer",
            Role::Stored => "stored",
            Role::Argument => "argument",
            Role::Reward => "reward",
            Role::Record => "record",
        }
    }

    #[getter]
    fn holds(&self) -> &'static str {
        match self.0.description().holds {
            Holds::Number(_) => "number",
            Holds::Time(_) => "time",
            Holds::Key => "key",
            Holds::Name | Holds::Text => "text",
            Holds::Objects => "objects",
        }
    }

    #[getter]
    fn is_needed(&self) -> bool {
        self.0.description().is_needed
    }

    #[getter]
    fn typos_count(&self) -> bool {
        self.0.description().typos_count
    }

    fn look_alikes(&self, in_add: bool) -> Vec<&'static str> {
        let description = self.0.description();
        let more = if in_add { description.look_alikes_in_add } else { "" };
        description.look_alikes.split_whitespace().chain(more.split_whitespace()).collect()
    }

    /// What is wrong with a single number for this field, if anything is.
    fn advice_on(&self, value: f64) -> PyResult<Option<&'static str>> {
        let Holds::Number(input) = self.0.description().holds else {
            return Err(PyTypeError::new_err("not a field of numbers"));
        };
        Ok((!input.rule.allows(value)).then(|| input.rule.advice()))
    }

    fn __repr__(&self) -> String {
        format!("<field {}>", self.0.name())
    }
}

/// One batch's columns, all of one length. `per` and `latest_per` may each be several.
pub struct Columns {
    pub len: usize,
    read: Vec<(Field, Given)>,
    /// Those that hold objects, or whose cells are only handed back, as Python gave them.
    unread: Vec<(Field, Py<PyAny>)>,
}

impl Columns {
    /// From pairs of a `Field` and its column. The first has the length that all must have.
    pub fn new(pairs: &Bound<PyList>, carries_ids: bool) -> Result<Self> {
        let mut columns =
            Self { len: 0, read: Vec::with_capacity(pairs.len()), unread: Vec::new() };
        for (place, pair) in pairs.iter().enumerate() {
            let pair = pair.cast::<PyTuple>()?;
            let field = pair.get_borrowed_item(0)?.cast::<PyField>()?.get().0;
            let column = pair.get_item(1)?;
            let len = if matches!(field.description().holds, Holds::Objects)
                || carries_ids && field == Field::Id
            {
                let len = match column.cast::<PyColumn>() {
                    Ok(column) => column.get().shape.first().copied().unwrap_or(0),
                    Err(_) => column.len()?,
                };
                columns.unread.push((field, column.unbind()));
                len
            } else {
                let given = Given::of(&column)?;
                let len = given.len;
                columns.read.push((field, given));
                len
            };
            if place == 0 {
                columns.len = len;
            } else if len != columns.len {
                return Err(wrong_length(field.name(), len, columns.len));
            }
        }
        Ok(columns)
    }

    pub fn all(&self, field: Field) -> impl Iterator<Item = &Given> {
        self.read.iter().filter(move |(known, _)| *known == field).map(|(_, given)| given)
    }

    /// Those that have been read.
    pub fn iter(&self) -> impl Iterator<Item = &(Field, Given)> {
        self.read.iter()
    }

    #[inline]
    pub fn get(&self, field: Field) -> Option<Column<'_>> {
        self.all(field).next().map(Given::column)
    }

    pub fn unread<'py>(&self, py: Python<'py>, field: Field) -> Option<&Bound<'py, PyAny>> {
        self.unread.iter().find(|(known, _)| *known == field).map(|(_, column)| column.bind(py))
    }

    #[inline]
    pub fn instants<'a>(&'a self, field: Field, parser: &'a TimeParser) -> Option<Instants<'a>> {
        let Holds::Time(time) = field.description().holds else { return None };
        self.get(field).map(|column| Instants { field: time, column, parser })
    }

    pub fn keys(&self, field: Field) -> Option<KeyColumns<'_>> {
        let columns = Vec::from_iter(self.all(field).map(Given::column));
        (!columns.is_empty()).then_some(KeyColumns { argument: field.name(), columns })
    }

    /// Those that a drawer's score depends on, and `where`.
    pub fn of_drawers<'a>(&'a self, parser: &'a TimeParser) -> Fields<'a> {
        Fields {
            len: self.len,
            importance: self.get(Field::Importance),
            created_at: self.instants(Field::CreatedAt, parser),
            last_accessed_at: self.instants(Field::LastAccessedAt, parser),
            access_count: self.get(Field::AccessCount),
            domain: self.get(Field::Domain).map(Domains::Named),
            pinned: self.get(Field::Pinned),
            expires_at: self.instants(Field::ExpiresAt, parser),
            relevance: None,
            keep: self.get(Field::Where),
        }
    }
}

/// The rows before `end` in which a field's column has no value.
#[pyfunction]
pub fn null_rows<'py>(
    py: Python<'py>,
    field: &PyField,
    column: Given,
    times: &TimeSettings,
    end: usize,
) -> Result<Bound<'py, PyAny>> {
    let end = end.min(column.len);
    let parser = times.parser();
    let rows = detached_if_large(py, end, || field.0.null_rows(column.column(), &parser, end))?;
    Ok(array_of(py, rows.into_iter().map(|row| row as i64))?.into_any())
}
