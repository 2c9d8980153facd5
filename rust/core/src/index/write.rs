//! Changes. Each finds all its rows first and cannot fail after that, so it is all or nothing.

use hashbrown::HashSet;

use super::columns::{self, NO_LABEL, Row};
use super::groups::Groups;
use super::store::Store;
use super::tree::Node;
use super::{Batch, Config, IfUnknown, Index, KeySet, Keys, MAX_DRAWERS, NO_ROW, Result};
use crate::input::InputError;
use crate::threads;

/// Rebuilding the tree beats mending it row by row once one row in this many changes.
const REBUILD_SHARE: usize = 16;
/// Removed rows are compacted away when they are one in this many.
const COMPACT_SHARE: usize = 8;
/// Neither is worth doing for fewer rows than this.
const FEW_ROWS: usize = 64;

impl Index {
    /// Stores new drawers. With `replace`, one whose id is there already takes over its row.
    pub fn add(&mut self, mut batch: Batch, replace: bool) -> Result<()> {
        self.check_kinds(&batch)?;
        if self.len() + batch.ids.len() > MAX_DRAWERS {
            let problem =
                format!("would take the index past {MAX_DRAWERS} drawers; use several indexes");
            return Err(InputError::new("drawers", None, problem).into());
        }
        if self.store.len == 0 {
            // An index that has been emptied keeps its kinds of keys.
            for (theirs, ours) in
                [(&mut batch.ids, &self.ids), (&mut batch.groups, &self.groups.names)]
            {
                if *theirs == Keys::Unset {
                    *theirs = ours.keys().select([]);
                }
            }
            *self = Self::from_batch(self.store.config.clone(), batch)?;
            return Ok(());
        }
        let rows = self
            .claim_rows(&batch.ids, replace)
            .inspect_err(|_| self.ids.truncate(self.store.len))?;
        adopt_labels(&mut batch, &mut self.store, &mut self.groups);
        self.write(&rows, |at, _| Some(batch.columns.get(at)));
        Ok(())
    }

    /// Changes the columns that `batch` has, for drawers that are there.
    pub fn update(&mut self, mut batch: Batch) -> Result<()> {
        self.check_kinds(&batch)?;
        let rows = self.rows_of("id", &batch.ids, IfUnknown::Raise)?;
        let mut seen = HashSet::with_capacity(rows.len());
        if let Some(at) = rows.iter().position(|row| !seen.insert(row)) {
            return Err(repeated(at, batch.ids.get(at)).into());
        }
        adopt_labels(&mut batch, &mut self.store, &mut self.groups);
        self.write(&rows, |at, old| Some(batch.columns.over(at, old)));
        Ok(())
    }

    /// Returns how many of the drawers were there.
    pub fn remove(&mut self, ids: &Keys) -> Result<usize> {
        let mut rows = self.rows_of("ids", ids, IfUnknown::Skip)?;
        rows.retain(|&row| row != NO_ROW);
        rows.sort_unstable();
        rows.dedup();
        self.write(&rows, |_, _| None);
        Ok(rows.len())
    }

    /// Counts a recall hit at `now` for each time that an id is listed.
    pub fn record_access(&mut self, ids: &Keys, now: i64, unknown: IfUnknown) -> Result<()> {
        let mut rows = self.rows_of("ids", ids, unknown)?;
        rows.retain(|&row| row != NO_ROW);
        self.write(&rows, |_, old| {
            Some(Row {
                access_count: old.access_count.saturating_add(1),
                last_accessed_at: now,
                ..old
            })
        });
        Ok(())
    }

    pub fn set_config(&mut self, config: Config) {
        self.store.set_config(config);
        self.tree = Node::build(self.live_rows(), &self.store);
    }

    fn from_batch(config: Config, mut batch: Batch) -> Result<Self> {
        let (mut store, mut groups) = (Store::new(config), Groups::default());
        groups.names = KeySet::new(batch.groups.select([])).unwrap_or_default();
        adopt_labels(&mut batch, &mut store, &mut groups);
        (store.columns, store.len) = (batch.columns, batch.ids.len());
        let look_ups = || {
            let ids = KeySet::new(batch.ids);
            groups.fill(store.columns.group.as_deref().unwrap_or_default());
            ids
        };
        let (ids, tree) =
            threads::join(store.len, look_ups, || Node::build(0..store.len as u32, &store));
        let ids = ids.map_err(|(at, id)| repeated(at, id))?;
        Ok(Self { store, ids, live: None, groups, tree })
    }

