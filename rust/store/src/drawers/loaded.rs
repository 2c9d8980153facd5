//! Some of a store's drawers in memory, as of one version of the file, and catching up with another.

use std::collections::BTreeMap;

use dwindle_core::{Batch, Change as IndexChange, Codes, Config, Index, Keys, Part, WordIndex};
use rusqlite::Connection;

use super::changes::Change;
use super::read::Rows;
use super::tables::{
    Drawer, Group, State, TEXT_PART, VECTOR_PART, index_config, read_texts, read_vector,
};
use crate::error::{Error, Result};
use crate::headroom;
use crate::stop::Stop;

/// How many vectors the axis of a group's codes is taken from.
const SAMPLE: usize = 128;
/// Changing a drawer's words searches every term. Beyond this many, indexing them all again is quicker.
const MOST_REWRITES: usize = 64;

/// Which drawers are loaded.
#[derive(Clone, Copy)]
pub enum Extent<'a> {
    /// As one set, with no groups told apart but for their facts.
    Everything,
    Group(&'a Group),
}

/// Rows are in order of first insertion, and keep their places when others are removed.
pub struct Loaded {
    group_id: Option<i64>,
    version: i64,
    config_version: i64,
    pub index: Index,
    pub numbers: Vec<i64>,
    pub parts: Vec<u8>,
    /// Each is made when a query first needs it.
    codes: Option<Codes>,
    words: Option<WordIndex>,
}

impl Extent<'_> {
    fn group_id(self) -> Option<i64> {
        if let Self::Group(group) = self { Some(group.id) } else { None }
    }

    fn version(self, connection: &Connection) -> Result<i64> {
        match self {
            Self::Everything => Change::latest_version(connection),
            Self::Group(group) => Ok(group.version),
        }
    }
}

impl Loaded {
    pub fn read(
        connection: &Connection,
        state: &State,
        extent: Extent,
        config: Config,
        stop: &Stop,
    ) -> Result<Self> {
        let mut rows = match extent {
            Extent::Everything => {
                Rows::of(connection, &Group::all(connection, state)?, false, stop)?
            }
            Extent::Group(group) => Rows::of(connection, std::slice::from_ref(group), false, stop)?,
        };
        let batch = rows.sorted_batch()?;
        let facts = created_facts(&rows, &batch);
        let mut index = Index::from_batch(config, batch).map_err(Error::as_damage)?;
        for ((row, group_id, key), created_at) in rows.facts.iter().zip(facts) {
            headroom::for_row(key.len())?;
            index.facts.insert(*row, *group_id, key, created_at)?;
        }
        Ok(Self {
            group_id: extent.group_id(),
            version: extent.version(connection)?,
            config_version: state.config_version,
            index,
            numbers: rows.numbers,
            parts: rows.parts,
            codes: None,
            words: None,
        })
    }

