//! Embeddings, one or a column of them, in any form that they are held in.

use dwindle_core::{Result as CoreResult, check_vector_length, read_vector};
use dwindle_store::drawers::Vectors;
use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::cells::is_null;
use super::column::{Given, Kind, PyColumn};
use super::numpy::{into_array, load_api};
use crate::error::{Result, at_row, invalid, invalid_value, passed_on};
use crate::imports;
use crate::runtime::detached_if_large;

const NOT_A_VECTOR: &str = "is not a vector; give a list or a 1-D array of numbers (json.loads parses one from text), or None";

/// Appends one vector, unless the value is a null.
pub fn append_vector(value: &Bound<PyAny>, out: &mut Vec<f32>) -> Result<()> {
    load_api(value.py())?;
    let is_flat_array = value.cast_exact::<PyUntypedArray>().is_ok_and(|array| {
        array.ndim() == 1
            && matches!(array.dtype().kind(), b'f' | b'i' | b'u')
            && array.dtype().itemsize() <= 8
    });
    if let Ok(list) = value.cast::<PyList>() {
        check_vector_length(list.len())?; // before it is copied
    }
    let given = if is_flat_array || value.is_exact_instance_of::<PyList>() {
        Given::of(value)?
    } else if is_null(value)? {
        return Ok(());
    } else {
        let column = imports::TO_COLUMN.call(value.py(), (value, "vector"))?;
        let column = column.cast::<PyColumn>()?.get();
        let is_numeric =
            matches!(column.given.kind(), Kind::Numbers | Kind::Decimals | Kind::Objects);
        if column.shape.len() != 1 || !is_numeric {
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
    let (py, mut vectors) = (column.py(), Vectors::default());
    if let Ok(cells) = column.cast::<PyList>() {
        for (row, cell) in cells.iter().enumerate() {
            append_vector(&cell, &mut vectors.values)
                .map_err(|error| at_row(py, error.into(), "vector", row))?;
            vectors.end_row()?;
        }
        return Ok(vectors);
    }
    let column = column.cast::<PyColumn>().map_err(passed_on)?.get();
    let is_lists = detached_if_large(py, column.given.len, || {
        if let [rows, length] = column.shape[..] {
            let values = column.given.column();
            for row in 0..rows {
                push(&mut vectors, Some((&values, row * length..(row + 1) * length)))?;
                if row == 0 {
                    vectors.values.try_reserve_exact((rows - 1) * length)?;
                }
            }
            return Ok(true);
        }
        column
            .given
            .arrow()
            .map_or(Ok(false), |chunks| chunks.each_list(|list| push(&mut vectors, list)))
    })?;
    match is_lists {
        true => Ok(vectors),
        false => Err(passed_on(invalid(
            "vector",
            "is not a column of lists of numbers; give one, or a 2-D array",
        ))),
    }
}

fn push(
    vectors: &mut Vectors,
    list: Option<(&dwindle_core::Column, std::ops::Range<usize>)>,
) -> CoreResult<()> {
    if let Some((values, rows)) = list {
        let row = vectors.ends.len();
        read_vector(values, rows, &mut vectors.values).map_err(|error| error.at_row(row))?;
    }
    vectors.end_row()
}
