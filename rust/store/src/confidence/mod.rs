//! Records whose confidence is worked out as they are read, in an SQLite file that processes share.

mod bulk;
mod restore;
mod tables;
mod write_backs;

use std::path::Path;
use std::sync::Arc;

pub use bulk::{Listing, NewRecord};
use dwindle_core::{Confidence, Formula, Gate, age_days};
use rusqlite::Connection;
pub use tables::{Note, Score};
use tables::{State, add_contributor};
use write_backs::WriteBacks;

use crate::database::{Database, Durability, Format, note_removal};
use crate::error::{Error, Result};
use crate::rows::execute;
use crate::stop::Stop;

static FORMAT: Format = Format {
    title: "a confidence store",
    class_name: "ConfidenceStore",
    application_id: *b"dwin",
    version: 2,
    tables: tables::CREATE,
    migrate: restore::migrate,
    copy: restore::copy,
    fingerprint: restore::fingerprint,
};

pub struct ConfidenceStore {
    database: Arc<Database>,
    /// The config that is used while the file has none of its own.
    default: Confidence,
    write_backs: WriteBacks,
}

/// A record, scored at some instant.
pub struct Record {
    pub score: Score,
    pub note: Note,
    pub confidence: f64,
    /// The code of the `HookAction` that the gate chose.
    pub action: u8,
}

impl ConfidenceStore {
    /// Opens the store at `path`, or a store in memory if there is no path. A file that has no
    /// config saves `config`, if one is given. A file that has a different one is an error.
    pub fn open(
        path: Option<&Path>,
        config: Option<Confidence>,
        default: Confidence,
        stop: &Stop,
    ) -> Result<Self> {
        let database = Database::open(path, &FORMAT, stop, |new| {
            State { config, ..State::default() }.write(new)
        })?;
        let mut stored = database.read(stop, State::read)?.config;
        let mut default = default;
        if stored.is_none() && database.is_read_only() {
            default = config.unwrap_or(default);
        } else if stored.is_none() && config.is_some() {
            stored = database.write(stop, Durability::Synced, |connection| {
                let state = State::read(connection)?;
                let config = state.config.or(config);
                State { config, ..state }.write(connection)?;
                Ok(config)
            })?;
        }
        if let Some(stored) = stored.filter(|stored| config.is_some_and(|given| given != *stored)) {
            let advice = "leave it out to use that, and call set_config to change it";
            let problem = format!("is not the store's own, {}; {advice}", tables::to_json(&stored));
            return Err(Error::input("config", problem));
        }
        Ok(Self { database, default, write_backs: WriteBacks::default() })
    }

    pub fn path(&self) -> &Path {
        self.database.path()
    }

    pub fn set_config(&self, config: Confidence, stop: &Stop) -> Result<()> {
        self.write(stop, |_, state| {
            state.config = Some(config);
            Ok(())
        })
    }

    pub fn len(&self, stop: &Stop) -> Result<usize> {
        self.database.read(stop, |connection| Ok(State::read(connection)?.records as usize))
    }

    pub fn contains(&self, key: &str, stop: &Stop) -> Result<bool> {
        self.database.read(stop, |connection| Ok(Note::with_key(connection, key)?.is_some()))
    }

    pub fn add(&self, new: &NewRecord, now: i64, stop: &Stop) -> Result<Record> {
        self.write(stop, |connection, state| {
            let added = bulk::insert(connection, state, std::slice::from_ref(new), stop);
            added.map_err(|error| match error {
                Error::Core(error) => error.renumbered(|_| None).into(),
                error => error,
            })?;
            let (score, note) = find(connection, &new.note.key)?;
            Ok(self.record(state, score, note, now))
        })
    }

    /// Counts a confirmation and an access. The contributor is counted if they are new to the record.
    pub fn confirm(&self, key: &str, contributor: &str, now: i64, stop: &Stop) -> Result<Record> {
        self.change(key, now, stop, |connection, score, note| {
            add_contributor(connection, score, contributor)?;
            score.confirmation_count = score.confirmation_count.saturating_add(1);
            score.access(now);
            note.confirmed = true;
            Ok(())
        })
    }

    pub fn challenge(&self, key: &str, now: i64, stop: &Stop) -> Result<Record> {
        self.change(key, now, stop, |_, _, note| {
            note.challenge_count = note.challenge_count.saturating_add(1);
            note.last_challenged = now.div_euclid(1_000_000);
            note.confirmed = false;
            Ok(())
        })
    }

    /// Replaces the content and the reference, where they are given. A record whose content changes
    /// is no longer confirmed.
    pub fn edit(
        &self,
        key: &str,
        content: Option<&str>,
        ref_url: Option<&str>,
        now: i64,
        stop: &Stop,
    ) -> Result<Record> {
        self.change(key, now, stop, |connection, score, note| {
            if let Some(content) = content.filter(|&content| content != note.content) {
                note.content = content.into();
                note.confirmed = false;
            }
            if ref_url.is_some() {
                note.set_ref_url(ref_url);
                score.has_ref = note.ref_url.is_some();
            }
            note_removal(connection)
        })
    }

