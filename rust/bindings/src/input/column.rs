//! The one type in which columns cross from Python. It keeps alive whatever holds their values.

use std::ops::Range;
use std::sync::Arc;

use dwindle_core::{Cell, Column, Nulls, Unit, Zoneless};
use numpy::prelude::*;
use numpy::{PyArray1, PyArrayDyn, PyReadonlyArray1, PyUntypedArray};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use super::arrow::Chunks;
use super::arrow_stream::ArrowArray;
use super::cells::{Objects, zoneless_named};
use super::kind::Kind;
use super::lists::list_of;
use super::numpy::{Array, array_of, load_api};
use crate::error::Result;

/// What holds a column's values.
enum Source {
    Nulls,
    Array(Array, Kind),
    Arrow(Box<Chunks>),
    /// Values read from Python objects, and the list that held those, if it was a list.
    Objects(Objects, Option<Py<PyList>>),
    /// Values, and an array of booleans that is true where they are null.
    Masked(Given, Array),
    /// Each row is an index into `values`, as in a categorical.
    Coded {
        codes: Given,
        values: Given,
    },
    Times {
        ticks: Given,
        unit: Unit,
        zoneless: Option<Zoneless>,
    },
    Durations {
        ticks: Given,
        per_day: f64,
    },
}

/// A column that Python gave: a `Column`, a list, or an array of booleans, numbers, text or objects.
#[derive(Clone)]
pub struct Given {
    source: Arc<Source>,
    pub len: usize,
}

impl<'py> FromPyObject<'_, 'py> for Given {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self::of(&value)?)
    }
}

impl Given {
    fn new(source: Source, len: usize) -> Self {
        Self { source: Arc::new(source), len }
    }

    pub fn of(value: &Bound<PyAny>) -> Result<Self> {
        if let Ok(list) = value.cast::<PyList>() {
            // Reading a cell may run Python code that changes the list.
            let objects = Objects::of_list(list)?;
            let len = objects.len();
            return Ok(Self::new(Source::Objects(objects, Some(list.clone().unbind())), len));
        }
        if let Ok(column) = value.cast_exact::<PyColumn>() {
            return Ok(column.get().given.clone());
        }
        load_api(value.py())?;
        let array = value.cast::<PyUntypedArray>()?;
        if let Some(borrowed) = Array::borrow(array) {
            let kind = match array.dtype().kind() {
                b'b' => Kind::Booleans,
                b'U' => Kind::Text,
                _ => Kind::Numbers,
            };
            return Ok(Self::new(Source::Array(borrowed, kind), array.len()));
        }
        if let Ok(objects) = value.cast::<PyArray1<Py<PyAny>>>()
            && let Some(flags) = Objects::of_flags(objects)?
        {
            return Ok(Self::new(Source::Objects(flags, None), array.len()));
        }
        Self::of(&array.call_method0("ravel")?.call_method0("tolist")?)
    }

