//! The calls that write drawers, and what they refuse. Each is all or nothing, so a fault may be found
//! half way.

use dwindle_core::{Error as CoreError, IfUnknown, Key, Keys, first_error, memory, refusals};
use rusqlite::ErrorCode;

use super::name::{Name, key_text};
use super::tables::{DRAWERS, Drawer, Group, TEXT_PART, UNGROUPED, VECTOR_PART, read_texts};
use super::whole::{Whole, text_at};
use super::writer::{Parts, Writer};
use crate::error::{Error, Result};
use crate::rows;

impl Writer<'_> {
    pub fn add(&mut self, drawers: &Whole, replace: bool) -> Result<usize> {
        let batch = &drawers.scoring;
        self.admit(drawers)?;
        let has_groups = Group::last_id(self.connection)? > UNGROUPED;
        refusals::check_all_are_grouped(batch, || has_groups)?;
        let group_ids = self.group_ids(&batch.groups)?;
        let group_of = |row: usize| {
            let code = batch.columns.group.as_ref().map(|codes| codes[row] as usize);
            code.and_then(|code| group_ids.get(code).copied()).unwrap_or(UNGROUPED)
        };
        let drawer = |row: usize, number: i64| Drawer {
            group_id: group_of(row),
            number,
            id: Name::of(batch.ids.get(row)),
            scoring: batch.columns.get(row),
            domain: batch.domain(row).map(key_text),
            fact_key: text_at(&drawers.fact_key, row).map(Into::into),
            parts: Parts::at(drawers, row).bits(),
        };

        // Each new drawer's group, number and row.
        let mut new = memory::with_capacity(drawers.len())?;
        if replace {
            batch.check_distinct()?;
        }
        for row in 0..drawers.len() {
            self.stop.check_for(row)?;
            let old =
                if replace { Drawer::with_id(self.connection, batch.ids.get(row))? } else { None };
            if let Some(old) = old {
                self.check_group_is_kept(drawers, row, &old, false)?;
                self.overwrite(
                    &old,
                    &drawer(row, old.number),
                    Parts::at(drawers, row),
                    TEXT_PART | VECTOR_PART,
                )?;
            } else {
                self.state.last_number += 1;
                self.insert_parts(self.state.last_number, Parts::at(drawers, row))?;
                new.push((group_of(row), self.state.last_number, row));
            }
        }

        // In the table's own order, so that each page is written once.
        new.sort_unstable();
        let mut insert = self.connection.prepare_cached(DRAWERS.insert)?;
        for (done, &(group_id, number, row)) in new.iter().enumerate() {
            self.stop.check_for(done)?;
            let drawer = drawer(row, number);
            match rows::write(&mut insert, &drawer.values()) {
                Err(error) if error.has_code(ErrorCode::ConstraintViolation) => {
                    self.refuse_id(drawers)?;
                    return Err(error);
                }
                outcome => outcome?,
            }
            self.note(group_id, number, drawer.parts, 1)?;
        }
        Ok(drawers.len())
    }

    /// Finds the first id that is taken, or that the batch has twice.
    fn refuse_id(&self, drawers: &Whole) -> Result<()> {
        let (ids, mut all_new) = (&drawers.scoring.ids, Ok(()));
        for (row, id) in ids.iter().enumerate() {
            self.stop.check_for(row)?;
            if Drawer::with_id(self.connection, id)?
                .is_some_and(|old| old.number <= self.before.last_number)
            {
                all_new = Err(refusals::id_in_use(ids, row));
                break;
            }
        }
        Ok(first_error([all_new, drawers.scoring.check_distinct()])?)
    }

    pub fn update(&mut self, drawers: &Whole, within: Option<&Keys>) -> Result<usize> {
        let batch = &drawers.scoring;
        let within = self.within(within)?;
        self.admit(drawers)?;
        batch.check_distinct()?;
        let group_ids = self.group_ids(&batch.groups)?;
        for (row, id) in batch.ids.iter().enumerate() {
            self.stop.check_for(row)?;
            let old = self.find(id, within.as_deref())?.ok_or_else(|| id.unknown())?;
            let mut new = Drawer { scoring: batch.columns.over(row, old.scoring), ..old.clone() };
            if let Some(codes) = &batch.columns.group {
                self.check_group_is_kept(drawers, row, &old, true)?;
                new.group_id = group_ids.get(codes[row] as usize).copied().unwrap_or(UNGROUPED);
            }
            if batch.columns.domain.is_some() {
                new.domain = batch.domain(row).map(key_text);
            }
            if drawers.fact_key.is_some() {
                new.fact_key = text_at(&drawers.fact_key, row).map(Into::into);
            }

            let (mut parts, mut rewritten) = (Parts::at(drawers, row), 0);
            let mut kept = [None, None];
            if drawers.content.is_some() || drawers.metadata.is_some() {
                rewritten |= TEXT_PART;
                if old.parts & TEXT_PART != 0 {
                    kept = read_texts(self.connection, old.number, |content, metadata| {
                        Ok([content, metadata].map(|text| text.map(str::to_owned)))
                    })?;
                }
            }
            if drawers.content.is_none() {
                parts.content = kept[0].as_deref();
            }
            if drawers.metadata.is_none() {
                parts.metadata = kept[1].as_deref();
            }
            if drawers.vector.is_some() {
                rewritten |= VECTOR_PART;
            }
            new.parts = old.parts & !rewritten | parts.bits();
            self.overwrite(&old, &new, parts, rewritten)?;
        }
        Ok(drawers.len())
    }

    pub fn remove(&mut self, ids: &Keys, within: Option<&Keys>) -> Result<usize> {
        self.state.ids.check_kind("ids", ids, (ids.len() > 1).then_some(0))?;
        let (within, mut removed) = (self.within(within)?, 0);
        for (done, id) in ids.iter().enumerate() {
            self.stop.check_for(done)?;
            if let Some(drawer) = self.find(id, within.as_deref())? {
                self.delete(drawer.group_id, drawer.number, drawer.parts)?;
                removed += 1;
            }
        }
        Ok(removed)
    }

    pub fn remove_groups(&mut self, names: &Keys) -> Result<usize> {
        let mut doomed = Vec::new();
        for group in Group::all_named(self.connection, &self.state, names)? {
            Drawer::each_in(self.connection, &group, |drawer| {
                Ok(memory::push(&mut doomed, (drawer.group_id, drawer.number, drawer.parts))?)
            })?;
        }
        for &(group_id, number, parts) in &doomed {
            self.stop.check()?;
            self.delete(group_id, number, parts)?;
        }
        Ok(doomed.len())
    }

    pub fn access(
        &mut self,
        ids: &Keys,
        within: Option<&Keys>,
        at: i64,
        unknown: IfUnknown,
    ) -> Result<()> {
        const UPDATE: &str = "UPDATE drawers SET last_accessed_at = ?6, access_count = ?7, checksum = ?13 \
            WHERE group_id = ?1 AND number = ?2";
        self.state.ids.check_kind("ids", ids, (ids.len() > 1).then_some(0))?;
        let within = self.within(within)?;
        for (done, id) in ids.iter().enumerate() {
            self.stop.check_for(done)?;
            match self.find(id, within.as_deref())? {
                Some(mut drawer) => {
                    drawer.scoring = drawer.scoring.accessed(at);
                    DRAWERS.update(self.connection, UPDATE, &drawer.values())?;
                    self.note(drawer.group_id, drawer.number, 0, 0)?;
                }
                None if unknown == IfUnknown::Raise => return Err(id.unknown().into()),
                None => {}
            }
        }
        Ok(())
    }

    /// Checks the kinds of a batch's keys and the lengths of its vectors, or takes them for the store's.
    fn admit(&mut self, drawers: &Whole) -> Result<()> {
        let (batch, state) = (&drawers.scoring, &mut self.state);
        state.ids.check_kind("id", &batch.ids, Some(0))?;
        state.groups.check_kind("group", &batch.groups, batch.first_grouped())?;
        for (ours, theirs) in [(&mut state.ids, &batch.ids), (&mut state.groups, &batch.groups)] {
            match theirs {
                Keys::Unset => {}
                Keys::Ints(_) => *ours = Keys::Ints(Vec::new()),
                _ => *ours = Keys::Uuids(Vec::new()),
            }
        }
        for row in 0..drawers.len() {
            let Some(vectors) = &drawers.vector else { break };
            let Some(length) = vectors.get(row).map(<[f32]>::len) else { continue };
            if state.dimensions == 0 {
                state.dimensions = length;
            }
            if length != state.dimensions {
                return Err(wrong_length(length, state.dimensions, Some(row)));
            }
        }
        Ok(())
    }

    fn check_group_is_kept(
        &mut self,
        drawers: &Whole,
        row: usize,
        old: &Drawer,
        is_update: bool,
    ) -> Result<()> {
        let name = self.group(old.group_id)?.name.as_ref().map(Name::key);
        Ok(refusals::check_group_is_kept(&drawers.scoring, row, name, is_update)?)
    }

    /// The sorted ids of these groups.
    fn within(&self, groups: Option<&Keys>) -> Result<Option<Vec<i64>>> {
        let ids = |groups: Vec<Group>| groups.iter().map(|group| group.id).collect();
        groups
            .map(|names| Group::all_named(self.connection, &self.state, names).map(ids))
            .transpose()
    }

    fn find(&self, id: Key, within: Option<&[i64]>) -> Result<Option<Drawer<'static>>> {
        let is_within =
            |drawer: &Drawer| within.is_none_or(|ids| ids.binary_search(&drawer.group_id).is_ok());
        Ok(Drawer::with_id(self.connection, id)?.filter(is_within))
    }
}

pub fn wrong_length(length: usize, dimensions: usize, row: Option<usize>) -> Error {
    let advice = "embed it with the same model, or first clear theirs with update";
    let problem =
        format!("has {length} numbers, but the store's vectors have {dimensions}; {advice}");
    CoreError::input("vector", row, problem).into()
}
