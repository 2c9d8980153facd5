//! One entry of a format 1 log. It may be far larger than its rows, and is read a stretch at a time.

use std::ops::Range;

use dwindle_core::{Batch, index_file, memory};
use rusqlite::Connection;

use crate::error::{Error, Result};
use crate::rows::blob;

const MOST_ARRAYS: usize = 32;

fn cut_short() -> Error {
    Error::damaged("an entry is cut short")
}

pub struct Entry<'a> {
    connection: &'a Connection,
    /// The version of each of its rows, and which of its bytes that row has.
    rows: Vec<(i64, Range<usize>)>,
}

/// The name of an array in an entry, and where its bytes are.
pub type Array = (String, Range<usize>);

impl<'a> Entry<'a> {
    pub fn new(connection: &'a Connection) -> Self {
        Self { connection, rows: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.rows.last().map_or(0, |(_, bytes)| bytes.end)
    }

    pub fn push_row(&mut self, version: i64, bytes: usize) -> Result<()> {
        let start = self.len();
        Ok(memory::push(&mut self.rows, (version, start..start + bytes))?)
    }

    pub fn read(&self, wanted: Range<usize>) -> Result<Vec<u8>> {
        if wanted.end > self.len() || wanted.start > wanted.end {
            return Err(cut_short());
        }
        let mut bytes = memory::with_capacity(wanted.len())?;
        let mut select =
            self.connection.prepare_cached("SELECT data FROM log WHERE version = ?")?;
        for (version, held) in
            self.rows.iter().filter(|(_, held)| held.start < wanted.end && wanted.start < held.end)
        {
            let mut found = select.query([version])?;
            let data = blob(found.next()?.ok_or_else(cut_short)?.get_ref(0)?)?;
            let part =
                wanted.start.saturating_sub(held.start)..wanted.end.min(held.end) - held.start;
            bytes.extend_from_slice(data.get(part).ok_or_else(cut_short)?);
        }
        Ok(bytes)
    }

    pub fn number_at(&self, start: usize) -> Result<u64> {
        Ok(bytemuck::pod_read_unaligned(&self.read(start..start + 8)?))
    }

    /// The named arrays that fill it from `start` on.
    pub fn arrays(&self, mut start: usize) -> Result<Vec<Array>> {
        let mut arrays = Vec::new();
        while start < self.len() {
            let name_end = start + 1 + usize::from(self.read(start..start + 1)?[0]);
            let name =
                String::from_utf8(self.read(start + 1..name_end)?).map_err(Error::damaged)?;
            start = (name_end + 8).saturating_add(self.number_at(name_end)? as usize);
            if start > self.len() || arrays.len() == MOST_ARRAYS {
                return Err(cut_short());
            }
            arrays.push((name, name_end + 8..start));
        }
        Ok(arrays)
    }

    /// Some of the drawers in its `arrays`, with every name of a group or a domain.
    pub fn batch(&self, arrays: &[Array], rows: Range<usize>) -> Result<Batch> {
        let of_rows = |(name, bytes): &Array| {
            let size = index_file::element_size(name);
            // The last batch takes all that is left, so that an array which is too long is noticed.
            let end = if rows.end == count_rows(arrays) {
                bytes.end
            } else {
                bytes.start + size * rows.end
            };
            bytes.start + size * rows.start..end.min(bytes.end)
        };
        // Text ids are cut out of their array by their ends, which then count from the cut.
        let mut text = 0..0;
        let mut ends = Vec::new();
        if let Some(array) = arrays.iter().find(|(name, _)| name == "id.ends") {
            let bytes = of_rows(array);
            let first = if rows.start == 0 { 0 } else { self.number_at(bytes.start - 8)? };
            ends = self.read(bytes)?;
            text = first..first;
            for end in ends.as_chunks_mut().0 {
                text.end = u64::from_le_bytes(*end);
                *end = text.end.wrapping_sub(first).to_le_bytes();
            }
        }
        let mut read = Vec::new();
        for array @ (name, bytes) in arrays {
            let within = |offset: u64| bytes.start.saturating_add(offset as usize).min(bytes.end);
            read.push(match name.as_str() {
                "id.ends" => std::mem::take(&mut ends),
                "id.text" => self.read(within(text.start)..within(text.end))?,
                _ if name.starts_with("groups") || name.starts_with("domains") => {
                    self.read(bytes.clone())?
                }
                _ => self.read(of_rows(array))?,
            });
        }
        Ok(Batch::from_arrays(
            arrays
                .iter()
                .zip(&read)
                .map(|((name, _), bytes)| (name.as_str(), &bytes[..]))
                .collect(),
        )?)
    }
}

/// How many drawers some arrays hold.
pub fn count_rows(arrays: &[Array]) -> usize {
    arrays
        .iter()
        .find(|(name, _)| name == "id" || name == "id.ends")
        .map_or(0, |(_, bytes)| bytes.len() / 8)
}
