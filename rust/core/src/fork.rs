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
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::thread;
use std::time::Duration;

static CALLS: RwLock<()> = RwLock::new(());

/// Set between [`wait_for_calls`] and the end of the fork, so that no long call starts in the gap.
static IS_FORK_NEAR: AtomicBool = AtomicBool::new(false);
/// The most that a call is held back in that gap, in case the fork is waiting for the call's thread.
const MOST_PAUSES: usize = 250;
const PAUSE: Duration = Duration::from_millis(1);

thread_local! {
    static FORKING: Cell<Option<RwLockWriteGuard<'static, ()>>> = const { Cell::new(None) };
}

/// No fork starts while the guard lives.
pub fn hold_off() -> RwLockReadGuard<'static, ()> {
    let mut pauses = 0;
    loop {
        let guard = CALLS.read().unwrap_or_else(PoisonError::into_inner);
        if !IS_FORK_NEAR.load(SeqCst) {
            return guard;
        }
        drop(guard);
        thread::sleep(PAUSE);
        pauses += 1;
        if pauses >= MOST_PAUSES {
            IS_FORK_NEAR.store(false, SeqCst);
        }
    }
}

/// Waits for the calls that are under way, and holds new ones back for a moment, so that a
/// [`prepare`] that follows at once has nothing to wait for. Unlike that, it keeps no lock, and so
/// the caller can let go of its interpreter meanwhile.
pub fn wait_for_calls() {
    let _no_calls = CALLS.write().unwrap_or_else(PoisonError::into_inner);
    IS_FORK_NEAR.store(true, SeqCst);
}

/// Waits for the calls that are under way, and keeps new ones out.
pub fn prepare() {
    FORKING.set(Some(CALLS.write().unwrap_or_else(PoisonError::into_inner)));
}

/// Lets calls in again, in the parent and in the child.
pub fn resume() {
    IS_FORK_NEAR.store(false, SeqCst);
    FORKING.take();
}
