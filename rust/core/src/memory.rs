//! Running out of memory as an error, where Rust's own allocations would abort the process.

use std::cell::Cell;
use std::hint::black_box;

use crate::error::{Error, Result};

/// Less than this is not worth a system call.
const WORTH_ASKING: usize = 1 << 20;
/// An overcommitting system refuses any one request beyond its memory, however little is used.
const LARGEST_REQUEST: usize = 1 << 30;

/// Checks that the process could allocate `bytes` more, without touching them.
///
/// Call it with an upper estimate before work that makes many allocations, and before any change.
pub fn ensure(bytes: usize) -> Result<()> {
    if bytes < WORTH_ASKING {
        return Ok(());
    }
    let bytes = bytes.saturating_add(WORTH_ASKING);
    let request = |start: usize| with_capacity::<u8>((bytes - start).min(LARGEST_REQUEST));
    black_box((0..bytes).step_by(LARGEST_REQUEST).map(request).collect::<Result<Vec<_>>>()?);
    Ok(())
}

/// Checks that there is memory for the few small allocations that any piece of work makes.
pub fn ensure_some() -> Result<()> {
    ensure(WORTH_ASKING)
}

/// Guards a loop whose rows each make small allocations that cannot fail gracefully, as those of a library
/// do. Call it before each row with an upper estimate. Every so often it checks for memory to spare.
#[inline]
pub fn spend(bytes: usize) -> Result<()> {
    const PAGE: usize = 1 << 12;
    const BETWEEN_CHECKS: usize = 1 << 18;
    /// Enough for the rows until the next check, and for the pages that SQLite reads meanwhile.
    const SPARE: usize = 1 << 22;
    thread_local!(static SINCE_CHECK: Cell<usize> = const { Cell::new(0) });

    // Where a thread has no room for a heap of its own, the C library maps a page for each allocation.
    let spent = SINCE_CHECK.take() + bytes.max(PAGE);
    if spent >= BETWEEN_CHECKS {
        return ensure(SPARE + bytes);
    }
    SINCE_CHECK.set(spent);
    Ok(())
}

pub fn with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(capacity)?;
    Ok(values)
}

#[inline]
pub fn push<T>(values: &mut Vec<T>, value: T) -> Result<()> {
    values.try_reserve(1)?;
    values.push(value);
    Ok(())
}

/// Collects values whose number is known.
pub fn collect<T>(values: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut collected = with_capacity(values.len())?;
    collected.extend(values);
    Ok(collected)
}

pub fn copy<T: Copy>(values: &[T]) -> Result<Vec<T>> {
    let mut copy = with_capacity(values.len())?;
    copy.extend_from_slice(values);
    Ok(copy)
}

pub fn copy_text(text: &str) -> Result<String> {
    let mut copy = String::new();
    copy.try_reserve_exact(text.len())?;
    Ok(copy + text)
}

/// Lengthens a column with `filler` until it has a place for `row`.
#[inline]
pub fn reach<T: Clone>(column: &mut Vec<T>, row: usize, filler: T) -> Result<()> {
    if column.len() <= row {
        column.try_reserve(row + 1 - column.len())?;
        column.resize(row + 1, filler);
    }
    Ok(())
}

/// `len` default values, which for numbers the system zeroes only as they are touched.
pub fn zeroed<T: Clone + Default>(len: usize) -> Result<Vec<T>> {
    let bytes = len.checked_mul(size_of::<T>()).ok_or(Error::OutOfMemory)?;
    if bytes < WORTH_ASKING {
        return collect(std::iter::repeat_n(T::default(), len));
    }
    ensure(bytes)?;
    Ok(vec![T::default(); len])
}

/// What a list that must hold `len` values grows to.
pub(crate) fn next_capacity(len: usize) -> usize {
    len + len / 2 + 16
}

/// A copy with capacity for `more` values, and to spare.
pub(crate) fn with_spare<T: Copy>(values: &[T], more: usize) -> Result<Vec<T>> {
    let mut copy = with_capacity(next_capacity(values.len() + more))?;
    copy.extend_from_slice(values);
    Ok(copy)
}

/// The same, unless `values` has that capacity. Readers can go on using the original meanwhile.
pub(crate) fn grown<T: Copy>(values: &Vec<T>, more: usize) -> Result<Option<Vec<T>>> {
    (values.capacity() - values.len() < more).then(|| with_spare(values, more)).transpose()
}
