//! Keeps `fork` from happening in the middle of a call on shared state.
//!
//! A child has only the thread that forked. Any lock that another thread held stays locked there for
//! good, and whatever that thread was changing stays half changed. So such calls hold a read lock,
//! and the process's fork handlers take the write lock.
//!
//! Two rules keep this from deadlocking. A call takes its guard before any other lock, and lets go
//! of it last. While it has the guard, it neither takes a second nor waits for the caller's
//! interpreter, since the forking thread may hold that.

use std::cell::Cell;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

static CALLS: RwLock<()> = RwLock::new(());

thread_local! {
    static FORKING: Cell<Option<RwLockWriteGuard<'static, ()>>> = const { Cell::new(None) };
}

/// No fork starts while the guard lives.
pub fn hold_off() -> RwLockReadGuard<'static, ()> {
    CALLS.read().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for the calls that are under way, and keeps new ones out.
pub fn prepare() {
    FORKING.set(Some(CALLS.write().unwrap_or_else(PoisonError::into_inner)));
}

/// Lets calls in again, in the parent and in the child.
pub fn resume() {
    FORKING.take();
}
