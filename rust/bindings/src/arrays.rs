//! NumPy arrays borrowed as the core's columns, and new arrays to fill.

use std::ops::Range;

use dwindle_core::column::Column;
use numpy::prelude::*;
use numpy::{Element, PyArrayDyn, PyReadonlyArrayDyn, PyReadwriteArrayDyn, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyTuple};

use crate::hooks::{Result, hooks, refuse};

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

macro_rules! arrays {
    ($($variant:ident $type:ty: $kind:literal),*) => {
        /// A C-contiguous, aligned array of native numbers.
        pub enum Array<'py> {
            $($variant(PyReadonlyArrayDyn<'py, $type>)),*
        }

        impl<'py> Array<'py> {
            /// `None` for any other object or layout, and for an array that is being written to.
            fn borrow(value: &Bound<'py, PyAny>) -> Option<Self> {
                let array = value.cast_exact::<PyUntypedArray>().ok()?;
                if !(array.is_c_contiguous() && array.is_aligned()) {
                    return None;
                }
                let dtype = array.dtype();
                $(if dtype.kind() == $kind && dtype.itemsize() == size_of::<$type>() {
                    return value.cast::<PyArrayDyn<$type>>().ok()?.try_readonly().ok().map(Self::$variant);
                })*
                None
            }

            fn untyped(&self) -> &Bound<'py, PyUntypedArray> {
                match self {
                    $(Self::$variant(array) => array.as_untyped()),*
                }
            }

            fn column(&self) -> Column<'_> {
                match self {
                    $(Self::$variant(array) => array.as_slice().unwrap_or_default().into()),*
                }
            }

            fn addresses(&self) -> Range<usize> {
                match self {
                    $(Self::$variant(array) => addresses(array)),*
                }
            }
        }
    };
}

arrays!(
    F32 f32: b'f', F64 f64: b'f', I64 i64: b'i', I32 i32: b'i', I16 i16: b'i', I8 i8: b'i',
    U8 u8: b'u', U16 u16: b'u', U32 u32: b'u', U64 u64: b'u'
);

fn addresses<T: Element>(array: &Bound<PyArrayDyn<T>>) -> Range<usize> {
    let start = array.data().addr();
    start..start + array.len() * size_of::<T>()
}

/// Numbers in a form that the core reads in place. `dwindle._arrays` brings all else to one.
pub enum Numbers<'py> {
    Constant(f64),
    Array(Array<'py>),
    /// From a tuple of 1-D arrays, with their total length.
    Chunks(Vec<Array<'py>>, [usize; 1]),
}

impl<'py> Numbers<'py> {
    /// A number or an array, if `value` needs no preparation.
    #[inline]
    pub fn as_given(value: &Bound<'py, PyAny>) -> Option<Self> {
        Array::borrow(value).map(Self::Array).or_else(|| number(value).map(Self::Constant))
    }

    /// What the Python package has prepared.
    pub fn prepared(name: &'static str, value: &Bound<'py, PyAny>) -> Result<Self> {
        let numbers = match value.cast::<PyTuple>() {
            Ok(chunks) => {
                chunks.iter().map(|chunk| Array::borrow(&chunk)).collect::<Option<Vec<_>>>().map(
                    |chunks| {
                        let len = chunks.iter().map(|chunk| chunk.untyped().len()).sum();
                        Self::Chunks(chunks, [len])
                    },
                )
            }
            Err(_) => Self::as_given(value),
        };
        numbers
            .ok_or_else(|| refuse(name, "is being written to by another call; wait for that call"))
    }

    /// Empty for a constant.
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Constant(_) => &[],
            Self::Array(array) => array.untyped().shape(),
            Self::Chunks(_, shape) => shape,
        }
    }

    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    pub fn column(&self) -> Column<'_> {
        match self {
            Self::Constant(value) => Column::Constant(*value),
            Self::Array(array) => array.column(),
            Self::Chunks(chunks, _) => {
                let place = |next: &mut usize, chunk: &Array| {
                    std::mem::replace(next, *next + chunk.untyped().len())
                };
                Column::Chunked(
                    chunks
                        .iter()
                        .scan(0, |next, chunk| Some((place(next, chunk), chunk.column())))
                        .collect(),
                )
            }
        }
    }

    /// Checks that this is a constant or a column of `len` rows.
    pub fn expect_rows(&self, name: &'static str, len: usize) -> Result<()> {
        match self.shape() {
            [] => Ok(()),
            [rows] if *rows == len => Ok(()),
            [rows] => Err(refuse(
                name,
                format!("has {rows} rows where {len} were expected; give columns of one length"),
            )),
            shape => Err(refuse(name, format!("has shape {shape:?}; give a 1-D column"))),
        }
    }

    /// The same numbers as a Python object.
    pub fn to_object(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(match self {
            Self::Constant(value) => PyFloat::new(py, *value).into_any(),
            Self::Array(array) => array.untyped().clone().into_any(),
            Self::Chunks(chunks, _) => {
                PyTuple::new(py, chunks.iter().map(Array::untyped))?.into_any()
            }
        })
    }

    /// Chunks were compared with `out` when they were prepared.
    pub fn overlaps(&self, out: &Bound<PyArrayDyn<f32>>) -> bool {
        let Self::Array(array) = self else { return false };
        let (ours, theirs) = (array.addresses(), addresses(out));
        ours.start.max(theirs.start) < ours.end.min(theirs.end)
    }
}

/// A new array from NumPy's allocator, which asks for huge pages and zeroes nothing.
pub fn empty<'py, T: Element>(
    py: Python<'py>,
    shape: &[usize],
) -> PyResult<Bound<'py, PyArrayDyn<T>>> {
    let array = hooks(py)?.empty.bind(py).call1((PyTuple::new(py, shape)?, T::get_dtype(py)))?;
    Ok(array.cast_into()?)
}

/// Runs `write` on the elements of a C-contiguous array.
pub fn write_to<T: Element, R>(
    array: &Bound<PyArrayDyn<T>>,
    write: impl FnOnce(&mut [T]) -> R,
) -> Result<R> {
    let unusable = || {
        refuse("out", "is read-only, or in use by another call; give a writable array of its own")
    };
    let mut guard: PyReadwriteArrayDyn<T> = array.try_readwrite().map_err(|_| unusable())?;
    Ok(write(guard.as_slice_mut().map_err(|_| unusable())?))
}
