//! Copies of a whole store, out and back in.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::link::{Link, connect, within};
use super::{Database, log_files, place};
use crate::error::{Error, Result};
use crate::files::{self, is_same_file};
use crate::rows::Value;
use crate::stop::Stop;

impl Database {
    /// Writes one state of the store to a file of its own, while others go on writing.
    pub fn backup(&self, path: &Path, stop: &Stop) -> Result<()> {
        stop.check()?;
        let target = self.other_file(path)?;
        if super::is_open(&target) {
            let problem =
                format!("({path:?}) is an open store's file; close that store, or give another");
            return Err(Error::input("path", problem));
        }
        let like = self.place.as_ref().map(|place| &*place.path);
        files::replace(&target, like, |file| {
            let name = Value::Text(file.path().as_os_str().as_encoded_bytes());
            let copy = |link: &mut Link| {
                // An attempt that was turned away may have begun to write.
                file.as_file().set_len(0).map_err(Error::at(&target))?;
                link.execute_at_length("VACUUM INTO ?", [name], stop).map_err(|error| {
                    // It only reads the store, so a full disk is the target's.
                    match error.is_busy() || error.is_damage() {
                        true => error,
                        false => error.about(&target, self.format.title),
                    }
                })
            };
            self.call(stop, || match &self.place {
                None => self.with_writer(copy),
                Some(place) => {
                    self.check_open()?;
                    copy(&mut Link::connect(place)?)
                }
            })
        })
    }

    /// The resolved path of a file that is none of the store's own.
    pub fn other_file(&self, path: &Path) -> Result<std::path::PathBuf> {
        let (path, own) = (files::resolve(path)?, self.path());
        let [log, index] = log_files(own);
        if !self.is_in_memory() && [own, &log, &index].iter().any(|own| is_same_file(own, &path)) {
            return Err(Error::input(
                "path",
                format!("({path:?}) is the store's own file; give another"),
            ));
        }
        Ok(path)
    }

    /// Gives `replace` one state of a backup, its format's version, and a write to this store.
    pub fn restore(
        &self,
        path: &Path,
        stop: &Stop,
        replace: impl Fn(&Connection, i64, &Connection) -> Result<()>,
    ) -> Result<()> {
        stop.check()?;
        let path = self.other_file(path)?;
        fs::metadata(&path).map_err(Error::at(&path))?;
        let of_source = |error: Error| match error.is_busy() {
            true => error,
            false => error.about(&path, self.format.title),
        };
        self.call(stop, || {
            within(&connect_to_source(&path).map_err(of_source)?, "BEGIN", |source| {
                let version = self.format.recognise(source, &path).map_err(of_source)?;
                self.transaction(super::Durability::Synced, |target| {
                    // Damage is the backup's, since the store's own rows are only deleted.
                    replace(source, version, target).map_err(|error| {
                        if error.is_damage() { of_source(error) } else { error }
                    })?;
                    super::note_removal(target)
                })
            })
        })
    }
}

/// A connection that changes nothing, and leaves no files behind.
fn connect_to_source(path: &Path) -> Result<Connection> {
    let header = place::probe(path).and_then(|file| place::header(&file.ok()?));
    if log_files(path)[0].exists() && header.is_none_or(|header| header.is_in_wal_mode) {
        return connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY);
    }
    // Escaped whole, since a Windows long path has no other form as a URI.
    let mut uri = String::from("file:");
    for byte in path.as_os_str().as_encoded_bytes() {
        _ = write!(uri, "%{byte:02x}");
    }
    uri += "?immutable=1";
    connect(Path::new(&uri), OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)
}
