//! The rows of each group, so that a group's query costs what the group's size does.

use std::borrow::Cow;

use super::keys::{Key, KeySet};
use crate::simd::prefetch_at;

#[derive(Default)]
pub(super) struct Groups {
    pub names: KeySet,
    members: Vec<Members>,
}

/// Rows that leave stay listed until they are half the list, which keeps leaving cheap.
#[derive(Default)]
struct Members {
    rows: Vec<u32>,
    departed: u32,
    /// Only during a write.
    out_of_order: bool,
}

impl Groups {
    /// Lists every row of a new store under its code in `column`.
    pub fn fill(&mut self, column: &[u32]) {
        let mut sizes = vec![0u32; self.names.keys().len()];
        column
            .iter()
            .for_each(|&code| sizes.get_mut(code as usize).into_iter().for_each(|n| *n += 1));
        let sized =
            |size| Members { rows: Vec::with_capacity(size as usize), ..Members::default() };
        self.members = sizes.into_iter().map(sized).collect();
        for (row, &code) in column.iter().enumerate() {
            // Two misses lie ahead of each row: its group's list, and the end of that list.
            let ahead = |rows| self.members.get(*column.get(row + rows)? as usize);
            ahead(32).inspect(|&members| prefetch_at(members));
            ahead(16).inspect(|members| prefetch_at(members.rows.as_ptr_range().end));
            if let Some(members) = self.members.get_mut(code as usize) {
                members.rows.push(row as u32);
            }
        }
    }

    /// A group's rows in order, given the store's `column` of group codes.
    pub fn rows(&self, name: Key, column: &[u32]) -> Cow<'_, [u32]> {
        let found =
            self.names.find(name).and_then(|code| Some((code, self.members.get(code as usize)?)));
        match found {
            None => Cow::default(),
            Some((_, members)) if members.departed == 0 => Cow::from(&members.rows),
            Some((code, members)) => {
                members.rows.iter().copied().filter(|&row| column[row as usize] == code).collect()
            }
        }
    }

    /// Notes that a row changed groups. Both must be tidied before the write ends.
    pub fn transfer(&mut self, row: u32, from: u32, to: u32) {
        self.members.resize_with(self.names.keys().len(), Members::default);
        if let Some(members) = self.members.get_mut(from as usize) {
            members.departed += 1;
        }
        if let Some(members) = self.members.get_mut(to as usize) {
            members.out_of_order |= members.rows.last().is_some_and(|&last| last >= row);
            members.rows.push(row);
        }
    }

    pub fn tidy(&mut self, code: u32, column: &[u32]) {
        let Some(members) = self.members.get_mut(code as usize) else { return };
        if members.out_of_order || members.departed as usize > members.rows.len() / 2 {
            members.rows.retain(|&row| column[row as usize] == code);
            members.rows.sort();
            members.rows.dedup();
            (members.departed, members.out_of_order) = (0, false);
        }
    }
}
