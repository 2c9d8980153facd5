//! The values that divide rows into sets: those of `per`, `latest_per` and a log's queries.
//!
//! A value is known by 128 bits: an integer or short text by itself, and longer text or a tuple by
//! its randomly seeded XXH3 hash. Two of those are less likely to collide than two random UUIDs.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::LazyLock;

use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::error::{Result, first_error};
use crate::input::{Buffer, Cell, Column, Key, Rows, Short, blocks};
use crate::simd::zip_streaming;

static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Fingerprint(u64, u64);

impl Hash for Fingerprint {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u128(self.bits());
    }
}

impl Fingerprint {
    pub const NULL: Self = Self(0, 0);
    pub const INVALID: Self = Self(1, 0);

    #[inline(always)]
    pub fn of(cell: Cell) -> Self {
        match cell {
            Cell::Int(value) => Self::of_integer(value),
            _ if cell.is_null() => Self::NULL,
            Cell::Text(bytes) => Self::of_text(bytes),
            Cell::Bool(value) => Self(value.into(), 1),
            Cell::Wide(bytes) => Self::hashed(&bytes, 1),
            Cell::Time(time) => {
                time.as_date().map_or(Self::INVALID, |day| Self(day.cast_unsigned(), 2))
            }
            _ => match Key::of(cell, true) {
                Ok(Some(Key::Int(value))) => Self::of_integer(value),
                _ => Self::INVALID,
            },
        }
    }

    #[inline(always)]
    fn of_integer(value: i64) -> Self {
        Self(value.cast_unsigned(), 1)
    }

    #[inline(always)]
    pub fn bits(self) -> u128 {
        u128::from(self.1) << 64 | u128::from(self.0)
    }

    /// Two folded multiplications, as in foldhash. One leaves patterns in runs of integers.
    #[inline(always)]
    pub fn hash(self, [first, second]: [u64; 2]) -> u64 {
        let mixed = |a: u64, b: u64| {
            let product = u128::from(a) * u128::from(b);
            product as u64 ^ (product >> 64) as u64
        };
        mixed(mixed(self.0 ^ first, self.1 ^ second), 0x9e37_79b9_7f4a_7c15)
    }

    #[inline(always)]
    fn of_text(bytes: &[u8]) -> Self {
        if !bytes.is_ascii() && str::from_utf8(bytes).is_err() {
            return Self::INVALID;
        }
        Short::of(bytes).map_or_else(|| Self::hashed(bytes, 0), Self::packed)
    }

    /// For text that is plainly valid and not blank.
    #[inline(always)]
    fn of_short(text: Short) -> Option<Self> {
        let is_ascii = text.0 & u128::from_le_bytes([0x80; 16]) == 0;
        (is_ascii && text.0 as u8 > b' ').then(|| Self::packed(text))
    }

    #[inline(always)]
    fn packed(Short(text): Short) -> Self {
        Self(text as u64, (text >> 64) as u64)
    }

    #[inline]
    fn hashed(bytes: &[u8], kind: u64) -> Self {
        let hash = xxh3_128_with_seed(bytes, *SEED ^ kind);
        Self(hash as u64, (hash >> 64) as u64)
    }

    /// The value of a tuple of the two.
    pub fn then(self, next: Self) -> Self {
        Self::hashed([self.0, self.1, next.0, next.1].map(u64::to_le_bytes).as_flattened(), 2)
    }
}

/// The columns whose values divide rows into sets.
pub struct KeyColumns<'a> {
    pub argument: &'static str,
    pub columns: Vec<Column<'a>>,
}

/// What a null in one of several columns makes of the row's value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NullPart {
    IsAValue,
    MakesItNull,
}

#[derive(Clone, Copy, PartialEq)]
enum KeyKind {
    Integer,
    Text,
    Date,
}

/// What each key column holds, as far as the batches so far have shown.
#[derive(Default)]
pub struct KeyKinds(Vec<Option<KeyKind>>);

