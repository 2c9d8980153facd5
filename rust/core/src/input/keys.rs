//! Ids, groups and domains: keys, and lists of them that are all integers or all text.

use std::fmt;

use uuid::Uuid;

use super::{Cell, Error, Result};
use crate::memory;
use crate::simd::prefetch_at;

pub const MAX_KEY_BYTES: usize = 1024;
pub const NOT_TEXT: &str = "is not text; give it as str";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key<'a> {
    Int(i64),
    /// Text that is a UUID as Python writes one, and so can be written back from 16 bytes.
    Uuid([u8; 16]),
    /// Any other text.
    Text(&'a str),
}

impl<'a> Key<'a> {
    #[inline]
    pub fn text(text: &'a str) -> Self {
        packed_uuid(text.as_bytes()).map_or(Self::Text(text), Self::Uuid)
    }

    /// The key in a cell, `None` for a null, or what is wrong with it.
    ///
    /// One null makes pandas hold integers as floats, so those count where a column `had_nulls`.
    #[inline]
    pub fn of(cell: Cell<'a>, had_nulls: bool) -> Result<Option<Self>, &'static str> {
        match cell {
            Cell::Int(key) => Ok(Some(Self::Int(key))),
            _ if cell.is_null() => Ok(None),
            Cell::Text(bytes) if bytes.len() > MAX_KEY_BYTES => {
                Err("is longer than 1,024 bytes; use a hash of it")
            }
            Cell::Text(bytes) => match packed_uuid(bytes) {
                Some(uuid) => Ok(Some(Self::Uuid(uuid))),
                None => (cell.text().map(|text| Some(Self::Text(text))))
                    .ok_or("has a lone surrogate; give valid Unicode"),
            },
            Cell::Real(key) if had_nulls && key.fract() == 0.0 && key.abs() < 2f64.powi(53) => {
                Ok(Some(Self::Int(key as i64)))
            }
            Cell::Narrow(_) => Err("is a float32, which rounds large keys; give integers or text"),
            Cell::Other(shown) if shown.starts_with("b'") || shown.contains("Binary") => Err(
                "is bytes; give integers, str or UUIDs. Polars reads a file's UUIDs as bytes, so \
                    read it with pyarrow or DuckDB, or convert each with uuid.UUID(bytes=...)",
            ),
            _ => Err("is neither an int64 nor text; give integers, str or UUIDs"),
        }
    }

    /// Calls `read` with the key as text; an integer has none.
    #[inline]
    pub fn with_text<T>(&self, read: impl FnOnce(&str) -> T) -> T {
        match *self {
            Self::Int(_) => read(""),
            Self::Uuid(bytes) => {
                read(Uuid::from_bytes(bytes).hyphenated().encode_lower(&mut [0; 36]))
            }
            Self::Text(text) => read(text),
        }
    }

    pub fn unknown(&self) -> Error {
        match *self {
            Self::Int(key) => Error::UnknownInteger(key),
            _ => Error::UnknownText(self.with_text(str::to_owned)),
        }
    }
}

#[inline]
fn packed_uuid(text: &[u8]) -> Option<[u8; 16]> {
    let text: &[u8; 36] = text.try_into().ok()?;
    let upper_case = text.iter().fold(false, |any, byte| any | byte.is_ascii_uppercase());
    Uuid::try_parse_ascii(text).ok().filter(|_| !upper_case).map(Uuid::into_bytes)
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(key) => write!(f, "{key}"),
            _ => self.with_text(|key| write!(f, "{key:.60?}")),
        }
    }
}

/// Keys in order. The first fixes whether they are integers or text, and that outlasts it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Keys {
    #[default]
    Unset,
    Ints(Vec<i64>),
    /// Text, for as long as all of it is UUIDs.
    Uuids(Vec<[u8; 16]>),
    /// All the text end to end, and where each key stops.
    Texts {
        text: String,
        ends: Vec<u64>,
    },
}

impl Keys {
    pub fn one(key: Key) -> Self {
        let mut keys = Self::Unset;
        keys.push(key);
        keys
    }

