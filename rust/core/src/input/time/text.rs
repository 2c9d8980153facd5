//! Timestamps written as text. jiff does most of the parsing; this decides which spellings are safe.

use jiff::civil::{Date, Time, date};
use jiff::fmt::{rfc2822, strtime, temporal::Pieces};
use jiff::tz::Offset;

use super::unix::Ticks;
use super::{CALENDAR, MICROS_PER_DAY};
use crate::input::cell::trimmed;

/// What a piece of text says. Times are in microseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parsed {
    Blank,
    Number(Ticks),
    Instant(i64),
    /// Where a day starts that was given as a date and a zone, with no time.
    Day(i64),
    /// A wall-clock time that still needs a zone.
    Local {
        wall: i64,
        kind: Zoneless,
    },
}

impl Parsed {
    /// Days since 1970, if this is a date with no time and no zone, in the years 1 to 9999.
    #[inline]
    pub fn as_date(self) -> Option<i64> {
        match self {
            Self::Local { wall, kind: Zoneless::Date } if CALENDAR.contains(&wall) => {
                Some(wall.div_euclid(MICROS_PER_DAY))
            }
            _ => None,
        }
    }
}

/// What a time with no zone was given as, which decides whether it may be read as UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zoneless {
    Date,
    /// A naive `datetime`, or text with a time of day.
    TimeOfDay,
    /// NumPy has no zones, and means UTC.
    Datetime64,
    /// A pandas, Polars or Arrow column of timestamps.
    FrameColumn,
}

const EPOCH: Date = date(1970, 1, 1);

const DAY_OR_MONTH: &str = "could have its day or its month first; \
    write it year first (2026-04-03)";
const UNREADABLE: &str =
    "is not a timestamp; write ISO 8601 (2026-04-03T09:30:00Z), RFC 2822 or Unix time";
const SHORT_YEAR: &str = "has no four-digit year; write it year first (2026-04-03)";

/// Spellings in which the year comes first or the month is named, so that nothing is guessed.
/// They are matched after `-`, `/`, `.` and `,` in the date have become spaces.
const DATES: [&str; 7] =
    ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%Y %B %d"];
const CLOCKS: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
const OFFSETS: [&str; 3] = ["", " %:z", " %z"];

/// Whole spellings that carry their offset: those of Twitter, git and JavaScript.
const WITH_OFFSETS: [&str; 3] =
    ["%a %b %d %H:%M:%S %z %Y", "%a %b %d %H:%M:%S %Y %z", "%a %b %d %Y %H:%M:%S GMT%z"];
const GO: &str = "%Y-%m-%d %H:%M:%S%.f %z";

