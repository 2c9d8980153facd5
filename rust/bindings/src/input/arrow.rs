//! Arrow arrays, borrowed in place through the PyCapsule interface.

#![expect(unsafe_code)]

use std::ops::Range;

use arrow_array::ArrayReader;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::ffi_stream::{ArrayStreamReader, FFI_ArrowArrayStream};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, Field, TimeUnit};
use dwindle_core::{Axis, Bits, Column, Element, Nulls, Strided, Text, Unit, Zoneless, memory};
use pyo3::exceptions::PyOSError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::kind::Kind;
use crate::exit;

/// The chunks of one column, and the type that they share.
pub struct Chunks {
    pub field: Field,
    pub chunks: Vec<ArrayData>,
    /// How an error shows a value of a type that no field can hold.
    shown: String,
}

/// An Arrow library's error as an `OSError`.
pub fn failed(error: ArrowError) -> PyErr {
    PyOSError::new_err(error.to_string())
}

/// Takes over the stream of an object that has `__arrow_c_stream__`.
pub fn open_stream(source: &Bound<PyAny>) -> PyResult<Result<ArrayStreamReader, ArrowError>> {
    let _running = exit::python_may_run(source.py());
    let capsule = source.call_method0(intern!(source.py(), "__arrow_c_stream__"))?;
    let stream = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: a capsule of this name holds an ArrowArrayStream. This moves it out and marks the
    // original as released, as the interface requires.
    Ok(ArrayStreamReader::try_new(unsafe {
        FFI_ArrowArrayStream::from_raw(stream.cast().as_ptr())
    }))
}

impl Chunks {
    pub fn new(field: Field, chunks: Vec<ArrayData>) -> Self {
        let mut chunks = chunks;
        chunks.retain(|chunk| !chunk.is_empty());
        let shown = match (field.extension_type_name(), kind_of(field.data_type())) {
            (Some(name), _) => format!("a value of the Arrow type {name}"),
            (None, Kind::Opaque | Kind::Objects | Kind::Durations) => {
                format!("a value of the Arrow type {}", field.data_type())
            }
            _ => String::new(),
        };
        Self { field, chunks, shown }
    }

    /// Borrows an Arrow array or chunked array. The inner error means that it must be read some other
    /// way: arrow-rs does not know its type, or its library is too old to export it.
    pub fn import(source: &Bound<PyAny>) -> crate::error::Result<Result<Self, ArrowError>> {
        let py = source.py();
        let _running = exit::python_may_run(py);
        // Look at the type, since a missing attribute of a Polars series runs its `__getattr__`.
        let kind = source.get_type();
        if !kind.hasattr(intern!(py, "__arrow_c_array__"))? {
            if !kind.hasattr(intern!(py, "__arrow_c_stream__"))? {
                return Ok(Err(ArrowError::CDataInterface("no PyCapsule interface".into())));
            }
            return match open_stream(source)? {
                Ok(reader) => Self::read_all(reader),
                Err(error) => Ok(Err(error)),
            };
        }
        let (schema, array): (Bound<PyCapsule>, Bound<PyCapsule>) =
            source.call_method0(intern!(py, "__arrow_c_array__"))?.extract()?;
        let schema_pointer = schema.pointer_checked(Some(c"arrow_schema"))?;
        let array_pointer = array.pointer_checked(Some(c"arrow_array"))?;
        // SAFETY: capsules of these names hold an ArrowSchema and an ArrowArray that agree with the C
        // data interface. The array is moved out; the schema is only read, while its capsule lives.
        let (schema, data) = unsafe {
            let schema = schema_pointer.cast::<FFI_ArrowSchema>().as_ref();
            (schema, from_ffi(FFI_ArrowArray::from_raw(array_pointer.cast().as_ptr()), schema))
        };
        Ok(Field::try_from(schema).and_then(|field| Ok(Self::new(field, vec![data?]))))
    }

    fn read_all(reader: ArrayStreamReader) -> crate::error::Result<Result<Self, ArrowError>> {
        // Exporting a chunk, importing it and describing it make many small allocations in other
        // libraries, which abort if one fails. So check ahead for room for the next chunks.
        const BYTES_PER_CHUNK: usize = 4096;
        let field = Field::clone(reader.field());
        let mut chunks = Vec::new();
        for chunk in reader {
            match chunk {
                Ok(chunk) => memory::push(&mut chunks, chunk.to_data())?,
                Err(error) => return Ok(Err(error)),
            }
            if chunks.len() >= 64 && chunks.len().is_power_of_two() {
                memory::ensure(BYTES_PER_CHUNK * chunks.len().max(256))?;
            }
        }
        Ok(Ok(Self::new(field, chunks)))
    }

