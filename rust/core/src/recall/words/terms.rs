//! Cuts text into the *pieces* that become terms. The rules are the same for a drawer and a query, and
//! take linear time.
//!
//! | name | what it is | its pieces |
//! |---|---|---|
//! | word | letters and digits, perhaps joined by `'`, `.` or `_` | those of its compounds, and of its text in scripts without spaces |
//! | compound | runs that are joined by `.` or `_` | those of each run, and the whole |
//! | run | letters and digits | its camel-case parts, and the whole |

use hashbrown::HashMap;
use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup, Script};

use super::folding::{normalised, script_of, term_of};
use super::function_words::is_function_word;
use crate::error::Result;
use crate::memory;

/// The most memory that normalising a text, or making a term of a piece, takes for each of its bytes.
pub const WORK_PER_BYTE: usize = 32;

const JOINERS: [char; 2] = ['.', '_'];

/// Gives `emit` each piece of a text, in order.
pub fn each_piece(text: &str, mut emit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    words(&normalised(text)).try_for_each(|word| pieces_of_word(word, &mut emit))
}

/// A distinct term of a query.
pub struct QueryTerm {
    pub text: String,
    /// Whether it came only from function words.
    pub is_function_word: bool,
}

/// They are sorted, so that a score is always summed in one order.
pub fn query_terms(text: &str) -> Result<Vec<QueryTerm>> {
    if !text.is_ascii() {
        memory::spend(WORK_PER_BYTE * text.len())?;
    }
    let mut terms = HashMap::new();
    for word in words(&normalised(text)) {
        let is_function_word = is_function_word(word);
        pieces_of_word(word, &mut |piece| {
            memory::spend(64 + WORK_PER_BYTE * piece.len())?;
            terms.try_reserve(1)?;
            *terms.entry(term_of(piece)).or_insert(true) &= is_function_word;
            Ok(())
        })?;
    }
    terms.remove("");
    let terms =
        terms.into_iter().map(|(text, is_function_word)| QueryTerm { text, is_function_word });
    let mut terms = memory::collect(terms)?;
    terms.sort_unstable_by(|a, b| a.text.cmp(&b.text));
    Ok(terms)
}

#[inline]
fn is_in_word(character: char) -> bool {
    if character.is_ascii() {
        return character.is_ascii_alphanumeric();
    }
    let category = CodePointMapData::<GeneralCategory>::new().get(character);
    let kinds =
        [GeneralCategoryGroup::Letter, GeneralCategoryGroup::Number, GeneralCategoryGroup::Mark];
    kinds.iter().any(|kind| kind.contains(category)) && category != GeneralCategory::EnclosingMark
}

/// The words of normalised text.
fn words(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start_matches(|character| !is_in_word(character));
        let mut rest = text;
        loop {
            rest = rest.trim_start_matches(is_in_word);
            let joined =
                rest.strip_prefix(['\'', '.']).unwrap_or_else(|| rest.trim_start_matches('_'));
            if !joined.starts_with(is_in_word) {
                break;
            }
            rest = joined;
        }
        let word = &text[..text.len() - rest.len()];
        text = rest;
        (!word.is_empty()).then_some(word)
    })
}

#[inline]
fn pieces_of_word(word: &str, emit: &mut impl FnMut(&str) -> Result<()>) -> Result<()> {
    // Most words are one piece, and this spares them the rules below.
    let is_plain = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    if word.as_bytes()[1..].iter().all(is_plain) {
        return emit(word);
    }
    for mut rest in word.split('\'') {
        while !rest.is_empty() {
            let (compound, tail) = rest.split_at(rest.find(is_unspaced).unwrap_or(rest.len()));
            let (unspaced, tail) =
                tail.split_at(tail.find(|next| !is_unspaced(next)).unwrap_or(tail.len()));
            pieces_of_compound(compound.trim_matches(JOINERS), emit)?;
            pieces_of_unspaced(unspaced, emit)?;
            rest = tail;
        }
    }
    Ok(())
}

fn pieces_of_compound(compound: &str, emit: &mut impl FnMut(&str) -> Result<()>) -> Result<()> {
    for run in compound.split(JOINERS).filter(|run| !run.is_empty()) {
        let mut start = 0;
        for end in camel_case_cuts(run) {
            emit(&run[start..end])?;
            start = end;
        }
        if start > 0 {
            emit(&run[start..])?;
        }
        emit(run)?;
    }
    if compound.contains(JOINERS) { emit(compound) } else { Ok(()) }
}

