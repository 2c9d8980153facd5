//! The SIMD level, the thread count, and when a call lets go of the GIL.

use std::num::NonZeroUsize;
use std::panic::resume_unwind;
use std::sync::{Condvar, Mutex};
use std::thread;
use std::time::Duration;

use dwindle_store::Stop;

use pyo3::marker::Ungil;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBool};

use crate::error::{Result, invalid, invalid_value};
use crate::{exit, imports};

/// Below this, taking the GIL back from a busy thread could cost far more than the work.
const ROWS_WORTH_DETACHING: usize = 1 << 15;

pub fn detached_if_large<T: Ungil>(
    py: Python<'_>,
    rows: usize,
    work: impl Ungil + FnOnce() -> T,
) -> T {
    if rows < ROWS_WORTH_DETACHING { work() } else { py.detach(work) }
}

/// Runs a call on a store with the GIL released. If it turns out to be long, it starts again on another
/// thread, and this one watches for Ctrl-C. A signal handler thus never runs inside a store's locks.
pub fn stoppable<T: Send>(
    py: Python<'_>,
    work: impl Fn(&Stop) -> dwindle_store::Result<T> + Sync,
) -> Result<T> {
    match py.detach(|| work(&Stop::AT_LONG_WORK)) {
        Err(dwindle_store::Error::Stopped) => {}
        outcome => return Ok(outcome?),
    }
    let stop = Stop::on_request();
    // Only the main thread hears of signals.
    if !imports::CURRENT_THREAD.call(py, ())?.is(imports::MAIN_THREAD.call(py, ())?) {
        return Ok(py.detach(|| work(&stop))?);
    }
    let work_if_there_is_room = || {
        // The new thread's stack may have taken the last of the memory.
        dwindle_core::memory::ensure_some()?;
        work(&stop)
    };
    Ok(py.detach(|| watching_for_signals(work_if_there_is_room, &stop))??)
}

/// Runs `work` on another thread, and requests a stop if a signal's handler raises meanwhile.
///
/// It waits on a `Condvar` and joins by hand, since `thread::park` does not work in a forked child on
/// Apple's systems.
fn watching_for_signals<T: Send>(work: impl Fn() -> T + Sync, stop: &Stop) -> PyResult<T> {
    const BETWEEN_LOOKS: Duration = Duration::from_millis(10);
    let is_done = Mutex::new(false);
    let done = Condvar::new();
    let work_and_tell = || {
        let outcome = work();
        *dwindle_core::lock(&is_done) = true;
        done.notify_one();
        outcome
    };
    thread::scope(|scope| {
        let Ok(worker) = thread::Builder::new().spawn_scoped(scope, work_and_tell) else {
            return Ok(work());
        };
        let is_still_working = || {
            let waited =
                done.wait_timeout_while(dwindle_core::lock(&is_done), BETWEEN_LOOKS, |is_done| {
                    !*is_done
                });
            // A worker that has panicked has finished without saying so.
            waited.is_ok_and(|(_, wait)| wait.timed_out()) && !worker.is_finished()
        };
        let mut signals = Ok(());
        while signals.is_ok() && is_still_working() {
            signals = Python::attach(|py| py.check_signals()).inspect_err(|_| stop.request());
        }
        let outcome = worker.join().unwrap_or_else(|panic| resume_unwind(panic));
        signals.map(|()| outcome)
    })
}

#[pyfunction]
fn wait_for_calls(py: Python<'_>) {
    py.detach(dwindle_core::fork::wait_for_calls);
}

/// Has `os.fork` wait for the calls that are under way with the GIL released. The C library's own fork
/// handler, which comes next and cannot release it, then has nothing to wait for.
pub fn register_fork_hook(py: Python<'_>) -> PyResult<()> {
    if let Some(at_fork) = py.import("os")?.getattr_opt("register_at_fork")? {
        at_fork.call(
            (),
            Some(&[("before", wrap_pyfunction!(wait_for_calls, py)?)].into_py_dict(py)?),
        )?;
    }
    Ok(())
}

/// An integer of at least `least`. One too large for the machine stands for "all".
pub fn whole_number(name: &str, value: &Bound<PyAny>, least: usize) -> Result<usize> {
    let _running = exit::python_may_run(value.py());
    let number = match value.extract::<usize>() {
        Ok(number) => Some(number),
        Err(_) => value
            .call_method0("__index__")
            .and_then(|n| n.gt(0))
            .unwrap_or(false)
            .then_some(usize::MAX),
    };
    number.filter(|&number| number >= least && !value.is_instance_of::<PyBool>()).ok_or_else(|| {
        invalid_value(name, value, &format!("is not allowed; give an integer >= {least}"))
    })
}

/// The same for Python's own checks, with 0 for the least.
#[pyfunction(name = "whole_number")]
pub fn py_whole_number(name: &str, value: &Bound<PyAny>) -> Result<usize> {
    whole_number(name, value, 0)
}

/// The instruction set in use: "baseline", "sse4.2", "avx2", "avx512" or "neon".
///
/// It is the widest that the CPU has, unless DWINDLE_SIMD names another before import.
#[pyfunction]
pub fn simd_level() -> Result<&'static str> {
    dwindle_core::simd_level().map_err(|problem| invalid("DWINDLE_SIMD", problem))
}

/// The most threads that one call uses. By default, the CPUs that this process may run on.
#[pyfunction]
pub fn get_num_threads() -> usize {
    dwindle_core::thread_limit()
}

/// Set the most threads that one call uses. Results do not depend on it.
#[pyfunction]
pub fn set_num_threads(n: &Bound<PyAny>) -> Result<()> {
    dwindle_core::set_thread_limit(
        NonZeroUsize::new(whole_number("n", n, 1)?).unwrap_or(NonZeroUsize::MIN),
    );
    Ok(())
}

/// Applies the environment's variables, once, at import.
pub fn configure() -> Result<()> {
    const THREADS: &str = "DWINDLE_NUM_THREADS";
    simd_level()?;
    let threads = std::env::var_os(THREADS).unwrap_or_default();
    let threads = threads.to_string_lossy();
    if !threads.trim().is_empty() {
        let problem = |_| invalid(THREADS, format!("is {threads:?}; unset it or give 1 or more"));
        dwindle_core::set_thread_limit(threads.trim().parse().map_err(problem)?);
    }
    #[cfg(target_os = "linux")]
    if std::env::var("NUMPY_MADVISE_HUGEPAGE").is_ok_and(|wanted| wanted.trim().parse() == Ok(0)) {
        crate::huge_pages::turn_off();
    }
    Ok(())
}
