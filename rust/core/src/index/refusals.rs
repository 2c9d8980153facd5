//! The writes that an index and a store both refuse. None names a stored drawer's group, which may
//! be another tenant's.

use super::Batch;
use crate::error::{Error, Result};
use crate::input::{Key, Keys};

pub fn id_in_use(ids: &Keys, at: usize) -> Error {
    let advice = "give another id, pass replace=True, or use update";
    Error::input("id", Some(at), format!("({}) is already in the index; {advice}", ids.get(at)))
}

pub fn id_twice(ids: &Keys, at: usize) -> Error {
    let problem = format!("({}) is in this batch twice; keep one of its rows", ids.get(at));
    Error::input("id", Some(at), problem)
}

/// Where there are groups, a drawer with none has most likely lost its own on the way. It would be
/// found by no tenant, and pruned against strangers.
pub fn check_all_are_grouped(batch: &Batch, has_groups: impl FnOnce() -> bool) -> Result<()> {
    let ungrouped = (0..batch.ids.len()).find(|&at| batch.group(at).is_none());
    let Some(at) = ungrouped.filter(|_| !batch.is_meant_ungrouped && has_groups()) else {
        return Ok(());
    };
    let advice = match batch.first_grouped() {
        Some(_) => "give it one, or add the drawers that have none in a call of their own",
        None => {
            "give it one, name its column with Schema(group=...), or pass Schema(group=False) for \
            drawers that are nobody's"
        }
    };
    Err(Error::input("group", Some(at), format!("is missing, but the index has groups; {advice}")))
}

/// For a stored drawer of the group `old`, which row `at` of an update or a replacement writes.
pub fn check_group_is_kept(
    batch: &Batch,
    at: usize,
    old: Option<Key>,
    is_update: bool,
) -> Result<()> {
    let (id, new) = (batch.ids.get(at), batch.group(at));
    let problem = match is_update {
        true if old.is_some() && new.is_none() => format!(
            "is missing, which would take {id} out of its group; give its group, or leave the \
            field out with Schema(group=False)"
        ),
        false if old != new => format!(
            "is not that of the stored drawer {id}, and replace=True never moves one; give this \
            drawer an id of its own, or move the other with update"
        ),
        _ => return Ok(()),
    };
    Err(Error::input("group", Some(at), problem))
}
