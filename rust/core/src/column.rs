//! The caller's columns, borrowed as they are and converted one block at a time.

use std::ops::Range;

use num_traits::AsPrimitive;

use crate::simd::vectorized;

/// Rows in a block: few enough that every column's block stays in the L1 cache.
pub(crate) const BLOCK: usize = 1024;

/// Room for one block of one column. It grows on demand, so that small calls stay cheap.
#[derive(Default)]
pub(crate) struct Buffer<T>(Vec<T>);

impl<T: Copy + Default> Buffer<T> {
    #[inline]
    pub fn take(&mut self, len: usize) -> &mut [T] {
        self.take_filled(len, T::default())
    }

    /// `len` values that start on a cache line. They are set to `value` only when it grows.
    #[inline]
    fn take_filled(&mut self, len: usize, value: T) -> &mut [T] {
        const SLACK: usize = 16;
        if self.0.len() < len + SLACK {
            self.0 = vec![value; len.next_multiple_of(64) + SLACK];
        }
        let start = self.0.as_ptr().align_offset(64).min(SLACK);
        &mut self.0[start..start + len]
    }
}

/// The rows of one block: a run, or the scattered rows that the index asks for.
#[derive(Clone, Debug)]
pub(crate) enum Rows<'a> {
    Run(Range<usize>),
    Listed(&'a [u32]),
}

impl Rows<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Run(run) => run.len(),
            Self::Listed(rows) => rows.len(),
        }
    }

    /// A row that none of these comes before.
    pub fn none_before(&self) -> usize {
        match self {
            Self::Run(run) => run.start,
            Self::Listed(_) => 0,
        }
    }

    /// The row in the block's `slot`.
    pub fn at(&self, slot: usize) -> usize {
        match self {
            Self::Run(run) => run.start + slot,
            Self::Listed(rows) => rows[slot] as usize,
        }
    }
}

