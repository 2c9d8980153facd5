//! One connection to a store.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::time::Duration;
use std::{mem, process};

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use rusqlite::{Connection, OpenFlags, Params};

use super::Durability;
use super::place::{Fate, Place};
use crate::error::Result;
use crate::files::FileId;
use crate::rows::execute;
use crate::stop::Stop;

/// The log is copied into the database each time that it grows by this many pages.
const CHECKPOINT_PAGES: i32 = 1000;
/// How long a checkpoint keeps writers out while it waits for readers to leave the log.
const READERS_TIMEOUT: Duration = Duration::from_millis(5);

/// 8 MB holds the inner pages of a store of 10M drawers.
const USUAL_CACHE: &str = "PRAGMA cache_size = -8000";

pub struct Link {
    /// `None` only while it is dropped.
    connection: Option<Connection>,
    place: Option<Arc<Place>>,
    /// The write-ahead log that this connection has open.
    log: Option<FileId>,
    _claim_on_log: Option<File>,
    process: u32,
    durability: Durability,
    /// The length of the log after this connection's last commit, and at its last checkpoint.
    log_pages: Arc<AtomicI32>,
    checkpointed_at: i32,
}

/// A connection that never waits, and overwrites what it deletes.
pub fn connect(path: &Path, flags: OpenFlags) -> Result<Connection> {
    #[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
    super::own_locks::install();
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

impl Link {
    pub fn in_memory() -> Result<Self> {
        Self::of(connect(Path::new(":memory:"), OpenFlags::SQLITE_OPEN_READ_WRITE)?, None)
    }

    /// To a file that is a store already.
    pub fn connect(place: &Arc<Place>) -> Result<Self> {
        place.check(place.fate(None))?;
        Self::of(connect(&place.path, OpenFlags::SQLITE_OPEN_READ_WRITE)?, Some(Arc::clone(place)))
    }

    fn of(mut connection: Connection, place: Option<Arc<Place>>) -> Result<Self> {
        // The first read opens the log.
        connection.execute_batch(
            "SELECT 1 FROM sqlite_schema; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8388608",
        )?;
        // This takes the place of SQLite's own checkpoints. Those never wait, so among busy processes
        // the log would never start over.
        let log_pages = Arc::new(AtomicI32::new(0));
        let noted = Arc::clone(&log_pages);
        connection.wal_hook(Some(move |_: &mut _, pages| {
            noted.store(pages, Relaxed);
            Ok(())
        }))?;
        connection.execute_batch(USUAL_CACHE)?;
        Ok(Self {
            connection: Some(connection),
            log: place.as_ref().and_then(|place| place.log()),
            _claim_on_log: place.as_ref().and_then(|place| place.claim_log()),
            place,
            process: process::id(),
            durability: Durability::Synced,
            log_pages,
            checkpointed_at: 0,
        })
    }

    /// A fork that ran no handlers leaves a child its parent's connections, and their locks.
    pub fn if_of_this_process(self) -> Option<Self> {
        (self.process == process::id()).then_some(self)
    }

    pub fn connection(&self) -> &Connection {
        self.connection.as_ref().expect("it is not being dropped")
    }

    pub fn snapshot<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        within(self.connection(), "BEGIN", work)
    }

    /// Also says whether anything was written.
    pub fn transaction<T>(
        &mut self,
        durability: Durability,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<(T, bool)> {
        self.check_in_place()?;
        if durability != self.durability {
            self.connection().execute_batch(match durability {
                Durability::Synced => "PRAGMA synchronous = FULL",
                Durability::Deferred => "PRAGMA synchronous = NORMAL",
            })?;
            self.durability = durability;
        }
        let before = self.connection().total_changes();
        let result = within(self.connection(), "BEGIN IMMEDIATE", work)?;
        // Again, as a write that went to a file which nobody can open must not be acknowledged.
        self.check_in_place()?;

        let pages = self.log_pages.load(Relaxed);
        self.checkpointed_at = self.checkpointed_at.min(pages);
        if pages >= self.checkpointed_at + CHECKPOINT_PAGES {
            // The write stands whatever becomes of this.
            let has_restarted = self.checkpoint("RESTART").unwrap_or(false);
            self.checkpointed_at = if has_restarted { 0 } else { pages };
            self.log_pages.store(self.checkpointed_at, Relaxed);
        }
        Ok((result, self.connection().total_changes() != before))
    }

    /// Runs one long statement, which can be stopped.
    pub fn execute_at_length(
        &mut self,
        sql: &str,
        parameters: impl Params,
        stop: &Stop,
    ) -> Result<()> {
        const STEPS_BETWEEN_LOOKS: i32 = 10_000;
        let (connection, stop) =
            (self.connection.as_mut().expect("it is not being dropped"), stop.clone());
        connection.progress_handler(STEPS_BETWEEN_LOOKS, Some(move || stop.check().is_err()))?;
        let outcome = connection.execute(sql, parameters);
        connection.progress_handler(0, None::<fn() -> bool>)?;
        Ok(outcome.map(drop)?)
    }

    /// Copies the log into the database, and says whether every reader had left it.
    pub fn checkpoint(&self, mode: &str) -> Result<bool> {
        self.connection().busy_timeout(READERS_TIMEOUT)?;
        let sql = format!("PRAGMA wal_checkpoint({mode})");
        let is_blocked = self.connection().query_row(&sql, [], |row| row.get::<_, bool>(0));
        self.connection().busy_timeout(Duration::ZERO)?;
        Ok(!is_blocked?)
    }

    pub fn check_in_place(&self) -> Result<()> {
        self.place.as_ref().map_or(Ok(()), |place| place.check(self.rescue(place)))
    }

    /// If the file has been parted from its log, puts the earlier writes where they can be found.
    fn rescue(&self, place: &Place) -> Fate {
        let fate = place.fate(self.log);
        if fate == Fate::PartedFromLog {
            _ = self.checkpoint("TRUNCATE");
        }
        if fate != Fate::InPlace {
            _ = leave_log_alone(self.connection(), true);
        }
        fate
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let Some(place) = &self.place else { return };
        if self.process == process::id() {
            self.rescue(place);
        } else {
            // Closing it would let go of the parent's locks.
            mem::forget(self.connection.take());
        }
    }
}
