//! The ways that NumPy and Arrow lay values out, other than as a plain slice of numbers.

use super::Cell;
use crate::simd::prefetch_at;

/// Arrow's booleans and validity: one bit for each row, lowest first.
#[derive(Clone, Copy, Debug)]
pub struct Bits<'a> {
    pub bytes: &'a [u8],
    pub offset: usize,
}

impl Bits<'_> {
    #[inline(always)]
    pub(crate) fn get(&self, row: usize) -> bool {
        let bit = self.offset + row;
        self.bytes[bit / 8] >> (bit % 8) & 1 == 1
    }

    /// The bits of the 32 rows from `row` on, with zeros past the end.
    #[inline(always)]
    pub(super) fn word(&self, row: usize) -> u32 {
        let bit = self.offset + row;
        let rest = &self.bytes[bit / 8..];
        let bytes = rest
            .first_chunk()
            .copied()
            .unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
        (u64::from_le_bytes(bytes) >> (bit % 8)) as u32
    }
}

/// Which rows are null.
#[derive(Clone, Copy, Debug)]
pub enum Nulls<'a> {
    /// Those whose bit is clear.
    Validity(Bits<'a>),
    /// Those whose byte is set.
    Mask(&'a [u8]),
}

impl Nulls<'_> {
    #[inline(always)]
    pub(super) fn has(&self, row: usize) -> bool {
        match self {
            Self::Validity(bits) => !bits.get(row),
            Self::Mask(bytes) => bytes[row] != 0,
        }
    }
}

/// Arrow's three layouts of UTF-8.
#[derive(Clone, Debug)]
pub enum Text<'a> {
    Offsets32(&'a [i32], &'a [u8]),
    Offsets64(&'a [i64], &'a [u8]),
    /// A length, and then up to 12 bytes of text, or else a prefix, a buffer and an offset in it.
    Views(&'a [[u8; 16]], Vec<&'a [u8]>),
}

impl Text<'_> {
    #[inline(always)]
    pub(super) fn cell(&self, row: usize) -> Cell<'_> {
        let found = match self {
            Self::Offsets32(ends, bytes) => bytes.get(ends[row] as usize..ends[row + 1] as usize),
            Self::Offsets64(ends, bytes) => bytes.get(ends[row] as usize..ends[row + 1] as usize),
            Self::Views(views, buffers) => {
                let word = |at: usize| u32::from_le_bytes(views[row].as_chunks().0[at]) as usize;
                match word(0) {
                    len @ ..=12 => Some(&views[row][4..4 + len]),
                    len => buffers.get(word(2)).and_then(|bytes| bytes.get(word(3)..)?.get(..len)),
                }
            }
        };
        found.map_or(DAMAGED, Cell::Text)
    }

    /// Asks for the rows a little way past this one.
    #[inline(always)]
    pub(super) fn prefetch(&self, row: usize) {
        match self {
            Self::Offsets32(ends, bytes) => {
                prefetch_at(bytes.as_ptr().wrapping_add(ends[row] as usize).wrapping_add(1024))
            }
            Self::Offsets64(ends, bytes) => {
                prefetch_at(bytes.as_ptr().wrapping_add(ends[row] as usize).wrapping_add(1024))
            }
            Self::Views(views, _) => prefetch_at(views.as_ptr().wrapping_add(row + 64)),
        }
    }

    /// A row's text as a [`Short`], if it is one that can be read in a single load.
    #[inline(always)]
    pub(super) fn short(&self, row: usize) -> Option<Short> {
        let within = |bytes: &[u8], start: usize, len: usize| {
            Short::new(u128::from_le_bytes(*bytes.get(start..)?.first_chunk()?), len)
        };
        match self {
            Self::Offsets32(ends, bytes) => {
                within(bytes, ends[row] as usize, ends[row + 1].wrapping_sub(ends[row]) as usize)
            }
            Self::Offsets64(ends, bytes) => {
                within(bytes, ends[row] as usize, ends[row + 1].wrapping_sub(ends[row]) as usize)
            }
            Self::Views(views, buffers) => {
                let view = u128::from_le_bytes(views[row]);
                match view as u32 as usize {
                    len @ ..=12 => Short::new(view >> 32, len),
                    len => within(
                        buffers.get((view >> 64) as u32 as usize)?,
                        (view >> 96) as usize,
                        len,
                    ),
                }
            }
        }
    }
}

/// Up to 15 bytes of text, padded with zeros, and their number in the last byte. Making one takes no
/// branch on the length, which would often be mispredicted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Short(pub u128);

