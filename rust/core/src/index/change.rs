//! Changes. Each is checked, and its memory reserved, before anything is written, so it is all or
//! nothing.

use super::columns::{self, Columns, NO_LABEL, Row};
use super::key_set::{self, KeySet};
use super::refusals::Overwrite;
use super::{Batch, Config, Drawers, IfUnknown, MAX_DRAWERS, NO_ROW, filter, refusals};
use crate::error::{Error, Result, first_error};
use crate::input::Keys;
use crate::memory;

/// Where a change has `within`, an id outside those groups counts as unknown.
pub enum Change {
    Add {
        batch: Batch,
        /// Whether a drawer whose id is there already takes over its row.
        replace: bool,
    },
    /// Changes the columns that the batch has, for drawers that are there.
    Update {
        batch: Batch,
        within: Option<Keys>,
        /// Whether a drawer may move to another group, which must also be `within`.
        may_move: bool,
    },
    Remove {
        ids: Keys,
        within: Option<Keys>,
    },
    /// Counts a recall hit for each time that an id is listed.
    Access {
        ids: Keys,
        within: Option<Keys>,
        at: i64,
        unknown: IfUnknown,
    },
    Configure(Config),
}

/// The larger columns and hash tables that a change needs.
#[derive(Default)]
pub(super) struct Reserved {
    columns: Columns,
    live: Option<Vec<u8>>,
    ids: key_set::Reserved,
    groups: key_set::Reserved,
    domains: key_set::Reserved,
}

impl Change {
    /// How many ids it lists.
    pub fn size(&self) -> usize {
        match self {
            Self::Add { batch, .. } | Self::Update { batch, .. } => batch.ids.len(),
            Self::Remove { ids, .. } | Self::Access { ids, .. } => ids.len(),
            Self::Configure(_) => 0,
        }
    }

    fn batch(&self) -> Option<&Batch> {
        match self {
            Self::Add { batch, .. } | Self::Update { batch, .. } => Some(batch),
            _ => None,
        }
    }
}

impl Drawers {
    /// Checks a change, and returns the rows that it writes. New ids get the next free rows.
    pub fn plan(&self, change: &Change) -> Result<Vec<u32>> {
        let mut rows = match change {
            Change::Add { batch, replace } => {
                self.check_addition(batch)?;
                let mut rows = self.rows_of("id", &batch.ids, None, IfUnknown::Skip)?;
                let taken = rows.iter().position(|&row| row != NO_ROW).filter(|_| !replace);
                let all_new = taken.map_or(Ok(()), |at| Err(refusals::id_in_use(&batch.ids, at)));
                first_error([all_new, batch.check_distinct()])?;
                let new = rows.iter_mut().filter(|row| **row == NO_ROW);
                new.zip(self.rows as u32..).for_each(|(row, next)| *row = next);
                rows
            }
            Change::Update { batch, within, .. } => {
                self.check_kinds(batch)?;
                let rows = self.rows_of("id", &batch.ids, within.as_ref(), IfUnknown::Raise)?;
                batch.check_distinct()?;
                rows
            }
            Change::Remove { ids, within } => {
                let mut rows = self.rows_of("ids", ids, within.as_ref(), IfUnknown::Skip)?;
                rows.sort_unstable();
                rows.dedup();
                rows
            }
            Change::Access { ids, within, unknown, .. } => {
                self.rows_of("ids", ids, within.as_ref(), *unknown)?
            }
            Change::Configure(_) => Vec::new(),
        };
        rows.retain(|&row| row != NO_ROW);
        Ok(rows)
    }

