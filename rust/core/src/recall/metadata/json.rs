//! JSON values as filters compare them, and finding one in an object by a dotted key.

use std::cmp::Ordering;
use std::fmt;

use indexmap::IndexMap;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

/// How deep metadata, and a filter on it, may be nested.
pub const MOST_NESTING: usize = 100;

/// A JSON value in a compact form. Its order puts equal values together, whatever their spelling.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Json {
    Null,
    Flag(bool),
    Number(Number),
    Text(Box<str>),
    List(Box<[Json]>),
    /// In order of key.
    Object(Box<[(Box<str>, Json)]>),
    /// A stored value that is nested too deep, or is too large a number, for any filter to equal.
    Unreadable,
}

/// A number as the nearest float, and what a 64-bit integer differs from that by. So `1` equals `1.0`,
/// and large integers still compare exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    nearest: f64,
    rest: i32,
}

impl Eq for Number {}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nearest.total_cmp(&other.nearest).then(self.rest.cmp(&other.rest))
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Number {
    fn whole(value: i128) -> Self {
        let nearest = value as f64;
        Self { nearest, rest: (value - nearest as i128) as i32 }
    }
}

/// Reads a [`Json`] with no `serde_json::Value` between. That type takes an object whose first key is
/// one of serde_json's private names for something else, and a user's keys are only data.
struct JsonVisitor;

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Json;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Json, E> {
        Ok(Json::Flag(flag))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json, E> {
        Ok(Json::Number(Number::whole(value.into())))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Json, E> {
        Ok(Json::Number(Number::whole(value.into())))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Json, E> {
        // Adding zero turns -0.0 into 0.0.
        Ok(Json::Number(Number { nearest: value + 0.0, rest: 0 }))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(Json::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Json, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Json::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Json, A::Error> {
        let entries = std::iter::from_fn(|| object.next_entry().transpose());
        let mut entries: Box<[(Box<str>, Json)]> = entries.collect::<Result<_, _>>()?;
        entries.sort_unstable();
        Ok(Json::Object(entries))
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(JsonVisitor)
    }
}

impl From<&Value> for Json {
    fn from(value: &Value) -> Self {
        Self::deserialize(value).unwrap_or(Self::Unreadable)
    }
}

impl Json {
    pub fn parse(text: &str) -> Self {
        serde_json::from_str(text).unwrap_or(Self::Unreadable)
    }

    /// A short hash that equal values share.
    pub fn digest(&self) -> u16 {
        match self {
            Self::Number(number) => xxh3_64(&number.nearest.to_le_bytes()) as u16,
            Self::Text(text) => xxh3_64(text.as_bytes()) as u16,
            _ => 0,
        }
    }

    /// NaN for a value that is no number.
    pub fn nearest_float(&self) -> f64 {
        if let Self::Number(number) = self { number.nearest } else { f64::NAN }
    }

    /// The order of two numbers or two texts. Other values have none.
    #[inline]
    pub fn order(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => Some(a.cmp(b)),
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            _ => None,
        }
    }
}

/// An object whose values are still text.
pub struct Object<'a>(IndexMap<String, &'a str>);

impl<'a> Object<'a> {
    /// Splits text that is known to be JSON, and gives `None` if that is no object.
    ///
    /// serde_json's `RawValue` would do this, but it refuses a value that has one of its private names
    /// for a key. A filter would then miss all of that drawer's keys, and `$ne` would let it pass.
    pub fn parse(text: &'a str) -> Option<Self> {
        let body = text.trim_start().strip_prefix('{')?;
        let mut entries = IndexMap::new();
        let mut key = None;
        let mut start = 0;
        let mut depth = 0;
        let mut is_quoted = false;
        let mut bytes = body.bytes().enumerate();
        while let Some((at, byte)) = bytes.next() {
            match byte {
                b'\\' => _ = bytes.next(),
                b'"' => is_quoted = !is_quoted,
                _ if is_quoted => {}
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth > 0 => depth -= 1,
                b':' if depth == 0 => {
                    key = serde_json::from_str::<String>(&body[start..at]).ok();
                    start = at + 1;
                }
                b',' | b'}' if depth == 0 => {
                    entries.extend(key.take().map(|key| (key, &body[start..at])));
                    start = at + 1;
                }
                _ => {}
            }
        }
        Some(Self(entries))
    }

    /// The value of the key of this very name, or else of the rest of the name in a nested object.
    /// If several nested objects have it, the one with the longest name wins, wherever it stands.
    pub fn find(&self, key: &str) -> Option<&'a str> {
        if let Some(value) = self.0.get(key) {
            return Some(value);
        }
        let nested = self.0.iter().filter_map(|(name, value)| {
            let rest = key.strip_prefix(name.as_str())?.strip_prefix('.')?;
            Some((name.len(), Self::parse(value)?.find(rest)?))
        });
        nested.max_by_key(|&(length, _)| length).map(|(_, value)| value)
    }
}

#[test]
fn values_compare_as_json_does() {
    let equal = |a, b| Json::parse(a) == Json::parse(b);
    assert!(
        equal("1", "1.0")
            && equal("0", "-0.0")
            && equal(r#"{"a":1,"b":[2]}"#, r#"{"b":[2.0],"a":1}"#)
    );
    assert!(!equal("1", "true") && !equal("1", "\"1\"") && !equal("[1,2]", "[2,1]"));
    let rising = [
        "-9223372036854775808",
        "-9223372036854775807",
        "0.5",
        "9007199254740992.0",
        "9007199254740993",
        "18446744073709551615",
        "1.8446744073709552e19",
    ];
    assert!(
        rising
            .map(Json::parse)
            .windows(2)
            .all(|pair| pair[0].order(&pair[1]) == Some(Ordering::Less))
    );
}

#[test]
fn a_dotted_key_prefers_its_very_name() {
    let object = Object::parse(r#"{"a":{"b":1,"c.d":2,"e":{"f":3}},"a.b":4,"g":[5]}"#).unwrap();
    let found = ["a.b", "a.c.d", "a.e.f", "a.x", "g.0"].map(|key| object.find(key));
    assert_eq!(found, [Some("4"), Some("2"), Some("3"), None, None]);
}
