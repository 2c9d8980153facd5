//! Finding a fact's next version in the file, for a call that has no group in memory.
//!
//! The index `facts` has no checksums, so each entry that is relied on is compared with its row.

use rusqlite::{Connection, Row};

use super::tables::Drawer;
use crate::error::Result;
use crate::rows::{integer, of_integer, of_text, out_of_place};

macro_rules! entries {
    ($test:literal) => {
        concat!(
            "SELECT group_id, fact_key, created_at, number FROM drawers INDEXED BY facts WHERE ",
            $test,
            " ORDER BY group_id, fact_key, created_at, number"
        )
    };
}

impl Drawer<'_> {
    /// When the next version of its fact was created, if there is one.
    pub fn superseded_at(&self, connection: &Connection) -> Result<Option<i64>> {
        let Some(key) = self.fact_key.as_deref() else { return Ok(None) };
        let (group_id, created_at) = (self.group_id, self.scoring.created_at);
        let mut versions = connection
            .prepare_cached(entries!("group_id = ? AND fact_key = ? AND created_at >= ?"))?;
        let mut entries = versions.query((group_id, key, created_at))?;
        while integer::<i64>(entries.next()?.ok_or_else(out_of_place)?.get_ref(3)?)? != self.number
        {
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
    let (key, created_at) = (entry.get_ref(1)?, entry.get_ref(2)?);
    let matches = |row: &Drawer| {
        (of_text(row.fact_key.as_deref()), of_integer(row.scoring.created_at)) == (key, created_at)
    };
    let row = Drawer::at(connection, integer(entry.get_ref(0)?)?, integer(entry.get_ref(3)?)?)?;
    row.filter(matches).ok_or_else(out_of_place)
}
