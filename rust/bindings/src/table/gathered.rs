//! A sink that checks and copies a table's columns, for the calls that keep what they read: adding
//! rewards, adding records, and searching with an index.

use dwindle_core::{
    Cell, Field, Holds, Instants, Keys, NO_TIME, TimeParser, copy_instants, copy_numbers,
    first_error, memory, read_ids,
};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyList, PyString};

use super::offered::Offered;
use crate::error::{Result, at_row, not_unicode, passed_on};
use crate::imports;
use crate::input::cells::is_null;
use crate::input::column::Given;
use crate::input::fields::{Columns, PyField};
use crate::input::numpy::ensure_for_objects;
use crate::input::times::TimeSettings;
use crate::runtime::detached_if_large;

enum Values {
    /// A null is stored as NaN.
    Numbers(Vec<f64>),
    Instants(Vec<i64>),
    Objects(Vec<Option<Py<PyAny>>>),
}

impl Values {
    fn is_null(&self, row: usize) -> bool {
        match self {
            Self::Numbers(values) => values[row].is_nan(),
            Self::Instants(values) => values[row] == NO_TIME,
            Self::Objects(values) => values[row].is_none(),
        }
    }

    fn append(&mut self, more: Self) -> Result<()> {
        fn append<T>(values: &mut Vec<T>, mut more: Vec<T>) -> Result<()> {
            values.try_reserve(more.len())?;
            values.append(&mut more);
            Ok(())
        }
        match (self, more) {
            (Self::Numbers(values), Self::Numbers(more)) => append(values, more),
            (Self::Instants(values), Self::Instants(more)) => append(values, more),
            (Self::Objects(values), Self::Objects(more)) => append(values, more),
            _ => unreachable!("a field holds one kind of value"),
        }
    }
}

/// The copied columns of a table, or of all the batches of a stream. Every batch must have the same
/// fields. A row keeps the number that it has in the caller's input.
#[pyclass(module = "dwindle._native")]
pub struct Gathered {
    parser: TimeParser,
    required: Vec<Field>,
    columns: Vec<(Field, Values)>,
    /// The rows that have every required field.
    pub rows: Vec<usize>,
    pub len: usize,
    /// The ids of `rows`, if the table has a column of drawers' ids. Such a table is never a stream.
    pub ids: Keys,
}

#[pymethods]
impl Gathered {
    #[new]
    fn new(times: &TimeSettings, required: Vec<PyRef<PyField>>) -> Self {
        let required = required.iter().map(|field| field.0).collect();
        Self {
            parser: times.parser(),
            required,
            columns: Vec::new(),
            rows: Vec::new(),
            len: 0,
            ids: Keys::Unset,
        }
    }

    fn offer(&mut self, columns: &Bound<PyList>, more_to_come: bool) -> Result<Offered> {
        let _ = more_to_come;
        let py = columns.py();
        let columns = Columns::new(columns, false)?;
        let len = columns.len;
        if len == 0 {
            return Ok(Offered { has_gaps: false });
        }
        let plain = columns.iter().filter(|(field, _)| *field != Field::Id);
        let mut read =
            Vec::from_iter(plain.map(|(field, given)| (*field, self.copy(py, *field, given))));
        for (field, reader) in
            [(Field::Source, &imports::READ_SOURCE), (Field::Contributors, &imports::READ_NAMES)]
        {
            if let Some(cells) = columns.unread(py, field) {
                read.push((field, read_objects(field, cells, reader).map(Values::Objects)));
            }
        }
        first_error(
            read.iter().map(|(_, values)| values.as_ref().map(drop).map_err(Clone::clone)),
        )?;
        let read = Vec::from_iter(
            read.into_iter().filter_map(|(field, values)| Some((field, values.ok()?))),
        );

        let required =
            Vec::from_iter(read.iter().filter(|(field, _)| self.required.contains(field)));
        let mut left_out = Vec::new();
        self.rows.try_reserve(len)?;
        for row in 0..len {
            if required.iter().any(|(_, values)| values.is_null(row)) {
                memory::push(&mut left_out, row)?;
            } else {
                self.rows.push(self.len + row);
            }
        }
        if let Some(ids) = columns.get(Field::Id) {
            self.ids = read_ids("ids", &ids, len, &left_out)?;
        }
        self.len += len;
        for (field, more) in read {
            match self.columns.iter_mut().find(|(known, _)| *known == field) {
                Some((_, values)) => values.append(more)?,
                None => self.columns.push((field, more)),
            }
        }
        Ok(Offered { has_gaps: !left_out.is_empty() })
    }
}

