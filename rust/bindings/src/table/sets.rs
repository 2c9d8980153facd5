//! The sets of `rank(per=)`, as Python sees them: each one's value, and where its first row is.

use std::iter::repeat_n;

use dwindle_core::{Cell, Field, Ranker, ValueSet, memory};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, intern};

use crate::error::Result;
use crate::input::column::{Given, to_object};
use crate::input::fields::Columns;
use crate::input::numpy::ensure_for_objects;
use crate::input::times::to_date;

pub struct Sets {
    /// Whether `per` was a tuple of names, which makes each value a tuple.
    as_tuple: bool,
    /// Each set's value, in order of first appearance.
    values: Vec<Py<PyAny>>,
    /// Where each set's first row is. It is filled in by [`finish`](Self::finish).
    pub first_positions: Vec<usize>,
}

impl Sets {
    pub fn new(as_tuple: bool) -> Self {
        Self { as_tuple, values: Vec::new(), first_positions: Vec::new() }
    }

    /// Keeps the values of the sets that first appear in the batch that `ranker` has just taken in.
    pub fn add_batch(&mut self, py: Python<'_>, batch: &Columns, ranker: &Ranker) -> Result<()> {
        let columns = Vec::from_iter(batch.all(Field::Per));
        set_values(py, &columns, &ranker.new_sets_in_batch()?, self.as_tuple, &mut self.values)
    }

    /// The value of each winner's set.
    pub fn finish<'py>(
        &mut self,
        py: Python<'py>,
        sets: &[ValueSet],
    ) -> Result<Bound<'py, PyList>> {
        self.first_positions = memory::collect(sets.iter().map(|set| set.first_position))?;
        let len = sets.iter().map(|set| set.winners).sum();
        memory::ensure(8 * len)?;
        let mut values =
            sets.iter().zip(&self.values).flat_map(|(set, value)| repeat_n(value, set.winners));
        // Going through a range tells PyO3 the length, so that it fills the list in one pass.
        Ok(PyList::new(py, (0..len).map(|_| values.next()))?)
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
