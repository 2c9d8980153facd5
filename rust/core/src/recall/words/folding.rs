//! Makes the spellings of one word alike: its compatibility forms, case, accents and endings.

use std::borrow::Cow;

use frostem::{Algorithm, Stemmer};
use icu_casemap::CaseMapper;
use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};
use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory, Script};
use icu_properties::{CodePointMapData, CodePointSetData};

/// No word of a language is longer, and so the time that a stemmer takes stays linear in the text.
const LONGEST_STEMMED_BYTES: usize = 128;

/// Text in its compatibility form (NFKC), with no invisible marks and with one kind of apostrophe. It
/// keeps its case, which shows where the parts of a camel-case word start.
pub fn normalised(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let mut visible = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            _ if character.is_ascii() => visible.push(character),
            // The acute accent is typed for an apostrophe, and would become a space and a mark.
            '\u{b4}' | '\u{1ffd}' => visible.push('\''),
            // The zero-width space is invisible too, but it parts words.
            '\u{200b}' => visible.push(' '),
            _ if CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(character) => {}
            _ if is_sign(character) => visible.extend([' ', character, ' ']),
            _ => visible.push(character),
        }
    }
    ComposingNormalizer::new_nfkc().normalize(&visible).replace(is_apostrophe, "'").into()
}

/// Unicode counts the range here as letters, as in "Hawaiʻi", but people type an apostrophe for them.
fn is_apostrophe(character: char) -> bool {
    matches!(character, '\u{2b9}'..='\u{2bf}' | '\u{2018}' | '\u{2019}')
}

/// Whether the compatibility form of a character is letters or digits that must not join the word
/// beside it: "6½" has no "61". A unit does join its number, since "5㎏" is typed as "5kg".
fn is_sign(character: char) -> bool {
    matches!(character, '™' | '℠' | '№' | '℡' | '℻' | 'ℹ' | '¼'..='¾' | '⅐'..='⅟' | '↉' | '①'..='⒛')
}

pub fn script_of(character: char) -> Script {
    CodePointMapData::<Script>::new().get(character)
}

/// The term for a piece of normalised text: in lower case, without accents, and stemmed. It is empty if
/// the piece has nothing but accents.
pub fn term_of(piece: &str) -> String {
    let folded = if piece.is_ascii() { piece.to_ascii_lowercase() } else { folded(piece) };
    if folded.len() > LONGEST_STEMMED_BYTES || folded.contains(['.', '_']) {
        return folded;
    }
    let language = match folded.chars().next_back().map(script_of) {
        Some(Script::Latin) => Algorithm::English,
        Some(Script::Cyrillic) => Algorithm::Russian,
        _ => return folded,
    };
    Stemmer::new(language).stem(&folded).into_owned()
}

fn folded(piece: &str) -> String {
    let lower = CaseMapper::new().fold_string(piece);
    let mut plain = String::with_capacity(lower.len());
    for character in DecomposingNormalizer::new_nfd().normalize(&lower).chars() {
        // In Russian, й is a letter of its own, and the stemmer's endings need it.
        let is_breve_of_short_i = character == '\u{306}' && plain.ends_with('и');
        match plain_letters(character) {
            Some(letters) => plain.push_str(letters),
            None if is_accent(character) && !is_breve_of_short_i => {}
            None => plain.push(character),
        }
    }
    ComposingNormalizer::new_nfc().normalize(&plain).into_owned()
}

/// The accents of Latin, Greek and Cyrillic, and the points of Hebrew and Arabic. The marks of Indic
/// scripts, Thai and Japanese tell words apart, and stay.
fn is_accent(character: char) -> bool {
    use Script as S;
    // Marks that several scripts share have the script `Inherited`. So do the two that voice kana.
    CodePointMapData::<GeneralCategory>::new().get(character) == GeneralCategory::NonspacingMark
        && matches!(script_of(character), S::Inherited | S::Cyrillic | S::Hebrew | S::Arabic)
        && !matches!(character, '\u{3099}' | '\u{309a}')
}

/// What people type for a lower-case letter whose accent Unicode does not split off.
fn plain_letters(letter: char) -> Option<&'static str> {
    Some(match letter {
        'æ' => "ae",
        'ƀ' | 'ɓ' => "b",
        'ƈ' | 'ȼ' => "c",
        'đ' | 'ð' | 'ɖ' | 'ɗ' => "d",
        'ə' | 'ǝ' | 'ɛ' | 'ɇ' => "e",
        'ƒ' => "f",
        'ǥ' | 'ɠ' => "g",
        'ħ' => "h",
        'ı' | 'ɨ' => "i",
        'ɉ' => "j",
        'ƙ' => "k",
        'ł' | 'ƚ' => "l",
        'ŋ' | 'ɲ' => "n",
        'ø' | 'ɔ' => "o",
        'œ' => "oe",
        'ƥ' => "p",
        'ɍ' => "r",
        'ŧ' | 'ƭ' => "t",
        'þ' => "th",
        'ʉ' => "u",
        'ƴ' | 'ɏ' => "y",
        'ƶ' | 'ȥ' => "z",
        // Arabic: alef wasla, teh marbuta, the Persian forms of yeh and kaf, and the tatweel, which
        // only stretches.
        '\u{671}' => "\u{627}",
        '\u{629}' => "\u{647}",
        '\u{649}' | '\u{6cc}' => "\u{64a}",
        '\u{6a9}' => "\u{643}",
        '\u{640}' => "",
        _ => return None,
    })
}
