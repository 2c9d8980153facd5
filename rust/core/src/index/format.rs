//! Batches as named arrays, and changes as bytes. `docs/formats.md` describes both.

use bytemuck::{cast_slice, pod_collect_to_vec};

use super::columns::{Columns, NO_LABEL};
use super::{Batch, Change, IfUnknown};
use crate::error::{Error, Result};
use crate::formulas::decay::IMPORTANCE;
use crate::input::time::TimeField;
use crate::input::{Column, Keys};
use crate::memory;

const _: () = assert!(cfg!(target_endian = "little"), "arrays are saved as they lie in memory");

/// The names of a list of keys: as integers, as text, and where each text ends.
type KeyArrays = [&'static str; 3];
const IDS: KeyArrays = ["id", "id.text", "id.ends"];
const DOMAINS: KeyArrays = ["domains", "domains.text", "domains.ends"];
const GROUPS: KeyArrays = ["groups", "groups.text", "groups.ends"];
const UUIDS: &str = "id.uuid";

fn damaged(problem: &str) -> Error {
    Error::input("its data", None, problem)
}

impl Batch {
    /// Spells out the UUIDs that are saved as text: names, and an empty list of ids.
    pub fn for_saving(mut self) -> Result<Self> {
        let ids = Some(&mut self.ids).filter(|ids| ids.is_empty());
        for keys in [&mut self.domains, &mut self.groups].into_iter().chain(ids) {
            if matches!(keys, Keys::Uuids(_)) {
                memory::ensure(8 * keys.bytes())?;
                *keys = keys.as_texts();
            }
        }
        Ok(self)
    }

    /// The arrays of a batch that is [`for_saving`](Self::for_saving).
    pub fn arrays(&self) -> Vec<(&'static str, &[u8])> {
        let mut arrays = key_arrays(&self.ids, IDS);
        arrays.extend(
            key_arrays(&self.domains, DOMAINS).into_iter().chain(key_arrays(&self.groups, GROUPS)),
        );
        arrays.extend(self.columns.as_bytes());
        arrays
    }

    /// The inverse, which checks every value as if it came from a caller.
    pub fn from_arrays(mut arrays: Vec<(&str, &[u8])>) -> Result<Self> {
        // Text may turn from UUIDs into a list that doubles.
        memory::ensure(
            arrays
                .iter()
                .map(|(name, bytes)| {
                    bytes.len() * if name.contains('.') && *name != UUIDS { 3 } else { 1 }
                })
                .sum(),
        )?;
        let mut take = |name: &str| {
            arrays.iter().position(|(known, _)| *known == name).map(|at| arrays.remove(at).1)
        };
        let ids = match take(UUIDS) {
            Some(bytes) if bytes.len() % 16 == 0 => Keys::Uuids(bytes.as_chunks().0.to_vec()),
            Some(_) => return Err(damaged("has a broken UUID")),
            None => read_keys(&mut take, IDS)?,
        };
        let (domains, groups) = (read_keys(&mut take, DOMAINS)?, read_keys(&mut take, GROUPS)?);
        let mut columns = Columns::from_bytes(ids.len(), take)
            .ok_or_else(|| damaged("has columns of different lengths"))?;
        if !arrays.is_empty() || matches!(domains, Keys::Ints(_)) {
            return Err(damaged("has an unknown array"));
        }
        check_values(&mut columns, &domains, &groups)?;
        Ok(Self { ids, columns, domains, groups })
    }
}

fn key_arrays(keys: &Keys, [integers, texts, ends]: KeyArrays) -> Vec<(&'static str, &[u8])> {
    match keys {
        Keys::Unset => Vec::new(),
        Keys::Ints(keys) => vec![(integers, cast_slice(keys))],
        Keys::Uuids(keys) => vec![(UUIDS, keys.as_flattened())],
        Keys::Texts { text, ends: offsets } => {
            vec![(texts, text.as_bytes()), (ends, cast_slice(offsets))]
        }
    }
}

fn read_keys<'a>(
    take: &mut impl FnMut(&str) -> Option<&'a [u8]>,
    names: KeyArrays,
) -> Result<Keys> {
    match names.map(take) {
        [None, None, None] => Some(Keys::Unset),
        [Some(keys), None, None] if keys.len() % 8 == 0 => {
            Some(Keys::Ints(pod_collect_to_vec(keys)))
        }
        [None, Some(text), Some(ends)] if ends.len() % 8 == 0 => {
            Keys::unpack(text, &pod_collect_to_vec(ends))
        }
        _ => None,
    }
    .ok_or_else(|| damaged("has keys that are not valid"))
}

