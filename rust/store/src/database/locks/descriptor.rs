//! Descriptors that can be let go without harm to another copy of SQLite in this process.
//!
//! Python's `sqlite3` takes POSIX locks, and a process loses all of those on a file when it closes *any*
//! descriptor of that file. `sqlite3` would then go on as if it had them, and could delete a log that
//! others are writing to. So while this process has such a lock, a descriptor of that file is *parked*
//! instead: it stays open, has no locks of its own, and is used again when the file is next opened.

#![expect(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_int;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use dwindle_core::lock;

use crate::files::FileId;

struct Parked {
    file: File,
    id: FileId,
    /// `O_RDONLY` or `O_RDWR`.
    access: c_int,
}

static PARKED: Mutex<Vec<Parked>> = Mutex::new(Vec::new());

thread_local! {
    static HELD_FOR_FORK: Cell<Option<MutexGuard<'static, Vec<Parked>>>> = const { Cell::new(None) };
}

/// An open file that may be a store's. It is `None` only while it is dropped.
pub struct Descriptor(Option<File>);

impl Descriptor {
    pub fn open(path: &Path) -> io::Result<Self> {
        reuse(path, libc::O_RDONLY)
            .map_or_else(|| File::open(path), Ok)
            .map(|file| Self(Some(file)))
    }

    pub fn open_to_write(path: &Path) -> io::Result<Self> {
        let open = || File::options().read(true).write(true).open(path);
        reuse(path, libc::O_RDWR).map_or_else(open, Ok).map(|file| Self(Some(file)))
    }

    pub fn file(&self) -> &File {
        self.0.as_ref().expect("it is not being dropped")
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(close_or_park);
    }
}

/// Runs a command on the open file's own locks. A `len` of 0 reaches to the end.
pub fn lock_command(
    file: &File,
    command: c_int,
    kind: c_int,
    start: i64,
    len: i64,
) -> Option<libc::flock> {
    // SAFETY: zeros are a valid `flock`, and the descriptor is open.
    unsafe {
        let mut lock =
            libc::flock { l_type: kind as _, l_start: start, l_len: len, ..std::mem::zeroed() };
        (libc::fcntl(file.as_raw_fd(), command, &mut lock) == 0).then_some(lock)
    }
}

/// A lock that anything but this open file has, at or after `start`.
pub fn lock_of_another(file: &File, start: i64) -> Option<libc::flock> {
    lock_command(file, libc::F_OFD_GETLK, libc::F_WRLCK, start, 0)
        .filter(|found| c_int::from(found.l_type) != libc::F_UNLCK)
}

/// A parked descriptor of the file at `path`.
pub fn reuse(path: &Path, access: c_int) -> Option<File> {
    let mut parked = lock(&PARKED);
    let id = parked.first().and_then(|_| FileId::at(path))?;
    let place = parked.iter().position(|other| other.id == id && other.access == access)?;
    let mut file = parked.swap_remove(place).file;
    _ = file.rewind();
    Some(file)
}

/// Also closes the parked descriptors that are no longer needed.
pub fn close_or_park(file: File) {
    let mut parked = lock(&PARKED);
    parked.retain(|other| has_posix_lock(&other.file, other.id));
    let Ok(id) = file.metadata().map(|found| FileId::of(&found)) else { return };
    if has_posix_lock(&file, id) {
        lock_command(&file, libc::F_OFD_SETLK, libc::F_UNLCK, 0, 0);
        _ = file.unlock();
        // SAFETY: the descriptor is open, and this command takes no argument.
        let access = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETFL) } & libc::O_ACCMODE;
        parked.push(Parked { file, id, access });
    }
}

/// Whether this process has a POSIX lock on the file.
///
/// `F_OFD_GETLK` names only one lock of the many that may overlap. So if there is any, the kernel is
/// asked about each descriptor of the file. Where it cannot be asked, the safe answer is yes.
fn has_posix_lock(file: &File, id: FileId) -> bool {
    if lock_of_another(file, 0).is_none() {
        return false;
    }
    let Ok(descriptors) = fs::read_dir("/proc/self/fd") else { return true };
    descriptors.flatten().filter(|entry| FileId::at(&entry.path()) == Some(id)).any(|entry| {
        let locks = fs::read_to_string(Path::new("/proc/self/fdinfo").join(entry.file_name()));
        locks.is_ok_and(|locks| locks.contains("POSIX"))
    })
}

pub fn before_fork() {
    HELD_FOR_FORK.set(Some(lock(&PARKED)));
}

/// A child has no POSIX locks yet, and must not share a descriptor that its parent may lock again.
pub fn after_fork(is_child: bool) {
    if let Some(mut parked) = HELD_FOR_FORK.take()
        && is_child
    {
        parked.clear();
    }
}
