//! Getting removed bytes out of a store's files.
//!
//! SQLite overwrites what it deletes, but in a new copy of the page, at the end of the log. The old
//! bytes are gone only once the whole log has been copied into the database and cut to nothing, and
//! that must wait for every reader of an earlier state.
//!
//! The file counts the writes that removed something, and how many of them have been erased. So any
//! process can finish what another began, and with nothing to erase nobody waits.

use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::checkpoint::{self, LEAST_PATIENCE, MOST_PATIENCE};
use super::handle::{Database, TIMEOUT};
use super::link::Durability;
use crate::error::{Error, Result};
use crate::rows::{integer, of_integer, table};
use crate::stop::Stop;

table!(ERASURE, erasure, 2, "removals, erased");

pub(super) fn create(connection: &Connection) -> Result<()> {
    connection.execute_batch(
        "CREATE TABLE erasure (
            removals INTEGER NOT NULL,
            erased INTEGER NOT NULL,
            checksum INTEGER NOT NULL
        )",
    )?;
    ERASURE.insert(connection, &[of_integer(0), of_integer(0)])
}

fn read(connection: &Connection) -> Result<(i64, i64)> {
    ERASURE.only(connection, erasure!(""), [], |[removals, erased]| {
        Ok((integer(removals)?, integer(erased)?))
    })
}

fn write(connection: &Connection, removals: i64, erased: i64) -> Result<()> {
    let update = "UPDATE erasure SET removals = ?1, erased = ?2, checksum = ?3";
    ERASURE.update(connection, update, &[of_integer(removals), of_integer(erased)])
}

/// Call it in any write that removes or overwrites what a user stored.
pub fn note_removal(connection: &Connection) -> Result<()> {
    let (removals, erased) = read(connection)?;
    write(connection, removals + 1, erased)
}

impl Database {
    /// Syncs this store's deferred writes, and erases what any process has removed.
    pub fn flush(&self, stop: &Stop) -> Result<()> {
        if self.has_deferred_writes.load(SeqCst) && self.writes_to_file() {
            // SQLite would not write a page that is left as it was.
            self.write(stop, Durability::Synced, |connection| {
                let (removals, erased) = read(connection)?;
                write(connection, removals + 1, erased + 1)
            })?;
        }
        self.erase(stop, TIMEOUT)
    }

    /// Erases unless a reader is in the way. A later flush then does.
    pub(super) fn try_to_erase(&self, stop: &Stop) -> Result<()> {
        match self.erase(stop, Duration::from_secs(1)) {
            Err(Error::Timeout(_)) => Ok(()),
            outcome => outcome,
        }
    }

    fn erase(&self, stop: &Stop, timeout: Duration) -> Result<()> {
        if self.call(stop, || Ok(self.is_overwritten()))? {
            return Ok(());
        }
        let (removals, erased) = self.read(stop, read)?;
        if erased >= removals || !self.writes_to_file() {
            return Ok(());
        }
        self.empty_log(stop, timeout)?;
        self.call(stop, || {
            match self.transaction(Durability::Synced, |connection| {
                let (latest, erased) = read(connection)?;
                // A write that changes no page is not synced, and must not pass for one that is.
                if erased < removals { write(connection, latest, removals) } else { Ok(()) }
            }) {
                // The bytes are gone. Without the note, the next flush only does the work again.
                Err(error) if error.is_busy() => Ok(()),
                outcome => outcome,
            }
        })
    }

    /// Takes turns at two waits. First it waits, beside the writers, for the readers that were there at
    /// its last try to leave. Only then does it keep writers out again, and for twice as long. So steady
    /// reads cannot outlast it, and a reader that never ends costs the writers next to nothing.
    fn empty_log(&self, stop: &Stop, timeout: Duration) -> Result<()> {
        let started = Instant::now();
        let mut patience = LEAST_PATIENCE;
        let mut pages_at_last_try = 0;
        let mut try_once = || {
            self.with_writer(|link| {
                link.check_in_place()?;
                let copied = checkpoint::copy_log(link.connection())?;
                if (copied.copied_pages + 1..=copied.log_pages).contains(&pages_at_last_try) {
                    return Ok(false);
                }
                let emptied = checkpoint::empty_log(link.connection(), patience)?;
                // With no new writes, new readers stay out of the log, and more patience would not help.
                if emptied.log_pages != pages_at_last_try {
                    patience = (2 * patience).min(MOST_PATIENCE);
                }
                pages_at_last_try = emptied.log_pages.max(copied.log_pages);
                Ok(emptied.is_done)
            })
        };
        while !self.call(stop, &mut try_once)? {
            stop.check()?;
            if started.elapsed() > timeout {
                return Err(Error::Timeout(format!(
                    "{} has had a reader for {} s, so what was removed is still in its files; the \
                    removal stands, and flush() erases it once that reader is done",
                    self.path().display(),
                    timeout.as_secs()
                )));
            }
            thread::sleep((started.elapsed() / 4).min(Duration::from_millis(200)));
        }
        Ok(())
    }
}
