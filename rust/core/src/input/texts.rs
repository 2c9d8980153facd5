//! Reads a block of Arrow text without making a cell of each row.

use super::read::fill_nulls;
use super::{Cell, Column, Rows, Short, Text};

/// The most results that are remembered, and the slots of the table that finds them. A collision costs
/// a mispredicted branch in row after row, so the table is sparse.
const MOST_KNOWN: usize = 63;
const SLOTS: usize = 2048;
/// A shorter block does not repay the table.
const FEWEST_ROWS: usize = 256;

impl Column<'_> {
    /// As [`map_cells`](Self::map_cells), for a column with few distinct values, such as domains. A
    /// short text is read once for the block.
    pub(crate) fn map_few_cells<T: Copy>(
        &self,
        rows: &Rows,
        out: &mut [T],
        read: &mut impl FnMut(Cell) -> T,
    ) {
        if rows.len() < FEWEST_ROWS || !self.is_text() {
            return self.map_cells(rows, out, read);
        }
        // An empty slot has place 0, and no text has the length of what is there.
        let null = read(Cell::Null);
        let (mut places, mut count) = ([0u8; SLOTS], 0);
        let mut known = [(Short(u128::MAX), null); MOST_KNOWN + 1];
        let is_done = self.map_text(rows, out, null, |text, row| {
            let Some(short) = text.short(row) else { return read(text.cell(row)) };
            let mixed =
                (short.0 as u64 ^ (short.0 >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let mut slot = (mixed >> (64 - SLOTS.ilog2())) as usize;
            loop {
                let (there, result) = known[usize::from(places[slot]) % known.len()];
                if there == short {
                    return result;
                }
                if places[slot] == 0 {
                    break;
                }
                slot = (slot + 1) % SLOTS;
            }
            let result = read(text.cell(row));
            if count < MOST_KNOWN {
                count += 1;
                (places[slot], known[count]) = (count as u8, (short, result));
            }
            result
        });
        if !is_done {
            self.map_cells(rows, out, read);
        }
    }

    /// As `map_cells`, where `read_short` may give the result for a short text sooner. It may also be
    /// given, as `read` may, whatever lies beneath a null.
    #[inline]
    pub(crate) fn map_short_cells<T: Copy>(
        &self,
        rows: &Rows,
        out: &mut [T],
        read_short: impl Fn(Short) -> Option<T>,
        read: &mut impl FnMut(Cell) -> T,
    ) {
        let is_done = self.map_text(rows, out, read(Cell::Null), |text, row| {
            text.short(row).and_then(&read_short).unwrap_or_else(|| read(text.cell(row)))
        });
        if !is_done {
            self.map_cells(rows, out, read);
        }
    }

    /// Fills `out` with what `read` makes of each row, and `null` for the nulls. False, with nothing
    /// done, unless the rows are a run in one chunk of text.
    #[inline(always)]
    fn map_text<T: Copy>(
        &self,
        rows: &Rows,
        out: &mut [T],
        null: T,
        mut read: impl FnMut(&Text, usize) -> T,
    ) -> bool {
        let (column, rows) = self.narrow_to(rows);
        let (Self::Text(text), Rows::Run(run)) = column.ignoring_nulls(&rows) else { return false };
        for (out, row) in out.iter_mut().zip(run) {
            text.prefetch(row);
            *out = read(text, row);
        }
        if let Self::Nullable(_, nulls) = column {
            fill_nulls(nulls, &rows, out, null);
        }
        true
    }
}
