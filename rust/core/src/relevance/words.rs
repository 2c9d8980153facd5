//! Text as the terms that BM25 counts.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::canonical_combining_class;
use unicode_segmentation::UnicodeSegmentation;

/// The words of Unicode's UAX #29, as they are written.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.unicode_words()
}

/// A word in lower case, without accents, and stemmed as English.
pub(super) fn term(word: &str) -> String {
    let plain: String = word.nfd().filter(|&character| !is_accent(character)).collect();
    // Phones type this apostrophe, and the stemmer knows only the other.
    let lower = plain.to_lowercase().replace('\u{2019}', "'");
    Stemmer::create(Algorithm::English).stem(&lower).into_owned()
}

/// The accents of Latin, Greek and Cyrillic, and the vowel points of Hebrew and Arabic. The marks of
/// Indic scripts, Thai and Japanese tell words apart, and stay.
fn is_accent(character: char) -> bool {
    ('\u{300}'..='\u{36f}').contains(&character)
        || (10..=35).contains(&canonical_combining_class(character))
}

#[test]
fn spellings_of_one_word_are_one_term() {
    let terms = |text| Vec::from_iter(words(text).map(term));
    assert_eq!(terms("Ann\u{2019}s CAFÉS, running!"), terms("ann cafe\u{301} runs"));
    assert_eq!(terms("\"a\" OR b* 🙂\0東京"), ["a", "or", "b", "東", "京"]);
    assert_ne!(terms("ガス"), terms("カス"));
}
