//! Python's objects as the core's columns, cells, keys and times.

pub mod arrow;
pub mod arrow_stream;
pub mod cells;
pub mod column;
pub mod fields;
pub mod json;
pub mod keys;
mod kind;
pub mod lists;
pub mod numpy;
pub mod rows;
pub mod times;
pub mod vectors;
