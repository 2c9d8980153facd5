//! NumPy arrays of any layout, borrowed in place, and new arrays to fill.
//!
//! As with NumPy's own functions, nothing stops another thread from writing to an array during a
//! call. Every bit pattern is a valid value of each type read here and all indexing is checked, so
//! such a call may give a mixture of old and new values, but touches no other memory.

#![expect(unsafe_code)]

use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{ptr, slice};

use dwindle_core::{Axis, Column, Element as Item, Strided, memory};
use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArrayDyn, PyUntypedArray};
use pyo3::prelude::*;

use crate::error::{Result, invalid};

/// Call this before anything that uses NumPy's C API.
///
/// The `numpy` crate loads that API on first use, by running Python code, and panics if that fails,
/// as it does on Ctrl-C. Loading it at import would slow a process that never sees an array.
#[inline]
pub fn load_api(py: Python<'_>) -> PyResult<()> {
    static IS_LOADED: AtomicBool = AtomicBool::new(false);
    if !IS_LOADED.load(Relaxed) {
        let _running = crate::exit::python_may_run(py);
        numpy::get_array_module(py)?;
        IS_LOADED.store(true, Relaxed);
    }
    Ok(())
}

/// A borrowed array of booleans, numbers or text.
pub struct Array {
    /// Keeps the memory alive.
    pub owner: Py<PyUntypedArray>,
    /// The addresses that its items spanned when it was borrowed.
    extent: Range<usize>,
    layout: Layout,
}

enum Layout {
    /// A contiguous slice of a type that `Column` has a variant for, and the size of an item.
    Plain(Item, usize),
    Strided(Box<Strided<'static>>),
}

impl Array {
    /// Borrows an array of booleans, numbers or text. `None` for any other dtype.
    pub fn borrow(array: &Bound<PyUntypedArray>) -> Option<Self> {
        Self::borrow_plain(array).or_else(|| Self::borrow_strided(array))
    }

    /// `None` unless it is a plain slice, of a type that the core has a variant for.
    #[inline(always)]
    pub fn borrow_plain(array: &Bound<PyUntypedArray>) -> Option<Self> {
        let dtype = array.dtype();
        let size = dtype.itemsize();
        let (element, has_variant) = element_of(dtype.kind(), size)?;
        let is_native = dtype.is_native_byteorder() != Some(false);
        if !(has_variant && is_native && array.is_c_contiguous() && array.is_aligned()) {
            return None;
        }
        let start = data(array);
        Some(Self {
            owner: array.clone().unbind(),
            extent: start..start + array.len() * size,
            layout: Layout::Plain(element, size),
        })
    }

    fn borrow_strided(array: &Bound<PyUntypedArray>) -> Option<Self> {
        let dtype = array.dtype();
        let size = dtype.itemsize();
        let (element, _) = element_of(dtype.kind(), size)?;
        let big_endian = dtype.is_native_byteorder() == Some(false);
        let axes =
            array.shape().iter().zip(array.strides()).map(|(&len, &stride)| Axis { len, stride });
        let axes =
            if array.ndim() == 0 { vec![Axis { len: 1, stride: 0 }] } else { axes.collect() };
        // How many bytes the items reach from the first one, towards lower or higher addresses.
        let reach = |backwards: bool| -> usize {
            let along =
                axes.iter().filter(|axis| (axis.stride < 0) == backwards && !array.is_empty());
            along.map(|axis| (axis.len - 1) * axis.stride.unsigned_abs()).sum()
        };
        let behind = reach(true);
        let ahead = if array.is_empty() { 0 } else { reach(false) + size };
        let strided = Strided { bytes: &[], first: behind, axes, element, size, big_endian };
        let start = data(array);
        Some(Self {
            owner: array.clone().unbind(),
            extent: start - behind..start + ahead,
            layout: Layout::Strided(Box::new(strided)),
        })
    }

    /// Whether it is a plain slice of booleans or numbers.
    pub fn is_plain(&self) -> bool {
        matches!(self.layout, Layout::Plain(..))
    }

    pub fn extent(&self) -> Range<usize> {
        self.extent.clone()
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        if self.extent.is_empty() {
            return bytemuck::cast_slice::<u64, u8>(&[]);
        }
        // SAFETY: the extent runs from the array's lowest item to the end of its highest, within one
        // allocation that `owner` keeps alive. See the module's note on other threads.
        unsafe {
            slice::from_raw_parts(
                ptr::with_exposed_provenance(self.extent.start),
                self.extent.len(),
            )
        }
    }

    #[inline(always)]
    pub fn column(&self) -> Column<'_> {
        use bytemuck::cast_slice as cast;
        let bytes = self.bytes();
        match self.layout {
            Layout::Plain(Item::Float, 4) => Column::F32(cast(bytes)),
            Layout::Plain(Item::Float, _) => Column::F64(cast(bytes)),
            Layout::Plain(Item::Signed, 1) => Column::I8(cast(bytes)),
            Layout::Plain(Item::Signed, 2) => Column::I16(cast(bytes)),
            Layout::Plain(Item::Signed, 4) => Column::I32(cast(bytes)),
            Layout::Plain(Item::Signed, _) => Column::I64(cast(bytes)),
            Layout::Plain(Item::Unsigned, 1) => Column::U8(bytes),
            Layout::Plain(Item::Unsigned, 2) => Column::U16(cast(bytes)),
            Layout::Plain(Item::Unsigned, _) => Column::U32(cast(bytes)),
            Layout::Plain(..) => Column::Bools(bytes),
            Layout::Strided(ref strided) => {
                Column::Strided(Box::new(Strided { bytes, ..(**strided).clone() }))
            }
        }
    }
}

