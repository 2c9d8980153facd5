//! The store itself: opening and closing it, its config, and the frame that every write runs in.

use std::path::Path;
use std::sync::Arc;

use dwindle_core::DecaySettings;

use super::cache::Cache;
use super::file::state::{State, read_settings};
use super::format::FORMAT;
use super::writer::Writer;
use crate::database::{Database, Durability, LargeCache};
use crate::error::{Error, Result};
use crate::saved_index;
use crate::stop::Stop;

pub struct DrawerStore {
    pub(super) database: Arc<Database>,
    pub(super) cache: Cache,
}

impl DrawerStore {
    /// `None` is a store in memory. A new one takes `settings`.
    pub fn open(
        path: Option<&Path>,
        settings: &DecaySettings,
        cache_bytes: usize,
        stop: &Stop,
    ) -> Result<Self> {
        if let Some(path) = path.filter(|path| saved_index::is_one(path)) {
            let advice = "open a DrawerStore at another path, and give this one to its restore";
            return Err(Error::Format(format!("{} is a saved index; {advice}", path.display())));
        }
        let fill = |new: &_| Writer::of_empty(new, settings, stop)?.finish();
        let database = Database::open(path, &FORMAT, stop, fill)?;
        database.read(stop, State::read)?;
        Ok(Self { cache: Cache::new(Arc::clone(&database), cache_bytes), database })
    }

    pub fn path(&self) -> &Path {
        self.database.path()
    }

    pub fn flush(&self, stop: &Stop) -> Result<()> {
        self.database.flush(stop)
    }

    pub fn close(&self, stop: &Stop) -> Result<()> {
        let closed = self.database.close(|| self.flush(stop));
        self.cache.clear();
        closed
    }

    pub fn settings(&self, stop: &Stop) -> Result<DecaySettings> {
        self.database.read(stop, read_settings)
    }

    pub fn set_decay(&self, settings: &DecaySettings, stop: &Stop) -> Result<()> {
        self.write(0, Durability::Synced, stop, |writer| writer.set_config(settings))
    }

    /// A write to about `rows` rows. It is all or nothing, so `work` may find a fault half way.
    pub(super) fn write<T>(
        &self,
        rows: usize,
        durability: Durability,
        stop: &Stop,
        work: impl Fn(&mut Writer) -> Result<T>,
    ) -> Result<T> {
        stop.check_for(rows)?;
        self.database.write(stop, durability, |connection| {
            let _cache = LargeCache::for_rows(connection, rows)?;
            let mut writer = Writer::new(connection, stop)?;
            let result = work(&mut writer)?;
            writer.finish()?;
            Ok(result)
        })
    }
}
