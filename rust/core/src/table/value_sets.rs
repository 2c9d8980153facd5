//! Sets of rows that share a value in some columns, gathered on all threads.
//!
//! A value is known by 128 bits: an integer by itself, and text or a tuple by its randomly seeded
//! XXH3 hash. Two of those are less likely to collide than two random UUIDs.

use std::hash::{BuildHasher, RandomState};
use std::ops::RangeInclusive;
use std::sync::{LazyLock, Mutex};

use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::error::{Result, first_error};
use crate::input::{Buffer, Cell, Column, Key, Rows};
use crate::scan::threads::{self, lock};
use crate::simd::prefetch_at;

static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Fingerprint(u64, u64);

impl Fingerprint {
    pub const NULL: Self = Self(0, 0);
    const INVALID: Self = Self(1, 0);

    #[inline(always)]
    fn of(cell: Cell) -> Self {
        match cell {
            Cell::Int(value) => Self(value.cast_unsigned(), 1),
            _ if cell.is_null() => Self::NULL,
            Cell::Text(bytes) => Self::of_bytes(bytes, 0),
            Cell::Bool(value) => Self(value.into(), 1),
            Cell::Wide(bytes) => Self::of_bytes(&bytes, 1),
            _ => match Key::of(cell, true) {
                Ok(Some(Key::Int(value))) => Self(value.cast_unsigned(), 1),
                _ => Self::INVALID,
            },
        }
    }

    #[inline]
    fn of_bytes(bytes: &[u8], kind: u64) -> Self {
        let hash = xxh3_128_with_seed(bytes, *SEED ^ kind);
        Self(hash as u64, (hash >> 64) as u64)
    }

    fn then(self, next: Self) -> Self {
        Self::of_bytes([self.0, self.1, next.0, next.1].map(u64::to_le_bytes).as_flattened(), 2)
    }

    /// For hash tables.
    #[inline(always)]
    pub fn hash(self) -> u64 {
        let product = u128::from(self.0 ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
        (product as u64 ^ (product >> 64) as u64)
            .wrapping_mul(0xd6e8_feb8_6659_fd93)
            .rotate_left(29)
    }
}

/// The columns whose values divide rows into sets.
pub struct KeyColumns<'a> {
    pub argument: &'static str,
    pub columns: Vec<Column<'a>>,
}

/// What a null in one of several columns makes of the row's value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NullPart {
    IsAValue,
    MakesItNull,
}

impl KeyColumns<'_> {
    pub(super) fn fingerprints<'s>(
        &self,
        rows: &Rows,
        null_part: NullPart,
        [whole, part]: &'s mut [Buffer<Fingerprint>; 2],
    ) -> Result<&'s [Fingerprint]> {
        let whole = whole.take(rows.len());
        for (place, column) in self.columns.iter().enumerate() {
            let out = if place == 0 { &mut *whole } else { part.take(rows.len()) };
            column.map_cells(rows, out, &mut Fingerprint::of);
            if let Some(slot) = out.iter().position(|&value| value == Fingerprint::INVALID) {
                self.check_row(column, rows.at(slot))?;
            }
            for (whole, &part) in
                whole.iter_mut().zip(&*part.take(if place == 0 { 0 } else { rows.len() }))
            {
                let null = null_part == NullPart::MakesItNull
                    && [*whole, part].contains(&Fingerprint::NULL);
                *whole = if null { Fingerprint::NULL } else { whole.then(part) };
            }
        }
        Ok(whole)
    }

    fn check_row(&self, column: &Column, row: usize) -> Result<()> {
        const PROBLEM: &str = "cannot name a set of rows; give text, integers, booleans or UUIDs";
        let scratch = &mut Vec::new();
        let cell = column.cell(row, scratch);
        match Fingerprint::of(cell) {
            Fingerprint::INVALID => Err(cell.invalid(self.argument, Some(row), PROBLEM)),
            _ => Ok(()),
        }
    }

    /// Finds the first cell that is no such value.
    pub fn check(&self, len: usize) -> Result<()> {
        first_error(
            self.columns
                .iter()
                .map(|column| (0..len).try_for_each(|row| self.check_row(column, row))),
        )
    }
}

/// One part of the state, which takes in the entries of its own values.
pub(super) trait Shard: Default + Send {
    type Entry: Copy + Send;

    /// How many values it has seen.
    fn values(&self) -> usize;
}

/// State that is partitioned by value, so that threads seldom wait for each other.
pub(super) struct Sharded<S>(pub Vec<Mutex<S>>);

/// A thread's entries on their way to each shard.
pub(super) struct Outbox<E>(Vec<Vec<(Fingerprint, E)>>);

/// Taking a lock pays only for many entries at once. A shard with many values gets more still, so
/// that once it is in the cache it is put to use.
const DELIVERY: RangeInclusive<usize> = 256..=16_384;

impl<S: Shard> Sharded<S> {
    /// Few rows are not worth more than one shard.
    pub fn new(rows: usize) -> Self {
        Self((0..if rows < 1 << 14 { 1 } else { 64 }).map(|_| Mutex::default()).collect())
    }

    pub fn outbox(&self) -> Outbox<S::Entry> {
        Outbox(vec![Vec::new(); self.0.len()])
    }

    #[inline(always)]
    pub fn post(
        &self,
        outbox: &mut Outbox<S::Entry>,
        entry: (Fingerprint, S::Entry),
        deliver: &impl Fn(&mut S, &[(Fingerprint, S::Entry)]) -> Result<()>,
    ) -> Result<()> {
        // The hash table itself takes the lowest bits and the highest.
        let shard = (entry.0.hash() >> 40) as usize & (self.0.len() - 1);
        let entries = &mut outbox.0[shard];
        if entries.len() == entries.capacity() {
            self.make_room(shard, entries, deliver)?;
        }
        prefetch_at(entries.as_ptr_range().end.wrapping_add(4));
        entries.push(entry);
        Ok(())
    }

    #[cold]
    fn make_room(
        &self,
        shard: usize,
        entries: &mut Vec<(Fingerprint, S::Entry)>,
        deliver: &impl Fn(&mut S, &[(Fingerprint, S::Entry)]) -> Result<()>,
    ) -> Result<()> {
        let shard = &mut *lock(&self.0[shard]);
        entries.chunks(*DELIVERY.start()).try_for_each(|entries| deliver(shard, entries))?;
        entries.clear();
        let enough = (3 * shard.values() / threads::limit()).next_power_of_two();
        Ok(entries.try_reserve_exact(enough.clamp(*DELIVERY.start(), *DELIVERY.end()))?)
    }

    pub fn flush(
        &self,
        outbox: Outbox<S::Entry>,
        deliver: &impl Fn(&mut S, &[(Fingerprint, S::Entry)]) -> Result<()>,
    ) -> Result<()> {
        self.0
            .iter()
            .zip(outbox.0)
            .try_for_each(|(shard, entries)| deliver(&mut lock(shard), &entries))
    }
}
