//! Plain SQLite connections: their settings, their transactions and their caches.

use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use rusqlite::{Connection, OpenFlags};

use crate::error::Result;
use crate::rows::{execute, number};

/// 8 MB holds the inner pages of a store of 10M drawers.
pub const USUAL_CACHE: &str = "PRAGMA cache_size = -8000";

/// A connection that never waits, and overwrites what it deletes.
pub fn connect(path: &Path, flags: OpenFlags) -> Result<Connection> {
    super::locks::install();
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(Duration::ZERO)?;
    connection.set_prepared_statement_cache_capacity(64);
    // macOS stops at the drive's cache without `fullfsync`.
    connection.execute_batch(
        "PRAGMA secure_delete = ON; PRAGMA fullfsync = ON; PRAGMA cell_size_check = ON;
        PRAGMA trusted_schema = OFF",
    )?;
    Ok(connection)
}

/// Keeps a connection from copying the log into the database when it closes.
pub fn leave_log_alone(connection: &Connection, alone: bool) -> Result<()> {
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, alone)?;
    Ok(())
}

/// Runs `work` in a transaction that `begin` starts. A panic rolls it back too.
pub fn within<T>(
    connection: &Connection,
    begin: &str,
    work: impl FnOnce(&Connection) -> Result<T>,
) -> Result<T> {
    struct Rollback<'a>(&'a Connection);

    impl Drop for Rollback<'_> {
        fn drop(&mut self) {
            if !self.0.is_autocommit() {
                _ = execute(self.0, "ROLLBACK", []);
            }
        }
    }

    execute(connection, begin, [])?;
    let _unless_committed = Rollback(connection);
    let result = work(connection)?;
    execute(connection, "COMMIT", [])?;
    Ok(result)
}

/// While it lives, a connection keeps enough pages for a write to many rows. It is undone after, since
/// a connection loses its pages anyway whenever another writes.
pub struct LargeCache<'a>(&'a Connection);

impl<'a> LargeCache<'a> {
    pub fn for_rows(connection: &'a Connection, rows: usize) -> Result<Option<Self>> {
        if rows < 10_000 {
            return Ok(None);
        }
        connection.execute_batch("PRAGMA cache_size = -131072")?;
        Ok(Some(Self(connection)))
    }
}

impl Drop for LargeCache<'_> {
    fn drop(&mut self) {
        _ = self.0.execute_batch(USUAL_CACHE);
    }
}

pub fn has_table(connection: &Connection, name: &str) -> Result<bool> {
    Ok(number(connection, "SELECT count(*) FROM sqlite_schema WHERE name = ?", [name])? != Some(0))
}

/// A connection opens the log, and takes its shared lock on the database, at its first read.
pub(super) fn open_log(connection: &Connection) -> Result<()> {
    Ok(connection.execute_batch("SELECT 1 FROM sqlite_schema")?)
}
