//! Makes the bundled SQLite's file locks belong to its connections, and not to the process.
//!
//! POSIX drops all of a process's locks on a file when it closes *any* descriptor of it. Copying a
//! store, reading it, or opening it with another copy of SQLite would therefore leave this process
//! looking absent, and others would delete the log under it. Linux has open-file-description locks,
//! which last as long as their own descriptor and also exclude the POSIX kind.
//!
//! SQLite lets its system calls be replaced, and two are:
//!
//! - `fcntl` asks for the other kind of lock.
//! - `fstat` reports a device of its own for each descriptor. SQLite shares one set of locks among the
//!   connections that it sees to have one file. They now each take their own, as processes do.
//!
//! Python's `sqlite3`, and any other copy in the process, is not affected.

#![expect(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::OnceLock;
use std::{mem, ptr};

use rusqlite::ffi;

/// Whether the locks are of that kind. An old kernel lacks them.
pub fn install() -> bool {
    static INSTALLED: OnceLock<bool> = OnceLock::new();
    *INSTALLED.get_or_init(|| kernel_has_them() && replace_system_calls())
}

fn kernel_has_them() -> bool {
    File::open("/dev/null").is_ok_and(|file| {
        // SAFETY: zeros are a valid `flock`, which asks about a read lock on the whole file, and the
        // descriptor is open.
        unsafe {
            libc::fcntl(file.as_raw_fd(), libc::F_OFD_GETLK, &mut mem::zeroed::<libc::flock>()) == 0
        }
    })
}

/// A connection says which file its log belongs to by a lock in the `-shm` file, far past SQLite's own:
/// on the byte that is the file's inode number after this one.
const FIRST_CLAIM: i64 = 1 << 32;

fn claim_of(inode: u64) -> i64 {
    FIRST_CLAIM + (inode % (1 << 62)).cast_signed()
}

/// The claim lasts as long as the result.
pub fn claim_log(shm: &Path, inode: u64) -> Option<File> {
    let shm = install().then(|| File::open(shm).ok())??;
    ask(&shm, libc::F_OFD_SETLK, libc::F_RDLCK, claim_of(inode), 1).map(|_| shm)
}

pub fn is_log_claimed_by_another(shm: &Path, inode: u64) -> bool {
    // A length of 0 reaches to the end.
    let find = |shm: File| ask(&shm, libc::F_OFD_GETLK, libc::F_WRLCK, FIRST_CLAIM, 0);
    File::open(shm).ok().and_then(find).is_some_and(|found| {
        c_int::from(found.l_type) != libc::F_UNLCK && found.l_start != claim_of(inode)
    })
}

fn ask(file: &File, command: c_int, kind: c_int, start: i64, len: i64) -> Option<libc::flock> {
    // SAFETY: zeros are a valid `flock`, and the descriptor is open.
    unsafe {
        let mut lock =
            libc::flock { l_type: kind as _, l_start: start, l_len: len, ..mem::zeroed() };
        (libc::fcntl(file.as_raw_fd(), command, &mut lock) == 0).then_some(lock)
    }
}

fn replace_system_calls() -> bool {
    type Erased = unsafe extern "C" fn();
    // SAFETY: this runs once, before this copy of SQLite has opened any file. The default VFS lives as
    // long as the process. SQLite casts each pointer back to the type of the call that it replaces.
    unsafe {
        let vfs = ffi::sqlite3_vfs_find(ptr::null());
        let Some(replace) = vfs.as_ref().and_then(|vfs| vfs.xSetSystemCall) else { return false };
        let calls = [(c"fcntl", fcntl as *const ()), (c"fstat", fstat as *const ())];
        calls.into_iter().all(|(name, call)| {
            replace(vfs, name.as_ptr(), Some(mem::transmute::<*const (), Erased>(call)))
                == ffi::SQLITE_OK
        })
    }
}

/// SQLite calls this as a variadic function, always with one more argument. On x86-64 and AArch64
/// Linux, that is passed just as a fixed one is.
unsafe extern "C" fn fcntl(descriptor: c_int, command: c_int, argument: *mut c_void) -> c_int {
    let own = match command {
        libc::F_GETLK => libc::F_OFD_GETLK,
        libc::F_SETLK => libc::F_OFD_SETLK,
        libc::F_SETLKW => libc::F_OFD_SETLKW,
        // SAFETY: the call is passed on as SQLite made it.
        _ => return unsafe { libc::fcntl(descriptor, command, argument) },
    };
    // SAFETY: with these commands, the argument is a writable `flock`. The other kind needs its
    // process id to be zero.
    unsafe {
        (*argument.cast::<libc::flock>()).l_pid = 0;
        libc::fcntl(descriptor, own, argument)
    }
}

unsafe extern "C" fn fstat(descriptor: c_int, status: *mut libc::stat) -> c_int {
    // SAFETY: SQLite passes a writable `stat`, which has one layout on these 64-bit targets.
    unsafe {
        let outcome = libc::fstat(descriptor, status);
        (*status).st_dev = !u64::from(descriptor.cast_unsigned());
        outcome
    }
}
