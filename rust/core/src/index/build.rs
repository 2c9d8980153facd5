//! Whole indexes, made anew: from a batch, after a large change, or without their removed rows.

use super::key_set::KeySet;
use super::{Batch, Change, Config, Drawers, Forest, Index, refusals};
use crate::error::Result;
use crate::input::Keys;
use crate::memory;
use crate::scan::threads;

/// Rebuilding the trees beats updating them row by row once one row in this many changes.
const REBUILD_SHARE: usize = 16;
/// Removed rows are compacted away when they are one in this many.
const COMPACT_SHARE: usize = 8;
/// Neither is worth doing for fewer rows than this.
const FEW_ROWS: usize = 64;
/// The address space that glibc sets aside when a helper thread first allocates.
const THREAD_ARENA: usize = 64 << 20;

impl Index {
    pub fn new(config: Config) -> Self {
        Self::of(Drawers::new(config), Forest::default())
    }

    /// An index whose rows are those of the batch, in its order.
    pub fn from_batch(config: Config, batch: Batch) -> Result<Self> {
        let empty = Drawers::new(config);
        empty.check_addition(&batch)?;
        from_batch(&empty, batch)
    }

    fn of(drawers: Drawers, forest: Forest) -> Self {
        Self { drawers, forest }
    }

    /// Changes the config in place, for an index that is not shared. Rows keep their numbers.
    pub(crate) fn set_config(&mut self, config: Config) -> Result<()> {
        ensure_build(&self.drawers, 0)?;
        self.drawers.set_config(config);
        self.forest = Forest::build(&self.drawers);
        Ok(())
    }

    pub(super) fn is_worth_rebuilding_for(&self, change: &Change) -> bool {
        matches!(change, Change::Configure(_))
            || change.size() > self.len() / REBUILD_SHARE + FEW_ROWS
    }

    /// A new index with the change made, and how many drawers that wrote.
    pub(super) fn rebuilt(&self, change: Change) -> Result<(Self, usize)> {
        match change {
            // With nothing to merge into, the batch's columns become the index's own.
            Change::Add { batch, .. } if self.drawers.rows == 0 => {
                self.drawers.check_addition(&batch)?;
                let written = batch.ids.len();
                Ok((from_batch(&self.drawers, batch)?, written))
            }
            change => {
                memory::ensure(self.drawers.bytes())?;
                let mut drawers = self.drawers.clone();
                let written = drawers.change(change)?.len();
                if drawers.is_wasteful() {
                    return Ok((drawers.compacted()?, written));
                }
                ensure_build(&drawers, 0)?;
                let forest = Forest::build(&drawers);
                Ok((Self::of(drawers, forest), written))
            }
        }
    }
}

impl Drawers {
    /// Whether removed rows, or names that no row has any more, take too much memory.
    pub(super) fn is_wasteful(&self) -> bool {
        let names = self.domains.count().max(self.groups.count());
        self.rows - self.len() > self.rows / COMPACT_SHARE + FEW_ROWS
            || names > 2 * self.len() + FEW_ROWS
    }

    pub(super) fn compacted(&self) -> Result<Index> {
        from_batch(self, self.snapshot()?)
    }
}

/// The new index has the config and the kinds of keys of `before`.
fn from_batch(before: &Drawers, mut batch: Batch) -> Result<Index> {
    let rows = batch.ids.len();
    let names = batch.groups.len() + batch.domains.len();
    let name_bytes = 3 * (batch.groups.bytes() + batch.domains.bytes()) + 32 * names;
    memory::ensure(name_bytes)?;
    let mut drawers = Drawers::new(before.config.clone());
    drawers.groups.adopt_kind(before.groups.keys());
    drawers.adopt_labels(&mut batch);
    drawers.columns = batch.columns;
    drawers.rows = rows;
    let ids = if batch.ids == Keys::Unset { before.ids.keys().select([]) } else { batch.ids };

    ensure_build(&drawers, 20 * rows)?;
    let (ids, forest) = threads::join(rows, || KeySet::new(ids), || Forest::build(&drawers));
    let (ids, first_repeat) = ids?;
    if let Some(at) = first_repeat {
        return Err(refusals::id_twice(ids.keys(), at));
    }
    drawers.ids = ids;
    Ok(Index::of(drawers, forest))
}

/// The trees are many small allocations, none of which can fail gracefully.
fn ensure_build(drawers: &Drawers, also: usize) -> Result<()> {
    let arenas = if threads::worth(drawers.rows) > 1 { THREAD_ARENA } else { 0 };
    let labels = drawers.groups.count() + drawers.domains.count();
    memory::ensure(Forest::peak_bytes(drawers.rows, labels) + also + arenas)
}
