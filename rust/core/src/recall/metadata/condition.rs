//! The `where=` of a query: conditions on metadata, read from JSON.

use std::cmp::Ordering;

use serde_json::{Map, Value};

use super::json::{Json, MOST_NESTING};
use crate::error::{Error, Result};

const OPERATORS: &str = "$eq, $ne, $in, $nin, $gt, $gte, $lt, $lte or $contains";

pub enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    /// A test of the value under a key. A key that is missing has the value null.
    Key(String, Test),
}

pub enum Test {
    /// The values are sorted.
    In(Vec<Json>),
    NotIn(Vec<Json>),
    /// The value's order against this one must be one that is allowed.
    Compare(Json, fn(Ordering) -> bool),
    Contains(Json),
    Matches(Pattern),
}

fn invalid(problem: impl Into<String>) -> Error {
    Error::input("where", None, problem)
}

/// A key as an error shows it.
fn quoted(key: &str) -> String {
    format!("{:?}", key.chars().take(60).collect::<String>())
}

impl Condition {
    /// `None` for a filter that has no conditions.
    pub fn read(filter: &Value) -> Result<Option<Self>> {
        if filter.as_object().is_some_and(Map::is_empty) {
            Ok(None)
        } else {
            Self::read_at(filter, 1).map(Some)
        }
    }

    fn read_at(filter: &Value, depth: usize) -> Result<Self> {
        let Value::Object(entries) = filter else {
            return Err(invalid(
                "has a condition that is not a dict; give one such as {\"agent\": \"planner\"}",
            ));
        };
        if depth > MOST_NESTING {
            return Err(too_deep());
        }
        let mut conditions = Vec::new();
        for (key, value) in entries {
            match (key.as_str(), value) {
                ("$and" | "$or", Value::Array(filters)) => {
                    let inner = filters
                        .iter()
                        .map(|filter| Self::read_at(filter, depth + 1))
                        .collect::<Result<_>>()?;
                    conditions.push(if key == "$and" {
                        Self::All(inner)
                    } else {
                        Self::Any(inner)
                    });
                }
                ("$and" | "$or", _) => {
                    return Err(invalid(format!("has no list after {key}; give a list of dicts")));
                }
                _ if key.starts_with('$') => {
                    let advice = "use $and or $or there, and put any other under a key: {\"page\": {\"$gt\": 3}}";
                    return Err(invalid(format!(
                        "has the unknown operator {}; {advice}",
                        quoted(key)
                    )));
                }
                (_, Value::Object(tests)) if tests.keys().any(|name| name.starts_with('$')) => {
                    for (operator, operand) in tests {
                        conditions.push(Self::Key(key.clone(), Test::read(operator, operand)?));
                    }
                }
                _ => conditions.push(Self::Key(key.clone(), Test::read("$eq", value)?)),
            }
        }
        Ok(if conditions.len() == 1 { conditions.remove(0) } else { Self::All(conditions) })
    }

    /// The keys that it tests, sorted and each once.
    pub fn keys(&self) -> Vec<&str> {
        let mut keys = match self {
            Self::All(conditions) | Self::Any(conditions) => {
                conditions.iter().flat_map(Self::keys).collect()
            }
            Self::Key(key, _) => vec![key.as_str()],
        };
        keys.sort_unstable();
        keys.dedup();
        keys
    }
}

pub(super) fn too_deep() -> Error {
    invalid(format!("is nested more than {MOST_NESTING} deep; flatten it"))
}

pub(super) fn nesting(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(nesting).max().unwrap_or(0),
        Value::Object(entries) => 1 + entries.values().map(nesting).max().unwrap_or(0),
        _ => 0,
    }
}

impl Test {
    pub(super) fn read(operator: &str, operand: &Value) -> Result<Self> {
        if nesting(operand) >= MOST_NESTING {
            return Err(too_deep());
        }
        let listed = || {
            let Value::Array(items) = operand else {
                return Err(invalid(format!(
                    "has no list after {operator}; give a list of values"
                )));
            };
            let mut values = Vec::from_iter(items.iter().map(Json::from));
            values.sort_unstable();
            Ok(values)
        };
        Ok(match operator {
            "$eq" => Self::In(vec![operand.into()]),
            "$ne" => Self::NotIn(vec![operand.into()]),
            "$in" => Self::In(listed()?),
            "$nin" => Self::NotIn(listed()?),
            "$gt" => Self::Compare(operand.into(), Ordering::is_gt),
            "$gte" => Self::Compare(operand.into(), Ordering::is_ge),
            "$lt" => Self::Compare(operand.into(), Ordering::is_lt),
            "$lte" => Self::Compare(operand.into(), Ordering::is_le),
            "$contains" => Self::Contains(operand.into()),
            _ => {
                return Err(invalid(format!(
                    "has the unknown operator {}; use {OPERATORS}",
                    quoted(operator)
                )));
            }
        })
    }

    #[inline]
    pub(super) fn holds(&self, value: &Json) -> bool {
        match self {
            Self::In(values) => values.binary_search(value).is_ok(),
            Self::NotIn(values) => values.binary_search(value).is_err(),
            Self::Compare(operand, is_allowed) => value.order(operand).is_some_and(is_allowed),
            Self::Contains(item) => matches!(value, Json::List(items) if items.contains(item)),
            Self::Matches(pattern) => pattern.holds(value),
        }
    }
}

/// A test that nests as the value that it matches does. `pattern.rs` reads one.
pub enum Pattern {
    /// All must hold.
    Tests(Vec<Test>),
    /// An object. A key that it lacks has the value null.
    Entries(Vec<(String, Pattern)>),
    /// A list of this very length.
    Items(Vec<Pattern>),
}

impl Pattern {
    fn holds(&self, value: &Json) -> bool {
        match (self, value) {
            (Self::Tests(tests), _) => tests.iter().all(|test| test.holds(value)),
            (Self::Entries(patterns), Json::Object(entries)) => {
                patterns.iter().all(|(key, pattern)| {
                    let place = entries.binary_search_by(|(name, _)| (**name).cmp(key));
                    pattern.holds(place.map_or(&Json::Null, |place| &entries[place].1))
                })
            }
            (Self::Items(patterns), Json::List(items)) => {
                patterns.len() == items.len()
                    && patterns.iter().zip(items).all(|(pattern, item)| pattern.holds(item))
            }
            _ => false,
        }
    }
}
