//! The SQLite file of either store: its connections, its transactions, and waiting for others.
//!
//! A call is a series of *attempts*. One that finds another process in its way lets go of everything,
//! sleeps a little and starts again, so that a long wait holds up neither a `fork` nor `close`, and
//! can be stopped. An attempt takes its locks in this order:
//!
//! 1. the guard that holds off a `fork`;
//! 2. any of the store's own, such as those of cached tenants;
//! 3. the one connection that writes, or one from the pool of those that read.
//!
//! So no read waits for a write's sync, or for another read. In memory there is only one connection.

mod backup;
mod checkpoint;
mod connection;
mod erasure;
mod forks;
mod format;
mod handle;
mod link;
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "portable_locks.rs"
)]
mod locks;
mod open;
mod place;
mod read_only;
mod restore;

pub use connection::LargeCache;
pub use erasure::note_removal;
pub use forks::{is_open, register_fork_handlers};
pub use format::Format;
pub use handle::Database;
pub use link::Durability;
pub use locks::Descriptor;