    /// Calls `read` for each row of a column of lists of numbers. It gets a flat column of numbers and
    /// the row's range within it, or `None` for a null. Returns false if the column has another type.
    pub fn each_list<E>(
        &self,
        mut read: impl FnMut(Option<(&Column, Range<usize>)>) -> Result<(), E>,
    ) -> Result<bool, E> {
        use DataType::{FixedSizeList, LargeList, List};
        if !self.holds_lists() {
            return Ok(false);
        }
        for chunk in &self.chunks {
            let items = values(&chunk.child_data()[0]);
            let count = chunk.child_data()[0].len();
            let start = |row: usize| match chunk.data_type() {
                List(_) => chunk.buffer::<i32>(0)[row] as usize,
                LargeList(_) => chunk.buffer::<i64>(0)[row] as usize,
                FixedSizeList(_, size) => (chunk.offset() + row) * *size as usize,
                _ => 0,
            };
            for row in 0..chunk.len() {
                let rows = start(row).min(count)..start(row + 1).min(count);
                read(chunk.is_valid(row).then_some((&items, rows)))?;
            }
        }
        Ok(true)
    }

    pub fn len(&self) -> usize {
        self.chunks.iter().map(ArrayData::len).sum()
    }

    pub fn holds_lists(&self) -> bool {
        use DataType::{FixedSizeList, LargeList, List};
        matches!(self.field.data_type(), List(item) | LargeList(item) | FixedSizeList(item, _)
            if kind_of(item.data_type()) == Kind::Numbers)
    }

    pub fn kind(&self) -> Kind {
        // An extension's storage says nothing of its meaning: a pandas period is held as an integer.
        if self.field.extension_type_name().is_some() {
            Kind::Objects
        } else {
            kind_of(self.field.data_type())
        }
    }

    /// The addresses of every buffer of values.
    pub fn extents(&self) -> impl Iterator<Item = Range<usize>> {
        let values = self.chunks.iter().map(|chunk| chunk.child_data().first().unwrap_or(chunk));
        values.filter_map(|chunk| {
            let width = chunk.data_type().primitive_width()?;
            let start = chunk.buffers().first()?.as_ptr().addr() + chunk.offset() * width;
            Some(start..start + chunk.len() * width)
        })
    }

    /// The chunks as one column. Durations are read as days if `in_days`, and are otherwise refused.
    pub fn column(&self, in_days: bool) -> Column<'_> {
        let kind = self.kind();
        let opaque =
            matches!(kind, Kind::Opaque | Kind::Objects) || kind == Kind::Durations && !in_days;
        let read = |chunk| {
            if opaque { with_nulls(Column::Opaque(&self.shown), chunk) } else { values(chunk) }
        };
        let column = match &self.chunks[..] {
            [] => Column::Nulls,
            [chunk] => read(chunk),
            chunks => {
                let mut end = 0;
                let with_first_rows = chunks.iter().map(|chunk| {
                    let first_row = end;
                    end += chunk.len();
                    (first_row, read(chunk))
                });
                Column::Chunked(with_first_rows.collect())
            }
        };
        let times =
            |unit, zoneless, ticks| Column::Times { ticks: Box::new(ticks), unit, zoneless };
        match value_type(self.field.data_type()) {
            _ if opaque => column,
            DataType::Timestamp(unit, zone) => {
                let has_no_zone = zone.as_ref().is_none_or(|zone| zone.is_empty());
                times(unit_of(*unit), has_no_zone.then_some(Zoneless::FrameColumn), column)
            }
            DataType::Date32 => times(Unit::Days, Some(Zoneless::Date), column),
            DataType::Date64 => times(Unit::Millis, Some(Zoneless::Date), column),
            DataType::Duration(unit) => {
                Column::Days { ticks: Box::new(column), per_day: unit_of(*unit).per_day() }
            }
            _ => column,
        }
    }
}

