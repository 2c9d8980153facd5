//! `record_access`, the one write that does not wait for the disk.

use dwindle_core::{IfUnknown, Keys};

use super::file::drawer::DRAWERS;
use super::groups::{Reach, check_ids};
use super::store::DrawerStore;
use crate::database::Durability;
use crate::error::Result;
use crate::stop::Stop;

/// It sets no column that an index has, so SQLite leaves the indexes alone.
const UPDATE: &str = "UPDATE drawers SET last_accessed_at = ?6, access_count = ?7, checksum = ?16 \
    WHERE group_id = ?1 AND number = ?2";

impl DrawerStore {
    /// Counts a recall hit for each time that an id is listed.
    pub fn record_access(
        &self,
        ids: &Keys,
        groups: Option<&Keys>,
        at: i64,
        unknown: IfUnknown,
        stop: &Stop,
    ) -> Result<()> {
        self.write(ids.len(), Durability::Deferred, stop, |writer| {
            check_ids(&writer.state, ids)?;
            let reach = Reach::of(writer.connection, &writer.state, groups)?;
            for (done, id) in ids.iter().enumerate() {
                stop.check_for(done)?;
                match reach.find(writer.connection, id)? {
                    Some(mut drawer) => {
                        drawer.scoring = drawer.scoring.accessed(at);
                        DRAWERS.update(writer.connection, UPDATE, &drawer.values())?;
                        writer.note(drawer.group_id, drawer.number, 0, 0)?;
                    }
                    None if unknown == IfUnknown::Raise => return Err(id.unknown().into()),
                    None => {}
                }
            }
            Ok(())
        })
    }
}
