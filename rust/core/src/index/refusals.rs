//! The writes that an index and a store both refuse. None names a stored drawer's group, which may
//! be another tenant's.

use hashbrown::HashSet;

use super::Batch;
use crate::error::{Error, Result};
use crate::input::{Cell, Key, Keys};

pub fn id_in_use(ids: &Keys, at: usize) -> Error {
    let advice = "give another id, pass replace=True, or use update";
    Error::input("id", Some(at), format!("({}) is already in use; {advice}", ids.get(at)))
}

/// It does not say which group has the id, as that is another tenant.
pub fn id_of_another_group(ids: &Keys, at: usize) -> Error {
    Error::input(
        "id",
        Some(at),
        format!("({}) is already in use outside this group; give another id", ids.get(at)),
    )
}

pub fn id_twice(ids: &Keys, at: usize) -> Error {
    let problem = format!("({}) is in this batch twice; keep one of its rows", ids.get(at));
    Error::input("id", Some(at), problem)
}

/// Where there are groups, a drawer with none has most likely lost its own on the way. It would be
/// found by no tenant, and pruned together with the strays of all the others.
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
    Err(Error::input(
        "group",
        Some(at),
        format!("is missing, but other drawers have groups; {advice}"),
    ))
}

/// Refuses a new group's name if it has white space at either end. `is_stored` says whether some drawer
/// has that group already.
pub fn check_new_groups<E: From<Error>>(
    batch: &Batch,
    mut is_stored: impl FnMut(Key) -> Result<bool, E>,
) -> Result<(), E> {
    for name in batch.groups.iter() {
        if let Key::Text(text) = name
            && is_padded(text)
            && !is_stored(name)?
            && let Some(at) = (0..batch.ids.len()).find(|&at| batch.group(at) == Some(name))
        {
            return Err(padded_name("group", text, at).into());
        }
    }
    Ok(())
}

/// Whether a name has white space at either end, which would make a second tenant or fact of one.
pub fn is_padded(name: &str) -> bool {
    name.starts_with(char::is_whitespace) || name.ends_with(char::is_whitespace)
}

pub fn padded_name(argument: &'static str, name: &str, at: usize) -> Error {
    let problem = "starts or ends with white space, so it would differ from the same name without; \
        strip it; for a space after each comma of a CSV file, read it with skipinitialspace=True";
    Cell::Text(name.as_bytes()).invalid(argument, Some(at), problem)
}

/// A write to drawers that are stored already, by the groups that it may move them to.
pub enum Overwrite<'a> {
    /// `add` with `replace`, which moves no drawer.
    Replace,
    UpdateTo(HashSet<Key<'a>>),
    UpdateToAny,
}

impl<'a> Overwrite<'a> {
    /// An update of the drawers `within` some groups, or of any.
    pub fn update(may_move: bool, within: Option<&'a Keys>) -> Result<Self> {
        let mut groups = HashSet::new();
        match within {
            None if may_move => return Ok(Self::UpdateToAny),
            Some(names) if may_move => {
                groups.try_reserve(names.len())?;
                groups.extend(names.iter());
            }
            _ => {}
        }
        Ok(Self::UpdateTo(groups))
    }
}

/// Checks the group that row `at` gives to a stored drawer, whose group is `old`.
pub fn check_group_is_kept(
    batch: &Batch,
    at: usize,
    old: Option<Key>,
    write: &Overwrite,
) -> Result<()> {
    let id = batch.ids.get(at);
    let problem = match (write, batch.group(at)) {
        (_, new) if new == old => return Ok(()),
        (Overwrite::Replace, _) => format!(
            "is not that of the stored drawer {id}, and replace=True never moves one; give this \
            drawer an id of its own, or move the other with update"
        ),
        (_, None) => format!(
            "is missing, which would take {id} out of its group; give its group, or leave the \
            field out with Schema(group=False)"
        ),
        (Overwrite::UpdateTo(groups), Some(new)) if !groups.contains(&new) => format!(
            "({new}) is not that of the stored drawer {id}; leave the field out, or to move the \
            drawer, list its old and its new group in group=, or pass group=dwindle.ALL"
        ),
        _ => return Ok(()),
    };
    Err(Error::input("group", Some(at), problem))
}