impl KeyColumns<'_> {
    pub(crate) fn fingerprints<'s>(
        &self,
        rows: &Rows,
        null_part: NullPart,
        [whole, part]: &'s mut [Buffer<Fingerprint>; 2],
    ) -> Result<&'s [Fingerprint]> {
        let whole = whole.take(rows.len());
        self.read(&self.columns[0], rows, whole)?;
        for column in &self.columns[1..] {
            let part = part.take(rows.len());
            self.read(column, rows, part)?;
            for (whole, &part) in whole.iter_mut().zip(&*part) {
                let is_null = null_part == NullPart::MakesItNull
                    && [*whole, part].contains(&Fingerprint::NULL);
                *whole = if is_null { Fingerprint::NULL } else { whole.then(part) };
            }
        }
        Ok(whole)
    }

    fn read(&self, column: &Column, rows: &Rows, out: &mut [Fingerprint]) -> Result<()> {
        match column.narrow_to(rows) {
            (Column::I64(values), Rows::Run(run)) => {
                zip_streaming(&values[run], out, Fingerprint::of_integer);
                return Ok(());
            }
            (Column::I32(values), Rows::Run(run)) => {
                zip_streaming(&values[run], out, |value| Fingerprint::of_integer(value.into()));
                return Ok(());
            }
            _ => {}
        }
        let mut any_invalid = false;
        column.map_short_cells(rows, out, Fingerprint::of_short, &mut |cell| {
            let value = Fingerprint::of(cell);
            any_invalid |= value == Fingerprint::INVALID;
            value
        });
        if !any_invalid {
            return Ok(());
        }
        (0..rows.len()).try_for_each(|slot| self.check_row(column, rows.at(slot)))
    }

    fn check_row(&self, column: &Column, row: usize) -> Result<()> {
        let scratch = &mut Vec::new();
        let cell = column.cell(row, scratch);
        let problem = match cell {
            _ if Fingerprint::of(cell) != Fingerprint::INVALID => return Ok(()),
            Cell::Text(_) => "has a lone surrogate; give valid Unicode",
            Cell::Time(_) => {
                "cannot name a set of rows; give its date (.date() or .dt.date), in the years 1 to 9999"
            }
            _ => "cannot name a set of rows; give text, integers, booleans, dates or UUIDs",
        };
        Err(cell.invalid(self.argument, Some(row), problem))
    }

    /// Finds the first cell that is no such value.
    pub fn check(&self, len: usize) -> Result<()> {
        let check = |column| (0..len).try_for_each(|row| self.check_row(column, row));
        first_error(self.columns.iter().map(check))
    }

    /// Refuses a column that mixes integers, text and dates. The 7 and the "7" that a CSV reader makes of
    /// one tenant would be two sets.
    pub fn check_kinds(&self, len: usize, KeyKinds(kinds): &mut KeyKinds) -> Result<()> {
        kinds.resize(self.columns.len(), None);
        let check = |(column, known)| self.check_kind(column, len, known);
        first_error(self.columns.iter().zip(kinds).map(check))
    }

    fn check_kind(&self, column: &Column, len: usize, known: &mut Option<KeyKind>) -> Result<()> {
        const MIXED: &str = "is of another kind than those before it; give all integers, all \
            dates, or all text, as reading the column with dtype=str does";
        let mut buffer = Buffer::default();
        let is_of_one_type = column.element().is_some();
        for run in blocks(0..len) {
            let kinds = buffer.take(run.len());
            column.map_cells(&Rows::Run(run.clone()), kinds, &mut |cell| match cell {
                _ if cell.is_null() => None,
                Cell::Text(_) => Some(KeyKind::Text),
                Cell::Time(time) => time.as_date().map(|_| KeyKind::Date),
                _ => (Fingerprint::of(cell) != Fingerprint::INVALID).then_some(KeyKind::Integer),
            });
            for (row, kind) in run.zip(kinds) {
                let Some(kind) = *kind else { continue };
                if *known.get_or_insert(kind) != kind {
                    return Err(column.cell(row, &mut Vec::new()).invalid(
                        self.argument,
                        Some(row),
                        MIXED,
                    ));
                }
                if is_of_one_type {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

#[test]
fn short_texts_that_differ_in_one_byte_or_in_length_are_two_values() {
    let mut seen = hashbrown::HashSet::new();
    for len in 1..=20 {
        assert!(seen.insert(Fingerprint::of(Cell::Text(&vec![b'a'; len]))));
        for at in 0..len {
            let mut text = vec![b'a'; len];
            text[at] = b'b';
            assert!(seen.insert(Fingerprint::of(Cell::Text(&text))));
            text[at] = 0xff;
            assert!(Fingerprint::of(Cell::Text(&text)) == Fingerprint::INVALID);
        }
    }
}
