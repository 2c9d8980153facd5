//! Ids, groups and domains: lists of keys that are all integers or all text.

use std::fmt;
use std::hash::BuildHasher;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

use super::deal::deal;
use crate::input::{InputError, Result};

pub const MAX_KEY_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key<'a> {
    Int(i64),
    Text(&'a str),
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(key) => write!(f, "{key}"),
            Self::Text(key) => write!(f, "{key:.60?}"),
        }
    }
}

/// Keys in order. The first fixes their kind, which outlasts it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Keys {
    #[default]
    Unset,
    Ints(Vec<i64>),
    /// All the text end to end, and where each key stops.
    Texts {
        text: String,
        ends: Vec<u64>,
    },
}

impl Keys {
    /// Text keys as they are saved; `None` if `ends` do not cut `text` into valid keys.
    pub fn unpack(text: Vec<u8>, ends: Vec<u64>) -> Option<Self> {
        let text = String::from_utf8(text).ok()?;
        let last = ends.iter().try_fold(0, |start, &end| {
            let end = usize::try_from(end).ok()?;
            text.get(start..end)
                .filter(|key| key.len() <= MAX_KEY_BYTES && !key.trim().is_empty())
                .map(|_| end)
        })?;
        (last == text.len()).then_some(Self::Texts { text, ends })
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Unset => 0,
            Self::Ints(keys) => keys.len(),
            Self::Texts { ends, .. } => ends.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> Key<'_> {
        match self {
            Self::Unset => unreachable!("an empty list has no key {at}"),
            Self::Ints(keys) => Key::Int(keys[at]),
            Self::Texts { text, ends } => {
                let start = at.checked_sub(1).map_or(0, |before| ends[before]);
                Key::Text(&text[start as usize..ends[at] as usize])
            }
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Key<'_>> + Clone {
        (0..self.len()).map(|at| self.get(at))
    }

    pub fn accepts(&self, key: Key) -> bool {
        matches!(
            (self, key),
            (Self::Unset, _) | (Self::Ints(_), Key::Int(_)) | (Self::Texts { .. }, Key::Text(_))
        )
    }

    /// Appends a key that this list [`accepts`](Self::accepts).
    #[inline]
    pub fn push(&mut self, key: Key) {
        match (&mut *self, key) {
            (Self::Ints(keys), Key::Int(key)) => keys.push(key),
            (Self::Texts { text, ends }, Key::Text(key)) => {
                text.push_str(key);
                ends.push(text.len() as u64);
            }
            (Self::Unset, Key::Int(key)) => *self = Self::Ints(vec![key]),
            (Self::Unset, Key::Text(key)) => {
                *self = Self::Texts { text: key.into(), ends: vec![key.len() as u64] }
            }
            _ => unreachable!("the kind of a key is checked before it is stored"),
        }
    }

    /// The keys at these places, as a list of the same kind.
    pub fn select(&self, places: impl IntoIterator<Item = usize>) -> Self {
        let mut selected = match self {
            Self::Unset => Self::Unset,
            Self::Ints(keys) => return Self::Ints(places.into_iter().map(|at| keys[at]).collect()),
            Self::Texts { .. } => Self::Texts { text: String::new(), ends: Vec::new() },
        };
        places.into_iter().for_each(|at| selected.push(self.get(at)));
        selected
    }

    /// Checks that `others` are of this list's kind. `row` is where the first of them came from.
    pub(super) fn check_kind(
        &self,
        name: &'static str,
        others: &Self,
        row: Option<usize>,
    ) -> Result<()> {
        match others.iter().next().filter(|&key| !self.accepts(key)) {
            None => Ok(()),
            Some(key) => {
                let kind = if matches!(self, Self::Ints(_)) { "integers" } else { "text" };
                let problem = format!(
                    "({key}) is of the wrong kind; this index keeps them as {kind}, so convert it"
                );
                Err(InputError::new(name, row, problem))
            }
        }
    }

    fn truncate(&mut self, len: usize) {
        match self {
            Self::Unset => {}
            Self::Ints(keys) => keys.truncate(len),
            Self::Texts { text, ends } => {
                ends.truncate(len);
                text.truncate(ends.last().map_or(0, |&end| end as usize));
            }
        }
    }
}

/// Keys that can be looked up. The hash table holds only places in the list: 5 bytes a bucket.
#[derive(Default)]
pub struct KeySet {
    keys: Keys,
    places: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

/// Only 32 bits, so that a key's hash and place fit one word while a large set is built.
#[inline]
fn short_hash(hasher: &DefaultHashBuilder, key: Key) -> u32 {
    let hash = match key {
        Key::Int(key) => hasher.hash_one(key),
        Key::Text(key) => hasher.hash_one(key),
    };
    (hash ^ hash >> 32) as u32
}

/// The table takes a bucket from the low bits, and a tag from the high ones.
#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[inline]
fn hash(hasher: &DefaultHashBuilder, key: Key) -> u64 {
    spread(short_hash(hasher, key))
}

impl KeySet {
    /// Fails with the place and the text of the first key that is a repeat.
    pub(super) fn new(keys: Keys) -> Result<Self, (usize, String)> {
        let (mut places, hasher) =
            (HashTable::with_capacity(keys.len()), DefaultHashBuilder::default());
        // Keys go in by region of the table, which then stays in the cache while it fills.
        let region_bits = places.num_buckets().ilog2().saturating_sub(8);
        let hashed = keys.iter().zip(0..).map(|(key, at)| (short_hash(&hasher, key), at));
        let region = |hash| (spread(hash) >> region_bits) as u8 as usize;
        let (entries, _) = deal(hashed.map(|entry| (region(entry.0), entry)));

        // For now the table holds places in `entries`, whose hashes spare a look at most keys.
        let key_at = |at: u32| keys.get(at as usize);
        let mut first_repeat = None;
        for (&(hashed, at), entry) in entries.iter().zip(0..) {
            let same = |&other: &u32| {
                let (other_hash, other_at) = entries[other as usize];
                other_hash == hashed && key_at(other_at) == key_at(at)
            };
            match places.entry(spread(hashed), same, |&other| spread(entries[other as usize].0)) {
                Entry::Vacant(vacant) => _ = vacant.insert(entry),
                Entry::Occupied(_) => first_repeat = Some(at.min(first_repeat.unwrap_or(at))),
            }
        }
        places.iter_mut().for_each(|place| *place = entries[*place as usize].1);
        match first_repeat {
            Some(at) => Err((at as usize, key_at(at).to_string())),
            None => Ok(Self { keys, places, hasher }),
        }
    }

    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    pub fn into_keys(self) -> Keys {
        self.keys
    }

