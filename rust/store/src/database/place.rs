//! Where a store's file is, and whether it is still there.
//!
//! SQLite goes on writing to a file that was deleted, renamed or replaced, where nobody will find
//! what it wrote. And it takes whatever log lies beside a path for that of the file now there.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use dwindle_core::lock;

use super::format::Format;
use super::locks::{self, Descriptor};
use crate::error::{Error, Result};
use crate::files::{FileId, has_second_name, log_files};

pub struct Place {
    pub path: PathBuf,
    log_path: PathBuf,
    id: FileId,
    watch: Mutex<Watch>,
}

struct Watch {
    /// Only on Linux. Elsewhere, closing it would drop the locks of SQLite's connections.
    file: Option<Descriptor>,
    /// When the file had last been written, the last time that it was seen in place.
    modified: Option<SystemTime>,
    /// It is remembered, as whoever opens the file next puts it back in WAL mode.
    was_overwritten: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileStatus {
    InPlace,
    /// The file or its log has left its path. The log still belongs to the file.
    PartedFromLog,
    /// The file has other contents or another log by now, so this log would ruin it.
    Replaced,
}

impl Place {
    pub fn of(path: PathBuf) -> Result<Self> {
        let found = fs::metadata(&path).map_err(Error::at(&path))?;
        let file = probe(&path).transpose().map_err(Error::at(&path))?;
        file.iter().for_each(locks::claim_presence);
        let watch =
            Mutex::new(Watch { file, modified: found.modified().ok(), was_overwritten: false });
        let [log_path, _] = log_files(&path);
        Ok(Self { id: FileId::of(&found), path, log_path, watch })
    }

    pub fn let_go(&self) {
        lock(&self.watch).file = None;
    }

    pub fn log(&self) -> Option<FileId> {
        FileId::at(&self.log_path)
    }

    /// For a connection that has the log open. See [`remove_stale_log`].
    pub fn claim_log(&self) -> Option<Descriptor> {
        locks::claim_log(&log_files(&self.path)[1], self.id.inode())
    }

    /// `log` is the write-ahead log that the caller's connection has open, if it has connected yet.
    pub fn status(&self, log: Option<FileId>) -> FileStatus {
        let mut watch = lock(&self.watch);
        let Some(found) =
            fs::metadata(&self.path).ok().filter(|found| FileId::of(found) == self.id)
        else {
            return if watch.is_used_elsewhere() {
                FileStatus::Replaced
            } else {
                FileStatus::PartedFromLog
            };
        };
        watch.modified = found.modified().ok();
        if watch.is_overwritten() {
            return FileStatus::Replaced;
        }
        match log.map(|log| self.log().map(|found| found == log)) {
            None | Some(Some(true)) => FileStatus::InPlace,
            Some(Some(false)) => FileStatus::Replaced,
            Some(None) => FileStatus::PartedFromLog,
        }
    }

    /// Whether a backup was copied over the file. Unlike one that has left its path, it is then not
    /// even fit to be read.
    pub fn is_overwritten(&self) -> bool {
        lock(&self.watch).is_overwritten()
    }

    pub fn check(&self, status: FileStatus) -> Result<()> {
        const PROBLEM: &str = "the store's file was deleted, renamed or replaced while it was open, \
            so this call was refused; open the store again, and use restore to bring a backup back";
        match status {
            FileStatus::InPlace => Ok(()),
            _ => Err(Error::at(&self.path)(io::Error::other(PROBLEM))),
        }
    }
}

impl Watch {
    fn is_overwritten(&mut self) -> bool {
        self.was_overwritten |=
            self.file.as_ref().and_then(header).is_some_and(|header| !header.is_in_wal_mode);
        self.was_overwritten
    }

    /// Whether the file, which has left its path, has been opened under its new name.
    #[cfg(target_os = "linux")]
    fn is_used_elsewhere(&self) -> bool {
        use std::os::fd::AsRawFd;
        use std::os::unix::fs::MetadataExt;
        let Some(file) = self.file.as_ref().map(Descriptor::file) else { return true };
        let new_path = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()));
        // A rename changes the time of the file's status, and a write that of its contents too.
        let is_written_since = file.metadata().is_ok_and(|found| {
            found.modified().ok() != self.modified
                && (found.mtime(), found.mtime_nsec()) >= (found.ctime(), found.ctime_nsec())
        });
        is_written_since || new_path.is_ok_and(|path| log_files(&path)[0].exists())
    }

    #[cfg(not(target_os = "linux"))]
    fn is_used_elsewhere(&self) -> bool {
        false
    }
}

/// What the first bytes of a database say.
pub struct Header {
    pub is_in_wal_mode: bool,
    application_id: [u8; 4],
}

/// Opens the file beside SQLite, on systems where closing it again drops none of SQLite's locks.
pub fn probe(path: &Path) -> Option<io::Result<Descriptor>> {
    locks::install().then(|| Descriptor::open(path))
}

pub fn header(file: &Descriptor) -> Option<Header> {
    let file = file.file();
    let mut bytes = [0; 72];
    #[cfg(unix)]
    std::os::unix::fs::FileExt::read_exact_at(file, &mut bytes, 0).ok()?;
    #[cfg(not(unix))]
    io::Read::read_exact(&mut &*file, &mut bytes).ok()?;
    Some(Header { is_in_wal_mode: bytes[18] == 2, application_id: *bytes.last_chunk()? })
}

/// Each name of a file would get a log of its own, and one log's writes would overwrite the other's.
pub fn refuse_second_name(path: &Path) -> Result<()> {
    const PROBLEM: &str = "the file has a second name (a hard link), through which writes could be lost; \
        delete the other name, or open a copy of the file";
    if has_second_name(path) { Err(Error::at(path)(io::Error::other(PROBLEM))) } else { Ok(()) }
}

/// Removes a log that belongs to an earlier file of this path. A backup is not in WAL mode, so any log
/// beside a backup is stale. Beside another store, a stale log shows only while the earlier file is open.
///
/// Keep the result until the file is in WAL mode: it stops other processes from doing the same then.
pub fn remove_stale_log(path: &Path, format: &Format) -> Result<Option<Descriptor>> {
    const IN_USE: &str = "the log beside it belongs to a store that was replaced by this file while it \
        was open; close that store first, and use restore to bring a backup back";
    let Some(Ok(file)) = probe(path) else { return Ok(None) };
    let is_backup = || {
        header(&file).is_some_and(|found| {
            !found.is_in_wal_mode && found.application_id == format.application_id
        })
    };
    if !is_backup() && !is_log_of_another_file(path) {
        return Ok(None);
    }
    match file.file().try_lock() {
        Err(fs::TryLockError::WouldBlock) => return Err(Error::busy()),
        _ if is_backup() => remove_log(path),
        _ if !is_log_of_another_file(path) => {}
        // The old file's store empties it on noticing, and might then take new writes with it.
        _ if fs::metadata(&log_files(path)[0]).is_ok_and(|log| log.len() > 0) => {
            return Err(Error::at(path)(io::Error::other(IN_USE)));
        }
        _ => remove_log(path),
    }
    Ok(Some(file))
}

/// Whether the log beside a path is claimed for another file than the one that is there.
fn is_log_of_another_file(path: &Path) -> bool {
    FileId::at(path)
        .is_some_and(|id| locks::is_log_claimed_by_another(&log_files(path)[1], id.inode()))
}

pub fn remove_log(path: &Path) {
    for file in log_files(path) {
        _ = fs::remove_file(file);
    }
}
