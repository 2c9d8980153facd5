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

/// Stands for text with a lone surrogate, which is no UTF-8 either.
const NOT_UTF8: &[u8] = b"\xff";

/// A Python `float` or `int`. An `int` beyond `f64` is left for the slow path to refuse.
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

    /// pandas holds booleans that have nulls as objects. Their addresses alone tell them apart.
    pub fn of_flags(array: &Bound<PyArray1<Py<PyAny>>>) -> Result<Option<Self>> {
        let py = array.py();
        let [yes, no] = [true, false].map(|flag| PyBool::new(py, flag).as_ptr().addr());
        let not_a_flag =
            with_objects(array, |all| all.iter().position(|&at| at != yes && at != no));
        let null = match not_a_flag.flatten().map(|row| array.get_item(row)).transpose()? {
            Some(item) if item.is_none() || number(&item).is_some_and(f64::is_nan) => {
                item.as_ptr().addr()
            }
            Some(_) => return Ok(None),
            None => yes,
        };
        memory::ensure(array.len() / 4)?;
        let flags = with_objects(array, |all| dwindle_core::flags_by_address(all, yes, no, null));
        Ok(flags.flatten().map(|[values, validity]| Self::Flags {
            values,
            validity,
            len: array.len(),
        }))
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

    #[inline]
    fn push(&mut self, value: Bound<PyAny>, len: usize) -> Result<()> {
        let cell = match self.builtin(value, len)? {
            Ok(cell) => cell,
            Err(value) => self.other(&value, len)?,
        };
        self.cells.push(cell);
        Ok(())
    }

    /// The common types, told apart without a call into Python. Any other is handed back.
    #[inline]
    fn builtin<'py>(
        &mut self,
        value: Bound<'py, PyAny>,
        len: usize,
    ) -> Result<std::result::Result<Cell<'static>, Bound<'py, PyAny>>> {
        Ok(Ok(if value.is_none() {
            Cell::Null
        } else if let Ok(float) = value.cast_exact::<PyFloat>() {
            Cell::Real(float.value())
        } else if value.is_exact_instance_of::<PyString>() || value.is_instance_of::<PyString>() {
            Cell::Text(
                self.keep(value.cast_into().map_err(PyErr::from)?, len)?
                    .map_or(NOT_UTF8, str::as_bytes),
            )
        } else if let Ok(flag) = value.cast_exact::<PyBool>() {
            Cell::Bool(flag.is_true())
        } else if value.is_instance_of::<PyInt>() {
            let wide =
                || value.extract().map(Cell::integer).or_else(|_| value.extract().map(Cell::Real));
            value
                .extract()
                .map(Cell::Int)
                .or_else(|_| wide())
                .unwrap_or(Cell::Other("a huge integer"))
        } else {
            return Ok(Err(value));
        }))
    }

    /// The text of a string that is kept for as long as the cells are.
    #[inline]
    #[expect(unsafe_code)]
    fn keep(&mut self, string: Bound<PyString>, len: usize) -> Result<Option<&'static str>> {
        // SAFETY: a string's UTF-8 never changes or moves while the string lives, and `strings` keeps
        // it alive. Cells are only lent out for the lifetime of `self`.
        let text = match string.to_str() {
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

    fn other(&mut self, given: &Bound<PyAny>, len: usize) -> Result<Cell<'static>> {
        let py = given.py();
        let _running = exit::python_may_run(py);
        if given.get_type().is(imports::DATETIME.get(py)?) {
            return Ok(Cell::Time(datetime(given, true)?));
        }
        let value = match self.builtin(imports::TO_BUILTIN.call(py, (given,))?, len)? {
            Ok(Cell::Real(value)) if is_narrow_float(given)? => {
                return Ok(Cell::Narrow(value as f32));
            }
            Ok(cell) => return Ok(cell),
            Err(value) => value,
        };
        let is_datetime = value.is_instance(imports::DATETIME.get(py)?)?;
        // A pandas `Timestamp` beyond these years fills a `datetime`'s own fields with 1970.
        if is_datetime
            && (1..=9999).contains(&value.getattr(intern!(py, "year"))?.extract::<i64>()?)
        {
            return Ok(Cell::Time(datetime(&value, false)?));
        }
        if let Some((wall, kind)) =
            imports::WALL_CLOCK.call(py, (&value,))?.extract::<Option<(i64, Bound<PyAny>)>>()?
        {
            return Ok(Cell::Time(match zoneless_named(kind.extract()?) {
                Some(kind) => Parsed::Local { wall, kind },
                None => Parsed::Instant(wall),
            }));
        }
        // An error is always about the first.
        if std::mem::replace(&mut self.has_described_one, true) {
            return Ok(Cell::Other("an object"));
        }
        let shown = imports::DESCRIBE.call(py, (given,))?.cast_into().map_err(PyErr::from)?;
        Ok(Cell::Other(self.keep(shown, len)?.unwrap_or_default()))
    }
}

/// `None` for times that have a zone.
pub fn zoneless_named(kind: &str) -> Option<Zoneless> {
    match kind {
        "date" => Some(Zoneless::Date),
        "datetime64" => Some(Zoneless::Datetime64),
        "frame" => Some(Zoneless::FrameColumn),
        _ => None,
    }
}

fn is_narrow_float(value: &Bound<PyAny>) -> PyResult<bool> {
    let dtype = value.getattr_opt(intern!(value.py(), "dtype"))?;
    let kind = dtype.map_or_else(
        || Ok(value.get_type().into_any()),
        |dtype| dtype.getattr(intern!(value.py(), "type")),
    )?;
    let name = kind.getattr(intern!(value.py(), "__name__"))?;
    Ok(["float32", "float16", "FloatScalar", "HalfFloatScalar"].contains(&name.extract()?))
}

fn datetime(value: &Bound<PyAny>, is_exact: bool) -> PyResult<Parsed> {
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

/// Whether a value is missing wherever it stands: None, NaN, any library's null, or blank text.
#[pyfunction]
pub fn is_null(value: &Bound<PyAny>) -> Result<bool> {
    Ok(Cells::of_one(value)?.as_slice()[0].is_null())
}
