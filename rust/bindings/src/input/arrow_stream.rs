//! Streams of record batches, read through the PyCapsule interface with no need for pyarrow.

use std::sync::{Mutex, PoisonError};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::ArrayStreamReader;
use arrow_array::{ArrayReader, StructArray, new_empty_array};
use arrow_buffer::NullBuffer;
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::arrow::{Chunks, failed, open_stream};
use crate::exit;

#[pyclass(frozen, module = "dwindle._native")]
pub struct ArrowStream {
    reader: Mutex<ArrayStreamReader>,
    /// The type of every batch.
    field: Field,
}

#[pymethods]
impl ArrowStream {
    #[new]
    fn new(source: &Bound<PyAny>) -> PyResult<Self> {
        let reader = open_stream(source)?.map_err(failed)?;
        let field = Field::clone(reader.field());
        Ok(Self { reader: Mutex::new(reader), field })
    }

    /// A batch of no rows.
    fn empty(&self) -> ArrowArray {
        ArrowArray::new(self.field.clone(), new_empty_array(self.field.data_type()).to_data())
    }

    fn __iter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<ArrowArray>> {
        // The producer may compute for long, and its own threads may need the GIL.
        let _running = exit::python_may_run(py);
        let next = py.detach(|| self.reader.lock().unwrap_or_else(PoisonError::into_inner).next());
        let batch = next.transpose().map_err(failed)?;
        Ok(batch.map(|batch| ArrowArray::new(self.field.clone(), batch.to_data())))
    }
}

/// A batch of a stream, or one of its columns.
#[pyclass(frozen, module = "dwindle._native")]
pub struct ArrowArray {
    field: Field,
    data: ArrayData,
    /// For a field of a struct: the struct's nulls, if the field's type cannot have a null mask.
    outer_nulls: Option<NullBuffer>,
}

impl ArrowArray {
    fn new(field: Field, data: ArrayData) -> Self {
        Self { field, data, outer_nulls: None }
    }

    pub fn chunks(&self) -> Chunks {
        Chunks::new(self.field.clone(), vec![self.data.clone()])
    }
}

#[pymethods]
impl ArrowArray {
    fn __len__(&self) -> usize {
        self.data.len()
    }

    #[getter]
    fn type_name(&self) -> String {
        self.field
            .extension_type_name()
            .map_or_else(|| self.field.data_type().to_string(), str::to_owned)
    }

    /// The names of a struct's fields; `None` for any other type.
    #[getter]
    fn names(&self) -> Option<Vec<&str>> {
        let DataType::Struct(fields) = self.field.data_type() else { return None };
        Some(fields.iter().map(|field| field.name().as_str()).collect())
    }

    /// A struct's field, which is also null wherever the struct is.
    fn field(&self, place: usize) -> PyResult<Self> {
        let (fields, columns, nulls) = StructArray::from(self.data.clone()).into_parts();
        let field = Field::clone(&fields[place]).with_nullable(true);
        let mut data = columns[place].to_data();
        if !arrow_data::layout(field.data_type()).can_contain_null_mask {
            return Ok(Self { field, data, outer_nulls: nulls });
        }
        if nulls.is_some() {
            let nulls = NullBuffer::union(nulls.as_ref(), data.nulls());
            data = data.into_builder().nulls(nulls).build().map_err(failed)?;
        }
        Ok(Self::new(field, data))
    }

    /// Whether a row is null only because its struct is. Its own cell does not show that.
    fn is_hidden(&self, row: usize) -> bool {
        self.outer_nulls.as_ref().is_some_and(|nulls| row < nulls.len() && nulls.is_null(row))
    }

    /// For pyarrow, which turns the rarer types into Python objects.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<&Bound<PyAny>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        let _ = requested_schema; // a producer may ignore it
        Ok((
            PyCapsule::new_with_value(
                py,
                FFI_ArrowSchema::try_from(&self.field).map_err(failed)?,
                c"arrow_schema",
            )?,
            PyCapsule::new_with_value(py, FFI_ArrowArray::new(&self.data), c"arrow_array")?,
        ))
    }
}
