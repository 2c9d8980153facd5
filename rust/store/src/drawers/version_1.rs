//! Reads a drawer store of format 1: one table, `log`, of a snapshot and the changes since.

use dwindle_core::{Batch, Change, Config, DecaySettings, Error as CoreError, IfUnknown, replay};
use rusqlite::Connection;

use super::restore;
use super::whole::Whole;
use crate::error::{Error, Result};
use crate::rows::{Value, integer};
use crate::stop::Stop;

const CONFIG: i64 = 1;
const SNAPSHOT_CONFIG: i64 = 2;
const SNAPSHOT_DRAWERS: i64 = 3;

/// Fills `target` with the drawers that the log of `source` leaves.
pub fn fill(source: &Connection, target: &Connection, stop: &Stop) -> Result<()> {
    let mut changes = read_log(source, stop)?.into_iter();
    let Some(Change::Configure(config)) = changes.next() else {
        return Err(Error::damaged("it has no snapshot"));
    };
    let (config, scoring) = replay(config, changes).map_err(|error| match error {
        CoreError::OutOfMemory => error.into(),
        error => Error::damaged(error),
    })?;
    restore::fill(target, &config.rules.settings, &Whole { scoring, ..Whole::default() }, stop)
}

fn read_log(source: &Connection, stop: &Stop) -> Result<Vec<Change>> {
    let mut statement = source.prepare(
        "SELECT version, kind, continued, checksum, data FROM log
        WHERE version >= (SELECT max(version) FROM log WHERE kind = ?) ORDER BY version",
    )?;
    let mut rows = statement.query([SNAPSHOT_CONFIG])?;
    let (mut changes, mut entry, mut last_version, mut has_drawers) =
        (Vec::new(), Vec::new(), None, false);
    while let Some(row) = rows.next()? {
        stop.check()?;
        let number = |place| integer::<i64>(row.get_ref(place)?);
        let (version, kind, continued) = (number(0)?, number(1)?, number(2)?);
        let Value::Blob(data) = row.get_ref(4)? else {
            return Err(Error::damaged("an entry is empty"));
        };
        let seed =
            version.wrapping_mul(8).wrapping_add(kind.wrapping_mul(2)).wrapping_add(continued);
        let mut checksum = crc32fast::Hasher::new_with_initial(seed as u32);
        checksum.update(data);
        if i64::from(checksum.finalize()) != number(3)? {
            return Err(Error::damaged(format!("the checksum of entry {version} does not match")));
        }
        if last_version.replace(version).is_some_and(|last| last + 1 != version) {
            return Err(Error::damaged("part of its log is missing"));
        }
        entry.try_reserve(data.len())?;
        entry.extend_from_slice(data);
        if continued == 0 {
            has_drawers |= kind == SNAPSHOT_DRAWERS;
            changes.push(decode(kind, &std::mem::take(&mut entry))?);
        }
    }
    match entry.is_empty() && has_drawers {
        true => Ok(changes),
        false => Err(Error::damaged("part of its log is missing")),
    }
}

fn decode(kind: i64, bytes: &[u8]) -> Result<Change> {
    if kind == CONFIG || kind == SNAPSHOT_CONFIG {
        let settings = DecaySettings::from_json(str::from_utf8(bytes).map_err(Error::damaged)?)?;
        return Ok(Change::Configure(Config::of(settings).map_err(Error::as_damage)?));
    }
    let (letter, at, arrays) =
        split(bytes).ok_or_else(|| Error::damaged("an entry is cut short"))?;
    let batch = Batch::from_arrays(arrays)?;
    Ok(match letter {
        b'a' => Change::Add { batch, replace: false },
        b'r' => Change::Add { batch, replace: true },
        b'u' => Change::Update { batch, within: None },
        b'd' => Change::Remove { ids: batch.ids, within: None },
        b'h' => Change::Access { ids: batch.ids, within: None, at, unknown: IfUnknown::Skip },
        _ => return Err(Error::damaged("an entry is of an unknown kind")),
    })
}

type Arrays<'a> = Vec<(&'a str, &'a [u8])>;

/// A change's letter, its time and its named arrays.
fn split(bytes: &[u8]) -> Option<(u8, i64, Arrays<'_>)> {
    const MOST_ARRAYS: usize = 32;
    let (&letter, rest) = bytes.split_first()?;
    let (at, mut rest) = rest.split_first_chunk()?;
    let mut arrays = Vec::new();
    while let Some(&name_length) = rest.split_off_first() {
        let name = str::from_utf8(rest.split_off(..usize::from(name_length))?).ok()?;
        let size = u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?);
        arrays.push((name, rest.split_off(..usize::try_from(size).ok()?)?));
        if arrays.len() > MOST_ARRAYS {
            return None;
        }
    }
    Some((letter, i64::from_le_bytes(*at), arrays))
}
