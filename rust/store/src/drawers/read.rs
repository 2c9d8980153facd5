//! Reads that need no cache: drawers by id, and copies of many.

use dwindle_core::{BatchBuilder, Field, Key, Keys, memory};
use rusqlite::Connection;

use super::name::Name;
use super::tables::{Drawer, Group, State, TEXT_PART, VECTOR_PART, read_texts, read_vector};
use super::whole::{Vectors, Whole};
use crate::error::Result;
use crate::rows::number;
use crate::stop::Stop;

/// The rows of the drawers with these ids, less any that are unknown.
pub fn rows_of(connection: &Connection, ids: &Keys) -> Result<Vec<Drawer<'static>>> {
    State::read(connection)?.ids.check_kind("id", ids, None)?;
    ids.iter().filter_map(|id| Drawer::with_id(connection, id).transpose()).collect()
}

pub fn group_sizes(connection: &Connection, stop: &Stop) -> Result<(Keys, Vec<usize>)> {
    stop.check_for(Group::last_id(connection)? as usize)?;
    let (mut names, mut sizes) = (Keys::Unset, Vec::new());
    for group in Group::all(connection, &State::read(connection)?)? {
        if let Some(name) = &group.name {
            names.try_push(name.key())?;
            memory::push(&mut sizes, group.drawers as usize)?;
        }
    }
    Ok((names, sizes))
}

/// A field that some drawer has, and that an index would not keep.
pub fn any_stored_field(connection: &Connection) -> Result<Option<Field>> {
    for (field, test) in [
        (Field::Content, "SELECT EXISTS (SELECT 1 FROM texts WHERE content IS NOT NULL)"),
        (Field::Metadata, "SELECT EXISTS (SELECT 1 FROM texts)"),
        (Field::Vector, "SELECT EXISTS (SELECT 1 FROM vectors)"),
        (
            Field::FactKey,
            "SELECT EXISTS (SELECT 1 FROM drawers INDEXED BY facts WHERE fact_key IS NOT NULL)",
        ),
    ] {
        if number(connection, test, [])? == Some(1) {
            return Ok(Some(field));
        }
    }
    Ok(None)
}

/// Drawers' own rows, as they are read from the file.
#[derive(Default)]
pub struct Rows {
    batch: BatchBuilder,
    pub numbers: Vec<i64>,
    pub parts: Vec<u8>,
    /// The row, group and key of each drawer that has a fact key.
    pub facts: Vec<(u32, i64, Box<str>)>,
}

impl Rows {
    /// Those of these groups, which are named in the batch only `with_groups`.
    pub fn of(
        connection: &Connection,
        groups: &[Group],
        with_groups: bool,
        stop: &Stop,
    ) -> Result<Self> {
        let (mut rows, count) =
            (Self::default(), groups.iter().map(|group| group.drawers as usize).sum());
        for group in groups {
            let name = group.name.as_ref().filter(|_| with_groups).map(Name::key);
            Drawer::each_in(connection, group, |drawer| {
                stop.check_for(count)?;
                rows.push(&drawer, name)
            })?;
        }
        Ok(rows)
    }

    #[inline]
    pub fn push(&mut self, drawer: &Drawer, group: Option<Key>) -> Result<()> {
        if let Some(key) = &drawer.fact_key {
            memory::push(
                &mut self.facts,
                (self.numbers.len() as u32, drawer.group_id, (**key).into()),
            )?;
        }
        self.batch.push(
            drawer.id.key(),
            drawer.scoring,
            drawer.domain.as_deref().map(Key::text),
            group,
        )?;
        memory::push(&mut self.numbers, drawer.number)?;
        Ok(memory::push(&mut self.parts, drawer.parts)?)
    }

    /// Takes out their scoring columns.
    pub fn batch(&mut self) -> dwindle_core::Batch {
        std::mem::take(&mut self.batch).finish()
    }

