//! Whole drawers in an SQLite file that processes share.
//!
//! The file has one plain row for each drawer, and is the only truth: every write is checked against
//! it. A process keeps in memory only the groups that it has ranked, and brings each up to date when
//! it next uses it.

mod cache;
mod changes;
mod facts;
mod loaded;
mod name;
mod prune;
mod query;
mod read;
mod restore;
mod tables;
mod version_1;
mod whole;
mod write;
mod writer;

use std::path::Path;
use std::sync::Arc;

use cache::Cache;
use dwindle_core::{DecaySettings, Error as CoreError, Field, IfUnknown, Keys, index_file};
pub use query::Recalled;
pub use whole::{Vectors, Whole};
use writer::Writer;

use crate::database::{Database, Durability, Format};
use crate::error::{Error, Result};
use crate::saved_index;
use crate::stop::Stop;

static FORMAT: Format = Format {
    title: "a drawer store",
    class_name: "DrawerStore",
    application_id: *b"dwdr",
    version: 2,
    tables: tables::CREATE,
    old_tables: &["log"],
    fill_from_version_1: version_1::fill,
};

pub struct DrawerStore {
    database: Arc<Database>,
    cache: Cache,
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
        database.read(stop, tables::State::read)?;
        Ok(Self { database, cache: Cache::new(cache_bytes) })
    }

    pub fn path(&self) -> &Path {
        self.database.path()
    }

    pub fn flush(&self, stop: &Stop) -> Result<()> {
        self.database.flush(stop)
    }

    pub fn close(&self, stop: &Stop) -> Result<()> {
        let closed = self.database.close(|| self.flush(stop));
        self.database.call(stop, || self.cache.clear())?;
        closed
    }

    pub fn backup(&self, path: &Path, stop: &Stop) -> Result<()> {
        self.database.backup(path, stop)
    }

    /// Writes an index file, unless that would lose a field.
    pub fn save(&self, path: &Path, stop: &Stop) -> Result<()> {
        let (settings, whole) = self.database.read(stop, |connection| {
            if let Some(field) = read::any_stored_field(connection)?.map(Field::name) {
                let problem = format!("would be lost, as an index file has no {field}; use backup");
                return Err(CoreError::input(field, None, problem).into());
            }
            Ok((tables::read_config(connection)?, read::in_groups(connection, None, stop)?))
        })?;
        saved_index::save(path, &index_file::Saved::new(&settings, whole.scoring)?)
    }

    pub fn settings(&self, stop: &Stop) -> Result<DecaySettings> {
        self.database.read(stop, tables::read_config)
    }

    pub fn len(&self, stop: &Stop) -> Result<usize> {
        self.database.read(stop, |connection| Ok(tables::State::read(connection)?.drawers as usize))
    }

    /// Each group that has drawers, and how many.
    pub fn groups(&self, stop: &Stop) -> Result<(Keys, Vec<usize>)> {
        self.database.read(stop, |connection| read::group_sizes(connection, stop))
    }

    /// Every id, in order of first insertion.
    pub fn ids(&self, stop: &Stop) -> Result<Keys> {
        self.database.read(stop, |connection| read::ids(connection, stop))
    }

    pub fn contains(&self, id: &Keys, stop: &Stop) -> Result<bool> {
        self.database.read(stop, |connection| Ok(!read::rows_of(connection, id)?.is_empty()))
    }

    /// The drawers with these ids, less any that are unknown.
    pub fn get(&self, ids: &Keys, stop: &Stop) -> Result<Whole> {
        self.database
            .read(stop, |connection| read::whole(connection, &read::rows_of(connection, ids)?))
    }

    /// Every drawer, or some groups', in order of first insertion.
    pub fn to_columns(&self, groups: Option<&Keys>, stop: &Stop) -> Result<Whole> {
        self.database.read(stop, |connection| read::in_groups(connection, groups, stop))
    }

    pub fn set_decay(&self, settings: &DecaySettings, stop: &Stop) -> Result<()> {
        self.write(0, Durability::Synced, stop, |writer| writer.set_config(settings))
    }

    pub fn add(&self, drawers: &Whole, replace: bool, stop: &Stop) -> Result<usize> {
        self.write(drawers.weight(), Durability::Synced, stop, |writer| {
            writer.add(drawers, replace)
        })
    }

    pub fn update(&self, drawers: &Whole, within: Option<&Keys>, stop: &Stop) -> Result<usize> {
        self.write(drawers.weight(), Durability::Synced, stop, |writer| {
            writer.update(drawers, within)
        })
    }

    pub fn remove(&self, ids: &Keys, within: Option<&Keys>, stop: &Stop) -> Result<usize> {
        self.write(ids.len(), Durability::Synced, stop, |writer| writer.remove(ids, within))
    }

    /// Removes one group's drawers, and erases them.
    pub fn remove_group(&self, group: &Keys, stop: &Stop) -> Result<usize> {
        // The erasure may wait, and by then the call has changed something.
        stop.check()?;
        let removed =
            self.write(0, Durability::Synced, stop, |writer| writer.remove_groups(group))?;
        self.database.call(stop, || self.cache.forget(group))?;
        self.flush(stop)?;
        Ok(removed)
    }

    pub fn record_access(
        &self,
        ids: &Keys,
        within: Option<&Keys>,
        at: i64,
        unknown: IfUnknown,
        stop: &Stop,
    ) -> Result<()> {
        self.write(ids.len(), Durability::Deferred, stop, |writer| {
            writer.access(ids, within, at, unknown)
        })
    }

    /// A write to about `rows` rows.
    fn write<T>(
        &self,
        rows: usize,
        durability: Durability,
        stop: &Stop,
        work: impl Fn(&mut Writer) -> Result<T>,
    ) -> Result<T> {
        stop.check_for(rows)?;
        self.database.write(stop, durability, |connection| {
            let _cache = crate::database::LargeCache::for_rows(connection, rows)?;
            let mut writer = Writer::new(connection, stop)?;
            let result = work(&mut writer)?;
            writer.finish()?;
            Ok(result)
        })
    }
}
