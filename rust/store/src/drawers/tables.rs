//! The tables of a drawer store, and single rows of them.

use std::borrow::Cow;

use dwindle_core::{DecaySettings, Key, Keys, Row};
use rusqlite::Connection;

use super::name::Name;
use crate::error::{Error, Result};
use crate::rows::{
    Rising, Value, check_absent, flag, integer, neighbours, of_integer, of_text, of_time,
    out_of_place, table, text, time,
};

/// A group's drawers lie together, in order of insertion, and what is large lies apart from them.
///
/// `ids` is no `UNIQUE` constraint, since SQLite would read such an index only by way of the table,
/// and pass over an entry whose row it cannot find. [`check_absent`] must see that entry.
pub const CREATE: &str = "
CREATE TABLE config (
    decay TEXT NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE TABLE state (
    config_version INTEGER NOT NULL,
    last_number INTEGER NOT NULL,
    id_kind TEXT,
    group_kind TEXT,
    dimensions INTEGER NOT NULL,
    drawers INTEGER NOT NULL,
    texts INTEGER NOT NULL,
    vectors INTEGER NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE TABLE groups (
    id INTEGER PRIMARY KEY,
    name UNIQUE,
    drawers INTEGER NOT NULL,
    version INTEGER NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE TABLE drawers (
    group_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    id NOT NULL,
    importance REAL NOT NULL,
    created_at INTEGER NOT NULL,
    last_accessed_at INTEGER,
    access_count INTEGER NOT NULL,
    domain TEXT,
    pinned INTEGER NOT NULL,
    expires_at INTEGER,
    fact_key TEXT,
    parts INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    PRIMARY KEY (group_id, number)
) WITHOUT ROWID;
CREATE UNIQUE INDEX ids ON drawers (id);
CREATE INDEX facts ON drawers (group_id, fact_key, created_at) WHERE fact_key IS NOT NULL;
CREATE TABLE texts (
    number INTEGER PRIMARY KEY,
    content TEXT,
    metadata TEXT,
    checksum INTEGER NOT NULL
);
CREATE TABLE vectors (
    number INTEGER PRIMARY KEY,
    vector BLOB NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE TABLE changes (
    version INTEGER PRIMARY KEY,
    previous INTEGER NOT NULL,
    group_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    parts INTEGER NOT NULL,
    checksum INTEGER NOT NULL
);";

table!(CONFIG, config, 1, "decay", "?");
table!(
    STATE,
    state,
    8,
    "config_version, last_number, id_kind, group_kind, dimensions, drawers, texts, vectors",
    "?, ?, ?, ?, ?, ?, ?, ?"
);
table!(GROUPS, groups, 4, "id, name, drawers, version", "?, ?, ?, ?");
table!(
    DRAWERS,
    drawers,
    12,
    "group_id, number, id, importance, created_at, last_accessed_at, access_count, domain, pinned, \
    expires_at, fact_key, parts",
    "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?"
);
table!(TEXTS, texts, 3, "number, content, metadata", "?, ?, ?");
table!(VECTORS, vectors, 2, "number, vector", "?, ?");

/// The group of the drawers that have none.
pub const UNGROUPED: i64 = 0;

/// The bits of `parts`: a drawer has a row in `texts`, or in `vectors`. In a change, that row changed.
pub const TEXT_PART: u8 = 1;
pub const VECTOR_PART: u8 = 2;

pub fn read_config(connection: &Connection) -> Result<DecaySettings> {
    CONFIG.only(connection, config!(""), [], |[decay]| {
        Ok(DecaySettings::from_json(text(decay)?.unwrap_or_default())?)
    })
}

pub fn index_config(connection: &Connection) -> Result<dwindle_core::Config> {
    dwindle_core::Config::of(read_config(connection)?).map_err(Error::as_damage)
}

#[derive(Clone, Default, PartialEq)]
pub struct State {
    /// The version of the change that set the config.
    pub config_version: i64,
    /// That of the drawer which was added last. None is used twice.
    pub last_number: i64,
    /// Each is an empty list of its kind.
    pub ids: Keys,
    pub groups: Keys,
    /// 0 while there are no vectors.
    pub dimensions: usize,
    /// The rows of each table.
    pub drawers: i64,
    pub texts: i64,
    pub vectors: i64,
}

impl State {
    pub fn read(connection: &Connection) -> Result<Self> {
        STATE.only(connection, state!(""), [], |values| {
            let [config_version, last_number, ids, groups, dimensions, drawers, texts, vectors] =
                values;
            Ok(Self {
                config_version: integer(config_version)?,
                last_number: integer(last_number)?,
                ids: kind_of(ids),
                groups: kind_of(groups),
                dimensions: integer(dimensions)?,
                drawers: integer(drawers)?,
                texts: integer(texts)?,
                vectors: integer(vectors)?,
            })
        })
    }

    pub fn write(&self, connection: &Connection) -> Result<()> {
        let kind = |keys: &Keys| match keys {
            Keys::Unset => Value::Null,
            Keys::Ints(_) => Value::Text(b"integer"),
            _ => Value::Text(b"text"),
        };
        let values = [
            of_integer(self.config_version),
            of_integer(self.last_number),
            kind(&self.ids),
            kind(&self.groups),
            of_integer(self.dimensions as i64),
            of_integer(self.drawers),
            of_integer(self.texts),
            of_integer(self.vectors),
        ];
        let replace = "REPLACE INTO state (rowid, config_version, last_number, id_kind, group_kind, \
            dimensions, drawers, texts, vectors, checksum) VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        STATE.update(connection, replace, &values)
    }
}

fn kind_of(value: Value) -> Keys {
    match value {
        Value::Null => Keys::Unset,
        Value::Text(b"integer") => Keys::Ints(Vec::new()),
        _ => Keys::Uuids(Vec::new()),
    }
}

/// Only a group that has drawers has a row.
#[derive(Clone)]
pub struct Group {
    pub id: i64,
    pub name: Option<Name<'static>>,
    pub drawers: i64,
    /// That of its latest change.
    pub version: i64,
}

impl Group {
    pub fn read([id, name, drawers, version]: [Value; 4]) -> Result<Self> {
        let name = Name::read(name)?.map(Name::into_owned);
        Ok(Self { id: integer(id)?, name, drawers: integer(drawers)?, version: integer(version)? })
    }

    pub fn values(&self) -> [Value<'_>; 4] {
        let name = self.name.as_ref().map_or(Value::Null, Name::value);
        [of_integer(self.id), name, of_integer(self.drawers), of_integer(self.version)]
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

    /// Those of these names that there are, each once.
    pub fn all_named(connection: &Connection, state: &State, names: &Keys) -> Result<Vec<Self>> {
        state.groups.check_kind("group", names, None)?;
        let found =
            names.iter().filter_map(|name| Self::named(connection, &Name::of(name)).transpose());
        let mut groups = found.collect::<Result<Vec<_>>>()?;
        groups.sort_unstable_by_key(|group| group.id);
        groups.dedup_by_key(|group| group.id);
        Ok(groups)
    }

    /// In order of id, with that of the drawers that have none.
    pub fn all(connection: &Connection, state: &State) -> Result<Vec<Self>> {
        let (mut groups, mut order) = (Vec::new(), Rising::default());
        GROUPS.each(connection, groups!("ORDER BY id"), [], |values| {
            order.check(values[0])?;
            Ok(dwindle_core::memory::push(&mut groups, Self::read(values)?)?)
        })?;
        GROUPS
            .check_count(groups.iter().map(|group| group.drawers as usize).sum(), state.drawers)?;
        Ok(groups)
    }

    pub fn with_id(connection: &Connection, id: i64) -> Result<Option<Self>> {
        GROUPS.one(connection, groups!("WHERE id = ?"), [id], Self::read)
    }

    /// That of a drawer which is there.
    pub fn of(connection: &Connection, drawer: &Drawer) -> Result<Self> {
        GROUPS.only(connection, groups!("WHERE id = ?"), [drawer.group_id], Self::read)
    }

    /// The highest id of any, which is above [`UNGROUPED`] if the store has groups.
    pub fn last_id(connection: &Connection) -> Result<i64> {
        Ok(crate::rows::number(connection, "SELECT max(id) FROM groups", [])?.unwrap_or(UNGROUPED))
    }
}

/// A row of `drawers`.
#[derive(Clone)]
pub struct Drawer<'a> {
    pub group_id: i64,
    /// Its place in the order of first insertion.
    pub number: i64,
    pub id: Name<'a>,
    /// Its codes mean nothing.
    pub scoring: Row,
    pub domain: Option<Cow<'a, str>>,
    pub fact_key: Option<Cow<'a, str>>,
    pub parts: u8,
}

impl<'a> Drawer<'a> {
    #[inline]
    fn read(values: [Value<'a>; 12]) -> Result<Self> {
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
            parts,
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
            parts: integer(parts)?,
        })
    }

    #[inline]
    pub fn values(&self) -> [Value<'_>; 12] {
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
            of_integer(self.parts),
        ]
    }

    pub fn into_owned(self) -> Drawer<'static> {
        let owned = |text: Option<Cow<str>>| text.map(|text| text.into_owned().into());
        let Self { group_id, number, id, scoring, domain, fact_key, parts } = self;
        let (id, domain, fact_key) = (id.into_owned(), owned(domain), owned(fact_key));
        Drawer { group_id, number, id, scoring, domain, fact_key, parts }
    }

    pub fn with_id(connection: &Connection, id: Key) -> Result<Option<Drawer<'static>>> {
        let id = Name::of(id);
        let read = |values: [Value; 12]| Ok(Drawer::read(values)?.into_owned());
        let found = DRAWERS.one(connection, drawers!("WHERE id = ?"), [id.value()], read)?;
        let found = found.filter(|drawer| drawer.id == id);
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
        let select = drawers!("WHERE group_id = ? AND number = ?");
        DRAWERS.one(connection, select, [group_id, number], |values| {
            Ok(Drawer::read(values)?.into_owned())
        })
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

/// Gives `read` the content and the metadata of a drawer that has a row in `texts`.
pub fn read_texts<T>(
    connection: &Connection,
    number: i64,
    mut read: impl FnMut(Option<&str>, Option<&str>) -> Result<T>,
) -> Result<T> {
    TEXTS.only(connection, texts!("WHERE number = ?"), [number], |[_, content, metadata]| {
        read(text(content)?, text(metadata)?)
    })
}

/// Appends the vector of a drawer that has one.
pub fn read_vector(
    connection: &Connection,
    number: i64,
    dimensions: usize,
    out: &mut Vec<f32>,
) -> Result<()> {
    VECTORS.only(connection, vectors!("WHERE number = ?"), [number], |[_, vector]| match vector {
        Value::Blob(bytes) if bytes.len() == 4 * dimensions => {
            out.try_reserve(dimensions)?;
            out.extend(bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
            Ok(())
        }
        _ => Err(Error::damaged("a vector is of the wrong length")),
    })
}
