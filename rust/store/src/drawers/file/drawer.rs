//! The rows of `drawers`: everything about a drawer but its content, metadata and vector.

use std::borrow::Cow;

use dwindle_core::recall::Arrival;
use dwindle_core::{Batch, Key, Row};
use rusqlite::{Connection, Params};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::group::Group;
use super::name::{Name, key_text, owned_text};
use super::parts::Location;
use crate::error::{Error, Result};
use crate::rows::{
    Rising, Value, check_absent, flag, integer, neighbours, of_integer, of_text, of_time,
    out_of_place, table, text, time,
};

table!(
    DRAWERS,
    drawers,
    15,
    "group_id, number, id, importance, created_at, last_accessed_at, access_count, domain, pinned, \
    expires_at, fact_key, episode, parts, place, content_hash"
);

#[derive(Clone)]
pub struct Drawer<'a> {
    pub group_id: i64,
    /// Its place in the order of first insertion, over all groups.
    pub number: i64,
    pub id: Name<'a>,
    /// The codes for a domain and a group that it has mean nothing here.
    pub scoring: Row,
    pub domain: Option<Cow<'a, str>>,
    pub fact_key: Option<Cow<'a, str>>,
    pub episode: Option<Cow<'a, str>>,
    /// The writer fills in these two.
    pub location: Location,
    pub content_hash: Option<i32>,
}

/// What the index `contents` finds a copy of a drawer by.
pub fn content_hash(content: &str, episode: Option<&str>) -> i32 {
    xxh3_64_with_seed(content.as_bytes(), episode.map_or(0, |name| xxh3_64(name.as_bytes()))) as i32
}

impl<'a> Drawer<'a> {
    /// A row of a batch, with no fact key and no episode.
    #[inline]
    pub fn of_batch(batch: &'a Batch, row: usize, group_id: i64, number: i64) -> Self {
        Self {
            group_id,
            number,
            id: Name::of(batch.ids.get(row)),
            scoring: batch.columns.get(row),
            domain: batch.domain(row).map(key_text),
            fact_key: None,
            episode: None,
            location: Location::default(),
            content_hash: None,
        }
    }

    /// This drawer, with those of a batch's scoring columns that the batch has.
    pub fn updated_by(self, batch: &'a Batch, row: usize) -> Self {
        let domain = if batch.columns.domain.is_some() {
            batch.domain(row).map(key_text)
        } else {
            self.domain
        };
        Self { scoring: batch.columns.over(row, self.scoring), domain, ..self }
    }

    #[inline]
    pub fn read(values: [Value<'a>; 15]) -> Result<Self> {
        let [
            group_id,
            number,
            id,
            importance,
            created_at,
            accessed_at,
            count,
            domain,
            pinned,
            expires_at,
            fact_key,
            episode,
            parts,
            place,
            content_hash,
        ] = values;
        let (Value::Real(importance), Some(id)) = (importance, Name::read(id)?) else {
            return Err(Error::damaged("a drawer has no id or no importance"));
        };
        let scoring = Row {
            importance: importance as f32,
            created_at: integer(created_at)?,
            last_accessed_at: time(accessed_at)?,
            access_count: integer(count)?,
            pinned: flag(pinned)?.into(),
            expires_at: time(expires_at)?,
            ..Row::ABSENT
        };
        Ok(Self {
            group_id: integer(group_id)?,
            number: integer(number)?,
            id,
            scoring,
            domain: text(domain)?.map(Cow::from),
            fact_key: text(fact_key)?.map(Cow::from),
            episode: text(episode)?.map(Cow::from),
            location: Location { place: integer(place)?, parts: integer(parts)? },
            content_hash: (content_hash != Value::Null)
                .then(|| integer(content_hash))
                .transpose()?,
        })
    }

    #[inline]
    pub fn values(&self) -> [Value<'_>; 15] {
        let scoring = &self.scoring;
        [
            of_integer(self.group_id),
            of_integer(self.number),
            self.id.value(),
            // SQLite would give -0.0 back as 0.0, which has another checksum.
            Value::Real(f64::from(scoring.importance) + 0.0),
            of_integer(scoring.created_at),
            of_time(scoring.last_accessed_at),
            of_integer(scoring.access_count),
            of_text(self.domain.as_deref()),
            of_integer(scoring.pinned),
            of_time(scoring.expires_at),
            of_text(self.fact_key.as_deref()),
            of_text(self.episode.as_deref()),
            of_integer(self.location.parts),
            of_integer(self.location.place),
            self.content_hash.map_or(Value::Null, of_integer),
        ]
    }

    /// As a tenant in memory takes it.
    #[inline]
    pub fn arrival(&self) -> Arrival<'_> {
        Arrival {
            id: self.id.key(),
            number: self.number,
            group_id: self.group_id,
            scoring: self.scoring,
            domain: self.domain.as_deref().map(Key::text),
            fact_key: self.fact_key.as_deref(),
            episode: self.episode.as_deref(),
        }
    }

    pub fn into_owned(self) -> Result<Drawer<'static>> {
        Ok(Drawer {
            group_id: self.group_id,
            number: self.number,
            id: self.id.into_owned()?,
            scoring: self.scoring,
            domain: self.domain.map(owned_text).transpose()?,
            fact_key: self.fact_key.map(owned_text).transpose()?,
            episode: self.episode.map(owned_text).transpose()?,
            location: self.location,
            content_hash: self.content_hash,
        })
    }

    fn one(
        connection: &Connection,
        select: &str,
        key: impl Params,
    ) -> Result<Option<Drawer<'static>>> {
        DRAWERS.one(connection, select, key, |values| Drawer::read(values)?.into_owned())
    }

    pub fn with_id(connection: &Connection, id: Key) -> Result<Option<Drawer<'static>>> {
        let id = Name::of(id);
        let found = Self::one(connection, drawers!("WHERE id = ?"), [id.value()])?
            .filter(|drawer| drawer.id == id);
        if found.is_none() {
            let sql =
                neighbours!("drawers", "id", "b.group_id = a.group_id AND b.number = a.number");
            check_absent(connection, sql, id.value())?;
        }
        Ok(found)
    }

    pub fn at(
        connection: &Connection,
        group_id: i64,
        number: i64,
    ) -> Result<Option<Drawer<'static>>> {
        Self::one(connection, drawers!("WHERE group_id = ? AND number = ?"), [group_id, number])
    }

    /// Gives `read` those of a group's drawers that have this content hash and no fact key.
    pub fn each_with_hash(
        connection: &Connection,
        group_id: i64,
        hash: i32,
        mut read: impl FnMut(Drawer) -> Result<()>,
    ) -> Result<()> {
        let select = drawers!(
            "INDEXED BY contents WHERE group_id = ? AND content_hash = ? AND fact_key IS NULL"
        );
        DRAWERS
            .each(connection, select, (group_id, hash), |values| read(Drawer::read(values)?))
            .map(drop)
    }

    /// Gives `read` a group's drawers, in order of insertion.
    #[inline]
    pub fn each_in(
        connection: &Connection,
        group: &Group,
        mut read: impl FnMut(Drawer) -> Result<()>,
    ) -> Result<()> {
        let select = drawers!("WHERE group_id = ? ORDER BY number");
        let mut order = Rising::default();
        let count = DRAWERS.each(connection, select, [group.id], |values| {
            order.check(values[1])?;
            match Drawer::read(values)? {
                drawer if drawer.group_id == group.id => read(drawer),
                _ => Err(out_of_place()),
            }
        })?;
        DRAWERS.check_count(count, group.drawers)
    }
}