macro_rules! columns {
    ($($variant:ident $type:ty),*) => {
        /// A column of numbers. NaN stands for a missing one.
        #[derive(Clone, Debug)]
        pub enum Column<'a> {
            /// The same value in every row.
            Constant(f64),
            $($variant(&'a [$type]),)*
            /// Pieces, each with the row it starts at, as Arrow and Polars keep long columns.
            Chunked(Vec<(usize, Column<'a>)>),
            /// `values[code]` for each code; the last value for a code outside them.
            Coded { codes: Box<Column<'a>>, values: &'a [f64] },
        }

        $(impl<'a> From<&'a [$type]> for Column<'a> {
            fn from(values: &'a [$type]) -> Self {
                Self::$variant(values)
            }
        })*

        impl Column<'_> {
            /// One row, converted with `as`.
            pub fn get<T: Copy + 'static>(&self, row: usize) -> T
            where
                $($type: AsPrimitive<T>),*
            {
                match self {
                    Self::Constant(value) => value.as_(),
                    $(Self::$variant(values) => values[row].as_(),)*
                    Self::Chunked(chunks) => {
                        let (start, chunk) = &chunks[chunk_of(chunks, row)];
                        chunk.get(row - start)
                    }
                    Self::Coded { codes, values } => look_up(values, codes.code(row)).as_(),
                }
            }

            /// Converts `rows` into `out`.
            pub(crate) fn copy<T: Copy + 'static>(&self, rows: &Rows, out: &mut [T])
            where
                $($type: AsPrimitive<T>),*
            {
                match (self, rows) {
                    (Self::Constant(value), _) => {
                        out.fill(value.as_());
                    }
                    $((Self::$variant(values), _) => convert(values, rows, out, |value| value.as_()),)*
                    (Self::Coded { codes, values }, _) => codes.decode(rows, out, |code| look_up(values, code).as_()),
                    (Self::Chunked(_), _) => {
                        out.iter_mut().enumerate().for_each(|(slot, out)| *out = self.get(rows.at(slot)));
                    }
                }
            }
        }
    };
}

columns!(F32 f32, F64 f64, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64);

impl Column<'_> {
    /// A block as `f32`: borrowed if it already is, else converted into `buffer`.
    #[inline]
    pub(crate) fn floats<'s>(&'s self, rows: &Rows, buffer: &'s mut Buffer<f32>) -> &'s [f32] {
        match self.narrow_to(rows) {
            (Self::F32(values), Rows::Run(run)) => &values[run],
            (Self::Constant(value), rows) => buffer.take_filled(rows.len(), *value as f32),
            (column, rows) => {
                let out = buffer.take(rows.len());
                match (column, &rows) {
                    (Self::I64(values), Rows::Run(run))
                        if convert_small(&values[run.clone()], out) => {}
                    _ => column.copy(&rows, out),
                }
                out
            }
        }
    }

    /// A block as `i64`, likewise.
    #[inline]
    pub(crate) fn integers<'s>(&'s self, rows: &Rows, buffer: &'s mut Buffer<i64>) -> &'s [i64] {
        match self.narrow_to(rows) {
            (Self::I64(values), Rows::Run(run)) => &values[run],
            (column, rows) => {
                let out = buffer.take(rows.len());
                column.copy(&rows, out);
                out
            }
        }
    }

    /// Whether any float of a block passes `test`. A column of integers has none.
    #[inline]
    pub(crate) fn any_float(&self, rows: &Rows, test: impl Fn(f64) -> bool + Copy) -> bool {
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
            (Self::F64(values), Rows::Run(run)) => any(&values[run], test),
            (Self::F32(_) | Self::F64(_) | Self::Chunked(_), _) => {
                (0..rows.len()).any(|slot| test(self.get(rows.at(slot))))
            }
            _ => false,
        }
    }

    /// The one chunk that holds a run, if there is one.
    #[inline]
    pub(crate) fn narrow_to<'r>(&self, rows: &Rows<'r>) -> (&Self, Rows<'r>) {
        if let (Self::Chunked(chunks), Rows::Run(run)) = (self, rows) {
            let index = chunk_of(chunks, run.start);
            if chunks.get(index + 1).is_none_or(|(next, _)| run.end <= *next) {
                let (start, chunk) = &chunks[index];
                return (chunk, Rows::Run(run.start - start..run.end - start));
            }
        }
        (self, rows.clone())
    }

    fn code(&self, row: usize) -> i64 {
        self.get(row)
    }

    fn decode<T>(&self, rows: &Rows, out: &mut [T], value_of: impl Fn(i64) -> T) {
        let mut buffer = Buffer::default();
        let codes = self.integers(rows, &mut buffer);
        out.iter_mut().zip(codes).for_each(|(out, &code)| *out = value_of(code));
    }
}

fn chunk_of(chunks: &[(usize, Column)], row: usize) -> usize {
    chunks.partition_point(|(start, _)| *start <= row) - 1
}

fn look_up(values: &[f64], code: i64) -> f64 {
    values[(code as usize).min(values.len() - 1)]
}

fn convert<V: Copy, T>(values: &[V], rows: &Rows, out: &mut [T], cast: impl Fn(V) -> T) {
    match rows {
        Rows::Run(run) => {
            let values = &values[run.clone()];
            vectorized(
                #[inline(always)]
                || out.iter_mut().zip(values).for_each(|(out, &value)| *out = cast(value)),
            );
        }
        Rows::Listed(rows) => {
            out.iter_mut().zip(*rows).for_each(|(out, &row)| *out = cast(values[row as usize]));
        }
    }
}

/// Converts by way of `i32`, since only AVX-512 has an instruction for `i64`. False if one is too big.
fn convert_small(values: &[i64], out: &mut [f32]) -> bool {
    vectorized(
        #[inline(always)]
        || {
            let mut bits = 0;
            for (out, &value) in out.iter_mut().zip(values) {
                bits |= value;
                *out = value as i32 as f32;
            }
            bits >> 31 == 0
        },
    )
}
