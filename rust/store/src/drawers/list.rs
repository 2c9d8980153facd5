//! `list`: whole drawers in order of creation, a page at a time.

use dwindle_core::recall::{ListedRows, Listing};

use super::cache::Needs;
use super::cursor::Cursor;
use super::groups::Groups;
use super::store::DrawerStore;
use super::whole::WholeDrawers;
use crate::error::Result;
use crate::stop::Stop;

pub struct Page {
    pub drawers: WholeDrawers,
    /// The cursor of the next page, unless this is the last.
    pub next: Option<String>,
}

impl DrawerStore {
    /// `after` is the cursor that the page before gave.
    pub fn list(
        &self,
        listing: &Listing,
        groups: &Groups,
        after: Option<&str>,
        stop: &Stop,
    ) -> Result<Page> {
        let after = after.map(|text| Cursor::read(text, listing.oldest_first)).transpose()?;
        self.cache.read(
            groups,
            &Needs::of_filter(listing.filter),
            stop,
            |_, _| Ok(()),
            |snapshot| {
                let key = snapshot.state.cursor_key;
                let ListedRows { rows, next } =
                    listing.page(&snapshot.views, after.map(|cursor| cursor.place(key)))?;
                let next = next.map(|place| Cursor::new(place, key).text(listing.oldest_first));
                Ok(Page { drawers: snapshot.whole(rows.into_iter())?, next })
            },
        )
    }
}
