//! `restore`: replacing all that a drawer store holds.

use std::path::Path;

use dwindle_core::{Batch, DecaySettings, memory};

use super::file::drawer::Drawer;
use super::file::parts::Parts;
use super::store::DrawerStore;
use super::writer::Writer;
use crate::database::{Durability, LargeCache, note_removal};
use crate::error::Result;
use crate::stop::Stop;

impl DrawerStore {
    /// From a store's file of any version.
    pub fn restore(&self, path: &Path, stop: &Stop) -> Result<()> {
        self.database.restore(path, stop)
    }

    /// From the contents of a saved index, whose ids are distinct. Its names are taken as they are.
    pub fn restore_index(
        &self,
        settings: &DecaySettings,
        drawers: &Batch,
        stop: &Stop,
    ) -> Result<()> {
        stop.check()?;
        let count = drawers.ids.len();
        self.database.write(stop, Durability::Synced, |target| {
            let _cache = LargeCache::for_rows(target, count)?;
            let mut writer = Writer::of_empty(target, settings, stop)?;
            let group_ids = writer.admit(drawers)?;
            let mut rows =
                memory::collect((0..count).map(|row| (group_ids.of_row(drawers, row), row)))?;
            rows.sort_unstable();
            let drawer_at = |at: usize| {
                let (group_id, row) = rows[at];
                Drawer::of_batch(drawers, row, group_id, row as i64 + 1)
            };
            writer.insert(count, drawer_at, |_| Parts::default())?;
            writer.state.last_number = count as i64;
            writer.finish()?;
            note_removal(target)
        })
    }
}
