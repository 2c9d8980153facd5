//! Superseded facts: of the rows that share a value, all but the latest.
//!
//! Each value's latest row is kept in one of several shards, so that threads seldom wait for each
//! other. A thread gathers rows for each shard, and takes its lock only for many at once.

use std::hash::BuildHasher;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use hashbrown::{DefaultHashBuilder, HashMap};

use super::value_sets::{Fingerprint, KeyColumns, NullPart};
use crate::error::Result;
use crate::input::time::{Instants, NO_TIME};
use crate::input::{Buffer, Rows};
use crate::memory;
use crate::scan::driver;
use crate::scan::threads::lock;

/// Enough rows that a shard is put to use once it is in the cache.
const ROWS_PER_DELIVERY: usize = 2048;

/// Greater is later.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Version {
    created_at: i64,
    row: usize,
}

type Shard = Mutex<HashMap<Fingerprint, Version>>;
type Outbox = Vec<(Fingerprint, Version)>;

fn deliver(shard: &Shard, outbox: &mut Outbox) -> Result<()> {
    let mut latest = lock(shard);
    latest.try_reserve(outbox.len())?;
    for (value, version) in outbox.drain(..) {
        let known = latest.entry(value).or_insert(version);
        *known = version.max(*known);
    }
    Ok(())
}

#[derive(Default)]
struct Scratch {
    facts: [Buffer<Fingerprint>; 2],
    sets: [Buffer<Fingerprint>; 2],
    times: crate::input::time::InstantBuffers,
}

/// A bit for each row, lowest first, that is set if a later row has the same value of `facts`, and
/// is in the same set of `per`.
///
/// A row takes no part if it has a null in `facts`. The bit of a version that was created after the
/// `horizon` is set too, and such a version supersedes no other.
pub fn superseded(
    facts: &KeyColumns,
    per: Option<&KeyColumns>,
    created_at: &Instants,
    horizon: i64,
    len: usize,
) -> Result<Vec<u8>> {
    let mut bits = memory::with_capacity(len.div_ceil(8))?;
    bits.resize_with(len.div_ceil(8), AtomicU8::default);
    let count = if len < 1 << 14 { 1 } else { 64 };
    let shards = Vec::from_iter((0..count).map(|_| Shard::default()));
    let hasher = DefaultHashBuilder::default();

    // Every row that takes part is marked, and then each value's latest is cleared.
    let start = || (vec![Outbox::new(); count], Scratch::default());
    let states = driver::visit(len, 4, start, |(outboxes, scratch), run| {
        let rows = Rows::Run(run.clone());
        let values = facts.fingerprints(&rows, NullPart::MakesItNull, &mut scratch.facts)?;
        let sets = per.map(|per| per.fingerprints(&rows, NullPart::IsAValue, &mut scratch.sets));
        let sets = sets.transpose()?;
        let (times, _) = created_at.block(&rows, &mut scratch.times)?;
        for (slot, row) in run.enumerate() {
            let created_at = times[slot];
            if values[slot] == Fingerprint::NULL || created_at == NO_TIME {
                continue;
            }
            // Blocks start on whole bytes, so no other thread has this one.
            bits[row / 8].store(bits[row / 8].load(Relaxed) | 1 << (row % 8), Relaxed);
            if created_at > horizon {
                continue;
            }
            let value = sets.map_or(values[slot], |sets| sets[slot].then(values[slot]));
            let shard = hasher.hash_one(value) as usize & (count - 1);
            outboxes[shard].try_reserve(1)?;
            outboxes[shard].push((value, Version { created_at, row }));
            if outboxes[shard].len() == ROWS_PER_DELIVERY {
                deliver(&shards[shard], &mut outboxes[shard])?;
            }
        }
        Ok(())
    })?;
    for (mut outboxes, _) in states {
        shards.iter().zip(&mut outboxes).try_for_each(|(shard, outbox)| deliver(shard, outbox))?;
    }

    let mut bits: Vec<_> = bits.into_iter().map(AtomicU8::into_inner).collect();
    for shard in &shards {
        for latest in lock(shard).values() {
            bits[latest.row / 8] &= !(1 << (latest.row % 8));
        }
    }
    Ok(bits)
}
