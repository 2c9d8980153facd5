//! A drawer's *parts*: its content, its metadata and its vector, which lie apart from its own row.
//!
//! They are keyed by the drawer's *place*. A group's places are consecutive, so reading all of a group's
//! vectors or texts is one scan.
//!
//! A vector is cut into pieces that fill a page of the file five at a time. Whole vectors of the usual
//! lengths would leave from a quarter to a half of each page empty.

use dwindle_core::memory;
use rusqlite::Connection;

use crate::error::{Error, Result};
use crate::rows::{Inserter, Value, blob, execute, integer, of_integer, of_text, table, text};

table!(TEXTS, texts, 4, "place, number, content, metadata");
table!(VECTOR_PIECES, vector_pieces, 2, "key, piece");

/// The bits that say which parts a drawer has or, in the log of changes, which parts changed.
pub const CONTENT: u8 = 1;
pub const VECTOR: u8 = 2;
pub const METADATA: u8 = 4;
/// A drawer has a row in `texts` if it has either of these.
pub const TEXT: u8 = CONTENT | METADATA;

const FLOATS_PER_PIECE: usize = 192;
/// A piece's key is its drawer's place times this, plus its own number.
const KEYS_PER_PLACE: i64 = 128;
/// One scan covers places that are at most this far apart, and passes over what lies between them.
const WIDEST_GAP: i64 = 4;

/// Where a drawer's parts are, and which it has.
#[derive(Clone, Copy, Default)]
pub struct Location {
    pub place: i64,
    pub parts: u8,
}

#[derive(Clone, Copy, Default)]
pub struct Parts<'a> {
    pub content: Option<&'a str>,
    /// As JSON.
    pub metadata: Option<&'a str>,
    pub vector: Option<&'a [f32]>,
}

/// A copy of a stored drawer's parts.
#[derive(Default)]
pub struct StoredParts {
    pub content: Option<String>,
    pub metadata: Option<String>,
    pub vector: Vec<f32>,
}

impl Parts<'_> {
    #[inline]
    pub fn bits(&self) -> u8 {
        bits([self.content.is_some(), self.vector.is_some(), self.metadata.is_some()])
    }

    /// The bits of the parts in which the two differ. A vector's 0.0 differs from its -0.0.
    pub fn differences(&self, other: &Self) -> u8 {
        let [ours, theirs] =
            [self, other].map(|parts| parts.vector.map(bytemuck::cast_slice::<f32, u8>));
        bits([self.content != other.content, ours != theirs, self.metadata != other.metadata])
    }

    /// Its row of `texts`.
    #[inline]
    pub fn text_values(&self, place: i64, number: i64) -> [Value<'_>; 4] {
        [of_integer(place), of_integer(number), of_text(self.content), of_text(self.metadata)]
    }
}

#[inline]
fn bits([content, vector, metadata]: [bool; 3]) -> u8 {
    (u8::from(content) * CONTENT) | (u8::from(vector) * VECTOR) | (u8::from(metadata) * METADATA)
}

impl StoredParts {
    pub fn read(connection: &Connection, location: Location, dimensions: usize) -> Result<Self> {
        let mut stored = Self::default();
        if location.parts & TEXT != 0 {
            each_text(connection, &[(location.place, ())], |(), content, metadata| {
                stored.content = content.map(memory::copy_text).transpose()?;
                stored.metadata = metadata.map(memory::copy_text).transpose()?;
                Ok(())
            })?;
        }
        read_vector(connection, location, dimensions, &mut stored.vector)?;
        Ok(stored)
    }

    pub fn borrowed(&self) -> Parts<'_> {
        let vector = Some(&self.vector[..]).filter(|vector| !vector.is_empty());
        Parts { content: self.content.as_deref(), metadata: self.metadata.as_deref(), vector }
    }
}

pub fn pieces_of(dimensions: usize) -> usize {
    dimensions.div_ceil(FLOATS_PER_PIECE)
}

