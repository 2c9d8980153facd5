//! Replacing all that a confidence store holds: by a backup's records, or by those of format 1.

use std::path::Path;

use dwindle_core::{BASE_SCORES, CALENDAR, NO_TIME};
use rusqlite::Connection;
use xxhash_rust::xxh3::Xxh3Default;

use super::ConfidenceStore;
use super::bulk::{NewRecord, insert};
use super::tables::{CREATE, CREDITS, NOTES, Note, SCORES, STATE, State};
use crate::error::{Error, Result};
use crate::rows::{flag, integer, number, text, time};
use crate::stop::Stop;

impl ConfidenceStore {
    pub fn restore(&self, path: &Path, stop: &Stop) -> Result<()> {
        self.database.restore(path, stop)
    }
}

/// A process of an earlier release that still has the file open fails at its next statement.
pub fn migrate(connection: &Connection, _version: i64, stop: &Stop) -> Result<()> {
    connection.execute_batch(CREATE)?;
    fill_from_version_1(connection, connection, stop)?;
    Ok(connection.execute_batch("DROP TABLE records; DROP TABLE contributors")?)
}

/// This format has no log of changes, so its fingerprint is a hash of every row's checksum.
pub fn fingerprint(connection: &Connection, stop: &Stop) -> Result<i64> {
    let mut hash = Xxh3Default::new();
    STATE.hash_checksums(connection, &mut hash, stop)?;
    SCORES.hash_checksums(connection, &mut hash, stop)?;
    NOTES.hash_checksums(connection, &mut hash, stop)?;
    CREDITS.hash_checksums(connection, &mut hash, stop)?;
    Ok(hash.digest().cast_signed())
}

fn new_generation() -> i64 {
    fastrand::i64(1..) ^ i64::from(std::process::id())
}

pub fn copy(source: &Connection, version: i64, target: &Connection, stop: &Stop) -> Result<()> {
    if version == 1 {
        return fill_from_version_1(source, target, stop);
    }
    let state = State::read(source)?;
    SCORES.check_count(SCORES.copy(source, target, stop)?, state.records)?;
    NOTES.check_count(NOTES.copy(source, target, stop)?, state.records)?;
    let credited = number(target, "SELECT sum(contributor_count) FROM scores", [])?.unwrap_or(0);
    CREDITS.check_count(CREDITS.copy(source, target, stop)?, credited)?;
    State { generation: new_generation(), ..state }.write(target)
}

/// Format 1 had the tables `records` and `contributors`, with no checksums and no config.
fn fill_from_version_1(source: &Connection, target: &Connection, stop: &Stop) -> Result<()> {
    SCORES.clear(target).and(NOTES.clear(target)).and(CREDITS.clear(target))?;
    let mut state = State { generation: new_generation(), ..State::default() };
    let mut records = source.prepare(
        "SELECT id, key, content, ref_url, confirmed, challenge_count, last_challenged, source, created_at,
        last_accessed_at, confirmation_count FROM records ORDER BY id",
    )?;
    let mut names = source.prepare("SELECT name FROM contributors WHERE record_id = ?")?;
    let mut rows = records.query([])?;
    while let Some(row) = rows.next()? {
        stop.check()?;
        let note = Note {
            confirmed: flag(row.get_ref(4)?)?,
            challenge_count: integer(row.get_ref(5)?)?,
            last_challenged: time(row.get_ref(6)?)?,
            ..Note::new(row.get(1)?, row.get(2)?, text(row.get_ref(3)?)?)
        };
        let id: i64 = row.get(0)?;
        let record = NewRecord {
            note,
            source: integer(row.get_ref(7)?)?,
            created_at: integer(row.get_ref(8)?)?,
            last_accessed_at: time(row.get_ref(9)?)?,
            confirmation_count: integer(row.get_ref(10)?)?,
            contributors: names.query_map([id], |row| row.get(0))?.collect::<Result<_, _>>()?,
        };
        let is_time =
            |at: i64, unit: i64| at == NO_TIME || CALENDAR.contains(&at.saturating_mul(unit));
        let is_valid = usize::from(record.source) < BASE_SCORES.len()
            && CALENDAR.contains(&record.created_at)
            && is_time(record.last_accessed_at, 1)
            && is_time(record.note.last_challenged, 1_000_000);
        if !is_valid {
            return Err(Error::damaged("a record has a value that is out of range"));
        }
        insert(target, &mut state, &[record], stop).map_err(Error::input_as_damage)?;
    }
    state.write(target)
}
