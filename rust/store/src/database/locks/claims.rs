//! What an open store tells other processes, by locks on bytes that lie far past SQLite's own.

use std::io;
use std::path::Path;

use super::descriptor::{Descriptor, lock_command, lock_of_another};
use super::system_calls::install;
use crate::files::FileId;

const FIRST_CLAIM: i64 = 1 << 32;

/// A connection says which file its log belongs to by a lock in the `-shm` file, on this byte.
fn claim_of(inode: u64) -> i64 {
    FIRST_CLAIM + (inode % (1 << 62)).cast_signed()
}

/// The claim lasts as long as the result.
pub fn claim_log(shm: &Path, inode: u64) -> Option<Descriptor> {
    let shm = install().then(|| Descriptor::open(shm).ok())??;
    lock_command(shm.file(), libc::F_OFD_SETLK, libc::F_RDLCK, claim_of(inode), 1).map(|_| shm)
}

pub fn is_log_claimed_by_another(shm: &Path, inode: u64) -> bool {
    let claim = Descriptor::open(shm).ok().and_then(|shm| lock_of_another(shm.file(), FIRST_CLAIM));
    claim.is_some_and(|claim| claim.l_start != claim_of(inode))
}

/// Shows that a store is open, also while it has no connection, as just after a fork.
pub fn claim_presence(store: &Descriptor) {
    lock_command(store.file(), libc::F_OFD_SETLK, libc::F_RDLCK, FIRST_CLAIM, 1);
}

/// Takes SQLite's shared lock on a database, so that its last connection does not delete the log on
/// closing. It says no if that connection is closing just now.
pub fn keep_log(database: &Descriptor) -> bool {
    const SHARED_FIRST: i64 = 0x4000_0002;
    const SHARED_SIZE: i64 = 510;
    lock_command(database.file(), libc::F_OFD_SETLK, libc::F_RDLCK, SHARED_FIRST, SHARED_SIZE)
        .is_some()
}

/// `None` if any process has this database open. Otherwise none can start to use it while the result
/// lives, unless the file is read-only, and so safe from writers anyway.
///
/// The error is `WouldBlock` if another caller of this function is in the way, which lasts only a moment.
pub fn keep_others_out(path: &Path) -> io::Result<Option<Descriptor>> {
    let Ok(database) = Descriptor::open_to_write(path) else {
        let database = Descriptor::open(path)?;
        return Ok(lock_of_another(database.file(), 0).is_none().then_some(database));
    };
    let file = database.file();
    if lock_command(file, libc::F_OFD_SETLK, libc::F_WRLCK, 0, 0).is_none() {
        // No connection locks the file from its first byte on.
        let is_open = lock_of_another(file, 0).is_some_and(|other| other.l_start != 0);
        return if is_open { Ok(None) } else { Err(io::ErrorKind::WouldBlock.into()) };
    }
    match FileId::at(path) == Some(FileId::of(&file.metadata()?)) {
        true => Ok(Some(database)),
        false => Err(io::ErrorKind::WouldBlock.into()), // the other caller has replaced it
    }
}