    /// The same, with everything in order of first insertion. The file has each group apart.
    pub fn sorted_batch(&mut self) -> Result<dwindle_core::Batch> {
        let batch = self.batch();
        if self.numbers.is_sorted() {
            return Ok(batch);
        }
        let mut sorted =
            memory::collect(self.numbers.iter().copied().zip(0..self.numbers.len() as u32))?;
        sorted.sort_unstable_by_key(|&(number, _)| number);
        let order = memory::collect(sorted.iter().map(|&(_, row)| row))?;
        self.numbers.iter_mut().zip(sorted).for_each(|(number, (sorted, _))| *number = sorted);
        self.parts = memory::collect(order.iter().map(|&row| self.parts[row as usize]))?;
        if !self.facts.is_empty() {
            let mut places: Vec<u32> = memory::zeroed(order.len())?;
            (0..).zip(&order).for_each(|(place, &row)| places[row as usize] = place);
            self.facts.iter_mut().for_each(|(row, ..)| *row = places[*row as usize]);
        }
        Ok(batch.reordered(&order)?)
    }

    /// Reads the rest of each drawer.
    fn into_whole(
        self,
        scoring: dwindle_core::Batch,
        connection: &Connection,
        stop: Option<&Stop>,
    ) -> Result<Whole> {
        let (len, dimensions) = (self.numbers.len(), State::read(connection)?.dimensions);
        let mut whole = Whole { scoring, ..Whole::default() };
        let set = |column: &mut Option<Vec<Option<String>>>,
                   row: usize,
                   text: Option<&str>|
         -> Result<()> {
            let Some(text) = text else { return Ok(()) };
            if column.is_none() {
                *column = Some(memory::collect(std::iter::repeat_n(None, len))?);
            }
            let mut copy = String::new();
            copy.try_reserve_exact(text.len())?;
            column.get_or_insert_default()[row] = Some(copy + text);
            Ok(())
        };
        for (row, _, key) in &self.facts {
            set(&mut whole.fact_key, *row as usize, Some(key))?;
        }
        whole.vector =
            self.parts.iter().any(|parts| parts & VECTOR_PART != 0).then(Vectors::default);
        for (row, (&number, &parts)) in self.numbers.iter().zip(&self.parts).enumerate() {
            stop.map_or(Ok(()), |stop| stop.check_for(len))?;
            if parts & TEXT_PART != 0 {
                read_texts(connection, number, |content, metadata| {
                    set(&mut whole.content, row, content)?;
                    set(&mut whole.metadata, row, metadata)
                })?;
            }
            if let Some(vectors) = &mut whole.vector {
                if parts & VECTOR_PART != 0 {
                    read_vector(connection, number, dimensions, &mut vectors.values)?;
                }
                vectors.end_row()?;
            }
        }
        Ok(whole)
    }
}

/// These drawers, whole and in this order.
pub fn whole(connection: &Connection, drawers: &[Drawer]) -> Result<Whole> {
    let (mut rows, mut group) = (Rows::default(), None::<Group>);
    for drawer in drawers {
        let known = group.take().filter(|group| group.id == drawer.group_id);
        let own = group.insert(known.map_or_else(|| Group::of(connection, drawer), Ok)?);
        rows.push(drawer, own.name.as_ref().map(Name::key))?;
    }
    let scoring = rows.batch();
    rows.into_whole(scoring, connection, None)
}

/// Every drawer, or some groups', in order of first insertion.
pub fn in_groups(connection: &Connection, names: Option<&Keys>, stop: &Stop) -> Result<Whole> {
    let state = State::read(connection)?;
    let groups = match names {
        Some(names) => Group::all_named(connection, &state, names)?,
        None => Group::all(connection, &state)?,
    };
    let mut rows = Rows::of(connection, &groups, true, stop)?;
    let mut scoring = rows.sorted_batch()?;
    // A kind outlasts the last key of it.
    for (keys, kind) in [(&mut scoring.ids, state.ids), (&mut scoring.groups, state.groups)] {
        if keys.is_empty() {
            *keys = kind;
        }
    }
    rows.into_whole(scoring, connection, Some(stop))
}

pub fn ids(connection: &Connection, stop: &Stop) -> Result<Keys> {
    let groups = Group::all(connection, &State::read(connection)?)?;
    Ok(Rows::of(connection, &groups, false, stop)?.sorted_batch()?.ids)
}
