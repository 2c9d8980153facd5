//! Drawers on their way into the index or out of it.

use super::columns::{Columns, NO_LABEL, Row};
use super::key_set::KeySet;
use crate::error::{Error, Result, first_error};
use crate::formulas::decay::{ACCESS_COUNT, IMPORTANCE};
use crate::input::time::{Instants, NO_TIME};
use crate::input::{Cell, Column, Element, Key, Keys, NOT_TEXT, Rows, blocks};
use crate::memory;
use crate::scan::{copy_instants, copy_numbers};
use crate::table::{Domains, Fields, PINNED};

const MISSING: &str = "is missing; give an integer or text";
const MIXED: &str = "is of another kind than those before it; give all integers or all text";

/// Drawers with checked values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    pub ids: Keys,
    pub columns: Columns,
    /// The names that the columns' codes stand for.
    pub domains: Keys,
    pub groups: Keys,
    /// Whether the caller said that these drawers have no groups.
    pub is_meant_ungrouped: bool,
}

impl Batch {
    /// A checked copy of a table, and the rows that were left out of it for lacking their id,
    /// importance or creation time.
    pub fn read(
        fields: &Fields,
        ids: &Column,
        groups: Option<&Column>,
    ) -> Result<(Self, Vec<usize>)> {
        let len = fields.len;
        let domains =
            if let Some(Domains::Named(column)) = &fields.domain { Some(column) } else { None };
        let columns = copy_columns(fields).or_else(|error| fields.check().and(Err(error)));
        let domains = domains.map(|column| read_labels("domain", column, len)).transpose();
        let groups = groups.map(|column| read_labels("group", column, len)).transpose();
        let mut left_out = columns.as_ref().map_or(Ok(Vec::new()), |read| read.incomplete(len))?;
        let mut read = read_ids("id", ids, len, &left_out);
        if read.is_err() {
            // Only a table with a fault pays for the search for null ids.
            left_out.extend(ids.null_rows(len)?);
            left_out.sort_unstable();
            left_out.dedup();
            read = read_ids("id", ids, len, &left_out);
        }
        first_error([failure(&columns), failure(&domains), failure(&groups), failure(&read)])?;
        let ((domains, domain), (groups, group)) = (domains?.unzip(), groups?.unzip());
        let mut batch = Self {
            ids: read?,
            columns: Columns { domain, group, ..columns? },
            domains: domains.unwrap_or_default(),
            groups: groups.unwrap_or_default(),
            is_meant_ungrouped: false,
        };
        if !left_out.is_empty() {
            let mut kept = memory::with_capacity(len)?;
            kept.extend(
                (0..len as u32).filter(|&row| left_out.binary_search(&(row as usize)).is_err()),
            );
            batch.columns = batch.columns.select(&kept)?;
            // Only a row that is stored may fix the kind of a key.
            if batch.first_grouped().is_none() {
                batch.groups = Keys::Unset;
            }
        }
        Ok((batch, left_out))
    }

    /// The same drawers in another order.
    pub fn reordered(self, rows: &[u32]) -> Result<Self> {
        let ids = self.ids.try_select(rows.iter().map(|&row| row as usize))?;
        Ok(Self { ids, columns: self.columns.select(rows)?, ..self })
    }

    pub fn check_distinct(&self) -> Result<()> {
        let repeat = KeySet::first_repeat(&self.ids)?;
        repeat.map_or(Ok(()), |at| Err(super::refusals::id_twice(&self.ids, at)))
    }

