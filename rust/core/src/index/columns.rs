//! Drawers stored column by column. A column takes no memory until a row needs it.

use crate::error::Result;
use crate::input::time::NO_TIME;
use crate::memory;

/// The code of a drawer with no domain, or no group.
pub const NO_LABEL: u32 = u32::MAX;

macro_rules! columns {
    ($($field:ident: $type:ty = $absent:expr,)*) => {
        /// One drawer. Its domain and group are places in a list of names.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct Row {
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
            pub fn over(&self, row: usize, base: Row) -> Row {
                Row { $($field: self.$field.as_ref().map_or(base.$field, |values| values[row]),)* }
            }

            /// Overwrites one of `len` rows, or appends row number `len`.
            #[inline]
            pub(super) fn set(&mut self, row: usize, len: usize, values: Row) {
                $(set(&mut self.$field, row, len, values.$field, $absent);)*
            }

            /// Appends to `len` rows, in columns that grow as they must.
            #[inline]
            pub(super) fn push(&mut self, len: usize, values: Row) -> Result<()> {
                $(if self.$field.is_none() && values.$field != $absent {
                    self.$field = Some(memory::collect(std::iter::repeat_n($absent, len))?);
                }
                if let Some(column) = &mut self.$field {
                    memory::push(column, values.$field)?;
                })*
                Ok(())
            }

            /// New columns in place of those of `len` rows that are too small for `more`, or are absent
            /// although `written` needs them.
            pub(super) fn enlarged(&self, len: usize, more: usize, written: &Self) -> Result<Self> {
                Ok(Self { $($field: {
                    let needed = self.$field.is_none() && written.$field.iter().flatten().any(|&value| value != $absent);
                    enlarged(&self.$field, len, more, needed, $absent)?
                },)* })
            }

            /// Swaps those columns in, and leaves the old ones in `larger`.
            pub(super) fn swap_in(&mut self, larger: &mut Self) {
                $(swap_in(&mut self.$field, &mut larger.$field);)*
            }

            /// Appends `added` rows to `len`. A column that either lacks takes its default there.
            pub(super) fn append(&mut self, len: usize, more: Self, added: usize) -> Result<()> {
                $(if self.$field.is_some() || more.$field.is_some() {
                    let values = self.$field.get_or_insert_default();
                    values.try_reserve(len + added - values.len())?;
                    values.resize(len, $absent);
                    values.extend(more.$field.unwrap_or_default());
                    values.resize(len + added, $absent);
                })*
                Ok(())
            }

            /// Gives each absent column its default, for `len` rows.
            pub fn fill_absent(&mut self, len: usize) -> Result<()> {
                $(if self.$field.is_none() {
                    self.$field = Some(memory::collect(std::iter::repeat_n($absent, len))?);
                })*
                Ok(())
            }

            pub(super) fn try_clone(&self) -> Result<Self> {
                Ok(Self { $($field: self.$field.as_deref().map(memory::copy).transpose()?,)* })
            }

            pub(super) fn bytes_per_row(&self) -> usize {
                0 $(+ self.$field.as_ref().map_or(0, |_| size_of::<$type>()))*
            }

            pub(super) fn element_size(name: &str) -> Option<usize> {
                match name {
                    $(stringify!($field) => Some(size_of::<$type>()),)*
                    _ => None,
                }
            }

            /// The columns that are present, by name.
            pub(super) fn as_bytes(&self) -> impl Iterator<Item = (&'static str, &[u8])> {
                [$(self.$field.as_deref().map(|values| (stringify!($field), bytemuck::cast_slice(values))),)*].into_iter().flatten()
            }

            /// The inverse, with no check of the values. `None` if an array is not of `len` rows.
            pub(super) fn from_bytes<'a>(len: usize, mut take: impl FnMut(&str) -> Option<&'a [u8]>) -> Option<Self> {
                Some(Self { $($field: match take(stringify!($field)) {
                    Some(bytes) if bytes.len() != len * size_of::<$type>() => return None,
                    bytes => bytes.map(bytemuck::pod_collect_to_vec),
                },)* })
            }

            /// A copy of these rows. One that is not there is [`Row::ABSENT`].
            pub(crate) fn select(&self, rows: &[u32]) -> Result<Self> {
                Ok(Self { $($field: self.$field.as_deref().map(|values| select(values, rows, $absent)).transpose()?,)* })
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

impl Row {
    /// After one more recall hit.
    pub fn accessed(self, at: i64) -> Self {
        let last_accessed_at = crate::table::accessed(self.last_accessed_at, at);
        Self { access_count: self.access_count.saturating_add(1), last_accessed_at, ..self }
    }
}

impl Columns {
    #[inline(always)]
    pub fn get(&self, row: usize) -> Row {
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

fn select<T: Copy>(values: &[T], rows: &[u32], absent: T) -> Result<Vec<T>> {
    memory::collect(rows.iter().map(|&row| values.get(row as usize).copied().unwrap_or(absent)))
}

/// The column as it must be to take `more` rows without growing, unless it is so already.
pub(super) fn enlarged<T: Copy>(
    column: &Option<Vec<T>>,
    len: usize,
    more: usize,
    needed: bool,
    absent: T,
) -> Result<Option<Vec<T>>> {
    match column {
        Some(values) => memory::grown(values, more),
        None if needed => {
            let mut values = memory::with_capacity(memory::next_capacity(len + more))?;
            values.resize(len, absent);
            Ok(Some(values))
        }
        None => Ok(None),
    }
}

pub(super) fn swap_in<T>(column: &mut Option<T>, larger: &mut Option<T>) {
    if larger.is_some() {
        std::mem::swap(column, larger);
    }
}
