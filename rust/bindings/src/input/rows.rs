//! Columns picked out of a list of rows.

use std::ptr;

use pyo3::exceptions::{PyAttributeError, PyLookupError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple, PyType};
use pyo3::{ffi, intern};

use crate::error::Result;
use crate::exit;

/// Up to this many cells, it is quicker to take every column in one pass than to look up only the
/// columns that are needed.
const FEW_CELLS: usize = 1 << 16;

/// Turns rows into a dict of columns. `None` unless the rows are dicts with the same keys in the same
/// order, and have at most [`FEW_CELLS`] cells in all.
#[pyfunction]
pub fn transpose<'py>(rows: &Bound<'py, PyList>) -> PyResult<Option<Bound<'py, PyDict>>> {
    let py = rows.py();
    let Some(first) = rows.iter().next() else { return Ok(None) };
    let Ok(first) = first.cast_exact::<PyDict>() else { return Ok(None) };
    let keys = first.keys();
    if keys.len() * rows.len() > FEW_CELLS {
        return Ok(None);
    }
    let mut columns: Vec<_> =
        keys.iter().map(|key| (key, Vec::with_capacity(rows.len()))).collect();
    if !rows.iter().all(|row| row.cast_exact().is_ok_and(|row| append_cells(row, &mut columns))) {
        return Ok(None);
    }
    let transposed = PyDict::new(py);
    for (key, cells) in columns {
        transposed.set_item(key, cells)?;
    }
    Ok(Some(transposed))
}

/// Appends a row's values to the columns. Returns false if its keys are not the columns' keys.
///
/// PyO3's own iterator takes four times as long, which is a third of a small `rank`.
#[expect(unsafe_code)]
fn append_cells<'py>(
    row: &Bound<'py, PyDict>,
    columns: &mut [(Bound<'py, PyAny>, Vec<Bound<'py, PyAny>>)],
) -> bool {
    let py = row.py();
    let mut position = 0;
    let mut key = ptr::null_mut();
    let mut value = ptr::null_mut();
    row.len() == columns.len()
        && columns.iter_mut().all(|(expected, cells)| {
            // SAFETY: `row` is a live dict and we hold the GIL, which the module requires. Nothing
            // here runs Python code (exact strings compare in C), so the dict cannot change and the
            // two borrowed pointers that a successful `PyDict_Next` writes stay valid.
            unsafe {
                let same = ffi::PyDict_Next(row.as_ptr(), &mut position, &mut key, &mut value) != 0
                    && (key == expected.as_ptr()
                        || ffi::PyUnicode_CheckExact(key) != 0
                            && expected.is_exact_instance_of::<PyString>()
                            && ffi::PyUnicode_Compare(key, expected.as_ptr()) == 0);
                if same {
                    cells.push(Bound::from_borrowed_ptr(py, value));
                }
                same
            }
        })
}

/// Every key of the rows, in order of appearance; `None` unless all rows are dicts.
#[pyfunction]
pub fn dict_keys<'py>(rows: &Bound<'py, PyList>) -> PyResult<Option<Bound<'py, PyTuple>>> {
    let found = PyDict::new(rows.py());
    for row in rows {
        let Ok(row) = row.cast_exact::<PyDict>() else { return Ok(None) };
        found.update_if_missing(row.as_mapping())?;
    }
    Ok(Some(found.keys().to_tuple()))
}

/// How a field is read from the rows of one type.
#[derive(Clone, Copy)]
enum Access {
    Attributes,
    /// By key, or failing that as an attribute.
    Keys,
    /// As `Keys`, but the key must be in the row. A `defaultdict` would make up a value for any key.
    PresentKeys,
}

/// Looks one name up in rows of any type.
struct Picker<'py> {
    name: Bound<'py, PyString>,
    /// The type of the last row that was not a dict, and how it was read.
    last: Option<(Bound<'py, PyType>, Access)>,
}

impl<'py> Picker<'py> {
    fn new(name: Bound<'py, PyString>) -> Self {
        Self { name, last: None }
    }

    #[inline]
    fn pick(&mut self, row: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        if let Ok(row) = row.cast_exact::<PyDict>() {
            return row.get_item(&self.name);
        }
        let py = row.py();
        let kind = row.get_type();
        let _running = exit::python_may_run(py);
        let access = match &self.last {
            Some((last, access)) if last.is(&kind) => *access,
            _ => {
                let keyed = kind.hasattr(intern!(py, "keys"))?
                    && kind.hasattr(intern!(py, "__getitem__"))?;
                let access = match keyed {
                    false => Access::Attributes,
                    true if kind.hasattr(intern!(py, "__missing__"))? => Access::PresentKeys,
                    true => Access::Keys,
                };
                self.last = Some((kind.clone(), access));
                access
            }
        };
        let found = |outcome: PyResult<_>| match outcome {
            Err(error)
                if error.is_instance_of::<PyLookupError>(py)
                    || error.is_instance_of::<PyAttributeError>(py) =>
            {
                Ok(None)
            }
            outcome => outcome.map(Some),
        };
        // A method, such as a dict's `values`, is no field.
        let attribute = || Ok(found(row.getattr(&self.name))?.filter(|cell| !cell.is_callable()));
        match access {
            Access::Attributes => row.getattr_opt(&self.name),
            Access::PresentKeys if row.contains(&self.name)? => found(row.get_item(&self.name)),
            Access::PresentKeys if kind.hasattr(&self.name)? => attribute(),
            Access::PresentKeys => Ok(None),
            Access::Keys => {
                found(row.get_item(&self.name))?.map_or_else(attribute, |cell| Ok(Some(cell)))
            }
        }
    }
}

/// Each row's value for `name`. If a row lacks that exact name, a dotted name is followed as a path
/// into nested rows. A row that has neither gives `absent`.
#[pyfunction]
#[pyo3(signature = (rows, name, absent=None))]
pub fn pluck<'py>(
    rows: &Bound<'py, PyList>,
    name: Bound<'py, PyString>,
    absent: Option<Bound<'py, PyAny>>,
) -> Result<Bound<'py, PyList>> {
    let py = rows.py();
    let dotted = name.to_str().ok().filter(|name| name.contains('.'));
    let steps = dotted.into_iter().flat_map(|name| name.split('.'));
    let mut path: Vec<_> = steps.map(|step| Picker::new(PyString::new(py, step))).collect();
    let mut whole = Picker::new(name.clone());
    let cells = PyList::empty(py);
    for row in rows {
        let mut cell = whole.pick(&row)?;
        if cell.is_none() && !path.is_empty() {
            cell = Some(row);
            for step in &mut path {
                cell = cell.map(|parent| step.pick(&parent)).transpose()?.flatten();
            }
        }
        cells.append(cell.as_ref().or(absent.as_ref()))?;
    }
    Ok(cells)
}
