//! Scoped threads. There is no pool, so a `fork` has nothing to strand.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

/// Starting a thread costs about as much as scanning this many rows.
const ROWS_PER_THREAD: usize = 200_000;

/// Zero until it is set or first asked for.
static LIMIT: AtomicUsize = AtomicUsize::new(0);

/// The most threads that one call uses. The default respects CPU affinity and cgroup quotas.
pub fn limit() -> usize {
    if LIMIT.load(Relaxed) == 0 {
        set_limit(thread::available_parallelism().unwrap_or(NonZeroUsize::MIN));
    }
    LIMIT.load(Relaxed)
}

pub fn set_limit(threads: NonZeroUsize) {
    LIMIT.store(threads.get(), Relaxed);
}

/// Runs `work` once on each thread that `rows` rows are worth, this one included.
///
/// `work` must take its tasks from a shared queue: if a thread cannot start, the rest do its part.
pub(crate) fn share<T: Send>(rows: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    let worth = rows / ROWS_PER_THREAD;
    if worth < 2 || limit() < 2 {
        return vec![work()];
    }
    thread::scope(|scope| {
        let helpers: Vec<_> = (1..worth.min(limit()))
            .map_while(|_| thread::Builder::new().spawn_scoped(scope, &work).ok())
            .collect();
        let mut results = vec![work()];
        for helper in helpers {
            results.push(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    })
}
