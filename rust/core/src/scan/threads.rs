//! Helper threads, which are parked between calls, but for a moment after each.
//!
//! A call borrows whole helpers, so it never waits behind another call's work. They belong to one
//! process: a child after `fork` starts its own.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::Acquire, Ordering::Relaxed, Ordering::Release};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, process, thread};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// Waking a helper costs about as much as scanning this many rows.
const ROWS_PER_THREAD: usize = 95_000;
/// How long a caller polls for its helpers before it sleeps, which would cost it a wake-up too.
const POLLING: Duration = Duration::from_micros(200);

/// How long a helper looks for more work before it is parked. Waking one is slow, and Linux often
/// queues it behind its waker, where two threads are no faster than one.
const LINGERING: Duration = Duration::from_micros(500);

/// Zero until it is set or first asked for.
static LIMIT: AtomicUsize = AtomicUsize::new(0);
static PARKED: Mutex<Parked> = Mutex::new(Parked { process: 0, helpers: Vec::new() });

struct Parked {
    process: u32,
    /// Each is a pool of one thread.
    helpers: Vec<ThreadPool>,
}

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

/// How many threads `rows` rows are worth.
pub(crate) fn worth(rows: usize) -> usize {
    match rows / ROWS_PER_THREAD {
        0 | 1 => 1,
        worth => worth.min(limit()),
    }
}

/// Runs `work` once on each thread that `rows` rows are worth, this one included.
///
/// `work` must take its tasks from a shared queue: if a thread cannot start, the rest do its part.
pub(crate) fn share<T: Send>(rows: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    let threads = worth(rows);
    if threads == 1 {
        return vec![work()];
    }
    let results = Mutex::new(Vec::with_capacity(threads));
    let work = || {
        let result = work();
        lock(&results).push(result);
    };
    run_on(threads, &work, &mut || work());
    results.into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `own` on this thread, and `work` on each helper that can be had.
fn run_on(threads: usize, work: &(dyn Fn() + Sync), own: &mut dyn FnMut()) {
    let mut helpers = Vec::new();
    if let Some(mut parked) = parked() {
        let keep = parked.helpers.len().saturating_sub(threads - 1);
        helpers = parked.helpers.split_off(keep);
    }
    let start =
        |_| ThreadPoolBuilder::new().num_threads(1).thread_name(|_| "dwindle".into()).build().ok();
    helpers.extend((helpers.len() + 1..threads).map_while(start));
    run_with(&helpers, &AtomicUsize::new(helpers.len()), work, own);
    if let Some(mut parked) = parked() {
        parked.helpers.append(&mut helpers);
        parked.helpers.truncate(limit() - 1);
    }
}

fn run_with(
    helpers: &[ThreadPool],
    busy: &AtomicUsize,
    work: &(dyn Fn() + Sync),
    own: &mut dyn FnMut(),
) {
    let Some((helper, others)) = helpers.split_first() else {
        own();
        let finished = Instant::now();
        while busy.load(Acquire) > 0 && finished.elapsed() < POLLING {
            thread::yield_now();
        }
        return;
    };

    helper.in_place_scope(|scope| {
        scope.spawn(|_| {
            work();
            linger_soon();
            busy.fetch_sub(1, Release);
        });
        run_with(others, busy, work, own);
    });
}

/// Has this helper stay awake for [`LINGERING`] once its present job is done.
fn linger_soon() {
    thread_local!(static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) });
    if DEADLINE.replace(Some(Instant::now() + LINGERING)).is_some() {
        return; // it is lingering already, and this job was run from there
    }
    rayon_core::spawn(|| {
        while DEADLINE.get().is_some_and(|deadline| Instant::now() < deadline) {
            rayon_core::yield_now();
            thread::yield_now();
        }
        DEADLINE.set(None);
    });
}

/// `None` while another thread has them. It may be one that a `fork` left behind, so never wait.
fn parked() -> Option<MutexGuard<'static, Parked>> {
    let process = process::id();
    let mut parked = PARKED.try_lock().ok()?;
    if mem::replace(&mut parked.process, process) != process {
        // Their threads do not exist here, so they cannot be told to stop.
        mem::forget(mem::take(&mut parked.helpers));
    }
    Some(parked)
}

/// Locks, even after another thread's panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The next task of a queue that threads share.
pub(crate) fn claim<T>(queue: &Mutex<impl Iterator<Item = T>>) -> Option<T> {
    lock(queue).next()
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

/// Runs two jobs, side by side if `rows` rows are worth it. `b` runs on this thread.
pub(crate) fn join<A: Send, B>(
    rows: usize,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B,
) -> (A, B) {
    if worth(rows) == 1 {
        return (a(), b());
    }
    // Whichever thread gets to `a` first runs it, so it is done even if no helper starts.
    let job = Mutex::new(Some(a).into_iter());
    let first = Mutex::new(None);
    let run_a = || claim(&job).into_iter().for_each(|a| *lock(&first) = Some(a()));
    let mut b = Some(b);
    let mut second = None;
    run_on(2, &run_a, &mut || {
        second = b.take().map(|b| b());
        run_a();
    });
    lock(&first).take().zip(second).expect("both jobs were run")
}
