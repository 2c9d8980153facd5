//! Which rows of an `add` are copies of a drawer that is ranked, for `skip="content"`.

use dwindle_core::{Error as CoreError, Moment, NO_TIME, is_expired};
use hashbrown::HashMap;
use rusqlite::Connection;

use super::file::drawer::{Drawer, content_hash};
use super::file::facts::current_version;
use super::file::parts::{CONTENT, each_text};
use crate::error::Result;

pub(super) struct Copies<'a> {
    now: i64,
    /// For a group, a content and an episode: when the last of those drawers expires, if any is ranked.
    /// Without it, each of many equal rows with rising expiries would read all the rows before it.
    ends: HashMap<(i64, &'a str, Option<&'a str>), Option<i64>>,
}

impl<'a> Copies<'a> {
    pub fn new(now: i64) -> Self {
        Self { now, ends: HashMap::new() }
    }

    /// Whether a drawer with the group, content, fact key and episode of `new` is ranked, and lasts as
    /// long. If none is, the caller must store `new` before it asks again.
    pub fn has(
        &mut self,
        connection: &Connection,
        new: &Drawer,
        content: &'a str,
        episode: Option<&'a str>,
    ) -> Result<bool> {
        if new.fact_key.is_some() {
            return Ok(self.last_end(connection, new, content)? >= Some(end_of(new)));
        }
        let key = (new.group_id, content, episode);
        let known = self.ends.get(&key).copied();
        let end = known.map_or_else(|| self.last_end(connection, new, content), Ok)?;
        self.ends.try_reserve(1).map_err(CoreError::from)?;
        self.ends.insert(key, end.max(self.end_if_ranked(new)));
        Ok(end >= Some(end_of(new)))
    }

    /// When the last of the file's ranked copies of `new` expires.
    fn last_end(
        &self,
        connection: &Connection,
        new: &Drawer,
        content: &str,
    ) -> Result<Option<i64>> {
        let hash = content_hash(content, new.episode.as_deref());
        let mut last = None;
        let mut compare = |old: Drawer| {
            let is_alike = old.content_hash == Some(hash)
                && old.episode == new.episode
                && old.location.parts & CONTENT != 0;
            let end = self.end_if_ranked(&old);
            if !is_alike || end <= last {
                return Ok(());
            }
            each_text(connection, &[(old.location.place, ())], |(), stored, _| {
                if stored == Some(content) {
                    last = end;
                }
                Ok(())
            })
        };
        match &new.fact_key {
            Some(key) => {
                let horizon = Moment::now(self.now).fact_horizon();
                current_version(connection, new.group_id, key, horizon)?.map_or(Ok(()), compare)?
            }
            None => Drawer::each_with_hash(connection, new.group_id, hash, &mut compare)?,
        }
        Ok(last)
    }

    fn end_if_ranked(&self, drawer: &Drawer) -> Option<i64> {
        (!is_expired(drawer.scoring.expires_at, self.now)).then(|| end_of(drawer))
    }
}

fn end_of(drawer: &Drawer) -> i64 {
    Some(drawer.scoring.expires_at).filter(|&at| at != NO_TIME).unwrap_or(i64::MAX)
}
