//! The SQLite file of either store: its connections, its transactions, and waiting for others.
//!
//! A call is a series of *attempts*. One that finds another process in its way lets go of everything,
//! sleeps a little and starts again, so that a long wait holds up neither a `fork` nor `close`, and
//! can be stopped. An attempt takes its locks in this order:
//!
//! 1. the guard that holds off a `fork`;
//! 2. any of the store's own, such as those of cached groups;
//! 3. the one connection that writes, or one from the pool of those that read.
//!
//! So no read waits for a write's sync, or for another read. In memory there is only one connection.

mod backup;
mod erasure;
mod forks;
mod link;
mod open;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod own_locks;
mod place;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use dwindle_core::{fork, lock};
pub use erasure::note_removal;
pub use forks::{is_open, register_fork_handlers};
pub use link::LargeCache;
use link::Link;
use place::{Fate, Place};
use rusqlite::Connection;

use crate::error::{Error, Result};
use crate::stop::Stop;

/// How long a call waits for another process.
const TIMEOUT: Duration = Duration::from_secs(60);
/// A shorter wait is not worth being able to stop.
const SHORT_WAIT: Duration = Duration::from_millis(20);
/// Each holds four descriptors.
const MOST_IDLE_READERS: usize = 8;

/// What makes a file one kind of store.
pub struct Format {
    /// As in "is not a drawer store".
    pub title: &'static str,
    pub class_name: &'static str,
    pub application_id: [u8; 4],
    pub version: i64,
    /// Makes the tables, with no rows.
    pub tables: &'static str,
    /// What format 1 had instead.
    pub old_tables: &'static [&'static str],
    /// Fills the tables from those of a file of format 1, which may be the same file.
    pub fill_from_version_1: fn(&Connection, &Connection, &Stop) -> Result<()>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// On the disk when the call returns.
    Synced,
    /// It outlives its process at once, and a power cut after the next synced write.
    Deferred,
}

pub struct Database {
    format: &'static Format,
    /// `None` in memory.
    place: Option<Arc<Place>>,
    /// Made when it is needed, as after a fork.
    writer: Mutex<Option<Link>>,
    readers: Mutex<Vec<Link>>,
    has_deferred_writes: AtomicBool,
    is_closed: AtomicBool,
}

impl Database {
    pub fn path(&self) -> &Path {
        self.place.as_ref().map_or(Path::new(":memory:"), |place| &place.path)
    }

    pub fn is_in_memory(&self) -> bool {
        self.place.is_none()
    }

    /// Makes attempts until one finds nobody in its way.
    pub fn call<T>(&self, stop: &Stop, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        retry(self.path(), self.format, stop, || {
            attempt().inspect_err(|error| {
                // Their locks would keep the file from being opened again.
                if matches!(error, Error::System { .. }) && self.is_overwritten() {
                    self.disconnect();
                }
            })
        })
    }

    fn is_overwritten(&self) -> bool {
        self.place.as_ref().is_some_and(|place| place.is_overwritten())
    }

    /// Closes the idle connections to a file. They are made again when they are needed.
    fn disconnect(&self) {
        lock(&self.readers).clear();
        *lock(&self.writer) = None;
    }

    /// A call that reads one state of the store.
    pub fn read<T>(
        &self,
        stop: &Stop,
        mut work: impl FnMut(&Connection) -> Result<T>,
    ) -> Result<T> {
        self.call(stop, || self.snapshot(&mut work))
    }

    /// A call that writes all or nothing.
    pub fn write<T>(
        &self,
        stop: &Stop,
        durability: Durability,
        mut work: impl FnMut(&Connection) -> Result<T>,
    ) -> Result<T> {
        self.call(stop, || self.transaction(durability, &mut work))
    }

