//! A borrowed column in any layout, and its cells one at a time. `read.rs` reads whole blocks.

use std::ops::Range;

use super::layouts::DAMAGED;
use super::time::{NO_TIME, Parsed, Unit, Zoneless};
use super::{Bits, Cell, Element, Nulls, Rows, Strided, Text};

#[derive(Clone, Debug)]
pub enum Column<'a> {
    Nulls,
    /// The same number in every row.
    Constant(f64),
    F32(&'a [f32]),
    F64(&'a [f64]),
    I8(&'a [i8]),
    I16(&'a [i16]),
    I32(&'a [i32]),
    I64(&'a [i64]),
    U8(&'a [u8]),
    U16(&'a [u16]),
    U32(&'a [u32]),
    /// NumPy's booleans.
    Bools(&'a [u8]),
    Bits(Bits<'a>),
    Strided(Box<Strided<'a>>),
    Text(Box<Text<'a>>),
    /// What was a list of objects.
    Cells(&'a [Cell<'a>]),
    /// Values of a type that no field can hold, with its name.
    Opaque(&'a str),
    Nullable(Box<Self>, Nulls<'a>),
    /// `values[code]` for each code. A negative one is a null.
    Dictionary {
        codes: Box<Self>,
        values: Box<Self>,
        len: usize,
    },
    /// Pieces that are not empty, each with the row it starts at.
    Chunked(Vec<(usize, Self)>),
    /// Typed timestamps. Those that are `zoneless` are readings of a wall clock.
    Times {
        ticks: Box<Self>,
        unit: Unit,
        zoneless: Option<Zoneless>,
    },
    /// Instants as an index keeps them: microseconds in UTC, or [`NO_TIME`].
    Micros(&'a [i64]),
    /// Durations, read as days.
    Days {
        ticks: Box<Self>,
        per_day: f64,
    },
}

impl Column<'_> {
    /// One row. Text that is not held as UTF-8 is written to `scratch`.
    pub fn cell<'s>(&'s self, row: usize, scratch: &'s mut Vec<u8>) -> Cell<'s> {
        match self {
            Self::Nulls => Cell::Null,
            Self::Constant(value) => Cell::Real(*value),
            Self::F32(values) => Cell::Narrow(values[row]),
            Self::F64(values) => Cell::Real(values[row]),
            Self::I8(values) => Cell::Int(values[row].into()),
            Self::I16(values) => Cell::Int(values[row].into()),
            Self::I32(values) => Cell::Int(values[row].into()),
            Self::I64(values) => Cell::Int(values[row]),
            Self::U8(values) => Cell::Int(values[row].into()),
            Self::U16(values) => Cell::Int(values[row].into()),
            Self::U32(values) => Cell::Int(values[row].into()),
            Self::Bools(values) => Cell::Bool(values[row] != 0),
            Self::Bits(bits) => Cell::Bool(bits.get(row)),
            Self::Strided(strided) => strided.cell(row, scratch),
            Self::Text(text) => text.cell(row),
            Self::Cells(cells) => cells[row],
            Self::Opaque(shown) => Cell::Other(shown),
            Self::Nullable(_, nulls) if nulls.has(row) => Cell::Null,
            Self::Nullable(values, _) => values.cell(row, scratch),
            Self::Dictionary { codes, values, len } => match codes.whole(row) {
                ..0 => Cell::Null,
                code if (code as usize) < *len => values.cell(code as usize, scratch),
                _ => DAMAGED,
            },
            Self::Chunked(chunks) => {
                let (start, chunk) = &chunks[chunk_of(chunks, row)];
                chunk.cell(row - start, scratch)
            }
            Self::Times { ticks, unit, zoneless } => match (ticks.whole(row), *zoneless) {
                (NO_TIME, _) => Cell::Null,
                (ticks, None) => Cell::Time(Parsed::Instant(unit.micros(ticks))),
                (ticks, Some(kind)) => Cell::Time(Parsed::Local { wall: unit.micros(ticks), kind }),
            },
            Self::Micros(values) if values[row] == NO_TIME => Cell::Null,
            Self::Micros(values) => Cell::Time(Parsed::Instant(values[row])),
            Self::Days { ticks, per_day } => match ticks.whole(row) {
                NO_TIME => Cell::Null,
                ticks => Cell::Real(ticks as f64 / per_day),
            },
        }
    }

    /// One row of a column of integers; `i64::MIN` for a null.
    fn whole(&self, row: usize) -> i64 {
        match self.cell(row, &mut Vec::new()) {
            Cell::Int(value) => value,
            Cell::Wide(_) => i64::MAX,
            _ => i64::MIN,
        }
    }

    /// What every cell that is not null is, if the layout settles that.
    pub(crate) fn element(&self) -> Option<Element> {
        match self {
            Self::Nulls | Self::Constant(_) | Self::F32(_) | Self::F64(_) => Some(Element::Float),
            Self::Days { .. } => Some(Element::Float),
            Self::I8(_) | Self::I16(_) | Self::I32(_) | Self::I64(_) => Some(Element::Signed),
            Self::U8(_) | Self::U16(_) | Self::U32(_) => Some(Element::Unsigned),
            Self::Bools(_) | Self::Bits(_) => Some(Element::Bool),
            Self::Text(_) => Some(Element::Unicode),
            Self::Cells(_) | Self::Opaque(_) | Self::Times { .. } | Self::Micros(_) => None,
            _ => match self.innermost() {
                Self::Strided(strided) => Some(strided.element),
                values => values.element(),
            },
        }
    }

    /// Whether its cells are [`Cell::Real`].
    pub(crate) fn holds_doubles(&self) -> bool {
        match self.innermost() {
            Self::Strided(strided) => (strided.element, strided.size) == (Element::Float, 8),
            values => matches!(values, Self::F64(_)),
        }
    }

    /// The layout beneath any nulls, codes and chunks. All chunks hold one type.
    fn innermost(&self) -> &Self {
        match self {
            Self::Nullable(values, _) | Self::Dictionary { values, .. } => values.innermost(),
            Self::Chunked(chunks) => chunks[0].1.innermost(),
            _ => self,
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

    /// As [`narrow_to`](Self::narrow_to), with whatever lies beneath the nulls in their place.
    #[inline]
    pub(crate) fn ignoring_nulls<'r>(&self, rows: &Rows<'r>) -> (&Self, Rows<'r>) {
        match self.narrow_to(rows) {
            (Self::Nullable(values, _), rows) => (values, rows),
            found => found,
        }
    }
}

fn chunk_of(chunks: &[(usize, Column)], row: usize) -> usize {
    chunks.partition_point(|(start, _)| *start <= row) - 1
}

/// Gives `read` each chunk that a block touches, the rows in it, and the slots that they fill.
pub(super) fn for_each_piece<'c, 'a>(
    chunks: &'c [(usize, Column<'a>)],
    rows: &Rows,
    mut read: impl FnMut(&'c Column<'a>, &Rows, Range<usize>),
) {
    let mut slot = 0;
    while slot < rows.len() {
        let row = rows.at(slot);
        let index = chunk_of(chunks, row);
        let ((start, chunk), next) = (&chunks[index], chunks.get(index + 1));
        let len = match rows {
            Rows::Run(run) => next.map_or(run.end, |(next, _)| run.end.min(*next)) - row,
            Rows::Listed(_) => 1,
        };
        read(chunk, &Rows::Run(row - start..row - start + len), slot..slot + len);
        slot += len;
    }
}
