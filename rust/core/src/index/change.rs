//! Changes. Each is checked, and given room, before anything is written, so it is all or nothing.

use super::columns::{self, Columns, Row};
use super::key_set::{self, KeySet};
use super::{Batch, Config, Drawers, IfUnknown, MAX_DRAWERS, NO_ROW};
use crate::error::{Error, Result, first_error};
use crate::input::Keys;
use crate::memory;
use crate::table::accessed;

pub enum Change {
    /// Stores drawers whose ids are new.
    Add(Batch),
    /// The same, except that a drawer whose id is there already takes over its row.
    Replace(Batch),
    /// Changes the columns that the batch has, for drawers that are there.
    Update(Batch),
    Remove(Keys),
    /// Counts a recall hit for each time that an id is listed.
    Access {
        ids: Keys,
        at: i64,
        unknown: IfUnknown,
    },
    Configure(Config),
}

/// The larger columns and hash tables that a change needs.
#[derive(Default)]
pub(super) struct Room {
    columns: Columns,
    live: Option<Vec<u8>>,
    ids: key_set::Room,
    groups: key_set::Room,
    domains: key_set::Room,
}

impl Change {
    /// How many ids it lists.
    pub fn size(&self) -> usize {
        match self {
            Self::Add(batch) | Self::Replace(batch) | Self::Update(batch) => batch.ids.len(),
            Self::Remove(ids) | Self::Access { ids, .. } => ids.len(),
            Self::Configure(_) => 0,
        }
    }

    pub(super) fn batch(&self) -> Option<&Batch> {
        match self {
            Self::Add(batch) | Self::Replace(batch) | Self::Update(batch) => Some(batch),
            _ => None,
        }
    }
}

impl Drawers {
    /// Checks a change, and returns the rows that it writes. New ids get the next free rows.
    pub fn plan(&self, change: &Change) -> Result<Vec<u32>> {
        let mut rows = match change {
            Change::Add(batch) | Change::Replace(batch) => {
                self.check_addition(batch)?;
                let mut rows = self.rows_of("id", &batch.ids, IfUnknown::Skip)?;
                let stored = rows
                    .iter()
                    .position(|&row| row != NO_ROW)
                    .filter(|_| matches!(change, Change::Add(_)));
                let already_there = stored.map_or(Ok(()), |at| {
                    let problem = "is already in the index; pass replace=True, or use update";
                    Err(Error::input("id", Some(at), format!("({}) {problem}", batch.ids.get(at))))
                });
                first_error([
                    already_there,
                    distinct(&batch.ids, KeySet::first_repeat(&batch.ids)?),
                ])?;
                let new = rows.iter_mut().filter(|row| **row == NO_ROW);
                new.zip(self.rows as u32..).for_each(|(row, next)| *row = next);
                rows
            }
            Change::Update(batch) => {
                self.check_kinds(batch)?;
                let rows = self.rows_of("id", &batch.ids, IfUnknown::Raise)?;
                distinct(&batch.ids, KeySet::first_repeat(&batch.ids)?).map(|()| rows)?
            }
            Change::Remove(ids) => {
                let mut rows = self.rows_of("ids", ids, IfUnknown::Skip)?;
                rows.sort_unstable();
                rows.dedup();
                rows
            }
            Change::Access { ids, unknown, .. } => self.rows_of("ids", ids, *unknown)?,
            Change::Configure(_) => Vec::new(),
        };
        rows.retain(|&row| row != NO_ROW);
        Ok(rows)
    }

    pub fn check_addition(&self, batch: &Batch) -> Result<()> {
        if self.len() + batch.ids.len() > MAX_DRAWERS {
            let problem =
                format!("would take the index past {MAX_DRAWERS} drawers; use several indexes");
            return Err(Error::input("drawers", None, problem));
        }
        if !batch.ids.is_empty() && batch.columns.created_at.is_none() {
            return Err(Error::input("created_at", None, "is required"));
        }
        self.check_kinds(batch)
    }

