//! `update`: some fields of drawers that are stored.

use dwindle_core::refusals::{self, Overwrite};
use dwindle_core::{Error as CoreError, Field, memory};
use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::embedding::{Embedding, VectorChooser};
use super::file::drawer::Drawer;
use super::file::name::Name;
use super::file::parts::Parts;
use super::groups::{Groups, Reach};
use super::names::{check_names, check_new_groups};
use super::store::DrawerStore;
use super::whole::{MOST_TEXT_BYTES, WholeDrawers};
use super::writer::Writer;
use crate::database::Durability;
use crate::error::{Error, Result};
use crate::stop::Stop;

pub struct Update<'a> {
    /// Only the fields that it has a column for are changed.
    pub drawers: &'a WholeDrawers,
    pub groups: &'a Groups,
    /// Whether the rows' metadata is merged into the stored metadata, instead of replacing it.
    pub merges_metadata: bool,
    pub embedding: Embedding<'a>,
}

impl DrawerStore {
    /// Returns how many drawers were changed.
    pub fn update(&self, update: &Update, stop: &Stop) -> Result<usize> {
        self.write(update.drawers.weight(), Durability::Synced, stop, |writer| update.write(writer))
    }
}

impl Update<'_> {
    fn write(&self, writer: &mut Writer) -> Result<usize> {
        let drawers = self.drawers;
        let batch = &drawers.scoring;
        let reach = Reach::of(writer.connection, &writer.state, self.groups.names())?;
        let moves = Overwrite::update(self.groups.is_said(), self.groups.names())?;
        let group_ids = writer.admit(batch)?;
        let vectors = VectorChooser::new(self.embedding, drawers, writer)?;
        batch.check_distinct()?;
        check_new_groups(writer, batch)?;
        for (row, id) in batch.ids.iter().enumerate() {
            writer.stop.check_for(row)?;
            let old = reach.find(writer.connection, id)?.ok_or_else(|| id.unknown())?;
            let mut new = old.clone().updated_by(batch, row);
            if batch.columns.group.is_some() {
                refusals::check_group_is_kept(
                    batch,
                    row,
                    writer.group_name(old.group_id)?.map(Name::key),
                    &moves,
                )?;
                new.group_id = group_ids.of_row(batch, row);
            }
            check_names(writer, drawers, row, old.group_id)
                .or_else(|_| check_names(writer, drawers, row, new.group_id))?;
            for (name, column) in
                [(&mut new.fact_key, &drawers.fact_key), (&mut new.episode, &drawers.episode)]
            {
                if let Some(column) = column {
                    *name = column.get(row).map(Into::into);
                }
            }
            self.write_row(writer, &vectors, row, &old, new)?;
        }
        vectors.finish(writer)?;
        Ok(drawers.len())
    }

    fn write_row(
        &self,
        writer: &mut Writer,
        vectors: &VectorChooser,
        row: usize,
        old: &Drawer,
        new: Drawer,
    ) -> Result<()> {
        let drawers = self.drawers;
        let has_parts =
            drawers.content.is_some() || drawers.metadata.is_some() || drawers.vector.is_some();
        if !has_parts && new.group_id == old.group_id && new.episode == old.episode {
            return writer.overwrite_row(&new, 0);
        }
        let stored = writer.stored_parts(old)?;
        let stored = stored.borrowed();
        let given = drawers.parts(row);
        let content = if drawers.content.is_some() { given.content } else { stored.content };
        let merged = match (stored.metadata, given.metadata) {
            (Some(stored), Some(given)) if self.merges_metadata => Some(merge(stored, given, row)?),
            _ => None,
        };
        let keeps_metadata =
            drawers.metadata.is_none() || self.merges_metadata && given.metadata.is_none();
        let metadata =
            if keeps_metadata { stored.metadata } else { merged.as_deref().or(given.metadata) };
        let vector = vectors.for_update(
            row,
            content,
            drawers.vector.as_ref().map(|_| given.vector),
            stored,
        )?;
        writer.overwrite(old, stored, new, Parts { content, metadata, vector })
    }
}

/// One JSON object with the keys of another put over its own. Values are kept as they are written.
pub(super) fn merge(stored: &str, given: &str, row: usize) -> Result<String> {
    memory::ensure(32 * (stored.len() + given.len()))?;
    let parse =
        |json| serde_json::from_str::<IndexMap<String, &RawValue>>(json).map_err(Error::damaged);
    let mut entries = parse(stored)?;
    entries.extend(parse(given)?);
    let merged = serde_json::to_string(&entries).map_err(Error::damaged)?;
    if merged.len() > MOST_TEXT_BYTES {
        let problem =
            "would pass the limit of 1 MiB with the keys that it has; give it whole, and shorter";
        return Err(CoreError::input(Field::Metadata.name(), Some(row), problem).into());
    }
    Ok(merged)
}
