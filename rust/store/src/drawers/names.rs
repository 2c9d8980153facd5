//! Refuses the new names that have white space at either end, as `1, ann, tea` in a CSV file gives.

use dwindle_core::{Batch, Field, refusals};

use super::file::facts::current_version;
use super::file::group::Group;
use super::file::name::Name;
use super::whole::WholeDrawers;
use super::writer::Writer;
use crate::error::Result;

pub fn check_new_groups(writer: &Writer, batch: &Batch) -> Result<()> {
    refusals::check_new_groups(batch, |name| {
        Ok(Group::named(writer.connection, &Name::of(name))?.is_some())
    })
}

/// Checks the fact key and the episode of a row that goes into this group.
#[inline]
pub fn check_names(
    writer: &Writer,
    drawers: &WholeDrawers,
    row: usize,
    group_id: i64,
) -> Result<()> {
    for field in [Field::FactKey, Field::Episode] {
        let Some(name) = drawers.text(field, row).filter(|name| refusals::is_padded(name)) else {
            continue;
        };
        // An earlier release may have stored such a fact key. None had episodes.
        if field == Field::Episode
            || current_version(writer.connection, group_id, name, i64::MAX)?.is_none()
        {
            return Err(refusals::padded_name(field.name(), name, row).into());
        }
    }
    Ok(())
}