    fn check_kinds(&self, batch: &Batch) -> Result<()> {
        self.ids.keys().check_kind("id", &batch.ids, Some(0))?;
        let first_grouped = batch.columns.group.iter().flatten().position(|&code| code != NO_LABEL);
        Ok(self.groups.names.keys().check_kind("group", &batch.groups, first_grouped)?)
    }

    /// The row for each id, with new ids given the next free rows. The caller undoes a failure.
    fn claim_rows(&mut self, ids: &Keys, replace: bool) -> Result<Vec<u32>> {
        let (mut rows, mut replaced) = (Vec::with_capacity(ids.len()), HashSet::new());
        for (at, id) in ids.iter().enumerate() {
            let next_free = self.ids.keys().len();
            let row = self.ids.intern(id);
            let was_stored = (row as usize) < self.store.len;
            if was_stored && !replace {
                let problem =
                    format!("({id}) is already in the index; pass replace=True, or use update");
                return Err(InputError::new("id", Some(at), problem).into());
            }
            let first_mention =
                if was_stored { replaced.insert(row) } else { row as usize == next_free };
            if !first_mention {
                return Err(repeated(at, id).into());
            }
            rows.push(row);
        }
        Ok(rows)
    }

    /// The one way that rows change. `change` gets a place in `rows` and that row's values, and
    /// gives its new values, or `None` to remove it. A row one past the last is appended.
    fn write(&mut self, rows: &[u32], change: impl Fn(usize, Row) -> Option<Row>) {
        let rebuild = rows.len() > self.len() / REBUILD_SHARE + FEW_ROWS;
        let mut regrouped = Vec::new();
        for (at, &row) in rows.iter().enumerate() {
            let store = &mut self.store;
            let old = ((row as usize) < store.len).then(|| store.columns.get(row as usize));
            let new = change(at, old.unwrap_or(Row::ABSENT));
            let [before, after] = [old, new].map(|values| {
                values.filter(|_| !rebuild).map(|values| store.corner_of(row, &values))
            });
            let [from, to] =
                [old, new].map(|values| values.map_or(NO_LABEL, |values| values.group));

            if let Some(corner) = before.filter(|_| before != after) {
                self.tree.remove(corner, store);
            }
            match (new, old) {
                (Some(values), _) => store.columns.set(row as usize, store.len, values),
                (None, old) => {
                    let ungrouped = Row { group: NO_LABEL, ..old.unwrap_or(Row::ABSENT) };
                    store.columns.set(row as usize, store.len, ungrouped);
                    self.ids.forget(row);
                }
            }
            columns::set(&mut self.live, row as usize, store.len, new.is_some().into(), 1);
            store.len = store.len.max(row as usize + 1);
            if let Some(corner) = after.filter(|_| before != after) {
                self.tree.insert(corner, store);
            }
            if from != to {
                self.groups.transfer(row, from, to);
                regrouped.extend([from, to]);
            }
        }
        for code in regrouped {
            self.groups.tidy(code, self.store.columns.group.as_deref().unwrap_or_default());
        }
        if self.is_wasteful() {
            let compacted = self
                .snapshot(None)
                .and_then(|batch| Self::from_batch(self.store.config.clone(), batch));
            *self = compacted.expect("the index's own ids are distinct");
        } else if rebuild {
            self.tree = Node::build(self.live_rows(), &self.store);
        }
    }

    /// Whether removed rows, or names that no row has any more, take too much room.
    fn is_wasteful(&self) -> bool {
        let names = self.store.domains.count().max(self.groups.names.count());
        self.store.len - self.len() > self.store.len / COMPACT_SHARE + FEW_ROWS
            || names > 2 * self.len() + FEW_ROWS
    }
}

/// Turns a batch's codes for domains and groups into the index's own.
fn adopt_labels(batch: &mut Batch, store: &mut Store, groups: &mut Groups) {
    let adopt = |codes: &mut Option<Vec<u32>>, theirs: &Keys, ours: &mut KeySet| {
        let renumbered: Vec<_> = theirs.iter().map(|name| ours.intern(name)).collect();
        for code in codes.iter_mut().flatten() {
            *code = renumbered.get(*code as usize).copied().unwrap_or(NO_LABEL);
        }
    };
    adopt(&mut batch.columns.domain, &batch.domains, &mut store.domains);
    adopt(&mut batch.columns.group, &batch.groups, &mut groups.names);
    store.look_up_half_lives();
}

fn repeated(at: usize, id: impl std::fmt::Display) -> InputError {
    InputError::new("id", Some(at), format!("({id}) is in this batch twice; keep one of its rows"))
}
