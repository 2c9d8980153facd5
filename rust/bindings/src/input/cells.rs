//! Python objects as the core's cells, for columns that are lists or hold objects.

use dwindle_core::{
    Bits, Cell, Column, MICROS_PER_DAY, Nulls, Parsed, Zoneless,
    memory::{self, with_capacity},
};
use numpy::PyArray1;
use numpy::prelude::*;
use pyo3::exceptions::PyMemoryError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyString, PyTuple};

use super::numpy::with_objects;
use crate::error::Result;
use crate::{exit, imports};

/// Invalid UTF-8, which stands in for a string with a lone surrogate so that the core refuses it.
const NOT_UTF8: &[u8] = b"\xff";

/// Reads a Python `float` or `int`. `None` for any other type, and for an `int` too large for `f64`.
#[inline]
pub fn number(value: &Bound<PyAny>) -> Option<f64> {
    match value.cast_exact::<PyFloat>() {
        Ok(float) => Some(float.value()),
        Err(_) if value.is_instance_of::<PyInt>() => match value.extract::<i64>() {
            Ok(small) => Some(small as f64),
            Err(_) => value.extract().ok(),
        },
        Err(_) => value.cast::<PyFloat>().ok().map(|float| float.value()),
    }
}

/// Objects that have been read, in the most compact form that holds them all.
pub enum Objects {
    Reals(Vec<f64>),
    Flags { values: Vec<u8>, validity: Vec<u8>, len: usize },
    Cells(Cells),
}

/// Cells, and the strings that their text points into.
#[derive(Default)]
pub struct Cells {
    cells: Vec<Cell<'static>>,
    strings: Vec<Py<PyString>>,
    /// Whether an unreadable value has already been described for an error's message.
    has_described_one: bool,
}

impl Objects {
    pub fn of_list(list: &Bound<PyList>) -> Result<Self> {
        let mut reals = Vec::new();
        for item in list {
            let Ok(float) = item.cast_exact::<PyFloat>() else {
                return Ok(Self::Cells(Cells::of(list)?));
            };
            if reals.is_empty() {
                reals = with_capacity(list.len())?;
            }
            reals.push(float.value());
        }
        Ok(Self::Reals(reals))
    }

    /// Reads an array that holds only `True`, `False` and one null object, as pandas holds booleans
    /// that have nulls. The objects' addresses alone tell them apart. `None` for any other array.
    #[expect(unsafe_code)]
    pub fn of_flags(array: &Bound<PyArray1<Py<PyAny>>>) -> Result<Option<Self>> {
        let py = array.py();
        let [yes, no] = [true, false].map(|flag| PyBool::new(py, flag).as_ptr().addr());
        let find_other =
            |addresses: &[usize]| addresses.iter().position(|&at| at != yes && at != no);
        // SAFETY: `find_other` only compares integers.
        let first_other = unsafe { with_objects(array, find_other) }.flatten();
        let null = match first_other.map(|row| array.get_item(row)).transpose()? {
            Some(item) if item.is_none() || number(&item).is_some_and(f64::is_nan) => {
                item.as_ptr().addr()
            }
            Some(_) => return Ok(None),
            None => yes,
        };
        // The core allocates two bits for each row.
        memory::ensure(array.len() / 4)?;
        let to_bits =
            |addresses: &[usize]| dwindle_core::flags_by_address(addresses, yes, no, null);
        // SAFETY: the core knows nothing of Python, so it runs none and keeps the GIL.
        let bits = unsafe { with_objects(array, to_bits) }.flatten();
        Ok(bits.map(|[values, validity]| Self::Flags { values, validity, len: array.len() }))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Reals(values) => values.len(),
            Self::Flags { len, .. } => *len,
            Self::Cells(cells) => cells.cells.len(),
        }
    }

    pub fn column(&self) -> Column<'_> {
        let bits = |bytes| Bits { bytes, offset: 0 };
        match self {
            Self::Reals(values) => Column::F64(values),
            Self::Flags { values, validity, .. } => Column::Nullable(
                Box::new(Column::Bits(bits(values))),
                Nulls::Validity(bits(validity)),
            ),
            Self::Cells(cells) => Column::Cells(cells.as_slice()),
        }
    }
}

