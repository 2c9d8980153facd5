//! `remove` and `remove_group`.

use dwindle_core::{Error as CoreError, Keys, Moment, is_expired, memory};

use super::file::drawer::Drawer;
use super::file::facts::{current_version, version_before};
use super::file::group::Group;
use super::groups::{Reach, check_ids};
use super::store::DrawerStore;
use super::writer::Writer;
use crate::database::Durability;
use crate::error::Result;
use crate::stop::Stop;

/// What becomes of the earlier versions of a fact when a later one is removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Earlier {
    /// The call is refused if one of them would hold again at this time.
    Unsaid {
        now: i64,
    },
    Remove,
    Restore,
}

impl DrawerStore {
    /// Returns how many drawers were removed. An id outside `groups` is passed over.
    pub fn remove(
        &self,
        ids: &Keys,
        groups: Option<&Keys>,
        earlier: Earlier,
        stop: &Stop,
    ) -> Result<usize> {
        self.write(ids.len(), Durability::Synced, stop, |writer| {
            remove(writer, ids, groups, earlier)
        })
    }

    /// Removes the drawers of some groups, and erases them. Returns how many there were.
    pub fn remove_groups(&self, names: &Keys, stop: &Stop) -> Result<usize> {
        // The erasure may wait, and by then the call has changed something.
        stop.check()?;
        let removed = self.write(0, Durability::Synced, stop, |writer| {
            for group in Group::all_named(writer.connection, &writer.state, names)? {
                writer.delete_group(&group)?;
            }
            Ok((writer.before.drawers - writer.state.drawers) as usize)
        })?;
        self.cache.forget(names)?;
        self.flush(stop)?;
        Ok(removed)
    }
}

fn remove(
    writer: &mut Writer,
    ids: &Keys,
    groups: Option<&Keys>,
    earlier: Earlier,
) -> Result<usize> {
    let connection = writer.connection;
    check_ids(&writer.state, ids)?;
    let reach = Reach::of(connection, &writer.state, groups)?;
    let count_removed = |writer: &Writer| (writer.before.drawers - writer.state.drawers) as usize;
    // The versions that held until they were removed, each with its place in `ids`.
    let mut current = Vec::new();
    for (row, id) in ids.iter().enumerate() {
        writer.stop.check_for(row)?;
        let Some(drawer) = reach.find(connection, id)? else { continue };
        let was_current = match earlier {
            Earlier::Unsaid { now } => {
                holding(writer, &drawer, now)?.is_some_and(|held| held.number == drawer.number)
            }
            _ => false,
        };
        writer.delete(drawer.group_id, drawer.number, drawer.location)?;
        if earlier == Earlier::Remove {
            while let Some(older) = version_before(connection, &drawer)? {
                writer.stop.check_for(count_removed(writer))?;
                writer.delete(older.group_id, older.number, older.location)?;
            }
        } else if was_current {
            memory::push(&mut current, (row, drawer))?;
        }
    }

    // Only now, since the same call may remove the earlier versions too.
    if let Earlier::Unsaid { now } = earlier {
        for (row, drawer) in current {
            if holding(writer, &drawer, now)?
                .is_some_and(|revived| !is_expired(revived.scoring.expires_at, now))
            {
                let advice = "pass earlier=\"remove\" to forget the whole fact, or earlier=\"restore\" to go back to that version";
                let problem = format!(
                    "({}) is a fact whose earlier version would hold again; {advice}",
                    ids.get(row)
                );
                return Err(CoreError::input("ids", (ids.len() > 1).then_some(row), problem).into());
            }
        }
    }
    Ok(count_removed(writer))
}

/// The version of a drawer's fact that holds at `now`, if it has a fact key and one does.
fn holding(writer: &Writer, drawer: &Drawer, now: i64) -> Result<Option<Drawer<'static>>> {
    let Some(key) = &drawer.fact_key else { return Ok(None) };
    current_version(writer.connection, drawer.group_id, key, Moment::now(now).fact_horizon())
}
