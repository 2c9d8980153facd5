//! An index that threads share.
//!
//! The aim is that a query never waits for work that grows with the index. There are two locks:
//!
//! | lock | held by | for |
//! |---|---|---|
//! | `writer` | a write, from its first look at the index to its last; a long read | as long as they take |
//! | `index` | any read, shared; a write, alone | a write's short steps |
//!
//! They are taken in that order, after the guard that holds off a `fork`. While a write has `writer`,
//! nothing else can change the index. So it can plan under the shared lock, let go of that, and
//! still find its plan true when it takes the lock alone.
//!
//! A **large write** builds a whole new index beside the readers, and swaps it in.
//!
//! A **small write** reserves its memory beside the readers, and then takes three steps:
//!
//! 1. It takes its rows out of the trees, and lists them as *unindexed*.
//! 2. It writes all their values. This is the moment at which the write happens.
//! 3. It puts the rows back into the trees.
//!
//! During steps 1 and 3 it lets waiting readers in after every few rows. They find each live row
//! exactly once, in a tree or among the unindexed, with either all the old values or all the new.
//!
//! A **long read** takes `writer` too. Otherwise a write would wait for it on `index`, and since that
//! lock favours writers, so would every later query. It therefore never meets an unindexed row.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};
use std::{mem, thread};

use super::{Change, Forest, Index, refusals};
use crate::error::{Error, Result};
use crate::scan::threads;
use crate::{fork, memory};

/// How many rows enter or leave the trees before readers are let in.
const STEP: usize = 64;
/// How long a writer waits for them to take the lock.
const READERS_TIMEOUT: Duration = Duration::from_millis(1);

pub struct SharedIndex {
    writer: Mutex<()>,
    index: RwLock<Index>,
    waiting_readers: AtomicUsize,
}

impl SharedIndex {
    pub fn new(index: Index) -> Self {
        let waiting_readers = AtomicUsize::new(0);
        Self { writer: Mutex::new(()), index: RwLock::new(index), waiting_readers }
    }

    /// For a read that is soon over.
    pub fn read<T>(&self, read: impl FnOnce(&Index) -> Result<T>) -> Result<T> {
        let _no_fork = fork::hold_off();
        read(&*self.lock_shared()?)
    }

    /// For a read that may take long.
    pub fn read_at_length<T>(&self, read: impl FnOnce(&Index) -> Result<T>) -> Result<T> {
        let _no_fork = fork::hold_off();
        let _writer = threads::lock(&self.writer);
        let index = self.lock_shared()?;
        debug_assert!(index.forest.unindexed.is_empty(), "no write is under way");
        read(&index)
    }

    /// Makes the change that `decide` gives, with no other write in between. Returns how many
    /// drawers it wrote.
    pub fn write(&self, decide: impl FnOnce(&Index) -> Result<Change>) -> Result<usize> {
        let _no_fork = fork::hold_off();
        let _writer = threads::lock(&self.writer);
        let index = self.lock_shared()?;
        debug_assert!(index.forest.unindexed.is_empty(), "the last write put every row back");
        let change = decide(&index)?;
        if let Change::Add { batch, .. } = &change {
            refusals::check_all_are_grouped(batch, || index.has_groups())?;
        }
        index.drawers.check_groups_are_kept(&change)?;
        if let Change::Add { batch, .. } | Change::Update { batch, .. } = &change {
            refusals::check_new_groups(batch, |name| Ok::<_, Error>(index.has_group(name)))?;
        }

        if index.is_worth_rebuilding_for(&change) {
            let (rebuilt, written) = index.rebuilt(change)?;
            drop(index);
            self.swap(rebuilt)?;
            return Ok(written);
        }
        let written = self.write_in_steps(index, change)?;

        let index = self.lock_shared()?;
        // The write stands even if there is no memory to compact in. The next one tries again.
        if index.drawers.is_wasteful()
            && let Ok(compacted) = index.drawers.compacted()
        {
            drop(index);
            self.swap(compacted)?;
        }
        Ok(written)
    }

    fn write_in_steps(&self, index: RwLockReadGuard<Index>, change: Change) -> Result<usize> {
        let rows = index.drawers.plan(&change)?;
        let mut reserved = index.drawers.reserve_for(&change, &rows)?;
        memory::ensure(Forest::MOST_BYTES_PER_INSERT * rows.len())?;
        let planned_for = index.drawers.rows;
        drop(index);
        let touched = super::distinct_rows(&rows);

        let mut index = self.lock_alone()?;
        debug_assert_eq!(index.drawers.rows, planned_for, "no write came in between");
        for (done, &row) in (1..).zip(&touched).filter(|&(_, &row)| (row as usize) < planned_for) {
            index.unindex(row);
            index = self.let_readers_in(index, done)?;
        }

        index.drawers.apply(change, &rows, &mut reserved);
        index.set_unindexed(touched);

        let mut done = 0;
        while index.index_one() {
            done += 1;
            index = self.let_readers_in(index, done)?;
        }
        drop(index);
        drop(reserved);
        Ok(rows.len())
    }

    /// Does so once in every [`STEP`] rows, if any are waiting.
    fn let_readers_in<'a>(
        &'a self,
        index: RwLockWriteGuard<'a, Index>,
        rows_done: usize,
    ) -> Result<RwLockWriteGuard<'a, Index>> {
        debug_assert_eq!(
            index.forest.all.len + index.forest.unindexed.len(),
            index.len(),
            "a reader finds each drawer once"
        );
        if !rows_done.is_multiple_of(STEP) || self.waiting_readers.load(Relaxed) == 0 {
            return Ok(index);
        }
        drop(index);
        let start = Instant::now();
        while self.waiting_readers.load(Relaxed) > 0 && start.elapsed() < READERS_TIMEOUT {
            thread::yield_now();
        }
        self.lock_alone()
    }

    fn lock_shared(&self) -> Result<RwLockReadGuard<'_, Index>> {
        self.index.try_read().or_else(|_| {
            self.waiting_readers.fetch_add(1, Relaxed);
            let index = self.index.read();
            self.waiting_readers.fetch_sub(1, Relaxed);
            index.map_err(|_| Error::Poisoned)
        })
    }

    fn lock_alone(&self) -> Result<RwLockWriteGuard<'_, Index>> {
        debug_assert!(self.writer.try_lock().is_err(), "`writer` is taken first");
        self.index.write().map_err(|_| Error::Poisoned)
    }

    /// The old index is freed once the lock is released.
    fn swap(&self, mut index: Index) -> Result<()> {
        mem::swap(&mut *self.lock_alone()?, &mut index);
        Ok(())
    }
}
