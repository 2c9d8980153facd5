//! The `group=` of a call, and finding drawers within it.

use dwindle_core::{Key, Keys, memory};
use rusqlite::Connection;

use super::file::drawer::Drawer;
use super::file::group::{Group, UNGROUPED};
use super::file::state::State;
use crate::error::{Error, Result};

pub enum Groups {
    /// The caller gave none. That reaches every drawer, but ranks and moves none where there are groups.
    Unsaid,
    /// The caller asked for every drawer, those with no group too.
    All,
    Named(Keys),
}

impl Groups {
    /// `None` for every drawer.
    pub fn names(&self) -> Option<&Keys> {
        if let Self::Named(names) = self { Some(names) } else { None }
    }

    pub fn into_names(self) -> Option<Keys> {
        if let Self::Named(names) = self { Some(names) } else { None }
    }

    pub fn is_said(&self) -> bool {
        !matches!(self, Self::Unsaid)
    }

    /// Refuses a query that would show every tenant's drawers only because its argument was forgotten.
    pub(super) fn require(&self, connection: &Connection) -> Result<()> {
        if self.is_said() || Group::last_id(connection)? == UNGROUPED {
            return Ok(());
        }
        let advice =
            "say whose drawers you want with group=, or pass group=dwindle.ALL for everyone's";
        Err(Error::input("group", format!("is required, as the store has groups; {advice}")))
    }
}

/// The groups that a call reaches, as of one snapshot. To the call, any other group's id is unknown.
pub struct Reach {
    /// Their sorted ids, or `None` for all groups.
    ids: Option<Vec<i64>>,
    pub drawers: usize,
}

impl Reach {
    pub fn of(connection: &Connection, state: &State, names: Option<&Keys>) -> Result<Self> {
        let Some(names) = names else {
            return Ok(Self { ids: None, drawers: state.drawers as usize });
        };
        let groups = Group::all_named(connection, state, names)?;
        let ids = memory::collect(groups.iter().map(|group| group.id))?;
        Ok(Self { ids: Some(ids), drawers: super::file::group::count_drawers(&groups) })
    }

    pub fn find(&self, connection: &Connection, id: Key) -> Result<Option<Drawer<'static>>> {
        let is_reached = |drawer: &Drawer| {
            self.ids.as_ref().is_none_or(|ids| ids.binary_search(&drawer.group_id).is_ok())
        };
        Ok(Drawer::with_id(connection, id)?.filter(is_reached))
    }
}

/// Checks that the `ids` argument of a call is of the store's kind.
pub fn check_ids(state: &State, ids: &Keys) -> Result<()> {
    Ok(state.ids.check_kind("ids", ids, (ids.len() > 1).then_some(0))?)
}