/// `2026-04-03T09:30:00`, with an optional fraction and offset, which is how programs write times.
///
/// The digits are checked and paired eight bytes at a time (SWAR). Anything else is `None`, and is
/// left to jiff's general grammar.
#[inline(always)]
pub(super) fn parse_usual(text: &[u8]) -> Option<Parsed> {
    let (head, mut rest) = text.split_first_chunk::<19>()?;
    let word = |at: usize| u64::from_le_bytes(head[at..].as_chunks().0[0]);
    let [century, _, year, _, _, month, ..] = pairs(word(0), const { pattern(b"0000-00-") })?;
    let [.., day, _] = pairs(word(2), const { pattern(b"00-00-00") })?;
    let [hour, _, _, minute, _, _, second, _] = pairs(word(11), const { pattern(b"00:00:00") })?;
    if !matches!(head[10], b'T' | b' ') || hour > 23 || minute > 59 || second > 59 {
        return None;
    }
    let mut micros = 0;
    if let Some((word, after)) = rest.split_first_chunk::<7>()
        && !after.first().is_some_and(u8::is_ascii_digit)
        && let Some([_, high, _, middle, _, low, ..]) =
            pairs(padded(word), const { pattern(b".000000\0") })
    {
        (micros, rest) =
            (i64::from(high) * 10_000 + i64::from(middle) * 100 + i64::from(low), after);
    } else if let [b'.', fraction @ ..] = rest {
        let digits = fraction.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let next = |sum, digit: &u8| sum * 10 + i64::from(digit - b'0');
        let place = [100_000, 10_000, 1000, 100, 10, 1, 1, 1, 1].get(digits.checked_sub(1)?)?;
        (micros, rest) =
            (fraction[..digits.min(6)].iter().fold(0, next) * place, &fraction[digits..]);
    }
    let days =
        days_since_epoch(u32::from(century) * 100 + u32::from(year), month.into(), day.into())?;
    let clock = i64::from(hour) * 3600 + i64::from(minute) * 60 + i64::from(second);
    let wall = (days * 86_400 + clock) * 1_000_000 + micros;
    let (sign, offset) = match *rest {
        [] => return Some(Parsed::Local { wall, kind: Zoneless::TimeOfDay }),
        [b'Z'] => return Some(Parsed::Instant(wall)),
        [sign, h, hh, b':', m, mm] | [sign, h, hh, m, mm] => (sign, [h, hh, m, mm]),
        [sign, h, hh] => (sign, [h, hh, b'0', b'0']),
        _ => return None,
    };
    let [hours, _, minutes, ..] = pairs(padded(&offset), const { pattern(b"0000\0\0\0\0") })?;
    // The comma lies between the two signs in ASCII. Arithmetic spares a branch that often misses.
    let east = i64::from(b',') - i64::from(sign);
    let offset = east * (i64::from(hours) * 60 + i64::from(minutes)) * 60_000_000;
    (east.abs() == 1 && hours < 24 && minutes < 60).then_some(Parsed::Instant(wall - offset))
}

/// Eight bytes of text, with a zero wherever any digit may stand.
struct Pattern {
    text: u64,
    /// Adding these sets a byte's top bit if it is above 9, or for a separator above 0.
    limits: u64,
}

const fn pattern(text: &[u8; 8]) -> Pattern {
    let (mut limits, mut at) = ([0x7f; 8], 0);
    while at < 8 {
        limits[at] -= if text[at] == b'0' { 9 } else { 0 };
        at += 1;
    }
    Pattern { text: u64::from_le_bytes(*text), limits: u64::from_le_bytes(limits) }
}

#[inline(always)]
fn padded<const N: usize>(text: &[u8; N]) -> u64 {
    let mut word = [0; 8];
    word[..N].copy_from_slice(text);
    u64::from_le_bytes(word)
}

/// For each byte, the two-digit number that starts there, if `word` fits `pattern`.
#[inline(always)]
fn pairs(word: u64, pattern: Pattern) -> Option<[u8; 8]> {
    let digits = word ^ pattern.text;
    let valid = (digits | digits.wrapping_add(pattern.limits)) & 0x8080_8080_8080_8080 == 0;
    valid.then(|| (digits * 10 + (digits >> 8)).to_le_bytes())
}

/// `None` for a date that does not exist, and for 29 February, which is left to jiff.
#[inline(always)]
fn days_since_epoch(year: u32, month: u32, day: u32) -> Option<i64> {
    // Years are counted from March, so that a leap day comes last, and from 400 years before 0.
    const LENGTHS: [u32; 12] = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    const AFTER_MARCH: [u32; 12] = [306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275];
    const TO_1970: i64 = 146_097 + 719_468;
    let (month, day, years) =
        (month.checked_sub(1)? as usize, day.checked_sub(1)?, year + 400 - u32::from(month < 3));
    let to_march = 365 * years + years / 4 - years / 100 + years / 400;
    (day < *LENGTHS.get(month)?).then(|| i64::from(to_march + AFTER_MARCH[month] + day) - TO_1970)
}