    /// Text keys as they are saved; `None` if `ends` do not cut `text` into valid keys.
    pub(crate) fn unpack(text: &[u8], ends: &[u64]) -> Option<Self> {
        let mut keys = Self::Uuids(Vec::new());
        let mut start = 0;
        for &end in ends {
            let key = text.get(start..usize::try_from(end).ok()?)?;
            keys.push(Key::of(Cell::Text(key), false).ok()??);
            start += key.len();
        }
        (start == text.len()).then_some(keys)
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Unset => 0,
            Self::Ints(keys) => keys.len(),
            Self::Uuids(keys) => keys.len(),
            Self::Texts { ends, .. } => ends.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory that the keys take.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Texts { text, ends } => text.len() + 8 * ends.len(),
            Self::Uuids(keys) => 16 * keys.len(),
            _ => 8 * self.len(),
        }
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> Key<'_> {
        match self {
            Self::Unset => unreachable!("an empty list has no key {at}"),
            Self::Ints(keys) => Key::Int(keys[at]),
            Self::Uuids(keys) => Key::Uuid(keys[at]),
            Self::Texts { text, ends } => {
                let start = at.checked_sub(1).map_or(0, |before| ends[before]);
                Key::text(&text[start as usize..ends[at] as usize])
            }
        }
    }

    #[inline]
    pub(crate) fn prefetch(&self, at: usize) {
        match self {
            Self::Unset => {}
            Self::Ints(keys) => prefetch_at(keys.as_ptr().wrapping_add(at)),
            Self::Uuids(keys) => prefetch_at(keys.as_ptr().wrapping_add(at)),
            Self::Texts { ends, .. } => prefetch_at(ends.as_ptr().wrapping_add(at)),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Key<'_>> + Clone {
        (0..self.len()).map(|at| self.get(at))
    }

    #[inline]
    pub fn accepts(&self, key: Key) -> bool {
        matches!(self, Self::Unset) || matches!(self, Self::Ints(_)) == matches!(key, Key::Int(_))
    }

    /// Appends a key that this list [`accepts`](Self::accepts).
    #[inline]
    pub(crate) fn push(&mut self, key: Key) {
        match (&mut *self, key) {
            (Self::Ints(keys), Key::Int(key)) => keys.push(key),
            (Self::Uuids(keys), Key::Uuid(key)) => keys.push(key),
            (Self::Unset, Key::Int(key)) => *self = Self::Ints(vec![key]),
            (Self::Unset, Key::Uuid(key)) => *self = Self::Uuids(vec![key]),
            (Self::Ints(_), _) | (_, Key::Int(_)) => {
                unreachable!("the kind of a key is checked before it is stored")
            }
            (Self::Texts { text, ends }, _) => {
                key.with_text(|key| text.push_str(key));
                ends.push(text.len() as u64);
            }
            (_, Key::Text(_)) => {
                *self = self.as_texts();
                self.push(key);
            }
        }
    }

    /// As [`push`](Self::push), for a list that may outgrow the memory.
    #[inline]
    pub fn try_push(&mut self, key: Key) -> Result<()> {
        match (&mut *self, key) {
            (Self::Ints(keys), _) => keys.try_reserve(1)?,
            (Self::Uuids(keys), Key::Text(_)) => memory::ensure(keys.len() * 3 * UUID_AS_TEXT)?,
            (Self::Uuids(keys), _) => keys.try_reserve(1)?,
            (Self::Texts { text, ends }, _) => {
                text.try_reserve(if let Key::Text(key) = key { key.len() } else { UUID_AS_TEXT })
                    .and(ends.try_reserve(1))?;
            }
            (Self::Unset, _) => {
                *self = match key {
                    Key::Int(_) => Self::Ints(Vec::new()),
                    Key::Uuid(_) => Self::Uuids(Vec::new()),
                    Key::Text(_) => Self::Texts { text: String::new(), ends: Vec::new() },
                };
                return self.try_push(key);
            }
        }
        self.push(key);
        Ok(())
    }

    #[cold]
    pub(crate) fn as_texts(&self) -> Self {
        let mut texts = Self::Texts { text: String::new(), ends: Vec::new() };
        self.iter().for_each(|key| texts.push(key));
        texts
    }

    /// A copy with capacity for `more`, unless this list has it.
    pub(crate) fn grown_for(&self, more: &Self) -> Result<Option<Self>> {
        let text_bytes = more.bytes().max(more.len() * UUID_AS_TEXT);
        Ok(match (self, more) {
            (Self::Unset, _) => None,
            (Self::Ints(keys), _) => memory::grown(keys, more.len())?.map(Self::Ints),
            (Self::Uuids(_), Self::Texts { .. }) => {
                memory::ensure(3 * (self.len() * UUID_AS_TEXT + text_bytes))?;
                let texts = self.as_texts();
                Some(texts.grown_for(more)?.unwrap_or(texts))
            }
            (Self::Uuids(keys), _) => memory::grown(keys, more.len())?.map(Self::Uuids),
            (Self::Texts { text, ends }, _) => {
                if text.capacity() - text.len() >= text_bytes
                    && ends.capacity() - ends.len() >= more.len()
                {
                    return Ok(None);
                }
                let mut larger = String::new();
                larger.try_reserve_exact(memory::next_capacity(text.len() + text_bytes))?;
                Some(Self::Texts {
                    text: larger + text,
                    ends: memory::with_spare(ends, more.len())?,
                })
            }
        })
    }

    /// The keys at these places, as a list of the same kind.
    pub(crate) fn select(&self, places: impl IntoIterator<Item = usize>) -> Self {
        let places = places.into_iter();
        match self {
            Self::Unset => Self::Unset,
            Self::Ints(keys) => Self::Ints(places.map(|at| keys[at]).collect()),
            Self::Uuids(keys) => Self::Uuids(places.map(|at| keys[at]).collect()),
            Self::Texts { .. } => {
                let mut selected = Self::Uuids(Vec::new());
                places.for_each(|at| selected.push(self.get(at)));
                selected
            }
        }
    }

    /// As [`select`](Self::select), for more keys than may fit in memory.
    pub fn try_select(&self, places: impl ExactSizeIterator<Item = usize>) -> Result<Self> {
        Ok(match self {
            Self::Unset => Self::Unset,
            Self::Ints(keys) => Self::Ints(memory::collect(places.map(|at| keys[at]))?),
            Self::Uuids(keys) => Self::Uuids(memory::collect(places.map(|at| keys[at]))?),
            Self::Texts { .. } => {
                let mut selected = Self::Uuids(Vec::new());
                for at in places {
                    selected.try_push(self.get(at))?;
                }
                selected
            }
        })
    }

    pub(crate) fn try_clone(&self) -> Result<Self> {
        let Self::Texts { text, ends } = self else { return self.try_select(0..self.len()) };
        let mut copy = String::new();
        copy.try_reserve_exact(text.len())?;
        Ok(Self::Texts { text: copy + text, ends: memory::copy(ends)? })
    }

    /// Checks that there is memory for a caller's list of these keys. Call it before they are removed,
    /// since the list must not then fail to be made.
    pub fn ensure_room_for_list(&self) -> Result<()> {
        memory::ensure(100 * self.len() + 3 * self.bytes())
    }

    /// Checks that `others` are of this list's kind. `row` is where the first of them came from.
    pub fn check_kind(&self, name: &'static str, others: &Self, row: Option<usize>) -> Result<()> {
        let Some(key) = others.iter().next().filter(|&key| !self.accepts(key)) else {
            return Ok(());
        };
        let kind = if matches!(self, Self::Ints(_)) { "integers" } else { "text" };
        let problem = format!(
            "({key}) is of the wrong kind; those that are stored are {kind}, so convert it"
        );
        Err(Error::input(name, row, problem))
    }
}

/// The bytes of a UUID among other text, with its end.
const UUID_AS_TEXT: usize = 44;
