//! What a sink says of a batch that it has taken.

use pyo3::prelude::*;

#[pyclass(module = "dwindle._native", frozen, get_all)]
pub struct Offered {
    /// Whether some row was left out because it lacks a value that the sink needs.
    pub has_gaps: bool,
}