    fn check_kinds(&self, batch: &Batch) -> Result<()> {
        self.ids.keys().check_kind("id", &batch.ids, Some(0))?;
        self.groups.keys().check_kind("group", &batch.groups, batch.first_grouped())
    }

    /// Whatever must grow or be filled for the first time. This is the slow part of a small write,
    /// and it only reads.
    pub fn room_for(&self, change: &Change, rows: &[u32]) -> Result<Room> {
        let new = rows.iter().filter(|&&row| row as usize >= self.rows).count();
        let removes = matches!(change, Change::Remove(_)) && !rows.is_empty();
        let mut room = Room {
            live: columns::with_room(&self.live, self.rows, new, removes, 1)?,
            ..Room::default()
        };
        if let Some(batch) = change.batch() {
            let names = |ours: &KeySet, theirs| ours.room_for(theirs, 0..ours.count() as u32);
            room.columns = self.columns.room_for(self.rows, new, &batch.columns)?;
            room.groups = names(&self.groups, &batch.groups)?;
            room.domains = names(&self.domains, &batch.domains)?;
            if new > 0 {
                room.ids = self.ids.room_for(&batch.ids, self.live_rows())?;
            }
        } else if let Change::Access { at, .. } = *change
            && !rows.is_empty()
            && (self.columns.access_count.is_none() || self.columns.last_accessed_at.is_none())
        {
            let written = Columns {
                access_count: Some(vec![1]),
                last_accessed_at: Some(vec![at]),
                ..Columns::default()
            };
            room.columns = self.columns.room_for(self.rows, 0, &written)?;
        }
        // For the trees' nodes.
        memory::ensure(256 * rows.len())?;
        Ok(room)
    }

    /// Makes a change that was planned, to rows that are in no tree. What `room` replaces is left in it.
    pub fn apply(&mut self, change: Change, rows: &[u32], room: &mut Room) {
        self.columns.move_into(&mut room.columns);
        columns::swap_in(&mut self.live, &mut room.live);
        self.ids.move_into(&mut room.ids);
        self.groups.move_into(&mut room.groups);
        self.domains.move_into(&mut room.domains);
        match change {
            Change::Add(mut batch) | Change::Replace(mut batch) => {
                self.adopt_labels(&mut batch);
                self.ids.adopt_kind(&batch.ids);
                let new = batch.ids.iter().zip(rows).filter(|&(_, &row)| row as usize >= self.rows);
                new.for_each(|(id, _)| _ = self.ids.intern(id));
                self.write(rows, |at, _| Some(batch.columns.get(at)));
            }
            Change::Update(mut batch) => {
                self.adopt_labels(&mut batch);
                self.write(rows, |at, old| Some(batch.columns.over(at, old)));
            }
            Change::Remove(_) => self.write(rows, |_, _| None),
            Change::Access { at, .. } => self.write(rows, |_, old| {
                let last_accessed_at = accessed(old.last_accessed_at, at);
                Some(Row {
                    access_count: old.access_count.saturating_add(1),
                    last_accessed_at,
                    ..old
                })
            }),
            Change::Configure(config) => self.set_config(config),
        }
    }

    /// The one way that rows change. `change` gets a place in `rows` and that row's values, and
    /// gives its new values, or `None` to remove it. A row one past the last is appended.
    fn write(&mut self, rows: &[u32], change: impl Fn(usize, Row) -> Option<Row>) {
        for (at, &row) in rows.iter().enumerate() {
            let place = row as usize;
            let new =
                change(at, if place < self.rows { self.columns.get(place) } else { Row::ABSENT });
            match new {
                Some(values) => self.columns.set(place, self.rows, values),
                None => self.ids.forget(row),
            }
            columns::set(&mut self.live, place, self.rows, new.is_some().into(), 1);
            self.rows = self.rows.max(place + 1);
        }
    }
}

pub(super) fn distinct(ids: &Keys, first_repeat: Option<usize>) -> Result<()> {
    first_repeat.map_or(Ok(()), |at| {
        let problem = format!("({}) is in this batch twice; keep one of its rows", ids.get(at));
        Err(Error::input("id", Some(at), problem))
    })
}
