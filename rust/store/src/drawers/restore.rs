//! Replacing all that a drawer store holds.

use std::path::Path;

use dwindle_core::DecaySettings;
use rusqlite::Connection;

use super::tables::{DRAWERS, Group, State, TEXTS, VECTORS, read_config};
use super::whole::Whole;
use super::writer::Writer;
use super::{DrawerStore, version_1};
use crate::database::{Durability, LargeCache, note_removal};
use crate::error::Result;
use crate::stop::Stop;

impl DrawerStore {
    /// From a store's file of any version.
    pub fn restore(&self, path: &Path, stop: &Stop) -> Result<()> {
        self.database.restore(path, stop, |source, version, target| {
            let _cache = LargeCache::for_rows(target, usize::MAX)?;
            if version == 1 {
                version_1::fill(source, target, stop)
            } else {
                copy(source, target, stop)
            }
        })
    }

    /// From the contents of an index.
    pub fn restore_index(
        &self,
        settings: &DecaySettings,
        drawers: &Whole,
        stop: &Stop,
    ) -> Result<()> {
        stop.check()?;
        self.database.write(stop, Durability::Synced, |target| {
            fill(target, settings, drawers, stop)?;
            note_removal(target)
        })
    }
}

/// Makes these the store's only drawers.
pub fn fill(
    target: &Connection,
    settings: &DecaySettings,
    drawers: &Whole,
    stop: &Stop,
) -> Result<()> {
    let _cache = LargeCache::for_rows(target, drawers.len())?;
    let mut writer = Writer::of_empty(target, settings, stop)?;
    writer.add(drawers, false)?;
    writer.finish()
}

fn copy(source: &Connection, target: &Connection, stop: &Stop) -> Result<()> {
    let state = State::read(source)?;
    let mut writer = Writer::of_empty(target, &read_config(source)?, stop)?;
    DRAWERS.check_count(DRAWERS.copy(source, target, stop)?, state.drawers)?;
    TEXTS.check_count(TEXTS.copy(source, target, stop)?, state.texts)?;
    VECTORS.check_count(VECTORS.copy(source, target, stop)?, state.vectors)?;
    // The groups get a version of this store's, so that no process takes them for those it has.
    Group::all(source, &state)?.into_iter().for_each(|group| writer.adopt(group));
    writer.state = state;
    writer.finish()
}
