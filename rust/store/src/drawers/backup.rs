//! `backup`, which copies the whole store, and `save`, which writes its scoring columns as an index.

use std::path::Path;

use dwindle_core::{Error as CoreError, Field, index_file};
use rusqlite::Connection;

use super::file::state::read_settings;
use super::read_whole::whole_groups;
use super::store::DrawerStore;
use crate::error::Result;
use crate::rows::number;
use crate::saved_index;
use crate::stop::Stop;

impl DrawerStore {
    pub fn backup(&self, path: &Path, stop: &Stop) -> Result<()> {
        self.database.backup(path, stop)
    }

    /// Writes an index file, unless that would lose a field.
    pub fn save(&self, path: &Path, stop: &Stop) -> Result<()> {
        self.database.refuse_open_target(&crate::files::resolve(path)?)?;
        let (settings, drawers) = self.database.read(stop, |connection| {
            if let Some(field) = any_field_of_stores(connection)?.map(Field::name) {
                let problem = format!("would be lost, as an index file has no {field}; use backup");
                return Err(CoreError::input(field, None, problem).into());
            }
            Ok((read_settings(connection)?, whole_groups(connection, None, stop)?))
        })?;
        saved_index::save(path, &index_file::Saved::new(&settings, drawers.scoring)?)
    }
}

/// A field that some drawer has, and that an index would not keep.
fn any_field_of_stores(connection: &Connection) -> Result<Option<Field>> {
    for (field, rows) in [
        (Field::Content, "texts WHERE content IS NOT NULL"),
        (Field::Metadata, "texts"),
        (Field::Vector, "vector_pieces"),
        (Field::FactKey, "drawers INDEXED BY facts WHERE fact_key IS NOT NULL"),
        (Field::Episode, "drawers WHERE episode IS NOT NULL"),
    ] {
        if number(connection, &format!("SELECT EXISTS (SELECT 1 FROM {rows})"), [])? == Some(1) {
            return Ok(Some(field));
        }
    }
    Ok(None)
}
