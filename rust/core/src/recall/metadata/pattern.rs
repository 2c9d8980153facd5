//! Filters that nest as the values that they match do, which is how LangGraph writes them.
//!
//! Only the shape differs from `where=`: a dict matches any object that has its entries, a list matches
//! item by item, and a key is never split at its dots. The operators and the comparisons are the same.

use serde_json::{Map, Value};

use super::condition::{Condition, Pattern, Test, nesting, too_deep};
use super::json::MOST_NESTING;
use crate::error::Result;

impl Condition {
    /// The object under the metadata's key `root` must have these entries.
    pub fn of_patterns(root: &str, entries: &Map<String, Value>) -> Result<Self> {
        let condition = |(key, value): (&String, &Value)| {
            if nesting(value) >= MOST_NESTING {
                return Err(too_deep());
            }
            let pattern = Pattern::read(value)?;
            // A column is named by a dotted path, which could not tell the key "a.b" from "b" within "a".
            Ok(if key.contains('.') {
                let whole = Pattern::Entries(vec![(key.clone(), pattern)]);
                Self::Key(root.to_owned(), Test::Matches(whole))
            } else {
                Self::Key(format!("{root}.{key}"), Test::Matches(pattern))
            })
        };
        entries.iter().map(condition).collect::<Result<_>>().map(Self::All)
    }
}

impl Pattern {
    fn read(value: &Value) -> Result<Self> {
        Ok(match value {
            Value::Object(tests) if tests.keys().any(|name| name.starts_with('$')) => {
                let tests = tests.iter().map(|(operator, operand)| Test::read(operator, operand));
                Self::Tests(tests.collect::<Result<_>>()?)
            }
            Value::Object(entries) => {
                let entries =
                    entries.iter().map(|(key, inner)| Ok((key.clone(), Self::read(inner)?)));
                Self::Entries(entries.collect::<Result<_>>()?)
            }
            Value::Array(items) => {
                Self::Items(items.iter().map(Self::read).collect::<Result<_>>()?)
            }
            _ => Self::Tests(vec![Test::read("$eq", value)?]),
        })
    }
}
