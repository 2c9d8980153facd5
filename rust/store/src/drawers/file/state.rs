//! The rows that a store has one of: its config, its state, and the record of its model.

use dwindle_core::{Config, DecaySettings, Keys};
use rusqlite::Connection;

use super::parts::append_floats;
use crate::error::{Error, Result};
use crate::rows::{Value, blob, integer, of_integer, table, text};

table!(CONFIG, config, 1, "decay");
table!(MODEL, model, 1, "vector");
table!(
    STATE,
    state,
    11,
    "config_version, last_number, last_extent, id_kind, group_kind, dimensions, drawers, texts, \
    vectors, vector_generation, cursor_key"
);

pub fn read_settings(connection: &Connection) -> Result<DecaySettings> {
    CONFIG.only(connection, config!(""), [], |[decay]| {
        Ok(DecaySettings::from_json(text(decay)?.unwrap_or_default())?)
    })
}

pub fn read_config(connection: &Connection) -> Result<Config> {
    Config::of(read_settings(connection)?).map_err(Error::as_damage)
}

/// The vector that the store's model gives for a fixed sentence, if a write has embedded.
pub fn read_model(connection: &Connection) -> Result<Option<Vec<f32>>> {
    MODEL.one(connection, model!(""), [], |[bytes]| {
        let mut vector = Vec::new();
        append_floats(blob(bytes)?, &mut vector).map(|()| vector)
    })
}

/// A number that no other process is likely to draw.
pub fn random_number() -> i64 {
    // Children of one `fork` start with the same generator, so the process id is mixed in.
    fastrand::i64(..) ^ i64::from(std::process::id())
}

#[derive(Clone, Default, PartialEq)]
pub struct State {
    /// The version of the change that set the config.
    pub config_version: i64,
    /// The highest number that a drawer has been given. None is used twice.
    pub last_number: i64,
    /// The last extent of places that a group has been given.
    pub last_extent: i64,
    /// The kinds of ids and of groups, each as an empty list of that kind.
    pub ids: Keys,
    pub groups: Keys,
    /// 0 while there are no vectors.
    pub dimensions: usize,
    /// How many drawers there are, how many have a row in `texts`, and how many have a vector.
    pub drawers: i64,
    pub texts: i64,
    pub vectors: i64,
    /// It changes whenever the vectors may be another model's: with the first, and at a `restore`.
    pub vector_generation: i64,
    /// A random number, with which cursors hide how many drawers other tenants have added.
    pub cursor_key: i64,
}

impl State {
    pub fn read(connection: &Connection) -> Result<Self> {
        STATE.only(connection, state!(""), [], |values| {
            let [
                config_version,
                last_number,
                last_extent,
                ids,
                groups,
                dimensions,
                drawers,
                texts,
                vectors,
                vector_generation,
                cursor_key,
            ] = values;
            Ok(Self {
                config_version: integer(config_version)?,
                last_number: integer(last_number)?,
                last_extent: integer(last_extent)?,
                ids: kind_of(ids),
                groups: kind_of(groups),
                dimensions: integer(dimensions)?,
                drawers: integer(drawers)?,
                texts: integer(texts)?,
                vectors: integer(vectors)?,
                vector_generation: integer(vector_generation)?,
                cursor_key: integer(cursor_key)?,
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
            of_integer(self.last_extent),
            kind(&self.ids),
            kind(&self.groups),
            of_integer(self.dimensions as i64),
            of_integer(self.drawers),
            of_integer(self.texts),
            of_integer(self.vectors),
            of_integer(self.vector_generation),
            of_integer(self.cursor_key),
        ];
        let replace = "REPLACE INTO state (rowid, config_version, last_number, last_extent, id_kind, \
            group_kind, dimensions, drawers, texts, vectors, vector_generation, cursor_key, checksum) \
            VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        STATE.update(connection, replace, &values)
    }

    /// Refuses a vector that is not as long as the store's.
    pub fn check_dimensions(&self, length: usize, row: Option<usize>) -> Result<()> {
        let dimensions = self.dimensions;
        if dimensions == 0 || length == dimensions {
            return Ok(());
        }
        let advice = "embed it with the same model, or first clear theirs with update";
        let problem =
            format!("has {length} numbers, but the store's vectors have {dimensions}; {advice}");
        Err(dwindle_core::Error::input("vector", row, problem).into())
    }
}

pub fn kind_of(value: Value) -> Keys {
    match value {
        Value::Null => Keys::Unset,
        Value::Text(b"integer") => Keys::Ints(Vec::new()),
        _ => Keys::Uuids(Vec::new()),
    }
}
