//! Everything that dwindle keeps in files: the two stores, on SQLite, and saved indexes. Nothing here
//! knows of Python. `docs/formats.md` describes the files.
//!
//! Each module imports only from those listed before it.

#![deny(unsafe_code)]

mod error;

mod stop;

mod files;

mod replacement;

mod rows;

mod database;

pub mod saved_index;

pub mod drawers;

pub mod confidence;

pub use database::register_fork_handlers;
pub use error::{Error, Result};
pub use stop::Stop;
