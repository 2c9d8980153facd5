//! One group's drawers in memory: their scoring columns, their order, their facts and their episodes.
//!
//! A row keeps its place for as long as the tenant lives, also when its drawer has been removed. So
//! whatever else is kept about the drawers can go by row.

use std::sync::OnceLock;

use super::insertion_order::InsertionOrder;
use super::sequences::{NO_ROW, NameHash, SequenceKey, Sequences};
use crate::error::Result;
use crate::index::{Batch, BatchBuilder, Change, Config, Index, Row};
use crate::input::{Key, Keys};
use crate::memory;

/// Each late row costs every `top` a little, so a tenant that has more is better loaded again.
const MOST_LATE_ROWS: usize = 1024;

/// One drawer, as it is read from a store.
pub struct Arrival<'a> {
    pub id: Key<'a>,
    /// Its place in the store's order of first insertion.
    pub number: i64,
    /// Facts and episodes lie within a group, also in a tenant that is made of several groups.
    pub group_id: i64,
    pub scoring: Row,
    pub domain: Option<Key<'a>>,
    pub fact_key: Option<&'a str>,
    pub episode: Option<&'a str>,
}

/// Drawers that are to become a tenant, or to be written to one.
#[derive(Default)]
pub struct Arrivals {
    batch: BatchBuilder,
    numbers: Vec<i64>,
    /// The drawers that have a fact key or an episode, by their place in `numbers`.
    facts: Vec<(u32, SequenceKey)>,
    episodes: Vec<(u32, SequenceKey)>,
}

pub struct Tenant {
    pub(super) index: Index,
    pub(super) order: InsertionOrder,
    pub(super) facts: Sequences,
    pub(super) episodes: Sequences,
    /// The rows in order of creation, once a listing has needed that. Removed rows may be among them.
    timeline: OnceLock<Vec<u32>>,
}

impl Arrivals {
    #[inline]
    pub fn push(&mut self, drawer: Arrival) -> Result<()> {
        let place = self.numbers.len() as u32;
        for (name, list) in
            [(drawer.fact_key, &mut self.facts), (drawer.episode, &mut self.episodes)]
        {
            if let Some(name) = name {
                memory::push(list, (place, (drawer.group_id, NameHash::of(name))))?;
            }
        }
        self.batch.push(drawer.id, drawer.scoring, drawer.domain, None)?;
        memory::push(&mut self.numbers, drawer.number)
    }
}

impl Tenant {
    /// Its rows are the drawers in order of number. Unless they came in that order, it also returns
    /// the place among them of each row's drawer.
    pub fn new(config: Config, drawers: Arrivals) -> Result<(Self, Option<Vec<u32>>)> {
        let Arrivals { batch, mut numbers, mut facts, mut episodes } = drawers;
        let mut batch = batch.finish();
        let mut order = None;
        if !numbers.is_sorted() {
            let mut sorted = memory::collect(numbers.iter().copied().zip(0..numbers.len() as u32))?;
            sorted.sort_unstable_by_key(|&(number, _)| number);
            numbers.iter_mut().zip(&sorted).for_each(|(number, &(sorted, _))| *number = sorted);
            let order = order.insert(memory::collect(sorted.into_iter().map(|(_, place)| place))?);
            batch = batch.reordered(order)?;
            if !facts.is_empty() || !episodes.is_empty() {
                let mut rows = memory::zeroed::<u32>(order.len())?;
                (0..).zip(&*order).for_each(|(row, &place)| rows[place as usize] = row);
                facts
                    .iter_mut()
                    .chain(&mut episodes)
                    .for_each(|(place, _)| *place = rows[*place as usize]);
            }
        }
        let mut tenant = Self {
            index: Index::from_batch(config, batch)?,
            order: InsertionOrder::of_sorted(numbers),
            facts: Sequences::default(),
            episodes: Sequences::default(),
            timeline: OnceLock::new(),
        };
        tenant.link(&facts, &episodes)?;
        Ok((tenant, order))
    }

    /// How many rows it has, those of removed drawers included.
    pub fn rows(&self) -> usize {
        self.order.numbers().len()
    }

