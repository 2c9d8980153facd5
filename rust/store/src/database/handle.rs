//! An open store's connections, and the attempts that every call makes on them.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, thread};

use dwindle_core::{fork, lock};
use rusqlite::Connection;

use super::format::Format;
use super::link::{Durability, Link};
use super::locks::Descriptor;
use super::place::{FileStatus, Place};
use crate::error::{Error, Result};
use crate::files::{is_same_file, log_files};
use crate::stop::Stop;

/// How long a call waits for another process.
pub(super) const TIMEOUT: Duration = Duration::from_secs(60);
/// A call that has waited longer than this starts to watch for Ctrl-C.
const SHORT_WAIT: Duration = Duration::from_millis(20);
/// Each connection holds four descriptors.
const MOST_IDLE_READERS: usize = 8;

/// Where a store's rows are.
pub(super) enum Home {
    Memory,
    File(Arc<Place>),
    ReadOnly {
        /// Shows other processes that the file is open.
        presence: Mutex<Option<Descriptor>>,
        /// Whether the file is of an earlier format, so that a private, migrated copy is read instead.
        is_copy: bool,
    },
}

pub struct Database {
    pub(super) format: &'static Format,
    path: PathBuf,
    home: Home,
    /// For a file, it is made when it is needed, as after a fork. Otherwise it is the only connection.
    writer: Mutex<Option<Link>>,
    readers: Mutex<Vec<Link>>,
    pub(super) has_deferred_writes: AtomicBool,
    is_closed: AtomicBool,
}

impl Database {
    pub(super) fn new(
        format: &'static Format,
        path: PathBuf,
        home: Home,
        first: Link,
    ) -> Arc<Self> {
        let database = Self {
            format,
            path,
            home,
            writer: Mutex::default(),
            readers: Mutex::default(),
            has_deferred_writes: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
        };
        if database.has_one_connection() {
            *lock(&database.writer) = Some(first);
        } else {
            lock(&database.readers).push(first);
        }
        Arc::new(database)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `None` in memory.
    pub(super) fn file_path(&self) -> Option<&Path> {
        (!matches!(self.home, Home::Memory)).then_some(&self.path)
    }

    /// Whether a resolved path is that of the store's file, or of a file beside it.
    pub fn is_own_file(&self, path: &Path) -> bool {
        self.file_path().is_some_and(|own| {
            is_same_file(own, path) || log_files(own).iter().any(|log| is_same_file(log, path))
        })
    }

    /// Whether its writes go to a file, and so need to be synced and erased.
    pub fn writes_to_file(&self) -> bool {
        matches!(self.home, Home::File(_))
    }

    pub fn is_read_only(&self) -> bool {
        matches!(self.home, Home::ReadOnly { .. })
    }

    pub(super) fn is_closed(&self) -> bool {
        self.is_closed.load(SeqCst)
    }

    fn has_one_connection(&self) -> bool {
        matches!(self.home, Home::Memory | Home::ReadOnly { is_copy: true, .. })
    }

    /// A new connection to a store that can have several.
    fn connect(&self) -> Result<Link> {
        match &self.home {
            Home::File(place) => Link::connect(place),
            _ => Link::read_only(&self.path),
        }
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

    pub(super) fn is_overwritten(&self) -> bool {
        matches!(&self.home, Home::File(place) if place.is_overwritten())
    }

    /// Closes the idle connections to a file. They are made again when they are needed.
    pub(super) fn disconnect(&self) {
        if !self.has_one_connection() {
            lock(&self.readers).clear();
            *lock(&self.writer) = None;
        }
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
        if self.has_one_connection() {
            return self.with_writer(|link| link.snapshot(work));
        }
        self.check_open()?;
        if let Home::File(place) = &self.home
            && place.is_overwritten()
        {
            place.check(FileStatus::Replaced)?;
        }
        let idle = lock(&self.readers).pop().and_then(Link::if_usable);
        let link = idle.map_or_else(|| self.connect(), Ok)?;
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
        if self.is_read_only() {
            self.check_open()?;
            let problem = "the store is read-only, as its file or its folder was when it was opened; \
                make both writable and open it again, or restore it into a store at another path";
            return Err(Error::at(&self.path)(io::Error::new(
                io::ErrorKind::PermissionDenied,
                problem,
            )));
        }
        self.with_writer(|link| {
            let (result, has_written) = link.transaction(durability, work)?;
            // A synced commit also syncs all before it, if it writes anything.
            if has_written {
                self.has_deferred_writes.store(durability == Durability::Deferred, SeqCst);
            }
            Ok(result)
        })
    }

    pub(super) fn with_writer<T>(&self, work: impl FnOnce(&mut Link) -> Result<T>) -> Result<T> {
        let mut writer = lock(&self.writer);
        self.check_open()?;
        if !self.has_one_connection() {
            let link = writer.take().and_then(Link::if_usable);
            *writer = Some(link.map_or_else(|| self.connect(), Ok)?);
        }
        work(writer.as_mut().expect("an open store with one connection keeps it"))
    }

    /// For a long read, which gets a connection of its own where there can be several.
    pub(super) fn with_own_link<T>(&self, work: impl FnOnce(&mut Link) -> Result<T>) -> Result<T> {
        if self.has_one_connection() {
            return self.with_writer(work);
        }
        self.check_open()?;
        work(&mut self.connect()?)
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
        match &self.home {
            Home::Memory => {}
            Home::File(place) => place.let_go(),
            Home::ReadOnly { presence, .. } => *lock(presence) = None,
        }
        // Another thread's `close` may have come first, and failed this one's flush.
        if was_closed { Ok(()) } else { flushed }
    }
}

/// Makes attempts on the file at `path`, and words their errors.
pub(super) fn retry<T>(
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
            let path = path.display();
            let seconds = TIMEOUT.as_secs();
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
