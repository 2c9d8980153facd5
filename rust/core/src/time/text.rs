//! Timestamps written as text. jiff does most of the parsing; this decides which spellings are safe.

use jiff::civil::{Date, DateTime, Time, date};
use jiff::fmt::{rfc2822, strtime, temporal::Pieces};
use jiff::tz::Offset;

use super::Ticks;

/// What a piece of text says. Times are in microseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parsed {
    Blank,
    Number(Ticks),
    Instant(i64),
    /// A wall-clock time that still needs a zone; a date alone is not `timed`.
    Local {
        wall: i64,
        timed: bool,
    },
}

const DAY_OR_MONTH: &str = "could have its day or its month first; \
    write it year first (2026-04-03), or parse the column with its known format";
const UNREADABLE: &str =
    "is not a timestamp; write ISO 8601 (2026-04-03T09:30:00Z), RFC 2822 or Unix time";
const SHORT_YEAR: &str = "has no four-digit year; write it year first (2026-04-03)";

/// Spellings in which the year comes first or the month is named, so that nothing is guessed.
/// They are matched after `-`, `/`, `.` and `,` in the date have become spaces.
const DATES: [&str; 7] =
    ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%Y %B %d"];
const CLOCKS: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
const OFFSETS: [&str; 3] = ["", " %:z", " %z"];

/// Whether a cell of text stands for no value: it is empty, or a NaN or NaT written out.
pub fn is_blank(text: &str) -> bool {
    ["", "nan", "nat"].iter().any(|blank| blank.eq_ignore_ascii_case(text.trim()))
}

/// Reads `text`, or says what is wrong with it.
#[inline]
pub fn parse(text: &str) -> Result<Parsed, &'static str> {
    usual(text.as_bytes()).map_or_else(|| parse_any(text), Ok)
}

/// `2026-04-03T09:30:00`, with an optional fraction and offset. This is how programs write times,
/// and fixed places read faster than jiff's general grammar.
#[inline]
fn usual(text: &[u8]) -> Option<Parsed> {
    let decimal = |digits: &[u8]| {
        let next =
            |sum, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + i32::from(digit - b'0'));
        digits.iter().try_fold(0, next)
    };
    let (
        head @ [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', _, _, b':', _, _],
        rest,
    ) = text.split_first_chunk::<19>()?
    else {
        return None;
    };
    let (fraction, offset) = match *rest {
        [ref fraction @ .., b'Z'] => (fraction, Some(Offset::UTC)),
        [ref fraction @ .., sign @ (b'+' | b'-'), h, hh, b':', m @ b'0'..=b'5', mm] => {
            let seconds = decimal(&[h, hh])? * 3600 + decimal(&[m, mm])? * 60;
            (
                fraction,
                Some(Offset::from_seconds(if sign == b'+' { seconds } else { -seconds }).ok()?),
            )
        }
        _ => (rest, None),
    };
    let nanos = match *fraction {
        [] => 0,
        [b'.', a, b, c] => decimal(&[a, b, c])? * 1_000_000,
        [b'.', a, b, c, d, e, f] => decimal(&[a, b, c, d, e, f])? * 1_000,
        _ => return None,
    };
    let pair = |at: usize| decimal(&[head[at], head[at + 1]]).map(|value| value as i8);
    let date = Date::new(decimal(&head[..4])? as i16, pair(5)?, pair(8)?).ok()?;
    resolve(date, Some(Time::new(pair(11)?, pair(14)?, pair(17)?, nanos).ok()?), offset)
}

fn parse_any(text: &str) -> Result<Parsed, &'static str> {
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    // No number resembles ISO 8601 at its fifth byte.
    if text.as_bytes().get(4) == Some(&b'-')
        && let Some(parsed) = iso(text)
    {
        return Ok(parsed);
    }
    if is_blank(text) {
        return Ok(Parsed::Blank);
    }
    if let Some(ticks) = number(text) {
        return Ok(Parsed::Number(ticks));
    }
    if let Some(rest) = ["UTC", "GMT", "utc", "Z"].iter().find_map(|zone| text.strip_suffix(zone)) {
        match without_zone_name(rest.trim_end()) {
            Ok(Parsed::Local { wall, .. }) => return Ok(Parsed::Instant(wall)),
            // Go writes "+0000 UTC".
            Ok(instant)
                if ["+0000 ", "+00:00 ", "+00 "].iter().any(|zero| rest.ends_with(zero)) =>
            {
                return Ok(instant);
            }
            _ => {}
        }
    }
    without_zone_name(text)
}

fn without_zone_name(text: &str) -> Result<Parsed, &'static str> {
    let found = iso(text).or_else(|| iso(&without_excess_digits(text)?)).or_else(|| mail(text));
    found.map_or_else(|| spelled_out(text), Ok)
}

fn number(text: &str) -> Option<Ticks> {
    let real = || text.parse().ok().filter(|ticks: &f64| ticks.is_finite()).map(Ticks::Real);
    text.parse().ok().map(Ticks::Whole).or_else(real)
}

