//! One connection to a store, which knows when its file has left its path.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::{mem, process};

use rusqlite::{Connection, OpenFlags, Params};

use super::checkpoint::{self, LEAST_PATIENCE, PAGES_BETWEEN_TRIES};
use super::connection::{USUAL_CACHE, connect, leave_log_alone, open_log, within};
use super::locks::Descriptor;
use super::place::{FileStatus, Place};
use super::read_only::{Stamp, connect_to_read};
use crate::error::{Error, Result};
use crate::files::FileId;
use crate::stop::Stop;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// On the disk when the call returns.
    Synced,
    /// It outlives its process at once, and a power cut after the next synced write.
    Deferred,
}

pub struct Link {
    /// `None` only while it is dropped.
    connection: Option<Connection>,
    /// Only for a file that may be written.
    place: Option<Arc<Place>>,
    /// The write-ahead log that this connection has open.
    log: Option<FileId>,
    _claim_on_log: Option<Descriptor>,
    /// Only for a file that is read with no locks.
    stamp: Option<Stamp>,
    /// The process whose locks it holds. `None` for a database with no file that others could open.
    process: Option<u32>,
    durability: Durability,
    /// The length of the log after this connection's last commit, and at its last checkpoint.
    log_pages: Arc<AtomicI32>,
    checkpointed_at: i32,
}

impl Link {
    pub fn in_memory() -> Result<Self> {
        Self::of(connect(Path::new(":memory:"), OpenFlags::SQLITE_OPEN_READ_WRITE)?)
    }

    /// To a new database in a file that has no name, and goes when the connection or the process does.
    pub fn temporary() -> Result<Self> {
        Self::of(connect(Path::new(""), OpenFlags::SQLITE_OPEN_READ_WRITE)?)
    }

    pub fn read_only(path: &Path) -> Result<Self> {
        let (connection, stamp) = connect_to_read(path)?;
        let mut link = Self::of(connection)?;
        link.stamp = stamp;
        link.process = Some(process::id());
        Ok(link)
    }

    /// To a file that is a store already.
    pub fn connect(place: &Arc<Place>) -> Result<Self> {
        place.check(place.status(None))?;
        let mut link = Self::of(connect(&place.path, OpenFlags::SQLITE_OPEN_READ_WRITE)?)?;
        link.log = place.log();
        link._claim_on_log = place.claim_log();
        link.place = Some(Arc::clone(place));
        link.process = Some(process::id());
        Ok(link)
    }

    fn of(mut connection: Connection) -> Result<Self> {
        open_log(&connection)?;
        connection
            .execute_batch("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8388608")?;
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
            place: None,
            log: None,
            _claim_on_log: None,
            stamp: None,
            process: None,
            durability: Durability::Synced,
            log_pages,
            checkpointed_at: 0,
        })
    }

    /// Whether it is a parent's, which a fork that ran no handlers has left to this child.
    fn is_inherited(&self) -> bool {
        self.process.is_some_and(|owner| owner != process::id())
    }

    fn is_outdated(&self) -> bool {
        self.stamp.as_ref().is_some_and(|stamp| !stamp.is_current())
    }

    pub fn if_usable(self) -> Option<Self> {
        (!self.is_inherited() && !self.is_outdated()).then_some(self)
    }

    pub fn connection(&self) -> &Connection {
        self.connection.as_ref().expect("it is not being dropped")
    }

    pub fn snapshot<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.unless_outdated(within(self.connection(), "BEGIN", work))
    }

    /// A read with no locks is tried again if a writer has turned up meanwhile.
    fn unless_outdated<T>(&self, outcome: Result<T>) -> Result<T> {
        if self.is_outdated() { Err(Error::busy()) } else { outcome }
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
        if pages >= self.checkpointed_at + PAGES_BETWEEN_TRIES {
            // The write stands whatever becomes of this.
            let has_restarted = checkpoint::restart_log(self.connection())
                .is_ok_and(|checkpoint| checkpoint.is_done);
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
        let connection = self.connection.as_mut().expect("it is not being dropped");
        let stop = stop.clone();
        connection.progress_handler(STEPS_BETWEEN_LOOKS, Some(move || stop.check().is_err()))?;
        let outcome = connection.execute(sql, parameters);
        connection.progress_handler(0, None::<fn() -> bool>)?;
        self.unless_outdated(outcome.map(drop).map_err(Error::from))
    }

    pub fn check_in_place(&self) -> Result<()> {
        self.place.as_ref().map_or(Ok(()), |place| place.check(self.rescue(place)))
    }

    /// If the file has been parted from its log, puts the earlier writes where they can be found.
    fn rescue(&self, place: &Place) -> FileStatus {
        let status = place.status(self.log);
        if status == FileStatus::PartedFromLog {
            _ = checkpoint::empty_log(self.connection(), LEAST_PATIENCE);
        }
        if status != FileStatus::InPlace {
            _ = leave_log_alone(self.connection(), true);
        }
        status
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if self.is_inherited() {
            // Closing it would let go of the parent's locks.
            mem::forget(self.connection.take());
        } else if let Some(place) = &self.place {
            self.rescue(place);
        }
    }
}