    pub fn group(&self, row: usize) -> Option<Key<'_>> {
        let code = self.columns.group.as_ref()?[row];
        (code != NO_LABEL).then(|| self.groups.get(code as usize))
    }

    pub fn domain(&self, row: usize) -> Option<Key<'_>> {
        let code = self.columns.domain.as_ref()?[row];
        (code != NO_LABEL).then(|| self.domains.get(code as usize))
    }

    /// Appends the next batch of a stream.
    pub fn append(&mut self, mut more: Self) -> Result<()> {
        if more.ids.iter().next().is_some_and(|id| !self.ids.accepts(id)) {
            return Err(Error::input("id", Some(0), format!("({}) {MIXED}", more.ids.get(0))));
        }
        if more.groups.iter().next().is_some_and(|group| !self.groups.accepts(group)) {
            return Err(Error::input(
                "group",
                more.first_grouped(),
                format!("({}) {MIXED}", more.groups.get(0)),
            ));
        }
        let len = self.ids.len();
        let added = more.ids.len();
        more.ids.iter().try_for_each(|id| self.ids.try_push(id))?;
        // A name may then be listed twice, which the index sorts out as it adopts them.
        for (ours, theirs, codes) in [
            (&mut self.domains, &more.domains, &mut more.columns.domain),
            (&mut self.groups, &more.groups, &mut more.columns.group),
        ] {
            codes
                .iter_mut()
                .flatten()
                .filter(|code| **code != NO_LABEL)
                .for_each(|code| *code += ours.len() as u32);
            theirs.iter().try_for_each(|name| ours.try_push(name))?;
        }
        self.columns.append(len, more.columns, added)
    }

    /// Puts every drawer in one group, which must be the group of those that have one.
    pub fn assign_group(&mut self, group: Key) -> Result<()> {
        for row in 0..self.ids.len() {
            if let Some(other) = self.group(row).filter(|&other| other != group) {
                let advice = "leave the field out, or write to that group through the store";
                let problem = format!("({other}) is not this view's own, {group}; {advice}");
                return Err(Error::input("group", Some(row), problem));
            }
        }
        self.columns.group = Some(memory::zeroed(self.ids.len())?);
        self.groups = if self.ids.is_empty() { Keys::Unset } else { Keys::one(group) };
        Ok(())
    }

    pub fn first_grouped(&self) -> Option<usize> {
        self.columns.group.iter().flatten().position(|&code| code != NO_LABEL)
    }
}

impl Columns {
    /// Whether a drawer lacks what it could not be scored without.
    pub(super) fn has_missing(&self) -> bool {
        self.created_at.as_ref().is_some_and(|times| times.contains(&NO_TIME))
            || self.importance.iter().flatten().fold(false, |any, value| any | value.is_nan())
    }

    /// The rows of such drawers.
    fn incomplete(&self, len: usize) -> Result<Vec<usize>> {
        let mut rows = Vec::new();
        if self.has_missing() {
            for row in 0..len {
                let Row { importance, created_at, .. } = self.get(row);
                if importance.is_nan() || self.created_at.is_some() && created_at == NO_TIME {
                    memory::push(&mut rows, row)?;
                }
            }
        }
        Ok(rows)
    }
}

fn failure<T>(outcome: &Result<T>) -> Result<()> {
    outcome.as_ref().map(drop).map_err(Error::clone)
}

fn copy_columns(fields: &Fields) -> Result<Columns> {
    let len = fields.len;
    let times =
        |column: &Option<Instants>| column.as_ref().map(|at| copy_instants(at, len)).transpose();
    // `as` makes 0 of a missing count or flag, and saturates a huge count.
    macro_rules! numbers {
        ($column:expr, $input:expr, $type:ty) => {
            $column
                .as_ref()
                .map(|column| copy_numbers($input, column, len, |value| value as $type))
                .transpose()?
        };
    }
    Ok(Columns {
        importance: numbers!(fields.importance, IMPORTANCE, f32),
        created_at: times(&fields.created_at)?,
        last_accessed_at: times(&fields.last_accessed_at)?,
        access_count: numbers!(fields.access_count, ACCESS_COUNT, u32),
        pinned: numbers!(fields.pinned, PINNED, u8),
        expires_at: times(&fields.expires_at)?,
        ..Columns::default()
    })
}

fn is_text_only(name: &str) -> bool {
    matches!(name, "domain" | "fact_key" | "episode")
}

/// The fault is the type's, and not any one row's.
fn refuse_narrow_floats(name: &'static str, column: &Column, len: usize) -> Result<()> {
    let narrow =
        column.element() == Some(Element::Float) && !column.holds_doubles() && !is_text_only(name);
    match narrow && column.null_rows(len)?.len() < len {
        true => Err(Error::input(
            name,
            None,
            "is float32 or float16, which rounds large keys; give integers or text",
        )),
        false => Ok(()),
    }
}