/// The type of a dictionary's values, or else the type itself.
fn value_type(data_type: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = data_type { values } else { data_type }
}

fn kind_of(data_type: &DataType) -> Kind {
    use DataType::*;
    match value_type(data_type) {
        Boolean => Kind::Booleans,
        Null | Float16 | Float32 | Float64 => Kind::Numbers,
        Decimal32(..) | Decimal64(..) | Decimal128(..) => Kind::Decimals,
        values if values.is_integer() => Kind::Numbers,
        Utf8 | LargeUtf8 | Utf8View => Kind::Text,
        Timestamp(..) | Date32 | Date64 => Kind::Times,
        Duration(_) => Kind::Durations,
        Decimal256(..) | Dictionary(..) | RunEndEncoded(..) | Union(..) => Kind::Objects,
        _ => Kind::Opaque,
    }
}

fn unit_of(unit: TimeUnit) -> Unit {
    match unit {
        TimeUnit::Second => Unit::Seconds,
        TimeUnit::Millisecond => Unit::Millis,
        TimeUnit::Microsecond => Unit::Micros,
        TimeUnit::Nanosecond => Unit::Nanos,
    }
}

fn with_nulls<'a>(values: Column<'a>, chunk: &'a ArrayData) -> Column<'a> {
    match chunk.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => Column::Nullable(
            Box::new(values),
            Nulls::Validity(Bits { bytes: nulls.validity(), offset: nulls.offset() }),
        ),
        None => values,
    }
}

/// One chunk of a type that the core reads, with times and durations as their ticks.
fn values(chunk: &ArrayData) -> Column<'_> {
    match (chunk.data_type(), chunk.child_data()) {
        (DataType::Dictionary(codes, _), [dictionary]) => Column::Dictionary {
            codes: Box::new(with_nulls(own_values(codes, chunk), chunk)),
            values: Box::new(values(dictionary)),
            len: dictionary.len(),
        },
        (data_type, _) => with_nulls(own_values(data_type, chunk), chunk),
    }
}

/// The items in a chunk's own buffers, with no regard to its nulls. For a dictionary, its codes.
fn own_values<'a>(data_type: &DataType, chunk: &'a ArrayData) -> Column<'a> {
    use DataType::*;
    use bytemuck::cast_slice as cast;
    let buffer = |at: usize| chunk.buffers()[at].as_slice();
    if chunk.is_empty() || *data_type == Null {
        return Column::Nulls;
    }
    let items = |size: usize, len: usize| &buffer(0)[chunk.offset() * size..][..len * size];
    let size = data_type.primitive_width().unwrap_or(0);
    let bytes = items(size, chunk.len());
    let strided = |element| {
        let axes = vec![Axis { len: chunk.len(), stride: size as isize }];
        Column::Strided(Box::new(Strided {
            bytes,
            first: 0,
            axes,
            element,
            size,
            big_endian: false,
        }))
    };
    let text = |text| Column::Text(Box::new(text));
    match *data_type {
        Boolean => Column::Bits(Bits { bytes: buffer(0), offset: chunk.offset() }),
        Float16 => strided(Element::Float),
        Float32 => Column::F32(cast(bytes)),
        Float64 => Column::F64(cast(bytes)),
        Int8 => Column::I8(cast(bytes)),
        Int16 => Column::I16(cast(bytes)),
        Int32 | Date32 => Column::I32(cast(bytes)),
        Int64 | Date64 | Timestamp(..) | Duration(_) => Column::I64(cast(bytes)),
        UInt8 => Column::U8(bytes),
        UInt16 => Column::U16(cast(bytes)),
        UInt32 => Column::U32(cast(bytes)),
        UInt64 => strided(Element::Unsigned),
        Decimal32(_, places) | Decimal64(_, places) | Decimal128(_, places) => {
            strided(Element::Decimal(places))
        }
        Utf8 => text(Text::Offsets32(cast(items(4, chunk.len() + 1)), buffer(1))),
        LargeUtf8 => text(Text::Offsets64(cast(items(8, chunk.len() + 1)), buffer(1))),
        Utf8View => {
            let buffers = chunk.buffers()[1..].iter().map(|buffer| buffer.as_slice());
            text(Text::Views(items(16, chunk.len()).as_chunks().0, buffers.collect()))
        }
        _ => Column::Opaque("a value of an unknown Arrow type"),
    }
}