    pub fn column(&self) -> Column<'_> {
        self.read(false)
    }

    /// As [`column`](Self::column), but durations are read as numbers of days and not refused.
    pub fn days(&self) -> Column<'_> {
        self.read(true)
    }

    fn read(&self, in_days: bool) -> Column<'_> {
        match &*self.source {
            Source::Nulls => Column::Nulls,
            Source::Array(array, _) => array.column(),
            Source::Arrow(chunks) => chunks.column(in_days),
            Source::Objects(objects, _) => objects.column(),
            Source::Masked(values, mask) => {
                Column::Nullable(Box::new(values.read(in_days)), Nulls::Mask(mask.bytes()))
            }
            Source::Coded { codes, values } => Column::Dictionary {
                codes: Box::new(codes.column()),
                values: Box::new(values.read(in_days)),
                len: values.len,
            },
            Source::Times { ticks, unit, zoneless } => {
                Column::Times { ticks: Box::new(ticks.column()), unit: *unit, zoneless: *zoneless }
            }
            Source::Durations { ticks, per_day } if in_days => {
                Column::Days { ticks: Box::new(ticks.column()), per_day: *per_day }
            }
            Source::Durations { .. } => Column::Opaque("a duration"),
        }
    }

    pub fn kind(&self) -> Kind {
        match &*self.source {
            Source::Nulls => Kind::Numbers,
            Source::Array(_, kind) => *kind,
            Source::Arrow(chunks) => chunks.kind(),
            Source::Objects(..) => Kind::Objects,
            Source::Masked(values, _) | Source::Coded { values, .. } => values.kind(),
            Source::Times { .. } => Kind::Times,
            Source::Durations { .. } => Kind::Durations,
        }
    }

    /// The Python object that a row was read from. `None` if the column was not a list of objects.
    pub fn original<'py>(&self, py: Python<'py>, row: usize) -> Option<Bound<'py, PyAny>> {
        match &*self.source {
            Source::Objects(_, Some(list)) => list.bind(py).get_item(row).ok(),
            Source::Coded { codes, values } => match codes.column().cell(row, &mut Vec::new()) {
                Cell::Int(code) => values.original(py, code.try_into().ok()?),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn arrow(&self) -> Option<&Chunks> {
        if let Source::Arrow(chunks) = &*self.source { Some(chunks) } else { None }
    }

    /// Whether any of its memory lies among these addresses.
    pub fn overlaps(&self, other: &Range<usize>) -> bool {
        match &*self.source {
            Source::Nulls | Source::Objects(..) => false,
            Source::Array(array, _) => overlap(&array.extent(), other),
            Source::Arrow(chunks) => chunks.extents().any(|extent| overlap(&extent, other)),
            Source::Masked(values, mask) => {
                values.overlaps(other) || overlap(&mask.extent(), other)
            }
            Source::Coded { codes, values } => codes.overlaps(other) || values.overlaps(other),
            Source::Times { ticks, .. } | Source::Durations { ticks, .. } => ticks.overlaps(other),
        }
    }
}

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// Values of any shape, read in C order. They stay in the memory of the library that holds them.
#[pyclass(frozen, name = "Column", module = "dwindle._native")]
pub struct PyColumn {
    pub given: Given,
    pub shape: Vec<usize>,
}

impl PyColumn {
    /// A column of the same shape that reads from `source`.
    fn wrapped(&self, source: Source) -> Self {
        Self { given: Given::new(source, self.given.len), shape: self.shape.clone() }
    }

    fn flat(py: Python<'_>, source: Source, len: usize) -> Result<Self> {
        load_api(py)?;
        Ok(Self { given: Given::new(source, len), shape: vec![len] })
    }
}

#[pymethods]
impl PyColumn {
    /// From a list, or an array of booleans, numbers, text or objects.
    #[new]
    fn new(values: &Bound<PyAny>) -> Result<Self> {
        load_api(values.py())?;
        let given = Given::of(values)?;
        let shape = values
            .cast::<PyUntypedArray>()
            .map_or_else(|_| vec![given.len], |array| array.shape().to_vec());
        Ok(Self { given, shape })
    }

    #[staticmethod]
    fn nulls(py: Python<'_>, len: usize) -> Result<Self> {
        Self::flat(py, Source::Nulls, len)
    }

    /// From anything with the Arrow PyCapsule interface; `None` if arrow-rs does not know its type.
    #[staticmethod]
    fn from_arrow(source: &Bound<PyAny>) -> Result<Option<Self>> {
        let chunks = match source.cast_exact::<ArrowArray>() {
            Ok(array) => Some(array.get().chunks()),
            Err(_) => Chunks::import(source)?.ok(),
        };
        let Some(chunks) = chunks else { return Ok(None) };
        let len = chunks.len();
        Self::flat(source.py(), Source::Arrow(Box::new(chunks)), len).map(Some)
    }

    /// This column, with a null wherever `mask` is true. The mask must be C-contiguous.
    fn masked(&self, mask: &Bound<PyArrayDyn<bool>>) -> PyResult<Self> {
        let mask = Array::borrow(mask.as_untyped())
            .filter(|array| array.is_plain() && mask.len() == self.given.len);
        let mask = mask.ok_or_else(|| PyTypeError::new_err("not a mask"))?;
        Ok(self.wrapped(Source::Masked(self.given.clone(), mask)))
    }

    /// Reads this column's integers as indices into `values`. A negative index is a null.
    fn as_codes_of(&self, values: Given) -> Self {
        self.wrapped(Source::Coded { codes: self.given.clone(), values })
    }

    /// Reads this column's integers as timestamps, of the kind "zoned", "date", "datetime64" or "frame".
    fn as_times(&self, unit: &str, kind: &str) -> PyResult<Self> {
        let unit = Unit::named(unit).ok_or_else(|| PyTypeError::new_err("not a unit"))?;
        Ok(self.wrapped(Source::Times {
            ticks: self.given.clone(),
            unit,
            zoneless: zoneless_named(kind),
        }))
    }

    fn as_durations(&self, per_day: f64) -> Self {
        self.wrapped(Source::Durations { ticks: self.given.clone(), per_day })
    }

    /// The NumPy array behind this column. `None` if something else holds the values, or if the column
    /// adds a mask, codes or a unit to the array.
    #[getter]
    fn array(&self, py: Python<'_>) -> Option<Py<PyUntypedArray>> {
        if let Source::Array(array, _) = &*self.given.source {
            Some(array.owner.clone_ref(py))
        } else {
            None
        }
    }

    fn __len__(&self) -> usize {
        self.given.len
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.shape)
    }

    #[getter]
    fn kind(&self) -> &'static str {
        match self.given.kind() {
            Kind::Booleans => "booleans",
            Kind::Numbers => "numbers",
            Kind::Decimals => "decimals",
            Kind::Text => "text",
            Kind::Times => "times",
            Kind::Durations => "durations",
            Kind::Objects => "objects",
            Kind::Opaque => "opaque",
        }
    }

    /// Whether [`take`](Self::take) gives the same Python objects as the column's own library would.
    #[getter]
    fn has_plain_cells(&self) -> bool {
        matches!(*self.given.source, Source::Array(..) | Source::Arrow(_))
            && matches!(self.given.kind(), Kind::Booleans | Kind::Numbers | Kind::Text)
    }

    /// Whether it is an Arrow column of lists of numbers.
    #[getter]
    fn holds_lists(&self) -> bool {
        self.given.arrow().is_some_and(Chunks::holds_lists)
    }

    /// For each of these rows, whether its cell is a null, NaN or blank text.
    fn nulls_at<'py>(&self, rows: PyReadonlyArray1<'py, i64>) -> Result<Bound<'py, PyAny>> {
        let column = self.given.days();
        let scratch = &mut Vec::new();
        let nulls =
            self.checked_rows(&rows)?.map(|row| u8::from(column.cell(row, scratch).is_null()));
        Ok(array_of(rows.py(), nulls)?.call_method1("view", ("bool",))?)
    }

    /// The booleans, numbers or text at these rows, as Python objects.
    fn take<'py>(&self, rows: PyReadonlyArray1<'py, i64>) -> Result<Bound<'py, PyList>> {
        let py = rows.py();
        let column = self.given.column();
        let scratch = &mut Vec::new();
        list_of(
            py,
            self.checked_rows(&rows)?.map(|row| Ok(to_object(py, column.cell(row, scratch))?)),
        )
    }

    /// Every number as float64, with NaN for a null and durations in days.
    fn to_floats<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let column = self.given.days();
        let scratch = &mut Vec::new();
        let values = (0..self.given.len)
            .map(|row| column.cell(row, scratch).number(false).unwrap_or(f64::NAN));
        Ok(array_of(py, values)?.call_method1("reshape", (self.shape(py)?,))?)
    }
}

