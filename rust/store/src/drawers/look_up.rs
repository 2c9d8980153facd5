//! The reads that need no cache: counts, drawers by id, and copies of many. Where one takes `groups`,
//! `None` is the whole store.

use dwindle_core::{Keys, is_expired, memory};
use rusqlite::Connection;

use super::file::drawer::Drawer;
use super::file::group::Group;
use super::file::state::State;
use super::groups::{Reach, check_ids};
use super::model::{Model, Samples};
use super::read_whole::{ids_of_groups, whole, whole_groups};
use super::store::DrawerStore;
use super::whole::WholeDrawers;
use crate::error::Result;
use crate::stop::Stop;

impl DrawerStore {
    pub fn len(&self, groups: Option<&Keys>, stop: &Stop) -> Result<usize> {
        self.database.read(stop, |connection| {
            Ok(Reach::of(connection, &State::read(connection)?, groups)?.drawers)
        })
    }

    /// Each group that has drawers, or only those whose names start with `prefix`, and how many it has.
    pub fn groups(&self, prefix: Option<&str>, stop: &Stop) -> Result<(Keys, Vec<usize>)> {
        self.database.read(stop, |connection| {
            let groups = match prefix {
                Some(prefix) => Group::with_prefix(connection, prefix)?,
                None => {
                    stop.check_for(Group::last_id(connection)? as usize)?;
                    Group::listed(connection, &State::read(connection)?, None)?
                }
            };
            let mut names = Keys::Unset;
            let mut sizes = Vec::new();
            for group in groups {
                if let Some(name) = &group.name {
                    names.try_push(name.key())?;
                    memory::push(&mut sizes, group.drawers as usize)?;
                }
            }
            Ok((names, sizes))
        })
    }

    /// In order of first insertion.
    pub fn ids(&self, groups: Option<&Keys>, stop: &Stop) -> Result<Keys> {
        self.database.read(stop, |connection| ids_of_groups(connection, groups, stop))
    }

    /// `id` is a list of one.
    pub fn contains(&self, id: &Keys, groups: Option<&Keys>, stop: &Stop) -> Result<bool> {
        self.database.read(stop, |connection| {
            Ok(find(connection, &State::read(connection)?, id, groups)?.is_some())
        })
    }

    /// Those of the drawers with these distinct ids that are there, but for any that have expired by `now`.
    pub fn get_many(
        &self,
        ids: &Keys,
        groups: Option<&Keys>,
        now: Option<i64>,
        stop: &Stop,
    ) -> Result<WholeDrawers> {
        self.database.read(stop, |connection| {
            let state = State::read(connection)?;
            check_ids(&state, ids)?;
            let reach = Reach::of(connection, &state, groups)?;
            let is_live =
                |drawer: &Drawer| now.is_none_or(|now| !is_expired(drawer.scoring.expires_at, now));
            let live = |id| reach.find(connection, id).map(|found| found.filter(is_live));
            whole(connection, &state, ids.iter().map(live).filter_map(Result::transpose), stop)
        })
    }

    /// Whether the store's ids are integers, and whether its groups are.
    pub fn has_integer_keys(&self, stop: &Stop) -> Result<(bool, bool)> {
        let state = self.database.read(stop, State::read)?;
        Ok((matches!(state.ids, Keys::Ints(_)), matches!(state.groups, Keys::Ints(_))))
    }

    /// The drawer with the one id of a list, or no drawer if that is unknown.
    pub fn get(&self, id: &Keys, groups: Option<&Keys>, stop: &Stop) -> Result<WholeDrawers> {
        self.database.read(stop, |connection| {
            let state = State::read(connection)?;
            whole(
                connection,
                &state,
                find(connection, &state, id, groups)?.into_iter().map(Ok),
                stop,
            )
        })
    }

    /// In order of first insertion.
    pub fn to_columns(&self, groups: Option<&Keys>, stop: &Stop) -> Result<WholeDrawers> {
        self.database.read(stop, |connection| whole_groups(connection, groups, stop))
    }

    /// Refuses another model than the store's, or returns the samples that must decide that.
    pub fn check_model(&self, model: &Model, stop: &Stop) -> Result<Option<Samples>> {
        self.database.read(stop, |connection| model.samples(connection))
    }
}

fn find(
    connection: &Connection,
    state: &State,
    id: &Keys,
    groups: Option<&Keys>,
) -> Result<Option<Drawer<'static>>> {
    state.ids.check_kind("id", id, None)?;
    Reach::of(connection, state, groups)?.find(connection, id.get(0))
}
