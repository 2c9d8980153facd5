//! Reads a drawer store of format 1: one table, `log`, of a snapshot and the changes since.

use dwindle_core::{Batch, Config, DecaySettings, memory};
use rusqlite::Connection;

use super::log_entry::{Entry, count_rows};
use crate::drawers::file::drawer::Drawer;
use crate::drawers::file::parts::Parts;
use crate::drawers::writer::Writer;
use crate::error::{Error, Result};
use crate::rows::{blob, integer};
use crate::stop::Stop;

const CONFIG: i64 = 1;
const SNAPSHOT_CONFIG: i64 = 2;
const SNAPSHOT_DRAWERS: i64 = 3;
const ROWS_AT_ONCE: usize = 1 << 15;

fn part_is_missing() -> Error {
    Error::damaged("part of its log is missing")
}

/// Makes the drawers that the log of `source` leaves the only ones of `target`.
pub fn copy(source: &Connection, target: &Connection, stop: &Stop) -> Result<()> {
    let mut writer: Option<Writer> = None;
    let mut has_drawers = false;
    each_entry(source, stop, |kind, entry| {
        has_drawers |= kind == SNAPSHOT_DRAWERS;
        match (&mut writer, kind) {
            (None, SNAPSHOT_CONFIG) => {
                writer = Some(Writer::of_empty(target, &read_settings(entry)?, stop)?)
            }
            (None, _) => return Err(part_is_missing()),
            (Some(writer), CONFIG) => writer.set_config(&read_settings(entry)?)?,
            (Some(writer), _) => replay(entry, writer).map_err(Error::input_as_damage)?,
        }
        Ok(())
    })?;
    writer.filter(|_| has_drawers).ok_or_else(part_is_missing)?.finish()
}

/// Checks the rows from the last snapshot on, and gives `read` each entry with its kind.
fn each_entry(
    source: &Connection,
    stop: &Stop,
    mut read: impl FnMut(i64, &Entry) -> Result<()>,
) -> Result<()> {
    let mut statement = source.prepare(
        "SELECT version, kind, continued, checksum, data FROM log
        WHERE version >= (SELECT max(version) FROM log WHERE kind = ?) ORDER BY version",
    )?;
    let mut rows = statement.query([SNAPSHOT_CONFIG])?;
    let mut entry = Entry::new(source);
    let mut last_version = None;
    while let Some(row) = rows.next()? {
        stop.check()?;
        let number = |place| integer::<i64>(row.get_ref(place)?);
        let version = number(0)?;
        let kind = number(1)?;
        let continued = number(2)?;
        let data = blob(row.get_ref(4)?)?;
        let seed =
            version.wrapping_mul(8).wrapping_add(kind.wrapping_mul(2)).wrapping_add(continued);
        let mut checksum = crc32fast::Hasher::new_with_initial(seed as u32);
        checksum.update(data);
        if i64::from(checksum.finalize()) != number(3)? {
            return Err(Error::damaged(format!("the checksum of entry {version} does not match")));
        }
        if last_version.replace(version).is_some_and(|last| last + 1 != version) {
            return Err(part_is_missing());
        }
        entry.push_row(version, data.len())?;
        if continued == 0 {
            read(kind, &std::mem::replace(&mut entry, Entry::new(source)))?;
        }
    }
    if entry.len() == 0 { Ok(()) } else { Err(part_is_missing()) }
}

fn read_settings(entry: &Entry) -> Result<DecaySettings> {
    let json = String::from_utf8(entry.read(0..entry.len())?).map_err(Error::damaged)?;
    let settings = DecaySettings::from_json(&json)?;
    Config::of(settings.clone()).map_err(Error::as_damage)?;
    Ok(settings)
}

/// A change is a letter, a time, and named arrays. It was checked by the rules of its own release, which
/// let more through than today's do, so it goes straight to the writer.
fn replay(entry: &Entry, writer: &mut Writer) -> Result<()> {
    let letter = entry.read(0..1)?[0];
    let at = entry.number_at(1)?.cast_signed();
    let arrays = entry.arrays(9)?;
    let rows = count_rows(&arrays);
    // A change with no rows may still fix the kind of the ids.
    for start in (0..rows.max(1)).step_by(ROWS_AT_ONCE) {
        let batch = entry.batch(&arrays, start..rows.min(start + ROWS_AT_ONCE))?;
        match letter {
            b'a' | b'r' | b'u' => write(&batch, letter, writer)?,
            b'd' | b'h' => {
                for id in batch.ids.iter() {
                    writer.stop.check()?;
                    match Drawer::with_id(writer.connection, id)? {
                        Some(old) if letter == b'd' => {
                            writer.delete(old.group_id, old.number, old.location)?
                        }
                        Some(old) => writer.overwrite_row(
                            &Drawer { scoring: old.scoring.accessed(at), ..old },
                            0,
                        )?,
                        None => {}
                    }
                }
            }
            _ => return Err(Error::damaged("an entry is of an unknown kind")),
        }
        writer.write_groups()?;
    }
    Ok(())
}

/// Adds (`a`), adds or replaces (`r`), or updates (`u`) drawers.
fn write(batch: &Batch, letter: u8, writer: &mut Writer) -> Result<()> {
    let group_ids = writer.admit(batch)?;
    let mut new = memory::with_capacity(batch.ids.len())?;
    for (row, id) in batch.ids.iter().enumerate() {
        writer.stop.check()?;
        let group_id = group_ids.of_row(batch, row);
        let old = if letter == b'a' { None } else { Drawer::with_id(writer.connection, id)? };
        let changed = match &old {
            Some(old) if letter == b'r' => Drawer::of_batch(batch, row, group_id, old.number),
            Some(old) if batch.columns.group.is_none() => old.clone().updated_by(batch, row),
            Some(old) => Drawer { group_id, ..old.clone().updated_by(batch, row) },
            None if letter == b'u' || batch.columns.created_at.is_none() => {
                return Err(Error::damaged("an entry names an unknown drawer"));
            }
            None => {
                writer.state.last_number += 1;
                new.push((group_id, writer.state.last_number, row));
                continue;
            }
        };
        old.iter().try_for_each(|old| {
            writer.overwrite(old, Parts::default(), changed.clone(), Parts::default())
        })?;
    }
    new.sort_unstable();
    let drawer_at = |at: usize| {
        let (group_id, number, row) = new[at];
        Drawer::of_batch(batch, row, group_id, number)
    };
    writer.insert(new.len(), drawer_at, |_| Parts::default())
}
