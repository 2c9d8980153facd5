//! The rows of `groups`.

use dwindle_core::{Keys, MAX_KEY_BYTES, memory};
use rusqlite::Connection;

use super::name::Name;
use super::state::State;
use crate::error::Result;
use crate::rows::{Rising, Value, check_absent, integer, neighbours, number, of_integer, table};

table!(GROUPS, groups, 5, "id, name, drawers, version, next_place");

/// The id of the group of the drawers that have none.
pub const UNGROUPED: i64 = 0;
/// A group takes this many places at a time, so that its texts and vectors lie together in whatever order
/// the groups are written to.
const PLACES_PER_EXTENT: i64 = 1 << 20;

/// Only a group that has drawers has a row.
#[derive(Clone)]
pub struct Group {
    pub id: i64,
    pub name: Option<Name<'static>>,
    pub drawers: i64,
    /// The version of its latest change.
    pub version: i64,
    next_place: i64,
}

impl Group {
    pub fn new(id: i64, name: Option<Name<'static>>) -> Self {
        Self { id, name, drawers: 0, version: 0, next_place: 0 }
    }

    /// A place for a drawer that is new to the group. None is used twice.
    pub fn take_place(&mut self, last_extent: &mut i64) -> i64 {
        if self.next_place % PLACES_PER_EXTENT == 0 {
            *last_extent += 1;
            self.next_place = *last_extent * PLACES_PER_EXTENT;
        }
        self.next_place += 1;
        self.next_place - 1
    }

    fn read([id, name, drawers, version, next_place]: [Value; 5]) -> Result<Self> {
        Ok(Self {
            id: integer(id)?,
            name: Name::read(name)?.map(Name::into_owned).transpose()?,
            drawers: integer(drawers)?,
            version: integer(version)?,
            next_place: integer(next_place)?,
        })
    }

    pub fn values(&self) -> [Value<'_>; 5] {
        let name = self.name.as_ref().map_or(Value::Null, Name::value);
        [
            of_integer(self.id),
            name,
            of_integer(self.drawers),
            of_integer(self.version),
            of_integer(self.next_place),
        ]
    }

    pub fn named(connection: &Connection, name: &Name) -> Result<Option<Self>> {
        let found =
            GROUPS.one(connection, groups!("WHERE name = ?"), [name.value()], Self::read)?;
        let found = found.filter(|group| group.name.as_ref() == Some(name));
        if found.is_none() {
            check_absent(connection, neighbours!("groups", "name", "b.id = a.id"), name.value())?;
        }
        Ok(found)
    }

    /// The groups of these names that exist, each once and in order of id.
    pub fn all_named(connection: &Connection, state: &State, names: &Keys) -> Result<Vec<Self>> {
        state.groups.check_kind("group", names, None)?;
        let mut groups = memory::with_capacity(names.len())?;
        for name in names.iter() {
            groups.extend(Self::named(connection, &Name::of(name))?);
        }
        groups.sort_unstable_by_key(|group| group.id);
        groups.dedup_by_key(|group| group.id);
        Ok(groups)
    }

    /// The groups whose names are text that starts with `prefix`, in order of id.
    pub fn with_prefix(connection: &Connection, prefix: &str) -> Result<Vec<Self>> {
        if prefix.len() > MAX_KEY_BYTES {
            return Ok(Vec::new());
        }
        // No text in UTF-8 has this byte, so it sorts after every way to go on from the prefix.
        let end = [prefix.as_bytes(), &[0xff]].concat();
        let range = [Value::Text(prefix.as_bytes()), Value::Text(&end)];
        let mut groups = Vec::new();
        GROUPS.each(connection, groups!("WHERE name >= ? AND name < ?"), range, |values| {
            Ok(memory::push(&mut groups, Self::read(values)?)?)
        })?;
        groups.sort_unstable_by_key(|group| group.id);
        Ok(groups)
    }

    /// Gives `read` every group in order of id, also that of the drawers that have none.
    pub fn each(
        connection: &Connection,
        state: &State,
        mut read: impl FnMut(Self) -> Result<()>,
    ) -> Result<()> {
        let mut order = Rising::default();
        let mut drawers = 0;
        GROUPS.each(connection, groups!("ORDER BY id"), [], |values| {
            order.check(values[0])?;
            let group = Self::read(values)?;
            drawers += group.drawers as usize;
            read(group)
        })?;
        GROUPS.check_count(drawers, state.drawers)
    }

    /// The groups of these names, or with `None` every group.
    pub fn listed(
        connection: &Connection,
        state: &State,
        names: Option<&Keys>,
    ) -> Result<Vec<Self>> {
        if let Some(names) = names {
            return Self::all_named(connection, state, names);
        }
        let mut groups = Vec::new();
        Self::each(connection, state, |group| Ok(memory::push(&mut groups, group)?))?;
        Ok(groups)
    }

    pub fn with_id(connection: &Connection, id: i64) -> Result<Option<Self>> {
        GROUPS.one(connection, groups!("WHERE id = ?"), [id], Self::read)
    }

    /// The highest id of any group, which is above [`UNGROUPED`] if the store has groups.
    pub fn last_id(connection: &Connection) -> Result<i64> {
        Ok(number(connection, "SELECT max(id) FROM groups", [])?.unwrap_or(UNGROUPED))
    }
}

pub fn count_drawers(groups: &[Group]) -> usize {
    groups.iter().map(|group| group.drawers as usize).sum()
}
