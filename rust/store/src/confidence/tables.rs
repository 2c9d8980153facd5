//! The tables of a confidence store, and the reading and writing of their rows.

use dwindle_core::{Confidence, ContributorRule, HalfLife, NO_TIME, memory};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::rows::{
    Rising, Value, check_absent, execute, flag, integer, neighbours, of_integer, of_text, of_time,
    out_of_place, table, text, time,
};

/// A record has one row in `scores`, one in `notes`, and one in `credits` for each contributor.
/// `scores` has all the inputs of its confidence, so ranking reads no text.
pub const CREATE: &str = "
CREATE TABLE state (
    config TEXT,
    generation INTEGER NOT NULL,
    last_id INTEGER NOT NULL,
    records INTEGER NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE TABLE scores (
    id INTEGER PRIMARY KEY,
    source INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    last_accessed_at INTEGER,
    confirmation_count INTEGER NOT NULL,
    contributor_count INTEGER NOT NULL,
    has_ref INTEGER NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE TABLE notes (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    confirmed INTEGER NOT NULL,
    challenge_count INTEGER NOT NULL,
    last_challenged INTEGER,
    ref_url TEXT,
    content TEXT NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE TABLE credits (
    id INTEGER NOT NULL,
    name TEXT NOT NULL,
    checksum INTEGER NOT NULL,
    PRIMARY KEY (id, name)
) WITHOUT ROWID;";

table!(STATE, state, 4, "config, generation, last_id, records");
table!(
    SCORES,
    scores,
    7,
    "id, source, created_at, last_accessed_at, confirmation_count, contributor_count, has_ref"
);
table!(NOTES, notes, 7, "id, key, confirmed, challenge_count, last_challenged, ref_url, content");
table!(CREDITS, credits, 2, "id, name");

/// The one row of `state`.
#[derive(Clone, Default, PartialEq)]
pub struct State {
    pub config: Option<Confidence>,
    /// A number that changes when a backup is restored. After that, an id may be another record's.
    pub generation: i64,
    pub last_id: i64,
    /// How many records there are.
    pub records: i64,
}

/// A config as `ConfidenceConfig.to_dict` gives it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedConfig {
    format_version: u8,
    half_life_days: HalfLife,
    ref_boost: f64,
    deny_threshold: f64,
    attach_threshold: f64,
    confirmation_cap: Option<f64>,
    contributor_rule: ContributorRule,
}

pub fn to_json(config: &Confidence) -> String {
    let saved = SavedConfig {
        format_version: 1,
        half_life_days: HalfLife(config.half_life_days),
        ref_boost: config.ref_boost,
        deny_threshold: config.deny_threshold,
        attach_threshold: config.attach_threshold,
        confirmation_cap: Some(config.confirmation_cap).filter(|cap| cap.is_finite()),
        contributor_rule: config.contributor_rule,
    };
    serde_json::to_string(&saved).expect("it has only numbers and text")
}

fn from_json(text: &str) -> Result<Confidence> {
    let saved: SavedConfig = serde_json::from_str(text).map_err(Error::damaged)?;
    Ok(Confidence {
        half_life_days: saved.half_life_days.0,
        ref_boost: saved.ref_boost,
        deny_threshold: saved.deny_threshold,
        attach_threshold: saved.attach_threshold,
        confirmation_cap: saved.confirmation_cap.unwrap_or(f64::INFINITY),
        contributor_rule: saved.contributor_rule,
    })
}

impl State {
    pub fn read(connection: &Connection) -> Result<Self> {
        STATE.only(connection, state!(""), [], |[config, generation, last_id, records]| {
            Ok(Self {
                config: text(config)?.map(from_json).transpose()?,
                generation: integer(generation)?,
                last_id: integer(last_id)?,
                records: integer(records)?,
            })
        })
    }

    pub fn write(&self, connection: &Connection) -> Result<()> {
        let config = self.config.as_ref().map(to_json);
        let values = [
            of_text(config.as_deref()),
            of_integer(self.generation),
            of_integer(self.last_id),
            of_integer(self.records),
        ];
        execute(connection, "DELETE FROM state", [])?;
        STATE.insert(connection, &values)
    }
}

/// A row of `scores`: all that a record's confidence depends on.
#[derive(Clone, Copy)]
pub struct Score {
    pub id: i64,
    pub source: u8,
    pub created_at: i64,
    /// [`NO_TIME`] until the first access.
    pub last_accessed_at: i64,
    pub confirmation_count: u32,
    pub contributor_count: u32,
    pub has_ref: bool,
}

impl Score {
    #[inline]
    fn read(values: [Value; 7]) -> Result<Self> {
        let [id, source, created_at, last_accessed_at, confirmations, contributors, has_ref] =
            values;
        Ok(Self {
            id: integer(id)?,
            source: integer(source)?,
            created_at: integer(created_at)?,
            last_accessed_at: time(last_accessed_at)?,
            confirmation_count: integer(confirmations)?,
            contributor_count: integer(contributors)?,
            has_ref: flag(has_ref)?,
        })
    }

    pub fn values(&self) -> [Value<'static>; 7] {
        [
            of_integer(self.id),
            of_integer(self.source),
            of_integer(self.created_at),
            of_time(self.last_accessed_at),
            of_integer(self.confirmation_count),
            of_integer(self.contributor_count),
            of_integer(self.has_ref),
        ]
    }

    /// The instant that the record's age counts from: its last access, or else its creation.
    pub fn origin(&self) -> i64 {
        self.created_at.max(self.last_accessed_at)
    }

    /// Records an access. One that is earlier than the last access changes nothing.
    pub fn access(&mut self, at: i64) {
        self.last_accessed_at = self.last_accessed_at.max(at);
    }

    pub fn with_id(connection: &Connection, id: i64) -> Result<Option<Self>> {
        SCORES.one(connection, scores!("WHERE id = ?"), [id], Self::read)
    }

    /// Calls `read` with every record's score, oldest record first.
    #[inline]
    pub fn each(
        connection: &Connection,
        state: &State,
        mut read: impl FnMut(Self) -> Result<()>,
    ) -> Result<()> {
        let mut order = Rising::default();
        let count = SCORES.each(connection, scores!("ORDER BY id"), [], |values| {
            order.check(values[0])?;
            read(Self::read(values)?)
        })?;
        SCORES.check_count(count, state.records)
    }

    pub fn update(&self, connection: &Connection) -> Result<()> {
        let update = "UPDATE scores SET last_accessed_at = ?4, confirmation_count = ?5, \
            contributor_count = ?6, has_ref = ?7, checksum = ?8 WHERE id = ?1";
        SCORES.update(connection, update, &self.values())
    }
}

/// A row of `notes`: the rest of a record.
#[derive(Clone)]
pub struct Note {
    pub key: String,
    pub confirmed: bool,
    pub challenge_count: u32,
    /// In whole Unix seconds, or [`NO_TIME`].
    pub last_challenged: i64,
    pub ref_url: Option<String>,
    pub content: String,
}

impl Note {
    pub fn new(key: String, content: String, ref_url: Option<&str>) -> Self {
        let mut note = Self {
            key,
            confirmed: false,
            challenge_count: 0,
            last_challenged: NO_TIME,
            ref_url: None,
            content,
        };
        note.set_ref_url(ref_url);
        note
    }

    /// Sets the reference. Blank text clears it.
    pub fn set_ref_url(&mut self, ref_url: Option<&str>) {
        self.ref_url = ref_url.filter(|url| !url.trim().is_empty()).map(str::to_owned);
    }

    fn read(values: [Value; 7]) -> Result<(i64, Self)> {
        let [id, key, confirmed, challenge_count, last_challenged, ref_url, content] = values;
        spend_on_texts(&[key, ref_url, content])?;
        let note = Self {
            key: text(key)?.unwrap_or_default().into(),
            confirmed: flag(confirmed)?,
            challenge_count: integer(challenge_count)?,
            last_challenged: time(last_challenged)?,
            ref_url: text(ref_url)?.map(str::to_owned),
            content: text(content)?.unwrap_or_default().into(),
        };
        Ok((integer(id)?, note))
    }

    pub fn values(&self, id: i64) -> [Value<'_>; 7] {
        [
            of_integer(id),
            of_text(Some(&self.key)),
            of_integer(self.confirmed),
            of_integer(self.challenge_count),
            of_time(self.last_challenged),
            of_text(self.ref_url.as_deref()),
            of_text(Some(&self.content)),
        ]
    }

    /// The id and the note of the record with this key, if there is one.
    pub fn with_key(connection: &Connection, key: &str) -> Result<Option<(i64, Self)>> {
        let found = NOTES.one(connection, notes!("WHERE key = ?"), [key], Self::read)?;
        let found = found.filter(|(_, note)| note.key == key);
        if found.is_none() {
            check_absent(
                connection,
                neighbours!("notes", "key", "b.id = a.id"),
                of_text(Some(key)),
            )?;
        }
        Ok(found)
    }

    pub fn with_id(connection: &Connection, id: i64) -> Result<Self> {
        NOTES.only(connection, notes!("WHERE id = ?"), [id], |values| Ok(Self::read(values)?.1))
    }

    /// Calls `read` with every record's id and note, oldest record first.
    pub fn each(
        connection: &Connection,
        state: &State,
        mut read: impl FnMut(i64, Self) -> Result<()>,
    ) -> Result<()> {
        let mut order = Rising::default();
        let count = NOTES.each(connection, notes!("ORDER BY id"), [], |values| {
            order.check(values[0])?;
            let (id, note) = Self::read(values)?;
            read(id, note)
        })?;
        NOTES.check_count(count, state.records)
    }

    pub fn update(&self, connection: &Connection, id: i64) -> Result<()> {
        let update = "UPDATE notes SET confirmed = ?3, challenge_count = ?4, last_challenged = ?5, \
            ref_url = ?6, content = ?7, checksum = ?8 WHERE id = ?1";
        NOTES.update(connection, update, &self.values(id))
    }
}

/// Stores a contributor's name and counts it in `score`, unless the record has that name already or
/// the name is empty.
pub fn add_contributor(connection: &Connection, score: &mut Score, name: &str) -> Result<()> {
    if name.is_empty() {
        return Ok(());
    }
    let credit = [of_integer(score.id), of_text(Some(name))];
    let select = credits!("WHERE id = ? AND name = ?");
    if CREDITS.one(connection, select, (score.id, name), |row| Ok(row == credit))? == Some(true) {
        return Ok(());
    }
    // Damage could hide a row from that look-up. Reading the whole list checks it against the count.
    if !contributors(connection, score)?.iter().any(|known| known == name) {
        CREDITS.insert(connection, &credit)?;
        score.contributor_count = score.contributor_count.saturating_add(1);
    }
    Ok(())
}

/// A record's contributors, in order of name.
pub fn contributors(connection: &Connection, score: &Score) -> Result<Vec<String>> {
    let mut names = Vec::new();
    if score.contributor_count > 0 {
        CREDITS.each(
            connection,
            credits!("WHERE id = ? ORDER BY name"),
            [score.id],
            |[id, name]| {
                spend_on_texts(&[name])?;
                let name = text(name)?.unwrap_or_default().to_owned();
                if id != of_integer(score.id) || names.last() >= Some(&name) {
                    return Err(out_of_place());
                }
                Ok(memory::push(&mut names, name)?)
            },
        )?;
    }
    CREDITS.check_count(names.len(), score.contributor_count.into())?;
    Ok(names)
}

/// Call it before copying these values' text, which cannot fail gracefully.
fn spend_on_texts(values: &[Value]) -> Result<()> {
    let bytes = |value: &Value| if let Value::Text(text) = value { 64 + text.len() } else { 0 };
    Ok(dwindle_core::memory::spend(values.iter().map(bytes).sum())?)
}
