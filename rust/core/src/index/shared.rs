//! An index that threads share. Whatever takes time in proportion to the whole index is done beside
//! the readers and then swapped in. The trees take in a batch in steps, with the readers let in
//! between, so a reader waits at most for the batch's values to be written to the columns.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};
use std::{mem, thread};

use super::change::distinct;
use super::key_set::KeySet;
use super::{Batch, Change, Config, Drawers, Forest, Index};
use crate::error::{Error, Result};
use crate::input::Keys;
use crate::memory;
use crate::scan::threads;

/// Rebuilding the trees beats updating them row by row once one row in this many changes.
const REBUILD_SHARE: usize = 16;
/// Removed rows are compacted away when they are one in this many.
const COMPACT_SHARE: usize = 8;
/// Neither is worth doing for fewer rows than this.
const FEW_ROWS: usize = 64;
/// How many rows enter or leave the trees before the readers get a turn.
const STEP: usize = 64;
/// How long a writer waits for them to take it. One that a `fork` left behind never will.
const READERS_TURN: Duration = Duration::from_millis(1);
/// The address space that glibc sets aside when a helper thread first allocates.
const THREAD_ARENA: usize = 64 << 20;

pub struct SharedIndex {
    /// Held from a write's first look to its last. Long reads hold it too: a writer that waited for
    /// one on `index` would make every later reader wait behind it.
    writer: Mutex<()>,
    index: RwLock<Index>,
    waiting_readers: AtomicUsize,
}

impl SharedIndex {
    pub fn new(config: Config) -> Self {
        let index = Index { drawers: Drawers::new(config), forest: Forest::default(), version: 0 };
        Self {
            writer: Mutex::new(()),
            index: RwLock::new(index),
            waiting_readers: AtomicUsize::new(0),
        }
    }

    /// For a read that is soon over.
    pub fn read(&self) -> Result<RwLockReadGuard<'_, Index>> {
        self.index.try_read().or_else(|_| {
            self.waiting_readers.fetch_add(1, Relaxed);
            let index = self.index.read();
            self.waiting_readers.fetch_sub(1, Relaxed);
            index.map_err(|_| Error::Poisoned)
        })
    }

    /// For a read that may take long.
    pub fn read_at_length<T>(&self, read: impl FnOnce(&Index) -> Result<T>) -> Result<T> {
        let _turn = self.take_turn();
        read(&*self.read()?)
    }

    /// Whether no call holds a lock, as a child must know after a `fork`.
    pub fn is_idle(&self) -> bool {
        self.writer.try_lock().is_ok() && self.index.try_write().is_ok()
    }

    /// Checks a change without making it, and returns how many drawers it would write.
    pub fn check(&self, change: &Change) -> Result<usize> {
        self.read_at_length(|index| Ok(index.drawers.plan(change)?.len()))
    }

    /// Makes the change that `decide` gives, with no other write in between. Returns how many
    /// drawers it wrote.
    pub fn write(&self, decide: impl FnOnce(&Index) -> Result<Change>) -> Result<usize> {
        let _turn = self.take_turn();
        let change = decide(&*self.read()?)?;
        self.apply(change, None)
    }

    /// Makes numbered changes in order. Those up to the index's `version` are already in it.
    pub fn replay(&self, mut changes: Vec<(u64, Change)>) -> Result<()> {
        let _turn = self.take_turn();
        let index = self.read()?;
        changes.retain(|(version, _)| *version > index.version);
        let rows = changes.iter().map(|(_, change)| change.size()).sum();
        if let [.., _, (version, _)] = changes[..]
            && worth_rebuilding(rows, &index)
        {
            let rebuilt =
                rebuilt(&index, changes.into_iter().map(|(_, change)| change), version)?.0;
            drop(index);
            return self.swap(rebuilt);
        }
        drop(index);
        changes
            .into_iter()
            .try_for_each(|(version, change)| self.apply(change, Some(version)).map(drop))
    }

    fn apply(&self, change: Change, version: Option<u64>) -> Result<usize> {
        let index = self.read()?;
        let version = version.unwrap_or(index.version);
        let wholesale =
            matches!(change, Change::Configure(_)) || worth_rebuilding(change.size(), &index);
        if wholesale {
            let (rebuilt, written) = rebuilt(&index, [change].into_iter(), version)?;
            drop(index);
            return self.swap(rebuilt).map(|()| written);
        }
        let rows = index.drawers.plan(&change)?;
        let mut room = index.drawers.room_for(&change, &rows)?;
        let (stored, removes) = (index.drawers.rows, matches!(change, Change::Remove(_)));
        drop(index);
        let mut moved = rows.clone();
        moved.sort_unstable();
        moved.dedup();

        // The rows leave the trees, change all at once, and return. Meanwhile searches find them loose.
        let mut index = self.lock()?;
        for (count, &row) in (1..).zip(&moved).take_while(|&(_, &row)| (row as usize) < stored) {
            let Index { drawers, forest, .. } = &mut *index;
            forest.remove(row, drawers);
            forest.loose.push(row);
            index = self.after_step(index, count)?;
        }
        index.drawers.apply(change, &rows, &mut room);
        (index.version, index.forest.loose) = (version, if removes { Vec::new() } else { moved });
        while let Some(row) = index.forest.loose.pop() {
            let Index { drawers, forest, .. } = &mut *index;
            forest.insert(row, drawers);
            let left = forest.loose.len();
            index = self.after_step(index, left + 1)?;
        }
        index.forest.loose = Vec::new();
        let wasteful = is_wasteful(&index.drawers);
        drop(index);
        drop(room);
        if wasteful {
            let index = self.read()?;
            let compacted = compacted(&index.drawers, version);
            drop(index);
            // The write stands even if there is no memory to compact in. The next one tries again.
            compacted.into_iter().try_for_each(|compacted| self.swap(compacted))?;
        }
        Ok(rows.len())
    }

    /// Lets any waiting readers in, once in every [`STEP`] counts.
    fn after_step<'a>(
        &'a self,
        index: RwLockWriteGuard<'a, Index>,
        count: usize,
    ) -> Result<RwLockWriteGuard<'a, Index>> {
        if !count.is_multiple_of(STEP) || self.waiting_readers.load(Relaxed) == 0 {
            return Ok(index);
        }
        drop(index);
        let start = Instant::now();
        while self.waiting_readers.load(Relaxed) > 0 && start.elapsed() < READERS_TURN {
            thread::yield_now();
        }
        self.lock()
    }

    fn take_turn(&self) -> MutexGuard<'_, ()> {
        threads::lock(&self.writer)
    }

    fn lock(&self) -> Result<RwLockWriteGuard<'_, Index>> {
        self.index.write().map_err(|_| Error::Poisoned)
    }

    /// The old index is freed once the lock is released.
    fn swap(&self, mut index: Index) -> Result<()> {
        mem::swap(&mut *self.lock()?, &mut index);
        Ok(())
    }
}

