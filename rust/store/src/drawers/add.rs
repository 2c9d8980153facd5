//! `add`: new drawers, and those that replace a stored one or are passed over.

use dwindle_core::{Error as CoreError, Field, first_error, memory, refusals};
use rusqlite::ErrorCode;

use super::copies::Copies;
use super::embedding::{Embedding, VectorChooser};
use super::file::drawer::Drawer;
use super::file::group::{Group, UNGROUPED};
use super::file::name::Name;
use super::file::parts::Parts;
use super::items::inherit;
use super::names::{check_names, check_new_groups};
use super::store::DrawerStore;
use super::whole::WholeDrawers;
use super::writer::{GroupIds, Writer};
use crate::database::Durability;
use crate::error::Result;
use crate::stop::Stop;

/// The rows that an `add` passes over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Skip {
    /// Those whose id is in their group already.
    Id,
    /// Also those that are a copy of a drawer which is ranked at this time.
    Content { now: i64 },
}

pub struct Addition<'a> {
    pub drawers: &'a WholeDrawers,
    /// Whether a row whose id is stored takes that drawer's place. It excludes `skip`.
    pub replace: bool,
    pub skip: Option<Skip>,
    /// A key of the metadata whose value a row takes over from the drawer that it replaces.
    pub inherited_key: Option<&'a str>,
    pub embedding: Embedding<'a>,
}

/// One attempt at an addition.
struct Adder<'a> {
    addition: &'a Addition<'a>,
    group_ids: GroupIds,
    vectors: VectorChooser<'a>,
    /// A row's number is its place in the batch after this one.
    last_number: i64,
}

impl DrawerStore {
    /// Returns how many drawers were stored.
    pub fn add(&self, addition: &Addition, stop: &Stop) -> Result<usize> {
        self.write(addition.drawers.weight(), Durability::Synced, stop, |writer| {
            addition.write(writer)
        })
    }
}

impl Addition<'_> {
    fn write(&self, writer: &mut Writer) -> Result<usize> {
        let batch = &self.drawers.scoring;
        let group_ids = writer.admit(batch)?;
        let vectors = VectorChooser::new(self.embedding, self.drawers, writer)?;
        let has_groups = Group::last_id(writer.connection)? > UNGROUPED;
        refusals::check_all_are_grouped(batch, || has_groups)?;
        check_new_groups(writer, batch)?;
        if self.replace {
            batch.check_distinct()?;
        }
        for row in 0..self.drawers.len() {
            check_names(writer, self.drawers, row, group_ids.of_row(batch, row))?;
        }

        let adder =
            Adder { addition: self, group_ids, vectors, last_number: writer.state.last_number };
        writer.state.last_number += self.drawers.len() as i64;
        let stored = match adder.write_rows(writer) {
            Err(error) if error.has_code(ErrorCode::ConstraintViolation) => {
                return adder.refuse_id(writer).and(Err(error));
            }
            outcome => outcome?,
        };
        adder.vectors.finish(writer)?;
        Ok(stored)
    }
}

impl<'a> Adder<'a> {
    fn drawer(&self, row: usize) -> Drawer<'a> {
        let drawers = self.addition.drawers;
        let group_id = self.group_ids.of_row(&drawers.scoring, row);
        Drawer {
            fact_key: drawers.text(Field::FactKey, row).map(Into::into),
            episode: drawers.text(Field::Episode, row).map(Into::into),
            ..Drawer::of_batch(&drawers.scoring, row, group_id, self.last_number + 1 + row as i64)
        }
    }

    /// Returns how many rows were stored.
    fn write_rows(&self, writer: &mut Writer) -> Result<usize> {
        let Addition { drawers, replace, skip, .. } = *self.addition;
        let batch = &drawers.scoring;
        // The file takes them best group by group.
        let mut rows = memory::collect(
            (0..drawers.len()).map(|row| (self.group_ids.of_row(batch, row), row)),
        )?;
        rows.sort_unstable();
        let mut new = memory::with_capacity(rows.len())?;
        let mut copies = match skip {
            Some(Skip::Content { now }) => Some(Copies::new(now)),
            _ => None,
        };
        let mut stored = 0;
        for (done, (group_id, row)) in rows.into_iter().enumerate() {
            writer.stop.check_for(done)?;
            let looks_up = replace || skip.is_some();
            match if looks_up {
                Drawer::with_id(writer.connection, batch.ids.get(row))?
            } else {
                None
            } {
                Some(old) if replace => self.replace(writer, row, &old)?,
                Some(old) if old.group_id == group_id => continue,
                Some(_) => return Err(refusals::id_of_another_group(&batch.ids, row).into()),
                None if self.is_copy(writer, copies.as_mut(), row)? => continue,
                // The rows that follow may be copies of this one, and so must find it in the file.
                None if skip.is_some() => self.insert(writer, &[row])?,
                None => new.push(row),
            }
            stored += 1;
        }
        self.insert(writer, &new)?;
        Ok(stored)
    }

    fn insert(&self, writer: &mut Writer, rows: &[usize]) -> Result<()> {
        let drawers = self.addition.drawers;
        for &row in rows {
            if self.vectors.embeds_in_add(row, drawers.parts(row), Parts::default())? {
                self.vectors.embed(row)?;
            }
        }
        let parts_at = |at: usize| {
            let given = drawers.parts(rows[at]);
            Parts { vector: given.vector.or_else(|| self.vectors.made(rows[at])), ..given }
        };
        writer.insert(rows.len(), |at| self.drawer(rows[at]), parts_at)
    }

    fn replace(&self, writer: &mut Writer, row: usize, old: &Drawer) -> Result<()> {
        let drawers = self.addition.drawers;
        let old_group = writer.group_name(old.group_id)?.map(Name::key);
        refusals::check_group_is_kept(
            &drawers.scoring,
            row,
            old_group,
            &refusals::Overwrite::Replace,
        )?;
        let stored = writer.stored_parts(old)?;
        let given = drawers.parts(row);
        let new = Drawer { number: old.number, ..self.drawer(row) };
        let inherited = match self.addition.inherited_key {
            Some(key) => inherit(key, (old, &stored), (&new, given.metadata), row)?,
            None => None,
        };
        let parts = Parts {
            content: given.content,
            metadata: inherited.as_deref().or(given.metadata),
            vector: self.vectors.for_replacement(row, given, stored.borrowed())?,
        };
        writer.overwrite(old, stored.borrowed(), new, parts)
    }

    /// `copies` is `None` unless the addition passes over them.
    fn is_copy(
        &self,
        writer: &Writer,
        copies: Option<&mut Copies<'a>>,
        row: usize,
    ) -> Result<bool> {
        let drawers = self.addition.drawers;
        let Some((copies, content)) = copies.zip(drawers.text(Field::Content, row)) else {
            return Ok(false);
        };
        copies.has(writer.connection, &self.drawer(row), content, drawers.text(Field::Episode, row))
    }

    /// Finds the first id that is taken, or that the batch has twice.
    fn refuse_id(&self, writer: &Writer) -> Result<()> {
        let batch = &self.addition.drawers.scoring;
        let mut all_new = Ok::<_, CoreError>(());
        for (row, id) in batch.ids.iter().enumerate() {
            writer.stop.check_for(row)?;
            if Drawer::with_id(writer.connection, id)?
                .is_some_and(|old| old.number <= self.last_number)
            {
                all_new = Err(refusals::id_in_use(&batch.ids, row));
                break;
            }
        }
        Ok(first_error([all_new, batch.check_distinct()])?)
    }
}
