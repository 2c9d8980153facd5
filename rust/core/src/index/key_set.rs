//! Keys that can be looked up: an index's ids, groups and domains.

use std::hash::BuildHasher;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

use super::counting_sort::counting_sort;
use crate::error::Result;
use crate::input::{Key, Keys};
use crate::memory;
use crate::simd::prefetch_at;

/// The most bytes that a key takes in a list.
const LONGEST_KEY: usize = 1024 + 8;

/// The hash table holds only places in the list: 5 bytes a bucket.
#[derive(Clone, Default)]
pub(super) struct KeySet {
    keys: Keys,
    places: HashTable<u32>,
    hasher: DefaultHashBuilder,
    /// The length up to which `reserve` knows that there is memory.
    ensured: usize,
}

/// Only 32 bits, so that a key's hash and place fit one word while a large set is built.
#[inline]
fn short_hash(hasher: &DefaultHashBuilder, key: Key) -> u32 {
    let hash = match key {
        Key::Int(key) => hasher.hash_one(key),
        Key::Uuid(key) => hasher.hash_one(u128::from_le_bytes(key)),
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

/// Made beside the readers, so that a write need only swap it in.
#[derive(Default)]
pub(super) struct Reserved {
    keys: Option<Keys>,
    table: Option<(HashTable<u32>, DefaultHashBuilder)>,
}

impl KeySet {
    /// Also gives the place of the first key that is a repeat.
    pub fn new(keys: Keys) -> Result<(Self, Option<usize>)> {
        let (places, hasher, first_repeat) = Self::table(&keys, 0..keys.len() as u32, keys.len())?;
        Ok((Self { keys, places, hasher, ensured: 0 }, first_repeat))
    }

    pub fn first_repeat(keys: &Keys) -> Result<Option<usize>> {
        if keys.len() < 2 {
            Ok(None)
        } else {
            Ok(Self::table(keys, 0..keys.len() as u32, keys.len())?.2)
        }
    }

    /// A hash table of the keys at these rising places.
    fn table(
        keys: &Keys,
        listed: impl Iterator<Item = u32> + Clone,
        capacity: usize,
    ) -> Result<(HashTable<u32>, DefaultHashBuilder, Option<usize>)> {
        let mut places = HashTable::new();
        let hasher = DefaultHashBuilder::default();
        places.try_reserve(capacity, |_| 0)?;
        memory::ensure(8 * keys.len())?;
        // Keys go in by region of the table, which then stays in the cache while it fills.
        let region_bits = places.num_buckets().max(1).ilog2().saturating_sub(8);
        let hashed = listed.map(|at| (short_hash(&hasher, keys.get(at as usize)), at));
        let region = |hash| (spread(hash) >> region_bits) as u8 as usize;
        let (entries, _) = counting_sort(hashed.map(|entry| (region(entry.0), entry)));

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
        Ok((places, hasher, first_repeat.map(|at| at as usize)))
    }

    /// The larger parts that this set needs before it can take `more` without growing. `listed`
    /// gives the places that can be found.
    pub fn reserve_for(
        &self,
        more: &Keys,
        listed: impl Iterator<Item = u32> + Clone,
    ) -> Result<Reserved> {
        let needed = self.count() + more.len();
        let table = || {
            Self::table(&self.keys, listed, needed + needed / 8)
                .map(|(places, hasher, _)| (places, hasher))
        };
        Ok(Reserved {
            keys: if more.is_empty() { None } else { self.keys.grown_for(more)? },
            table: (self.places.capacity() < needed).then(table).transpose()?,
        })
    }

    /// Swaps those parts in, and leaves the old ones in `reserved`.
    pub fn swap_in(&mut self, reserved: &mut Reserved) {
        if let Some(keys) = &mut reserved.keys {
            std::mem::swap(keys, &mut self.keys);
        }
        if let Some((places, hasher)) = &mut reserved.table {
            std::mem::swap(places, &mut self.places);
            std::mem::swap(hasher, &mut self.hasher);
        }
    }

    /// Reserves for `more` keys, in place.
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        let keys = &self.keys;
        let hasher = &self.hasher;
        self.places.try_reserve(more, |&at| hash(hasher, keys.get(at as usize)))?;
        if keys.len() + more > self.ensured {
            // Enough for the list to double, or for UUIDs to become text, until it is an eighth longer.
            memory::ensure(4 * keys.bytes() + 2 * more * LONGEST_KEY)?;
            self.ensured = keys.len() + more.max(keys.len() / 8);
        }
        Ok(())
    }

    /// Takes on the kind of `keys`, if it has none yet.
    pub fn adopt_kind(&mut self, keys: &Keys) {
        if matches!(self.keys, Keys::Unset) {
            self.keys = keys.select([]);
        }
    }

    pub fn bytes(&self) -> usize {
        self.keys.bytes() + self.places.allocation_size()
    }

    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    pub fn into_keys(self) -> Keys {
        self.keys
    }

    /// How many keys can be found.
    pub fn count(&self) -> usize {
        self.places.len()
    }

    pub fn find(&self, key: Key) -> Option<u32> {
        self.places.find(hash(&self.hasher, key), |&at| self.keys.get(at as usize) == key).copied()
    }

    /// Appends the place of each key, or `absent`. In a large set each look-up misses the cache three
    /// times, so two passes first ask for the memory that a few dozen of them will read.
    pub fn find_all(&self, keys: &Keys, absent: u32, places: &mut Vec<u32>) {
        const GROUP: usize = 32;
        for start in (0..keys.len()).step_by(GROUP) {
            let group = (start..keys.len().min(start + GROUP)).map(|at| keys.get(at));
            let mut likely = [None; GROUP];
            for (likely, key) in likely.iter_mut().zip(group.clone()) {
                *likely = self
                    .places
                    .find(hash(&self.hasher, key), |_| true)
                    .inspect(|&at| prefetch_at(at));
            }
            likely.into_iter().flatten().for_each(|&at| self.keys.prefetch(at as usize));
            places.extend(group.map(|key| self.find(key).unwrap_or(absent)));
        }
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

    /// Stops the key at this place from being found. Later places do not move.
    pub fn forget(&mut self, at: u32) {
        let hash = hash(&self.hasher, self.keys.get(at as usize));
        if let Ok(entry) = self.places.find_entry(hash, |&place| place == at) {
            entry.remove();
        }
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
