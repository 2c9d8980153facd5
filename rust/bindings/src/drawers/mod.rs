//! What the index and the drawer store share: reading their arguments and drawers, and making results.

pub mod arguments;
pub mod config;
mod metadata;
pub mod new;
pub mod rerank;
pub mod results;
