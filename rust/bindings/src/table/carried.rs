//! What a ranking hands back of its winners' rows: their ids, and the values of their sets.

use dwindle_core::{Cell, Keys, memory};
use pyo3::IntoPyObjectExt;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString, PyTuple};

use crate::error::Result;
use crate::exit;
use crate::input::column::{Given, PyColumn, to_object};
use crate::input::keys::to_list;
use crate::input::numpy::{array_of, ensure_for_objects};
use crate::input::times::to_date;

/// Some rows' ids. They become Python objects only at the end, if they are all integers or all text.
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
            let (column, scratch) = (column.get().given.column(), &mut Vec::new());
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

    /// Those at these places.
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
            Self::Objects(objects) => {
                memory::ensure(8 * objects.len())?;
                Ok(PyList::new(py, objects)?)
            }
        }
    }
}

/// The value of each of these rows' sets, the same whichever library held it. A UUID stays one. With
/// `as_tuple`, each has a part for each column.
pub fn set_values<'py>(
    py: Python<'py>,
    columns: &[&Given],
    rows: &[usize],
    as_tuple: bool,
    out: &mut Vec<Py<PyAny>>,
) -> Result<()> {
    let (read, scratch) =
        (Vec::from_iter(columns.iter().map(|given| given.column())), &mut Vec::new());
    let mut part = |place: usize, row: usize| match read[place].cell(row, scratch) {
        cell if cell.is_null() => Ok(py.None().into_bound(py)),
        // One null makes pandas hold integers as floats.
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
        let value = match as_tuple {
            true => {
                let parts = (0..columns.len()).map(|place| part(place, row));
                PyTuple::new(py, parts.collect::<PyResult<Vec<_>>>()?)?.into_any()
            }
            false => part(0, row)?,
        };
        out.push(value.unbind());
    }
    Ok(())
}