impl Short {
    /// The first `len` of these little-endian bytes.
    #[inline(always)]
    fn new(bytes: u128, len: usize) -> Option<Self> {
        static KEPT: [u128; 16] = {
            let (mut masks, mut len) = ([0; 16], 0);
            while len < 16 {
                masks[len] = (1 << (8 * len)) - 1;
                len += 1;
            }
            masks
        };
        Some(Self(bytes & KEPT.get(len)? | (len as u128) << 120))
    }

    pub fn of(text: &[u8]) -> Option<Self> {
        let mut padded = [0; 16];
        padded.get_mut(..text.len())?.copy_from_slice(text);
        Self::new(u128::from_le_bytes(padded), text.len())
    }
}

pub(super) const DAMAGED: Cell = Cell::Other("a cell that points outside its Arrow buffers");

/// What each item of a [`Strided`] array is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Bool,
    Signed,
    Unsigned,
    Float,
    /// A signed integer with this many decimal places.
    Decimal(i8),
    /// NumPy's text: UTF-32, padded with zeros.
    Unicode,
}

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub len: usize,
    /// In bytes. It is zero where an array is broadcast.
    pub stride: isize,
}

/// Items of a fixed size at any strides, alignment and byte order, read in C order.
#[derive(Clone, Debug)]
pub struct Strided<'a> {
    pub bytes: &'a [u8],
    /// Where row 0 starts in `bytes`.
    pub first: usize,
    /// At least one.
    pub axes: Vec<Axis>,
    pub element: Element,
    pub size: usize,
    pub big_endian: bool,
}

impl Strided<'_> {
    #[inline(always)]
    pub(super) fn start_of(&self, mut row: usize) -> usize {
        let mut start = self.first as isize;
        for axis in self.axes[1..].iter().rev() {
            start += (row % axis.len) as isize * axis.stride;
            row /= axis.len;
        }
        (start + row as isize * self.axes[0].stride) as usize
    }

    pub(super) fn cell<'s>(&self, row: usize, scratch: &'s mut Vec<u8>) -> Cell<'s> {
        let item = &self.bytes[self.start_of(row)..][..self.size];
        let signed = || {
            let spare = 128 - 8 * self.size;
            self.unsigned(item).cast_signed() << spare >> spare
        };
        match (self.element, self.size) {
            (Element::Bool, _) => Cell::Bool(item[0] != 0),
            (Element::Signed, _) => Cell::integer(signed()),
            (Element::Unsigned, _) => Cell::integer(self.unsigned(item).cast_signed()),
            (Element::Float, 8) => Cell::Real(f64::from_bits(self.unsigned(item) as u64)),
            (Element::Float, 4) => Cell::Narrow(f32::from_bits(self.unsigned(item) as u32)),
            (Element::Float, _) => {
                Cell::Narrow(half::f16::from_bits(self.unsigned(item) as u16).to_f32())
            }
            (Element::Decimal(places), _) => decimal(signed(), places),
            (Element::Unicode, _) => {
                self.to_utf8(item.as_chunks().0, scratch);
                Cell::Text(scratch)
            }
        }
    }

    #[inline(always)]
    fn unsigned(&self, item: &[u8]) -> u128 {
        let next = |sum: u128, &byte: &u8| sum << 8 | u128::from(byte);
        if self.big_endian { item.iter().fold(0, next) } else { item.iter().rfold(0, next) }
    }

    #[inline]
    fn to_utf8(&self, characters: &[[u8; 4]], out: &mut Vec<u8>) {
        let len = characters.iter().rposition(|&bytes| bytes != [0; 4]).map_or(0, |last| last + 1);
        let codes = characters[..len].iter().map(|&bytes| match self.big_endian {
            true => u32::from_be_bytes(bytes),
            false => u32::from_le_bytes(bytes),
        });
        out.clear();
        if codes.clone().fold(0, |all, code| all | code) < 0x80 {
            return out.extend(codes.map(|code| code as u8));
        }
        for code in codes {
            match char::from_u32(code) {
                Some(character) => out.extend(character.encode_utf8(&mut [0; 4]).bytes()),
                None => out.push(0xff), // a lone surrogate stays invalid
            }
        }
    }
}

/// A whole number exactly, as it may be a key. Any other is the nearest float, as Python's
/// `float(Decimal)` gives.
fn decimal(digits: i128, places: i8) -> Cell<'static> {
    let one = u32::try_from(places).ok().and_then(|places| 10i128.checked_pow(places));
    if let Some(one) = one.filter(|one| digits % one == 0) {
        return Cell::integer(digits / one);
    }
    match places {
        // Both sides are exact, so the one rounding is the division's.
        1..=19 if digits.unsigned_abs() < 1 << 53 => {
            Cell::Real(digits as i64 as f64 / 10u64.pow(places as u32) as f64)
        }
        _ => format!("{digits}e{}", -i32::from(places)).parse().map_or(DAMAGED, Cell::Real),
    }
}
