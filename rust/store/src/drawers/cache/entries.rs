//! The cache's entries, by group, within a budget of memory.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, RwLock};

use dwindle_core::{Error as CoreError, Keys, memory};
use hashbrown::HashMap;

use super::cached_tenant::CachedTenant;
use crate::drawers::file::name::Name;
use crate::error::Result;

/// What an entry takes besides its tenant.
const OVERHEAD: usize = 1024;

/// A group's name, or `None` for the whole store.
pub type EntryKey = Option<Name<'static>>;

pub struct Entry {
    pub key: EntryKey,
    pub tenant: RwLock<Option<CachedTenant>>,
    /// One each for the codes, the words and the metadata. A thread holds it while it builds that thing,
    /// so that others who need the same wait for it instead of building their own.
    pub building: [Mutex<()>; 3],
    /// The tenant's size when it was last used, or 0 if there is none.
    bytes: AtomicUsize,
}

impl Entry {
    pub fn note_size(&self, tenant: Option<&CachedTenant>) {
        self.bytes.store(tenant.map_or(0, |tenant| OVERHEAD + tenant.bytes()), Relaxed);
    }
}

#[derive(Default)]
pub struct Entries {
    slots: HashMap<EntryKey, Slot>,
    /// The least recently used first.
    by_use: BTreeMap<u64, Arc<Entry>>,
    uses: u64,
    bytes: usize,
}

struct Slot {
    entry: Arc<Entry>,
    last_use: u64,
    /// What it counts for in the total.
    bytes: usize,
}

/// The sorted keys of some groups, or with `None` the key of the whole store.
pub fn keys_of(groups: Option<&Keys>) -> Result<Vec<EntryKey>> {
    let Some(groups) = groups else { return Ok(vec![None]) };
    // Each entry is a few small allocations, which cannot fail gracefully.
    memory::ensure(2 * OVERHEAD * groups.len())?;
    let mut keys = groups
        .iter()
        .map(|name| Name::of(name).into_owned().map(Some))
        .collect::<Result<Vec<_>>>()?;
    keys.sort_unstable();
    keys.dedup();
    Ok(keys)
}

impl Entries {
    /// The entry of a key, which is made if there is none. It becomes the most recently used.
    pub fn take_up(&mut self, key: EntryKey) -> Result<Arc<Entry>> {
        self.slots.try_reserve(1).map_err(CoreError::from)?;
        let slot = self.slots.entry(key).or_insert_with_key(|key| {
            let entry = Entry {
                key: key.clone(),
                tenant: RwLock::default(),
                building: Default::default(),
                bytes: AtomicUsize::new(0),
            };
            Slot { entry: Arc::new(entry), last_use: 0, bytes: 0 }
        });
        self.by_use.remove(&slot.last_use);
        self.uses += 1;
        slot.last_use = self.uses;
        self.by_use.insert(self.uses, Arc::clone(&slot.entry));
        Ok(Arc::clone(&slot.entry))
    }

    /// How many entries have been taken up so far.
    pub fn uses(&self) -> u64 {
        self.uses
    }

    /// Counts the sizes of the entries that a call has `used`. Then, while the total is over the budget,
    /// takes out the entries that were last used before the call began, oldest first. Those are returned,
    /// so that they can be freed with no lock held.
    pub fn settle(
        &mut self,
        used: &[Arc<Entry>],
        uses_before: u64,
        budget: usize,
    ) -> Vec<Arc<Entry>> {
        for entry in used {
            let Some(slot) =
                self.slots.get_mut(&entry.key).filter(|slot| Arc::ptr_eq(&slot.entry, entry))
            else {
                continue;
            };
            self.bytes -= slot.bytes;
            slot.bytes = entry.bytes.load(Relaxed);
            self.bytes += slot.bytes;
            // A group that does not exist leaves no entry, unless another call is about to fill it.
            let is_only_ours = Arc::strong_count(entry) == 3;
            if slot.bytes == 0 && is_only_ours {
                self.remove(&entry.key);
            }
        }
        let mut evicted = Vec::new();
        while self.bytes > budget
            && let Some((_, oldest)) =
                self.by_use.first_key_value().filter(|(used, _)| **used <= uses_before)
        {
            let oldest = Arc::clone(oldest);
            self.remove(&oldest.key);
            evicted.push(oldest);
        }
        evicted
    }

    pub fn remove(&mut self, key: &EntryKey) {
        if let Some(slot) = self.slots.remove(key) {
            self.by_use.remove(&slot.last_use);
            self.bytes -= slot.bytes;
        }
    }
}
