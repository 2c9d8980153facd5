//! Scoped threads. There is no pool, so a `fork` has nothing to strand.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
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
    let threads = threads_for(rows);
    if threads == 1 {
        return vec![work()];
    }
    thread::scope(|scope| {
        let helpers: Vec<_> = (1..threads).map_while(|_| start(scope, &work)).collect();
        let mut results = vec![work()];
        results.extend(helpers.into_iter().map(finish));
        results
    })
}

/// The next task of a queue that threads share.
pub(crate) fn claim<T>(queue: &Mutex<impl Iterator<Item = T>>) -> Option<T> {
    queue.lock().unwrap_or_else(PoisonError::into_inner).next()
}

/// Runs `work` on each task.
pub(crate) fn for_each<T>(
    rows: usize,
    tasks: impl Iterator<Item = T> + Send,
    work: impl Fn(T) + Sync,
) {
    let queue = Mutex::new(tasks);
    share(rows, || std::iter::from_fn(|| claim(&queue)).for_each(&work));
}

/// Runs two jobs, side by side if `rows` rows are worth it.
pub(crate) fn join<A: Send, B>(
    rows: usize,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B,
) -> (A, B) {
    // Whichever thread gets to `a` first runs it, so it is done even if no thread starts.
    let job = Mutex::new(Some(a));
    let run = || {
        let a = job.lock().unwrap_or_else(PoisonError::into_inner).take();
        a.map(|a| a())
    };
    thread::scope(|scope| {
        let helper = (threads_for(rows) > 1).then(|| start(scope, run));
        let b = b();
        let a = run().or_else(|| helper.flatten().and_then(finish));
        (a.expect("one of the two threads took the job"), b)
    })
}

fn threads_for(rows: usize) -> usize {
    match rows / ROWS_PER_THREAD {
        0 | 1 => 1,
        worth => worth.min(limit()),
    }
}

/// Starts a helper thread, if the system allows one.
///
/// After an idle spell Linux often queues a new thread behind its parent, where it would wait
/// longer than most calls take. So the parent lets it run, and it steps to another CPU.
fn start<'scope, T: Send + 'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Option<thread::ScopedJoinHandle<'scope, T>> {
    #[cfg(target_os = "linux")]
    let work = {
        use rustix::thread::{sched_getaffinity, sched_getcpu, sched_setaffinity};
        let parent = sched_getcpu();
        move || {
            if sched_getcpu() == parent
                && let Ok(allowed) = sched_getaffinity(None)
            {
                let mut others = allowed;
                others.unset(parent);
                // Only a hint: if it is refused, the work is still done.
                _ = sched_setaffinity(None, &others)
                    .and_then(|()| sched_setaffinity(None, &allowed));
            }
            work()
        }
    };
    let helper = thread::Builder::new().spawn_scoped(scope, work).ok();
    thread::yield_now();
    helper
}

fn finish<T>(helper: thread::ScopedJoinHandle<T>) -> T {
    helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
