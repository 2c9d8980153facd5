//! Replacing all that a store holds by what a backup holds.

use std::fs;
use std::path::Path;

use super::connection::LargeCache;
use super::erasure::note_removal;
use super::handle::Database;
use super::link::{Durability, Link};
use crate::error::{Error, Result};
use crate::files;
use crate::stop::Stop;

impl Database {
    /// From a store's file of any version, which is only read.
    pub fn restore(&self, path: &Path, stop: &Stop) -> Result<()> {
        stop.check()?;
        let path = files::resolve(path)?;
        if self.is_own_file(&path) {
            return Err(Error::input(
                "path",
                format!("({path:?}) is the store's own file; give another"),
            ));
        }
        fs::metadata(&path).map_err(Error::at(&path))?;
        let about_source = |error: Error| {
            if error.is_busy() { error } else { error.about(&path, self.format.title) }
        };
        self.call(stop, || {
            let source = Link::read_only(&path).map_err(about_source)?;
            self.transaction(Durability::Synced, |target| {
                let _cache = LargeCache::for_rows(target, usize::MAX)?;
                source.snapshot(|source| {
                    let version = self.format.recognise(source, &path).map_err(about_source)?;
                    // Damage is the backup's, since the store's own rows are only deleted.
                    (self.format.copy)(source, version, target, stop).map_err(|error| {
                        if error.is_damage() { about_source(error) } else { error }
                    })
                })?;
                note_removal(target)
            })
        })
    }
}
