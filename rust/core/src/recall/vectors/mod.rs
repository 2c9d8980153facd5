//! Embeddings: their true cosines, their sum, and the compact codes that bound a cosine.

mod codes;
mod cosine;
mod nibbles;
mod rounding;
mod sum;

pub use codes::Codes;
pub(super) use codes::{Bounds, Probe};
pub(super) use cosine::Direction;
pub use cosine::{check_vector_length, cosine, read_vector};
pub(super) use nibbles::TILE;
pub use sum::VectorSum;
