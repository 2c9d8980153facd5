//! Contents as terms, an inverted index of those, and how well each drawer's words match a query.

mod bm25;
mod folding;
mod function_words;
mod lending;
mod postings;
mod saturation;
mod terms;
mod word_index;

pub(super) use bm25::{Keywords, keyword_scores};
pub use word_index::{WordIndex, WordWriter};
