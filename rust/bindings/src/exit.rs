//! Keeps daemon threads out of Python code that was called from Rust, once the interpreter exits.
//!
//! Before 3.14, CPython ends such a thread with `pthread_exit` when it next asks for the GIL, and
//! unwinding through Rust's frames aborts the process. So exit waits for the calls that are under
//! way. A thread that tries to start another call sleeps forever, as it would under 3.14.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

/// A call that takes longer is probably blocked, and will not ask for the GIL in time to matter.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

static EXITING: AtomicBool = AtomicBool::new(false);
/// How many threads hold a [`Running`].
static THREADS_INSIDE: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// How many [`Running`] guards this thread holds.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// A guard that makes the interpreter's exit wait for this thread.
pub struct Running(());

/// Hold the result across anything that may run Python code.
#[inline]
pub fn python_may_run(py: Python<'_>) -> Running {
    if DEPTH.replace(DEPTH.get() + 1) == 0 {
        if EXITING.load(SeqCst) {
            py.detach(|| {
                loop {
                    thread::park();
                }
            })
        }
        THREADS_INSIDE.fetch_add(1, SeqCst);
    }
    Running(())
}

impl Drop for Running {
    #[inline]
    fn drop(&mut self) {
        if DEPTH.replace(DEPTH.get() - 1) == 1 {
            THREADS_INSIDE.fetch_sub(1, SeqCst);
        }
    }
}

/// `atexit` drops its handlers after it has run them all. That is the last moment before threads
/// are ended, and no handler that waits for a daemon thread is still to come. So the waiting is
/// done when this handler is dropped, and only if it has been called.
#[pyclass(frozen)]
struct ExitHandler {
    was_called: AtomicBool,
}

#[pymethods]
impl ExitHandler {
    fn __call__(&self) {
        self.was_called.store(true, SeqCst);
    }
}

impl Drop for ExitHandler {
    fn drop(&mut self) {
        if *self.was_called.get_mut() {
            DEPTH.set(1); // so that the exiting thread itself is never put to sleep
            EXITING.store(true, SeqCst);
            let start = Instant::now();
            while THREADS_INSIDE.load(SeqCst) > 0 && start.elapsed() < LONGEST_WAIT {
                Python::try_attach(|py| py.detach(|| thread::sleep(Duration::from_millis(1))));
            }
        }
    }
}

/// Runs in the child of a fork, where only the forking thread exists.
#[pyfunction]
fn forget_other_threads() {
    THREADS_INSIDE.store(DEPTH.get().min(1), SeqCst);
}

pub fn register(py: Python<'_>) -> PyResult<()> {
    let handler = ExitHandler { was_called: AtomicBool::new(false) };
    py.import("atexit")?.call_method1("register", (handler,))?;
    if let Some(at_fork) = py.import("os")?.getattr_opt("register_at_fork")? {
        let hooks = [("after_in_child", wrap_pyfunction!(forget_other_threads, py)?)];
        at_fork.call((), Some(&hooks.into_py_dict(py)?))?;
    }
    Ok(())
}
