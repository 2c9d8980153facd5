//! Superseded facts: of the rows that share a value, all but the latest.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use hashbrown::HashTable;

use super::value_sets::{Fingerprint, KeyColumns, NullPart, Shard, Sharded};
use crate::error::Result;
use crate::input::Rows;
use crate::input::time::{Instants, NO_TIME};
use crate::memory;
use crate::scan::driver;
use crate::scan::threads::lock;

/// Greater is later.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Version {
    created_at: i64,
    row: usize,
}

#[derive(Default)]
struct Latest(HashTable<(Fingerprint, Version)>);

impl Shard for Latest {
    type Entry = Version;

    fn values(&self) -> usize {
        self.0.len()
    }
}

impl Latest {
    fn take_in(&mut self, entries: &[(Fingerprint, Version)]) -> Result<()> {
        self.0.try_reserve(entries.len(), |(value, _)| value.hash())?;
        for &(value, version) in entries {
            let entry =
                self.0.entry(value.hash(), |(known, _)| *known == value, |(known, _)| known.hash());
            let (_, latest) = entry.or_insert((value, version)).into_mut();
            *latest = version.max(*latest);
        }
        Ok(())
    }
}

/// A bit for each row, lowest first, that is set if a later row has the same value.
///
/// Rows with a null in any key column, or with no creation time, take no part.
pub fn superseded(keys: &KeyColumns, created_at: &Instants, len: usize) -> Result<Vec<u8>> {
    let mut bits = memory::with_capacity(len.div_ceil(8))?;
    bits.resize_with(len.div_ceil(8), AtomicU8::default);
    let sets = Sharded::<Latest>::new(len);
    // Every row that takes part is marked, and then each value's latest is cleared.
    let start = || (sets.outbox(), Default::default(), Default::default());
    let states = driver::visit(len, start, |(outbox, values, times), run| {
        let rows = Rows::Run(run.clone());
        let values = keys.fingerprints(&rows, NullPart::MakesItNull, values)?;
        for (row, (&value, &created_at)) in
            run.zip(values.iter().zip(created_at.block(&rows, times)?.0))
        {
            if value != Fingerprint::NULL && created_at != NO_TIME {
                // Blocks start on whole bytes, so no other thread has this one.
                bits[row / 8].store(bits[row / 8].load(Relaxed) | 1 << (row % 8), Relaxed);
                sets.post(outbox, (value, Version { created_at, row }), &Latest::take_in)?;
            }
        }
        Ok(())
    })?;
    states.into_iter().try_for_each(|(outbox, ..)| sets.flush(outbox, &Latest::take_in))?;
    let mut bits: Vec<_> = bits.into_iter().map(AtomicU8::into_inner).collect();
    for shard in &sets.0 {
        lock(shard)
            .0
            .iter()
            .for_each(|(_, latest)| bits[latest.row / 8] &= !(1 << (latest.row % 8)));
    }
    Ok(bits)
}