    /// Each id's row, or [`NO_ROW`] if it is unknown or not `within` these groups.
    pub fn rows_of(
        &self,
        name: &'static str,
        ids: &Keys,
        within: Option<&Keys>,
        unknown: IfUnknown,
    ) -> Result<Vec<u32>> {
        self.ids.keys().check_kind(name, ids, (ids.len() > 1).then_some(0))?;
        let mut rows = memory::with_capacity(ids.len())?;
        self.ids.find_all(ids, NO_ROW, &mut rows);
        if let Some(groups) = within {
            let codes = filter::codes("group", groups, &self.groups)?;
            for row in rows.iter_mut().filter(|row| **row != NO_ROW) {
                if codes.binary_search(&self.group_of(*row)).is_err() {
                    *row = NO_ROW;
                }
            }
        }
        match rows.iter().position(|&row| row == NO_ROW) {
            Some(at) if unknown == IfUnknown::Raise => Err(ids.get(at).unknown()),
            _ => Ok(rows),
        }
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

    /// Refuses a change that would take a drawer from its group unasked.
    pub fn check_groups_are_kept(&self, change: &Change) -> Result<()> {
        let (batch, within, write) = match change {
            Change::Add { batch, replace: true } => (batch, None, Overwrite::Replace),
            Change::Update { batch, within, may_move } if batch.columns.group.is_some() => {
                (batch, within.as_ref(), Overwrite::update(*may_move, within.as_ref())?)
            }
            _ => return Ok(()),
        };
        if self.rows == 0 || self.columns.group.is_none() && batch.columns.group.is_none() {
            return Ok(());
        }
        self.check_kinds(batch)?;
        let rows = self.rows_of("id", &batch.ids, within, IfUnknown::Skip)?;
        for (at, &row) in rows.iter().enumerate().filter(|&(_, &row)| row != NO_ROW) {
            let code = self.group_of(row);
            let old = (code != NO_LABEL).then(|| self.groups.keys().get(code as usize));
            refusals::check_group_is_kept(batch, at, old, &write)?;
        }
        Ok(())
    }

    /// Whatever must grow or be filled for the first time. This is the slow part of a small write,
    /// and it only reads.
    pub fn reserve_for(&self, change: &Change, rows: &[u32]) -> Result<Reserved> {
        let new = rows.iter().filter(|&&row| row as usize >= self.rows).count();
        let removes = matches!(change, Change::Remove { .. }) && !rows.is_empty();
        let mut reserved = Reserved {
            live: columns::enlarged(&self.live, self.rows, new, removes, 1)?,
            ..Reserved::default()
        };
        if let Some(batch) = change.batch() {
            let names = |ours: &KeySet, theirs| ours.reserve_for(theirs, 0..ours.count() as u32);
            reserved.columns = self.columns.enlarged(self.rows, new, &batch.columns)?;
            reserved.groups = names(&self.groups, &batch.groups)?;
            reserved.domains = names(&self.domains, &batch.domains)?;
            if new > 0 {
                reserved.ids = self.ids.reserve_for(&batch.ids, self.live_rows())?;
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
            reserved.columns = self.columns.enlarged(self.rows, 0, &written)?;
        }
        Ok(reserved)
    }

    /// Makes a change that was planned, to rows that are in no tree. What `reserved` replaces is left
    /// in it, so that the caller can free that with no lock held.
    pub fn apply(&mut self, change: Change, rows: &[u32], reserved: &mut Reserved) {
        self.columns.swap_in(&mut reserved.columns);
        columns::swap_in(&mut self.live, &mut reserved.live);
        self.ids.swap_in(&mut reserved.ids);
        self.groups.swap_in(&mut reserved.groups);
        self.domains.swap_in(&mut reserved.domains);
        match change {
            Change::Add { mut batch, .. } => {
                self.adopt_labels(&mut batch);
                self.ids.adopt_kind(&batch.ids);
                for (id, &row) in batch.ids.iter().zip(rows) {
                    if row as usize >= self.rows {
                        self.ids.intern(id);
                    }
                }
                self.write(rows, |at, _| Some(batch.columns.get(at)));
            }
            Change::Update { mut batch, .. } => {
                self.adopt_labels(&mut batch);
                self.write(rows, |at, old| Some(batch.columns.over(at, old)));
            }
            Change::Remove { .. } => self.write(rows, |_, _| None),
            Change::Access { at, .. } => self.write(rows, |_, old| Some(old.accessed(at))),
            Change::Configure(config) => self.set_config(config),
        }
    }

    /// Plans and makes a change, where there are no trees to keep in step. Returns its rows.
    pub fn change(&mut self, change: Change) -> Result<Vec<u32>> {
        let rows = self.plan(&change)?;
        let mut reserved = self.reserve_for(&change, &rows)?;
        self.apply(change, &rows, &mut reserved);
        Ok(rows)
    }

    /// The one way that rows change. `change` gets a place in `rows` and that row's values, and
    /// gives its new values, or `None` to remove it. A row one past the last is appended.
    fn write(&mut self, rows: &[u32], change: impl Fn(usize, Row) -> Option<Row>) {
        for (at, &row) in rows.iter().enumerate() {
            let place = row as usize;
            debug_assert!(place <= self.rows, "new rows are numbered in order");
            let old = if place < self.rows { self.columns.get(place) } else { Row::ABSENT };
            let new = change(at, old);
            match new {
                Some(values) => self.columns.set(place, self.rows, values),
                None => self.ids.forget(row),
            }
            columns::set(&mut self.live, place, self.rows, new.is_some().into(), 1);
            self.rows = self.rows.max(place + 1);
        }
    }
}