    pub fn remove(&self, key: &str, stop: &Stop) -> Result<()> {
        self.write(stop, |connection, state| {
            let (score, _) = find(connection, key)?;
            for delete in [
                "DELETE FROM scores WHERE id = ?",
                "DELETE FROM notes WHERE id = ?",
                "DELETE FROM credits WHERE id = ?",
            ] {
                execute(connection, delete, [score.id])?;
            }
            state.records -= 1;
            note_removal(connection)
        })
    }

    /// Scores a record. With `is_access`, it then queues a write-back of `now` as the record's last
    /// access.
    pub fn read(&self, key: &str, now: i64, is_access: bool, stop: &Stop) -> Result<Record> {
        self.database.call(stop, || {
            let queued = self.write_backs.of_key(key);
            self.database.snapshot(|connection| {
                let state = State::read(connection)?;
                let (mut score, note) = find(connection, key)?;
                if let Some(write_back) = queued {
                    write_back.apply(&state, &mut score);
                }
                let mut record = self.record(&state, score, note, now);
                if is_access && !self.database.is_read_only() {
                    record.score.access(now);
                    self.write_backs.queue(key, &state, &record.score);
                }
                Ok(record)
            })
        })
    }

    /// Writes the queued accesses. Returns false, with nothing written, if another process is
    /// writing just now.
    pub fn try_to_write_back(&self) -> Result<bool> {
        match self.write_back(&Stop::AT_LONG_WORK) {
            Err(Error::Stopped) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    fn write_back(&self, stop: &Stop) -> Result<()> {
        if self.database.call(stop, || Ok(self.write_backs.is_empty()))? {
            return Ok(());
        }
        // Every write saves the queued accesses, so an empty one is enough.
        self.write(stop, |_, _| Ok(()))
    }

    pub fn flush(&self, stop: &Stop) -> Result<()> {
        self.write_back(stop)?;
        self.database.flush(stop)
    }

    pub fn close(&self, stop: &Stop) -> Result<()> {
        self.database.close(|| self.flush(stop))
    }

    pub fn backup(&self, path: &Path, stop: &Stop) -> Result<()> {
        stop.check()?;
        self.write_back(stop)?;
        self.database.backup(path, stop)
    }

    fn config(&self, state: &State) -> Confidence {
        state.config.unwrap_or(self.default)
    }

    /// Works out a record's confidence and action at `now`.
    fn record(&self, state: &State, score: Score, note: Note, now: i64) -> Record {
        let config = self.config(state);
        let confidence = config.clamped().unchecked([
            score.source.into(),
            score.confirmation_count.into(),
            score.contributor_count.into(),
            age_days(now, score.origin()),
            u8::from(score.has_ref).into(),
        ]);
        let action = Gate(config).unchecked([confidence, u8::from(note.confirmed).into()]) as u8;
        Record { score, note, confidence, action }
    }

    /// Applies `change` to one record in a write, and returns the record as scored afterwards.
    fn change(
        &self,
        key: &str,
        now: i64,
        stop: &Stop,
        change: impl Fn(&Connection, &mut Score, &mut Note) -> Result<()>,
    ) -> Result<Record> {
        self.write(stop, |connection, state| {
            let (mut score, mut note) = find(connection, key)?;
            change(connection, &mut score, &mut note)?;
            score.update(connection)?;
            note.update(connection, score.id)?;
            Ok(self.record(state, score, note, now))
        })
    }

    /// Runs `work` in a transaction that is synced to disk. The same transaction first saves the
    /// queued accesses, and last saves the state if `work` changed it.
    fn write<T>(
        &self,
        stop: &Stop,
        work: impl Fn(&Connection, &mut State) -> Result<T>,
    ) -> Result<T> {
        self.database.call(stop, || {
            let queued = self.write_backs.all();
            let result = self.database.transaction(Durability::Synced, |connection| {
                let before = State::read(connection)?;
                for (_, write_back) in &queued {
                    write_back.write(connection, &before)?;
                }
                let mut state = before.clone();
                let result = work(connection, &mut state)?;
                if state != before {
                    state.write(connection)?;
                }
                Ok(result)
            })?;
            self.write_backs.forget(&queued);
            Ok(result)
        })
    }
}

/// Reads a record's two rows. An unknown key is an error.
fn find(connection: &Connection, key: &str) -> Result<(Score, Note)> {
    let unknown = || dwindle_core::Error::UnknownText(key.into());
    let (id, note) = Note::with_key(connection, key)?.ok_or_else(unknown)?;
    let score =
        Score::with_id(connection, id)?.ok_or_else(|| Error::damaged("a record has no score"))?;
    Ok((score, note))
}