/// A column of ids, less the sorted rows of `skip`.
pub fn read_ids(name: &'static str, column: &Column, len: usize, skip: &[usize]) -> Result<Keys> {
    if let (Column::I64(ids), []) = (column, skip)
        && len > 0
    {
        return Ok(Keys::Ints(memory::copy(ids)?));
    }
    refuse_narrow_floats(name, column, len)?;
    let mut keys = Keys::Unset;
    let scratch = &mut Vec::new();
    if let Column::Cells(cells @ [Cell::Int(_), ..]) = column
        && skip.is_empty()
    {
        let mut ids = memory::with_capacity(len)?;
        ids.extend(
            cells.iter().map_while(|cell| if let Cell::Int(id) = cell { Some(*id) } else { None }),
        );
        if ids.len() == len {
            return Ok(Keys::Ints(ids));
        }
    }
    for row in 0..len {
        let cell = column.cell(row, scratch);
        let invalid = |problem| cell.invalid(name, Some(row), problem);
        match Key::of(cell, !skip.is_empty()).map_err(invalid)? {
            _ if skip.binary_search(&row).is_ok() => {}
            None => return Err(invalid(MISSING)),
            Some(key) if keys.accepts(key) => keys.try_push(key)?,
            Some(_) => return Err(invalid(MIXED)),
        }
    }
    Ok(keys)
}

/// Keys that were given one by one, as to a filter. None may be null.
pub fn read_keys(name: &'static str, cells: &[Cell]) -> Result<Keys> {
    let mut keys = Keys::Unset;
    for &cell in cells {
        let key = label(name, cell, name == "group").and_then(|key| key.ok_or(MISSING));
        let key = key.and_then(|key| if keys.accepts(key) { Ok(key) } else { Err(MIXED) });
        keys.try_push(key.map_err(|problem| cell.invalid(name, None, problem))?)?;
    }
    Ok(keys)
}

#[inline]
fn label<'a>(name: &str, cell: Cell<'a>, had_nulls: bool) -> Result<Option<Key<'a>>, &'static str> {
    match cell {
        _ if is_text_only(name) && !matches!(cell, Cell::Text(_)) && !cell.is_null() => {
            Err(NOT_TEXT)
        }
        _ => Key::of(cell, had_nulls),
    }
}

/// The distinct names of a column, and each row's code among them.
pub fn read_labels(name: &'static str, column: &Column, len: usize) -> Result<(Keys, Vec<u32>)> {
    const INVALID: u32 = NO_LABEL - 1;
    refuse_narrow_floats(name, column, len)?;
    let mut names = KeySet::default();
    let mut codes = memory::zeroed(len)?;
    let mut fault = None;
    for run in blocks(0..len) {
        names.reserve(run.len())?;
        let codes = &mut codes[run.clone()];
        column.map_cells(&Rows::Run(run.clone()), codes, &mut |cell| {
            let problem = match label(name, cell, true) {
                Ok(None) => return NO_LABEL,
                Ok(Some(key)) if names.keys().accepts(key) => return names.intern(key),
                Ok(Some(_)) => MIXED,
                Err(problem) => problem,
            };
            fault.get_or_insert_with(|| cell.invalid(name, Some(0), problem));
            INVALID
        });
        if let Some(error) = fault {
            return Err(error.renumbered(|_| {
                codes.iter().position(|&code| code == INVALID).map(|slot| run.start + slot)
            }));
        }
    }
    Ok((names.into_keys(), codes))
}

/// Makes a batch of drawers that have been checked, one at a time.
#[derive(Default)]
pub struct BatchBuilder {
    ids: Keys,
    columns: Columns,
    domains: KeySet,
    groups: KeySet,
}

impl BatchBuilder {
    /// Ids must be of one kind, and so must groups. The codes in `values` are ignored.
    #[inline]
    pub fn push(
        &mut self,
        id: Key,
        values: Row,
        domain: Option<Key>,
        group: Option<Key>,
    ) -> Result<()> {
        let code = |names: &mut KeySet, name: Option<Key>| match name {
            Some(name) if !names.keys().accepts(name) => {
                Err(Error::damaged("it mixes kinds of groups"))
            }
            Some(name) => names.reserve(1).map(|()| names.intern(name)),
            None => Ok(NO_LABEL),
        };
        let domain = code(&mut self.domains, domain)?;
        let group = code(&mut self.groups, group)?;
        if !self.ids.accepts(id) {
            return Err(Error::damaged("it mixes kinds of ids"));
        }
        self.columns.push(self.ids.len(), Row { domain, group, ..values })?;
        self.ids.try_push(id)
    }

    pub fn finish(self) -> Batch {
        let domains = self.domains.into_keys();
        let groups = self.groups.into_keys();
        Batch { ids: self.ids, columns: self.columns, domains, groups, is_meant_ungrouped: false }
    }
}
