//! The drawer store as a kind of file: how one is copied, and how an old one is migrated.

use rusqlite::Connection;

use super::cursor::derive_key;
use super::file::changes::Change;
use super::file::drawer::DRAWERS;
use super::file::group::Group;
use super::file::parts::{TEXTS, VECTOR_PIECES, pieces_of};
use super::file::schema::CREATE;
use super::file::state::{MODEL, State, random_number, read_settings};
use super::file::vector_sums::VECTOR_SUMS;
use super::old_formats::{version_1, version_2};
use super::writer::Writer;
use crate::database::Format;
use crate::error::Result;
use crate::stop::Stop;

pub static FORMAT: Format = Format {
    title: "a drawer store",
    class_name: "DrawerStore",
    application_id: *b"dwdr",
    version: 3,
    tables: CREATE,
    migrate,
    copy,
    // Every write adds to the log of changes.
    fingerprint: |connection, _| Change::latest_version(connection),
};

/// A process of an earlier release that still has the file open fails at its next statement.
fn migrate(connection: &Connection, version: i64, stop: &Stop) -> Result<()> {
    if version == 1 {
        connection.execute_batch(CREATE)?;
        version_1::copy(connection, connection, stop)?;
        connection.execute_batch("DROP TABLE log")?;
        return derive_key(connection);
    }
    connection.execute_batch("DROP INDEX ids; DROP INDEX facts; DROP TABLE changes")?;
    for table in version_2::TABLES {
        connection.execute_batch(&format!("ALTER TABLE {table} RENAME TO old_{table}"))?;
    }
    connection.execute_batch(CREATE)?;
    version_2::copy(connection, "old_", connection, stop)?;
    for table in version_2::TABLES {
        connection.execute_batch(&format!("DROP TABLE old_{table}"))?;
    }
    derive_key(connection)
}

fn copy(source: &Connection, version: i64, target: &Connection, stop: &Stop) -> Result<()> {
    match version {
        1 => return version_1::copy(source, target, stop).and_then(|()| derive_key(target)),
        2 => return version_2::copy(source, "", target, stop).and_then(|()| derive_key(target)),
        _ => {}
    }
    let state = State::read(source)?;
    let mut writer = Writer::of_empty(target, &read_settings(source)?, stop)?;
    DRAWERS.check_count(DRAWERS.copy(source, target, stop)?, state.drawers)?;
    TEXTS.check_count(TEXTS.copy(source, target, stop)?, state.texts)?;
    let pieces = state.vectors * pieces_of(state.dimensions) as i64;
    VECTOR_PIECES.check_count(VECTOR_PIECES.copy(source, target, stop)?, pieces)?;
    VECTOR_SUMS.copy(source, target, stop)?;
    MODEL.copy(source, target, stop)?;
    // The groups get a version of this store's, so that no process takes them for those that it has cached.
    Group::each(source, &state, |group| {
        writer.open_group(group, false).and_then(|_| writer.write_groups())
    })?;
    writer.state = State { vector_generation: random_number(), ..state };
    writer.finish()
}
