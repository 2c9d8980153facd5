//! What a handle's `embed` has answered, on its way into the store. `_store/embedding.py` calls the model.

use dwindle_core::{Error as CoreError, Field, Result as CoreResult};
use dwindle_store::drawers::{Embedded, Model, Samples, Vectors};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::drawers::new::NewDrawers;
use crate::error::{Result, invalid};
use crate::input::numpy::array_of;
use crate::input::vectors::read_vectors;

const ADVICE: &str = "it must give one vector of finite numbers for each text, all of one length";

/// One answer of `embed`, checked.
#[pyclass(frozen, module = "dwindle._native")]
pub struct Embeddings {
    vectors: Vectors,
    count: usize,
}

#[pymethods]
impl Embeddings {
    /// `answer` has a row for each of `count` texts. The vectors must be as long as `model`'s.
    #[new]
    fn new(answer: &Bound<PyAny>, count: usize, model: Option<&PyModel>) -> Result<Self> {
        let vectors = read_vectors(answer).map_err(|error| match error {
            CoreError::Input(error) => {
                let fault = error.problem.split(';').next().unwrap_or_default();
                invalid("embed", format!("gave a vector that {fault}; {ADVICE}"))
            }
            error => error.into(),
        })?;
        for row in 0..count {
            let length = vectors
                .get(row)
                .ok_or_else(|| invalid("embed", format!("gave a null; {ADVICE}")))?
                .len();
            if let Some(usual) =
                model.map(|model| model.0.dimensions()).filter(|&usual| usual != length)
            {
                return Err(invalid(
                    "embed",
                    format!("gave a vector of {length} numbers, after one of {usual}; {ADVICE}"),
                ));
            }
        }
        Ok(Self { vectors, count })
    }

    /// The first vector, as an array.
    fn first<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(array_of(py, self.vectors.get(0).unwrap_or_default().iter().copied())?.into_any())
    }
}

/// A handle's model, known by its vector for `Model.SENTENCE`.
#[pyclass(frozen, name = "Model", module = "dwindle._native")]
pub struct PyModel(pub Model);

#[pymethods]
impl PyModel {
    #[classattr]
    const SENTENCE: &'static str = Model::SENTENCE;

    #[new]
    fn new(sentence: &Embeddings) -> Self {
        Self(Model::new(sentence.vectors.get(0).unwrap_or_default().to_vec()))
    }

    fn check_samples(&self, samples: &PySamples, embedded: &Embeddings) -> Result<()> {
        Ok(self.0.check_samples(&samples.0, &embedded.vectors)?)
    }
}

#[pyclass(frozen, name = "Samples", module = "dwindle._native")]
pub struct PySamples(pub Samples);

#[pymethods]
impl PySamples {
    #[getter]
    fn contents<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyString>>> {
        self.0.contents.iter().map(|text| PyString::from_bytes(py, text.as_bytes())).collect()
    }
}

/// The embedding of one write: the rows that it still needs vectors for, and the vectors so far.
#[pyclass(module = "dwindle._native")]
#[derive(Default)]
pub struct PendingVectors {
    #[pyo3(set)]
    model: Option<Py<PyModel>>,
    /// The last first.
    wanted_rows: Vec<usize>,
    vectors: Vectors,
}

#[pymethods]
impl PendingVectors {
    #[new]
    fn new(model: Option<Py<PyModel>>) -> Self {
        Self { model, ..Self::default() }
    }

    /// How many rows still need a vector.
    fn __len__(&self) -> usize {
        self.wanted_rows.len()
    }

    /// The contents of the next few of those rows.
    fn next_texts<'py>(
        &self,
        py: Python<'py>,
        new: &NewDrawers,
        most: usize,
    ) -> PyResult<Vec<Bound<'py, PyString>>> {
        let content = |&row: &usize| {
            let text = new.drawers.text(Field::Content, row).unwrap_or_default();
            PyString::from_bytes(py, text.as_bytes())
        };
        self.wanted_rows.iter().rev().take(most).map(content).collect()
    }

    /// Takes the vectors of the texts that [`next_texts`](Self::next_texts) gave.
    fn take(&mut self, embeddings: &Embeddings) -> Result<()> {
        let rows = std::iter::from_fn(|| self.wanted_rows.pop());
        let set = |(at, row)| self.vectors.set(row, embeddings.vectors.get(at).unwrap_or_default());
        Ok((0..embeddings.count).zip(rows).try_for_each::<_, CoreResult<()>>(set)?)
    }
}

impl PendingVectors {
    pub fn embedded(&self) -> Embedded<'_> {
        Embedded { model: self.model.as_ref().map(|model| &model.get().0), vectors: &self.vectors }
    }

    pub fn want(&mut self, mut rows: Vec<usize>) {
        rows.reverse();
        self.wanted_rows = rows;
    }
}
