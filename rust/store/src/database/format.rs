//! What makes a file one kind of store.

use std::path::Path;

use rusqlite::Connection;

use crate::error::{Error, Result};
use crate::stop::Stop;

pub struct Format {
    /// As in "is not a drawer store".
    pub title: &'static str,
    pub class_name: &'static str,
    pub application_id: [u8; 4],
    pub version: i64,
    /// Makes the tables, with no rows.
    pub tables: &'static str,
    /// Replaces the tables of the given earlier version by today's, within a write.
    pub migrate: fn(&Connection, i64, &Stop) -> Result<()>,
    /// Replaces the rows of the second connection's store by those of the first, a file of the given
    /// version.
    pub copy: fn(&Connection, i64, &Connection, &Stop) -> Result<()>,
    /// A number that changes whenever the store's rows or its config do.
    pub fingerprint: fn(&Connection, &Stop) -> Result<i64>,
}

impl Format {
    pub(super) fn not_this_kind(&self, path: &Path) -> Error {
        Error::Format(format!("{} is not {}; give another path", path.display(), self.title))
    }

    /// The version of a file that is of this kind.
    pub(super) fn recognise(&self, connection: &Connection, path: &Path) -> Result<i64> {
        let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
        if pragma("application_id")? != i64::from(i32::from_be_bytes(self.application_id)) {
            return Err(self.not_this_kind(path));
        }
        match pragma("user_version")? {
            version if (1..=self.version).contains(&version) => Ok(version),
            version => Err(Error::of_version(path, version, self.version)),
        }
    }

    /// Writes the kind and the version into the file's header.
    pub(super) fn stamp(&self, connection: &Connection) -> Result<()> {
        connection.pragma_update(
            None,
            "application_id",
            i32::from_be_bytes(self.application_id),
        )?;
        Ok(connection.pragma_update(None, "user_version", self.version)?)
    }
}
