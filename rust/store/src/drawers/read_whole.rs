//! Reads whole drawers from the file: their own rows first, and then their parts in the file's order.

use dwindle_core::{BatchBuilder, Key, Keys, memory};
use rusqlite::Connection;

use super::file::drawer::Drawer;
use super::file::group::{Group, count_drawers};
use super::file::name::Name;
use super::file::parts::{Location, TEXT, VECTOR, each_text, each_vector};
use super::file::state::State;
use super::whole::{Texts, Vectors, WholeDrawers};
use crate::error::{Error, Result};
use crate::stop::Stop;

/// Drawers' own rows, in the order in which they were read.
#[derive(Default)]
struct OwnRows {
    batch: BatchBuilder,
    numbers: Vec<i64>,
    locations: Vec<Location>,
    fact_key: Option<Texts>,
    episode: Option<Texts>,
}

impl OwnRows {
    fn of_groups(connection: &Connection, groups: &[Group], stop: &Stop) -> Result<Self> {
        let mut rows = Self::default();
        let count = count_drawers(groups);
        for group in groups {
            Drawer::each_in(connection, group, |drawer| {
                stop.check_for(count)?;
                rows.push(&drawer, group)
            })?;
        }
        Ok(rows)
    }

    #[inline]
    fn push(&mut self, drawer: &Drawer, group: &Group) -> Result<()> {
        let row = self.numbers.len();
        set_text(&mut self.fact_key, row, drawer.fact_key.as_deref())?;
        set_text(&mut self.episode, row, drawer.episode.as_deref())?;
        let domain = drawer.domain.as_deref().map(Key::text);
        self.batch.push(
            drawer.id.key(),
            drawer.scoring,
            domain,
            group.name.as_ref().map(Name::key),
        )?;
        memory::push(&mut self.locations, drawer.location)?;
        Ok(memory::push(&mut self.numbers, drawer.number)?)
    }

    /// The rows in order of first insertion.
    fn insertion_order(&self) -> Result<Vec<u32>> {
        let mut order =
            memory::collect(self.numbers.iter().copied().zip(0..self.numbers.len() as u32))?;
        order.sort_unstable_by_key(|&(number, _)| number);
        Ok(memory::collect(order.into_iter().map(|(_, row)| row))?)
    }

    /// Reads the rest of each drawer.
    fn into_whole(
        self,
        connection: &Connection,
        state: &State,
        stop: &Stop,
    ) -> Result<WholeDrawers> {
        let Self { batch, locations, fact_key, episode, .. } = self;
        let mut whole = WholeDrawers { fact_key, episode, ..WholeDrawers::of(batch.finish()) };
        let having = |part: u8| -> Result<_> {
            let mut places = memory::with_capacity(
                locations.iter().filter(|location| location.parts & part != 0).count(),
            )?;
            let rows = locations.iter().zip(0..).filter(|(location, _)| location.parts & part != 0);
            places.extend(rows.map(|(location, row)| (location.place, row)));
            places.sort_unstable();
            Ok(places)
        };
        each_text(connection, &having(TEXT)?, |row, content, metadata| {
            stop.check_for(locations.len())?;
            set_text(&mut whole.content, row, content)?;
            set_text(&mut whole.metadata, row, metadata)
        })?;
        let places = having(VECTOR)?;
        if !places.is_empty() {
            let vectors = whole.vector.insert(Vectors::default());
            vectors.reserve(places.len() * state.dimensions)?;
            each_vector(connection, &places, state.dimensions, |row, vector| {
                stop.check_for(locations.len())?;
                Ok(vectors.set(row, vector)?)
            })?;
        }
        Ok(whole)
    }
}

fn set_text(column: &mut Option<Texts>, row: usize, text: Option<&str>) -> Result<()> {
    Ok(text.map_or(Ok(()), |text| column.get_or_insert_default().set(row, text))?)
}

/// These distinct drawers, whole and in this order.
pub fn whole<'a>(
    connection: &Connection,
    state: &State,
    drawers: impl Iterator<Item = Result<Drawer<'a>>>,
    stop: &Stop,
) -> Result<WholeDrawers> {
    let mut rows = OwnRows::default();
    let mut last_group = None::<Group>;
    for (done, drawer) in drawers.enumerate() {
        stop.check_for(done)?;
        let drawer = drawer?;
        if last_group.as_ref().is_none_or(|group| group.id != drawer.group_id) {
            last_group = Group::with_id(connection, drawer.group_id)?;
        }
        rows.push(
            &drawer,
            last_group.as_ref().ok_or_else(|| Error::damaged("a drawer's group is missing"))?,
        )?;
    }
    rows.into_whole(connection, state, stop)
}

/// Every drawer, or some groups' drawers, in order of first insertion.
pub fn whole_groups(
    connection: &Connection,
    names: Option<&Keys>,
    stop: &Stop,
) -> Result<WholeDrawers> {
    let state = State::read(connection)?;
    let rows = OwnRows::of_groups(connection, &Group::listed(connection, &state, names)?, stop)?;
    let order = (!rows.numbers.is_sorted()).then(|| rows.insertion_order()).transpose()?;
    let mut whole = rows.into_whole(connection, &state, stop)?;
    if let Some(order) = order {
        whole = whole.reordered(&order)?;
    }
    // The kind of a key outlasts the last key of that kind.
    for (keys, kind) in
        [(&mut whole.scoring.ids, state.ids), (&mut whole.scoring.groups, state.groups)]
    {
        if keys.is_empty() {
            *keys = kind;
        }
    }
    Ok(whole)
}

/// The ids of every drawer, or of some groups' drawers, in order of first insertion.
pub fn ids_of_groups(connection: &Connection, names: Option<&Keys>, stop: &Stop) -> Result<Keys> {
    let groups = Group::listed(connection, &State::read(connection)?, names)?;
    let rows = OwnRows::of_groups(connection, &groups, stop)?;
    let order = rows.insertion_order()?;
    Ok(rows.batch.finish().ids.try_select(order.into_iter().map(|row| row as usize))?)
}
