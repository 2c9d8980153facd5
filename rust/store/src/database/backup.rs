//! Writing a copy of a whole store, over nothing but an older copy.
//!
//! A backup records the store's fingerprint in a table of its own. So a backup that has since been used
//! as a store is told from one that was only looked at.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use rusqlite::OpenFlags;

use super::connection::{connect, has_table, within};
use super::handle::Database;
use super::link::Link;
use super::locks::{self, Descriptor};
use super::read_only::connect_without_locks;
use super::{forks, place};
use crate::error::{Error, Result};
use crate::files;
use crate::replacement::Replacement;
use crate::rows::{Value, integer, of_integer, table};
use crate::stop::Stop;

table!(BACKUP, backup, 1, "fingerprint");

/// The last format version whose backups had no fingerprint.
const LAST_UNMARKED_VERSION: i64 = 2;

impl Database {
    /// Writes one state of the store to a file of its own, while others go on writing.
    pub fn backup(&self, path: &Path, stop: &Stop) -> Result<()> {
        stop.check()?;
        let target = files::resolve(path)?;
        self.refuse_open_target(&target)?;
        // Once now, so that a refusal is quick.
        self.call(stop, || self.check_replaceable(&target, stop).map(drop))?;

        let copy = Replacement::private(&target, self.file_path())?;
        let copy_path = copy.path();
        let about_target = |error: Error| match error.is_busy() || error.is_damage() {
            true => error,
            // The store is only read, so a full disk is the target's.
            false => error.about(&target, self.format.title),
        };
        let write_copy = |link: &mut Link| {
            // An attempt that was turned away may have begun to write.
            copy.file().set_len(0).map_err(Error::at(&target))?;
            let name = Value::Text(copy_path.as_os_str().as_encoded_bytes());
            link.execute_at_length("VACUUM INTO ?", [name], stop).map_err(about_target)
        };
        self.call(stop, || self.with_own_link(write_copy))?;
        self.call(stop, || self.mark_as_backup(&copy_path, stop).map_err(about_target))?;
        copy.sync()?;

        self.call(stop, || {
            let _nobody_else = self.check_replaceable(&target, stop)?;
            // SQLite would apply a log or a journal that an earlier file of this name left.
            place::remove_log(&target);
            _ = fs::remove_file(files::beside(&target, "-journal"));
            copy.put_in_place()
        })
    }

    /// Refuses a resolved path that belongs to this store, or to another that this process has open.
    pub fn refuse_open_target(&self, target: &Path) -> Result<()> {
        match self.is_own_file(target) || forks::is_open(target) {
            true => {
                Err(Error::exists(target, "it belongs to a store that is open; give another path"))
            }
            false => Ok(()),
        }
    }

    fn mark_as_backup(&self, path: &Path, stop: &Stop) -> Result<()> {
        let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.execute_batch("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")?;
        within(&connection, "BEGIN", |copy| {
            copy.execute_batch(
                "CREATE TABLE IF NOT EXISTS backup (fingerprint INTEGER NOT NULL, checksum INTEGER NOT NULL)",
            )?;
            BACKUP.clear(copy)?;
            BACKUP.insert(copy, &[of_integer((self.format.fingerprint)(copy, stop)?)])
        })
    }

    /// Refuses a target whose replacement would lose anything. While the result lives, that stays true.
    fn check_replaceable(&self, target: &Path, stop: &Stop) -> Result<Option<Descriptor>> {
        if files::is_absent_or_empty(target) {
            return Ok(None);
        }
        let advice = "give another path, or delete the file first; to bring a backup back, call restore on the live store";
        let file = match locks::keep_others_out(target) {
            Ok(Some(file)) => file,
            Ok(None) => {
                return Err(Error::exists(target, format!("a process has it open; {advice}")));
            }
            // Another backup is about to replace it.
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => return Err(Error::busy()),
            Err(cause) => return Err(Error::at(target)(cause)),
        };
        match self.is_unchanged_backup(target, &file, stop) {
            Ok(true) => Ok(Some(file)),
            Err(error) if !error.is_damage() && !matches!(error, Error::Format(_)) => Err(error),
            _ => {
                let problem = format!(
                    "it is no backup of {}, or has been changed since it was made",
                    self.format.title
                );
                Err(Error::exists(target, format!("{problem}; {advice}")))
            }
        }
    }

    fn is_unchanged_backup(&self, path: &Path, file: &Descriptor, stop: &Stop) -> Result<bool> {
        within(&connect_without_locks(path)?, "BEGIN", |connection| {
            let version = self.format.recognise(connection, path)?;
            if !has_table(connection, BACKUP.name)? {
                // Opening a backup as a store puts it in WAL mode for good.
                let was_never_opened =
                    place::header(file).is_some_and(|header| !header.is_in_wal_mode);
                return Ok(version <= LAST_UNMARKED_VERSION && was_never_opened);
            }
            let recorded: i64 =
                BACKUP.only(connection, backup!(""), [], |[fingerprint]| integer(fingerprint))?;
            Ok(recorded == (self.format.fingerprint)(connection, stop)?)
        })
    }
}