impl Cells {
    pub fn of(list: &Bound<PyList>) -> Result<Self> {
        let mut read = Self { cells: with_capacity(list.len())?, ..Self::default() };
        for item in list {
            read.push(item, list.len())?;
        }
        Ok(read)
    }

    pub fn of_one(value: &Bound<PyAny>) -> Result<Self> {
        let mut read = Self::default();
        read.push(value.clone(), 1).map(|()| read)
    }

    pub fn as_slice(&self) -> &[Cell<'_>] {
        &self.cells
    }

    /// Appends one cell. `len` is the number of cells that there will be in all.
    #[inline]
    fn push(&mut self, value: Bound<PyAny>, len: usize) -> Result<()> {
        match Builtin::of(value)? {
            Builtin::Cell(cell) => self.cells.push(cell),
            Builtin::Text(string) => self.push_text(string, len)?,
            Builtin::Other(value) => self.push_other(&value, len)?,
        }
        Ok(())
    }

    #[inline]
    #[expect(unsafe_code)]
    fn push_text(&mut self, string: Bound<PyString>, len: usize) -> Result<()> {
        // SAFETY: the text goes only into `self.cells`.
        let text = unsafe { self.keep(string, len) }?;
        self.cells.push(Cell::Text(text.map_or(NOT_UTF8, str::as_bytes)));
        Ok(())
    }

    /// Appends a value whose type takes Python's help to read.
    fn push_other(&mut self, given: &Bound<PyAny>, len: usize) -> Result<()> {
        let py = given.py();
        let _running = exit::python_may_run(py);
        let cell = if given.get_type().is(imports::DATETIME.get(py)?) {
            Cell::Time(read_datetime(given, true)?)
        } else {
            match Builtin::of(imports::TO_BUILTIN.call(py, (given,))?)? {
                Builtin::Cell(Cell::Real(value)) if is_narrow_float(given)? => {
                    Cell::Narrow(value as f32)
                }
                Builtin::Cell(cell) => cell,
                Builtin::Text(string) => return self.push_text(string, len),
                Builtin::Other(value) => match read_time(&value)? {
                    Some(time) => Cell::Time(time),
                    None => return self.push_unreadable(given, len),
                },
            }
        };
        self.cells.push(cell);
        Ok(())
    }

    /// Appends a value that no field can hold. An error quotes only the first such value, so the
    /// later ones are not described.
    #[expect(unsafe_code)]
    fn push_unreadable(&mut self, given: &Bound<PyAny>, len: usize) -> Result<()> {
        let mut description = "an object";
        if !self.has_described_one {
            self.has_described_one = true;
            let string = imports::DESCRIBE.call(given.py(), (given,))?;
            let string = string.cast_into().map_err(PyErr::from)?;
            // SAFETY: the text goes only into `self.cells`.
            description = unsafe { self.keep(string, len) }?.unwrap_or_default();
        }
        self.cells.push(Cell::Other(description));
        Ok(())
    }

    /// Keeps a string alive for as long as `self`, and returns its text. `None` if it has a lone
    /// surrogate.
    ///
    /// # Safety
    ///
    /// The text is not really `'static`: it is freed with `self`. The caller may store it only in
    /// `self.cells`, which are lent out for no longer than `self` lives.
    #[inline]
    #[expect(unsafe_code)]
    unsafe fn keep(&mut self, string: Bound<PyString>, len: usize) -> Result<Option<&'static str>> {
        let text = match string.to_str() {
            // SAFETY: a string's UTF-8 never changes or moves while the string lives, and `strings`
            // keeps it alive. The caller promises not to use the text after that.
            Ok(text) => Some(unsafe { &*std::ptr::from_ref(text) }),
            Err(error) if error.is_instance_of::<PyMemoryError>(string.py()) => {
                return Err(error.into());
            }
            Err(_) => None,
        };
        if self.strings.is_empty() {
            self.strings = with_capacity(len)?;
        }
        self.strings.push(string.unbind());
        Ok(text)
    }
}

