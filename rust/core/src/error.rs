//! What can go wrong.

use std::collections::TryReserveError;
use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// From a function that the caller supplied.
    #[error(transparent)]
    Caller(Arc<dyn std::error::Error + Send + Sync>),
    #[error(transparent)]
    Input(Box<InputError>),
    /// Saved bytes that are not what was written. The text says how, and reads on from "is damaged:".
    #[error("{0}")]
    Damaged(String),
    #[error("unknown id {0}")]
    UnknownInteger(i64),
    #[error("unknown id {0}")]
    UnknownText(String),
    #[error("not enough memory for this call, which has changed nothing")]
    OutOfMemory,
    #[error("an earlier write to this index failed halfway; load it again from its file")]
    Poisoned,
}

/// A bad argument. `problem` reads on from the argument's name and says what to do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{argument} {problem}")]
pub struct InputError {
    pub argument: &'static str,
    pub row: Option<usize>,
    /// The text at fault, for the caller to quote as its language does.
    pub text: Option<String>,
    pub problem: String,
}

impl Error {
    #[cold]
    pub fn input(argument: &'static str, row: Option<usize>, problem: impl Into<String>) -> Self {
        Self::Input(Box::new(InputError { argument, row, text: None, problem: problem.into() }))
    }

    #[cold]
    pub fn damaged(problem: impl ToString) -> Self {
        Self::Damaged(problem.to_string())
    }

    pub fn row(&self) -> Option<usize> {
        if let Self::Input(error) = self { error.row } else { None }
    }

    /// The same error, about a value that stands in this row.
    pub fn at_row(mut self, row: usize) -> Self {
        if let Self::Input(error) = &mut self {
            error.row = Some(row);
        }
        self
    }

    /// The same error, with its row counted another way.
    pub fn renumbered(mut self, row: impl FnOnce(usize) -> Option<usize>) -> Self {
        if let Self::Input(error) = &mut self {
            error.row = error.row.and_then(row);
        }
        self
    }
}

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

impl From<hashbrown::TryReserveError> for Error {
    fn from(_: hashbrown::TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

/// The error in the earliest row, and of those the first listed. It is then the same whatever form
/// a table has, and however it is cut into batches.
pub fn first_error(outcomes: impl IntoIterator<Item = Result<()>>) -> Result<()> {
    outcomes.into_iter().filter_map(Result::err).min_by_key(Error::row).map_or(Ok(()), Err)
}