/// What a dtype holds, and whether the core has a variant of `Column` for that type.
#[inline(always)]
fn element_of(kind: u8, size: usize) -> Option<(Item, bool)> {
    Some(match (kind, size) {
        (b'b', _) => (Item::Bool, true),
        (b'i', _) => (Item::Signed, true),
        (b'u', _) => (Item::Unsigned, size < 8),
        (b'f', 2 | 4 | 8) => (Item::Float, size > 2),
        (b'U', _) => (Item::Unicode, false),
        _ => return None,
    })
}

/// The address of an array's first item.
#[inline]
fn data(array: &Bound<PyUntypedArray>) -> usize {
    // SAFETY: the pointer is to a live array object.
    unsafe { (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data.expose_provenance() }
}

/// The addresses of a C-contiguous array.
pub fn extent<T: Element>(array: &Bound<PyArrayDyn<T>>) -> Range<usize> {
    let start = data(array.as_untyped());
    start..start + array.len() * size_of::<T>()
}

/// A new array from NumPy's allocator, which asks for huge pages and zeroes nothing.
pub fn empty<'py, T: Element + bytemuck::Pod>(
    py: Python<'py>,
    shape: &[usize],
) -> PyResult<Bound<'py, PyArrayDyn<T>>> {
    load_api(py)?;
    // SAFETY: NumPy takes over the dtype's reference, only reads `shape` (whose lengths are those of
    // real arrays, so fit `isize`), and returns a new array of that dtype or null with an error set.
    // The crate's own constructors would panic on that error.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            T::get_dtype(py).into_dtype_ptr(),
            shape.len() as c_int,
            shape.as_ptr().cast_mut().cast(),
            ptr::null_mut(),
            ptr::null_mut(),
            0,
            ptr::null_mut(),
        );
        Ok(Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked())
    }
}

/// A new array of this shape. `fill` must write every item.
#[inline]
pub fn filled<'py, T: Element + bytemuck::Pod>(
    py: Python<'py>,
    shape: &[usize],
    fill: impl FnOnce(&mut [T]) -> Result<()>,
) -> Result<Bound<'py, PyArrayDyn<T>>> {
    let array = empty(py, shape)?;
    // SAFETY: the array is new, so nothing else refers to its memory.
    unsafe { write_to(&array, fill) }??;
    Ok(array)
}

/// A new 1-D array of these values.
pub fn array_of<T: Element + bytemuck::Pod>(
    py: Python<'_>,
    values: impl ExactSizeIterator<Item = T>,
) -> Result<Bound<'_, PyArrayDyn<T>>> {
    filled(py, &[values.len()], |out| {
        out.iter_mut().zip(values).for_each(|(out, value)| *out = value);
        Ok(())
    })
}

/// A 1-D array that takes over these values.
pub fn into_array<T: Element>(py: Python<'_>, values: Vec<T>) -> PyResult<Bound<'_, PyAny>> {
    load_api(py)?;
    Ok(PyArray1::from_vec(py, values).into_any())
}

/// A 1-D array of objects.
pub fn object_array<'py>(
    py: Python<'py>,
    objects: impl ExactSizeIterator<Item = Result<Bound<'py, PyAny>>>,
) -> Result<Bound<'py, PyAny>> {
    let mut all = memory::with_capacity(objects.len())?;
    for (made, object) in objects.enumerate() {
        ensure_for_objects(made)?;
        all.push(object?.unbind());
    }
    Ok(into_array(py, all)?)
}

/// Checks every so often that there is memory for the next few thousand small Python objects.
///
/// PyO3 panics if it cannot make an object. So a loop that makes many objects calls this on each
/// pass, with the number that it has made so far.
#[inline]
pub fn ensure_for_objects(made: usize) -> Result<()> {
    const EVERY: usize = 16_384;
    if made % EVERY == EVERY / 16 {
        memory::ensure(256 * EVERY)?;
    }
    Ok(())
}

/// Runs `write` on the items of an existing array. [`filled`] does this safely for a new one.
///
/// # Safety
///
/// While `write` runs, no other Rust reference may point into the array's memory. In particular,
/// the array must not overlap any column that `write` reads.
pub unsafe fn write_to<T: Element + bytemuck::Pod, R>(
    array: &Bound<PyArrayDyn<T>>,
    write: impl FnOnce(&mut [T]) -> R,
) -> Result<R> {
    // SAFETY: the pointer is to a live array object.
    let flags = unsafe { (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).flags };
    let is_writable = flags & NPY_ARRAY_WRITEABLE != 0;
    // SAFETY: the caller promises that this is the only reference to the items. See the module's
    // note on other threads.
    match unsafe { array.as_slice_mut() } {
        Ok(items) if is_writable => Ok(write(items)),
        _ => Err(invalid("out", "is read-only; give a writable array")),
    }
}

/// Runs `read` on the addresses of an array's objects. Returns `None`, and does not run it, if the
/// array is empty, strided or misaligned.
///
/// # Safety
///
/// `read` must not run Python code or release the GIL. Either would let the array be changed or
/// resized while its memory is borrowed.
pub unsafe fn with_objects<R>(
    array: &Bound<PyArray1<Py<PyAny>>>,
    read: impl FnOnce(&[usize]) -> R,
) -> Option<R> {
    if array.is_empty() || !array.is_c_contiguous() || !array.is_aligned() {
        return None;
    }
    let start = ptr::with_exposed_provenance(data(array.as_untyped()));
    // SAFETY: such an array is `len` aligned pointers, which are read only as addresses. The caller
    // promises that they do not change meanwhile.
    Some(read(unsafe { slice::from_raw_parts(start, array.len()) }))
}