/// Reads text by a `strptime` format. `None` if it does not fit.
pub(super) fn parse_by_format(format: &str, text: &str) -> Option<Parsed> {
    let text = trimmed(text);
    // jiff's %z takes only +0200. Python's also takes +02:00 and Z, and formats come from there.
    let Ok(found) = strtime::parse(format, text) else {
        let with_colon = format.contains("%z").then(|| format.replace("%z", "%:z"));
        let with_z = format.strip_suffix("%z").map(|rest| format!("{rest}Z"));
        return with_colon
            .into_iter()
            .chain(with_z)
            .find_map(|other| parse_by_format(&other, text));
    };
    // jiff's %Y takes 27 for the year 27, in which every drawer has expired.
    if found.year().is_some_and(|year| year < 1000 && !text.contains(&format!("{year:04}"))) {
        return None;
    }
    if let Some(instant) = found.timestamp() {
        return Some(Parsed::Instant(instant.as_microsecond()));
    }
    // A named zone must not be read as if there were none.
    if found.iana_time_zone().is_some() && found.offset().is_none() {
        return None;
    }
    let time = found.hour().map(|_| found.to_time()).transpose().ok()?;
    let offset = found.offset().or_else(|| spells_out_utc(format).then_some(Offset::UTC));
    resolve(found.to_date().ok()?, time, offset)
}

/// Whether a format has the zone as plain text, as "%Y-%m-%dT%H:%M:%SZ" has.
fn spells_out_utc(format: &str) -> bool {
    let is_named = |zone| {
        format.split_once(zone).is_some_and(|(_, rest)| !rest.trim_start().starts_with(['+', '-']))
    };
    format.ends_with('Z')
        || ["UTC", "GMT"].into_iter().any(is_named)
        || ["+0000", "+00:00"].into_iter().any(|zero| format.contains(zero))
}

/// Checks that a format reads back a time that it has written.
pub fn check_time_format(format: &str) -> Result<(), &'static str> {
    // In "%d/%m/%Y %H:%m", the minutes would be taken for the month.
    if ["%m", "%d", "%H", "%M"].into_iter().any(|code| format.matches(code).count() > 1) {
        return Err("has a code twice; %m is the month and %M the minute");
    }
    let sample = Offset::UTC.to_timestamp(date(2026, 4, 23).at(15, 0, 0, 0));
    let written = sample.ok().and_then(|sample| strtime::format(format, sample).ok());
    let day = date(2026, 4, 23).duration_since(EPOCH).as_secs() * 1_000_000;
    match written.and_then(|text| parse_by_format(format, &text)) {
        Some(Parsed::Local { wall: at, kind: Zoneless::Date } | Parsed::Day(at)) if at == day => {
            Ok(())
        }
        Some(Parsed::Local { wall: at, .. } | Parsed::Instant(at))
            if at == day + 15 * 3_600_000_000 =>
        {
            Ok(())
        }
        _ => Err("cannot read a time; give strptime codes for a whole date, as in \
            \"%d/%m/%Y %H:%M\", with %p beside %I and %z in place of %Z"),
    }
}

/// Reads text that is not blank, or says what is wrong with it.
pub(super) fn parse_any(text: &str) -> Result<Parsed, &'static str> {
    let text = trimmed(text);
    // No number resembles ISO 8601 at its fifth byte.
    if text.as_bytes().get(4) == Some(&b'-')
        && let Some(parsed) = iso(text)
    {
        return Ok(parsed);
    }
    if let Some(ticks) = number(text) {
        return Ok(Parsed::Number(ticks));
    }
    if let Some(rest) = ["UTC", "GMT", "utc", "Z"].iter().find_map(|zone| text.strip_suffix(zone)) {
        match without_zone_name(rest.trim_end()) {
            Ok(Parsed::Local { wall, kind: Zoneless::Date }) => return Ok(Parsed::Day(wall)),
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
        .or_else(|problem| with_offset(text).or_else(|| past_9999(text)).ok_or(problem))
}

fn with_offset(text: &str) -> Option<Parsed> {
    // JavaScript ends with the zone's name in brackets. Go ends with its abbreviation, and perhaps
    // with a reading of the monotonic clock.
    let text = text
        .strip_suffix(')')
        .and_then(|text| text.split_once(" ("))
        .map_or(text, |(text, _)| text);
    let text = text
        .rsplit_once(" m=")
        .filter(|(_, clock)| number(clock).is_some())
        .map_or(text, |(text, _)| text);
    let is_abbreviation = |word: &str| match word.strip_prefix(['+', '-']) {
        Some(offset) => {
            [2, 4].contains(&offset.len()) && offset.bytes().all(|byte| byte.is_ascii_digit())
        }
        None => {
            (3..=5).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_alphabetic())
        }
    };
    let abbreviated = text.rsplit_once(' ').filter(|(_, word)| is_abbreviation(word));
    let found =
        WITH_OFFSETS.iter().find_map(|format| strtime::parse(format, text).ok()).or_else(|| {
            let (text, zone) = abbreviated?;
            let agrees = |found: &strtime::BrokenDownTime| {
                !["UTC", "GMT"].contains(&zone) || found.offset() == Some(Offset::UTC)
            };
            strtime::parse(GO, text).ok().filter(agrees)
        })?;
    let wall = found.to_datetime().ok()?;
    resolve(wall.date(), Some(wall.time()), Some(found.offset()?))
}

