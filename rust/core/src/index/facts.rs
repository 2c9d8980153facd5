//! Which drawers are versions of one fact, and when each was superseded.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use crate::error::Result;
use crate::input::time::NO_TIME;

/// In order of fact, and within one from the earliest version to the latest, as under `latest_per`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Version {
    fact: u32,
    created_at: i64,
    row: u32,
}

/// It follows an index's rows, so that index must never be compacted.
#[derive(Default)]
pub struct Facts {
    /// By a number for the group, and the fact's key.
    numbers: HashMap<(i64, Box<str>), u32>,
    key_bytes: usize,
    versions: BTreeSet<Version>,
    by_row: HashMap<u32, Version>,
    /// For each row up to the last that has a key: when its next version was created, or [`NO_TIME`].
    pub(super) superseded_at: Vec<i64>,
}

impl Facts {
    /// Says that a row, which is part of no fact, is a version of this one.
    pub fn insert(&mut self, row: u32, group: i64, key: &str, created_at: i64) -> Result<()> {
        self.numbers.try_reserve(1)?;
        self.by_row.try_reserve(1)?;
        let next = self.numbers.len() as u32;
        let fact = *self.numbers.entry((group, key.into())).or_insert(next);
        if fact == next {
            self.key_bytes += key.len();
        }
        let version = Version { fact, created_at, row };
        self.versions.insert(version);
        self.by_row.insert(row, version);
        self.link(version)
    }

    pub fn remove(&mut self, row: u32) -> Result<()> {
        let Some(version) = self.by_row.remove(&row) else { return Ok(()) };
        self.versions.remove(&version);
        self.superseded_at[row as usize] = NO_TIME;
        self.link(version)
    }

    /// Says that a row is superseded by a drawer that this index does not have.
    pub fn supersede(&mut self, row: u32, at: i64) -> Result<()> {
        let len = self.superseded_at.len();
        if len <= row as usize {
            self.superseded_at.try_reserve(row as usize + 1 - len)?;
            self.superseded_at.resize(row as usize + 1, NO_TIME);
        }
        self.superseded_at[row as usize] = at;
        Ok(())
    }

    /// Brings up to date the version before `changed`, and `changed` itself if it is there.
    fn link(&mut self, changed: Version) -> Result<()> {
        let of_fact = |version: &&Version| version.fact == changed.fact;
        let before = self.versions.range(..changed).next_back().filter(of_fact).copied();
        let mut after = self.versions.range(changed..).take(2).filter(of_fact).copied();
        let (first, second) = (after.next(), after.next());
        let time = |version: Option<Version>| version.map_or(NO_TIME, |next| next.created_at);
        if let Some(before) = before {
            self.supersede(before.row, time(first))?;
        }
        if first == Some(changed) {
            self.supersede(changed.row, time(second))?;
        }
        Ok(())
    }

    pub(super) fn is_superseded(&self, row: u32, horizon: i64) -> bool {
        let at = self.superseded_at.get(row as usize);
        at.is_some_and(|&at| crate::table::is_superseded(at, horizon))
    }

    /// The rows that one of these sorted rows supersedes, directly or by way of others.
    pub(super) fn superseded_by(&self, rows: &[u32]) -> Vec<u32> {
        let (mut found, mut fallen_fact) = (Vec::new(), None);
        for version in self.versions.iter().rev() {
            if fallen_fact == Some(version.fact) {
                found.push(version.row);
            } else if rows.binary_search(&version.row).is_ok() {
                fallen_fact = Some(version.fact);
            }
        }
        found
    }

    pub(super) fn bytes(&self) -> usize {
        self.key_bytes
            + 64 * self.numbers.len()
            + 64 * self.by_row.len()
            + 8 * self.superseded_at.len()
    }
}
