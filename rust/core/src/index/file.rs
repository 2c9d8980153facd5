//! The bytes of a saved index. `docs/formats.md` describes them.

use std::io::{self, Write};

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Batch;
pub use super::arrays::element_size;
use crate::error::{Error, Result};
use crate::table::DecaySettings;

pub const MAGIC: &[u8; 8] = b"\x89dwindle";
pub const VERSION: u32 = 2;
/// The magic, the version, the size of the header and the size of the file.
pub const PREFIX_BYTES: usize = 24;
const CHECKSUM_BYTES: usize = 4;
const ALIGNMENT: usize = 8;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    decay: DecaySettings,
    arrays: IndexMap<String, usize>,
}

/// Drawers and their config, ready to be written.
pub struct Saved {
    header: String,
    batch: Batch,
}

impl Saved {
    pub fn new(settings: &DecaySettings, batch: Batch) -> Result<Self> {
        let batch = batch.for_saving()?;
        let length =
            |(name, bytes): (&str, &[u8])| (name.into(), (bytes.len() / element_size(name)).into());
        let lengths = Value::Object(batch.arrays().into_iter().map(length).collect());
        let mut header =
            as_python_writes(&json!({"decay": settings.to_value(), "arrays": lengths}));
        header += &" ".repeat(padding(header.len()));
        Ok(Self { header, batch })
    }

    pub fn size(&self) -> usize {
        let arrays = self.batch.arrays().into_iter().map(|(_, bytes)| padded(bytes.len()));
        PREFIX_BYTES + self.header.len() + arrays.sum::<usize>() + CHECKSUM_BYTES
    }

    pub fn write_to(&self, mut out: impl Write) -> io::Result<()> {
        let mut checksum = crc32fast::Hasher::new();
        let mut write = |bytes: &[u8]| {
            // A piece is still in the cache when it is written.
            bytes.chunks(1 << 20).try_for_each(|piece| {
                checksum.update(piece);
                out.write_all(piece)
            })
        };
        write(MAGIC)?;
        write(&VERSION.to_le_bytes())?;
        write(&(self.header.len() as u32).to_le_bytes())?;
        write(&(self.size() as u64).to_le_bytes())?;
        write(self.header.as_bytes())?;
        for (_, bytes) in self.batch.arrays() {
            write(bytes)?;
            write(&[0; ALIGNMENT][..padding(bytes.len())])?;
        }
        out.write_all(&checksum.finalize().to_le_bytes())
    }
}

/// What the first bytes of a file say.
pub struct Prefix {
    pub version: u32,
    header_size: usize,
    pub size: u64,
}

impl Prefix {
    /// `None` if they are not those of a saved index.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let (version, rest) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
        let (header_size, rest) = rest.split_first_chunk()?;
        Some(Self {
            version: u32::from_le_bytes(*version),
            header_size: u32::from_le_bytes(*header_size) as usize,
            size: u64::from_le_bytes(*rest.first_chunk()?),
        })
    }

    pub fn is_of_known_version(&self) -> bool {
        (1..=VERSION).contains(&self.version)
    }

    pub fn check_size(&self, size: u64) -> Result<()> {
        match self.size == size && size >= (PREFIX_BYTES + CHECKSUM_BYTES) as u64 {
            true => Ok(()),
            false => Err(Error::damaged("it is not the size that it was saved at")),
        }
    }

    /// Reads the whole file, and checks every value as if it came from a caller.
    pub fn read_file(&self, file: &[u8]) -> Result<(DecaySettings, Batch)> {
        let misfit = || Error::damaged("its arrays do not fill it");
        self.check_size(file.len() as u64)?;
        let (checked, checksum) = file.split_at(file.len() - CHECKSUM_BYTES);
        if crc32fast::hash(checked).to_le_bytes() != checksum {
            return Err(Error::damaged("its checksum does not match"));
        }
        let mut rest = &checked[PREFIX_BYTES..];
        let header = read_header(rest.split_off(..self.header_size).ok_or_else(misfit)?)?;
        if self.version == 1 && header.arrays.contains_key("id.uuid") {
            return Err(Error::damaged("its arrays are not those of format version 1"));
        }
        let mut arrays = Vec::new();
        for (name, &length) in &header.arrays {
            let size = length.checked_mul(element_size(name)).filter(|&size| size <= rest.len());
            let size = size.ok_or_else(misfit)?;
            arrays
                .push((name.as_str(), &rest.split_off(..padded(size)).ok_or_else(misfit)?[..size]));
        }
        if !rest.is_empty() {
            return Err(misfit());
        }
        Ok((header.decay, Batch::from_arrays(arrays)?))
    }
}