fn worth_rebuilding(rows: usize, index: &Index) -> bool {
    rows > index.len() / REBUILD_SHARE + FEW_ROWS
}

/// Whether removed rows, or names that no row has any more, take too much room.
fn is_wasteful(drawers: &Drawers) -> bool {
    let names = drawers.domains.count().max(drawers.groups.count());
    drawers.rows - drawers.len() > drawers.rows / COMPACT_SHARE + FEW_ROWS
        || names > 2 * drawers.len() + FEW_ROWS
}

/// A new index with the changes made, and how many drawers they wrote.
fn rebuilt(
    index: &Index,
    changes: impl Iterator<Item = Change>,
    version: u64,
) -> Result<(Index, usize)> {
    memory::ensure(index.drawers.bytes())?;
    let (mut drawers, mut written, mut changes) = (index.drawers.clone(), 0, changes.peekable());
    while let Some(change) = changes.next() {
        match change {
            // With nothing to merge into, the batch's columns become the index's own.
            Change::Add(batch) | Change::Replace(batch) if drawers.rows == 0 => {
                drawers.check_addition(&batch)?;
                written += batch.ids.len();
                if changes.peek().is_none() {
                    return Ok((from_batch(&drawers, batch, version)?, written));
                }
                let ids;
                (drawers, ids) = adopted(&drawers, batch)?;
                drawers.ids = distinct_set(ids)?;
            }
            change => {
                let rows = drawers.plan(&change)?;
                let mut room = drawers.room_for(&change, &rows)?;
                drawers.apply(change, &rows, &mut room);
                written += rows.len();
            }
        }
    }
    if is_wasteful(&drawers) {
        return Ok((compacted(&drawers, version)?, written));
    }
    ensure_build(&drawers, 0)?;
    Ok((Index { forest: Forest::build(&drawers), drawers, version }, written))
}

fn compacted(drawers: &Drawers, version: u64) -> Result<Index> {
    from_batch(drawers, drawers.snapshot()?, version)
}

fn from_batch(before: &Drawers, batch: Batch, version: u64) -> Result<Index> {
    let (mut drawers, ids) = adopted(before, batch)?;
    ensure_build(&drawers, 20 * ids.len())?;
    let (ids, forest) =
        threads::join(drawers.rows, || distinct_set(ids), || Forest::build(&drawers));
    drawers.ids = ids?;
    Ok(Index { drawers, forest, version })
}

/// A batch as drawers with the config and the kinds of keys of `before`, and its ids apart.
fn adopted(before: &Drawers, mut batch: Batch) -> Result<(Drawers, Keys)> {
    memory::ensure(
        3 * (batch.groups.bytes() + batch.domains.bytes())
            + 32 * (batch.groups.len() + batch.domains.len()),
    )?;
    let mut drawers = Drawers::new(before.config.clone());
    drawers.groups.adopt_kind(before.groups.keys());
    drawers.adopt_labels(&mut batch);
    (drawers.columns, drawers.rows) = (batch.columns, batch.ids.len());
    Ok((drawers, if batch.ids == Keys::Unset { before.ids.keys().select([]) } else { batch.ids }))
}

fn distinct_set(ids: Keys) -> Result<KeySet> {
    let (ids, first_repeat) = KeySet::new(ids)?;
    distinct(ids.keys(), first_repeat).map(|()| ids)
}

fn ensure_build(drawers: &Drawers, also: usize) -> Result<()> {
    let arenas = if threads::worth(drawers.rows) > 1 { THREAD_ARENA } else { 0 };
    let labels = drawers.groups.count() + drawers.domains.count();
    memory::ensure(Forest::peak_bytes(drawers.rows, labels) + also + arenas)
}
