//! Reads a block of any column: as numbers in vector loops, or cell by cell.

use std::ops::Range;

use num_traits::AsPrimitive;

use super::column::for_each_piece;
use super::layouts::DAMAGED;
use super::{Bits, Buffer, Cell, Column, Element, Key, Keys, Nulls, Result, Rows, Strided, blocks};
use crate::simd::{prefetch_at, vectorized, zip_streaming};

/// A type that blocks are read as.
pub(crate) trait Number: Copy + Default + 'static {
    const NULL: Self;
    /// For a cell that is no number. No rule allows it, so a closer look will find the cell.
    const INVALID: Self;

    fn of<V: AsPrimitive<f32> + AsPrimitive<f64> + AsPrimitive<i64>>(value: V) -> Self;
}

macro_rules! numbers {
    ($($type:ty: $null:expr, $invalid:expr;)*) => {$(
        impl Number for $type {
            const NULL: Self = $null;
            const INVALID: Self = $invalid;

            #[inline(always)]
            fn of<V: AsPrimitive<Self>>(value: V) -> Self {
                value.as_()
            }
        }
    )*};
}

numbers! {
    f32: f32::NAN, f32::NEG_INFINITY;
    f64: f64::NAN, f64::NEG_INFINITY;
    i64: i64::MIN, i64::MAX;
}

