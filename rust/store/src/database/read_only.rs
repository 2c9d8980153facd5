//! Reading a database without changing it, and without leaving any file beside it.
//!
//! SQLite's usual read of a WAL database makes a log and a `-shm` file. That fails in a read-only folder,
//! and beside a read-only file it leaves read-only files that block the next writer. So a database that
//! no writer has open is read with no locks, and is watched for a writer that turns up.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use rusqlite::{Connection, OpenFlags};

use super::connection::{connect, leave_log_alone, open_log};
use super::{locks, place};
use crate::error::{Error, Result};
use crate::files::{FileId, log_files};

/// What a database's files looked like when a connection with no locks was made to it.
#[derive(PartialEq)]
pub struct Stamp {
    path: PathBuf,
    files: [Option<(FileId, u64, Option<SystemTime>)>; 3],
}

impl Stamp {
    fn of(path: &Path) -> Self {
        let [log, shm] = log_files(path);
        let look = |path: &Path| {
            fs::metadata(path)
                .ok()
                .map(|found| (FileId::of(&found), found.len(), found.modified().ok()))
        };
        Self { path: path.to_owned(), files: [path, &log, &shm].map(look) }
    }

    /// Whether nobody has begun to write since.
    pub fn is_current(&self) -> bool {
        *self == Self::of(&self.path)
    }
}

/// A connection that takes part in SQLite's locking if a writer may have the database open. Otherwise
/// it comes with a stamp, and what it reads holds only while that stamp is current.
pub fn connect_to_read(path: &Path) -> Result<(Connection, Option<Stamp>)> {
    // If the log went before the first read, SQLite would make a new one that belongs to this reader.
    let file = place::probe(path).and_then(io::Result::ok);
    if !file.iter().all(locks::keep_log) {
        return Err(Error::busy());
    }
    let stamp = Stamp::of(path);
    let (connection, stamp) = if has_log(path) && log_files(path)[1].exists() {
        (connect_with(path, "readonly_shm=1")?, None)
    } else {
        // The latest writes may be in a log beside another name of the file. A backup has no log.
        if file.as_ref().and_then(place::header).is_some_and(|header| header.is_in_wal_mode) {
            place::refuse_second_name(path)?;
        }
        (connect_without_locks(path)?, Some(stamp))
    };
    open_log(&connection)?;
    Ok((connection, stamp))
}

pub fn connect_without_locks(path: &Path) -> Result<Connection> {
    if !has_log(path) {
        return connect_with(path, "immutable=1");
    }
    // In this mode SQLite indexes the log in its own memory, and needs no `-shm` file.
    let connection =
        connect_with(path, if cfg!(windows) { "vfs=win32-none" } else { "vfs=unix-none" })?;
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    Ok(connection)
}

/// A backup is not in WAL mode, so a log beside one is left over from another file.
fn has_log(path: &Path) -> bool {
    let header = || place::probe(path).and_then(|file| place::header(&file.ok()?));
    log_files(path)[0].exists() && header().is_none_or(|header| header.is_in_wal_mode)
}

fn connect_with(path: &Path, option: &str) -> Result<Connection> {
    // Escaped whole, since a Windows long path has no other form as a URI.
    let mut uri = String::from("file:");
    for byte in path.as_os_str().as_encoded_bytes() {
        _ = write!(uri, "%{byte:02x}");
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = connect(Path::new(&format!("{uri}?{option}")), flags)?;
    leave_log_alone(&connection, true)?;
    Ok(connection)
}