    /// Within an attempt: reads one state of the store.
    pub fn snapshot<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let Some(place) = &self.place else { return self.with_writer(|link| link.snapshot(work)) };
        self.check_open()?;
        if place.is_overwritten() {
            place.check(Fate::Superseded)?;
        }
        let idle = lock(&self.readers).pop().and_then(Link::if_of_this_process);
        let link = idle.map_or_else(|| Link::connect(place), Ok)?;
        let outcome = link.snapshot(work);
        let mut readers = lock(&self.readers);
        if readers.len() < MOST_IDLE_READERS && !self.is_closed.load(SeqCst) {
            readers.push(link);
        }
        outcome
    }

    /// Within an attempt: writes all or nothing.
    pub fn transaction<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        self.with_writer(|link| {
            let (result, has_written) = link.transaction(durability, work)?;
            // A synced commit also syncs all before it, if it writes anything.
            if has_written {
                self.has_deferred_writes.store(durability == Durability::Deferred, SeqCst);
            }
            Ok(result)
        })
    }

    fn with_writer<T>(&self, work: impl FnOnce(&mut Link) -> Result<T>) -> Result<T> {
        let mut writer = lock(&self.writer);
        self.check_open()?;
        if let Some(place) = &self.place {
            let link = writer.take().and_then(Link::if_of_this_process);
            *writer = Some(link.map_or_else(|| Link::connect(place), Ok)?);
        }
        work(writer.as_mut().expect("an open store in memory keeps its connection"))
    }

    fn check_open(&self) -> Result<()> {
        match self.is_closed.load(SeqCst) {
            true => Err(Error::input(
                "store",
                format!("is closed; open a new {}", self.format.class_name),
            )),
            false => Ok(()),
        }
    }

    /// Runs `flush`, and lets go of the file even if that fails. Closing twice is harmless.
    pub fn close(&self, flush: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.is_closed.load(SeqCst) {
            return Ok(());
        }
        let flushed = flush();
        if matches!(flushed, Err(Error::Stopped)) {
            return flushed;
        }
        let _no_fork = fork::hold_off();
        let mut writer = lock(&self.writer);
        let was_closed = self.is_closed.swap(true, SeqCst);
        lock(&self.readers).clear();
        *writer = None;
        if let Some(place) = &self.place {
            place.let_go();
        }
        // Another thread's `close` may have come first, and failed this one's flush.
        if was_closed { Ok(()) } else { flushed }
    }
}

/// Makes attempts on the file at `path`, and words their errors.
fn retry<T>(
    path: &Path,
    format: &Format,
    stop: &Stop,
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    let mut first_failure = None;
    loop {
        let no_fork = fork::hold_off();
        match attempt() {
            Err(error) if error.is_busy() => drop(no_fork),
            outcome => return outcome.map_err(|error| error.about(path, format.title)),
        }
        let waited = first_failure.get_or_insert_with(Instant::now).elapsed();
        if waited > TIMEOUT {
            let (path, seconds) = (path.display(), TIMEOUT.as_secs());
            let problem =
                format!("{path} was locked by another process for {seconds} s; try again");
            return Err(Error::Timeout(problem));
        }
        if waited > SHORT_WAIT {
            stop.check()?;
        }
        // A busy writer leaves only short gaps, so a waiter must look often to get its turn.
        thread::sleep((waited / 200).clamp(Duration::from_micros(50), Duration::from_millis(5)));
    }
}

impl Format {
    fn foreign(&self, path: &Path) -> Error {
        Error::Format(format!("{} is not {}; give another path", path.display(), self.title))
    }

    /// The version of a file that is of this kind.
    fn recognise(&self, connection: &Connection, path: &Path) -> Result<i64> {
        let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
        if pragma("application_id")? != i64::from(i32::from_be_bytes(self.application_id)) {
            return Err(self.foreign(path));
        }
        match pragma("user_version")? {
            version if (1..=self.version).contains(&version) => Ok(version),
            version => Err(Error::of_version(path, version, self.version)),
        }
    }
}

/// The files that SQLite keeps beside a database in WAL mode.
fn log_files(path: &Path) -> [PathBuf; 2] {
    ["-wal", "-shm"].map(|suffix| crate::files::beside(path, suffix))
}