    pub fn id_at(&self, row: u32) -> Key<'_> {
        self.index.id_at(row)
    }

    #[inline]
    pub fn number_at(&self, row: u32) -> i64 {
        self.order.numbers()[row as usize]
    }

    /// The row of a drawer that is here.
    pub fn row_of(&self, number: i64) -> Option<u32> {
        self.order.row_of(number).filter(|&row| self.index.is_live(row))
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        let timeline = self.timeline.get().map_or(0, |rows| size_of_val(&rows[..]));
        self.index.bytes() + 8 * self.rows() + self.facts.bytes() + self.episodes.bytes() + timeline
    }

    /// Whether so many drawers have gone, or moved in, that it would be better loaded again.
    pub fn is_worn(&self) -> bool {
        self.rows() > 2 * self.index.len() + 1024 || self.order.late_rows().len() > MOST_LATE_ROWS
    }

    pub fn set_config(&mut self, config: Config) -> Result<()> {
        self.index.set_config(config)
    }

    /// Removes the drawers in these rows. After an error, the tenant must not be used again.
    pub fn remove(&mut self, rows: &[u32]) -> Result<()> {
        let mut ids = Keys::Unset;
        for &row in rows {
            ids.try_push(self.index.id_at(row))?;
            self.facts.remove(row)?;
            self.episodes.remove(row)?;
        }
        self.index.apply(Change::Remove { ids, within: None })
    }

    /// Adds drawers, or replaces those of the same numbers, and returns each one's row. After an error,
    /// the tenant must not be used again.
    pub fn write(&mut self, drawers: Arrivals) -> Result<Vec<u32>> {
        let Arrivals { batch, numbers, mut facts, mut episodes } = drawers;
        let batch = batch.finish();
        let mut rows = memory::with_capacity(numbers.len())?;
        // The rows that are new, or whose creation time changes.
        let mut retimed = memory::with_capacity(numbers.len())?;
        for (place, &number) in numbers.iter().enumerate() {
            let old = self.row_of(number);
            let row = old.map_or_else(|| self.order.push(number), Ok)?;
            if old.is_none_or(|row| self.created_at(row) != batch.columns.get(place).created_at) {
                retimed.push(row);
            }
            rows.push(row);
        }
        retimed.sort_unstable();
        for (sequences, list) in
            [(&mut self.facts, &mut facts), (&mut self.episodes, &mut episodes)]
        {
            unlink_changed(sequences, list, &rows, &retimed)?;
        }
        self.write_columns(batch, &retimed)?;
        self.link(&facts, &episodes)?;
        Ok(rows)
    }

    /// Writes the scoring columns, and keeps the timeline in order if there is one.
    fn write_columns(&mut self, batch: Batch, retimed: &[u32]) -> Result<()> {
        let old_rows = self.index.creation_times().len();
        self.index.apply(Change::Add { batch, replace: true })?;
        let Some(mut timeline) = self.timeline.take() else { return Ok(()) };
        if retimed.first().is_some_and(|&row| (row as usize) < old_rows) {
            timeline.retain(|row| retimed.binary_search(row).is_err());
        }
        let mut arrivals = memory::copy(retimed)?;
        arrivals.sort_unstable_by_key(|&row| self.time_order(row));
        // From the back, so that each old row moves only once.
        let mut end = timeline.len();
        timeline.try_reserve(arrivals.len())?;
        timeline.extend(&arrivals);
        for (earlier, &row) in arrivals.iter().enumerate().rev() {
            let place = timeline[..end]
                .partition_point(|&other| self.time_order(other) < self.time_order(row));
            timeline.copy_within(place..end, place + earlier + 1);
            timeline[place + earlier] = row;
            end = place;
        }
        self.timeline = timeline.into();
        Ok(())
    }

    fn link(
        &mut self,
        facts: &[(u32, SequenceKey)],
        episodes: &[(u32, SequenceKey)],
    ) -> Result<()> {
        let times = self.index.creation_times();
        let numbers = self.order.numbers();
        let order = |row: u32| (times[row as usize], numbers[row as usize]);
        self.facts.insert(facts, order)?;
        self.episodes.insert(episodes, order)
    }

    #[inline]
    fn created_at(&self, row: u32) -> i64 {
        self.index.creation_times()[row as usize]
    }

    /// What rows are in order of creation by.
    #[inline]
    pub(super) fn time_order(&self, row: u32) -> (i64, i64) {
        (self.created_at(row), self.number_at(row))
    }

    pub(super) fn timeline(&self) -> Result<&[u32]> {
        if let Some(rows) = self.timeline.get() {
            return Ok(rows);
        }
        let mut rows = memory::collect(0..self.rows() as u32)?;
        rows.sort_unstable_by_key(|&row| self.time_order(row));
        Ok(self.timeline.get_or_init(|| rows))
    }

    /// Whether a row is a version of a fact whose next version was created by the `horizon`.
    #[inline]
    pub(super) fn is_superseded(&self, row: u32, horizon: i64) -> bool {
        let next = self.facts.next(row);
        next != NO_ROW && self.created_at(next) <= horizon
    }

    /// Whether a row is a version of a fact, and another version or none holds at the `horizon`.
    #[inline]
    pub(super) fn is_hidden_version(&self, row: u32, horizon: i64) -> bool {
        self.facts.has(row) && (self.created_at(row) > horizon || self.is_superseded(row, horizon))
    }
}

/// Takes out of their sequences those written `rows` whose key or time changes. `keys` lists the new
/// keys by place in `rows`, and is left with the rows that must be linked anew.
fn unlink_changed(
    sequences: &mut Sequences,
    keys: &mut Vec<(u32, SequenceKey)>,
    rows: &[u32],
    retimed: &[u32],
) -> Result<()> {
    let mut given = keys.iter().peekable();
    for (place, &row) in (0..).zip(rows) {
        let key = given.next_if(|(listed, _)| *listed == place).map(|&(_, key)| key);
        if sequences.key(row) != key || retimed.binary_search(&row).is_ok() {
            sequences.remove(row)?;
        }
    }
    keys.iter_mut().for_each(|(place, _)| *place = rows[*place as usize]);
    keys.retain(|&(row, _)| !sequences.has(row));
    Ok(())
}
