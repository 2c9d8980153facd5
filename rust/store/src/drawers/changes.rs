//! The log of recent changes, by which a process brings the groups that it has up to date.

use rusqlite::Connection;

use crate::error::Result;
use crate::rows::{Value, integer, table};

table!(CHANGES, changes, 5, "version, previous, group_id, number, parts", "?, ?, ?, ?, ?");

/// A row of `changes`, which tells other processes what to read again. It holds nothing of a user's.
pub struct Change {
    /// It rises from change to change. Its low bits are random, so that none is met again in a file
    /// that has been put back to an earlier state.
    pub version: i64,
    /// The version of the same group's change before it, or 0.
    pub previous: i64,
    pub group_id: i64,
    /// The drawer's, or [`Change::EVERYTHING`].
    pub number: i64,
    pub parts: u8,
}

impl Change {
    /// In place of a number: too much has changed to list.
    pub const EVERYTHING: i64 = 0;
    pub const RANDOM_BITS: u32 = 24;

    fn read([version, previous, group_id, number, parts]: [Value; 5]) -> Result<Self> {
        Ok(Self {
            version: integer(version)?,
            previous: integer(previous)?,
            group_id: integer(group_id)?,
            number: integer(number)?,
            parts: integer(parts)?,
        })
    }

    pub fn insert(&self, connection: &Connection) -> Result<()> {
        let values = [self.version, self.previous, self.group_id, self.number, self.parts.into()];
        CHANGES.insert(connection, &values.map(Value::Integer))
    }

    pub fn latest_version(connection: &Connection) -> Result<i64> {
        Ok(crate::rows::number(connection, "SELECT max(version) FROM changes", [])?.unwrap_or(0))
    }

    pub fn version_after(version: i64) -> i64 {
        // Children of one `fork` start with the same generator, so the process id is mixed in.
        let random = fastrand::u32(..) ^ std::process::id();
        let count = (version >> Self::RANDOM_BITS) + 1;
        count << Self::RANDOM_BITS | i64::from(random) & ((1 << Self::RANDOM_BITS) - 1)
    }

    pub fn with_version(connection: &Connection, version: i64) -> Result<Option<Self>> {
        CHANGES.one(connection, changes!("WHERE version = ?"), [version], Self::read)
    }

    /// That change and those after it, in order.
    pub fn from_version(connection: &Connection, version: i64) -> Result<Vec<Self>> {
        let mut found = Vec::new();
        CHANGES.each(
            connection,
            changes!("WHERE version >= ? ORDER BY version"),
            [version],
            |values| {
                found.push(Self::read(values)?);
                Ok(())
            },
        )?;
        Ok(found)
    }
}
