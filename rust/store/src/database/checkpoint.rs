//! Copying the write-ahead log into the database, so that the log can start again.
//!
//! The log can start again only at a moment when nobody reads from it. Among busy processes that moment
//! never comes by itself, so a checkpoint keeps writers out until the readers of the log are done. How
//! long it does so is its *patience*. Too little, and overlapping reads outlast it every time. Too much,
//! and one reader that never ends holds every writer up.

use std::time::Duration;

use rusqlite::Connection;

use crate::error::Result;

/// A writer tries to start the log again each time that it grows by this many pages.
pub const PAGES_BETWEEN_TRIES: i32 = 1000;
pub const LEAST_PATIENCE: Duration = Duration::from_millis(5);
pub const MOST_PATIENCE: Duration = Duration::from_secs(2);

pub struct Checkpoint {
    pub is_done: bool,
    pub log_pages: i32,
    /// How many of those are in the database. The oldest reader's snapshot ends there.
    pub copied_pages: i32,
}

/// Copies what no reader is in the way of, while others go on writing.
pub fn copy_log(connection: &Connection) -> Result<Checkpoint> {
    run(connection, "PASSIVE", Duration::ZERO)
}

/// Copies the whole log, and cuts it to nothing.
pub fn empty_log(connection: &Connection, patience: Duration) -> Result<Checkpoint> {
    run(connection, "TRUNCATE", patience)
}

/// Copies the whole log, so that the next write starts it again.
///
/// The patience grows with the part of the log that readers have left behind. That part grows while
/// reads come and go, and stands still behind a reader that never ends.
pub fn restart_log(connection: &Connection) -> Result<Checkpoint> {
    let tries = (copy_log(connection)?.copied_pages / PAGES_BETWEEN_TRIES).clamp(1, 100) as u32;
    run(connection, "RESTART", (LEAST_PATIENCE * tries * tries).min(MOST_PATIENCE))
}

fn run(connection: &Connection, mode: &str, patience: Duration) -> Result<Checkpoint> {
    connection.busy_timeout(patience)?;
    let outcome = connection.query_row(&format!("PRAGMA wal_checkpoint({mode})"), [], |row| {
        Ok(Checkpoint {
            is_done: !row.get::<_, bool>(0)?,
            log_pages: row.get(1)?,
            copied_pages: row.get(2)?,
        })
    });
    connection.busy_timeout(Duration::ZERO)?;
    Ok(outcome?)
}
