//! Embeddings, one or a column of them, in any form that they are held in.

use dwindle_core::Result as CoreResult;
use dwindle_core::recall::{check_vector_length, read_vector};
use dwindle_store::drawers::Vectors;
use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::cells::is_null;
use super::column::{Given, PyColumn};
use super::kind::Kind;
use super::numpy::{into_array, load_api};
use crate::error::{Result, at_row, invalid, invalid_value, passed_on};
use crate::imports;
use crate::runtime::detached_if_large;

const NOT_A_VECTOR: &str = "is not a vector; give a list or a 1-D array of numbers (json.loads parses one from text), or None";

/// Appends one vector, unless the value is a null.
fn append_vector(value: &Bound<PyAny>, out: &mut Vec<f32>) -> Result<()> {
    append(value, |shape| shape.len() == 1, out)
}

/// The same for a query's vector, which may be a batch of one, as a model gives for one text.
pub fn append_query_vector(value: &Bound<PyAny>, out: &mut Vec<f32>) -> Result<()> {
    append(value, |shape| matches!(shape, [_] | [1, _]), out)
}

fn append(
    value: &Bound<PyAny>,
    is_allowed: fn(&[usize]) -> bool,
    out: &mut Vec<f32>,
) -> Result<()> {
    load_api(value.py())?;
    let is_flat_array = value.cast_exact::<PyUntypedArray>().is_ok_and(|array| {
        array.ndim() == 1
            && matches!(array.dtype().kind(), b'f' | b'i' | b'u')
            && array.dtype().itemsize() <= 8
    });
    let list = value.cast::<PyList>().ok();
    // Before it is copied.
    check_vector_length(list.map_or(0, |list| list.len()))?;
    // A list of one item may be a batch of one vector.
    let is_flat_list =
        list.is_some_and(|list| list.is_exact_instance_of::<PyList>() && list.len() != 1);
    let given = if is_flat_array || is_flat_list {
        Given::of(value)?
    } else if is_null(value)? {
        return Ok(());
    } else {
        let column = imports::TO_VECTOR.call(value.py(), (value,))?;
        let column = column.cast::<PyColumn>()?.get();
        let is_numeric =
            matches!(column.given.kind(), Kind::Numbers | Kind::Decimals | Kind::Objects);
        if !is_allowed(&column.shape) || !is_numeric {
            return Err(invalid_value("vector", value, NOT_A_VECTOR));
        }
        column.given.clone()
    };
    Ok(read_vector(&given.column(), 0..given.len, out)?)
}

/// One checked vector as a new float32 array; `None` for a null.
#[pyfunction]
pub fn to_vector<'py>(value: &Bound<'py, PyAny>) -> Result<Option<Bound<'py, PyAny>>> {
    let mut values = Vec::new();
    append_vector(value, &mut values)?;
    Ok((!values.is_empty()).then(|| into_array(value.py(), values)).transpose()?)
}

/// From a list of cells, a `Column` of two dimensions, or one of Arrow lists.
pub fn read_vectors(column: &Bound<PyAny>) -> CoreResult<Vectors> {
    let py = column.py();
    let mut vectors = Vectors::default();
    if let Ok(cells) = column.cast::<PyList>() {
        for (row, cell) in cells.iter().enumerate() {
            let appended = vectors.set_with(row, |buffer| append_vector(&cell, buffer));
            appended.map_err(|error| at_row(py, error.into(), "vector", row))?;
        }
        return Ok(vectors);
    }
    let column = column.cast::<PyColumn>().map_err(passed_on)?.get();
    let is_lists = detached_if_large(py, column.given.len, || {
        if let [rows, length] = column.shape[..] {
            let values = column.given.column();
            for row in 0..rows {
                set(&mut vectors, row, Some((&values, row * length..(row + 1) * length)))?;
                // The first row has shown that the length is within the limit.
                if row == 0 {
                    vectors.reserve((rows - 1) * length)?;
                }
            }
            return Ok(true);
        }
        let Some(chunks) = column.given.arrow() else { return Ok(false) };
        let mut rows_read = 0;
        chunks.each_list(|list| {
            rows_read += 1;
            set(&mut vectors, rows_read - 1, list)
        })
    })?;
    match is_lists {
        true => Ok(vectors),
        false => Err(passed_on(invalid(
            "vector",
            "is not a column of lists of numbers; give one, or a 2-D array",
        ))),
    }
}

fn set(
    vectors: &mut Vectors,
    row: usize,
    list: Option<(&dwindle_core::Column, std::ops::Range<usize>)>,
) -> CoreResult<()> {
    let Some((values, items)) = list else { return Ok(()) };
    vectors
        .set_with(row, |buffer| read_vector(values, items, buffer))
        .map_err(|error| error.at_row(row))
}
