//! The groups that a process has in memory, within a budget.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use dwindle_core::{Keys, lock};
use hashbrown::HashMap;

use super::loaded::Loaded;
use super::name::Name;
use crate::error::Result;

/// A group's name, or `None` for the whole store.
pub type Scope = Option<Name<'static>>;
type Entry = Arc<Mutex<Option<Loaded>>>;

/// What an entry takes besides its drawers.
const OVERHEAD: usize = 1024;

pub struct Cache {
    budget: usize,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    slots: HashMap<Scope, Slot>,
    /// The least recently used first.
    by_use: BTreeMap<u64, Scope>,
    uses: u64,
    bytes: usize,
}

struct Slot {
    entry: Entry,
    last_use: u64,
    bytes: usize,
}

impl Cache {
    pub fn new(budget: usize) -> Self {
        Self { budget, entries: Mutex::default() }
    }

    /// Within an attempt: gives `work` sole use of the entries of some groups, or of the whole store.
    ///
    /// They are locked in order of name, and before `work` takes its snapshot of the file. So no entry
    /// is ever ahead of the snapshot that it is used with.
    pub fn with<T>(
        &self,
        groups: Option<&Keys>,
        work: impl FnOnce(&[Scope], &mut [MutexGuard<Option<Loaded>>]) -> Result<T>,
    ) -> Result<T> {
        let scopes = scopes(groups);
        let (first_use, entries) = {
            let mut all = lock(&self.entries);
            (all.uses + 1, Vec::from_iter(scopes.iter().map(|scope| all.take_up(scope))))
        };
        let mut locked = Vec::from_iter(entries.iter().map(|entry| lock(entry)));
        let outcome = work(&scopes, &mut locked);

        let mut evicted = Vec::new();
        let mut all = lock(&self.entries);
        for (scope, loaded) in scopes.iter().zip(&locked) {
            match loaded.as_ref() {
                Some(loaded) => all.set_bytes(scope, OVERHEAD + loaded.bytes()),
                None => evicted.extend(all.remove(scope)),
            }
        }
        while all.bytes > self.budget
            && let Some((_, oldest)) =
                all.by_use.first_key_value().filter(|(used, _)| **used < first_use)
        {
            let oldest = oldest.clone();
            evicted.extend(all.remove(&oldest));
        }
        // What was evicted is freed after this.
        drop(all);
        outcome
    }

    /// Within an attempt: lets go of some groups.
    pub fn forget(&self, groups: &Keys) -> Result<()> {
        for scope in scopes(Some(groups)) {
            lock(&self.entries).remove(&scope);
        }
        Ok(())
    }

    /// Within an attempt: lets go of everything.
    pub fn clear(&self) -> Result<()> {
        *lock(&self.entries) = Entries::default();
        Ok(())
    }
}

fn scopes(groups: Option<&Keys>) -> Vec<Scope> {
    let Some(groups) = groups else { return vec![None] };
    let mut scopes = Vec::from_iter(groups.iter().map(|name| Some(Name::of(name).into_owned())));
    scopes.sort_unstable();
    scopes.dedup();
    scopes
}

impl Entries {
    fn take_up(&mut self, scope: &Scope) -> Entry {
        self.uses += 1;
        if !self.slots.contains_key(scope) {
            self.slots
                .insert(scope.clone(), Slot { entry: Entry::default(), last_use: 0, bytes: 0 });
        }
        let slot = self.slots.get_mut(scope).expect("it was just put there");
        let listed = self.by_use.remove(&slot.last_use).unwrap_or_else(|| scope.clone());
        slot.last_use = self.uses;
        self.by_use.insert(self.uses, listed);
        Arc::clone(&slot.entry)
    }

    fn set_bytes(&mut self, scope: &Scope, bytes: usize) {
        if let Some(slot) = self.slots.get_mut(scope) {
            self.bytes = self.bytes - slot.bytes + bytes;
            slot.bytes = bytes;
        }
    }

    fn remove(&mut self, scope: &Scope) -> Option<Entry> {
        let slot = self.slots.remove(scope)?;
        self.by_use.remove(&slot.last_use);
        self.bytes -= slot.bytes;
        Some(slot.entry)
    }
}
