//! The calls that a key-value store with times to live needs, such as the adapter for LangGraph.
//!
//! Each would be a read and then a write if the adapter made it, and another worker could write between.

use dwindle_core::recall::MetadataObject;
use dwindle_core::{CALENDAR, Keys, is_expired};

use super::file::drawer::Drawer;
use super::file::parts::StoredParts;
use super::groups::Reach;
use super::store::DrawerStore;
use super::update::merge;
use crate::database::Durability;
use crate::error::Result;
use crate::stop::Stop;

impl DrawerStore {
    /// Makes each drawer last until `now` plus the microseconds that its metadata has under `key`. It
    /// passes over those that are gone, have expired, never expire or would last that long anyway.
    ///
    /// A read calls it, so like `record_access` it does not wait for the disk.
    pub fn renew(&self, ids: &Keys, key: &str, now: i64, stop: &Stop) -> Result<()> {
        // A read asks for this, and must still work where nothing can be written.
        if self.database.is_read_only() {
            return Ok(());
        }
        self.write(ids.len(), Durability::Deferred, stop, |writer| {
            let reach = Reach::of(writer.connection, &writer.state, None)?;
            for (done, id) in ids.iter().enumerate() {
                stop.check_for(done)?;
                let Some(mut drawer) = reach.find(writer.connection, id)? else { continue };
                let end = drawer.scoring.expires_at;
                let lifetime = value_of(&writer.stored_parts(&drawer)?, key)
                    .and_then(|number| number.parse::<i64>().ok());
                let Some(lifetime) = lifetime else { continue };
                let new_end = now.saturating_add(lifetime).min(*CALENDAR.end());
                if is_expired(end, new_end) && !is_expired(end, now) {
                    drawer.scoring.expires_at = new_end;
                    writer.overwrite_row(&drawer, 0)?;
                }
            }
            Ok(())
        })
    }
}

/// The metadata of the drawer `new`, but with the value under `key` that the drawer it replaces has.
/// `None` if there is nothing to inherit, as from a drawer that had expired by then.
pub(super) fn inherit(
    key: &str,
    (old, stored): (&Drawer, &StoredParts),
    (new, metadata): (&Drawer, Option<&str>),
    row: usize,
) -> Result<Option<String>> {
    let is_live = !is_expired(old.scoring.expires_at, new.scoring.created_at);
    let Some(value) = value_of(stored, key).filter(|_| is_live) else { return Ok(None) };
    let entry = format!("{{{}:{value}}}", serde_json::Value::from(key));
    merge(metadata.unwrap_or("{}"), &entry, row).map(Some)
}

/// As JSON.
fn value_of<'a>(parts: &'a StoredParts, key: &str) -> Option<&'a str> {
    MetadataObject::parse(parts.metadata.as_deref()?)?.find(key)
}
