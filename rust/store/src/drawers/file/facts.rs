//! Finding the versions of a fact in the file, for a call that has no group in memory.
//!
//! The index `facts` has no checksums, so each entry that is relied on is compared with its row.

use rusqlite::{Connection, Row};

use super::drawer::Drawer;
use crate::error::Result;
use crate::rows::{integer, of_integer, of_text, out_of_place};

macro_rules! entries {
    ($test:literal) => {
        entries!($test, "group_id, fact_key, created_at, number")
    };
    ($test:literal, $order:literal) => {
        concat!(
            "SELECT group_id, fact_key, created_at, number FROM drawers INDEXED BY facts WHERE ",
            $test,
            " ORDER BY ",
            $order
        )
    };
}

/// The latest version of a fact that was created by the `horizon`.
pub fn current_version(
    connection: &Connection,
    group_id: i64,
    key: &str,
    horizon: i64,
) -> Result<Option<Drawer<'static>>> {
    last_version_up_to(connection, group_id, key, (horizon, i64::MAX))
}

/// The version that a drawer's own supersedes, if it has a fact key and there is one.
pub fn version_before(connection: &Connection, drawer: &Drawer) -> Result<Option<Drawer<'static>>> {
    let Some(key) = &drawer.fact_key else { return Ok(None) };
    last_version_up_to(
        connection,
        drawer.group_id,
        key,
        (drawer.scoring.created_at, drawer.number - 1),
    )
}

/// `last` is a creation time and a number.
fn last_version_up_to(
    connection: &Connection,
    group_id: i64,
    key: &str,
    last: (i64, i64),
) -> Result<Option<Drawer<'static>>> {
    let mut versions = connection.prepare_cached(entries!(
        "group_id = ? AND fact_key = ? AND (created_at, number) <= (?, ?)",
        "created_at DESC, number DESC"
    ))?;
    let mut entries = versions.query((group_id, key, last.0, last.1))?;
    let found = entries.next()?.map(|entry| row_of(connection, entry)).transpose()?;
    match found {
        Some(drawer) if drawer.group_id != group_id || drawer.fact_key.as_deref() != Some(key) => {
            Err(out_of_place())
        }
        found => Ok(found),
    }
}

/// Whether a drawer is a version of a fact, and another version or none holds at the `horizon`.
pub fn is_hidden_version(connection: &Connection, drawer: &Drawer, horizon: i64) -> Result<bool> {
    let is_early = drawer.fact_key.is_some() && drawer.scoring.created_at > horizon;
    Ok(is_early || drawer.superseded_at(connection)?.is_some_and(|at| at <= horizon))
}

impl Drawer<'_> {
    /// When the next version of its fact was created, if there is one.
    fn superseded_at(&self, connection: &Connection) -> Result<Option<i64>> {
        let Some(key) = self.fact_key.as_deref() else { return Ok(None) };
        let group_id = self.group_id;
        let created_at = self.scoring.created_at;
        let mut versions = connection
            .prepare_cached(entries!("group_id = ? AND fact_key = ? AND created_at >= ?"))?;
        let mut entries = versions.query((group_id, key, created_at))?;
        // Versions of the same time come in order of number, so some may come before this one.
        loop {
            let entry = entries.next()?.ok_or_else(out_of_place)?;
            if integer::<i64>(entry.get_ref(3)?)? == self.number {
                break;
            }
        }
        if let Some(entry) = entries.next()? {
            let next = row_of(connection, entry)?;
            let is_later = (next.scoring.created_at, next.number) > (created_at, self.number);
            return match (next.group_id, &next.fact_key) == (group_id, &self.fact_key) && is_later {
                true => Ok(Some(next.scoring.created_at)),
                false => Err(out_of_place()),
            };
        }

        // The entry that ended the search must really be another fact's, or else another group's.
        let mut facts = connection.prepare_cached(entries!("group_id = ? AND fact_key > ?"))?;
        let mut groups =
            connection.prepare_cached(entries!("group_id > ? AND fact_key IS NOT NULL"))?;
        for mut entries in [facts.query((group_id, key))?, groups.query([group_id])?] {
            if let Some(entry) = entries.next()? {
                return row_of(connection, entry).map(|_| None);
            }
        }
        Ok(None)
    }
}

fn row_of(connection: &Connection, entry: &Row) -> Result<Drawer<'static>> {
    let key = entry.get_ref(1)?;
    let created_at = entry.get_ref(2)?;
    let matches = |row: &Drawer| {
        (of_text(row.fact_key.as_deref()), of_integer(row.scoring.created_at)) == (key, created_at)
    };
    let row = Drawer::at(connection, integer(entry.get_ref(0)?)?, integer(entry.get_ref(3)?)?)?;
    row.filter(matches).ok_or_else(out_of_place)
}