impl Column<'_> {
    /// A block as `f32`: borrowed if it already is, else converted into `buffer`.
    #[inline]
    pub(crate) fn floats<'s>(
        &'s self,
        rows: &Rows,
        flag: bool,
        buffer: &'s mut Buffer<f32>,
    ) -> &'s [f32] {
        match self.narrow_to(rows) {
            (Self::F32(values), Rows::Run(run)) => &values[run],
            (column, rows) => {
                let out = buffer.take(rows.len());
                match (column, &rows) {
                    (Self::I64(values), Rows::Run(run))
                        if convert_small(&values[run.clone()], out) => {}
                    _ => column.copy(&rows, flag, out),
                }
                out
            }
        }
    }

    /// A block as `f64`, likewise.
    pub(crate) fn doubles<'s>(&'s self, rows: &Rows, buffer: &'s mut Buffer<f64>) -> &'s [f64] {
        if let (Self::F64(values), Rows::Run(run)) = self.narrow_to(rows) {
            return &values[run];
        }
        let out = buffer.take(rows.len());
        self.copy(rows, true, out);
        out
    }

    /// A block of a column of integers as `i64`, likewise.
    #[inline]
    pub(crate) fn integers<'s>(&'s self, rows: &Rows, buffer: &'s mut Buffer<i64>) -> &'s [i64] {
        if let (Self::I64(values) | Self::Micros(values), Rows::Run(run)) = self.narrow_to(rows) {
            return &values[run];
        }
        let out = buffer.take(rows.len());
        self.copy(rows, false, out);
        out
    }

    /// Converts `rows` into `out`. For a `flag`, text may be a boolean.
    pub(crate) fn copy<T: Number>(&self, rows: &Rows, flag: bool, out: &mut [T]) {
        match (self, rows) {
            (Self::Nulls, _) => out.fill(T::NULL),
            (Self::Constant(value), _) => out.fill(T::of(*value)),
            (Self::F32(values), _) => convert(values, rows, out, T::of),
            (Self::F64(values), _) => convert(values, rows, out, T::of),
            (Self::I8(values), _) => convert(values, rows, out, T::of),
            (Self::I16(values), _) => convert(values, rows, out, T::of),
            (Self::I32(values), _) => convert(values, rows, out, T::of),
            (Self::I64(values) | Self::Micros(values), _) => convert(values, rows, out, T::of),
            (Self::U8(values), _) => convert(values, rows, out, T::of),
            (Self::U16(values), _) => convert(values, rows, out, T::of),
            (Self::U32(values), _) => convert(values, rows, out, T::of),
            (Self::Bools(values), _) => convert(values, rows, out, |byte| T::of(byte.min(1))),
            (Self::Bits(bits), Rows::Run(run)) => {
                out.fill(T::of(1));
                fill_where_clear(bits, run.start, out, T::of(0));
            }
            (Self::Strided(strided), Rows::Run(run)) if strided.copy(run.clone(), out) => {}
            (Self::Nullable(values, nulls), _) if values.is_numeric() => {
                values.copy(rows, flag, out);
                fill_nulls(nulls, rows, out, T::NULL);
            }
            (Self::Chunked(chunks), _) => {
                for_each_piece(chunks, rows, |chunk, rows, slots| {
                    chunk.copy(rows, flag, &mut out[slots])
                });
            }
            (Self::Days { ticks, per_day }, _) => {
                let days =
                    |ticks| if ticks == i64::MIN { T::NULL } else { T::of(ticks as f64 / per_day) };
                zip_streaming(ticks.integers(rows, &mut Buffer::default()), out, days);
            }
            _ => self.map_cells(rows, out, &mut |cell| match cell {
                Cell::Int(value) => T::of(value),
                _ => match cell.number(flag) {
                    Some(value) if value.is_nan() => T::NULL,
                    number => number.map_or(T::INVALID, T::of),
                },
            }),
        }
    }

    pub(crate) fn is_text(&self) -> bool {
        self.element() == Some(Element::Unicode)
    }

    fn is_numeric(&self) -> bool {
        self.element().is_some_and(|element| element != Element::Unicode)
    }

    /// Fills `out` with what `read` makes of each cell. It must give equal cells equal results.
    pub(crate) fn map_cells<T: Copy>(
        &self,
        rows: &Rows,
        out: &mut [T],
        read: &mut impl FnMut(Cell) -> T,
    ) {
        let (column, nulls) = match self {
            Self::Nullable(values, nulls) => (&**values, Some(nulls)),
            column => (column, None),
        };
        let scratch = &mut Vec::new();
        macro_rules! each {
            (|$row:ident| $cell:expr) => {
                for (slot, out) in out.iter_mut().enumerate() {
                    let $row = rows.at(slot);
                    *out = read(if nulls.is_some_and(|nulls| nulls.has($row)) {
                        Cell::Null
                    } else {
                        $cell
                    });
                }
            };
        }
        match column {
            Self::Text(text) => each!(|row| text.cell(row)),
            Self::Cells(cells) => each!(|row| cells[row]),
            Self::I64(values) => each!(|row| Cell::Int(values[row])),
            Self::Chunked(chunks) if nulls.is_none() => {
                for_each_piece(chunks, rows, |chunk, rows, slots| {
                    chunk.map_cells(rows, &mut out[slots], read)
                });
            }
            // Each value of a small dictionary is read once for the block, if it is used at all.
            Self::Dictionary { codes, values, len } if nulls.is_none() && *len <= rows.len() => {
                let (mut known, mut buffer) = (vec![None; len + 2], Buffer::default());
                for (out, &code) in out.iter_mut().zip(codes.integers(rows, &mut buffer)) {
                    let place = (code.max(-1).min(*len as i64) + 1) as usize;
                    *out = *known[place].get_or_insert_with(|| match place {
                        0 => read(Cell::Null),
                        _ if place > *len => read(DAMAGED),
                        _ => read(values.cell(place - 1, scratch)),
                    });
                }
            }
            _ => each!(|row| column.cell(row, scratch)),
        }
    }

    /// Adds the cells of these rows to `keys`, for as long as they are integers or text of its kind.
    /// Returns how many were.
    pub fn append_keys(&self, rows: &[usize], keys: &mut Keys) -> Result<usize> {
        if let (Self::I64(_), Keys::Unset) = (self, &keys) {
            *keys = Keys::Ints(Vec::new());
        }
        if let (Self::I64(values), Keys::Ints(keys)) = (self, &mut *keys) {
            keys.try_reserve(rows.len())?;
            keys.extend(rows.iter().map(|&row| values[row]));
            return Ok(rows.len());
        }
        let scratch = &mut Vec::new();
        for (done, &row) in rows.iter().enumerate() {
            match Key::of(self.cell(row, scratch), false) {
                Ok(Some(key)) if keys.accepts(key) => keys.try_push(key)?,
                _ => return Ok(done),
            }
        }
        Ok(rows.len())
    }

    /// The rows among the first `len` that are null, NaN or blank.
    pub fn null_rows(&self, len: usize) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        let mut buffer = Buffer::default();
        for run in blocks(0..len).take_while(|_| !matches!(self, Self::I64(_))) {
            let nulls = buffer.take(run.len());
            self.map_cells(&Rows::Run(run.clone()), nulls, &mut |cell| cell.is_null());
            found.try_reserve(nulls.len())?;
            found.extend(run.zip(nulls).filter(|(_, null)| **null).map(|(row, _)| row));
        }
        Ok(found)
    }

    /// Whether any value of a block passes `test`, which no integer or null may.
    #[inline]
    pub(crate) fn any_float(&self, rows: &Rows, test: impl Fn(f64) -> bool + Copy) -> bool {
        !matches!(self.element(), Some(Element::Bool | Element::Signed | Element::Unsigned))
            && self.any_number(rows, test)
    }

    #[inline]
    fn any_number(&self, rows: &Rows, test: impl Fn(f64) -> bool + Copy) -> bool {
        #[inline]
        fn any<T: Copy + Into<f64>>(values: &[T], test: impl Fn(f64) -> bool) -> bool {
            vectorized(
                #[inline(always)]
                || values.iter().fold(false, |any, &value| any | test(value.into())),
            )
        }
        match self.narrow_to(rows) {
            (Self::Constant(value), _) => test(*value),
            (Self::F32(values), Rows::Run(run)) => any(&values[run], test),
            _ => any(self.doubles(rows, &mut Buffer::default()), test),
        }
    }

    /// Whether a block of flags is plainly all false or null.
    #[inline]
    pub(crate) fn none_set(&self, rows: &Rows) -> bool {
        match self.ignoring_nulls(rows) {
            (Self::Bits(bits), Rows::Run(run)) => run.step_by(32).all(|row| bits.word(row) == 0),
            (Self::Bools(bytes) | Self::U8(bytes), Rows::Run(run)) => {
                bytes[run].iter().fold(0, |all, byte| all | byte) == 0
            }
            _ => false,
        }
    }
}

