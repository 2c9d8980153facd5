//! Pruning a store, with one group in memory at a time.

use dwindle_core::{Config, Keys, Pruning, memory};
use rusqlite::Connection;

use super::DrawerStore;
use super::loaded::{Extent, Loaded};
use super::name::Name;
use super::tables::{Group, State, index_config};
use crate::database::Durability;
use crate::error::Result;
use crate::stop::Stop;

/// The drawers of one group that are to go, as of one version of it.
struct Verdict {
    group: Group,
    config_version: i64,
    doomed: Vec<Doomed>,
}

#[derive(Clone)]
struct Doomed {
    number: i64,
    parts: u8,
    id: Name<'static>,
}

impl DrawerStore {
    /// Returns the ids, in order of first insertion. `pruning` names no groups.
    ///
    /// Groups are judged while others go on writing. The write then judges again only those that have
    /// changed since, so it keeps other writers out for little more than its own deletions.
    pub fn prune(
        &self,
        pruning: &Pruning,
        groups: Option<&Keys>,
        dry_run: bool,
        stop: &Stop,
    ) -> Result<Keys> {
        let verdicts = self.database.read(stop, |connection| {
            let (state, config) = (State::read(connection)?, index_config(connection)?);
            let groups = match groups {
                Some(names) => Group::all_named(connection, &state, names)?,
                None => Group::all(connection, &state)?,
            };
            let (rows, mut verdicts) =
                (groups.iter().map(|group| group.drawers as usize).sum(), Vec::new());
            for group in groups {
                stop.check_for(rows)?;
                let doomed = judge(connection, &state, &group, &config, pruning, stop)?;
                if !doomed.is_empty() {
                    memory::push(
                        &mut verdicts,
                        Verdict { group, config_version: state.config_version, doomed },
                    )?;
                }
            }
            Ok(verdicts)
        })?;
        if dry_run || verdicts.is_empty() {
            return ids(verdicts.into_iter().flat_map(|verdict| verdict.doomed).collect());
        }

        let rows = verdicts.iter().map(|verdict| verdict.doomed.len()).sum();
        self.write(rows, Durability::Synced, stop, |writer| {
            let (connection, state, mut removed) =
                (writer.connection, writer.state.clone(), Vec::new());
            for verdict in &verdicts {
                let found = Group::with_id(connection, verdict.group.id)?;
                let Some(group) = found.filter(|group| group.name == verdict.group.name) else {
                    continue;
                };
                let is_current = (group.version, state.config_version)
                    == (verdict.group.version, verdict.config_version);
                let mut doomed = match is_current {
                    true => verdict.doomed.clone(),
                    false => judge(
                        connection,
                        &state,
                        &group,
                        &index_config(connection)?,
                        pruning,
                        stop,
                    )?,
                };
                for drawer in &doomed {
                    stop.check_for(rows)?;
                    writer.delete(group.id, drawer.number, drawer.parts)?;
                }
                removed.try_reserve(doomed.len())?;
                removed.append(&mut doomed);
            }
            ids(removed)
        })
    }
}

fn judge(
    connection: &Connection,
    state: &State,
    group: &Group,
    config: &Config,
    pruning: &Pruning,
    stop: &Stop,
) -> Result<Vec<Doomed>> {
    let loaded = Loaded::read(connection, state, Extent::Group(group), config.clone(), stop)?;
    let doomed = |row: u32| Doomed {
        number: loaded.numbers[row as usize],
        parts: loaded.parts[row as usize],
        id: Name::of(loaded.index.id_at(row)).into_owned(),
    };
    Ok(memory::collect(loaded.index.prunable_rows(pruning)?.into_iter().map(doomed))?)
}

fn ids(mut doomed: Vec<Doomed>) -> Result<Keys> {
    doomed.sort_unstable_by_key(|drawer| drawer.number);
    let mut ids = Keys::Unset;
    doomed.iter().try_for_each(|drawer| ids.try_push(drawer.id.key()))?;
    Ok(ids)
}
