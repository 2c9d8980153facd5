//! The ids that a ranking carries from its winners' rows to its result.

use dwindle_core::{Keys, memory};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::error::Result;
use crate::exit;
use crate::input::column::{PyColumn, to_object};
use crate::input::keys::to_list;
use crate::input::lists::list_of;
use crate::input::numpy::{array_of, ensure_for_objects};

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
