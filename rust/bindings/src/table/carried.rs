//! The values that a ranking copies from its input to its result: the winners' ids, and their values
//! of `per`.

use dwindle_core::{Cell, Keys, memory};
use pyo3::IntoPyObjectExt;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString, PyTuple};

use crate::error::Result;
use crate::exit;
use crate::input::column::{Given, PyColumn, to_object};
use crate::input::keys::to_list;
use crate::input::lists::list_of;
use crate::input::numpy::{array_of, ensure_for_objects};
use crate::input::times::to_date;

/// The ids of some rows. While they are all integers or all text they are kept as `Keys`, and become
/// Python objects only at the end.
pub enum Ids {
    Keys(Keys),
    Objects(Vec<Py<PyAny>>),
}

impl Default for Ids {
    fn default() -> Self {
        Self::Keys(Keys::Unset)
    }
}

impl Ids {
    /// Adds these rows of a list, of a `Column`, or of anything that has `take`.
    pub fn extend(&mut self, column: &Bound<PyAny>, mut rows: &[usize]) -> Result<()> {
        let py = column.py();
        if let Ok(column) = column.cast::<PyColumn>() {
            let column = column.get().given.column();
            let scratch = &mut Vec::new();
            if let Self::Keys(keys) = self {
                rows = &rows[column.append_keys(rows, keys)?..];
            }
            return self
                .push_all(py, rows.iter().map(|&row| to_object(py, column.cell(row, scratch))));
        }
        if let Ok(list) = column.cast::<PyList>() {
            return self.push_all(py, rows.iter().map(|&row| list.get_item(row)));
        }
        let _running = exit::python_may_run(py);
        let taken = column.call_method1(
            intern!(py, "take"),
            (array_of(py, rows.iter().map(|&row| row as i64))?,),
        )?;
        self.push_all(py, taken.cast::<PyList>()?.iter().map(Ok))
    }

    fn push_all<'py>(
        &mut self,
        py: Python<'py>,
        ids: impl ExactSizeIterator<Item = PyResult<Bound<'py, PyAny>>>,
    ) -> Result<()> {
        if ids.len() == 0 {
            return Ok(());
        }
        if let Self::Keys(keys) = self {
            let so_far = if keys.is_empty() { Vec::new() } else { to_list(py, keys)?.extract()? };
            *self = Self::Objects(so_far);
        }
        if let Self::Objects(objects) = self {
            objects.try_reserve(ids.len())?;
            for (made, id) in ids.enumerate() {
                ensure_for_objects(made)?;
                objects.push(id?.unbind());
            }
        }
        Ok(())
    }

    /// A copy of the ids at these places, in this order.
    pub fn select(&self, py: Python<'_>, places: &[usize]) -> Result<Self> {
        let places = places.iter().copied();
        Ok(match self {
            Self::Keys(keys) => Self::Keys(keys.try_select(places)?),
            Self::Objects(objects) => {
                Self::Objects(memory::collect(places.map(|place| objects[place].clone_ref(py)))?)
            }
        })
    }

    pub fn into_list(self, py: Python<'_>) -> Result<Bound<'_, PyList>> {
        match self {
            Self::Keys(keys) => to_list(py, &keys),
            Self::Objects(objects) => list_of(py, objects.into_iter().map(Ok)),
        }
    }
}

/// Appends to `out` the value that each of `rows` has in the key columns, such as those of `per`.
///
/// A value has the same Python type whichever library held it, except that a UUID stays a UUID. With
/// `as_tuple`, each value is a tuple with an item for each column.
pub fn set_values<'py>(
    py: Python<'py>,
    columns: &[&Given],
    rows: &[usize],
    as_tuple: bool,
    out: &mut Vec<Py<PyAny>>,
) -> Result<()> {
    let read = Vec::from_iter(columns.iter().map(|given| given.column()));
    let scratch = &mut Vec::new();
    let mut part = |place: usize, row: usize| match read[place].cell(row, scratch) {
        cell if cell.is_null() => Ok(py.None().into_bound(py)),
        // pandas holds integers as floats if the column has a null.
        Cell::Real(whole) => (whole as i64).into_bound_py_any(py),
        cell @ Cell::Text(_) => match columns[place].original(py, row) {
            Some(given)
                if given.is_instance_of::<PyString>() || given.hasattr(intern!(py, "urn"))? =>
            {
                Ok(given)
            }
            _ => to_object(py, cell),
        },
        cell @ Cell::Time(time) => match time.as_date() {
            Some(days) => to_date(py, days),
            None => to_object(py, cell),
        },
        cell => to_object(py, cell),
    };
    out.try_reserve(rows.len())?;
    for (made, &row) in rows.iter().enumerate() {
        ensure_for_objects(made)?;
        let value = if as_tuple {
            let parts = (0..columns.len()).map(|place| part(place, row));
            PyTuple::new(py, parts.collect::<PyResult<Vec<_>>>()?)?.into_any()
        } else {
            part(0, row)?
        };
        out.push(value.unbind());
    }
    Ok(())
}
