//! The log of recent changes, by which a process brings the groups that it has cached up to date.

use dwindle_core::memory;
use rusqlite::Connection;

use super::group::UNGROUPED;
use super::state::random_number;
use crate::error::Result;
use crate::rows::{Value, execute, integer, number, table};

table!(CHANGES, changes, 5, "version, previous, group_id, number, parts");

/// In place of a drawer's number: too much has changed to list, or only the config has changed.
const EVERYTHING: i64 = 0;
const CONFIG: i64 = -1;

const RANDOM_BITS: u32 = 24;
/// The log keeps a change for every fourth drawer, within these bounds. A process that is further
/// behind loads its groups again.
const FEWEST_KEPT: i64 = 1024;
const MOST_KEPT: i64 = 1 << 17;
/// It is trimmed once in this many changes.
const TRIM_EVERY: i64 = 256;

/// A row of `changes`, which tells other processes what to read again. It holds nothing of a user's.
pub struct Change {
    /// It rises from change to change. Its low bits are random, so that none is met again in a file
    /// that has been put back to an earlier state.
    version: i64,
    /// The version of the same group's change before it, or 0.
    previous: i64,
    drawer: ChangedDrawer,
}

#[derive(Clone, Copy)]
pub struct ChangedDrawer {
    pub group_id: i64,
    pub number: i64,
    /// The parts that changed.
    pub parts: u8,
}

impl Change {
    fn read([version, previous, group_id, number, parts]: [Value; 5]) -> Result<Self> {
        let drawer = ChangedDrawer {
            group_id: integer(group_id)?,
            number: integer(number)?,
            parts: integer(parts)?,
        };
        Ok(Self { version: integer(version)?, previous: integer(previous)?, drawer })
    }

    pub fn latest_version(connection: &Connection) -> Result<i64> {
        Ok(number(connection, "SELECT max(version) FROM changes", [])?.unwrap_or(0))
    }

    /// The drawers that have changed since a version. `None` if the log does not list them.
    pub fn of_store_since(
        connection: &Connection,
        version: i64,
    ) -> Result<Option<Vec<ChangedDrawer>>> {
        let mut changes = Vec::new();
        CHANGES.each(
            connection,
            changes!("WHERE version >= ? ORDER BY version"),
            [version],
            |values| Ok(memory::push(&mut changes, Self::read(values)?)?),
        )?;
        if changes.first().is_none_or(|first| first.version != version) {
            return Ok(None);
        }
        by_drawer(&mut changes[1..])
    }

    /// The drawers that a group's changes have touched, from its version `since` to its `latest`. `None`
    /// if the log does not list them, or has more than `most` such changes.
    pub fn of_group_since(
        connection: &Connection,
        latest: i64,
        since: i64,
        most: usize,
    ) -> Result<Option<Vec<ChangedDrawer>>> {
        let mut changes = Vec::new();
        let mut version = latest;
        while version > since && changes.len() < most {
            let Some(change) =
                CHANGES.one(connection, changes!("WHERE version = ?"), [version], Self::read)?
            else {
                break;
            };
            version = change.previous;
            memory::push(&mut changes, change)?;
        }
        if version == since { by_drawer(&mut changes) } else { Ok(None) }
    }
}

/// Each drawer once and in order of number, with its last group and every part that changed.
fn by_drawer(changes: &mut [Change]) -> Result<Option<Vec<ChangedDrawer>>> {
    changes.sort_unstable_by_key(|change| (change.drawer.number, change.version));
    let mut drawers = memory::with_capacity(changes.len())?;
    for changes in changes.chunk_by(|a, b| a.drawer.number == b.drawer.number) {
        let parts = changes.iter().fold(0, |parts, change| parts | change.drawer.parts);
        match changes[changes.len() - 1].drawer {
            ChangedDrawer { number: EVERYTHING, .. } => return Ok(None),
            ChangedDrawer { number: CONFIG, .. } => {}
            last => drawers.push(ChangedDrawer { parts, ..last }),
        }
    }
    Ok(Some(drawers))
}

fn version_after(version: i64) -> i64 {
    let count = (version >> RANDOM_BITS) + 1;
    count << RANDOM_BITS | random_number() & ((1 << RANDOM_BITS) - 1)
}

fn kept_changes(drawers: i64) -> i64 {
    (drawers / 4).clamp(FEWEST_KEPT, MOST_KEPT)
}

/// The changes of one write, which are logged at its end.
pub struct ChangeLog {
    /// `None` once there are too many to list.
    drawers: Option<Vec<ChangedDrawer>>,
    most_listed: usize,
    has_new_config: bool,
    /// The version of the one change that stands for them all, once it has been chosen.
    version_of_everything: Option<i64>,
}

impl ChangeLog {
    /// For a store of this many drawers.
    pub fn new(drawers: i64) -> Self {
        let most_listed = kept_changes(drawers) as usize / 2;
        Self {
            drawers: Some(Vec::new()),
            most_listed,
            has_new_config: false,
            version_of_everything: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.has_new_config && self.drawers.as_ref().is_some_and(Vec::is_empty)
    }

    #[inline]
    pub fn note(&mut self, group_id: i64, number: i64, parts: u8) -> Result<()> {
        match &mut self.drawers {
            Some(drawers) if drawers.len() < self.most_listed => {
                memory::push(drawers, ChangedDrawer { group_id, number, parts })?
            }
            drawers => *drawers = None,
        }
        Ok(())
    }

    pub fn note_everything(&mut self) {
        self.drawers = None;
    }

    pub fn note_config(&mut self) {
        self.has_new_config = true;
    }

    /// The version that every changed group gets, if there are too many changes to list.
    pub fn version_of_everything(&mut self, connection: &Connection) -> Result<Option<i64>> {
        if self.drawers.is_none() && self.version_of_everything.is_none() {
            self.version_of_everything = Some(version_after(Change::latest_version(connection)?));
        }
        Ok(self.version_of_everything)
    }

    /// Logs the changes of a store that now has this many `drawers`, and returns the config's new version
    /// if it has one. `advance` gives a group a new version, and returns the one that it had.
    pub fn write(
        &mut self,
        connection: &Connection,
        drawers: i64,
        mut advance: impl FnMut(i64, i64) -> i64,
    ) -> Result<Option<i64>> {
        let first = Change::latest_version(connection)?;
        let mut version = first;
        let insert = |version, previous, ChangedDrawer { group_id, number, parts }| {
            CHANGES.insert(
                connection,
                &[version, previous, group_id, number, parts.into()].map(Value::Integer),
            )
        };
        let of_no_drawer = |number| ChangedDrawer { group_id: UNGROUPED, number, parts: 0 };
        if let Some(everything) = self.version_of_everything(connection)? {
            version = everything;
            insert(version, 0, of_no_drawer(EVERYTHING))?;
        }
        for &drawer in self.drawers.iter().flatten() {
            version = version_after(version);
            insert(version, advance(drawer.group_id, version), drawer)?;
        }
        if self.has_new_config {
            version = version_after(version);
            insert(version, 0, of_no_drawer(CONFIG))?;
        }

        let [before, after] = [first, version].map(|version| version >> RANDOM_BITS);
        if before / TRIM_EVERY != after / TRIM_EVERY {
            let oldest = (after - kept_changes(drawers)) << RANDOM_BITS;
            execute(connection, "DELETE FROM changes WHERE version < ?", [oldest])?;
        }
        Ok(self.has_new_config.then_some(version))
    }
}