/// A value sorted by whether it is of a common type, which needs no call into Python.
enum Builtin<'py> {
    /// None, a float, a boolean or an integer.
    Cell(Cell<'static>),
    Text(Bound<'py, PyString>),
    Other(Bound<'py, PyAny>),
}

impl<'py> Builtin<'py> {
    #[inline]
    fn of(value: Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(if value.is_none() {
            Self::Cell(Cell::Null)
        } else if let Ok(float) = value.cast_exact::<PyFloat>() {
            Self::Cell(Cell::Real(float.value()))
        } else if value.is_exact_instance_of::<PyString>() || value.is_instance_of::<PyString>() {
            Self::Text(value.cast_into()?)
        } else if let Ok(flag) = value.cast_exact::<PyBool>() {
            Self::Cell(Cell::Bool(flag.is_true()))
        } else if value.is_instance_of::<PyInt>() {
            Self::Cell(read_integer(&value))
        } else {
            Self::Other(value)
        })
    }
}

/// An `int` as the first of `i64`, `i128` and `f64` that can hold it.
#[inline]
fn read_integer(value: &Bound<PyAny>) -> Cell<'static> {
    value
        .extract()
        .map(Cell::Int)
        .or_else(|_| value.extract().map(Cell::integer))
        .or_else(|_| value.extract().map(Cell::Real))
        .unwrap_or(Cell::Other("a huge integer"))
}

/// Reads a subclass of `datetime`, a `date` or a `datetime64`. `None` for any other value.
fn read_time(value: &Bound<PyAny>) -> PyResult<Option<Parsed>> {
    let py = value.py();
    // A pandas `Timestamp` beyond these years fills a `datetime`'s own fields with 1970.
    if value.is_instance(imports::DATETIME.get(py)?)?
        && (1..=9999).contains(&value.getattr(intern!(py, "year"))?.extract::<i64>()?)
    {
        return read_datetime(value, false).map(Some);
    }
    let found: Option<(i64, Bound<PyAny>)> = imports::WALL_CLOCK.call(py, (value,))?.extract()?;
    let Some((wall, kind)) = found else { return Ok(None) };
    Ok(Some(match zoneless_named(kind.extract()?) {
        Some(kind) => Parsed::Local { wall, kind },
        None => Parsed::Instant(wall),
    }))
}

/// The kind of zoneless time that Python calls by this name. `None` for "zoned".
pub fn zoneless_named(kind: &str) -> Option<Zoneless> {
    match kind {
        "date" => Some(Zoneless::Date),
        "datetime64" => Some(Zoneless::Datetime64),
        "frame" => Some(Zoneless::FrameColumn),
        _ => None,
    }
}

/// Whether a value is NumPy's or Arrow's scalar for a float32 or a float16.
fn is_narrow_float(value: &Bound<PyAny>) -> PyResult<bool> {
    let dtype = value.getattr_opt(intern!(value.py(), "dtype"))?;
    let kind = dtype.map_or_else(
        || Ok(value.get_type().into_any()),
        |dtype| dtype.getattr(intern!(value.py(), "type")),
    )?;
    let name = kind.getattr(intern!(value.py(), "__name__"))?;
    Ok(["float32", "float16", "FloatScalar", "HalfFloatScalar"].contains(&name.extract()?))
}

/// `is_exact` says that the value's type is `datetime` itself, and not a subclass.
fn read_datetime(value: &Bound<PyAny>, is_exact: bool) -> PyResult<Parsed> {
    let py = value.py();
    let aware = !value.getattr(intern!(py, "tzinfo"))?.is_none()
        && !value.call_method0(intern!(py, "utcoffset"))?.is_none();
    let epoch = if aware { &imports::EPOCH } else { &imports::WALL_EPOCH }.get(py)?;
    // A subclass's own subtraction may be slow, or overflow.
    let since = match is_exact {
        true => value.sub(epoch)?,
        false => imports::DATETIME
            .get(py)?
            .call_method1(intern!(py, "__sub__"), PyTuple::new(py, [value, epoch])?)?,
    };
    let part = |name| since.getattr(name)?.extract::<i64>();
    let micros = part(intern!(py, "days"))? * MICROS_PER_DAY
        + part(intern!(py, "seconds"))? * 1_000_000
        + part(intern!(py, "microseconds"))?;
    Ok(if aware {
        Parsed::Instant(micros)
    } else {
        Parsed::Local { wall: micros, kind: Zoneless::TimeOfDay }
    })
}

/// Whether a value counts as missing in every kind of field: None, NaN, any library's null, or blank text.
#[pyfunction]
pub fn is_null(value: &Bound<PyAny>) -> Result<bool> {
    Ok(Cells::of_one(value)?.as_slice()[0].is_null())
}
