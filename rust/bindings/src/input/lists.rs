//! New Python lists of any length, where running out of memory is an error.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::numpy::ensure_for_objects;
use crate::error::Result;

/// A list of these items. `PyList::new` would panic if it could not allocate the list.
pub fn list_of<'py, T: IntoPyObject<'py>>(
    py: Python<'py>,
    items: impl ExactSizeIterator<Item = Result<T>>,
) -> Result<Bound<'py, PyList>> {
    let nones = PyList::new(py, [py.None()])?.as_sequence().repeat(items.len())?;
    let list = nones.into_any().cast_into::<PyList>().map_err(PyErr::from)?;
    for (place, item) in items.enumerate() {
        ensure_for_objects(place)?;
        list.set_item(place, item?.into_bound_py_any(py)?)?;
    }
    Ok(list)
}