pub fn push_vector(pieces: &mut Inserter<2>, place: i64, vector: &[f32]) -> Result<()> {
    for (key, piece) in (place * KEYS_PER_PLACE..).zip(vector.chunks(FLOATS_PER_PIECE)) {
        pieces.push(&[of_integer(key), Value::Blob(bytemuck::cast_slice(piece))])?;
    }
    Ok(())
}

pub fn delete_text(connection: &Connection, place: i64) -> Result<()> {
    execute(connection, "DELETE FROM texts WHERE place = ?", [place]).map(drop)
}

pub fn delete_vector(connection: &Connection, place: i64) -> Result<()> {
    let keys = [place * KEYS_PER_PLACE, (place + 1) * KEYS_PER_PLACE];
    execute(connection, "DELETE FROM vector_pieces WHERE key >= ? AND key < ?", keys).map(drop)
}

pub fn append_floats(bytes: &[u8], out: &mut Vec<f32>) -> Result<()> {
    out.try_reserve(bytes.len() / 4)?;
    out.extend(bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
    Ok(())
}

/// Replaces `out` by a drawer's vector, or empties it if the drawer has none.
pub fn read_vector(
    connection: &Connection,
    location: Location,
    dimensions: usize,
    out: &mut Vec<f32>,
) -> Result<()> {
    out.clear();
    if location.parts & VECTOR == 0 {
        return Ok(());
    }
    each_vector(connection, &[(location.place, ())], dimensions, |(), vector| {
        out.try_reserve(vector.len())?;
        out.extend_from_slice(vector);
        Ok(())
    })
}

/// Cuts sorted places into the runs that one scan each should read.
fn runs<T>(wanted: &[(i64, T)]) -> impl Iterator<Item = &[(i64, T)]> {
    wanted.chunk_by(|(place, _), (next, _)| next - place <= WIDEST_GAP)
}

/// Gives `read` the content and the metadata at each place, with what the caller paired that place with.
/// The places are sorted, and each has a row in `texts`.
pub fn each_text<T: Copy>(
    connection: &Connection,
    wanted: &[(i64, T)],
    mut read: impl FnMut(T, Option<&str>, Option<&str>) -> Result<()>,
) -> Result<()> {
    for mut run in runs(wanted) {
        let places = [run[0].0, run[run.len() - 1].0];
        TEXTS.each(
            connection,
            texts!("WHERE place BETWEEN ? AND ?"),
            places,
            |[place, _, content, metadata]| match run {
                [(next, label), rest @ ..] if place == Value::Integer(*next) => {
                    run = rest;
                    read(*label, text(content)?, text(metadata)?)
                }
                _ => Ok(()),
            },
        )?;
        TEXTS.check_count(run.len(), 0)?;
    }
    Ok(())
}

/// Gives `read` the vector at each place, with what the caller paired that place with. The places are
/// sorted, and each has a vector.
pub fn each_vector<T: Copy>(
    connection: &Connection,
    wanted: &[(i64, T)],
    dimensions: usize,
    mut read: impl FnMut(T, &[f32]) -> Result<()>,
) -> Result<()> {
    let pieces = pieces_of(dimensions) as i64;
    let mut vector = memory::with_capacity(if wanted.is_empty() { 0 } else { dimensions })?;
    for mut run in runs(wanted) {
        let keys = [run[0].0 * KEYS_PER_PLACE, run[run.len() - 1].0 * KEYS_PER_PLACE + pieces - 1];
        let mut next_piece = 0;
        VECTOR_PIECES.each(
            connection,
            vector_pieces!("WHERE key BETWEEN ? AND ?"),
            keys,
            |[key, piece]| {
                let [(place, label), rest @ ..] = run else { return Ok(()) };
                if integer::<i64>(key)? != place * KEYS_PER_PLACE + next_piece {
                    return Ok(());
                }
                append_floats(blob(piece)?, &mut vector)?;
                next_piece += 1;
                if next_piece == pieces {
                    if vector.len() != dimensions {
                        return Err(Error::damaged("a vector is of the wrong length"));
                    }
                    read(*label, &vector)?;
                    vector.clear();
                    next_piece = 0;
                    run = rest;
                }
                Ok(())
            },
        )?;
        VECTOR_PIECES.check_count(run.len(), 0)?;
    }
    Ok(())
}