/// ISO 8601 with a longer year, as in JavaScript's latest date. Only `expires_at` takes one.
fn past_9999(text: &str) -> Option<Parsed> {
    let (year, rest) = text.split_once('-')?;
    (year.parse::<u32>().ok()? > 9999 && iso(&format!("2000-{rest}")).is_some())
        .then_some(Parsed::Instant(i64::MAX))
}

fn without_zone_name(text: &str) -> Result<Parsed, &'static str> {
    let found = iso(text).or_else(|| iso(&without_excess_digits(text)?)).or_else(|| mail(text));
    found.map_or_else(|| spelled_out(text), Ok)
}

fn number(text: &str) -> Option<Ticks> {
    let real = || text.parse().ok().filter(|ticks: &f64| !ticks.is_nan()).map(Ticks::Real);
    text.parse().ok().map(Ticks::Whole).or_else(real)
}

#[inline]
fn resolve(date: Date, time: Option<Time>, offset: Option<Offset>) -> Option<Parsed> {
    let clock = time.unwrap_or(Time::MIN);
    let days = date.duration_since(EPOCH).as_secs();
    let seconds = days
        + i64::from(clock.hour()) * 3600
        + i64::from(clock.minute()) * 60
        + i64::from(clock.second());
    let wall = seconds * 1_000_000 + i64::from(clock.subsec_nanosecond() / 1_000);
    match offset {
        Some(offset) if offset.seconds().abs() >= 86_400 => None,
        Some(offset) => {
            let at = wall - i64::from(offset.seconds()) * 1_000_000;
            Some(if time.is_some() { Parsed::Instant(at) } else { Parsed::Day(at) })
        }
        None if time.is_some() => Some(Parsed::Local { wall, kind: Zoneless::TimeOfDay }),
        None => Some(Parsed::Local { wall, kind: Zoneless::Date }),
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
    // "6:00 pm on 20 May, 2023"
    if let Some((clock, day)) = text.split_once(" on ")
        && clock.contains(':')
        && !day.contains(" on ")
    {
        return spelled_out(&format!("{day} {clock}"));
    }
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
    // A weekday comes first, or in brackets as in "2023/05/20 (Sat)".
    let is_weekday = |word| ["%a", "%A"].iter().any(|format| strtime::parse(format, word).is_ok());
    match words[..] {
        [first, _, _, _] if is_weekday(first) => _ = words.remove(0),
        [_, _, _, last] if is_weekday(last.trim_matches(['(', ')'])) => _ = words.pop(),
        _ => {}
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
        (\\.[0-9]{3}|\\.[0-9]{6}|\\.[0-9]{0,11})?(Z|[+-][0-2][0-9](:?[0-6][0-9])?)?";

    #[test]
    fn the_shortcut_takes_what_programs_write() {
        for ending in ["", "Z", ".5Z", ".123456+02:00", ".123456789-0330", "+01"] {
            let text = format!("2024-02-28T23:59:58{ending}");
            assert_eq!(parse_usual(text.as_bytes()), Some(parse_any(&text).unwrap()));
        }
    }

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
            if let Some(parsed) = parse_usual(text.as_bytes()) {
                prop_assert_eq!(Ok(parsed), parse_any(&text));
            }
        }
    }
}