impl Gathered {
    fn copy(&self, py: Python<'_>, field: Field, given: &Given) -> dwindle_core::Result<Values> {
        let len = given.len;
        let parser = &self.parser;
        match field.description().holds {
            // Adding zero turns -0.0, which is allowed, into 0.0.
            Holds::Number(input) => detached_if_large(py, len, || {
                copy_numbers(input, &given.column(), len, |value| value + 0.0)
            })
            .map(Values::Numbers),
            Holds::Time(field) => detached_if_large(py, len, || {
                copy_instants(&Instants { field, column: given.column(), parser }, len)
            })
            .map(Values::Instants),
            _ => read_texts(py, field, given).map(Values::Objects),
        }
    }

    fn values(&self, field: Field) -> Option<&Values> {
        self.columns.iter().find(|(known, _)| *known == field).map(|(_, values)| values)
    }

    /// A row's number in a field. Like the three methods below, it gives `None` if the cell is null or
    /// the table lacks the field.
    pub fn number(&self, field: Field, row: usize) -> Option<f64> {
        let Values::Numbers(values) = self.values(field)? else { return None };
        Some(values[row]).filter(|value| !value.is_nan())
    }

    pub fn instant(&self, field: Field, row: usize) -> Option<i64> {
        let Values::Instants(values) = self.values(field)? else { return None };
        Some(values[row]).filter(|&at| at != NO_TIME)
    }

    pub fn object<'py>(
        &self,
        py: Python<'py>,
        field: Field,
        row: usize,
    ) -> Option<&Bound<'py, PyAny>> {
        let Values::Objects(values) = self.values(field)? else { return None };
        values[row].as_ref().map(|object| object.bind(py))
    }

    pub fn text<'py>(
        &self,
        py: Python<'py>,
        field: Field,
        row: usize,
    ) -> Option<&Bound<'py, PyString>> {
        self.object(py, field, row)?.cast().ok()
    }
}

/// The text in a cell of a field that holds text, as UTF-8 that is not yet validated.
pub fn text_of(field: Field, cell: Cell<'_>, row: usize) -> dwindle_core::Result<Option<&[u8]>> {
    const PROBLEM: &str = "is not text; convert it with str, or read the column as text";
    match cell {
        Cell::Text(bytes) if matches!(field.description().holds, Holds::Text) => Ok(Some(bytes)),
        _ if cell.is_null() => Ok(None),
        Cell::Text(bytes) => Ok(Some(bytes)),
        _ => Err(cell.invalid(field.name(), Some(row), PROBLEM)),
    }
}

/// Reads a column of text. Each value is a plain `str`, even if a subclass was given.
fn read_texts(
    py: Python<'_>,
    field: Field,
    given: &Given,
) -> dwindle_core::Result<Vec<Option<Py<PyAny>>>> {
    let column = given.column();
    let scratch = &mut Vec::new();
    let mut texts = memory::with_capacity(given.len)?;
    for row in 0..given.len {
        let Some(bytes) = text_of(field, column.cell(row, scratch), row)? else {
            texts.push(None);
            continue;
        };
        let text =
            match given.original(py, row).filter(|text| text.is_exact_instance_of::<PyString>()) {
                Some(text) => text,
                None => {
                    ensure_for_objects(row).map_err(passed_on)?;
                    PyString::from_bytes(py, bytes)
                        .map_err(|_| not_unicode(field.name(), Some(row)))?
                        .into_any()
                }
            };
        texts.push(Some(text.unbind()));
    }
    Ok(texts)
}

/// Calls the Python function `reader` on each cell that is not null, and collects the results.
pub fn read_objects(
    field: Field,
    cells: &Bound<PyAny>,
    reader: &'static imports::Import,
) -> dwindle_core::Result<Vec<Option<Py<PyAny>>>> {
    let py = cells.py();
    let cells = cells.cast::<PyList>().map_err(passed_on)?;
    let mut objects = memory::with_capacity(cells.len())?;
    // A column of sources repeats a few codes or names, so their results are cached.
    let cache = PyDict::new(py);
    for (row, cell) in cells.iter().enumerate() {
        let is_cacheable = field == Field::Source
            && (cell.is_exact_instance_of::<PyInt>() || cell.is_exact_instance_of::<PyString>());
        if is_cacheable && let Some(object) = cache.get_item(&cell).map_err(passed_on)? {
            objects.push(Some(object.unbind()));
            continue;
        }
        let is_container = cell.is_instance_of::<PyList>() || cell.is_instance_of::<PyDict>();
        if !is_container && is_null(&cell).map_err(passed_on)? {
            objects.push(None);
            continue;
        }
        ensure_for_objects(row).map_err(passed_on)?;
        let object =
            reader.call(py, (&cell,)).map_err(|error| at_row(py, error, field.name(), row))?;
        if is_cacheable {
            cache.set_item(cell, &object).map_err(passed_on)?;
        }
        objects.push(Some(object.unbind()));
    }
    Ok(objects)
}
