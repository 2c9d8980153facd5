//! JSON values as filters compare them, and finding one in an object by a dotted key.

use std::cmp::Ordering;

use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;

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

impl From<&Value> for Json {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(flag) => Self::Flag(*flag),
            Value::Number(number) => {
                // Adding zero turns -0.0 into 0.0.
                let nearest = number.as_f64().unwrap_or_default() + 0.0;
                let rest = number.as_i128().map_or(0, |whole| (whole - nearest as i128) as i32);
                Self::Number(Number { nearest, rest })
            }
            Value::String(text) => Self::Text(text.as_str().into()),
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(entries) => {
                let mut entries: Box<[(Box<str>, Self)]> = entries
                    .iter()
                    .map(|(key, value)| (key.as_str().into(), value.into()))
                    .collect();
                entries.sort_unstable();
                Self::Object(entries)
            }
        }
    }
}

impl Json {
    pub fn parse(text: &str) -> Self {
        serde_json::from_str::<Value>(text).map_or(Self::Unreadable, |value| Self::from(&value))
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
pub struct Object<'a>(IndexMap<String, &'a RawValue>);

impl<'a> Object<'a> {
    /// `None` for any other JSON.
    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok().map(Self)
    }

    /// The value of the key of this very name, or else of the rest of the name in a nested object.
    pub fn find(&self, key: &str) -> Option<&'a str> {
        if let Some(value) = self.0.get(key) {
            return Some(value.get());
        }
        self.0.iter().find_map(|(name, value)| {
            let rest = key.strip_prefix(name.as_str())?.strip_prefix('.')?;
            Self::parse(value.get())?.find(rest)
        })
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
