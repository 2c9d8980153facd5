//! Python's objects as JSON, in one pass: metadata, and filters on it.
//!
//! Dicts, lists and plain values are read here. Anything else goes to a function in Python, which gives
//! a plain value in its place or says what is wrong with it.

use std::cell::{Cell, RefCell};

use dwindle_core::recall::MOST_NESTING;
use dwindle_store::drawers::MOST_TEXT_BYTES;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};
use serde::ser::{self, Serialize, SerializeMap, SerializeSeq, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::{Error, Result, invalid, invalid_value};
use crate::{exit, imports};

/// What to make of a value that is not JSON.
pub struct Rules {
    argument: &'static str,
    to_plain: &'static imports::Import,
    most_nesting: usize,
    most_bytes: usize,
    too_large: &'static str,
}

pub static METADATA: Rules = Rules {
    argument: "metadata",
    to_plain: &imports::PLAIN_METADATA,
    most_nesting: MOST_NESTING,
    most_bytes: MOST_TEXT_BYTES,
    too_large: "is past the limit of 1 MiB as JSON; split it, or keep it elsewhere",
};

/// For the columns that `rest="metadata"` keeps, which may hold times and arrays.
pub static REST: Rules = Rules { to_plain: &imports::PLAIN_CELL, ..METADATA };

/// For a framework's documents, whose metadata may hold times.
static DOCUMENT: Rules = Rules { to_plain: &imports::PLAIN_DOCUMENT, ..METADATA };

static FILTER: Rules = Rules {
    argument: "where",
    to_plain: &imports::PLAIN_OPERAND,
    // Each level of `$and` is a dict and a list, and the core counts the levels themselves.
    most_nesting: 3 * MOST_NESTING + 2,
    most_bytes: MOST_TEXT_BYTES,
    too_large: "is past the limit of 1 MiB as JSON; split it into several queries",
};

/// One conversion.
struct Walk {
    rules: &'static Rules,
    /// The JSON is at least this long so far. Lists that share lists may be small, and yet have no end.
    bytes: Cell<usize>,
    /// serde's own errors are only text.
    fault: RefCell<Option<Error>>,
}

struct Node<'a, 'py> {
    value: &'a Bound<'py, PyAny>,
    /// How many dicts and lists it lies in.
    depth: usize,
    walk: &'a Walk,
}

impl Rules {
    pub fn to_json(&'static self, value: &Bound<PyAny>) -> Result<String> {
        let json = self.convert(value, |node| serde_json::to_string(node))?;
        self.check_size(json.len()).map(|()| json)
    }

    pub fn check_size(&self, bytes: usize) -> Result<()> {
        if bytes > self.most_bytes { Err(invalid(self.argument, self.too_large)) } else { Ok(()) }
    }

    fn convert<T>(
        &'static self,
        value: &Bound<PyAny>,
        write: fn(&Node) -> serde_json::Result<T>,
    ) -> Result<T> {
        let _running = exit::python_may_run(value.py());
        let walk = Walk { rules: self, bytes: Cell::new(0), fault: RefCell::new(None) };
        write(&Node { value, depth: 0, walk: &walk }).map_err(|error| {
            walk.fault.take().unwrap_or_else(|| {
                invalid(self.argument, format!("is not JSON ({error}); give smaller numbers"))
            })
        })
    }
}

pub fn read_filter(filter: &Bound<PyAny>) -> Result<Value> {
    FILTER.convert(filter, |node| serde_json::to_value(node))
}

/// Metadata as a store would keep it.
#[pyfunction]
pub fn metadata_to_json(metadata: &Bound<PyDict>) -> Result<String> {
    METADATA.to_json(metadata)
}

/// The same, but with each time as its ISO text.
#[pyfunction]
pub fn document_metadata_to_json(metadata: &Bound<PyDict>) -> Result<String> {
    DOCUMENT.to_json(metadata)
}

impl Walk {
    /// Keeps an error of ours, and gives serde one to stop with.
    fn or_stop<T, E: ser::Error>(&self, outcome: Result<T>) -> std::result::Result<T, E> {
        outcome.map_err(|error| {
            self.fault.replace(Some(error));
            E::custom("stopped")
        })
    }

    fn count(&self, bytes: usize) -> Result<()> {
        self.bytes.set(self.bytes.get() + bytes);
        self.rules.check_size(self.bytes.get())
    }

    fn text<'a>(&self, text: &'a Bound<PyString>) -> Result<&'a str> {
        self.count(text.len()?)?;
        text.to_str().map_err(|_| crate::error::not_unicode(self.rules.argument, None).into())
    }

    fn key<'a>(&self, key: &'a Bound<PyAny>) -> Result<&'a str> {
        let not_text = |_| {
            invalid_value(
                self.rules.argument,
                key,
                "is a key that is not text, as JSON's must be; convert it with str",
            )
        };
        self.text(key.cast().map_err(not_text)?)
    }
}

