//! One entry of a format 1 log. It may be far larger than its rows, and is read a stretch at a time.

use std::ops::Range;

use dwindle_core::{Batch, NO_LABEL, index_file, memory};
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
        self.gather(&[wanted])
    }

    /// Joins stretches that come in order. Each row is fetched once, as SQLite can only fetch it whole.
    fn gather(&self, mut wanted: &[Range<usize>]) -> Result<Vec<u8>> {
        let bounds = wanted.iter().flat_map(|stretch| [stretch.start, stretch.end]);
        if !bounds.chain([self.len()]).is_sorted() {
            return Err(cut_short());
        }
        let mut bytes = memory::with_capacity(wanted.iter().map(Range::len).sum())?;
        let mut select =
            self.connection.prepare_cached("SELECT data FROM log WHERE version = ?")?;
        for (version, held) in &self.rows {
            wanted = &wanted[wanted.partition_point(|stretch| stretch.end <= held.start)..];
            let here = &wanted[..wanted.partition_point(|stretch| stretch.start < held.end)];
            if here.is_empty() {
                continue;
            }
            let mut found = select.query([version])?;
            let data = blob(found.next()?.ok_or_else(cut_short)?.get_ref(0)?)?;
            for stretch in here {
                let start = stretch.start.saturating_sub(held.start);
                let end = stretch.end.min(held.end) - held.start;
                bytes.extend_from_slice(data.get(start..end).ok_or_else(cut_short)?);
            }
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

    /// Some of the drawers in its `arrays`, with only the names of their own groups and domains.
    pub fn batch(&self, arrays: &[Array], rows: Range<usize>) -> Result<Batch> {
        let count = count_rows(arrays);
        let ids = memory::collect(rows.clone())?;
        let mut groups = Vec::new();
        let mut domains = Vec::new();
        let mut read = Vec::new();

        let (keys, columns): (Vec<_>, Vec<_>) =
            arrays.iter().partition(|(name, _)| is_of_keys(name));
        for (name, bytes) in columns {
            let size = element_size(name);
            if bytes.len() != size * count {
                return Err(Error::damaged("an entry has columns of different lengths"));
            }
            let mut column = self.read(within(bytes, size * rows.start..size * rows.end)?)?;
            match name.as_str() {
                "group" => groups = renumber(&mut column)?,
                "domain" => domains = renumber(&mut column)?,
                _ => {}
            }
            read.push((name.as_str(), column));
        }
        for array @ (name, _) in keys {
            let places = match list_of(name) {
                "groups" => &groups,
                "domains" => &domains,
                _ => &ids,
            };
            read.push((name.as_str(), self.keys(arrays, array, places)?));
        }
        Ok(Batch::from_arrays(read.iter().map(|(name, bytes)| (*name, &bytes[..])).collect())?)
    }

    /// One of the arrays of a list of keys, as it would be if the list had only these sorted places.
    fn keys(&self, arrays: &[Array], (name, bytes): &Array, places: &[usize]) -> Result<Vec<u8>> {
        if !name.contains('.') {
            return self.numbers_at(bytes, places.iter().copied());
        }
        let ends_name = format!("{}.ends", list_of(name));
        let (_, ends) = arrays.iter().find(|(name, _)| *name == ends_name).ok_or_else(cut_short)?;
        let texts = self.spans(ends, places)?;
        if *name == ends_name {
            let mut new_ends = memory::with_capacity(8 * texts.len())?;
            let mut end = 0u64;
            for text in texts {
                end = end.wrapping_add(text.len() as u64);
                new_ends.extend(end.to_le_bytes());
            }
            return Ok(new_ends);
        }
        let mut stretches = texts;
        for stretch in &mut stretches {
            *stretch = within(bytes, stretch.clone())?;
        }
        self.gather(&stretches)
    }

    /// Where the texts at some sorted places lie. Each starts where the one before it ends.
    fn spans(&self, ends: &Range<usize>, places: &[usize]) -> Result<Vec<Range<usize>>> {
        let number = |bytes: &[u8; 8]| u64::from_le_bytes(*bytes) as usize;
        let starts =
            self.numbers_at(ends, places.iter().filter_map(|place| place.checked_sub(1)))?;
        let ends = self.numbers_at(ends, places.iter().copied())?;
        let first = (places.first() == Some(&0)).then_some(0);
        let starts = first.into_iter().chain(starts.as_chunks().0.iter().map(number));
        let mut spans = memory::with_capacity(places.len())?;
        spans.extend(starts.zip(ends.as_chunks().0).map(|(start, end)| start..number(end)));
        Ok(spans)
    }

    /// The bytes of some of an array's 64-bit numbers.
    fn numbers_at(
        &self,
        array: &Range<usize>,
        places: impl Iterator<Item = usize>,
    ) -> Result<Vec<u8>> {
        let mut stretches = Vec::new();
        for place in places {
            memory::push(&mut stretches, within(array, 8 * place..8 * place + 8)?)?;
        }
        self.gather(&stretches)
    }
}

/// Where in the entry a part of one of its arrays is.
fn within(array: &Range<usize>, part: Range<usize>) -> Result<Range<usize>> {
    if part.start > part.end || part.end > array.len() {
        return Err(cut_short());
    }
    Ok(array.start + part.start..array.start + part.end)
}

/// `groups` for `groups.text`, and so on.
fn list_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(list, _)| list)
}

/// Whether an array belongs to a list of keys, as opposed to having an element for each drawer.
fn is_of_keys(name: &str) -> bool {
    matches!(list_of(name), "groups" | "domains") || matches!(name, "id.text" | "id.ends")
}

fn element_size(name: &str) -> usize {
    if name == "id.uuid" { 16 } else { index_file::element_size(name) }
}

/// Returns the sorted codes that a column uses, and makes each of its codes a place in that list.
fn renumber(column: &mut [u8]) -> Result<Vec<usize>> {
    let codes = column.as_chunks_mut::<4>().0;
    let mut used = memory::collect(codes.iter().map(|&code| u32::from_le_bytes(code) as usize))?;
    used.retain(|&code| code != NO_LABEL as usize);
    used.sort_unstable();
    used.dedup();
    for code in codes {
        if let Ok(place) = used.binary_search(&(u32::from_le_bytes(*code) as usize)) {
            *code = (place as u32).to_le_bytes();
        }
    }
    Ok(used)
}

/// How many drawers some arrays hold.
pub fn count_rows(arrays: &[Array]) -> usize {
    arrays
        .iter()
        .find(|(name, _)| matches!(name.as_str(), "id" | "id.ends" | "id.uuid"))
        .map_or(0, |(name, bytes)| bytes.len() / element_size(name))
}
