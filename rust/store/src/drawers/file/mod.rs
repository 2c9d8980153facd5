//! The tables of a drawer store, and single rows of them. `docs/formats.md` describes each column.

pub mod changes;
pub mod drawer;
pub mod facts;
pub mod group;
pub mod name;
pub mod parts;
pub mod schema;
pub mod state;
pub mod vector_sums;
