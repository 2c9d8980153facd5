//! How well drawers match a query, by meaning and by words, and the exact best under decay.

mod bm25;
mod codes;
mod cosine;
mod diversity;
mod recall;
mod words;

pub use bm25::WordIndex;
pub use codes::Codes;
pub use cosine::{check_vector_length, read_vector};
pub use recall::{Hit, Part, Recall, explain};
