//! Batches of drawers, copied from a table's fields and handed back as arrays.

use dwindle_core::formulas::decay::{ACCESS_COUNT, IMPORTANCE};
use dwindle_core::index::{
    Batch, Columns, IndexError, Keys, NO_LABEL, copy_instants, copy_numbers,
};
use dwindle_core::input::InputError;
use dwindle_core::table::PINNED;
use dwindle_core::time::NO_TIME;
use numpy::{Element, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::keys::{read_keys, read_labels, to_column};
use crate::arrays::Numbers;
use crate::hooks::{Result, refuse};
use crate::runtime::detached_if_large;
use crate::table::Fields;
use crate::times::Times;

/// A batch, and the caller's number for each of its rows if some were skipped.
pub struct Incoming {
    pub batch: Batch,
    pub kept: Option<Vec<u32>>,
}

/// Copies and checks `len` rows, and then drops the sorted rows of `skip`.
pub fn read_batch(given: &Bound<PyDict>, len: usize, skip: &[u32]) -> Result<Incoming> {
    let mut batch = Batch {
        columns: copy_columns(given.py(), &Fields::borrow(given, len)?)?,
        ..Batch::default()
    };
    let sized = |name, found: usize| match found == len {
        true => Ok(()),
        false => Err(refuse(
            name,
            format!("has {found} rows where {len} were expected; give columns of one length"),
        )),
    };
    batch.ids = read_keys("id", &given.as_any().get_item("id")?, skip)?;
    sized("id", batch.ids.len() + skip.len())?;
    for (name, names, column) in [
        ("domain", &mut batch.domains, &mut batch.columns.domain),
        ("group", &mut batch.groups, &mut batch.columns.group),
    ] {
        if let Some(labels) = given.get_item(name)? {
            let codes;
            (*names, codes) = read_labels(name, &labels)?;
            sized(name, column.insert(codes).len())?;
        }
    }
    if matches!(batch.domains, Keys::Ints(_)) {
        return Err(refuse("domain", crate::cells::NOT_A_DOMAIN));
    }
    let kept = (!skip.is_empty())
        .then(|| Vec::from_iter((0..len as u32).filter(|row| skip.binary_search(row).is_err())));
    if let Some(kept) = &kept {
        batch.columns = batch.columns.select(kept);
        // Only a row that is stored may fix the kind of a key.
        if kept.is_empty() {
            batch.ids = Keys::Unset;
        }
        if batch.columns.group.iter().flatten().all(|&code| code == NO_LABEL) {
            batch.groups = Keys::Unset;
        }
    }
    // A drawer that lacked these could not be scored, nor its file be loaded.
    let Columns { importance, created_at, .. } = &batch.columns;
    if created_at.iter().flatten().any(|&at| at == NO_TIME)
        || importance.iter().flatten().any(|value| value.is_nan())
    {
        return Err(refuse("drawers", "has a row with no importance or creation time; fill it in"));
    }
    Ok(Incoming { batch, kept })
}

/// Raises the error for the first malformed number or time, if there is one.
#[pyfunction]
pub fn check_fields(fields: &Bound<PyDict>, rows: usize) -> Result<()> {
    copy_columns(fields.py(), &Fields::borrow(fields, rows)?).map(drop)
}

/// An error about a batch, with the row as the caller counts it.
pub fn renumbered(error: IndexError, kept: Option<&[u32]>) -> IndexError {
    match (error, kept) {
        (IndexError::Input(error), Some(kept)) => {
            InputError { row: error.row.and_then(|row| Some(*kept.get(row)? as usize)), ..error }
                .into()
        }
        (error, _) => error,
    }
}

fn copy_columns(py: Python<'_>, fields: &Fields) -> Result<Columns> {
    let len = fields.len;
    let [importance, access_count, pinned] =
        [&fields.importance, &fields.access_count, &fields.pinned]
            .map(|numbers| numbers.as_ref().map(Numbers::column));
    let times = [&fields.created_at, &fields.last_accessed_at, &fields.expires_at]
        .map(|times| times.as_ref().map(Times::instants));
    let copy = || -> std::result::Result<_, InputError> {
        let [created_at, last_accessed_at, expires_at] =
            times.map(|times| times.map(|times| copy_instants(&times, len)).transpose());
        // `as` makes 0 of a missing count or flag, and saturates a huge count.
        Ok(Columns {
            importance: importance
                .map(|column| copy_numbers(IMPORTANCE, &column, len, |value| value as f32))
                .transpose()?,
            access_count: access_count
                .map(|column| copy_numbers(ACCESS_COUNT, &column, len, |value| value as u32))
                .transpose()?,
            pinned: pinned
                .map(|column| copy_numbers(PINNED, &column, len, |value| value as u8))
                .transpose()?,
            created_at: created_at?,
            last_accessed_at: last_accessed_at?,
            expires_at: expires_at?,
            domain: None,
            group: None,
        })
    };
    Ok(detached_if_large(py, len, copy)?)
}

/// The columns that are present, by name. `domain` and `group` are codes into `domains` and `groups`.
pub fn to_dict(py: Python<'_>, batch: Batch, packed: bool) -> PyResult<Bound<'_, PyDict>> {
    fn put<T: Element>(dict: &Bound<PyDict>, name: &str, column: Option<Vec<T>>) -> PyResult<()> {
        column.map_or(Ok(()), |values| dict.set_item(name, PyArray1::from_vec(dict.py(), values)))
    }
    let (dict, columns) = (PyDict::new(py), batch.columns);
    for (name, keys) in [("id", batch.ids), ("domains", batch.domains), ("groups", batch.groups)] {
        dict.set_item(name, to_column(py, keys, packed)?)?;
    }
    put(&dict, "importance", columns.importance)?;
    put(&dict, "created_at", columns.created_at)?;
    put(&dict, "last_accessed_at", columns.last_accessed_at)?;
    put(&dict, "access_count", columns.access_count)?;
    put(&dict, "domain", columns.domain)?;
    put(&dict, "group", columns.group)?;
    put(&dict, "pinned", columns.pinned)?;
    put(&dict, "expires_at", columns.expires_at)?;
    Ok(dict)
}
