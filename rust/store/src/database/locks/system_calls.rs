//! Makes the bundled SQLite's file locks belong to its connections, and not to the process.
//!
//! POSIX drops all of a process's locks on a file when it closes *any* descriptor of it. Copying a
//! store, reading it, or opening it with another copy of SQLite would therefore leave this process
//! looking absent, and others would delete the log under it. Linux has open-file-description locks,
//! which last as long as their own descriptor and also exclude the POSIX kind.
//!
//! SQLite lets its system calls be replaced, and four are:
//!
//! - `fcntl` asks for the other kind of lock.
//! - `fstat` reports a device of its own for each descriptor. SQLite shares one set of locks among the
//!   connections that it sees to have one file. They now each take their own, as processes do.
//! - `close` and `open` park and reuse descriptors, to spare the POSIX locks of others.
//!
//! Python's `sqlite3`, and any other copy in the process, is not affected.

#![expect(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::fs::File;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::{mem, ptr};

use rusqlite::ffi;

use super::descriptor::{close_or_park, lock_command, reuse};

/// Whether the locks are of that kind. An old kernel lacks them.
pub fn install() -> bool {
    static INSTALLED: OnceLock<bool> = OnceLock::new();
    *INSTALLED.get_or_init(|| kernel_has_them() && replace_system_calls())
}

fn kernel_has_them() -> bool {
    File::open("/dev/null")
        .is_ok_and(|file| lock_command(&file, libc::F_OFD_GETLK, libc::F_RDLCK, 0, 0).is_some())
}

fn replace_system_calls() -> bool {
    type Erased = unsafe extern "C" fn();
    // SAFETY: this runs once, before this copy of SQLite has opened any file. The default VFS lives as
    // long as the process. SQLite casts each pointer back to the type of the call that it replaces.
    unsafe {
        let vfs = ffi::sqlite3_vfs_find(ptr::null());
        let Some(replace) = vfs.as_ref().and_then(|vfs| vfs.xSetSystemCall) else { return false };
        let calls = [
            (c"fcntl", fcntl as *const ()),
            (c"fstat", fstat as *const ()),
            (c"open", open as *const ()),
            (c"close", close as *const ()),
        ];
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

unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    // SAFETY: SQLite passes a path that ends in a zero, and that outlives this call.
    let name = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes()));
    if flags & (libc::O_EXCL | libc::O_TRUNC) == 0
        && let Some(file) = reuse(name, flags & libc::O_ACCMODE)
    {
        return file.into_raw_fd();
    }
    // SAFETY: the call is passed on as SQLite made it.
    unsafe { libc::open(path, flags, mode) }
}

unsafe extern "C" fn close(descriptor: c_int) -> c_int {
    // SAFETY: SQLite passes an open descriptor that it owns, and never uses it again.
    close_or_park(unsafe { File::from_raw_fd(descriptor) });
    0
}