    /// Brings `loaded` to the state that `connection` sees, or reads it anew. After a fault it is empty.
    pub fn refresh<'a>(
        loaded: &'a mut Option<Self>,
        connection: &Connection,
        state: &State,
        extent: Extent,
        stop: &Stop,
    ) -> Result<&'a mut Self> {
        let version = extent.version(connection)?;
        loaded.take_if(|old| {
            (old.group_id, old.config_version) != (extent.group_id(), state.config_version)
        });
        if let Some(old) = loaded.as_ref().filter(|old| old.version != version) {
            let changes = old.changes_until(connection, version)?;
            stop.check_for(changes.as_ref().map_or(0, BTreeMap::len))?;
            if let (Some(mut old), Some(changes)) = (loaded.take(), changes)
                && old.apply(connection, state, &changes)?
            {
                *loaded = Some(Self { version, ..old });
            }
        }
        if loaded.is_none() {
            let config = index_config(connection)?;
            *loaded = Some(Self::read(connection, state, extent, config, stop)?);
        }
        Ok(loaded.as_mut().expect("it was just read"))
    }

    /// The group and the changed parts of each drawer that has changed, by its number. `None` if the
    /// log does not lead from here to there, or it is quicker to read everything.
    fn changes_until(
        &self,
        connection: &Connection,
        version: i64,
    ) -> Result<Option<BTreeMap<i64, (i64, u8)>>> {
        let mut changes = Vec::new();
        if self.group_id.is_none() {
            changes = Change::from_version(connection, self.version)?;
            if changes.is_empty() || changes.remove(0).version != self.version {
                return Ok(None);
            }
        } else {
            let mut next = version;
            while next > self.version && changes.len() <= self.numbers.len() / 4 + 64 {
                let Some(change) = Change::with_version(connection, next)? else { return Ok(None) };
                next = change.previous;
                changes.push(change);
            }
            if next != self.version {
                return Ok(None);
            }
            changes.reverse();
        }
        let mut latest = BTreeMap::new();
        for change in changes {
            if change.number == Change::EVERYTHING {
                return Ok(None);
            }
            let (group_id, parts) = latest.entry(change.number).or_insert((0, 0));
            *group_id = change.group_id;
            *parts |= change.parts;
        }
        Ok(Some(latest))
    }

    /// False if it must be read anew: a drawer has moved in that belongs among the earlier rows, or most
    /// rows are of removed drawers.
    fn apply(
        &mut self,
        connection: &Connection,
        state: &State,
        changes: &BTreeMap<i64, (i64, u8)>,
    ) -> Result<bool> {
        let (mut gone, mut written) = (Keys::Unset, Rows::default());
        // The row of each drawer in `written`, and each row's changed parts.
        let (mut rows, mut changed_parts) = (Vec::new(), Vec::new());
        for (&number, &(group_id, parts)) in changes {
            let place = self.numbers.binary_search(&number);
            let live = place.ok().map(|row| row as u32).filter(|&row| self.index.is_live(row));
            let row = match (Drawer::at(connection, group_id, number)?, live) {
                (None, None) => continue,
                (None, Some(row)) => {
                    gone.try_push(self.index.id_at(row))?;
                    self.parts[row as usize] = 0;
                    row
                }
                (Some(_), None) if place != Err(self.numbers.len()) => return Ok(false),
                (Some(drawer), live) => {
                    if live.is_none() {
                        dwindle_core::memory::push(&mut self.numbers, number)?;
                        dwindle_core::memory::push(&mut self.parts, 0)?;
                    }
                    let row = live.unwrap_or(self.numbers.len() as u32 - 1);
                    self.parts[row as usize] = drawer.parts;
                    written.push(&drawer, None)?;
                    rows.push(row);
                    row
                }
            };
            self.index.facts.remove(row)?;
            changed_parts.push((
                row,
                if self.parts[row as usize] == 0 { TEXT_PART | VECTOR_PART } else { parts },
            ));
        }

        // First, as an id may have been removed and then added again.
        self.index.apply(IndexChange::Remove { ids: gone, within: None })?;
        let batch = written.batch();
        let facts = created_facts(&written, &batch);
        self.index.apply(IndexChange::Add { batch, replace: true }).map_err(Error::as_damage)?;
        for ((place, group_id, key), created_at) in written.facts.iter().zip(facts) {
            self.index.facts.insert(rows[*place as usize], *group_id, key, created_at)?;
        }

        let changed = |part| {
            changed_parts.iter().filter(move |(_, parts)| parts & part != 0).map(|&(row, _)| row)
        };
        self.codes.take_if(|codes| codes.dimensions() != state.dimensions);
        if let Some(mut codes) = self.codes.take() {
            let mut vector = Vec::new();
            changed(VECTOR_PART)
                .try_for_each(|row| self.encode(connection, &mut codes, row, &mut vector))?;
            self.codes = Some(codes);
        }
        if let Some(mut words) = self.words.take() {
            let is_rewrite =
                |&row: &u32| words.has_had(row) && self.parts[row as usize] & TEXT_PART != 0;
            if changed(TEXT_PART).filter(is_rewrite).count() <= MOST_REWRITES {
                changed(TEXT_PART)
                    .try_for_each(|row| self.index_words(connection, &mut words, row))?;
                self.words = Some(words);
            }
        }
        Ok(self.numbers.len() <= 2 * self.index.len() + 1024)
    }

    fn rows_with(&self, part: u8) -> impl Iterator<Item = u32> + Clone {
        (0..).zip(&self.parts).filter(move |&(_, parts)| parts & part != 0).map(|(row, _)| row)
    }

    /// Makes the codes of its vectors, unless it has them.
    pub fn need_codes(
        &mut self,
        connection: &Connection,
        dimensions: usize,
        stop: &Stop,
    ) -> Result<()> {
        self.codes.take_if(|codes| codes.dimensions() != dimensions);
        if self.codes.is_some() {
            return Ok(());
        }
        let (rows, mut vector) = (self.rows_with(VECTOR_PART), Vec::new());
        let count = rows.clone().count();
        if count == 0 {
            return Ok(());
        }
        stop.check_for(count)?;
        for row in rows.clone().step_by((count / SAMPLE).max(8)) {
            read_vector(connection, self.numbers[row as usize], dimensions, &mut vector)?;
        }
        let mut codes = Codes::new(dimensions, &vector);
        // With some to spare, so that the next few drawers do not move the planes.
        codes.reserve(count + count / 64)?;
        for row in rows {
            stop.check_for(count)?;
            self.encode(connection, &mut codes, row, &mut vector)?;
        }
        self.codes = Some(codes);
        Ok(())
    }

    /// Indexes the words of its contents, unless it has.
    pub fn need_words(&mut self, connection: &Connection, stop: &Stop) -> Result<()> {
        if self.words.is_none() {
            let mut words = WordIndex::default();
            for row in self.rows_with(TEXT_PART) {
                stop.check_for(self.numbers.len().max(words.bytes() / 1000))?;
                self.index_words(connection, &mut words, row)?;
            }
            self.words = Some(words);
        }
        Ok(())
    }

    fn encode(
        &self,
        connection: &Connection,
        codes: &mut Codes,
        row: u32,
        vector: &mut Vec<f32>,
    ) -> Result<()> {
        if !self.read_vector(connection, row, codes.dimensions(), vector)? {
            codes.remove(row);
            return Ok(());
        }
        Ok(codes.set(row, vector)?)
    }

    fn index_words(&self, connection: &Connection, words: &mut WordIndex, row: u32) -> Result<()> {
        words.remove(row);
        if self.parts[row as usize] & TEXT_PART == 0 {
            return Ok(());
        }
        read_texts(connection, self.numbers[row as usize], |content, _| {
            let Some(content) = content else { return Ok(()) };
            headroom::for_row(content.len())?;
            Ok(words.set(row, content)?)
        })
    }

    /// Replaces `out` by a row's vector, and says whether it has one.
    pub fn read_vector(
        &self,
        connection: &Connection,
        row: u32,
        dimensions: usize,
        out: &mut Vec<f32>,
    ) -> Result<bool> {
        out.clear();
        let has_one = self.parts[row as usize] & VECTOR_PART != 0;
        if has_one {
            read_vector(connection, self.numbers[row as usize], dimensions, out)?;
        }
        Ok(has_one)
    }

    pub fn group_id(&self) -> Option<i64> {
        self.group_id
    }

    pub fn as_part(&self) -> Part<'_> {
        Part {
            index: &self.index,
            order: &self.numbers,
            codes: self.codes.as_ref(),
            words: self.words.as_ref(),
        }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.index.bytes()
            + 9 * self.numbers.len()
            + self.codes.as_ref().map_or(0, Codes::bytes)
            + self.words.as_ref().map_or(0, WordIndex::bytes)
    }
}

/// When each of the rows' facts was created.
fn created_facts(rows: &Rows, batch: &Batch) -> Vec<i64> {
    rows.facts.iter().map(|(row, ..)| batch.columns.get(*row as usize).created_at).collect()
}