/// Where the later parts of a run start: at a capital that follows a small letter (`fetchTotal`), or
/// that starts a word after anything else (`HTTPServer`, `utf8Decode`, `URLToPath`).
fn camel_case_cuts(run: &str) -> impl Iterator<Item = usize> {
    run.chars().zip(run.char_indices().skip(1)).filter_map(move |(before, (at, letter))| {
        (letter.is_uppercase() && (before.is_lowercase() || starts_word(&run[at..]))).then_some(at)
    })
}

/// Whether the capital that a text starts with is a word's first letter, and not an abbreviation's
/// last, as in `B2B`, `URLs` and `IPv6`.
fn starts_word(text: &str) -> bool {
    let mut following = text.chars().skip(1);
    match (following.next(), following.next()) {
        (Some(second), Some(third)) if third.is_lowercase() => second.is_lowercase(),
        (Some(second), third) => {
            second.is_lowercase() && second != 's' && !third.is_some_and(char::is_numeric)
        }
        (None, _) => false,
    }
}

/// Whether a character is of a script that does not part its words by spaces. Korean does, but joins
/// its particles to them.
#[inline]
fn is_unspaced(character: char) -> bool {
    use Script as S;
    // The mark of a long vowel belongs to both kinds of kana, and so to neither script.
    character >= '\u{e00}'
        && (character == 'ー'
            || matches!(
                script_of(character),
                S::Han
                    | S::Hiragana
                    | S::Katakana
                    | S::Hangul
                    | S::Bopomofo
                    | S::Thai
                    | S::Lao
                    | S::Khmer
                    | S::Myanmar
                    | S::TaiLe
                    | S::NewTaiLue
                    | S::TaiTham
                    | S::TaiViet
                    | S::Balinese
                    | S::Javanese
                    | S::Yi
            ))
}

/// Each overlapping pair of characters, and each character that can be a word by itself.
fn pieces_of_unspaced(text: &str, emit: &mut impl FnMut(&str) -> Result<()>) -> Result<()> {
    let mut previous = None;
    for (at, character) in text.char_indices() {
        let end = at + character.len_utf8();
        if matches!(script_of(character), Script::Han | Script::Hangul)
            || character.len_utf8() == text.len()
        {
            emit(&text[at..end])?;
        }
        if let Some(start) = previous.replace(at) {
            emit(&text[start..end])?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn terms(text: &str) -> Vec<String> {
        let mut terms = Vec::new();
        each_piece(text, |piece| memory::push(&mut terms, term_of(piece))).unwrap();
        terms.retain(|term| !term.is_empty());
        terms
    }

    #[test]
    fn text_gives_these_terms() {
        for (text, expected) in [
            ("Ann\u{2019}s CAFÉS, running!", "ann s cafe run"),
            ("\"a\" OR b* 🙂\0qx7741 QX7741", "a or b qx7741 qx7741"),
            ("src/billing.py __init__ wait...what", "src bill py billing.py init wait what"),
            (
                "a.getHTTPServer URLs B2B utf8Decode",
                "a get http server gethttpserv a.gethttpserver url b2b utf8 decod utf8decod",
            ),
            ("東京に iPhone15を", "東 京 東京 京に i phone15 iphone15 を"),
            ("ｶﾞｽ カス ACME™", "ガス カス acm tm"),
            ("Łódź Straße İzmir файлы новый", "lodz strass izmir файл нов"),
        ] {
            assert_eq!(terms(text).join(" "), expected);
        }
    }

    #[test]
    fn function_words_are_known_before_they_are_split() {
        let terms = query_terms("Don\u{2019}t I do is_valid T-shirts?").unwrap();
        let kept = Vec::from_iter(
            terms.iter().filter(|term| !term.is_function_word).map(|term| &term.text),
        );
        assert_eq!(kept, ["is", "is_valid", "shirt", "t", "valid"]);
        assert_eq!(terms.len(), kept.len() + 3);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(0),
            failure_persistence: None,
            cases: 2000,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_query_has_the_terms_of_the_same_drawer(text in "(\\PC|[aB1._' \u{301}\u{200d}東ねー]){0,40}") {
            let mut expected = terms(&text);
            expected.sort();
            expected.dedup();
            let asked = Vec::from_iter(query_terms(&text).unwrap().into_iter().map(|term| term.text));
            prop_assert_eq!(asked, expected);
        }
    }
}