impl PyColumn {
    /// These row numbers, once all are known to lie within the column.
    fn checked_rows<'a>(
        &self,
        rows: &'a PyReadonlyArray1<i64>,
    ) -> PyResult<impl ExactSizeIterator<Item = usize> + use<'a>> {
        let rows = rows.as_slice()?;
        if rows.iter().any(|&row| row as usize >= self.given.len) {
            return Err(PyIndexError::new_err("a row is beyond the column"));
        }
        Ok(rows.iter().map(|&row| row as usize))
    }
}

pub fn to_object<'py>(py: Python<'py>, cell: Cell) -> PyResult<Bound<'py, PyAny>> {
    match cell {
        Cell::Null => Ok(py.None().into_bound(py)),
        Cell::Bool(value) => value.into_bound_py_any(py),
        Cell::Int(value) => value.into_bound_py_any(py),
        Cell::Wide(bytes) => i128::from_le_bytes(bytes).into_bound_py_any(py),
        Cell::Real(value) => value.into_bound_py_any(py),
        Cell::Narrow(value) => value.into_bound_py_any(py),
        Cell::Text(bytes) => Ok(pyo3::types::PyString::from_bytes(py, bytes)?.into_any()),
        Cell::Time(_) | Cell::Other(_) => {
            Err(PyTypeError::new_err("not a boolean, a number or text"))
        }
    }
}
