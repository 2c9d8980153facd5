//! The queue of write-backs: accesses that `get` has counted, and that are not yet in the file.
//!
//! A reader looks at the queue *before* it takes its snapshot, and a writer removes entries *after*
//! its commit. So a reader sees each access in the queue, in the file, or in both. Call these
//! methods only inside `Database::call`, which keeps a fork from copying the lock while it is held.

use std::sync::Mutex;

use dwindle_core::lock;
use hashbrown::HashMap;
use rusqlite::Connection;

use super::tables::{Score, State};
use crate::error::Result;

/// The latest queued access of each record, by the record's key.
#[derive(Default)]
pub struct WriteBacks(Mutex<HashMap<String, WriteBack>>);

#[derive(Clone, Copy, PartialEq)]
pub struct WriteBack {
    /// The store's generation at the time of the access. After a restore, `id` may be another record's.
    generation: i64,
    pub id: i64,
    at: i64,
}

impl WriteBack {
    /// Records this access in `score`, if it is still the score of the record that was read.
    pub fn apply(&self, state: &State, score: &mut Score) {
        if self.generation == state.generation && self.id == score.id {
            score.access(self.at);
        }
    }

    /// Saves this access in the file, unless its record has been removed.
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

    /// Queues `score.last_accessed_at` to be written for the record with this key.
    pub fn queue(&self, key: &str, state: &State, score: &Score) {
        let mut all = lock(&self.0);
        let mut score = *score;
        // Another thread may have queued a later access meanwhile.
        if let Some(other) = all.get(key) {
            other.apply(state, &mut score);
        }
        all.insert(
            key.into(),
            WriteBack { generation: state.generation, id: score.id, at: score.last_accessed_at },
        );
    }

    /// Removes the write-backs that have been written. One that a later access has replaced stays.
    pub fn forget(&self, written: &[(String, WriteBack)]) {
        let mut all = lock(&self.0);
        for (key, write_back) in written {
            if all.get(key) == Some(write_back) {
                all.remove(key);
            }
        }
    }
}