fn check_values(columns: &mut Columns, domains: &Keys, groups: &Keys) -> Result<()> {
    if let Some(importance) = &columns.importance {
        IMPORTANCE.require_column(&Column::F32(importance), importance.len())?;
    }
    for (field, column) in [
        (TimeField::CreatedAt, &mut columns.created_at),
        (TimeField::LastAccessedAt, &mut columns.last_accessed_at),
        (TimeField::ExpiresAt, &mut columns.expires_at),
    ] {
        for at in column.iter_mut().flatten() {
            let on_calendar = TimeField::CreatedAt.settle(*at).and_then(|at| field.settle(at));
            *at = on_calendar.ok_or_else(|| damaged("has a time outside the years 1 to 9999"))?;
        }
    }
    let named = |codes: &Option<Vec<u32>>, names: &Keys| {
        codes.iter().flatten().all(|&code| code == NO_LABEL || (code as usize) < names.len())
    };
    let valid = named(&columns.domain, domains)
        && named(&columns.group, groups)
        && columns.pinned.iter().flatten().all(|&pinned| pinned <= 1)
        && !columns.has_missing();
    if valid { Ok(()) } else { Err(damaged("has a value that is missing or out of range")) }
}

impl Change {
    /// Its bytes, in parts to be joined. A config is the caller's to save.
    pub fn encode<T>(&mut self, join: impl FnOnce(&[&[u8]]) -> T) -> Result<T> {
        if let Self::Add(batch) | Self::Replace(batch) | Self::Update(batch) = self {
            *batch = std::mem::take(batch).for_saving()?;
        }
        let (kind, at, arrays) = match &*self {
            Self::Add(batch) => (b'a', 0, batch.arrays()),
            Self::Replace(batch) => (b'r', 0, batch.arrays()),
            Self::Update(batch) => (b'u', 0, batch.arrays()),
            Self::Remove(ids) => (b'd', 0, key_arrays(ids, IDS)),
            Self::Access { ids, at, .. } => (b'h', *at, key_arrays(ids, IDS)),
            Self::Configure(_) => return Err(Error::input("change", None, "has no bytes")),
        };
        let head = |(name, bytes): &(&str, &[u8])| {
            [&[name.len() as u8], name.as_bytes(), &(bytes.len() as u64).to_le_bytes()].concat()
        };
        let (heads, kind, at) = (Vec::from_iter(arrays.iter().map(head)), [kind], at.to_le_bytes());
        let mut parts = vec![&kind[..], &at];
        parts.extend(heads.iter().zip(&arrays).flat_map(|(head, (_, bytes))| [&head[..], bytes]));
        Ok(join(&parts))
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let (kind, at, arrays) = split(bytes).ok_or_else(|| damaged("is cut short"))?;
        let batch = Batch::from_arrays(arrays)?;
        Ok(match kind {
            b'a' => Self::Add(batch),
            b'r' => Self::Replace(batch),
            b'u' => Self::Update(batch),
            b'd' => Self::Remove(batch.ids),
            b'h' => Self::Access { ids: batch.ids, at, unknown: IfUnknown::Skip },
            _ => return Err(damaged("is of an unknown kind")),
        })
    }
}

type Arrays<'a> = Vec<(&'a str, &'a [u8])>;

fn split(bytes: &[u8]) -> Option<(u8, i64, Arrays<'_>)> {
    let (&kind, rest) = bytes.split_first()?;
    let (at, mut rest) = rest.split_first_chunk()?;
    let mut arrays = Vec::new();
    while let Some(&name_len) = rest.split_off_first().filter(|_| arrays.len() < 32) {
        let name = str::from_utf8(rest.split_off(..usize::from(name_len))?).ok()?;
        let len = u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?);
        arrays.push((name, rest.split_off(..usize::try_from(len).ok()?)?));
    }
    Some((kind, i64::from_le_bytes(*at), arrays))
}
