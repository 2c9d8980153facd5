//! Opening a file: making a new store, refusing a file of another kind, and migrating an old one.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use dwindle_core::memory;
use rusqlite::{Connection, OpenFlags};

use super::connection::{connect, has_table, leave_log_alone, within};
use super::format::Format;
use super::handle::{Database, Home, retry};
use super::link::{Durability, Link};
use super::place::{self, Place};
use super::{erasure, forks, locks};
use crate::error::{Error, Result};
use crate::files::{self, log_files};
use crate::rows::number;
use crate::stop::Stop;

/// Writes the first rows of a new store.
type Fill<'a> = &'a dyn Fn(&Connection) -> Result<()>;

impl Database {
    /// `None` is a store in memory.
    pub fn open(
        path: Option<&Path>,
        format: &'static Format,
        stop: &Stop,
        fill: impl Fn(&Connection) -> Result<()>,
    ) -> Result<Arc<Self>> {
        let Some(path) = path else {
            let path = PathBuf::from(":memory:");
            let link = retry(&path, format, stop, || {
                let link = Link::in_memory()?;
                within(link.connection(), "BEGIN", |new| create(new, format, &fill))?;
                Ok(link)
            })?;
            return Ok(Self::new(format, path, Home::Memory, link));
        };
        let path = files::resolve(path)?;
        if files::is_read_only(&path) {
            return retry(&path, format, stop, || Self::open_to_read(&path, format, stop));
        }
        place::refuse_second_name(&path)?;
        let attempt = || {
            let (connection, version) = prepare(&path, format, &fill)?;
            let place = Arc::new(Place::of(path.clone())?);
            // It is connected before the other closes, so that the log is not removed in between.
            let link = Link::connect(&place)?;
            drop(connection);
            let database = Self::new(format, path.clone(), Home::File(place), link);
            forks::note_open(&database);
            Ok((database, version))
        };
        let (database, version) = retry(&path, format, stop, || {
            attempt().map_err(|error: Error| {
                let has_memory = || memory::ensure(1 << 20).is_ok();
                if error.is_failed_mapping() && has_memory() { no_log_here(&path) } else { error }
            })
        })?;
        if version < format.version {
            database.migrate(stop)?;
        }
        if database.read(stop, needs_vacuum)? {
            database.vacuum(stop)?;
        }
        Ok(database)
    }

    /// Within an attempt.
    fn open_to_read(path: &Path, format: &'static Format, stop: &Stop) -> Result<Arc<Self>> {
        let link = Link::read_only(path)?;
        let copy = link.snapshot(|source| match format.recognise(source, path)? {
            version if version == format.version => Ok(None),
            version => {
                stop.check()?;
                let copy = Link::temporary()?;
                let fill = |new: &Connection| (format.copy)(source, version, new, stop);
                within(copy.connection(), "BEGIN", |new| create(new, format, &fill))?;
                Ok(Some(copy))
            }
        })?;
        let presence = place::probe(path).transpose().map_err(Error::at(path))?;
        presence.iter().for_each(locks::claim_presence);
        let home = Home::ReadOnly { presence: presence.into(), is_copy: copy.is_some() };
        let database = Self::new(format, path.to_owned(), home, copy.unwrap_or(link));
        forks::note_open(&database);
        Ok(database)
    }

    /// Turns a file of an earlier format into one of today's, whole or not at all.
    fn migrate(&self, stop: &Stop) -> Result<()> {
        let format = self.format;
        stop.check()?;
        self.write(stop, Durability::Synced, |connection| {
            let version = format.recognise(connection, self.path())?;
            if version == format.version {
                return Ok(()); // another process came first
            }
            if !has_table(connection, "erasure")? {
                erasure::create(connection)?;
            }
            // The vacuum that follows clears the old tables' pages, so they need not be zeroed twice.
            connection.execute_batch("PRAGMA secure_delete = OFF")?;
            let migrated = (format.migrate)(connection, version, stop);
            connection.execute_batch("PRAGMA secure_delete = ON")?;
            migrated?;
            connection.execute_batch("CREATE TABLE IF NOT EXISTS needs_vacuum (unused)")?;
            format.stamp(connection)
        })
    }

    /// Rewrites a migrated file, whose free pages still hold the old tables.
    ///
    /// This comes second, so that a damaged file is refused as it is, and no process of an earlier release
    /// can remove more afterwards. The table that asks for it stays until it is done, even past a crash.
    fn vacuum(&self, stop: &Stop) -> Result<()> {
        stop.check()?;
        self.call(stop, || {
            self.with_writer(|link| {
                if !link.snapshot(needs_vacuum)? {
                    return Ok(()); // another process came first
                }
                link.connection().execute_batch("PRAGMA auto_vacuum = NONE")?;
                link.execute_at_length("VACUUM", [], stop)
            })
        })?;
        self.write(stop, Durability::Synced, |connection| {
            connection.execute_batch("DROP TABLE IF EXISTS needs_vacuum")?;
            erasure::note_removal(connection)
        })?;
        self.try_to_erase(stop)
    }
}

fn needs_vacuum(connection: &Connection) -> Result<bool> {
    has_table(connection, "needs_vacuum")
}

/// Makes the file a store in WAL mode, or refuses it untouched. Returns its format's version.
fn prepare(path: &Path, format: &Format, fill: Fill) -> Result<(Connection, i64)> {
    let _no_other_opener = match fs::metadata(path).map_or(0, |found| found.len()) {
        // Any log beside a new store is removed below.
        0 => files::make_private(path).map(|()| None).map_err(Error::at(path))?,
        1 => return Err(format.not_this_kind(path)), // SQLite would take it for an empty file
        _ => place::remove_stale_log(path, format)?,
    };
    let had_log = log_files(path)[0].exists();
    let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    leave_log_alone(&connection, had_log)?;
    if number(&connection, "PRAGMA page_count", [])? == Some(0) {
        within(&connection, "BEGIN IMMEDIATE", |new| {
            if number(new, "SELECT count(*) FROM sqlite_schema", [])? != Some(0) {
                return Ok(()); // another process came first
            }
            // A store that was deleted may have left these, and its processes may still use them.
            place::remove_log(path);
            create(new, format, fill)
        })?;
    }
    let version = format.recognise(&connection, path)?;
    leave_log_alone(&connection, false)?;
    let mode: String = connection.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0))?;
    if mode != "wal" {
        return Err(no_log_here(path));
    }
    Ok((connection, version))
}

fn no_log_here(path: &Path) -> Error {
    let problem = "SQLite's write-ahead log does not work here; keep the store on a local disk";
    Error::at(path)(io::Error::other(problem))
}

fn create(connection: &Connection, format: &Format, fill: Fill) -> Result<()> {
    connection.execute_batch(format.tables)?;
    erasure::create(connection)?;
    fill(connection)?;
    format.stamp(connection)
}
