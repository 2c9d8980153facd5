//! Batches as named arrays, as an index file has them. `docs/formats.md` describes them.

use bytemuck::{cast_slice, pod_collect_to_vec};

use super::Batch;
use super::columns::{Columns, NO_LABEL};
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
    Error::damaged(format!("it {problem}"))
}

impl Batch {
    /// Spells out the UUIDs that are saved as text: names, and an empty list of ids.
    pub(super) fn for_saving(mut self) -> Result<Self> {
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
    pub(super) fn arrays(&self) -> Vec<(&'static str, &[u8])> {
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
        let domains = read_keys(&mut take, DOMAINS)?;
        let groups = read_keys(&mut take, GROUPS)?;
        let mut columns = Columns::from_bytes(ids.len(), take)
            .ok_or_else(|| damaged("has columns of different lengths"))?;
        if !arrays.is_empty() || matches!(domains, Keys::Ints(_)) {
            return Err(damaged("has an unknown array"));
        }
        check_values(&mut columns, &domains, &groups)?;
        Ok(Self { ids, columns, domains, groups, is_meant_ungrouped: false })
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
        IMPORTANCE
            .require_column(&Column::F32(importance), importance.len())
            .map_err(Error::damaged)?;
    }
    for (field, column) in [
        (TimeField::CreatedAt, &mut columns.created_at),
        (TimeField::LastAccessedAt, &mut columns.last_accessed_at),
        (TimeField::ExpiresAt, &mut columns.expires_at),
    ] {
        for at in column.iter_mut().flatten() {
            let on_calendar = TimeField::CreatedAt.kept(*at).and_then(|at| field.kept(at));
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

/// The bytes that each element of the array of this name takes.
pub fn element_size(name: &str) -> usize {
    match name.rsplit('.').next() {
        Some("text" | "uuid") => 1,
        _ => Columns::element_size(name).unwrap_or(8),
    }
}
