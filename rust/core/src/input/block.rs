//! Columns are read a block of rows at a time.

use std::ops::Range;

/// Rows in a block: few enough that every column's block stays in the L1 cache.
pub(crate) const BLOCK: usize = 1024;

pub(crate) fn blocks(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(BLOCK).map(move |start| start..rows.end.min(start + BLOCK))
}

/// Space for one block of one column. It grows on demand, so that small calls stay cheap.
#[derive(Default)]
pub(crate) struct Buffer<T>(Vec<T>);

impl<T: Copy + Default> Buffer<T> {
    /// `len` values that start on a cache line.
    #[inline]
    pub fn take(&mut self, len: usize) -> &mut [T] {
        const SLACK: usize = 16;
        if self.0.len() < len + SLACK {
            self.grow(len.next_multiple_of(32) + SLACK);
        }
        let start = self.0.as_ptr().align_offset(64).min(SLACK);
        &mut self.0[start..start + len]
    }

    fn grow(&mut self, len: usize) {
        // The allocator's own zeroing, `calloc`, is slow for small sizes.
        self.0 = Vec::with_capacity(len);
        self.0.extend(std::iter::repeat_n(T::default(), len));
    }
}

/// The rows of one block: a run, or scattered rows such as those that pruning leaves.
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
    #[inline(always)]
    pub fn at(&self, slot: usize) -> usize {
        match self {
            Self::Run(run) => run.start + slot,
            Self::Listed(rows) => rows[slot] as usize,
        }
    }
}
