//! Many records at once: adding them, ranking them and listing them.

use dwindle_core::{Cell, Column, Confidence, Instants, Kernel, TimeField, fill_ages, memory};
use hashbrown::HashMap;
use rusqlite::{Connection, ErrorCode};

use super::tables::{self, CREDITS, NOTES, Note, SCORES, Score, State};
use super::{ConfidenceStore, Record};
use crate::database::LargeCache;
use crate::error::{Error, Result};
use crate::rows::{self, of_integer, of_text};
use crate::stop::Stop;

pub struct NewRecord {
    pub note: Note,
    pub source: u8,
    pub created_at: i64,
    pub last_accessed_at: i64,
    pub confirmation_count: u32,
    /// The contributors' names. Repeats and empty names are dropped when the record is stored.
    pub contributors: Vec<String>,
}

/// Every record, oldest first.
pub struct Listing {
    pub config: Confidence,
    pub scores: Vec<Score>,
    pub notes: Vec<Note>,
    pub contributors: Vec<Vec<String>>,
    pub confidence: Vec<f32>,
}

/// Adds records, all of whose keys must be new.
pub fn insert(
    connection: &Connection,
    state: &mut State,
    records: &[NewRecord],
    stop: &Stop,
) -> Result<()> {
    let _cache = LargeCache::for_rows(connection, records.len())?;
    let mut scores = connection.prepare_cached(SCORES.insert_one())?;
    let mut notes = connection.prepare_cached(NOTES.insert_one())?;
    let mut credits = connection.prepare_cached(CREDITS.insert_one())?;
    let last_id_before_batch = state.last_id;
    let mut names = Vec::new();
    for (row, new) in records.iter().enumerate() {
        stop.check_for(records.len())?;
        let id = state.last_id + 1;
        match rows::write(&mut notes, &new.note.values(id)) {
            Err(error) if error.has_code(ErrorCode::ConstraintViolation) => {
                let problem = match Note::with_key(connection, &new.note.key)? {
                    Some((id, _)) if id > last_id_before_batch => {
                        "is in this batch twice; keep one of its rows"
                    }
                    Some(_) => "is already in the store; confirm it, or delete it first",
                    None => return Err(error),
                };
                return Err(Cell::Text(new.note.key.as_bytes())
                    .invalid("key", Some(row), problem)
                    .into());
            }
            outcome => outcome?,
        }
        names.clear();
        names.extend(new.contributors.iter().filter(|name| !name.is_empty()));
        names.sort_unstable();
        names.dedup();
        for name in &names {
            rows::write(&mut credits, &[of_integer(id), of_text(Some(name))])?;
        }
        let score = Score {
            id,
            source: new.source,
            created_at: new.created_at,
            last_accessed_at: new.last_accessed_at,
            confirmation_count: new.confirmation_count,
            contributor_count: names.len() as u32,
            has_ref: new.note.ref_url.is_some(),
        };
        rows::write(&mut scores, &score.values())?;
        state.last_id = id;
        state.records += 1;
    }
    Ok(())
}

/// The confidence kernel's five inputs, as columns with a row for each record.
struct Inputs {
    sources: Vec<u8>,
    confirmations: Vec<u32>,
    contributors: Vec<u32>,
    ages: Vec<f32>,
    has_refs: Vec<u8>,
}

impl Inputs {
    fn of(scores: &[Score], now: i64) -> Result<Self> {
        let origins = memory::collect(scores.iter().map(Score::origin))?;
        let mut ages = memory::zeroed(scores.len())?;
        fill_ages(&Instants::of_micros(TimeField::CreatedAt, &origins), now, &mut ages)
            .map_err(Error::as_damage)?;
        Ok(Self {
            sources: memory::collect(scores.iter().map(|score| score.source))?,
            confirmations: memory::collect(scores.iter().map(|score| score.confirmation_count))?,
            contributors: memory::collect(scores.iter().map(|score| score.contributor_count))?,
            ages,
            has_refs: memory::collect(scores.iter().map(|score| score.has_ref.into()))?,
        })
    }

    fn kernel<F>(&self, formula: F) -> Kernel<'_, 5, F> {
        let columns = [
            Column::U8(&self.sources),
            Column::U32(&self.confirmations),
            Column::U32(&self.contributors),
            Column::F32(&self.ages),
            Column::U8(&self.has_refs),
        ];
        Kernel { formula, columns, len: self.sources.len() }
    }
}

impl ConfidenceStore {
    pub fn add_many(&self, records: &[NewRecord], stop: &Stop) -> Result<()> {
        stop.check_for(records.len())?;
        self.write(stop, |connection, state| insert(connection, state, records, stop))
    }

    /// Every key, oldest first.
    pub fn keys(&self, stop: &Stop) -> Result<Vec<String>> {
        self.database.read(stop, |connection| {
            let state = State::read(connection)?;
            let mut keys = Vec::new();
            Note::each(connection, &state, |_, note| {
                stop.check_for(state.records as usize)?;
                Ok(memory::push(&mut keys, note.key)?)
            })?;
            Ok(keys)
        })
    }

    /// The `k` records with the highest confidence, best first.
    pub fn top(&self, k: usize, now: i64, stop: &Stop) -> Result<Vec<Record>> {
        self.with_scores(stop, |connection, state, scores| {
            let inputs = Inputs::of(&scores, now)?;
            let best = inputs
                .kernel(self.config(state).clamped())
                .top_k(k, None)
                .map_err(Error::as_damage)?;
            let mut records = memory::with_capacity(best.len())?;
            for score in best.iter().map(|winner| scores[winner.position()]) {
                records.push(self.record(state, score, Note::with_id(connection, score.id)?, now));
            }
            Ok(records)
        })
    }

    pub fn list(&self, now: i64, stop: &Stop) -> Result<Listing> {
        self.with_scores(stop, |connection, state, scores| {
            let config = self.config(state);
            let mut confidence = memory::zeroed(scores.len())?;
            Inputs::of(&scores, now)?
                .kernel(config.clamped())
                .fill(&mut confidence)
                .map_err(Error::as_damage)?;
            let mut notes = memory::with_capacity(scores.len())?;
            let mut contributors = memory::with_capacity(scores.len())?;
            Note::each(connection, state, |id, note| {
                stop.check_for(scores.len())?;
                let score = scores.get(notes.len()).filter(|score| score.id == id);
                let score = score.ok_or_else(|| Error::damaged("a record has no score"))?;
                contributors.push(tables::contributors(connection, score)?);
                notes.push(note);
                Ok(())
            })?;
            Ok(Listing { config, scores, notes, contributors, confidence })
        })
    }

    /// Runs `work` on one snapshot of the file. It gets every record's `Score`, oldest first, with
    /// the queued accesses applied.
    fn with_scores<T>(
        &self,
        stop: &Stop,
        work: impl Fn(&Connection, &State, Vec<Score>) -> Result<T>,
    ) -> Result<T> {
        self.database.call(stop, || {
            let queued = self.write_backs.all();
            let queued_by_id: HashMap<_, _> =
                queued.iter().map(|(_, write_back)| (write_back.id, write_back)).collect();
            self.database.snapshot(|connection| {
                let state = State::read(connection)?;
                let mut scores = Vec::new();
                Score::each(connection, &state, |mut score| {
                    stop.check_for(state.records as usize)?;
                    if let Some(write_back) = queued_by_id.get(&score.id) {
                        write_back.apply(&state, &mut score);
                    }
                    Ok(memory::push(&mut scores, score)?)
                })?;
                work(connection, &state, scores)
            })
        })
    }
}