    /// How many keys can be found.
    pub(super) fn count(&self) -> usize {
        self.places.len()
    }

    pub(super) fn find(&self, key: Key) -> Option<u32> {
        self.places.find(hash(&self.hasher, key), |&at| self.keys.get(at as usize) == key).copied()
    }

    /// The key's place, which is a new one at the end if it had none.
    #[inline]
    pub fn intern(&mut self, key: Key) -> u32 {
        match entry(&mut self.places, &self.keys, &self.hasher, key) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                let at = *entry.insert(self.keys.len() as u32).get();
                self.keys.push(key);
                at
            }
        }
    }

    /// Each key's place, as [`intern`](Self::intern) gives it.
    pub fn intern_all(&mut self, keys: &[i64]) -> Vec<u32> {
        // Keys are usually numbered from near zero, and then a plain table remembers their places.
        let mut known = vec![0; keys.len()];
        let place = |&key: &i64| match known.get_mut(key as usize) {
            Some(after) if *after > 0 => *after - 1,
            slot => {
                let place = self.intern(Key::Int(key));
                slot.into_iter().for_each(|after| *after = place + 1);
                place
            }
        };
        keys.iter().map(place).collect()
    }

    /// Stops the key at this place from being found. Later places do not move.
    pub(super) fn forget(&mut self, at: u32) {
        let hash = hash(&self.hasher, self.keys.get(at as usize));
        if let Ok(entry) = self.places.find_entry(hash, |&place| place == at) {
            entry.remove();
        }
    }

    /// Undoes every `intern` since the list had `len` keys.
    pub(super) fn truncate(&mut self, len: usize) {
        (len..self.keys.len()).for_each(|at| self.forget(at as u32));
        self.keys.truncate(len);
    }
}

#[inline]
fn entry<'a>(
    places: &'a mut HashTable<u32>,
    keys: &Keys,
    hasher: &DefaultHashBuilder,
    key: Key,
) -> Entry<'a, u32> {
    let key_at = |&at: &u32| keys.get(at as usize);
    places.entry(hash(hasher, key), |at| key_at(at) == key, |at| hash(hasher, key_at(at)))
}