impl Node<'_, '_> {
    fn child<'a, 'py>(&'a self, value: &'a Bound<'py, PyAny>) -> Node<'a, 'py> {
        Node { value, depth: self.depth + 1, walk: self.walk }
    }

    fn check_depth(&self) -> Result<()> {
        let Rules { argument, most_nesting, .. } = *self.walk.rules;
        if self.depth < most_nesting {
            return Ok(());
        }
        Err(invalid(
            argument,
            format!("is nested more than {MOST_NESTING} deep, or holds itself; flatten it"),
        ))
    }

    /// An integer past 64 bits, which JSON allows.
    fn digits(&self) -> Result<Box<RawValue>> {
        let too_long = || {
            invalid(self.walk.rules.argument, "has an integer that is too long; give it as text")
        };
        let digits = self.value.py().get_type::<PyInt>().call_method1("__repr__", (self.value,));
        let digits: String = digits.and_then(|digits| digits.extract()).map_err(|_| too_long())?;
        self.walk.count(digits.len())?;
        RawValue::from_string(digits).map_err(|_| too_long())
    }
}

impl Serialize for Node<'_, '_> {
    fn serialize<S: Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        let Self { value, walk, .. } = *self;
        walk.or_stop(walk.count(1))?;
        if let Ok(text) = value.cast::<PyString>() {
            return out.serialize_str(walk.or_stop(walk.text(text))?);
        }
        if value.is_none() {
            return out.serialize_unit();
        }
        if let Ok(flag) = value.cast::<PyBool>() {
            return out.serialize_bool(flag.is_true());
        }
        if value.is_instance_of::<PyInt>() {
            return match value.extract::<i64>() {
                Ok(number) => out.serialize_i64(number),
                Err(_) => walk.or_stop(self.digits())?.serialize(out),
            };
        }
        if let Some(number) = value
            .cast::<PyFloat>()
            .ok()
            .map(|number| number.value())
            .filter(|number| number.is_finite())
        {
            return out.serialize_f64(number);
        }
        if let Ok(list) = value.cast::<PyList>() {
            walk.or_stop(self.check_depth())?;
            let mut items = out.serialize_seq(None)?;
            list.iter().try_for_each(|item| items.serialize_element(&self.child(&item)))?;
            return items.end();
        }
        if let Ok(dict) = value.cast_exact::<PyDict>() {
            walk.or_stop(self.check_depth())?;
            // It is copied, since another thread could change it while Python converts one of its values.
            let dict = walk.or_stop(walk.count(dict.len()).and_then(|()| Ok(dict.copy()?)))?;
            let mut entries = out.serialize_map(None)?;
            for (key, item) in &dict {
                entries.serialize_entry(walk.or_stop(walk.key(&key))?, &self.child(&item))?;
            }
            return entries.end();
        }
        let plain =
            walk.or_stop(walk.rules.to_plain.call(value.py(), (value,)).map_err(Error::from))?;
        Node { value: &plain, ..*self }.serialize(out)
    }
}
