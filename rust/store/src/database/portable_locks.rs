//! Stands in for `locks/` on systems where a file's locks belong to the whole process. Nothing can be
//! claimed there, since closing a second descriptor would drop SQLite's own locks.

use std::fs::File;
use std::io;
use std::path::Path;

pub struct Descriptor(File);

impl Descriptor {
    pub fn open(path: &Path) -> io::Result<Self> {
        File::open(path).map(Self)
    }

    pub fn file(&self) -> &File {
        &self.0
    }
}

pub fn install() -> bool {
    false
}

pub fn claim_log(_shm: &Path, _inode: u64) -> Option<Descriptor> {
    None
}

pub fn is_log_claimed_by_another(_shm: &Path, _inode: u64) -> bool {
    false
}

pub fn claim_presence(_store: &Descriptor) {}

pub fn keep_log(_database: &Descriptor) -> bool {
    true
}

/// A store that is open has a log beside it, and one that was closed has none.
pub fn keep_others_out(path: &Path) -> io::Result<Option<Descriptor>> {
    let [log, _] = crate::files::log_files(path);
    if log.exists() { Ok(None) } else { Descriptor::open(path).map(Some) }
}

#[cfg(unix)]
pub fn before_fork() {}

#[cfg(unix)]
pub fn after_fork(_is_child: bool) {}
