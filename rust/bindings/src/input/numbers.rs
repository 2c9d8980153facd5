//! Columns of numbers for the calls that keep them, read by the rules of a table's.

use dwindle_core::{Input, Rule, copy_numbers};
use numpy::PyArray1;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;

use super::column::Given;
use crate::error::Result;
use crate::runtime::detached_if_large;

const INPUTS: [Input; 6] = [
    Input::new("relevance", Rule::Finite),
    Input::new("distance", Rule::Finite),
    Input::new("amount", Rule::NonNegative),
    Input::new("delay", Rule::NonNegative),
    Input::new("discount_rate", Rule::NonNegative),
    Input::new("confirmation_count", Rule::Count),
];

/// A checked copy as float64, with NaN for those missing.
#[pyfunction]
pub fn read_numbers<'py>(
    py: Python<'py>,
    column: Given,
    name: &str,
) -> Result<Bound<'py, PyArray1<f64>>> {
    let input = INPUTS
        .into_iter()
        .find(|input| input.name == name)
        .ok_or_else(|| PyKeyError::new_err(name.to_owned()))?;
    // Adding zero turns -0.0, which is allowed, into 0.0.
    let copy = || copy_numbers(input, &column.column(), column.len, |value| value + 0.0);
    Ok(PyArray1::from_vec(py, detached_if_large(py, column.len, copy)?))
}
