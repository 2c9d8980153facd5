//! The stores that this process has open, and what becomes of them at a `fork`.

use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use dwindle_core::{fork, lock};

use super::handle::Database;
use crate::files::is_same_file;

/// The open stores that have a file. The list is only locked while a fork is held off, or by the fork itself.
static OPEN: Mutex<Vec<Weak<Database>>> = Mutex::new(Vec::new());

/// Within an attempt.
pub(super) fn note_open(database: &Arc<Database>) {
    let mut open = lock(&OPEN);
    open.retain(|other| other.upgrade().is_some_and(|other| !other.is_closed()));
    open.push(Arc::downgrade(database));
}

/// Whether a resolved path is that of a store which this process has open.
pub fn is_open(path: &Path) -> bool {
    let _no_fork = fork::hold_off();
    let is_there = |other: Arc<Database>| !other.is_closed() && is_same_file(other.path(), path);
    lock(&OPEN).iter().filter_map(Weak::upgrade).any(is_there)
}

/// Has every `fork` wait for the calls on indexes and stores, and close the stores' connections. A
/// child that inherited one would share its parent's locks. Both sides connect again when they need to.
///
/// These are the C library's handlers, so they also run for a server that forks without Python, and
/// no signal can come between their steps.
#[cfg(unix)]
#[expect(unsafe_code)]
pub fn register_fork_handlers() {
    extern "C" fn prepare() {
        fork::prepare();
        for database in lock(&OPEN).iter().filter_map(Weak::upgrade) {
            database.disconnect();
        }
        super::locks::before_fork();
    }

    extern "C" fn resume_parent() {
        super::locks::after_fork(false);
        fork::resume();
    }

    extern "C" fn resume_child() {
        super::locks::after_fork(true);
        fork::resume();
    }

    static REGISTERED: std::sync::Once = std::sync::Once::new();
    // SAFETY: the handlers are plain functions of a library that is never unloaded. The child's only
    // closes descriptors, and releases locks that its own thread holds.
    REGISTERED.call_once(|| {
        _ = unsafe { libc::pthread_atfork(Some(prepare), Some(resume_parent), Some(resume_child)) }
    });
}

#[cfg(not(unix))]
pub fn register_fork_handlers() {}
