//! Drawers stored column by column. A column takes no room until a row needs it.

use crate::column::{BLOCK, Buffer, Column, Rows};
use crate::input::{Input, Result};
use crate::scan::blocks;
use crate::time::{InstantBuffers, Instants, NO_TIME};

/// The code of a drawer with no domain, or no group.
pub const NO_LABEL: u32 = u32::MAX;

macro_rules! columns {
    ($($field:ident: $type:ty = $absent:expr,)*) => {
        /// One drawer. Its domain and group are places in a list of names.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(super) struct Row {
            $(pub $field: $type,)*
        }

        impl Row {
            /// What each column means when it is absent.
            pub const ABSENT: Self = Self { $($field: $absent,)* };
        }

        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Columns {
            $(pub $field: Option<Vec<$type>>,)*
        }

        impl Columns {
            /// `base`, with the columns that are present taken from `row`.
            #[inline(always)]
            pub(super) fn over(&self, row: usize, base: Row) -> Row {
                Row { $($field: self.$field.as_ref().map_or(base.$field, |values| values[row]),)* }
            }

            /// Overwrites one of `len` rows, or appends row number `len`.
            #[inline]
            pub(super) fn set(&mut self, row: usize, len: usize, values: Row) {
                $(set(&mut self.$field, row, len, values.$field, $absent);)*
            }

            /// A copy of these rows. One that is not there is [`Row::ABSENT`].
            pub fn select(&self, rows: &[u32]) -> Self {
                Self { $($field: self.$field.as_deref().map(|values| select(values, rows, $absent)),)* }
            }
        }
    };
}

columns! {
    importance: f32 = 1.0,
    created_at: i64 = NO_TIME,
    last_accessed_at: i64 = NO_TIME,
    access_count: u32 = 0,
    domain: u32 = NO_LABEL,
    group: u32 = NO_LABEL,
    pinned: u8 = 0,
    expires_at: i64 = NO_TIME,
}

impl Columns {
    #[inline(always)]
    pub(super) fn get(&self, row: usize) -> Row {
        self.over(row, Row::ABSENT)
    }
}

#[inline]
pub(super) fn set<T: Copy + PartialEq>(
    column: &mut Option<Vec<T>>,
    row: usize,
    len: usize,
    value: T,
    absent: T,
) {
    if column.is_some() || value != absent {
        let values = column.get_or_insert_with(|| vec![absent; len]);
        if row == len { values.push(value) } else { values[row] = value }
    }
}

fn select<T: Copy>(values: &[T], rows: &[u32], absent: T) -> Vec<T> {
    rows.iter().map(|&row| values.get(row as usize).copied().unwrap_or(absent)).collect()
}

/// A checked copy of a column of numbers. `convert` sees NaN for a missing one.
pub fn copy_numbers<T>(
    input: Input,
    column: &Column,
    len: usize,
    convert: impl Fn(f64) -> T,
) -> Result<Vec<T>> {
    let (mut values, mut buffer, mut exact) =
        (Vec::with_capacity(len), Buffer::default(), vec![0.0; len.min(BLOCK)]);
    for rows in blocks(0..len).map(Rows::Run) {
        input.block(column, &rows, &mut buffer)?;
        column.copy(&rows, &mut exact[..rows.len()]);
        values.extend(exact[..rows.len()].iter().map(|&value| convert(value)));
    }
    Ok(values)
}

/// A checked copy of a column of instants, in microseconds.
pub fn copy_instants(instants: &Instants, len: usize) -> Result<Vec<i64>> {
    let (mut values, mut buffers) = (Vec::with_capacity(len), InstantBuffers::default());
    for rows in blocks(0..len).map(Rows::Run) {
        values.extend_from_slice(instants.block(&rows, &mut buffers)?.0);
    }
    Ok(values)
}
