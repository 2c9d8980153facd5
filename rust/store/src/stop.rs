//! How long work is cut short, as at Ctrl-C.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::error::{Error, Result};

/// Work on fewer rows than this is over before anyone would want to stop it.
const FEW_ROWS: usize = 4096;

/// A call that is stopped gives [`Error::Stopped`], and has changed nothing.
///
/// Watching for a signal takes a second thread, which costs too much for a call of microseconds. So a
/// caller first tries [`AT_LONG_WORK`](Self::AT_LONG_WORK), and only if that stops, calls again with
/// [`on_request`](Self::on_request).
#[derive(Clone)]
pub struct Stop(Option<Arc<AtomicBool>>);

impl Stop {
    pub const AT_LONG_WORK: Self = Self(None);

    pub fn on_request() -> Self {
        Self(Some(Arc::default()))
    }

    pub fn request(&self) {
        if let Some(requested) = &self.0 {
            requested.store(true, Relaxed);
        }
    }

    /// Call it before and during long work.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        match &self.0 {
            Some(requested) if !requested.load(Relaxed) => Ok(()),
            _ => Err(Error::Stopped),
        }
    }

    /// As [`check`](Self::check), but work on only a few rows is never stopped.
    #[inline]
    pub(crate) fn check_for(&self, rows: usize) -> Result<()> {
        if rows < FEW_ROWS { Ok(()) } else { self.check() }
    }
}