impl Strided<'_> {
    /// Converts a run, a stretch of the last axis at a time. False for the rarer types.
    fn copy<T: Number>(&self, run: Range<usize>, out: &mut [T]) -> bool {
        match (self.element, self.size, self.big_endian) {
            (Element::Float, 8, false) => self.gather(run, out, |b| T::of(f64::from_le_bytes(b))),
            (Element::Float, 4, false) => self.gather(run, out, |b| T::of(f32::from_le_bytes(b))),
            (Element::Signed, 8, false) => self.gather(run, out, |b| T::of(i64::from_le_bytes(b))),
            (Element::Signed, 4, false) => self.gather(run, out, |b| T::of(i32::from_le_bytes(b))),
            (Element::Unsigned, 8, false) => self.gather(run, out, |b| {
                let value = u64::from_le_bytes(b);
                i64::try_from(value).map_or_else(|_| T::of(value as f64), T::of)
            }),
            (Element::Bool, ..) => self.gather(run, out, |[byte]| T::of(byte.min(1))),
            _ => return false,
        }
        true
    }

    #[inline(always)]
    fn gather<const SIZE: usize, T>(
        &self,
        run: Range<usize>,
        mut out: &mut [T],
        read: impl Fn([u8; SIZE]) -> T,
    ) {
        let last = self.axes[self.axes.len() - 1];
        while !out.is_empty() {
            let row = run.end - out.len();
            let (mut stretch, rest) = out.split_at_mut(out.len().min(last.len - row % last.len));
            let mut start = self.start_of(row);
            if last.stride >= SIZE as isize {
                // Steps of one size need no check of bounds for each row. The last item may lack its padding.
                let step = last.stride as usize;
                let rows = stretch.len() - 1;
                let items = self.bytes[start..start + rows * step].chunks_exact(step);
                for (out, item) in stretch.iter_mut().zip(items) {
                    prefetch_at(item.as_ptr().wrapping_add(64 * step));
                    *out = read(item.as_chunks().0[0]);
                }
                (stretch, start) = (&mut stretch[rows..], start + rows * step);
            }
            for out in stretch {
                let item = &self.bytes[start..start + SIZE];
                *out = read(item.as_chunks().0[0]);
                start = start.wrapping_add_signed(last.stride);
            }
            out = rest;
        }
    }
}

fn convert<V: Copy, T>(values: &[V], rows: &Rows, out: &mut [T], cast: impl Fn(V) -> T) {
    match rows {
        Rows::Run(run) => zip_streaming(&values[run.clone()], out, cast),
        Rows::Listed(rows) => {
            out.iter_mut().zip(*rows).for_each(|(out, &row)| *out = cast(values[row as usize]));
        }
    }
}

/// Converts by way of `i32`, since only AVX-512 has an instruction for `i64`. False if one is too big.
fn convert_small(values: &[i64], out: &mut [f32]) -> bool {
    let mut bits = 0;
    zip_streaming(values, out, |value| {
        bits |= value;
        value as i32 as f32
    });
    bits >> 31 == 0
}

pub(super) fn fill_nulls<T: Copy>(nulls: &Nulls, rows: &Rows, out: &mut [T], null: T) {
    match (nulls, rows) {
        (Nulls::Validity(bits), Rows::Run(run)) => fill_where_clear(bits, run.start, out, null),
        (Nulls::Mask(mask), Rows::Run(run)) => vectorized(
            #[inline(always)]
            || {
                for (out, &masked) in out.iter_mut().zip(&mask[run.clone()]) {
                    *out = if masked == 0 { *out } else { null };
                }
            },
        ),
        (_, Rows::Listed(rows)) => {
            for (out, &row) in out.iter_mut().zip(*rows) {
                *out = if nulls.has(row as usize) { null } else { *out };
            }
        }
    }
}

/// Sets to `value` each slot whose bit, counted from `first`, is clear.
fn fill_where_clear<T: Copy>(bits: &Bits, first: usize, out: &mut [T], value: T) {
    let (words, tail) = out.as_chunks_mut::<32>();
    let tail_start = first + 32 * words.len();
    vectorized(
        #[inline(always)]
        || {
            for (out, row) in words.iter_mut().zip((first..).step_by(32)) {
                let word = bits.word(row);
                for (bit, out) in out.iter_mut().enumerate() {
                    *out = std::hint::select_unpredictable(word & 1 << bit == 0, value, *out);
                }
            }
        },
    );
    for (out, row) in tail.iter_mut().zip(tail_start..) {
        *out = if bits.get(row) { *out } else { value };
    }
}
