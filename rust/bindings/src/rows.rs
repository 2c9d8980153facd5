//! Columns picked out of a list of rows.

use pyo3::exceptions::{PyAttributeError, PyLookupError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple, PyType};

/// Every key of the rows, in order of appearance; `None` unless all rows are dicts.
#[pyfunction]
pub fn dict_keys<'py>(rows: &Bound<'py, PyList>) -> PyResult<Option<Bound<'py, PyTuple>>> {
    let (found, mut previous) = (PyDict::new(rows.py()), Vec::<Bound<PyAny>>::new());
    for row in rows {
        let Ok(row) = row.cast_exact::<PyDict>() else { return Ok(None) };
        // Rows nearly always repeat the very key objects of the row before.
        if row.len() != previous.len()
            || !row.iter().zip(&previous).all(|((key, _), known)| key.is(known))
        {
            previous = row.keys().iter().collect();
            found.update(row.as_mapping())?;
        }
    }
    Ok(Some(found.keys().to_tuple()))
}

/// Looks a name up in rows of any kind.
struct Picker<'py> {
    name: Bound<'py, PyString>,
    /// The last type seen, and whether it is indexed by key rather than by attribute.
    last: Option<(Bound<'py, PyType>, bool)>,
}

impl<'py> Picker<'py> {
    fn new(name: Bound<'py, PyString>) -> Self {
        Self { name, last: None }
    }

    #[inline]
    fn pick(&mut self, row: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        if let Ok(row) = row.cast::<PyDict>() {
            return row.get_item(&self.name);
        }
        let (py, kind) = (row.py(), row.get_type());
        let keyed = match &self.last {
            Some((last, keyed)) if last.is(&kind) => *keyed,
            _ => {
                let keyed = kind.hasattr(intern!(py, "keys"))?
                    && kind.hasattr(intern!(py, "__getitem__"))?;
                self.last.insert((kind, keyed)).1
            }
        };
        match if keyed { row.get_item(&self.name) } else { row.getattr(&self.name) } {
            Err(error) if keyed && error.is_instance_of::<PyLookupError>(py) => Ok(None),
            Err(error) if !keyed && error.is_instance_of::<PyAttributeError>(py) => Ok(None),
            found => found.map(Some),
        }
    }
}

/// Each row's value for `name`, or else for the dotted path that it spells; `absent` if it has none.
#[pyfunction]
#[pyo3(signature = (rows, name, absent=None))]
pub fn pluck<'py>(
    rows: &Bound<'py, PyList>,
    name: Bound<'py, PyString>,
    absent: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyList>> {
    let py = rows.py();
    let dotted = name.to_str().ok().filter(|name| name.contains('.'));
    let steps = dotted.into_iter().flat_map(|name| name.split('.'));
    let mut path: Vec<_> = steps.map(|step| Picker::new(PyString::new(py, step))).collect();
    let mut whole = Picker::new(name.clone());
    let mut cells = Vec::with_capacity(rows.len());
    for row in rows {
        let mut cell = whole.pick(&row)?;
        if cell.is_none() && !path.is_empty() {
            cell = Some(row);
            for step in &mut path {
                cell = cell.map(|parent| step.pick(&parent)).transpose()?.flatten();
            }
        }
        cells.push(cell.or_else(|| absent.clone()));
    }
    PyList::new(py, cells)
}
