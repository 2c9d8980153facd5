//! The sink behind `score`.

use dwindle_core::memory;
use numpy::PyArrayDyn;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::offered::Offered;
use super::scoring::Scoring;
use crate::error::Result;
use crate::input::fields::Columns;
use crate::input::numpy::filled;

/// Every row's score, batch by batch.
#[pyclass(module = "dwindle._native")]
pub struct Scores {
    scoring: Scoring,
    parts: Vec<Py<PyArrayDyn<f32>>>,
}

#[pymethods]
impl Scores {
    #[new]
    fn new(scoring: Scoring) -> Self {
        Self { scoring, parts: Vec::new() }
    }

    fn offer(&mut self, columns: &Bound<PyList>, more_to_come: bool) -> Result<Offered> {
        let _ = more_to_come;
        let py = columns.py();
        let columns = Columns::new(columns, true)?;
        let mut skipped = 0;
        let out = filled(py, &[columns.len], |out| {
            ((), skipped) = self.scoring.scan(py, &columns, |table| table.fill(out))?;
            Ok(())
        })?;
        memory::push(&mut self.parts, out.unbind())?;
        Ok(Offered { has_gaps: skipped > 0 })
    }

    fn finish<'py>(&mut self, py: Python<'py>) -> Result<Bound<'py, PyArrayDyn<f32>>> {
        let mut parts = Vec::from_iter(self.parts.drain(..).map(|part| part.into_bound(py)));
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        filled(py, &[parts.iter().map(|part| part.len()).sum()], |mut rest| {
            for part in &parts {
                let out = rest.split_off_mut(..part.len()).unwrap_or_default();
                out.copy_from_slice(part.readonly().as_slice().expect("each part is contiguous"));
            }
            Ok(())
        })
    }
}
