//! Opening a file: making a new store, telling one from a stranger's file, and migrating an old one.

use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use rusqlite::{Connection, OpenFlags};

use super::link::{Link, connect, leave_log_alone, within};
use super::place::{self, Place};
use super::{Database, Durability, Format, erasure, forks, log_files, retry};
use crate::error::{Error, Result};
use crate::files;
use crate::rows::number;
use crate::stop::Stop;

impl Database {
    /// `None` is a store in memory. `fill` writes the first rows of a new one.
    pub fn open(
        path: Option<&Path>,
        format: &'static Format,
        stop: &Stop,
        fill: impl Fn(&Connection) -> Result<()>,
    ) -> Result<Arc<Self>> {
        let Some(path) = path else {
            let link = retry(Path::new(":memory:"), format, stop, || {
                let link = Link::in_memory()?;
                within(link.connection(), "BEGIN", |new| create(new, format, &fill))?;
                Ok(link)
            })?;
            return Ok(Self::of(format, None, Some(link)));
        };
        let path = files::resolve(path)?;
        let mut version = format.version;
        let database = retry(&path, format, stop, || {
            let connection;
            (connection, version) = prepare(&path, format, &fill)?;
            let place = Arc::new(Place::of(path.clone())?);
            // It is connected before the other closes, so that the log is not removed in between.
            let link = Link::connect(&place)?;
            drop(connection);
            let database = Self::of(format, Some(place), None);
            dwindle_core::lock(&database.readers).push(link);
            forks::note_open(&database);
            Ok(database)
        })?;
        if version < format.version {
            database.migrate(stop)?;
        }
        if database.read(stop, needs_vacuum)? {
            database.vacuum(stop)?;
        }
        Ok(database)
    }

    fn of(format: &'static Format, place: Option<Arc<Place>>, writer: Option<Link>) -> Arc<Self> {
        Arc::new(Self {
            format,
            place,
            writer: Mutex::new(writer),
            readers: Mutex::default(),
            has_deferred_writes: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
        })
    }

    /// Turns a file of format 1 into one of today's, whole or not at all.
    fn migrate(&self, stop: &Stop) -> Result<()> {
        let format = self.format;
        stop.check()?;
        self.write(stop, Durability::Synced, |connection| {
            if format.recognise(connection, self.path())? != 1 {
                return Ok(()); // another process came first
            }
            create(connection, format, &|new| (format.fill_from_version_1)(new, new, stop))?;
            // A released process that still has the file open then fails at its next statement.
            for table in format.old_tables {
                connection.execute_batch(&format!("DROP TABLE {table}"))?;
            }
            Ok(connection.execute_batch("CREATE TABLE needs_vacuum (unused)")?)
        })
    }

    /// Rewrites a migrated file, since format 1 left removed rows in its free pages.
    ///
    /// This comes second, so that a damaged file is refused as it is, and no released process can
    /// remove more afterwards. The table that asks for it stays until it is done, even past a crash.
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
    let count = "SELECT count(*) FROM sqlite_schema WHERE name = 'needs_vacuum'";
    Ok(number(connection, count, [])? != Some(0))
}

/// Makes the file a store in WAL mode, or refuses it untouched. Returns its format's version.
fn prepare(
    path: &Path,
    format: &Format,
    fill: &dyn Fn(&Connection) -> Result<()>,
) -> Result<(Connection, i64)> {
    let size = fs::metadata(path).map_or(0, |found| found.len());
    if size == 1 {
        return Err(format.foreign(path)); // SQLite would take it for an empty file
    }
    let _no_other_opener = place::remove_stale_log(path, format)?;
    let had_log = log_files(path)[0].exists();
    let connection =
        connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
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
        let problem = "SQLite's write-ahead log does not work here; keep the store on a local disk";
        return Err(Error::at(path)(std::io::Error::other(problem)));
    }
    Ok((connection, version))
}

fn create(
    connection: &Connection,
    format: &Format,
    fill: &dyn Fn(&Connection) -> Result<()>,
) -> Result<()> {
    connection.execute_batch(format.tables)?;
    erasure::create(connection)?;
    fill(connection)?;
    connection.pragma_update(None, "application_id", i32::from_be_bytes(format.application_id))?;
    Ok(connection.pragma_update(None, "user_version", format.version)?)
}
