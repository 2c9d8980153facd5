//! What can go wrong with a file.

use std::collections::TryReserveError;
use std::io;
use std::path::{Path, PathBuf};

use dwindle_core::Error as CoreError;
use rusqlite::{ErrorCode, ffi};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Core(#[from] CoreError),
    /// A file that is damaged, is something else, or is from a newer release.
    #[error("{0}")]
    Format(String),
    #[error("{}: {cause}", path.display())]
    System { cause: io::Error, path: PathBuf },
    #[error("{0}")]
    Timeout(String),
    /// See [`Stop`](crate::Stop). Nothing has changed.
    #[error("the call was stopped")]
    Stopped,
    /// A write must first be given vectors for the contents of these rows, or have its model checked
    /// against the file. Nothing has changed.
    #[error("the write needs embeddings")]
    NeedsEmbedding(Vec<usize>),
    /// It does not leave this crate: [`about`](Self::about) turns it into one of the others.
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
}

impl Error {
    pub(crate) fn damaged(problem: impl ToString) -> Self {
        CoreError::damaged(problem).into()
    }

    pub(crate) fn input(argument: &'static str, problem: impl Into<String>) -> Self {
        CoreError::input(argument, None, problem).into()
    }

    /// For a fault in what a file holds, which was no argument of the call.
    pub(crate) fn as_damage(error: CoreError) -> Self {
        if matches!(error, CoreError::Input(_)) { Self::damaged(error) } else { error.into() }
    }

    /// As [`as_damage`](Self::as_damage), for an error that may be of any kind.
    pub(crate) fn input_as_damage(self) -> Self {
        if let Self::Core(error) = self { Self::as_damage(error) } else { self }
    }

    pub(crate) fn lost_drawer() -> Self {
        Self::damaged("a drawer has gone with no change to show for it")
    }

    /// For `map_err`.
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::System { cause, path: path.to_owned() }
    }

    /// For a file that a call will not replace. `problem` says why, and what to do.
    pub(crate) fn exists(path: &Path, problem: impl Into<String>) -> Self {
        Self::at(path)(io::Error::new(io::ErrorKind::AlreadyExists, problem.into()))
    }

    /// Another connection is in the way for now.
    pub(crate) fn busy() -> Self {
        let busy = ffi::Error::new(ffi::SQLITE_BUSY);
        rusqlite::Error::SqliteFailure(busy, None).into()
    }

    pub(crate) fn has_code(&self, code: ErrorCode) -> bool {
        matches!(self, Self::Sql(error) if error.sqlite_error_code() == Some(code))
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.has_code(ErrorCode::DatabaseBusy)
            || self.has_code(ErrorCode::FileLockingProtocolFailed)
    }

    /// Whether SQLite could not map the log's index into memory.
    pub(crate) fn is_failed_mapping(&self) -> bool {
        let Self::Sql(error) = self else { return false };
        error
            .sqlite_error()
            .is_some_and(|error| error.extended_code.get() == ffi::SQLITE_IOERR_SHMMAP)
    }

    /// Whether the fault is in what a file holds, and not in reaching it.
    pub(crate) fn is_damage(&self) -> bool {
        use ErrorCode::*;
        match self {
            Self::Core(error) => matches!(error, CoreError::Damaged(_)),
            Self::Sql(error) => matches!(
                error.sqlite_error_code(),
                None | Some(DatabaseCorrupt | NotADatabase | ConstraintViolation | Unknown)
            ),
            _ => false,
        }
    }

    pub(crate) fn of_version(path: &Path, found: i64, known: i64) -> Self {
        Self::Format(format!(
            "{} has format version {found}, and this release reads up to version {known}; if a newer \
            release wrote it, upgrade dwindle",
            path.display()
        ))
    }

    /// The same error in the caller's terms, for a file that should be `kind`.
    pub(crate) fn about(self, path: &Path, kind: &str) -> Self {
        use ErrorCode::*;
        let name = path.display();
        let error = match self {
            // Opening a store shows that its file system allows the mapping.
            _ if self.is_failed_mapping() => return CoreError::OutOfMemory.into(),
            Self::Core(CoreError::Damaged(problem)) => {
                return Self::Format(format!(
                    "{name} is damaged ({problem}); restore it from a backup"
                ));
            }
            Self::Sql(error) => error,
            other => return other,
        };
        match error.sqlite_error_code() {
            Some(OperationInterrupted) => Self::Stopped,
            Some(OutOfMemory) => CoreError::OutOfMemory.into(),
            Some(TooBig) => Self::input("content", "is too long for SQLite; keep it under 1 GB"),
            Some(DiskFull) => Self::at(path)(io::Error::new(io::ErrorKind::StorageFull, error)),
            Some(
                CannotOpen | SystemIoFailure | NoLargeFileSupport | PermissionDenied | ReadOnly,
            ) => Self::at(path)(io::Error::other(error)),
            _ => Self::Format(format!(
                "{name} is damaged or is not {kind} ({error}); restore it or give another path"
            )),
        }
    }
}

impl From<TryReserveError> for Error {
    fn from(error: TryReserveError) -> Self {
        CoreError::from(error).into()
    }
}
