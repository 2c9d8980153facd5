//! The tenants that a process has in memory, which its threads read side by side.
//!
//! `cached_tenant.rs` loads one and catches it up with the file, and `derived.rs` does the same for its
//! codes, words and metadata. `entries.rs` keeps them within a budget, and `shared.rs` has the locking.

mod cached_tenant;
mod derived;
mod entries;
mod shared;
mod snapshot;

pub use cached_tenant::{CachedTenant, Scope};
pub use derived::Needs;
pub use shared::Cache;
pub use snapshot::Snapshot;
