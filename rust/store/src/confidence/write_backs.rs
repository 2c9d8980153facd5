//! The accesses that `get` has counted, and that are yet to be written.
//!
//! A reader looks here *before* it takes its snapshot, and a writer forgets them *after* its commit.
//! So each access is seen in one place or the other. Every method is for use within an attempt.

use std::sync::Mutex;

use dwindle_core::lock;
use hashbrown::HashMap;
use rusqlite::Connection;

use super::tables::{Score, State};
use crate::error::Result;

/// By key.
#[derive(Default)]
pub struct WriteBacks(Mutex<HashMap<String, WriteBack>>);

#[derive(Clone, Copy, PartialEq)]
pub struct WriteBack {
    generation: i64,
    pub id: i64,
    at: i64,
}

impl WriteBack {
    pub fn apply(&self, state: &State, score: &mut Score) {
        if (self.generation, self.id) == (state.generation, score.id) {
            score.access(self.at);
        }
    }

    pub fn write(&self, connection: &Connection, state: &State) -> Result<()> {
        let Some(mut score) = Score::with_id(connection, self.id)? else { return Ok(()) };
        self.apply(state, &mut score);
        score.update(connection)
    }
}

impl WriteBacks {
    pub fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    pub fn of_key(&self, key: &str) -> Option<WriteBack> {
        lock(&self.0).get(key).copied()
    }

    pub fn all(&self) -> Vec<(String, WriteBack)> {
        lock(&self.0).iter().map(|(key, write_back)| (key.clone(), *write_back)).collect()
    }

    /// Keeps the last access of a score that has just had one.
    pub fn note(&self, key: &str, state: &State, score: &Score) {
        let (mut all, mut score) = (lock(&self.0), *score);
        // Another thread may have counted a later one meanwhile.
        if let Some(other) = all.get(key) {
            other.apply(state, &mut score);
        }
        all.insert(
            key.into(),
            WriteBack { generation: state.generation, id: score.id, at: score.last_accessed_at },
        );
    }

    /// Forgets those that have been written, unless they have changed since.
    pub fn forget(&self, written: &[(String, WriteBack)]) {
        let mut all = lock(&self.0);
        for (key, write_back) in written {
            if all.get(key) == Some(write_back) {
                all.remove(key);
            }
        }
    }
}
