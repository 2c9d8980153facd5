//! Keeps the many small allocations of a call on many rows from being the ones that fail.
//!
//! Rust aborts the process at those. Whatever copies rows says so here, and every so often the process
//! is checked for memory to spare, so that the call ends in an error first.

use std::cell::Cell;

use dwindle_core::{Result, memory};

/// What a row takes besides its text.
const ROW_BYTES: usize = 256;
const CHECK_EVERY: usize = 1 << 18;
/// Enough for the rows until the next check, and for the pages that SQLite reads meanwhile.
const SPARE: usize = 1 << 22;

thread_local! {
    static SINCE_CHECK: Cell<usize> = const { Cell::new(0) };
}

/// Call it before copying a row that has so many bytes of text.
#[inline]
pub fn for_row(text_bytes: usize) -> Result<()> {
    let bytes = SINCE_CHECK.take() + ROW_BYTES + text_bytes;
    if bytes < CHECK_EVERY {
        SINCE_CHECK.set(bytes);
        return Ok(());
    }
    memory::ensure(SPARE + 2 * text_bytes)
}