/// The header is JSON with `Infinity`, as Python writes it, which JSON5 reads.
fn read_header(bytes: &[u8]) -> Result<Header> {
    let text = str::from_utf8(bytes).map_err(Error::damaged)?;
    // That parser would recurse as deep as a crafted header asks, but this one has a limit.
    serde_json::from_str::<Value>(&text.replace("Infinity", "0")).map_err(Error::damaged)?;
    json5::from_str(text).map_err(Error::damaged)
}

/// In ASCII, with spaces, and with `Infinity` for "inf".
fn as_python_writes(value: &Value) -> String {
    let quoted = |text: &str| -> String {
        let escaped = |unit: u16| match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        };
        Value::from(text).to_string().encode_utf16().map(escaped).collect()
    };
    match value {
        Value::Object(fields) => {
            let field = |(key, value): (&String, _)| {
                format!("{}: {}", quoted(key), as_python_writes(value))
            };
            format!("{{{}}}", Vec::from_iter(fields.iter().map(field)).join(", "))
        }
        Value::String(text) if text == "inf" => "Infinity".into(),
        _ => value.to_string(),
    }
}

fn padded(size: usize) -> usize {
    size.next_multiple_of(ALIGNMENT)
}

fn padding(size: usize) -> usize {
    padded(size) - size
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::index::{Columns, NO_LABEL, tests::settings};
    use crate::input::{Key, Keys};
    use crate::table::HalfLife;

    fn sample() -> (DecaySettings, Batch, Vec<u8>) {
        let mut settings = settings();
        let domains = [("Infinity \"😀\"", f64::INFINITY), ("inf", 0.1 + 0.2)];
        let domains = domains.map(|(name, days)| (name.to_owned(), HalfLife(days)));
        settings.domain_half_lives = Some(domains.into());
        let columns = Columns {
            importance: Some(vec![0.25, 1.0, 0.0]),
            created_at: Some(vec![-5, 0, 7]),
            group: Some(vec![0, NO_LABEL, 0]),
            pinned: Some(vec![0, 1, 0]),
            ..Columns::default()
        };
        let ids = Keys::Ints(vec![3, 1, 2]);
        let groups = Keys::one(Key::Text("ann"));
        let batch = Batch { ids, columns, groups, ..Batch::default() };
        let saved = Saved::new(&settings, batch.clone()).unwrap();
        let mut bytes = Vec::new();
        saved.write_to(&mut bytes).unwrap();
        assert_eq!(bytes.len(), saved.size());
        (settings, batch, bytes)
    }

    fn read(bytes: &[u8]) -> Option<(DecaySettings, Batch)> {
        Prefix::read(bytes)?.read_file(bytes).ok()
    }

    #[test]
    fn a_file_gives_back_what_was_saved() {
        let (settings, batch, bytes) = sample();
        assert_eq!(DecaySettings::from_json(&settings.to_json()).unwrap(), settings);
        assert_eq!(read(&bytes), Some((settings, batch)));
    }

    #[test]
    fn any_flipped_bit_or_lost_end_is_refused() {
        let (_, _, mut bytes) = sample();
        for at in 0..bytes.len() {
            assert_eq!(read(&bytes[..at]), None);
            bytes[at] ^= 1 << (at % 8);
            assert_eq!(read(&bytes), None);
            bytes[at] ^= 1 << (at % 8);
        }
    }
}
