//! The drawer store. Its locks are only ever taken with the GIL released.

pub mod embedding;
mod queries;
pub mod store;
