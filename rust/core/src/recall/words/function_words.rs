//! English words that say little about what a query is after. The list is Snowball's English stop list.

use std::sync::LazyLock;

use hashbrown::HashSet;

/// The quality benchmark reads the file too, to give its peers the same list.
const LIST: &str = include_str!("function_words.txt");

/// For a whole word, before any splitting, whose apostrophes are ASCII ones.
pub fn is_function_word(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| LIST.split_whitespace().collect());
    word.is_ascii() && WORDS.contains(word.to_ascii_lowercase().as_str())
}
