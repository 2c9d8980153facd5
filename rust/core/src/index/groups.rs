//! The rows of each group, so that a group's query costs what the group's size does.

use std::borrow::Cow;

use super::columns::NO_LABEL;
use super::deal::deal;
use super::keys::{Key, KeySet};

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
        let grouped = (0..).zip(column).filter(|&(_, &code)| code != NO_LABEL);
        let (rows, ends) = deal(grouped.map(|(row, &code)| (code as usize, row)));
        let starts = std::iter::once(&0).chain(&ends);
        let members =
            |(&start, &end)| Members { rows: rows[start..end].to_vec(), ..Members::default() };
        self.members = starts.zip(&ends).map(members).collect();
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