#[inline]
fn resolve(date: Date, time: Option<Time>, offset: Option<Offset>) -> Option<Parsed> {
    const EPOCH: DateTime = self::date(1970, 1, 1).at(0, 0, 0, 0);
    let clock = time.unwrap_or(Time::MIN);
    let days = date.duration_since(EPOCH.date()).as_secs();
    let seconds = days
        + i64::from(clock.hour()) * 3600
        + i64::from(clock.minute()) * 60
        + i64::from(clock.second());
    let wall = seconds * 1_000_000 + i64::from(clock.subsec_nanosecond() / 1_000);
    match offset {
        Some(offset) if offset.seconds().abs() >= 86_400 => None,
        Some(offset) => Some(Parsed::Instant(wall - i64::from(offset.seconds()) * 1_000_000)),
        None => Some(Parsed::Local { wall, timed: time.is_some() }),
    }
}

fn iso(text: &str) -> Option<Parsed> {
    let pieces = Pieces::parse(text).ok()?;
    let offset = pieces.to_numeric_offset();
    // A bracketed zone with no offset must not be read as if it had no zone.
    (offset.is_some() || pieces.time_zone_annotation().is_none())
        .then(|| resolve(pieces.date(), pieces.time(), offset))?
}

/// Drops a fraction's digits past the ninth, which jiff refuses.
fn without_excess_digits(text: &str) -> Option<String> {
    let (head, rest) = text.split_once('.')?;
    let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
    (digits > 9).then(|| format!("{head}.{}{}", &rest[..9], &rest[digits..]))
}

fn mail(text: &str) -> Option<Parsed> {
    // RFC 2822 reads unknown zone names, such as CET, as UTC. That would be a silent misread.
    const KNOWN: [&str; 10] = ["UT", "GMT", "EST", "EDT", "CST", "CDT", "MST", "MDT", "PST", "PDT"];
    let zone = text.split('(').next()?.split_whitespace().next_back()?;
    if !zone.starts_with(['+', '-']) && !KNOWN.iter().any(|known| known.eq_ignore_ascii_case(zone))
    {
        return None;
    }
    let zoned = rfc2822::parse(text).ok()?;
    resolve(zoned.date(), Some(zoned.time()), Some(zoned.offset()))
}

fn spelled_out(text: &str) -> Result<Parsed, &'static str> {
    // The clock starts with the digits before the first colon.
    let clock_start = text.find(':').map_or(text.len(), |colon| {
        text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len()
    });
    let (day, clock) = text.split_at(clock_start);
    if day.ends_with(['-', '/', '.']) && !clock.is_empty() {
        return Err(UNREADABLE); // in 2026-04-03-08:00, the clock is really an offset
    }
    let separates = |c: char| c.is_whitespace() || "-/.,".contains(c);
    let mut words: Vec<_> =
        day.trim_end_matches('T').split(separates).filter(|word| !word.is_empty()).collect();
    if words.len() == 4
        && ["%a", "%A"].iter().any(|format| strtime::parse(format, words[0]).is_ok())
    {
        words.remove(0);
    }
    let digits = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
    let year = words.iter().position(|word| word.len() == 4 && digits(word));
    match (words.len(), year) {
        (3, None | Some(2)) if words.iter().all(|word| digits(word)) => return Err(DAY_OR_MONTH),
        (3, None) if words.iter().any(|word| digits(word)) => return Err(SHORT_YEAR),
        (3, Some(_)) if text.starts_with(char::is_alphanumeric) => {}
        _ => return Err(UNREADABLE),
    }
    let day = words.join(" ");
    let formats = DATES.iter().filter(|format| format.starts_with("%Y") == (year == Some(0)));
    let date = formats
        .into_iter()
        .find_map(|format| Date::strptime(format, &day).ok())
        .ok_or(UNREADABLE)?;
    if clock.is_empty() {
        return resolve(date, None, None).ok_or(UNREADABLE);
    }
    let clock = clock.replace(char::is_whitespace, " ");
    let mut formats =
        CLOCKS.iter().flat_map(|clock| OFFSETS.map(|offset| format!("{clock}{offset}")));
    let found = formats.find_map(|format| strtime::parse(format, &clock).ok()).ok_or(UNREADABLE)?;
    resolve(date, Some(found.to_time().map_err(|_| UNREADABLE)?), found.offset()).ok_or(UNREADABLE)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const NEARLY_USUAL: &str = "[0-9]{4}-[01][0-9]-[0-3][0-9][T ][0-2][0-9]:[0-6][0-9]:[0-6][0-9]\
        (\\.[0-9]{3}|\\.[0-9]{6}|\\.[0-9]{0,7})?(Z|[+-][0-2][0-9]:[0-6][0-9])?";

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 20_000,
            rng_seed: RngSeed::Fixed(0),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_shortcut_changes_no_reading(mut text in NEARLY_USUAL, at in 0..64usize, typo in "[ -~]") {
            if at < text.len() {
                text.replace_range(at..=at, &typo);
            }
            prop_assert_eq!(parse(&text), parse_any(&text));
        }
    }
}
